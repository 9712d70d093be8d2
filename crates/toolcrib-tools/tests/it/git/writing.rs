use serde_json::json;
use toolcrib::ErrorCode::{BadArguments, GitFailed, NotFound};
use toolcrib_testing::{Repo, assert_contains, have};

#[test]
fn adding_everything_makes_the_index_that_git_would() {
    if !have(&["git"]) {
        return;
    }
    let files =
        [(".gitignore", ".venv/\n*.log\n"), (".gitattributes", "*.txt text\n"), ("gone", "1"), ("to_directory", "2")];
    let repo =
        Repo::with(&[&files[..], &[("to_file/a", "3"), ("to_link/a", "4"), ("real/a", "5"), ("run", "6")]].concat());
    repo.write("forced.log", "of another size");
    repo.git(&["add", "--force", "forced.log"]);
    repo.write("intended", "7");
    repo.git(&["add", "--intent-to-add", "intended"]);
    ["gone", "to_directory"].iter().for_each(|name| std::fs::remove_file(repo.path(name)).unwrap());
    ["to_file", "to_link"].iter().for_each(|name| std::fs::remove_dir_all(repo.path(name)).unwrap());
    for name in [".venv/lib/a.py", "new.log", "forced.log", "to_directory/b", "to_file", "dos.txt", "*", "inner/a"] {
        repo.write(name, "a\r\n");
    }
    repo.link("to_link", "real");
    repo.set_mode("run", 0o755);
    repo.git(&["init", "inner"]);
    repo.git(&["-C", "inner", "commit", "--allow-empty", "-m", "inner"]);
    let before = repo.bytes(".git/index");
    repo.tools().ok("git_add", json!({"paths": ["."]}));
    let ours = repo.git(&["ls-files", "--stage"]);
    repo.write(".git/index", before);
    repo.git(&["add", "."]);
    assert_eq!(ours, repo.git(&["ls-files", "--stage"]));
}

#[test]
fn a_path_that_cannot_be_staged_says_why_and_stages_nothing() {
    if !have(&["git"]) {
        return;
    }
    let repo = Repo::with(&[(".gitignore", "*.log\n"), ("same", "")]);
    repo.write("a.log", "");
    repo.write("a.rs", "");
    let tools = repo.tools();
    assert_contains(&tools.fails(GitFailed, "git_add", json!({"paths": ["a.rs", "a.log"]})), "a.log is ignored");
    assert_contains(&tools.fails(NotFound, "git_add", json!({"paths": ["*.rs"]})), "not globs");
    tools.fails(BadArguments, "git_add", json!({"paths": []}));
    assert_eq!(tools.ok("git_add", json!({"paths": "same"})), "Nothing to stage.");
    repo.git(&["init", "inner"]);
    repo.write("inner/b", "");
    assert_contains(&tools.fails(GitFailed, "git_add", json!({"paths": ["."]})), "inner is another git repository");
    assert_eq!(repo.git(&["status", "--short"]), "?? a.rs\n?? inner/\n");
}

#[test]
fn a_commit_with_nothing_staged_names_what_is_not() {
    if !have(&["git"]) {
        return;
    }
    let repo = Repo::with(&[("a.txt", "1\n")]);
    let (tools, head) = (repo.tools(), repo.git(&["rev-parse", "HEAD"]));
    assert_contains(&tools.fails(GitFailed, "git_commit", json!({"message": "x"})), "clean");
    repo.write("a.txt", "2\n");
    repo.write("b.txt", "");
    assert_contains(&tools.fails(GitFailed, "git_commit", json!({"message": "x"})), "Not staged: a.txt, b.txt");
    assert_eq!(repo.git(&["rev-parse", "HEAD"]), head);
}

#[test]
fn a_conflict_is_shown_resolved_and_committed() {
    if !have(&["git"]) {
        return;
    }
    let repo = Repo::with(&[("a", "base\n")]);
    for (branch, text) in [("side", "theirs\n"), ("ours", "ours\n")] {
        repo.git(&["switch", "-c", branch, "main"]);
        repo.write("a", text);
        repo.commit(branch);
    }
    repo.try_git(&["merge", "side"]);
    let tools = repo.tools();
    assert_eq!(tools.ok("git_status", json!({})), "On branch ours; a merge is in progress\nConflicts:\n  a");
    assert!(!tools.ok("git_diff", json!({})).contains("staged changes"));
    assert_contains(&tools.ok("git_diff", json!({})), "++=======\n+ theirs\n");
    assert_contains(&tools.fails(GitFailed, "git_commit", json!({"message": "Merge"})), "conflicts first: a");
    repo.write("a", "both\n");
    tools.ok("git_add", json!({"paths": ["a"]}));
    tools.ok("git_commit", json!({"message": "Merge"}));
    let shown = tools.ok("git_show", json!({}));
    assert_contains(&shown, "Merge of ");
    assert_contains(&shown, "-ours\n+both\n");
}

