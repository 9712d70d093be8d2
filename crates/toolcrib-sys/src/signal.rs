//! Signals: their numbers and names, and a way to wait for them together with descriptors.
//!
//! A signal is an `i32`, as in [`std::os::unix::process::ExitStatusExt`]. To send one, see [`crate::process`].

use std::io::{self, PipeReader, Read};
use std::os::fd::{AsFd, BorrowedFd, IntoRawFd};
use std::sync::atomic::{AtomicI32, Ordering};

pub const CONT: i32 = libc::SIGCONT;
pub const HUP: i32 = libc::SIGHUP;
pub const INT: i32 = libc::SIGINT;
pub const KILL: i32 = libc::SIGKILL;
pub const STOP: i32 = libc::SIGSTOP;
pub const TERM: i32 = libc::SIGTERM;
/// Sent at the limit on processor time.
pub const XCPU: i32 = libc::SIGXCPU;
/// Sent at the limit on a file's size.
pub const XFSZ: i32 = libc::SIGXFSZ;

/// `SIGTERM` and the like for the signals that commonly end a process, and `signal 34` for the others.
pub fn name(signal: i32) -> String {
    macro_rules! named {
        ($($name:ident)*) => {
            match signal {
                $(libc::$name => stringify!($name).to_owned(),)*
                _ => format!("signal {signal}"),
            }
        };
    }
    named!(SIGHUP SIGINT SIGQUIT SIGILL SIGTRAP SIGABRT SIGBUS SIGFPE SIGKILL SIGSEGV SIGPIPE SIGALRM SIGTERM SIGXFSZ SIGSYS)
}

/// Makes this process ignore TERM. Programs that it starts afterwards would ignore it too.
pub fn ignore_termination() {
    // SAFETY: no handler is installed, so no code runs in a signal's context.
    unsafe { libc::signal(libc::SIGTERM, libc::SIG_IGN) };
}

/// A descriptor that becomes readable when a child ends, or when this process is asked to stop.
pub struct Signals(PipeReader);

static WRITE_END: AtomicI32 = AtomicI32::new(-1);

extern "C" fn write_to_pipe(signal: libc::c_int) {
    // SAFETY: the descriptor is stored before the handler is installed, and is never closed.
    let end = unsafe { BorrowedFd::borrow_raw(WRITE_END.load(Ordering::Relaxed)) };
    let _ = rustix::io::write(end, &[signal as u8]);
}

impl Signals {
    /// Takes over CHLD, TERM, INT, HUP and QUIT for the rest of this process's life.
    pub fn catch() -> io::Result<Self> {
        let (reader, writer) = io::pipe()?;
        rustix::io::ioctl_fionbio(&reader, true)?;
        rustix::io::ioctl_fionbio(&writer, true)?;
        WRITE_END.store(writer.into_raw_fd(), Ordering::Relaxed);

        for signal in [libc::SIGCHLD, libc::SIGTERM, libc::SIGINT, libc::SIGHUP, libc::SIGQUIT] {
            // SAFETY: the handler only writes to a pipe, which is safe in a signal handler.
            unsafe { libc::signal(signal, write_to_pipe as extern "C" fn(libc::c_int) as libc::sighandler_t) };
        }

        // Whoever started this process may have blocked these signals.
        // SAFETY: `sigemptyset` makes the set valid before it is used.
        unsafe {
            let mut none = std::mem::zeroed();
            libc::sigemptyset(&mut none);
            libc::sigprocmask(libc::SIG_SETMASK, &none, std::ptr::null_mut());
        }
        Ok(Self(reader))
    }

    /// Takes the signals that have arrived, without waiting, and says whether one asked this process to stop.
    pub fn take_stop_request(&mut self) -> bool {
        let mut received = [0; 64];
        let count = self.0.read(&mut received).unwrap_or(0);
        received[..count].iter().any(|signal| i32::from(*signal) != libc::SIGCHLD)
    }
}

impl AsFd for Signals {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}
