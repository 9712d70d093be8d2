//! Servers that are slow, die, or must end.

use std::time::Duration;

use serde_json::json;
use toolcrib::ErrorCode::{Timeout, ToolFailed, Unavailable};

use super::{config_file, discovered, got, is_gone, mounted, pid, scripted};
use crate::support::{Pid, Signal, Workspace, assert_contains, eventually, have};

/// The server and a child of its that has left its process group.
fn family(text: &str) -> Vec<Pid> {
    got(text).as_array().unwrap().iter().map(|number| pid(&number.to_string())).collect()
}

#[test]
fn a_crash_costs_one_call() {
    if !have(&["python3"]) {
        return;
    }
    let workspace = Workspace::new();
    let mut server = scripted(&workspace, "s", json!({"strict": true}));
    server["env"] = json!({"SERVICE_TOKEN": "token-0123456789"});
    let tools = workspace.tools_with(json!({"mcp_servers": {"s": server}}));
    let before = family(&tools.ok("s__echo", json!({"do": "fork"})));
    let message = tools.fails(ToolFailed, "s__echo", json!({"do": "crash"}));
    assert_contains(&message, "exited with code 1 after printing: dying with <hidden>");
    assert_eq!(workspace.text("../s.log").matches("tools/call").count(), 2, "a call with effects is never repeated");
    eventually("its child is gone", || before.iter().copied().all(is_gone));
    assert_eq!(got(&tools.ok("s__echo", json!({"a": 1}))), json!({"a": 1}));
}

#[test]
fn a_call_that_hangs_is_cancelled_and_the_server_kept() {
    if !have(&["python3"]) {
        return;
    }
    let workspace = Workspace::new();
    let servers = json!({"s": scripted(&workspace, "s", json!({}))});
    let tools = workspace.tools_with(json!({"mcp_servers": servers}));
    let limited = |seconds: f64| {
        let settings = workspace.settings().exec(true).set("mcp_servers", servers.clone());
        tools.toolbox.reload(&settings.set("max_command_timeout", seconds).set("command_timeout", seconds)).unwrap();
    };
    discovered(&tools);
    limited(3.0);
    assert_contains(&tools.fails(Timeout, "s__echo", json!({"do": "hang"})), "max_command_timeout");
    eventually("the server hears of it", || workspace.text("../s.log").contains("notifications/cancelled"));
    limited(60.0);
    tools.ok("s__echo", json!({}));
    assert_eq!(workspace.text("../s.log").matches("initialize\n").count(), 1, "a reload keeps an unchanged server");
}

#[test]
fn slow_and_broken_servers_hold_nothing_up() {
    if !have(&["python3"]) {
        return;
    }
    let workspace = Workspace::with(&[("a.txt", "text\n")]);
    let servers = json!({
        "slow": scripted(&workspace, "slow", json!({"wait_for": "go"})),
        "good": scripted(&workspace, "good", json!({})),
        "absent": {"command": "no-such-program"},
        "quits": {"command": "sh", "args": ["-c", "echo no licence >&2; exit 3"]},
        "blank": {},
    });
    let file = config_file(&workspace, json!({"mcp_servers": servers, "command_timeout": 200}));
    let mut client = workspace.serve(&["--config", &file, "--exec"]);
    client.ok("good__echo", json!({}));
    let names = client.tool_names();
    assert!(names.contains(&"good__echo".to_owned()) && !names.contains(&"slow__echo".to_owned()));
    client.ok("read_file", json!({"path": "a.txt"}));
    for (tool, cause) in
        [("absent__x", "no-such-program"), ("quits__x", "code 3 after printing: no licence"), ("blank__x", "`url`")]
    {
        assert_contains(&client.fails(Unavailable, tool, json!({})), cause);
    }
    workspace.write("go", "");
    eventually("the slow server is listed", || client.tool_names().contains(&"slow__echo".to_owned()));
}

#[test]
fn a_server_that_never_answers_is_ended() {
    let workspace = Workspace::new();
    let mute = json!({"command": "sh", "args": ["-c", "echo $$ > pid; exec sleep 600"]});
    let tools = workspace.tools_with(json!({"mcp_servers": {"mute": mute}, "command_timeout": 4}));
    assert_contains(&tools.fails(Unavailable, "mute__x", json!({})), "no answer in 4 s");
    eventually("it is gone", || is_gone(pid(&workspace.text("pid"))));
}

#[test]
fn no_server_outlives_its_owner_or_its_settings() {
    if !have(&["python3"]) {
        return;
    }
    let workspace = Workspace::new();
    let servers = json!({"s": scripted(&workspace, "s", json!({}))});
    let mut client =
        workspace.serve(&["--exec", "--config", &config_file(&workspace, json!({"mcp_servers": servers}))]);
    let processes = family(&client.ok("s__echo", json!({"do": "fork"})));
    assert!(!processes.iter().copied().any(is_gone));
    client.signal(Signal::Kill);
    eventually("they have gone with the owner", || processes.iter().copied().all(is_gone));

    let same = workspace.settings().exec(true).set("mcp_servers", servers);
    for next in [workspace.settings().exec(true), same.clone().exec(false), same.set("disabled_tools", json!(["s"]))] {
        let tools = mounted(&workspace, json!({}));
        let processes = family(&tools.ok("s__echo", json!({"do": "fork"})));
        tools.toolbox.reload(&next).unwrap();
        eventually("they have gone with the settings", || processes.iter().copied().all(is_gone));
    }
}

#[test]
fn a_call_that_waits_for_its_server_outlasts_a_reload() {
    if !have(&["python3"]) {
        return;
    }
    let workspace = Workspace::new();
    let servers = json!({"s": scripted(&workspace, "s", json!({"wait_for": "go"}))});
    let tools = workspace.tools_with(json!({"mcp_servers": servers}));
    let text = tools.runtime.block_on(async {
        let mut call = std::pin::pin!(tools.toolbox.call("s__echo", json!({"a": 1})));
        assert!(tokio::time::timeout(Duration::from_millis(50), &mut call).await.is_err());
        tools.toolbox.reload(&workspace.settings().exec(true).set("mcp_servers", servers)).unwrap();
        workspace.write("go", "");
        call.await.unwrap().text().to_owned()
    });
    assert_eq!(got(&text), json!({"a": 1}));
}

#[test]
fn another_source_that_fails_does_not_hide_its_tools() {
    if !have(&["python3"]) {
        return;
    }
    let workspace = Workspace::new();
    let servers = json!({"my.wiki": scripted(&workspace, "s", json!({}))});
    let tools = workspace.tools_with(json!({"mcp_servers": servers, "authored_tools": true, "tools_version": 9}));
    assert_eq!(got(&tools.ok("my_wiki__echo", json!({"a": 1}))), json!({"a": 1}));
}
