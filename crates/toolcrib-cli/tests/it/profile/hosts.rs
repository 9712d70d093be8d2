//! One list of hosts for commands and the web tools, and the programs that need telling about the proxy.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::json;
use toolcrib::ErrorCode::UrlBlocked;

use super::{Machine, User, succeeds};
use crate::support::server::{Reply, Server};
use crate::support::{Tools, Workspace, assert_contains, skip};

fn page() -> Server {
    Server::always(Reply::text("reached"))
}

#[test]
fn the_web_tools_reach_only_the_hosts_that_commands_may() {
    let (workspace, listed, other) = (Workspace::new(), page(), page());
    let elsewhere = other.url("/?q=MARKER");
    let redirecting = Server::always(Reply::redirect(302, &elsewhere));
    let hosts = [&listed, &redirecting].map(|server| server.address.to_string());
    let tools_with = |key: &str, value: serde_json::Value| {
        let mut settings = json!({"profile": "coding", "tools": ["web"], "allow_private_hosts": ["127.0.0.1"]});
        settings["grants.commands.hosts"] = json!(hosts);
        settings[key] = value;
        workspace.tools_with(settings)
    };

    let tools = tools_with("allow_unsafe", json!(true));
    assert_contains(&tools.ok("web_fetch", json!({"url": listed.url("/")})), "reached");
    let refused = tools.fails(UrlBlocked, "web_fetch", json!({"url": elsewhere}));
    assert_contains(&refused, &format!("--allow-host {}", other.address));
    for (tool, arguments) in [
        ("web_fetch", json!({"url": redirecting.url("/")})),
        ("web_fetch", json!({"url": elsewhere, "unsafe": true})),
        ("http_request", json!({"url": elsewhere})),
        ("http_request", json!({"url": listed.url("/"), "headers": {"Host": other.address.to_string()}})),
        ("download_file", json!({"url": elsewhere, "path": "page"})),
    ] {
        tools.fails(UrlBlocked, tool, arguments);
    }
    assert_eq!(other.connections(), 0);

    for (key, more) in [
        ("web_allowlist", json!([other.address.to_string()])),
        ("web_allowlist", json!(["*"])),
        ("grants.commands.network", json!(true)),
    ] {
        let tools = tools_with(key, more);
        for server in [&listed, &other] {
            assert_contains(&tools.ok("web_fetch", json!({"url": server.url("/")})), "reached");
        }
    }
}

#[test]
fn a_person_is_asked_once_about_a_new_host_for_a_page() {
    let (workspace, yes, no) = (Workspace::new(), page(), page());
    let asked = Arc::new(AtomicUsize::new(0));
    let (count, wanted) = (asked.clone(), format!("{} ", yes.address));
    let settings = workspace.settings().set("profile", "coding").set("allow_private_hosts", ["127.0.0.1"]);
    let builder = workspace.builder().settings(settings.set("ask", ["hosts"]));
    let tools = Tools::new(builder.approver(move |question: toolcrib::Question| {
        count.fetch_add(1, Ordering::SeqCst);
        let agrees = question.action.contains(&wanted);
        async move { if agrees { toolcrib::Approval::Once } else { toolcrib::Approval::No(String::new()) } }
    }));

    for _ in 0..2 {
        tools.ok("web_fetch", json!({"url": yes.url("/")}));
        tools.fails(UrlBlocked, "web_fetch", json!({"url": no.url("/")}));
    }
    assert_eq!((asked.load(Ordering::SeqCst), no.connections()), (2, 0));
}

#[test]
fn node_java_and_yarn_reach_an_allowed_name_through_the_proxy() {
    let java = "class Get { public static void main(String[] url) throws Exception { \
                new java.net.URL(url[0]).openStream().transferTo(System.out); } }";
    let Some(user) = User::new(&["java", "yarn4"], &[("Get.java", java), ("package.json", "{}"), ("yarn.lock", "")])
    else {
        return;
    };
    let nodes = std::env::var_os("TOOLCRIB_TEST_NODES").unwrap_or_default();
    let Some(node) = std::env::split_paths(&nodes).map(|bin| bin.join("node")).find(|node| node.is_file()) else {
        return skip("TOOLCRIB_TEST_NODES names no Node 24");
    };
    user.types(&format!("mkdir ~/bin; ln -s {} ~/bin", node.display()));

    // toolcrib resolves this name itself. To Node it would count as the sandbox's own, were `no_proxy` left as it is.
    let server = page();
    let host = format!("app.localhost:{}", server.address.port());
    for machine in Machine::ALL {
        let mut agent = user.serve_on(machine, &["--allow-host", &host, &format!("--set=allow_private_hosts={host}")]);
        for line in [
            format!("no_proxy= NO_PROXY= node -e 'fetch(\"http://{host}\").then(r => r.text()).then(console.log)'"),
            format!("java Get.java http://{host}"),
        ] {
            assert_contains(&succeeds(&mut agent, &line), "stdout:\nreached");
        }

        let registry = format!("YARN_NPM_REGISTRY_SERVER=http://{host} YARN_UNSAFE_HTTP_WHITELIST=app.localhost");
        succeeds(&mut agent, &format!("! {registry} YARN_ENABLE_TELEMETRY=0 yarn4 npm info own"));
        assert_eq!(server.last().path(), "/own");
    }
}
