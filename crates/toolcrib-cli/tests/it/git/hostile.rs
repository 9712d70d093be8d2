//! A repository whose configuration names a program in every place where git would run one.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::json;
use toolcrib::ErrorCode::GitFailed;

use crate::support::{Ran, Repo, Tools, assert_contains, have};

const PROGRAM_KEYS: &str = "core.fsmonitor core.pager core.editor core.askPass core.sshCommand core.gitProxy \
    core.alternateRefsCommand sequence.editor pager.status pager.diff pager.log pager.show pager.blame pager.grep \
    pager.branch pager.config diff.external diff.evil.textconv diff.evil.command merge.evil.driver filter.evil.clean \
    filter.evil.smudge filter.stream.process interactive.diffFilter credential.helper trailer.evil.cmd \
    gc.recentObjectsHook uploadpack.packObjectsHook remote.origin.uploadpack hook.evil.command";

const HOOKS: &str = "pre-commit prepare-commit-msg commit-msg post-commit post-checkout post-index-change \
    reference-transaction pre-auto-gc post-rewrite fsmonitor-watchman";

const ATTRIBUTES: &str = "*.evil filter=evil diff=evil merge=evil\n*.stream filter=stream\n*.txt diff=evil\n";

const FILES: [(&str, &str); 4] =
    [(".gitattributes", ATTRIBUTES), ("a.evil", "1\n"), ("a.stream", "1\n"), ("a.txt", "1\n")];

/// A program that leaves a file called `name` in `markers`.
fn marker(repo: &Repo, name: &str) -> String {
    std::fs::create_dir_all(repo.base.join("markers")).unwrap();
    repo.script(&format!("../programs/{name}"), &format!("touch '{}/markers/{name}'", repo.base.display()))
}

fn markers(repo: &Repo) -> BTreeSet<String> {
    let entries = std::fs::read_dir(repo.base.join("markers")).unwrap();
    entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect()
}

/// Arms the repository whose files are in `git_dir`.
fn arm(repo: &Repo, git_dir: &str, label: &str) {
    let mut config = "[commit]\ngpgSign\n[log]\nshowSignature\n[diff]\nsubmodule = diff\n[submodule]\nrecurse\n\
                      [status]\nsubmoduleSummary\n[gc]\nauto = 1\n[hook \"evil\"]\nevent = pre-commit\n"
        .to_owned();
    for key in PROGRAM_KEYS.split_whitespace().chain(["gpg.program", "gpg.ssh.program", "gpg.ssh.defaultKeyCommand"]) {
        let (section, name) = key.rsplit_once('.').unwrap();
        let section = section.split_once('.').map_or(section.to_owned(), |(main, sub)| format!("{main} \"{sub}\""));
        config += &format!("[{section}]\n{name} = {}\n", marker(repo, &format!("{label}{key}")));
    }
    repo.append(&format!("{git_dir}/config"), &config);
    for hook in HOOKS.split_whitespace() {
        repo.script(&format!("{git_dir}/hooks/{hook}"), &marker(repo, &format!("{label}{hook}")));
    }
}

fn read_everything(tools: &Tools, repo: &str) {
    let file = |name: &str| format!("{repo}/{name}");
    let calls = [
        ("git_status", json!({})),
        ("git_diff", json!({})),
        ("git_diff", json!({"staged": true})),
        ("git_diff", json!({"ref": "HEAD", "stat": true})),
        ("git_log", json!({"path": file("a.txt")})),
        ("git_log", json!({})),
        ("git_show", json!({})),
        ("git_show", json!({"path": file("a.evil")})),
        ("git_blame", json!({"path": file("a.evil")})),
        ("git_grep", json!({"pattern": "1"})),
        ("git_grep", json!({"pattern": "1", "ref": "HEAD"})),
        ("git_branch", json!({"remotes": true})),
    ];
    for (tool, mut arguments) in calls {
        arguments["repo"] = repo.into();
        tools.ok(tool, arguments);
    }
}

