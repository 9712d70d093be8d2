//! Causes and notes about the history: saving a command's work, keeping it, and undoing it.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::ErrorCode;
use crate::text::{counted, first_few, human_size, shorten};

const MAX_NAMED_PATHS: usize = 3;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum HistoryCause {
    StateUnusable {
        path: String,
        reason: String,
        trouble: StateTrouble,
    },
    NewerFormat {
        path: String,
        found: u32,
        known: u32,
    },
    LockHeldTooLong,
    CheckpointsOff,
    /// The workspace could not be saved first, so the command did not start.
    NotStarted(Unsaved),
    /// The same for a checkpoint.
    NoCheckpoint(Unsaved),
    NoSuchChange {
        id: String,
    },
    DamagedRecord {
        id: String,
    },
    AlreadyUndone {
        id: String,
    },
    /// No change is left for an undo that names none. `passed_over` is the newest that belongs to someone else.
    NothingToUndo {
        passed_over: Option<PassedOver>,
    },
    PathNotChanged,
    AlreadyAsBefore,
    /// All that is left to undo is a directory that now holds other files.
    OnlyDirectoryLeft {
        path: String,
    },
    /// A file or a git ref is no longer as the change left it. `first` is the oldest change that was to be undone.
    ChangedSince {
        path: String,
        by: Option<LaterChange>,
        first: String,
    },
    OpenForWriting {
        path: String,
        process: String,
        pid: u32,
    },
    /// Git has since dropped an object that `name` would point to.
    GitObjectGone {
        name: String,
        object: String,
    },
    GitBusy {
        lock: String,
    },
    /// A command's work is not in the history yet, so an undo that names no change could take the wrong one.
    UnrecordedCommand {
        reason: String,
    },
    /// The change is an undo that had no room to save what it removed.
    CannotRedo,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum HistoryNote {
    /// A command made a change. `paths` are the first few of its `count` files.
    Changed {
        id: String,
        paths: Vec<String>,
        count: usize,
        git: bool,
        by: Writer,
    },
    /// A command deleted directories that undo does not save.
    RebuildableDeleted {
        paths: Vec<String>,
    },
    /// Someone else saved these files while the command ran, after it had written them.
    SavedByAnother {
        id: String,
        paths: Vec<String>,
    },
    /// A command's write failed because the old bytes could not be saved.
    WriteRefused(Unsaved),
    /// What a command changed could not be added to the history just now.
    NotRecordedYet {
        reason: String,
    },
    Evicted {
        first: String,
        last: String,
    },
    /// Only the ignored files' bytes of these changes were dropped.
    IgnoredFilesEvicted {
        ids: Vec<String>,
    },
    /// An undo could not restore these, since their bytes had been evicted.
    NotRestored {
        paths: Vec<String>,
    },
    /// An undo left these as someone else had saved them.
    LeftAsSaved {
        paths: Vec<String>,
    },
    DirectoryStays {
        path: String,
    },
    PassedOver(Vec<PassedOver>),
    /// The files of these newer changes were back already, so they now count as undone.
    AlreadyBack {
        ids: Vec<String>,
    },
    NoRoomForRedo,
}

/// Who wrote the files of a change that a result reports.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Writer {
    Command,
    BackgroundProcess,
    /// Without the broker, a background process's writes look like the person's.
    ProcessOrPerson,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum StateTrouble {
    Full,
    NoPermission,
    ReadOnly,
    Other,
}

/// Why something could not be saved for undo.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Unsaved {
    /// `largest` is the file that takes the most, or that went over.
    OverLimit {
        limit: u64,
        largest: String,
    },
    TooManyFiles {
        limit: usize,
    },
    DiskFull {
        state: String,
    },
    Failed {
        reason: String,
    },
}

/// A change that an undo did not take back because it is someone else's.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PassedOver {
    pub id: String,
    pub whose: Whose,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Whose {
    Outside,
    RunningSession,
    RunningProcess,
}

/// The change that stands in the way of an undo.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LaterChange {
    pub id: String,
    pub tool: String,
    pub is_outside: bool,
}

