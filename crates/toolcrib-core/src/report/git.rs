//! Causes and notes about git.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::ErrorCode;
use crate::git::quoted;
use crate::text::{counted, first_few, human_size};

const SHALLOW: &str = "this is a shallow clone, so older history is missing; `git fetch --unshallow` gets it";

/// Why a git tool refused or failed. A `path` or a `repo` is as results show it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum GitCause {
    // Running git.
    NotInstalled,
    TooOld,
    TimedOut {
        subcommand: String,
        milliseconds: u64,
        setting: String,
    },
    TooMuchOutput {
        subcommand: String,
        limit_bytes: u64,
    },
    /// Git itself failed. `complaint` is what its message means, if that is known.
    Failed {
        subcommand: String,
        code: i32,
        stderr: String,
        is_partial_clone: bool,
        complaint: Option<GitComplaint>,
    },
    CommitNotDescribed {
        id: String,
    },

    // Finding the repository, and a path in it.
    NotARepository {
        repo: String,
    },
    ReadOnlyRoot {
        repo: String,
    },
    WorkingTreeElsewhere {
        repo: String,
    },
    HistoryOutside {
        repo: String,
        directory: String,
    },
    NotInRepository {
        path: String,
        repo: String,
    },
    /// `has_revision` if the call named a commit, which would be one of the outer repository's.
    InAnotherRepository {
        path: String,
        repo: String,
        has_revision: bool,
    },
    SubmoduleNotCheckedOut {
        path: String,
    },
    Denied {
        path: String,
    },

    // Revisions.
    NotARevision {
        given: String,
    },
    NotACommit {
        revision: String,
    },
    AmbiguousId {
        revision: String,
    },
    /// `could_create` if the call could make a branch of that name.
    UnknownRevision {
        revision: String,
        hint: RevisionHint,
        could_create: bool,
    },

    // Reading.
    RangeWithStaged,
    NotADate {
        given: String,
    },
    NotInCommit {
        path: String,
        revision: String,
    },
    IsSubmodule {
        path: String,
        tree_entry: String,
    },
    IsDirectory {
        path: String,
    },
    NoSuchFile {
        path: String,
    },
    FileTooLarge {
        path: String,
        limit_bytes: u64,
        is_past_version: bool,
    },
    LinesReversed {
        start: u64,
        end: u64,
    },
    NeverCommitted {
        path: String,
    },
    NothingTracked {
        path: String,
    },
    BadPattern {
        problem: String,
    },

    // Staging and committing.
    NoPaths,
    NothingToStage {
        path: String,
    },
    Ignored {
        path: String,
    },
    RepositoryWithoutCommits {
        path: String,
    },
    NeedsOwnFilter {
        path: String,
        filter: String,
    },
    ReachesOutside {
        action: GitAction,
        files: usize,
    },
    EmptyMessage,
    Conflicts(PathList),
    OthersStaged(PathList),
    NothingStaged {
        unstaged: PathList,
    },
    WorkingTreeClean {
        has_submodules: bool,
    },
    UnknownIdentity,
    HookRefused {
        output: String,
    },
    HookUnstagedAll,
    HookStagedDenied {
        path: String,
    },

    // Switching.
    EmptyRevision,
    PathIsNoBranch {
        path: String,
    },
    SeveralRemoteBranches {
        name: String,
        branches: Vec<String>,
    },
}

/// A failure that is recognised by the message that git printed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum GitComplaint {
    NotARepository,
    UnknownIdentity,
    /// This git was built without Perl's regular expressions.
    /// A file to be blamed has no lines.
    EmptyFile,
    /// A file to be blamed is in no commit.
    NoHistory,
    /// The name, from the top of the working tree, of a nested repository that has no commit to be staged.
    RepositoryWithoutCommits {
        name: String,
    },
}

