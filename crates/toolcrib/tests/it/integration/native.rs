//! Anthropic's and OpenAI's own tools.

use serde_json::{Value, json};
use toolcrib::{BlockingToolbox, Dialect, ToolboxBuilder};
use toolcrib_testing::{Workspace, assert_contains};

fn open(workspace: &Workspace) -> ToolboxBuilder {
    workspace.builder().exec(true).set("shell", "host").set("allowed_commands", json!(["echo"]))
}

fn built(builder: ToolboxBuilder) -> BlockingToolbox {
    builder.build().unwrap().blocking().unwrap()
}

/// The text of each result of one turn.
fn claude(tools: &BlockingToolbox, uses: &[(&str, Value)]) -> Vec<String> {
    let block = |(name, input): &(&str, Value)| json!({"type": "tool_use", "id": name, "name": name, "input": input});
    let reply = json!({"role": "assistant", "content": uses.iter().map(block).collect::<Value>()});
    let messages = tools.answer(Dialect::AnthropicNative, &reply).unwrap();
    let results = messages[0]["content"].as_array().unwrap();
    assert_eq!(results.len(), uses.len());
    let text = |result: &Value| {
        let text = result["content"][0]["text"].as_str().unwrap().to_owned();
        assert_eq!(result["is_error"], text.starts_with("error["));
        text
    };
    results.iter().map(text).collect()
}

fn editor(command: &str, path: &str, mut input: Value) -> (&'static str, Value) {
    (input["command"], input["path"]) = (command.into(), path.into());
    ("str_replace_based_edit_tool", input)
}

fn patch(kind: &str, path: &str, diff: &str) -> Value {
    json!({"type": "apply_patch_call", "call_id": path, "operation": {"type": kind, "path": path, "diff": diff}})
}

#[test]
fn a_providers_tool_is_declared_when_ours_is_offered_and_no_name_is_taken_twice() {
    let workspace = Workspace::new();
    let own = |builder: ToolboxBuilder, dialect| {
        let all = builder.build().unwrap().definitions(dialect);
        let names: std::collections::HashSet<_> = all.iter().map(|it| it.get("name").unwrap_or(&it["type"])).collect();
        assert_eq!(names.len(), all.len());
        all.iter().filter(|tool| tool.get("description").is_none()).cloned().collect::<Value>()
    };
    assert_eq!(
        own(open(&workspace), Dialect::AnthropicNative),
        json!([{"type": "text_editor_20250728", "name": "str_replace_based_edit_tool"}, {"type": "bash_20250124", "name": "bash"}])
    );
    assert_eq!(
        own(open(&workspace), Dialect::OpenAiResponsesNative),
        json!([{"type": "apply_patch"}, {"type": "shell", "environment": {"type": "local"}}])
    );
    assert_eq!(own(workspace.builder(), Dialect::AnthropicNative), json!([]));
}

#[test]
fn the_text_editor_works_in_order_keeps_line_endings_and_is_undone() {
    let workspace = Workspace::with(&[("src/a.txt", "one\r\ntwo\r\nthree")]);
    let (tools, before) = (built(open(&workspace)), workspace.snapshot());
    let results = claude(
        &tools,
        &[
            editor("insert", "src/a.txt", json!({"insert_line": 0, "insert_text": "zero"})),
            editor("insert", "src/a.txt", json!({"insert_line": 4, "new_str": "four\nfive\n"})),
            editor("str_replace", "src/a.txt", json!({"old_str": "two\n"})),
            editor("create", "src/b.txt", json!({"file_text": ""})),
            editor("view", "src/a.txt", json!({"view_range": [4, -1]})),
            editor("view", workspace.path("").to_str().unwrap(), json!({})),
        ],
    );
    assert_eq!(workspace.text("src/a.txt"), "zero\r\none\r\nthree\r\nfour\r\nfive");
    assert_eq!(results[4..], ["4│four\n5│five", "src/\n  a.txt\n  b.txt"]);
    (0..4).for_each(|_| drop(tools.call("undo", json!({})).unwrap()));
    assert_eq!(workspace.snapshot(), before);
}

