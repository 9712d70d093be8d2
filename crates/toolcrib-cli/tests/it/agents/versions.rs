//! Tasks and authored tools.

use serde_json::json;
use toolcrib_testing::models::{Provider, go};

use crate::support::{Workspace, assert_contains, eventually, have};

const WORD: &str = "def say() -> str:\n    'Say the word.'\n    return 'one'\n";

#[test]
fn a_task_keeps_its_version_while_its_publish_reaches_the_toolbox() {
    if !have(&["python3"]) {
        return;
    }
    let files = [(".toolcrib/tools/word.py", WORD), (".toolcrib/tools/tools.toml", "offer = ['word.py']")];
    let (workspace, provider) = (Workspace::with(&files), Provider::OpenAi);
    let server = provider.serve(move |heard| match heard.results.len() {
        0 => provider.calls("tool_publish", json!({"message": "Two"})),
        1 => provider.calls("word__say", json!({})),
        2 => provider.calls("word__shout", json!({})),
        _ => provider.says("done"),
    });
    let tools = provider.tools(&workspace, &server, json!({"authored_tools": true}));
    assert!(!tools.ok("tool_publish", json!({"message": "One"})).contains("this task"));
    workspace.write(".toolcrib/tools/word.py", WORD.replace("one", "two") + &WORD.replace("say", "shout"));
    tools.ok("task", go());

    let results = provider.hear(&server.last()).results;
    assert_contains(&results[0], "Published version 2");
    assert_contains(&results[0], "this task keeps the tools that it began with");
    assert_eq!(results[1], "one");
    assert_contains(&results[2], "error[unknown_tool]");
    // Before any call by name, which would ask the source itself.
    eventually("the toolbox lists version 2", || tools.toolbox.describe("word__shout").is_ok());
    assert_eq!(tools.ok("word__say", json!({})), "two");
}