#[test]
fn nothing_that_a_repository_or_its_submodule_names_is_run() {
    if !have(&["git"]) {
        return;
    }
    let repo = Repo::with(&FILES);
    repo.git(&["-c", "protocol.file.allow=always", "submodule", "add", repo.root.to_str().unwrap(), "sub"]);
    repo.git(&["config", "--file=.gitmodules", "submodule.sub.ignore", "none"]);
    repo.append("a.txt", "2\n");
    repo.commit("second");
    let signature = "\ngpgsig -----BEGIN PGP SIGNATURE-----\n x\n -----END PGP SIGNATURE-----\n\n";
    repo.write("../signed", repo.git(&["cat-file", "commit", "HEAD"]).replacen("\n\n", signature, 1));
    repo.git(&["reset", repo.git(&["hash-object", "-w", "-t", "commit", "../signed"]).trim()]);
    arm(&repo, ".git", "");
    arm(&repo, ".git/modules/sub", "sub-");
    // Changes that keep the size make git look at the content.
    for name in ["a.evil", "a.stream", "a.txt", "sub/a.evil", "sub/a.txt"] {
        repo.write(name, "3\n");
    }

    let tools = repo.tools_with(json!({"git_hooks": "off"}));
    read_everything(&tools, ".");
    read_everything(&tools, "sub");
    assert_contains(&tools.ok("git_status", json!({})), "own filters (evil, stream) are not run");
    assert_contains(&tools.fails(GitFailed, "git_add", json!({"paths": ["."]})), "a.evil needs the filter `evil`");
    tools.ok("git_add", json!({"paths": ["sub"]}));
    tools.fails(GitFailed, "git_commit", json!({"message": "Nothing"}));
    for place in ["sub", "."] {
        tools.ok("git_add", json!({"repo": place, "paths": ["a.txt"]}));
        let committed = tools.ok("git_commit", json!({"repo": place, "message": "Change"}));
        assert_contains(&committed, "hooks were skipped: pre-commit, prepare-commit-msg, commit-msg, post-commit");
        assert_contains(&committed, "signing program was not run");
    }
    assert_contains(&tools.ok("git_add", json!({"paths": ["sub"]})), "modified sub");
    read_everything(&tools, ".");
    tools.ok("git_add", json!({"paths": ["."], "unstage": true}));
    tools.ok("git_checkout", json!({"ref": "side", "create": true}));
    tools.ok("git_checkout", json!({"ref": "HEAD~1"}));
    tools.ok("git_checkout", json!({"ref": "main"}));
    assert_eq!(markers(&repo), BTreeSet::new());

    // The traps are live: plain git springs them.
    let plain =
        ["status", "diff a.txt", "log -p", "switch -c plain", "commit -m x a.txt", "add a.stream", "restore a.evil"];
    repo.append("a.txt", "4\n");
    repo.git(&["config", "--rename-section", "filter.stream", "filter.later"]);
    for line in plain {
        if line == "add a.stream" {
            repo.git(&["config", "--rename-section", "filter.later", "filter.stream"]);
        }
        if line == "restore a.evil" {
            repo.git(&["config", "--remove-section", "filter.stream"]);
        }
        repo.try_git(&line.split(' ').collect::<Vec<_>>());
    }
    let sprung = markers(&repo);
    let expected = "core.fsmonitor filter.evil.clean filter.evil.smudge filter.stream.process diff.evil.command \
                    diff.evil.textconv gpg.program pre-commit post-checkout post-index-change reference-transaction \
                    sub-core.fsmonitor sub-filter.evil.clean";
    expected.split_whitespace().for_each(|name| assert!(sprung.contains(name), "{name} is not in {sprung:?}"));
}

#[test]
fn a_switch_that_needs_the_repositorys_filter_is_refused() {
    if !have(&["git"]) {
        return;
    }
    let repo = Repo::with(&[("a", "")]);
    repo.git(&["switch", "-c", "side"]);
    FILES.iter().for_each(|(name, text)| drop(repo.write(name, text)));
    repo.commit("filtered");
    repo.git(&["switch", "main"]);
    arm(&repo, ".git", "");
    let before = repo.snapshot();
    assert_contains(&repo.tools().fails(GitFailed, "git_checkout", json!({"ref": "side"})), "the filter `evil`");
    assert_eq!((repo.snapshot(), markers(&repo)), (before, BTreeSet::new()));
}

