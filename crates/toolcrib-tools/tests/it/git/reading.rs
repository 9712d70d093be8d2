use serde_json::json;
use toolcrib::ErrorCode::{BadArguments, BadRegex, BinaryFile, ExecDisabled, GitFailed, NotFound};
use toolcrib_testing::{Repo, Tools, assert_contains, have};

#[test]
fn status_names_each_kind_of_change() {
    if !have(&["git"]) {
        return;
    }
    let repo = Repo::with(&[("kept", "1\n"), ("gone", "2\n"), ("old name", "a\nb\nc\n")]);
    let tools = repo.tools();
    assert_eq!(tools.ok("git_status", json!({})), "On branch main\nNothing to commit: the working tree is clean.");
    repo.git(&["mv", "old name", "日本語"]);
    repo.write("kept", "changed\n");
    std::fs::remove_file(repo.path("gone")).unwrap();
    repo.write("new/a", "");
    repo.write("line\nbreak", "");
    let expected = "On branch main\nStaged:\n  renamed old name -> 日本語\nNot staged:\n  deleted gone\n  modified kept\n\
                    Untracked:\n  \"line\\nbreak\"\n  new/";
    assert_eq!(tools.ok("git_status", json!({})), expected);
}

#[test]
fn reads_work_with_the_gate_closed_and_leave_the_index_alone() {
    if !have(&["git"]) {
        return;
    }
    let repo = Repo::with(&[("a", "1\n"), ("image", "\0\0")]);
    for name in ["a", "image"] {
        std::fs::File::open(repo.path(name)).unwrap().set_modified(std::time::UNIX_EPOCH).unwrap();
    }
    let index = repo.bytes(".git/index");
    let tools = Tools::new(repo.builder());
    assert_contains(&tools.ok("git_status", json!({})), "clean");
    assert_eq!(tools.ok("git_diff", json!({"stat": true})), "No changes.");
    assert_eq!(repo.bytes(".git/index"), index);
    tools.fails(ExecDisabled, "git_add", json!({"paths": ["a"]}));
    tools.fails(ExecDisabled, "git_commit", json!({"message": "x"}));
    tools.fails(ExecDisabled, "git_checkout", json!({"ref": "main"}));
}

#[test]
fn a_diff_with_untracked_files_is_a_patch_that_git_applies() {
    if !have(&["git"]) {
        return;
    }
    let repo =
        Repo::with(&[("a b", "1\n-- 2\n"), ("gone", "x\n"), ("moved", "m\nn\n"), ("run", "r\n"), ("dos", "a\r\n")]);
    repo.write("a b", "1\ndiff --git a/x b/x\n");
    repo.write("dos", "b\r\n");
    repo.git(&["rm", "gone"]);
    repo.git(&["mv", "moved", "there"]);
    repo.set_mode("run", 0o755);
    repo.write("src/\"new\"", "no newline");
    repo.write("empty", "");
    repo.link("link", "run");
    let tools = repo.tools();
    let stat = tools.ok("git_diff", json!({"stat": true}));
    assert_contains(&stat, "6 files changed, +4 -2:\n  modified a b +1 -1\n");
    assert_contains(&stat, "staged changes are not shown");
    assert_contains(&tools.ok("git_diff", json!({"staged": true})), "rename from moved\nrename to there\n");

    let (patch, wanted) = (tools.ok("git_diff", json!({"ref": "HEAD"})), repo.snapshot());
    repo.write("../patch", patch.strip_suffix("[the last 3 files are untracked]").unwrap());
    repo.git(&["stash", "--include-untracked"]);
    repo.git(&["apply", "../patch"]);
    assert_eq!(repo.snapshot(), wanted);
}

