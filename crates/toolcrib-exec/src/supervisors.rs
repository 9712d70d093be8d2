//! Starts supervisors, and keeps those that have finished a command for the next one.
//!
//! Starting this program again takes longer than all else that a short command needs. A supervisor serves one command at
//! a time, and ends when the socket that it was started with is closed.

use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use parking_lot::Mutex;
use toolcrib_core::Session;
use toolcrib_sys::descriptor::{self, Readiness};

use crate::helper::{self, SUPERVISOR_MARKER};

/// A git tool runs two programs at once.
const MAX_IDLE: usize = 2;

/// The server's end of one supervisor.
pub struct Supervisor {
    pub process: tokio::process::Child,
    program: PathBuf,
    control: UnixStream,
}

/// A session's idle supervisors.
#[derive(Default)]
pub struct Supervisors {
    idle: Mutex<Vec<Supervisor>>,
    closes_with_session: OnceLock<()>,
}

impl Supervisors {
    pub fn of(session: &Session) -> Arc<Self> {
        let supervisors = session.state::<Self>();
        supervisors.closes_with_session.get_or_init(|| {
            let supervisors = supervisors.clone();
            session.on_close(async move { supervisors.idle.lock().clear() });
        });
        supervisors
    }

    /// Gives a command's descriptors to a supervisor that runs `program`.
    pub fn hand_over(&self, program: &Path, descriptors: &[BorrowedFd]) -> io::Result<Supervisor> {
        let idle =
            std::iter::from_fn(|| self.idle.lock().pop()).find(|idle| idle.program == program && idle.is_there());
        if let Some(supervisor) = idle.filter(|idle| descriptor::send(&idle.control, descriptors).is_ok()) {
            return Ok(supervisor);
        }

        let (control, theirs) = UnixStream::pair()?;
        descriptor::send(&control, descriptors)?;
        let process = helper::command(program, SUPERVISOR_MARKER, theirs).spawn()?;
        Ok(Supervisor { process, program: program.to_owned(), control })
    }

    pub fn keep(&self, supervisor: Supervisor) {
        let mut idle = self.idle.lock();
        if idle.len() < MAX_IDLE {
            idle.push(supervisor);
        }
    }
}

impl Supervisor {
    fn is_there(&self) -> bool {
        descriptor::poll([Some(self.control.as_fd())], Some(Duration::ZERO)) == [Readiness::Idle]
    }
}
