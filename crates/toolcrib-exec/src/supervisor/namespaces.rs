//! Makes and enters the namespaces that a session's sandboxes share. Only a process with one thread can do either.
#![allow(unsafe_code)]

use std::ffi::CString;
use std::fs::{self, File};
use std::io;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::path::Path;

use rustix::fs::{CWD, Mode, OFlags};
use rustix::io::Errno;
use rustix::mount::{MountFlags, MoveMountFlags, OpenTreeFlags};
use rustix::thread::UnshareFlags;

use crate::plan::{Bind, Entry};

fn unshare(flags: UnshareFlags) -> io::Result<()> {
    // SAFETY: only unsharing the table of descriptors is unsafe, and no caller asks for that.
    Ok(unsafe { rustix::thread::unshare_unsafe(flags) }?)
}

/// Gives this process mounts of its own, and a network with nothing but a loopback. It stays the same user.
pub fn create() -> io::Result<()> {
    let (user, group) = (rustix::process::geteuid().as_raw(), rustix::process::getegid().as_raw());
    unshare(UnshareFlags::NEWUSER | UnshareFlags::NEWNS | UnshareFlags::NEWNET)?;
    fs::write("/proc/self/setgroups", "deny")?;
    fs::write("/proc/self/uid_map", format!("{user} {user} 1"))?;
    fs::write("/proc/self/gid_map", format!("{group} {group} 1"))?;
    let socket = std::os::unix::net::UnixDatagram::unbound()?;
    // SAFETY: a zeroed ifreq is valid, and the call reads only that.
    let failed = unsafe {
        let mut request: libc::ifreq = std::mem::zeroed();
        request.ifr_name[..2].copy_from_slice(&b"lo".map(|byte| byte as libc::c_char));
        request.ifr_ifru.ifru_flags = libc::IFF_UP as libc::c_short;
        libc::ioctl(socket.as_raw_fd(), libc::SIOCSIFFLAGS as _, &request) != 0
    };
    if failed { Err(io::Error::last_os_error()) } else { Ok(()) }
}

/// Shows `lower` at `at`, with whatever is written there going to `layer`.
pub fn overlay(lower: &Path, layer: &Path, at: &Path) -> io::Result<()> {
    // By descriptor, since a comma or a colon in a path would be taken for syntax.
    let open = [File::open(lower)?, File::open(layer.join("upper"))?, File::open(layer.join("work"))?];
    let [lower, upper, work] = open.each_ref().map(|directory| format!("/proc/self/fd/{}", directory.as_raw_fd()));
    // Without `volatile`, the session's end would wait for the whole disk to be synced.
    let options = CString::new(format!("lowerdir={lower},upperdir={upper},workdir={work},userxattr,volatile"))?;
    Ok(rustix::mount::mount("overlay", at, "overlay", MountFlags::NOSUID | MountFlags::NODEV, Some(&*options))?)
}

/// Joins the keeper, makes the entry's mounts, and returns the working directory as it is there.
pub fn enter(entry: &Entry) -> io::Result<OwnedFd> {
    let kinds = ["user", "mnt", "net"].into_iter().take(if entry.private_network { 3 } else { 2 });
    let namespaces = kinds.map(|kind| File::open(format!("/proc/{}/ns/{kind}", entry.keeper)));
    for namespace in namespaces.collect::<io::Result<Vec<_>>>()? {
        rustix::thread::move_into_link_name_space(namespace.as_fd(), None)?;
    }
    unshare(UnshareFlags::NEWNS)?;
    entry.binds.iter().try_for_each(bind)?;
    Ok(rustix::fs::open(&entry.cwd, OFlags::PATH | OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty())?)
}

fn bind(Bind { source, target, read_only }: &Bind) -> io::Result<()> {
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
        let has = rustix::fs::fstatvfs(&tree)?.f_flag.bits();
        let kept = MountFlags::from_bits_retain(has as u32) & MountFlags::NOEXEC;
        let flags = MountFlags::BIND | MountFlags::RDONLY | MountFlags::NOSUID | MountFlags::NODEV | kept;
        rustix::mount::mount_remount(format!("/proc/self/fd/{}", tree.as_raw_fd()), flags, "")?;
    }
    Ok(())
}