#[test]
fn a_long_diff_leads_with_its_stat() {
    if !have(&["git"]) {
        return;
    }
    let repo = Repo::with(&[("a", ""), ("z", "")]);
    repo.write("a", "some line\n".repeat(2000));
    repo.write("z", "last\n");
    let diff = repo.tools_with(json!({"max_output_tokens": 300})).ok("git_diff", json!({}));
    assert!(diff.starts_with("2 files changed, +2001 -0:\n  modified a +2000 -0\n  modified z +1 -0\n"), "{diff}");
    assert_contains(&diff, "truncated");
}

#[test]
fn history_by_revision_range_path_text_and_date() {
    if !have(&["git"]) {
        return;
    }
    let repo = Repo::with(&[("a", "one\ntwo\n")]);
    repo.git(&["tag", "-a", "v1", "-m", "v1"]);
    repo.git(&["branch", "side"]);
    repo.git(&["mv", "a", "b"]);
    repo.commit("Rename (a)");
    repo.write("b", "one\nTWO\n");
    repo.commit("Shout\n\nWith a body.");
    let tools = repo.tools();
    let subjects = |arguments| -> Vec<String> {
        let log = tools.ok("git_log", arguments);
        log.lines().filter_map(|line| Some(line.split_once("Tester: ")?.1.split(' ').next()?.to_owned())).collect()
    };
    assert_eq!(subjects(json!({"path": "b", "since": "2001-01-01"})), ["Shout", "Rename", "first"]);
    assert_eq!(subjects(json!({"ref": "v1..HEAD~1"})), ["Rename"]);
    assert_eq!(subjects(json!({"search": "rename (", "author": "TESTER@"})), ["Rename"]);
    assert_contains(&tools.ok("git_log", json!({"limit": 1})), "Shout (HEAD -> main)\n[there are older commits");
    assert_eq!(tools.ok("git_log", json!({"author": "nobody"})), "No commits match.");
    tools.fails(BadArguments, "git_log", json!({"since": "whenever"}));
    assert_contains(&tools.fails(GitFailed, "git_log", json!({"ref": "mian"})), "Did you mean `main`?");

    assert_contains(&tools.ok("git_show", json!({})), "    Shout\n\n    With a body.\n\ndiff --git a/b b/b\n");
    assert_contains(&tools.ok("git_show", json!({"ref": ":/first"})), "+++ b/a\n@@ -0,0 +1,2 @@\n+one\n");
    assert_eq!(tools.ok("git_show", json!({"ref": "v1", "path": "a"})), "one\ntwo\n");
    assert_eq!(tools.ok("git_show", json!({"path": "."})), "b\n[. is a directory]");
    tools.fails(NotFound, "git_show", json!({"path": "a"}));
    assert_contains(&tools.ok("git_diff", json!({"ref": "HEAD~1..HEAD"})), "-two\n+TWO\n");
    assert_eq!(tools.ok("git_diff", json!({"ref": "main...side"})), "No changes.");
}

#[test]
fn legacy_encodings_are_decoded_and_binary_files_are_not_shown() {
    if !have(&["git"]) {
        return;
    }
    let repo = Repo::with(&[("é.txt", "naïve\n")]);
    repo.write("é.txt", b"caf\xE9\n");
    repo.write("blob", b"\0\x01\x02");
    repo.commit("Latin-1");
    let tools = repo.tools();
    let shown = tools.ok("git_show", json!({}));
    assert_contains(&shown, "+++ b/é.txt\n@@ -1 +1 @@\n-naïve\n+café\n");
    assert_contains(&shown, "new file mode 100644\nBinary file differs\n");
    assert_contains(&tools.ok("git_show", json!({"path": "é.txt"})), "café\n");
    assert_contains(&tools.ok("git_blame", json!({"path": "é.txt"})), "1│café");
    assert_eq!(tools.ok("git_grep", json!({"pattern": "caf"})), "é.txt\n1:café\n");
    tools.fails(BinaryFile, "git_show", json!({"path": "blob"}));
    tools.fails(BinaryFile, "git_blame", json!({"path": "blob"}));
}

