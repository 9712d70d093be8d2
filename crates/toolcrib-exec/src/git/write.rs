//! Staging and committing.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use toolcrib_core::git::{
    AddRequest, Added, ChangeKind, ChangedFile, CommitRequest, DiffRequest, FileDiff, NewCommit, quoted,
};
use toolcrib_core::text::counted;
use toolcrib_core::{Error, ErrorCode, Result};

use super::decode::{self, records};
use super::repository::{Repository, limited_to, pathspec};
use super::runner::Command;
use super::status::Entry;
use toolcrib_workspace::gate::Gate;

impl Repository {
    /// Stages by plumbing, because `git add` starts a git in each submodule and cannot pass over denied files.
    pub async fn add(&self, request: &AddRequest, gate: &Gate) -> Result<Added> {
        let names = request.paths.iter().map(|given| self.locate(Some(given))).collect::<Result<Vec<_>>>()?;
        if names.is_empty() {
            return Err(ErrorCode::BadArguments.with("`paths` is empty; pass [\".\"] for everything"));
        }
        let mut paths: Vec<OsString> = vec!["--".into()];
        paths.extend(names.iter().map(|name| pathspec("literal", name)));
        let (_, mut entries) = self.entries(&["--untracked-files=all", "--no-renames"], paths.clone()).await?;
        entries.retain(|entry| self.is_visible(&entry.name));
        for name in names.iter().filter(|name| !entries.iter().any(|entry| entry.name.starts_with(name))) {
            self.explain_idle(name).await?;
        }
        if request.unstage {
            let staged: Vec<_> = entries.iter().filter_map(|entry| Some(self.changed(entry.staged?, entry))).collect();
            gate.pass(|| one_to_a_line("unstage", &staged))?;
            self.git("reset").args(["--quiet", "--no-recurse-submodules"]).args(paths).output().await?;
            return Ok(Added::default().files(staged));
        }
        let changed = entries.iter().filter(|entry| entry.untracked || entry.unstaged.is_some());
        let (denied, allowed): (Vec<&Entry>, Vec<&Entry>) = changed.partition(|entry| self.is_denied(&entry.name));
        let kinds: Vec<(ChangeKind, &Entry)> = allowed.into_iter().map(|entry| (self.effect(entry), entry)).collect();
        let names_where = |deleted: bool| {
            name_list(kinds.iter().filter(|(kind, _)| (*kind == ChangeKind::Deleted) == deleted).map(|(_, e)| &*e.name))
        };
        self.refuse_own_filters(self.git("check-attr"), names_where(false)).await?;
        let files: Vec<_> = kinds.iter().map(|(kind, entry)| self.changed(*kind, entry)).collect();
        // A commit that stages is begun again after each approval, and then finds its files staged.
        if !files.is_empty() {
            gate.pass(|| one_to_a_line("stage", &files))?;
        }
        for (options, list) in
            [(["--add", "--replace"], names_where(false)), (["--remove", "--force-remove"], names_where(true))]
        {
            if !list.is_empty() {
                let command = self.git("update-index").args(options).args(["-z", "--stdin"]).stdin(list);
                command.output().await.map_err(|error| self.explain_empty_repository(error))?;
            }
        }
        let note = if files.is_empty() { self.submodule_note() } else { self.marker_warning(paths).await };
        let added = Added::default().files(files).notes(Vec::from_iter(note));
        Ok(added.denied(Vec::from_iter(denied.iter().map(|entry| self.shown(&entry.name)))))
    }

    fn explain_empty_repository(&self, error: Error) -> Error {
        let Some((name, _)) = error.message().split_once(": is a directory - add files inside") else { return error };
        let name = self.shown(Path::new(name.lines().last().unwrap_or_default()));
        ErrorCode::GitFailed.with(format!(
            "{name} is another git repository, with no commits yet, so nothing was staged. Leave it out of `paths`"
        ))
    }

    /// What staging an entry does.
    fn effect(&self, entry: &Entry) -> ChangeKind {
        match entry.unstaged {
            None => ChangeKind::Added,
            Some(ChangeKind::Conflicted) if self.top.join(&entry.name).symlink_metadata().is_err() => {
                ChangeKind::Deleted
            }
            Some(ChangeKind::Conflicted) => ChangeKind::Modified,
            Some(kind) => kind,
        }
    }

