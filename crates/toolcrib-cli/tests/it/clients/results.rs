//! Results and questions fit what clients show of them.

use std::sync::{Arc, Mutex};

use serde_json::json;
use toolcrib::Approval;

use crate::support::{Tools, Workspace, assert_contains};

#[test]
fn a_question_has_what_matters_in_its_first_three_lines() {
    let workspace = Workspace::with(&[("a", "1\n"), ("b", "1\n")]);
    let asked = Arc::new(Mutex::new(String::new()));
    let shown = asked.clone();
    let builder = workspace.builder().exec(true).set("shell", "host").set("ask", ["exec", "grep_files"]);
    let tools = Tools::new(builder.approver(move |question| {
        *shown.lock().unwrap() = question.to_string().lines().take(3).collect::<Vec<_>>().join("\n");
        std::future::ready(Approval::Once)
    }));

    let patch = "--- a/a\n+++ b/a\n@@ -1 +1 @@\n-1\n+2\n--- a/b\n+++ /dev/null\n@@ -1 +0,0 @@\n-1\n";
    for (tool, arguments, expected) in [
        ("write_file", json!({"path": "new/file", "content": "x\n"}), "\ncreate new/file\n"),
        ("apply_patch", json!({"patch": patch}), "\ndelete b; change a\n"),
        ("undo", json!({}), "\nchange a; create b\n"),
        ("shell", json!({"command": "touch c"}), "call?\n$ touch c\n(in the root, with no sandbox)"),
        (
            "shell",
            json!({"command": "touch d\ntouch e"}),
            "follow)\n(a script, in the root, with no sandbox)\n$ touch d",
        ),
        ("grep_files", json!({"pattern": "a long pattern", "path": "new"}), "\n{\"path\": \"new\", "),
    ] {
        tools.ok(tool, arguments);
        assert_contains(&asked.lock().unwrap(), expected);
    }
}

#[test]
fn an_error_comes_once_and_is_short_enough_to_keep_its_end() {
    let workspace = Workspace::new();
    let mut server = workspace.serve(&["--exec", "--set=shell=host"]);
    let result =
        server.call("shell", json!({"command": "seq 20000; echo the-last-$((1))-line; sleep 600", "timeout": 3}));
    assert_eq!(result["_meta"]["toolcrib/code"], "timeout");
    assert!(result.get("structuredContent").is_none());

    let [block] = &result["content"].as_array().unwrap()[..] else { panic!("{result}") };
    let text = block["text"].as_str().unwrap();
    assert!(text.len() < 10_000, "{}", text.len());
    assert_contains(text, "the-last-1-line");
    assert_contains(text, "Next: read_output");
}
