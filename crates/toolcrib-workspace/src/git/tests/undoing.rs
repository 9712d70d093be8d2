//! Recording values, and taking them back.

use super::{Recorded, Scratch, formats, ref_formats};
use crate::git::{Obstacle, ValueChange};

const PRUNE: &str = "git reflog expire --expire=now --all; git gc -q --prune=now";
const TWO_STASHES: &str = "echo x > b; git stash -q; echo y > b; git stash -q";
/// Leaves a remote `origin` that is ahead by two commits and a tag.
const REMOTE: &str = "git clone -q . ../up; git -C ../up branch side origin/side
    git remote add origin ../up; git fetch -q origin; git branch -qu origin/main
    cd ../up; git commit -q --allow-empty -m up; git commit -q --allow-empty -m upper; git tag -am second v2";

/// Checks that undo restores all that git shows, though `since` ran in between, and that a redo and its undo do too.
#[track_caller]
fn assert_undoes(format: &str, setup: &str, command: &str, since: &str) {
    let scratch = Scratch::repository(format);
    scratch.run(setup);
    let before = scratch.state();
    let recorded = scratch.record(command);
    let after = scratch.state();
    assert_ne!(after, before, "{command} changed nothing");

    scratch.run(since);
    let case = format!("{format}: {command}: {:#?}", recorded.lines());
    recorded.undo().unwrap_or_else(|obstacle| panic!("{case}: {obstacle:?}"));
    assert_eq!(scratch.state(), before, "{case}");

    if recorded.files.is_empty() {
        recorded.reversed().undo().unwrap_or_else(|obstacle| panic!("redo of {case}: {obstacle:?}"));
        assert_eq!(scratch.state(), after, "redo of {case}");
        recorded.undo().unwrap();
    }
    // What is already back is passed over, and git can go on from what was written.
    recorded.undo().unwrap();
    scratch.run("git pack-refs --all");
    assert_eq!(scratch.state(), before, "second undo of {case}");
}

#[test]
fn a_commit_goes_back_however_its_branch_is_stored() {
    for format in formats() {
        for (setup, since) in [("", ""), ("", "git gc -q"), ("git gc -q", ""), ("git gc -q", "git pack-refs --all")] {
            assert_undoes(format, setup, "echo 2 > a; git commit -qam two", since);
        }
    }
}

#[test]
fn each_kind_of_ref_comes_back() {
    let cases = [
        ("", "git branch x"),
        ("git gc -q", "git branch -qD side; git tag -d v1"),
        ("git tag -am nested v2 v1; git gc -q", "git tag -d v1 v2"),
        ("", "git branch -m main trunk"),
        ("", "git symbolic-ref refs/heads/alias refs/heads/side"),
        ("git symbolic-ref refs/heads/alias refs/heads/side", "git symbolic-ref -d refs/heads/alias"),
        ("", "git checkout -q --detach side"),
        ("git checkout -q --detach side", "git commit -q --allow-empty -m loose; git checkout -q main"),
        ("", "git checkout -q --orphan unborn"),
        ("git checkout -q --orphan unborn", "git commit -qm first"),
        ("", "git branch -qD side; git branch side/a/b"),
        ("git branch x/y/z", "git branch -qD x/y/z; git branch x"),
        ("", "git notes add -m note"),
        ("", "git branch \"$(printf 'caf\\303\\251%%41')\""),
        (REMOTE, "git branch -qrD origin/side"),
        (REMOTE, "git remote rename origin other"),
        (REMOTE, "git update-ref refs/remotes/origin/side main"),
        (
            "for n in $(seq 500); do echo create refs/tags/t$n HEAD; done | git update-ref --stdin",
            "git tag -d $(git tag)",
        ),
    ];
    for format in ref_formats() {
        for (setup, command) in cases {
            assert_undoes(format, setup, command, "git pack-refs --all");
        }
        assert_undoes(format, "", "git branch -qD side; git branch side/a/b", "");
    }
}

