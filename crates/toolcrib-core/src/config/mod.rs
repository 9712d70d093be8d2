//! The settings in force. Each field's doc comment is its entry in the configuration reference.

mod facts;
mod keys;
mod layer;
mod profile;
pub(crate) mod settings;
mod tables;
mod values;

use std::collections::BTreeMap;
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use facts::Fact;
use facts::Setting;
pub use keys::{Keys, SecretValues};
pub use layer::{Layer, key_schema};
pub use settings::Settings;
pub use tables::{AgentDirectory, Grant, Grants, McpServer, ModelSettings, PodSettings, SubagentSettings};
pub use values::{
    FetchAdapter, GitHooks, LineNumbers, Profile, SandboxNetwork, SandboxRuntime, SearchAdapter, Secret, ShellMode,
    Size, WorkspaceGrant,
};

macro_rules! config {
    ($($(#[$meta:meta])* $key:ident: $ty:ty = $default:expr $(=> $($fact:ident)+)?,)*) => {
        /// A snapshot of the resolved settings. Times are seconds.
        #[derive(Clone, Serialize, Deserialize, JsonSchema)]
        #[serde(default, deny_unknown_fields)]
        #[non_exhaustive]
        pub struct Config {
            $($(#[$meta])* pub $key: $ty,)*
        }

        impl Default for Config {
            fn default() -> Self {
                Self { $($key: $default,)* }
            }
        }

        const FACTS: &[(&str, &[Fact])] = &[$((stringify!($key), &[$($(Fact::$fact),+)?]),)*];

        impl Config {
            /// In the order of `FACTS`.
            fn values(&self) -> Vec<&dyn Setting> {
                vec![$(&self.$key,)*]
            }

            fn values_mut(&mut self) -> Vec<&mut dyn Setting> {
                vec![$(&mut self.$key,)*]
            }
        }
    };
}

const DENIED_PATHS: &str = ".env .env.* !.env/ !.env.*/ !.env*.example !.env*.sample !.env*.template .netrc id_rsa \
                            id_ed25519 .ssh/ .aws/ .gnupg/ id_dsa id_ecdsa id_ecdsa_sk id_ed25519_sk \
                            .git-credentials .pypirc .pgpass _netrc .kube/ .azure/ .dockercfg .vault-token \
                            .terraformrc credentials.tfrc.json .credentials.json .dev.vars master.key .s3cfg .boto \
                            .my.cnf *.p12 *.pfx";

config! {
    /// Defaults for one kind of job, which every other setting overrides. `coding` edits, and runs any command in the
    /// sandbox. `review` reads code and history.
    profile: Option<Profile> = None,
    /// The jail. Without it the current directory is used, unless that is `/` or the home directory.
    fs_root: Option<PathBuf> = None => Path Far,
    /// The fork of the workspace to work in, which `toolcrib fork new` has made.
    fork: Option<String> = None,
    /// How new forks are run in Kubernetes.
    pod: PodSettings = PodSettings::default(),
    /// More directories that may be read, by absolute path.
    extra_read_roots: Vec<PathBuf> = Vec::new() => Path Far,
    /// More directories that may be read and changed, by absolute path.
    extra_write_roots: Vec<PathBuf> = Vec::new() => Path Far,
    /// Files whose content is never read or written, in gitignore syntax and any letter case. Names may be listed.
    /// Yours follow the default ones, and the last that matches decides, so `!.env` takes one back.
    deny_paths: Vec<String> = words(DENIED_PATHS) => AddsUp,
    /// Secret files, or directories of them, that confined commands may read. Their values are hidden in results.
    allow_secrets: Vec<PathBuf> = Vec::new() => Path Far,
    /// More files or directories that no tool or confined command may make, change or remove.
    protected_paths: Vec<PathBuf> = Vec::new() => Path Far AddsUp,
    /// Hooks, settings of git or of a client, or directories of them, that tools and confined commands may change.
    allow_protected: Vec<PathBuf> = Vec::new() => Path Far,
    /// Directory names that walks skip below their starting path.
    ignored_dirs: Vec<String> = words(".git .hg .svn node_modules .bundle tmp"),
    /// Holds the undo journal, cut output and published tools. The default is `$XDG_STATE_HOME/toolcrib`.
    state_dir: Option<PathBuf> = None => Path,
    /// The gate: lets tools change files and run programs.
    enable_exec_tools: bool = false => Lower,
    /// The tools to offer: tool names, group names, or the presets `coding`, `review`, `core` and `editor`. The
    /// default is all of them.
    tools: Option<Vec<String>> = None,
    /// Tools or groups to leave out. A tool's own name, in either list, beats its group's.
    disabled_tools: Vec<String> = Vec::new() => AddsUp,
    /// In the Anthropic and OpenAI Responses dialects, leaves all but the everyday tools and your own to the provider's
    /// tool search, which not every model has.
    defer_tools: bool = false,
    /// Calls that wait for a person's approval: tool names, group names, presets, `exec` for every call that needs the
    /// gate, `unsafe` for every call that lifts a guard, or `hosts` for each new host that a confined command wants.
    ask: Vec<String> = Vec::new() => AddsUp,
    /// The operator's key to the `unsafe` argument.
    allow_unsafe: bool = false => Lower,
    /// A JSON Lines file that records every call. Without it, calls that ask for `unsafe` go to stderr.
    audit_log: Option<PathBuf> = None => Path,
    /// The most tokens in one result. 0 is no limit; otherwise at least 20.
    max_output_tokens: usize = 8000,
    /// The most typed data in one result, measured as JSON. Past it, lists lose their last items and texts their ends.
    max_data_bytes: Size = Size(8 << 20),
    /// The model whose tokenizer counts tokens: cl100k for GPT-4 and GPT-3.5, o200k for all others.
    tokenizer_model: String = "gpt-4o".into(),
    /// Which lines of a file are shown with their number. `sparse` is the first and every tenth. With `sparse` or `none`,
    /// a search numbers its matches and not their context.
    line_numbers: LineNumbers = LineNumbers::All,
    /// Shows the diff after every edit. Otherwise an edit that matched exactly gives only the lines that it changed.
    edit_diffs: bool = true,
    /// The most lines in one `read_file` reply.
    #[schemars(range(min = 1))]
    max_lines: u64 = 1000,
    /// The most characters of one line that `read_file` shows.
    #[schemars(range(min = 1))]
    max_line_length: usize = 2000,
    /// The most text in one `read_file` reply. A file of any size can be read in windows.
    max_read_bytes: Size = Size(100 << 10),
    /// The largest file that is edited or parsed.
    max_file_bytes: Size = Size(256 << 20) => Lower,
    /// The largest media file.
    max_media_bytes: Size = Size(100 << 20) => Lower,
    /// The most media that `read_media_file` sends, for a client that limits a result's size. An image is scaled down
    /// to fit, and a larger sound or video is refused.
    max_sent_media_bytes: Option<Size> = None,
    /// The most matches that `grep_files` shows.
    #[schemars(range(min = 1))]
    max_grep_matches: usize = 200,
    /// The most paths that `glob` and `list_directory` show.
    #[schemars(range(min = 1))]
    max_glob_matches: usize = 1000,
    /// The time that a search may spend on each 64 MiB of one file.
    #[schemars(range(min = 0.001, max = 86400))]
    regex_timeout: f64 = 2.0 => Lower,
    /// Lets a long-lived toolbox index a large tree, so that later searches read few files.
    search_index: bool = true,
    /// Records what commands and git tools do to the workspace, so that it can be undone.
    undo_commands: bool = true,
    /// Gitignore patterns for more directories that a tool can rebuild, which undo does not save.
    undo_skip: Vec<String> = Vec::new() => Far,
    /// The size of the undo history, which drops its oldest changes past this. Four times as much may be saved for one command.
    max_undo_bytes: Size = Size(1 << 30),
    /// Argument prefixes that `bash` and `process_start` may run, such as `ls` or `git status`.
    allowed_commands: Vec<String> = Vec::new(),
    /// Argument prefixes that never run, such as `rm -rf`. Blocked beats allowed.
    blocked_commands: Vec<String> = Vec::new() => AddsUp,
    /// The time that a command gets when the call names none. A `shell` line then goes on in the background.
    #[schemars(range(min = 0.001, max = 86400))]
    command_timeout: f64 = 30.0 => Lower,
    /// The most time that a call may ask for, and the default of the toolchain tools.
    #[schemars(range(min = 0.001, max = 86400))]
    max_command_timeout: f64 = 300.0 => Lower,
    /// The most background processes at once.
    #[schemars(range(min = 1))]
    max_processes: usize = 8 => Lower,
    /// The environment variables that children inherit. All others are stripped.
    env_passthrough: Vec<String> = words(
        "PATH LANG LC_ALL HOME TMPDIR TZ CI RUSTUP_HOME RUSTUP_TOOLCHAIN CARGO_HOME VIRTUAL_ENV CONDA_PREFIX PYENV_ROOT \
         PYENV_VERSION RBENV_ROOT RBENV_VERSION GEM_HOME GEM_PATH GOROOT GOPATH JAVA_HOME NVM_DIR SSL_CERT_FILE \
         SSL_CERT_DIR NODE_EXTRA_CA_CERTS REQUESTS_CA_BUNDLE CURL_CA_BUNDLE USER LOGNAME"
    ),
    /// Variables to set in children.
    env: BTreeMap<String, Secret> = BTreeMap::new() => Far,
    /// Where the `shell` tool runs: nowhere, in the sandbox, or on the host.
    shell: ShellMode = ShellMode::Off => Lower,
    /// Unless this is set, the tools that test, lint and format run in the sandbox. `true` adds `bash` and
    /// `process_start`, and `false` runs them all with your own rights.
    confine_commands: Option<bool> = None,
    /// Whether `git_commit` runs the repository's commit hooks in the sandbox, or skips them.
    git_hooks: GitHooks = GitHooks::Confined,
    /// The sandbox. `auto` takes the first that passes a trial run; `disabled` refuses every sandboxed call.
    sandbox_runtime: SandboxRuntime = SandboxRuntime::Auto,
    /// The container client. The default is `docker`, else `podman`.
    docker_program: Option<String> = None,
    /// More arguments for the container client's `run`.
    docker_args: Vec<String> = Vec::new(),
    /// The container image for Ruby and for confined commands.
    docker_image: String = "ruby:3.3-slim".into(),
    /// The container image for Python.
    python_image: String = "python:3.12-slim".into(),
    /// The container image for Rust.
    rust_image: String = "rust:1-slim".into(),
    /// The network of all sandboxed code.
    sandbox_network: SandboxNetwork = SandboxNetwork::None,
    /// The memory of a snippet or an authored tool.
    sandbox_memory: Size = Size(256 << 20) => Lower,
    /// The processors of a snippet or an authored tool.
    #[schemars(range(min = 0.01, max = 4096))]
    sandbox_cpus: f64 = 1.0 => Lower,
    /// The processes and threads of a snippet or an authored tool.
    #[schemars(range(min = 1))]
    sandbox_pids: u32 = 128 => Lower,
    /// The `uid:gid` that sandboxed code runs as, where the sandbox can choose.
    sandbox_user: String = "1000:1000".into(),
    /// More arguments for bubblewrap.
    sandbox_bwrap_extra: Vec<String> = Vec::new(),
    /// A Seatbelt profile to use in place of the built-in one.
    sandbox_seatbelt_profile: Option<PathBuf> = None => Path,
    /// More rights for one kind of sandboxed code.
    grants: Grants = Grants::default(),
    /// The data cap of each background process.
    process_memory: Size = Size(8 << 30) => Lower,
    /// The only hosts that web tools may reach, such as `example.com` or `*.example.com`. Empty or `*` means any public
    /// host. Under the coding profile they reach only the commands' hosts and these, so there it takes `*`.
    web_allowlist: Vec<String> = Vec::new(),
    /// Hosts that web tools never reach.
    web_denylist: Vec<String> = Vec::new() => AddsUp,
    /// `host` or `host:port` entries that the address guard lets through, such as a dev server.
    allow_private_hosts: Vec<String> = Vec::new(),
    /// The time that a web request gets.
    #[schemars(range(min = 0.001, max = 86400))]
    http_timeout: f64 = 10.0,
    /// The most of a response body that is read, after decompression.
    max_fetch_bytes: Size = Size(2_000_000),
    /// The largest download, after decompression.
    max_download_bytes: Size = Size(256 << 20),
    /// The most redirects that a request follows.
    #[schemars(range(max = 100))]
    max_redirects: u32 = 5,
    /// The `User-Agent` header. The default is `toolcrib/` and the version.
    user_agent: Option<String> = None,
    /// A proxy URL for web tools, and for models and mounted servers on HTTPS. Proxy variables in the environment are
    /// not used.
    http_proxy: Option<Secret> = None => Url,
    /// The provider behind `web_search`.
    search_adapter: SearchAdapter = SearchAdapter::Tavily,
    /// The provider behind `web_fetch`.
    fetch_adapter: FetchAdapter = FetchAdapter::Direct,
    /// Tavily's key, or `TAVILY_API_KEY`.
    tavily_api_key: Option<Secret> = None => Key FromEnvironment,
    /// Tavily's base URL.
    tavily_url: Option<String> = None => Url,
    /// Brave's key, or `BRAVE_API_KEY`.
    brave_api_key: Option<Secret> = None => Key FromEnvironment,
    /// Brave's base URL.
    brave_url: Option<String> = None => Url,
    /// The SearXNG server, or `SEARXNG_URL`.
    searxng_url: Option<String> = None => Url FromEnvironment,
    /// Exa's key, or `EXA_API_KEY`.
    exa_api_key: Option<Secret> = None => Key FromEnvironment,
    /// Exa's base URL.
    exa_url: Option<String> = None => Url,
    /// Serper's key, or `SERPER_API_KEY`.
    serper_api_key: Option<Secret> = None => Key FromEnvironment,
    /// Serper's base URL.
    serper_url: Option<String> = None => Url,
    /// Firecrawl's key, or `FIRECRAWL_API_KEY`.
    firecrawl_api_key: Option<Secret> = None => Key FromEnvironment,
    /// Firecrawl's base URL.
    firecrawl_url: Option<String> = None => Url,
    /// Jina's key, or `JINA_API_KEY`.
    jina_api_key: Option<Secret> = None => Key FromEnvironment,
    /// The base URL of both Jina's search and its reader.
    jina_url: Option<String> = None => Url,
    /// Perplexity's key, or `PERPLEXITY_API_KEY`.
    perplexity_api_key: Option<Secret> = None => Key FromEnvironment,
    /// Perplexity's base URL.
    perplexity_url: Option<String> = None => Url,
    /// The base URL of the gem server that `gem` asks.
    rubygems_url: Option<String> = None => Url,
    /// Where skills are. The default is `.agents/skills` and `.claude/skills` in the root, then in the home directory.
    skill_dirs: Option<Vec<PathBuf>> = None => Path Far,
    /// Lets an agent or a person write and publish tools.
    authored_tools: bool = false => Lower,
    /// The working copy of authored tools. The default is `.toolcrib/tools` in the root.
    tools_dir: Option<PathBuf> = None => Path Far,
    /// The published version of authored tools to offer. The default is the newest.
    #[schemars(range(min = 1))]
    tools_version: Option<u64> = None,
    /// Offers the working copy of authored tools in place of a published version.
    tools_live: bool = false,
    /// MCP servers whose tools are offered as `NAME__tool`.
    mcp_servers: BTreeMap<String, McpServer> = BTreeMap::new(),
    /// The model behind `task` and `toolcrib run`.
    model: Option<ModelSettings> = None,
    /// The most model turns in one task.
    #[schemars(range(min = 1))]
    max_steps: u32 = 50,
    /// Subagents that `task` can start.
    subagents: BTreeMap<String, SubagentSettings> = BTreeMap::new(),
    /// Arguments that start `toolcrib backend` where the workspace is, such as `["ssh", "box", "toolcrib", "backend"]`.
    backend_command: Vec<String> = Vec::new(),
    /// The `toolcrib` binary that supervises commands and runs risky parsers. The default is this program, if it calls
    /// `toolcrib::init`, else `toolcrib` on the `PATH`.
    worker_program: Option<PathBuf> = None => Path,
    /// The files that settings are read from, which no tool may write.
    #[serde(skip)]
    config_files: Vec<PathBuf> = Vec::new(),
    /// At the far end of a remote backend, the near end's `deny_paths`. Neither list's `!` entries reach the other.
    #[serde(skip)]
    near_deny_paths: Vec<String> = Vec::new(),
    /// Under `toolcrib wrap`, where the agent keeps its state.
    #[serde(skip)]
    agent_directories: Vec<AgentDirectory> = Vec::new(),
    /// The value of the variable that `model.api_key_env` names.
    #[serde(skip)]
    model_api_key: Option<Secret> = None => Key,
    /// What the files in `allow_secrets` have held when a command was started.
    #[serde(skip)]
    secret_values: SecretValues = SecretValues::default(),
}

fn words(list: &str) -> Vec<String> {
    list.split_whitespace().map(str::to_owned).collect()
}

impl std::fmt::Debug for Config {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.to_toml())
    }
}

impl Config {
    /// What [`Config::to_toml`] shows, as data.
    pub fn shown(&self) -> serde_json::Value {
        toml::from_str(&self.to_toml()).unwrap_or_default()
    }

    /// The settings as TOML, with keys hidden.
    pub fn to_toml(&self) -> String {
        let text = toml::to_string(self).unwrap_or_else(|error| format!("# The settings cannot be shown: {error}\n"));
        self.without_logins(text)
    }
}
