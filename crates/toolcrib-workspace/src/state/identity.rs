//! Recognises a directory under a new name, by its inode number and its birth time.
//!
//! A rename keeps both. A copy has another inode, and a later directory that is given the same inode has another birth
//! time. The device's number is left out, because it can change at a restart.

use std::collections::VecDeque;
use std::fmt;
use std::os::unix::fs::{DirEntryExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use toolcrib_sys::birth::{Birth, birth};

/// A search for a moved directory starts from this many of the directories above its old path.
const SEARCH_LEVELS: usize = 3;
/// How many directories it lists beneath each of those.
const SEARCH_LISTINGS: usize = 1000;

/// Its text is `INODE-NANOSECONDS`, in hexadecimal.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Identity(Birth);

impl Identity {
    /// `None` if nothing is at `path`, or its file system keeps no birth times.
    pub fn of(path: &Path) -> Option<Self> {
        birth(path).map(Self)
    }

    /// Reads the line that a state directory holds. The newline shows that the line is whole.
    pub fn from_line(line: &str) -> Option<Self> {
        let (inode, time) = line.strip_suffix('\n')?.split_once('-')?;
        let time = Duration::from_nanos(u64::from_str_radix(time, 16).ok()?);
        Some(Self(Birth { inode: u64::from_str_radix(inode, 16).ok()?, time }))
    }

    pub fn is_at(self, path: &Path) -> bool {
        Self::of(path) == Some(self)
    }

    /// Looks for the directory around `old_path`. The system cannot find a directory by its inode, so one that went
    /// far is missed.
    pub fn find_near(self, old_path: &Path) -> Option<PathBuf> {
        let above = old_path.ancestors().skip(1).filter(|ancestor| ancestor.is_dir());
        let mut searched = None;
        for top in above.take(SEARCH_LEVELS) {
            if let Some(found) = self.find_beneath(top, searched) {
                return Some(found);
            }
            searched = Some(top);
        }
        None
    }

    /// Searches breadth first, on the file system of `top` alone, and leaves out the directory `searched`.
    fn find_beneath(self, top: &Path, searched: Option<&Path>) -> Option<PathBuf> {
        let device_of = |path: &Path| Some(path.metadata().ok()?.dev());
        let device = device_of(top)?;

        let mut queue = VecDeque::from([top.to_owned()]);
        let mut queued = 1;
        while let Some(directory) = queue.pop_front() {
            if Some(directory.as_path()) == searched || device_of(&directory) != Some(device) {
                continue;
            }
            for entry in directory.read_dir().into_iter().flatten().flatten() {
                if !entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                    continue;
                }
                if entry.ino() == self.0.inode && self.is_at(&entry.path()) {
                    return Some(entry.path());
                }
                // Hidden directories are many, and the one that projects are moved to is the trash.
                if queued < SEARCH_LISTINGS && !entry.file_name().as_encoded_bytes().starts_with(b".") {
                    queue.push_back(entry.path());
                    queued += 1;
                }
            }
        }
        None
    }
}

impl fmt::Display for Identity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:x}-{:x}", self.0.inode, self.0.time.as_nanos())
    }
}
