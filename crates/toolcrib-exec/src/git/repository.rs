//! An open repository: where it is, how much of it the jail shows, and git commands against it.
//!
//! Each call opens its repository anew. That asks git where the repository is and what its settings are, checks the
//! answer against the jail, and makes the stand-in directory that [`config`](super::config) describes. The other
//! modules add the operations as methods.

use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use toolcrib_core::Result;
use toolcrib_core::report::{GitAction, GitCause, GitComplaint, GitNote};
use toolcrib_workspace::git::Layout;
use toolcrib_workspace::jail::Jail;
use toolcrib_workspace::recording::CapturePlan;
use toolcrib_workspace::state::state_error;

use super::config::GitConfig;
use super::decode;
use super::runner::{GitCommand, Runner};
use super::stderr::complaint_of;

#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    Read,
    Write,
    /// A write that may run hooks.
    Commit,
}

pub struct Repository {
    pub runner: Arc<Runner>,
    purpose: Purpose,
    /// The directory that the call named.
    pub named: PathBuf,
    /// The top of the working tree, where git runs. Names that git takes and prints are relative to it.
    pub top: PathBuf,
    /// The part of the working tree that is in the jail, from `top`. Empty if that is all of it.
    pub scope: PathBuf,
    pub git_dir: PathBuf,
    pub common_dir: PathBuf,
    pub config: GitConfig,
    /// What git is told is the common directory.
    pub stand_in: PathBuf,
    /// Whether this call runs hooks. It is settled at the start, since how the call is recorded depends on it.
    pub runs_hooks: bool,
    /// Has the broker save what git and the hooks are about to overwrite.
    pub capture: Option<CapturePlan>,
    /// Holds `stand_in`, and removes it when dropped.
    _scratch: tempfile::TempDir,
}

impl Repository {
    pub async fn open(runner: Arc<Runner>, repo: &str, purpose: Purpose) -> Result<Self> {
        let jail = &runner.jail;
        let named = jail.open_directory(repo)?.absolute;
        let repo = jail.display(&named);
        if jail.is_denied(&named, true) {
            return Err(GitCause::Denied { path: repo }.into());
        }
        if purpose != Purpose::Read && !jail.is_writable_area(&named) {
            return Err(GitCause::ReadOnlyRoot { repo }.into());
        }

        // These two read the repository's own configuration, and act on none of it.
        let (layout, settings) = futures::join!(
            ask_for_layout(&runner, &named),
            runner.command(&named, "config").args(["--list", "--show-scope", "-z"]).output(),
        );
        let layout = layout?;
        let config = GitConfig::parse(&settings?);

        let is_reachable = |directory: &Path| match purpose {
            Purpose::Read => directory.to_str().is_some_and(|directory| jail.absolute_path(directory).is_ok()),
            Purpose::Write | Purpose::Commit => jail.is_writable_area(directory),
        };
        let reachable = named.ancestors().take_while(|above| is_reachable(above));
        let Some(scope) = reachable.map_while(|above| above.strip_prefix(&layout.top).ok()).last() else {
            return Err(GitCause::WorkingTreeElsewhere { repo }.into());
        };
        let scope = scope.to_owned();
        if !layout.is_believed(is_reachable) {
            return Err(GitCause::HistoryOutside { repo, directory: layout.common_dir.display().to_string() }.into());
        }

        let Layout { top, git_dir, common_dir } = layout;
        let scratch = runner.scratch()?;
        // File tools never write inside a `.git`, wherever it is.
        let stand_in = scratch.path().join(".git");
        config.write_stand_in(&stand_in, &common_dir).map_err(|error| state_error(&stand_in, &error))?;

        let mut opened = Self {
            runner,
            purpose,
            named,
            top,
            scope,
            git_dir,
            common_dir,
            config,
            stand_in,
            runs_hooks: false,
            capture: None,
            _scratch: scratch,
        };
        opened.runs_hooks = purpose == Purpose::Commit && opened.has_runnable_hooks();
        opened.refuse_absent_submodule(opened.named.strip_prefix(&opened.top).unwrap_or(Path::new(""))).await?;
        Ok(opened)
    }

