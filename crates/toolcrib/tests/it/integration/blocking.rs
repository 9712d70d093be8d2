use serde_json::json;
use toolcrib::args::ReadFile;
use toolcrib::{ErrorCode, ToolCall};
use toolcrib_testing::{Workspace, assert_contains};

#[test]
fn threads_call_without_a_runtime() {
    let workspace = Workspace::new();
    let toolbox = workspace.builder().exec(true).build().unwrap().blocking().unwrap();
    std::thread::scope(|scope| {
        for name in ["a", "b", "c"] {
            let toolbox = &toolbox;
            scope.spawn(move || toolbox.call("write_file", json!({"path": name, "content": name})).unwrap());
        }
    });
    assert_contains(toolbox.call_typed(ReadFile::new("b")).unwrap().text(), "1│b");
    let results = toolbox.call_batch(["c", "d"].map(|path| ToolCall::new("read_file", json!({"path": path}))));
    assert_contains(results[0].as_ref().unwrap().text(), "1│c");
    assert_eq!(results[1].as_ref().unwrap_err().code(), ErrorCode::NotFound);
}

#[tokio::test]
async fn it_can_be_used_and_dropped_inside_another_runtime() {
    let workspace = Workspace::with(&[("a", "one")]);
    let toolbox = workspace.builder().build().unwrap().blocking().unwrap();
    assert_contains(toolbox.call("read_file", json!({"path": "a"})).unwrap().text(), "one");
}
