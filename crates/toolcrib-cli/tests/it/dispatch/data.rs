//! Results as data, and what the frontends say around a call.

use serde_json::{Value, json};
use toolcrib::ErrorCode::BadPath;
use toolcrib::data::{Lines, Matches, Run};

use crate::support::{Workspace, assert_contains};

#[test]
fn data_is_whole_when_the_text_is_cut_and_has_its_own_limit() {
    let workspace = Workspace::with(&[("f", &"a line\n".repeat(500))]);
    let tools = workspace.tools_with(json!({"max_output_tokens": 50, "allowed_commands": ["cat"]}));
    let output = tools.call("grep_files", json!({"pattern": "line"})).unwrap();
    let found: Matches = output.data_as().unwrap();
    assert!(output.truncated() && found.complete && !output.data_truncated());
    assert_eq!((found.matches.len(), found.matches[499].line, &*found.matches[0].text), (500, 500, "a line"));
    let run: Run = tools.call("bash", json!({"command": "cat f missing"})).unwrap().data_as().unwrap();
    assert_eq!((run.exit_code, run.stdout), (Some(1), workspace.text("f")));
    assert_contains(&run.stderr, "missing");

    let output = workspace.tools_with(json!({"max_data_bytes": 1024})).call("read_file", json!({"path": "f"})).unwrap();
    assert!(output.data_truncated() && output.data_as::<Lines>().unwrap().lines.len() < 150);
}

#[test]
fn the_command_line_and_mcp_give_the_change_and_the_data() {
    let workspace = Workspace::new();
    let printed = workspace.cli(&["call", "write_file", "path=f", "content=x", "--exec", "--json"]).ok();
    assert_eq!(serde_json::from_str::<Value>(&printed).unwrap()["change"], "chg_1");
    let printed = workspace.cli(&["call", "read_file", "path=f", "--json"]).ok();
    assert_eq!(serde_json::from_str::<Value>(&printed).unwrap()["data"]["lines"], json!(["x"]));

    let (mut client, mut read) = (workspace.serve(&[]), json!({"name": "read_file", "arguments": {"path": "f"}}));
    assert!(client.request("tools/call", read.clone())["_meta"]["toolcrib/data"].is_null());
    read["_meta"] = json!({"toolcrib/data": true});
    assert_eq!(client.request("tools/call", read)["_meta"]["toolcrib/data"]["lines"], json!(["x"]));
}

#[test]
fn a_line_that_does_not_parse_is_answered() {
    let workspace = Workspace::new();
    let mut client = workspace.serve(&[]);
    for line in ["{oops", r#"{"jsonrpc":"2.0","id":90,"method":"tools/call","params":{"name":"\ud83d"}}"#] {
        client.send_line(line);
        client.receive(|message| message["error"]["code"] == -32700);
    }
}

#[test]
fn an_error_recommends_only_a_tool_that_is_offered() {
    let (workspace, read) = (Workspace::with(&[("d/f", "")]), json!({"path": "d"}));
    assert_contains(&workspace.serve(&[]).fails(BadPath, "read_file", read.clone()), "list it with list_directory");
    assert_contains(
        &workspace.serve(&["--tools", "core"]).fails(BadPath, "read_file", read.clone()),
        "list it with tree",
    );
    assert!(workspace.serve(&["--tools", "read_file"]).fails(BadPath, "read_file", read).ends_with("name a file"));
}