#[test]
fn switching_never_discards_anything() {
    if !have(&["git"]) {
        return;
    }
    let repo = Repo::with(&[("a", "1\n"), (".gitignore", "local\n")]);
    let tools = repo.tools();
    assert_contains(&tools.ok("git_checkout", json!({"ref": "side", "create": true})), "On new branch side at ");
    repo.write("a", "2\n");
    repo.write("local", "tracked here");
    repo.git(&["add", "--force", "local"]);
    repo.commit("second");
    assert_contains(&tools.ok("git_checkout", json!({"ref": "-"})), "On branch main");
    repo.write("local", "precious");
    assert_contains(&tools.fails(GitFailed, "git_checkout", json!({"ref": "side"})), "local");
    std::fs::rename(repo.path("local"), repo.path("a")).unwrap();
    assert_contains(&tools.fails(GitFailed, "git_checkout", json!({"ref": "side"})), "would be overwritten");
    assert_contains(&tools.fails(BadArguments, "git_checkout", json!({"ref": "a"})), "only switches");
    assert_contains(&tools.fails(GitFailed, "git_checkout", json!({"ref": "main", "create": true})), "already exists");
    assert_contains(&tools.fails(GitFailed, "git_checkout", json!({"ref": "absent"})), "pass `create`");
    assert_contains(&tools.ok("git_checkout", json!({"ref": "side~1"})), "HEAD is detached at ");
    assert_contains(&tools.ok("git_branch", json!({})), "* (detached) ");
    assert_eq!(repo.text("a"), "precious");
}

#[test]
fn a_remote_branch_is_tracked_when_switched_to() {
    if !have(&["git"]) {
        return;
    }
    let repo = Repo::with(&[("a", "1\n")]);
    repo.git(&["clone", "--bare", ".", "../origin"]);
    repo.git(&["-C", "../origin", "branch", "fix/it"]);
    repo.git(&["remote", "add", "--fetch", "origin", "../origin"]);
    let tools = repo.tools();
    assert_contains(&tools.ok("git_checkout", json!({"ref": "fix/it"})), "which tracks origin/fix/it");
    repo.commit("ahead");
    assert_eq!(repo.git(&["rev-parse", "--abbrev-ref", "@{upstream}"]), "origin/fix/it\n");
    assert_contains(&tools.ok("git_status", json!({})), "1 ahead of and 0 behind origin/fix/it");
    let branches = tools.ok("git_branch", json!({"remotes": true}));
    assert_contains(&branches, " [origin/fix/it: ahead 1] ahead\n  main ");
    assert_contains(&branches, "\n  origin/main ");
}

#[test]
fn a_linked_worktree_can_be_the_root() {
    if !have(&["git"]) {
        return;
    }
    let repo = Repo::with(&[("a", "1\n")]);
    repo.git(&["worktree", "add", "../linked"]);
    repo.write("../linked/a", "2\n");
    let tools = repo.tools_with(json!({"fs_root": repo.base.join("linked")}));
    assert_eq!(tools.ok("git_status", json!({})), "On branch linked\nNot staged:\n  modified a");
    tools.ok("git_add", json!({"paths": ["a"]}));
    tools.ok("git_commit", json!({"message": "From the worktree"}));
    assert_eq!(repo.git(&["show", "linked:a"]), "2\n");
    assert_contains(&tools.fails(GitFailed, "git_checkout", json!({"ref": "main"})), repo.root.to_str().unwrap());
    assert_contains(&repo.tools().fails(GitFailed, "git_checkout", json!({"ref": "linked"})), "already");
}

#[test]
fn concurrent_writes_take_turns_across_reloads() {
    if !have(&["git"]) {
        return;
    }
    let repo = Repo::with(&[]);
    // The filter runs while git has the index locked.
    repo.append("../home/.gitconfig", "[filter \"slow\"]\nclean = \"sleep 0.1; cat\"\n");
    repo.write(".git/info/attributes", "* filter=slow\n");
    let tools = repo.tools();
    let settings = repo.settings().exec(true).set("env", serde_json::Value::from_iter(repo.environment()));
    let add = async |number| {
        repo.write(&format!("f{number}"), "x");
        if number % 2 == 1 {
            tools.toolbox.reload(&settings)?;
        }
        tools.toolbox.call("git_add", json!({"paths": [format!("f{number}")]})).await
    };
    let calls = (0..8).map(add);
    tools.runtime.block_on(futures::future::try_join_all(calls)).unwrap();
    assert_eq!(repo.git(&["ls-files"]).lines().count(), 8);
}