#[test]
fn blame_groups_lines_and_pages() {
    if !have(&["git"]) {
        return;
    }
    let repo = Repo::with(&[("a", "1\n2\n3\n4\n"), ("empty", "")]);
    repo.write("a", "1\nmine\n3\n4\n");
    repo.write("new", "x\n");
    let about = repo.git(&["log", "--abbrev=10", "--format=%h %as"]);
    let (about, id) = (about.trim(), &about[..10]);
    let tools = repo.tools_with(json!({"max_lines": 3}));
    let blame = tools.ok("git_blame", json!({"path": "a"}));
    assert!(
        blame.starts_with(&format!("{about} Tester: first\n1│1\nnot committed\n2│mine\n{id}\n3│3\n[trunc")),
        "{blame}"
    );
    assert_contains(&blame, r#"git_blame {"path":"a","start_line":4}"#);
    assert!(tools.ok("git_blame", json!({"path": "a", "start_line": 4, "end_line": 99})).ends_with("first\n4│4\n"));
    assert_contains(&tools.fails(GitFailed, "git_blame", json!({"path": "a", "start_line": 9})), "only 4 lines");
    assert_contains(&tools.fails(GitFailed, "git_blame", json!({"path": "new"})), "never been committed");
    assert_eq!(tools.ok("git_blame", json!({"path": "empty"})), "The file is empty.");
}

#[test]
fn grep_searches_now_and_then() {
    if !have(&["git"]) {
        return;
    }
    let long = format!("{}needle{}\n", "é".repeat(500_000), "é".repeat(500_000));
    let repo = Repo::with(&[("src/a", "x\nPort 80\n"), ("b", "port 443\n"), ("long", &long)]);
    repo.write("b", "gone\n");
    let tools = repo.tools();
    assert_eq!(tools.ok("git_grep", json!({"pattern": r"port \d+", "ignore_case": true})), "src/a\n2:Port 80\n");
    assert_eq!(tools.ok("git_grep", json!({"pattern": "443|80", "ref": "HEAD", "path": "b"})), "b\n1:port 443\n");
    assert_eq!(tools.ok("git_grep", json!({"pattern": "absent"})), "No matches.");
    let window = tools.ok("git_grep", json!({"pattern": "needle"}));
    assert!(window.contains("éneedleé") && window.chars().count() < 250, "{window}");
    tools.fails(BadRegex, "git_grep", json!({"pattern": "("}));
}

#[test]
fn a_repository_with_no_commits_below_the_root() {
    if !have(&["git"]) {
        return;
    }
    let repo = Repo::bare_workspace(&[("app/a", "1\n")]);
    repo.git(&["init", "--object-format=sha256", "app"]);
    let tools = repo.tools();
    let app = json!({"repo": "app"});
    assert_contains(&tools.fails(GitFailed, "git_status", json!({})), "pass `repo`");
    assert_eq!(tools.ok("git_status", app.clone()), "On branch main, with no commits yet\nUntracked:\n  app/a");
    assert_eq!(tools.ok("git_log", app.clone()), "No commits yet.");
    assert_eq!(tools.ok("git_branch", app.clone()), "* main (no commits yet)");
    assert_contains(&tools.fails(GitFailed, "git_show", app), "no commits yet");
    assert_eq!(
        tools.ok("git_add", json!({"repo": "app", "paths": ["a"]})),
        "Staged 1 file:\n  added app/a\n[changed app/.git; undo id=chg_1]"
    );
    assert_contains(&tools.ok("git_diff", json!({"repo": "app", "staged": true})), "+++ b/app/a\n");
    assert_contains(&tools.ok("git_add", json!({"repo": "app", "paths": ["app/a"], "unstage": true})), "Unstaged 1");
    tools.ok("git_add", json!({"repo": "app", "paths": ["."]}));
    assert_contains(&tools.ok("git_commit", json!({"repo": "app", "message": "Begin"})), "on main: Begin");
    assert_eq!(repo.git(&["-C", "app", "show", "HEAD:a"]), "1\n");
}