    /// Fails if a path has no changes because it is missing, ignored or in another repository.
    async fn explain_idle(&self, name: &Path) -> Result<()> {
        let shown = self.shown(name);
        if self.top.join(name).symlink_metadata().is_err() {
            return Err(ErrorCode::NotFound.with(format!(
                "{shown} does not exist and has no changes. Paths are files or directories, not globs"
            )));
        }
        if let Some(inner) = self.inner_repository(name.ancestors().skip(1)) {
            let inner = self.shown(inner);
            return Err(ErrorCode::GitFailed.with(format!("{shown} is in another repository; pass `repo` {inner}")));
        }
        let question = name_list([Path::new(".").join(name).as_path()].into_iter().filter(|_| *name != *""));
        let rule = self.git("check-ignore").args(["-z", "--stdin"]).stdin(question).may_find_nothing().output().await?;
        match rule.is_empty() {
            true => Ok(()),
            false => Err(ErrorCode::GitFailed
                .with(format!("{shown} is ignored, so nothing was staged. To track it, change .gitignore"))),
        }
    }

    /// Fails if one of the names in `list` needs a filter that is not going to run.
    pub async fn refuse_own_filters(&self, check_attr: Command<'_>, list: Vec<u8>) -> Result<()> {
        let own = self.config.own_filters();
        if own.is_empty() {
            return Ok(());
        }
        let answer = check_attr.args(["-z", "--stdin", "filter"]).stdin(list).output().await?;
        let fields: Vec<&[u8]> = records(&answer).collect();
        let needs_one = |[_, _, filter]: &&[&[u8]; 3]| own.contains(&*String::from_utf8_lossy(filter));
        let Some([name, _, filter]) = fields.as_chunks().0.iter().find(needs_one) else { return Ok(()) };
        Err(ErrorCode::GitFailed.with(format!(
            "{} needs the filter `{}`, which the repository's own configuration defines. Its programs are never run, \
             so nothing was changed. The user can define the filter in their global git configuration",
            self.shown(decode::path(name)),
            decode::text(filter)
        )))
    }

    pub async fn commit(&self, request: &CommitRequest, gate: &Gate) -> Result<NewCommit> {
        let message = request.message.as_str();
        if message.trim().is_empty() {
            return Err(ErrorCode::BadArguments.with("`message` is empty; say what the commit changes and why"));
        }
        let denied = if request.paths.is_empty() { Vec::new() } else { self.add_only(&request.paths, gate).await? };
        let options = ["--branch", "--no-ahead-behind", "--untracked-files=no", "--no-renames"];
        let (status, entries) = self.entries(&options, limited_to(Path::new(""))).await?;
        let staged = || entries.iter().filter(|entry| entry.staged.is_some() || entry.is_conflicted());
        self.refuse_hidden("committing", staged().map(|entry| &*entry.name))?;
        let conflicts = listed(staged().filter(|entry| entry.is_conflicted()).map(|entry| self.shown(&entry.name)));
        if !conflicts.is_empty() {
            return Err(ErrorCode::GitFailed.with(format!("resolve and git_add the conflicts first: {conflicts}")));
        }
        if staged().next().is_none() && !self.git_dir.join("MERGE_HEAD").exists() {
            return Err(self.nothing_staged().await?);
        }
        let shown = match gate.call.needs_approval() {
            true => self.diff(DiffRequest::default().staged(true)).await?.files,
            false => Vec::new(),
        };
        let patch = |file: &FileDiff| format!("{:?} {}\n{}", file.file.kind, quoted(&file.file.path), file.hunks);
        gate.pass(|| format!("git commit\n\n{message}\n\n{}", shown.iter().map(patch).collect::<String>()))?;
        let from_hooks = self.run_hooks_before_commit(message, &gate.call).await?;
        if from_hooks.is_some() {
            self.check_what_hooks_staged(&Vec::from_iter(staged().map(|entry| &*entry.name))).await?;
        }
        let message = from_hooks.as_deref().unwrap_or(message);
        let markers = self.marker_warning(limited_to(&self.scope)).await;
        // Without `--allow-empty`, a git that finds nothing staged after all would report on submodules.
        let command = self.git("commit").args(["--quiet", "--no-verify", "--allow-empty", "--cleanup=whitespace"]);
        command.arg("--file=-").stdin(message).output().await.map_err(explain_identity)?;
        let id = self.commit_id(None).await?;
        let commit = self.describe_commit(&id).await?;
        let diff = self.commit_diff(&id, commit.parents.len() > 1, true).await?;
        let signer =
            self.config.has_own_signer().then(|| "the repository's own signing program was not run".to_owned());
        let notes: Vec<String> =
            self.run_hook_after_commit(&gate.call).await.into_iter().chain(signer).chain(markers).collect();
        Ok(NewCommit::default().branch(status.branch).commit(commit).diff(diff).notes(notes).denied(denied))
    }

