//! The near end's restrictions, which the far end adds to its own. Nothing here can widen the far end's settings, and
//! nothing here is a key.

use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use toolcrib_core::config::{Fact, Grant, Layer, SandboxNetwork, SandboxRuntime, WorkspaceGrant};
use toolcrib_core::process::words;
use toolcrib_core::{Config, Result};

use super::wire::Frame;

#[derive(Serialize, Deserialize)]
pub(super) struct Terms {
    /// The settings of which the lower value holds.
    plain: Map<String, Value>,
    deny_paths: Vec<String>,
    allowed_commands: Vec<String>,
    blocked_commands: Vec<String>,
    /// `None` if the near end has left it as it is, which is no verdict on the far machine's variables.
    env_passthrough: Option<Vec<String>>,
    confine_commands: bool,
    sandbox_disabled: bool,
    /// Whether snippets, authored tools and confined commands may have the network.
    network: [bool; 3],
    /// The hosts that each of those may reach.
    #[serde(default)]
    hosts: [Vec<String>; 3],
    #[serde(default)]
    publish: Vec<u16>,
    #[serde(default)]
    authored_workspace: Option<WorkspaceGrant>,
    skills_disabled: bool,
    tools_version: Option<u64>,
    /// The near end's configuration and records, which the far end may share through a mount.
    own_files: Vec<String>,
}

impl Terms {
    pub fn of(near: &Config) -> Self {
        let passthrough = &near.env_passthrough;
        let own_files =
            near.config_files.iter().chain(&near.audit_log).chain(&near.state_dir).chain(&near.worker_program);
        Self {
            plain: near.values_with(Fact::Lower),
            deny_paths: near.deny_paths.clone(),
            allowed_commands: near.allowed_commands.clone(),
            blocked_commands: near.blocked_commands.clone(),
            env_passthrough: (*passthrough != Config::default().env_passthrough).then(|| passthrough.clone()),
            confine_commands: near.confine_commands,
            sandbox_disabled: near.sandbox_runtime == SandboxRuntime::Disabled,
            network: network(near),
            hosts: [&near.grants.snippets, &near.grants.authored, &near.grants.commands]
                .map(|grant| grant.hosts.clone()),
            publish: near.grants.commands.publish.clone(),
            authored_workspace: near.grants.authored.workspace,
            skills_disabled: disables_skills(near),
            tools_version: near.tools_version,
            own_files: own_files.filter_map(|path| path.to_str().map(str::to_owned)).collect(),
        }
    }

    pub fn read(frame: &Frame) -> Result<Self> {
        let terms: Self = frame.body()?;
        terms.limits()?;
        Ok(terms)
    }

    /// The lower limit wins, so it must be one that the settings could hold: to a sandbox, zero can mean none.
    fn limits(&self) -> Result<Config> {
        let limits = Layer::checked(self.plain.clone()).and_then(Layer::into_config);
        limits.map_err(|error| error.context("the near end's terms"))
    }

    /// The far end's settings, less whatever the near end does not consent to.
    pub fn narrow(self, mut far: Config) -> Result<Config> {
        far.lower_to(&self.limits()?);
        if self.deny_paths != far.deny_paths {
            far.near_deny_paths = self.deny_paths;
        }
        let root = far.fs_root.clone().unwrap_or_default();
        far.allowed_commands = common_prefixes(&far.allowed_commands, &self.allowed_commands, &root);
        far.blocked_commands.extend(self.blocked_commands);
        if let Some(passed) = self.env_passthrough {
            far.env_passthrough.retain(|name| passed.contains(name));
        }
        far.confine_commands |= self.confine_commands;
        if self.sandbox_disabled {
            far.sandbox_runtime = SandboxRuntime::Disabled;
        }
        let own = network(&far);
        let grants = [&mut far.grants.snippets, &mut far.grants.authored, &mut far.grants.commands];
        for (index, grant) in grants.into_iter().enumerate() {
            grant.network = own[index] && self.network[index];
            match (own[index], self.network[index]) {
                (true, false) => grant.hosts.clone_from(&self.hosts[index]),
                (false, false) => grant.hosts.retain(|host| self.hosts[index].contains(host)),
                (_, true) => {}
            }
        }
        far.grants.commands.publish.retain(|port| self.publish.contains(port));
        far.grants.authored.workspace = far.grants.authored.workspace.min(self.authored_workspace);
        far.sandbox_network = SandboxNetwork::None;
        if self.skills_disabled {
            far.skill_dirs = Some(Vec::new());
        }
        far.tools_version = far.tools_version.or(self.tools_version);
        far.config_files.extend(self.own_files.into_iter().map(Into::into));
        Ok(far)
    }
}

pub(super) fn disables_skills(config: &Config) -> bool {
    config.skill_dirs.as_ref().is_some_and(Vec::is_empty)
}

fn network(config: &Config) -> [bool; 3] {
    let has_it = |grant: &Grant| grant.network || config.sandbox_network != SandboxNetwork::None;
    [&config.grants.snippets, &config.grants.authored, &config.grants.commands].map(has_it)
}

/// The allowlist of the commands that both lists allow: of two entries where one starts the other, the longer.
fn common_prefixes(far: &[String], near: &[String], root: &Path) -> Vec<String> {
    let split = |list: &[String]| -> Vec<Vec<String>> {
        list.iter().filter_map(|entry| words::split(entry).ok()).filter(|words| !words.is_empty()).collect()
    };
    let same_program =
        |a: &str, b: &str| a == b || (a.contains('/') && b.contains('/') && root.join(a) == root.join(b));
    let (near, mut common) = (split(near), Vec::new());
    for ours in split(far) {
        for theirs in near.iter().filter(|theirs| same_program(&ours[0], &theirs[0])) {
            let (short, long) = if ours.len() <= theirs.len() { (&ours, theirs) } else { (theirs, &ours) };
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

    fn combined(near: &Value, far: &Value) -> Config {
        let config = |settings: &Value| Config::deserialize(settings).unwrap();
        Terms::of(&config(near)).narrow(config(far)).unwrap()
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
            assert!(!both.enable_exec_tools && !both.allow_unsafe && !both.authored_tools && both.confine_commands);
            assert_eq!((both.shell, both.sandbox_runtime), (ShellMode::Confined, SandboxRuntime::Disabled));
            assert_eq!((both.sandbox_memory.bytes(), both.sandbox_cpus, both.max_processes), (256 << 20, 1.0, 8));
            assert_eq!(network(&both), [false, true, false]);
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
    fn terms_with_a_limit_out_of_range_are_refused() {
        let read = |terms: &Value| {
            let line = super::super::wire::Kind::Terms.line(1, terms).unwrap();
            Terms::read(&Frame::parse(line).unwrap()).map(drop)
        };
        let sound = json!(Terms::of(&Config::default()));
        assert_eq!(read(&sound), Ok(()));
        for (key, value) in [("sandbox_pids", 0), ("sandbox_cpus", 0), ("regex_timeout", -1)] {
            let mut terms = sound.clone();
            terms["plain"][key] = value.into();
            assert!(read(&terms).unwrap_err().message().contains(&format!("`{key}` must be at least")));
        }
    }

    #[test]
    fn a_listed_path_is_taken_from_the_far_root() {
        let list = |entry: &str| [entry.to_owned()];
        assert_eq!(
            common_prefixes(&list("/project/run"), &list("./run fast"), "/project".as_ref()),
            ["/project/run fast"]
        );
        assert!(common_prefixes(&list("run"), &list("./run"), "/project".as_ref()).is_empty());
    }
}
