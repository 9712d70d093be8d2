//! What a repository does not hold is fetched from the right place, or said to be missing.

use serde_json::json;
use toolcrib::ErrorCode::*;
use toolcrib_testing::{Repo, assert_contains};

fn with_submodule() -> Repo {
    let repo = Repo::bare_workspace(&[("lib/t.py", "needle\n"), ("m.txt", "1\n")]);
    repo.git(&["-C", "lib", "init"]);
    repo.git(&["-C", "lib", "add", "."]);
    repo.git(&["-C", "lib", "commit", "-m", "inner"]);
    repo.git(&["init"]);
    repo.git(&["submodule", "add", "./lib", "lib"]);
    repo.commit("outer");
    repo
}

#[test]
fn a_path_in_a_submodule_is_answered_by_the_submodule() {
    let repo = with_submodule();
    repo.append("lib/t.py", "more\n");
    let tools = repo.tools();
    for (tool, part) in [("git_blame", "inner"), ("git_log", "inner"), ("git_show", "needle"), ("git_diff", "+more")] {
        let result = tools.ok(tool, json!({"path": "lib/t.py"}));
        assert_contains(&result, part);
        assert_contains(&result, "from the repository at lib");
    }
    assert_contains(&tools.ok("git_grep", json!({"pattern": "needle", "path": "lib"})), "lib/t.py\n1:needle");
    assert_contains(&tools.ok("git_grep", json!({"pattern": "needle"})), "pass one as `repo`: lib");
    assert_contains(&tools.ok("git_log", json!({"path": "lib"})), "for its own commits, pass it as `repo`");
    assert_contains(&tools.fails(GitFailed, "git_show", json!({"path": "lib/t.py", "ref": "main"})), "pass `repo` lib");
    assert_contains(&tools.ok("git_add", json!({"paths": ["."]})), "pass its path as `repo`");
    assert_contains(&tools.fails(GitFailed, "git_commit", json!({"message": "m"})), "pass its path as `repo`");
}

#[test]
fn a_submodule_that_is_not_checked_out_does_not_pass_for_its_parent() {
    let repo = with_submodule();
    std::fs::remove_dir_all(repo.path("lib")).unwrap();
    std::fs::create_dir(repo.path("lib")).unwrap();
    for arguments in [json!({"repo": "lib"}), json!({"path": "lib/t.py"})] {
        assert_contains(&repo.tools().fails(GitFailed, "git_log", arguments), "not checked out");
    }
}

#[test]
fn a_shallow_clone_says_that_its_history_is_not_the_whole() {
    let repo = Repo::with(&[("a", "old\n")]);
    repo.commit("second");
    repo.git(&["clone", "--depth=1", &format!("file://{}", repo.root.display()), "copy"]);
    let tools = repo.tools();
    for (tool, arguments) in [("git_log", json!({})), ("git_show", json!({})), ("git_blame", json!({"path": "a"}))] {
        assert!(!tools.ok(tool, arguments.clone()).contains("shallow"));
        let mut arguments = arguments;
        arguments["repo"] = "copy".into();
        assert_contains(&tools.ok(tool, arguments), "shallow clone");
    }
    assert_contains(&tools.fails(GitFailed, "git_diff", json!({"repo": "copy", "ref": "HEAD~1"})), "shallow clone");
}

#[test]
fn an_empty_answer_says_what_git_did_not_look_at() {
    let repo =
        Repo::with(&[("key.js", "const separator = \"\0\"; // needle\n"), ("d/b", "add(a)\n"), ("e/c", "far\n")]);
    let tools = repo.tools();
    let grep = |pattern: &str| tools.ok("git_grep", json!({"pattern": pattern}));
    assert_eq!(grep("absent"), "No matches.");
    assert_contains(&grep("needle"), "key.js\n1:const");
    assert_contains(&tools.ok("git_grep", json!({"pattern": "needle", "ref": "HEAD"})), "key.js\n1:const");
    assert_contains(&tools.ok("git_blame", json!({"path": "key.js"})), "needle");
    assert_contains(&grep(r"add\|sub"), "The regex `add|sub` matches in 1 file");
    assert_contains(&grep(r"\<add\>"), "1:add(a)");
    assert_contains(&tools.ok("git_log", json!({"path": "*.js"})), "not a glob");
    repo.write("new", "absent");
    assert_contains(&grep("absent"), "untracked files were not searched");
    repo.git(&["sparse-checkout", "set", "d"]);
    assert_contains(&grep("far"), "sparse checkout");
}

#[test]
fn conflict_markers_are_staged_and_committed_with_a_warning() {
    let repo = Repo::with(&[("a.txt", "1\n")]);
    repo.git(&["checkout", "-b", "topic"]);
    repo.write("a.txt", "topic\n");
    repo.commit("topic");
    repo.git(&["checkout", "main"]);
    repo.write("a.txt", "main\n");
    repo.commit("main");
    repo.try_git(&["merge", "topic"]);
    repo.write("title.rst", "Heading\n=======\n");
    let tools = repo.tools();
    let warning = "[warning: conflict markers (`<<<<<<<`, `>>>>>>>`) are still in a.txt]";
    assert_contains(&tools.ok("git_add", json!({"paths": ["."]})), warning);
    assert_contains(&tools.ok("git_commit", json!({"message": "merge"})), warning);
    repo.write("a.txt", "both\n");
    assert!(!tools.ok("git_add", json!({"paths": ["."]})).contains("warning"));
    assert!(!tools.ok("git_commit", json!({"message": "resolve"})).contains("warning"));
}
