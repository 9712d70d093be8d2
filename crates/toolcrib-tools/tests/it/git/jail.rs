//! The deny list, the root's edge, and values that look like options.

use serde_json::{Value, json};
use toolcrib::ErrorCode::{BadArguments, PathDenied};
use toolcrib_testing::{Repo, Tools, assert_contains, have};

/// Whatever a call gives, success or not.
fn said(tools: &Tools, tool: &str, arguments: &Value) -> String {
    tools.call(tool, arguments.clone()).map_or_else(|error| error.to_string(), |output| output.text().to_owned())
}

#[test]
fn denied_content_appears_in_no_result() {
    if !have(&["git"]) {
        return;
    }
    let denied = [".env", "app/.ENV.local", "a b/.ssh/k\"ey", "was/.env"];
    let repo = Repo::with(
        &[&denied.map(|name| (name, "1\n2\n3\n4\nKEY=hunter0\n"))[..], &[("open", "KEY=public\n")]].concat(),
    );
    denied.iter().for_each(|name| repo.append(name, "KEY=hunter1\n"));
    repo.git(&["mv", "was/.env", "was/renamed"]);
    repo.write("was/renamed", "1\n2\n3\n4\n");
    repo.link("link", ".env");
    repo.commit("second");
    repo.append(".env", "KEY=hunter2\n");
    repo.git(&["add", ".env"]);
    repo.append(".env", "KEY=hunter3\n");
    repo.write("new/.env", "KEY=hunter4\n");
    repo.link("untracked link", ".env");
    let tools = repo.tools();
    let calls = [
        ("git_diff", json!({})),
        ("git_diff", json!({"staged": true})),
        ("git_diff", json!({"ref": "HEAD~1"})),
        ("git_diff", json!({"ref": "HEAD~1..HEAD", "path": "app"})),
        ("git_show", json!({})),
        ("git_show", json!({"ref": "HEAD~1"})),
        ("git_grep", json!({"pattern": "KEY"})),
        ("git_grep", json!({"pattern": "KEY", "ref": "HEAD~1"})),
    ];
    for (tool, arguments) in calls {
        let text = tools.ok(tool, arguments.clone());
        assert!(!text.contains("hunter"), "{tool} {arguments}: {text}");
        assert_contains(&text, if tool == "git_grep" { "1:KEY=public" } else { "on the deny list" });
    }
    for tool in ["git_show", "git_blame", "git_diff"] {
        for path in [".env", "app/../.env", "a b/.ssh/k\"ey"] {
            tools.fails(PathDenied, tool, json!({"path": path}));
        }
        assert!(!said(&tools, tool, &json!({"path": "link"})).contains("hunter"));
    }
    let blob = repo.git(&["rev-parse", "HEAD:.env"]);
    repo.git(&["tag", "-a", "wrapped", "-m", "x", blob.trim()]);
    for revision in ["HEAD:.env", ":.env", blob.trim(), "wrapped", "HEAD:app", "HEAD^{tree}"] {
        tools.fails(BadArguments, "git_show", json!({"ref": revision}));
        tools.fails(BadArguments, "git_diff", json!({"ref": format!("{revision}..HEAD")}));
        tools.fails(BadArguments, "git_grep", json!({"pattern": "KEY", "ref": revision}));
    }
    tools.fails(PathDenied, "git_status", json!({"repo": "a b/.ssh"}));
}

#[test]
fn denied_files_are_neither_staged_nor_rewritten() {
    if !have(&["git"]) {
        return;
    }
    let repo = Repo::with(&[(".env.test", "1\n"), ("a", "1\n")]);
    [".env.test", ".env", "a"].iter().for_each(|name| drop(repo.write(name, "2\n")));
    let tools = repo.tools();
    let expected = "Staged 1 file:\n  modified a\n[skipped, on the deny list (`deny_paths`): .env.test, .env]";
    assert_eq!(
        tools.ok("git_add", json!({"paths": ["."]})),
        format!("{expected}\n[changed git's state; undo id=chg_1]")
    );
    tools.ok("git_commit", json!({"message": "Only a"}));
    assert_eq!(repo.git(&["show", "--name-only", "--format="]), "a\n");
    repo.commit("By hand");
    assert_contains(&tools.fails(PathDenied, "git_checkout", json!({"ref": "HEAD~1"})), ".env");
    assert_eq!(repo.text(".env.test"), "2\n");
}

