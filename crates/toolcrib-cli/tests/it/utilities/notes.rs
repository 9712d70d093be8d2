//! `todo_write` and `think`.

use serde_json::json;
use toolcrib::ErrorCode;

use crate::support::Workspace;

#[test]
fn the_list_is_replaced_shown_and_cleared() {
    let workspace = Workspace::new();
    let mut server = workspace.serve(&[]);
    let todos = json!([
        {"content": "a", "status": "in-progress", "activeForm": "Doing a"},
        {"title": "b", "done": true},
        "c",
    ]);
    let shown = "1 of 3 completed\n[>] a\n[x] b\n[ ] c";
    assert_eq!(server.ok("todo_write", json!({"todos": todos})), shown);
    assert_eq!(server.ok("todo_write", json!({"todos": todos.to_string()})), shown);
    server.fails(ErrorCode::BadArguments, "todo_write", json!({"todos": [{"content": "d", "status": "stuck"}]}));
    server.fails(ErrorCode::BadArguments, "todo_write", json!({"todos": [{"content": " "}]}));
    assert_eq!(server.ok("todo_write", json!({})), shown);
    assert_eq!(server.ok("todo_write", json!({"todos": []})), "The todo list is empty.");
}
