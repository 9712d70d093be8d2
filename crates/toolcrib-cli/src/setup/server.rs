//! The command that starts this binary on this workspace, in the form that each client takes it.
//!
//! Desktop clients start servers in `/` with a bare PATH, so every path is absolute and some variables go along.

use std::path::Path;

use serde_json::{Map, Value, json};
use toolcrib::{ErrorCode, Result, Toolbox};

use crate::client::Client;
use crate::options::Options;

/// Without these, toolcrib would have other settings and another undo history than in the user's terminal.
pub const STATE_VARIABLES: [&str; 2] = ["XDG_CONFIG_HOME", "XDG_STATE_HOME"];

pub struct Server {
    /// The program and its arguments.
    pub words: Vec<String>,
    /// How long a client should wait for a call.
    pub call_seconds: u64,
    /// The settings offer only some of the tools.
    pub has_chosen_tools: bool,
}

impl Server {
    /// The table of servers in the client's settings.
    pub fn table(client: Client) -> &'static str {
        match client {
            Client::Vscode => "servers",
            Client::Codex => "mcp_servers",
            Client::Opencode => "mcp",
            _ => "mcpServers",
        }
    }

    /// The least that makes the client start the server.
    pub fn entry(&self, client: Client) -> Value {
        let env = variables();
        match client {
            Client::Opencode => json!({"type": "local", "command": self.words, "environment": env}),
            Client::ClaudeCode | Client::Cursor | Client::Vscode => {
                json!({"command": self.words[0], "args": self.words[1..], "env": env, "type": "stdio"})
            }
            _ => json!({"command": self.words[0], "args": self.words[1..], "env": env}),
        }
    }

    /// What `setup` prints.
    pub fn snippet(&self, client: Client) -> Result<String> {
        let entry = self.entry(client);
        match client {
            Client::ClaudeCode => {
                let mut words = vec!["claude".to_owned(), "mcp".to_owned(), "add".to_owned()];
                for (name, value) in variables() {
                    words.extend(["--env".to_owned(), format!("{name}={}", value.as_str().unwrap_or_default())]);
                }
                // `--env` takes several values, so another option must come between it and the name.
                words.extend(["--transport", "stdio", "toolcrib", "--"].map(str::to_owned));
                shell_line(&[&words[..], &self.words].concat())
            }
            Client::Codex => {
                // JSON's strings and lists of strings are also TOML's.
                let env: Vec<String> = variables().iter().map(|(name, value)| format!("{name} = {value}")).collect();
                let mut snippet = format!(
                    "[mcp_servers.toolcrib]\ncommand = {}\nargs = {}\nenv = {{ {} }}\ntool_timeout_sec = {}",
                    entry["command"],
                    entry["args"],
                    env.join(", "),
                    self.call_seconds
                );
                // Codex hides a server's tools behind its search, all of them or none, so this suits only a chosen few.
                if self.has_chosen_tools {
                    snippet.push_str("\nomit_tools_from = [\"deferred\"]");
                }
                Ok(snippet)
            }
            _ => Ok(format!("{:#}", json!({Self::table(client): {"toolcrib": entry}}))),
        }
    }
}

fn variables() -> Map<String, Value> {
    let names = ["PATH"].into_iter().chain(STATE_VARIABLES);
    names.filter_map(|name| Some((name.to_owned(), std::env::var(name).ok()?.into()))).collect()
}

/// The words that run `subcommand` on this workspace from any directory.
pub fn command(subcommand: &str, toolbox: &Toolbox, options: &Options) -> Result<Vec<String>> {
    let program = std::env::current_exe()
        .map_err(|error| ErrorCode::IoError.with(format!("cannot find toolcrib's own path: {error}")))?;
    let mut words = vec![text(&program)?, subcommand.to_owned()];
    // The root of a remote workspace is the far end's to name.
    if !crate::is_remote(toolbox) {
        words.extend(["--root".to_owned(), text(toolbox.config().root().ok_or_else(no_root)?)?]);
    }
    words.extend(options.flags());
    Ok(words)
}

pub fn no_root() -> toolcrib::Error {
    ErrorCode::BadArguments.with("run setup in the project's directory, or pass --root DIR")
}

pub fn shell_line(words: &[String]) -> Result<String> {
    shlex::try_join(words.iter().map(String::as_str)).map_err(|error| ErrorCode::BadArguments.with(error.to_string()))
}

pub fn text(path: &Path) -> Result<String> {
    let not_text = || ErrorCode::BadPath.with(format!("{} is not UTF-8, so no client can name it", path.display()));
    path.to_str().map(str::to_owned).ok_or_else(not_text)
}
