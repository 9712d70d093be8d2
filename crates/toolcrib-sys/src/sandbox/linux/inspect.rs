//! Looks at what a stopped call refers to.
//!
//! Files are held by *handles*: `O_PATH` descriptors, which name a file without opening it. Taking one needs no
//! permission on the file, and neither blocks on a FIFO nor wakes a device.

use std::fs::File;
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::FileExt;
use std::path::Path;

use rustix::fs::{Mode, OFlags, ResolveFlags};
use rustix::io::Errno;
use rustix::process::{Pid, PidfdFlags, PidfdGetfdFlags};

use crate::sandbox::records::Follow;

/// Fills `buffer` from another thread's memory. It fails with `EFAULT` unless all of that is mapped.
pub fn read_memory(thread_id: u32, address: u64, buffer: &mut [u8]) -> io::Result<()> {
    let local = libc::iovec { iov_base: buffer.as_mut_ptr().cast(), iov_len: buffer.len() };
    let remote = libc::iovec { iov_base: address as *mut libc::c_void, iov_len: buffer.len() };
    // SAFETY: the kernel writes only to `buffer`, and reads `address` in the other process.
    let count = unsafe { libc::process_vm_readv(thread_id as i32, &raw const local, 1, &raw const remote, 1, 0) };
    if usize::try_from(count) == Ok(buffer.len()) {
        return Ok(());
    }

    // Some container profiles deny that call, and allow the file.
    if count < 0 && matches!(Errno::from_io_error(&io::Error::last_os_error()), Some(Errno::PERM | Errno::NOSYS)) {
        let memory = File::open(format!("/proc/{thread_id}/mem"))?;
        return memory.read_exact_at(buffer, address).map_err(|_| Errno::FAULT.into());
    }
    Err(Errno::FAULT.into())
}

/// A copy of one of another process's descriptors. It works where `/proc/PID/fd` is closed to this user.
pub fn copy_descriptor(pid: u32, number: i32) -> io::Result<OwnedFd> {
    let process = rustix::process::pidfd_open(Pid::from_raw(pid as i32).ok_or(Errno::SRCH)?, PidfdFlags::empty())?;
    Ok(rustix::process::pidfd_getfd(process, number, PidfdGetfdFlags::empty())?)
}

fn handle_flags(follow: Follow) -> OFlags {
    match follow {
        Follow::Yes => OFlags::PATH | OFlags::CLOEXEC,
        Follow::No => OFlags::PATH | OFlags::CLOEXEC | OFlags::NOFOLLOW,
    }
}

pub fn open_handle(directory: impl AsFd, path: &Path, follow: Follow) -> io::Result<OwnedFd> {
    Ok(rustix::fs::openat(directory, path, handle_flags(follow), Mode::empty())?)
}

/// As [`open_handle`], with `root` standing for `/`. It fails with `ELOOP` where a link would have to be followed.
pub fn open_handle_without_links(root: impl AsFd, path: &Path, follow: Follow) -> io::Result<OwnedFd> {
    let resolve = ResolveFlags::IN_ROOT | ResolveFlags::NO_SYMLINKS;
    Ok(rustix::fs::openat2(root, path, handle_flags(follow), Mode::empty(), resolve)?)
}

/// Whether the file is in a `/proc`, where a link may lead to an open file and not to the path that it shows.
pub fn is_in_proc(handle: impl AsFd) -> io::Result<bool> {
    Ok(rustix::fs::fstatfs(handle)?.f_type as u32 == libc::PROC_SUPER_MAGIC as u32)
}
