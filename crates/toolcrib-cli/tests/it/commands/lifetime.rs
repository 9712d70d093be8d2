//! No process outlives its owner.

use std::time::Duration;

use serde_json::json;
use toolcrib::ErrorCode::Timeout;

use super::{Sleeper, unconfined};
use crate::support::{Ran, Signal, Workspace, assert_contains, eventually};

/// macOS has no `setsid` command.
const OWN_SESSION: &str = "perl -MPOSIX -e 'setsid; exec @ARGV'";

/// Starts a program as far out of reach as still gets it ended: without a subreaper, that is a group of its own.
fn detached() -> &'static str {
    let has_subreaper = cfg!(target_os = "linux") && std::env::var_os("TOOLCRIB_TEST_AS_MACOS").is_none();
    if has_subreaper { "setsid" } else { "perl -e 'setpgrp; exec @ARGV'" }
}

#[test]
fn a_call_ends_with_its_program_and_leaves_nothing() {
    let (workspace, sleep) = (Workspace::new(), Sleeper::new());
    let tools = unconfined(&workspace);
    for start in ["", detached(), &format!("trap '' TERM; {}", detached())] {
        let printed = tools.ok("shell", json!({"command": format!("{start} {sleep} & sleep 0.2; echo ok")}));
        let note =
            "processes that it left running were ended; to keep one running, pass `background` and leave out the &";
        assert_eq!(printed, format!("exit code 0\nstdout:\nok\n[{note}]"));
        assert_eq!(sleep.running(), 0);
    }
}

#[test]
fn a_timeout_gives_the_output_so_far_and_leaves_nothing() {
    let (workspace, sleep) = (Workspace::new(), Sleeper::new());
    let command = format!("echo hi; trap '' TERM; {OWN_SESSION} {sleep} & {sleep}");
    let message = unconfined(&workspace).fails(Timeout, "shell", json!({"command": command, "timeout": 2}));
    assert_contains(&message, "stdout:\nhi");
    assert_eq!(sleep.running(), 0);
}

#[test]
fn a_cancelled_call_and_a_dropped_toolbox_leave_nothing() {
    let (workspace, sleep) = (Workspace::new(), Sleeper::new());
    let tools = unconfined(&workspace);
    let line = format!("{OWN_SESSION} {sleep} & {sleep}");
    tools.runtime.block_on(async {
        let started = async {
            while sleep.running() < 2 {
                tokio::time::sleep(Duration::from_millis(10)).await;
            }
        };
        tokio::select! {
            result = tools.toolbox.call("shell", json!({"command": line})) => panic!("{result:?}"),
            () = started => {}
        }
    });
    eventually("the cancelled call's processes end", || sleep.running() == 0);

    tools.ok("process_start", json!({"command": "sh", "args": ["-c", line]}));
    eventually("both start", || sleep.running() == 2);
    drop(tools.toolbox);
    eventually("the dropped toolbox's processes end", || sleep.running() == 0);
}

#[test]
fn a_clients_cancellation_ends_the_command_and_the_server_carries_on() {
    let (workspace, sleep) = (Workspace::new(), Sleeper::new());
    let mut client = workspace.serve(&["--exec", "--set", "shell=host"]);
    let call =
        client.send_call("shell", json!({"command": format!("({} {sleep} &); {sleep}", detached()), "timeout": 300}));
    eventually("both start", || sleep.running() == 2);
    client.notify("notifications/cancelled", json!({"requestId": call}));
    eventually("both end", || sleep.running() == 0);
    assert_contains(&client.ok("shell", json!({"command": "echo next"})), "next");
}

#[test]
fn the_servers_end_leaves_nothing() {
    for signal in [Some(Signal::Kill), Some(Signal::Terminate), None] {
        let (workspace, sleep) = (Workspace::new(), Sleeper::new());
        let mut client = workspace.serve(&["--exec", "--allow-command", "sh"]);
        let mut call = json!({"command": "sh", "args": ["-c", format!("({} {sleep} &); {sleep}", detached())]});
        client.ok("process_start", call.clone());
        // Longer than the wait below, or the time limit would do the work.
        call["timeout"] = 300.into();
        client.send_call("bash", call);
        eventually("all start", || sleep.running() == 4);
        match signal {
            Some(signal) => client.signal(signal),
            None => client.close_stdin(),
        }
        eventually("all end", || sleep.running() == 0);
    }
}

#[test]
fn a_wrong_worker_program_is_named() {
    let workspace = Workspace::new();
    let flags = ["call", "bash", "command=echo", "--exec", "--allow-command=echo", "--set=worker_program=/bin/false"];
    assert_contains(&Ran::of(&mut workspace.command(&flags)).stderr, "`worker_program`");
}
