//! A whole job with each package manager, against a registry on loopback.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use serde_json::json;

use super::{Machine, User, succeeds};
use crate::support::{BINARY, Ran, assert_contains};

const IGNORED: &str = ".venv\nnode_modules\ntarget\n__pycache__\n.ruff_cache\nremote.git\n";

struct Registry {
    server: Child,
    host: String,
}

impl Registry {
    /// Every package manager of the user's is pointed at it.
    fn serve(user: &User) -> Self {
        let mut command = Command::new("python3");
        let mut server = command.args(["-c", include_str!("registry.py")]).stdout(Stdio::piped()).spawn().unwrap();
        let host = BufReader::new(server.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        for (file, text) in [
            (".config/uv/uv.toml", "[[index]]\nurl = 'URL/simple'\ndefault = true\n"),
            (".config/pip/pip.conf", "[global]\nindex-url = URL/simple\ntrusted-host = 127.0.0.2\n"),
            (".npmrc", "registry=URL/npm/\nupdate-notifier=false\naudit=false\n//other.test/:_authToken=decoy-token\n"),
            (
                ".cargo/config.toml",
                "[source.crates-io]\nreplace-with = 'own'\n[source.own]\nregistry = 'sparse+URL/cargo/'\n[registries.own]\nindex = 'sparse+URL/cargo/'\n",
            ),
            (".config/go/env", "GOPROXY=URL/go\nGOSUMDB=off\nGOFLAGS=-modcacherw\n"),
        ] {
            user.0.write(&format!("../home/{file}"), text.replace("URL", &format!("http://{host}")));
        }
        Self { server, host }
    }
}

impl Drop for Registry {
    fn drop(&mut self) {
        let _ = (self.server.kill(), self.server.wait());
    }
}

struct Job {
    programs: &'static [&'static str],
    /// Makes the project.
    start: &'static str,
    /// Adds the package NAME.
    add: &'static str,
    /// Throws away what is installed, and installs it again with no network.
    offline: &'static str,
    /// A test that uses `second`, badly laid out.
    test: (&'static str, &'static str),
    format: &'static str,
    cache: &'static str,
    /// What the user has fetched is at hand even where the cache can have no layer.
    has_linked_stand_in: bool,
}

fn from_dependency_to_commit(job: Job, runtime: &str) {
    let Some(user) = User::new(job.programs, &[(".gitignore", IGNORED)]) else {
        return;
    };
    let (registry, add) = (Registry::serve(&user), |name| job.add.replace("NAME", name));
    user.types(&format!("git init -q; {}; {}; git add -A; git commit -qm start", job.start, add("first")));
    let cache = || user.types(&format!("cd ~/{}; find . -type f -exec cksum {{}} + | sort", job.cache));
    let (before, runtime) = (cache(), format!("--set=sandbox_runtime={runtime}"));

    if job.has_linked_stand_in {
        succeeds(&mut user.serve_on(Machine::WithoutNamespaces, &[]), job.offline);
    }
    let mut agent = user.serve(&[&runtime]);
    succeeds(&mut agent, job.offline);
    drop(agent);

    let mut agent = user.serve(&[&runtime, "--allow-host", &registry.host]);
    succeeds(&mut agent, &add("second"));
    agent.ok("write_file", json!({"path": job.test.0, "content": job.test.1}));
    assert_contains(&agent.ok("run_tests", json!({})), "1 passed");
    assert_contains(&succeeds(&mut agent, job.format), &format!("[changed {}; undo id=", job.test.0));
    agent.ok("git_add", json!({"paths": ["."]}));
    agent.ok("git_commit", json!({"message": "Use second"}));
    assert!(!agent.ok("shell", json!({"command": "env; cat ~/.npmrc"})).contains("decoy-token"));
    drop(agent);

    // What was added lasts beyond the session.
    succeeds(&mut user.serve(&[&runtime]), job.offline);
    assert_eq!(cache(), before);
    assert_eq!(user.types("git status --short; git log -1 --format=%s"), "Use second\n");
    user.types(&add("third"));

    let printed = Ran::of(user.command(BINARY).args(["setup", "claude-code", "--profile", "coding"])).ok();
    assert_contains(&printed, &format!("--allow-host {}", registry.host));
}

const PYTHON_TEST: (&str, &str) = (
    "test_it.py",
    "import unittest,second\nclass T(unittest.TestCase):\n  def test_it(self): assert second.name()=='second'\n",
);
const NODE_TEST: (&str, &str) = (
    "it.test.js",
    "require('node:test')('it',   () => require('assert').equal(require('second').name(), 'second'));\n",
);

