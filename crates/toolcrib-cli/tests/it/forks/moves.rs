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
    project.in_fork("one", "mv a b; sed s/1/one/ b > lookalike");
    project.in_parent("mv a b");
    project.ok("fork merge one");
    assert_eq!(project.in_parent("ls"), "b\nlookalike\n");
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

#[test]
fn a_stray_tracked_file_makes_no_work_of_a_cache() {
    let project = Project::new(Form::Overlay, &[("pkg/__pycache__/old.pyc", "old"), ("pkg/a.py", "")]);
    if !project.init_git() {
        return;
    }
    project.fork("one");
    project.in_fork("one", "echo fork > pkg/__pycache__/a.pyc; echo 1 > pkg/a.py");
    project.in_parent("echo parent > pkg/__pycache__/a.pyc");
    assert_contains(&project.ok("fork merge one"), "changed 1 file: pkg/a.py");
}

#[test]
fn a_dependency_that_only_the_fork_tracks_is_work_in_both_directions() {
    let project = Project::new(Form::Overlay, &[("package.json", "{}")]);
    if !project.init_git() {
        return;
    }
    project.fork("one");
    project.in_fork("one", "mkdir -p node_modules/y; echo fork > node_modules/y/i.js; git add -A");
    project.ok("fork merge one");
    project.in_parent("echo parent >> node_modules/y/i.js");
    project.ok("fork update one");
    assert_eq!(project.in_fork("one", "cat node_modules/y/i.js"), "fork\nparent\n");
}

#[test]
fn a_move_is_unclear_when_the_contents_and_the_paths_disagree() {
    let text = |replicas: u8| format!("{}replicas: {replicas}\n", numbered(9));
    let project = Project::new(Form::Overlay, &[("svc/api/conf", &text(1)), ("svc/web/conf", &text(2))]);
    project.fork("one");
    project.in_fork("one", "mv svc new; sed -i 's/s: 2/s: 4/' new/web/conf; sed -i 's/s: 1/s: 2/' new/api/conf");
    project.in_parent("sed -i '1i web only' svc/web/conf");
    assert_contains(&project.fails("fork merge one"), "svc/web/conf: the fork deleted or moved it");
}

#[test]
fn edits_follow_a_directory_of_many_long_files_that_are_alike() {
    let project = Project::new(Form::Overlay, &[]);
    project.in_parent("mkdir old; for n in $(seq 120); do { seq 1500; echo file $n; } > old/$n; done");
    project.fork("one");
    project.in_fork("one", "mv old new");
    project.in_parent("for n in $(seq 120); do sed -i \"1i edit $n\" old/$n; done");
    project.ok("fork merge one");
    let ends = project.in_parent("for n in $(seq 120); do sed -n '1p;$p' new/$n; done");
    assert_eq!(ends, (1..=120).map(|n| format!("edit {n}\nfile {n}\n")).collect::<String>());
}

#[test]
fn a_new_file_is_not_left_behind_in_a_renamed_directory() {
    for (in_fork, in_parent) in [("mv old new", "touch old/added"), ("touch old/added", "mv old new")] {
        let project = forked(&["old/a"]);
        project.in_fork("one", in_fork);
        project.in_parent(in_parent);
        assert_contains(&project.fails("fork merge one"), "old/added: one added it, and the other renamed");

        assert_contains(&project.ok("fork update one"), "move it if it should follow");
        project.in_fork("one", "mv old/added new; rmdir old");
        project.ok("fork merge one");
        assert_eq!(project.in_parent("find . -type f | sort"), "./new/a\n./new/added\n");
    }
}
