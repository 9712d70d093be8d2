//! Diffs, by git's plumbing, which ignores display settings and never writes the index.
//!
//! Git prints the whole patch, [`patch`](super::patch) splits it into files, and only then are the jail and the deny
//! list applied. So no file can slip in between a check and the diff.

use std::path::Path;

use toolcrib_core::files::{Entry, Kind};
use toolcrib_core::git::{Commit, Diff, DiffRequest, FileDiff, Withheld};
use toolcrib_core::report::{GitCause, GitNote, Note};
use toolcrib_core::text::decode_output;
use toolcrib_core::{Result, blocking};
use toolcrib_workspace::classifier::logins::{MAX_SEARCHED_BYTES, Secrets};

use super::decode::{self, records};
use super::names::limited_to;
use super::patch::{Section, split_patch};
use super::repository::Repository;
use super::revision::Revisions;
use super::runner::GitCommand;
use super::status::NOT_INSIDE_SUBMODULES;

/// The most of a patch that is read and counted.
const MAX_PATCH_BYTES: usize = 64 << 20;
/// The most of that whose hunks are kept.
const MAX_KEPT_BYTES: usize = 8 << 20;

/// How much is wanted of each file's change.
#[derive(Clone, Copy, PartialEq)]
pub enum Detail {
    Counts,
    Hunks,
}

/// Whether the lines of a file's hunks hold a private key or a login.
fn shows_secrets(name: &Path, hunks: &[u8]) -> bool {
    let lines = hunks.split_inclusive(|byte| *byte == b'\n').filter(|line| !line.starts_with(b"@@"));
    let text: Vec<u8> = lines.flat_map(|line| &line[1..]).copied().take(MAX_SEARCHED_BYTES as usize).collect();
    Secrets::in_bytes(name, &text).is_some()
}

impl Repository {
    pub async fn diff(&self, request: DiffRequest) -> Result<Diff> {
        let name = self.locate_readable(request.path.as_deref())?;
        let revisions = match &request.revision {
            Some(given) => Some(self.revisions(given).await?),
            None => None,
        };
        let of_working_tree = !request.staged && !matches!(revisions, Some(Revisions::Range { .. }));
        let command = self.diff_command(revisions, request.staged).await?;

        let detail = if request.counts_only { Detail::Counts } else { Detail::Hunks };
        let untracked = async { if of_working_tree { self.untracked(&name).await } else { Ok(Vec::new()) } };
        let (mut diff, untracked) = futures::try_join!(self.patch(command, &name, detail), untracked)?;
        diff.untracked = untracked;

        if of_working_tree {
            diff.notes.extend(self.working_tree_notes().into_iter().map(Note::from));
        }
        let is_empty = diff.files.is_empty() && diff.untracked.is_empty();
        if is_empty && request.path.is_some() && !self.top.join(&name).exists() {
            diff.notes.push(GitNote::NoSuchPath { path: self.shown(&name) }.into());
        }
        if of_working_tree && request.revision.is_none() && self.has_staged(&name).await? {
            diff.notes.push(GitNote::StagedNotShown.into());
        }
        Ok(diff)
    }

    /// How a commit differs from its first parent.
    pub async fn commit_diff(&self, id: &str, commit: &Commit, detail: Detail) -> Result<Diff> {
        // Given a merge alone, git prints nothing.
        let first_parent = (commit.parents.len() > 1).then(|| format!("{id}^"));
        let command = self.git("diff-tree").args(["--root", "--no-commit-id"]).args(first_parent).arg(id);
        self.patch(command, &self.scope, detail).await
    }

    async fn diff_command(&self, revisions: Option<Revisions>, staged: bool) -> Result<GitCommand<'_>> {
        Ok(match revisions {
            None if staged => self.git("diff-index").arg("--cached").arg(self.head_or_empty_tree().await?),
            None => self.git("diff-files"),
            Some(Revisions::One(id)) => self.git("diff-index").args(staged.then_some("--cached")).arg(id),
            Some(Revisions::Range { .. }) if staged => return Err(GitCause::RangeWithStaged.into()),
            Some(Revisions::Range { from, to, symmetric }) => {
                self.git("diff-tree").args(symmetric.then_some("--merge-base")).args([from, to])
            }
        })
    }

    async fn has_staged(&self, name: &Path) -> Result<bool> {
        // The filter leaves out conflicts, which are not staged changes.
        let options = ["--cached", "--name-only", "--ita-invisible-in-index", "--diff-filter=u"];
        let command = self.git("diff-index").args(options).arg(self.head_or_empty_tree().await?);
        Ok(!command.args(limited_to(name)).output().await?.is_empty())
    }

    async fn untracked(&self, name: &Path) -> Result<Vec<Entry>> {
        let command = self.git("ls-files").args(["-z", "--others", "--exclude-standard"]);
        let output = command.args(limited_to(name)).output().await?;
        let names = records(&output).map(decode::path).filter(|name| self.is_visible(name));

        let kind = |name: &Path| match self.top.join(name).symlink_metadata() {
            Ok(found) if found.is_symlink() => Kind::Link,
            Ok(found) if found.is_dir() => Kind::Directory,
            _ => Kind::File,
        };
        Ok(names.map(|name| Entry::default().path(self.shown_untracked(name)).kind(kind(name))).collect())
    }

    async fn patch(&self, command: GitCommand<'_>, name: &Path, detail: Detail) -> Result<Diff> {
        let options = ["--patch", "--find-renames", "--no-ext-diff", "--no-textconv", "--submodule=short"];
        let command = command.args(options).arg(NOT_INSIDE_SUBMODULES).args(limited_to(name));
        let output = command.start_of_output(MAX_PATCH_BYTES).await?;
        let is_cut = output.is_cut;

        let room = if detail == Detail::Counts { 0 } else { MAX_KEPT_BYTES };
        let mut sections = blocking(move || Ok(split_patch(&output.bytes, room))).await?;
        if is_cut && let Some(last) = sections.last_mut() {
            last.hunks = None;
        }

        let mut diff = Diff::default();
        for section in sections {
            diff.files.extend(self.admit(section, detail, &mut diff.notes));
        }
        if is_cut {
            let last_path = diff.files.last().map_or(".", |last| &last.file.path).to_owned();
            diff.notes.push(GitNote::PatchCut { limit_bytes: MAX_PATCH_BYTES as u64, last_path }.into());
        }
        Ok(diff)
    }

    /// What may be shown of one file: nothing outside the jail, and only the name of a denied one.
    fn admit(&self, section: Section, detail: Detail, notes: &mut Vec<Note>) -> Option<FileDiff> {
        let Section { name, old_name, mut summary, hunks, .. } = section;
        let name = name?;
        let names = || old_name.iter().chain([&name]);
        if !names().all(|name| self.is_visible(name)) {
            return None;
        }

        summary.file.path = self.shown(&name);
        summary.file.old_path = old_name.as_ref().map(|old| self.shown(old));
        if names().any(|name| self.is_denied(name) || hunks.as_ref().is_some_and(|hunks| shows_secrets(name, hunks))) {
            return Some(FileDiff::default().file(summary.file).withheld(Withheld::Denied));
        }
        Some(match hunks {
            _ if detail == Detail::Counts => summary,
            Some(hunks) => {
                let decoded = decode_output(&hunks);
                notes.extend(decoded.encoding.note().map(|guess| format!("{}: {guess}", summary.file.path).into()));
                summary.hunks(decoded.text.into_owned())
            }
            None => summary.withheld(Withheld::PatchFull { limit_bytes: MAX_KEPT_BYTES as u64 }),
        })
    }
}
