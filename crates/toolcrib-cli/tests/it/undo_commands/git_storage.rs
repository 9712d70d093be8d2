//! Refs, HEAD and the index come back by value, however and wherever git stores them.

use toolcrib::ErrorCode::Conflict;

use super::scene::{EVERY_WAY, ON_THE_HOST, Scene, WITH_BROKER, in_each};

const COMMIT: &str = "echo 2 > a; git commit -qam two";
const PRUNE: &str = "git reflog expire --expire=now --all; git gc -q --prune=now";

/// What commands commonly do to a repository that has the branch `side`.
const ACCIDENTS: [&str; 7] = [
    COMMIT,
    "git branch new; git tag v1",
    "git branch -D side",
    "git checkout -q side",
    "git checkout -q --detach",
    "git reset -q --hard side",
    "echo 2 > a; git stash -q",
];

fn add_side_branch(scene: &Scene) {
    scene.you("git checkout -qb side; echo side > s; git add s; git commit -qm side; git checkout -q -");
}

/// Runs `line`, lets the person do something that changes no value, and undoes the line.
#[track_caller]
fn comes_back_after(scene: &Scene, line: &str, housekeeping: &str) {
    let before = scene.state();
    let mut agent = scene.agent(&[]);
    let id = agent.run(line).id();
    scene.you(housekeeping);
    agent.undo(&id);
    scene.assert_is(&before, &format!("after `{line}`, `{housekeeping}` and an undo"));
}

fn each_accident_comes_back(scene: &Scene) {
    add_side_branch(scene);
    let mut agent = scene.agent(&[]);
    for line in ACCIDENTS {
        agent.comes_back(line);
    }
}

/// Makes the root a clone, with these options, of `../home/origin`, which has two commits.
fn become_a_clone(scene: &mut Scene, options: &str) {
    scene.you(&format!("{COMMIT}; cp -r . ~/origin; git clone -q {options} file://$HOME/origin ../clone"));
    scene.root = scene.base().join("clone");
}

#[test]
fn with_loose_refs() {
    in_each(EVERY_WAY, |scene| each_accident_comes_back(scene));
}

#[test]
fn a_branch_goes_back_although_the_person_has_packed_it() {
    in_each(EVERY_WAY, |scene| {
        comes_back_after(scene, COMMIT, "git pack-refs --all");
        comes_back_after(scene, COMMIT, "git gc -q");
        // It was packed beforehand too.
        scene.you("git gc -q");
        comes_back_after(scene, COMMIT, "git gc -q");
    });
}

#[test]
fn a_new_branch_goes_although_the_person_has_packed_it() {
    in_each(EVERY_WAY, |scene| comes_back_after(scene, "git branch x; git tag -am v1 v1", "git pack-refs --all"));
}

#[test]
fn a_packed_branch_that_was_deleted_comes_back() {
    in_each(EVERY_WAY, |scene| {
        add_side_branch(scene);
        scene.you("git tag -am v1 v1; git pack-refs --all");
        scene.agent(&[]).comes_back("git branch -D side; git tag -d v1");
    });
}

#[test]
fn undoing_a_gc_loses_no_ref_and_packing_refs_is_no_change() {
    in_each(EVERY_WAY, |scene| {
        scene.you("git update-ref refs/remotes/origin/main HEAD; git notes add -m note");
        let refs = scene.you("git for-each-ref");
        let mut agent = scene.agent(&[]);
        agent.comes_back("git gc -q; touch b");
        assert_eq!(scene.you("git for-each-ref"), refs);
        scene.you("git branch loose");
        assert_eq!(agent.run("git pack-refs --all").change, None);
    });
}

#[test]
fn a_shallow_clone_is_whole_after_a_fetch_and_a_prune_are_undone() {
    in_each(ON_THE_HOST, |scene| {
        become_a_clone(scene, "--depth 1");
        scene.you("cd ~/origin; echo 3 > a; git commit -qam three");
        scene.agent(&[]).comes_back(&format!("git fetch -q --depth 1; git reset -q --hard origin/main; {PRUNE}"));
        assert_eq!(scene.you("git fsck --no-dangling; git log --format=%s"), "two");
    });
}

