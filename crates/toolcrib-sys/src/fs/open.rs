//! Opens and lists what is beneath a directory handle.

use std::ffi::{CStr, OsStr, OsString};
use std::fs::File;
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use rustix::fs::{FileType, Mode, OFlags};
use toolcrib_core::files::Kind;

use super::stat::{Stat, kind_of, stat, stat_open};
#[cfg(target_os = "linux")]
use crate::platform::is_linux;

const DIRECTORY: OFlags = OFlags::DIRECTORY.union(OFlags::NOFOLLOW).union(OFlags::CLOEXEC);

/// Opens the directory that a path leads to, through any links. This is how a caller gets its first handle.
pub fn open_directory_by_path(path: &Path) -> io::Result<OwnedFd> {
    Ok(rustix::fs::open(path, OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty())?)
}

/// Opens a subdirectory only in order to reach what is beneath it. On Linux that needs no read permission.
pub fn enter(parent: impl AsFd, name: &OsStr) -> io::Result<OwnedFd> {
    #[cfg(target_os = "linux")]
    let flags = if is_linux() { DIRECTORY | OFlags::PATH } else { DIRECTORY };
    #[cfg(not(target_os = "linux"))]
    let flags = DIRECTORY;
    Ok(rustix::fs::openat(parent, name, flags, Mode::empty())?)
}

/// Opens the directory at `relative` for listing. It fails if any name on the way is a link.
pub fn open_directory(base: impl AsFd, relative: &Path) -> io::Result<OwnedFd> {
    #[cfg(target_os = "linux")]
    if is_linux() && !relative.as_os_str().is_empty() {
        use rustix::fs::ResolveFlags;
        use rustix::io::Errno;

        let beneath = ResolveFlags::BENEATH | ResolveFlags::NO_SYMLINKS;
        match rustix::fs::openat2(&base, relative, DIRECTORY, Mode::empty(), beneath) {
            // Old kernels and some container profiles lack the call, and it takes no path over 4096 bytes.
            Err(Errno::NOSYS | Errno::PERM | Errno::AGAIN | Errno::NAMETOOLONG) => {}
            opened => return Ok(opened?),
        }
    }

    let mut current = enter(base, OsStr::new("."))?;
    for name in relative {
        current = enter(&current, name)?;
    }
    Ok(rustix::fs::openat(current, ".", DIRECTORY, Mode::empty())?)
}

/// Opens a regular file for reading. If a FIFO or a device has taken its place, it fails without blocking.
pub fn open_file(parent: impl AsFd, name: &OsStr) -> io::Result<(File, Stat)> {
    let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
    let file = rustix::fs::openat(parent, name, flags, Mode::empty())?;
    let stat = stat_open(&file)?;
    match stat.kind() {
        Kind::File => Ok((file.into(), stat)),
        _ => Err(io::Error::other("it is no longer a regular file")),
    }
}

pub fn read_link(parent: impl AsFd, name: &OsStr) -> io::Result<PathBuf> {
    Ok(OsStr::from_bytes(rustix::fs::readlinkat(parent, name, Vec::new())?.as_bytes()).into())
}

/// The names and kinds in a directory that was opened for listing, in no order.
pub fn list(directory: &OwnedFd) -> io::Result<Vec<(OsString, Kind)>> {
    let mut entries = Vec::new();
    read_directory(directory, |name, kind, _| entries.push((name.to_owned(), kind)))?;
    Ok(entries)
}

/// Calls `visit` with the name, the kind and the inode of each entry.
fn read_directory(directory: &OwnedFd, mut visit: impl FnMut(&OsStr, Kind, u64)) -> io::Result<()> {
    let mut add = |name: &CStr, file_type: FileType, inode: u64| {
        let name = OsStr::from_bytes(name.to_bytes());
        let kind = match file_type {
            _ if name == "." || name == ".." => None,
            FileType::Unknown => stat(directory, name).ok().flatten().as_ref().map(Stat::kind),
            known => Some(kind_of(known)),
        };
        if let Some(kind) = kind {
            visit(name, kind, inode);
        }
    };

    // Reading into our own buffer spares the second descriptor and the allocations of the portable way.
    #[cfg(target_os = "linux")]
    if is_linux() {
        let mut buffer = [std::mem::MaybeUninit::uninit(); 32 << 10];
        let mut reader = rustix::fs::RawDir::new(directory, &mut buffer);
        while let Some(entry) = reader.next() {
            let entry = entry?;
            add(entry.file_name(), entry.file_type(), entry.ino());
        }
        return Ok(());
    }

    for entry in rustix::fs::Dir::read_from(directory)? {
        let entry = entry?;
        add(entry.file_name(), entry.file_type(), entry.ino());
    }
    Ok(())
}

/// One name in a directory, with what a listing says of it at no further cost.
pub struct DirectoryEntry {
    pub name: OsString,
    pub kind: Kind,
    pub inode: u64,
}

/// As [`list`], with each entry's inode.
pub fn list_with_inodes(directory: &OwnedFd) -> io::Result<Vec<DirectoryEntry>> {
    let mut entries = Vec::new();
    read_directory(directory, |name, kind, inode| entries.push(DirectoryEntry { name: name.to_owned(), kind, inode }))?;
    Ok(entries)
}

/// A short path for a name in an open directory. The path of a Unix socket may have only about 100 bytes. It needs Linux.
pub fn short_path(directory: impl AsFd, name: &str) -> PathBuf {
    use std::os::fd::AsRawFd;

    format!("/proc/self/fd/{}/{name}", directory.as_fd().as_raw_fd()).into()
}
