//! What to give an MCP client so that it starts this binary on this workspace.
//!
//! Desktop clients start servers in `/` with a bare PATH, so every path is absolute and some variables go along.

use std::path::Path;

use serde_json::{Map, Value, json};
use toolcrib::{ErrorCode, Result, Settings, Toolbox};

use crate::options::Options;

/// Without the last two, the server would have other settings and another undo history than the user's terminal.
const VARIABLES: [&str; 3] = ["PATH", "XDG_CONFIG_HOME", "XDG_STATE_HOME"];

/// Lets toolcrib's own timeout, whose result has the output so far, come before the client's.
const TIMEOUT_MARGIN_SECONDS: f64 = 10.0;

/// Claude Desktop gives up on a call after a time that cannot be set: a minute in some versions, four in others.
const DESKTOP_CALL_SECONDS: f64 = 60.0;
/// It also refuses a result of over 1 MB. This much media is less, even as base64.
const DESKTOP_MEDIA_BYTES: u64 = 700_000;

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Client {
    ClaudeCode,
    ClaudeDesktop,
    Cursor,
    Vscode,
    Codex,
    Gemini,
}

pub async fn run(toolbox: &Toolbox, settings: &Settings, options: &Options, client: Client, hooks: bool) -> Result<()> {
    let config = toolbox.config();
    let mut options = options.clone();
    let mut advice = vec![client.place().to_owned()];
    // A client's configuration is often committed, and a command line is public.
    for pair in options.set.extract_if(.., |pair| may_hold_key(pair)) {
        let key = pair.split('=').next().unwrap_or_default();
        advice.push(format!("`--set {key}` is left out, as it may hold a key: put it in toolcrib's config.toml."));
    }
    for pair in &mut options.set {
        if let Some(anchored) = with_absolute_paths(pair, toolbox) {
            *pair = anchored;
        }
    }
    if hooks {
        let state = VARIABLES[1..].iter().filter_map(|name| Some(format!("{name}={}", std::env::var(name).ok()?)));
        let words = ["env".to_owned()].into_iter().chain(state).chain(command("checkpoint", toolbox, &options)?);
        let (snippet, place) = crate::hooks::snippet(client, &words.collect::<Vec<_>>())?;
        crate::print(&snippet);
        advice[0] =
            format!("{place} Then `toolcrib changes` lists what the agent did, and `toolcrib undo` takes it back.");
        advice.iter().for_each(crate::warn);
        return Ok(());
    }
    if config.get("profile").is_none() {
        let limit = match config.get("enable_exec_tools") == Some(true.into()) {
            true => "",
            false => "The tools are read-only. ",
        };
        advice.push(format!(
            "{limit}With --profile coding the model can edit, test, commit and run any command in a sandbox. With \
             --profile review it only reads code and history."
        ));
    }
    if config.get("tools").is_none() {
        advice.push(
            "Every definition costs tokens on every turn: a profile offers only those that its job needs.".into(),
        );
    }
    if config.get("shell") == Some("confined".into()) && !crate::is_remote(toolbox) {
        advice.extend(
            toolcrib_exec::sandbox_advice(toolcrib_host::load_settings(settings)?, toolcrib_host::SANDBOX_PROXY)
                .await?,
        );
        // Hosts that the user has chosen are not added to.
        if config.get("profile").is_some() && config.get("grants.commands.hosts") == Some(json!([])) {
            options.allow_host = toolcrib_exec::registry_hosts(toolcrib_host::load_settings(settings)?).await?;
            advice.extend((!options.allow_host.is_empty()).then(|| {
                let hosts = options.allow_host.join(", ");
                format!("Commands may reach {hosts}, which your package managers use here. Take out any that you do not want.")
            }));
        }
    }

    let longest_call = config.get("max_command_timeout").and_then(|seconds| seconds.as_f64()).unwrap_or_default();
    if matches!(client, Client::ClaudeDesktop) {
        let seconds = DESKTOP_CALL_SECONDS - TIMEOUT_MARGIN_SECONDS;
        if longest_call > seconds {
            options.set.push(format!("max_command_timeout={seconds}"));
            advice.push(format!(
                "Claude Desktop may give up on a call after a minute, so commands get {seconds} s. Longer ones can run in the background."
            ));
        }
        if config.get("max_sent_media_bytes").is_none() {
            options.set.push(format!("max_sent_media_bytes={DESKTOP_MEDIA_BYTES}"));
        }
    }

    let words = command("serve", toolbox, &options)?;
    let mut snippet = client.snippet(&words[0], &words[1..], longest_call + TIMEOUT_MARGIN_SECONDS)?;
    // Codex hides a server's tools behind its search, all of them or none, so this suits only a chosen few.
    if matches!(client, Client::Codex) && config.get("tools").is_some() {
        snippet.push_str("\nomit_tools_from = [\"deferred\"]");
    }
    crate::print(&snippet);
    advice.iter().for_each(crate::warn);
    Ok(())
}

