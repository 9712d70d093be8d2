//! The record of calls.

use serde::Serialize;
use serde_json::Value;

/// One call, as the audit log and the audit callback see it.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct AuditRecord {
    /// When the call began, in milliseconds since the Unix epoch.
    pub time_ms: u64,
    /// An id that is random for each toolbox.
    pub session: String,
    /// A number that the records of one call share.
    pub call: u64,
    /// The MCP client or the subagent that made the call.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub caller: Option<String>,
    /// The tool's name.
    pub tool: String,
    /// The arguments, with long texts shortened and keys hidden.
    pub arguments: Value,
    /// `ok` or an error code. A call that runs a program or lifts a guard is also recorded before it does, as
    /// `started`.
    pub outcome: &'static str,
    /// How long the call took.
    pub duration_ms: u64,
    /// Whether the call asked to lift a guard.
    #[serde(rename = "unsafe")]
    pub unsafe_requested: bool,
    /// The id of the change that the call made.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub change: Option<String>,
    /// For a call that `ask` names, the person's answer: `once`, `session` or `no`, or `nobody` if none could be asked.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub approval: Option<&'static str>,
}

impl AuditRecord {
    /// The record of a connection that a call's program asked the sandbox's proxy for.
    pub fn of_proxy(time_ms: u64, session: &str, call: u64, arguments: Value, outcome: &'static str) -> Self {
        Self {
            time_ms,
            session: session.to_owned(),
            call,
            caller: None,
            tool: "(proxy)".to_owned(),
            arguments,
            outcome,
            duration_ms: 0,
            unsafe_requested: false,
            change: None,
            approval: None,
        }
    }
}

/// Where the operator's settings send audit records.
pub trait AuditLog: Send + Sync {
    fn record(&self, record: &AuditRecord);
}