impl HistoryCause {
    pub fn code(&self) -> ErrorCode {
        match self {
            Self::NewerFormat { .. } | Self::CheckpointsOff => ErrorCode::Unavailable,
            Self::LockHeldTooLong => ErrorCode::Timeout,
            Self::NotStarted(unsaved) | Self::NoCheckpoint(unsaved) => match unsaved {
                Unsaved::OverLimit { .. } | Unsaved::TooManyFiles { .. } => ErrorCode::TooLarge,
                Unsaved::DiskFull { .. } | Unsaved::Failed { .. } => ErrorCode::IoError,
            },
            Self::StateUnusable { .. } | Self::DamagedRecord { .. } | Self::UnrecordedCommand { .. } => {
                ErrorCode::IoError
            }
            Self::NoSuchChange { .. } | Self::NothingToUndo { .. } | Self::CannotRedo => ErrorCode::NotFound,
            Self::AlreadyUndone { .. } | Self::PathNotChanged | Self::AlreadyAsBefore => ErrorCode::NoChange,
            Self::OnlyDirectoryLeft { .. }
            | Self::ChangedSince { .. }
            | Self::OpenForWriting { .. }
            | Self::GitObjectGone { .. }
            | Self::GitBusy { .. } => ErrorCode::Conflict,
        }
    }
}

impl fmt::Display for HistoryCause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::StateUnusable { path, reason, trouble } => {
                let remedy = match trouble {
                    StateTrouble::Full => "free space there",
                    StateTrouble::NoPermission => "give this user the rights to it",
                    StateTrouble::ReadOnly => "mount it writable",
                    StateTrouble::Other => "mend that",
                };
                write!(f, "cannot use {path}: {reason}. The operator can {remedy} or set `state_dir`")
            }
            Self::NewerFormat { path, found, known } => write!(
                f,
                "{path} has journal format {found}, and this toolcrib knows only {known}. It was left untouched: \
                 upgrade toolcrib, or set another `state_dir`"
            ),
            Self::LockHeldTooLong => {
                write!(f, "another process has held the workspace's lock for two minutes; nothing was changed")
            }
            Self::CheckpointsOff => write!(f, "a checkpoint needs the setting `undo_commands`, which is off"),
            Self::NotStarted(unsaved) => {
                write!(f, "nothing ran, because undo could not save the workspace first: {unsaved}")
            }
            Self::NoCheckpoint(unsaved) => write!(f, "the workspace could not be saved: {unsaved}"),
            Self::NoSuchChange { id } => {
                write!(f, "there is no change `{}`, or it is too old to be kept", shorten(id, 40))
            }
            Self::DamagedRecord { id } => write!(f, "the journal's record of {id} is damaged"),
            Self::AlreadyUndone { id } => write!(f, "{id} is already undone"),
            Self::NothingToUndo { passed_over: None } => write!(f, "there is nothing to undo"),
            Self::NothingToUndo { passed_over: Some(PassedOver { id, whose }) } => {
                write!(f, "there is nothing of this session's to undo. {id} belongs to {whose}")
            }
            Self::PathNotChanged => write!(f, "that path is not changed by it"),
            Self::AlreadyAsBefore => write!(f, "the files are as they were before it"),
            Self::OnlyDirectoryLeft { path } => write!(f, "{path} stays, since it now holds other files"),
            Self::ChangedSince { path, by, .. } => {
                write!(f, "{path} has changed since, ")?;
                match by {
                    Some(LaterChange { id, is_outside: true, .. }) => {
                        write!(f, "in {id} (outside: a person or a background process)")?;
                    }
                    Some(LaterChange { id, tool, .. }) => write!(f, "in {id} ({tool})")?,
                    None => write!(f, "and not through toolcrib")?,
                }
                write!(f, ", so nothing was undone")
            }
            Self::OpenForWriting { path, process, pid } => write!(
                f,
                "{} (process {pid}) has {path} open for writing, and would go on with the old file, so nothing was \
                 undone. Stop that process first",
                shorten(process, 60)
            ),
            Self::GitObjectGone { name, object } => {
                write!(f, "{name} would point to {object}, which git has since deleted, so nothing was undone")
            }
            Self::GitBusy { lock } => write!(
                f,
                "git holds the lock {lock}, so nothing was undone. Wait for it to end, or remove the lock if no git is \
                 running"
            ),
            Self::UnrecordedCommand { reason } => {
                write!(f, "nothing was undone, because a command's change is not in the history yet: {reason}")
            }
            Self::CannotRedo => write!(f, "the disk was full, so what it removed was not saved"),
        }
    }
}

