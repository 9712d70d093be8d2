//! No cut, stored output or printed setting shows a key or a part of one.

use serde_json::json;
use toolcrib::ErrorCode::Timeout;

use crate::support::{Workspace, assert_contains};

const KEY: &str = "QZXJ1QZXJ2QZXJ3QZXJ4QZXJ5QZXJ6";

fn assert_hidden(text: &str, case: &str) {
    assert!(!text.contains("QZXJ"), "{case}: {text}");
}

#[test]
fn a_key_is_hidden_wherever_a_cut_falls() {
    let workspace = Workspace::new();
    let settings =
        json!({"brave_api_key": KEY, "max_line_length": 100, "max_output_tokens": 60, "allowed_commands": ["cat"]});
    let tools = workspace.tools_with(settings);
    for offset in (60..260).step_by(7) {
        workspace.write("f", format!("find {}{KEY} {}\n", "a ".repeat(offset / 2), "b ".repeat(200)));
        let calls = [
            ("read_file", json!({"path": "f"})),
            ("grep_files", json!({"pattern": "find"})),
            ("bash", json!({"command": "cat f f"})),
        ];
        for (tool, arguments) in calls {
            let output = tools.call(tool, arguments).unwrap();
            assert_hidden(&format!("{} {}", output.text(), output.data().unwrap()), &format!("{tool} at {offset}"));
        }
    }
    let mut places = vec![workspace.base.join("state")];
    while let Some(path) = places.pop() {
        match path.read_dir() {
            // Undo's copies of the workspace's own files must be exact, key and all.
            Ok(_) if path == workspace.journal().join("objects") => {}
            Ok(entries) => places.extend(entries.map(|entry| entry.unwrap().path())),
            Err(_) => assert_hidden(&String::from_utf8_lossy(&std::fs::read(&path).unwrap()), "stored"),
        }
    }
}

#[test]
fn config_prints_no_password_in_any_url() {
    let workspace = Workspace::new();
    let names = toolcrib_core::config::key_schema()["properties"].as_object().unwrap().keys();
    let urls: Vec<&String> = names.filter(|name| name.ends_with("_url") || *name == "http_proxy").collect();
    assert!(urls.len() > 5, "{urls:?}");
    for name in urls {
        let printed = workspace.cli(&["config", "--set", &format!("{name}=http://me:QZXJ@127.0.0.1:1")]).ok();
        assert_contains(&printed, "<hidden>");
        assert_hidden(&printed, name);
    }
}

#[test]
fn a_key_is_hidden_when_two_polls_or_a_timeout_split_it() {
    let workspace = Workspace::with(&[("head", &format!("a {}", &KEY[..12]))]);
    let tools = workspace.tools_with(json!({"brave_api_key": KEY, "allowed_commands": ["cat"], "shell": "host"}));
    tools.ok("process_start", json!({"command": "cat"}));
    for (piece, shown) in [(format!("a {}", &KEY[..12]), "a <hidden>"), (format!("{} b", &KEY[12..]), "<hidden> b")] {
        let output = tools.call("process_input", json!({"id": "proc_1", "text": piece})).unwrap();
        assert_eq!(output.data().unwrap()["stdout"], shown);
        assert_hidden(output.text(), "a poll");
    }
    let stopped = tools.fails(Timeout, "shell", json!({"command": "cat head; cat head >&2; sleep 600", "timeout": 3}));
    assert_contains(&stopped, "stdout:\na <hidden>\nstderr:\na <hidden>");

    let impatient = workspace.tools_with(json!({"brave_api_key": KEY, "shell": "host", "command_timeout": 2}));
    assert_contains(&impatient.ok("shell", json!({"command": "cat head; sleep 600"})), "running\nstdout:\na <hidden>");
}
