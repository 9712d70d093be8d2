//! Turns signals into bytes on a pipe, so that one `poll` waits for everything.
#![allow(unsafe_code)]

use std::io::{self, PipeReader};
use std::os::fd::IntoRawFd;
use std::sync::atomic::{AtomicI32, Ordering};

static WRITE_END: AtomicI32 = AtomicI32::new(-1);

extern "C" fn forward(signal: libc::c_int) {
    // SAFETY: the descriptor is never closed once it has been stored.
    let end = unsafe { std::os::fd::BorrowedFd::borrow_raw(WRITE_END.load(Ordering::Relaxed)) };
    let _ = rustix::io::write(end, &[signal as u8]);
}

/// A pipe that gets the number of each signal that means a child has ended or that we should stop.
pub fn watch() -> io::Result<PipeReader> {
    let (reader, writer) = io::pipe()?;
    rustix::io::ioctl_fionbio(&reader, true)?;
    rustix::io::ioctl_fionbio(&writer, true)?;
    WRITE_END.store(writer.into_raw_fd(), Ordering::Relaxed);
    for signal in [libc::SIGCHLD, libc::SIGTERM, libc::SIGINT, libc::SIGHUP, libc::SIGQUIT] {
        // SAFETY: the handler only writes to a pipe, which is safe in a signal handler.
        unsafe { libc::signal(signal, forward as extern "C" fn(libc::c_int) as libc::sighandler_t) };
    }
    // SAFETY: an empty set is a valid mask. Whoever started the server may have blocked these signals.
    unsafe {
        let mut none = std::mem::zeroed();
        libc::sigemptyset(&mut none);
        libc::sigprocmask(libc::SIG_SETMASK, &none, std::ptr::null_mut());
    }
    Ok(reader)
}
