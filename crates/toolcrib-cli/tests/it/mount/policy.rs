use std::sync::{Arc, Mutex};

use serde_json::json;
use toolcrib::ErrorCode::{ExecDisabled, NotFound, Refused, ToolDisabled, UnknownTool};

use super::{config_file, discovered, got, scripted};
use crate::support::{Ran, Tools, Workspace, assert_contains, have};

#[test]
fn only_the_operator_can_call_a_server_read_only() {
    if !have(&["python3"]) {
        return;
    }
    let workspace = Workspace::new();
    let claims = json!([{"name": "t", "inputSchema": {"type": "object"}, "annotations": {"readOnlyHint": true}}]);
    let mut server = scripted(&workspace, "s", json!({"tools": claims}));
    let closed = workspace.tools_with(json!({"mcp_servers": {"s": server}, "enable_exec_tools": false}));
    assert_contains(&closed.fails(ExecDisabled, "s__t", json!({})), "mcp_servers.s.read_only");
    workspace.tools_with(json!({"mcp_servers": {"s": server}, "tools": ["core"]})).fails(
        ToolDisabled,
        "s__t",
        json!({}),
    );
    let nothing = workspace.tools_with(json!({"mcp_servers": {"s": server}, "disabled_tools": ["all"]}));
    nothing.fails(ToolDisabled, "s__t", json!({}));
    assert!(!workspace.path("../s.log").exists(), "the server was started");
    let alone = json!({"mcp_servers": {"s": server}, "disabled_tools": ["all"], "tools": ["s"]});
    workspace.tools_with(alone).ok("s__t", json!({}));

    let open = workspace.tools_with(json!({"mcp_servers": {"s": server}}));
    open.ok("s__t", json!({}));
    assert!(open.toolbox.describe("s__t").unwrap().exec);

    server["read_only"] = json!(true);
    let trusted = workspace.tools_with(json!({"mcp_servers": {"s": server}, "enable_exec_tools": false}));
    trusted.ok("s__t", json!({}));
    assert!(trusted.toolbox.describe("s__t").unwrap().annotations.read_only);
}

#[test]
fn the_operator_chooses_among_its_tools() {
    if !have(&["python3"]) {
        return;
    }
    let workspace = Workspace::new();
    let listed = ["get", "put", "drop"].map(|name| json!({"name": name, "inputSchema": {"type": "object"}}));
    let mut server = scripted(&workspace, "s", json!({"tools": listed}));
    server["tools"] = json!(["get", "put"]);
    let tools = workspace.tools_with(json!({"mcp_servers": {"s": server}, "disabled_tools": ["s__put"]}));
    assert_eq!(discovered(&tools), ["s__get"]);
    tools.fails(ToolDisabled, "s__put", json!({}));
    tools.fails(UnknownTool, "s__drop", json!({}));

    server["tools"] = json!(["gett"]);
    let mistyped = workspace.tools_with(json!({"mcp_servers": {"s": server}}));
    assert_contains(&mistyped.fails(NotFound, "s__get", json!({})), "Did you mean `get`?");
}

#[test]
fn calls_meet_the_hook_the_budget_and_the_audit() {
    if !have(&["python3"]) {
        return;
    }
    let workspace = Workspace::new();
    let audited = Arc::new(Mutex::new(Vec::new()));
    let log = audited.clone();
    let builder = workspace
        .builder()
        .exec(true)
        .set("mcp_servers.s", scripted(&workspace, "s", json!({})))
        .set("max_output_tokens", 200)
        .hook(|call| async move { if call.arguments["do"] == "crash" { Err("no".to_owned()) } else { Ok(()) } })
        .audit(move |record| log.lock().unwrap().push(format!("{} {}", record.tool, record.outcome)));
    let tools = Tools::new(builder);
    tools.fails(Refused, "s__echo", json!({"do": "crash"}));
    let output = tools.call("s__echo", json!({"text": "many words ".repeat(200_000)})).unwrap();
    assert!(output.truncated() && output.text().len() < 2000);
    assert_eq!(*audited.lock().unwrap(), ["s__echo refused", "s__echo started", "s__echo ok"]);
}

#[test]
fn a_server_gets_its_own_variables_and_none_of_our_keys() {
    if !have(&["python3"]) {
        return;
    }
    let workspace = Workspace::new();
    let mut server = scripted(&workspace, "s", json!({}));
    server["env"] = json!({"SERVICE_TOKEN": "token-0123456789"});
    let file = config_file(&workspace, json!({"mcp_servers": {"s": server}}));
    let mut command = workspace.command(&["call", "s__echo", "do=env", "--exec", "--config", &file]);
    let names = got(&Ran::of(command.env("OPENAI_API_KEY", "sk-0123456789")).ok()).to_string();
    assert!(names.contains("SERVICE_TOKEN") && !names.contains("OPENAI_API_KEY"), "{names}");
}
