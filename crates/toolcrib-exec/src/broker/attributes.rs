//! The guard on modes, owners and times: Landlocked code may change them only where it may write.
//!
//! Landlock does not cover these calls, and denying them all would break copying a file. The broker takes a handle on
//! the file, checks where that handle is, and makes the change itself. It does not let the call continue, because the
//! caller could change the path between the check and the call.

use std::io;
use std::os::fd::AsFd;
use std::path::PathBuf;

use toolcrib_sys::Errno;
use toolcrib_sys::sandbox::{AttributeChange, inspect};

use super::caller::Caller;
use super::calls::Target;
use super::resolve;

pub struct AttributeGuard {
    /// Free of links.
    writable: Vec<PathBuf>,
}

impl AttributeGuard {
    pub fn new(writable: &[PathBuf]) -> Self {
        Self { writable: writable.iter().filter_map(|path| path.canonicalize().ok()).collect() }
    }

    /// Makes the change if the target is in a writable place, with no more rights than the caller has.
    pub(super) fn carry_out(&self, caller: &Caller, target: &Target, change: AttributeChange) -> io::Result<()> {
        inspect::without_capabilities(|| {
            let file = resolve::open(caller, target)?;
            let path = caller.shown_path_of(&file).map_err(|_| Errno::PERM)?;
            if !self.writable.iter().any(|area| path.starts_with(area)) {
                return Err(Errno::PERM.into());
            }

            caller.confirm()?;
            inspect::change_attribute(file.as_fd(), change)
        })
    }
}
