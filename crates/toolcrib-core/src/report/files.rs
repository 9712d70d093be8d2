//! Causes and notes about paths, reads and searches.
//!
//! A `path` is as a result would show it: relative to the root, or absolute outside it. What a model typed is
//! shortened before it is put here, so that no message echoes its input without bound.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::Note;
use crate::files::SizeLimit;
use crate::text::human_size;
use crate::{Error, ErrorCode};

/// Why a file could not be reached, read or searched.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum FileCause {
    // The jail.
    NoWorkspace,
    RootMoved {
        root: String,
    },
    OutsideRoots {
        path: String,
        root: String,
        through_link: bool,
    },
    /// It is on the deny list.
    Secret {
        path: String,
    },
    /// It is, or holds, toolcrib's own configuration or state.
    Protected {
        path: String,
    },
    InsideGit {
        path: String,
    },
    /// Git or a client would act on it later, outside the sandbox.
    RunsLater(super::RefusedChange),
    /// It is not on the deny list, but holds a private key or a login.
    HoldsSecrets {
        path: String,
    },
    InReadOnlyRoot {
        path: String,
    },

    // The path.
    NulInPath {
        path: String,
    },
    PathTooLong {
        path: String,
        max_bytes: usize,
    },
    /// It does not exist, and is spelled like something that is no path in the workspace.
    NotAPath {
        path: String,
        looks_like: MistakenFor,
    },
    TooManyLinks {
        path: String,
        max: usize,
    },
    NotFound {
        path: String,
        hint: NotFoundHint,
    },
    NotADirectory {
        path: String,
    },
    /// A listing was asked to start at a file.
    NotListable {
        path: String,
    },
    IsDirectory {
        path: String,
    },
    /// A FIFO, a socket or a device.
    IsSpecial {
        path: String,
    },
    TooLarge {
        path: String,
        size: u64,
        max_bytes: u64,
        limit: SizeLimit,
    },

    // What the operating system reported.
    /// It was there a moment ago, or nobody looked for a similar name.
    Missing {
        path: String,
    },
    ChangedWhileOpening {
        path: String,
    },
    NameTooLong {
        path: String,
    },
    DiskFull {
        path: String,
    },
    ReadOnlyFileSystem {
        path: String,
    },
    PermissionDenied {
        path: String,
        reason: String,
    },
    /// Any other failure, in the system's own words.
    Io {
        path: String,
        reason: String,
    },

    // Searches.
    BadGlob {
        glob: String,
        reason: String,
    },
    GlobTooLarge {
        glob: String,
        max_bytes: usize,
        max_braces: usize,
    },
    /// Each glob is valid, but together they cannot be compiled.
    BadGlobs {
        reason: String,
    },
    BadFileType,
    PatternTooLarge {
        max_bytes: usize,
    },
    LineBreakInPattern,
    BadRegex {
        pattern: String,
        reason: String,
        role: PatternRole,
        uses_look_around: bool,
    },
    /// `seconds` is the setting, as it is written.
    RegexTimeout {
        path: String,
        seconds: String,
    },
    /// The search needs the whole file in memory, and it is over `max_file_bytes`, which `limit` spells out.
    TooLargeToSearch {
        path: String,
        limit: String,
    },
    LineTooLongToSearch {
        path: String,
    },
}

/// What was found near a path that does not exist.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum NotFoundHint {
    Nothing,
    /// The same path, with its first missing name changed to a similar one that exists.
    Similar(String),
    /// This path, which should be a directory on the way, is a file.
    FileOnTheWay(String),
}

/// What a model may have meant by something that it gave as a path.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum MistakenFor {
    WindowsDrive,
    WindowsSeparators,
    Url,
    RelativeUri,
    Mention,
    HomeOfUser,
    Variable,
    Quoted,
    AbsoluteWithoutSlash,
}

/// Which of a search's patterns is meant.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum PatternRole {
    Match,
    Exclude,
}

