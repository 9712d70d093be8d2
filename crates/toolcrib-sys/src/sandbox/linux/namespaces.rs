//! Makes and enters namespaces, and mounts in them. Only a process with one thread can make or enter one.

use std::ffi::CString;
use std::fs::{self, File};
use std::io;
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::net::UnixDatagram;
use std::path::Path;

use rustix::mount::{MountFlags, UnmountFlags};
use rustix::thread::UnshareFlags;

use crate::sandbox::records::{Bind, Namespaces};
use crate::user;

/// Gives this process mounts of its own, and a network with nothing but a loopback. It stays the same user.
pub fn create_namespaces() -> io::Result<()> {
    unshare_as_same_user(UnshareFlags::NEWNS | UnshareFlags::NEWNET)?;
    bring_loopback_up()
}

/// Makes these namespaces in a new user namespace, in which the process has every capability.
pub(super) fn unshare_as_same_user(flags: UnshareFlags) -> io::Result<()> {
    let user = user::id();
    let group = user::group_id();
    unshare(UnshareFlags::NEWUSER | flags)?;

    fs::write("/proc/self/setgroups", "deny")?;
    fs::write("/proc/self/uid_map", format!("{user} {user} 1"))?;
    fs::write("/proc/self/gid_map", format!("{group} {group} 1"))
}

pub(super) fn unshare(flags: UnshareFlags) -> io::Result<()> {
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
    let open = |pid: u32, kind: &str| File::open(format!("/proc/{pid}/ns/{kind}"));
    let holder = namespaces.holder;

    // All are opened first, since the sandbox has another `/proc`.
    let mut handles = vec![open(holder, "user")?];
    if namespaces.joins_network {
        handles.push(open(holder, "net")?);
    }
    match namespaces.sandbox {
        None => handles.push(open(holder, "mnt")?),
        // Its user namespace comes last, since the rights to enter the others come from the one around it.
        Some(first) => {
            for kind in ["mnt", "ipc", "uts", "pid", "user"] {
                handles.push(open(first, kind)?);
            }
        }
    }
    for handle in handles {
        rustix::thread::move_into_link_name_space(handle.as_fd(), None)?;
    }

    if !namespaces.binds.is_empty() {
        unshare(UnshareFlags::NEWNS)?;
    }
    for Bind { source, target } in &namespaces.binds {
        rustix::mount::mount_bind_recursive(source, target)?;
    }
    Ok(rustix::process::chdir(&namespaces.directory)?)
}
