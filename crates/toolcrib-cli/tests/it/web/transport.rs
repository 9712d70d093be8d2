//! Servers as they really behave, and misbehave.

use toolcrib_testing::server::{Reply, Server};

use crate::support::{Ran, Workspace};

#[test]
fn proxy_variables_are_ignored() {
    let (proxy, server) = (Server::always(Reply::text("proxied")), Server::always(Reply::text("direct")));
    let (url, allow) = (format!("url={}", server.url("/")), format!("allow_private_hosts={}", server.address));
    let workspace = Workspace::new();
    let mut command = workspace.command(&["call", "web_fetch", &url, "--set", &allow]);
    command.envs(["http_proxy", "HTTP_PROXY", "ALL_PROXY"].map(|name| (name, proxy.url(""))));
    assert_eq!(Ran::of(command.env_remove("no_proxy").env_remove("NO_PROXY")).ok().trim(), "direct");
    assert_eq!(proxy.connections(), 0);
}
