//! Every search provider, in every way that a search goes wrong.

use std::time::{Duration, Instant};

use serde_json::json;
use toolcrib::ErrorCode::SearchFailed;
use toolcrib_testing::assert_contains;
use toolcrib_testing::server::{Reply, Server};
use toolcrib_testing::web::{KEY, PROVIDERS, found, tools_using};

/// The message of a failed search, and the number of attempts.
#[track_caller]
fn failure(provider: &str, reply: Reply) -> (String, usize) {
    let server = Server::always(reply);
    let (_workspace, tools) = tools_using("search_adapter", provider, &server);
    let message = tools.fails(SearchFailed, "web_search", json!({"query": "q"}));
    assert!(provider == "searxng" || !message.contains(KEY), "{message}");
    (message, server.connections())
}

#[test]
fn a_rejected_key_names_the_variable_and_is_not_retried() {
    for provider in PROVIDERS.into_iter().filter(|provider| *provider != "searxng") {
        let reply = match provider {
            "brave" => Reply::json(json!({"error": {"code": "SUBSCRIPTION_TOKEN_INVALID", "detail": KEY}})).status(422),
            "serper" => Reply::json(json!({"message": "Unauthorized.", "statusCode": 403})).status(403),
            _ => Reply::json(json!({"error": format!("bad key {KEY}")})).status(401),
        };
        let (message, attempts) = failure(provider, reply);
        assert_contains(&message, "rejected the key");
        assert_contains(&message, &format!("{}_API_KEY", provider.to_uppercase()));
        assert_eq!(attempts, 1);
    }
    assert_contains(&failure("searxng", Reply::html("Forbidden").status(403)).0, "search.formats");
    assert_contains(&failure("searxng", Reply::text("Too Many Requests").status(429)).0, "server.limiter");
}

#[test]
fn spent_credit_is_told_from_a_bad_key() {
    for provider in PROVIDERS.into_iter().filter(|provider| *provider != "searxng") {
        let reply = match provider {
            "tavily" => Reply::json(json!({"detail": {"error": "This request exceeds your plan's limit"}})).status(432),
            "serper" => Reply::json(json!({"message": "Not enough credits", "statusCode": 400})).status(400),
            "jina" => Reply::json(json!({"code": 402, "status": 40203, "data": null})),
            _ => Reply::json(json!({"error": format!("top up {KEY}")})).status(402),
        };
        assert_contains(&failure(provider, reply).0, "no credit left");
    }
}

#[test]
fn bad_replies_are_failures_and_an_empty_list_is_not() {
    for provider in PROVIDERS {
        let limited = Reply::text("Too Many Requests").status(429);
        let cases = [
            (limited.clone().header("Retry-After", "0"), "rate limiting", 3),
            (limited.header("Retry-After", "3600"), "try again in 3600 s", 1),
            (Reply::html("<h1>Bad gateway</h1>").status(502).header("Retry-After", "0"), "(HTTP 502): Bad gateway", 3),
            (Reply::json(json!({"success": false, "error": format!("{KEY} broke")})), "reported a failure", 1),
            (Reply::html("<p>Sign in to the Wi-Fi</p>"), "malformed", 1),
            (Reply::of("application/json", "{\"results\": [{\"url\""), "malformed", 1),
            (Reply::json(json!({"results": 5, "data": 5, "web": 5, "organic": 5})), "malformed", 1),
        ];
        for (reply, words, expected_attempts) in cases {
            let (message, attempts) = failure(provider, reply);
            assert_contains(&message, words);
            assert_eq!(attempts, expected_attempts, "{message}");
        }
        let server = Server::always(Reply::json(found(provider, &[])));
        let (_workspace, tools) = tools_using("search_adapter", provider, &server);
        assert!(tools.ok("web_search", json!({"query": "q"})).starts_with("No results"), "{provider}");
    }
}

#[test]
fn nothing_found_is_told_from_nothing_working() {
    let broken = Reply::json(json!({"results": [], "unresponsive_engines": [["engine", "CAPTCHA"]]}));
    assert_contains(&failure("searxng", broken).0, "engine (CAPTCHA)");
    let server =
        Server::always(Reply::json(json!({"code": 422, "message": "No search results available"})).status(422));
    let (_workspace, tools) = tools_using("search_adapter", "jina", &server);
    assert!(tools.ok("web_search", json!({"query": "q"})).starts_with("No results"));
}

#[test]
fn a_retry_waits_as_long_as_it_is_told() {
    let busy = |when| Reply::text("").status(503).header("Retry-After", when);
    let good = Reply::json(found("tavily", &["https://a.test/"]));
    let server = Server::in_turn(vec![busy("Wed, 21 Oct 2015 07:28:00 GMT"), busy("2"), good]);
    let (_workspace, tools) = tools_using("search_adapter", "tavily", &server);
    let began = Instant::now();
    assert_contains(&tools.ok("web_search", json!({"query": "q"})), "https://a.test/");
    assert!(began.elapsed() >= Duration::from_secs(2));
    assert_eq!(server.last().json()["query"], "q");
    assert_contains(&failure("tavily", busy("Thu, 15 Jan 2099 08:00:00 GMT")).0, "HTTP 503");
}

#[test]
fn a_provider_cannot_redirect_us_elsewhere() {
    let elsewhere = Server::always(Reply::text(""));
    for provider in PROVIDERS {
        assert_contains(&failure(provider, Reply::redirect(307, &elsewhere.url("/"))).0, "not followed");
    }
    assert_eq!(elsewhere.connections(), 0);
}
