//! Where a working tree keeps its repository.
//!
//! Usually that is the directory `.git` at its top. In a linked worktree or a submodule, `.git` is a file that names
//! a directory elsewhere. A command can write such a file and make it name any repository on the machine, but it
//! cannot write in that repository. So a git directory outside the root is believed only if it points back.

use std::ffi::OsStr;
use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::config::Config;
use super::files::{Disk, Files};
use super::id::HashKind;

/// A file that holds one path is no longer than this.
const MAX_POINTER_BYTES: u64 = 8192;

/// All three paths are absolute and free of links.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Layout {
    /// The top of the working tree.
    pub top: PathBuf,
    /// Holds this working tree's own `HEAD` and index.
    pub git_dir: PathBuf,
    /// Holds the objects, refs and settings. It differs from `git_dir` only in a linked worktree.
    pub common_dir: PathBuf,
}

impl Layout {
    /// The repository whose working tree starts at `top`, if there is one. `top` is in `root` or above it, and both
    /// are absolute and free of links.
    pub fn of(top: &Path, root: &Path) -> Option<Self> {
        let layout = Self::claimed_by(top)?;
        // Git passes over a `.git` that has no HEAD.
        layout.git_dir.join("HEAD").symlink_metadata().ok()?;
        layout.is_believed(|directory| directory.starts_with(root)).then_some(layout)
    }

    /// Where the `.git` in `top` leads, whether or not there is a sound repository that agrees.
    pub fn claimed_by(top: &Path) -> Option<Self> {
        let dot_git = top.join(".git");
        let real = dot_git.symlink_metadata().and_then(|_| dot_git.canonicalize()).ok()?;
        let git_dir = if real.is_dir() { real } else { follow(&real, "gitdir:", top)? };
        let common_dir = follow(&git_dir.join("commondir"), "", &git_dir).unwrap_or_else(|| git_dir.clone());
        Some(Self { top: top.to_owned(), git_dir, common_dir })
    }

    /// Whether the git directories really are this working tree's: they are its own `.git`, or are in the workspace
    /// anyway, or point back.
    pub fn is_believed(&self, is_in_workspace: impl Fn(&Path) -> bool) -> bool {
        let is_own = |directory: &Path| directory == self.top.join(".git") || is_in_workspace(directory);
        (is_own(&self.git_dir) && is_own(&self.common_dir)) || self.points_back()
    }

    /// The nearest repository that `root` is the top of, or lies in.
    pub fn above(root: &Path) -> Option<Self> {
        root.ancestors().find_map(|top| Self::of(top, root))
    }

    pub fn is_linked_worktree(&self) -> bool {
        self.git_dir != self.common_dir
    }

    /// The file that [`Tracked`](super::Tracked) is read from. Git replaces it whenever the tracked files change.
    pub fn index_file(&self) -> PathBuf {
        self.git_dir.join("index")
    }

    pub(super) fn hash_kind(&self) -> io::Result<HashKind> {
        Ok(Config::read(&self.common_dir.join("config"), &Disk)?.hash_kind())
    }

    /// A linked worktree's directory names the `.git` file that leads to it, and a submodule's its working tree.
    fn points_back(&self) -> bool {
        if self.is_linked_worktree() {
            return self.git_dir.parent() == Some(&self.common_dir.join("worktrees"))
                && follow(&self.git_dir.join("gitdir"), "", &self.git_dir) == Some(self.top.join(".git"));
        }

        // A sparse checkout moves the setting to the second file.
        ["config", "config.worktree"].into_iter().any(|name| {
            let config = Config::read(&self.git_dir.join(name), &Disk).ok();
            let worktree = config.as_ref().and_then(|config| config.get("core.worktree"));
            worktree.and_then(|path| resolve(&self.git_dir, path)).as_ref() == Some(&self.top)
        })
    }
}

/// Where the path leads that `file` holds after `label`. A relative one starts at `base`.
fn follow(file: &Path, label: &str, base: &Path) -> Option<PathBuf> {
    let mut text = Vec::new();
    Disk.open(file).ok()??.take(MAX_POINTER_BYTES).read_to_end(&mut text).ok()?;
    resolve(base, text.strip_prefix(label.as_bytes())?.trim_ascii())
}

fn resolve(base: &Path, path: &[u8]) -> Option<PathBuf> {
    base.join(OsStr::from_bytes(path)).canonicalize().ok()
}