const UV: Job = Job {
    programs: &["uv", "ruff"],
    start: "printf '[project]\\nname = \"app\"\\nversion = \"1\"\\nrequires-python = \">=3.9\"\\n' > pyproject.toml",
    add: "uv add NAME",
    offline: "rm -r .venv && uv sync --offline && python -V && uv run --offline python -c 'import first'",
    test: PYTHON_TEST,
    format: "ruff format",
    cache: ".cache/uv",
    has_linked_stand_in: false,
};

const PNPM: Job = Job {
    programs: &["pnpm", "node"],
    start: r#"echo '{"name": "app", "scripts": {"test": "node --test"}}' > package.json"#,
    add: "pnpm add NAME",
    offline: "rm -r node_modules && pnpm install --offline && node -e 'require(\"first\")'",
    test: NODE_TEST,
    format: "tidy-second it.test.js",
    cache: ".local/share/pnpm/store",
    has_linked_stand_in: false,
};

const CARGO: Job = Job {
    programs: &["cargo", "rustfmt"],
    start: "cargo init -q --lib --name app --vcs none; echo > src/lib.rs",
    add: "cargo add -q NAME@1; cargo fetch",
    offline: "cargo check --offline",
    test: ("src/lib.rs", "#[test] fn it() { assert_eq!(second::name(),\"second\"); }\n"),
    format: "cargo fmt",
    cache: ".cargo/registry",
    has_linked_stand_in: true,
};

/// A whole job on each kind of machine, with no flag but those that `setup` prints. `server` prints its port, and answers
/// with the name of the new package.
fn from_install_to_push(job: Job, server: Option<&str>) {
    for machine in Machine::ALL {
        let Some(user) = User::new(job.programs, &[(".gitignore", IGNORED)]) else { return };
        let _registry = Registry::serve(&user);
        user.types(&format!("git init -qb main; {}; {}", job.start, job.add.replace("NAME", "first")));
        user.types("printf '#!/bin/sh\\necho Checked >> $1' > .git/hooks/commit-msg; chmod +x .git/hooks/commit-msg");

        let printed = Ran::of(user.command(BINARY).args(["setup", "claude-code", "--profile", "coding"])).ok();
        let words: Vec<&str> = printed.split_whitespace().collect();
        let hosts: Vec<&str> = words.windows(2).filter(|pair| pair[0] == "--allow-host").flatten().copied().collect();
        let mut agent = user.serve_on(machine, &hosts);

        succeeds(&mut agent, &job.add.replace("NAME", "second"));
        agent.ok("write_file", json!({"path": job.test.0, "content": job.test.1}));
        assert_contains(&agent.ok("run_tests", json!({})), "1 passed");

        if let Some(server) = server {
            agent.ok("shell", json!({"command": server, "background": true}));
            let ready = agent.ok("process_output", json!({"id": "proc_1", "until": r"port \d+"}));
            let port: u16 = ready.split_whitespace().find_map(|word| word.parse().ok()).expect(&ready);
            assert_contains(&succeeds(&mut agent, &format!("curl -s 127.0.0.1:{port}")), "second");
            assert_contains(&agent.ok("web_fetch", json!({"url": format!("http://127.0.0.1:{port}")})), "second");
            agent.ok("process_kill", json!({"id": "proc_1"}));
        }

        agent.ok("git_add", json!({"paths": ["."]}));
        agent.ok("git_commit", json!({"message": "Use second"}));
        succeeds(
            &mut agent,
            "git init -q --bare remote.git && git remote add origin ./remote.git && git push -u origin main",
        );
        let pushed = user.types("git -C remote.git log --format=%B main; git status -sb");
        assert_eq!(pushed, "Use second\nChecked\n\n## main...origin/main\n", "{machine:?}");
    }
}

#[test]
fn a_python_project_goes_from_install_to_push() {
    let server = r#"python -c "import second, wsgiref.simple_server as w
def app(_, start): start('200 OK', [('Content-Type', 'text/plain')]); return [second.name().encode()]
server = w.make_server('127.0.0.1', 0, app); print('port', server.server_port); server.serve_forever()""#;
    from_install_to_push(UV, Some(server));
}

#[test]
fn a_node_project_goes_from_install_to_push() {
    let server = r#"node -e "require('http').createServer((_, reply) => reply.end(require('second').name()))
        .listen(0, '127.0.0.1', function () { console.log('port ' + this.address().port) })""#;
    let add = "npm install --no-audit --no-update-notifier NAME";
    from_install_to_push(Job { programs: &["npm", "curl"], add, ..PNPM }, Some(server));
}