/// What is known of why a revision names nothing.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum RevisionHint {
    NoCommitsYet,
    IsRange,
    /// `nearest` is a ref with a similar name.
    NotFound {
        nearest: Option<String>,
        is_shallow: bool,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum GitAction {
    Committing,
    Switching,
}

/// The first few of some paths, and how many there are.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PathList {
    first: Vec<String>,
    total: usize,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum GitNote {
    /// The answer is from a repository inside the one that was asked.
    FromInnerRepository {
        repo: String,
    },
    IsAnotherRepository {
        path: String,
    },
    SubmoduleChangesNotShown,
    SubmodulesNotSearched(PathList),
    ShallowClone,
    /// The commit is the oldest that a shallow clone has.
    StandsForOlderHistory {
        id: String,
    },
    NoSuchPath {
        path: String,
    },
    IsLink,
    StagedNotShown,
    PatchCut {
        limit_bytes: u64,
        last_path: String,
    },
    SparseCheckout,
    UntrackedNotSearched,
    OwnFiltersNotRun {
        filters: Vec<String>,
    },
    OwnSignerNotRun,
    HooksSkipped {
        hooks: Vec<String>,
    },
    PostCommitHookFailed {
        output: String,
    },
    ConflictMarkers(PathList),
    CommitLeftBehind {
        id: String,
    },
}

impl PathList {
    /// `None` if there are no paths.
    pub fn of(paths: impl IntoIterator<Item = String>) -> Option<Self> {
        let mut paths = paths.into_iter().fuse();
        let first: Vec<String> = paths.by_ref().take(20).collect();
        let total = first.len() + paths.count();
        (total > 0).then_some(Self { first, total })
    }
}

impl fmt::Display for PathList {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names = Vec::from_iter(self.first.iter().map(|path| quoted(path)));
        f.write_str(&first_few(&names, names.len(), self.total))
    }
}

impl GitCause {
    pub fn code(&self) -> ErrorCode {
        match self {
            Self::NotInstalled => ErrorCode::Unavailable,
            Self::TimedOut { .. } => ErrorCode::Timeout,
            Self::TooMuchOutput { .. } | Self::FileTooLarge { .. } => ErrorCode::TooLarge,
            Self::BadPattern { .. } => ErrorCode::BadRegex,
            Self::AmbiguousId { .. } | Self::SeveralRemoteBranches { .. } => ErrorCode::Ambiguous,
            Self::NotInRepository { .. } | Self::IsSubmodule { .. } | Self::IsDirectory { .. } => ErrorCode::BadPath,
            Self::ReadOnlyRoot { .. }
            | Self::WorkingTreeElsewhere { .. }
            | Self::HistoryOutside { .. }
            | Self::Denied { .. }
            | Self::ReachesOutside { .. } => ErrorCode::PathDenied,
            Self::NotInCommit { .. }
            | Self::NoSuchFile { .. }
            | Self::NothingTracked { .. }
            | Self::NothingToStage { .. } => ErrorCode::NotFound,
            Self::NotARevision { .. }
            | Self::NotACommit { .. }
            | Self::RangeWithStaged
            | Self::NotADate { .. }
            | Self::LinesReversed { .. }
            | Self::NoPaths
            | Self::EmptyMessage
            | Self::EmptyRevision
            | Self::PathIsNoBranch { .. } => ErrorCode::BadArguments,
            _ => ErrorCode::GitFailed,
        }
    }
}

