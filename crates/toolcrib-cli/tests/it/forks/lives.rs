//! Making a fork, working in it and dropping it.

use std::os::unix::fs::MetadataExt;

use serde_json::json;

use super::{Form, Project, in_each_form};
use crate::support::{Ran, Signal, assert_contains, eventually, have};

#[test]
fn a_fork_has_everything_and_neither_side_sees_the_others_later_edits() {
    let files =
        [("a", "a\n"), ("b", "b\n"), (".gitignore", "data\n"), ("data/x", "x\n"), ("node_modules/m/i.js", "m\n")];
    in_each_form(&files, |project| {
        project.in_parent("ln -s a link; mkdir empty; chmod 750 a; touch -d 2001-02-03 b");
        let look = "cat a b data/x node_modules/m/i.js; readlink link; stat -c '%n %a %Y' a b empty";
        let before = project.in_parent(look);
        project.fork("one");
        project.in_parent("echo parent >> a; rm b; echo new > c");
        assert_eq!(project.in_fork("one", &format!("test ! -e c; {look}")), before);

        let parent = project.snapshot();
        project.in_fork("one", "echo fork >> a; rm -r data; echo new > d");
        assert_eq!(project.snapshot(), parent);
        let is_at_the_projects_path = project.in_fork("one", "pwd").trim() == project.root.to_str().unwrap();
        assert_eq!(is_at_the_projects_path, project.form == Form::Overlay);
        assert_contains(&project.ok("fork list"), "idle    3 files changed: a, d, data/x");
        assert_contains(&project.ok("fork diff one"), "--- a/a\n+++ b/a\n@@ -1 +1,2 @@\n a\n+fork\n");
    });
}

#[test]
fn a_fork_has_its_own_history_and_outlives_a_kill() {
    in_each_form(&[("a", "one\n")], |project| {
        project.fork("one");
        let mut first = project.serve_fork("one", &["--exec"]);
        first.ok("write_file", json!({"path": "b", "content": "first\n"}));
        assert_contains(&project.ok("fork list"), "in use");
        assert_contains(&project.fails("fork drop one --force"), "in use by process");

        // A second process shares the first one's files, and keeps them when the first is gone.
        let mut second = project.serve_fork("one", &["--exec"]);
        first.ok("edit_file", json!({"path": "a", "old_string": "one", "new_string": "two"}));
        first.signal(Signal::Kill);
        assert_contains(&second.ok("read_file", json!({"path": "a"})), "two");
        second.signal(Signal::Kill);
        eventually("the fork is idle", || project.ok("fork list").contains("idle"));

        assert_eq!(project.ok("changes"), "No changes yet.\n");
        assert_contains(&project.ok("undo --fork one"), "chg_2");
        assert_eq!(project.in_fork("one", "cat a b"), "one\nfirst\n");
    });
}

#[test]
fn processes_that_come_and_go_at_once_all_work_on_the_same_files() {
    let project = Project::new(Form::Overlay, &[("log", "")]);
    project.fork("one");
    let append = || project.ok("call write_file --fork one --exec path=log content=x append=true");
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| [(); 6].map(|()| append()));
        }
    });
    assert_eq!(project.in_fork("one", "cat log"), "x".repeat(24));
}

#[test]
fn a_wrapped_program_works_in_the_fork() {
    if !have(&["bwrap"]) {
        return;
    }
    let project = Project::new(Form::Overlay, &[("a", "a\n")]);
    project.fork("one");
    Ran::of(&mut project.command(&["wrap", "--fork", "one", "--", "sh", "-c", "echo wrapped >> a"])).ok();
    assert_eq!((project.text("a"), project.in_fork("one", "cat a")), ("a\n".into(), "a\nwrapped\n".into()));
    assert_contains(&project.ok("changes --fork one"), "chg_1");
}

