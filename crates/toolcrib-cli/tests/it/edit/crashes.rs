//! A change is whole or absent, whatever stops it.

use std::process::Command;
use std::time::Duration;

use serde_json::json;
use toolcrib::ErrorCode::{Conflict, IoError, NotFound};

use crate::support::{BINARY, McpClient, Ran, Signal, Workspace, assert_contains, skip};

const FILES: usize = 400;

fn replacement() -> serde_json::Value {
    json!({"glob": "*", "pattern": "old", "replacement": "new"})
}

/// A workspace whose server got `signal` while it replaced `old` with `new` in every file.
fn signalled_halfway(signal: Signal) -> (Workspace, McpClient) {
    for _ in 0..20 {
        let workspace = Workspace::new();
        (0..FILES).for_each(|number| drop(workspace.write(&format!("{number:03}"), "old")));
        let mut client = workspace.serve(&["--exec"]);
        client.send_call("replace_in_files", replacement());
        while workspace.text("002") == "old" {
            assert!(client.child.try_wait().unwrap().is_none());
            std::thread::yield_now();
        }
        client.signal(signal);
        if signal == Signal::Kill {
            client.child.wait().unwrap();
        }
        if workspace.text(&format!("{:03}", FILES - 1)) == "old" {
            return (workspace, client);
        }
    }
    panic!("the change always finished before the signal");
}

fn killed_halfway() -> Workspace {
    signalled_halfway(Signal::Kill).0
}

fn count(workspace: &Workspace, content: &str) -> usize {
    workspace.snapshot().values().filter(|entry| entry.ends_with(content)).count()
}

#[test]
fn the_next_start_with_the_gate_open_recovers() {
    let workspace = killed_halfway();
    let half_changed = workspace.snapshot();
    let read_only = workspace.cli(&["call", "list_changes"]);
    assert_contains(&read_only.stderr, "start it with --exec to recover");
    assert_contains(&read_only.ok(), "and 395 more (interrupted, so the files may hold part of it");
    assert_eq!(workspace.snapshot(), half_changed, "a read-only start must change nothing");
    let started = workspace.cli(&["call", "list_changes", "--exec"]);
    assert_contains(&started.stderr, "interrupted replace_in_files was taken back");
    assert_eq!((count(&workspace, "old"), workspace.snapshot().len()), (FILES, FILES));
}

#[test]
fn an_orderly_exit_waits_for_the_commit() {
    let (workspace, mut client) = signalled_halfway(Signal::Terminate);
    // As if the commit took longer than the server waits for other work.
    std::thread::sleep(Duration::from_millis(10));
    client.signal(Signal::Stop);
    std::thread::sleep(Duration::from_millis(2200));
    client.signal(Signal::Continue);
    assert!(client.child.wait().unwrap().success());
    assert_eq!((count(&workspace, "new"), workspace.snapshot().len()), (FILES, FILES));
}

#[test]
fn recovery_leaves_a_file_that_someone_has_edited() {
    let workspace = killed_halfway();
    workspace.write("001", "a person's edit");
    let started = workspace.cli(&["call", "list_changes", "--exec"]);
    assert_contains(&started.stderr, "conflict in 001");
    assert_contains(&started.stdout, "conflict in 001");
    assert_eq!(workspace.text("001"), "a person's edit");
    assert_eq!((count(&workspace, "old"), workspace.snapshot().len()), (FILES - 1, FILES));

    std::fs::write(workspace.journal().join("00000001.conflicts"), "[").unwrap();
    assert_contains(&workspace.tools().fails(NotFound, "undo", json!({})), "nothing to undo");
}

/// Leaves the journal as it is when the process that made change `number` dies before it has published it.
fn unpublish(workspace: &Workspace, number: usize) {
    let journal = workspace.journal();
    std::fs::rename(journal.join(format!("{number:08}")), journal.join("pending")).unwrap();
}