impl fmt::Display for GitCause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NotInstalled => write!(f, "git is not installed, or not on toolcrib's PATH"),
            Self::TooOld => write!(f, "git did not say where the repository is. Version 2.31 or later is needed"),
            Self::TimedOut { subcommand, milliseconds, setting } => {
                let seconds = *milliseconds as f64 / 1000.0;
                write!(f, "git {subcommand} took over {seconds} s (`{setting}`); ask for less")
            }
            Self::TooMuchOutput { subcommand, limit_bytes } => {
                write!(f, "git {subcommand} printed over {}; ask for less", human_size(*limit_bytes))
            }
            Self::Failed { subcommand, code, stderr, is_partial_clone, .. } => {
                if stderr.is_empty() {
                    write!(f, "git {subcommand} failed with exit code {code}")?;
                }
                f.write_str(stderr)?;
                if *is_partial_clone {
                    write!(f, "\nThis is a partial clone, and missing objects are never fetched")?;
                }
                Ok(())
            }
            Self::CommitNotDescribed { id } => write!(f, "git did not describe commit {id}"),

            Self::NotARepository { repo } => write!(f, "{repo} is not a git repository, nor inside one"),
            Self::ReadOnlyRoot { repo } => write!(f, "{repo} is in a read-only root"),
            Self::WorkingTreeElsewhere { repo } => {
                write!(f, "the repository at {repo} keeps its working tree somewhere else")
            }
            Self::HistoryOutside { repo, directory } => write!(
                f,
                "the repository at {repo} keeps its history in {directory}, outside the workspace, and nothing there \
                 points back. The operator can add that directory to extra_read_roots or extra_write_roots"
            ),
            Self::NotInRepository { path, repo } => write!(f, "{path} is not in the repository at {repo}"),
            Self::InAnotherRepository { path, has_revision, .. } => {
                let commits = if *has_revision { ", which has commits of its own" } else { "" };
                write!(f, "{path} is in another repository{commits}")
            }
            Self::SubmoduleNotCheckedOut { path } => {
                write!(f, "{path} is a submodule that is not checked out; `git submodule update --init` fetches it")
            }
            Self::Denied { path } => write!(f, "{path} is on the deny list (`deny_paths`): its content is never read"),

            Self::NotARevision { given } => write!(f, "{given:?} is not a revision; give a branch, a tag or a commit"),
            Self::NotACommit { revision } => write!(f, "`{revision}` is not a commit"),
            Self::AmbiguousId { revision } => write!(f, "several ids start with {revision}; give more"),
            Self::UnknownRevision { revision, hint, .. } => write!(f, "unknown revision `{revision}`.{hint}"),

            Self::RangeWithStaged => write!(f, "a range compares two commits"),
            Self::NotADate { given } => write!(f, "`since` is not a date: `{given}`. Try 2024-01-15 or `2 weeks ago`"),
            Self::NotInCommit { path, revision } => write!(f, "{path} is not in {revision}"),
            Self::IsSubmodule { path, tree_entry } => write!(f, "{path} is a submodule ({tree_entry})"),
            Self::IsDirectory { path } => write!(f, "{path} is a directory"),
            Self::NoSuchFile { path } => write!(f, "{path} does not exist"),
            Self::FileTooLarge { path, limit_bytes, is_past_version } => {
                let verb = if *is_past_version { "was" } else { "is" };
                write!(f, "{path} {verb} over `max_file_bytes` ({})", human_size(*limit_bytes))
            }
            Self::LinesReversed { start, end } => write!(f, "`end_line` {end} is before `start_line` {start}"),
            Self::NeverCommitted { path } => write!(f, "{path} has never been committed, so it has no history"),
            Self::NothingTracked { path } => write!(f, "git tracks nothing at {path}"),
            Self::BadPattern { problem } => write!(f, "{problem}"),

            Self::NoPaths => write!(f, "`paths` is empty"),
            Self::NothingToStage { path } => {
                write!(f, "{path} does not exist and has no changes. Paths are files or directories, not globs")
            }
            Self::Ignored { path } => {
                write!(f, "{path} is ignored, so nothing was staged. To track it, change .gitignore")
            }
            Self::RepositoryWithoutCommits { path } => {
                write!(f, "{path} is another git repository, with no commits yet, so nothing was staged")
            }
            Self::NeedsOwnFilter { path, filter } => write!(
                f,
                "{path} needs the filter `{filter}`, which the repository's own configuration defines. Its programs \
                 are never run, so nothing was changed. The user can define the filter in their global git configuration"
            ),
            Self::ReachesOutside { action, files } => write!(
                f,
                "{} would take in {} outside the workspace, which is only part of this repository. Nothing was \
                 changed; ask the user to do it",
                if *action == GitAction::Committing { "committing" } else { "switching" },
                counted(*files, "file")
            ),
            Self::EmptyMessage => write!(f, "`message` is empty; say what the commit changes and why"),
            Self::Conflicts(paths) => write!(f, "resolve and stage the conflicts first: {paths}"),
            Self::OthersStaged(paths) => write!(f, "other files are staged, so nothing was committed: {paths}"),
            Self::NothingStaged { unstaged } => {
                write!(f, "nothing is staged, so nothing was committed. Not staged: {unstaged}")
            }
            Self::WorkingTreeClean { .. } => write!(f, "nothing to commit: the working tree is clean"),
            Self::UnknownIdentity => write!(
                f,
                "git does not know who the user is, so nothing was committed. Ask them to set user.name and user.email \
                 with `git config --global`"
            ),
            Self::HookRefused { output } => {
                write!(f, "a hook stopped the commit. Fix what it reports, stage that, and commit again:\n{output}")
            }
            Self::HookUnstagedAll => write!(f, "a hook left nothing staged, so nothing was committed"),
            Self::HookStagedDenied { path } => {
                write!(f, "a hook staged {path}, which is on the deny list, so nothing was committed")
            }

            Self::EmptyRevision => write!(f, "`ref` is empty; give a branch, a tag or a commit"),
            Self::PathIsNoBranch { path } => write!(f, "{path} is a path"),
            Self::SeveralRemoteBranches { name, branches } => {
                write!(f, "`{name}` could be {}; name one", branches.join(" or "))
            }
        }
    }
}

