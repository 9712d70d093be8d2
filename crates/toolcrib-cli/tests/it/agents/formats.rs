use serde_json::json;
use toolcrib::Output;
use toolcrib_testing::models::{PROVIDERS, go, with_tool};

use crate::support::{Workspace, assert_contains};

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
