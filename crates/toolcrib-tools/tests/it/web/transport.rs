//! Servers as they really behave, and misbehave.

use serde_json::json;
use toolcrib::ErrorCode::{BinaryFile, FetchFailed, HttpError, RequestFailed, Timeout, UrlBlocked};
use toolcrib_testing::assert_contains;
use toolcrib_testing::server::{Delivery, Reply, Server, brotli, gzip};
use toolcrib_testing::web::{resolving, tools_for};

fn zstd(bytes: &[u8]) -> Vec<u8> {
    zstd::encode_all(bytes, 1).unwrap()
}

#[test]
fn compressed_and_chunked_bodies_arrive_whole() {
    let text = "naïve 日本語 ".repeat(40);
    let packed = |name, bytes| Reply::text(bytes).header("Content-Encoding", name);
    let replies = [
        Reply::text(&text),
        packed("gzip", gzip(text.as_bytes())),
        packed("br", brotli(text.as_bytes())),
        packed("zstd", zstd(text.as_bytes())),
        packed("UTF-8", text.clone().into_bytes()),
    ];
    let replies = replies.into_iter().flat_map(|reply| [reply.clone(), reply.delivered(Delivery::Chunked)]);
    let server = Server::in_turn(replies.collect());
    let (_workspace, tools) = tools_for(&server, json!({}));
    for _ in 0..10 {
        assert_eq!(tools.ok("web_fetch", json!({"url": server.url("/")})), text);
    }
    assert_contains(server.last().header("accept-encoding").unwrap(), "br");
    assert_contains(server.last().header("user-agent").unwrap(), "toolcrib/");
}

#[test]
fn a_body_that_cannot_be_decoded_is_never_taken_for_the_page() {
    for coding in ["compress", "gzip, br"] {
        let server = Server::always(Reply::html(brotli(&gzip(b"<p>Plan"))).header("Content-Encoding", coding));
        let (_workspace, tools) = tools_for(&server, json!({}));
        let named = format!("still in the Content-Encoding {coding}");
        assert_contains(&tools.fails(BinaryFile, "web_fetch", json!({"url": server.url("/")})), &named);
        assert_contains(&tools.ok("http_request", json!({"url": server.url("/")})), &named);
        assert_contains(&tools.ok("download_file", json!({"url": server.url("/"), "path": "a.html"})), &named);
    }
}

#[test]
fn cookies_last_for_the_redirects_of_one_call() {
    let server = Server::start(|request| match (request.path(), request.header("cookie")) {
        ("/a", _) => Reply::redirect(302, "/b")
            .header("Set-Cookie", "seen=1; Path=/; HttpOnly")
            .header("Set-Cookie", "elsewhere=1; Path=/other")
            .header("Set-Cookie", "foreign=1; Domain=example.org")
            .header("Set-Cookie", "expired=1; Max-Age=0"),
        ("/b", None) => Reply::redirect(302, "/a"),
        (_, cookie) => Reply::text(format!("got {}", cookie.unwrap_or("nothing"))),
    });
    let (_workspace, tools) = tools_for(&server, json!({}));
    assert!(tools.ok("web_fetch", json!({"url": server.url("/a")})).starts_with("got seen=1\n"));
    assert_eq!(tools.ok("web_fetch", json!({"url": server.url("/c")})), "got nothing");

    let own = json!({"url": server.url("/a"), "headers": {"Cookie": "own=2; seen=0"}});
    assert_contains(&tools.ok("http_request", own), "got own=2; seen=1");
}

#[test]
fn redirects_are_followed_up_to_the_limit() {
    let server = Server::start(|request| match request.path()[1..].parse::<usize>().unwrap() {
        0 => Reply::html("<a href=next>on</a>"),
        left => Reply::redirect([301, 302, 303, 307, 308][left % 5], &(left - 1).to_string()),
    });
    let (_workspace, tools) = tools_for(&server, json!({}));
    let expected = format!("[on]({})\n[from {}]", server.url("/next"), server.url("/0"));
    assert_eq!(tools.ok("web_fetch", json!({"url": server.url("/5")})), expected);
    assert_contains(&tools.fails(FetchFailed, "web_fetch", json!({"url": server.url("/6")})), "max_redirects");
    assert_eq!(server.connections(), 12);

    let (_workspace, staying) = tools_for(&server, json!({"max_redirects": 0}));
    assert_contains(&staying.ok("http_request", json!({"url": server.url("/1")})), "location: 0");
    assert_contains(&staying.fails(HttpError, "web_fetch", json!({"url": server.url("/1")})), "points to 0");
}

