//! Ways to read a file that cost less than [`crate::fs::open_file`], for callers that read very many or must not wait.

use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::path::Path;

use rustix::fs::{Mode, OFlags};

use crate::fs::Stat;

const READING: OFlags =
    OFlags::RDONLY.union(OFlags::NOFOLLOW).union(OFlags::NONBLOCK).union(OFlags::NOCTTY).union(OFlags::CLOEXEC);

/// Opens what a listing showed as a regular file, without asking whether it still is one.
///
/// Read it only at an offset. That fails for a FIFO or a terminal that has taken its place, and never waits for one.
pub fn open_listed_file(parent: impl AsFd, name: &OsStr) -> io::Result<File> {
    Ok(rustix::fs::openat(parent, name, READING, Mode::empty())?.into())
}

/// A whole file that came from the kernel's caches.
pub struct CachedFile {
    pub file: File,
    pub stat: Stat,
    pub bytes: Vec<u8>,
}

/// Why [`read_cached`] gave nothing. In either case the ordinary way will do, and will say what is wrong, if anything.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Miss {
    /// It would have had to wait, or this is not a small regular file with a plain path.
    NotThisTime,
    /// The system or the file system has no such reads, so there is no use in asking again.
    Unsupported,
}

/// Reads a regular file of at most `max_bytes` beneath `root`, if that takes no wait for a disk.
///
/// It follows no link and crosses no mount. `root` must be on a local file system, and `absolute` must lead to the same
/// file as `relative` does from `root`, which shows that the root has not been moved.
#[cfg_attr(not(target_os = "linux"), allow(unused_variables))]
pub fn read_cached(root: BorrowedFd, relative: &Path, absolute: &Path, max_bytes: u64) -> Result<CachedFile, Miss> {
    #[cfg(target_os = "linux")]
    if crate::platform::is_linux() {
        return linux::read_cached(root, relative, absolute, max_bytes);
    }
    Err(Miss::Unsupported)
}

/// Whether the kernel's caches hold something at `relative`. False says nothing about the disk.
#[cfg_attr(not(target_os = "linux"), allow(unused_variables))]
pub fn is_cached(root: BorrowedFd, relative: &Path) -> bool {
    #[cfg(target_os = "linux")]
    return linux::open_cached(root, relative, OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC).is_ok();
    #[cfg(not(target_os = "linux"))]
    false
}

#[cfg(target_os = "linux")]
mod linux {
    use std::io::IoSliceMut;
    use std::os::fd::{BorrowedFd, OwnedFd};
    use std::path::Path;

    use rustix::fs::{AtFlags, CWD, FileType, Mode, OFlags, ResolveFlags, StatxFlags};
    use rustix::io::{Errno, ReadWriteFlags};

    use super::{CachedFile, Miss, READING};
    use crate::fs::stat_open;

    /// With `RESOLVE_CACHED`, from Linux 5.12, a lookup that needs the disk fails with `EAGAIN`.
    const PLAIN_AND_CACHED: ResolveFlags = ResolveFlags::CACHED.union(ResolveFlags::NO_SYMLINKS);

    pub fn open_cached(root: BorrowedFd, relative: &Path, flags: OFlags) -> Result<OwnedFd, Errno> {
        let resolve = PLAIN_AND_CACHED | ResolveFlags::BENEATH | ResolveFlags::NO_XDEV;
        rustix::fs::openat2(root, relative, flags, Mode::empty(), resolve)
    }

    pub fn read_cached(root: BorrowedFd, relative: &Path, absolute: &Path, max_bytes: u64) -> Result<CachedFile, Miss> {
        // Opening a FIFO or a device has effects, so the file is first looked at through a handle that opens nothing.
        let handle =
            rustix::fs::openat2(CWD, absolute, OFlags::PATH | OFlags::CLOEXEC, Mode::empty(), PLAIN_AND_CACHED)?;
        let wanted = StatxFlags::TYPE | StatxFlags::INO | StatxFlags::SIZE;
        let seen = rustix::fs::statx(&handle, "", AtFlags::EMPTY_PATH | AtFlags::STATX_DONT_SYNC, wanted)?;
        if FileType::from_raw_mode(seen.stx_mode.into()) != FileType::RegularFile || seen.stx_size > max_bytes {
            return Err(Miss::NotThisTime);
        }

        // Updating the access time could wait for the file system's journal.
        let file = open_cached(root, relative, READING | OFlags::NOATIME)?;
        let stat = stat_open(&file).map_err(|_| Miss::NotThisTime)?;
        let device = rustix::fs::makedev(seen.stx_dev_major, seen.stx_dev_minor);
        if stat.inode() != seen.stx_ino || stat.device() != device || stat.size() != seen.stx_size {
            return Err(Miss::NotThisTime);
        }

        // The spare byte shows whether the file has grown. A short read means that only a part is in memory.
        let mut bytes = vec![0; stat.size() as usize + 1];
        let count = rustix::io::preadv2(&file, &mut [IoSliceMut::new(&mut bytes)], 0, ReadWriteFlags::NOWAIT)?;
        if count as u64 != stat.size() {
            return Err(Miss::NotThisTime);
        }
        bytes.truncate(count);
        Ok(CachedFile { file: file.into(), stat, bytes })
    }

    impl From<Errno> for Miss {
        fn from(error: Errno) -> Self {
            match error {
                Errno::NOSYS | Errno::INVAL | Errno::OPNOTSUPP => Self::Unsupported,
                _ => Self::NotThisTime,
            }
        }
    }
}