/// Sentences to follow another, each with a space in front.
impl fmt::Display for RevisionHint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NoCommitsYet => write!(f, " The branch has no commits yet"),
            Self::IsRange => write!(f, " This tool takes one commit, not a range"),
            Self::NotFound { nearest, is_shallow } => {
                if let Some(nearest) = nearest {
                    write!(f, " Did you mean `{nearest}`?")?;
                }
                if *is_shallow {
                    write!(f, " It may not have been fetched: {SHALLOW}")?;
                }
                Ok(())
            }
        }
    }
}

impl fmt::Display for GitNote {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::FromInnerRepository { repo } => write!(f, "from the repository at {repo}"),
            Self::IsAnotherRepository { path } => write!(f, "{path} is another repository"),
            Self::SubmoduleChangesNotShown => write!(f, "uncommitted changes in a submodule are left out"),
            Self::SubmodulesNotSearched(_) => write!(f, "submodules were not searched"),
            Self::ShallowClone => f.write_str(SHALLOW),
            Self::StandsForOlderHistory { id } => {
                write!(f, "{id} also gets the credit for all that came before it: {SHALLOW}")
            }
            Self::NoSuchPath { path } => write!(f, "{path} does not exist"),
            Self::IsLink => write!(f, "a symbolic link: this is its target"),
            Self::StagedNotShown => write!(f, "staged changes are not shown"),
            Self::PatchCut { limit_bytes, last_path } => {
                write!(f, "truncated: the patch passes {} in {last_path}", human_size(*limit_bytes))
            }
            Self::SparseCheckout => write!(f, "this is a sparse checkout"),
            Self::UntrackedNotSearched => write!(f, "untracked files were not searched"),
            Self::OwnFiltersNotRun { filters } => write!(
                f,
                "the repository's own filters ({}) are not run, so their files may look changed",
                filters.join(", ")
            ),
            Self::OwnSignerNotRun => write!(f, "the repository's own signing program was not run"),
            Self::HooksSkipped { hooks } => write!(f, "hooks were skipped: {}", hooks.join(", ")),
            Self::PostCommitHookFailed { output } => write!(f, "the commit stands, but its last hook failed: {output}"),
            Self::ConflictMarkers(paths) => {
                write!(f, "warning: conflict markers (`<<<<<<<`, `>>>>>>>`) are still in {paths}")
            }
            Self::CommitLeftBehind { id } => write!(f, "commit {id} is left on no branch"),
        }
    }
}
