use serde_json::{Value, json};
use toolcrib::{Output, Tool, ToolSet};
use toolcrib_testing::models::{PROVIDERS, go};

use crate::support::{Tools, Workspace, assert_contains};

/// A toolbox of `task` and one tool that returns `output`.
fn with_tool(workspace: &Workspace, model: Value, name: &str, output: Output) -> Tools {
    let run = move |_: serde_json::Map<String, Value>, (): ()| std::future::ready(Ok(output.clone()));
    let task = ToolSet::All.tools().into_iter().find(|tool| tool.name() == "task").unwrap();
    Tools::new(
        workspace.builder().builtins(ToolSet::Empty).tool(task).tool(Tool::from_fn(name, run)).set("model", model),
    )
}

#[test]
fn web_search_stays_our_own_tool() {
    for provider in PROVIDERS {
        let server = provider.serve(move |heard| match heard.results.first() {
            None => provider.calls(&heard.tools[0], json!({})),
            Some(result) => provider.says(result),
        });
        let workspace = Workspace::new();
        let tools = with_tool(&workspace, provider.model(&server), "web_search", Output::new("our results"));
        assert_contains(&tools.ok("task", go()), "our results");
        let sent = server.last().body;
        assert!(
            !sent.contains("web_search_2") && !sent.contains("googleSearch"),
            "a hosted tool was asked for: {sent}"
        );
    }
}
