use std::collections::BTreeMap;
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Secret, WorkspaceGrant};

/// The `[grants]` table.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Grants {
    /// For `run_python`, `run_ruby` and `run_rust`.
    pub snippets: Grant,
    /// For authored tools.
    pub authored: Grant,
    /// For confined commands.
    pub commands: Grant,
}

impl Grants {
    /// Where the table holds paths, as JSON pointers into the settings.
    pub(super) fn path_pointers() -> impl Iterator<Item = String> {
        let of_kind = |kind| ["read_paths", "write_paths"].map(|list| format!("/grants/{kind}/{list}"));
        ["snippets", "authored", "commands"].into_iter().flat_map(of_kind)
    }
}

/// A directory in which a wrapped agent keeps its state, such as `~/.claude`. All of it can be read.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct AgentDirectory {
    /// Free of links.
    pub path: PathBuf,
    /// Globs for what may be written, with all beneath it. The last that matches counts. One that starts with `!` takes
    /// paths out again, and one that ends in `/` allows the name and nothing beneath it.
    pub data: Vec<String>,
}

/// What one kind of sandboxed code gets beyond the sandbox's defaults.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Grant {
    /// Paths that it may read.
    pub read_paths: Vec<PathBuf>,
    /// Paths that it may read and write.
    pub write_paths: Vec<PathBuf>,
    /// Whether it has the host's network.
    pub network: bool,
    /// Hosts that it may reach through toolcrib's proxy, such as `example.com`, `*.example.com` or `localhost:5432`.
    pub hosts: Vec<String>,
    /// On macOS only: whether it may serve on this machine's loopback, and reach all that listens there.
    pub loopback: bool,
    /// For commands only: ports of the sandbox's loopback that this machine's loopback leads to.
    pub publish: Vec<u16>,
    /// For authored tools only: they run in the workspace, and may `read` it or also `write` it.
    pub workspace: Option<WorkspaceGrant>,
    /// Variables that it gets.
    pub env: BTreeMap<String, Secret>,
}

/// An `[mcp_servers.NAME]` table.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct McpServer {
    /// The program of a server on stdio.
    pub command: Option<String>,
    /// Its arguments.
    pub args: Vec<String>,
    /// Variables that it gets.
    pub env: BTreeMap<String, Secret>,
    /// The address of a server on streamable HTTP.
    pub url: Option<String>,
    /// Headers to send it.
    pub headers: BTreeMap<String, Secret>,
    /// The server's tools to offer. The default is all of them.
    pub tools: Option<Vec<String>>,
    /// Offers its tools while the gate is closed.
    pub read_only: bool,
}

/// The `[model]` table.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct ModelSettings {
    /// `openai` (any compatible server), `anthropic` or `gemini`.
    pub provider: String,
    /// The model's name.
    pub name: String,
    /// The API's base URL. The default is the provider's own.
    pub base_url: Option<String>,
    /// The variable that holds the key. The default is `OPENAI_API_KEY`, `ANTHROPIC_API_KEY` or `GEMINI_API_KEY`,
    /// which is sent only to that provider's own API.
    pub api_key_env: Option<String>,
    /// For `openai`: `responses` or `chat`. The default is `responses` for OpenAI itself, and `chat` for other servers.
    pub api: Option<String>,
}

impl ModelSettings {
    /// The name of the variable that holds the key.
    pub fn key_variable(&self) -> String {
        self.api_key_env.clone().unwrap_or_else(|| format!("{}_API_KEY", self.provider.to_uppercase()))
    }
}

/// A `[subagents.NAME]` table.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct SubagentSettings {
    /// Its system prompt.
    pub prompt: String,
    /// Its tools, or groups. The default is its parent's.
    pub tools: Option<Vec<String>>,
}
