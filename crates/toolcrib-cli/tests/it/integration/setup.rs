use std::collections::BTreeMap;
use std::process::Command;

use serde_json::{Value, json};

use crate::support::{BINARY, McpClient, Ran, Workspace, assert_contains, have};

/// What `client` would start, read from the snippet as the client would read it.
fn server_of(client: &str, snippet: &str) -> Value {
    match client {
        "claude-code" => {
            let script = format!("claude() {{ printf '%s\\n' \"$@\"; }}\n{snippet}");
            let words = Ran::of(Command::new("sh").args(["-c", &script])).ok();
            let words: Vec<&str> = words.lines().collect();
            let end = words.iter().position(|word| *word == "--").unwrap();
            assert_eq!(
                [&words[..2], &words[end - 3..end]].concat(),
                ["mcp", "add", "--transport", "stdio", "toolcrib"]
            );
            let pairs = words[2..end - 3].chunks(2).inspect(|option| assert_eq!(option[0], "--env"));
            let env: BTreeMap<&str, &str> = pairs.map(|option| option[1].split_once('=').unwrap()).collect();
            json!({"command": words[end + 1], "args": words[end + 2..], "env": env})
        }
        "codex" => toml::from_str::<Value>(snippet).unwrap()["mcp_servers"]["toolcrib"].take(),
        "opencode" => {
            let server = serde_json::from_str::<Value>(snippet).unwrap()["mcp"]["toolcrib"].take();
            let words = server["command"].as_array().unwrap();
            json!({"command": words[0], "args": words[1..], "env": server["environment"]})
        }
        "vscode" => serde_json::from_str::<Value>(snippet).unwrap()["servers"]["toolcrib"].take(),
        _ => serde_json::from_str::<Value>(snippet).unwrap()["mcpServers"]["toolcrib"].take(),
    }
}

/// Starts it as a desktop client does: in `/`, with only the snippet's variables and a home.
fn start(server: &Value, workspace: &Workspace) -> Command {
    let mut command = Command::new(server["command"].as_str().unwrap());
    command.args(server["args"].as_array().unwrap().iter().map(|word| word.as_str().unwrap()));
    command.current_dir("/").env_clear().env("HOME", workspace.base.join("home"));
    command.envs(server["env"].as_object().unwrap().iter().map(|(name, value)| (name, value.as_str().unwrap())));
    command
}

#[test]
fn each_snippet_starts_a_working_server_from_anywhere() {
    let root = "Zoë's \"big\" $HOME project";
    let workspace = Workspace::with(&[(&format!("{root}/a.txt"), "one\ntwo\n"), ("own.toml", "max_lines = 1")]);
    for client in ["claude-code", "claude-desktop", "cursor", "vscode", "codex", "gemini", "opencode"] {
        let flags = ["--root", root, "--exec", "--tools", "read_file,undo", "--config", "own.toml"];
        let server = server_of(client, &Ran::of(workspace.command(&["setup", client]).args(flags)).ok());
        assert_eq!(server["env"]["PATH"], std::env::var("PATH").unwrap());
        assert_eq!(server["type"] == "stdio", ["cursor", "vscode"].contains(&client));
        assert_eq!(server["tool_timeout_sec"] == 310, client == "codex");
        let mut mcp = McpClient::start(&mut start(&server, &workspace));
        assert_eq!(mcp.tool_names(), ["read_file", "undo"], "{client}");
        let read = mcp.ok("read_file", json!({"path": "a.txt"}));
        assert!(read.contains("one") && !read.contains("two"), "{read}");
    }
}

#[test]
fn a_snippet_has_the_settings_that_setup_was_run_with() {
    let own = "max_lines = 7\nblocked_commands = ['/bin/rm']";
    let workspace =
        Workspace::with(&[("a b/f", ""), ("2024/f", ""), ("logs/f", ""), ("../own/toolcrib/config.toml", own)]);
    let pairs = [
        "audit_log=./logs/../audit.jsonl",
        "tools_dir=2024",
        "skill_dirs=a b",
        "extra_read_roots=['a b', '2024']",
        "grants={snippets={read_paths=['2024'], network=true}}",
        "blocked_commands=rm",
    ];
    let run = |command: &[&str]| {
        let flags = pairs.iter().flat_map(|pair| ["--set", pair]);
        Ran::of(workspace.command(command).args(flags).env("XDG_CONFIG_HOME", workspace.base.join("own"))).ok()
    };
    let here = run(&["config"]);
    assert_contains(&here, "max_lines = 7");
    for client in ["claude-code", "cursor", "codex"] {
        let mut server = server_of(client, &run(&["setup", client]));
        server["args"][0] = "config".into();
        assert_eq!(Ran::of(&mut start(&server, &workspace)).ok(), here, "{client}");
    }
}

