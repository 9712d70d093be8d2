//! The part of the operator's settings that the classifier goes by, as a value that can be sent to another process.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use toolcrib_core::Config;
use toolcrib_core::config::AgentDirectory;

use super::names::folded;
use crate::git::Layout;

/// Paths are kept as `OsString`s, because serde refuses a `PathBuf` that is not UTF-8.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Settings {
    /// The main root comes first.
    roots: Vec<OsString>,
    /// The operator's list, and that of the client if this is a remote server. Neither can take back the other's patterns.
    pub(super) deny_lists: [Vec<String>; 2],
    /// toolcrib's own files, folded.
    protected: Vec<OsString>,
    /// Those of them that hold records or keys.
    pub(super) own_secrets: Vec<OsString>,
    pub(super) ignored_dirs: Vec<String>,
    pub(super) undo_skip: Vec<String>,
    /// The operator's `protected_paths`.
    more_protected: Vec<OsString>,
    /// The operator's `allow_protected`, folded.
    allowed_protected: Vec<OsString>,
    pub(super) agent_directories: Vec<AgentDirectory>,
    home: Option<OsString>,
    /// Where git looks for the system's and the user's settings.
    git_config_files: Vec<OsString>,
}

impl Settings {
    /// `roots` are free of links.
    pub fn new<'a>(config: &Config, roots: impl IntoIterator<Item = &'a Path>) -> Self {
        let records = spellings_of_all(config.state_dir.iter().chain(&config.audit_log));
        let config_files = spellings_of_all(&config.config_files);
        let programs = spellings_of_all(config.worker_program.iter().chain(&config.sandbox_seatbelt_profile));
        let files_with_keys = if config.own_keys().is_empty() { &[] } else { config_files.as_slice() };
        Self {
            roots: roots.into_iter().map(OsString::from).collect(),
            deny_lists: [config.deny_paths.clone(), config.near_deny_paths.clone()],
            own_secrets: [records.as_slice(), files_with_keys].concat(),
            protected: [records, config_files, programs].concat(),
            ignored_dirs: config.ignored_dirs.clone(),
            undo_skip: config.undo_skip.clone(),
            more_protected: config.protected_paths.iter().map(OsString::from).collect(),
            allowed_protected: spellings_of_all(&config.allow_protected),
            agent_directories: config.agent_directories.clone(),
            home: std::env::home_dir().map(OsString::from),
            git_config_files: git_config_files(),
        }
    }

    pub(super) fn roots(&self) -> impl Iterator<Item = &Path> {
        self.roots.iter().map(Path::new)
    }

    pub(super) fn protected(&self) -> impl Iterator<Item = &Path> {
        self.protected.iter().map(Path::new)
    }

    pub(super) fn more_protected(&self) -> impl Iterator<Item = &Path> {
        self.more_protected.iter().map(Path::new)
    }

    pub(super) fn allowed_protected(&self) -> impl Iterator<Item = &Path> {
        self.allowed_protected.iter().map(Path::new)
    }

    pub(super) fn home(&self) -> Option<&Path> {
        self.home.as_ref().map(Path::new)
    }

    pub(super) fn git_config_files(&self) -> impl Iterator<Item = &Path> {
        self.git_config_files.iter().map(Path::new)
    }

    /// Whether a root is a linked worktree or a submodule of the repository whose working tree starts at `top`.
    pub(super) fn is_main_worktree(&self, top: &Path) -> bool {
        self.roots().filter_map(Layout::above).any(|layout| layout.common_dir.starts_with(top.join(".git")))
    }

    /// A text that is equal for two classifiers that let a search read the same files.
    pub fn search_key(&self) -> String {
        // A pattern can be anchored at any root.
        format!("{:?}", (&self.deny_lists, &self.own_secrets, &self.roots, &self.ignored_dirs))
    }
}

fn git_config_files() -> Vec<OsString> {
    let named = |variable: &str| std::env::var_os(variable).map(PathBuf::from).filter(|path| path.is_absolute());
    let home = std::env::home_dir();
    let configuration = named("XDG_CONFIG_HOME").or_else(|| Some(home.as_ref()?.join(".config")));
    let files = [
        named("GIT_CONFIG_SYSTEM").or_else(|| Some("/etc/gitconfig".into())),
        configuration.map(|directory| directory.join("git/config")),
        home.map(|home| home.join(".gitconfig")),
        named("GIT_CONFIG_GLOBAL"),
    ];
    files.into_iter().flatten().map(OsString::from).collect()
}

fn spellings_of_all<'a>(paths: impl IntoIterator<Item = &'a PathBuf>) -> Vec<OsString> {
    paths.into_iter().flat_map(|path| spellings(path)).collect()
}

/// A path as it was given, and as it is with each link on the way resolved, so that those links are covered too.
fn spellings(path: &Path) -> Vec<OsString> {
    let mut all = Vec::new();
    for above in path.ancestors() {
        let (Ok(resolved), Ok(rest)) = (above.canonicalize(), path.strip_prefix(above)) else { continue };
        all.push(folded(&resolved.join(rest).components().collect::<PathBuf>()).into_os_string());
        // No link leads to this directory, so those above it would only give the same spelling again.
        if resolved == above {
            break;
        }
    }
    all.dedup();
    all
}
