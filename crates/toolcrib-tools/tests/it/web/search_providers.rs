//! What each search provider is sent, and what is made of its replies.

use serde_json::{Value, json};
use toolcrib::ErrorCode::BadArguments;
use toolcrib::web::{SearchHit, SearchProvider, SearchQuery, SearchResults};
use toolcrib_testing::server::{Reply, Request, Server};
use toolcrib_testing::web::{KEY, found, tools_using};
use toolcrib_testing::{Tools, Workspace, assert_contains};

fn search(provider: &str, reply: Value, arguments: Value) -> (String, Request) {
    let server = Server::always(Reply::json(reply));
    let (_workspace, tools) = tools_using("search_adapter", provider, &server);
    (tools.ok("web_search", arguments), server.last())
}

/// The request for a search with every filter. Every provider must give the same result for it.
fn filtered_request(provider: &str, method: &str, path: &str, key_header: (&str, Option<&str>)) -> Request {
    let urls =
        ["https://ads.a.test/", "https://www.a.test/1", "https://nota.test/", "https://b.test/2", "https://b.test/3"];
    let arguments = json!({
        "query": "a&b \"c\" é", "max_results": 2, "recency": "week",
        "allowed_domains": ["A.test", "https://b.test/"], "blocked_domains": "ads.a.test",
    });
    let (text, request) = search(provider, found(provider, &urls), arguments);
    let date = if provider == "firecrawl" { "" } else { "2099-01-15\n" };
    let expected = format!(
        "1. Title\nhttps://www.a.test/1\n{date}Vec<T> & more\n\n2. Title\nhttps://b.test/2\n{date}Vec<T> & more"
    );
    assert_eq!(text.split("\n[Jina cannot filter by recency").next().unwrap(), expected);
    assert_eq!((request.method.as_str(), request.path(), request.header(key_header.0)), (method, path, key_header.1));
    assert_eq!(request.header("accept"), Some("application/json"));
    request
}

const BEARER: (&str, Option<&str>) = ("authorization", Some("Bearer k3y-7"));
const WORDS: &str = "a&b \"c\" é";
const WITH_SITES: &str = "a&b \"c\" é (site:a.test OR site:b.test) -site:ads.a.test";

#[test]
fn tavily() {
    let expected = json!({
        "query": WORDS, "max_results": 2, "time_range": "week", "include_answer": true,
        "include_domains": ["a.test", "b.test"], "exclude_domains": ["ads.a.test"],
    });
    assert_eq!(filtered_request("tavily", "POST", "/search", BEARER).json(), expected);
    let reply = json!({"answer": "Yes.", "results": [{"url": "https://a.test/"}]});
    let (text, request) = search("tavily", reply, json!({"query": "q", "recency": "hour", "max_results": 50}));
    assert_contains(&text, "Answer: Yes.\n\n1. (no title)\nhttps://a.test/\n[this provider gives at most 20 results]");
    assert_contains(&text, "covers the last day");
    assert_eq!(request.json(), json!({"query": "q", "max_results": 20, "time_range": "day", "include_answer": true}));
}

#[test]
fn brave() {
    let request = filtered_request("brave", "GET", "/res/v1/web/search", ("x-subscription-token", Some(KEY)));
    assert_eq!(request.parameters(), [&format!("q={WITH_SITES}"), "count=2", "text_decorations=false", "freshness=pw"]);
    let hit =
        json!({"title": "A &amp; B", "url": "https://a.test/", "description": "<strong>It</strong>&#x27;s &lt;b&gt;"});
    let many: Vec<String> = (0..60).map(|number| format!("d{number}.test")).collect();
    let (text, request) =
        search("brave", json!({"web": {"results": [hit]}}), json!({"query": "q", "blocked_domains": many}));
    assert_eq!(text, "1. A & B\nhttps://a.test/\nIt's <b>");
    assert_eq!(request.parameters()[..2], ["q=q", "count=15"]);
}