    /// Git commits all that is staged, and a commit of `paths` means no more than those. Gives what was denied.
    async fn add_only(&self, paths: &[String], gate: &Gate) -> Result<Vec<String>> {
        let names = paths.iter().map(|given| self.locate(Some(given))).collect::<Result<Vec<_>>>()?;
        let (_, entries) = self.entries(&["--untracked-files=no", "--no-renames"], limited_to(Path::new(""))).await?;
        let staged = || entries.iter().filter(|entry| entry.staged.is_some()).map(|entry| &*entry.name);
        self.refuse_hidden("committing", staged())?;
        let others = staged().filter(|staged| !names.iter().any(|name| staged.starts_with(name)));
        match listed(others.map(|name| self.shown(name))).as_str() {
            "" => Ok(self.add(&AddRequest::default().paths(paths.to_vec()), gate).await?.denied),
            others => Err(ErrorCode::GitFailed.with(format!(
                "other files are staged, so nothing was committed: {others}. Add them to `paths`, or unstage them"
            ))),
        }
    }

    async fn nothing_staged(&self) -> Result<Error> {
        let status = self.status().await?;
        let waiting = listed(status.unstaged.into_iter().map(|file| file.path).chain(status.untracked));
        Ok(ErrorCode::GitFailed.with(match waiting.is_empty() {
            true => {
                let hint = self.submodule_note().map(|note| format!("; {note}")).unwrap_or_default();
                format!("nothing to commit: the working tree is clean{hint}")
            }
            false => {
                format!("nothing is staged, so nothing was committed. Pass `paths` or `all`. Not staged: {waiting}")
            }
        }))
    }

    pub fn refuse_hidden<'a>(&self, action: &str, names: impl Iterator<Item = &'a Path>) -> Result<()> {
        match names.filter(|name| !self.is_visible(name)).count() {
            0 => Ok(()),
            hidden => Err(ErrorCode::PathDenied.with(format!(
                "{action} would take in {} outside the workspace, which is only part of this repository. Nothing was \
                 changed; ask the user to do it",
                counted(hidden, "file")
            ))),
        }
    }
}

fn one_to_a_line(verb: &str, files: &[ChangedFile]) -> String {
    files.iter().map(|file| format!("{verb} {}\n", quoted(&file.path))).collect()
}

/// Names as `-z --stdin` takes them.
pub fn name_list<'a>(names: impl Iterator<Item = &'a Path>) -> Vec<u8> {
    let terminated =
        |name: &Path| [name.components().collect::<PathBuf>().as_os_str().as_encoded_bytes(), b"\0"].concat();
    names.flat_map(terminated).collect()
}

/// The first few paths, and how many more there are.
pub fn listed(mut paths: impl Iterator<Item = String>) -> String {
    let first: Vec<String> = paths.by_ref().take(20).map(|path| quoted(&path).into_owned()).collect();
    toolcrib_core::text::first_few(&first, first.len(), first.len() + paths.count())
}

fn explain_identity(error: Error) -> Error {
    match error.message().contains("Please tell me who you are") {
        true => ErrorCode::GitFailed.with(
            "git does not know who the user is, so nothing was committed. Ask them to set user.name and user.email \
             with `git config --global`",
        ),
        false => error,
    }
}
