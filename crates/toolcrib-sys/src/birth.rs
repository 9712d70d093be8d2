//! When a file was made. An inode number is used again after a deletion, so it takes both to recognise a file.

use std::path::Path;
use std::time::Duration;

/// A file's inode number, and the time since the Unix epoch at which it was made. A rename changes neither.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Birth {
    pub inode: u64,
    pub time: Duration,
}

/// The birth of the file at `path`, whose last name is not followed if it is a link. `None` if the file cannot be
/// reached, or its file system keeps no such time.
pub fn birth(path: &Path) -> Option<Birth> {
    ask_the_system(path).filter(|birth| !birth.time.is_zero())
}

/// The standard library asks for this time only when it is built for glibc.
#[cfg(target_os = "linux")]
fn ask_the_system(path: &Path) -> Option<Birth> {
    use rustix::fs::{AtFlags, CWD, StatxFlags};

    let wanted = StatxFlags::INO | StatxFlags::BTIME;
    let about = rustix::fs::statx(CWD, path, AtFlags::SYMLINK_NOFOLLOW, wanted).ok()?;
    if about.stx_mask & wanted.bits() != wanted.bits() {
        return None;
    }
    let time = Duration::new(about.stx_btime.tv_sec.try_into().ok()?, about.stx_btime.tv_nsec);
    Some(Birth { inode: about.stx_ino, time })
}

#[cfg(not(target_os = "linux"))]
fn ask_the_system(path: &Path) -> Option<Birth> {
    use std::os::unix::fs::MetadataExt;

    let about = path.symlink_metadata().ok()?;
    Some(Birth { inode: about.ino(), time: about.created().ok()?.duration_since(std::time::UNIX_EPOCH).ok()? })
}