#[test]
fn the_users_own_filter_and_signer_keep_working() {
    if !have(&["git"]) {
        return;
    }
    let repo = Repo::with(&[(".gitattributes", "*.big filter=upper\n")]);
    let signature = r"printf -- '-----BEGIN PGP SIGNATURE-----\nseal\n-----END PGP SIGNATURE-----\n'";
    let signer =
        repo.script("../sign", &format!("cat >/dev/null; printf '\\n[GNUPG:] SIG_CREATED \\n' >&2; {signature}"));
    let settings = "[filter \"upper\"]\nclean = tr a-z A-Z\nsmudge = tr A-Z a-z\n[commit]\ngpgSign = true\n";
    repo.append("../home/.gitconfig", &format!("{settings}[gpg]\nprogram = {signer}\n"));
    repo.write("a.big", "data\n");
    let tools = repo.tools();
    tools.ok("git_add", json!({"paths": ["."]}));
    tools.ok("git_commit", json!({"message": "Store"}));
    assert_eq!(repo.git(&["cat-file", "blob", "HEAD:a.big"]), "DATA\n");
    assert_contains(&repo.git(&["cat-file", "commit", "HEAD"]), " seal\n");
    tools.ok("git_checkout", json!({"ref": "HEAD~1"}));
    tools.ok("git_checkout", json!({"ref": "main"}));
    assert_eq!(repo.text("a.big"), "data\n");
}

#[test]
fn a_switch_names_the_commit_that_it_leaves_on_no_branch() {
    if !have(&["git"]) {
        return;
    }
    let repo = Repo::with(&[("a", "1\n")]);
    let tools = repo.tools();
    repo.git(&["switch", "--detach"]);
    assert!(!tools.ok("git_checkout", json!({"ref": "main"})).contains("no branch"));
    repo.git(&["switch", "--detach"]);
    repo.commit("adrift");
    let adrift = repo.git(&["rev-parse", "--short", "HEAD"]);
    let note = format!("commit {} is left on no branch", adrift.trim());
    assert_contains(&tools.ok("git_checkout", json!({"ref": "main"})), &note);
}

#[test]
fn a_commit_takes_paths_or_all_and_never_what_was_not_named() {
    if !have(&["git"]) {
        return;
    }
    let repo = Repo::with(&[("a", "1\n"), ("d/b", "1\n"), ("gone", "1\n")]);
    let tools = repo.tools();
    let committed = || repo.git(&["show", "--name-only", "--format="]);
    ["a", "d/b", "d/new", ".env"].iter().for_each(|path| drop(repo.write(path, "2\n")));
    std::fs::remove_file(repo.path("gone")).unwrap();
    tools.fails(BadArguments, "git_commit", json!({"message": " ", "all": true}));
    assert_eq!(repo.git(&["diff", "--cached"]), "");

    repo.git(&["add", "d/b"]);
    let refused = tools.fails(GitFailed, "git_commit", json!({"message": "A", "paths": ["a"]}));
    assert_contains(&refused, "other files are staged, so nothing was committed: d/b");
    tools.ok("git_commit", json!({"message": "D", "paths": ["./d"]}));
    assert_eq!(committed(), "d/b\nd/new\n");
    assert_contains(&tools.ok("git_commit", json!({"message": "Rest", "all": true})), "deny list (`deny_paths`): .env");
    assert_eq!(committed(), "a\ngone\n");

    repo.write("a", "3\n");
    let asked = std::sync::Arc::new(std::sync::Mutex::new(Vec::new()));
    let log = asked.clone();
    let builder = repo.builder().exec(true).set("env", repo.environment().into_iter().collect::<serde_json::Value>());
    let asking = toolcrib_testing::Tools::new(builder.set("ask", "git_commit").approver(move |question| {
        log.lock().unwrap().push(question.action.lines().next().unwrap().to_owned());
        async { toolcrib::Approval::Once }
    }));
    let made = asking.call("git_commit", json!({"message": "Asked", "all": true})).unwrap();
    assert_eq!((committed().as_str(), asked.lock().unwrap().join(", ").as_str()), ("a\n", "stage a, git commit"));
    assert!(made.change().is_some());
}
