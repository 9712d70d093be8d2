//! What `setup --write` changes for each client.
//!
//! Everything goes in the project's own files, so that other projects stay as they are. The one exception is the entry
//! in the user's file that tells Codex or Gemini CLI to trust this project, without which they ignore its files.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use toolcrib::{ErrorCode, Result};

use super::document::read_value;
use super::edit::Edit;
use super::hooks::Hooks;
use super::server::{STATE_VARIABLES, Server, text};
use crate::client::{Client, Home};

/// Claude Code's tools that read, write or run things.
pub const CLAUDE_TOOLS: [&str; 10] =
    ["Bash", "Monitor", "Read", "Edit", "Write", "NotebookEdit", "Glob", "Grep", "WebFetch", "EnterWorktree"];
/// The features of Codex that do. Its `apply_patch` has no switch, but must ask once its sandbox is read-only.
pub const CODEX_FEATURES: [&str; 2] = ["shell_tool", "view_image"];
/// The permissions of opencode that do. `edit` covers all its ways of writing.
pub const OPENCODE_PERMISSIONS: [&str; 6] = ["bash", "read", "edit", "glob", "grep", "webfetch"];

/// What an edit is for. The hooks can be written and removed by themselves.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Part {
    Server,
    Hooks,
    /// Both of the others need it.
    Trust,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum OwnTools {
    Keep,
    SwitchOff,
}

pub struct Planned {
    /// From the root, unless it is absolute.
    pub file: PathBuf,
    pub part: Part,
    pub edit: Edit,
}

pub struct Plan<'a> {
    client: Client,
    root: &'a Path,
    home: &'a Home,
    pub edits: Vec<Planned>,
    /// What the user should know of the edits.
    pub advice: Vec<String>,
}

impl<'a> Plan<'a> {
    pub fn new(client: Client, root: &'a Path, home: &'a Home) -> Self {
        Self { client, root, home, edits: Vec::new(), advice: Vec::new() }
    }

    fn add(&mut self, part: Part, file: impl AsRef<Path>, edits: impl IntoIterator<Item = Edit>) {
        self.edits.extend(edits.into_iter().map(|edit| Planned { file: file.as_ref().to_owned(), part, edit }));
    }

    /// Adds the server, approves its tools and sets the timeout.
    pub fn add_server(&mut self, server: &Server, own_tools: OwnTools) -> Result<()> {
        let mut entry = server.entry(self.client);
        let settings = read_value(&self.root.join(self.main_file()))?;
        keep_additions(&mut entry, &settings[Server::table(self.client)]["toolcrib"]);

        let milliseconds = server.call_seconds.saturating_mul(1000);
        match self.client {
            Client::ClaudeCode => {
                entry["timeout"] = milliseconds.into();
                self.add_to_claude_code(&entry, own_tools)?;
            }
            Client::Codex => {
                entry["tool_timeout_sec"] = server.call_seconds.into();
                entry["default_tools_approval_mode"] = "approve".into();
                // Otherwise the model must search for the tools, and call them from a script.
                entry["omit_tools_from"] = json!(["deferred", "code_mode"]);
                self.add_to_codex(own_tools);
            }
            Client::Gemini => {
                entry["timeout"] = milliseconds.into();
                entry["trust"] = true.into();
                self.add_to_gemini(own_tools)?;
            }
            Client::Opencode => {
                entry["timeout"] = milliseconds.into();
                self.add_to_opencode(own_tools);
            }
            Client::Cursor | Client::Vscode | Client::ClaudeDesktop => self.advice.push(format!(
                "A project's files cannot approve tools in {}, or switch its own off. Do both in its settings.",
                self.client.title()
            )),
        }
        self.add(Part::Server, self.main_file(), [Edit::set(&[Server::table(self.client), "toolcrib"], entry)]);
        Ok(())
    }

