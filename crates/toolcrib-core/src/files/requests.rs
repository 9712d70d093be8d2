use serde::{Deserialize, Serialize};

use crate::report::Note;
use crate::{Bytes, record};

/// What a directory entry is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Kind {
    /// A regular file.
    #[default]
    File,
    /// A directory.
    Directory,
    /// A symbolic link.
    Link,
    /// A FIFO, a socket or a device.
    Special,
}

/// What a search returns for each file that matches.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Yield {
    /// The matching lines and their context.
    #[default]
    Lines,
    /// Only the path.
    Paths,
    /// The path and the number of matches.
    Counts,
    /// The whole file, as for [`ReadBytes`].
    Contents,
}

/// The setting that limits how large a file may be read whole.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum SizeLimit {
    /// `max_file_bytes`.
    #[default]
    File,
    /// `max_media_bytes`.
    Media,
    /// A remote server's `max_file_bytes`, which is lower than its client's.
    RemoteFile,
    /// A remote server's `max_media_bytes`, which is lower than its client's.
    RemoteMedia,
}

impl SizeLimit {
    /// Whether it is `max_media_bytes`, on either side.
    pub fn is_for_media(self) -> bool {
        matches!(self, Self::Media | Self::RemoteMedia)
    }
}

impl std::fmt::Display for SizeLimit {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match self {
            Self::File => "max_file_bytes",
            Self::Media => "max_media_bytes",
            Self::RemoteFile => "max_file_bytes of the remote workspace",
            Self::RemoteMedia => "max_media_bytes of the remote workspace",
        })
    }
}

/// What must be at a path for an operation to go ahead.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Expect {
    /// No condition.
    #[default]
    Anything,
    /// Nothing, or else the commit is `already_exists`.
    New,
    /// Nothing, as when it was read, or else `conflict`.
    StillAbsent,
    /// The [`FileBytes::version`] that was read, or else `conflict`.
    Version(String),
}

impl Expect {
    /// That a file is still as it was loaded, or still absent if it was.
    pub fn as_loaded(loaded: Option<&FileBytes>) -> Self {
        loaded.map_or(Self::StillAbsent, |file| Self::Version(file.version.clone()))
    }
}

/// One operation of a change.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Operation {
    /// Creates or replaces a file.
    Write(Write),
    /// Removes a file, a link or a directory.
    Remove(Remove),
    /// Moves a file, a link or a directory.
    Move(Move),
    /// Makes a directory and its parents.
    MakeDirectory(String),
}

/// Whose work a change is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Owner {
    /// The session that asks.
    #[default]
    ThisSession,
    /// Another session, which is still running.
    RunningSession,
    /// A session that has ended.
    EndedSession,
    /// No agent: the person, or a program of theirs.
    Outside,
}

record! {
    /// Asks for a window of lines.
    pub struct ReadLines {
        /// The file.
        pub path: String,
        /// The first line wanted, from 1.
        pub start_line: u64,
        /// The last line wanted. Without it, the window runs to a limit or the file's end.
        pub end_line: Option<u64>,
        /// The last so many lines, in place of a range.
        pub tail: Option<u64>,
        /// A label such as `shift_jis`. Without it, the encoding is detected.
        pub encoding: Option<String>,
        /// The most lines in the window.
        pub max_lines: u64,
        /// The window ends once it holds this much, counting at most `max_line_length` of each line.
        pub max_bytes: u64,
        /// The characters of a line that are wanted. A longer line may come back shortened.
        pub max_line_length: usize,
        /// The model will see the lines, so the backend remembers the file's version for [`ReadBytes::to_overwrite`].
        pub remember: bool,
        /// Both keys of the unsafe override were given.
        pub outside_jail: bool,
    }