#[test]
fn the_text_editor_meets_our_guards_and_explains_bad_input() {
    let workspace = Workspace::with(&[("a.txt", "one\n"), (".env", "KEY=1\n")]);
    let before = workspace.snapshot();
    let insert = |path, line| editor("insert", path, json!({"insert_line": line, "insert_text": "x"}));
    for (builder, call, expected) in [
        (open(&workspace), insert("a.txt", 2), "has 1 line"),
        (open(&workspace), insert(".env", 0), "error[path_denied]"),
        (open(&workspace), editor("view", "..", json!({})), "error[path_denied]"),
        (open(&workspace), editor("view", "a.txt", json!({"view_range": [1]})), "`view_range` is"),
        (open(&workspace), editor("create", "a.txt", json!({})), "error[bad_arguments]"),
        (open(&workspace), editor("undo_edit", "a.txt", json!({})), "must be view"),
        (open(&workspace), ("str_replace_based_edit_tool", json!("view")), "must be view"),
        (workspace.builder(), insert("a.txt", 0), "error[exec_disabled]"),
        (open(&workspace).set("tools", json!(["files"])), insert("a.txt", 0), "error[tool_disabled]"),
        (open(&workspace).set("ask", json!(["edit"])), insert("a.txt", 0), "error[refused]"),
    ] {
        assert_contains(&claude(&built(builder), &[call])[0], expected);
    }
    assert_eq!(workspace.snapshot(), before);
}

#[test]
fn anthropics_bash_is_our_shell_and_says_that_it_keeps_no_state() {
    let workspace = Workspace::new();
    let results = claude(
        &built(open(&workspace)),
        &[
            ("bash", json!({"restart": true})),
            ("bash", json!({"command": "cd . && echo a | tr a b"})),
            ("bash", json!({"command": "true && cd ."})),
            ("run_program", json!({"command": "echo c"})),
        ],
    );
    assert_contains(&results[0], "nothing to restart");
    assert_eq!([&results[1], &results[3]], ["exit code 0\nstdout:\nb", "exit code 0\nstdout:\nc"]);
    assert_contains(&results[2], "[each command gets a new shell");
}

#[test]
fn openais_patches_each_reach_only_their_own_file() {
    let workspace = Workspace::with(&[("a.py", "def f():\n    return 1\n"), ("old", ""), ("kept", "")]);
    let items = json!([
        patch("update_file", "a.py", "@@ def f():\n-    return 1\n+    return 2\n"),
        patch("create_file", "new/b.py", "+x = 1\n+\n+y = 2\n"),
        patch("delete_file", "old", ""),
        patch("update_file", "a.py", "@@\n-nowhere\n+x\n"),
        patch("create_file", "c", "+x\n*** Delete File: kept\n"),
        patch("delete_file", "c\n*** Delete File: kept", ""),
        patch("create_file", "../out", "+x\n"),
    ]);
    let outputs = built(open(&workspace)).answer(Dialect::OpenAiResponsesNative, &items).unwrap();
    let statuses: Vec<&Value> = outputs.iter().map(|output| &output["status"]).collect();
    assert_eq!(statuses, ["completed", "completed", "completed", "failed", "failed", "failed", "failed"]);
    assert_eq!([&outputs[1]["type"], &outputs[1]["call_id"]], ["apply_patch_call_output", "new/b.py"]);
    assert_eq!([workspace.text("a.py"), workspace.text("new/b.py")], ["def f():\n    return 2\n", "x = 1\n\ny = 2\n"]);
    assert!(workspace.path("kept").exists() && !workspace.path("old").exists() && !workspace.path("c").exists());
}

#[test]
fn openais_shell_gets_an_outcome_for_each_command() {
    let workspace = Workspace::new();
    let tools = built(open(&workspace).set("blocked_commands", json!(["rm"])).set("max_output_tokens", 200));
    let shell = |action| json!({"type": "shell_call", "call_id": "s", "action": action});
    let mut hosted = shell(json!({"commands": ["touch never"]}));
    hosted["environment"] = json!({"type": "container_reference"});
    let items = json!([
        shell(json!({"commands": ["echo out; echo [err] >&2; exit 3", "rm x", "seq 9999"], "max_output_length": 999})),
        hosted,
        shell(json!({"commands": ["sleep 600"], "timeout_ms": 100})),
        shell(json!({"commands": ["true"], "timeout_ms": 9e9})),
        shell(json!({"commands": ["touch never"]})),
    ]);
    let reply = json!({"output": items, "incomplete_details": {"reason": "max_output_tokens"}});
    let items = tools.answer(Dialect::OpenAiResponsesNative, &reply).unwrap();
    let first = &items[0]["output"];
    assert_eq!(first[0], json!({"stdout": "out\n", "stderr": "[err]\n", "outcome": {"type": "exit", "exit_code": 3}}));
    assert_contains(first[1]["stderr"].as_str().unwrap(), "error[command_denied]");
    assert_contains(first[2]["stdout"].as_str().unwrap(), "[truncated");
    assert_eq!((&items[0]["type"], &items[0]["max_output_length"]), (&json!("shell_call_output"), &json!(999)));
    assert_eq!(items[1]["output"][0]["outcome"], json!({"type": "timeout"}));
    assert_contains(items[2]["output"][0]["stderr"].as_str().unwrap(), "lowered to the maximum");
    assert_contains(items[3]["output"][0]["stderr"].as_str().unwrap(), "ran out of output tokens");
    assert!(!workspace.path("never").exists());
}