#[test]
fn the_list_of_shallow_commits_comes_back() {
    in_each(EVERY_WAY, |scene| {
        become_a_clone(scene, "--depth 1");
        scene.agent(&[]).comes_back("rm .git/shallow");
        assert_eq!(scene.you("git log --format=%s"), "two");
    });
}

#[test]
fn with_reftables() {
    in_each(EVERY_WAY, |scene| {
        if !scene.remake_repository("--ref-format=reftable") {
            return;
        }
        each_accident_comes_back(scene);
        comes_back_after(scene, COMMIT, "git pack-refs --all");
    });
}

#[test]
fn the_persons_new_branch_stays_and_is_no_conflict() {
    in_each(EVERY_WAY, |scene| {
        for format in ["files", "reftable"] {
            if !scene.remake_repository(&format!("--ref-format={format}")) {
                return;
            }
            let mut agent = scene.agent(&[]);
            let id = agent.run(COMMIT).id();
            scene.you("git branch other");
            agent.undo(&id);
            assert_eq!(scene.you("git for-each-ref --format='%(refname:short) %(subject)'"), "main one\nother two");
            assert_eq!(scene.you("git status -s; git fsck --no-dangling"), "");
        }
    });
}

#[test]
fn with_sha_256() {
    in_each(EVERY_WAY, |scene| {
        if !scene.remake_repository("--object-format=sha256") {
            return;
        }
        comes_back_after(scene, COMMIT, "git gc -q");
    });
}

#[test]
fn a_refreshed_index_is_no_conflict_in_any_format() {
    in_each(EVERY_WAY, |scene| {
        for format in
            ["git update-index --index-version 4", "git config core.splitIndex true; git update-index --split-index"]
        {
            scene.you(format);
            comes_back_after(scene, "echo 2 > a; git add a", "sleep 1; touch a; git status");
        }
    });
}

#[test]
fn what_the_person_has_staged_since_stays_staged() {
    in_each(EVERY_WAY, |scene| {
        let mut agent = scene.agent(&[]);
        let id = agent.run("echo 2 > a; git add a").id();
        scene.you("echo mine > mine; git add mine");
        agent.undo(&id);
        assert_eq!(scene.you("git status -s"), "A  mine");
    });
}

#[test]
fn a_branch_that_the_person_has_moved_since_is_a_conflict() {
    in_each(EVERY_WAY, |scene| {
        let mut agent = scene.agent(&[]);
        let id = agent.run(COMMIT).id();
        scene.you("git commit -q --allow-empty -m mine; git pack-refs --all");
        let before = scene.state();
        agent.try_undo(&id).fails(Conflict).says("main");
        scene.assert_is(&before, "after the refusal");
    });
}

#[test]
fn a_branch_never_comes_back_without_its_commit() {
    in_each(EVERY_WAY, |scene| {
        add_side_branch(scene);
        let with_branch = scene.state();
        let mut agent = scene.agent(&[]);
        let id = agent.run("git branch -D side").id();
        scene.you(PRUNE);
        let without_branch = scene.state();
        let undone = agent.try_undo(&id);
        if undone.error.is_some() {
            undone.fails(Conflict).says("side");
            scene.assert_is(&without_branch, "after the refusal");
        } else {
            scene.assert_is(&with_branch, "after the undo");
        }
    });
}

#[test]
fn objects_that_the_command_itself_pruned_come_back() {
    in_each(EVERY_WAY, |scene| {
        add_side_branch(scene);
        scene.you("echo stashed > a; git stash -q");
        let mut agent = scene.agent(&[]);
        agent.loses_nothing(&format!("git branch -D side; git stash drop; {PRUNE}")).id();
        agent.loses_nothing("rm -rf .git/objects/*");
        agent.loses_nothing("rm -rf .git");
        agent.loses_nothing("find .git/objects -type f -exec chmod u+w {} + -exec truncate -s 0 {} +");
    });
}

