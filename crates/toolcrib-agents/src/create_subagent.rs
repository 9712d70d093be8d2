use serde_json::json;
use toolcrib_core::config::SubagentSettings;
use toolcrib_core::text::counted;
use toolcrib_core::{ErrorCode, Result, Tool, arguments};

use crate::subagents::Subagents;

arguments! {
    /// Define a subagent for later `task` calls.
    pub struct CreateSubagent for "create_subagent" {
        required {
            name: String,
            /// Its system prompt
            prompt: String,
        }
        optional {
            /// Tools or groups. Default all of yours
            tools: Option<Vec<String>>,
        }
    }
}

pub(crate) fn tool() -> Tool {
    Tool::typed(run)
        .group(crate::GROUP)
        .in_order()
        .available_given(crate::provider::check)
        .example(json!({"name": "reviewer", "prompt": "You review code for bugs.", "tools": ["files"]}))
        .into()
}

async fn run(args: CreateSubagent, subagents: Subagents) -> Result<String> {
    let name = args.name.trim();
    if !(1..=64).contains(&name.chars().count()) || name.contains(char::is_control) {
        return Err(ErrorCode::BadArguments.with("`name` must be one line of 1 to 64 characters"));
    }
    if args.prompt.trim().is_empty() {
        return Err(ErrorCode::BadArguments.with("`prompt` is empty; say what the subagent is for"));
    }
    let mut subagent = SubagentSettings::default();
    (subagent.prompt, subagent.tools) = (args.prompt, args.tools);
    let count = subagents.define(name, subagent).await?;
    Ok(format!("Defined `{name}` with {}. Pass it to `task` as `subagent`.", counted(count, "tool")))
}
