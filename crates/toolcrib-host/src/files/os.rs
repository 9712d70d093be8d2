//! Small helpers over directory handles. None of them follows a link.

use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use rustix::fs::{AtFlags, FileType, Mode, OFlags, Stat};
use rustix::io::Errno;
use toolcrib_core::files::Kind;
use toolcrib_core::{Error, ErrorCode};

#[cfg(target_os = "linux")]
use crate::platform::is_linux;

const DIRECTORY: OFlags = OFlags::DIRECTORY.union(OFlags::NOFOLLOW).union(OFlags::CLOEXEC);

/// A handle that only serves to reach what is beneath it, and so needs no read permission.
pub(super) fn enter(parent: impl AsFd, name: &OsStr) -> io::Result<OwnedFd> {
    #[cfg(target_os = "linux")]
    let flags = if is_linux() { DIRECTORY | OFlags::PATH } else { DIRECTORY };
    #[cfg(not(target_os = "linux"))]
    let flags = DIRECTORY;
    Ok(rustix::fs::openat(parent, name, flags, Mode::empty())?)
}

/// Opens for listing the directory at `relative`, a path of plain names that must hold no link.
pub(super) fn open_directory(base: impl AsFd, relative: &Path) -> io::Result<OwnedFd> {
    #[cfg(target_os = "linux")]
    if is_linux() && !relative.as_os_str().is_empty() {
        use rustix::fs::ResolveFlags;
        match rustix::fs::openat2(
            &base,
            relative,
            DIRECTORY,
            Mode::empty(),
            ResolveFlags::BENEATH | ResolveFlags::NO_SYMLINKS,
        ) {
            // Old kernels and some container profiles lack the call.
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

/// Opens a regular file for reading. Whatever else has taken its place is refused without blocking.
pub(super) fn open_file(parent: impl AsFd, name: &OsStr) -> io::Result<(File, Stat)> {
    let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
    let file = rustix::fs::openat(parent, name, flags, Mode::empty())?;
    let stat = rustix::fs::fstat(&file)?;
    match kind(&stat) {
        Kind::File => Ok((file.into(), stat)),
        _ => Err(io::Error::other("it is no longer a regular file")),
    }
}

/// `None` if nothing has that name.
pub(super) fn stat(parent: impl AsFd, name: &OsStr) -> io::Result<Option<Stat>> {
    match rustix::fs::statat(parent, name, AtFlags::SYMLINK_NOFOLLOW) {
        Err(Errno::NOENT) => Ok(None),
        found => Ok(Some(found?)),
    }
}

pub(super) fn read_link(parent: impl AsFd, name: &OsStr) -> io::Result<std::path::PathBuf> {
    Ok(OsStr::from_bytes(rustix::fs::readlinkat(parent, name, Vec::new())?.as_bytes()).into())
}

/// The names and kinds in a directory that was opened for listing, in no order.
pub(super) fn list(directory: &OwnedFd) -> io::Result<Vec<(std::ffi::OsString, Kind)>> {
    let mut entries = Vec::new();
    let mut add = |name: &std::ffi::CStr, file_type: FileType| {
        let name = OsStr::from_bytes(name.to_bytes());
        let kind = match file_type {
            _ if name == "." || name == ".." => None,
            FileType::Unknown => stat(directory, name).ok().flatten().as_ref().map(kind),
            known => Some(kind_of_type(known)),
        };
        entries.extend(kind.map(|kind| (name.to_owned(), kind)));
    };
    #[cfg(target_os = "linux")]
    if is_linux() {
        let mut buffer = [std::mem::MaybeUninit::uninit(); 32 << 10];
        let mut reader = rustix::fs::RawDir::new(directory, &mut buffer);
        while let Some(entry) = reader.next() {
            let entry = entry?;
            add(entry.file_name(), entry.file_type());
        }
        return Ok(entries);
    }
    for entry in rustix::fs::Dir::read_from(directory)? {
        let entry = entry?;
        add(entry.file_name(), entry.file_type());
    }
    Ok(entries)
}

pub(super) fn kind(stat: &Stat) -> Kind {
    kind_of_type(FileType::from_raw_mode(stat.st_mode))
}

fn kind_of_type(file_type: FileType) -> Kind {
    match file_type {
        FileType::RegularFile => Kind::File,
        FileType::Directory => Kind::Directory,
        FileType::Symlink => Kind::Link,
        _ => Kind::Special,
    }
}

#[allow(clippy::useless_conversion, reason = "mode_t is narrower on macOS")]
pub(super) fn permissions(stat: &Stat) -> u32 {
    u32::from(stat.st_mode) & 0o7777
}

pub(super) fn size(stat: &Stat) -> u64 {
    stat.st_size.try_into().unwrap_or(0)
}

pub(super) fn same_file(a: &Stat, b: &Stat) -> bool {
    a.st_dev == b.st_dev && a.st_ino == b.st_ino
}

/// Differs after any ordinary write to the file, or its replacement.
pub(super) fn stamp(stat: &Stat) -> String {
    format!("{}-{}-{}.{}", stat.st_ino, stat.st_size, stat.st_mtime, stat.st_mtime_nsec)
}

/// An operating system's failure on `path`, in the tools' vocabulary.
pub(super) fn failure(path: &str, error: impl Into<io::Error>) -> Error {
    let error = match error.into().downcast::<Error>() {
        Ok(explained) => return explained,
        Err(error) => error,
    };
    match Errno::from_io_error(&error) {
        Some(Errno::NOENT) => ErrorCode::NotFound.with(format!("{path} does not exist")),
        Some(Errno::LOOP | Errno::NOTDIR) => {
            ErrorCode::PathDenied.with(format!("{path} changed while it was being opened; try again"))
        }
        Some(Errno::NAMETOOLONG) => ErrorCode::BadPath.with(format!("{path}: the name is too long; use a shorter one")),
        Some(Errno::NOSPC | Errno::DQUOT) => {
            ErrorCode::IoError.with(format!("{path}: the disk is full; free some space"))
        }
        Some(Errno::ROFS) => ErrorCode::IoError
            .with(format!("{path}: the file system is read-only; the operator must mount it writable")),
        Some(Errno::ACCESS | Errno::PERM) => ErrorCode::IoError
            .with(format!("{path}: {error}; its owner has to change its permissions, or its directory's")),
        _ => ErrorCode::IoError.with(format!("{path}: {error}")),
    }
}

/// Whether every change to a directory's files goes through this kernel, and shows in their times at once.
pub(super) fn is_local(directory: impl AsFd) -> bool {
    let Ok(system) = rustix::fs::fstatfs(directory) else { return false };
    // ext2 to ext4, XFS, Btrfs, tmpfs, overlayfs, F2FS, ZFS and bcachefs.
    #[cfg(target_os = "linux")]
    return [0xEF53, 0x5846_5342, 0x9123_683E, 0x0102_1994, 0x794C_7630, 0xF2F5_2010, 0x2FC1_2FC1, 0xCA45_1A4E]
        .contains(&(system.f_type as u32));
    #[cfg(not(target_os = "linux"))]
    return system.f_fstypename.map(|letter| letter as u8).starts_with(b"apfs\0");
}
