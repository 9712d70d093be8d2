//! The agent loop, model clients and subagents of toolcrib.
//!
//! Depend on the `toolcrib` crate: only what its manual shows is stable.

mod agent;
mod create_subagent;
mod forks;
mod model;
mod provider;
mod subagents;
mod task;

use toolcrib_core::{Arguments, Config, Tool};

pub use agent::{Answer, Event, EventKind, run};
pub use forks::call_for_program;
pub use model::{Call, Conversation, Model, Reply, Step, Usage};

const GROUP: &str = "agents";

/// The arguments of the `agents` tools, for typed calls.
pub mod args {
    pub use crate::create_subagent::CreateSubagent;
    pub use crate::forks::{ForkAction, Forks};
    pub use crate::task::Task;
}

/// The `agents` group.
pub fn tools() -> Vec<Tool> {
    vec![task::tool(&[]), create_subagent::tool(), forks::tool()]
}

/// The same tools, with the configured subagents named in the description of `task`.
pub fn naming_subagents(mut tools: Vec<Tool>, config: &Config) -> Vec<Tool> {
    let is_task = |tool: &&mut Tool| tool.group() == GROUP && tool.name() == args::Task::TOOL;
    if let Some(task) = tools.iter_mut().find(is_task).filter(|_| !config.subagents.is_empty()) {
        *task = task::tool(&config.subagents.iter().collect::<Vec<_>>());
    }
    tools
}
