//! What a background thread needs: a low priority, and a sleep that another thread or a descriptor can end.

use std::io::{self, PipeReader, PipeWriter};
use std::os::fd::BorrowedFd;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec};

/// Lets every other thread go first. It does nothing on macOS, where the call would lower the whole process.
pub fn lower_thread_priority() {
    #[cfg(target_os = "linux")]
    let _ = rustix::process::nice(19);
}

/// Wakes a sleeping thread. A wake-up that comes while the thread is busy ends its next sleep at once.
pub struct Wakeup {
    reader: PipeReader,
    writer: PipeWriter,
}

impl Wakeup {
    pub fn new() -> io::Result<Self> {
        let (reader, writer) = io::pipe()?;
        rustix::io::ioctl_fionbio(&reader, true)?;
        rustix::io::ioctl_fionbio(&writer, true)?;
        Ok(Self { reader, writer })
    }

    pub fn wake(&self) {
        // If the pipe is full, the thread will wake anyway.
        let _ = rustix::io::write(&self.writer, &[0]);
    }

    /// Sleeps until [`Wakeup::wake`] is called, `other` is readable, or `timeout` has passed. It may end sooner.
    pub fn sleep(&self, other: Option<BorrowedFd>, timeout: Option<Duration>) {
        let mut awaited = vec![PollFd::new(&self.reader, PollFlags::IN)];
        awaited.extend(other.map(|other| PollFd::from_borrowed_fd(other, PollFlags::IN)));
        let timeout = timeout.and_then(|timeout| Timespec::try_from(timeout).ok());

        let _ = rustix::event::poll(&mut awaited, timeout.as_ref());
        let _ = rustix::io::read(&self.reader, &mut [0; 4096]);
    }
}
