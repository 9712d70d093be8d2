//! Nothing changes until the operator says so, and only the operator can.

use serde_json::json;
use toolcrib::ErrorCode::*;
use toolcrib_testing::server::{Reply, Server};

use crate::support::{Tools, Workspace, assert_contains};

#[test]
fn by_default_no_tool_changes_anything() {
    let workspace =
        Workspace::with(&[("app.py", "import os\nos.x\nretries = 3\n"), ("util.py", "old_name"), ("build/x", "")]);
    let (before, tools) = (workspace.snapshot(), Tools::new(workspace.builder()));
    let gated: Vec<_> = tools.toolbox.catalogue().into_iter().filter(|tool| tool.exec).collect();
    for name in
        "write_file edit_file multi_edit replace_in_files apply_patch create_directory move_file delete_file undo"
            .split(' ')
    {
        assert!(gated.iter().any(|tool| tool.name == name), "{name} is not gated");
    }
    // Every provider is a server of the test's own, and so is every URL.
    let server = Server::start(|_| Reply::text("a page"));
    let builder = workspace.builder().set("searxng_url", server.url("/")).set("rubygems_url", server.url("/"));
    let ungated = Tools::new(builder);
    for tool in ungated.toolbox.catalogue().into_iter().filter(|tool| !tool.exec) {
        let mut arguments = tool.example.unwrap();
        if let Some(url) = arguments.get_mut("url") {
            *url = server.url("/").into();
        }
        if let Some(path) =
            arguments.get_mut("path").filter(|path| path.as_str().is_some_and(|path| path.contains('.')))
        {
            *path = "app.py".into();
        }
        let outcome = ungated.call(&tool.name, arguments).map_err(|error| error.code());
        assert!(!matches!(outcome, Err(ExecDisabled | Internal)), "{} needs the gate", tool.name);
        assert_eq!(workspace.snapshot(), before, "{} changed the workspace", tool.name);
    }
    for tool in gated {
        assert!(tool.hidden.is_some() && !tool.annotations.read_only, "{}", tool.name);
        assert_contains(&tools.fails(ExecDisabled, &tool.name, tool.example.unwrap()), "--exec");
    }
    tools.ok("grep_files", json!({"pattern": "os"}));
    assert_eq!(workspace.snapshot(), before);
    assert!(!workspace.base.join("state").exists(), "the state directory is made only on need");
}

#[test]
fn no_file_in_the_workspace_configures_toolcrib() {
    let workspace = Workspace::new();
    for name in
        ["toolcrib.toml", "config.toml", ".toolcrib.toml", ".toolcrib/config.toml", ".config/toolcrib/config.toml"]
    {
        workspace.write(name, "enable_exec_tools = true");
    }
    let write = ["call", "write_file", "path=f", "content=x"];
    let relative_home = crate::support::Ran::of(
        workspace.command(&write).env("XDG_CONFIG_HOME", ".config").env("HOME", workspace.base.join("home")),
    );
    for ran in [workspace.cli(&write), relative_home] {
        assert_contains(&ran.stderr, "error[exec_disabled]");
    }
    workspace.cli(&[&write[..], &["--config", "toolcrib.toml"]].concat()).ok();
}

#[test]
fn the_unsafe_override_needs_both_keys_and_lifts_only_the_jail() {
    let workspace = Workspace::new();
    let decoy = workspace.write("../decoy", "outside");
    let read = json!({"path": decoy, "unsafe": true});
    let one_key = workspace.tools();
    one_key.fails(Refused, "read_file", read.clone());
    assert!(one_key.toolbox.describe("read_file").unwrap().schema["properties"]["unsafe"].is_null());

    let log = workspace.base.join("audit.jsonl");
    let tools = workspace.tools_with(json!({"allow_unsafe": true, "audit_log": log}));
    assert!(tools.toolbox.describe("read_file").unwrap().schema["properties"]["unsafe"].is_object());
    assert_eq!(tools.ok("read_file", read), "1│outside");
    let outcomes = std::fs::read_to_string(&log).unwrap();
    assert_contains(&outcomes, r#""outcome":"started""#);
    assert_contains(&outcomes, r#""unsafe":true"#);
    tools.fails(PathDenied, "read_file", json!({"path": decoy}));
    tools.fails(BadArguments, "delete_file", json!({"path": decoy, "unsafe": true}));
    tools.fails(PathDenied, "read_file", json!({"path": workspace.write("../.ssh/config", ""), "unsafe": true}));
    for protected in [workspace.base.join("other/.git/config"), workspace.base.join("state/toolcrib/x"), log] {
        tools.fails(PathDenied, "write_file", json!({"path": protected, "content": "x", "unsafe": true}));
    }
    tools.ok("write_file", json!({"path": "../decoy", "content": "changed", "unsafe": true}));
    one_key.fails(PathDenied, "undo", json!({"id": "chg_1"}));
    tools.ok("undo", json!({}));
    assert_eq!(workspace.text("../decoy"), "outside");

    let closed = workspace.cli(&["call", "write_file", "--allow-unsafe", "path=../decoy", "content=x", "unsafe=true"]);
    assert_contains(&closed.stderr, "error[exec_disabled]");
    assert_contains(&closed.stderr, "toolcrib audit: ");
}
