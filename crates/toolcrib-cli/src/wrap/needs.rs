//! What each of the four agents needs in the sandbox: its state, its variables and its model's hosts.
//!
//! An agent's directories mix data, such as transcripts, with settings and programs that it runs at its next start. So each
//! directory lists its data, and all else there is read-only, whether or not it exists yet.
//!
//! Only the user's own settings are read. A project's could name any host, or any variable as the key.

use std::path::{Path, PathBuf};

use serde_json::Value;
use toolcrib::Result;
use toolcrib_core::config::AgentDirectory;
use toolcrib_exec::FileCopy;

use crate::client::{Client, Home};
use crate::setup::document::{Document, read_value};

#[derive(Default)]
pub struct Needs {
    /// Each with the place in a home directory where the agent looks for it.
    pub directories: Vec<(&'static str, AgentDirectory)>,
    /// Files that it rewrites although they hold settings. It gets copies, which no run outside the sandbox reads.
    pub copies: Vec<FileCopy>,
    /// What it must not see in its directories.
    pub hidden: Vec<PathBuf>,
    pub hosts: Vec<String>,
    /// The user's variables that it gets. A `*` ends the start of a name.
    pub variables: Vec<String>,
    /// Variables that lead it to its state.
    pub paths: Vec<(&'static str, PathBuf)>,
    /// Variables that change its settings for this run.
    pub overrides: Vec<(&'static str, String)>,
    /// As in [`toolcrib_exec::Surroundings`].
    pub derived_variables: Vec<(&'static str, &'static str, &'static str)>,
    /// They go before the user's own.
    pub arguments: Vec<String>,
}

impl Needs {
    /// For an agent that starts in `cwd`.
    pub fn of(client: Client, home: &Home, root: &Path, cwd: &Path) -> Result<Self> {
        let mut needs = Self::default();
        match client {
            Client::ClaudeCode => needs.add_claude_code(home, root)?,
            Client::Codex => needs.add_codex(home, cwd)?,
            Client::Gemini => needs.add_gemini(home)?,
            Client::Opencode => needs.add_opencode(home)?,
            Client::ClaudeDesktop | Client::Cursor | Client::Vscode => {}
        }
        needs.add_directory(".agents", home.path().join(".agents"), "");
        Ok(needs)
    }

    fn add_claude_code(&mut self, home: &Home, root: &Path) -> Result<()> {
        let data = "projects sessions todos tasks plans file-history paste-cache image-cache history.jsonl* debug statsig \
                    telemetry stats-cache.json* .credentials.json* .oauth_refresh.lock* .storage-write* \
                    session-env/ session-env/*/ shell-snapshots/";
        self.add_directory(".claude", home.claude(), data);
        self.add_copy(".claude.json", home.claude_json(), |settings| forget_other_projects(settings, root))?;
        // These are earlier versions of that file.
        self.hidden.push(home.claude().join("backups"));
        // Without user namespaces, its usual directory in /tmp may be that of a run outside the sandbox.
        self.derived_variables.push(("CLAUDE_CODE_TMPDIR", "TMPDIR", ""));

        self.add_variables("ANTHROPIC_* CLAUDE_CODE_* BASH_* DISABLE_* ENABLE_* MAX_* MCP_* API_TIMEOUT_MS");
        self.add_hosts("api.anthropic.com claude.ai platform.claude.com");
        self.add_host_in_variable("ANTHROPIC_BASE_URL");
        self.add_host_of(&read_value(&home.claude().join("settings.json"))?["env"]["ANTHROPIC_BASE_URL"]);
        Ok(())
    }

    fn add_codex(&mut self, home: &Home, cwd: &Path) -> Result<()> {
        let data = "sessions archived_sessions session_index.jsonl history.jsonl log *.sqlite* thread-writer-locks \
                    auth.json version.json models_cache.json installation_id .sandbox_migration shell_snapshots/";
        self.add_directory(".codex", home.codex(), data);
        // Its databases name transcripts by their paths, which must still be right after the run.
        self.paths.push(("CODEX_HOME", home.codex()));
        // Its own sandbox cannot start inside another, and then every command fails.
        self.arguments.extend(words("-c sandbox_mode=danger-full-access"));

        self.add_variables("OPENAI_* CODEX_API_KEY");
        self.add_hosts("api.openai.com auth.openai.com chatgpt.com");
        self.add_host_in_variable("OPENAI_BASE_URL");
        let settings = read_value(&home.codex().join("config.toml"))?;
        self.arguments.extend(codex_trust(&settings, home, cwd));
        self.add_host_of(&settings["openai_base_url"]);
        self.add_host_of(&settings["chatgpt_base_url"]);
        for provider in members(&settings["model_providers"]) {
            self.add_host_of(&provider["base_url"]);
            let names = members(&provider["env_http_headers"]).chain([&provider["env_key"]]);
            self.variables.extend(names.filter_map(Value::as_str).map(str::to_owned));
        }
        Ok(())
    }

    fn add_gemini(&mut self, home: &Home) -> Result<()> {
        // It would run a `tmp/bin/rg`.
        let data = "history projects.json* oauth_creds.json* google_accounts.json* installation_id state.json* \
                    tmp/ tmp/* !tmp/bin";
        self.add_directory(".gemini", home.gemini(), data);
        self.add_copy("trustedFolders.json", home.gemini_trust(), |_| {})?;
        self.derived_variables.push(("GEMINI_CLI_TRUSTED_FOLDERS_PATH", "HOME", "/trustedFolders.json"));

        self.add_variables("GEMINI_* GOOGLE_API_KEY GOOGLE_CLOUD_* GOOGLE_GEMINI_* GOOGLE_GENAI_* GOOGLE_VERTEX_*");
        self.add_hosts("generativelanguage.googleapis.com cloudcode-pa.googleapis.com oauth2.googleapis.com");
        self.add_host_in_variable("GOOGLE_GEMINI_BASE_URL");
        self.add_host_in_variable("GOOGLE_VERTEX_BASE_URL");
        Ok(())
    }

    fn add_opencode(&mut self, home: &Home) -> Result<()> {
        let share = home.unless_moved("XDG_DATA_HOME", ".local/share").join("opencode");
        let logins = read_value(&share.join("auth.json"))?;

        // An entry in `auth.json` can name a server to fetch settings from, so it is writable only for a token's renewal.
        let renews = members(&logins).any(|login| login["type"] == "oauth");
        let login = if renews { "auth.json" } else { "" };
        let data = format!("opencode*.db* log storage tool-output plans repos/ snapshot/ {login}");
        self.add_directory(".local/share/opencode", share, &data);
        let state = home.unless_moved("XDG_STATE_HOME", ".local/state").join("opencode");
        self.add_directory(".local/state/opencode", state, "* !plugin*");
        let cache = home.unless_moved("XDG_CACHE_HOME", ".cache").join("opencode");
        self.add_directory(".cache/opencode", cache, "models.json* version bin/");
        self.add_directory(".config/opencode", home.opencode(), ".gitignore");

        // Its snapshots are git repositories with settings that the sandbox refuses, and it stops if one cannot be made.
        let given = std::env::var("OPENCODE_CONFIG_CONTENT").unwrap_or_default();
        let mut inline = Document::parse("OPENCODE_CONFIG_CONTENT".as_ref(), &given)?;
        inline.set(&["snapshot".to_owned()], &false.into());
        self.overrides.push(("OPENCODE_CONFIG_CONTENT", inline.text()));

        self.add_variables("OPENCODE_* npm_config_offline");
        self.add_hosts("opencode.ai models.dev");
        for (provider, variables, hosts) in OPENCODE_PROVIDERS {
            self.add_variables(variables);
            if logins.get(provider).is_some() || variables.split(' ').any(|name| std::env::var_os(name).is_some()) {
                self.add_hosts(hosts);
            }
        }
        for file in home.user_files(Client::Opencode) {
            self.add_opencode_providers(&file)?;
        }
        Ok(())
    }

    fn add_opencode_providers(&mut self, file: &Path) -> Result<()> {
        for (name, provider) in read_value(file)?["provider"].as_object().into_iter().flatten() {
            self.add_host_of(&provider["options"]["baseURL"]);
            if let Some((_, _, hosts)) = OPENCODE_PROVIDERS.iter().find(|(known, ..)| known == name) {
                self.add_hosts(hosts);
            }

            // A setting takes a variable as `{env:NAME}`.
            let text = provider.to_string();
            let names = text.split("{env:").skip(1).filter_map(|rest| Some(rest.split_once('}')?.0.to_owned()));
            self.variables.extend(names);
        }
        Ok(())
    }

    fn add_directory(&mut self, in_home: &'static str, path: PathBuf, data: &str) {
        self.directories.push((in_home, AgentDirectory { path, data: words(data).collect() }));
    }

    fn add_copy(&mut self, in_home: &'static str, original: PathBuf, trim: impl Fn(&mut Value)) -> Result<()> {
        let mut settings = read_value(&original)?;
        trim(&mut settings);
        self.copies.push(FileCopy { in_home, original, text: settings.to_string() });
        Ok(())
    }

    fn add_variables(&mut self, names: &str) {
        self.variables.extend(words(names));
    }

    fn add_hosts(&mut self, hosts: &str) {
        self.hosts.extend(words(hosts));
    }

    fn add_host_in_variable(&mut self, name: &str) {
        self.add_host_of(&std::env::var(name).ok().into());
    }

    fn add_host_of(&mut self, address: &Value) {
        let Some(url) = address.as_str().and_then(|text| url::Url::parse(text).ok()) else { return };
        self.hosts.extend(url.host_str().zip(url.port_or_known_default()).map(|(host, port)| format!("{host}:{port}")));
    }
}

/// `~/.claude.json` has the servers of every project, with their keys. Of the others, only whether they are trusted is
/// kept, since a subdirectory or a worktree inherits that.
fn forget_other_projects(settings: &mut Value, root: &Path) {
    let projects = settings.get_mut("projects").and_then(Value::as_object_mut).into_iter().flatten();
    let others = projects.filter(|(path, _)| !Path::new(path).starts_with(root));
    for project in others.filter_map(|(_, project)| project.as_object_mut()) {
        project.retain(|key, _| key == "hasTrustDialogAccepted");
    }
}

/// In a new project Codex asks whether to trust it, and goes no further if it cannot save the answer. So it is given one
/// for this run: yes if the project has no settings to load, and otherwise no.
fn codex_trust(settings: &Value, home: &Home, cwd: &Path) -> Vec<String> {
    let repository = cwd.ancestors().find(|above| above.join(".git").exists()).unwrap_or(cwd);
    if [cwd, repository].iter().any(|known| settings["projects"].get(&*known.to_string_lossy()).is_some()) {
        return Vec::new();
    }

    let has_settings = cwd.ancestors().any(|above| above != home.path() && above.join(".codex").exists());
    let level = if has_settings { "untrusted" } else { "trusted" };
    // A string in JSON is also one in TOML.
    let key = Value::from(cwd.to_string_lossy());
    vec!["-c".to_owned(), format!("projects={{{key}={{trust_level=\"{level}\"}}}}")]
}

/// opencode's name for a provider, the variables that hold its key, and its hosts.
const OPENCODE_PROVIDERS: [(&str, &str, &str); 9] = [
    ("anthropic", "ANTHROPIC_API_KEY", "api.anthropic.com"),
    ("deepseek", "DEEPSEEK_API_KEY", "api.deepseek.com"),
    // Its variable is `GITHUB_TOKEN`, which opens far more than a model.
    ("github-copilot", "", "api.githubcopilot.com"),
    ("google", "GEMINI_API_KEY GOOGLE_GENERATIVE_AI_API_KEY", "generativelanguage.googleapis.com"),
    ("groq", "GROQ_API_KEY", "api.groq.com"),
    ("mistral", "MISTRAL_API_KEY", "api.mistral.ai"),
    ("openai", "OPENAI_API_KEY", "api.openai.com auth.openai.com chatgpt.com"),
    ("openrouter", "OPENROUTER_API_KEY", "openrouter.ai"),
    ("xai", "XAI_API_KEY", "api.x.ai"),
];

fn words(text: &str) -> impl Iterator<Item = String> {
    text.split_whitespace().map(str::to_owned)
}

fn members(table: &Value) -> impl Iterator<Item = &Value> {
    table.as_object().into_iter().flat_map(|table| table.values())
}
