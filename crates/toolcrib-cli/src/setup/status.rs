//! Reads a client's settings as the client would, to say whether toolcrib is set up in a project and what goes round it.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use toolcrib::Result;

use super::document::read_value;
use super::hooks::{is_own_hook, words_of_hook, words_of_plugin};
use super::plan::{CLAUDE_TOOLS, CODEX_FEATURES, OPENCODE_PERMISSIONS};
use super::server::Server;
use crate::client::{Client, Home};

pub const HOW_TO_TRUST_CODEX_HOOKS: &str = "Codex skips a hook until you trust it: start `codex` here once, and trust toolcrib's hooks when it asks or in /hooks";

pub struct Status {
    /// The server's program and arguments, if the client's settings name it.
    pub server: Option<Vec<String>>,
    /// Whether the project's own files name toolcrib.
    pub is_in_project: bool,
    /// Why the client takes no notice of the project's settings.
    pub ignores_project: Option<String>,
    /// The client's own tools that are on, and read, write or run things.
    pub own_tools: Vec<String>,
    pub hooks: HookStatus,
}

pub enum HookStatus {
    Missing,
    Running,
    /// They were made for this other root, as after the project was copied or moved.
    Elsewhere(String),
    /// With the reason and the fix.
    Skipped(String),
}

/// The files that the client reads. A later one overrides an earlier.
struct Layers(Vec<(PathBuf, Value)>);

impl Layers {
    fn read(files: impl IntoIterator<Item = PathBuf>) -> Result<Self> {
        let layers = files.into_iter().map(|file| read_value(&file).map(|value| (file, value)));
        layers.collect::<Result<_>>().map(Self)
    }

    fn all(&self, pointer: &str) -> Vec<&Value> {
        self.0.iter().filter_map(|(_, settings)| settings.pointer(pointer)).collect()
    }

    fn last(&self, pointer: &str) -> &Value {
        self.all(pointer).pop().unwrap_or(&Value::Null)
    }

    /// Whether any of the lists at `pointer` has `item`.
    fn lists(&self, pointer: &str, item: &str) -> bool {
        self.all(pointer).into_iter().filter_map(Value::as_array).flatten().any(|listed| listed == item)
    }
}

impl Status {
    pub fn of(client: Client, root: &Path, home: &Home) -> Result<Self> {
        let project_files = client.project_files().iter().map(|file| root.join(file));
        let layers = Layers::read(home.user_files(client).into_iter().chain(project_files))?;

        let added_to_claude = &layers.last("/projects")[&*root.to_string_lossy()]["mcpServers"]["toolcrib"];
        let listed = layers.last(&format!("/{}/toolcrib", Server::table(client)));
        let entry = if added_to_claude.is_object() { added_to_claude } else { listed };
        let is_switched_off = entry["enabled"] == false || layers.lists("/disabledMcpjsonServers", "toolcrib");

        let mut in_project = layers.0.iter().filter(|(file, _)| file.starts_with(root));
        let is_in_project = in_project.any(|(_, settings)| settings.to_string().contains("toolcrib"));
        let ignores_project = distrust(client, root, home, &layers)?.filter(|_| is_in_project);
        Ok(Self {
            is_in_project,
            server: (entry.is_object() && !is_switched_off).then(|| words_of(entry)),
            ignores_project,
            own_tools: own_tools(client, &layers),
            hooks: hooks(client, root, &layers),
        })
    }
}

/// The `--root` among a command's words, unless it is `root`.
pub fn other_root(words: &[String], root: &Path) -> Option<String> {
    let named = words.iter().skip_while(|word| *word != "--root").nth(1)?;
    root.join(named).canonicalize().map_or(true, |real| real != root).then(|| named.clone())
}

fn words_of(entry: &Value) -> Vec<String> {
    let parts = [&entry["command"], &entry["args"]];
    let words = parts.into_iter().flat_map(|part| part.as_array().map_or(std::slice::from_ref(part), Vec::as_slice));
    words.filter_map(Value::as_str).map(str::to_owned).collect()
}

fn distrust(client: Client, root: &Path, home: &Home, layers: &Layers) -> Result<Option<String>> {
    let is_trusted = match client {
        Client::Codex => {
            // Only the user's own file can grant trust, to the directory or to its repository.
            let level = |directory: &Path| {
                layers.0.first()?.1["projects"][&*directory.to_string_lossy()]["trust_level"].as_str()
            };
            let repository = root.ancestors().find(|directory| directory.join(".git").exists());
            level(root).or_else(|| level(repository?)) == Some("trusted")
        }
        Client::Gemini => {
            let rules = read_value(&home.gemini_trust())?.as_object().cloned().unwrap_or_default();
            let verdicts = rules.iter().filter_map(|(path, level)| {
                let covered = if level == "TRUST_PARENT" { Path::new(path).parent()? } else { Path::new(path) };
                root.starts_with(covered).then_some((path.len(), level != "DO_NOT_TRUST"))
            });
            verdicts.max().is_some_and(|(_, is_trusted)| is_trusted)
                || layers.0.first().is_some_and(|(_, user)| user["security"]["folderTrust"]["enabled"] == false)
                || std::env::var_os("GEMINI_CLI_TRUST_WORKSPACE").is_some_and(|value| value == "true")
        }
        _ => true,
    };
    Ok((!is_trusted).then(|| format!("{} does not trust this project, and ignores its settings", client.title())))
}

