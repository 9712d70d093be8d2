//! What each hosted fetcher is sent, and what is made of its replies.

use serde_json::{Value, json};
use toolcrib::ErrorCode::{self, FetchFailed, HttpError, UrlBlocked};
use toolcrib::web::{FetchProvider, FetchRequest, FetchedPage};
use toolcrib_testing::server::{Reply, Request, Server};
use toolcrib_testing::web::{KEY, tools_using};
use toolcrib_testing::{Tools, Workspace, assert_contains};

/// Only the provider's stand-in is ever told of it.
const PAGE: &str = "https://docs.test/page";

fn fetch(provider: &str, format: &str, reply: Value) -> (String, Request) {
    let server = Server::always(Reply::json(reply));
    let (_workspace, tools) = tools_using("fetch_adapter", provider, &server);
    (tools.ok("web_fetch", json!({"url": PAGE, "format": format})), server.last())
}

#[track_caller]
fn failure(provider: &str, code: ErrorCode, reply: Reply) -> String {
    let server = Server::always(reply);
    let (_workspace, tools) = tools_using("fetch_adapter", provider, &server);
    tools.fails(code, "web_fetch", json!({"url": PAGE}))
}

#[test]
fn tavily() {
    let reply = json!({"results": [{"url": PAGE, "raw_content": "# Page"}], "failed_results": []});
    let (text, request) = fetch("tavily", "text", reply.clone());
    assert_eq!(
        (text.as_str(), request.path(), request.header("authorization")),
        ("# Page", "/extract", Some("Bearer k3y-7"))
    );
    assert_eq!(request.json(), json!({"urls": [PAGE], "format": "text"}));
    assert_eq!(fetch("tavily", "html", reply).0, "# Page\n[Tavily has no html format, so this is Markdown]");
    let failed = Reply::json(json!({"results": [], "failed_results": [{"url": PAGE, "error": "Access denied"}]}));
    assert_contains(&failure("tavily", FetchFailed, failed), "Access denied");
}

#[test]
fn exa() {
    let reply = json!({"results": [{"url": PAGE, "text": "# Page"}], "statuses": [{"id": PAGE, "status": "success"}]});
    let (text, request) = fetch("exa", "html", reply.clone());
    assert_eq!((text.as_str(), request.path(), request.header("x-api-key")), ("# Page", "/contents", Some(KEY)));
    assert_eq!(request.json(), json!({"urls": [PAGE], "text": {"includeHtmlTags": true}}));
    assert_contains(&fetch("exa", "text", reply).0, "no text format");
    let failed = |error: Value| Reply::json(json!({"results": [], "statuses": [{"status": "error", "error": error}]}));
    assert_contains(
        &failure("exa", HttpError, failed(json!({"tag": "CRAWL_NOT_FOUND", "httpStatusCode": 404}))),
        "404",
    );
    assert_contains(&failure("exa", FetchFailed, failed(json!({"tag": "CRAWL_TIMEOUT"}))), "CRAWL_TIMEOUT");
}

#[test]
fn firecrawl() {
    let reply = |status: u16| {
        let metadata = json!({"statusCode": status, "url": "https://docs.test/moved"});
        json!({"success": true, "data": {"markdown": "# Page", "rawHtml": "<h1>", "metadata": metadata}})
    };
    let (text, request) = fetch("firecrawl", "markdown", reply(200));
    assert_eq!(text, "# Page\n[from https://docs.test/moved]");
    assert_eq!((request.path(), request.header("authorization")), ("/v2/scrape", Some("Bearer k3y-7")));
    assert_eq!(
        request.json(),
        json!({"url": PAGE, "formats": ["markdown"], "skipTlsVerification": false, "maxAge": 3_600_000})
    );
    assert!(fetch("firecrawl", "html", reply(200)).0.starts_with("<h1>"));
    assert_contains(&failure("firecrawl", HttpError, Reply::json(reply(404))), "404");
}

#[test]
fn jina() {
    for (format, field, header) in
        [("markdown", "content", None), ("text", "text", Some("text")), ("html", "html", Some("html"))]
    {
        let (text, request) = fetch("jina", format, json!({"code": 200, "data": {"url": PAGE, field: "Page"}}));
        assert_eq!((text.as_str(), request.path(), request.header("x-respond-with")), ("Page", "/", header));
        assert_eq!(request.json(), json!({"url": PAGE}));
    }
    let missing = json!({"data": {"content": "Oops", "warning": "Target URL returned error 404: Not Found"}});
    assert_contains(&failure("jina", HttpError, Reply::json(missing)), "404");
}

#[test]
fn a_provider_of_your_own_is_held_to_the_lists_and_the_cap() {
    struct Forwarding;

    #[toolcrib::async_trait]
    impl FetchProvider for Forwarding {
        async fn fetch(&self, request: FetchRequest) -> toolcrib::Result<FetchedPage> {
            assert!(request.url.starts_with("https://docs.test/"));
            let landed = request.url.split_once("?to=").map_or("", |(_, target)| target);
            Ok(FetchedPage::default().url(landed).content("provided text"))
        }
    }

    let (allowed, forbidden) = (Server::always(Reply::text("local")), Server::always(Reply::text("")));
    let workspace = Workspace::new();
    let builder = workspace.builder().set("web_denylist", "bad.test").set("max_fetch_bytes", 8);
    let tools = Tools::new(builder.set("allow_private_hosts", allowed.address.to_string()).fetch_provider(Forwarding));
    assert!(tools.ok("web_fetch", json!({"url": PAGE})).starts_with("provided\n[truncated"));
    assert_eq!(tools.ok("web_fetch", json!({"url": allowed.url("/")})), "local");
    for url in [forbidden.url("/"), "https://bad.test/".into(), format!("{PAGE}?to=https://bad.test/")] {
        tools.fails(UrlBlocked, "web_fetch", json!({"url": url}));
    }
}
