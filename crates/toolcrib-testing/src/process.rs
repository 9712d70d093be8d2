//! Other processes: running one to its end, and signalling one that a test started.

use std::process::{Child, Command};

use toolcrib_sys::signal;

/// A finished program.
#[derive(Debug)]
pub struct Ran {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Ran {
    pub fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Self { code: output.status.code(), stdout: text(&output.stdout), stderr: text(&output.stderr) }
    }

    /// Its stdout, given that it exited 0.
    #[track_caller]
    pub fn ok(self) -> String {
        assert_eq!(self.code, Some(0), "{self:#?}");
        self.stdout
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Signal {
    Continue,
    Hangup,
    Interrupt,
    Kill,
    Stop,
    Terminate,
}

impl Signal {
    fn number(self) -> i32 {
        match self {
            Self::Continue => signal::CONT,
            Self::Hangup => signal::HUP,
            Self::Interrupt => signal::INT,
            Self::Kill => signal::KILL,
            Self::Stop => signal::STOP,
            Self::Terminate => signal::TERM,
        }
    }
}

/// The id of one process. It is never zero or negative, which would name a group.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Pid(std::num::NonZeroU32);

impl Pid {
    pub fn of(child: &Child) -> Self {
        Self(child.id().try_into().unwrap())
    }

    /// From the text of a pid file, or what `echo $$` printed.
    pub fn parse(text: &str) -> Option<Self> {
        text.trim().parse().ok().map(Self)
    }

    /// Whether the signal could be sent.
    pub fn try_signal(self, signal: Signal) -> bool {
        toolcrib_sys::process::kill(self.0.get(), signal.number()).is_ok()
    }

    #[track_caller]
    pub fn signal(self, signal: Signal) {
        assert!(self.try_signal(signal), "cannot send {signal:?} to {self:?}");
    }

    pub fn is_gone(self) -> bool {
        Ran::of(Command::new("/bin/sh").args(["-c", &format!("kill -0 {}", self.0)])).code != Some(0)
    }
}

pub fn is_root() -> bool {
    Ran::of(Command::new("id").arg("-u")).ok().trim() == "0"
}
