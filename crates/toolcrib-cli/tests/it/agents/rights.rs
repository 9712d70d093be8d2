use serde_json::json;
use toolcrib_testing::models::{Provider, go};

use crate::support::{BINARY, Workspace, assert_contains};

#[test]
fn a_child_has_its_parents_mounted_tools() {
    let (workspace, provider) = (Workspace::with(&[("a.txt", "text\n")]), Provider::Gemini);
    let server = provider.relay(vec![("own__read_file", json!({"path": "a.txt"}))]);
    let inner = workspace.write("../inner.toml", "state_dir = 'inner'");
    let own = json!({"command": BINARY, "args": ["serve", "--config", inner], "read_only": true});
    let tools = provider.tools(&workspace, &server, json!({"mcp_servers": {"own": own}}));
    tools.runtime.block_on(tools.toolbox.discover(std::time::Duration::from_secs(120)));
    assert_contains(&tools.ok("task", go()), "1│text");
}