#[test]
fn a_root_inside_a_repository_sees_and_changes_nothing_outside() {
    if !have(&["git"]) {
        return;
    }
    let repo = Repo::with(&[("app/a", "text 1\n"), ("decoy", "text hidden\n"), ("decoy2", "m\nn\no\nhidden\n")]);
    repo.git(&["branch", "old"]);
    repo.git(&["mv", "decoy2", "app/moved"]);
    repo.write("app/moved", "m\nn\no\n");
    repo.commit("second");
    repo.append("decoy", "hidden 2\n");
    repo.commit("about the decoy");
    repo.git(&["commit", "--allow-empty", "-m", "last"]);
    ["app/a", "decoy"].iter().for_each(|name| repo.append(name, "more\n"));
    repo.write("decoy3", "hidden\n");
    let tools = repo.tools_with(json!({"fs_root": repo.path("app")}));
    assert_eq!(tools.ok("git_status", json!({})), "On branch main\nNot staged:\n  modified a");
    let calls = [
        ("git_diff", json!({"ref": "old"}), "+++ b/moved"),
        ("git_show", json!({"ref": "HEAD~2"}), "+++ b/moved"),
        ("git_show", json!({"path": "."}), "a\nmoved"),
        ("git_log", json!({}), "second"),
        ("git_blame", json!({"path": "moved"}), "1│m"),
        ("git_grep", json!({"pattern": "text", "ref": "old"}), "a\n1:text 1"),
        ("git_add", json!({"paths": ["."]}), "Staged 1 file"),
    ];
    for (tool, arguments, expected) in calls {
        let text = tools.ok(tool, arguments);
        assert!(text.contains(expected) && !text.contains("decoy") && !text.contains("hidden"), "{tool}: {text}");
    }
    for tool in ["git_show", "git_blame", "git_diff", "git_log", "git_add"] {
        tools.fails(PathDenied, tool, json!({"path": "../decoy"}));
    }
    tools.fails(PathDenied, "git_status", json!({"repo": ".."}));
    repo.git(&["add", "decoy"]);
    assert_contains(&tools.fails(PathDenied, "git_commit", json!({"message": "x"})), "1 file outside");
    tools.ok("git_add", json!({"paths": ["."], "unstage": true}));
    assert_eq!(repo.git(&["diff", "--cached", "--name-only"]), "decoy\n");
    repo.git(&["reset", "--hard"]);
    tools.fails(PathDenied, "git_checkout", json!({"ref": "old"}));
    repo.append("app/a", "more\n");
    tools.ok("git_add", json!({"paths": ["a"]}));
    assert_contains(&tools.ok("git_commit", json!({"message": "Inside"})), "modified a +1 -0");
}

#[test]
fn a_repository_cannot_lead_outside_the_root() {
    if !have(&["git"]) {
        return;
    }
    let repo = Repo::with(&[("directory/decoy", "harmless\n")]);
    repo.write("../outside/decoy", "hidden\n");
    repo.git(&["init", "../outside"]);
    std::fs::remove_dir_all(repo.path("directory")).unwrap();
    repo.link("directory", "../outside");
    repo.write("pointer/.git", "gitdir: ../../outside/.git\n");
    let tools = repo.tools();
    assert_eq!(repo.git(&["grep", "-h", "hid"]), "hidden\n");
    for (tool, arguments) in [("git_grep", json!({"pattern": "hid"})), ("git_diff", json!({"path": "directory"}))] {
        assert!(!tools.ok(tool, arguments).contains("hidden"));
    }
    tools.fails(PathDenied, "git_blame", json!({"path": "directory/decoy"}));
    tools.fails(PathDenied, "git_log", json!({"repo": "pointer"}));
    let reader = repo.tools_with(json!({"extra_read_roots": [repo.base.join("outside")]}));
    assert_contains(&reader.ok("git_status", json!({"repo": "../outside"})), "/outside/decoy");
    reader.fails(PathDenied, "git_add", json!({"repo": "../outside", "paths": ["."]}));
    reader.fails(PathDenied, "git_add", json!({"repo": "pointer", "paths": ["."]}));
    repo.git(&["config", "blame.ignoreRevsFile", "../outside/decoy"]);
    repo.write("a", "1\n");
    repo.git(&["add", "a"]);
    assert_contains(&tools.ok("git_blame", json!({"path": "a"})), "1│1");
    repo.git(&["config", "core.worktree", "../../outside"]);
    tools.fails(PathDenied, "git_diff", json!({}));
}

#[test]
fn no_value_becomes_an_option_or_a_pattern() {
    if !have(&["git"]) {
        return;
    }
    let odd = ["--output=written", ":(exclude)a", "*", "-n"];
    let repo = Repo::with(&[&odd.map(|name| (name, "--open-files-in-pager\n"))[..], &[("a", "1\n")]].concat());
    let tools = repo.tools();
    for revision in ["--output=written", "HEAD..--output=written", "-p", "HEAD\nHEAD", "HEAD\0"] {
        for tool in ["git_diff", "git_log"] {
            tools.fails(BadArguments, tool, json!({"ref": revision}));
        }
    }
    for (tool, more) in
        [("git_show", json!({})), ("git_grep", json!({"pattern": "x"})), ("git_checkout", json!({"create": true}))]
    {
        let mut arguments = more;
        arguments["ref"] = "--force".into();
        tools.fails(BadArguments, tool, arguments);
    }
    assert_eq!(tools.ok("git_log", json!({"search": "--output=written", "author": "--all"})), "No commits match.");
    odd.iter().chain(&["a"]).for_each(|name| repo.append(name, "more\n"));
    for name in odd {
        assert_contains(&tools.ok("git_diff", json!({"path": name, "stat": true})), "1 file changed");
        assert_contains(&tools.ok("git_blame", json!({"path": name})), "2│more");
        assert_eq!(tools.ok("git_show", json!({"path": name})), "--open-files-in-pager\n");
        let found = tools.ok("git_grep", json!({"pattern": "--open-files-in-pager", "path": name}));
        assert_eq!(found, format!("{name}\n1:--open-files-in-pager\n"));
        assert!(
            tools
                .ok("git_add", json!({"paths": [name]}))
                .starts_with(&format!("Staged 1 file:\n  modified {name}\n[changed git"))
        );
    }
    assert!(!repo.path("written").exists());
}
