//! Makes, renames and removes names in a directory, and sets a file's mode and owner.

use std::ffi::OsStr;
use std::fs::{File, Permissions};
use std::io;
use std::os::fd::AsFd;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use rustix::fs::{AtFlags, Gid, Mode, OFlags, RenameFlags, Uid, XattrFlags};
use rustix::io::Errno;

use super::stat::stat;

#[allow(clippy::unnecessary_cast, reason = "mode_t is narrower on macOS")]
fn mode(bits: u32) -> Mode {
    Mode::from_raw_mode(bits as rustix::fs::RawMode)
}

/// Makes a file and opens it for reading and writing. It fails if the name is taken. The umask trims `permissions`.
pub fn create_file(parent: impl AsFd, name: &OsStr, permissions: u32) -> io::Result<File> {
    let flags = OFlags::RDWR | OFlags::CREATE | OFlags::EXCL | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    Ok(rustix::fs::openat(parent, name, flags, mode(permissions))?.into())
}

pub fn create_directory(parent: impl AsFd, name: &OsStr, permissions: u32) -> io::Result<()> {
    Ok(rustix::fs::mkdirat(parent, name, mode(permissions))?)
}

pub fn create_symlink(parent: impl AsFd, name: &OsStr, target: &Path) -> io::Result<()> {
    Ok(rustix::fs::symlinkat(target, parent, name)?)
}

/// Gives a file a second name.
pub fn create_hard_link(parent: impl AsFd, name: &OsStr, new_parent: impl AsFd, new_name: &OsStr) -> io::Result<()> {
    Ok(rustix::fs::linkat(parent, name, new_parent, new_name, AtFlags::empty())?)
}

/// Removes anything but a directory.
pub fn remove_file(parent: impl AsFd, name: &OsStr) -> io::Result<()> {
    Ok(rustix::fs::unlinkat(parent, name, AtFlags::empty())?)
}

/// Removes an empty directory.
pub fn remove_directory(parent: impl AsFd, name: &OsStr) -> io::Result<()> {
    Ok(rustix::fs::unlinkat(parent, name, AtFlags::REMOVEDIR)?)
}

/// Removes a directory, even if its owner has taken away its own permissions somewhere inside.
pub fn remove_tree(top: &Path) {
    if std::fs::remove_dir_all(top).is_ok() {
        return;
    }

    let mut pending = vec![top.to_owned()];
    while let Some(directory) = pending.pop() {
        let _ = std::fs::set_permissions(&directory, Permissions::from_mode(0o700));
        let entries = std::fs::read_dir(directory).into_iter().flatten().flatten();
        let subdirectories = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
        pending.extend(subdirectories.map(|entry| entry.path()));
    }
    let _ = std::fs::remove_dir_all(top);
}

/// Renames, replacing whatever has the new name.
pub fn rename(parent: impl AsFd, name: &OsStr, new_parent: impl AsFd, new_name: &OsStr) -> io::Result<()> {
    Ok(rustix::fs::renameat(parent, name, new_parent, new_name)?)
}

/// Renames, and fails if the new name is taken. A file system that cannot do both in one step gets a check first.
pub fn rename_new(parent: impl AsFd, name: &OsStr, new_parent: impl AsFd, new_name: &OsStr) -> io::Result<()> {
    match rustix::fs::renameat_with(&parent, name, &new_parent, new_name, RenameFlags::NOREPLACE) {
        Err(error) if is_unsupported(error) && stat(&new_parent, new_name)?.is_some() => Err(Errno::EXIST.into()),
        Err(error) if is_unsupported(error) => rename(parent, name, new_parent, new_name),
        outcome => Ok(outcome?),
    }
}

/// Swaps two names in one step. A file system that cannot do so gives [`io::ErrorKind::Unsupported`].
pub fn exchange(parent: impl AsFd, one: &OsStr, other: &OsStr) -> io::Result<()> {
    match rustix::fs::renameat_with(&parent, one, &parent, other, RenameFlags::EXCHANGE) {
        Err(error) if is_unsupported(error) => Err(io::ErrorKind::Unsupported.into()),
        outcome => Ok(outcome?),
    }
}

fn is_unsupported(error: Errno) -> bool {
    [Errno::INVAL, Errno::NOSYS, Errno::NOTSUP].contains(&error)
}

pub fn set_permissions(file: impl AsFd, permissions: u32) -> io::Result<()> {
    Ok(rustix::fs::fchmod(file, mode(permissions))?)
}

/// Sets the permissions of something that this process may not be able to open. A link is not followed.
pub fn set_permissions_at(parent: impl AsFd, name: &OsStr, permissions: u32) -> io::Result<()> {
    // Before version 6.6, Linux has no such call. A handle that only names the file can be changed through /proc.
    #[cfg(target_os = "linux")]
    {
        use std::os::fd::AsRawFd;

        let handle =
            rustix::fs::openat(parent, name, OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC, Mode::empty())?;
        if super::stat_open(&handle)?.kind() == toolcrib_core::files::Kind::Link {
            return Err(Errno::LOOP.into());
        }
        Ok(rustix::fs::chmod(format!("/proc/self/fd/{}", handle.as_raw_fd()), mode(permissions))?)
    }
    #[cfg(not(target_os = "linux"))]
    Ok(rustix::fs::chmodat(parent, name, mode(permissions), AtFlags::SYMLINK_NOFOLLOW)?)
}

pub fn set_owner(file: impl AsFd, (user, group): (u32, u32)) -> io::Result<()> {
    Ok(rustix::fs::fchown(file, Some(Uid::from_raw(user)), Some(Gid::from_raw(group)))?)
}

/// Copies the extended attributes, which carry ACLs and security labels. Those that cannot be copied are passed over.
pub fn copy_attributes(from: &File, to: &File) {
    let mut names = [0; 4096];
    let length = rustix::fs::flistxattr(from, &mut names[..]).unwrap_or(0);
    for name in names[..length].split(|byte| *byte == 0).filter(|name| !name.is_empty()) {
        let mut value = vec![0; 64 << 10];
        if let Ok(length) = rustix::fs::fgetxattr(from, name, &mut value[..]) {
            let _ = rustix::fs::fsetxattr(to, name, &value[..length], XattrFlags::empty());
        }
    }
}
