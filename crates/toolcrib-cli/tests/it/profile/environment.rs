//! The project's own programs, its hooks, and the results that come back from the sandbox.

use serde_json::json;
use toolcrib::ErrorCode::{BadArguments, GitFailed, PathDenied};

use super::{User, succeeds};
use crate::support::assert_contains;

#[test]
fn the_projects_python_leads_in_the_shell_and_in_snippets() {
    // The second is where Poetry would put it.
    let poetry = "touch poetry.lock; python3 -c \"import base64, hashlib, os; print(os.path.expanduser('~/.cache/pypoetry/\
        virtualenvs/app-%s-py3' % base64.urlsafe_b64encode(hashlib.sha256(os.getcwdb()).digest()).decode()[:8]))\"";
    for place in ["echo .venv", poetry] {
        let Some(user) = User::new(&[], &[("src/keep", "")]) else { return };
        user.types(&format!(
            "own=$({place}); python3 -m venv --without-pip $own; echo 'print(7)' > $(echo $own/lib/*/site-packages)/only_here.py"
        ));
        let mut agent = user.serve(&["--tools", "coding,run_python"]);
        let line = json!({"command": "python -m only_here; echo $USER", "cwd": "src"});
        assert_eq!(agent.ok("shell", line), "exit code 0\nstdout:\n7\ntester");
        assert_eq!(agent.ok("run_python", json!({"code": "import only_here"})), "exit code 0\nstdout:\n7");
    }
}

#[test]
fn a_link_on_the_path_works_and_one_in_the_workspace_shows_nothing() {
    let Some(user) = User::new(&[], &[("../home/private/lib/decoy", "decoy"), ("../home/Downloads/decoy", "decoy")])
    else {
        return;
    };
    user.types(
        "cd; mkdir -p bin private/bin; python3 -m venv --without-pip apps/tool; \
         printf '#!%s/apps/tool/bin/python\\nprint(8)' $HOME > apps/tool/bin/tool; printf '#!/bin/sh\\necho 9' > Downloads/one; \
         chmod +x apps/tool/bin/tool Downloads/one; ln -s ../apps/tool/bin/tool ~/Downloads/one bin; \
         cp /bin/true private/bin/python; cd -; mkdir -p .venv/bin; touch .venv/pyvenv.cfg; ln -s ~/private/bin/python .venv/bin",
    );
    let home = user.0.base.join("home");
    let line = format!("tool; one; cat {0}/private/lib/decoy {0}/Downloads/decoy 2>/dev/null; true", home.display());
    assert_eq!(succeeds(&mut user.serve(&[]), &line), "exit code 0\nstdout:\n8\n9");
}

#[test]
fn no_link_that_a_command_makes_brings_anything_into_sight() {
    let Some(user) = User::new(&[], &[("../private/decoy", "decoy"), ("../home/bin/keep", "")]) else { return };
    let (private, bin) = (user.0.base.join("private"), user.0.base.join("home/bin"));
    let mut agent = user.serve(&["--tools=coding,run_python", &format!("--set=grants.commands.write_paths=[{bin:?}]")]);
    let (private, bin) = (private.display(), bin.display());
    // An installation of its own making, one that leads on to a real Python, and a link on the PATH.
    for own_bin in
        ["mkdir bin; cp /bin/true bin/python3; mkdir -p lib/python3; touch lib/python3/os.py", "ln -s /usr/bin bin"]
    {
        let plant = format!(
            "mkdir -p .venv/bin; touch .venv/pyvenv.cfg; x=$(mktemp -d -p $HOME); ln -sf $x/bin/python3 .venv/bin/python; \
             cd $x; {own_bin}; ln -s {private} include; ln -sf {private}/decoy {bin}/tool"
        );
        succeeds(&mut agent, &plant);
        assert!(agent.ok("shell", json!({"command": format!("cat {private}/decoy")})).starts_with("exit code 1"));
        let snippet = agent.ok("run_python", json!({"code": format!("open('{private}/decoy')")}));
        assert!(!snippet.starts_with("exit code 0"), "{snippet}");
    }
}

#[test]
fn a_stray_mark_lifts_no_mask_and_ends_no_cover() {
    let Some(user) = User::new(&[], &[("lib/deep/.env", "decoy"), ("lib/work.py", "work")]) else { return };
    let mut agent = user.serve(&[]);
    succeeds(&mut agent, "touch lib/pyvenv.cfg");
    assert_eq!(
        succeeds(&mut agent, "cat lib/deep/.env; rm lib/work.py"),
        "exit code 0\n[lib/deep/.env is a secret, so it is masked here; the user can let commands read it with \
         --allow-secret lib/deep/.env]\n[changed lib/work.py; undo id=chg_2]"
    );
    agent.ok("shell", json!({"command": "rm lib/pyvenv.cfg", "background": true}));
    let ended = agent.ok("process_output", json!({"id": "proc_1", "until": "never", "wait": 60}));
    assert_contains(&ended, "this process changed lib/pyvenv.cfg; undo id=chg_3");
}

#[test]
fn git_works_in_a_linked_worktree_whose_hooks_and_config_stay_read_only() {
    let Some(user) = User::new(&[], &[("../main/a", "a")]) else { return };
    user.types("cd ../main; git init -q; git add a; git commit -qm one; git worktree add -q ../root; git worktree add -q ../other");
    for runtime in ["bubblewrap", "landlock"] {
        let mut agent = user.serve(&[&format!("--set=sandbox_runtime={runtime}")]);
        succeeds(&mut agent, &format!("echo more >> a; git commit -qam {runtime}"));
        let harm = "git config own.key 1; touch $(git rev-parse --git-common-dir)/hooks/planted; git worktree prune; cat ../main/a";
        assert!(agent.ok("shell", json!({"command": harm})).starts_with("exit code 1"));
        let state = user.types("git log -1 --format=%s; ls ../main/.git/hooks/planted 2>/dev/null || git config own.key || git -C ../other status -s");
        assert_eq!(state, format!("{runtime}\n"));
    }
}

