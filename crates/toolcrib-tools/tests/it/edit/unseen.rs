//! `write_file` and `csv_write` do not overwrite what someone else has changed since the session read it.

use serde_json::{Value, json};
use toolcrib::ErrorCode::Conflict;
use toolcrib_testing::{Workspace, assert_contains};

fn overwrite(path: &str) -> Value {
    json!({"path": path, "content": "mine\n"})
}

#[test]
fn a_line_added_in_an_editor_is_a_conflict_until_it_is_read() {
    let notebook = |source: &str| json!({"cells": [{"cell_type": "code", "source": source}]}).to_string();
    let large = "line\n".repeat(300_000);
    for (path, before, after) in [
        ("n.txt", "one\n".to_owned(), "one\ntheirs\n".to_owned()),
        ("n.ipynb", notebook("one"), notebook("theirs")),
        ("large.txt", large.clone(), large + "theirs\n"),
    ] {
        let workspace = Workspace::with(&[(path, &before)]);
        let tools = workspace.tools();
        tools.ok("read_file", json!({"path": format!("./{path}:1")}));
        workspace.write(path, &after);

        // Neither a search nor another attempt shows the change.
        tools.ok("grep_files", json!({"pattern": "one", "enclosing": true}));
        for _ in 0..2 {
            assert_contains(&tools.fails(Conflict, "write_file", overwrite(path)), "Read it again");
        }
        assert!(workspace.text(path) == after);

        tools.ok("read_file", json!({"path": path}));
        tools.ok("write_file", overwrite(path));
    }
}

#[test]
fn the_sessions_own_changes_are_no_conflict_and_hide_none() {
    let workspace = Workspace::with(&[("n.txt", "a b c\n")]);
    let tools = workspace.tools_with(json!({"shell": "host"}));
    let edit = |old: &str| tools.ok("edit_file", json!({"path": "n.txt", "old_string": old, "new_string": "x"}));
    tools.ok("read_file", json!({"path": "n.txt"}));
    edit("a");
    tools.ok("shell", json!({"command": "echo more >> n.txt"}));
    edit("b");
    tools.ok("undo", json!({}));
    tools.ok("write_file", overwrite("n.txt"));

    workspace.write("n.txt", "mine\ntheirs\n");
    edit("mine");
    tools.ok("write_file", json!({"path": "n.txt", "content": "end\n", "append": true}));
    tools.fails(Conflict, "write_file", overwrite("n.txt"));
    assert_eq!(workspace.text("n.txt"), "x\ntheirs\nend\n");
}

#[test]
fn another_session_counts_as_someone_else_and_a_mere_save_does_not() {
    let workspace = Workspace::with(&[("unread.txt", "old\n")]);
    let tools = workspace.tools();
    tools.ok("write_file", overwrite("unread.txt"));
    tools.ok("write_file", json!({"path": "n.txt", "content": "first\n"}));
    workspace.write("n.txt", "first\n");
    tools.ok("write_file", json!({"path": "n.txt", "content": "second\n"}));

    workspace.tools().ok("edit_file", json!({"path": "n.txt", "old_string": "second", "new_string": "theirs"}));
    tools.fails(Conflict, "write_file", overwrite("n.txt"));
    std::fs::remove_file(workspace.root.join("n.txt")).unwrap();
    tools.ok("write_file", overwrite("n.txt"));
}

#[test]
fn a_row_added_in_a_spreadsheet_is_a_conflict_until_it_is_read() {
    let workspace = Workspace::with(&[("a.csv", "n\n1\n")]);
    let tools = workspace.tools();
    let rewrite = json!({"path": "a.csv", "headers": ["n"], "rows": [["9"]]});
    tools.ok("csv_read", json!({"path": "a.csv"}));
    workspace.write("a.csv", "n\n1\n2\n");

    tools.fails(Conflict, "csv_write", rewrite.clone());
    tools.fails(Conflict, "write_file", overwrite("a.csv"));
    assert_eq!(workspace.text("a.csv"), "n\n1\n2\n");

    tools.ok("csv_read", json!({"path": "a.csv"}));
    tools.ok("csv_write", json!({"path": "a.csv", "rows": [["3"]], "append": true}));
    tools.ok("csv_write", rewrite);
    assert_eq!(workspace.text("a.csv"), "n\n9\n");
}
