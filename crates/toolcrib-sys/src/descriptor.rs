//! Open descriptors: passing them to another process, waiting on several, and choosing which a child inherits.

use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, OwnedFd, RawFd};
use std::os::unix::net::UnixStream;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec};
use rustix::io::FdFlags;

/// What [`poll`] found for one descriptor.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Readiness {
    Idle,
    Readable,
    /// Nothing is left to read, and nothing more will come.
    Closed,
}

/// Waits until a descriptor is ready, a signal arrives or `timeout` has passed. A `None` is always idle.
pub fn poll<const N: usize>(descriptors: [Option<BorrowedFd>; N], timeout: Option<Duration>) -> [Readiness; N] {
    let mut found = poll_all(&descriptors.into_iter().flatten().collect::<Vec<_>>(), timeout).into_iter();
    descriptors.map(|open| open.and_then(|_| found.next()).unwrap_or(Readiness::Idle))
}

/// As [`poll`], for any number of descriptors.
pub fn poll_all(descriptors: &[BorrowedFd], timeout: Option<Duration>) -> Vec<Readiness> {
    let mut watched: Vec<PollFd> = descriptors.iter().map(|open| PollFd::new(open, PollFlags::IN)).collect();
    let timeout = timeout.and_then(|timeout| Timespec::try_from(timeout).ok());
    let _ = rustix::event::poll(&mut watched, timeout.as_ref());

    let readiness = |events: PollFlags| match events {
        _ if events.contains(PollFlags::IN) => Readiness::Readable,
        _ if events.is_empty() => Readiness::Idle,
        _ => Readiness::Closed,
    };
    watched.iter().map(PollFd::revents).map(readiness).collect()
}

/// Writes with one system call. Unlike tokio's `try_write`, it does not wait for the runtime to have seen `to` ready.
pub fn write(to: impl AsFd, bytes: &[u8]) -> io::Result<usize> {
    Ok(rustix::io::write(to, bytes)?)
}

/// Lets the programs that this process starts inherit `open`, under the number that is returned.
pub fn make_inheritable(open: impl AsFd) -> io::Result<RawFd> {
    rustix::io::fcntl_setfd(&open, FdFlags::empty())?;
    Ok(open.as_fd().as_raw_fd())
}

/// Keeps every open descriptor but stdin, stdout and stderr from the programs that this process starts.
pub fn make_all_uninheritable() {
    for entry in std::fs::read_dir("/dev/fd").into_iter().flatten().flatten() {
        if let Some(Ok(number @ 3..)) = entry.file_name().to_str().map(str::parse::<RawFd>) {
            // SAFETY: this only sets a flag, and fails harmlessly on a descriptor that has been closed.
            unsafe { libc::fcntl(number, libc::F_SETFD, libc::FD_CLOEXEC) };
        }
    }
}

/// Returns this process's stdout, and sends whatever is printed from now on to stderr.
pub fn take_stdout() -> io::Result<OwnedFd> {
    let stdout = io::stdout().as_fd().try_clone_to_owned()?;
    rustix::stdio::dup2_stdout(io::stderr())?;
    Ok(stdout)
}

/// Sends up to eight descriptors, with one zero byte to carry them.
pub fn send(socket: &UnixStream, descriptors: &[BorrowedFd]) -> io::Result<()> {
    // SAFETY: there is a slot for each descriptor, and the message's buffers outlive the call.
    let sent = with_message(descriptors.len(), |message, slots| unsafe {
        for (index, open) in descriptors.iter().enumerate() {
            slots.add(index).write(open.as_raw_fd());
        }
        libc::sendmsg(socket.as_raw_fd(), message, 0)
    });
    if sent == 1 { Ok(()) } else { Err(io::Error::last_os_error()) }
}

/// Receives what [`send`] sent. It reads one byte, and fails if that byte came without exactly `N` descriptors.
///
/// Outside Linux the descriptors are inheritable for a moment, so there it is only for a process with one thread.
pub fn receive<const N: usize>(socket: &UnixStream) -> io::Result<[OwnedFd; N]> {
    #[cfg(target_os = "linux")]
    let flags = libc::MSG_CMSG_CLOEXEC;
    #[cfg(not(target_os = "linux"))]
    let flags = 0;

    // SAFETY: the buffers outlive the call, and a slot that is no longer -1 holds a new descriptor that nobody owns.
    let received: Vec<OwnedFd> = with_message(N, |message, slots| unsafe {
        // On a socket with a timeout a signal ends the wait, and the message would be left for the next caller.
        while libc::recvmsg(socket.as_raw_fd(), message, flags) < 0
            && io::Error::last_os_error().kind() == io::ErrorKind::Interrupted
        {}
        let numbers = (0..N).map(|index| slots.add(index).read());
        numbers.filter(|number| *number >= 0).map(|number| OwnedFd::from_raw_fd(number)).collect()
    });

    for open in &received {
        rustix::io::fcntl_setfd(open, FdFlags::CLOEXEC)?;
    }
    received.try_into().map_err(|_| io::Error::other("the descriptors did not arrive"))
}

/// Lends `act` a message of one byte with room for exactly `count` descriptors, and a pointer to their slots.
fn with_message<T>(count: usize, act: impl FnOnce(&mut libc::msghdr, *mut RawFd) -> T) -> T {
    assert!(count <= 8, "the control buffer holds eight descriptors");
    let mut byte = 0u8;
    let mut data = libc::iovec { iov_base: (&raw mut byte).cast(), iov_len: 1 };
    let mut control = [0u64; 8];
    let length = (count * size_of::<RawFd>()) as u32;

    // SAFETY: a zeroed msghdr is valid, and `control` is aligned and big enough for one header and its descriptors.
    let (mut message, slots) = unsafe {
        let mut message: libc::msghdr = std::mem::zeroed();
        message.msg_iov = &raw mut data;
        message.msg_iovlen = 1;
        message.msg_control = control.as_mut_ptr().cast();
        message.msg_controllen = libc::CMSG_SPACE(length) as _;

        let header = libc::CMSG_FIRSTHDR(&message);
        (*header).cmsg_level = libc::SOL_SOCKET;
        (*header).cmsg_type = libc::SCM_RIGHTS;
        (*header).cmsg_len = libc::CMSG_LEN(length) as _;

        let slots = libc::CMSG_DATA(header).cast::<RawFd>();
        for index in 0..count {
            slots.add(index).write(-1);
        }
        (message, slots)
    };
    act(&mut message, slots)
}
