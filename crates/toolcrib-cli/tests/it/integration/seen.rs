//! The everyday tools reach a model without a search for them.

use serde_json::{Value, json};
use toolcrib::Dialect;

use crate::support::Workspace;

fn named<'a>(tools: &'a [Value], name: &str) -> &'a Value {
    tools.iter().find(|tool| tool["name"] == name).unwrap()
}

#[test]
fn mcp_marks_the_everyday_tools_and_all_of_a_profile() {
    let workspace = Workspace::new();
    let listed =
        |flags: &[&str]| workspace.serve(flags).request("tools/list", json!({}))["tools"].as_array().unwrap().clone();
    let is_marked = |tool: &Value| tool["_meta"]["anthropic/alwaysLoad"] == true;
    let all = listed(&[]);
    assert!(is_marked(named(&all, "read_file")) && !is_marked(named(&all, "calculator")));
    for profile in ["coding", "review"] {
        assert!(listed(&["--profile", profile]).iter().all(is_marked), "{profile}");
    }
}

#[test]
fn codex_is_told_not_to_hide_a_chosen_few() {
    let workspace = Workspace::new();
    let omitted = |flags: &[&str]| {
        let snippet: Value = toml::from_str(&workspace.cli(&[&["setup", "codex"], flags].concat()).ok()).unwrap();
        snippet["mcp_servers"]["toolcrib"]["omit_tools_from"].clone()
    };
    assert_eq!([omitted(&["--profile", "review"]), omitted(&[])], [json!(["deferred"]), Value::Null]);
}

#[test]
fn the_rest_are_deferred_on_request_where_the_api_can() {
    let workspace = Workspace::new();
    let (plain, deferring) = (workspace.tools().toolbox, workspace.tools_with(json!({"defer_tools": true})).toolbox);
    for (dialect, search) in
        [(Dialect::Anthropic, "tool_search_tool_bm25_20251119"), (Dialect::OpenAiResponses, "tool_search")]
    {
        let tools = deferring.definitions(dialect);
        assert_eq!(["read_file", "calculator"].map(|name| named(&tools, name)["defer_loading"] == true), [false, true]);
        assert_eq!(tools.last().unwrap()["type"], search);
        assert!(!Value::from(plain.definitions(dialect)).to_string().contains("defer_loading"));
    }
    for dialect in [Dialect::OpenAi, Dialect::Gemini] {
        assert_eq!(deferring.definitions(dialect), plain.definitions(dialect));
    }
}
