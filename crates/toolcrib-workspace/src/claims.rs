//! Which entries of the machine's shared directories a session's commands have made.
//!
//! A sandbox that cannot mount has no `/tmp` of its own. Its commands may then make new entries in the machine's, and use
//! those and no others. The session's *claim* on such an entry is an empty file in the session's directory. It is named
//! after the entry's inode and time of birth, so it follows a rename and never passes to another file.

use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use toolcrib_sys::fs as sys;

pub const SHARED_DIRECTORIES: [&str; 2] = ["/tmp", "/dev/shm"];

pub struct Claims(PathBuf);

impl Claims {
    pub fn of(session_directory: &Path) -> Self {
        Self(session_directory.join("claims"))
    }

    /// `entry` lies directly in a shared directory.
    pub fn add(&self, entry: &Path) -> io::Result<()> {
        std::fs::create_dir_all(&self.0)?;
        std::fs::write(self.file_for(entry).ok_or(io::ErrorKind::NotFound)?, "")
    }

    pub fn holds(&self, entry: &Path) -> bool {
        self.file_for(entry).is_some_and(|claim| claim.exists())
    }

    /// Removes all that was claimed.
    pub fn remove_entries(&self) {
        let directories = SHARED_DIRECTORIES.iter().filter(|_| self.0.exists()).flat_map(std::fs::read_dir);
        for entry in directories.flatten().flatten().map(|entry| entry.path()).filter(|entry| self.holds(entry)) {
            if std::fs::remove_file(&entry).is_err() {
                sys::remove_tree(&entry);
            }
        }
    }

    fn file_for(&self, entry: &Path) -> Option<PathBuf> {
        let parent = sys::open_directory_by_path(entry.parent()?).ok()?;
        let stat = sys::stat(&parent, entry.file_name()?).ok()??;
        let born = sys::birth_time(&parent, entry.file_name()?).unwrap_or(SystemTime::UNIX_EPOCH);
        let born = born.duration_since(SystemTime::UNIX_EPOCH).ok()?.as_nanos();
        Some(self.0.join(format!("{}-{}-{born}", stat.device(), stat.inode())))
    }
}
