use super::{at_home, setup};
use crate::support::{BINARY, Ran, Workspace, assert_contains};

/// `doctor`'s report with only `programs` installed.
fn doctor(workspace: &Workspace, programs: &[&str]) -> Ran {
    for program in programs {
        workspace.write(&format!("../bin/{program}"), "");
    }
    let mut command = at_home(workspace, &["doctor", "--set=docker_program=/absent"]);
    Ran::of(command.env("PATH", workspace.base.join("bin")))
}

#[test]
fn it_says_of_each_installed_client_whether_its_tools_go_round_toolcrib() {
    for (client, program) in
        [("claude-code", "claude"), ("codex", "codex"), ("gemini", "gemini"), ("opencode", "opencode")]
    {
        let workspace = Workspace::new();
        assert!(!doctor(&workspace, &[]).stdout.contains(client));
        let says = |mark: &str, text: &str| {
            assert_contains(
                &doctor(&workspace, &[program]).stdout,
                &format!("{mark:<5}{client:<13}toolcrib is {text}"),
            );
        };

        says("--", "not set up in this project, and its own tools go round toolcrib: ");
        setup(&workspace, &[client, "--write", "--keep-tools"]).ok();
        says("--", "set up in this project, but its own tools go round toolcrib: ");
        setup(&workspace, &[client, "--write"]).ok();
        says("ok", "set up in this project, and the client's own tools are off");
    }
}

#[test]
fn it_notices_settings_and_hooks_that_a_client_will_not_run() {
    let agent = r#"{"agent": {"build": {"permission": {"bash": "allow"}}}}"#;
    let gone = r#"{"mcpServers": {"toolcrib": {"command": "/gone/toolcrib"}}}"#;
    let elsewhere = serde_json::json!({"mcpServers": {"toolcrib": {"command": BINARY, "args": ["--root", "/other"]}}});
    for (client, file, text, expected) in [
        ("codex", "unrelated", "", "hooks: not run. Codex skips a hook until you trust it"),
        ("codex", "../home/.codex/config.toml", "", "FAIL codex        Codex does not trust this project"),
        ("gemini", "../home/.gemini/trustedFolders.json", "{}", "FAIL gemini       Gemini CLI does not trust"),
        ("gemini", "../home/.gemini/settings.json", r#"{"hooksConfig": {"enabled": false}}"#, "hooks: not run"),
        ("claude-code", "../home/.claude/settings.json", r#"{"disableAllHooks": true}"#, "not run. `disableAllHooks`"),
        ("claude-code", ".mcp.json", gone, "FAIL claude-code  it is set up to start /gone/toolcrib"),
        ("claude-code", ".mcp.json", &elsewhere.to_string(), "its server works on /other"),
        ("claude-code", ".mcp.json", "{", "cannot parse"),
        ("opencode", "../home/.config/opencode/opencode.json", agent, "go round toolcrib: bash\n"),
    ] {
        let workspace = Workspace::new();
        setup(&workspace, &[client, "--write"]).ok();
        workspace.write(file, text);
        assert_contains(&doctor(&workspace, &["claude", "codex", "gemini", "opencode"]).stdout, expected);
    }
}

#[test]
fn it_notices_hooks_that_came_with_a_copied_project() {
    for (client, program) in [("claude-code", "claude"), ("opencode", "opencode")] {
        let workspace = Workspace::with(&[("../original/a", "")]);
        setup(&workspace, &[client, "--hooks", "--write", "--root", "../original"]).ok();
        Ran::of(std::process::Command::new("cp").args(["-a", "original/.", "root"]).current_dir(&workspace.base)).ok();
        assert_contains(&doctor(&workspace, &[program]).stdout, "/original, and not on this project");
    }
}
