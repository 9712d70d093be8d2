//! An open repository: where it is, how much of it the jail shows, and git commands against it.

use std::ffi::OsString;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use toolcrib_core::{Error, ErrorCode, Result};

use super::config::GitConfig;
use super::decode;
use super::runner::{Command, Runner};
use toolcrib_workspace::jail::Jail;
use toolcrib_workspace::state::state_error;

#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    Read,
    Write,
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
    _scratch: tempfile::TempDir,
}

impl Repository {
    pub async fn open(runner: Arc<Runner>, repo: &str, purpose: Purpose) -> Result<Self> {
        let jail = &runner.jail;
        let named = jail.open_directory(repo)?.absolute;
        let shown = jail.display(&named);
        if jail.is_denied(&named, true) {
            return Err(on_deny_list(&shown));
        }
        if purpose == Purpose::Write && !jail.is_writable_area(&named) {
            return Err(ErrorCode::PathDenied.with(format!("{shown} is in a read-only root")));
        }
        // These two read the repository's own configuration, and act on none of it.
        let places = ["--path-format=absolute", "--show-toplevel", "--git-dir", "--git-common-dir"];
        let (places, listing) = futures::join!(
            runner.command(&named, "rev-parse").args(places).output(),
            runner.command(&named, "config").args(["--list", "--show-scope", "-z"]).output(),
        );
        let places = places.map_err(|error| not_a_repository(&shown, error))?;
        let places: Option<Vec<PathBuf>> =
            decode::lines(&places).map(|line| decode::path(line.strip_suffix(b"\n")?).canonicalize().ok()).collect();
        let Some(Ok([top, git_dir, common_dir])) = places.map(<[PathBuf; 3]>::try_from) else {
            let problem = "git did not say where the repository is. Version 2.31 or later is needed";
            return Err(ErrorCode::GitFailed.with(problem));
        };
        let config = GitConfig::parse(&listing?);
        let reachable = |directory: &&Path| match purpose {
            Purpose::Read => is_in_jail(jail, directory),
            Purpose::Write => jail.is_writable_area(directory),
        };
        let outermost = named.ancestors().take_while(reachable).map_while(|above| above.strip_prefix(&top).ok()).last();
        let scope = outermost.map(Path::to_owned).ok_or_else(|| {
            ErrorCode::PathDenied.with(format!("the repository at {shown} keeps its working tree somewhere else"))
        })?;
        if !belongs_to(&top, &git_dir, &common_dir, &config, |directory| reachable(&directory)) {
            return Err(ErrorCode::PathDenied.with(format!(
                "the repository at {shown} keeps its history in {}, outside the workspace, and nothing there points \
                 back. The operator can add that directory to extra_read_roots or extra_write_roots",
                common_dir.display()
            )));
        }
        let scratch = runner.scratch()?;
        // File tools never write inside a `.git`, wherever it is.
        let stand_in = scratch.path().join(".git");
        std::fs::create_dir(&stand_in)
            .and_then(|()| config.write_stand_in(&stand_in, &common_dir))
            .map_err(|error| state_error(&stand_in, &error))?;
        let opened =
            Self { runner, purpose, named, top, scope, git_dir, common_dir, config, stand_in, _scratch: scratch };
        opened.refuse_absent_submodule(opened.named.strip_prefix(&opened.top).unwrap_or(Path::new(""))).await?;
        Ok(opened)
    }