#[test]
fn a_server_that_was_already_running_builds_on_no_half_change() {
    let workspace = Workspace::with(&[("a", "old"), ("b", "old")]);
    let tools = workspace.tools();
    let interrupt = |number| {
        unpublish(&workspace, number);
        workspace.write("b", "old");
    };
    tools.ok("replace_in_files", replacement());
    interrupt(1);
    assert_contains(&tools.ok("replace_in_files", replacement()), "was taken back");
    assert_eq!(count(&workspace, "new"), 2);

    interrupt(1);
    tools.ok("edit_file", json!({"path": "a", "old_string": "old", "new_string": "old too"}));
    tools.ok("replace_in_files", replacement());
    interrupt(2);
    assert_contains(&tools.fails(Conflict, "undo", json!({})), "was taken back");
    assert_eq!(workspace.text("a"), "old too", "the change before the interrupted one must stand");

    unpublish(&workspace, 1);
    assert_contains(&tools.fails(NotFound, "delete_file", json!({"path": "missing"})), "is now chg_1");
}

#[test]
fn an_undo_after_a_crash_spares_the_change_before_it() {
    let workspace = Workspace::with(&[("a", "old"), ("b", "old")]);
    workspace.tools().ok("write_file", json!({"path": "keep", "content": "kept"}));
    workspace.tools().ok("replace_in_files", replacement());
    unpublish(&workspace, 2);
    workspace.write("b", "old");
    assert_contains(&workspace.cli(&["call", "undo", "--exec"]).stderr, "This call did nothing else");
    assert_eq!([workspace.text("a"), workspace.text("keep")], ["old", "kept"]);
}

#[test]
fn a_moved_directory_is_a_conflict_only_where_someone_is_in_its_way() {
    let workspace = Workspace::with(&[("a/x", "a"), ("b/x", "b"), ("b/y", "b")]);
    let tools = workspace.tools();
    tools.ok("move_file", json!({"source": "a", "destination": "b", "overwrite": true}));
    let moved = workspace.snapshot();
    tools.ok("undo", json!({}));
    std::fs::remove_file(workspace.path("b/y")).unwrap();
    unpublish(&workspace, 2);
    assert_contains(&workspace.cli(&["call", "list_changes", "--exec"]).stderr, "none of it happened");
    assert_eq!(workspace.snapshot(), moved);

    tools.ok("undo", json!({}));
    unpublish(&workspace, 2);
    workspace.write("b/y", "a person's edit");
    assert_contains(&workspace.cli(&["call", "list_changes", "--exec"]).stderr, "conflict in a, b:");
    assert_eq!([workspace.text("a/x"), workspace.text("b/y")], ["a", "a person's edit"]);
}

#[test]
fn a_new_mode_on_a_directory_is_no_conflict() {
    let workspace = Workspace::with(&[("d/a", "1"), ("d/b", "2")]);
    workspace.tools().ok("delete_file", json!({"path": "d", "recursive": true}));
    // As if the process had died after the first file, and someone had then changed the directory's mode.
    unpublish(&workspace, 1);
    workspace.write("d/a", "1");
    workspace.set_mode("d", 0o711);
    assert_contains(&workspace.cli(&["call", "list_changes", "--exec"]).stderr, "so none of it happened");
    assert_eq!((workspace.text("d/b"), workspace.mode("d")), ("2".into(), 0o711));
}

#[test]
fn recovery_keeps_a_file_that_only_looks_like_one_it_restored() {
    let workspace = Workspace::with(&[("a", "same"), ("b", "same")]);
    workspace.cli(&["call", "move_file", "--exec", "source=a", "destination=b", "overwrite=true"]).ok();
    let moved = workspace.snapshot();
    workspace.cli(&["call", "undo", "--exec"]).ok();
    // As if the undo had died before its first step.
    std::fs::remove_file(workspace.path("a")).unwrap();
    unpublish(&workspace, 2);
    assert_contains(&workspace.cli(&["call", "list_changes", "--exec"]).stderr, "none of it happened");
    assert_eq!(workspace.snapshot(), moved);
}

