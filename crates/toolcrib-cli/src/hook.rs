//! `toolcrib hook`: what a client runs round each of its own tools, so that undo covers them.
//!
//! Before a tool, what has changed is recorded as the person's work, and the tool's call is left open. After it, what has
//! changed is that call's. A tool that is interrupted gets no second hook, so its call stays open, and whoever looks at
//! the workspace next gives it the blame.
//!
//! The hooks are named in a file of the project, which a command such as `git clean -fdx` deletes. So a copy of that is
//! kept while a call is open, and the next hook puts it back.

use std::collections::BTreeMap;
use std::io::{IsTerminal, Read};
use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use toolcrib::{Result, Settings};
use toolcrib_core::Session;
use toolcrib_core::files::{Checkpoint, FileBackend, ToolCall};
use toolcrib_core::text::visible;
use toolcrib_workspace::state::StateDir;

use crate::client::Client;
use crate::setup::{STATE_PART, files};

#[derive(clap::Args)]
pub struct Arguments {
    client: Client,
    moment: Moment,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Moment {
    Before,
    After,
    /// The agent has ended its turn.
    Idle,
    /// The client is about to take up a change to its settings.
    SettingsChange,
}

impl Moment {
    /// As the command line spells it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Before => "before",
            Self::After => "after",
            Self::Idle => "idle",
            Self::SettingsChange => "settings-change",
        }
    }
}

/// It reads the client's event on stdin, and prints its answer as JSON.
pub async fn run(Arguments { client, moment }: Arguments, settings: Settings) -> Result<()> {
    let call = tool_call(client, &read_event());
    let config = toolcrib_host::load_settings(&settings)?;
    let root = config.fs_root.as_ref().and_then(|root| root.canonicalize().ok()).unwrap_or_default();
    let state = StateDir::new(&config, Some(&root));

    let kept = kept_settings_path(&state, client)?;
    let is_call_open = kept.exists();
    let has_restored = restore_settings(&kept, &root)?;

    let mut answer = json!({});
    match moment {
        Moment::Before => {
            state.make(STATE_PART)?;
            keep_settings(&kept, &root, client)?;
            take_checkpoint(Checkpoint::default().outside(true).call(call), settings).await?;
        }
        Moment::After => take_checkpoint(Checkpoint::default().call(call), settings).await?,
        // A call that was refused or failed may have got no second hook. The person's next edits are not its work.
        Moment::Idle if is_call_open => take_checkpoint(Checkpoint::default().outside(true), settings).await?,
        Moment::SettingsChange if has_restored => {
            answer = json!({"decision": "block", "reason": "toolcrib put back the settings that a command deleted"});
        }
        Moment::Idle | Moment::SettingsChange => {}
    }

    if matches!(moment, Moment::After | Moment::Idle) {
        if let Some(warning) = warn_of_lost_settings(&kept, &root, client) {
            crate::warn(&warning);
            answer["systemMessage"] = warning.into();
        }
        files::remove(&kept)?;
    }
    crate::print(&answer.to_string());
    Ok(())
}

/// An event that cannot be read costs only the change's name.
fn read_event() -> Value {
    let mut bytes = Vec::new();
    if !std::io::stdin().is_terminal() {
        let _ = std::io::stdin().read_to_end(&mut bytes);
    }
    serde_json::from_slice(&bytes).unwrap_or_default()
}

fn tool_call(client: Client, event: &Value) -> ToolCall {
    let is_a_name = |name: &&str| name.bytes().all(|byte| byte.is_ascii_graphic()) && (1..=64).contains(&name.len());
    let tool = event["tool_name"].as_str().filter(is_a_name).unwrap_or("tool");
    // Codex gives a whole patch as the command, and that may be of a secret file.
    let command = event["tool_input"]["command"].as_str().filter(|_| tool != "apply_patch");
    ToolCall::default().agent(client.name()).tool(tool).command(command.map(str::to_owned))
}

async fn take_checkpoint(request: Checkpoint, settings: Settings) -> Result<()> {
    let session = Session::default();
    let (runtime, _) = toolcrib_host::local_runtime(&settings.exec(true), &session)?;
    let committed = runtime.ports.get::<dyn FileBackend>()?.checkpoint(request).await;
    session.close().await;

    for note in committed?.notes {
        crate::warn(visible(&note.to_string()));
    }
    Ok(())
}

/// The file with the copies. It exists while a call is open.
pub fn kept_settings_path(state: &StateDir, client: Client) -> Result<PathBuf> {
    Ok(state.path(STATE_PART)?.join(format!("{}.kept.json", client.name())))
}

fn keep_settings(kept: &Path, root: &Path, client: Client) -> Result<()> {
    let with_text = |file: &'static str| Some((file, std::fs::read_to_string(root.join(file)).ok()?));
    let texts = client.project_files().iter().copied().filter_map(with_text);
    let ours: BTreeMap<&str, String> = texts.filter(|(_, text)| text.contains("toolcrib")).collect();
    files::write(kept, &json!(ours).to_string())
}

fn kept_settings(kept: &Path) -> BTreeMap<String, String> {
    std::fs::read(kept).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok()).unwrap_or_default()
}

/// A tracked file loses toolcrib's part to `git reset` or `git stash`. Putting that back would make `git stash pop` fail.
fn warn_of_lost_settings(kept: &Path, root: &Path, client: Client) -> Option<String> {
    let has_lost =
        |file: &String| std::fs::read_to_string(root.join(file)).is_ok_and(|text| !text.contains("toolcrib"));
    let file = kept_settings(kept).into_keys().find(has_lost)?;
    Some(format!(
        "That command took toolcrib's settings out of {file}, so undo may not cover what {} does next. `toolcrib undo` \
         takes the command back, and `toolcrib setup {} --write` with your earlier flags adds the settings again.",
        client.title(),
        client.name()
    ))
}

/// Says whether any file had gone.
fn restore_settings(kept: &Path, root: &Path) -> Result<bool> {
    let mut has_restored = false;
    for (file, text) in kept_settings(kept) {
        let path = root.join(file);
        if path.symlink_metadata().is_err() {
            files::check_in_project(&path, root)?;
            files::write(&path, &text)?;
            has_restored = true;
        }
    }
    Ok(has_restored)
}
