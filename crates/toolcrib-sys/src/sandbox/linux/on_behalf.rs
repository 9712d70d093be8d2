//! Makes a stopped call in its caller's place.
//!
//! Each function takes the caller's own flags and modes, and fails as the call would have. A name is one entry of a
//! directory that is held open, and a link there is never followed, so the call reaches the file that was checked.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Write};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, OwnedFd};
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::time::Duration;

use rustix::fs::{AtFlags, CWD, FileType, Gid, MemfdFlags, Mode, OFlags, RenameFlags, Timespec, Timestamps, Uid};
use rustix::fs::{XattrFlags, chmod, chownat, removexattr, setxattr, utimensat};
use rustix::pipe::SpliceFlags;
use rustix::thread::{CapabilitySet, CapabilitySets};

use crate::descriptor::{Readiness, poll};
use crate::sandbox::records::AttributeChange;

/// The path by which a call reaches the very file that a handle names.
fn path_to(handle: &impl AsFd) -> String {
    format!("/proc/self/fd/{}", handle.as_fd().as_raw_fd())
}

/// A terminal that is opened for another process must not become this one's controlling terminal.
fn open_flags(flags: u32) -> OFlags {
    OFlags::from_bits_retain(flags) | OFlags::CLOEXEC | OFlags::NOCTTY
}

pub fn open(directory: impl AsFd, name: &OsStr, flags: u32, mode: u32) -> io::Result<OwnedFd> {
    Ok(rustix::fs::openat(directory, name, open_flags(flags) | OFlags::NOFOLLOW, Mode::from_bits_truncate(mode))?)
}

/// Opens the file that `handle` names.
pub fn reopen(handle: impl AsFd, flags: u32, mode: u32) -> io::Result<OwnedFd> {
    Ok(rustix::fs::open(path_to(&handle), open_flags(flags) - OFlags::NOFOLLOW, Mode::from_bits_truncate(mode))?)
}

/// Makes a FIFO, a socket's file or an empty file, as the kind in `mode` says.
pub fn create_node(directory: impl AsFd, name: &OsStr, mode: u32) -> io::Result<()> {
    let kind = if mode & libc::S_IFMT == 0 { FileType::RegularFile } else { FileType::from_raw_mode(mode) };
    if matches!(kind, FileType::CharacterDevice | FileType::BlockDevice) {
        return Err(rustix::io::Errno::PERM.into());
    }
    Ok(rustix::fs::mknodat(directory, name, kind, Mode::from_bits_truncate(mode), 0)?)
}

/// Gives the file that `handle` names a further name.
pub fn link(handle: impl AsFd, directory: impl AsFd, name: &OsStr) -> io::Result<()> {
    Ok(rustix::fs::linkat(CWD, path_to(&handle), directory, name, AtFlags::SYMLINK_FOLLOW)?)
}

pub fn rename(from: (BorrowedFd, &OsStr), to: (BorrowedFd, &OsStr), flags: u32) -> io::Result<()> {
    Ok(rustix::fs::renameat_with(from.0, from.1, to.0, to.1, RenameFlags::from_bits_retain(flags))?)
}

pub fn change_attribute(handle: BorrowedFd, change: &AttributeChange) -> io::Result<()> {
    let path = path_to(&handle);
    match change {
        AttributeChange::Mode(mode) => chmod(path, Mode::from_bits_truncate(*mode))?,
        &AttributeChange::Owner { user, group } => {
            let user = (user != u32::MAX).then(|| Uid::from_raw(user));
            let group = (group != u32::MAX).then(|| Gid::from_raw(group));
            chownat(handle, "", user, group, AtFlags::EMPTY_PATH)?;
        }
        AttributeChange::Times(times) => {
            let times = times.unwrap_or([0, libc::UTIME_NOW, 0, libc::UTIME_NOW]);
            let time = |at: usize| Timespec { tv_sec: times[at], tv_nsec: times[at + 1] };
            utimensat(CWD, path, &Timestamps { last_access: time(0), last_modification: time(2) }, AtFlags::empty())?;
        }
        AttributeChange::Extended { name, value: Some(value), flags } => {
            setxattr(path, name, value, XattrFlags::from_bits_retain(*flags))?;
        }
        AttributeChange::Extended { name, value: None, .. } => removexattr(path, name)?,
    }
    Ok(())
}

/// Runs `act` under another umask. The whole process shares it, so no other thread may make a file meanwhile.
pub fn with_umask<T>(umask: u32, act: impl FnOnce() -> T) -> T {
    let own = rustix::process::umask(Mode::from_bits_truncate(umask));
    let result = act();
    rustix::process::umask(own);
    result
}

/// Puts this thread's capabilities out of effect until it is dropped, so that root has only a file owner's rights.
pub struct Unprivileged(Option<CapabilitySets>);

impl Unprivileged {
    pub fn begin() -> io::Result<Self> {
        let held = Some(rustix::thread::capabilities(None)?).filter(|held| !held.effective.is_empty());
        let unprivileged = Self(held);
        unprivileged.lower()?;
        Ok(unprivileged)
    }