/// The words that run `subcommand` on this workspace from any directory.
fn command(subcommand: &str, toolbox: &Toolbox, options: &Options) -> Result<Vec<String>> {
    let program = std::env::current_exe()
        .map_err(|error| ErrorCode::IoError.with(format!("cannot find toolcrib's own path: {error}")))?;
    let mut words = vec![text(&program)?, subcommand.to_owned()];
    // The root of a remote workspace is the far end's to name.
    if !crate::is_remote(toolbox) {
        let no_root = || ErrorCode::BadArguments.with("run setup in the project's directory, or pass --root DIR");
        words.extend(["--root".to_owned(), text(toolbox.config().root().ok_or_else(no_root)?)?]);
    }
    words.extend(options.flags());
    Ok(words)
}

/// `KEY=VALUE` with its paths as the settings in force have them, or `None` if it holds no relative one.
fn with_absolute_paths(pair: &str, toolbox: &Toolbox) -> Option<String> {
    let (key, text) = pair.split_once('=')?;
    let typed: toml::Value = text.parse().unwrap_or_else(|_| text.into());
    let mut anchored = typed.clone();
    anchor(&mut anchored, &toolbox.config().get(key.trim())?);
    match anchored {
        _ if anchored == typed => None,
        toml::Value::String(path) => Some(format!("{key}={path}")),
        several => Some(format!("{key}={several}")),
    }
}

/// A value is a relative path if the settings in force hold it as taken from the current directory.
fn anchor(typed: &mut toml::Value, in_force: &Value) {
    match typed {
        toml::Value::Array(items) => items.iter_mut().for_each(|item| anchor(item, in_force)),
        toml::Value::Table(table) => table.iter_mut().for_each(|(key, value)| anchor(value, &in_force[key.as_str()])),
        _ => {
            let text = typed.as_str().map_or_else(|| typed.to_string(), str::to_owned);
            let Ok(from_here) = std::path::absolute(text) else { return };
            let held = in_force.as_array().map_or(std::slice::from_ref(in_force), Vec::as_slice);
            if let Some(path) = held.iter().filter_map(Value::as_str).find(|path| Path::new(path) == from_here) {
                *typed = path.into();
            }
        }
    }
}

fn may_hold_key(pair: &str) -> bool {
    let key = pair.split('=').next().unwrap_or_default().trim();
    let has_login_or_query = (pair.contains("://") || key == "http_proxy") && pair.contains(['@', '?']);
    let sets_variables = key.split('.').any(|part| part == "env");
    let for_a_server = key.starts_with("mcp_servers") && (pair.contains("headers") || pair.contains("env"));
    let grants_variables =
        key.starts_with("grants") && ["env=", "env."].iter().any(|mark| pair.replace(' ', "").contains(mark));
    key.ends_with("_api_key") || has_login_or_query || sets_variables || for_a_server || grants_variables
}

fn text(path: &Path) -> Result<String> {
    let not_text = || ErrorCode::BadPath.with(format!("{} is not UTF-8, so no client can name it", path.display()));
    path.to_str().map(str::to_owned).ok_or_else(not_text)
}

impl Client {
    fn place(self) -> &'static str {
        match self {
            Self::ClaudeCode => "Run that command in the project's directory.",
            Self::ClaudeDesktop => {
                "Merge that into claude_desktop_config.json (Settings, Developer, Edit Config), and restart the app."
            }
            Self::Cursor => "Merge that into .cursor/mcp.json in the project, or ~/.cursor/mcp.json.",
            Self::Vscode => "Merge that into .vscode/mcp.json in the project.",
            Self::Codex => "Add that to ~/.codex/config.toml.",
            Self::Gemini => {
                "Merge that into .gemini/settings.json in the project, or ~/.gemini/settings.json. Gemini CLI starts \
                 no server in a folder that it does not trust: trust this one with its /permissions command."
            }
        }
    }

    fn snippet(self, program: &str, arguments: &[String], call_seconds: f64) -> Result<String> {
        let variables = || VARIABLES.into_iter().filter_map(|name| Some((name, std::env::var(name).ok()?)));
        let env: Map<String, Value> = variables().map(|(name, value)| (name.to_owned(), value.into())).collect();
        let mut server = json!({"command": program, "args": arguments, "env": env});
        if matches!(self, Self::Cursor | Self::Vscode) {
            server["type"] = "stdio".into();
        }
        Ok(match self {
            Self::ClaudeCode => {
                let pairs: Vec<String> = variables().map(|(name, value)| format!("{name}={value}")).collect();
                let mut words = vec!["claude", "mcp", "add"];
                words.extend(pairs.iter().flat_map(|pair| ["--env", pair]));
                // `--env` takes several values, so another option must come between it and the name.
                words.extend(["--transport", "stdio", "toolcrib", "--", program]);
                words.extend(arguments.iter().map(String::as_str));
                shlex::try_join(words).map_err(|error| ErrorCode::BadArguments.with(error.to_string()))?
            }
            Self::ClaudeDesktop | Self::Cursor | Self::Gemini => {
                format!("{:#}", json!({"mcpServers": {"toolcrib": server}}))
            }
            Self::Vscode => format!("{:#}", json!({"servers": {"toolcrib": server}})),
            // JSON's strings and lists of strings are also TOML's.
            Self::Codex => format!(
                "[mcp_servers.toolcrib]\ncommand = {}\nargs = {}\nenv = {{ {} }}\ntool_timeout_sec = {call_seconds}",
                server["command"],
                server["args"],
                env.iter().map(|(name, value)| format!("{name} = {value}")).collect::<Vec<_>>().join(", ")
            ),
        })
    }
}
