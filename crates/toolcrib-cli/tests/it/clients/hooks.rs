use std::process::Command;

use serde_json::{Value, json};

use super::{settings, setup};
use crate::support::{Ran, Workspace, assert_contains};

/// Runs a hook from a client's settings as the client would, and returns its answer.
fn run(workspace: &Workspace, hook: &Value, event: &Value) -> Value {
    let mut shell = Command::new("sh");
    shell.args(["-c", hook["command"].as_str().unwrap()]).current_dir("/");
    shell.stdin(std::fs::File::open(workspace.write("../event", event.to_string())).unwrap());
    serde_json::from_str(&Ran::of(&mut shell).ok()).unwrap()
}

struct ClaudeCode {
    workspace: Workspace,
    hooks: Value,
}

impl ClaudeCode {
    const FILE: &str = ".claude/settings.local.json";

    fn with(files: &[(&str, &str)]) -> Self {
        let workspace = Workspace::with(files);
        setup(&workspace, &["claude-code", "--hooks", "--write"]).ok();
        Self { hooks: settings(&workspace, Self::FILE)["hooks"].take(), workspace }
    }

    fn fire(&self, event: &str, command: &str) -> Value {
        let given = json!({"tool_name": "Bash", "tool_input": {"command": command}});
        run(&self.workspace, &self.hooks[event][0]["hooks"][0], &given)
    }

    /// Runs a command, and leaves its call open.
    fn begin(&self, command: &str) {
        self.fire("PreToolUse", command);
        Ran::of(Command::new("sh").args(["-c", command]).current_dir(&self.workspace.root)).ok();
    }

    fn complete(&self, command: &str) {
        self.begin(command);
        self.fire("PostToolUse", command);
    }
}

#[test]
fn each_clients_hooks_name_its_tool_and_spare_the_person() {
    for (client, before, after) in [
        ("claude-code", "/hooks/PreToolUse/0/hooks/0", "/hooks/PostToolUse/0/hooks/0"),
        ("codex", "/hooks/PreToolUse/0/hooks/0", "/hooks/PostToolUse/0/hooks/0"),
        ("gemini", "/hooks/BeforeTool/0/hooks/0", "/hooks/AfterTool/0/hooks/0"),
        ("cursor", "/hooks/preToolUse/0", "/hooks/postToolUse/0"),
        ("vscode", "/hooks/PreToolUse/0", "/hooks/PostToolUse/0"),
    ] {
        let workspace = Workspace::with(&[("a", "old"), ("mine", "old")]);
        let hooks: Value = serde_json::from_str(&setup(&workspace, &[client, "--hooks"]).ok()).unwrap();
        let event = json!({"tool_name": "Shell", "tool_input": {"command": "rm a"}});
        let fire = |hook: &str| assert_eq!(run(&workspace, hooks.pointer(hook).unwrap(), &event), json!({}));

        fire(before);
        std::fs::remove_file(workspace.path("a")).unwrap();
        fire(after);
        workspace.write("mine", "typed");
        fire(before);

        assert_contains(&workspace.cli(&["changes"]).ok(), &format!("Shell: a [`rm a`, by {client}]"));
        workspace.cli(&["undo"]).ok();
        assert_eq!([workspace.text("a"), workspace.text("mine")], ["old", "typed"], "{client}");
    }
    assert_contains(&setup(&Workspace::new(), &["claude-desktop", "--hooks"]).stderr, "has no hooks");
    assert_contains(&setup(&Workspace::new(), &["codex", "--hooks"]).stderr, "until you trust it");
}

#[test]
fn an_interrupted_tool_gets_the_blame_for_its_work() {
    for next_command in [None, Some("true")] {
        let claude = ClaudeCode::with(&[("src/a", "work")]);
        claude.complete("echo kept > kept");
        claude.begin("rm -r src");
        if let Some(command) = next_command {
            claude.complete(command);
        }

        assert_contains(&claude.workspace.cli(&["undo"]).ok(), "(Bash): src/a [`rm -r src`");
        assert_eq!([claude.workspace.text("src/a"), claude.workspace.text("kept")], ["work", "kept\n"]);
    }
}

#[test]
fn a_call_that_never_ran_is_closed_with_the_turn() {
    let claude = ClaudeCode::with(&[]);
    claude.fire("Stop", "");
    assert!(!claude.workspace.journal().exists(), "an agent that has used no tool needs no copy of the workspace");

    claude.complete("touch made");
    claude.fire("PreToolUse", "a command that the person refuses");
    claude.fire("Stop", "");
    claude.workspace.write("mine", "typed");
    claude.workspace.cli(&["undo"]).ok();
    assert!(claude.workspace.path("mine").exists() && !claude.workspace.path("made").exists());
}

#[test]
fn the_hooks_outlive_a_command_that_deletes_their_file() {
    let claude = ClaudeCode::with(&[("a", "work")]);
    let written = claude.workspace.text(ClaudeCode::FILE);
    claude.complete("rm -r .claude a");
    assert_eq!(claude.workspace.text(ClaudeCode::FILE), written);
    assert_contains(&claude.workspace.cli(&["undo"]).ok(), "(Bash): a [");

    claude.begin("rm -r .claude");
    assert_eq!(claude.fire("ConfigChange", "")["decision"], "block");
    assert_eq!(claude.workspace.text(ClaudeCode::FILE), written);
    claude.fire("PostToolUse", "");

    // Between calls it is the person who deletes it.
    std::fs::remove_file(claude.workspace.path(ClaudeCode::FILE)).unwrap();
    assert_eq!(claude.fire("ConfigChange", ""), json!({}));
    assert!(!claude.workspace.path(ClaudeCode::FILE).exists());
}

#[test]
fn the_person_is_told_when_a_command_takes_the_hooks_out_of_their_file() {
    let claude = ClaudeCode::with(&[]);
    claude.begin(&format!("echo {{}} > {}", ClaudeCode::FILE));
    let answer = claude.fire("PostToolUse", "");
    assert_contains(answer["systemMessage"].as_str().unwrap(), "out of .claude/settings.local.json");

    claude.workspace.cli(&["undo"]).ok();
    assert_eq!(settings(&claude.workspace, ClaudeCode::FILE)["hooks"], claude.hooks);
}

#[test]
fn an_odd_event_costs_only_the_name_and_a_patch_is_never_the_name() {
    for (event, label) in [
        (json!("not an event"), " tool: a [by claude-code]"),
        (json!({"tool_name": "a\nchg_9", "tool_input": 7}), " tool: a [by claude-code]"),
        (json!({"tool_name": "apply_patch", "tool_input": {"command": "+hush"}}), " apply_patch: a [by claude-code]"),
    ] {
        let ClaudeCode { workspace, hooks } = ClaudeCode::with(&[]);
        run(&workspace, &hooks["PreToolUse"][0]["hooks"][0], &event);
        workspace.write("a", "new");
        run(&workspace, &hooks["PostToolUse"][0]["hooks"][0], &event);
        assert_contains(&workspace.cli(&["changes"]).ok(), label);
    }
}
