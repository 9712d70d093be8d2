//! The user's own terminal, for a process that relays it to another.

use std::io;
use std::os::fd::{AsFd, OwnedFd};

use rustix::termios::{self, LocalModes, OptionalActions, Termios};

/// Has a terminal hand over each key as it is typed, Ctrl-C included. Dropping it restores the terminal.
pub struct RawMode {
    terminal: OwnedFd,
    usual: Termios,
}

impl RawMode {
    pub fn enter(terminal: impl AsFd) -> io::Result<Self> {
        let usual = termios::tcgetattr(&terminal)?;
        let mut raw = usual.clone();
        raw.make_raw();

        let terminal = terminal.as_fd().try_clone_to_owned()?;
        termios::tcsetattr(&terminal, OptionalActions::Now, &raw)?;
        Ok(Self { terminal, usual })
    }
}

impl Drop for RawMode {
    fn drop(&mut self) {
        let _ = termios::tcsetattr(&self.terminal, OptionalActions::Now, &self.usual);
    }
}

/// Gives `to` the modes and the special keys of `from`.
pub fn copy_modes(from: impl AsFd, to: impl AsFd) -> io::Result<()> {
    Ok(termios::tcsetattr(to, OptionalActions::Now, &termios::tcgetattr(from)?)?)
}

/// The program on `to` gets a SIGWINCH if this changes its size.
pub fn copy_size(from: impl AsFd, to: impl AsFd) -> io::Result<()> {
    Ok(termios::tcsetwinsize(to, termios::tcgetwinsize(from)?)?)
}

/// Whether this process may read `terminal` and set its modes without being stopped for it.
pub fn is_in_foreground(terminal: impl AsFd) -> bool {
    termios::tcgetpgrp(terminal).is_ok_and(|group| group == rustix::process::getpgrp())
}

/// Whether a Ctrl-Z on the terminal behind `controller` is meant to stop the process group that `leader` leads.
pub fn would_suspend(controller: impl AsFd, leader: u32) -> bool {
    let sends_signals = termios::tcgetattr(&controller).is_ok_and(|modes| modes.local_modes.contains(LocalModes::ISIG));
    sends_signals && termios::tcgetpgrp(&controller).is_ok_and(|group| group.as_raw_pid().unsigned_abs() == leader)
}