#[test]
fn a_later_fork_copies_only_what_differs_and_the_last_drop_frees_it_all() {
    let project = Project::new(Form::Overlay, &[("kept", "kept\n"), ("d/gone", "x\n"), ("e/inner", "x\n")]);
    let kept = project.path("kept").metadata().unwrap();
    eventually("the files have settled", || kept.modified().unwrap().elapsed().unwrap().as_millis() > 100);
    let edits = ["true", "rm -r d; echo 1 > n", "mkdir d; rm -r e; echo 2 > e", "echo 3 > n", "rm e; mkdir e", "rm n"];
    let look = "find . | sort; grep -r . . | sort";
    let mut seen = Vec::new();
    for (number, edit) in edits.iter().enumerate() {
        seen.push(project.in_parent(&format!("{edit}; {look}")));
        project.fork(&format!("f{number}"));
    }

    let layers = || project.store().join("layers").read_dir().unwrap().map(|layer| layer.unwrap().path());
    let copies: Vec<_> = layers().filter_map(|layer| layer.join("tree/kept").metadata().ok()).collect();
    assert!(copies.len() == 1 && copies[0].ino() != kept.ino());
    for (number, seen) in seen.iter().enumerate() {
        assert_eq!(&project.in_fork(&format!("f{number}"), look), seen);
        project.ok(&format!("fork drop f{number}"));
    }
    assert_eq!(layers().count(), 0);
}

#[test]
fn unmerged_work_is_dropped_only_by_force_and_never_by_pruning() {
    in_each_form(&[("a", "a\n")], |project| {
        project.fork("one");
        project.in_fork("one", "mkdir -p __pycache__ node_modules/m; echo x > __pycache__/a.pyc");
        assert_contains(&project.ok("fork list"), "no changes");
        project.in_fork("one", "echo work > notes");
        let refusal = project.fails("fork drop one");
        assert_contains(&refusal, "not merged: notes");
        assert_contains(&refusal, "--force");

        std::fs::remove_dir_all(&project.root).unwrap();
        assert_contains(&Ran::of(project.command(&["prune", "--yes"]).current_dir(&project.base)).ok(), "Kept");
        std::fs::create_dir(&project.root).unwrap();
        assert_contains(&project.ok("fork diff one"), "+work");
        project.ok("fork drop one --force");
        assert_eq!(project.ok("fork list"), "No forks yet.\n");
    });
}

#[test]
fn a_bad_name_is_refused_and_nothing_falls_back_on_the_parent() {
    let project = Project::new(Form::Overlay, &[("a", "a\n")]);
    project.fork("one");
    for name in ["", "..", "../x", "a/b", "a b", ".a", "a.lock", "é", &"a".repeat(65)] {
        let ran = Ran::of(&mut project.command(&["fork", "new", name]));
        assert!(ran.code == Some(2) && ran.stderr.contains("cannot name a fork"), "{ran:?}");
    }
    assert_contains(&project.fails("fork new ONE"), "already");
    assert_contains(&project.fails("fork merge two"), "has no fork `two`. It has one");
    for name in ["", "two"] {
        let ran =
            Ran::of(&mut project.command(&["call", "write_file", "--exec", "--fork", name, "path=b", "content=b"]));
        assert!(ran.code == Some(2) && !project.path("b").exists(), "{ran:?}");
    }
}

#[test]
fn a_fork_follows_its_project_through_a_rename_and_is_found_from_a_subdirectory() {
    let project = Project::new(Form::Overlay, &[("src/a", "a\n")]);
    project.fork("one");
    project.in_fork("one", "echo work >> src/a");
    let moved = project.base.join("moved");
    std::fs::rename(&project.root, &moved).unwrap();
    let run = |arguments: &[&str]| Ran::of(project.command(arguments).current_dir(moved.join("src"))).ok();
    assert_contains(&run(&["call", "read_file", "--root=..", "--fork=one", "path=src/a"]), "work");
    run(&["fork", "merge", "one"]);
    assert_eq!(std::fs::read_to_string(moved.join("src/a")).unwrap(), "a\nwork\n");
}