    /// A window of lines, decoded and without their endings.
    pub struct Lines {
        /// Where the file really is.
        pub path: String,
        /// The number of the window's first line.
        pub first_line: u64,
        /// The window.
        pub lines: Vec<Line>,
        /// Known unless much of the file follows the window.
        pub total_lines: Option<u64>,
        /// Roughly how much of the file follows the window.
        pub bytes_after: u64,
        /// If [`ReadLines::remember`] asked for it, a version that differs when the file does.
        pub version: String,
        /// What the reader should know, such as a guessed encoding.
        pub notes: Vec<Note>,
    }

    /// One line of a window.
    pub struct Line {
        /// The line, without its ending.
        pub text: String,
        /// The line was too long to return whole, and this much of it is missing.
        pub dropped_bytes: u64,
    }

    /// Asks for a file's bytes.
    pub struct ReadBytes {
        /// The file.
        pub path: String,
        /// The first byte wanted.
        pub offset: u64,
        /// At most this much. Without it the whole file is read.
        pub length: Option<u64>,
        /// A whole file over this size is `too_large`.
        pub max_bytes: u64,
        /// The setting that `max_bytes` came from.
        pub limit: SizeLimit,
        /// The file is read in order to change it: no look-alike name is tried, and the reply has a version.
        pub for_change: bool,
        /// All of the file is to be replaced. That is `conflict` if someone else has changed it since it was remembered.
        pub to_overwrite: bool,
        /// As [`ReadLines::remember`].
        pub remember: bool,
        /// A link is read as the text of its target, not followed.
        pub link_itself: bool,
        /// Both keys of the unsafe override were given.
        pub outside_jail: bool,
    }

    /// A file's bytes.
    pub struct FileBytes {
        /// Where the file really is, with links followed.
        pub path: String,
        /// The bytes that were asked for.
        pub bytes: Bytes,
        /// The size of the whole file.
        pub size: u64,
        /// Permission bits.
        pub mode: u32,
        /// The bytes are the target of a link, which `link_itself` asked for.
        pub is_link: bool,
        /// Differs when the file does. Only that of a whole file, read for a change, suits [`Expect::Version`].
        pub version: String,
        /// What the reader should know, such as a look-alike name that was tried.
        pub notes: Vec<Note>,
    }

    /// Which files a walk or a search visits.
    pub struct Selection {
        /// Where to start. Empty is the root.
        pub path: String,
        /// Globs, of which one must match. One that starts with `!` excludes.
        pub globs: Vec<String>,
        /// Visits what ignore files and `ignored_dirs` would skip.
        pub no_ignore: bool,
        /// Passes over names that start with a dot.
        pub skip_hidden: bool,
        /// 1 is the directory's own entries.
        pub max_depth: Option<usize>,
        /// Only files of this type, by ripgrep's name for it or by extension.
        pub file_type: Option<String>,
    }

    /// Asks for directory entries.
    pub struct Walk {
        /// Where to look.
        pub selection: Selection,
        /// Lists directories as well as files.
        pub include_directories: bool,
        /// Fills in sizes and the targets of links.
        pub details: bool,
        /// The most entries to return. The shallowest are kept if `shallow_first`, else the first in path order.
        pub limit: usize,
        /// Past `limit`, keeps the shallowest entries, and the first of every directory before the rest.
        pub shallow_first: bool,
    }

    /// Directory entries, in path order.
    pub struct Listing {
        /// Where the walk started. Empty is the root.
        pub path: String,
        /// The entries that `limit` kept.
        pub entries: Vec<Entry>,
        /// The number of entries before `limit` applied.
        pub total: usize,
        /// What the walk passed over.
        pub skipped: Skipped,
    }

    /// One directory entry.
    pub struct Entry {
        /// Relative to the root, or absolute outside it.
        pub path: String,
        /// What it is. A link is not followed.
        pub kind: Kind,
        /// In bytes, if [`Walk::details`] asked for it.
        pub size: u64,
        /// What a link points at, if [`Walk::details`] asked for it.
        pub link_target: Option<String>,
        /// With [`Walk::shallow_first`], how many entries a directory had before `limit` applied.
        pub children: usize,
    }

