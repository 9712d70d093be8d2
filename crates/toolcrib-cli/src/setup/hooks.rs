//! The settings that make a client run `toolcrib hook` round each of its own tools.

use serde_json::{Value, json};
use toolcrib::{ErrorCode, Result};

use super::server::{STATE_VARIABLES, shell_line};
use crate::client::Client;
use crate::hook::Moment;

/// Long enough for the first baseline of a large workspace.
const TIMEOUT_SECONDS: u32 = 120;

/// opencode has plugins in place of hooks. `COMMAND` becomes a list of words.
const OPENCODE_PLUGIN: &str = include_str!("opencode_plugin.js");

pub struct Hooks {
    client: Client,
    /// The command, less the moment that ends it.
    words: Vec<String>,
}

impl Hooks {
    /// `hook` is the words of `toolcrib hook`, with its flags.
    pub fn new(client: Client, hook: Vec<String>) -> Result<Self> {
        if client == Client::ClaudeDesktop {
            let reason = "Claude Desktop has no hooks. Leave out --hooks: toolcrib's own tools record their changes";
            return Err(ErrorCode::BadArguments.with(reason));
        }
        let state = STATE_VARIABLES.iter().filter_map(|name| Some(format!("{name}={}", std::env::var(name).ok()?)));
        let words = ["env".to_owned()].into_iter().chain(state).chain(hook).chain([client.name().to_owned()]).collect();
        Ok(Self { client, words })
    }

    /// The project's file that they go in.
    pub fn file(&self) -> &'static str {
        match self.client {
            Client::Opencode => ".opencode/plugins/toolcrib.js",
            client => client.project_files().last().copied().unwrap_or_default(),
        }
    }

    /// For each of the client's events, the item to add to its list under `hooks`.
    pub fn entries(&self) -> Result<Vec<(&'static str, Value)>> {
        let line = shell_line(&self.words)?;
        let timeout = if self.client == Client::Gemini { TIMEOUT_SECONDS * 1000 } else { TIMEOUT_SECONDS };

        let entry = |moment: Moment| {
            // A client takes exit code 2, which is also a usage error's, as an order to block the tool.
            let command = format!("{line} {} || exit 1", moment.name());
            let hook = json!({"type": "command", "command": command, "timeout": timeout});
            match (self.client, moment) {
                (Client::Cursor, _) => json!({"command": command, "timeout": timeout}),
                (Client::Vscode, _) => hook,
                (_, Moment::Idle) => json!({"hooks": [hook]}),
                (_, Moment::SettingsChange) => json!({"matcher": "local_settings", "hooks": [hook]}),
                (client, Moment::Before | Moment::After) => json!({"matcher": writing_tools(client), "hooks": [hook]}),
            }
        };
        Ok(events(self.client).iter().map(|(event, moment)| (*event, entry(*moment))).collect())
    }

    pub fn opencode_plugin(&self) -> String {
        OPENCODE_PLUGIN.replacen("COMMAND", &json!(self.words).to_string(), 1)
    }

    /// What `setup --hooks` prints.
    pub fn snippet(&self) -> Result<String> {
        let hooks: Value = self.entries()?.into_iter().map(|(event, entry)| (event, json!([entry]))).collect();
        Ok(match self.client {
            Client::Opencode => self.opencode_plugin(),
            Client::Cursor => format!("{:#}", json!({"version": 1, "hooks": hooks})),
            _ => format!("{:#}", json!({"hooks": hooks})),
        })
    }
}

/// Whether a hook or a plugin in a client's settings is one that `setup` made, with whatever flags.
pub fn is_own_hook(hook: &Value) -> bool {
    if let Some(plugin) = hook.as_str() {
        return plugin.ends_with("/toolcrib.js");
    }

    let words = words_of_hook(hook);
    // A downloaded binary often keeps a name such as `toolcrib-linux-x64`.
    let is_toolcrib = |path: &str| path.rsplit_once('/').is_some_and(|(_, name)| name.starts_with("toolcrib"));
    let runs_toolcrib = |pair: &[String]| is_toolcrib(&pair[0]) && ["hook", "checkpoint"].contains(&&*pair[1]);
    words.first().is_some_and(|first| first == "env") && words.windows(2).any(runs_toolcrib)
}

pub fn words_of_hook(hook: &Value) -> Vec<String> {
    hook["command"].as_str().and_then(shlex::split).unwrap_or_default()
}

/// The command in a plugin that [`Hooks::opencode_plugin`] wrote.
pub fn words_of_plugin(text: &str) -> Vec<String> {
    let list = text.lines().find_map(|line| line.strip_prefix("const [program, ...words] = ")?.strip_suffix(';'));
    list.and_then(|list| serde_json::from_str(list).ok()).unwrap_or_default()
}

/// The client's names for the moments at which `toolcrib hook` runs.
fn events(client: Client) -> &'static [(&'static str, Moment)] {
    use Moment::{After, Before, Idle, SettingsChange};
    match client {
        Client::ClaudeCode => &[
            ("PreToolUse", Before),
            ("PostToolUse", After),
            ("PostToolUseFailure", After),
            ("Stop", Idle),
            ("ConfigChange", SettingsChange),
        ],
        Client::Codex => &[("PreToolUse", Before), ("PostToolUse", After), ("Stop", Idle)],
        Client::Gemini => &[("BeforeTool", Before), ("AfterTool", After), ("AfterAgent", Idle)],
        Client::Cursor => &[("preToolUse", Before), ("postToolUse", After), ("postToolUseFailure", After)],
        Client::Vscode => &[("PreToolUse", Before), ("PostToolUse", After)],
        Client::ClaudeDesktop | Client::Opencode => &[],
    }
}

/// A pattern for the client's own tools that can change files.
fn writing_tools(client: Client) -> &'static str {
    match client {
        Client::Codex => "^(Bash|apply_patch)$",
        // Without the anchors it would also match `mcp_toolcrib_write_file`.
        Client::Gemini => "^(run_shell_command|write_file|replace)$",
        _ => "Bash|Edit|MultiEdit|Write|NotebookEdit",
    }
}
