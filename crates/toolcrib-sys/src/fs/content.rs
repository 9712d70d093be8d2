//! The bytes of open files: reading them, finding their holes, cloning them and getting them to the disk.

use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::fd::AsFd;
use std::path::Path;

use rustix::fs::SeekFrom;
use rustix::io::Errno;

/// Reads from `offset` into the spare capacity of `buffer` with one system call, and returns how much it read.
pub fn read_into_spare(file: &File, buffer: &mut Vec<u8>, offset: u64) -> io::Result<usize> {
    Ok(rustix::io::pread(file, rustix::buffer::spare_capacity(buffer), offset)?)
}

/// The first stretch of `within` that is not a hole. Where the file system cannot tell, that is all of it.
pub fn next_data(file: &File, within: Range<u64>) -> Option<Range<u64>> {
    let data = match rustix::fs::seek(file, SeekFrom::Data(within.start)) {
        Ok(start) => start..rustix::fs::seek(file, SeekFrom::Hole(start)).map_or(within.end, |end| end.min(within.end)),
        Err(Errno::NXIO) => return None,
        Err(_) => within,
    };
    (!data.is_empty()).then_some(data)
}

/// Makes a new file that shares the blocks of `source`, and so takes no time or room. Btrfs, XFS and APFS can.
pub fn clone_file(source: &File, parent: impl AsFd, name: &OsStr) -> io::Result<()> {
    #[cfg(target_os = "linux")]
    {
        let clone = super::create_file(&parent, name, 0o600)?;
        rustix::fs::ioctl_ficlone(clone, source).map_err(|error| {
            let _ = super::remove_file(&parent, name);
            error.into()
        })
    }
    #[cfg(not(target_os = "linux"))]
    Ok(rustix::fs::fclonefileat(source, parent, name, rustix::fs::CloneFlags::NOOWNERCOPY)?)
}

/// Whether [`sync_file_system`] works here. For many files it is much quicker than syncing each.
pub fn can_sync_file_system() -> bool {
    crate::platform::is_linux()
}

/// Waits until all that was written to the file system that holds `file` is on the disk.
pub fn sync_file_system(file: &File) -> io::Result<()> {
    #[cfg(target_os = "linux")]
    return Ok(rustix::fs::syncfs(file)?);
    #[cfg(not(target_os = "linux"))]
    file.sync_all()
}

/// How many more bytes an ordinary user can write to the file system that holds `path`.
pub fn free_bytes(path: &Path) -> io::Result<u64> {
    let system = rustix::fs::statvfs(path)?;

    // Some file systems, such as those in memory with no limit, report no size at all.
    Ok(if system.f_blocks == 0 { u64::MAX } else { system.f_bavail.saturating_mul(system.f_frsize) })
}
