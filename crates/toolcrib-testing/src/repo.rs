//! A workspace that is a git repository.

use std::process::Command;

use serde_json::{Value, json};

use crate::{Ran, Tools, Workspace};

/// The whole of the global git configuration.
pub const IDENTITY: &str = "[user]\nname = Tester\nemail = tester@example.com\n[init]\ndefaultBranch = main\n";

/// A workspace whose user has a git identity, and nothing else of this machine's git configuration.
pub struct Repo(Workspace);

impl std::ops::Deref for Repo {
    type Target = Workspace;

    fn deref(&self) -> &Workspace {
        &self.0
    }
}

impl Repo {
    /// With no repository yet.
    pub fn bare_workspace(files: &[(&str, &str)]) -> Self {
        let repo = Self(Workspace::with(files));
        repo.write("../home/.gitconfig", IDENTITY);
        repo
    }

    /// With `files` in a first commit.
    pub fn with(files: &[(&str, &str)]) -> Self {
        let repo = Self::bare_workspace(files);
        repo.git(&["init"]);
        repo.commit("first");
        repo
    }

    pub fn environment(&self) -> [(&str, String); 2] {
        let global = self.base.join("home/.gitconfig").display().to_string();
        [("GIT_CONFIG_GLOBAL", global), ("GIT_CONFIG_NOSYSTEM", "1".to_owned())]
    }

    /// Plain git, in the root.
    pub fn try_git(&self, arguments: &[&str]) -> Ran {
        let mut command = Command::new("git");
        command.env_clear().env("PATH", std::env::var_os("PATH").unwrap()).envs(self.environment());
        Ran::of(command.args(arguments).current_dir(&self.root))
    }

    #[track_caller]
    pub fn git(&self, arguments: &[&str]) -> String {
        self.try_git(arguments).ok()
    }

    pub fn commit(&self, message: &str) {
        self.git(&["add", "--all"]);
        self.git(&["commit", "--allow-empty", "-m", message]);
    }

    pub fn tools(&self) -> Tools {
        self.tools_with(json!({}))
    }

    pub fn tools_with(&self, mut settings: Value) -> Tools {
        settings["env"] = self.environment().into_iter().collect();
        settings["command_timeout"] = 200.into();
        self.0.tools_with(settings)
    }

    pub fn append(&self, relative: &str, text: &str) {
        self.write(relative, self.text(relative) + text);
    }

    /// An executable shell script.
    pub fn script(&self, relative: &str, body: &str) -> String {
        let path = self.write(relative, format!("#!/bin/sh\n{body}\n"));
        self.set_mode(relative, 0o755);
        path.display().to_string()
    }
}
