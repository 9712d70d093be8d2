//! Undo of what commands, git and other programs do.
//!
//! Most cases run once for each [`scene::Way`]: on the host, where the sweep records them, and in both sandboxes that
//! have the broker.

mod blame;
mod broker;
mod coverage;
mod full_disk;
mod git;
mod git_storage;
mod open_files;
mod operator;
mod property;
mod rebuildable;
mod review;
mod room;
mod saving;
mod scene;
mod sessions;
mod writes;

use std::process::Command;

use serde_json::{Value, json};

use crate::support::{Ran, Tools, Workspace};

const COMMIT: &str = "git -c user.name=t -c user.email=t@example.com commit -q";

/// Prints HEAD, the local refs, the index, the stashes, and what `fsck` objects to.
const GIT_STATE: &str = "export GIT_OPTIONAL_LOCKS=0; cat .git/HEAD; git for-each-ref refs/heads refs/tags; \
    git ls-files -s; git stash list; ls .git | grep -i 'merge\\|rebase'; git fsck --no-dangling 2>&1; true";

fn with_shell(workspace: &Workspace, settings: Value) -> Tools {
    let mut all = json!({"shell": "host"});
    all.as_object_mut().unwrap().extend(settings.as_object().unwrap().clone());
    workspace.tools_with(all)
}

fn shell(tools: &Tools, line: &str) -> String {
    tools.ok("shell", json!({"command": line}))
}

/// The last id that a result names.
#[track_caller]
fn id_in(result: &str) -> String {
    let digits = result.rsplit_once("chg_").unwrap_or_else(|| panic!("no change in {result}")).1;
    format!("chg_{}", digits.chars().take_while(char::is_ascii_digit).collect::<String>())
}

/// Runs a line as the person would, not through toolcrib.
#[track_caller]
fn by_hand(workspace: &Workspace, line: &str) -> String {
    let mut command = Command::new("sh");
    command.args(["-c", line]).current_dir(&workspace.root).env("HOME", workspace.base.join("home"));
    Ran::of(&mut command).ok()
}
