use serde_json::json;

use super::http_client::{Endpoint, Pending, Served, TOKEN};
use crate::support::{Pid, Ran, Signal, Workspace, assert_contains, eventually};

const MAY_RUN_SH: [&str; 3] = ["--exec", "--allow-command", "sh"];

/// A workspace whose script `hold.sh NAME` writes its process id to NAME, and runs until the file `go` exists.
fn holding() -> Workspace {
    Workspace::with(&[(
        "hold.sh",
        "echo $$ > $1.new; mv $1.new $1\nuntil [ -e go ]; do sleep 0.05; done\necho released\n",
    )])
}

fn hold(workspace: &Workspace, endpoint: &Endpoint, name: &str) -> Pending {
    let pending = endpoint.call("bash", json!({"command": format!("sh hold.sh {name}"), "timeout": 200}));
    eventually("the command runs", || workspace.path(name).exists());
    pending
}

fn has_ended(workspace: &Workspace, name: &str) -> bool {
    let pid = Pid::parse(&workspace.text(name)).unwrap();
    pid.is_gone()
}

#[test]
fn allow_host_is_for_commands_here_too_and_does_not_name_the_server() {
    let workspace = Workspace::new();
    let refused = Ran::of(workspace.command(&["serve", "--http=0", "--no-auth"]).args(["--allow-host", "localhost"]));
    assert_contains(&refused.stderr, "`grants.commands.hosts` needs a port");
}

#[test]
fn a_request_needs_the_token_and_a_known_host_and_origin() {
    let workspace = Workspace::new();
    let flags = ["--exec", "--server-name", "tools.test:81", "--allow-origin", "https://App.test/"];
    let served = Served::start(&workspace, &flags);
    let (own, longer) = (format!("http://{}", served.endpoint.address), format!("Bearer {TOKEN}x"));
    let (basic, lower) = (format!("Basic {TOKEN}"), format!("bearer {TOKEN}"));
    let cases = [
        ("Authorization", "", 401),
        ("Authorization", "Bearer", 401),
        ("Authorization", &longer, 401),
        ("Authorization", &basic, 401),
        ("Authorization", &lower, 200),
        ("Host", "", 403),
        ("Host", "other.test", 403),
        ("Host", "localhost.other.test", 403),
        ("Host", "other.test@localhost", 403),
        ("Host", "tools.test:82", 403),
        ("Host", "TOOLS.test:81", 200),
        ("Host", "localhost:9", 200),
        ("Host", "[::1]:9", 200),
        ("Origin", "https://other.test", 403),
        ("Origin", "null", 403),
        ("Origin", "http://localhost:9", 403),
        ("Origin", "http://app.test", 403),
        ("Origin", "https://app.test:444", 403),
        ("Origin", "https://app.test", 200),
        ("Origin", &own, 200),
    ];
    for (generation, endpoint) in [served.endpoint.clone(), served.endpoint.with_session()].iter().enumerate() {
        for (index, (name, value, status)) in cases.into_iter().enumerate() {
            let path = format!("{generation}-{index}");
            let call = json!({"name": "write_file", "arguments": {"path": path, "content": "x"}});
            let reply = endpoint.request("tools/call", call, &[(name, value)]).finish();
            assert_eq!(
                (reply.status, workspace.path(&path).exists()),
                (status, status == 200),
                "{name}: {value} {reply:?}"
            );
        }
        for request in ["GET /mcp", "DELETE /mcp"] {
            assert_eq!(endpoint.send(request, &[("Authorization", "")], "").finish().status, 401);
        }
    }
}

#[test]
fn probes_and_preflights_need_no_token() {
    let workspace = Workspace::new();
    let served = Served::start(&workspace, &["--allow-origin", "https://app.test"]);
    let send =
        |request, origin| served.endpoint.send(request, &[("Authorization", ""), ("Origin", origin)], "").finish();
    assert_eq!(send("GET /health", "").body, "ok\n");
    assert_eq!(
        send("OPTIONS /mcp", "https://app.test").header("access-control-allow-origin").unwrap(),
        "https://app.test"
    );
    assert_eq!(send("OPTIONS /mcp", "https://other.test").header("access-control-allow-origin"), None);
    assert_contains(&served.endpoint.send("POST /", &[], "").finish().body, "/mcp");
}

#[test]
fn a_start_that_cannot_work_says_why() {
    let workspace = Workspace::new();
    let served = Served::start(&workspace, &["--no-auth"]);
    assert_eq!(served.endpoint.request("tools/list", json!({}), &[("Authorization", "")]).finish().status, 200);
    for (token, flags, expected) in [
        ("", &["--http", "0"][..], "TOOLCRIB_TOKEN"),
        (" ", &["--http", "0"], "not empty"),
        (TOKEN, &["--http", "localhost"], "HOST:PORT"),
        (TOKEN, &["--http", &served.endpoint.address], "cannot listen"),
        (TOKEN, &["--http", "0", "--allow-origin", "app.test"], "not an origin"),
        (TOKEN, &["--http", "0", "--server-name", "https://tools.test"], "not a host"),
        (TOKEN, &["--http", "0", "--max-calls", "0"], "at least 1"),
        (TOKEN, &["--no-auth"], "--http"),
    ] {
        let ran = Ran::of(workspace.command(&["serve"]).args(flags).env("TOOLCRIB_TOKEN", token));
        assert_eq!(ran.code, Some(2), "{ran:?}");
        assert_contains(&ran.stderr, expected);
    }
}