    /// What a walk or a search passed over.
    pub struct Skipped {
        /// Entries that ignore files or `ignored_dirs` hid.
        pub ignored: usize,
        /// One directory that `ignored_dirs` hid although no ignore file does, and so may be part of the project.
        pub first_ignored_dir: Option<String>,
        /// Files on the deny list.
        pub denied: usize,
        /// Entries that could not be read.
        pub unreadable: usize,
        /// One of them, with the reason.
        pub first_unreadable: Option<String>,
        /// One file that was not searched because it is binary: a document, if there was any.
        pub first_binary: Option<String>,
        /// One link that leads to files in the workspace which were not visited by another way.
        pub first_link: Option<String>,
        /// Files that were searched in a guessed encoding, or with invalid bytes, in which a match may have been missed.
        pub guessed: usize,
        /// One of them, with the encoding.
        pub first_guessed: Option<String>,
        /// The globs and the file type left no file to visit.
        pub selected_nothing: bool,
    }

    /// Asks for the matches of a pattern.
    pub struct Search {
        /// Where to look.
        pub selection: Selection,
        /// A regex, in the syntax of the `regex` crate.
        pub pattern: String,
        /// A regex for matching lines to drop.
        pub exclude: Option<String>,
        /// The pattern is plain text.
        pub literal: bool,
        /// Matches whole words only.
        pub word: bool,
        /// Matches any letter case.
        pub ignore_case: bool,
        /// A match may span lines.
        pub multiline: bool,
        /// Lines of context before each match.
        pub before: usize,
        /// Lines of context after each match.
        pub after: usize,
        /// What to return for each file.
        pub wanted: Yield,
        /// Searches a notebook as `read_file` shows it, and not as JSON.
        pub notebook_cells: bool,
        /// The matches are to be changed, so every file is scanned and no index is trusted.
        pub for_change: bool,
        /// The most matches to return for [`Yield::Lines`], else the most files. The first in path order are kept.
        pub limit: usize,
    }

    /// The result of a search.
    pub struct Found {
        /// The files that `limit` kept, in path order.
        pub files: Vec<FileMatches>,
        /// The number of matching files before `limit` applied.
        pub total_files: usize,
        /// The matches in all those files.
        pub total_matches: usize,
        /// The few files with the most matches, without their lines.
        pub busiest: Vec<FileMatches>,
        /// What the search passed over.
        pub skipped: Skipped,
    }

    /// The matches in one file.
    pub struct FileMatches {
        /// Relative to the root, or absolute outside it.
        pub path: String,
        /// The number of matches.
        pub count: usize,
        /// For [`Yield::Lines`].
        pub lines: Vec<FoundLine>,
        /// For [`Yield::Contents`].
        pub content: Option<FileBytes>,
    }

    /// A line of a search result. A long one is only a window round its match.
    pub struct FoundLine {
        /// From 1.
        pub number: u64,
        /// The line, without its ending.
        pub text: String,
        /// False for a line of context.
        pub is_match: bool,
    }

    /// Creates or replaces a file, making its parents. It writes through a link.
    pub struct Write {
        /// The file.
        pub path: String,
        /// Its new bytes.
        pub content: Bytes,
        /// Spooled content to use in place of `content`.
        pub spool: Option<u64>,
        /// What must be there now.
        pub expect: Expect,
        /// Sets or clears the execute bits. Otherwise the mode stays.
        pub executable: Option<bool>,
        /// The permission bits of a file that is new.
        pub new_mode: Option<u32>,
        /// A loaded file whose owner a new one takes, where that is allowed.
        pub owner_from: Option<String>,
        /// Makes a symbolic link whose target is `content`.
        pub as_link: bool,
        /// The model gave all of the content, so it is remembered as if it had been read.
        pub remember: bool,
    }

    /// Removes a file, a link or a directory.
    pub struct Remove {
        /// What to remove. A link is not followed.
        pub path: String,
        /// What must be there now.
        pub expect: Expect,
        /// Removes a directory with all that it holds.
        pub recursive: bool,
        /// Also removes the parents that this leaves empty, as git does.
        pub prune_parents: bool,
    }

