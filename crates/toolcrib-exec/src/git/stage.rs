//! Staging and unstaging.
//!
//! `git add` starts a git in each submodule, and cannot pass over denied files. So this asks `git status` what has
//! changed, leaves out what is denied, and gives the rest to `git update-index`.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use toolcrib_core::Result;
use toolcrib_core::git::{AddRequest, Added, ChangeKind, ChangedFile, quoted};
use toolcrib_core::report::{GitCause, GitComplaint, GitNote, Note};
use toolcrib_workspace::gate::Gate;

use super::decode::{self, records};
use super::names::{name_list, pathspec};
use super::repository::Repository;
use super::runner::GitCommand;
use super::status::Entry;
use super::stderr::complaint_of;

impl Repository {
    pub async fn add(&self, request: &AddRequest, gate: &Gate) -> Result<Added> {
        let names = self.locate_all(&request.paths)?;
        if names.is_empty() {
            return Err(GitCause::NoPaths.into());
        }
        let mut pathspecs: Vec<OsString> = vec!["--".into()];
        pathspecs.extend(names.iter().map(|name| pathspec("literal", name)));

        let (_, mut entries) = self.entries(&["--untracked-files=all", "--no-renames"], &pathspecs).await?;
        entries.retain(|entry| self.is_visible(&entry.name));
        for name in &names {
            if !entries.iter().any(|entry| entry.name.starts_with(name)) {
                self.check_unchanged(name).await?;
            }
        }

        if request.unstage {
            self.unstage(&entries, &pathspecs, gate).await
        } else {
            self.stage(&entries, &pathspecs, gate).await
        }
    }

    pub fn locate_all(&self, paths: &[String]) -> Result<Vec<PathBuf>> {
        paths.iter().map(|given| self.locate(Some(given))).collect()
    }

    async fn unstage(&self, entries: &[Entry], pathspecs: &[OsString], gate: &Gate) -> Result<Added> {
        let files: Vec<_> = entries.iter().filter_map(|entry| Some(self.changed(entry.staged?, entry))).collect();
        gate.pass(|| one_to_a_line("unstage", &files))?;
        self.writing_git("reset").args(["--quiet", "--no-recurse-submodules"]).args(pathspecs).output().await?;
        Ok(Added::default().files(files))
    }

    async fn stage(&self, entries: &[Entry], pathspecs: &[OsString], gate: &Gate) -> Result<Added> {
        let mut added = Added::default();
        let mut present = Vec::new();
        let mut deleted = Vec::new();
        for entry in entries.iter().filter(|entry| entry.untracked || entry.unstaged.is_some()) {
            if self.is_denied(&entry.name) {
                added.denied.push(self.shown(&entry.name));
                continue;
            }
            let kind = self.effect_of_staging(entry);
            added.files.push(self.changed(kind, entry));
            let names = if kind == ChangeKind::Deleted { &mut deleted } else { &mut present };
            names.push(entry.name.as_path());
        }

        // A commit that stages is begun again after each approval. It then finds its files staged, and must not ask twice.
        if added.files.is_empty() {
            added.notes.extend(self.has_submodules().then(|| GitNote::SubmoduleChangesNotShown.into()));
            return Ok(added);
        }
        self.refuse_own_filters(self.git("check-attr"), &present).await?;
        gate.pass(|| one_to_a_line("stage", &added.files))?;

        self.update_index(["--add", "--replace"], &present).await?;
        self.update_index(["--remove", "--force-remove"], &deleted).await?;
        added.notes.extend(self.marker_warning(pathspecs).await.map(Note::from));
        Ok(added)
    }

    async fn update_index(&self, options: [&str; 2], names: &[&Path]) -> Result<()> {
        if names.is_empty() {
            return Ok(());
        }
        let command = self.writing_git("update-index").args(options).args(["-z", "--stdin"]);
        let updated = command.stdin(name_list(names.iter().copied())).output().await;
        updated.map(drop).map_err(|error| match complaint_of(&error) {
            Some(GitComplaint::RepositoryWithoutCommits { name }) => {
                GitCause::RepositoryWithoutCommits { path: self.shown(Path::new(name)) }.into()
            }
            _ => error,
        })
    }

    fn effect_of_staging(&self, entry: &Entry) -> ChangeKind {
        match entry.unstaged {
            None => ChangeKind::Added,
            Some(ChangeKind::Conflicted) if self.is_on_disk(&entry.name) => ChangeKind::Modified,
            Some(ChangeKind::Conflicted) => ChangeKind::Deleted,
            Some(kind) => kind,
        }
    }

    /// Fails if a path shows no changes only because it is missing, ignored or in another repository.
    async fn check_unchanged(&self, name: &Path) -> Result<()> {
        let path = self.shown(name);
        if !self.is_on_disk(name) {
            return Err(GitCause::NothingToStage { path }.into());
        }
        if let Some(inner) = self.inner_repository(name.ancestors().skip(1)) {
            return Err(GitCause::InAnotherRepository { path, repo: self.shown(inner), has_revision: false }.into());
        }
        if *name == *"" {
            return Ok(());
        }

        // The dot keeps a name that starts with a colon from being read as a pathspec's magic.
        let question = name_list([Path::new(".").join(name).as_path()]);
        let command = self.git("check-ignore").args(["-z", "--stdin"]).stdin(question);
        if !command.may_find_nothing().output().await?.is_empty() {
            return Err(GitCause::Ignored { path }.into());
        }
        Ok(())
    }

    /// Fails if one of `names` needs a filter that is not going to run. `check_attr` says whose attributes count.
    pub async fn refuse_own_filters(&self, check_attr: GitCommand<'_>, names: &[&Path]) -> Result<()> {
        let own = self.config.own_filters();
        if own.is_empty() {
            return Ok(());
        }

        let question = name_list(names.iter().copied());
        let answer = check_attr.args(["-z", "--stdin", "filter"]).stdin(question).output().await?;
        let fields: Vec<&[u8]> = records(&answer).collect();
        for [name, _attribute, filter] in fields.as_chunks().0 {
            if own.contains(&*String::from_utf8_lossy(filter)) {
                let path = self.shown(decode::path(name));
                return Err(GitCause::NeedsOwnFilter { path, filter: decode::text(filter) }.into());
            }
        }
        Ok(())
    }
}

/// What a person is asked to approve.
fn one_to_a_line(verb: &str, files: &[ChangedFile]) -> String {
    files.iter().map(|file| format!("{verb} {}\n", quoted(&file.path))).collect()
}