    /// The project's file that lists its servers.
    fn main_file(&self) -> &'static str {
        match self.client {
            Client::Opencode if self.root.join("opencode.jsonc").exists() => "opencode.jsonc",
            client => client.project_files().first().copied().unwrap_or_default(),
        }
    }

    fn add_to_claude_code(&mut self, entry: &Value, own_tools: OwnTools) -> Result<()> {
        // Unlike `settings.json`, this file can approve tools in a project that is not trusted yet.
        let file = ".claude/settings.local.json";
        let approvals =
            [Edit::add(&["enabledMcpjsonServers"], "toolcrib"), Edit::add(&["permissions", "allow"], "mcp__toolcrib")];
        self.add(Part::Server, file, approvals);
        if own_tools == OwnTools::SwitchOff {
            self.add(Part::Server, file, CLAUDE_TOOLS.map(|tool| Edit::add(&["permissions", "deny"], tool)));
        }

        // A server that `claude mcp add` has added would take the place of the project's.
        let root = text(self.root)?;
        let users_file = self.home.claude_json();
        if read_value(&users_file)?["projects"][&root]["mcpServers"]["toolcrib"].is_object() {
            let keys = ["projects", &root, "mcpServers", "toolcrib"];
            self.add(Part::Server, users_file, [Edit::set(&keys, entry.clone())]);
        }
        Ok(())
    }

    fn add_to_codex(&mut self, own_tools: OwnTools) {
        if own_tools == OwnTools::SwitchOff {
            self.add(Part::Server, self.main_file(), [Edit::set(&["sandbox_mode"], "read-only")]);
            self.add(Part::Server, self.main_file(), CODEX_FEATURES.map(|name| Edit::set(&["features", name], false)));
        }
    }

    /// `tools.core` lists the only tools to offer, and approves them. Gemini CLI's other ways of switching a tool off go
    /// by its bare name, and so would take toolcrib's `read_file` with its own.
    fn add_to_gemini(&mut self, own_tools: OwnTools) -> Result<()> {
        if own_tools == OwnTools::Keep {
            return Ok(());
        }

        let mut servers = serde_json::Map::new();
        for file in [self.home.gemini().join("settings.json"), self.root.join(self.main_file())] {
            servers.extend(read_value(&file)?["mcpServers"].as_object().cloned().unwrap_or_default());
        }
        let mut offered = vec!["mcp_toolcrib_*".to_owned()];
        for (name, server) in servers.iter().filter(|(name, _)| *name != "toolcrib") {
            if server["trust"] == true {
                offered.push(format!("mcp_{name}_*"));
            } else {
                self.advice.push(format!(
                    "Gemini CLI can offer the server `{name}` here only by approving all its tools. To do that, give \
                     it \"trust\": true and run this again."
                ));
            }
        }
        self.add(Part::Server, self.main_file(), [Edit::set(&["tools", "core"], offered)]);
        Ok(())
    }

    fn add_to_opencode(&mut self, own_tools: OwnTools) {
        let mut edits = vec![opencode_schema(), Edit::expand(&["permission"])];
        edits.push(Edit::overriding(&["permission", "toolcrib_*"], "allow"));
        if own_tools == OwnTools::SwitchOff {
            edits.extend(OPENCODE_PERMISSIONS.map(|name| Edit::overriding(&["permission", name], "deny")));
        }
        self.add(Part::Server, self.main_file(), edits);
    }

    /// `plugin` is where opencode's plugin is kept.
    pub fn add_hooks(&mut self, hooks: &Hooks, plugin: &Path) -> Result<()> {
        match self.client {
            Client::Opencode => {
                self.add(Part::Hooks, self.main_file(), [opencode_schema(), Edit::plugin(text(plugin)?)]);
            }
            Client::Cursor => self.add(Part::Hooks, hooks.file(), [Edit::default(&["version"], 1)]),
            _ => {}
        }
        let entries = hooks.entries()?.into_iter();
        self.add(Part::Hooks, hooks.file(), entries.map(|(event, entry)| Edit::hook(event, entry)));
        Ok(())
    }

    /// It fails if the user has told the client not to trust this project.
    pub fn add_trust(&mut self) -> Result<()> {
        let root = text(self.root)?;
        let (file, keys, [trusted, distrusted]) = match self.client {
            Client::Codex => (
                self.home.codex().join("config.toml"),
                vec!["projects", &root, "trust_level"],
                ["trusted", "untrusted"],
            ),
            Client::Gemini => (self.home.gemini_trust(), vec![&root[..]], ["TRUST_FOLDER", "DO_NOT_TRUST"]),
            _ => return Ok(()),
        };

        let settings = read_value(&file)?;
        let verdict = keys.iter().fold(&settings, |value, key| &value[*key]);
        if verdict == distrusted {
            return Err(ErrorCode::Refused.with(format!(
                "{} marks this project as not trusted, so {} would ignore its settings. If you do trust it, take that \
                 entry out and try again",
                file.display(),
                self.client.title()
            )));
        }
        if verdict.is_null() {
            self.advice.push(format!("{} now trusts this project, and loads all its settings.", self.client.title()));
        }
        self.add(Part::Trust, file, [Edit::default(&keys, trusted)]);
        Ok(())
    }
}

/// Carries over the variables and options that the user has added to the server's `earlier` entry.
fn keep_additions(entry: &mut Value, earlier: &Value) {
    // The options of a server that was reached by its URL would not suit.
    let Some(earlier) = earlier.as_object().filter(|earlier| earlier.contains_key("command")) else { return };

    for (key, value) in earlier {
        match (key.as_str(), value) {
            ("env" | "environment", Value::Object(variables)) if entry[key].is_object() => {
                let is_added = |name: &str| name != "PATH" && !STATE_VARIABLES.contains(&name);
                for (name, value) in variables.iter().filter(|(name, _)| is_added(name)) {
                    entry[key][name] = value.clone();
                }
            }
            ("enabled", _) => {}
            _ if entry.get(key).is_none() => entry[key] = value.clone(),
            _ => {}
        }
    }
}

/// opencode would add this itself, and then `--remove` would leave a file behind.
fn opencode_schema() -> Edit {
    Edit::default(&["$schema"], "https://opencode.ai/config.json")
}
