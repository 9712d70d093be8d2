//! Diffs, by git's plumbing, which ignores display settings and never writes the index.

use std::path::Path;

use toolcrib_core::files::{Entry, Kind};
use toolcrib_core::git::{Diff, DiffRequest, FileDiff};
use toolcrib_core::text::human_size;
use toolcrib_core::{ErrorCode, Result, blocking};

use super::decode::{self, records};
use super::patch::{PatchReader, Section};
use super::repository::{Repository, limited_to};
use super::revision::Revisions;
use super::runner::Command;
use super::status::NOT_INSIDE_SUBMODULES;

/// The most of a patch that is read and counted, and the most of that whose hunks are kept.
const MAX_PATCH_BYTES: usize = 64 << 20;
const MAX_KEPT_BYTES: usize = 8 << 20;

impl Repository {
    pub async fn diff(&self, request: DiffRequest) -> Result<Diff> {
        let name = self.locate_readable(request.path.as_deref())?;
        let revisions = match &request.revision {
            Some(given) => Some(self.revisions(given).await?),
            None => None,
        };
        let (command, of_working_tree) = match (revisions, request.staged) {
            (None, false) => (self.git("diff-files"), true),
            (None, true) => (self.git("diff-index").arg("--cached").arg(self.head_or_nothing().await?), false),
            (Some(Revisions::One(id)), false) => (self.git("diff-index").arg(id), true),
            (Some(Revisions::One(id)), true) => (self.git("diff-index").arg("--cached").arg(id), false),
            (Some(Revisions::Range { .. }), true) => {
                return Err(ErrorCode::BadArguments.with("a range compares two commits, so drop `staged`"));
            }
            (Some(Revisions::Range { from, to, symmetric }), false) => {
                (self.git("diff-tree").args(symmetric.then_some("--merge-base")).args([from, to]), false)
            }
        };
        let untracked = async { if of_working_tree { self.untracked(&name).await } else { Ok(Vec::new()) } };
        let (Diff { files, mut notes, .. }, untracked) =
            futures::try_join!(self.patch(command, &name, request.counts_only), untracked)?;
        notes.extend(self.working_tree_notes().into_iter().filter(|_| of_working_tree));
        if files.is_empty() && untracked.is_empty() && request.path.is_some() && !self.top.join(&name).exists() {
            notes.push(format!("{} does not exist; `path` is a file or a directory, not a glob", self.shown(&name)));
        }
        if of_working_tree && request.revision.is_none() && self.has_staged(&name).await? {
            notes.push("staged changes are not shown: pass `staged`, or `ref` HEAD for both".to_owned());
        }
        Ok(Diff::default().files(files).untracked(untracked).notes(notes))
    }

    /// How a commit differs from its first parent.
    pub async fn commit_diff(&self, id: &str, is_merge: bool, counts_only: bool) -> Result<Diff> {
        let command = self.git("diff-tree").args(["--root", "--no-commit-id"]).args(is_merge.then(|| format!("{id}^")));
        self.patch(command.arg(id), &self.scope, counts_only).await
    }

    async fn has_staged(&self, name: &Path) -> Result<bool> {
        let command = self.git("diff-index").args(["--cached", "--name-only", "--ita-invisible-in-index"]);
        // A conflict is not a staged change.
        let command = command.arg("--diff-filter=u").arg(self.head_or_nothing().await?).args(limited_to(name));
        Ok(!command.output().await?.is_empty())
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

    async fn patch(&self, command: Command<'_>, name: &Path, counts_only: bool) -> Result<Diff> {
        let options = ["--patch", "--find-renames", "--no-ext-diff", "--no-textconv", "--submodule=short"];
        let command = command.args(options).arg(NOT_INSIDE_SUBMODULES).args(limited_to(name));
        let (output, stopped) = command.start_of_output(MAX_PATCH_BYTES).await?;
        let mut sections = blocking(move || {
            let mut reader = PatchReader::new(if counts_only { 0 } else { MAX_KEPT_BYTES });
            decode::lines(&output).for_each(|line| reader.read(line));
            Ok(reader.sections)
        })
        .await?;
        if let Some(last) = sections.last_mut().filter(|_| stopped) {
            last.hunks = None;
        }
        let files: Vec<FileDiff> = sections.into_iter().filter_map(|it| self.admit(it, counts_only)).collect();
        let cut = stopped.then(|| {
            let (limit, last) = (human_size(MAX_PATCH_BYTES as u64), files.last().map_or(".", |last| &last.file.path));
            format!("truncated: the patch passes {limit} in {last}; for later files give git_diff a `path`")
        });
        Ok(Diff::default().files(files).notes(Vec::from_iter(cut)))
    }

    /// The deny list is applied to what git printed, so no file can slip in between a check and the diff.
    fn admit(&self, section: Section, counts_only: bool) -> Option<FileDiff> {
        let Section { name, old_name, mut summary, hunks, .. } = section;
        let name = name?;
        let names = || old_name.iter().chain([&name]);
        if !names().all(|name| self.is_visible(name)) {
            return None;
        }
        summary.file.path = self.shown(&name);
        summary.file.old_path = old_name.as_ref().map(|old| self.shown(old));
        Some(match hunks {
            _ if names().any(|name| self.is_denied(name)) => {
                FileDiff::default().file(summary.file).withheld("on the deny list")
            }
            _ if counts_only => summary,
            Some(hunks) => summary.hunks(decode::text(&hunks)),
            None => summary.withheld(format!(
                "too large, as a patch keeps {}; give its `path`, or use read_file",
                human_size(MAX_KEPT_BYTES as u64)
            )),
        })
    }
}