#[test]
fn stashes_and_reflogs_come_back() {
    let cases = [
        ("echo x > b", "git stash -q"),
        (TWO_STASHES, "git stash drop -q"),
        (TWO_STASHES, "git stash drop -q stash@{1}"),
        (TWO_STASHES, "git stash clear"),
        ("", "git reflog expire --expire=now --all"),
        ("", "git reflog delete HEAD@{2}"),
        ("git reset -q; git reset -q", "git reset -q; git reset -q"),
        ("", &format!("git branch -qD side; {PRUNE}")),
    ];
    for format in ref_formats() {
        for (setup, command) in cases {
            assert_undoes(format, setup, command, "git pack-refs --all");
        }
    }
}

#[test]
fn each_kind_of_index_comes_back() {
    let split = "git config core.splitIndex true; git update-index --split-index";
    let cases = [
        ("", "git merge side || true", ""),
        ("git merge side || true", "git add a", ""),
        ("git merge side || true", "git merge --abort", ""),
        ("touch n", "git add -N n", ""),
        ("touch n; git add -N n", "git add n", ""),
        ("git update-index --skip-worktree a", "git update-index --no-skip-worktree a", ""),
        ("git update-index --assume-unchanged a", "git update-index --no-assume-unchanged a", ""),
        ("git update-index --index-version 4", "git rm -rq d; touch d; git add d; git mv a ab", ""),
        (split, "echo 2 > a; git add a; git rm -q b", "touch a; git status; git update-index --split-index"),
        ("git sparse-checkout set --sparse-index", "git rm -q a; git commit -qm gone", ""),
        ("git sparse-checkout set --sparse-index", "git sparse-checkout add d", "rm -r d"),
        ("", "rm .git/index", ""),
    ];
    for format in formats().into_iter().take(2) {
        for (setup, command, since) in cases {
            assert_undoes(format, setup, command, since);
        }
    }
}

#[test]
fn a_rebase_in_progress_goes_and_comes_back() {
    for format in ref_formats() {
        assert_undoes(format, "", "git rebase side || true", "");
        assert_undoes(format, "git rebase side || true", "git add a; git rebase --continue", "");
    }
}

#[test]
fn damaged_files_come_back() {
    let in_files = [
        "echo junk > .git/HEAD",
        "echo junk > .git/refs/heads/main",
        "echo junk > .git/packed-refs",
        "echo junk > .git/logs/HEAD",
        "echo junk > .git/index",
        "echo junk > .git/shallow",
        "rm .git/packed-refs",
        "rm -r .git/logs",
    ];
    let in_tables = ["rm -r .git/reftable", "for table in .git/reftable/*.ref; do echo junk > $table; done"];
    for (format, commands) in ref_formats().into_iter().zip([&in_files[..], &in_tables]) {
        for command in commands {
            assert_undoes(format, "git pack-refs --all", command, "");
        }
    }
}

#[test]
fn changes_on_both_sides_of_a_damaged_file_go_back_together() {
    for format in formats().into_iter().take(1) {
        let scratch = Scratch::repository(format);
        let before = scratch.state();
        let scripts = ["git rm -q b", "echo junk > .git/index", "rm .git/index; git reset -q", "git rm -q a"];
        let changes = scripts.into_iter().flat_map(|script| scratch.record(script).changes).collect();
        Recorded { changes, files: Vec::new() }.undo().unwrap();
        assert_eq!(scratch.state(), before);
    }
}

#[test]
fn what_keeps_every_value_is_no_change() {
    for format in ref_formats() {
        let scratch = Scratch::repository(format);
        scratch.run(REMOTE);
        for command in [
            "touch a; git status",
            "git update-index --split-index",
            "git update-index --index-version 4",
            "git fetch -q",
            "git push -q origin main:pushed",
            "git gc -q",
            "git -C ../up commit -q --allow-empty -m more; git fetch -q --no-write-fetch-head",
            "git pack-refs --all",
        ] {
            assert_eq!(scratch.record(command).lines(), [""; 0], "{format}: {command}");
        }
    }
}