    /// Runs `act` with the capabilities back in effect.
    pub fn except_for<T>(&self, act: impl FnOnce() -> io::Result<T>) -> io::Result<T> {
        self.raise()?;
        let result = act();
        self.lower().and(result)
    }

    fn lower(&self) -> io::Result<()> {
        let Some(held) = self.0 else { return Ok(()) };
        Ok(rustix::thread::set_capabilities(None, CapabilitySets { effective: CapabilitySet::empty(), ..held })?)
    }

    fn raise(&self) -> io::Result<()> {
        Ok(self.0.map_or(Ok(()), |held| rustix::thread::set_capabilities(None, held))?)
    }
}

impl Drop for Unprivileged {
    fn drop(&mut self) {
        let _ = self.raise();
    }
}

/// A file that is in no directory. `/proc` shows it as `/memfd:NAME (deleted)`.
pub fn file_in_memory(name: &str, content: &[u8]) -> io::Result<File> {
    let mut file = File::from(rustix::fs::memfd_create(name, MemfdFlags::CLOEXEC)?);
    file.write_all(content)?;
    Ok(file)
}

/// What `fstat` gives for a file, as the kernel lays it out, but with another size.
pub fn stat_with_size(handle: impl AsFd, size: u64) -> io::Result<Vec<u8>> {
    let mut stat = rustix::fs::fstat(handle)?;
    stat.st_size = size as _;
    stat.st_blocks = size.div_ceil(512) as _;
    // SAFETY: the structure is plain integers with no gaps between them, and the kernel has filled all of it.
    Ok(unsafe { std::slice::from_raw_parts((&raw const stat).cast::<u8>(), size_of_val(&stat)) }.to_vec())
}

/// Writes to another thread's memory. `is_still_there` is asked once that is open, since an id can pass to another.
pub fn write_memory(
    thread_id: u32,
    address: u64,
    bytes: &[u8],
    is_still_there: impl FnOnce() -> io::Result<()>,
) -> io::Result<()> {
    let memory = File::options().write(true).open(format!("/proc/{thread_id}/mem"))?;
    is_still_there()?;
    memory.write_all_at(bytes, address)
}

/// Whether a FIFO that was opened for reading without waiting has a writer, or has had one. It takes no data.
pub fn has_had_writer(reader: impl AsFd) -> bool {
    if poll([Some(reader.as_fd())], Some(Duration::ZERO)) != [Readiness::Idle] {
        return true;
    }
    // Copying from an empty FIFO gives 0 if it has no writer, and would wait if it has one.
    io::pipe().is_ok_and(|(_unread, sink)| rustix::pipe::tee(&reader, &sink, 1, SpliceFlags::NONBLOCK) != Ok(0))
}

pub fn make_blocking(file: impl AsFd) -> io::Result<()> {
    Ok(rustix::io::ioctl_fionbio(file, false)?)
}

/// The path of the terminal whose controlling end this is.
pub fn terminal_of(controller: impl AsFd) -> io::Result<PathBuf> {
    Ok(rustix::pty::ptsname(controller, Vec::new())?.to_string_lossy().into_owned().into())
}

fn checked(result: libc::c_int) -> io::Result<libc::c_int> {
    if result < 0 { Err(io::Error::last_os_error()) } else { Ok(result) }
}

pub fn socket(family: u32, kind: u32, protocol: u32) -> io::Result<OwnedFd> {
    // SAFETY: the call takes only numbers, and returns a new descriptor.
    unsafe {
        let socket = libc::socket(family as i32, kind as i32 | libc::SOCK_CLOEXEC, protocol as i32);
        Ok(OwnedFd::from_raw_fd(checked(socket)?))
    }
}

/// Has a socket send and receive on the loopback alone, whatever it is bound to. Undoing this takes a capability.
pub fn keep_to_loopback(socket: impl AsFd) -> io::Result<()> {
    let socket = socket.as_fd().as_raw_fd();
    // SAFETY: the kernel reads the name, which is as long as is said.
    checked(unsafe { libc::setsockopt(socket, libc::SOL_SOCKET, libc::SO_BINDTODEVICE, c"lo".as_ptr().cast(), 3) })
        .map(drop)
}

/// `address` is a `sockaddr` of any family, as in the two functions below.
pub fn connect(socket: impl AsFd, address: &[u8]) -> io::Result<()> {
    // SAFETY: the kernel copies the address, which is as long as is said.
    checked(unsafe { libc::connect(socket.as_fd().as_raw_fd(), address.as_ptr().cast(), address.len() as _) }).map(drop)
}

pub fn bind(socket: impl AsFd, address: &[u8]) -> io::Result<()> {
    // SAFETY: as in `connect`.
    checked(unsafe { libc::bind(socket.as_fd().as_raw_fd(), address.as_ptr().cast(), address.len() as _) }).map(drop)
}

/// Connects to the Unix socket whose file `handle` names.
pub fn connect_to_file(socket: impl AsFd, handle: impl AsFd) -> io::Result<()> {
    connect(socket, &[&(libc::AF_UNIX as u16).to_ne_bytes(), path_to(&handle).as_bytes()].concat())
}
