//! A directory that a walk has entered.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use toolcrib_sys::fs as sys;

use crate::classifier::{Hidden, Rules};
use crate::jail::Root;
use crate::search::index::{Entries, Listed};

/// What a directory takes from those above it.
pub(super) struct Inherited {
    pub rules: Rules,
    /// Why it would be left out, if it is entered only for the tracked files in it.
    pub hidden: Option<Hidden>,
    pub is_secret: bool,
}

pub(super) struct Directory {
    root: Arc<Root>,
    pub absolute: PathBuf,
    listed: Arc<Listed>,
    /// A directory that the index listed is only opened when a file in it has to be.
    handle: OnceLock<OwnedFd>,
    is_local: OnceLock<bool>,
    /// Why its untracked entries are left out, if they all are.
    pub hidden: Option<Hidden>,
    pub is_secret: bool,
    /// The kernel has reported a write here, which the files' stamps may not show.
    pub has_reported_change: bool,
}

impl Directory {
    pub fn new(root: &Arc<Root>, absolute: &Path, inherited: &Inherited, listed: Arc<Listed>) -> Self {
        Self {
            root: root.clone(),
            absolute: absolute.to_owned(),
            handle: OnceLock::new(),
            is_local: OnceLock::new(),
            hidden: listed.hidden_within(inherited.hidden.as_ref()),
            listed,
            is_secret: inherited.is_secret,
            has_reported_change: false,
        }
    }

    pub fn entries(&self) -> &Entries {
        &self.listed.entries
    }

    pub fn rules(&self) -> &Rules {
        &self.listed.rules
    }

    /// Whether the index knows that nothing hides the entry at this position.
    pub fn is_plainly_shown(&self, position: usize) -> bool {
        self.hidden.is_none() && self.entries().is_known_to_match_no_rule(position)
    }

    pub fn keep_handle(&mut self, handle: OwnedFd) {
        self.handle = handle.into();
    }

    pub fn handle(&self) -> io::Result<BorrowedFd<'_>> {
        if let Some(handle) = self.handle.get() {
            return Ok(handle.as_fd());
        }
        let handle = self.root.open_directory(&self.absolute)?;
        Ok(self.handle.get_or_init(|| handle).as_fd())
    }

    pub fn is_local(&self) -> bool {
        *self.is_local.get_or_init(|| self.handle().is_ok_and(sys::is_local))
    }

    /// A hash of a file's path and of the ignore rules over it.
    pub fn path_key(&self, file: &Path) -> u64 {
        BuildHasherDefault::<DefaultHasher>::default().hash_one((self.rules().fingerprint(), file.as_os_str()))
    }
}