#[test]
fn a_body_over_the_limit_is_refused_declared_or_not() {
    let workspace = Workspace::new();
    let served = Served::start(&workspace, &["--max-body-bytes", "1000"]);
    let declared = served.endpoint.send("POST /mcp", &[("Content-Length", "1001")], "").finish();
    assert_eq!(declared.status, 413);
    assert_contains(&declared.body, "--max-body-bytes");
    let chunked = [("Content-Length", ""), ("Transfer-Encoding", "chunked")];
    let body = format!("3e9\r\n{}\r\n0\r\n\r\n", " ".repeat(1001));
    assert_eq!(served.endpoint.send("POST /mcp", &chunked, &body).finish().status, 413);
}

#[test]
fn a_body_that_stalls_times_out_and_frees_its_connection() {
    let workspace = Workspace::new();
    let served = Served::start(&workspace, &["--max-connections", "1", "--set", "http_timeout=0.3"]);
    let stalled = served.endpoint.send("POST /mcp", &[("Content-Length", "100")], "{");
    assert_eq!(served.endpoint.send("GET /health", &[], "").finish().status, 200);

    let refusal = stalled.finish();
    assert_eq!(refusal.status, 408);
    assert_contains(&refusal.body, "stalled for 0.3 s");
}

#[test]
fn calls_past_the_bound_wait_and_a_disconnect_cancels() {
    let workspace = holding();
    let served = Served::start(&workspace, &[&MAY_RUN_SH[..], &["--max-calls", "1"]].concat());
    let first = hold(&workspace, &served.endpoint, "first");
    let second = served.endpoint.call("write_file", json!({"path": "second", "content": "x"}));
    assert_eq!(served.endpoint.request("tools/list", json!({}), &[]).finish().status, 200);
    std::thread::sleep(std::time::Duration::from_millis(500));
    assert!(!workspace.path("second").exists());
    drop(first);
    second.text();
    assert!(workspace.path("second").exists());
    eventually("the abandoned command ends", || has_ended(&workspace, "first"));
}

#[test]
fn a_shutdown_ends_streams_and_lets_running_calls_finish() {
    let workspace = holding();
    let mut served = Served::start(&workspace, &[&MAY_RUN_SH[..], &["--shutdown-grace", "600"]].concat());
    let (stateless, session) = (served.endpoint.clone(), served.endpoint.with_session());
    let mut streams = [
        session.send("GET /mcp", &[], ""),
        stateless.request("subscriptions/listen", json!({"notifications": {"toolsListChanged": true}}), &[]),
    ];
    streams.iter_mut().for_each(|stream| stream.wait_for("200 OK"));
    let calls = [hold(&workspace, &stateless, "a"), hold(&workspace, &session, "b")];
    served.signal(Signal::Hangup);
    streams.iter_mut().for_each(|stream| stream.wait_for("tools/list_changed"));

    served.signal(Signal::Terminate);
    streams.into_iter().for_each(|stream| drop(stream.finish()));
    workspace.write("go", "");
    calls.into_iter().for_each(|call| assert_contains(&call.text(), "released"));
    served.exits_cleanly();
}

#[test]
fn calls_that_outlast_the_grace_are_cancelled() {
    let workspace = holding();
    let mut served = Served::start(&workspace, &[&MAY_RUN_SH[..], &["--shutdown-grace", "0"]].concat());
    let calls = [hold(&workspace, &served.endpoint, "a"), hold(&workspace, &served.endpoint.with_session(), "b")];
    served.signal(Signal::Interrupt);
    calls.into_iter().for_each(|call| assert_contains(&call.text(), "error[cancelled]: the server shut down"));
    served.exits_cleanly();
    eventually("the commands end", || has_ended(&workspace, "a") && has_ended(&workspace, "b"));
}

#[test]
fn a_deleted_session_is_gone() {
    let workspace = Workspace::new();
    let served = Served::start(&workspace, &[]);
    let session = served.endpoint.with_session();
    assert_eq!(session.send("DELETE /mcp", &[], "").finish().status, 204);
    assert_eq!(session.request("tools/list", json!({}), &[]).finish().status, 404);
}

#[test]
fn commands_do_not_inherit_the_token() {
    let workspace = Workspace::new();
    let served = Served::start(&workspace, &["--exec", "--allow-command", "printenv"]);
    let variables = served.endpoint.call("bash", json!({"command": "printenv"})).text();
    assert!(variables.contains("PATH=") && !variables.contains(TOKEN), "{variables}");
}

#[test]
fn past_a_thousand_sessions_the_longest_idle_ends_and_a_busy_one_does_not() {
    let workspace = holding();
    let served = Served::start(&workspace, &MAY_RUN_SH);
    let busy = served.endpoint.with_session();
    let held = hold(&workspace, &busy, "busy");
    let (used, idle) = (served.endpoint.with_session(), served.endpoint.with_session());
    let status = |session: &Endpoint| session.request("ping", json!({}), &[]).finish().status;
    assert_eq!(status(&used), 200);
    (3..=1000).for_each(|_| drop(served.endpoint.with_session()));
    assert_eq!((status(&idle), status(&used)), (404, 200));
    workspace.write("go", "");
    assert_contains(&held.text(), "released");
}
