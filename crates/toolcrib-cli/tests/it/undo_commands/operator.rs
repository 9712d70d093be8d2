//! A person's own commands.

use super::by_hand;
use crate::support::{Workspace, assert_contains};

#[test]
fn a_person_takes_checkpoints_reads_them_and_undoes_them_without_exec() {
    let workspace = Workspace::with(&[("a", "old\n")]);
    assert_eq!(workspace.cli(&["checkpoint"]).ok(), "");
    workspace.write("a", "new \x1b[2J\n");
    assert_eq!(workspace.cli(&["checkpoint"]).ok(), "chg_1\n");
    assert_eq!(workspace.cli(&["checkpoint"]).ok(), "");
    assert_contains(&workspace.cli(&["changes"]).ok(), "checkpoint: a");
    let diff = workspace.cli(&["changes", "chg_1"]).ok();
    assert_contains(&diff, "-old\n+new");
    assert!(!diff.contains('\x1b'), "a file's text must not steer the terminal");
    assert_contains(&workspace.cli(&["undo", "--dry-run"]).ok(), "Would undo chg_1");
    assert_contains(&workspace.cli(&["undo"]).ok(), "Undid chg_1");
    assert_eq!(workspace.text("a"), "old\n");
    let refused = workspace.cli(&["undo", "chg_7"]);
    assert_eq!(refused.code, Some(1));
    assert_contains(&refused.stderr, "there is no change `chg_7`");
}

#[test]
fn prune_removes_only_the_state_of_a_root_that_is_gone() {
    let workspace = Workspace::with(&[("a", "kept"), ("../gone/b", "b")]);
    workspace.cli(&["checkpoint"]).ok();
    workspace.cli(&["checkpoint", "--root", "../gone"]).ok();
    by_hand(&workspace, "rm -r ../gone");
    let roots = || by_hand(&workspace, "ls ../state/toolcrib/roots | cut -d- -f1");
    assert_contains(&workspace.cli(&["prune"]).ok(), "Would remove");
    assert_eq!(roots(), "gone\nroot\n");
    assert_contains(&workspace.cli(&["prune", "--yes"]).ok(), "/gone");
    assert_eq!(roots(), "root\n");
}
