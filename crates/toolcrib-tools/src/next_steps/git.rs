//! What a model can do about git.

use toolcrib_core::report::{GitCause, GitNote, NextStep, RevisionHint};

pub(super) fn after_error(cause: &GitCause) -> Vec<NextStep> {
    let step = match cause {
        GitCause::NotARepository { .. } => NextStep::always(". For one below the root, pass `repo`"),
        GitCause::NotInRepository { .. } => NextStep::always("; pass its own as `repo`"),
        GitCause::InAnotherRepository { repo, .. } => NextStep::always(format!("; pass `repo` {repo}")),
        GitCause::IsSubmodule { .. } => NextStep::always("; pass it as `repo`"),

        GitCause::NotACommit { .. } => NextStep::with_tool(
            "git_show",
            ". For a file as it was, give git_show the commit as `ref` and the file as `path`",
        ),
        GitCause::UnknownRevision { could_create: true, .. } => NextStep::always(" (pass `create` for a new branch)"),
        GitCause::UnknownRevision { hint: RevisionHint::NotFound { nearest: None, is_shallow: false }, .. } => {
            return vec![
                NextStep::with_tool("git_log", " See git_log"),
                NextStep::with_tool("git_branch", " See git_branch"),
                NextStep::always(" Name a branch, a tag or a commit"),
            ];
        }

        GitCause::RangeWithStaged => NextStep::always(", so drop `staged`"),
        GitCause::NotInCommit { .. } => {
            NextStep::with_tool("git_log", ". git_log with this `path` lists the commits that touch it")
        }
        GitCause::NoSuchFile { .. } => NextStep::with_tool("glob", ". Find it with glob"),
        GitCause::NothingTracked { .. } => NextStep::always("; `path` is not a glob"),

        GitCause::NoPaths => NextStep::always("; pass [\".\"] for everything"),
        GitCause::RepositoryWithoutCommits { .. } => NextStep::always(". Leave it out of `paths`"),
        GitCause::Conflicts(_) => NextStep::with_tool("git_add", ". git_add stages them"),
        GitCause::OthersStaged(_) => NextStep::always(". Add them to `paths`, or unstage them"),
        GitCause::NothingStaged { .. } => NextStep::always(". Pass `paths` or `all`"),
        GitCause::WorkingTreeClean { has_submodules: true } => {
            NextStep::always("; for uncommitted changes in a submodule, pass its path as `repo`")
        }

        GitCause::PathIsNoBranch { .. } => {
            return vec![
                NextStep::with_tool("git_show", "; git_checkout only switches. git_show gives a file as it was"),
                NextStep::always("; git_checkout only switches"),
            ];
        }
        _ => return Vec::new(),
    };
    vec![step]
}

pub(super) fn after_note(note: &GitNote) -> Vec<NextStep> {
    let step = match note {
        GitNote::FromInnerRepository { .. } => NextStep::always("; pass that as `repo` to use its commits"),
        GitNote::IsAnotherRepository { .. } => NextStep::always("; for its own commits, pass it as `repo`"),
        GitNote::SubmoduleChangesNotShown => NextStep::always("; pass its path as `repo`"),
        GitNote::SubmodulesNotSearched(paths) => NextStep::always(format!("; pass one as `repo`: {paths}")),
        GitNote::NoSuchPath { .. } => NextStep::always("; `path` is a file or a directory, not a glob"),
        GitNote::StagedNotShown => NextStep::always(": pass `staged`, or `ref` HEAD for both"),
        GitNote::PatchCut { .. } => NextStep::with_tool("git_diff", "; for later files give git_diff a `path`"),
        GitNote::SparseCheckout => NextStep::always("; pass `ref` HEAD to search the files that it lacks"),
        GitNote::CommitLeftBehind { .. } => NextStep::always("; to keep it, switch to it and `create` one"),
        _ => return Vec::new(),
    };
    vec![step]
}