#[test]
fn what_the_person_did_since_stays() {
    for format in ref_formats() {
        let scratch = Scratch::repository(format);
        let recorded = scratch.record("echo 2 > a; git stash -qm theirs; echo 3 > a; git commit -qam two");
        scratch.run("git branch other; echo x > d/c; git stash -qm mine; echo 2 > b; git add b");
        recorded.undo().unwrap();

        let shown = scratch.run("git log -1 --format=%s other; git log -1 --format=%s; git stash list; git fsck >&2");
        assert_eq!(shown, "two\nmain\nstash@{0}: On main: mine\n");
        assert_eq!(scratch.run("git status -s"), " M a\nM  b\n");
    }
}

#[test]
fn an_edit_in_the_same_tick_as_the_index_is_still_noticed() {
    for format in formats().into_iter().take(1) {
        let scratch = Scratch::repository(format);
        let recorded = scratch.record("git rm -q a");
        scratch.run(
            "git config core.trustctime false; touch -t 202001010000 b; git add b
             echo 2 > b; touch -t 202001010000 b .git/index",
        );
        recorded.undo().unwrap();
        assert_eq!(scratch.run("git status -s b"), " M b\n");
    }
}

#[test]
fn undo_names_what_is_in_its_way() {
    let cases = [
        ("git commit -q --allow-empty -m a", "git commit -q --allow-empty -m b", "changed refs/heads/main"),
        ("echo 2 > a; git add a", "echo 3 > a; git add a", "changed a in the index"),
        ("git rm -q a", "mkdir a; touch a/b; git add a", "changed a in the index"),
        ("git rm -rq d", "touch d; git add d", "changed d/c in the index"),
        ("git branch -qD side", "git branch side/x", "changed refs/heads/side/x"),
        ("git branch x", "git checkout -q x", "changed HEAD, which is on refs/heads/x"),
        ("git branch -qD side", PRUNE, "missing refs/heads/side"),
        ("git stash drop -q", PRUNE, "missing a stash"),
        ("git reset -q", PRUNE, "missing staged in the index"),
        ("git rm -q a", "touch .git/index.lock", "locked index.lock"),
    ];
    for format in ref_formats() {
        for (command, since, expected) in cases {
            let scratch = Scratch::repository(format);
            scratch.run("echo x > b; git stash -q; echo new > staged; git add staged");
            let recorded = scratch.record(command);
            scratch.run(since);
            let found = match recorded.undo().unwrap_err() {
                Obstacle::Changed { name } => format!("changed {name}"),
                Obstacle::MissingObject { name, .. } => format!("missing {name}"),
                Obstacle::Locked { path } => format!("locked {}", path.file_name().unwrap().display()),
                other => panic!("{other:?}"),
            };
            assert_eq!(found, expected, "{format}: {command}");
        }
    }
}

#[test]
fn an_object_in_an_alternate_is_not_missing() {
    for format in ref_formats() {
        let borrow = "git gc -q; mv .git/objects ../objects; mkdir -p .git/objects/info
                      echo ../../../objects > .git/objects/info/alternates";
        assert_undoes(format, borrow, "git branch -qD side; git tag -d v1", "");
    }
}

