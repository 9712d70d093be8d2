use std::process::{Command, Stdio};

use serde_json::{Value, json};

use crate::support::{BINARY, McpClient, Ran, Signal, Workspace, assert_contains, eventually, tool_python};

fn stateless(mut params: Value) -> Value {
    params["_meta"] = json!({
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientCapabilities": {},
        "io.modelcontextprotocol/clientInfo": {"name": "test", "version": "0"},
    });
    params
}

#[test]
fn the_official_client_does_the_main_job_in_both_generations() {
    let Some(python) = tool_python("mcp") else { return };
    let workspace = Workspace::with(&[
        ("kernel/a.c", "// SPDX a\nint a;\n"),
        ("kernel/b.c", "// SPDX b\r\nint b;\r\n"),
        ("c.c", "// SPDX c\n"),
    ]);
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/../../bench/main_job.py");
    let printed = Ran::of(Command::new(python).arg(script).arg(&workspace.root).env("TOOLCRIB_BIN", BINARY)).ok();
    assert_contains(&printed, "2026-07-28: the tree is as it began");
    assert_contains(&printed, "2025-11-25: the tree is as it began");
}

#[test]
fn the_served_list_is_the_one_that_the_command_prints() {
    let workspace = Workspace::new();
    let printed = Ran::of(&mut workspace.command(&["list", "--exec", "--format", "mcp"])).ok();
    let served = workspace.serve(&["--exec"]).request("tools/list", json!({}));
    assert_eq!(served["tools"], serde_json::from_str::<Value>(&printed).unwrap());
}

#[test]
fn results_have_the_shape_that_clients_expect() {
    let workspace = Workspace::with(&[("f", "x")]);
    let mut client = workspace.serve(&[]);
    let listed = client.request("tools/list", json!({}));
    let annotations =
        json!({"readOnlyHint": true, "destructiveHint": false, "idempotentHint": true, "openWorldHint": false});
    assert_eq!((&listed["tools"][0]["title"], &listed["tools"][0]["annotations"]), (&json!("Read file"), &annotations));
    assert!(!client.tool_names().contains(&"write_file".to_owned()));
    assert_eq!(
        client.call("read_file", json!({"path": "f"})),
        json!({"content": [{"type": "text", "text": "1│x"}], "isError": false})
    );
    let hidden = client.call("write_file", json!({"path": "f", "content": ""}));
    assert_eq!((&hidden["isError"], &hidden["_meta"]["toolcrib/code"]), (&json!(true), &json!("exec_disabled")));
    assert!(hidden["content"][0]["text"].as_str().unwrap().starts_with("error[exec_disabled]: "));
}

#[test]
fn stdout_carries_only_the_protocol_and_rubbish_is_survived() {
    let workspace = Workspace::new();
    // Starting in `/` gives a warning, and an unsafe call an audit record.
    let mut client =
        McpClient::start(workspace.command(&["serve"]).current_dir("/").env("RUST_LOG", "trace").stderr(Stdio::null()));
    client.fails(toolcrib::ErrorCode::Refused, "read_file", json!({"path": "f", "unsafe": true}));
    for rubbish in ["not json", "", "{}", &"[".repeat(100_000)] {
        client.send_line(rubbish);
    }
    assert_contains(&client.fails(toolcrib::ErrorCode::PathDenied, "tree", json!({})), "--root");
    client.close_stdin();
    assert!(client.child.wait().unwrap().success());
}

#[test]
fn a_hangup_reloads_the_file_and_tells_clients_of_both_generations() {
    let workspace = Workspace::new();
    let file = workspace.write("../settings.toml", "tools = ['tree']");
    let log = workspace.base.join("stderr");
    let serve = || {
        let mut command = workspace.command(&["serve", "--config", file.to_str().unwrap()]);
        command.stderr(std::fs::File::create(&log).unwrap());
        command
    };
    let mut subscriber = McpClient::spawn(&mut serve());
    subscriber.send("subscriptions/listen", stateless(json!({"notifications": {"toolsListChanged": true}})));
    subscriber.receive(|message| message["method"] == "notifications/subscriptions/acknowledged");
    subscriber.request("tools/list", stateless(json!({})));
    let mut client = McpClient::start(&mut serve());
    assert_eq!(client.tool_names(), ["tree"]);

    workspace.write("../settings.toml", "tools = ['glob']");
    for listener in [&mut client, &mut subscriber] {
        listener.signal(Signal::Hangup);
        listener.receive(|message| message["method"] == "notifications/tools/list_changed");
    }
    assert_eq!(client.tool_names(), ["glob"]);
    workspace.write("../settings.toml", "tools = [");
    client.signal(Signal::Hangup);
    eventually("the broken file is reported", || workspace.text("../stderr").contains("kept the old settings"));
    assert_eq!(client.tool_names(), ["glob"]);
}

#[test]
fn a_long_call_reports_progress_and_holds_up_no_other() {
    let workspace = Workspace::with(&[("f", "x")]);
    let mut client = workspace.serve(&["--exec"]);
    // The write waits for as long as this lock is held.
    let root = std::fs::File::open(&workspace.root).unwrap();
    root.lock().unwrap();
    let call =
        json!({"name": "write_file", "arguments": {"path": "g", "content": ""}, "_meta": {"progressToken": "p"}});
    let slow = client.send("tools/call", call);
    assert_eq!(client.receive(|message| message["method"] == "notifications/progress")["params"]["progressToken"], "p");
    assert_eq!(client.ok("read_file", json!({"path": "f"})), "1│x");
    root.unlock().unwrap();
    assert_eq!(client.result(slow)["isError"], false);
}

#[test]
fn a_message_past_the_limit_is_answered_wherever_its_id_stands() {
    let workspace = Workspace::new();
    let mut client = workspace.serve(&[]);
    let params = format!(r#"{{"name":"think","arguments":{{"thought":"{}"}}}}"#, "x".repeat(16 << 20));
    client.send_line(&format!(r#"{{"method":"tools/call","params":{params},"jsonrpc":"2.0","id":"last"}}"#));
    let refusal = client.receive(|message| message["id"] == "last");
    assert_contains(refusal["error"]["message"].as_str().unwrap(), "over 16 MiB");
    client.ok("think", json!({"thought": "shorter"}));
}
