//! What a workspace promises wherever it is. `transports` runs this on each backend.

use std::process::Command;

use serde_json::{Value, json};
use toolcrib::ErrorCode::{CommandDenied, EditFailed, NotFound, PatchFailed, PathDenied, Refused, Timeout};
use toolcrib_testing::server::{Reply, Server};

use crate::commands::Sleeper;
use crate::support::{McpClient, Ran, Signal, Workspace, assert_contains, eventually};

pub const PROGRAMS: [&str; 2] = ["git", "python3"];

const UNIT_TEST: &str = "import unittest\nclass T(unittest.TestCase):\n    def test_one(self): pass\n";

/// What both ends must allow.
pub fn settings() -> Value {
    json!({"enable_exec_tools": true, "shell": "host", "allowed_commands": ["cat", "sleep", "sh -c", "echo hello"], "authored_tools": true, "command_timeout": 120})
}

/// A server with a file to download, and the near end's settings for it.
pub fn downloads() -> (Server, Value) {
    let server = Server::always(Reply::of("application/octet-stream", download()));
    let settings = json!({"allow_private_hosts": [server.address.to_string()], "http_timeout": 120});
    (server, super::merged(self::settings(), settings))
}

fn download() -> Vec<u8> {
    (0..1_500_000u32).map(|at| (at % 251) as u8).collect()
}

/// `client` serves `workspace`, which starts empty.
pub fn holds(mut client: McpClient, workspace: &Workspace, server: &Server) {
    let files = [
        ("src/app.py", "def greet():\r\n    return 'héllo'\r\n"),
        ("test_app.py", UNIT_TEST),
        ("data.csv", "name,count\nbolt,3\n"),
        (".gitignore", ".env\n"),
        (".env", "PASSWORD=decoy\n"),
        ("../decoy", "decoy"),
    ];
    files.iter().for_each(|(path, content)| drop(workspace.write(path, content)));
    workspace.link("escape", "../decoy");
    reads(&mut client);
    keeps_the_guards(&mut client, workspace);
    changes_and_undoes(&mut client, workspace, server);
    uses_git(&mut client, workspace);
    runs_programs(&mut client);
    uses_skills_and_authored_tools(&mut client, workspace);
    ends_its_processes(client);
}

fn reads(client: &mut McpClient) {
    assert_eq!(client.ok("read_file", json!({"path": "src/app.py"})), "1│def greet():\n2│    return 'héllo'");
    assert_eq!(client.ok("glob", json!({"pattern": "*.py"})), "src/app.py\ntest_app.py");
    assert_contains(&client.ok("grep_files", json!({"pattern": "h.llo"})), "return 'héllo'");
    assert_contains(&client.ok("tree", json!({})), "app.py");
    assert_contains(&client.ok("find_symbol", json!({"name": "greet"})), "src/app.py");
    assert_contains(&client.ok("csv_read", json!({"path": "data.csv"})), "bolt");
    assert_contains(&client.fails(NotFound, "read_file", json!({"path": "src/ap.py"})), "app.py");
}

fn keeps_the_guards(client: &mut McpClient, workspace: &Workspace) {
    for path in ["../decoy", "escape", ".env"] {
        client.fails(PathDenied, "read_file", json!({"path": path}));
        client.fails(PathDenied, "write_file", json!({"path": path, "content": "x"}));
    }
    client.fails(Refused, "read_file", json!({"path": "../decoy", "unsafe": true}));
    assert!(!client.ok("grep_files", json!({"pattern": "PASS.ORD", "no_ignore": true})).contains("decoy"));
    client.fails(CommandDenied, "bash", json!({"command": "echo other"}));
    assert_eq!(workspace.text("../decoy"), "decoy");
}

fn changes_and_undoes(client: &mut McpClient, workspace: &Workspace, server: &Server) {
    let before = workspace.snapshot();
    let edit = json!({"path": "src/app.py", "old_string": "héllo", "new_string": "bye"});
    client.ok("edit_file", edit.clone());
    assert_eq!(workspace.text("src/app.py"), "def greet():\r\n    return 'bye'\r\n");
    client.fails(EditFailed, "edit_file", edit);
    let patch =
        "--- /dev/null\n+++ b/new.txt\n@@ -0,0 +1 @@\n+new\n--- a/data.csv\n+++ b/data.csv\n@@ -1 +1 @@\n-no\n+x\n";
    client.fails(PatchFailed, "apply_patch", json!({"patch": patch}));
    assert!(!workspace.path("new.txt").exists());
    client.ok("move_file", json!({"source": "src", "destination": "lib"}));
    client.ok("delete_file", json!({"path": "data.csv"}));
    client.ok("download_file", json!({"url": server.url("/"), "path": "lib/blob"}));
    assert!(workspace.bytes("lib/blob") == download());
    assert_contains(&client.ok("list_changes", json!({})), "move_file");
    (0..4).for_each(|_| drop(client.ok("undo", json!({}))));
    assert_eq!(workspace.snapshot(), before);

    let words = |word: &str| (0..12).map(|number| format!("{word}{number};")).collect::<Vec<_>>();
    workspace.write("shared.txt", words("old").concat());
    let edit = |(old, new)| json!({"path": "shared.txt", "old_string": old, "new_string": new});
    let edits = words("old").into_iter().zip(words("new")).map(edit);
    let sent: Vec<u64> = edits.map(|edit| client.send_call("edit_file", edit)).collect();
    sent.into_iter().for_each(|id| assert_ne!(client.result(id)["isError"], true));
    assert_eq!(workspace.text("shared.txt"), words("new").concat());
}