    /// Moves a file, a link or a directory, making the destination's parents.
    pub struct Move {
        /// What to move. A link is not followed.
        pub source: String,
        /// Its new path.
        pub destination: String,
        /// Replaces a file at the destination, which is otherwise `already_exists`.
        pub overwrite: bool,
    }

    /// Operations that happen together. Removals come first, whatever their order here.
    pub struct ChangeSet {
        /// The tool that asks, for the journal.
        pub tool: String,
        /// What to do.
        pub operations: Vec<Operation>,
        /// Checks everything and changes nothing.
        pub dry_run: bool,
        /// Both keys of the unsafe override were given.
        pub outside_jail: bool,
    }

    /// A change that was made.
    pub struct Committed {
        /// Such as `chg_12`. A dry run has none.
        pub id: Option<String>,
        /// What the model should know about how it went.
        pub notes: Vec<crate::report::Note>,
    }

    /// An entry of the undo journal.
    pub struct Change {
        /// Such as `chg_12`, or `pending` for one that was interrupted and awaits recovery.
        pub id: String,
        /// Seconds since the Unix epoch.
        pub time: u64,
        /// The tool that made it.
        pub tool: String,
        /// The command line, if a command made it.
        pub command: Option<String>,
        /// That command's exit code, if it had ended.
        pub exit_code: Option<i32>,
        /// The name of the client or the subagent that asked for it.
        pub agent: Option<String>,
        /// Whose work it is, as the session that asks sees it.
        pub owner: Owner,
        /// A background process made it.
        pub in_background: bool,
        /// The first few paths.
        pub paths: Vec<String>,
        /// How many paths it touched.
        pub path_count: usize,
        /// The change that this one reversed.
        pub undoes: Option<String>,
        /// A later change reversed it.
        pub undone: bool,
        /// If a crash interrupted the change, the paths that recovery left alone because someone had edited them.
        pub conflicts: Vec<String>,
    }

    /// Asks to reverse a change, several or a part of one, or to see what that would do.
    pub struct Undo {
        /// One change. Without it or `since`, the newest that an agent made.
        pub id: Option<String>,
        /// This change and all later ones, but for those marked `outside`.
        pub since: Option<String>,
        /// Only the files at or beneath this path.
        pub path: Option<String>,
        /// Changes nothing.
        pub dry_run: bool,
    }

    /// Asks to record what other programs have changed.
    pub struct Checkpoint {
        /// It is a person's work, unless a call is open.
        pub outside: bool,
        /// With `outside`, this call is about to begin, and stays open until the workspace is next compared. Otherwise
        /// it has ended, and the changes are its work.
        pub call: Option<ToolCall>,
    }

    /// A call of one of a client's own tools.
    pub struct ToolCall {
        /// The client.
        pub agent: String,
        /// The client's name for the tool.
        pub tool: String,
        /// The command line, if it runs one.
        pub command: Option<String>,
    }

    /// Asks for some changes: by default, the newest.
    pub struct Review {
        /// One change.
        pub id: Option<String>,
        /// This change and all later ones.
        pub since: Option<String>,
        /// Also what they did, but for later ones marked `outside`.
        pub diff: bool,
        /// In place of all that, this session's changes that stand and left git alone, each with all of its paths. If
        /// it has none, the latest of sessions that have ended.
        pub own: bool,
    }

    /// The changes that were asked for.
    pub struct Reviewed {
        /// The newest first.
        pub changes: Vec<Change>,
        /// A unified diff, if one was asked for.
        pub diff: String,
    }

    /// A change that was reversed.
    pub struct Undone {
        /// In a dry run, what the undo would do.
        pub diff: String,
        /// The change that no longer stands. Of several, the oldest, with the paths of all.
        pub change: Change,
        /// The new change that reversed it.
        pub committed: Committed,
    }
}
