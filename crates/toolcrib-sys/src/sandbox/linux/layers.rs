//! Shows a process a stack of layers in place of a directory, with Linux's overlay file system.
//!
//! The process calls [`unshare_mounts`], then [`mount`] and [`bind`], and last [`give_up_mounting`]. An overlay can be
//! mounted only once, so a second process calls [`join_mounts_of`] instead. Both must still have a single thread.

use std::ffi::CString;
use std::fs::File;
use std::io;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use rustix::fs::{CWD, FileType, Mode};
use rustix::mount::{MountFlags, MountPropagationFlags};
use rustix::thread::{CapabilitySet, CapabilitySets, UnshareFlags};

use super::namespaces::{unshare, unshare_as_same_user};
use crate::fs::stat_path;
use crate::user;

/// Gives this process mounts of its own. It stays the same user.
pub fn unshare_mounts() -> io::Result<()> {
    // In a user namespace, root would lose its rights to other users' files.
    if unshare(UnshareFlags::NEWNS).is_err() {
        unshare_as_same_user(UnshareFlags::NEWNS)?;
    }
    // Without this, systemd's shared mounts would carry ours back to every other process.
    Ok(rustix::mount::mount_change("/", MountPropagationFlags::DOWNSTREAM | MountPropagationFlags::REC)?)
}

/// Shares the mounts of another process of this user. It leaves the current directory at `/`.
pub fn join_mounts_of(pid: u32) -> io::Result<()> {
    let users = File::open(format!("/proc/{pid}/ns/user"))?;
    let mounts = File::open(format!("/proc/{pid}/ns/mnt"))?;
    if users.metadata()?.ino() != std::fs::metadata("/proc/self/ns/user")?.ino() {
        rustix::thread::move_into_link_name_space(users.as_fd(), None)?;
    }
    Ok(rustix::thread::move_into_link_name_space(mounts.as_fd(), None)?)
}

/// Drops the capabilities that came with a user namespace, with which the process would pass over a file's mode.
pub fn give_up_mounting() -> io::Result<()> {
    if user::is_root() {
        return Ok(());
    }
    let none = CapabilitySet::empty();
    Ok(rustix::thread::set_capabilities(None, CapabilitySets { effective: none, permitted: none, inheritable: none })?)
}

/// Shows `lower`, whose first is on top, at `at`. What is written there goes to `upper`, and `work` is an empty
/// directory beside it. All must have been opened after [`unshare_mounts`].
pub fn mount(lower: &[File], upper: &File, work: &File, at: &Path) -> io::Result<()> {
    let lower = lower.iter().map(path_of).collect::<Vec<_>>().join(":");
    let options = format!("lowerdir={lower},upperdir={},workdir={},userxattr", path_of(upper), path_of(work));
    let flags = MountFlags::NOSUID | MountFlags::NODEV;
    Ok(rustix::mount::mount("overlay", at, "overlay", flags, Some(&*CString::new(options)?))?)
}

/// Shows the directory `source` at `at` too.
pub fn bind(source: &File, at: &Path) -> io::Result<()> {
    Ok(rustix::mount::mount_bind(path_of(source), at)?)
}

/// A comma or a colon in a real path would be taken for syntax.
fn path_of(open: &File) -> String {
    format!("/proc/self/fd/{}", open.as_raw_fd())
}

/// Makes the entry that hides a name in the layers below.
pub fn make_whiteout(path: &Path) -> io::Result<()> {
    Ok(rustix::fs::mknodat(CWD, path, FileType::CharacterDevice, Mode::empty(), 0)?)
}

/// Whether a directory of an upper layer hides all that the layers below have in it.
pub fn is_opaque(directory: &OwnedFd) -> bool {
    let mut value = [0; 1];
    rustix::fs::fgetxattr(directory, "user.overlay.opaque", &mut value[..]).is_ok() && value == *b"y"
}

/// A process of this user that sees `directory` at the absolute path `at`.
pub fn process_that_sees(directory: &Path, at: &Path) -> Option<u32> {
    let wanted = stat_path(directory).ok()?;
    let relative = at.strip_prefix("/").ok()?;
    let mut all = std::fs::read_dir("/proc").ok()?.flatten().filter_map(|it| it.file_name().to_str()?.parse().ok());
    all.find(|pid: &u32| {
        stat_path(&Path::new(&format!("/proc/{pid}/root")).join(relative)).is_ok_and(|seen| seen.is_same_file(&wanted))
    })
}
