//! What each hosted fetcher is sent, and what is made of its replies.

use serde_json::json;
use toolcrib::ErrorCode::{self, FetchFailed, NoApiKey};
use toolcrib_testing::server::{Reply, Server};
use toolcrib_testing::web::{KEY, tools_using};

use crate::support::{Workspace, assert_contains};

/// Only the provider's stand-in is ever told of it.
const PAGE: &str = "https://docs.test/page";

#[track_caller]
fn failure(provider: &str, code: ErrorCode, reply: Reply) -> String {
    let server = Server::always(reply);
    let (_workspace, tools) = tools_using("fetch_adapter", provider, &server);
    tools.fails(code, "web_fetch", json!({"url": PAGE}))
}

#[test]
fn keys_credit_and_malformed_replies() {
    let workspace = Workspace::new();
    for provider in ["tavily", "exa", "firecrawl", "jina"] {
        let said = Reply::json(json!({"error": format!("no good: {KEY}")}));
        let cases = [(401, "rejected the key"), (402, "no credit"), (429, "rate limiting"), (200, "no good: <hidden>")];
        for (status, words) in cases {
            assert_contains(
                &failure(provider, FetchFailed, said.clone().status(status).header("Retry-After", "0")),
                words,
            );
        }
        assert_contains(&failure(provider, FetchFailed, Reply::json(json!({}))), "malformed");

        let server = Server::always(Reply::json(json!({"data": {"content": "free"}})));
        let (adapter, url) = (format!("fetch_adapter={provider}"), format!("{provider}_url={}", server.url("")));
        let mut keyless = workspace.serve(&["--set", &adapter, "--set", &url]);
        match provider {
            "jina" => assert_eq!(keyless.ok("web_fetch", json!({"url": PAGE})), "free"),
            _ => assert_contains(&keyless.fails(NoApiKey, "web_fetch", json!({"url": PAGE})), &provider.to_uppercase()),
        }
    }
}