/// What the reader of a file should know.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum FileNote {
    /// No file has the name that was given, so this one, which looks the same, was read.
    LookAlikeRead {
        path: String,
    },
    GuessedEncoding {
        encoding: String,
    },
    InvalidBytes {
        encoding: String,
    },
    SecretsHidden,
    /// A note on one of several files.
    About {
        path: String,
        note: Box<Note>,
    },
    /// One of several files could not be read.
    NotRead {
        path: String,
        error: Error,
    },
}

impl FileCause {
    pub fn code(&self) -> ErrorCode {
        use FileCause::*;
        match self {
            NoWorkspace
            | OutsideRoots { .. }
            | Secret { .. }
            | Protected { .. }
            | InsideGit { .. }
            | RunsLater(_)
            | HoldsSecrets { .. }
            | InReadOnlyRoot { .. }
            | ChangedWhileOpening { .. } => ErrorCode::PathDenied,
            RootMoved { .. } => ErrorCode::Unavailable,
            NulInPath { .. }
            | PathTooLong { .. }
            | NotAPath { .. }
            | TooManyLinks { .. }
            | NotADirectory { .. }
            | NotListable { .. }
            | IsDirectory { .. }
            | IsSpecial { .. }
            | NameTooLong { .. } => ErrorCode::BadPath,
            NotFound { .. } | Missing { .. } => ErrorCode::NotFound,
            TooLarge { .. } | PatternTooLarge { .. } => ErrorCode::TooLarge,
            DiskFull { .. }
            | ReadOnlyFileSystem { .. }
            | PermissionDenied { .. }
            | Io { .. }
            | TooLargeToSearch { .. }
            | LineTooLongToSearch { .. } => ErrorCode::IoError,
            BadGlob { .. } | GlobTooLarge { .. } | BadGlobs { .. } | BadFileType => ErrorCode::BadArguments,
            LineBreakInPattern | BadRegex { .. } => ErrorCode::BadRegex,
            RegexTimeout { .. } => ErrorCode::RegexTimeout,
        }
    }
}

