//! `http_request`.

use serde_json::json;
use toolcrib::ErrorCode::BadArguments;
use toolcrib_testing::assert_contains;
use toolcrib_testing::server::{Reply, Server};
use toolcrib_testing::web::tools_for;

#[test]
fn any_status_is_an_answer() {
    let server = Server::always(Reply::json(json!({"error": "no"})).status(422).header("X-Trace", "7"));
    let (_workspace, tools) = tools_for(&server, json!({}));
    let arguments = json!({"url": server.url("/a"), "method": "post", "headers": {"X-Count": 5}, "body": {"a": [1]}});
    let expected = "HTTP 422 Unprocessable Entity\nconnection: close\ncontent-type: application/json\nx-trace: 7\n\
                    content-length: 14\n\n{\"error\":\"no\"}";
    assert_eq!(tools.ok("http_request", arguments), expected);
    let seen = server.last();
    assert_eq!((seen.method.as_str(), seen.body.as_str()), ("POST", r#"{"a":[1]}"#));
    assert_eq!((seen.header("x-count"), seen.header("content-type")), (Some("5"), Some("application/json")));
}

#[test]
fn credentials_stay_with_their_origin() {
    let other = Server::always(Reply::text("elsewhere"));
    let away = other.url("/");
    let server =
        Server::start(move |request| Reply::redirect(307, if request.path() == "/" { "/near" } else { &away }));
    let (_workspace, tools) = tools_for(&server, json!({"allow_private_hosts": ["127.0.0.1"]}));
    let headers = ["Authorization: Bearer t", "Cookie: a=b", "X-Api-Key: k", "Accept: text/csv"];
    let reply = tools.ok("http_request", json!({"url": server.url("/"), "headers": headers}));
    assert_contains(&reply, &format!("elsewhere\n[from {}, after 2 redirects]", other.url("/")));
    for name in ["authorization", "cookie", "x-api-key"] {
        assert!(server.last().header(name).is_some() && other.last().header(name).is_none(), "{name}");
    }
    assert_eq!(other.last().header("accept"), Some("text/csv"));
}

#[test]
fn a_redirect_keeps_or_drops_the_body_by_its_status() {
    for (status, method, body) in [(302, "GET", ""), (303, "GET", ""), (307, "POST", "x=1"), (308, "POST", "x=1")] {
        let server = Server::in_turn(vec![Reply::redirect(status, "/b"), Reply::text("")]);
        let (_workspace, tools) = tools_for(&server, json!({}));
        tools.ok("http_request", json!({"url": server.url("/a"), "method": "POST", "body": "x=1"}));
        let seen = server.last();
        assert_eq!((seen.path(), seen.method.as_str(), seen.body.as_str()), ("/b", method, body));
    }
}

#[test]
fn text_stays_text_in_a_request() {
    let server = Server::always(Reply::text(""));
    let (_workspace, tools) = tools_for(&server, json!({}));
    let url = server.url("/");
    for bad in [
        json!({"url": url, "headers": ["A: b\r\nC: d"]}),
        json!({"url": url, "headers": ["no colon"]}),
        json!({"url": url, "headers": ["bad name: 1"]}),
        json!({"url": url, "method": "GET / HTTP/1.1\r\n"}),
        json!({"url": url, "method": "CONNECT"}),
        json!({"url": url, "body": "forgot the method"}),
        json!({"url": ""}),
        json!({"url": "/relative"}),
    ] {
        tools.fails(BadArguments, "http_request", bad);
    }
    assert_eq!(server.connections(), 0);
    let call =
        json!({"url": server.url("/a b?q=é"), "method": "PUT", "headers": ["Content-Length: 1"], "body": "whole"});
    tools.ok("http_request", call);
    assert_eq!((server.last().target.as_str(), server.last().body.as_str()), ("/a%20b?q=%C3%A9", "whole"));
}

#[test]
fn a_binary_body_and_a_long_timeout_are_remarked_on() {
    let server = Server::always(Reply::of("image/png", b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR"));
    let (_workspace, tools) = tools_for(&server, json!({}));
    let reply = tools.ok("http_request", json!({"url": server.url("/"), "timeout": 30000}));
    assert_contains(&reply, "the body is binary (image/png, 16 B)");
    assert_contains(&reply, "`timeout` is in seconds");
}
