//! Makes and enters namespaces, and mounts in them. Only a process with one thread can make or enter one.

use std::ffi::CString;
use std::fs::{self, File};
use std::io;
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::net::UnixDatagram;
use std::path::Path;

use rustix::fs::CWD;
use rustix::io::Errno;
use rustix::mount::{MountFlags, MoveMountFlags, OpenTreeFlags, UnmountFlags};
use rustix::thread::UnshareFlags;

use crate::sandbox::records::{Bind, Namespaces};
use crate::user;

/// Gives this process mounts of its own, and a network with nothing but a loopback. It stays the same user.
pub fn create_namespaces() -> io::Result<()> {
    let user = user::id();
    let group = user::group_id();
    unshare(UnshareFlags::NEWUSER | UnshareFlags::NEWNS | UnshareFlags::NEWNET)?;

    fs::write("/proc/self/setgroups", "deny")?;
    fs::write("/proc/self/uid_map", format!("{user} {user} 1"))?;
    fs::write("/proc/self/gid_map", format!("{group} {group} 1"))?;
    bring_loopback_up()
}

fn unshare(flags: UnshareFlags) -> io::Result<()> {
    // SAFETY: only unsharing the table of descriptors is unsafe, and no caller asks for that.
    Ok(unsafe { rustix::thread::unshare_unsafe(flags) }?)
}

fn bring_loopback_up() -> io::Result<()> {
    let socket = UnixDatagram::unbound()?;
    // SAFETY: a zeroed `ifreq` is valid, and the call reads only that.
    let result = unsafe {
        let mut request: libc::ifreq = std::mem::zeroed();
        request.ifr_name[..2].copy_from_slice(&b"lo".map(|byte| byte as libc::c_char));
        request.ifr_ifru.ifru_flags = libc::IFF_UP as libc::c_short;
        libc::ioctl(socket.as_raw_fd(), libc::SIOCSIFFLAGS as _, &request)
    };
    if result == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}

/// Shows `lower` at `at`, with whatever is written there going to `upper`. `work` is an empty directory beside `upper`.
pub fn overlay(lower: &Path, upper: &Path, work: &Path, at: &Path) -> io::Result<()> {
    // They are named by descriptor, since a comma or a colon in a path would be taken for syntax.
    let directories = [File::open(lower)?, File::open(upper)?, File::open(work)?];
    let [lower, upper, work] = directories.each_ref().map(|open| format!("/proc/self/fd/{}", open.as_raw_fd()));

    // Without `volatile`, unmounting would wait for the whole disk to be synced.
    let options = CString::new(format!("lowerdir={lower},upperdir={upper},workdir={work},userxattr,volatile"))?;
    Ok(rustix::mount::mount("overlay", at, "overlay", MountFlags::NOSUID | MountFlags::NODEV, Some(&*options))?)
}

/// An overlay marks a directory of its upper layer that was deleted and made again, and then hides the lower one's
/// files. This lets them show again.
pub fn clear_opaque_mark(directory: &Path) -> io::Result<()> {
    Ok(rustix::fs::removexattr(directory, "user.overlay.opaque")?)
}

/// Detaches a mount, even one that is in use.
pub fn unmount(at: &Path) -> io::Result<()> {
    Ok(rustix::mount::unmount(at, UnmountFlags::DETACH)?)
}

pub fn enter_namespaces(namespaces: &Namespaces) -> io::Result<()> {
    let kinds: &[&str] = if namespaces.joins_network { &["user", "mnt", "net"] } else { &["user", "mnt"] };
    let handles = kinds.iter().map(|kind| File::open(format!("/proc/{}/ns/{kind}", namespaces.holder)));
    for handle in handles.collect::<io::Result<Vec<_>>>()? {
        rustix::thread::move_into_link_name_space(handle.as_fd(), None)?;
    }

    unshare(UnshareFlags::NEWNS)?;
    for bind in &namespaces.binds {
        mount(bind)?;
    }
    Ok(rustix::process::chdir(&namespaces.directory)?)
}

fn mount(Bind { source, target, read_only }: &Bind) -> io::Result<()> {
    let flags = OpenTreeFlags::OPEN_TREE_CLONE | OpenTreeFlags::OPEN_TREE_CLOEXEC | OpenTreeFlags::AT_RECURSIVE;
    let mounted = rustix::mount::open_tree(CWD, source, flags).and_then(|tree| {
        rustix::mount::move_mount(&tree, "", CWD, target, MoveMountFlags::MOVE_MOUNT_F_EMPTY_PATH).map(|()| tree)
    });
    let tree = match mounted {
        // What has just been deleted needs no protection.
        Err(Errno::NOENT) if *read_only => return Ok(()),
        mounted => mounted?,
    };

    if *read_only {
        // A remount must repeat the flags that the host has set.
        let host_flags = MountFlags::from_bits_retain(rustix::fs::fstatvfs(&tree)?.f_flag.bits() as u32);
        let flags = MountFlags::BIND | MountFlags::RDONLY | MountFlags::NOSUID | MountFlags::NODEV;
        let path = format!("/proc/self/fd/{}", tree.as_raw_fd());
        rustix::mount::mount_remount(path, flags | (host_flags & MountFlags::NOEXEC), "")?;
    }
    Ok(())
}