#[test]
fn searxng() {
    let request = filtered_request("searxng", "GET", "/search", ("authorization", None));
    assert_eq!(request.parameters(), [&format!("q={WITH_SITES}"), "format=json", "time_range=week"]);
    for answers in [json!(["42"]), json!([{"template": "weather"}, {"answer": "42"}])] {
        let reply = json!({"answers": answers, "results": [{"url": null, "title": "x"}], "unresponsive_engines": [["e", "timeout"]]});
        let (text, request) = search("searxng", reply, json!({"query": "!!w !important\t:fr <3"}));
        assert_eq!(
            text,
            "Answer: 42\n\nNo results. Try other words or fewer filters.\n[some engines failed: e (timeout)]"
        );
        assert_eq!(request.parameters()[0], r#"q="!!w" "!important" ":fr" "<3""#);
    }
}

#[test]
fn exa() {
    let mut body = filtered_request("exa", "POST", "/search", ("x-api-key", Some(KEY))).json();
    let start = body["startPublishedDate"].take();
    let expected = json!({
        "query": WORDS, "numResults": 2, "startPublishedDate": null, "contents": {"highlights": true},
        "includeDomains": ["a.test", "b.test"], "excludeDomains": ["ads.a.test"],
    });
    assert_eq!(body, expected);
    let reply = json!({"results": [{"url": "https://a.test/", "title": null, "publishedDate": null, "highlights": ["One", "two"]}]});
    let (text, request) = search("exa", reply, json!({"query": "q", "recency": "hour"}));
    assert_eq!(text, "1. (no title)\nhttps://a.test/\nOne … two");
    let (week_ago, hour_ago) =
        (start.as_str().unwrap(), request.json()["startPublishedDate"].as_str().unwrap().to_owned());
    assert!(
        week_ago.len() == 20 && week_ago.ends_with('Z') && week_ago[..10] < hour_ago[..10],
        "{week_ago} {hour_ago}"
    );
}

#[test]
fn serper() {
    let request = filtered_request("serper", "POST", "/search", ("x-api-key", Some(KEY)));
    assert_eq!(request.json(), json!({"q": WITH_SITES, "num": 2, "tbs": "qdr:w"}));
    let reply = json!({"answerBox": {"answer": "42"}, "organic": [{"title": "T", "link": "https://a.test/", "date": "2 years ago"}]});
    assert_eq!(search("serper", reply, json!({"query": "q"})).0, "Answer: 42\n\n1. T\nhttps://a.test/\n2 years ago");
}

#[test]
fn firecrawl() {
    let expected = json!({"query": WORDS, "limit": 6, "tbs": "qdr:w", "includeDomains": ["a.test", "b.test"]});
    assert_eq!(filtered_request("firecrawl", "POST", "/v2/search", BEARER).json(), expected);
    let (_, request) =
        search("firecrawl", found("firecrawl", &[]), json!({"query": "q", "blocked_domains": ["a.test"]}));
    assert_eq!(request.json(), json!({"query": "q", "limit": 5, "excludeDomains": ["a.test"]}));
}

#[test]
fn jina() {
    let request = filtered_request("jina", "GET", "/search", BEARER);
    assert_eq!(request.parameters(), [&format!("q={WORDS}"), "count=6", "site=a.test", "site=b.test"]);
    assert_eq!(request.header("x-respond-with"), Some("no-content"));
    let dates = [("old", "Jan 5, 2001"), ("stale", "2 months ago"), ("fresh", "2 days ago"), ("undated", "")];
    let data = dates.map(|(name, date)| json!({"url": format!("https://{name}.test/"), "date": date}));
    let (text, _) = search("jina", json!({"data": data}), json!({"query": "q", "recency": "week"}));
    assert_eq!(dates.map(|(name, _)| text.contains(&format!("{name}.test"))), [false, false, true, true], "{text}");
}

#[test]
fn perplexity() {
    let expected = json!({
        "query": WORDS, "max_results": 6, "search_recency_filter": "week", "max_tokens_per_page": 256,
        "search_domain_filter": ["a.test", "b.test"],
    });
    assert_eq!(filtered_request("perplexity", "POST", "/search", BEARER).json(), expected);
    let (_, request) =
        search("perplexity", found("perplexity", &[]), json!({"query": "q", "blocked_domains": ["a.test"]}));
    assert_eq!(request.json()["search_domain_filter"], json!(["-a.test"]));
}

#[test]
fn a_provider_of_your_own_needs_no_key_and_is_filtered_like_the_rest() {
    struct Echo;

    #[toolcrib::async_trait]
    impl SearchProvider for Echo {
        async fn search(&self, query: SearchQuery) -> toolcrib::Result<SearchResults> {
            let hit = |url: &str| SearchHit::default().title(&query.query).url(url);
            Ok(SearchResults::default().hits(vec![hit("https://a.test/"), hit("https://b.test/")]))
        }
    }

    let workspace = Workspace::new();
    let tools = Tools::new(workspace.builder().search_provider(Echo));
    tools.toolbox.reload(&workspace.settings()).unwrap();
    assert!(tools.toolbox.describe("web_search").unwrap().hidden.is_none());
    let text = tools.ok("web_search", json!({"query": "hi", "blocked_domains": ["a.test"]}));
    assert_eq!(text, "1. hi\nhttps://b.test/\n[left out 1 result that failed the domain filters]");
    for domain in ["a.test OR b", "a.test/path", "a.test)"] {
        tools.fails(BadArguments, "web_search", json!({"query": "q", "allowed_domains": [domain]}));
    }
    tools.fails(BadArguments, "web_search", json!({"query": " "}));
}
