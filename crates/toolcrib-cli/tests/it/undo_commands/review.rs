//! The arguments of `list_changes` and `undo`.

use serde_json::json;
use toolcrib::ErrorCode::{Conflict, NotFound};

use super::{shell, with_shell};
use crate::support::{Tools, Workspace, assert_contains};

/// `chg_1` by a file tool, `chg_2` by a command, `chg_3` by a person and `chg_4` by a command.
fn history() -> (Workspace, Tools) {
    let workspace = Workspace::with(&[("a", "a0\n"), ("b", "b0\n"), ("c", "c0\n"), ("mine", "m0\n")]);
    let tools = with_shell(&workspace, json!({}));
    tools.ok("write_file", json!({"path": "c", "content": "c1\n"}));
    shell(&tools, "echo a1 > a; echo b1 > b");
    workspace.write("mine", "m1\n");
    shell(&tools, "echo a2 > a");
    (workspace, tools)
}

fn contents(workspace: &Workspace) -> String {
    ["a", "b", "c", "mine"].map(|name| workspace.text(name).trim().to_owned()).join(" ")
}

#[test]
fn changes_are_listed_and_shown_as_diffs() {
    let (_workspace, tools) = history();
    assert_contains(&tools.ok("list_changes", json!({})), "outside: mine");
    let one = tools.ok("list_changes", json!({"id": "chg_4", "diff": true}));
    assert_contains(&one, "-a1\n+a2");
    assert!(!one.contains("b1"), "{one}");
    let all = tools.ok("list_changes", json!({"since": "chg_2", "diff": true}));
    assert_contains(&all, "-a0\n+a2");
    assert_contains(&all, "-b0\n+b1");
    tools.fails(NotFound, "list_changes", json!({"id": "chg_9"}));
}

#[test]
fn since_spares_the_person_and_is_one_change() {
    let (workspace, tools) = history();
    assert_contains(&tools.ok("undo", json!({"since": "chg_1", "dry_run": true})), "-a2\n+a0");
    assert_eq!(contents(&workspace), "a2 b1 c1 m1");
    assert_contains(&tools.ok("undo", json!({"since": "chg_1"})), "chg_5");
    assert_eq!(contents(&workspace), "a0 b0 c0 m1");
    tools.ok("undo", json!({"id": "chg_5"}));
    assert_eq!(contents(&workspace), "a2 b1 c1 m1");
}

#[test]
fn a_conflict_names_the_change_in_the_way_and_a_path_goes_round_it() {
    let (workspace, tools) = history();
    assert_contains(&tools.fails(Conflict, "undo", json!({"id": "chg_2"})), "in chg_4 (shell)");
    tools.ok("undo", json!({"id": "chg_2", "path": "b"}));
    workspace.write("a", "typed\n");
    assert_contains(&tools.fails(Conflict, "undo", json!({"id": "chg_4"})), "(outside");
    assert_eq!(contents(&workspace), "typed b0 c1 m1");
}

#[test]
fn undo_without_arguments_walks_back_through_commands_and_file_tools_and_spares_the_person() {
    let (workspace, tools) = history();
    for (id, expected) in [("chg_4", "a1 b1 c1 m1"), ("chg_2", "a0 b0 c1 m1"), ("chg_1", "a0 b0 c0 m1")] {
        assert_contains(&tools.ok("undo", json!({})), &format!("Undid {id}"));
        assert_eq!(contents(&workspace), expected);
    }
    tools.fails(NotFound, "undo", json!({}));
}