impl fmt::Display for FileCause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        use FileCause::*;
        match self {
            NoWorkspace => f.write_str(
                "toolcrib was started in / or the home directory, so it has no workspace. The operator must pass \
                 --root DIR (or set fs_root)",
            ),
            RootMoved { root } => write!(
                f,
                "{root} was moved, removed or replaced after toolcrib opened it. The operator must restart toolcrib, or \
                 reload its settings"
            ),
            OutsideRoots { path, root, through_link } => write!(
                f,
                "{path} {} outside the workspace {root}. Use a path inside it; the operator can add more with \
                 extra_read_roots or extra_write_roots",
                if *through_link { "leads through a link to a place" } else { "is" }
            ),
            Secret { path } => {
                write!(f, "{path} is on the deny list (`deny_paths`): its content is never read or written")
            }
            Protected { path } => {
                write!(f, "{path} is, or holds, toolcrib's own configuration or state, which tools never change")
            }
            RunsLater(refused) => refused.fmt(f),
            HoldsSecrets { path } => write!(f, "{path} holds a private key or a login, so only the user can change it"),
            InsideGit { path } => write!(f, "{path} belongs to git's own directory, which file tools never change"),
            InReadOnlyRoot { path } => write!(f, "{path} is in one of the `extra_read_roots`, which are read-only"),

            NulInPath { path } => write!(f, "the path {path:?} holds a NUL character"),
            PathTooLong { path, max_bytes } => {
                write!(f, "the path {path:?} is over {max_bytes} bytes long; give a shorter one")
            }
            NotAPath { path, looks_like } => write!(
                f,
                "{path} looks like {looks_like}. Give a path in the workspace, or start it with `./` if that really is \
                 its name"
            ),
            TooManyLinks { path, max } => {
                write!(f, "{path} leads through a loop of links, or a chain of over {max}; name the file itself")
            }
            NotFound { path, hint: NotFoundHint::Nothing } | Missing { path } => write!(f, "{path} does not exist"),
            NotFound { path, hint: NotFoundHint::Similar(similar) } => {
                write!(f, "{path} does not exist. Did you mean {similar}?")
            }
            NotFound { path, hint: NotFoundHint::FileOnTheWay(file) } => {
                write!(f, "{path} does not exist. {file} is not a directory")
            }
            NotADirectory { path } | NotListable { path } => write!(f, "{path} is not a directory"),
            IsDirectory { path } => write!(f, "{path} is a directory; name a file"),
            IsSpecial { path } => write!(f, "{path} is a FIFO, a socket or a device, not a regular file"),
            TooLarge { path, size, max_bytes, limit } => {
                let most = human_size(*max_bytes);
                let size = Some(human_size(*size)).filter(|it| *it != most).unwrap_or_else(|| format!("{size} bytes"));
                write!(f, "{path} is {size}, over the limit of {most} ({limit})")
            }

            ChangedWhileOpening { path } => write!(f, "{path} changed while it was being opened; try again"),
            NameTooLong { path } => write!(f, "{path}: the name is too long; use a shorter one"),
            DiskFull { path } => write!(f, "{path}: the disk is full; free some space"),
            ReadOnlyFileSystem { path } => {
                write!(f, "{path}: the file system is read-only; the operator must mount it writable")
            }
            PermissionDenied { path, reason } => {
                write!(f, "{path}: {reason}; its owner has to change its permissions, or its directory's")
            }
            Io { path, reason } => write!(f, "{path}: {reason}"),

            BadGlob { glob, reason } => write!(f, "the glob `{glob}` is invalid: {reason}"),
            GlobTooLarge { glob, max_bytes, max_braces } => write!(
                f,
                "the glob `{glob}` is invalid: it is over {max_bytes} bytes long, or has over {max_braces} braces; split it"
            ),
            BadGlobs { reason } => write!(f, "bad globs: {reason}"),
            BadFileType => f.write_str("`type` must be one name, such as `py` or `rust`"),
            PatternTooLarge { max_bytes } => {
                write!(f, "the pattern is over {} KiB; search for a part of it", max_bytes >> 10)
            }
            LineBreakInPattern => f.write_str("the pattern holds a line break"),
            BadRegex { pattern, reason, .. } => write!(f, "`{pattern}` is not a valid regex: {reason}"),
            RegexTimeout { path, seconds } => write!(f, "the pattern took over {seconds} s (regex_timeout) on {path}"),
            TooLargeToSearch { path, limit } => write!(f, "{path}: it is over {limit} (max_file_bytes)"),
            LineTooLongToSearch { path } => write!(f, "{path}: it has a line longer than max_file_bytes"),
        }
    }
}

impl fmt::Display for MistakenFor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::WindowsDrive => "a Windows path",
            Self::WindowsSeparators => "a Windows path: directories are separated by `/`",
            Self::Url => "a URL",
            Self::RelativeUri => "a URI with no absolute path",
            Self::Mention => "a mention of a path, with its `@` left on",
            Self::HomeOfUser => "a home directory, and only `~/` is expanded",
            Self::Variable => "a variable, and none is expanded",
            Self::Quoted => "a path with its quotes left on",
            Self::AbsoluteWithoutSlash => "an absolute path without its first `/`",
        })
    }
}

impl fmt::Display for FileNote {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::LookAlikeRead { path } => write!(f, "no file has that exact name; this is its look-alike {path:?}"),
            Self::SecretsHidden => f.write_str("the private keys and logins in this file are shown as <hidden>"),
            Self::GuessedEncoding { encoding } => write!(f, "not UTF-8: read as {encoding} (a guess)"),
            Self::InvalidBytes { encoding } => write!(f, "bytes that are not valid {encoding} are shown as \u{fffd}"),
            Self::About { path, note } => write!(f, "{path}: {note}"),
            Self::NotRead { path, error } => write!(f, "{path} was not read: {error}"),
        }
    }
}