#[test]
fn a_failure_that_the_sandbox_caused_names_its_cure() {
    let Some(user) = User::new(&[], &[(".env", "A=1")]) else { return };
    let mut agent = user.serve(&[]);
    let mut run = |line: &str| agent.ok("shell", json!({"command": line}));
    assert_contains(&run("cat /srv/data/x 2>&1"), "if it exists, the user can add it to `grants.commands.read_paths`");
    assert_contains(
        &run("mkdir /new-place"),
        "cannot write /new-place; the user can add it to `grants.commands.write_paths`",
    );
    assert_contains(&run("echo B=2 >> .env"), ".env is or holds a secret");
    assert!(!run("cat src/missing /usr/bin/missing").contains('['));
}

#[test]
fn commit_hooks_run_in_the_sandbox_and_can_stop_a_commit() {
    let check = "#!/bin/sh\ntouch \"$PWD/../escaped\" 2>/dev/null\n! git diff --cached | grep FORBIDDEN\n";
    let files =
        [("hooks/pre-commit", check), ("hooks/commit-msg", "#!/bin/sh\necho Checked >> \"$1\""), ("a", "FORBIDDEN\n")];
    let Some(user) = User::new(&[], &files) else { return };
    user.types("git init -q; chmod +x hooks/*; cp hooks/* .git/hooks; git add a");
    let mut agent = user.serve(&[]);
    assert_contains(
        &agent.fails(GitFailed, "git_commit", json!({"message": "One"})),
        "+FORBIDDEN\n(pre-commit exited with code 1)",
    );
    user.types("echo fine > a; git add a; rm .git/hooks/*; git config core.hooksPath hooks");
    assert!(!agent.ok("git_commit", json!({"message": "Two"})).contains("skipped"));
    assert_eq!(user.types("git log --format=%B"), "Two\nChecked\n\n");
    assert!(!user.0.path("../escaped").exists());
    let stage_secret = "git update-index --add --cacheinfo 100644,$(git hash-object -w a),.env";
    for (hook, problem) in [("git reset -q", "left nothing staged"), (stage_secret, "staged .env")] {
        user.types(&format!("echo decoy > .env; echo more >> a; git add a; echo '{hook}' > hooks/pre-commit"));
        assert_contains(&agent.fails(GitFailed, "git_commit", json!({"message": "Three"})), problem);
    }
}

#[test]
fn a_snippets_files_are_saved_shown_or_named() {
    let Some(user) = User::new(&[], &[("in.csv", "1"), ("out/a.csv", "old"), ("../decoy", "decoy")]) else { return };
    let mut agent = user.serve(&["--tools", "coding,run_python"]);
    let code = format!(
        "import os, base64\nos.mkdir('out')\nfor name in 'out/a.csv', 'out/b.csv', 'notes.txt': open(name, 'w').write('new')\n\
         os.symlink({:?}, 'out/link.csv')\n\
         open('dot.gif', 'wb').write(base64.b64decode('R0lGODlhAQABAIAAAAAAAP///yH5BAEAAAAALAAAAAABAAEAAAIBRAA7'))\n",
        user.0.path("../decoy")
    );
    let failed = agent.ok("run_python", json!({"code": format!("{code}exit(1)"), "save": ["*.csv"]}));
    assert_contains(&failed, "nothing was saved");
    let result = agent.call("run_python", json!({"code": code, "files": ["in.csv"], "save": ["*.csv"]}));
    let text = result["content"][0]["text"].as_str().unwrap();
    assert_contains(text, "saved out/a.csv, out/b.csv]");
    assert_contains(text, "it left dot.gif, notes.txt, which only `save` would keep");
    assert_eq!(result["content"][1]["type"], "image");
    assert_eq!(user.types("cat out/*"), "newnew");
    agent.ok("undo", json!({}));
    assert_eq!(user.types("cat out/*"), "old");
    agent.fails(PathDenied, "run_python", json!({"code": "open('.env', 'w')", "save": [".env"]}));
    agent.fails(BadArguments, "run_python", json!({"code": "", "save": ["../x"]}));
}

#[test]
fn authored_tools_can_be_granted_the_workspace() {
    let tool = "def add(path: str, text: str) -> str:\n    \"\"\"Append to a file, and give its content.\"\"\"\n    \
        if text: open(path, 'a').write(text)\n    return 'holds ' + open(path).read()\n";
    let files = [(".toolcrib/tools/own.py", tool), (".toolcrib/tools/tools.toml", "offer = ['own.py']"), ("a", "1")];
    let Some(user) = User::new(&[], &files) else { return };
    for (grant, after) in [("read", "1"), ("write", "12")] {
        let grant = format!("--set=grants.authored.workspace={grant}");
        let mut agent = user.serve(&["--set=authored_tools=true", "--set=tools_live=true", &grant]);
        assert_eq!(agent.ok("own__add", json!({"path": "a", "text": ""})), "holds 1");
        agent.call("own__add", json!({"path": "a", "text": "2"}));
        assert_eq!(user.0.text("a"), after);
        user.types("echo decoy > .pgpass");
        assert_eq!(agent.ok("own__add", json!({"path": ".pgpass", "text": ""})).trim(), "holds");
        user.types("rm .pgpass");
    }
}
