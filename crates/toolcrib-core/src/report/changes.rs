//! Causes and notes about writing files: what a change may do, and what became of one that was interrupted.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::text::first_few;
use crate::{Error, ErrorCode};

const MAX_NAMED_CONFLICTS: usize = 20;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ChangeCause {
    NothingToChange,
    UnknownOperation,
    SpoolReleased,
    AwaitsApproval,
    /// The bytes that undo would need are over `max_undo_bytes`.
    TooLargeToUndo {
        limit: String,
    },
    AlreadyExists {
        path: String,
    },
    NotADirectory {
        path: String,
    },
    ParentIsFile {
        path: String,
    },
    /// A path for a file ends in a slash.
    NamesDirectory {
        path: String,
    },
    NotEmpty {
        path: String,
    },
    WrittenTwice {
        path: String,
    },
    ReadOnlyFile {
        path: String,
        mode: u32,
    },
    HoldsRoot {
        path: String,
    },
    OutsideWritableRoots {
        path: String,
    },
    /// A FIFO, a socket or a device.
    SpecialFile {
        path: String,
    },
    MoveToItself {
        path: String,
    },
    MoveWithinItself {
        from: String,
        to: String,
    },
    /// The destination is a directory, or is spelled as one. `into` is the path that was probably meant.
    MoveToDirectory {
        from: String,
        to: String,
        into: String,
        exists: bool,
    },
    MoveOverFile {
        to: String,
    },
    /// The file is no longer as the tool read it.
    ChangedSinceRead {
        path: String,
    },
    /// All of the file was to be replaced, and it has changes that the session has not seen.
    ChangedUnseen {
        path: String,
    },
    /// The system cannot rename to this path, since that would cross a mount.
    RenameCrossesMounts {
        path: String,
    },
    /// Someone changed the file while the change was being applied.
    ChangedMeanwhile {
        path: String,
    },
    /// The change failed partway, and all that it had done was taken back.
    TakenBack {
        failure: Box<Error>,
    },
    /// The change failed partway, and was taken back except where someone else had written since.
    PartlyTakenBack {
        failure: Box<Error>,
        recovery: Recovery,
    },
    /// A change failed or was interrupted, and cannot be taken back yet. `pending` is its record.
    Stuck {
        tool: String,
        failure: Option<Box<Error>>,
        obstacle: Box<Error>,
        pending: String,
    },
    /// The call found an interrupted change, recovered it, and stopped there.
    RecoveredInstead(Recovery),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ChangeNote {
    Made {
        id: String,
    },
    DryRun,
    HardLinkBroken {
        path: String,
    },
    Recovered(Recovery),
    /// An interrupted change was found by a toolcrib that may not write.
    AwaitsRecovery,
}

/// What became of a change that was interrupted.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Recovery {
    Finished {
        tool: String,
        id: String,
    },
    TakenBack {
        tool: String,
    },
    /// Someone else had changed `conflicts` since, so those were left.
    PartlyTakenBack {
        tool: String,
        id: String,
        conflicts: Vec<String>,
    },
    RecordDamaged {
        id: String,
    },
}

impl ChangeCause {
    pub fn code(&self) -> ErrorCode {
        match self {
            Self::NothingToChange | Self::MoveToItself { .. } => ErrorCode::NoChange,
            Self::UnknownOperation => ErrorCode::Unavailable,
            Self::SpoolReleased => ErrorCode::Cancelled,
            Self::TooLargeToUndo { .. } => ErrorCode::TooLarge,
            Self::WrittenTwice { .. } => ErrorCode::BadArguments,
            Self::AlreadyExists { .. }
            | Self::NotADirectory { .. }
            | Self::MoveOverFile { .. }
            | Self::MoveToDirectory { exists: true, .. } => ErrorCode::AlreadyExists,
            Self::ParentIsFile { .. }
            | Self::NamesDirectory { .. }
            | Self::NotEmpty { .. }
            | Self::MoveWithinItself { .. }
            | Self::MoveToDirectory { exists: false, .. } => ErrorCode::BadPath,
            Self::ReadOnlyFile { .. } | Self::HoldsRoot { .. } | Self::OutsideWritableRoots { .. } => {
                ErrorCode::PathDenied
            }
            Self::AwaitsApproval
            | Self::ChangedSinceRead { .. }
            | Self::ChangedUnseen { .. }
            | Self::ChangedMeanwhile { .. }
            | Self::RecoveredInstead(_) => ErrorCode::Conflict,
            Self::RenameCrossesMounts { .. } => ErrorCode::IoError,
            Self::TakenBack { failure } => failure.code(),
            Self::SpecialFile { .. } | Self::PartlyTakenBack { .. } | Self::Stuck { .. } => ErrorCode::IoError,
        }
    }
}

