use std::sync::{Arc, Mutex};

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;
use toolcrib::ErrorCode::*;
use toolcrib::args::{Edit, GrepFiles, GrepMode, MultiEdit};
use toolcrib::files::{ReadLines, Search, Walk};
use toolcrib::{Changes, Config, Dialect, Files, Result, Tool, ToolSet};
use toolcrib_testing::{Tools, Workspace, assert_contains};

/// Does something with a file.
#[derive(Deserialize, JsonSchema)]
struct OnFile {
    path: String,
}

#[test]
fn a_tools_handles_decide_its_gate_and_its_guards() {
    async fn shout(args: OnFile, changes: Changes) -> Result<&'static str> {
        let file = changes.load(&args.path).await?;
        changes.replace(&file, file.bytes.to_ascii_uppercase());
        if file.bytes.starts_with(b"fail") { Err(ToolFailed.with("gave up")) } else { Ok("done") }
    }
    let workspace = Workspace::with(&[("f", "quiet"), ("g", "fail"), ("../decoy", "")]);
    let builder = || {
        let cat = Tool::from_fn("cat", |args: OnFile, files: Files| async move { files.read_text(&args.path).await });
        workspace.builder().builtins(ToolSet::Empty).tool(cat).tool(Tool::from_fn("shout", shout))
    };
    let closed = Tools::new(builder());
    let schema = json!({"type": "object", "properties": {"path": {"type": "string"}}, "required": ["path"]});
    let only_cat = json!({"name": "cat", "description": "Does something with a file.", "input_schema": schema});
    assert_eq!(closed.toolbox.definitions(Dialect::Anthropic), [only_cat]);
    closed.fails(ExecDisabled, "shout", json!({"path": "f"}));
    closed.fails(PathDenied, "cat", json!({"path": "../decoy"}));

    let open = Tools::new(builder().exec(true));
    assert_eq!(open.ok("shout", json!({"path": "f"})), "done\n[change chg_1]");
    open.fails(ToolFailed, "shout", json!({"path": "g"}));
    assert_eq!((workspace.text("f"), workspace.text("g")), ("QUIET".into(), "fail".into()));
}