#[test]
fn a_pnpm_project_goes_from_install_to_push() {
    // Without namespaces the store has moved, and pnpm asks for this install.
    from_install_to_push(Job { add: "pnpm install && pnpm add NAME", ..PNPM }, None);
}

#[test]
fn a_rust_project_goes_from_install_to_push() {
    from_install_to_push(CARGO, None);
}

#[test]
fn with_uv() {
    from_dependency_to_commit(UV, "bubblewrap");
}

#[test]
fn with_uv_in_landlock() {
    from_dependency_to_commit(UV, "landlock");
}

#[test]
fn with_pip() {
    let start = "python3 -m venv .venv; touch requirements.txt";
    let add = ".venv/bin/pip install --disable-pip-version-check NAME; echo NAME >> requirements.txt";
    // The wheel is in the cache under its address.
    let offline = "pip uninstall -qy first && pip install --disable-pip-version-check --no-index \
        $(sed -n 's|index-url = \\(.*\\)/simple|\\1|p' ~/.config/pip/pip.conf)/files/first-1.0.0-py3-none-any.whl";
    from_dependency_to_commit(
        Job { programs: &["ruff"], start, add, offline, cache: ".cache/pip", ..UV },
        "bubblewrap",
    );
}

#[test]
fn with_pnpm() {
    from_dependency_to_commit(PNPM, "bubblewrap");
}

#[test]
fn with_npm() {
    let (add, offline) = ("npm install --no-audit --no-update-notifier NAME", "npm ci --offline --no-audit");
    from_dependency_to_commit(Job { programs: &["npm"], add, offline, cache: ".npm", ..PNPM }, "bubblewrap");
}

#[test]
fn with_cargo() {
    from_dependency_to_commit(CARGO, "bubblewrap");
}

#[test]
fn with_go() {
    let job = Job {
        programs: &["go"],
        start: "go mod init example.test/app",
        add: "go get example.test/NAME@v1.0.0",
        offline: "GOPROXY=off go mod download && GOPROXY=off go build example.test/first",
        test: (
            "it_test.go",
            "package app\nimport (\"testing\"; \"example.test/second\")\nfunc TestIt(t *testing.T) { if second.Name()==\"\" { t.Fail() } }\n",
        ),
        format: "go fmt ./...",
        cache: "go/pkg/mod",
        has_linked_stand_in: true,
    };
    from_dependency_to_commit(job, "bubblewrap");
}

#[test]
fn maven_builds_offline() {
    let pom = "<project><modelVersion>4.0.0</modelVersion><groupId>t</groupId><artifactId>app</artifactId>\
        <version>1</version><properties><maven.compiler.source>11</maven.compiler.source>\
        <maven.compiler.target>11</maven.compiler.target></properties></project>";
    let Some(user) = User::new(&["mvn", "javac"], &[("pom.xml", pom), ("src/main/java/A.java", "class A {}")]) else {
        return;
    };
    let plugin = "/usr/share/maven-repo/org/apache/maven/plugins/maven-compiler-plugin";
    // The other versions only point to the one that is there.
    let versions = std::fs::read_dir(plugin).into_iter().flatten().flatten();
    let Some(version) = versions.max_by_key(|version| version.path().read_dir().unwrap().count()) else {
        return crate::support::skip("Debian's libmaven-compiler-plugin-java is not installed");
    };
    user.types("mkdir ~/.m2; cp -rL /usr/share/maven-repo ~/.m2/repository 2>/dev/null || true");
    let goal = format!("org.apache.maven.plugins:maven-compiler-plugin:{}:compile", version.file_name().display());
    for machine in Machine::ALL {
        succeeds(&mut user.serve_on(machine, &[]), &format!("mvn -o -q {goal}"));
        user.types("rm target/classes/A.class");
    }
}

#[test]
fn setup_adds_the_host_of_the_public_indexs_files_only_for_that_index() {
    let Some(user) = User::new(&["python3", "pip"], &[("requirements.txt", "")]) else { return };
    let count_hosts = |index: Option<&str>| {
        let mut setup = user.command(BINARY);
        setup.args(["setup", "claude-code", "--profile", "coding"]).env("PIP_CONFIG_FILE", "/dev/null");
        setup.env_remove("PIP_INDEX_URL").envs(index.map(|url| ("PIP_INDEX_URL", url)));
        let printed = Ran::of(&mut setup).ok();
        let words: Vec<&str> = printed.split_whitespace().collect();
        let hosts = words.windows(2).filter(|pair| pair[0] == "--allow-host").map(|pair| pair[1].to_owned());
        hosts.collect::<std::collections::BTreeSet<_>>().len()
    };

    assert_eq!(count_hosts(None), 2);
    assert_eq!(count_hosts(Some("http://index.test/simple")), 1);
}