#[test]
fn a_drip_and_a_silence_end_at_the_timeout() {
    for delivery in [Delivery::Drip, Delivery::Silence] {
        let server = Server::always(Reply::text("drip ").delivered(delivery));
        let (_workspace, tools) = tools_for(&server, json!({"http_timeout": 0.5}));
        assert_contains(&tools.fails(Timeout, "web_fetch", json!({"url": server.url("/")})), "within 0.5 s");
        let message = tools.fails(Timeout, "http_request", json!({"url": server.url("/"), "timeout": 3}));
        assert_eq!(message.contains("drip drip"), delivery == Delivery::Drip, "{message}");
    }
}

#[test]
fn a_compression_bomb_is_cut_at_the_cap() {
    let plain = vec![b'a'; 16 << 20];
    for (name, bomb) in [("gzip", gzip(&plain)), ("br", brotli(&plain)), ("zstd", zstd(&plain))] {
        assert!(bomb.len() < 200_000);
        let server = Server::always(Reply::text(bomb).header("Content-Encoding", name));
        let (_workspace, tools) = tools_for(&server, json!({"max_fetch_bytes": "200k", "max_output_tokens": 0}));
        let output = tools.call("web_fetch", json!({"url": server.url("/")})).unwrap();
        let (body, note) = output.text().split_once('\n').unwrap();
        assert!(output.truncated() && body.len() == 200 << 10);
        assert_contains(note, "truncated: only the first 200 KiB");
    }
}

#[test]
fn the_cap_splits_no_character_and_spares_an_exact_fit() {
    let server = Server::in_turn(vec![Reply::text("ééé"), Reply::text("12345")]);
    let (_workspace, tools) = tools_for(&server, json!({"max_fetch_bytes": 5}));
    assert!(tools.ok("web_fetch", json!({"url": server.url("/")})).starts_with("éé\n[truncated"));
    assert_eq!(tools.ok("web_fetch", json!({"url": server.url("/")})), "12345");
}

#[test]
fn half_a_body_is_never_taken_for_the_whole() {
    let text = (0..400).map(|number| format!("line {number}\n")).collect::<String>();
    let packed = gzip(text.as_bytes());
    let replies = [
        Reply::text(&text).delivered(Delivery::CutHalfway),
        Reply::text(&text).delivered(Delivery::CutChunks),
        Reply::text(&packed[..packed.len() / 2]).header("Content-Encoding", "gzip"),
    ];
    for server in replies.map(Server::always) {
        let (_workspace, tools) = tools_for(&server, json!({}));
        assert_contains(&tools.fails(FetchFailed, "web_fetch", json!({"url": server.url("/")})), "broke off");
        assert_contains(&tools.fails(RequestFailed, "http_request", json!({"url": server.url("/")})), "HTTP 200 OK");
    }
}

#[test]
fn an_error_status_gives_the_servers_words() {
    let server = Server::always(Reply::html("<style>p{}</style><p>No such   page</p>").status(404));
    let (_workspace, tools) = tools_for(&server, json!({}));
    let expected =
        format!("HTTP 404 Not Found from {}. Check the URL. The server says: No such page", server.url("/x"));
    assert_eq!(tools.fails(HttpError, "web_fetch", json!({"url": server.url("/x")})), expected);
}

#[test]
fn an_unknown_host_is_named() {
    let error = resolving(json!({}), |_| Vec::new())("web_fetch", json!({"url": "nowhere.test/page"})).unwrap_err();
    assert_eq!(error.code(), FetchFailed);
    assert_contains(error.message(), "cannot find the host nowhere.test");
}

#[test]
fn a_configured_proxy_carries_requests_and_the_guard_still_holds() {
    let (proxy, local) = (Server::always(Reply::text("proxied")), Server::always(Reply::text("direct")));
    let settings = json!({
        "http_proxy": format!("http://agent:sesame@{}", proxy.address),
        "allow_private_hosts": [local.address.to_string()],
    });
    let private = proxy.address.ip();
    let call = resolving(settings, move |name| Vec::from_iter((name == "inner.test").then_some(private)));
    assert_eq!(call("web_fetch", json!({"url": "http://docs.test/a?b"})).unwrap(), "proxied");
    assert_eq!(proxy.last().target, "http://docs.test/a?b");
    assert_eq!(proxy.last().header("proxy-authorization"), Some("Basic YWdlbnQ6c2VzYW1l"));
    assert_eq!(call("web_fetch", json!({"url": local.url("/")})).unwrap(), "direct");
    assert_eq!(local.last().header("proxy-authorization"), None);
    for host in ["inner.test", "intranet", "127.0.0.1"] {
        let url = format!("http://{host}:{}/", proxy.address.port());
        assert_eq!(call("web_fetch", json!({"url": url})).unwrap_err().code(), UrlBlocked, "{url}");
    }
    assert_eq!(proxy.connections(), 1);
}
