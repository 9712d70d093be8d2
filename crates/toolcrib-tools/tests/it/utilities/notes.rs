//! `todo_write` and `think`.

use serde_json::json;
use toolcrib::ToolCall;
use toolcrib_testing::{Tools, Workspace};

#[test]
fn the_host_reads_thoughts() {
    let workspace = Workspace::new();
    let tools = Tools::new(workspace.builder());
    tools.ok("think", json!({"thought": "first"}));
    tools.ok("think", json!({"thought": "second"}));
    assert_eq!(tools.toolbox.thoughts(), ["first", "second"]);
}

#[test]
fn thoughts_are_bounded_in_number_and_in_size() {
    let workspace = Workspace::new();
    let tools = Tools::new(workspace.builder());
    let think = |thought: String| drop(tools.ok("think", json!({"thought": thought})));
    (0..1001).map(|number| number.to_string()).for_each(think);
    assert_eq!(tools.toolbox.thoughts(), Vec::from_iter((1..1001).map(|number| number.to_string())));
    let starts = || Vec::from_iter(tools.toolbox.thoughts().iter().map(|thought| thought[..1].to_owned()));
    ["a", "b", "c"].map(|letter| letter.repeat(2 << 20)).into_iter().for_each(think);
    assert_eq!(starts(), ["b", "c"]);
    think("d".repeat(5 << 20));
    assert_eq!(starts(), ["d"]);
}

#[test]
fn a_batch_keeps_its_order_when_the_hook_holds_up_the_first_call() {
    let workspace = Workspace::new();
    let tools = Tools::new(workspace.builder().hook(|call| async move {
        if call.arguments.to_string().contains("first") {
            tokio::time::sleep(std::time::Duration::from_millis(50)).await;
        }
        Ok(())
    }));
    let calls = ["first", "second"].into_iter().flat_map(|text| {
        [ToolCall::new("think", json!({"thought": text})), ToolCall::new("todo_write", json!({"todos": [text]}))]
    });
    tools.runtime.block_on(tools.toolbox.call_batch(calls));
    assert_eq!(tools.toolbox.thoughts(), ["first", "second"]);
    assert_eq!(tools.toolbox.todos()[0].content, "second");
}
