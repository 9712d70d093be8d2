//! Other MCP servers, mounted.

mod http;
mod lives;
mod peers;
mod policy;
mod shapes;

use std::time::Duration;

use serde_json::{Value, json};

use crate::support::{Pid, Tools, Workspace};

fn fixture(name: &str) -> String {
    format!("{}/tests/it/mount/fixtures/{name}", env!("CARGO_MANIFEST_DIR"))
}

/// The settings of fixtures/scripted.py under `script`, whose default is one tool `echo` that takes anything.
/// It logs the methods that it hears to `../NAME.log`.
fn scripted(workspace: &Workspace, name: &str, mut script: Value) -> Value {
    if script["tools"].is_null() {
        script["tools"] = json!([{"name": "echo", "inputSchema": {"type": "object", "additionalProperties": true}}]);
    }
    let file = workspace.write(&format!("../{name}.json"), script.to_string());
    json!({"command": "python3", "args": [fixture("scripted.py"), file]})
}

/// A toolbox with the scripted server as `s`.
fn mounted(workspace: &Workspace, script: Value) -> Tools {
    workspace.tools_with(json!({"mcp_servers": {"s": scripted(workspace, "s", script)}}))
}

fn discovered(tools: &Tools) -> Vec<String> {
    tools.runtime.block_on(tools.toolbox.discover(Duration::from_secs(120)));
    let offered = tools.toolbox.catalogue().into_iter().filter(|tool| tool.hidden.is_none());
    offered.map(|tool| tool.name).filter(|name| name.contains("__")).collect()
}

/// What the scripted server says that it got.
fn got(text: &str) -> Value {
    serde_json::from_str::<Value>(text).unwrap()["got"].take()
}

fn pid(number: &str) -> Pid {
    Pid::parse(number).unwrap()
}

fn is_gone(pid: Pid) -> bool {
    pid.is_gone()
}

fn config_file(workspace: &Workspace, settings: Value) -> String {
    workspace.write("../config.json", settings.to_string()).to_str().unwrap().to_owned()
}
