//! Every search provider, in every way that a search goes wrong.

use serde_json::json;
use toolcrib::ErrorCode::NoApiKey;
use toolcrib_testing::server::{Reply, Server};
use toolcrib_testing::web::{KEY, PROVIDERS, found};

use crate::support::{Ran, Workspace, assert_contains};

#[test]
fn a_missing_key_hides_the_tool_and_names_the_variable() {
    let workspace = Workspace::new();
    for provider in PROVIDERS {
        let variable =
            if provider == "searxng" { "SEARXNG_URL".into() } else { format!("{}_API_KEY", provider.to_uppercase()) };
        let server = Server::always(Reply::json(found(provider, &["https://a.test/"])));
        let (adapter, url) = (format!("search_adapter={provider}"), format!("{provider}_url={}", server.url("")));
        let flags = ["--set", &adapter, "--set", if provider == "searxng" { &adapter } else { &url }];
        let mut client = workspace.serve(&flags);
        assert!(!client.tool_names().contains(&"web_search".to_owned()));
        assert_contains(&client.fails(NoApiKey, "web_search", json!({"query": "q"})), &variable);

        let mut command = workspace.command(&["call", "web_search", "query=q"]);
        let value = if provider == "searxng" { server.url("") } else { KEY.into() };
        assert_contains(&Ran::of(command.args(flags).env(variable, value)).ok(), "https://a.test/");
    }
}
