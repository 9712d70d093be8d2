//! Gets a child into another process namespace without losing sight of what it starts.
//!
//! Entering such a namespace moves only the caller's later children. An orphan there is also never handed to a process
//! outside. So two processes stand between the parent and the program:
//!
//! ```text
//! parent ── relay ──┬── reaper ── program ── …
//!           outside │ inside
//! ```
//!
//! The *reaper* adopts the program's orphans, and lives as long as any of them does. The *relay* ends when the program
//! does, with its status, so to the parent it is the program. Neither takes a signal that can be blocked. Both keep their
//! capabilities, which is what stops the program from tracing them.

use std::io::{self, Read, Write};
use std::os::fd::{AsRawFd, FromRawFd};

use rustix::io::Errno;
use rustix::process::{DumpableBehavior, WaitOptions};

/// Returns only in the process that is to become the program. Call it in a child, between `fork` and `exec`.
pub fn fork_into_namespace() -> io::Result<()> {
    let (from_reaper, to_relay) = io::pipe()?;
    set_blocked_signals(true);

    if fork()? != 0 {
        run_relay(keep_only(from_reaper.as_raw_fd()));
    }
    rustix::process::set_child_subreaper(Some(rustix::process::getpid()))?;
    let program = fork()?;
    if program != 0 {
        run_reaper(program, keep_only(to_relay.as_raw_fd()));
    }

    set_blocked_signals(false);
    Ok(())
}

fn run_relay(mut from_reaper: std::fs::File) -> ! {
    let mut report = [0; 5];
    let status = match from_reaper.read_exact(&mut report) {
        Ok(()) => i32::from_ne_bytes([report[0], report[1], report[2], report[3]]),
        Err(_) => libc::SIGKILL,
    };
    // A reaper that is about to end must not look like something that the program left running.
    let has_orphans = report[4] == 1;
    if !has_orphans {
        let _ = rustix::process::wait(WaitOptions::empty());
    }

    if libc::WIFSIGNALED(status) {
        let _ = rustix::process::set_dumpable_behavior(DumpableBehavior::NotDumpable);
        set_blocked_signals(false);
        // SAFETY: no handler is installed, and the signal ends this process.
        unsafe {
            libc::signal(libc::WTERMSIG(status), libc::SIG_DFL);
            libc::kill(libc::getpid(), libc::WTERMSIG(status));
        }
    }
    exit(libc::WEXITSTATUS(status))
}

fn run_reaper(program: i32, mut to_relay: std::fs::File) -> ! {
    loop {
        match rustix::process::wait(WaitOptions::empty()) {
            Ok(Some((pid, status))) if pid.as_raw_pid() == program => {
                while let Ok(Some(_)) = rustix::process::wait(WaitOptions::NOHANG) {}
                let has_orphans = rustix::process::wait(WaitOptions::NOHANG).is_ok();
                let _ = to_relay.write_all(&[&status.as_raw().to_ne_bytes()[..], &[has_orphans.into()]].concat());
            }
            Ok(_) | Err(Errno::INTR) => {}
            Err(_) => exit(0),
        }
    }
}

fn fork() -> io::Result<i32> {
    // SAFETY: this process was itself just forked, so it has one thread.
    let pid = unsafe { libc::fork() };
    if pid < 0 { Err(io::Error::last_os_error()) } else { Ok(pid) }
}

fn exit(code: i32) -> ! {
    // SAFETY: it ends the process, and runs none of the parent's handlers.
    unsafe { libc::_exit(code) }
}

/// Closes every other descriptor, so that the program's pipes close when the program closes them.
fn keep_only(descriptor: i32) -> std::fs::File {
    // SAFETY: the caller never returns, so nothing that owned one of the closed descriptors is used again.
    unsafe {
        libc::dup2(descriptor, 0);
        libc::syscall(libc::SYS_close_range, 1, u32::MAX, 0);
        std::fs::File::from_raw_fd(0)
    }
}

fn set_blocked_signals(blocks_all: bool) {
    // SAFETY: the set is made valid before it is used.
    unsafe {
        let mut signals = std::mem::zeroed();
        if blocks_all {
            libc::sigfillset(&mut signals)
        } else {
            libc::sigemptyset(&mut signals)
        };
        libc::sigprocmask(libc::SIG_SETMASK, &signals, std::ptr::null_mut());
    }
}
