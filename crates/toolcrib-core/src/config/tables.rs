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
    pub fn path_pointers() -> impl Iterator<Item = String> {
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

/// The `[pod]` table.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct PodSettings {
    /// With an image, every new fork runs in a pod of that image. `fork new --pod` sets this.
    pub image: Option<String>,
    /// The context of `kubectl` to use. The default is the current one.
    pub context: Option<String>,
    /// The namespace. The default is the template's, or else the context's.
    pub namespace: Option<String>,
    /// The resources that the pod asks for, such as `cpu = "2"`. The default is `100m` of `cpu` and `256Mi` of `memory`.
    pub requests: BTreeMap<String, String>,
    /// The most that it may use, such as `memory = "4Gi"`.
    pub limits: BTreeMap<String, String>,
    /// A YAML or JSON file with a part of a Pod, which is merged over toolcrib's own. The container's name is `toolcrib`.
    pub template: Option<PathBuf>,
    /// How long a pod lives. The next call after that carries on in a new one.
    #[schemars(range(min = 1, max = 31_536_000))]
    pub deadline: u64,
    /// How long a pod may wait for a node that has room. Raise it in a cluster that adds nodes on demand.
    #[schemars(range(min = 1, max = 86400))]
    pub schedule_timeout: u64,
    /// Secrets and rebuildable directories to send all the same, as paths from the root.
    pub send: Vec<PathBuf>,
    /// A Linux build of this toolcrib for the pod's architecture. The default is this program.
    pub binary: Option<PathBuf>,
}

impl Default for PodSettings {
    fn default() -> Self {
        Self {
            image: None,
            context: None,
            namespace: None,
            requests: BTreeMap::new(),
            limits: BTreeMap::new(),
            template: None,
            deadline: 12 * 3600,
            schedule_timeout: 10,
            send: Vec::new(),
            binary: None,
        }
    }
}

impl PodSettings {
    /// Where the table holds paths on this machine, as JSON pointers into the settings.
    pub(super) const PATH_POINTERS: [&str; 2] = ["/pod/template", "/pod/binary"];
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
