//! What is recorded, what comes back, and what is said of the rest.

use serde_json::json;
use toolcrib::ErrorCode::{Timeout, TooLarge};

use super::{by_hand, id_in, shell, with_shell};
use crate::support::{Signal, Workspace, assert_contains, eventually};

const SERVE: [&str; 3] = ["--exec", "--set", "shell=host"];

fn stored_bytes(workspace: &Workspace) -> u64 {
    by_hand(workspace, &format!("find '{}' -type f -exec cat {{}} + | wc -c", workspace.journal().display()))
        .trim()
        .parse()
        .unwrap()
}

#[test]
fn a_formatter_is_one_change_and_a_reader_is_none() {
    let workspace = Workspace::new();
    (10..69).for_each(|number| drop(workspace.write(&format!("src/{number}.py"), "x=1\n")));
    let (tools, before) = (with_shell(&workspace, json!({})), workspace.snapshot());
    assert_eq!(shell(&tools, "cat src/* >/dev/null; touch src/10.py"), "exit code 0");
    let output = tools.call("shell", json!({"command": "sed -i 's/=/ = /' src/*"})).unwrap();
    assert_eq!(output.text(), "exit code 0\n[changed 59 files (src/10.py, src/11.py, src/12.py, …); undo id=chg_1]");
    tools.ok("undo", json!({"id": "chg_1"}));
    assert_eq!(workspace.snapshot(), before);
}

#[test]
fn a_write_that_keeps_the_size_and_the_time_is_seen() {
    let workspace = Workspace::with(&[("f", "old")]);
    let tools = with_shell(&workspace, json!({}));
    let result = shell(&tools, "touch -r f ../time; printf new 1<> f; touch -r ../time f");
    tools.ok("undo", json!({"id": id_in(&result)}));
    assert_eq!(workspace.text("f"), "old");
}

#[test]
fn a_command_that_times_out_is_recorded() {
    let workspace = Workspace::with(&[("f", "old")]);
    let tools = with_shell(&workspace, json!({}));
    let error = tools.fails(Timeout, "shell", json!({"command": "rm f; sleep 60", "timeout": 2}));
    tools.ok("undo", json!({"id": id_in(&error)}));
    assert_eq!(workspace.text("f"), "old");
}

#[test]
fn a_command_is_recorded_when_it_is_cancelled_or_its_server_is_killed() {
    for is_killed in [false, true] {
        let workspace = Workspace::with(&[("f", "old")]);
        let mut server = workspace.serve(&SERVE);
        let call = server.send_call("shell", json!({"command": "rm f; sleep 60", "timeout": 100}));
        eventually("the file is deleted", || !workspace.path("f").exists());
        if is_killed {
            server.signal(Signal::Kill);
            server = workspace.serve(&SERVE);
        } else {
            server.notify("notifications/cancelled", json!({"requestId": call}));
        }
        eventually("the command is listed", || server.ok("list_changes", json!({})).contains("shell: f"));
        server.ok("undo", json!({"id": "chg_1"}));
        assert_eq!(workspace.text("f"), "old");
    }
}

#[test]
fn ignored_denied_and_large_files_come_back_outside_a_repository_too() {
    let workspace = Workspace::with(&[
        (".gitignore", "*.db\nbuild/\n"),
        ("local.db", "rows"),
        ("build/out", "made"),
        (".env", "KEY=decoy"),
    ]);
    workspace.write("huge", vec![b'x'; 5000]);
    let before = workspace.snapshot();
    let tools = with_shell(&workspace, json!({"max_file_bytes": "4k"}));
    let result = shell(&tools, "rm -r local.db build; echo more | tee -a .env >> huge");
    tools.ok("undo", json!({"id": id_in(&result)}));
    assert_eq!(workspace.snapshot(), before);
}

#[test]
fn a_command_runs_in_a_workspace_that_is_too_big_only_if_the_setting_is_off() {
    let workspace = Workspace::new();
    by_hand(&workspace, "for name in 0 1 2 3; do head -c 500000 /dev/urandom > $name; done");
    with_shell(&workspace, json!({"max_undo_bytes": "256k"})).fails(TooLarge, "shell", json!({"command": "rm 0"}));
    let tools = with_shell(&workspace, json!({"max_undo_bytes": "256k", "undo_commands": false}));
    assert_eq!(shell(&tools, "rm 1"), "exit code 0");
    assert_eq!(by_hand(&workspace, "ls"), "0\n2\n3\n");
}

#[test]
fn a_small_change_to_a_large_file_costs_little() {
    let workspace = Workspace::new();
    by_hand(&workspace, "head -c 8000000 /dev/urandom > data");
    let (tools, before) = (with_shell(&workspace, json!({"max_undo_bytes": "10m"})), workspace.bytes("data"));
    shell(&tools, "true");
    let at_first = stored_bytes(&workspace);
    (0..10).for_each(|_| assert!(!shell(&tools, "echo abc >> data").contains("history is full")));
    assert!(stored_bytes(&workspace) - at_first < 3_000_000);
    tools.ok("undo", json!({"since": "chg_1"}));
    assert!(workspace.bytes("data") == before);
}

#[test]
fn an_eviction_is_said() {
    let workspace = Workspace::new();
    let tools = with_shell(&workspace, json!({"max_undo_bytes": "256k"}));
    let results: String = (0..5).map(|_| shell(&tools, "head -c 100000 /dev/urandom > data")).collect();
    assert_contains(&results, "the undo history is full (max_undo_bytes), so chg_1");
}

#[test]
fn the_first_baseline_of_many_files_reports_progress() {
    let workspace = Workspace::new();
    by_hand(&workspace, "seq 5001 | xargs touch");
    let mut server = workspace.serve(&SERVE);
    server.send(
        "tools/call",
        json!({"name": "shell", "arguments": {"command": "sleep 20"}, "_meta": {"progressToken": 1}}),
    );
    server.receive(|message| message["params"]["message"].as_str().is_some_and(|said| said.contains("files for undo")));
}
