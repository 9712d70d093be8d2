//! Pseudo-terminals, for programs that behave differently on a pipe.

use std::ffi::CStr;
use std::io;
use std::os::fd::{AsFd, OwnedFd};

use rustix::fs::{Mode, OFlags};
use rustix::termios::{LocalModes, Winsize};

pub struct Terminal {
    /// What is written here is typed, and what the program prints is read here.
    pub controller: OwnedFd,
    /// The program's stdin, stdout and stderr.
    pub device: OwnedFd,
}

impl Terminal {
    pub fn open(rows: u16, columns: u16) -> io::Result<Self> {
        let open = |path: &CStr| rustix::fs::open(path, OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC, Mode::empty());

        let controller = open(c"/dev/ptmx")?;
        rustix::pty::grantpt(&controller)?;
        rustix::pty::unlockpt(&controller)?;

        let device = open(&rustix::pty::ptsname(&controller, Vec::new())?)?;
        rustix::termios::tcsetwinsize(&device, Winsize { ws_row: rows, ws_col: columns, ws_xpixel: 0, ws_ypixel: 0 })?;
        Ok(Self { controller, device })
    }
}

/// Whether the program on a terminal takes each key as it is pressed, as a menu or a line editor does while it waits.
pub fn reads_single_keys(controller: impl AsFd) -> bool {
    rustix::termios::tcgetattr(controller).is_ok_and(|settings| !settings.local_modes.contains(LocalModes::ICANON))
}