#[test]
fn a_tools_own_requests_take_their_limits_from_the_settings() {
    async fn survey(args: OnFile, (files, config): (Files, Config)) -> Result<String> {
        let listed = files.walk(Walk::default()).await?.entries.len();
        let found = files.search(Search::default().pattern("b")).await?.files.len();
        let lines = files.read_lines(ReadLines::default().path(args.path)).await?.lines;
        let lines: Vec<&str> = lines.iter().map(|line| line.text.as_str()).collect();
        Ok(format!("{listed} {found} {lines:?} of {}", config.get("max_lines").unwrap()))
    }
    let workspace = Workspace::with(&[("f", "a long line\nb\nc\n"), ("g", "b")]);
    let tools = Tools::new(workspace.builder().set("max_lines", 2).tool(Tool::from_fn("survey", survey)));
    assert_eq!(tools.ok("survey", json!({"path": "f"})), r#"2 2 ["a long line", "b"] of 2"#);
}

#[test]
fn the_settings_can_be_read_but_not_their_keys() {
    let workspace = Workspace::new();
    let builder = workspace.builder().set("brave_api_key", "key-0123456789").set("grants.snippets.network", true);
    let config = builder.set("searxng_url", "http://me:password@localhost:1").build().unwrap().config();
    assert_eq!(config.root(), Some(workspace.root.as_path()));
    assert_eq!(config.get("grants.snippets.network"), Some(json!(true)));
    assert_eq!(config.get("brave_api_key"), Some(json!("<hidden>")));
    assert_eq!(config.get("searxng_url"), Some(json!("http://<hidden>@localhost:1")));
    assert_eq!((config.get("tools"), config.get("max_lines.nothing")), (None, None));
}

#[test]
fn a_reload_can_start_from_the_builders_settings() {
    let workspace = Workspace::with(&[("f", "1\n2\n")]);
    let tools = Tools::new(toolcrib::Toolbox::builder().set("disabled_tools", "glob").settings(workspace.settings()));
    tools.toolbox.reload(&tools.toolbox.settings().set("max_lines", 1)).unwrap();
    assert_contains(&tools.ok("read_file", json!({"path": "f"})), "line 2 not shown");
    tools.fails(ToolDisabled, "glob", json!({"pattern": "*"}));
}

#[test]
fn a_tool_can_get_its_schema_at_run_time() {
    let schema = json!({"properties": {"n": {"$ref": "#/$defs/n"}}, "$defs": {"n": {"type": "integer"}}});
    let echo = Tool::from_fn("echo", |args: serde_json::Value, (): ()| async move { Ok(args.to_string()) });
    let workspace = Workspace::new();
    let tools = Tools::new(workspace.builder().tool(echo.schema(&schema)));
    assert_eq!(tools.ok("echo", json!({"n": "7"})), r#"{"n":7}"#);
    tools.fails(BadArguments, "echo", json!({"n": "seven"}));
}

#[test]
fn a_panic_costs_one_call() {
    async fn crash(args: OnFile, (): ()) -> Result<String> {
        panic!("no {}", args.path)
    }
    let workspace = Workspace::new();
    let tools = Tools::new(workspace.builder().tool(Tool::from_fn("crash", crash)));
    assert_contains(&tools.fails(Internal, "crash", json!({"path": "luck"})), "no luck");
    tools.ok("list_directory", json!({}));
}

#[test]
fn hooks_see_coerced_calls_and_the_audit_sees_them_all() {
    let workspace = Workspace::with(&[("f", "a key-0123456789 here")]);
    let records = Arc::new(Mutex::new(Vec::new()));
    let seen = records.clone();
    let builder = workspace.builder().exec(true).set("brave_api_key", "key-0123456789");
    let builder = builder.audit(move |record| {
        seen.lock().unwrap().push(json!([record.tool, record.outcome, record.change, record.arguments]))
    });
    let tools = Tools::new(builder.hook(|call| async move {
        if call.exec && call.arguments["path"] == "locked" { Err("ask first".to_owned()) } else { Ok(()) }
    }));
    assert_contains(&tools.fails(Refused, "write_file", json!({"file_path": "locked", "content": ""})), "ask first");
    tools.ok("write_file", json!({"path": "g", "content": "key-0123456789"}));
    assert_eq!(tools.ok("read_file", json!({"path": "f"})), "1│a <hidden> here");
    let expected = json!([
        ["write_file", "refused", null, {"file_path": "locked", "content": ""}],
        ["write_file", "ok", "chg_1", {"path": "g", "content": "<hidden>"}],
        ["read_file", "ok", null, {"path": "f"}],
    ]);
    assert_eq!(json!(*records.lock().unwrap()), expected);
    assert!(!workspace.path("locked").exists() && !format!("{:?}", tools.toolbox).contains("0123456789"));
}

#[test]
fn typed_calls_take_the_same_path() {
    let workspace = Workspace::with(&[("a.rs", "x x\n")]);
    let Tools { toolbox, runtime } = workspace.tools();
    runtime.block_on(toolbox.call_typed(MultiEdit::new("a.rs", vec![Edit::new("x", "y").replace_all(true)]))).unwrap();
    let found =
        runtime.block_on(toolbox.call_typed(GrepFiles::new("y y").glob(["*.rs"]).mode(GrepMode::Count).limit(5)));
    assert_eq!(found.unwrap().text(), "a.rs:1");
}

#[test]
fn a_toolbox_holds_exactly_what_it_is_given() {
    let workspace = Workspace::with(&[("f", "1\n2\n")]);
    assert_eq!(ToolSet::Safe.tools().len() + ToolSet::Exec.tools().len(), ToolSet::All.tools().len());
    let read_file = ToolSet::Safe.tools().into_iter().find(|tool| tool.name() == "read_file").unwrap();
    assert_eq!(workspace.builder().tool(read_file.clone()).build().unwrap_err().code(), AlreadyExists);
    assert_eq!(workspace.builder().builtins(ToolSet::Empty).tool(read_file).build().unwrap().catalogue().len(), 1);

    let tools = Tools::new(workspace.builder().set_for("create_directory", "enable_exec_tools", true).set_for(
        "read_file",
        "max_lines",
        1,
    ));
    tools.ok("create_directory", json!({"path": "d"}));
    for unsettable in ["edit", "server__tool"] {
        assert_eq!(workspace.builder().set_for(unsettable, "max_lines", 1).build().unwrap_err().code(), BadArguments);
    }
    tools.fails(ExecDisabled, "delete_file", json!({"path": "d"}));
    assert_contains(&tools.ok("read_file", json!({"path": "f"})), "line 2 not shown");
}