#[test]
fn a_lock_that_git_holds_is_respected() {
    in_each(EVERY_WAY, |scene| {
        let mut agent = scene.agent(&[]);
        let id = agent.run(COMMIT).id();
        scene.you("touch .git/index.lock");
        agent.try_undo(&id).fails(Conflict).says("index.lock");
        scene.you("rm .git/index.lock");
        agent.undo(&id);
        assert_eq!(scene.you("git log --format=%s; git status -s"), "one");
    });
}

#[test]
fn a_merge_that_stopped_at_a_conflict_is_taken_back() {
    in_each(EVERY_WAY, |scene| {
        scene.you(&format!("git checkout -qb side; {COMMIT}; git checkout -q main; echo 3 > a; git commit -qam three"));
        let mut agent = scene.agent(&[]);
        agent.comes_back("! git merge side");
        agent.comes_back("! git rebase side");
    });
}

fn become_a_linked_worktree(scene: &mut Scene) {
    scene.you("git worktree add -qb work ../linked");
    scene.root = scene.base().join("linked");
}

#[test]
fn in_a_linked_worktree() {
    in_each(EVERY_WAY, |scene| {
        become_a_linked_worktree(scene);
        each_accident_comes_back(scene);
        assert_eq!(scene.you("cd ../root; git status -sb"), "## main");
    });
}

#[test]
fn a_linked_worktree_cannot_lose_the_main_repositorys_objects() {
    in_each(EVERY_WAY, |scene| {
        become_a_linked_worktree(scene);
        scene.agent(&[]).loses_nothing("rm -rf ../root/.git/objects/*");
        assert_eq!(scene.you("cd ../root; git fsck --no-dangling; git log --format=%s"), "one");
    });
}

#[test]
fn in_a_subdirectory_of_a_repository() {
    in_each(EVERY_WAY, |scene| {
        scene.you("mkdir sub; echo 1 > sub/a; git add sub; git commit -qm sub");
        scene.root = scene.base().join("root/sub");
        let mut agent = scene.agent(&[]);
        agent.loses_nothing(COMMIT).id();
        agent.loses_nothing("rm -rf ../.git/objects/*");
    });
}

#[test]
fn a_repository_inside_the_root_comes_back_too() {
    in_each(EVERY_WAY, |scene| {
        scene.you("echo vendor/ > .gitignore; git clone -q . vendor/inner");
        let inner = || scene.you("cd vendor/inner; git log --format=%s; git status -s; git fsck --no-dangling");
        let mut agent = scene.agent(&[]);
        agent.comes_back(&format!("cd vendor/inner; {COMMIT}"));
        assert_eq!(inner(), "one");
        agent.loses_nothing("rm -rf vendor");
        assert_eq!(inner(), "one");
    });
}

#[test]
fn the_git_tools_are_recorded_by_value() {
    in_each(WITH_BROKER, |scene| {
        scene.you("echo 2 > a; git add a");
        let before = scene.state();
        let mut agent = scene.agent(&[]);
        let id = agent.call("git_commit", serde_json::json!({"message": "two"})).ok().id();
        scene.you("git gc -q");
        agent.undo(&id);
        scene.assert_is(&before, "after the undo");
    });
}

#[test]
fn the_git_tools_and_their_hooks_save_only_what_they_overwrite() {
    in_each(WITH_BROKER, |scene| {
        add_side_branch(scene);
        scene.you("head -c 4M /dev/urandom > large; echo 2 > a; echo mine > notes");
        scene.you("printf '#!/bin/sh\\necho hooked > notes' > .git/hooks/pre-commit; chmod +x .git/hooks/pre-commit");
        let before = scene.state();
        let mut agent = scene.agent(&[]);

        let committed = agent.call("git_commit", serde_json::json!({"message": "two", "paths": ["a"]})).ok().id();
        let switched = agent.call("git_checkout", serde_json::json!({"ref": "side"})).ok().id();
        assert_eq!(scene.you("cat a notes s"), "1\nhooked\nside");
        let kibibytes: u64 = scene.you("du -sk \"$XDG_STATE_HOME\" | cut -f1").parse().unwrap();
        assert!(kibibytes < 4096, "the state takes {kibibytes} KiB");

        agent.undo(&switched);
        agent.undo(&committed);
        scene.assert_is(&before, "after the undos");
    });
}
