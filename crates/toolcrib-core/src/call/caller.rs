use std::any::Any;
use std::sync::Arc;

use super::{Approver, Listener};

/// Whoever makes calls, and how to reach them.
#[derive(Clone, Default)]
pub struct Caller {
    /// For the audit log, such as an MCP client's name or a subagent's.
    pub name: Option<String>,
    /// It is asked if the toolbox has none of its own.
    pub approver: Option<Approver>,
    pub listener: Option<Listener>,
    /// Whatever watches an agent loop, which the loops of its subagents report to as well.
    pub watcher: Option<Arc<dyn Any + Send + Sync>>,
}
