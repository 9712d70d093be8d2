use serde::{Deserialize, Serialize};

use crate::files::{Entry, FileMatches};
use crate::report::Note;
use crate::{Bytes, record};

/// Why a diff names a file without showing how it changed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Withheld {
    /// It is on the deny list.
    Denied,
    /// Its hunks did not fit in what is kept of one patch.
    PatchFull {
        /// How much that is.
        limit_bytes: u64,
    },
    /// Another reason, in words.
    Other(String),
}

/// What happened to a file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ChangeKind {
    #[default]
    Modified,
    Added,
    Deleted,
    Renamed,
    Conflicted,
}

record! {
    /// A file that changed.
    pub struct ChangedFile {
        pub kind: ChangeKind,
        pub path: String,
        /// Its name before a rename.
        pub old_path: Option<String>,
    }

    /// The state of a working tree.
    pub struct Status {
        /// `None` when HEAD is detached.
        pub branch: Option<String>,
        /// HEAD's short id. `None` before the first commit.
        pub head: Option<String>,
        pub upstream: Option<String>,
        /// The commits that only the branch has, and that only its upstream has. `None` if the upstream is gone.
        pub ahead_behind: Option<(u64, u64)>,
        /// What was begun and not finished, such as `merge`.
        pub operation: Option<String>,
        pub conflicted: Vec<ChangedFile>,
        pub staged: Vec<ChangedFile>,
        pub unstaged: Vec<ChangedFile>,
        /// A directory with nothing tracked in it is one entry that ends in `/`.
        pub untracked: Vec<String>,
        pub notes: Vec<Note>,
    }

    /// Asks for a diff. With no revision it is against the index, or with `staged` against HEAD.
    pub struct DiffRequest {
        pub repo: String,
        /// One commit, `a..b` or `a...b`.
        pub revision: Option<String>,
        /// Compares the index in place of the working tree.
        pub staged: bool,
        pub path: Option<String>,
        /// Leaves out the hunks.
        pub counts_only: bool,
    }

    /// Changes to files.
    pub struct Diff {
        pub files: Vec<FileDiff>,
        /// Untracked files, when the working tree is one side.
        pub untracked: Vec<Entry>,
        pub notes: Vec<Note>,
    }

    /// The changes to one file.
    pub struct FileDiff {
        pub file: ChangedFile,
        /// Header lines on its mode, such as `new file mode 100644`.
        pub modes: Vec<String>,
        /// From the first `@@` on.
        pub hunks: String,
        pub added: u64,
        pub removed: u64,
        pub binary: bool,
        /// Why the hunks are missing.
        pub withheld: Option<Withheld>,
    }

    /// Asks for commits.
    pub struct LogRequest {
        pub repo: String,
        /// One commit, `a..b` or `a...b`.
        pub revision: Option<String>,
        pub path: Option<String>,
        pub limit: usize,
        /// Text in the message, in any letter case.
        pub search: Option<String>,
        /// Text in the author's name or address, in any letter case.
        pub author: Option<String>,
        pub since: Option<String>,
    }

    /// Commits, newest first.
    pub struct Log {
        pub commits: Vec<Commit>,
        /// More follow the limit.
        pub more: bool,
        /// The branch has no commits yet.
        pub unborn: bool,
        /// What the reader should know, such as history that is missing.
        pub notes: Vec<Note>,
    }

    /// One commit. Ids are abbreviated.
    pub struct Commit {
        pub id: String,
        pub parents: Vec<String>,
        pub author: String,
        pub email: String,
        /// When it was written, in ISO 8601 and the author's zone.
        pub time: String,
        /// The branches and tags that point to it.
        pub refs: String,
        pub subject: String,
        /// The rest of the message. A log leaves it out.
        pub body: String,
    }

    /// Asks for a commit, or for a path in it.
    pub struct ShowRequest {
        pub repo: String,
        pub revision: Option<String>,
        pub path: String,
    }

    /// A commit and how it differs from its first parent.
    pub struct ShownCommit {
        pub commit: Commit,
        pub diff: Diff,
    }

