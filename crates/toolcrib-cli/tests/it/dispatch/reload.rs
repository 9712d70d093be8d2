//! What outlasts a reload.

use serde_json::json;

use crate::support::{McpClient, Signal, Workspace, eventually};

/// Each index has one thread, for as long as it lives.
fn index_threads(client: &McpClient) -> Vec<std::path::PathBuf> {
    let threads = std::fs::read_dir(format!("/proc/{}/task", client.child.id())).unwrap();
    let is_index =
        |thread: &std::path::PathBuf| std::fs::read(thread.join("comm")).is_ok_and(|name| name == b"index\n");
    threads.flatten().map(|thread| thread.path()).filter(is_index).collect()
}

#[test]
fn the_search_index_survives_a_reload_unless_more_is_denied() {
    let workspace = Workspace::with(&[("private", "needle")]);
    (0..2100).for_each(|number| drop(workspace.write(&format!("src/{number}"), "hay")));
    let file = workspace.write("../settings.toml", "");
    let mut command = workspace.command(&["serve", "--config", file.to_str().unwrap()]);
    command.env("TOOLCRIB_LOG", "debug").stderr(std::fs::File::create(workspace.base.join("log")).unwrap());
    let mut client = McpClient::start(&mut command);
    let search_under = |client: &mut McpClient, settings: &str| {
        workspace.write("../settings.toml", settings);
        client.signal(Signal::Hangup);
        client.receive(|message| message["method"] == "notifications/tools/list_changed");
        client.ok("grep_files", json!({"pattern": "needle"})).contains("1:needle")
    };

    client.ok("grep_files", json!({"pattern": "needle"}));
    eventually("the index is built", || workspace.text("../log").contains("refreshed the search index"));
    let built = index_threads(&client);
    assert_eq!(built.len(), 1);
    assert!(search_under(&mut client, "max_lines = 7"));
    assert_eq!(index_threads(&client), built);

    assert!(!search_under(&mut client, "deny_paths = ['private']"));
    eventually("another index is built", || index_threads(&client).iter().any(|thread| !built.contains(thread)));
}
