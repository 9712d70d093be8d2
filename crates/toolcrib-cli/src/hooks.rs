//! `setup CLIENT --hooks`: the configuration that takes a checkpoint round each of a client's own tools.

use serde_json::{Value, json};
use toolcrib::{ErrorCode, Result};

use crate::setup::Client;

/// Long enough for the first baseline of a large workspace.
const TIMEOUT_SECONDS: u32 = 120;

/// The snippet, and where it goes. `checkpoint` is the words of the command that takes one.
pub fn snippet(client: Client, checkpoint: &[String]) -> Result<(String, &'static str)> {
    let words = shlex::try_join(checkpoint.iter().map(String::as_str))
        .map_err(|error| ErrorCode::BadArguments.with(error.to_string()))?;
    // Clients read a hook's stdout as JSON, and take exit code 2 as an order to block the tool.
    let line = |flag: &str| format!("{words}{flag} >/dev/null && echo '{{}}' || exit 1");
    // What changed before the tool ran is the person's own work.
    let (before, after) = (line(" --outside"), line(""));
    let events = |names: &[&str], hook: &dyn Fn(&str) -> Value| -> Value {
        let commands = std::iter::once(&before).chain(std::iter::repeat(&after));
        names.iter().zip(commands).map(|(name, command)| (*name, json!([hook(command)]))).collect()
    };
    let plain = |command: &str, timeout: u32| json!({"type": "command", "command": command, "timeout": timeout});
    let matching = |tools: &'static str, timeout: u32| move |command: &str| json!({"matcher": tools, "hooks": [plain(command, timeout)]});
    let (file, place) = match client {
        Client::ClaudeCode => {
            let hook = matching("Bash|Edit|MultiEdit|Write|NotebookEdit", TIMEOUT_SECONDS);
            let hooks = events(&["PreToolUse", "PostToolUse", "PostToolUseFailure"], &hook);
            (json!({"hooks": hooks}), "Merge that into .claude/settings.local.json in the project.")
        }
        Client::Codex => {
            let hooks = events(&["PreToolUse", "PostToolUse"], &matching("Bash|apply_patch", TIMEOUT_SECONDS));
            (json!({"hooks": hooks}), "Merge that into .codex/hooks.json in the project.")
        }
        Client::Gemini => {
            let hook = matching("run_shell_command|write_file|replace", TIMEOUT_SECONDS * 1000);
            let hooks = events(&["BeforeTool", "AfterTool"], &hook);
            (json!({"hooks": hooks}), "Merge that into .gemini/settings.json in the project.")
        }
        Client::Cursor => {
            let hook = |command: &str| json!({"command": command, "timeout": TIMEOUT_SECONDS});
            let hooks = events(&["preToolUse", "postToolUse", "postToolUseFailure"], &hook);
            (json!({"version": 1, "hooks": hooks}), "Merge that into .cursor/hooks.json in the project.")
        }
        Client::Vscode => {
            let hooks = events(&["PreToolUse", "PostToolUse"], &|command| plain(command, TIMEOUT_SECONDS));
            (json!({"hooks": hooks}), "Save that as .github/hooks/toolcrib.json in the project.")
        }
        Client::ClaudeDesktop => {
            let reason = "Claude Desktop has no hooks. Leave out --hooks: toolcrib's own tools record their changes";
            return Err(ErrorCode::BadArguments.with(reason));
        }
    };
    Ok((format!("{file:#}"), place))
}
