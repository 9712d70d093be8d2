//! Merges in which a side has moved files.

use super::{Form, Project, numbered};
use crate::support::assert_contains;

fn forked(paths: &[&str]) -> Project {
    let text = numbered(9);
    let project = Project::new(Form::Overlay, &paths.iter().map(|path| (*path, &*text)).collect::<Vec<_>>());
    project.fork("one");
    project
}

#[test]
fn an_edit_follows_its_own_file_among_others_that_are_alike() {
    for edit_in_fork in ["true", "sed -i 's/line 1/fork/' deploy/prod/values"] {
        let project = forked(&["env/dev/values", "env/prod/values"]);
        project.in_fork("one", &format!("mv env deploy; {edit_in_fork}"));
        project.in_parent("echo parent >> env/prod/values");
        project.ok("fork merge one");
        assert_eq!(project.in_parent("grep -rl parent ."), "./deploy/prod/values\n");
    }
}

#[test]
fn an_edit_does_not_follow_a_move_that_may_be_another_files() {
    let project = forked(&["a/conf", "b/conf"]);
    project.in_fork("one", "rm -r a; mv b c");
    project.in_parent("echo parent >> a/conf");
    assert_contains(&project.fails("fork merge one"), "a/conf: the fork deleted or moved it");
}

#[test]
fn a_move_conflicts_with_another_move_and_with_a_deletion() {
    for (in_fork, in_parent, kept) in
        [("mv a b", "mv a c", "b\nc\n"), ("mv a b", "rm a", "b\n"), ("rm a", "mv a c", "c\n")]
    {
        let project = forked(&["a"]);
        project.in_fork("one", in_fork);
        project.in_parent(in_parent);
        assert_contains(&project.fails("fork merge one"), "a: one moved it");

        assert_contains(&project.ok("fork update one"), "delete what should go");
        project.ok("fork merge one");
        assert_eq!(project.in_parent("ls"), kept);
    }
}

#[test]
fn the_same_move_on_both_sides_is_no_conflict() {
    let project = forked(&["a"]);
    project.in_fork("one", "mv a b");
    project.in_parent("mv a b");
    project.ok("fork merge one");
    assert_eq!(project.in_parent("ls"), "b\n");
}

#[test]
fn a_move_among_dependencies_that_are_checked_in_is_work() {
    for (ignored, mover) in [("", "mv"), ("node_modules\n", "git mv")] {
        let files = [("package.json", "{}"), ("node_modules/lib/old.js", "kept\n"), (".gitignore", ignored)];
        let project = Project::new(Form::Overlay, &files);
        if !project.init_git() {
            return;
        }
        project.in_parent("git add -f node_modules");
        project.fork("one");
        project.in_fork("one", &format!("cd node_modules/lib; {mover} old.js new.js"));
        project.ok("fork merge one");
        assert_eq!(project.in_parent("cd node_modules/lib; ls; cat new.js"), "new.js\nkept\n");
    }
}
