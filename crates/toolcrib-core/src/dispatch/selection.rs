//! Which tools the lists in the settings name.

use crate::config::Profile;
use crate::text::did_you_mean;
use crate::{Config, ErrorCode, Result, Tool};

/// Named sets of tools and groups, for the `tools` and `disabled_tools` settings.
#[rustfmt::skip]
const PRESETS: [(&str, &[&str]); 4] = [
    ("coding", &[
        "read_file", "glob", "grep_files", "outline", "find_symbol", "read_media_file", "read_output", "write_file",
        "edit_file", "replace_in_files", "apply_patch", "list_changes", "undo", "git_status", "git_diff", "git_add",
        "git_commit", "shell", "process_output", "process_input", "process_kill", "run_tests", "lint", "format",
        "web_fetch",
    ]),
    ("review", &[
        "read_file", "tree", "glob", "grep_files", "outline", "find_symbol", "read_output", "git_status", "git_diff",
        "git_log", "git_show", "git_blame", "git_grep", "git_branch",
    ]),
    ("core", &[
        "read_file", "tree", "glob", "grep_files", "outline", "read_output", "write_file", "edit_file", "apply_patch",
        "undo", "git_status", "git_diff", "run_tests", "bash", "shell", "web_fetch",
    ]),
    ("editor", &["files", "edit", "code", "data"]),
];

/// Whether `preset` is the name of one that holds the tool or its group.
fn is_in_preset(preset: &str, tool: &str, group: &str) -> bool {
    PRESETS.iter().any(|(name, members)| *name == preset && (members.contains(&tool) || members.contains(&group)))
}

/// How closely `list` names `tool`: 3 by its own name, 2 by its group, 1 by a preset, 0 not at all.
pub(super) fn specificity(list: &[String], tool: &str, group: &str) -> u8 {
    let rank = |name: &String| match name {
        _ if name == tool => 3,
        _ if name == group => 2,
        _ => u8::from(name == "all" || is_in_preset(name, tool, group)),
    };
    list.iter().map(rank).max().unwrap_or(0)
}

/// Whether `tools` and `disabled_tools` leave a tool on.
pub fn is_enabled(tool: &str, group: &str, config: &Config) -> bool {
    let disabled = specificity(&config.disabled_tools, tool, group);
    config.tools.as_ref().map_or(disabled == 0, |wanted| specificity(wanted, tool, group) > disabled)
}

/// Whether a model should have `tool` before it searches for tools: one of the host's own, or one that most jobs need.
pub(crate) fn is_everyday(tool: &Tool, config: &Config) -> bool {
    if !tool.0.about.is_builtin {
        return !tool.name().contains("__");
    }
    let is_in = |preset| is_in_preset(preset, tool.name(), tool.group());
    is_in("coding") || is_in("core") || (config.profile == Some(Profile::Review) && is_in("review"))
}

/// Whether `ask` names a call of `tool`.
pub(super) fn asks(ask: &[String], tool: &Tool, is_gated: bool, lifts_guard: bool) -> bool {
    let names = |word: &str| ask.iter().any(|name| name == word);
    (is_gated && names("exec")) || (lifts_guard && names("unsafe")) || specificity(ask, tool.name(), tool.group()) > 0
}

pub(super) fn check_switches<'a>(
    switches: impl Iterator<Item = &'a String>,
    tools: &[Tool],
    config: &Config,
) -> Result<()> {
    let known = || {
        let sets = PRESETS.map(|(name, _)| name).into_iter().chain(["all", "authored", "custom"]);
        let builtin = tools.iter().flat_map(|tool| [tool.name(), tool.group()]).chain(sets);
        builtin.chain(config.mcp_servers.keys().map(String::as_str))
    };
    // Mounted and authored tools, named `SOURCE__tool`, come and go.
    for name in switches.filter(|name| !name.contains("__")) {
        if !known().any(|known| known == name) {
            let hint = did_you_mean(name, known());
            let message =
                format!("the settings name `{name}`, which is no tool or group.{hint} See `toolcrib list --all`");
            return Err(ErrorCode::BadArguments.with(message));
        }
    }
    Ok(())
}