fn uses_git(client: &mut McpClient, workspace: &Workspace) {
    let init = "git init -q -b main && git config user.name Tester && git config user.email tester@example.com";
    Ran::of(Command::new("sh").args(["-c", init]).current_dir(&workspace.root)).ok();
    client.ok("git_add", json!({"paths": ["src", "data.csv"]}));
    assert_contains(&client.ok("git_commit", json!({"message": "Begin"})), "Begin");
    client.ok("git_checkout", json!({"ref": "topic", "create": true}));
    assert_eq!(workspace.text(".git/HEAD"), "ref: refs/heads/topic\n");
    workspace.write("data.csv", "name,count\nbolt,4\n");
    for (tool, arguments, expected) in [
        ("git_status", json!({}), "data.csv"),
        ("git_diff", json!({}), "+bolt,4"),
        ("git_log", json!({}), "Begin"),
        ("git_show", json!({}), "+bolt,3"),
        ("git_show", json!({"path": "data.csv"}), "bolt,3"),
        ("git_blame", json!({"path": "src/app.py"}), "Tester"),
        ("git_grep", json!({"pattern": "greet"}), "src/app.py"),
        ("git_branch", json!({}), "topic"),
    ] {
        assert_contains(&client.ok(tool, arguments), expected);
    }
    client.fails(PathDenied, "write_file", json!({"path": ".git/hooks/pre-commit", "content": "x"}));
}

fn runs_programs(client: &mut McpClient) {
    let cat = json!({"command": "cat data.csv -", "stdin": "nut,1"});
    assert_eq!(client.ok("bash", cat), "exit code 0\nstdout:\nname,count\nbolt,4\nnut,1");
    assert_eq!(client.ok("shell", json!({"command": "echo no >&2; exit 3"})), "exit code 3\nstderr:\nno");
    client.fails(Timeout, "bash", json!({"command": "sleep 100", "timeout": 0.2}));
    let removed = client.ok("shell", json!({"command": "rm data.csv"}));
    let id = removed.strip_prefix("exit code 0\n[changed data.csv; undo id=").unwrap().trim_end_matches(']');
    assert_contains(&client.ok("list_changes", json!({"id": id, "diff": true})), "-bolt,4");
    client.ok("undo", json!({"since": id, "path": "data.csv"}));
    let snippet = json!({"code": "print(len(open('data.csv').read()))", "files": ["data.csv"], "timeout": 120});
    assert_eq!(client.ok("run_python", snippet), "exit code 0\nstdout:\n18");
    assert_contains(&client.ok("python_tests", json!({})), "1 passed");

    assert_contains(&client.ok("process_start", json!({"command": "cat"})), "proc_1");
    assert_contains(&client.ok("process_input", json!({"id": "proc_1", "text": "ping\n"})), "ping");
    assert_contains(&client.ok("process_output", json!({"id": "proc_1"})), "no new output");
    assert_contains(&client.ok("process_list", json!({})), "proc_1: running");
    assert_contains(&client.ok("process_kill", json!({"id": "proc_1"})), "exit code 143");
}

fn uses_skills_and_authored_tools(client: &mut McpClient, workspace: &Workspace) {
    workspace.write(".agents/skills/brew/SKILL.md", "---\nname: brew\ndescription: Makes tea.\n---\nBoil water.\n");
    workspace.write(".agents/skills/brew/times.txt", "three minutes");
    assert_contains(&client.ok("list_skills", json!({})), "Makes tea.");
    assert_contains(&client.ok("load_skill", json!({"name": "brew"})), "Boil water.");
    assert_contains(&client.ok("read_skill_resource", json!({"name": "brew", "path": "times.txt"})), "three minutes");

    workspace.write(".toolcrib/tools/notes.py", include_str!("../authoring/notes.py"));
    workspace.write(".toolcrib/tools/tools.toml", "offer = [\"notes.py\"]\n");
    client.ok("tool_publish", json!({"message": "First"}));
    client.ok("notes__write", json!({"title": "tea", "text": "green"}));
    assert_eq!(client.ok("notes__read", json!({"title": "tea"})), "green");
    assert_contains(&client.ok("tool_versions", json!({})), "First");
}

fn ends_its_processes(mut client: McpClient) {
    let sleep = Sleeper::new();
    let slow = client.send_call("shell", json!({"command": format!("setsid {sleep} & {sleep}"), "timeout": 300}));
    eventually("both start", || sleep.running() == 2);
    // Another call is answered while that one runs.
    assert_contains(&client.ok("read_file", json!({"path": "data.csv"})), "bolt,4");
    client.notify("notifications/cancelled", json!({"requestId": slow}));
    eventually("the cancelled call's processes end", || sleep.running() == 0);

    client.ok("process_start", super::through_sh(&sleep));
    eventually("it starts", || sleep.running() == 1);
    client.signal(Signal::Kill);
    eventually("it ends with the server", || sleep.running() == 0);
}
