//! `http_request`.

use serde_json::json;
use toolcrib::ErrorCode::ExecDisabled;
use toolcrib_testing::server::{Reply, Server};

use crate::support::Workspace;

#[test]
fn only_get_and_head_pass_a_closed_gate() {
    let (server, workspace) = (Server::always(Reply::text("fine")), Workspace::new());
    let mut client = workspace.serve(&["--set", &format!("allow_private_hosts={}", server.address)]);
    let url = server.url("/");
    assert!(client.ok("http_request", json!({"url": url})).ends_with("\n\nfine"));
    assert!(client.ok("http_request", json!({"url": url, "method": "head"})).ends_with("content-length: 4"));
    for method in ["POST", "put", " delete ", "PATCH", "OPTIONS", "PURGE"] {
        client.fails(ExecDisabled, "http_request", json!({"url": url, "method": method}));
    }
    for header in ["X-HTTP-Method-Override: DELETE", "x_http_method_override: DELETE"] {
        client.fails(ExecDisabled, "http_request", json!({"url": url, "headers": [header]}));
    }
    client.fails(ExecDisabled, "download_file", json!({"url": url, "path": "f"}));
    assert_eq!(server.connections(), 2);
}
