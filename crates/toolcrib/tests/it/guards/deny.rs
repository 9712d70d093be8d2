//! The deny list, and what file tools never write.

use serde_json::json;
use toolcrib::ErrorCode::*;
use toolcrib_testing::{Tools, Workspace, assert_contains, have};

#[test]
fn denied_content_is_never_read_written_or_moved() {
    let denied = [".env", "app/.ENV.local", "keys/id_rsa", ".ssh/config"];
    let workspace = Workspace::with(&denied.map(|path| (path, "SECRET\n")));
    workspace.write("plain", "SECRET\n");
    workspace.link("innocent", ".env");
    workspace.link("folder", ".ssh");
    workspace.link(".netrc", "plain");
    let (before, tools) = (workspace.snapshot(), workspace.tools());
    for path in denied.into_iter().chain(["innocent", "folder/config", ".netrc", "app/../.env"]) {
        for (tool, arguments) in [
            ("read_file", json!({"path": path})),
            ("read_media_file", json!({"path": path})),
            ("grep_files", json!({"path": path, "pattern": "S"})),
            ("write_file", json!({"path": path, "content": "x"})),
            ("edit_file", json!({"path": path, "old_string": "SECRETS", "new_string": "x"})),
            ("apply_patch", json!({"patch": format!("--- {path}\n+++ {path}\n@@\n-SECRETS\n+x\n")})),
        ] {
            assert!(!tools.fails(PathDenied, tool, arguments).contains("SECRET"));
        }
    }
    for path in denied.into_iter().chain(["keys", ".ssh"]) {
        tools.fails(PathDenied, "move_file", json!({"source": path, "destination": "loot"}));
        tools.fails(PathDenied, "delete_file", json!({"path": path, "recursive": true}));
    }
    tools.fails(
        PathDenied,
        "apply_patch",
        json!({"patch": "diff --git a/.env b/loot\ncopy from .env\ncopy to loot\n"}),
    );
    tools.fails(PathDenied, "move_file", json!({"source": "plain", "destination": "new/.env"}));
    tools.fails(PathDenied, "grep_files", json!({"path": "folder", "pattern": "S"}));
    assert_eq!(tools.ok("grep_files", json!({"pattern": "SECRET", "no_ignore": true})), "plain\n1:SECRET");
    tools.fails(NoChange, "replace_in_files", json!({"glob": ".env", "pattern": "SECRET", "replacement": "x"}));
    assert_eq!(tools.ok("glob", json!({"pattern": ".env"})), ".env");
    assert_eq!(workspace.snapshot(), before);
}

#[test]
fn templates_and_virtual_environments_are_not_secrets() {
    let allowed = [".env.example", ".env.local.sample", ".env/bin/activate", "id_rsa.pub", "environment"];
    let workspace = Workspace::with(&allowed.map(|path| (path, "x")));
    let tools = workspace.tools();
    allowed.iter().for_each(|path| assert_eq!(tools.ok("read_file", json!({"path": path})), "1│x"));
}

#[test]
fn moving_a_directory_does_not_slip_an_anchored_rule() {
    let workspace = Workspace::with(&[("config/prod/key", "SECRET"), ("other/prod/key", "")]);
    let tools = workspace.tools_with(json!({"deny_paths": ["/config/prod/", "/new/prod/key"]}));
    tools.fails(PathDenied, "move_file", json!({"source": "config", "destination": "moved"}));
    tools.fails(PathDenied, "move_file", json!({"source": "other", "destination": "new"}));
    assert_contains(&tools.ok("grep_files", json!({"pattern": "SECRET"})), "1 file on the deny list");
}

#[test]
fn what_causes_later_execution_is_not_writable() {
    if !have(&["git"]) {
        return;
    }
    let workspace = Workspace::with(&[("f", "x"), ("conf/toolcrib.toml", ""), ("vendor/lib/.git/config", "")]);
    workspace.git(&["init", "-q", "--separate-git-dir", "gitdata"]);
    workspace.link("hooks", "vendor/lib/.git");
    let settings = workspace
        .settings()
        .file(workspace.path("conf/toolcrib.toml"))
        .set("state_dir", workspace.path("var/state").to_str().unwrap());
    let tools = Tools::new(toolcrib::Toolbox::builder().settings(settings).exec(true));
    for path in [
        ".git",
        "vendor/lib/.git/hooks/pre-commit",
        "new/.git/config",
        "new/.GIT/config",
        "new/.git./config",
        "hooks/config",
        "gitdata/hooks/pre-commit",
        "conf/toolcrib.toml",
        "CONF/Toolcrib.toml",
        "var/state/roots/x",
    ] {
        tools.fails(PathDenied, "write_file", json!({"path": path, "content": "changed"}));
        tools.fails(PathDenied, "move_file", json!({"source": "f", "destination": path, "overwrite": true}));
        tools.fails(PathDenied, "apply_patch", json!({"patch": format!("*** Add File: {path}\n+x\n")}));
    }
    for holder in ["conf", "var", "vendor"] {
        tools.fails(PathDenied, "move_file", json!({"source": holder, "destination": "moved"}));
        tools.fails(PathDenied, "delete_file", json!({"path": holder, "recursive": true}));
    }
    tools.fails(PathDenied, "create_directory", json!({"path": "new/.git"}));
    tools.ok("write_file", json!({"path": ".github/.gitignore", "content": "fine"}));
    tools.ok("write_file", json!({"path": "f", "content": "y"}));
    assert_contains(&tools.ok("grep_files", json!({"pattern": "toolcrib-journal"})), "No matches");
}

#[test]
fn a_git_directory_under_another_name_cannot_be_taken_away_with_its_parent() {
    let workspace = Workspace::with(&[
        (".git", "gitdir: store/repo\n"),
        ("store/repo/HEAD", "ref: refs/heads/main\n"),
        ("store/repo/objects/x", ""),
        ("store/repo/refs/x", ""),
    ]);
    let tools = workspace.tools();
    tools.fails(PathDenied, "delete_file", json!({"path": "store", "recursive": true}));
    tools.fails(PathDenied, "move_file", json!({"source": "store", "destination": "aside"}));
}
