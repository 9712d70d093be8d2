//! The address guard from end to end. Ranges and spellings are tested beside the classifier, which opens no socket.

use std::net::TcpListener;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::json;
use toolcrib::ErrorCode::{BadArguments, Refused, UrlBlocked};
use toolcrib_testing::server::{Reply, Server};
use toolcrib_testing::web::{allowing, resolving, tools_for};
use toolcrib_testing::{Workspace, assert_contains};

/// Two servers on one port, so that only the address tells them apart: one to allow, and one to keep out of reach.
fn twins() -> (Server, Server) {
    let pair = (0..50).find_map(|_| {
        let first = TcpListener::bind("127.0.0.1:0").unwrap();
        Some((TcpListener::bind(("127.0.0.2", first.local_addr().unwrap().port())).ok()?, first))
    });
    let (second, first) = pair.unwrap();
    let allowed = Server::on(first, None, |request| match request.target.split_once("?to=") {
        Some((_, target)) => Reply::redirect(302, target),
        None => Reply::text("allowed"),
    });
    (allowed, Server::on(second, None, |_| Reply::text("forbidden")))
}

#[test]
fn by_default_no_tool_reaches_loopback() {
    let (server, workspace) = (Server::always(Reply::text("private")), Workspace::new());
    let tools = workspace.tools();
    let url = server.url("/");
    let message = tools.fails(UrlBlocked, "web_fetch", json!({"url": url}));
    assert_contains(&message, &format!("allow_private_hosts = [\"{}\"]", server.address));
    tools.fails(UrlBlocked, "web_fetch", json!({"url": format!("localhost:{}", server.address.port())}));
    tools.fails(UrlBlocked, "http_request", json!({"url": url, "method": "POST"}));
    tools.fails(UrlBlocked, "download_file", json!({"url": url, "path": "f"}));
    assert_eq!(server.connections(), 0);
}

#[test]
fn every_redirect_is_checked() {
    let (allowed, forbidden) = twins();
    let (port, address) = (allowed.address.port(), forbidden.address.ip());
    let call = resolving(allowing(&allowed, json!({})), move |_| vec![address]);
    let via = |target: &str| allowed.url(&format!("/?to={target}"));
    assert_contains(&call("web_fetch", json!({"url": via("/end")})).unwrap(), "allowed");
    for target in
        [forbidden.url("/"), format!("http://inner.test:{port}/"), via(&forbidden.url("/")), "file:///x".into()]
    {
        let url = via(&target);
        let calls = [
            call("web_fetch", json!({"url": url})),
            call("http_request", json!({"url": url})),
            call("download_file", json!({"url": url, "path": "f"})),
        ];
        for error in calls.map(Result::unwrap_err) {
            assert_eq!(error.code(), UrlBlocked, "{error}");
            assert_contains(error.message(), "after a redirect");
        }
    }
    assert_eq!(forbidden.connections(), 0);
}

#[test]
fn the_address_dialled_is_the_address_checked() {
    let (allowed, forbidden) = twins();
    let (first, later, lookups) = (allowed.address.ip(), forbidden.address.ip(), Arc::new(AtomicUsize::new(0)));
    let counter = lookups.clone();
    let changing = move |_: &str| vec![if counter.fetch_add(1, Ordering::SeqCst) == 0 { first } else { later }];
    let call = resolving(allowing(&allowed, json!({})), changing);
    let url = format!("http://changing.test:{}/", allowed.address.port());
    assert_eq!(call("web_fetch", json!({"url": url})).unwrap(), "allowed");
    assert_eq!(lookups.load(Ordering::SeqCst), 1);
    assert_eq!(call("web_fetch", json!({"url": url})).unwrap_err().code(), UrlBlocked);

    // The answer changes between a request and its redirect to the same host.
    lookups.store(0, Ordering::SeqCst);
    assert_eq!(call("web_fetch", json!({"url": format!("{url}?to=/again")})).unwrap_err().code(), UrlBlocked);
    assert_eq!((allowed.connections(), forbidden.connections()), (2, 0));
}

#[test]
fn one_blocked_answer_blocks_the_host() {
    let (allowed, forbidden) = twins();
    let both = vec![allowed.address.ip(), forbidden.address.ip()];
    let call = resolving(allowing(&allowed, json!({})), move |_| both.clone());
    let url = format!("http://both.test:{}/", allowed.address.port());
    assert_eq!(call("web_fetch", json!({"url": url})).unwrap_err().code(), UrlBlocked);
    assert_eq!((allowed.connections(), forbidden.connections()), (0, 0));
}

#[test]
fn the_override_takes_both_keys_and_lasts_one_call() {
    let (server, workspace) = (Server::always(Reply::text("private")), Workspace::new());
    let (plain, lifting) = (json!({"url": server.url("/")}), json!({"url": server.url("/"), "unsafe": true}));
    workspace.tools().fails(Refused, "web_fetch", lifting.clone());
    let log = workspace.base.join("audit.jsonl");
    let open = workspace.tools_with(json!({"allow_unsafe": true, "audit_log": log}));
    for tool in ["web_fetch", "http_request"] {
        assert_contains(&open.ok(tool, lifting.clone()), "private");
        open.fails(UrlBlocked, tool, plain.clone());
    }
    open.fails(BadArguments, "download_file", json!({"url": server.url("/"), "path": "f", "unsafe": true}));
    let denying = workspace.tools_with(json!({"allow_unsafe": true, "audit_log": log, "web_denylist": ["127.0.0.1"]}));
    assert_contains(&denying.fails(UrlBlocked, "web_fetch", lifting), "web_denylist");
    assert_eq!(server.connections(), 2);
}

#[test]
fn the_lists_hold_for_redirects_and_host_headers() {
    let (listed, other) = twins();
    let settings = json!({"allow_private_hosts": ["127.0.0.1", "127.0.0.2"], "web_allowlist": ["127.0.0.1"]});
    let (_workspace, tools) = tools_for(&listed, settings);
    let url = listed.url(&format!("/?to={}", other.url("/")));
    assert_contains(&tools.fails(UrlBlocked, "web_fetch", json!({"url": url})), "web_allowlist");
    tools.fails(UrlBlocked, "http_request", json!({"url": listed.url("/"), "headers": ["Host: unlisted.test"]}));
    assert_eq!((listed.connections(), other.connections()), (1, 0));
}