impl fmt::Display for ChangeCause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NothingToChange => write!(f, "everything is already as asked, so nothing was changed"),
            Self::UnknownOperation => write!(f, "this backend does not know one of the operations"),
            Self::SpoolReleased => write!(f, "the content to write was already released"),
            Self::AwaitsApproval => write!(f, "it awaits approval"),
            Self::TooLargeToUndo { limit } => {
                write!(f, "this change could not be undone: its contents are over {limit} (max_undo_bytes)")
            }
            Self::AlreadyExists { path } => write!(f, "{path} already exists"),
            Self::NotADirectory { path } => write!(f, "{path} exists and is not a directory"),
            Self::ParentIsFile { path } => write!(f, "{path} is a file, so nothing can go inside it"),
            Self::NamesDirectory { path } => write!(f, "{path} names a directory"),
            Self::NotEmpty { path } => write!(f, "{path} is a directory that is not empty"),
            Self::WrittenTwice { path } => write!(f, "{path} is written twice in one call"),
            Self::ReadOnlyFile { path, mode } => {
                write!(f, "{path} is read-only (mode {mode:o}); its owner can allow changes with chmod u+w")
            }
            Self::HoldsRoot { path } => write!(f, "{path} is, or holds, a root, which stays where it is"),
            Self::OutsideWritableRoots { path } => {
                write!(f, "{path} is outside the roots that may be changed now; see `extra_write_roots`")
            }
            Self::SpecialFile { path } => write!(
                f,
                "{path}: it is a FIFO, a socket or a device, which no undo could bring back, so nothing was changed"
            ),
            Self::MoveToItself { path } => write!(f, "the source and the destination are both {path}"),
            Self::MoveWithinItself { from, to } => write!(f, "one of {from} and {to} is inside the other"),
            Self::MoveToDirectory { to, exists: true, .. } => write!(f, "{to} is an existing directory"),
            Self::MoveToDirectory { to, exists: false, .. } => write!(f, "{to} names a directory"),
            Self::MoveOverFile { to } => write!(f, "{to} already exists"),
            Self::ChangedSinceRead { path } => write!(f, "{path} keeps being changed by someone else"),
            Self::ChangedUnseen { path } => {
                write!(f, "{path} has changed since you last read or wrote it, and overwriting it would lose that")
            }
            Self::RenameCrossesMounts { path } => write!(f, "{path} is on another mount, which no rename reaches"),
            Self::ChangedMeanwhile { path } => write!(f, "someone else changed {path} just now"),
            Self::TakenBack { failure } => write!(f, "{}. Nothing was changed", failure.message()),
            Self::PartlyTakenBack { failure, recovery } => write!(f, "{}. {recovery}", failure.message()),
            Self::Stuck { tool, failure, obstacle, pending } => {
                match failure {
                    Some(failure) => write!(f, "{}. Taking the change back failed too", failure.message())?,
                    None => write!(f, "an interrupted {tool} cannot be recovered yet")?,
                }
                write!(
                    f,
                    ", so the files may hold part of it: {}. The next change or start tries again. To keep the files \
                     as they are and lose what they held before, the operator can remove {pending}",
                    obstacle.message()
                )
            }
            Self::RecoveredInstead(recovery) => write!(f, "{recovery}. This call did nothing else"),
        }
    }
}

impl fmt::Display for ChangeNote {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Made { id } => write!(f, "change {id}"),
            Self::DryRun => write!(f, "dry run: nothing was changed"),
            Self::HardLinkBroken { path } => {
                write!(f, "{path} had other hard links; that link is broken, and they keep the old content")
            }
            Self::Recovered(recovery) => recovery.fmt(f),
            Self::AwaitsRecovery => write!(
                f,
                "a change was interrupted, and the files may hold part of it (see `toolcrib changes`). toolcrib is \
                 read-only and has left them; start it with --exec to recover"
            ),
        }
    }
}

impl fmt::Display for Recovery {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Finished { tool, id } => write!(f, "an interrupted {tool} had finished its work, and is now {id}"),
            Self::TakenBack { tool } => write!(f, "an interrupted {tool} was taken back, so none of it happened"),
            Self::PartlyTakenBack { tool, id, conflicts } => write!(
                f,
                "The interrupted change {id} ({tool}) was taken back, except for a conflict in {}: changed by someone \
                 else since, and left alone",
                first_few(conflicts, MAX_NAMED_CONFLICTS, conflicts.len())
            ),
            Self::RecordDamaged { id } => write!(
                f,
                "a change was interrupted and its record is damaged, so the files may hold part of it. The record is \
                 kept as {id}. Check the files; any named .toolcrib-*.tmp hold the old or new content of one beside them"
            ),
        }
    }
}
