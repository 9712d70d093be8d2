use serde_json::json;
use toolcrib_core::config::SubagentSettings;
use toolcrib_core::text::shorten;
use toolcrib_core::{Access, Output, Result, Tool, arguments};

use crate::subagents::{GATED, GENERAL, Subagents};

const DESCRIPTION: &str = "Hand a task to a subagent with your tools and a fresh context, and get its answer. \
                           Tasks in one turn run in parallel.";

arguments! {
    /// Asks a subagent to carry out a task.
    pub struct Task for "task" {
        required {
            /// The whole task; it sees nothing else
            prompt: String,
        }
        optional {
            /// Default general
            subagent: Option<String>,
            /// A label of a few words
            description: Option<String>,
            /// Names a private copy of the project to work in; see `forks`
            fork: Option<String>,
        }
    }
}

pub(crate) fn tool(configured: &[(&String, &SubagentSettings)]) -> Tool {
    let listed = configured.iter().map(|(name, subagent)| {
        format!("\nSubagent {name}: {}", shorten(subagent.prompt.trim().lines().next().unwrap_or_default(), 120))
    });
    Tool::typed(run)
        .description(DESCRIPTION.to_owned() + &listed.collect::<String>())
        .group(crate::GROUP)
        .independent()
        .forgoes(|args| if args.fork.is_some() { Access::NONE } else { GATED })
        .available_given(crate::provider::check)
        .alias("subagent_type", "subagent")
        .guidance("for self-contained work whose steps you need not see.")
        .example(json!({"prompt": "Find where retries are configured, and report each file and line."}))
        .into()
}

async fn run(args: Task, subagents: Subagents<true>) -> Result<Output> {
    // Models bring this name for the default from other tools.
    let name = args.subagent.as_deref().map(str::trim).filter(|name| *name != "general-purpose").unwrap_or(GENERAL);
    subagents.start(name, args.description.as_deref().unwrap_or(name), args.prompt, args.fork.as_deref()).await
}
