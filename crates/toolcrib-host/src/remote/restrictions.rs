//! The client's restrictions, which the server adds to its own.
//!
//! The server does only what both ends' settings allow. The client sends those of its settings that can forbid
//! something, and [`Restrictions::narrow`] takes the stricter of each pair. Nothing here can widen the server's
//! settings, whatever a client sends, and nothing here is a key.

use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use toolcrib_core::config::{Fact, Grant, Layer, SandboxNetwork, SandboxRuntime, WorkspaceGrant};
use toolcrib_core::process::words;
use toolcrib_core::{Config, Result};

use super::wire::Frame;

#[derive(Serialize, Deserialize)]
pub(super) struct Restrictions {
    /// The settings of which the lower value holds. Off is lower than on.
    limits: Map<String, Value>,
    deny_paths: Vec<String>,
    allowed_commands: Vec<String>,
    blocked_commands: Vec<String>,
    /// `None` if the client has the default list, which says nothing about the server's variables.
    env_passthrough: Option<Vec<String>>,
    confine_commands: Option<bool>,
    sandbox_disabled: bool,
    snippets_network: NetworkAccess,
    authored_network: NetworkAccess,
    commands_network: NetworkAccess,
    published_ports: Vec<u16>,
    authored_workspace: Option<WorkspaceGrant>,
    skills_disabled: bool,
    tools_version: Option<u64>,
    /// The client's configuration and records, which the server may share through a mount and must not change.
    protected_files: Vec<String>,
}

/// What one kind of sandboxed code may reach.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum NetworkAccess {
    Everything,
    Hosts(Vec<String>),
}

impl NetworkAccess {
    fn of(grant: &Grant, sandbox_network: SandboxNetwork) -> Self {
        if grant.network || sandbox_network != SandboxNetwork::None {
            Self::Everything
        } else {
            Self::Hosts(grant.hosts.clone())
        }
    }

    /// Leaves in the server's `grant` only what the client allows too.
    fn narrow(self, grant: &mut Grant, sandbox_network: SandboxNetwork) {
        let own = Self::of(grant, sandbox_network);
        grant.network = matches!((&own, &self), (Self::Everything, Self::Everything));
        match (own, self) {
            (Self::Everything, Self::Hosts(allowed)) => grant.hosts = allowed,
            (Self::Hosts(_), Self::Hosts(allowed)) => grant.hosts.retain(|host| allowed.contains(host)),
            (_, Self::Everything) => {}
        }
    }
}

impl Restrictions {
    pub fn of(client: &Config) -> Self {
        let grants = &client.grants;
        let has_own_passthrough = client.env_passthrough != Config::default().env_passthrough;
        let protected_files =
            client.config_files.iter().chain(&client.audit_log).chain(&client.state_dir).chain(&client.worker_program);

        Self {
            limits: client.values_with(Fact::Lower),
            deny_paths: client.deny_paths.clone(),
            allowed_commands: client.allowed_commands.clone(),
            blocked_commands: client.blocked_commands.clone(),
            env_passthrough: has_own_passthrough.then(|| client.env_passthrough.clone()),
            confine_commands: client.confine_commands,
            sandbox_disabled: client.sandbox_runtime == SandboxRuntime::Disabled,
            snippets_network: NetworkAccess::of(&grants.snippets, client.sandbox_network),
            authored_network: NetworkAccess::of(&grants.authored, client.sandbox_network),
            commands_network: NetworkAccess::of(&grants.commands, client.sandbox_network),
            published_ports: grants.commands.publish.clone(),
            authored_workspace: grants.authored.workspace,
            skills_disabled: disables_skills(client),
            tools_version: client.tools_version,
            protected_files: protected_files.filter_map(|path| path.to_str().map(str::to_owned)).collect(),
        }
    }

    pub fn read(frame: &Frame) -> Result<Self> {
        let restrictions: Self = frame.body()?;
        restrictions.checked_limits()?;
        Ok(restrictions)
    }

    /// The lower limit wins, and to a sandbox zero can mean no limit at all. So each must be in its setting's range.
    fn checked_limits(&self) -> Result<Config> {
        let limits = Layer::checked(self.limits.clone()).and_then(Layer::into_config);
        limits.map_err(|error| error.context("the near end's restrictions"))
    }

    /// The server's settings, less whatever the client does not consent to.
    pub fn narrow(self, mut server: Config) -> Result<Config> {
        server.lower_to(&self.checked_limits()?);

        // The two deny lists stay apart, so that a `!` entry in one cannot take back an entry of the other.
        if self.deny_paths != server.deny_paths {
            server.near_deny_paths = self.deny_paths;
        }
        server.config_files.extend(self.protected_files.into_iter().map(Into::into));

        let root = server.fs_root.clone().unwrap_or_default();
        server.allowed_commands = common_prefixes(&server.allowed_commands, &self.allowed_commands, &root);
        server.blocked_commands.extend(self.blocked_commands);
        if let Some(passed) = self.env_passthrough {
            server.env_passthrough.retain(|name| passed.contains(name));
        }

        server.confine_commands = match (server.confine_commands, self.confine_commands) {
            (Some(true), _) | (_, Some(true)) => Some(true),
            (Some(false), Some(false)) => Some(false),
            _ => None,
        };
        if self.sandbox_disabled {
            server.sandbox_runtime = SandboxRuntime::Disabled;
        }

        // `sandbox_network` opens the network for all three kinds of code at once. From here on the grants say it all.
        let sandbox_network = std::mem::replace(&mut server.sandbox_network, SandboxNetwork::None);
        let grants = &mut server.grants;
        self.snippets_network.narrow(&mut grants.snippets, sandbox_network);
        self.authored_network.narrow(&mut grants.authored, sandbox_network);
        self.commands_network.narrow(&mut grants.commands, sandbox_network);
        grants.commands.publish.retain(|port| self.published_ports.contains(port));
        grants.authored.workspace = grants.authored.workspace.min(self.authored_workspace);

        if self.skills_disabled {
            server.skill_dirs = Some(Vec::new());
        }
        server.tools_version = server.tools_version.or(self.tools_version);
        Ok(server)
    }
}