    /// A git command that sees only the harmless part of the repository's configuration.
    pub fn git(&self, subcommand: &'static str) -> GitCommand<'_> {
        self.runner
            .command(&self.top, subcommand)
            .env("GIT_DIR", &self.git_dir)
            .env("GIT_WORK_TREE", &self.top)
            .stand_in(&self.stand_in, &self.common_dir)
            .in_partial_clone(self.config.is_partial_clone())
            .long_timeout(self.purpose != Purpose::Read)
    }

    /// As [`Repository::git`], for a command that writes to the repository or the working tree.
    pub fn writing_git(&self, subcommand: &'static str) -> GitCommand<'_> {
        self.git(subcommand).capture(self.capture.clone())
    }

    pub fn jail(&self) -> &Jail {
        &self.runner.jail
    }

    pub fn is_partly_hidden(&self) -> bool {
        !self.scope.as_os_str().is_empty()
    }

    /// The name in the repository of a path that the model gave. Without one, all that the jail shows.
    pub fn locate(&self, given: Option<&str>) -> Result<PathBuf> {
        let Some(given) = given else { return Ok(self.scope.clone()) };
        let name_of = |absolute: PathBuf| {
            absolute.strip_prefix(&self.top).ok().filter(|name| name.starts_with(&self.scope)).map(Path::to_owned)
        };

        // A path that misses the repository when taken from the root was meant from `repo`.
        let from_repo = || name_of(self.jail().absolute_path(self.named.join(given).to_str()?).ok()?);
        let name = name_of(self.jail().absolute_path(given)?).or_else(from_repo);
        name.ok_or_else(|| GitCause::NotInRepository { path: given.into(), repo: self.shown(&self.scope) }.into())
    }

    /// As [`Repository::locate`], for a call that would return the content.
    pub fn locate_readable(&self, given: Option<&str>) -> Result<PathBuf> {
        let name = self.locate(given)?;
        let real = self.top.join(&name);
        // The deny list may match a link's own name and not where it leads.
        let as_given: PathBuf = self.jail().root_path()?.join(given.unwrap_or_default()).components().collect();

        let is_directory = real.is_dir();
        if self.jail().is_denied(&real, is_directory) || self.jail().is_denied(&as_given, is_directory) {
            return Err(GitCause::Denied { path: given.unwrap_or(".").into() }.into());
        }
        Ok(name)
    }

    /// Whether a name that git printed is in the jail. A forged index or tree can hold `..`.
    pub fn is_visible(&self, name: &Path) -> bool {
        name.starts_with(&self.scope) && name.components().all(|part| matches!(part, Component::Normal(_)))
    }

    pub fn is_denied(&self, name: &Path) -> bool {
        self.jail().is_denied(&self.top.join(name), false)
    }

    /// Whether the working tree has anything of this name, even a broken link.
    pub fn is_on_disk(&self, name: &Path) -> bool {
        self.top.join(name).symlink_metadata().is_ok()
    }

    /// How results show a name.
    pub fn shown(&self, name: &Path) -> String {
        self.jail().display(&self.top.join(name))
    }

    /// Fails if a write would take in files of the repository that lie outside the jail.
    pub fn refuse_hidden<'a>(&self, action: GitAction, names: impl Iterator<Item = &'a Path>) -> Result<()> {
        match names.filter(|name| !self.is_visible(name)).count() {
            0 => Ok(()),
            files => Err(GitCause::ReachesOutside { action, files }.into()),
        }
    }

    /// What a result about the working tree should say of the programs that were not run.
    pub fn working_tree_notes(&self) -> Vec<GitNote> {
        let mut notes = Vec::new();
        let filters: Vec<String> = self.config.own_filters().into_iter().map(str::to_owned).collect();
        if !filters.is_empty() {
            notes.push(GitNote::OwnFiltersNotRun { filters });
        }
        if self.has_submodules() {
            notes.push(GitNote::SubmoduleChangesNotShown);
        }
        notes
    }
}

/// Where git takes the repository to be that holds `directory`. Its word counts here, since it is git that will run.
async fn ask_for_layout(runner: &Runner, directory: &Path) -> Result<Layout> {
    let questions = ["--path-format=absolute", "--show-toplevel", "--git-dir", "--git-common-dir"];
    let answer = runner.command(directory, "rev-parse").args(questions).output().await;
    let answer = answer.map_err(|error| match complaint_of(&error) {
        Some(GitComplaint::NotARepository) => GitCause::NotARepository { repo: runner.jail.display(directory) }.into(),
        _ => error,
    })?;

    let paths: Option<Vec<PathBuf>> =
        decode::lines(&answer).map(|line| decode::path(line.strip_suffix(b"\n")?).canonicalize().ok()).collect();
    let Some(Ok([top, git_dir, common_dir])) = paths.map(<[PathBuf; 3]>::try_from) else {
        return Err(GitCause::TooOld.into());
    };
    Ok(Layout { top, git_dir, common_dir })
}
