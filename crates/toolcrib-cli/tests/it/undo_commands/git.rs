use serde_json::json;

use super::{COMMIT, GIT_STATE, by_hand, id_in, shell, with_shell};
use crate::support::{Workspace, assert_contains, have};

/// Two branches that differ, with staged, unstaged and untracked work.
fn repository() -> Option<Workspace> {
    let workspace = have(&["git"]).then(|| Workspace::with(&[("a.py", "one\n"), ("b.py", "two\n")]))?;
    by_hand(
        &workspace,
        &format!(
            "git init -qb main; git config user.name t; git config user.email t@example.com; git add -A; \
             {COMMIT} -m one; git checkout -qb side; echo side > c.py; git add -A; {COMMIT} -m side; \
             git checkout -q main; echo main >> b.py; {COMMIT} -am main; \
             echo staged >> a.py; git add a.py; echo unstaged >> a.py; mkdir notes; echo idea > notes/new.md"
        ),
    );
    Some(workspace)
}

#[test]
fn one_undo_takes_back_each_accident() {
    let Some(workspace) = repository() else { return };
    let tools = with_shell(&workspace, json!({}));
    let state = || (workspace.snapshot(), by_hand(&workspace, GIT_STATE));
    let before = state();
    for line in [
        "git checkout . && git clean -fd",
        "rm -rf .git",
        "git reset --hard HEAD~1",
        "git checkout -f side",
        "git commit -am all",
        "git stash -u",
        "git branch -D side && git reflog expire --expire=now --all && git gc -q --prune=now",
        "git rebase --autostash side",
    ] {
        let result = shell(&tools, line);
        assert!(state() != before, "{line} changed nothing");
        tools.ok("undo", json!({"id": id_in(&result)}));
        assert_eq!(state(), before, "{line}");
    }
}

#[test]
fn the_git_tools_are_recorded_and_undo_keeps_their_objects() {
    let Some(workspace) = repository() else { return };
    let (tools, before) = (workspace.tools(), by_hand(&workspace, GIT_STATE));
    let result = tools.ok("git_commit", json!({"message": "staged"}));
    assert_contains(&result, "[changed git's state; undo id=chg_1]");
    let commit = workspace.git(&["rev-parse", "HEAD"]);
    tools.ok("undo", json!({"id": "chg_1"}));
    assert_eq!(by_hand(&workspace, GIT_STATE), before);
    assert_eq!(workspace.git(&["cat-file", "-t", commit.trim()]).trim(), "commit");
}

#[test]
fn a_refreshed_index_and_a_fetch_are_no_change() {
    let Some(workspace) = repository() else { return };
    by_hand(
        &workspace,
        &format!("git clone -q . ../up; git remote add up ../up; cd ../up; {COMMIT} --allow-empty -m up"),
    );
    let tools = with_shell(&workspace, json!({}));
    assert_eq!(shell(&tools, "touch b.py; git status >/dev/null; git fetch -q up"), "exit code 0");
    assert_contains(&workspace.git(&["log", "-1", "up/main"]), "up");
    assert!(!tools.ok("list_changes", json!({})).contains("chg_"));
}

#[test]
fn a_baseline_writes_nothing_to_the_repository() {
    let Some(workspace) = repository() else { return };
    let listing = || by_hand(&workspace, "ls -lRA --full-time .git");
    let before = listing();
    shell(&with_shell(&workspace, json!({})), "true");
    assert_eq!(listing(), before);
}
