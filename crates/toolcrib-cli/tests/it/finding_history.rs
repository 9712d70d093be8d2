//! A person's commands find the history from a subdirectory, and after the project was renamed or moved. They say
//! whose each change is, and what the person can type next.

use std::fs;

use serde_json::json;

use crate::support::{Ran, Workspace, assert_contains};

/// Runs the command line in `directory`, which is relative to the directory that holds the root.
fn cli_in(workspace: &Workspace, directory: &str, arguments: &[&str]) -> Ran {
    Ran::of(workspace.command(arguments).current_dir(workspace.base.join(directory)))
}

fn after_a_removal() -> Workspace {
    let workspace = Workspace::with(&[("a", "top"), ("src/a", "inner"), ("src/deep/kept", "")]);
    workspace.cli(&["call", "shell", "--exec", "--set", "shell=host", "command=rm a src/a; exit 3"]);
    workspace
}

#[test]
fn from_a_subdirectory_a_path_starts_where_the_person_stands() {
    let workspace = after_a_removal();
    let listed = cli_in(&workspace, "root/src/deep", &["changes"]);
    assert_contains(&listed.stderr, &format!("In {}:", workspace.root.display()));
    assert_contains(&listed.ok(), "shell: a, src/a");

    cli_in(&workspace, "root/src", &["undo", "--path", "a"]).ok();
    assert!(workspace.path("src/a").exists() && !workspace.path("a").exists());
    cli_in(&workspace, "root/src/deep", &["undo", "chg_1", "--path", "../../a"]).ok();
    assert_eq!(workspace.text("a"), "top");
}

#[test]
fn a_root_that_is_named_is_taken_as_it_is() {
    let workspace = after_a_removal();
    assert_eq!(cli_in(&workspace, "root/src", &["changes", "--root", "."]).ok(), "No changes yet.\n");
    cli_in(&workspace, "root/src", &["undo", "--root", "..", "--path", "a"]).ok();
    assert!(workspace.path("a").exists() && !workspace.path("src/a").exists());
}

#[test]
fn a_renamed_project_keeps_its_history_and_a_copy_has_none() {
    let workspace = after_a_removal();
    fs::rename(&workspace.root, workspace.base.join("renamed")).unwrap();
    assert!(
        Ran::of(std::process::Command::new("cp").args(["-a", "renamed", "root"]).current_dir(&workspace.base))
            .ok()
            .is_empty()
    );

    assert_eq!(cli_in(&workspace, "root", &["changes"]).ok(), "No changes yet.\n");
    assert_contains(&cli_in(&workspace, "root", &["prune"]).ok(), "No state is left");
    assert_contains(&cli_in(&workspace, "renamed", &["call", "list_changes"]).ok(), "shell: a, src/a");
    cli_in(&workspace, "renamed/src", &["undo"]).ok();
    assert_eq!(workspace.text("../renamed/src/a"), "inner");
}

#[test]
fn a_project_that_was_moved_by_copying_is_told_how_to_adopt_its_history() {
    let workspace = after_a_removal();
    workspace.write("../disk/root/src/deep/kept", "");
    let old = workspace.root.to_str().unwrap();
    assert_contains(&cli_in(&workspace, "disk/root", &["adopt", old]).stderr, "still exists");

    fs::remove_dir_all(&workspace.root).unwrap();
    assert_contains(&cli_in(&workspace, "disk/root", &["undo"]).stderr, &format!("toolcrib adopt {old}"));
    cli_in(&workspace, "disk/root", &["adopt", "../../root"]).ok();
    cli_in(&workspace, "disk/root", &["undo", "chg_1"]).ok();
    assert_eq!(fs::read_to_string(workspace.base.join("disk/root/a")).unwrap(), "top");
    assert_contains(&cli_in(&workspace, "disk/root", &["adopt", old]).stderr, "a history of its own");
}

#[test]
fn a_person_sees_the_command_and_is_told_what_to_type() {
    let workspace = after_a_removal();
    assert_contains(&workspace.cli(&["changes"]).ok(), "[`rm a src/a; exit 3`, exit 3");
    workspace.cli(&["call", "write_file", "--exec", "path=a", "content=later"]).ok();
    assert_contains(&workspace.cli(&["undo", "chg_1"]).stderr, "toolcrib undo --since chg_1");
    assert_contains(&workspace.cli(&["undo", "chg_9"]).stderr, "`toolcrib changes` lists them");
    assert_contains(&workspace.cli(&["undo", "--since", "chg_1"]).ok(), "an ended session, at 2");

    let mut agent = workspace.serve(&["--exec"]);
    agent.ok("write_file", json!({"path": "theirs", "content": ""}));
    assert_contains(&workspace.cli(&["undo"]).stderr, "toolcrib undo chg_4");
    assert_contains(&workspace.cli(&["undo", "chg_4"]).ok(), "another running session, at 2");
}
