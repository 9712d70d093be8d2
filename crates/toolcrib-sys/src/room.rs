//! How much a disk can still take, and which files would give none of it back if they were removed.

use std::collections::HashSet;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::{fs, io};

/// What an ordinary user can still use of a file system. A limit that it does not have is `u64::MAX`.
pub struct Room {
    pub bytes: u64,
    /// New files, directories and links.
    pub inodes: u64,
    /// A file takes a whole number of these.
    pub block_bytes: u64,
}

pub fn room_at(path: &Path) -> io::Result<Room> {
    let system = rustix::fs::statvfs(path)?;
    let inodes = if system.f_files == 0 { u64::MAX } else { system.f_favail };
    Ok(Room { bytes: crate::fs::free_bytes(path)?, inodes, block_bytes: system.f_frsize.max(1) })
}

/// The device and inode of each file that is open in a process which this one may inspect. Without `/proc` it is empty.
pub fn open_files() -> HashSet<(u64, u64)> {
    let entries = |directory: &Path| fs::read_dir(directory).into_iter().flatten().flatten();
    let descriptors = entries(Path::new("/proc")).flat_map(|process| entries(&process.path().join("fd")));
    descriptors.filter_map(|link| fs::metadata(link.path()).ok()).map(|file| (file.dev(), file.ino())).collect()
}