impl fmt::Display for HistoryNote {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Changed { paths, count, git, by, .. } => {
                let subject = match by {
                    Writer::Command => "",
                    Writer::BackgroundProcess => "this process ",
                    Writer::ProcessOrPerson => "this process or the user ",
                };
                let first = one_line(&paths[..paths.len().min(MAX_NAMED_PATHS)].join(", "));
                let files = match count {
                    0 => None,
                    1..=MAX_NAMED_PATHS => Some(first),
                    _ => Some(format!("{} ({first}, …)", counted(*count, "file"))),
                };
                let what: Vec<String> = files.into_iter().chain(git.then(|| "git's state".to_owned())).collect();
                write!(f, "{subject}changed {}", what.join(" and "))
            }
            Self::RebuildableDeleted { paths } => {
                write!(f, "deleted {}, which undo does not save because a tool can rebuild it", named(paths))
            }
            Self::SavedByAnother { paths, .. } => {
                write!(f, "someone else saved {} after this command wrote it, so undo will leave it", named(paths))
            }
            Self::WriteRefused(unsaved) => {
                write!(f, "a write was refused, because undo could not save what it would destroy: {unsaved}")
            }
            Self::NotRecordedYet { reason } => write!(f, "what this changed is not in the undo history yet: {reason}"),
            Self::Evicted { first, last } => {
                let dropped = if first == last { first.clone() } else { format!("{first} to {last}") };
                write!(f, "the undo history is full (max_undo_bytes), so {dropped} can no longer be undone")
            }
            Self::IgnoredFilesEvicted { ids } => write!(
                f,
                "the undo history is full (max_undo_bytes), so the ignored files of {} can no longer be restored",
                named(ids)
            ),
            Self::NotRestored { paths } => write!(
                f,
                "{} did not come back: ignored files are the first to go when the history is full (max_undo_bytes)",
                named(paths)
            ),
            Self::LeftAsSaved { paths } => write!(f, "left {} as someone else saved it", named(paths)),
            Self::DirectoryStays { path } => write!(f, "{path} stays, since it now holds other files"),
            Self::PassedOver(changes) => {
                let described: Vec<String> = changes.iter().map(|it| format!("{} ({})", it.id, it.whose)).collect();
                write!(f, "left alone: {}", first_few(&described, 5, described.len()))
            }
            Self::AlreadyBack { ids } => write!(f, "passed over {}, whose files were back already", named(ids)),
            Self::NoRoomForRedo => write!(f, "the state's disk is full, so this undo cannot be redone"),
        }
    }
}

impl fmt::Display for Unsaved {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const WITHOUT_UNDO: &str = "or set `undo_commands` to false to run without undo";
        match self {
            Self::OverLimit { limit, largest } => write!(
                f,
                "with {}, the files come to over {}, which is four times `max_undo_bytes`. The user can raise that, \
                 list directories that need no saving in `undo_skip`, {WITHOUT_UNDO}",
                one_line(largest),
                human_size(*limit)
            ),
            Self::TooManyFiles { limit } => write!(
                f,
                "there are over {limit} files. The user can list directories that need no saving in `undo_skip`, \
                 {WITHOUT_UNDO}"
            ),
            Self::DiskFull { state } => write!(
                f,
                "the disk that holds {state} is full. The user can free space there, set `state_dir`, {WITHOUT_UNDO}"
            ),
            Self::Failed { reason } => {
                write!(f, "{reason}. The user can mend that, list its directory in `undo_skip`, {WITHOUT_UNDO}")
            }
        }
    }
}

impl fmt::Display for Whose {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Outside => "someone outside toolcrib",
            Self::RunningSession => "another running session",
            Self::RunningProcess => "a background process that is still running",
        })
    }
}

fn named(paths: &[String]) -> String {
    one_line(&first_few(paths, MAX_NAMED_PATHS, paths.len()))
}

/// A file's name can hold a line break, and can be very long.
fn one_line(text: &str) -> String {
    shorten(&text.replace('\n', "\\n"), 300).into_owned()
}