    /// A git command that sees only the harmless part of the repository's configuration.
    pub fn git(&self, subcommand: &'static str) -> Command<'_> {
        let command = self.runner.command(&self.top, subcommand);
        let command = command.env("GIT_DIR", &self.git_dir).env("GIT_WORK_TREE", &self.top);
        let command = command.stand_in(&self.stand_in, &self.common_dir);
        let hint = "This is a partial clone, and missing objects are never fetched";
        command.patient(self.purpose == Purpose::Write).hint(self.config.is_partial_clone().then_some(hint))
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
        let inside = |absolute: PathBuf| {
            absolute.strip_prefix(&self.top).ok().filter(|name| name.starts_with(&self.scope)).map(Path::to_owned)
        };
        // A path that misses the repository when taken from the root was meant from `repo`.
        let from_repo = || inside(self.jail().absolute_path(self.named.join(given).to_str()?).ok()?);
        inside(self.jail().absolute_path(given)?).or_else(from_repo).ok_or_else(|| {
            let top = self.shown(&self.scope);
            ErrorCode::BadPath.with(format!("{given} is not in the repository at {top}; pass its own as `repo`"))
        })
    }

    /// As [`Repository::locate`], for a call that would return the content.
    pub fn locate_readable(&self, given: Option<&str>) -> Result<PathBuf> {
        let name = self.locate(given)?;
        let as_given: PathBuf = self.jail().root_path()?.join(given.unwrap_or_default()).components().collect();
        let is_directory = self.top.join(&name).is_dir();
        let denied = |absolute: &Path| self.jail().is_denied(absolute, is_directory);
        match denied(&self.top.join(&name)) || denied(&as_given) {
            true => Err(on_deny_list(given.unwrap_or("."))),
            false => Ok(name),
        }
    }

    /// Whether a name that git printed is in the jail. A forged index or tree can hold `..`.
    pub fn is_visible(&self, name: &Path) -> bool {
        name.starts_with(&self.scope) && name.components().all(|part| matches!(part, Component::Normal(_)))
    }

    pub fn is_denied(&self, name: &Path) -> bool {
        self.jail().is_denied(&self.top.join(name), false)
    }

    /// How results show a name.
    pub fn shown(&self, name: &Path) -> String {
        self.jail().display(&self.top.join(name))
    }

    /// What a result about the working tree should say of the programs that were not run.
    pub fn working_tree_notes(&self) -> Vec<String> {
        let filters = Vec::from_iter(self.config.own_filters()).join(", ");
        let filters = (!filters.is_empty())
            .then(|| format!("the repository's own filters ({filters}) are not run, so their files may look changed"));
        filters.into_iter().chain(self.submodule_note()).collect()
    }

    pub fn submodule_note(&self) -> Option<String> {
        let has_any = self.top.join(".gitmodules").exists();
        has_any.then(|| "for uncommitted changes in a submodule, pass its path as `repo`".into())
    }
}

/// The arguments that limit a command to `name`, taken literally.
pub fn limited_to(name: &Path) -> Vec<OsString> {
    let mut arguments = vec!["--".into()];
    // No pathspec at all lets git use its caches, and keeps empty commits in a log.
    arguments.extend((!name.as_os_str().is_empty()).then(|| pathspec("literal", name)));
    arguments
}

pub fn pathspec(magic: &str, name: &Path) -> OsString {
    let mut pathspec = OsString::from(format!(":({magic})"));
    pathspec.push(if name.as_os_str().is_empty() { Path::new(".") } else { name });
    pathspec
}

pub fn on_deny_list(shown: &str) -> Error {
    ErrorCode::PathDenied.with(format!("{shown} is on the deny list (`deny_paths`): its content is never read"))
}

fn is_in_jail(jail: &Jail, directory: &Path) -> bool {
    directory.to_str().is_some_and(|directory| jail.absolute_path(directory).is_ok())
}

/// A `.git` file can point at any repository on the machine. One outside the jail must point back, as those of
/// linked worktrees and submodules do.
fn belongs_to(top: &Path, git_dir: &Path, common: &Path, config: &GitConfig, in_jail: impl Fn(&Path) -> bool) -> bool {
    let own = |directory: &Path| directory == top.join(".git") || in_jail(directory);
    let leads = |name: &[u8], to: &Path| git_dir.join(decode::path(name)).canonicalize().is_ok_and(|real| real == to);
    let linked = || {
        git_dir.parent() == Some(&common.join("worktrees"))
            && std::fs::read(git_dir.join("gitdir")).is_ok_and(|back| leads(back.trim_ascii_end(), &top.join(".git")))
    };
    let submodule = || git_dir == common && config.get("core.worktree").is_some_and(|back| leads(back, top));
    (own(git_dir) && own(common)) || linked() || submodule()
}

fn not_a_repository(shown: &str, error: Error) -> Error {
    match error.message().contains("not a git repository (or any") {
        true => ErrorCode::GitFailed
            .with(format!("{shown} is not a git repository, nor inside one. For one below the root, pass `repo`")),
        false => error,
    }
}
