use std::os::unix::ffi::OsStrExt;

use serde_json::json;
use toolcrib::ErrorCode::*;

use crate::support::{Workspace, assert_contains};

#[test]
fn a_deleted_tree_comes_back_after_a_restart() {
    let workspace = Workspace::with(&[("d/run.sh", "#!/bin/sh"), ("d/private/key", "k")]);
    std::fs::write(workspace.root.join("d").join(std::ffi::OsStr::from_bytes(b"caf\xE9")), b"\0\xff").unwrap();
    workspace.link("d/link", "/nowhere");
    workspace.set_mode("d/run.sh", 0o555);
    workspace.set_mode("d/private", 0o700);
    let before = workspace.snapshot();
    workspace.cli(&["call", "delete_file", "--exec", "path=d", "recursive=true"]).ok();
    assert!(workspace.snapshot().is_empty());
    workspace.cli(&["call", "undo", "--exec"]).ok();
    assert_eq!(workspace.snapshot(), before);
}

#[test]
fn another_running_session_keeps_its_changes() {
    let workspace = Workspace::new();
    let (ours, mut theirs) = (workspace.tools(), workspace.serve(&["--exec"]));
    ours.ok("write_file", json!({"path": "ours", "content": ""}));
    theirs.ok("write_file", json!({"path": "theirs", "content": ""}));
    assert_contains(&ours.ok("undo", json!({})), "ours");
    assert_contains(&ours.fails(NotFound, "undo", json!({})), "another running session");
    drop(theirs);
    assert_contains(&ours.ok("undo", json!({})), "theirs");
}
