//! Committing: stage the named paths, check what is staged, get approval, run the hooks in the sandbox, and only then
//! let git commit, with no hooks of its own.

use std::path::{Path, PathBuf};

use toolcrib_core::Result;
use toolcrib_core::git::{AddRequest, CommitRequest, DiffRequest, FileDiff, NewCommit, quoted};
use toolcrib_core::report::{GitAction, GitCause, GitComplaint, GitNote, Note, PathList};
use toolcrib_workspace::gate::Gate;

use super::diff::Detail;
use super::names::limited_to;
use super::repository::Repository;
use super::status::Entry;
use super::stderr::complaint_of;

impl Repository {
    pub async fn commit(&self, request: &CommitRequest, gate: &Gate) -> Result<NewCommit> {
        if request.message.trim().is_empty() {
            return Err(GitCause::EmptyMessage.into());
        }
        let denied = self.stage_only(&request.paths, gate).await?;

        let options = ["--branch", "--no-ahead-behind", "--untracked-files=no", "--no-renames"];
        let (status, mut staged) = self.entries(&options, &[]).await?;
        staged.retain(|entry| entry.staged.is_some() || entry.is_conflicted());
        self.check_staged(&staged).await?;
        self.ask_to_commit(&request.message, gate).await?;

        let message_from_hooks = self.run_hooks_before_commit(&request.message, &gate.call).await?;
        if message_from_hooks.is_some() {
            self.check_what_hooks_staged(&staged).await?;
        }
        let marker_warning = self.marker_warning(&limited_to(&self.scope)).await;
        self.run_git_commit(message_from_hooks.as_deref().unwrap_or(&request.message)).await?;

        let id = self.commit_id(None).await?;
        let commit = self.describe_commit(&id).await?;
        let diff = self.commit_diff(&id, &commit, Detail::Counts).await?;
        let notes = [
            self.run_hook_after_commit(&gate.call).await,
            self.config.has_own_signer().then_some(GitNote::OwnSignerNotRun),
            marker_warning,
        ];
        let notes: Vec<Note> = notes.into_iter().flatten().map(Note::from).collect();
        Ok(NewCommit::default().branch(status.branch).commit(commit).diff(diff).notes(notes).denied(denied))
    }

    /// Stages `paths`, and gives those that were denied. Git commits all that is staged, while a commit of some paths
    /// means no more than those. So it fails if anything else is staged.
    async fn stage_only(&self, paths: &[String], gate: &Gate) -> Result<Vec<String>> {
        if paths.is_empty() {
            return Ok(Vec::new());
        }
        let names = self.locate_all(paths)?;
        let staged = self.staged_names().await?;
        self.refuse_hidden(GitAction::Committing, staged.iter().map(PathBuf::as_path))?;

        let others = staged.iter().filter(|staged| !names.iter().any(|name| staged.starts_with(name)));
        if let Some(others) = PathList::of(others.map(|name| self.shown(name))) {
            return Err(GitCause::OthersStaged(others).into());
        }
        Ok(self.add(&AddRequest::default().paths(paths.to_vec()), gate).await?.denied)
    }

    async fn staged_names(&self) -> Result<Vec<PathBuf>> {
        let (_, entries) = self.entries(&["--untracked-files=no", "--no-renames"], &[]).await?;
        Ok(entries.into_iter().filter(|entry| entry.staged.is_some()).map(|entry| entry.name).collect())
    }

    /// Fails unless there is something to commit, and all of it is in the jail and free of conflicts.
    async fn check_staged(&self, staged: &[Entry]) -> Result<()> {
        self.refuse_hidden(GitAction::Committing, staged.iter().map(|entry| entry.name.as_path()))?;
        let conflicted = staged.iter().filter(|entry| entry.is_conflicted());
        if let Some(conflicted) = PathList::of(conflicted.map(|entry| self.shown(&entry.name))) {
            return Err(GitCause::Conflicts(conflicted).into());
        }

        // A merge is worth a commit even if it changes no file.
        if !staged.is_empty() || self.git_dir.join("MERGE_HEAD").exists() {
            return Ok(());
        }
        let status = self.status().await?;
        let cause = match PathList::of(status.unstaged.into_iter().map(|file| file.path).chain(status.untracked)) {
            Some(unstaged) => GitCause::NothingStaged { unstaged },
            None => GitCause::WorkingTreeClean { has_submodules: self.has_submodules() },
        };
        Err(cause.into())
    }

    async fn ask_to_commit(&self, message: &str, gate: &Gate) -> Result<()> {
        let mut patch = String::new();
        if gate.call.needs_approval() {
            for FileDiff { file, hunks, .. } in self.diff(DiffRequest::default().staged(true)).await?.files {
                patch += &format!("{:?} {}\n{hunks}", file.kind, quoted(&file.path));
            }
        }
        gate.pass(|| format!("git commit\n{message}\n\n{patch}"))
    }

    /// A hook may have emptied the index, or staged the mask that the sandbox shows in place of a denied file.
    async fn check_what_hooks_staged(&self, before: &[Entry]) -> Result<()> {
        let staged = self.staged_names().await?;
        if staged.is_empty() && !before.is_empty() {
            return Err(GitCause::HookUnstagedAll.into());
        }
        let is_new = |name: &Path| !before.iter().any(|entry| entry.name == name);
        match staged.iter().find(|name| self.is_denied(name) && is_new(name)) {
            Some(name) => Err(GitCause::HookStagedDenied { path: self.shown(name) }.into()),
            None => Ok(()),
        }
    }

    async fn run_git_commit(&self, message: &str) -> Result<()> {
        // Without `--allow-empty`, a git that finds nothing staged after all would report on submodules.
        let options = ["--quiet", "--no-verify", "--allow-empty", "--cleanup=whitespace", "--file=-"];
        let committed = self.writing_git("commit").args(options).stdin(message).output().await;
        committed.map(drop).map_err(|error| match complaint_of(&error) {
            Some(GitComplaint::UnknownIdentity) => GitCause::UnknownIdentity.into(),
            _ => error,
        })
    }
}
