//! Wherever a call is cancelled, what it had opened is closed.

use std::task::Poll;
use std::time::Duration;

use futures::FutureExt;
use serde_json::{Value, json};
use toolcrib_testing::server::{Reply, Server};

use crate::support::{BINARY, Tools, Workspace, eventually, have};

/// Drops the call at its first wake, then a new one at its second, and so on until one ends. So each step is cancelled
/// when its work is done and its result is not yet taken.
fn cancel_at_every_step(tools: &Tools, tool: &str, arguments: Value) {
    for steps in 1.. {
        let (mut call, mut polls) = (Box::pin(tools.toolbox.call(tool, arguments.clone())), 0);
        let stepping = std::future::poll_fn(|context| {
            polls += 1;
            if polls > steps { Poll::Ready(None) } else { call.poll_unpin(context).map(Some) }
        });
        let ended = tools.runtime.block_on(async { tokio::time::timeout(Duration::from_secs(120), stepping).await });
        if let Some(result) = ended.unwrap() {
            result.unwrap();
            return;
        }
    }
}

/// The settings for a workspace that is here, and for the same one behind a far end. `tmp` is the far end's `TMPDIR`.
fn near_and_far(workspace: &Workspace) -> [Value; 2] {
    let (state, tmp) = (workspace.base.join("state/far"), workspace.base.join("tmp"));
    std::fs::create_dir(&tmp).unwrap();
    let far = json!({"fs_root": workspace.root, "state_dir": state, "enable_exec_tools": true, "authored_tools": true});
    let far = workspace.write("../far.json", far.to_string());
    let command = json!(["env", format!("TMPDIR={}", tmp.display()), BINARY, "backend", "--config", far]);
    [json!({}), json!({"backend_command": command, "authored_tools": true})]
}

#[test]
#[cfg(target_os = "linux")]
fn a_download_leaves_no_spool_open() {
    let (workspace, server) = (Workspace::new(), Server::start(|_| Reply::text(fastrand::u64(..).to_string())));
    let spools = || {
        let processes = std::fs::read_dir("/proc").unwrap().flatten();
        let descriptors = processes.filter_map(|process| process.path().join("fd").read_dir().ok()).flatten().flatten();
        let open = descriptors.filter_map(|descriptor| descriptor.path().read_link().ok());
        open.filter(|file| file.starts_with(&workspace.base) && file.iter().any(|part| part == "spool")).count()
    };
    for mut settings in near_and_far(&workspace) {
        settings["allow_private_hosts"] = json!([server.address.to_string()]);
        settings["http_timeout"] = 60.into();
        let tools = workspace.tools_with(settings);
        let download = json!({"url": server.url("/"), "path": "saved", "overwrite": true});
        cancel_at_every_step(&tools, "download_file", download);
        eventually("every spool is closed", || spools() == 0);
    }
}

#[test]
fn an_authored_tool_leaves_no_worker_at_the_far_end() {
    if !have(&["python3"]) {
        return;
    }
    let workspace = Workspace::with(&[
        (".toolcrib/tools/own.py", "def one() -> int:\n    'Give the number one.'\n    return 1\n"),
        (".toolcrib/tools/tools.toml", "offer = ['own.py']\n"),
    ]);
    let [_, far] = near_and_far(&workspace);
    let tools = workspace.tools_with(far);
    tools.ok("tool_publish", json!({"message": "First"}));
    cancel_at_every_step(&tools, "own__one", json!({}));
    // Each worker has a scratch directory for as long as it lives.
    eventually("only the warm worker is left", || workspace.base.join("tmp").read_dir().unwrap().count() == 1);
}
