use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::json;
use toolcrib::ErrorCode::Unavailable;
use toolcrib_testing::server::{Delivery, Reply, Server};

use crate::support::{Workspace, assert_contains};

const TOKEN: &str = "token-0123456789";

#[test]
fn an_older_server_gets_its_headers_and_a_new_session_when_it_forgets_ours() {
    let session = Arc::new(AtomicUsize::new(1));
    let current = session.clone();
    let server = Server::start(move |request| {
        if request.method != "POST" {
            return Reply::text("").status(405);
        }
        let (message, current) = (request.json(), current.load(Ordering::SeqCst).to_string());
        let result = match (message["method"].as_str().unwrap(), request.header("mcp-session-id")) {
            ("initialize", _) => {
                json!({"protocolVersion": "2025-06-18", "capabilities": {}, "serverInfo": {"name": "old", "version": "0"}})
            }
            (_, None) => return Reply::text("no session").status(400),
            (_, Some(given)) if given != current => return Reply::text("").status(404),
            ("tools/list", _) => json!({"tools": [{"name": "who", "inputSchema": {"type": "object"}}]}),
            ("tools/call", _) => json!({"content": [{"type": "text", "text": request.header("authorization")}]}),
            _ => return Reply::text("").status(202),
        };
        let event = format!("data: {}\n\n", json!({"jsonrpc": "2.0", "id": message["id"], "result": result}));
        Reply::of("text/event-stream", event).header("Mcp-Session-Id", &current)
    });
    let workspace = Workspace::new();
    let settings = json!({"url": server.url("/mcp"), "headers": {"Authorization": format!("Bearer {TOKEN}")}});
    let tools = workspace.tools_with(json!({"mcp_servers": {"old": settings}}));
    assert_eq!(tools.ok("old__who", json!({})), "Bearer <hidden>");
    session.store(2, Ordering::SeqCst);
    assert_eq!(tools.ok("old__who", json!({})), "Bearer <hidden>");
    assert!(server.requests().iter().all(|request| request.header("authorization").unwrap().ends_with(TOKEN)));
}

#[test]
fn a_failure_names_its_cause_and_never_the_key_in_the_url() {
    let elsewhere = Server::always(Reply::text(""));
    let cases = [
        (Reply::text("who are you").status(401), "401"),
        (Reply::redirect(307, &elsewhere.url("/")), "307"),
        (Reply::html("<h1>Welcome</h1>"), "text/html"),
        (Reply::json(json!({"jsonrpc": "2.0"})).delivered(Delivery::CutHalfway), "mcp_servers.far"),
    ];
    for (reply, cause) in cases {
        let (workspace, server) = (Workspace::new(), Server::always(reply));
        let tools =
            workspace.tools_with(json!({"mcp_servers": {"far": {"url": server.url(&format!("/?key={TOKEN}"))}}}));
        let message = tools.fails(Unavailable, "far__any", json!({}));
        assert_contains(&message, cause);
        assert!(!message.contains(TOKEN), "{message}");
    }
    assert_eq!(elsewhere.connections(), 0);
}
