//! Changes modes, owners and times on behalf of Landlocked code, and only where that code may write.
//!
//! Landlock does not cover these calls, and denying them all breaks copying a file. The supervisor opens the file
//! itself, checks where the open file is and acts on that, so changing the path meanwhile gains nothing.
#![allow(unsafe_code)]

use std::ffi::OsStr;
use std::fs::File;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use rustix::fs::{AtFlags, CWD, Gid, Mode, OFlags, Timespec, Timestamps, Uid};
use rustix::io::{Errno, Result};

pub struct Broker {
    pub listener: OwnedFd,
    /// Free of links.
    pub writable: Vec<PathBuf>,
}

enum Change {
    Mode(u64),
    Owner(u64, u64),
    /// The address of two times, or 0 for now.
    Times(u64),
}

impl Broker {
    /// Answers the call that is waiting.
    pub fn answer(&self) {
        // SAFETY: the structure is plain integers, and the kernel wants it zeroed.
        let mut call: libc::seccomp_notif = unsafe { std::mem::zeroed() };
        // SAFETY: this request fills in a `seccomp_notif`.
        if unsafe { libc::ioctl(self.listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_RECV, &raw mut call) } != 0 {
            return;
        }
        let error = self.carry_out(&call).err().map_or(0, |errno| -errno.raw_os_error());
        let mut reply = libc::seccomp_notif_resp { id: call.id, val: 0, error, flags: 0 };
        // SAFETY: this request reads a `seccomp_notif_resp`.
        unsafe { libc::ioctl(self.listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_SEND, &raw mut reply) };
    }

    fn carry_out(&self, call: &libc::seccomp_notif) -> Result<()> {
        let [a, b, c, d, e, _] = call.data.args;
        #[cfg(target_arch = "x86_64")]
        let here = libc::AT_FDCWD as u64;
        let (directory, path, flags, change) = match libc::c_long::from(call.data.nr) {
            libc::SYS_fchmod => (a, 0, 0, Change::Mode(b)),
            libc::SYS_fchmodat => (a, b, 0, Change::Mode(c)),
            libc::SYS_fchown => (a, 0, 0, Change::Owner(b, c)),
            libc::SYS_fchownat => (a, b, e, Change::Owner(c, d)),
            libc::SYS_utimensat => (a, b, d, Change::Times(c)),
            #[cfg(target_arch = "x86_64")]
            libc::SYS_chmod => (here, a, 0, Change::Mode(b)),
            #[cfg(target_arch = "x86_64")]
            libc::SYS_chown => (here, a, 0, Change::Owner(b, c)),
            #[cfg(target_arch = "x86_64")]
            libc::SYS_lchown => (here, a, libc::AT_SYMLINK_NOFOLLOW as u64, Change::Owner(b, c)),
            _ => return Err(Errno::PERM),
        };
        let caller = Caller(PathBuf::from(format!("/proc/{}", call.pid)));
        let file = caller.open(directory as i32, path, flags as i32)?;
        let link = format!("/proc/self/fd/{}", file.as_raw_fd());
        let place = std::fs::read_link(&link).map_err(|_| Errno::PERM)?;
        if !self.writable.iter().any(|area| place.starts_with(area)) {
            return Err(Errno::PERM);
        }
        match change {
            Change::Mode(mode) => rustix::fs::chmod(&link, Mode::from_bits_truncate(mode as u32)),
            Change::Owner(user, group) => {
                let given = |id: u64| Some(id as u32).filter(|id| *id != u32::MAX);
                let (user, group) = (given(user).map(Uid::from_raw), given(group).map(Gid::from_raw));
                rustix::fs::chownat(&file, "", user, group, AtFlags::EMPTY_PATH)
            }
            Change::Times(address) => rustix::fs::utimensat(CWD, &link, &caller.times(address)?, AtFlags::empty()),
        }
    }
}

/// The calling thread's directory in /proc.
struct Caller(PathBuf);

impl Caller {
    /// Up to `length` bytes of its memory: fewer where the mapping ends.
    fn read(&self, address: u64, length: usize) -> Result<Vec<u8>> {
        let mut bytes = vec![0; length];
        let memory = File::open(self.0.join("mem")).map_err(|_| Errno::PERM)?;
        let count = memory.read_at(&mut bytes, address).map_err(|_| Errno::FAULT)?;
        bytes.truncate(count);
        Ok(bytes)
    }

    /// The file that a descriptor, the address of a path (or 0) and `AT_` flags mean to it.
    fn open(&self, directory: i32, path: u64, flags: i32) -> Result<OwnedFd> {
        let handle = OFlags::PATH | OFlags::CLOEXEC;
        let base = self.0.join(if directory == libc::AT_FDCWD { "cwd".to_owned() } else { format!("fd/{directory}") });
        let base = rustix::fs::open(base, handle, Mode::empty()).map_err(|_| Errno::BADF);
        if path == 0 {
            return base;
        }
        let bytes = self.read(path, libc::PATH_MAX as usize)?;
        let path = Path::new(OsStr::from_bytes(&bytes[..memchr::memchr(0, &bytes).ok_or(Errno::NAMETOOLONG)?]));
        let handle = if flags & libc::AT_SYMLINK_NOFOLLOW == 0 { handle } else { handle | OFlags::NOFOLLOW };
        match path.strip_prefix("/proc/self") {
            _ if path.as_os_str().is_empty() && flags & libc::AT_EMPTY_PATH != 0 => base,
            // The C library names an open file this way.
            Ok(own) => rustix::fs::open(self.0.join(own), handle, Mode::empty()),
            _ if path.is_absolute() => rustix::fs::open(path, handle, Mode::empty()),
            _ => rustix::fs::openat(base?, path, handle, Mode::empty()),
        }
    }

    fn times(&self, address: u64) -> Result<Timestamps> {
        let numbers: [i64; 4] = match address {
            0 => [0, libc::UTIME_NOW, 0, libc::UTIME_NOW],
            _ => {
                let numbers = self.read(address, 32)?.as_chunks().0.iter().copied().map(i64::from_ne_bytes).collect();
                Vec::try_into(numbers).map_err(|_| Errno::FAULT)?
            }
        };
        let time = |at: usize| Timespec { tv_sec: numbers[at], tv_nsec: numbers[at + 1] };
        Ok(Timestamps { last_access: time(0), last_modification: time(2) })
    }
}
