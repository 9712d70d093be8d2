//! Passes open descriptors over a Unix socket.
#![allow(unsafe_code)]

use std::io;
use std::os::fd::{AsRawFd, BorrowedFd, FromRawFd, OwnedFd, RawFd};
use std::os::unix::net::UnixStream;

/// Lends `act` a message of one byte with room for exactly `count` descriptors, and where they go.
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
        (0..count).for_each(|index| slots.add(index).write(-1));
        (message, slots)
    };
    act(&mut message, slots)
}

pub fn send(socket: &UnixStream, descriptors: &[BorrowedFd]) -> io::Result<()> {
    // SAFETY: there is a slot for each descriptor, and the message's buffers outlive the call.
    let sent = with_message(descriptors.len(), |message, slots| unsafe {
        descriptors.iter().enumerate().for_each(|(index, open)| slots.add(index).write(open.as_raw_fd()));
        libc::sendmsg(socket.as_raw_fd(), message, 0)
    });
    if sent == 1 { Ok(()) } else { Err(io::Error::last_os_error()) }
}

/// Outside Linux the descriptors are inheritable for a moment, so there it is only for a process with one thread.
pub fn receive<const N: usize>(socket: &UnixStream) -> io::Result<[OwnedFd; N]> {
    // SAFETY: the buffers outlive the call, and a slot that is no longer -1 holds a new descriptor that nobody owns.
    let received: Vec<OwnedFd> = with_message(N, |message, slots| unsafe {
        #[cfg(target_os = "linux")]
        let flags = libc::MSG_CMSG_CLOEXEC;
        #[cfg(not(target_os = "linux"))]
        let flags = 0;
        // On a socket with a timeout a signal ends the wait, and the message would be left for the next caller.
        while libc::recvmsg(socket.as_raw_fd(), message, flags) < 0
            && io::Error::last_os_error().kind() == io::ErrorKind::Interrupted
        {}
        let numbers = (0..N).map(|index| slots.add(index).read());
        numbers.filter(|number| *number >= 0).map(|number| OwnedFd::from_raw_fd(number)).collect()
    });
    received.iter().try_for_each(|open| rustix::io::fcntl_setfd(open, rustix::io::FdFlags::CLOEXEC))?;
    received.try_into().map_err(|_| io::Error::other("the descriptors did not arrive"))
}
