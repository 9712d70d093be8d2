//! The `commands` group.

mod background;
mod guards;
mod lifetime;
mod output;
mod services;

use serde_json::json;

use crate::support::{Ran, Tools, Workspace};

/// A `sleep` that no other test has, so that it can be looked for among all processes.
pub struct Sleeper(String);

impl Sleeper {
    pub fn new() -> Self {
        Self(format!("200.{}", fastrand::u64(1 << 60..)))
    }

    pub fn running(&self) -> usize {
        let listing = Ran::of(std::process::Command::new("ps").args(["-A", "-o", "args="])).ok();
        listing.lines().filter(|line| line.trim() == self.to_string()).count()
    }
}

impl std::fmt::Display for Sleeper {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "sleep {}", self.0)
    }
}

fn unconfined(workspace: &Workspace) -> Tools {
    workspace.tools_with(json!({"shell": "host", "allowed_commands": ["sh", "cat", "echo", "python3", "git"]}))
}
