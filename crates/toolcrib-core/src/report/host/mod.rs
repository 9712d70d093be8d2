//! Causes and notes about which tools are on, stored output, skills, authored tools, HTTP and the remote backend.

mod authoring;
mod http;
mod remote;
mod skills;

use std::fmt;

use serde::{Deserialize, Serialize};

pub use authoring::{AuthoringCause, Quota};
pub use http::{HeaderFault, HttpCause, HttpStage};
pub use remote::{PossibleEffect, RemoteCause};
pub use skills::{DirectoryCause, ManifestFault, SkillCause, SkillWarning};

use super::Note;
use crate::text::{first_few, human_size};
use crate::{Error, ErrorCode};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum HostCause {
    /// `tools` or `disabled_tools` leaves the tool out.
    ToolSwitchedOff {
        tool: String,
    },
    /// The call needs `enable_exec_tools`.
    GateClosed {
        tool: String,
    },
    /// No stored output has this id, perhaps because newer ones have pushed it out.
    OutputExpired {
        id: String,
        max_outputs: usize,
        max_bytes: u64,
    },
    /// The embedding program's file backend takes only an `id` for an undo.
    UndoOptionsUnsupported,
    Authoring(AuthoringCause),
    Directory(DirectoryCause),
    Http(HttpCause),
    Remote(RemoteCause),
    Skill(SkillCause),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum HostNote {
    /// A skill departs from the format, and was loaded all the same.
    Skill(SkillWarning),
    /// A skill is not offered, because an earlier directory has one of the same name.
    SkillShadowed { by: String },
    /// One part of the work failed, and the rest went on.
    PartFailed(Error),
    /// A file in the authored tools' directory could not be read, and is not in the working copy.
    FileLeftOut(Error),
    /// A fork has gone on in a new pod. `loss` says what became of the old one, as in "was evicted".
    PodReplaced { loss: String, pod: String },
    /// A fork's pod has these files, and may not read them.
    UnreadableInPod { paths: Vec<String> },
}

const SWITCHED_OFF: &str =
    "is switched off by the operator's `profile`, `tools` or `disabled_tools` setting; use another tool";
const GATE_CLOSED: &str = "call changes or runs something, and toolcrib is read-only. The operator can allow it with \
                           --exec (enable_exec_tools = true)";

impl HostCause {
    pub fn code(&self) -> ErrorCode {
        match self {
            Self::ToolSwitchedOff { .. } => ErrorCode::ToolDisabled,
            Self::GateClosed { .. } => ErrorCode::ExecDisabled,
            Self::OutputExpired { .. } => ErrorCode::NotFound,
            Self::UndoOptionsUnsupported => ErrorCode::Unavailable,
            Self::Authoring(cause) => cause.code(),
            Self::Directory(cause) => cause.code(),
            Self::Http(cause) => cause.code(),
            Self::Remote(cause) => cause.code(),
            Self::Skill(cause) => cause.code(),
        }
    }

    /// The message without the tool's name, for a list in which several tools share one reason.
    pub fn without_tool_name(&self) -> String {
        match self {
            Self::ToolSwitchedOff { .. } => format!("it {SWITCHED_OFF}"),
            Self::GateClosed { .. } => format!("such a {GATE_CLOSED}"),
            other => other.to_string(),
        }
    }
}

impl fmt::Display for HostCause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::ToolSwitchedOff { tool } => write!(f, "{tool} {SWITCHED_OFF}"),
            Self::GateClosed { tool } => write!(f, "this {tool} {GATE_CLOSED}"),
            Self::OutputExpired { id, max_outputs, max_bytes } => write!(
                f,
                "`{id}` has expired (the newest {max_outputs} results are kept, within {}), or is not an id from a \
                 `truncated` marker. Run the call that gave it again",
                human_size(*max_bytes)
            ),
            Self::UndoOptionsUnsupported => {
                f.write_str("this workspace's file backend undoes only one whole change at a time, and has no dry run")
            }
            Self::Authoring(cause) => cause.fmt(f),
            Self::Directory(cause) => cause.fmt(f),
            Self::Http(cause) => cause.fmt(f),
            Self::Remote(cause) => cause.fmt(f),
            Self::Skill(cause) => cause.fmt(f),
        }
    }
}

impl fmt::Display for HostNote {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Skill(warning) => warning.fmt(f),
            Self::SkillShadowed { by } => write!(f, "shadowed by {by}"),
            Self::PartFailed(error) => f.write_str(error.message()),
            Self::FileLeftOut(error) => write!(f, "left out: {}", error.message()),
            Self::PodReplaced { loss, pod } => write!(
                f,
                "the fork's pod {loss}, so the fork now runs in the new pod {pod}, with the work of all finished calls. \
                 Background processes have ended, and dependencies and build caches need installing again"
            ),
            Self::UnreadableInPod { paths } => write!(
                f,
                "not copied back from the fork's pod, and so not kept or merged: {}. Make them readable with chmod",
                first_few(paths, 5, paths.len())
            ),
        }
    }
}

/// Lets `.into()` take each subject's cause straight to an [`Error`].
macro_rules! into_error {
    ($($variant:ident($cause:ident),)*) => {$(
        impl From<$cause> for Error {
            fn from(cause: $cause) -> Self {
                HostCause::$variant(cause).into()
            }
        }
    )*};
}

into_error! {
    Authoring(AuthoringCause),
    Directory(DirectoryCause),
    Http(HttpCause),
    Remote(RemoteCause),
    Skill(SkillCause),
}

impl From<SkillWarning> for Note {
    fn from(warning: SkillWarning) -> Self {
        HostNote::Skill(warning).into()
    }
}
