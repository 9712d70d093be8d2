use serde_json::{Value, json};
use toolcrib::ErrorCode;

use crate::support::{BINARY, McpClient, Ran, Repo, Workspace, assert_contains, have};

fn in_force(workspace: &Workspace, flags: &[&str]) -> Value {
    toml::from_str(&workspace.cli(&[&["config"], flags].concat()).ok()).unwrap()
}

#[test]
fn a_profile_lies_beneath_the_file_and_the_flags_wherever_it_is_named() {
    let workspace = Workspace::with(&[("own.toml", "command_timeout = 7"), ("named.toml", "profile = 'coding'")]);
    let flags = ["--set", "max_command_timeout=9", "--config", "own.toml", "--profile", "coding"];
    let config = in_force(&workspace, &flags);
    assert_eq!([&config["command_timeout"], &config["max_command_timeout"]], [7.0, 9.0]);
    assert_eq!((&config["shell"], &config["confine_commands"]), (&json!("confined"), &json!(true)));

    assert_eq!(in_force(&workspace, &["--config", "named.toml"])["enable_exec_tools"], true);
    let replaced = in_force(&workspace, &["--config", "named.toml", "--profile", "review"]);
    assert_eq!((&replaced["enable_exec_tools"], &replaced["shell"]), (&json!(false), &json!("off")));

    let mistyped = workspace.cli(&["list", "--profile", "code"]);
    assert_eq!(mistyped.code, Some(2));
    assert_contains(&mistyped.stderr, "must be one of coding, review");
}

#[test]
fn coding_goes_from_reading_to_commit_and_leaves_the_rest_of_the_machine_alone() {
    if !have(&["bwrap", "git"]) {
        return;
    }
    let repo = Repo::with(&[("a.txt", "one\n")]);
    let decoy = repo.write("../decoy", "kept");
    let mut client = McpClient::start(repo.command(&["serve", "--profile", "coding"]).envs(repo.environment()));
    client.ok("edit_file", json!({"path": "a.txt", "old_string": "one", "new_string": "two"}));
    let line = format!("echo lost > {}; tr a-z A-Z < a.txt | tee b.txt", decoy.display());
    assert_contains(&client.ok("shell", json!({"command": line})), "TWO");
    client.ok("git_add", json!({"paths": ["."]}));
    client.ok("git_commit", json!({"message": "Shout"}));
    assert_eq!(repo.git(&["show", "HEAD:b.txt"]), "TWO\n");
    assert_eq!(repo.text("../decoy"), "kept");
    assert_contains(&repo.cli(&["prompt", "--profile", "coding"]).ok(), "Commands run in a sandbox");
}

#[test]
fn coding_without_a_sandbox_runs_nothing_and_says_how_to_get_one() {
    let workspace = Workspace::with(&[("Cargo.toml", "")]);
    let flags = ["--profile", "coding", "--set", "sandbox_runtime=bubblewrap"];
    let without_bwrap = |args: &[&str]| {
        let mut command = workspace.command(&[args, &flags[..]].concat());
        command.env("PATH", "/nowhere");
        command
    };
    let mut client = McpClient::start(&mut without_bwrap(&["serve"]));
    for (tool, arguments) in [("shell", json!({"command": "echo > ran"})), ("run_tests", json!({}))] {
        assert_contains(
            &client.fails(ErrorCode::SandboxUnavailable, tool, arguments),
            "install the bubblewrap package",
        );
    }
    assert!(!workspace.path("ran").exists());
    let setup = Ran::of(&mut without_bwrap(&["setup", "cursor"]));
    assert_contains(&setup.stderr, "Commands will be refused");
    assert_contains(&setup.stderr, "To get one, install the bubblewrap package");
    assert_contains(&setup.stdout, "\"--profile\",\n        \"coding\"");
}

#[test]
fn coding_keeps_the_servers_that_the_operator_mounted_and_review_does_not() {
    let workspace = Workspace::new();
    let server = format!("mcp_servers.own={{command={BINARY:?}, args=['serve', '--tools=think'], read_only=true}}");
    let listed = |profile| workspace.cli(&["list", "--profile", profile, "--set", &server]).ok();
    assert_contains(&listed("coding"), "own__think");
    assert!(!listed("review").contains("own__think"));
}

#[test]
fn adding_to_the_coding_preset_keeps_the_operators_own_tools() {
    let workspace = Workspace::new();
    let server =
        format!("--set=mcp_servers.own={{command={BINARY:?}, args=['serve', '--tools=think'], read_only=true}}");
    let listed = |tools| workspace.cli(&["list", "--profile=coding", "--set=authored_tools=true", &server, tools]).ok();
    for name in ["own__think", "tool_publish", "http_request"] {
        assert_contains(&listed("--tools=coding,web"), name);
        assert!(!listed("--tools=files").contains(name));
    }
}

#[test]
fn review_only_reads_and_says_so() {
    let workspace = Workspace::new();
    let toolbox = workspace.builder().set("profile", "review").exec(true).build().unwrap();
    let offered: Vec<_> = toolbox.catalogue().into_iter().filter(|tool| tool.hidden.is_none()).collect();
    assert!(offered.iter().any(|tool| tool.name == "git_log"));
    assert!(offered.iter().all(|tool| !tool.exec && ["files", "code", "git"].contains(&tool.group.as_str())));
    let prompt = workspace.cli(&["prompt", "--profile", "review"]).ok();
    assert_contains(&prompt, "read-only.\nOff unless the user turns it on: running commands, the web.");
}

#[test]
fn a_file_that_undoes_a_profile_is_warned_of() {
    let own = "enable_exec_tools = true\ntools = ['core']\nshell = 'host'";
    let workspace = Workspace::with(&[("own.toml", own)]);
    for profile in ["coding", "review"] {
        assert_eq!(workspace.cli(&["list", "--profile", profile]).stderr, "");
        let warned = workspace.cli(&["list", "--profile", profile, "--config", "own.toml"]).stderr;
        assert_contains(&warned, &format!("override the `{profile}` profile"));
    }
}