#[test]
fn recovery_leaves_a_moved_file_that_someone_has_edited() {
    let workspace = Workspace::with(&[("a", "old")]);
    workspace.cli(&["call", "move_file", "--exec", "source=a", "destination=b"]).ok();
    unpublish(&workspace, 1);
    workspace.write("b", "a person's edit");
    assert_contains(&workspace.cli(&["call", "list_changes", "--exec"]).stderr, "conflict in a, b");
    assert_eq!(workspace.text("b"), "a person's edit");
}

#[test]
fn a_record_that_was_never_finished_is_dropped() {
    let workspace = Workspace::new();
    let tools = workspace.tools();
    tools.ok("write_file", json!({"path": "f", "content": "1"}));
    std::fs::write(workspace.journal().join("draft"), "toolcrib-journal 1\nhalf a").unwrap();
    assert_contains(&tools.ok("write_file", json!({"path": "f", "content": "2"})), "chg_2");
}

#[test]
fn a_damaged_pending_record_is_reported_and_kept() {
    let workspace = Workspace::new();
    let tools = workspace.tools();
    tools.ok("write_file", json!({"path": "f", "content": "1"}));
    // Cut just after the old bytes of a file that was itself a record, it ends in a seal.
    let inner = std::fs::read(workspace.journal().join("00000001")).unwrap();
    let cut = [b"toolcrib-journal 1\n", &inner[..]].concat();
    std::fs::write(workspace.journal().join("pending"), &cut).unwrap();
    assert_contains(&workspace.cli(&["call", "list_changes", "--exec"]).stderr, "its record is damaged");
    assert_eq!(std::fs::read(workspace.journal().join("00000002")).unwrap(), cut);
}

#[test]
fn a_fifo_stops_a_recursive_delete_before_it_begins() {
    let workspace = Workspace::with(&[("d/a", "kept"), ("d/z", "kept")]);
    Ran::of(Command::new("mkfifo").arg(workspace.path("d/pipe"))).ok();
    let refusal = workspace.tools().fails(IoError, "delete_file", json!({"path": "d", "recursive": true}));
    assert_contains(&refusal, "d/pipe: it is a FIFO");
    assert_contains(&refusal, "Remove it with a command");
    assert_eq!([workspace.text("d/a"), workspace.text("d/z")], ["kept"; 2]);
}

#[test]
fn a_full_disk_leaves_every_file_as_it_was() {
    let private_mounts = || {
        let mut command = Command::new("unshare");
        command.args(["--map-root-user", "--mount"]);
        command
    };
    if !private_mounts().arg("true").status().is_ok_and(|status| status.success()) {
        return skip("unshare cannot make a mount namespace here");
    }
    let big = format!("+{}\n", "x".repeat(99)).repeat(3000);
    let patch = format!(
        "--- a/a\n+++ b/a\n@@\n-old\n+new\n--- a/b\n+++ /dev/null\n@@\n-old\n--- /dev/null\n+++ b/d/big\n@@\n{big}"
    );
    for (small, call) in [("root", "apply_patch --args - < ../patch"), ("state", "delete_file path=large")] {
        let workspace = Workspace::new();
        workspace.write("../patch", json!({"patch": patch}).to_string());
        let large = if small == "state" { "head -c 300000 /dev/urandom > large" } else { ": > large" };
        let script = format!(
            "mkdir -p state && mount -t tmpfs -o size=128k tmpfs {small} && cd root && echo old > a && echo old > b && {large}
             \"$0\" call --exec --set state_dir=../state {call}; ls -A; cat a b"
        );
        let ran = Ran::of(
            private_mounts()
                .args(["sh", "-c", &script, BINARY])
                .current_dir(&workspace.base)
                .env("XDG_CONFIG_HOME", &workspace.base),
        );
        assert_contains(&ran.stderr, "error[io_error]");
        assert_eq!(ran.stdout, "a\nb\nlarge\nold\nold\n", "{small}: {}", ran.stderr);
    }
}
