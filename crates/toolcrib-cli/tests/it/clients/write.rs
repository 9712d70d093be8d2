use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde_json::json;

use super::{at_home, settings, setup};
use crate::support::{Ran, Repo, Workspace, assert_contains};

const CLIENTS: [&str; 6] = ["claude-code", "codex", "gemini", "opencode", "cursor", "vscode"];

/// Settings of the user's own, some of which toolcrib must change, with comments and layouts of all kinds.
const OWN_FILES: [(&str, &str); 9] = [
    (".mcp.json", r#"{"mcpServers":{"mine":{"command":"mine"}}}"#),
    (
        ".claude/settings.local.json",
        "\u{feff}{\r\n\t\"permissions\": {\"deny\": [\"WebFetch\"]},\r\n\t\"model\": \"mine\"\r\n}",
    ),
    (
        ".codex/config.toml",
        "# my note\r\nsandbox_mode = 'workspace-write' # my reason\r\nfeatures.mine = true\r\n\r\n[mcp_servers.mine]\r\ncommand = 'mine'\r\n",
    ),
    (".codex/hooks.json", r#"{"hooks": {"PreToolUse": [{"hooks": [{"type": "command", "command": "mine"}]}]}}"#),
    ("../home/.codex/config.toml", "# my note\nmodel = 'mine'\n\n[projects.\"/other\"]\ntrust_level = \"trusted\"\n"),
    (
        ".gemini/settings.json",
        "{\n  // my note\n  \"tools\": {\"core\": [\"glob\"]}, /* my reason */\n  \"ui\": {}\n}\n",
    ),
    ("../home/.gemini/trustedFolders.json", "{\n  \"/other\": \"TRUST_FOLDER\"\n}"),
    ("opencode.jsonc", "// my note\n{\n  \"permission\": \"ask\",\n  \"model\": \"mine\",\n}\n"),
    (".cursor/mcp.json", ""),
];

/// Every file and directory of the project and the home, with its bytes.
fn everything(workspace: &Workspace) -> BTreeMap<PathBuf, String> {
    fn add(path: &Path, found: &mut BTreeMap<PathBuf, String>) {
        found.insert(path.to_owned(), std::fs::read(path).unwrap_or_default().escape_ascii().to_string());
        for entry in std::fs::read_dir(path).into_iter().flatten() {
            add(&entry.unwrap().path(), found);
        }
    }
    let mut found = BTreeMap::new();
    add(&workspace.root, &mut found);
    add(&workspace.base.join("home"), &mut found);
    found
}

#[test]
fn it_names_what_it_changes_changes_nothing_twice_and_takes_all_back() {
    for (client, files) in CLIENTS.into_iter().flat_map(|client| [(client, &[][..]), (client, &OWN_FILES)]) {
        let workspace = Workspace::with(files);
        let before = everything(&workspace);

        let said = setup(&workspace, &[client, "--exec", "--write"]).ok();
        let written = everything(&workspace);
        let changed = written.iter().filter(|(path, bytes)| path.is_file() && before.get(*path) != Some(bytes));
        let changed: Vec<&PathBuf> = changed.map(|(path, _)| path).collect();
        assert!(!changed.is_empty());
        for path in changed {
            let verb = if before.contains_key(path) { "Changed" } else { "Created" };
            assert_contains(
                &said,
                &format!("{verb} {}\n", path.strip_prefix(&workspace.root).unwrap_or(path).display()),
            );
        }

        assert_contains(&setup(&workspace, &[client, "--exec", "--write"]).ok(), "No file was changed");
        assert_eq!(everything(&workspace), written, "{client}");
        setup(&workspace, &[client, "--remove"]).ok();
        assert_eq!(everything(&workspace), before, "{client}");
        assert_contains(&setup(&workspace, &[client, "--remove"]).ok(), "No file was changed");
    }
}

#[test]
fn the_users_other_settings_and_comments_stay() {
    let workspace = Workspace::with(&OWN_FILES);
    for client in CLIENTS {
        setup(&workspace, &[client, "--exec", "--write"]).ok();
    }
    for (file, before) in OWN_FILES {
        let after = workspace.text(file);
        for part in ["my note", "my reason", "mine", "/other", "\u{feff}"] {
            assert_eq!(after.matches(part).count(), before.matches(part).count(), "{part} in {file}: {after}");
        }
        assert!(!before.contains('\r') || !after.replace("\r\n", "").contains('\n'), "{file}: {after:?}");
    }

    let codex = settings(&workspace, ".codex/config.toml");
    assert_eq!(codex["sandbox_mode"], "read-only");
    assert_eq!(codex["features"], json!({"mine": true, "shell_tool": false, "view_image": false}));
    assert_eq!(codex["mcp_servers"]["toolcrib"]["tool_timeout_sec"], 310);
    assert_eq!(settings(&workspace, ".mcp.json")["mcpServers"]["toolcrib"]["timeout"], 310_000);
    let permission = &settings(&workspace, "opencode.jsonc")["permission"];
    assert_eq!([&permission["*"], &permission["bash"], &permission["toolcrib_*"]], ["ask", "deny", "allow"]);
    assert!(!workspace.path("opencode.json").exists());
}

#[test]
fn removing_keeps_what_the_user_had_and_what_they_have_changed_since() {
    let workspace = Workspace::with(&OWN_FILES);
    for client in ["claude-code", "codex", "opencode"] {
        setup(&workspace, &[client, "--write"]).ok();
    }
    let edit = |file: &str, old: &str, new: &str| workspace.write(file, workspace.text(file).replacen(old, new, 1));
    edit(".claude/settings.local.json", "\"Bash\"", "\"Bash\", \"Later\"");
    edit(".codex/config.toml", "view_image = false", "view_image = true");
    edit("opencode.jsonc", "mine", "later");
    for client in ["claude-code", "codex", "opencode"] {
        setup(&workspace, &[client, "--remove"]).ok();
    }

    let claude = json!({"permissions": {"deny": ["WebFetch", "Later"]}, "model": "mine"});
    assert_eq!(settings(&workspace, ".claude/settings.local.json"), claude);
    let codex = json!({
        "sandbox_mode": "workspace-write",
        "features": {"mine": true, "view_image": true},
        "mcp_servers": {"mine": {"command": "mine"}},
    });
    assert_eq!(settings(&workspace, ".codex/config.toml"), codex);
    assert_contains(&workspace.text(".codex/config.toml"), "# my reason");
    assert_eq!(settings(&workspace, "opencode.jsonc"), json!({"permission": "ask", "model": "later"}));
}

#[test]
fn other_flags_replace_the_earlier_ones() {
    let workspace = Workspace::new();
    let file = ".claude/settings.local.json";
    setup(&workspace, &["claude-code", "--exec", "--write"]).ok();
    let ran = setup(&workspace, &["claude-code", "--profile", "review", "--write", "--keep-tools"]);
    assert_contains(&ran.stderr, "go round toolcrib's guards: Bash, ");
    assert_eq!(settings(&workspace, file)["permissions"], json!({"allow": ["mcp__toolcrib"]}));
    assert_eq!(settings(&workspace, file)["hooks"]["PreToolUse"].as_array().unwrap().len(), 1);
    assert!(!workspace.text(".mcp.json").contains("--exec") && !workspace.text(file).contains("--exec"));

    setup(&workspace, &["claude-code", "--hooks", "--remove"]).ok();
    assert!(settings(&workspace, file)["hooks"].is_null());
    setup(&workspace, &["claude-code", "--hooks", "--write"]).ok();
    assert_contains(&workspace.text(".mcp.json"), "review");
    setup(&workspace, &["claude-code", "--remove"]).ok();
    assert_eq!(workspace.snapshot(), BTreeMap::new());
}

#[test]
fn without_its_receipt_it_still_removes_what_it_wrote() {
    for client in CLIENTS {
        let workspace = Workspace::new();
        setup(&workspace, &[client, "--exec", "--write"]).ok();
        std::fs::remove_dir_all(workspace.base.join("state")).unwrap();
        setup(&workspace, &[client, "--remove"]).ok();
        assert!(!workspace.snapshot().keys().any(|path| workspace.root.join(path).is_file()), "{client}");
    }
}

#[test]
fn without_its_receipt_it_leaves_the_users_own_settings() {
    let files = [
        (".claude/settings.local.json", r#"{"permissions": {"deny": ["WebFetch"]}}"#),
        (".codex/config.toml", "sandbox_mode = 'read-only'\n"),
        ("opencode.json", r#"{"$schema": "https://opencode.ai/config.json", "permission": {"bash": "deny"}}"#),
    ];
    for (client, (file, text)) in ["claude-code", "codex", "opencode"].into_iter().zip(files) {
        let workspace = Workspace::with(&[(file, text)]);
        let before = settings(&workspace, file);
        setup(&workspace, &[client, "--write", "--keep-tools"]).ok();
        std::fs::remove_dir_all(workspace.base.join("state")).unwrap();
        setup(&workspace, &[client, "--remove"]).ok();
        assert_eq!(settings(&workspace, file), before);
    }
}

#[test]
fn what_came_with_a_copied_project_is_replaced_and_then_removed() {
    for client in CLIENTS {
        let workspace = Workspace::new();
        setup(&workspace, &[client, "--write"]).ok();
        Ran::of(std::process::Command::new("cp").args(["-a", "root", "copy"]).current_dir(&workspace.base)).ok();

        setup(&workspace, &[client, "--write", "--root", "../copy"]).ok();
        setup(&workspace, &[client, "--remove", "--root", "../copy"]).ok();
        let left =
            Ran::of(std::process::Command::new("find").args(["copy", "-type", "f"]).current_dir(&workspace.base));
        assert_eq!(left.ok(), "", "{client}");
    }
}

#[test]
fn no_comment_is_lost_with_a_setting_and_the_servers_own_additions_stay() {
    for (client, file, entry, before, comment) in [
        ("codex", ".codex/config.toml", "/mcp_servers/toolcrib", "command =", "# my note\n"),
        ("gemini", ".gemini/settings.json", "/mcpServers/toolcrib", "\"command\"", "// my note\n"),
    ] {
        let workspace = Workspace::new();
        setup(&workspace, &[client, "--write"]).ok();
        let (path, added) =
            if client == "codex" { ("PATH =", "MINE = 'x', ") } else { ("\"PATH\"", "\"MINE\": \"x\", ") };
        let text = workspace.text(file).replace(path, &format!("{added}{path}"));
        workspace.write(file, text.replacen(before, &format!("{comment}{before}"), 1));

        setup(&workspace, &[client, "--write", "--exec"]).ok();
        assert_eq!(settings(&workspace, file).pointer(entry).unwrap()["env"]["MINE"], "x");
        assert_contains(&workspace.text(file), comment);
        setup(&workspace, &[client, "--remove"]).ok();
        assert_contains(&workspace.text(file), comment);
        assert_eq!(settings(&workspace, file), json!({}));
    }
}

#[test]
fn a_receipt_of_format_1_is_read_and_a_newer_one_is_left_alone() {
    let workspace = Workspace::with(&[(".codex/config.toml", "sandbox_mode = 'read-only'\n")]);
    setup(&workspace, &["codex", "--write"]).ok();
    let found =
        Ran::of(std::process::Command::new("find").arg(workspace.base.join("state")).args(["-name", "codex.json"]));
    let receipt = PathBuf::from(found.ok().trim());

    std::fs::write(&receipt, r#"{"format": 2}"#).unwrap();
    let before = everything(&workspace);
    assert_contains(&setup(&workspace, &["codex", "--remove"]).stderr, "a newer toolcrib");
    assert_eq!(everything(&workspace), before);
    assert_eq!(std::fs::read_to_string(&receipt).unwrap(), r#"{"format": 2}"#);

    std::fs::write(&receipt, include_str!("../stored_state/setup_receipt1.json")).unwrap();
    setup(&workspace, &["codex", "--remove"]).ok();
    assert_eq!(settings(&workspace, ".codex/config.toml")["sandbox_mode"], "workspace-write");
}

#[test]
fn hooks_that_name_a_renamed_binary_are_removed_too() {
    let command = "env /opt/toolcrib-linux-x64 hook claude-code before || exit 1";
    let settings = json!({"hooks": {"PreToolUse": [{"hooks": [{"type": "command", "command": command}]}]}});
    let workspace = Workspace::with(&[(".claude/settings.local.json", &settings.to_string())]);

    setup(&workspace, &["claude-code", "--remove"]).ok();
    let left = std::fs::read_to_string(workspace.path(".claude/settings.local.json")).unwrap_or_default();
    assert!(!left.contains("toolcrib"), "{left}");
}

#[test]
fn a_file_that_cannot_take_the_edits_stops_all_of_them() {
    let utf16: Vec<u8> = "\u{feff}{}".encode_utf16().flat_map(u16::to_le_bytes).collect();
    for (client, file, bytes, complaint) in [
        ("claude-code", ".claude/settings.local.json", &b"{\n\"a\": 1\n\"b\": 2}"[..], "on line 2"),
        ("claude-code", ".mcp.json", b"[]", "does not hold an object"),
        ("claude-code", ".mcp.json", &utf16, "is not UTF-8"),
        ("claude-code", ".mcp.json", br#"{"mcpServers": {}, "mcpServers": {}}"#, "is there twice"),
        ("claude-code", ".claude/settings.local.json", br#"{"permissions": {"deny": "Bash"}}"#, "`permissions.deny`"),
        ("codex", "../home/.codex/config.toml", b"a = 1\nkey = hush", "on line 2"),
        ("codex", ".codex/config.toml", b"features = 1", "`features.shell_tool`"),
        ("gemini", "../home/.gemini/trustedFolders.json", b"{", "cannot parse"),
    ] {
        let workspace = Workspace::new();
        let path = workspace.write(file, bytes);
        let before = everything(&workspace);
        let ran = setup(&workspace, &[client, "--write"]);
        assert_eq!(ran.code, Some(2), "{ran:?}");
        for part in ["nothing was changed", path.to_str().unwrap(), complaint] {
            assert_contains(&ran.stderr, part);
        }
        assert!(!ran.stderr.contains("hush"));
        assert_eq!(everything(&workspace), before);
    }
}

#[test]
fn it_never_writes_what_other_projects_read() {
    let workspace =
        Workspace::with(&[("../home/.claude/settings.json", "{}"), ("../home/.gemini/settings.json", "{}")]);
    workspace.link(".gemini", workspace.base.join("home/.gemini"));
    let distrust = format!("projects.{:?}.trust_level = 'untrusted'", workspace.root);
    workspace.write("../home/.codex/config.toml", distrust);
    let before = everything(&workspace);

    assert_contains(&setup(&workspace, &["gemini", "--write"]).stderr, "out of the project");
    assert_contains(&setup(&workspace, &["claude-code", "--write", "--root", "../home"]).stderr, "every project");
    assert_contains(&setup(&workspace, &["claude-desktop", "--write"]).stderr, "no settings for one project");
    assert_contains(&setup(&workspace, &["codex", "--write"]).stderr, "not trusted");
    assert_eq!(everything(&workspace), before);
}

#[test]
fn a_moved_and_linked_file_of_the_users_keeps_its_link_and_mode() {
    let workspace = Workspace::with(&[("../dotfiles/codex.toml", "model = 'mine'\n"), ("../moved/other", "")]);
    workspace.link("../moved/config.toml", "../dotfiles/codex.toml");
    workspace.set_mode("../dotfiles/codex.toml", 0o640);
    Ran::of(at_home(&workspace, &["setup", "codex", "--write"]).env("CODEX_HOME", workspace.base.join("moved"))).ok();

    assert!(workspace.path("../moved/config.toml").is_symlink());
    assert_eq!(workspace.mode("../dotfiles/codex.toml"), 0o640);
    let projects = &settings(&workspace, "../dotfiles/codex.toml")["projects"];
    assert_eq!(*projects, json!({workspace.root.to_str().unwrap(): {"trust_level": "trusted"}}));
}

#[test]
fn what_would_override_the_new_settings_is_brought_in_line() {
    let gemini = json!({"mcpServers": {"trusted": {"trust": true}, "other": {}}}).to_string();
    let opencode = r#"{"permission": {"bash": "deny", "*": "allow"}}"#;
    let workspace = Workspace::with(&[("opencode.json", opencode), ("../home/.gemini/settings.json", &gemini)]);
    let root = workspace.root.to_str().unwrap();
    let added = json!({"projects": {root: {"mcpServers": {"toolcrib": {"command": "old"}}}}});
    workspace.write("../home/.claude.json", added.to_string());

    setup(&workspace, &["claude-code", "--write"]).ok();
    let in_force = &settings(&workspace, "../home/.claude.json")["projects"][root]["mcpServers"];
    assert_eq!(*in_force, settings(&workspace, ".mcp.json")["mcpServers"]);

    setup(&workspace, &["opencode", "--write"]).ok();
    assert_eq!(settings(&workspace, "opencode.json")["permission"].as_object().unwrap().keys().next().unwrap(), "*");

    assert_contains(&setup(&workspace, &["gemini", "--write"]).stderr, "the server `other`");
    assert_eq!(
        settings(&workspace, ".gemini/settings.json")["tools"]["core"],
        json!(["mcp_toolcrib_*", "mcp_trusted_*"])
    );
}

#[test]
fn git_ignores_the_files_that_it_creates() {
    let repo = Repo::with(&[("a", "")]);
    let before = everything(&repo);
    assert_contains(&setup(&repo, &["claude-code", "--write"]).ok(), "Changed .git/info/exclude");
    assert_eq!(repo.git(&["--no-optional-locks", "status", "--porcelain"]), "");
    setup(&repo, &["claude-code", "--remove"]).ok();
    assert_eq!(everything(&repo), before);
}

#[test]
fn a_worktree_ignores_them_too_and_a_file_that_stays_is_no_longer_ignored() {
    let repo = Repo::with(&[("a", "")]);
    repo.git(&["worktree", "add", "-q", "../other"]);
    let status = |directory: &str| repo.git(&["-C", directory, "status", "--porcelain", "-uall"]);
    setup(&repo, &["gemini", "--write"]).ok();
    setup(&repo, &["gemini", "--write", "--root", "../other"]).ok();
    setup(&repo, &["gemini", "--remove"]).ok();
    assert_eq!(status("../other"), "");

    let file = "../other/.gemini/settings.json";
    repo.write(file, repo.text(file).replacen('{', "{\"mine\": 1,", 1));
    setup(&repo, &["gemini", "--remove", "--root", "../other"]).ok();
    assert_contains(&status("../other"), "?? .gemini/settings.json");
}
