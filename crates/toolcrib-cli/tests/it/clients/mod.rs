//! `setup --write`, the hooks, `doctor` and `wrap`, with scripts in the clients' place. `trials/real_clients.py` runs the
//! real clients.

mod doctor;
mod hooks;
mod results;
mod wrap;
mod write;

use std::process::Command;

use serde_json::Value;

use crate::support::{Ran, Workspace};

/// The command, for a user whose home is the workspace's and who has moved no client's files.
fn at_home(workspace: &Workspace, arguments: &[&str]) -> Command {
    let mut command = workspace.command(arguments);
    command.env("HOME", workspace.base.join("home"));
    let moving = ["CLAUDE_CONFIG_DIR", "CODEX_HOME", "GEMINI_CLI_HOME", "XDG_CACHE_HOME", "XDG_DATA_HOME"];
    for name in moving.into_iter().chain(["GEMINI_CLI_TRUSTED_FOLDERS_PATH", "GEMINI_CLI_TRUST_WORKSPACE"]) {
        command.env_remove(name);
    }
    command
}

fn setup(workspace: &Workspace, arguments: &[&str]) -> Ran {
    Ran::of(at_home(workspace, &["setup"]).args(arguments))
}

/// A file's settings, whichever its format.
fn settings(workspace: &Workspace, file: &str) -> Value {
    let text = workspace.text(file);
    if file.ends_with(".toml") {
        return toml::from_str(&text).unwrap();
    }
    jsonc_parser::cst::CstRootNode::parse(&text, &Default::default()).unwrap().to_serde_value().unwrap()
}
