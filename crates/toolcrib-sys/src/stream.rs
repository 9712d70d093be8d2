//! One end of a pipe or of a terminal, read and written on tokio's runtime.

use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;

/// How many buffers [`Stream::drain`] reads at most. It matters only if a writer is still at work.
const MAX_DRAINED_BUFFERS: usize = 1024;

pub struct Stream(AsyncFd<OwnedFd>);

impl AsFd for Stream {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.get_ref().as_fd()
    }
}

impl Stream {
    pub fn for_reading(end: OwnedFd) -> io::Result<Self> {
        Self::new(end, Interest::READABLE)
    }

    pub fn for_writing(end: OwnedFd) -> io::Result<Self> {
        Self::new(end, Interest::WRITABLE)
    }

    fn new(end: OwnedFd, interest: Interest) -> io::Result<Self> {
        rustix::io::ioctl_fionbio(&end, true)?;
        // SAFETY: an `OwnedFd` stays open, and the same, for as long as the `AsyncFd` owns it.
        let registered = unsafe { AsyncFd::register_with_interest(end, interest) };
        Ok(Self(registered?))
    }

    /// Reads from `stream`, which becomes `None` at its end. From then on this never returns, which suits a
    /// `select!` loop that goes on with other streams.
    pub async fn read<'a>(stream: &mut Option<Self>, buffer: &'a mut [u8]) -> &'a [u8] {
        let Some(Self(end)) = stream else { return std::future::pending().await };

        // A program that prints without pause must not starve timers and other tasks.
        tokio::task::coop::consume_budget().await;
        let read = end.async_io(Interest::READABLE, |end| Ok(rustix::io::read(end, &mut *buffer)?)).await;

        // A terminal signals its end with an error.
        let length = read.unwrap_or(0);
        if length == 0 {
            *stream = None;
        }
        &buffer[..length]
    }

    /// Hands `sink` what can be read without waiting.
    pub fn drain(stream: &Option<Self>, buffer: &mut [u8], mut sink: impl FnMut(&[u8])) {
        let Some(Self(end)) = stream else { return };
        for _ in 0..MAX_DRAINED_BUFFERS {
            let Ok(length @ 1..) = rustix::io::read(end, &mut *buffer) else { return };
            sink(&buffer[..length]);
        }
    }

    /// Writes all of `bytes`. If it fails or is cancelled, `bytes` is what has not been written.
    pub async fn write_all(&self, bytes: &mut &[u8]) -> io::Result<()> {
        while !bytes.is_empty() {
            let mut ready = self.0.writable().await?;
            match ready.try_io(|end| Ok(rustix::io::write(end, bytes)?)) {
                Ok(written) => *bytes = &bytes[written?..],
                Err(_) if self.is_hung_up() => return Err(io::ErrorKind::BrokenPipe.into()),
                Err(_) => {}
            }
        }
        Ok(())
    }

    /// A full terminal whose other end has closed stays ready for ever without taking a byte.
    fn is_hung_up(&self) -> bool {
        let mut watched = [PollFd::new(&self.0, PollFlags::OUT)];
        poll(&mut watched, Some(&Timespec::default())).is_ok() && watched[0].revents().contains(PollFlags::HUP)
    }
}
