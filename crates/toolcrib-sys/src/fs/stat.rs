//! What the system says about a file, in types that are the same on Linux and macOS.

use std::ffi::OsStr;
use std::io;
use std::os::fd::AsFd;
use std::path::Path;
use std::time::{Duration, SystemTime};

use rustix::fs::{Access, AtFlags, FileType};
use rustix::io::Errno;
use toolcrib_core::files::Kind;

/// A file's metadata.
#[derive(Clone, Copy, Debug)]
pub struct Stat(rustix::fs::Stat);

/// A time since the Unix epoch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct FileTime {
    pub seconds: i64,
    pub nanoseconds: u32,
}

#[allow(clippy::unnecessary_cast, clippy::useless_conversion, reason = "the fields' widths differ between systems")]
impl Stat {
    pub fn kind(&self) -> Kind {
        kind_of(FileType::from_raw_mode(self.0.st_mode))
    }

    pub fn size(&self) -> u64 {
        self.0.st_size.try_into().unwrap_or(0)
    }

    /// The room that the file takes on disk. For a file with holes it is less than the size.
    pub fn allocated_bytes(&self) -> u64 {
        self.0.st_blocks as u64 * 512
    }

    /// The file's type and its permission bits.
    pub fn mode(&self) -> u32 {
        u32::from(self.0.st_mode)
    }

    pub fn permissions(&self) -> u32 {
        self.mode() & 0o7777
    }

    /// The ids of its user and its group.
    pub fn owner(&self) -> (u32, u32) {
        (self.0.st_uid, self.0.st_gid)
    }

    pub fn is_fifo(&self) -> bool {
        FileType::from_raw_mode(self.0.st_mode) == FileType::Fifo
    }

    /// For a device file, the device that it stands for.
    pub fn represented_device(&self) -> u64 {
        self.0.st_rdev as u64
    }

    pub fn device(&self) -> u64 {
        self.0.st_dev as u64
    }

    pub fn inode(&self) -> u64 {
        self.0.st_ino as u64
    }

    /// How many names the file has.
    pub fn links(&self) -> u64 {
        self.0.st_nlink as u64
    }

    /// When its bytes were last written. A program can set this to any time.
    pub fn modified(&self) -> FileTime {
        FileTime { seconds: self.0.st_mtime as i64, nanoseconds: self.0.st_mtime_nsec as u32 }
    }

    /// When its bytes or its metadata last changed. No program can set this.
    pub fn changed(&self) -> FileTime {
        FileTime { seconds: self.0.st_ctime as i64, nanoseconds: self.0.st_ctime_nsec as u32 }
    }

    pub fn is_same_file(&self, other: &Self) -> bool {
        self.device() == other.device() && self.inode() == other.inode()
    }

    /// A text that differs after any ordinary write to the file, or its replacement. A rename leaves it as it is.
    pub fn content_version(&self) -> String {
        let FileTime { seconds, nanoseconds } = self.modified();
        format!("{}-{}-{seconds}.{nanoseconds}", self.inode(), self.size())
    }
}

pub(super) fn kind_of(file_type: FileType) -> Kind {
    match file_type {
        FileType::RegularFile => Kind::File,
        FileType::Directory => Kind::Directory,
        FileType::Symlink => Kind::Link,
        _ => Kind::Special,
    }
}

/// The metadata of `name` in `parent`, or `None` if nothing has that name. A link is not followed.
pub fn stat(parent: impl AsFd, name: &OsStr) -> io::Result<Option<Stat>> {
    match rustix::fs::statat(parent, name, AtFlags::SYMLINK_NOFOLLOW) {
        Err(Errno::NOENT) => Ok(None),
        found => Ok(Some(Stat(found?))),
    }
}

pub fn stat_open(file: impl AsFd) -> io::Result<Stat> {
    Ok(Stat(rustix::fs::fstat(file)?))
}

/// The metadata of what a path leads to, through any links.
pub fn stat_path(path: &Path) -> io::Result<Stat> {
    Ok(Stat(rustix::fs::stat(path)?))
}

/// As [`stat_path`], but a link at the path's end is not followed.
pub fn stat_link(path: &Path) -> io::Result<Stat> {
    Ok(Stat(rustix::fs::lstat(path)?))
}

/// Fails with the system's reason if this process cannot add or remove names in `directory`.
pub fn check_writable(directory: impl AsFd) -> io::Result<()> {
    Ok(rustix::fs::accessat(directory, ".", Access::WRITE_OK, AtFlags::EACCESS)?)
}

/// Whether another file system, or a bind mount, is attached at `name`. Only Linux can tell.
#[cfg_attr(not(target_os = "linux"), allow(unused_variables))]
pub fn is_mount_point(parent: impl AsFd, name: &OsStr) -> bool {
    #[cfg(target_os = "linux")]
    return rustix::fs::statx(parent, name, AtFlags::SYMLINK_NOFOLLOW, rustix::fs::StatxFlags::empty())
        .is_ok_and(|about| about.stx_attributes.contains(rustix::fs::StatxAttributes::MOUNT_ROOT));
    #[cfg(not(target_os = "linux"))]
    false
}

/// Whether every change to a directory's files goes through this kernel, and so shows in their times at once.
pub fn is_local(directory: impl AsFd) -> bool {
    let Ok(system) = rustix::fs::fstatfs(directory) else { return false };

    // ext2 to ext4, XFS, Btrfs, tmpfs, overlayfs, F2FS, ZFS and bcachefs.
    #[cfg(target_os = "linux")]
    return [0xEF53, 0x5846_5342, 0x9123_683E, 0x0102_1994, 0x794C_7630, 0xF2F5_2010, 0x2FC1_2FC1, 0xCA45_1A4E]
        .contains(&(system.f_type as u32));
    #[cfg(not(target_os = "linux"))]
    return system.f_fstypename.map(|letter| letter as u8).starts_with(b"apfs\0");
}

/// When a file was made, if its file system keeps that. A rename does not change it, and no program can set it.
/// On Linux an empty name stands for the open file itself.
pub fn birth_time(parent: impl AsFd, name: &OsStr) -> Option<SystemTime> {
    #[cfg(target_os = "linux")]
    let (seconds, nanoseconds) = {
        use rustix::fs::StatxFlags;

        let about =
            rustix::fs::statx(parent, name, AtFlags::SYMLINK_NOFOLLOW | AtFlags::EMPTY_PATH, StatxFlags::BTIME).ok()?;
        let born = (about.stx_mask & StatxFlags::BTIME.bits() != 0).then_some(about.stx_btime)?;
        (born.tv_sec, born.tv_nsec)
    };
    #[cfg(not(target_os = "linux"))]
    let (seconds, nanoseconds) = {
        let Stat(about) = stat(parent, name).ok()??;
        (about.st_birthtime, about.st_birthtime_nsec as u32)
    };
    SystemTime::UNIX_EPOCH.checked_add(Duration::new(seconds.try_into().ok()?, nanoseconds))
}
