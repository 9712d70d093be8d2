//! Servers that others wrote.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, Command, Stdio};

use serde_json::json;
use toolcrib::ErrorCode::ToolFailed;

use super::{config_file, discovered, fixture, is_gone, pid};
use crate::support::{BINARY, Signal, Workspace, assert_contains, eventually, have, tool_python};

#[test]
fn the_reference_filesystem_server_is_called_killed_and_called_again() {
    if !have(&["node", "mcp-server-filesystem"]) {
        return;
    }
    let workspace = Workspace::with(&[("a.txt", "héllo"), ("../decoy.txt", "outside")]);
    let server = json!({"command": "sh", "args": ["-c", "echo $$ > ../pid; exec mcp-server-filesystem ."]});
    let file = config_file(&workspace, json!({"mcp_servers": {"fs": server}}));
    let mut client = workspace.serve(&["--config", &file, "--exec"]);
    let read = json!({"path": workspace.path("a.txt")});
    assert_eq!(client.ok("fs__read_text_file", read.clone()), "héllo");
    assert!(client.tool_names().contains(&"fs__edit_file".to_owned()));
    assert_contains(
        &client.fails(ToolFailed, "fs__read_text_file", json!({"path": workspace.base.join("decoy.txt")})),
        "denied",
    );

    let first = pid(&workspace.text("../pid"));
    first.signal(Signal::Kill);
    assert_eq!(client.ok("fs__read_text_file", read), "héllo");
    let second = pid(&workspace.text("../pid"));
    assert_ne!(first, second);
    client.ok("fs__edit_file", json!({"path": workspace.path("a.txt"), "edits": [{"oldText": "llo", "newText": ""}]}));
    assert_eq!(workspace.text("a.txt"), "hé");

    client.close_stdin();
    eventually("the server has gone with its owner", || is_gone(second));
}

struct Listening(Child, String);

impl Listening {
    fn start(python: &Path, port: &str) -> Self {
        let mut child =
            Command::new(python).args([&fixture("official.py"), port]).stdout(Stdio::piped()).spawn().unwrap();
        let port = BufReader::new(child.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        Self(child, port)
    }
}

impl Drop for Listening {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

#[test]
fn the_official_sdk_works_over_http_and_after_a_restart() {
    let Some(python) = tool_python("mcp") else { return };
    let (workspace, server) = (Workspace::new(), Listening::start(&python, "0"));
    let port = server.1.clone();
    let settings = json!({"url": format!("http://127.0.0.1:{port}/mcp"), "read_only": true});
    let tools = workspace.tools_with(json!({"mcp_servers": {"py": settings}, "command_timeout": 120}));
    assert_eq!(discovered(&tools), ["py__revision", "py__shift"]);
    let schema = tools.toolbox.describe("py__shift").unwrap().schema;
    assert_eq!(schema["properties"]["point"]["required"], json!(["x", "y"]));
    assert_eq!(schema["properties"]["by"]["description"], "(default 1)");
    let shift = || tools.ok("py__shift", json!({"point": "{\"x\": 1, \"y\": 2}", "by": "2"})).replace([' ', '\n'], "");
    assert_eq!(shift(), r#"{"x":3,"y":4}"#);

    drop(server);
    let _server = Listening::start(&python, &port);
    assert_eq!(shift(), r#"{"x":3,"y":4}"#);
    assert_eq!(tools.ok("py__revision", json!({})), "2026-07-28");
}

#[test]
fn the_official_sdk_and_toolcrib_itself_work_over_stdio() {
    let Some(python) = tool_python("mcp") else { return };
    let workspace = Workspace::with(&[("a.txt", "text\n")]);
    let own = ["serve", "--config", &config_file(&workspace, json!({"state_dir": "inner"}))];
    let servers =
        json!({"py": {"command": python, "args": [fixture("official.py")]}, "own": {"command": BINARY, "args": own}});
    let tools = workspace.tools_with(json!({"mcp_servers": servers, "command_timeout": 120}));
    assert_contains(&tools.ok("py__shift", json!({"point": {"x": 1, "y": 2}})), "3");
    assert_contains(&tools.ok("own__read_file", json!({"path": "a.txt"})), "1│text");
}