fn own_tools(client: Client, layers: &Layers) -> Vec<String> {
    let names: Vec<&str> = match client {
        Client::ClaudeCode => {
            CLAUDE_TOOLS.into_iter().filter(|tool| !layers.lists("/permissions/deny", tool)).collect()
        }
        Client::Codex => {
            let features = CODEX_FEATURES.into_iter().filter(|name| layers.last(&format!("/features/{name}")) != false);
            features.chain((layers.last("/sandbox_mode") != "read-only").then_some("apply_patch")).collect()
        }
        Client::Gemini => match layers.last("/tools/core").as_array() {
            Some(offered) => {
                offered.iter().filter_map(Value::as_str).filter(|name| !name.starts_with("mcp_")).collect()
            }
            None => vec!["run_shell_command", "read_file", "write_file", "replace", "glob", "grep_search", "web_fetch"],
        },
        Client::Opencode => OPENCODE_PERMISSIONS.into_iter().filter(|name| !opencode_denies(layers, name)).collect(),
        Client::ClaudeDesktop | Client::Cursor | Client::Vscode => Vec::new(),
    };
    names.into_iter().map(str::to_owned).collect()
}

/// The files' rules are merged, and the last that matches wins. An agent's own rules come after those.
fn opencode_denies(layers: &Layers, permission: &str) -> bool {
    let verdict = |settings: Vec<&Value>| {
        let mut rules = serde_json::Map::new();
        for given in settings {
            match given.as_object() {
                Some(more) => rules.extend(more.clone()),
                None => rules.extend([("*".to_owned(), given.clone())]),
            }
        }
        rules.into_iter().rfind(|(name, _)| name == permission || name == "*").map(|(_, verdict)| verdict == "deny")
    };

    let agents = layers.all("/agent").into_iter().filter_map(Value::as_object).flat_map(|agents| agents.values());
    let mut agents_rules = agents.filter_map(|agent| agent.get("permission"));
    verdict(layers.all("/permission")) == Some(true) && agents_rules.all(|rules| verdict(vec![rules]) != Some(false))
}

/// One of toolcrib's hooks in a client's settings.
struct Hook<'a> {
    file: &'a Path,
    event: &'a str,
    group: &'a Value,
    settings: &'a Value,
    /// Its group's place among the event's, and its own in the group.
    indices: (usize, usize),
}

fn hooks(client: Client, root: &Path, layers: &Layers) -> HookStatus {
    if client == Client::Opencode {
        let listed = layers.all("/plugin").into_iter().filter_map(Value::as_array).flatten().filter_map(Value::as_str);
        let plugins = listed.map(PathBuf::from).chain([root.join(".opencode/plugins/toolcrib.js")]);
        let texts = plugins.filter(|plugin| plugin.ends_with("toolcrib.js")).flat_map(std::fs::read_to_string);
        return status_of_commands(texts.map(|text| words_of_plugin(&text)), root);
    }

    let hooks = own_hooks(layers);
    let status = status_of_commands(hooks.iter().map(|hook| words_of_hook(hook.settings)), root);
    let switched_off = |key: &str| HookStatus::Skipped(format!("`{key}` in its settings switches hooks off"));
    match client {
        _ if !matches!(status, HookStatus::Running) => status,
        Client::ClaudeCode if layers.last("/disableAllHooks") == true => switched_off("disableAllHooks"),
        Client::Gemini if layers.last("/hooksConfig/enabled") == false => switched_off("hooksConfig.enabled"),
        Client::Codex if layers.last("/features/hooks") == false => switched_off("features.hooks"),
        Client::Codex if !hooks.iter().all(|hook| codex_trusts(hook, layers)) => {
            HookStatus::Skipped(HOW_TO_TRUST_CODEX_HOOKS.to_owned())
        }
        _ => HookStatus::Running,
    }
}

/// Whether any of the hooks' commands works on `root`.
fn status_of_commands(commands: impl Iterator<Item = Vec<String>>, root: &Path) -> HookStatus {
    let other_roots: Option<Vec<String>> = commands.map(|words| other_root(&words, root)).collect();
    other_roots.map_or(HookStatus::Running, |mut roots| roots.pop().map_or(HookStatus::Missing, HookStatus::Elsewhere))
}

fn own_hooks(layers: &Layers) -> Vec<Hook<'_>> {
    fn items(list: &Value) -> impl Iterator<Item = (usize, &Value)> {
        list.as_array().into_iter().flatten().enumerate()
    }

    let mut found = Vec::new();
    for (file, all) in &layers.0 {
        for (event, groups) in all["hooks"].as_object().into_iter().flatten() {
            for (group_index, group) in items(groups) {
                let ours = items(&group["hooks"]).filter(|(_, hook)| is_own_hook(hook));
                for (index, settings) in ours {
                    found.push(Hook { file, event, group, settings, indices: (group_index, index) });
                }
            }
        }
    }
    found
}

/// Codex keeps a hash of each hook that the user has trusted, so one that has changed since is skipped again.
fn codex_trusts(hook: &Hook, layers: &Layers) -> bool {
    let mut event = String::new();
    for letter in hook.event.chars() {
        if letter.is_ascii_uppercase() && !event.is_empty() {
            event.push('_');
        }
        event.push(letter.to_ascii_lowercase());
    }

    // It hashes this JSON, with the keys in alphabetical order.
    let Hook { file, group, settings, indices: (group_index, index), .. } = hook;
    let handler =
        json!({"async": false, "command": settings["command"], "timeout": settings["timeout"], "type": "command"});
    let mut identity = json!({"event_name": event, "hooks": [handler]});
    if let Some(matcher) = group.get("matcher") {
        identity["matcher"] = matcher.clone();
    }
    let hash: String = Sha256::digest(identity.to_string()).iter().map(|byte| format!("{byte:02x}")).collect();

    let key = format!("{}:{event}:{group_index}:{index}", file.display());
    let state = layers.0.first().map_or(&Value::Null, |(_, user)| &user["hooks"]["state"][&key]);
    state["trusted_hash"] == format!("sha256:{hash}") && state["enabled"] != false
}