    /// What a commit holds at a path.
    pub struct ShownPath {
        pub path: String,
        /// A file's bytes or a link's target.
        pub bytes: Bytes,
        /// A directory's names. Those of directories end in `/`.
        pub entries: Option<Vec<String>>,
        pub notes: Vec<Note>,
    }

    /// Asks who changed a file's lines.
    pub struct BlameRequest {
        pub repo: String,
        pub path: String,
        /// From 1.
        pub start_line: u64,
        pub end_line: Option<u64>,
        pub max_lines: u64,
    }

    /// A window of a file's lines, each with its commit.
    pub struct Blame {
        pub path: String,
        pub commits: Vec<BlamedCommit>,
        pub lines: Vec<BlamedLine>,
        /// More of the lines that were asked for follow the window.
        pub more: bool,
        /// What the reader should know, such as history that is missing.
        pub notes: Vec<Note>,
    }

    /// A commit that a blame names.
    pub struct BlamedCommit {
        /// `None` for changes that are not committed.
        pub id: Option<String>,
        pub author: String,
        /// Seconds since the Unix epoch, and the author's offset from UTC.
        pub time: i64,
        pub offset_seconds: i64,
        pub subject: String,
    }

    /// One line of a blame.
    pub struct BlamedLine {
        pub number: u64,
        /// An index into [`Blame::commits`].
        pub commit: usize,
        pub text: String,
    }

    /// Asks for the matches of a regex.
    pub struct GrepRequest {
        pub repo: String,
        pub pattern: String,
        /// A commit to search in place of the working tree.
        pub revision: Option<String>,
        pub path: Option<String>,
        pub ignore_case: bool,
    }

    /// Matching lines. A long one is only a window round its match.
    pub struct Grep {
        pub files: Vec<FileMatches>,
        /// There were too many matches to return them all.
        pub incomplete: bool,
        /// Files that the deny list kept out of the search.
        pub denied: usize,
        /// The files that are binary, could not be read, or were read by a guess.
        pub skipped: crate::files::Skipped,
        /// What else was not searched.
        pub notes: Vec<Note>,
    }

    /// A branch.
    pub struct Branch {
        pub name: String,
        pub current: bool,
        /// Empty before the first commit.
        pub id: String,
        pub upstream: Option<String>,
        /// Such as `ahead 1, behind 2`, or `gone`. Empty when level with the upstream.
        pub tracking: String,
        pub subject: String,
    }

    /// Asks to stage or unstage everything at or beneath some paths.
    pub struct AddRequest {
        pub repo: String,
        pub paths: Vec<String>,
        pub unstage: bool,
    }

    /// The result of staging or unstaging.
    pub struct Added {
        pub files: Vec<ChangedFile>,
        /// Changed files that the deny list kept out.
        pub denied: Vec<String>,
        /// What the reader should know, such as conflict markers that were staged.
        pub notes: Vec<Note>,
    }

    /// Asks for a commit.
    pub struct CommitRequest {
        pub repo: String,
        pub message: String,
        /// To stage first. If there are any, nothing else may be staged.
        pub paths: Vec<String>,
    }

    /// A commit that was made.
    pub struct NewCommit {
        /// Files on the deny list that were not staged.
        pub denied: Vec<String>,
        pub branch: Option<String>,
        pub commit: Commit,
        /// Without hunks.
        pub diff: Diff,
        pub notes: Vec<Note>,
    }

    /// Asks to switch.
    pub struct CheckoutRequest {
        pub repo: String,
        pub revision: String,
        /// Makes a branch of that name at HEAD.
        pub create: bool,
    }

    /// Where a switch ended.
    pub struct Switched {
        /// `None` when HEAD is detached.
        pub branch: Option<String>,
        pub created: bool,
        /// What a new branch tracks.
        pub upstream: Option<String>,
        /// `None` before the first commit.
        pub commit: Option<Commit>,
        pub notes: Vec<Note>,
    }
}