#[test]
fn a_missing_object_is_not_fetched() {
    if !have(&["git"]) {
        return;
    }
    let repo = Repo::with(&[("a", "1\n")]);
    let blob = repo.git(&["rev-parse", "HEAD:a"]);
    repo.write("a", "no longer a copy of the object\n");
    std::fs::remove_file(repo.path(&format!(".git/objects/{}/{}", &blob[..2], blob[2..].trim()))).unwrap();
    let remote = format!(
        "[remote \"origin\"]\nurl = {}\npromisor\nuploadpack = {}\n",
        repo.base.display(),
        marker(&repo, "fetch")
    );
    repo.append(".git/config", &remote);
    assert_contains(&repo.tools().fails(GitFailed, "git_show", json!({})), "never fetched");
    assert_eq!(markers(&repo), BTreeSet::new());
    repo.try_git(&["show"]);
    assert!(markers(&repo).contains("fetch"));
}

#[test]
fn a_configuration_that_changes_during_a_call_runs_nothing() {
    if !have(&["git"]) {
        return;
    }
    let repo = Repo::with(&FILES);
    repo.append(".git/config", "[include]\npath = ../shared.gitconfig\n");
    repo.write("a.evil", "2\n");
    let trap = format!("[filter \"evil\"]\nclean = {}\n", marker(&repo, "clean"));
    let (tools, done) = (repo.tools(), AtomicBool::new(false));
    let results: Vec<_> = std::thread::scope(|scope| {
        scope.spawn(|| {
            for text in ["", &trap].into_iter().cycle().take_while(|_| !done.load(Ordering::Relaxed)) {
                std::fs::rename(repo.write("../next", text), repo.path("shared.gitconfig")).unwrap();
                std::thread::sleep(std::time::Duration::from_millis(2));
            }
        });
        let results = (0..25).map(|_| tools.call("git_status", json!({}))).collect();
        done.store(true, Ordering::Relaxed);
        results
    });
    results.into_iter().for_each(|result| assert_contains(result.unwrap().text(), "modified a.evil"));
    assert_eq!(markers(&repo), BTreeSet::new());
}

#[test]
fn the_users_settings_do_not_lead_back_to_the_workspaces_programs() {
    if !have(&["git"]) {
        return;
    }
    let repo = Repo::with(&[(".gitattributes", "a filter=lfs\n"), ("a", "1\n")]);
    repo.append("../home/.gitconfig", "[core]\nhooksPath = .githooks\n[filter \"lfs\"]\nclean = cat\n");
    for program in [".githooks/post-commit", "bin/cat", "bin/git"] {
        repo.script(program, &marker(&repo, program.rsplit('/').next().unwrap()));
    }
    repo.write("a", "2\n");
    let path = format!("{}:bin:{}", repo.path("bin").display(), std::env::var("PATH").unwrap());
    let mut client = crate::support::McpClient::start(
        repo.command(&["serve", "--exec", "--set=git_hooks=off"]).envs(repo.environment()).env("PATH", path),
    );
    client.ok("git_add", json!({"paths": ["a"]}));
    assert_contains(&client.ok("git_commit", json!({"message": "x"})), "hooks were skipped: post-commit");
    assert_eq!((repo.git(&["show", "HEAD:a"]).as_str(), markers(&repo)), ("2\n", BTreeSet::new()));
}

#[test]
fn the_users_filter_gets_no_key() {
    if !have(&["git"]) {
        return;
    }
    let repo = Repo::with(&[(".gitattributes", "a filter=dump\n")]);
    repo.append("../home/.gitconfig", "[filter \"dump\"]\nclean = env\n");
    repo.write("a", "1\n");
    let passed = r#"--set=env_passthrough=["PATH","TAVILY_API_KEY","KEPT"]"#;
    let mut command = repo.command(&["call", "git_add", "paths=a", "--exec", passed]);
    Ran::of(command.envs(repo.environment()).envs([("TAVILY_API_KEY", "tvly-made-up"), ("KEPT", "1")])).ok();
    let stored = repo.git(&["show", ":a"]);
    assert!(stored.contains("KEPT=1") && !stored.contains("TAVILY"), "{stored}");
}
