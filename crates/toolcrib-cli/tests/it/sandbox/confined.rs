//! Commands in the sandbox, with the workspace writable.

use serde_json::json;

use super::rig::Rig;
use crate::support::{McpClient, Repo, Workspace, assert_contains, have};

fn confines(runtime: &'static str) {
    let identity = "[user]\nname = A \\\"B\\\" C\nemail = a@example.com\n";
    let files =
        [(".env.test", "tracked\n"), ("a", "1\n"), ("../home/decoy", "decoy"), ("../home/.gitconfig", identity)];
    let Some(rig) = Rig::new(runtime, false, &files) else { return };
    rig.shell("git init -q && git add . && git commit -qm first && echo untracked-decoy > .env");
    let mut client = rig.serve(&["shell=confined", "confine_commands=true", r#"allowed_commands=["cat", "python3"]"#]);
    let mut shell = |line: &str| client.ok("shell", json!({"command": line, "timeout": 120}));

    assert_eq!(
        shell("echo 2 > a && chmod +x a && git commit -qam x"),
        "exit code 0\n[changed a and git's state; undo id=chg_1]"
    );
    assert_eq!(rig.shell("git show --name-only --format=%an"), "A \"B\" C\n\na\n");
    assert_eq!(rig.workspace.mode("a") & 0o100, 0o100);
    let config = rig.workspace.text(".git/config");
    let printed = shell("cat .env; echo x > .git/hooks/decoy; git config a.b c; mv .git moved; echo > b; git add -A");
    assert!(printed.starts_with("exit code 0") && !printed.contains("untracked-decoy"), "{printed}");
    assert!(!rig.workspace.path(".git/hooks/decoy").exists() && rig.workspace.text(".git/config") == config);
    assert_eq!(rig.shell("git status --short; cat .env"), "A  b\n?? .env\nuntracked-decoy\n");
    let outside = client.ok("bash", json!({"command": "cat a ../home/decoy", "timeout": 120}));
    assert!(outside.starts_with("exit code 1\nstdout:\n2\nstderr:"), "{outside}");

    let code = "import os, time\ntry: print('tty', os.isatty(0)); time.sleep(200)\nexcept KeyboardInterrupt: print('in' + 'terrupted'); time.sleep(200)";
    client.ok("process_start", json!({"command": "python3", "args": ["-c", code], "pty": true}));
    assert_contains(&client.ok("process_output", json!({"id": "proc_1", "until": r"tty \w+"})), "tty True");
    let after = client.ok("process_input", json!({"id": "proc_1", "text": "\u{3}"}));
    assert!(after.starts_with("proc_1: running") && after.contains("interrupted"), "{after}");
    client.ok("process_kill", json!({"id": "proc_1"}));
    client.close_stdin();
    crate::support::eventually("the session's scratch space is gone", || rig.scratch_is_empty());
}

#[test]
fn under_bubblewrap() {
    confines("bubblewrap");
}

#[test]
fn under_landlock() {
    confines("landlock");
}

#[test]
fn under_podman() {
    confines("docker");
}

#[test]
fn this_machines_toolchains_work() {
    if !have(&["bwrap", "cargo", "python3", "ruby"]) {
        return;
    }
    for runtime in ["bubblewrap", "landlock"] {
        let manifest = "[package]\nname = \"a\"\nedition = \"2021\"\n";
        let workspace = Workspace::with(&[("Cargo.toml", manifest), ("src/main.rs", "fn main() { print!(\"1\") }")]);
        let tools = workspace.tools_with(json!({"shell": "confined", "sandbox_runtime": runtime}));
        let line = "cargo run -q && python3 -c 'print(2)' && ruby -e 'p 3'";
        assert_eq!(
            tools.ok("shell", json!({"command": line, "timeout": 120})),
            "exit code 0\nstdout:\n12\n3\n[changed Cargo.lock; undo id=chg_1]"
        );
    }
}

#[test]
fn a_configuration_file_in_the_workspace_is_protected_and_git_still_works() {
    if !have(&["bwrap", "git"]) {
        return;
    }
    let settings = "shell = \"confined\"\nsandbox_runtime = \"bubblewrap\"\n";
    let repo = Repo::with(&[("toolcrib.toml", settings), ("a", "1\n")]);
    let mut client =
        McpClient::start(repo.command(&["serve", "--exec", "--config=toolcrib.toml"]).envs(repo.environment()));
    let line = "echo >> toolcrib.toml; echo 2 > a; git add -A && git commit -qm x";
    let printed = client.ok("shell", json!({"command": line, "timeout": 120}));
    assert!(printed.starts_with("exit code 0") && printed.contains("Read-only"), "{printed}");
    // The identity is that of the user's GIT_CONFIG_GLOBAL.
    assert_eq!(repo.git(&["show", "--name-only", "--format=%an"]), "Tester\n\na\n");
    assert_eq!(repo.text("toolcrib.toml"), settings);

    repo.write("keyed.toml", format!("{settings}tavily_api_key = \"tvly-made-up\"\n"));
    let mut client =
        McpClient::start(repo.command(&["serve", "--exec", "--config=keyed.toml"]).envs(repo.environment()));
    let printed = client.ok("shell", json!({"command": "cat keyed.toml; git add -A; git status -s", "timeout": 120}));
    assert_eq!(printed, "exit code 0");
}

#[test]
fn a_read_only_root_has_its_denied_files_masked_and_stays_read_only() {
    if !have(&["bwrap"]) {
        return;
    }
    let workspace = Workspace::with(&[("../other/a", "shown"), ("../other/.env", "decoy"), ("../other/.git/HEAD", "")]);
    let roots = [workspace.base.join("other")];
    let tools =
        workspace.tools_with(json!({"shell": "confined", "sandbox_runtime": "bubblewrap", "extra_read_roots": roots}));
    let printed = tools.ok("shell", json!({"command": "cd ../other; cat a .env; touch b .git/b", "timeout": 120}));
    assert!(printed.starts_with("exit code 1\nstdout:\nshown\nstderr:"), "{printed}");
    assert!(!workspace.path("../other/b").exists() && !workspace.path("../other/.git/b").exists());
}

#[test]
fn the_module_cache_under_gopath_is_readable() {
    let workspace = Workspace::with(&[("../go/pkg/mod/a", "cached")]);
    let tools = workspace.tools_with(json!({"shell": "confined", "env": {"GOPATH": workspace.base.join("go")}}));
    assert_eq!(
        tools.ok("shell", json!({"command": "cat $GOMODCACHE/a", "timeout": 120})),
        "exit code 0\nstdout:\ncached"
    );
}
