//! Where a root's state is kept: its undo history, its search index, its published tools and its cut output.
//!
//! ```text
//! STATE_DIR/roots/NAME-HASH/            one root's state, named after the root's path
//!                 NAME-HASH/root        that path
//!                 NAME-HASH/identity    the root directory's inode and birth time
//!                 aside_IDENTITY/       state that had to give up its name to another directory's
//! STATE_DIR/identities/IDENTITY         the name under which that directory's state was last kept
//! ```
//!
//! The name depends on the path alone, so a [`StateDir`] is made without touching the disk. Its first use checks that
//! the state under that name is this directory's, and fetches the state from its old name if the project was renamed
//! or moved. `roots` holds those rules, `identity` recognises a directory, and `prune` finds the state that no project
//! is left to use.

mod identity;
mod prune;
mod roots;
#[cfg(test)]
mod tests;

use std::io::{self, ErrorKind};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use toolcrib_core::report::{HistoryCause, StateTrouble};
use toolcrib_core::{Config, Error, ErrorCode, Result};

pub use prune::{Leftover, leftovers};
use roots::Roots;

/// One root's part of the state directory. Nothing is made until it is needed.
#[derive(Clone)]
pub struct StateDir(Option<Arc<Place>>);

struct Place {
    roots: Roots,
    /// Empty if the toolbox has no root.
    root: PathBuf,
    directory: PathBuf,
    /// Whether [`Roots::settle`] has succeeded for this root.
    is_settled: AtomicBool,
}

impl StateDir {
    /// `root` is a real path, free of links.
    pub fn new(config: &Config, root: Option<&Path>) -> Self {
        let root = root.unwrap_or(Path::new(""));
        Self(Roots::of(config).map(|roots| {
            let directory = roots.directory_for(root);
            Arc::new(Place { roots, root: root.to_owned(), directory, is_settled: AtomicBool::new(false) })
        }))
    }

    fn place(&self) -> Result<&Place> {
        self.0.as_deref().ok_or_else(|| {
            ErrorCode::Unavailable
                .with("there is no home directory to keep state in; the operator must set `state_dir`")
        })
    }

    /// The path of `part`, found without touching the disk. A moved project's state is there only once
    /// [`path`](Self::path) or [`make`](Self::make) has been called, so this is for keys and for later use.
    pub fn location(&self, part: &str) -> Result<PathBuf> {
        Ok(self.place()?.directory.join(part))
    }

    /// Where to read `part`, which may not exist.
    pub fn path(&self, part: &str) -> Result<PathBuf> {
        let place = self.place()?;
        // A reader does without state that cannot be fetched. The first writer reports why.
        if !place.is_settled.load(Ordering::Acquire) && place.roots.settle(&place.root).is_ok() {
            place.is_settled.store(true, Ordering::Release);
        }
        Ok(place.directory.join(part))
    }

    /// The directory `part`, to write in. It is made private to the user if it is new.
    pub fn make(&self, part: &str) -> Result<PathBuf> {
        let Place { roots, root, directory, .. } = self.place()?;
        // This is checked at every write, since the project can be renamed, used and renamed back while a server runs.
        let claim = roots.settle(root).map_err(|error| state_error(directory, &error))?;

        let path = directory.join(part);
        roots::make_private(&path).map_err(|error| state_error(&path, &error))?;
        if claim == roots::Claim::Unrecorded {
            roots.record(root);
        }
        Ok(path)
    }

    /// Whether this root has an undo history. Every format writes this file before its first change.
    pub fn has_history(&self) -> bool {
        self.path("journal/format").is_ok_and(|format| format.exists())
    }

    pub fn has_forks(&self) -> bool {
        self.path("").is_ok_and(|state| holds_forks(&state))
    }

    /// Takes over the state of the project that was at `old_root`, on a person's word that it is this one. A move to
    /// another file system makes new files, which nothing else can tell from a copy. What state this root had becomes
    /// a [`Leftover`].
    pub fn adopt(&self, old_root: &Path) -> Result<()> {
        let Place { roots, root, directory, .. } = self.place()?;
        let old = old_root.display();
        let Some(orphan) = roots.orphan_of(old_root) else {
            return Err(if roots.directory_for(old_root).exists() {
                ErrorCode::Conflict.with(format!(
                    "{old} still exists, and keeps its history. If this is a copy that replaces it, remove it first"
                ))
            } else {
                ErrorCode::NotFound.with(format!("no state is kept for {old}; `toolcrib prune` lists the old paths"))
            });
        };
        roots.adopt(&orphan, root).map_err(|error| state_error(directory, &error))
    }
}

fn holds_forks(state: &Path) -> bool {
    state.join("forks/named").read_dir().is_ok_and(|mut forks| forks.next().is_some())
}

/// Writes whose state `part` belongs to, for a caller that makes its directory without [`StateDir::make`].
pub fn note_root(part: &Path, root: &Path) {
    let _ = std::fs::write(part.with_file_name(roots::ROOT_FILE), root.as_os_str().as_bytes());
}

/// A failure to use `path` in the state directory, with what the operator can do about it.
pub fn state_error(path: &Path, error: &io::Error) -> Error {
    let trouble = match error.kind() {
        ErrorKind::StorageFull | ErrorKind::QuotaExceeded => StateTrouble::Full,
        ErrorKind::PermissionDenied => StateTrouble::NoPermission,
        ErrorKind::ReadOnlyFilesystem => StateTrouble::ReadOnly,
        _ => StateTrouble::Other,
    };
    HistoryCause::StateUnusable { path: path.display().to_string(), reason: error.to_string(), trouble }.into()
}