#[test]
fn a_server_started_at_a_terminal_says_what_it_waits_for() {
    let workspace = Workspace::new();
    let tools = workspace.tools_with(json!({"allowed_commands": [BINARY], "env": {"HOME": workspace.base}}));
    tools.ok("process_start", json!({"command": BINARY, "args": ["serve"], "pty": true}));
    let said = tools.ok("process_output", json!({"id": "proc_1", "until": "setup", "wait": 120}));
    assert_contains(&said, "waiting for an MCP client");
    assert_eq!(workspace.cli(&["serve"]).stderr, "");
}

#[test]
fn setup_prints_no_key_and_never_picks_the_home_directory() {
    let workspace = Workspace::new();
    let ran = workspace.cli(&["setup", "cursor", "--set", "brave_api_key=hush", "--set", "max_lines=5"]);
    assert_contains(&ran.stdout, "max_lines=5");
    assert_contains(&ran.stderr, "--profile coding");
    assert!(!format!("{ran:?}").contains("hush"));
    let others = workspace.cli(&[
        "setup",
        "cursor",
        "--set",
        "env.TOKEN=hush",
        "--set",
        "grants.commands={env = {TOKEN = 'hush'}}",
        "--set",
        "http_proxy=http://me:hush@127.0.0.1:1",
    ]);
    assert!(!others.ok().contains("hush"));
    assert_contains(
        &Ran::of(workspace.command(&["setup", "cursor"]).env("HOME", &workspace.root)).stderr,
        "--root DIR",
    );
}

#[test]
fn bash_completes_commands_flags_and_tools() {
    if !have(&["bash"]) {
        return;
    }
    let workspace = Workspace::new();
    let script = workspace.write("script", workspace.cli(&["completions", "bash"]).ok());
    for (typed, expected) in [("'' se", "serve setup"), ("serve --ht", "--http"), ("call grep_", "grep_files")] {
        let ask = format!(
            "source $0; set -- {typed}; COMP_WORDS=(toolcrib $1 $2); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
             _toolcrib toolcrib $2 $1; echo ${{COMPREPLY[*]}}"
        );
        assert_eq!(Ran::of(Command::new("bash").args(["-c", &ask]).arg(&script)).ok().trim(), expected);
    }
    for shell in ["zsh", "fish"] {
        assert_contains(&workspace.cli(&["completions", shell]).ok(), "allow-command");
    }
}

#[test]
fn every_example_in_the_help_parses() {
    let workspace = Workspace::new();
    for command in ["", "serve", "call", "list", "setup", "wrap", "completions"] {
        let help = Ran::of(workspace.command(&["help"]).args(command.split_whitespace())).ok();
        let examples: Vec<&str> = help.lines().filter_map(|line| line.strip_prefix("  toolcrib ")).collect();
        assert!(!examples.is_empty(), "{help}");
        for example in examples {
            let words = shlex::split(example.split(" > ").next().unwrap()).unwrap();
            // The missing file stops the command after it has been parsed and before it does anything.
            let ran = Ran::of(workspace.command(&["--config", "missing.toml"]).args(words));
            assert!(ran.code == Some(0) || ran.stderr.contains("missing.toml"), "{example}: {ran:?}");
        }
    }
}

#[test]
fn a_snippet_fits_what_its_client_can_take() {
    let workspace = Workspace::new();
    assert_contains(&workspace.cli(&["setup", "gemini"]).stderr, "does not trust");
    let mut random = fastrand::Rng::with_seed(1);
    let noise = image::RgbImage::from_fn(600, 600, |_, _| image::Rgb([random.u8(..), random.u8(..), random.u8(..)]));
    noise.save(workspace.path("noise.png")).unwrap();
    workspace.write("long.wav", [&b"RIFF\x24\0\0\0WAVEfmt "[..], &vec![0; 1 << 20]].concat());
    let mut server = server_of("claude-desktop", &workspace.cli(&["setup", "claude-desktop"]).ok());
    let mut mcp = McpClient::start(&mut start(&server, &workspace));
    let result = mcp.call("read_media_file", json!({"path": "noise.png"})).to_string();
    assert!(result.contains("image/") && (10_000..1_000_000).contains(&result.len()), "{}", result.len());
    mcp.fails(toolcrib::ErrorCode::TooLarge, "read_media_file", json!({"path": "long.wav"}));
    server["args"][0] = "config".into();
    assert_contains(&Ran::of(&mut start(&server, &workspace)).ok(), "max_command_timeout = 50");
}
