use std::sync::{Arc, Mutex};
use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;
use tokio::sync::Barrier;
use toolcrib::{Changes, Tool, ToolCall};
use toolcrib_testing::{Tools, Workspace};

#[derive(Deserialize, JsonSchema)]
struct OnFile {
    path: String,
}

#[test]
fn a_batch_keeps_the_order_of_calls_that_conflict() {
    let workspace = Workspace::with(&[("f", "0")]);
    workspace.link("link", "f");
    // The first call is the slowest to start, so only scheduling can keep it first.
    let Tools { toolbox, runtime } = Tools::new(workspace.builder().exec(true).hook(|call| async move {
        tokio::time::sleep(Duration::from_millis(if call.arguments["content"] == "1" { 200 } else { 0 })).await;
        Ok(())
    }));
    let results = runtime.block_on(toolbox.call_batch([
        ToolCall::new("write_file", json!({"path": "f", "content": "1"})),
        ToolCall::new("read_file", json!({"path": "link"})),
        ToolCall::new("no_such_tool", json!({})),
        ToolCall::new("edit_file", json!({"path": "./f", "old_string": "1", "new_string": "2"})),
        ToolCall::new("grep_files", json!({"pattern": "2"})),
        ToolCall::new("move_file", json!({"source": "f", "destination": "d/g"})),
        ToolCall::new("list_directory", json!({"path": "d"})),
    ]));
    let texts: Vec<&str> =
        results.iter().map(|result| result.as_ref().map_or("failed", |output| output.text())).collect();
    assert_eq!([texts[1], texts[2], texts[4], texts[6]], ["1│1", "failed", "f\n1:2", "g (1 B)"], "{results:#?}");
}

#[test]
fn calls_on_different_files_overlap() {
    let workspace = Workspace::new();
    let both_running = Arc::new(Barrier::new(2));
    let meet = Tool::from_fn("meet", move |args: OnFile, changes: Changes| {
        let both_running = both_running.clone();
        async move {
            both_running.wait().await;
            changes.write(&args.path, None, Vec::new());
            Ok("met")
        }
    });
    let Tools { toolbox, runtime } =
        Tools::new(workspace.builder().exec(true).tool(meet.paths(|args| vec![args.path.clone()])));
    let batch = toolbox.call_batch(["a", "b"].map(|path| ToolCall::new("meet", json!({"path": path}))));
    let results = runtime.block_on(async { tokio::time::timeout(Duration::from_secs(60), batch).await });
    assert!(results.expect("one call waited for the other").iter().all(Result::is_ok));
}

#[test]
fn a_dropped_call_changes_nothing_and_blocks_nobody() {
    let workspace = Workspace::new();
    let outcomes = Arc::new(Mutex::new(Vec::new()));
    let seen = outcomes.clone();
    let stall = Tool::from_fn("stall", |args: OnFile, changes: Changes| async move {
        changes.write(&args.path, None, b"staged".to_vec());
        std::future::pending::<toolcrib::Result<String>>().await
    });
    let builder = workspace.builder().exec(true).tool(stall.paths(|args| vec![args.path.clone()]));
    let tools = Tools::new(builder.audit(move |record| seen.lock().unwrap().push(record.outcome)));
    let stalled = tools.toolbox.call("stall", json!({"path": "f"}));
    assert!(tools.runtime.block_on(async { tokio::time::timeout(Duration::from_millis(300), stalled).await }).is_err());
    assert!(tools.ok("write_file", json!({"path": "f", "content": "x"})).starts_with("Created"));
    assert_eq!(*outcomes.lock().unwrap(), ["cancelled", "ok"]);
}