pub(super) fn disables_skills(config: &Config) -> bool {
    config.skill_dirs.as_ref().is_some_and(Vec::is_empty)
}

/// The allowlist of the commands that both lists allow. Of two entries where one starts the other, that is the longer:
/// `git` and `git status` give `git status`.
fn common_prefixes(server: &[String], client: &[String], root: &Path) -> Vec<String> {
    let split = |list: &[String]| -> Vec<Vec<String>> {
        list.iter().filter_map(|entry| words::split(entry).ok()).filter(|words| !words.is_empty()).collect()
    };
    let same_program =
        |a: &str, b: &str| a == b || (a.contains('/') && b.contains('/') && root.join(a) == root.join(b));

    let client = split(client);
    let mut common = Vec::new();
    for ours in split(server) {
        for theirs in client.iter().filter(|theirs| same_program(&ours[0], &theirs[0])) {
            let (short, long) = if ours.len() <= theirs.len() { (&ours, theirs) } else { (theirs, &ours) };
            // The program keeps the server's spelling.
            let entry = words::join(ours[..1].iter().chain(&long[1..]));
            if long[1..].starts_with(&short[1..]) && !common.contains(&entry) {
                common.push(entry);
            }
        }
    }
    common
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};
    use toolcrib_core::config::ShellMode;

    use super::*;

    fn combined(client: &Value, server: &Value) -> Config {
        let config = |settings: &Value| Config::deserialize(settings).unwrap();
        Restrictions::of(&config(client)).narrow(config(server)).unwrap()
    }

    #[test]
    fn the_stricter_end_wins_whichever_it_is() {
        let loose = json!({
            "enable_exec_tools": true, "allow_unsafe": true, "authored_tools": true, "shell": "host",
            "sandbox_network": "host", "sandbox_memory": "1g", "sandbox_cpus": 4, "max_processes": 99,
            "allowed_commands": ["git", "cargo test --lib", "./run", "echo 'a b'", "ls -l"], "fs_root": "/project",
        });
        let strict = json!({
            "shell": "confined", "confine_commands": true, "sandbox_runtime": "disabled", "env_passthrough": ["PATH"],
            "grants": {"authored": {"network": true}}, "blocked_commands": ["rm"], "skill_dirs": [],
            "allowed_commands": ["git status", "cargo test", "./run", "echo", "ls -a", "cat"], "fs_root": "/project",
        });
        for both in [combined(&loose, &strict), combined(&strict, &loose)] {
            assert!(!both.enable_exec_tools && !both.allow_unsafe && !both.authored_tools);
            assert_eq!(both.confine_commands, Some(true));
            assert_eq!((both.shell, both.sandbox_runtime), (ShellMode::Confined, SandboxRuntime::Disabled));
            assert_eq!((both.sandbox_memory.bytes(), both.sandbox_cpus, both.max_processes), (256 << 20, 1.0, 8));
            let grants = [&both.grants.snippets, &both.grants.authored, &both.grants.commands];
            assert_eq!(grants.map(|grant| grant.network), [false, true, false]);
            assert_eq!(both.sandbox_network, SandboxNetwork::None);
            assert_eq!(both.allowed_commands, ["git status", "cargo test --lib", "./run", "echo 'a b'"]);
            assert_eq!((both.blocked_commands, both.env_passthrough), (vec!["rm".into()], vec!["PATH".into()]));
            assert_eq!(both.skill_dirs, Some(Vec::new()));
        }
    }

    #[test]
    fn a_host_needs_both_ends() {
        let grant = |grant: Value| json!({"grants": {"commands": grant}});
        let (one, two) = (grant(json!({"hosts": ["a", "b"], "publish": [1]})), grant(json!({"hosts": ["b", "c"]})));
        for (other, hosts) in [(two, vec!["b"]), (grant(json!({"network": true})), vec!["a", "b"]), (json!({}), vec![])]
        {
            for both in [combined(&one, &other), combined(&other, &one)].map(|both| both.grants.commands) {
                assert_eq!(both.hosts, hosts);
                assert!(!both.network && both.publish.is_empty());
            }
        }
    }

    #[test]
    fn restrictions_with_a_limit_out_of_range_are_refused() {
        let read = |restrictions: &Value| {
            let line = super::super::wire::Kind::Restrictions.line(1, restrictions).unwrap();
            Restrictions::read(&Frame::parse(line).unwrap()).map(drop)
        };
        let sound = json!(Restrictions::of(&Config::default()));
        assert_eq!(read(&sound), Ok(()));
        for (key, value) in [("sandbox_pids", 0), ("sandbox_cpus", 0), ("regex_timeout", -1)] {
            let mut restrictions = sound.clone();
            restrictions["limits"][key] = value.into();
            assert!(read(&restrictions).unwrap_err().message().contains(&format!("`{key}` must be at least")));
        }
    }

    #[test]
    fn a_listed_path_is_taken_from_the_servers_root() {
        let list = |entry: &str| [entry.to_owned()];
        assert_eq!(
            common_prefixes(&list("/project/run"), &list("./run fast"), "/project".as_ref()),
            ["/project/run fast"]
        );
        assert!(common_prefixes(&list("run"), &list("./run"), "/project".as_ref()).is_empty());
    }
}