#[test]
fn a_tag_that_is_packed_as_a_delta_is_still_peeled() {
    for format in ref_formats() {
        let tags = "for n in 1 2 3; do git tag -am \"$(seq 500) $n\" long$n; done; git repack -qadf
                    git verify-pack -v .git/objects/pack/*.idx | awk '$2 == \"tag\" && NF == 7' | grep -q .";
        assert_undoes(format, tags, "git tag -d long1 long2 long3", "");
    }
}

#[test]
fn a_shallow_clone_stays_sound() {
    for format in ref_formats() {
        let clone = format!(
            "cp -R . ../up; rm -rf .git a b d; git clone -q {format} --depth 1 \"file://$PWD/../up\" .; cd ../up
             git commit -q --allow-empty -m up"
        );
        let advance = format!("git fetch -q --depth 1; git reset -q --hard origin/main; {PRUNE}");
        for more in ["", "git commit -q --allow-empty -m upper"] {
            let scratch = Scratch::repository(format);
            scratch.run(&format!("{clone}; {more}"));
            scratch.record(&advance).undo().unwrap();
            assert_eq!(scratch.run("git fsck >&2; git log --all >&2; git log --format=%s"), "main\n");
            // The fetched commit stays in the boundary only if it has lost its parent.
            assert_eq!(scratch.run("cat .git/shallow").lines().count(), if more.is_empty() { 1 } else { 2 });
        }

        assert_undoes(format, &clone, "rm .git/shallow", "");
    }
}

#[test]
fn a_submodule_and_a_linked_worktree_go_back() {
    for format in ref_formats() {
        let scratch = Scratch::repository(format);
        scratch.run(&format!(
            "git clone -q {format} . ../up; git submodule -q add ../up vendor/sub; git worktree add -q ../linked side"
        ));
        let state = || ["vendor/sub", "../linked", "."].map(|top| scratch.run(&format!("cd {top}; {}", super::STATE)));
        let before = state();
        let recorded = scratch.record(
            "for top in vendor/sub ../linked; do git -C $top rm -q a; git -C $top commit -qm gone; done
             git -C ../linked checkout -qb new; git add vendor/sub; git worktree add -qb third ../third",
        );
        recorded.undo().unwrap();
        assert_eq!(state(), before);
    }
}

#[test]
fn a_sweep_leaves_other_worktrees_alone() {
    for format in ref_formats() {
        for (own, expected) in [("repo", "main\nthere\n"), ("linked", "here\nside\n"), ("", "main\nside\n")] {
            let scratch = Scratch::repository(format);
            scratch.run("git worktree add -q ../linked side");
            let both = "git rm -q a; git commit -qm here; cd ../linked; git rm -q a; git commit -qm there";
            scratch.record_in(Some(&scratch.now.join(own)), both).undo().unwrap();

            let in_both = |command: &str| scratch.run(&format!("{command}; cd ../linked; {command}"));
            assert_eq!(in_both("git log -1 --format=%s"), expected);
            assert_eq!(in_both("git log -g -1 --format=%s"), expected);
            assert_eq!(in_both("git diff --cached"), "");
        }
    }
}

#[test]
fn a_change_of_ref_format_goes_back() {
    for format in ref_formats().into_iter().skip(1) {
        let scratch = Scratch::repository(format);
        let before = scratch.state();
        // Stands in for `git refs migrate`, which older gits lack and newer ones refuse when there are reflogs.
        let recorded = scratch.record(
            "git show-ref > ../refs; git config --unset extensions.refstorage; rm -r .git/reftable .git/refs/*
             cp ../refs .git/packed-refs; echo ref: refs/heads/main > .git/HEAD; git log >&2",
        );
        recorded.undo().unwrap();
        assert_eq!(scratch.state(), before);
    }
}

#[test]
fn the_stored_shape_is_fixed() {
    let id = "e69de29bb2d1d6434b8b29ae775ad8c2e48c5391";
    let cases = [
        (
            r#"{"ref":{"name":"HEAD","is_checked_out":false,"before":{"symbolic":"refs/heads/a"},"after":{"object":"ID"}}}"#,
            "HEAD: refs/heads/a -> e69de29",
        ),
        (
            r#"{"ref":{"name":"refs/tags/%FF","is_checked_out":false,"before":null,"after":{"broken":"x%0A"}}}"#,
            "refs/tags/\u{fffd}: (none) -> (broken)",
        ),
        (
            r#"{"log":{"name":"refs/stash","before":[],"after":[{"position":1,"copy":0,"text":"x"}]}}"#,
            "stash: 1 added, 0 removed",
        ),
        (r#"{"index":[{"name":"a","before":[],"after":["100644 ID 0 intent-to-add"]}]}"#, "index: a"),
        (r#"{"shallow":{"by_fetch":false,"before":["ID"],"after":[]}}"#, "shallow boundary: 0 added, 1 removed"),
        (r#"{"file":{"name":"index","before":"DIRC%00","after":null}}"#, "index: deleted"),
    ];
    for (value, line) in cases {
        let stored = format!(r#"{{"git_dir":".git","value":{}}}"#, value.replace("ID", id));
        let change: ValueChange = serde_json::from_str(&stored).unwrap();
        assert_eq!((serde_json::to_string(&change).unwrap(), change.to_string()), (stored, line.into()));
    }
}
