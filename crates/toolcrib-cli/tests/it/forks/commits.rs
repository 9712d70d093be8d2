//! Commits that are made in a fork.

use super::{Form, Project, in_each_form};
use crate::support::{Ran, assert_contains, have};

#[test]
fn commits_arrive_on_a_branch_at_a_merge_and_at_a_forced_drop() {
    in_each_form(&[("a", "a\n")], |project| {
        if !project.init_git() {
            return;
        }
        project.fork("one");
        project.in_fork("one", "echo b >> a; git commit -qam first; git gc -q --prune=now");
        assert_contains(&project.ok("fork list"), "has commits");
        assert_contains(&project.ok("fork merge one"), "The branch fork/one has its 1 new commit.");
        assert_eq!(project.in_parent("git log --format=%s main; git status -s"), "start\n M a\n");

        project.in_fork(
            "one",
            "echo c >> a; git commit -qam second; git switch -qc side/x; git commit -q --allow-empty -m side",
        );
        project.in_fork("one", "git switch -q main; echo d >> a; git stash -q");
        project.ok("fork drop one --force");
        assert_eq!(project.in_parent("git log --format=%s fork/one"), "second\nfirst\nstart\n");
        assert_eq!(
            project.in_parent("git log -1 --format=%s fork/one-side-x; git show fork/one-stash-1:a"),
            "side\na\nb\nc\nd\n"
        );

        // A later fork of the same name does not take the branch from these commits.
        project.fork("one");
        project.in_fork("one", "git commit -q --allow-empty -m other");
        assert_contains(&project.ok("fork drop one"), "The branch fork-one-");
        assert_eq!(project.in_parent("git fsck --no-dangling 2>&1; git log -1 --format=%s fork/one"), "second\n");
    });
}

#[test]
fn git_need_not_read_a_forks_files_again_and_still_sees_what_was_uncommitted() {
    in_each_form(&[("clean", "a\n"), ("edited", "b\n")], |project| {
        project.in_parent("touch -d 2001-02-03 *");
        if !project.init_git() {
            return;
        }
        project.in_parent("echo c > edited; sleep 0.1");
        project.fork("one");
        // `diff-files` goes by the index's metadata alone.
        assert_eq!(project.in_fork("one", "git diff-files --name-only; git status -s"), "edited\n M edited\n");
    });
}

#[test]
fn a_fork_of_a_linked_worktree_leaves_its_parents_branch_alone() {
    let project = Project::new(Form::Overlay, &[("a", "a\n")]);
    if !project.init_git() {
        return;
    }
    project.in_parent("git worktree add -qb work ../linked");
    let run = |arguments: &[&str]| Ran::of(project.command(arguments).current_dir(project.base.join("linked"))).ok();
    run(&["fork", "new", "one"]);
    run(&["call", "write_file", "--exec", "--fork=one", "path=b", "content=b"]);
    run(&["call", "git_add", "--exec", "--fork=one", "paths=b"]);
    run(&["call", "git_commit", "--exec", "--fork=one", "message=inside"]);
    assert_eq!(project.in_parent("cd ../linked; git log --all --format=%s; git status -s"), "start\n");

    run(&["fork", "merge", "one"]);
    assert_eq!(project.in_parent("git log --format=%s fork/one; cat ../linked/b"), "inside\nstart\nb");
}

#[test]
fn a_repository_that_only_the_fork_has_keeps_it_from_being_dropped() {
    let project = Project::new(Form::Overlay, &[("a", "a\n")]);
    if !project.init_git() {
        return;
    }
    project.fork("one");
    project.in_fork("one", "git init -q inner; cd inner; echo i > i; git add i; git commit -qm inner");
    assert_contains(&project.ok("fork merge one"), "still only in the fork");
    assert_contains(&project.fails("fork drop one"), "no repository at inner/.git");
}

#[test]
fn commits_in_a_detached_worktree_of_the_fork_are_kept() {
    let project = Project::new(Form::Overlay, &[("a", "a\n")]);
    if !project.init_git() {
        return;
    }
    project.fork("one");
    project.in_fork("one", "git worktree add -q --detach side; git -C side commit -q --allow-empty -m aside");
    project.ok("fork drop one --force");
    assert_eq!(project.in_parent("git log --format=%s fork/one-worktree-side"), "aside\nstart\n");
}

#[test]
fn what_git_lfs_stored_for_a_forks_commits_is_kept() {
    let project = Project::new(Form::Overlay, &[("a", "a\n")]);
    if !have(&["git-lfs"]) || !project.init_git() {
        return;
    }
    project.in_parent("git lfs install --local --skip-repo; git lfs track '*.bin'; git add -A; git commit -qm lfs");
    project.fork("one");
    project.in_fork("one", "echo weights > model.bin; git add -A; git commit -qm model");
    let misnamed = format!(".git/lfs/objects/00/00/{}", "0".repeat(64));
    project.in_fork("one", &format!("mkdir -p .git/lfs/objects/00/00; echo other > {misnamed}"));

    project.ok("fork drop one --force");
    assert_contains(&project.in_parent("git show fork/one:model.bin"), "oid sha256:");
    assert_eq!(project.in_parent("git switch -q fork/one; cat model.bin"), "weights\n");
    assert!(!project.path(&misnamed).exists());
}
