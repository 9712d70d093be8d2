//! Merges and updates that are taken back. What was undone must count as unmerged, and must never be lost.

use super::{Form, Project, numbered};
use crate::support::assert_contains;

/// Both sides have edited `f`, far apart, and the fork has edited `g` too.
fn edited_on_both_sides() -> Project {
    let project = Project::new(Form::Overlay, &[("f", &numbered(20)), ("g", "g\n")]);
    project.fork("one");
    project.in_fork("one", "sed -i 's/^line 2$/fork/' f; echo fork >> g");
    project.in_parent("sed -i 's/^line 19$/parent/' f");
    project
}

fn with_both_edits() -> String {
    numbered(20).replace("line 2\n", "fork\n").replace("line 19", "parent")
}

#[test]
fn a_path_that_is_taken_out_of_a_merge_is_unmerged_again() {
    let project = edited_on_both_sides();
    project.ok("fork merge one");
    project.ok("undo chg_1 --path f");
    assert_contains(&project.fails("fork drop one"), "1 file that was not merged: f.");

    // The rest of the merge stands, so the parent's later edit of it is no conflict.
    project.in_parent("echo later > g");
    project.ok("fork merge one");
    assert_eq!((project.text("f"), project.text("g")), (with_both_edits(), "later\n".into()));
}

#[test]
fn a_path_that_is_taken_out_of_an_update_does_not_take_the_parents_edit_away() {
    let project = edited_on_both_sides();
    project.ok("fork update one");
    project.ok("undo chg_1 --path f --fork one");
    project.ok("fork merge one");
    assert_eq!(project.text("f"), with_both_edits());
}

#[test]
fn a_merge_that_is_undone_after_an_update_is_unmerged_again() {
    let project = edited_on_both_sides();
    project.ok("fork merge one");
    project.ok("fork update one");
    project.ok("undo chg_1");
    assert_contains(&project.fails("fork drop one"), "not merged: f, g.");
    project.ok("fork merge one");
    assert_eq!(project.text("f"), with_both_edits());
}

#[test]
fn an_update_after_an_undone_merge_still_settles_a_conflict() {
    let project = edited_on_both_sides();
    project.ok("fork merge one");
    project.ok("undo");
    project.in_parent("echo parent >> g");
    project.ok("fork update one");
    project.in_fork("one", "echo resolved > g");
    project.ok("fork merge one");
    assert_eq!((project.text("f"), project.text("g")), (with_both_edits(), "resolved\n".into()));
}

#[test]
fn an_undone_merge_stays_undone_when_the_history_has_forgotten_it() {
    for (undos, is_merged) in [(&["undo"][..], false), (&["undo", "undo chg_2"], true)] {
        let project = edited_on_both_sides();
        project.ok("fork merge one");
        for undo in undos {
            project.ok(undo);
        }
        for number in 0..20 {
            project.ok(&format!("call write_file --exec --set=max_undo_bytes=32k path=new{number} content=x"));
        }
        assert_contains(&project.fails("undo chg_3"), "chg_3");
        assert!(!project.ok("changes").contains("undo"));

        project.in_parent("echo later > g");
        assert_eq!(project.run("fork drop one").code == Some(0), is_merged, "after {undos:?}");
    }
}

#[test]
fn undone_work_is_unmerged_again_wherever_its_file_has_moved() {
    // Each case: what the parent does before the merge, and the commands that follow the merge.
    let cases: [(&str, &[&str]); 3] = [
        ("mv f moved", &["undo chg_1 --path moved"]),
        ("mv f moved", &["fork update one", "undo chg_1"]),
        ("true", &["call move_file --exec source=f destination=moved", "fork update one", "undo --since chg_1"]),
    ];
    for (before, commands) in cases {
        let project = edited_on_both_sides();
        project.in_parent(before);
        project.ok("fork merge one");
        for command in commands {
            project.ok(command);
        }
        assert_eq!(project.in_parent("cat f moved 2>&1 | grep -c ^fork || true"), "0\n");
        assert_contains(&project.fails("fork drop one"), "not merged");

        project.ok("fork update one");
        assert_eq!(project.in_fork("one", "grep -c ^fork moved"), "1\n", "after {commands:?}");
    }
}

#[test]
fn an_edit_that_followed_a_move_into_the_fork_and_was_undone_there_stays_in_the_parent() {
    let project = edited_on_both_sides();
    project.in_fork("one", "mv f moved");
    project.ok("fork update one");
    project.ok("undo chg_1 --path moved --fork one");
    project.ok("fork merge one");
    assert_eq!(project.text("moved"), with_both_edits());
}
