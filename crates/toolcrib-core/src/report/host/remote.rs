//! Why a request to a remote workspace failed.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{Error, ErrorCode};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum RemoteCause {
    /// No connection was made, so the request was never sent.
    Unreachable {
        reason: String,
    },
    /// The connection ended while the request was unanswered. It may have been carried out.
    ConnectionLost {
        reason: String,
        effect: PossibleEffect,
    },
    /// A process was not found, on a connection that replaced one which was lost.
    ProcessLost {
        not_found: Error,
    },
    /// A fork's pod ended before this request's work had been copied back. `loss` says how, as in "was evicted".
    PodLost {
        pod: String,
        loss: String,
    },
    /// A fork's pod cannot be used, though it is not known to have ended.
    PodUnreachable {
        pod: String,
        reason: String,
    },
    /// A request was carried out in a fork's pod, and what it changed is only there.
    NotCopiedBack {
        reason: String,
    },
    MessageTooLarge,
    MalformedMessage {
        reason: String,
    },
    Crashed,

    // Refusals by the remote workspace's own settings.
    ToolSwitchedOff {
        tool: String,
    },
    GateClosed,
    UnsafeNotAllowed,
    AuthoringOff,
}

/// The most that a request can have done.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum PossibleEffect {
    /// It reads, or ends something that the same connection started.
    Reads,
    /// It leads up to a change or a run, and leaves the workspace as it is.
    Prepares,
    ChangesFiles,
    ChangesRepository,
    Publishes,
    Runs,
}

impl RemoteCause {
    pub fn code(&self) -> ErrorCode {
        match self {
            // Not `unavailable`, which from the process port means that a program is not installed.
            Self::Unreachable { .. } | Self::ConnectionLost { .. } | Self::MalformedMessage { .. } => {
                ErrorCode::IoError
            }
            Self::PodLost { .. } | Self::PodUnreachable { .. } | Self::NotCopiedBack { .. } => ErrorCode::IoError,
            Self::ProcessLost { .. } => ErrorCode::NotFound,
            Self::MessageTooLarge => ErrorCode::TooLarge,
            Self::Crashed => ErrorCode::Internal,
            Self::ToolSwitchedOff { .. } | Self::AuthoringOff => ErrorCode::ToolDisabled,
            Self::GateClosed => ErrorCode::ExecDisabled,
            Self::UnsafeNotAllowed => ErrorCode::Refused,
        }
    }
}

impl fmt::Display for RemoteCause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unreachable { reason } => write!(
                f,
                "cannot reach the remote workspace: {reason}. Nothing was sent. The next call tries again; if that \
                 fails too, the operator must check `backend_command`"
            ),
            Self::ConnectionLost { reason, effect } => write!(
                f,
                "the connection to the remote workspace was lost: {reason}. {}. Its processes end with it, and the \
                 next call connects again",
                effect.when_unanswered()
            ),
            Self::ProcessLost { not_found } => write!(
                f,
                "{}. The connection to the remote workspace was lost earlier, which ended the processes of that time",
                not_found.message()
            ),
            Self::PodLost { pod, loss } => write!(
                f,
                "the fork's pod {pod} {loss} during this call, so the call did not finish and its changes may be lost. \
                 The work of all finished calls is safe. The next call carries on in a new pod: look at the files, and \
                 then repeat this one"
            ),
            Self::PodUnreachable { pod, reason } => write!(
                f,
                "cannot use the fork's pod {pod}: {reason}. Nothing was sent, and the next call tries again. The work of \
                 all finished calls is on this machine, and can be merged without the cluster"
            ),
            Self::NotCopiedBack { reason } => write!(
                f,
                "this call was carried out, but its changes could not be copied back from the fork's pod: {reason}. Do \
                 not repeat it. They cannot be merged until a later call has copied them"
            ),
            Self::MessageTooLarge => f.write_str(
                "one message to or from the remote workspace may hold at most 1 GiB; take fewer files at once",
            ),
            Self::MalformedMessage { reason } => write!(
                f,
                "a message between the two ends of `backend_command` made no sense ({reason}). Both must be the same \
                 build of toolcrib"
            ),
            Self::Crashed => f.write_str("the remote workspace crashed on this request. This is a bug"),

            Self::ToolSwitchedOff { tool } => write!(
                f,
                "{tool} is switched off by the `tools` or `disabled_tools` setting of the remote workspace; use \
                 another tool"
            ),
            Self::GateClosed => f.write_str(
                "the remote workspace is read-only. The operator can allow changes and commands by giving \
                 `toolcrib backend` --exec too",
            ),
            Self::UnsafeNotAllowed => {
                f.write_str("`unsafe` needs --allow-unsafe at the remote workspace too, where it is off")
            }
            Self::AuthoringOff => f.write_str("the remote workspace needs authored_tools = true too"),
        }
    }
}

impl PossibleEffect {
    fn when_unanswered(self) -> &'static str {
        match self {
            Self::Reads | Self::Prepares => "Nothing was changed by this request",
            Self::ChangesFiles => {
                "The change may or may not have happened, but not in part: look at the files before you repeat it"
            }
            Self::ChangesRepository => {
                "The change may or may not have happened: look at the repository before you repeat it"
            }
            Self::Publishes => "The version may or may not have been added: list the versions before you repeat it",
            Self::Runs => "The program may have run, in whole or in part: check its effects before you repeat it",
        }
    }
}
