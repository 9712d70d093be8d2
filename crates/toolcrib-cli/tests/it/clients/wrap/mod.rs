//! `toolcrib wrap`, with shell scripts as the programs.

mod agents;
mod changes;
mod terminal;

use std::process::Command;

use super::at_home;
use crate::support::{BINARY, Ran, Workspace, have};

#[derive(Clone, Copy, Debug)]
enum Machine {
    Ordinary,
    WithoutUserNamespaces,
}

impl Machine {
    /// None if the test has to be skipped.
    fn all() -> Vec<Self> {
        if have(&["bwrap", "unshare", "git"]) { vec![Self::Ordinary, Self::WithoutUserNamespaces] } else { Vec::new() }
    }

    /// `toolcrib wrap` with these arguments.
    fn wrap(self, workspace: &Workspace, arguments: &[&str]) -> Command {
        let launcher: &[&str] = match self {
            Self::Ordinary => &["env"],
            // The limit is that of the test's own namespace.
            Self::WithoutUserNamespaces => {
                &["unshare", "-r", "sh", "-c", r#"echo 0 > /proc/sys/user/max_user_namespaces && exec "$@""#, "sh"]
            }
        };
        let mut command = started_by(launcher, workspace);
        command.args([BINARY, "wrap", "--set=docker_program=/absent"]).args(arguments);
        command
    }

    /// Runs a script that lies outside the project, and must succeed.
    #[track_caller]
    fn run(self, workspace: &Workspace, script: &str) -> Ran {
        workspace.write("../script.sh", script);
        let ran = Ran::of(&mut self.wrap(workspace, &["--", "sh", "-e", "../script.sh"]));
        assert_eq!(ran.code, Some(0), "{self:?}: {ran:#?}");
        ran
    }
}

/// A command with the variables and the directory that toolcrib is to have, and with no key of this machine's.
fn started_by(words: &[&str], workspace: &Workspace) -> Command {
    let mut command = Command::new(words[0]);
    command.args(&words[1..]).current_dir(&workspace.root).stdin(std::process::Stdio::null());
    command.env_clear().env("PATH", "/usr/bin:/bin");
    command.envs(at_home(workspace, &[]).get_envs().filter_map(|(name, value)| Some((name, value?))));
    command
}

/// The history, oldest first, each change without its id and time.
fn history(workspace: &Workspace) -> Vec<String> {
    let listed = workspace.cli(&["changes", "--limit=100"]).ok();
    let changes = listed.lines().rev().filter(|line| line.starts_with("chg_"));
    changes.map(|line| line.splitn(3, ' ').last().unwrap().to_owned()).collect()
}
