//! What a command reads, and how what it prints comes back.

use serde_json::json;

use super::unconfined;
use crate::support::{Ran, Workspace, assert_contains, have};

#[test]
fn cat_does_not_read_the_protocol() {
    let workspace = Workspace::new();
    let mut client = workspace.serve(&["--exec", "--allow-command", "cat"]);
    assert_eq!(client.ok("bash", json!({"command": "cat"})), "exit code 0");
    assert_eq!(client.ok("bash", json!({"command": "cat", "stdin": "é\n"})), "exit code 0\nstdout:\né");
}

#[test]
fn input_larger_than_a_pipe_arrives_or_is_let_go() {
    let workspace = Workspace::new();
    let (tools, input) = (unconfined(&workspace), "x".repeat(1_000_000));
    assert_contains(&tools.ok("bash", json!({"command": "sh -c 'cat | wc -c'", "stdin": input})), "1000000");
    assert_contains(&tools.ok("bash", json!({"command": "echo unread", "stdin": input})), "unread");
}

#[test]
fn git_opens_no_editor() {
    if !have(&["git"]) {
        return;
    }
    let workspace = Workspace::new();
    unconfined(&workspace)
        .ok("shell", json!({"command": "git init; git config user.name A; git config user.email a@b"}));
    let mut command = workspace.command(&["call", "bash", "command=git commit --allow-empty", "--exec"]);
    let printed = Ran::of(command.args(["--allow-command", "git"]).env("EDITOR", "vim")).ok();
    assert!(printed.starts_with("exit code 1") && printed.contains("empty commit message"), "{printed}");
}

#[test]
fn shows_the_status_and_both_streams_cleaned() {
    let workspace = Workspace::with(&[("sub/f", "")]);
    let tools = unconfined(&workspace);
    let line = r"ls; printf '1%%\r50%%\r\033[32m100%%\033[0m\n' >&2; exit 3";
    let output = tools.call("shell", json!({"command": line, "cwd": "sub", "description": "x"})).unwrap();
    assert_eq!((output.text(), output.exit_code()), ("exit code 3\nstdout:\nf\nstderr:\n100%", Some(3)));
    assert_eq!(tools.ok("shell", json!({"command": "kill -TERM $$"})), "exit code 143 (SIGTERM)");
    assert_contains(&tools.ok("bash", json!({"command": "echo", "timeout": 60000})), "is in seconds");
}

#[test]
fn long_output_keeps_its_ends_and_says_how_to_read_the_rest() {
    let workspace = Workspace::new();
    let printed = unconfined(&workspace).ok("shell", json!({"command": "seq 450000; echo 'error: x'; exit 1"}));
    assert!(printed.starts_with("exit code 1\nstdout:\n1\n2\n") && printed.ends_with("450000\nerror: x"));
    assert_contains(&printed, "MiB) not shown. Next: read_output");
}

#[test]
fn a_flood_does_not_grow_the_server() {
    let workspace = Workspace::new();
    let mut client = workspace.serve(&["--exec", "--set", "shell=host"]);
    let line = "yes 'a line of output' | head -c 500000000; echo; echo end";
    let printed = client.ok("shell", json!({"command": line, "timeout": 300}));
    assert!(printed.contains("\nend") && printed.contains("too much to keep"), "{printed}");
    let status = std::fs::read_to_string(format!("/proc/{}/status", client.child.id())).unwrap();
    let peak = status.split("VmHWM:").nth(1).unwrap().split_whitespace().next().unwrap();
    assert!(peak.parse::<u64>().unwrap() < 200 << 10, "{peak} KiB");
}
