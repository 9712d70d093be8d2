//! A directory that tools may work in.

use std::io;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use toolcrib_core::report::FileCause;
use toolcrib_core::{ErrorCode, Result};
use toolcrib_sys::fs::{self as sys, Stat};

use crate::classifier::Rules;
use crate::classifier::names::relative_to;

/// A directory that is held open. Everything in the jail is reached through such a handle.
pub struct Root {
    /// With links resolved.
    pub path: PathBuf,
    /// Where it is on this machine. That is `path`, but for a directory that a sandbox shows elsewhere.
    pub(super) location: PathBuf,
    pub directory: OwnedFd,
    pub stat: Stat,
    pub writable: bool,
}

impl Root {
    /// `setting` is the one that named the directory, for the error.
    pub fn open(path: &Path, setting: &str, writable: bool) -> Result<Arc<Self>> {
        let open = || -> io::Result<Self> {
            let path = path.canonicalize()?;
            let directory = sys::open_directory_by_path(&path)?;
            Ok(Self { stat: sys::stat_open(&directory)?, location: path.clone(), path, directory, writable })
        };
        open().map(Arc::new).map_err(|error| {
            ErrorCode::BadPath.with(format!("`{setting}` must be a directory, but {}: {error}", path.display()))
        })
    }

    /// A read-only root that is known as `path`.
    pub(super) fn open_as(location: &Path, path: &Path) -> io::Result<Arc<Self>> {
        let directory = sys::open_directory_by_path(location)?;
        let stat = sys::stat_open(&directory)?;
        Ok(Arc::new(Self { path: path.to_owned(), location: location.to_owned(), directory, stat, writable: false }))
    }

    /// Fails if the root's path no longer leads to it. The handle follows a directory that is moved away, and nobody
    /// would look for the work there.
    pub fn check_in_place(&self) -> Result<()> {
        if sys::stat_path(&self.location).is_ok_and(|now| self.stat.is_same_file(&now)) {
            return Ok(());
        }
        Err(FileCause::RootMoved { root: self.path.display().to_string() }.into())
    }

    /// Opens a directory in this root for listing, by its absolute path. It fails if any name on the way is a link.
    pub fn open_directory(&self, absolute: &Path) -> io::Result<OwnedFd> {
        let relative = relative_to(&self.path, absolute).ok_or(io::ErrorKind::NotFound)?;
        sys::open_directory(&self.directory, relative)
    }

    /// The ignore rules that a directory in this root inherits.
    pub(crate) fn rules_above(&self, start: &Path) -> Rules {
        Rules::above(start, |directory| {
            if directory.starts_with(&self.path) {
                self.open_directory(directory).ok()
            } else {
                sys::open_directory_by_path(directory).ok()
            }
        })
    }
}
