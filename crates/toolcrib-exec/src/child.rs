//! The server's end of one child: its streams, and the socket to its supervisor.
//!
//! The streams go straight to the child, so its output never passes through the supervisor. [`crate::supervisor`]
//! shows what is said on the socket.

use std::fmt::Display;
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::sync::{Arc, Weak};
use std::time::Duration;

use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::UnixStream;
use toolcrib_sys::descriptor::{self, Readiness};
use toolcrib_sys::process::{self, Mark};
use toolcrib_sys::signal;
pub use toolcrib_sys::stream::Stream;
use toolcrib_sys::terminal::Terminal;

use crate::command::Command;
use crate::refusals::Refusals;
use crate::supervisor::{Ending, Report};
use crate::supervisors::{Supervisor, Supervisors};

/// How much of a stream is read at once.
pub const CHUNK_BYTES: usize = 64 << 10;

/// How long a supervisor may take to start its child.
const START_TIMEOUT: Duration = Duration::from_secs(60);

const TERMINAL_ROWS: u16 = 50;
/// Wide, so that line editors do not wrap and redraw what is typed.
const TERMINAL_COLUMNS: u16 = 500;

/// Our ends of the child's streams. On a terminal, all its output comes as `stdout`.
pub struct Streams {
    pub stdin: Stream,
    pub stdout: Option<Stream>,
    pub stderr: Option<Stream>,
}

impl Streams {
    /// Our ends for `command`, and the child's.
    pub fn open(command: &Command) -> io::Result<(Self, [OwnedFd; 3])> {
        if command.terminal { terminal() } else { pipes() }
    }
}

/// A running child. Dropping it closes the socket, at which the supervisor ends the child and its descendants.
pub struct Child {
    pub pid: u32,
    mark: Option<Mark>,
    is_stopped: bool,
    /// `None` once it has gone back among the `idle`.
    supervisor: Option<Supervisor>,
    idle: Weak<Supervisors>,
    reports: Reports,
}

struct Reports {
    reader: BufReader<UnixStream>,
    /// What has come of the next report. It outlasts a wait that is cancelled.
    line: Vec<u8>,
    /// Takes the guard's reports.
    refusals: Refusals,
}

impl Child {
    /// Has a process of the program `supervisor` start `command` in `cwd`.
    pub async fn start(
        idle: &Arc<Supervisors>,
        supervisor: &Path,
        command: &Command,
        [stdin, stdout, stderr]: [OwnedFd; 3],
        cwd: OwnedFd,
    ) -> io::Result<Self> {
        let unusable = |reason: &dyn Display| {
            let program = supervisor.display();
            io::Error::other(format!("its supervisor, {program}, failed ({reason}); check `worker_program`"))
        };

        let (ours, theirs) = std::os::unix::net::UnixStream::pair()?;
        let descriptors = [OwnedFd::from(theirs), stdin, stdout, stderr, cwd];
        let supervisor =
            idle.hand_over(supervisor, &descriptors.each_ref().map(AsFd::as_fd)).map_err(|error| unusable(&error))?;
        drop(descriptors);

        ours.set_nonblocking(true)?;
        let mut socket = UnixStream::from_std(ours)?;
        let mut line = serde_json::to_vec(command)?;
        line.push(b'\n');
        socket.write_all(&line).await.map_err(|error| unusable(&error))?;

        let refusals = command.confinement.as_ref().map(|confinement| confinement.refusals.clone()).unwrap_or_default();
        let mut reports = Reports { reader: BufReader::new(socket), line: Vec::new(), refusals };
        match tokio::time::timeout(START_TIMEOUT, reports.next()).await {
            Ok(Some(Report::Started { pid, mark })) => {
                let idle = Arc::downgrade(idle);
                Ok(Self {
                    pid,
                    mark: mark.map(Mark::new),
                    is_stopped: false,
                    supervisor: Some(supervisor),
                    idle,
                    reports,
                })
            }
            Ok(Some(Report::Failed { errno: Some(errno), .. })) => Err(io::Error::from_raw_os_error(errno)),
            Ok(Some(Report::Failed { reason, .. })) => Err(io::Error::other(reason)),
            _ => Err(unusable(&"it gave no answer")),
        }
    }

    /// Asks for TERM, and soon after KILL, for the child and its descendants.
    pub fn stop(&mut self) {
        self.is_stopped = true;
        let _ = descriptor::write(self.reports.socket(), b"\n");
    }

    /// Whether its supervisor has had nothing to report since the start, and so is still watching it run.
    pub fn is_silent(&self) -> bool {
        descriptor::poll([Some(self.reports.socket().as_fd())], Some(Duration::ZERO)) == [Readiness::Idle]
    }

    /// Waits until nothing of it is left but what is kept. It may be cancelled and called again.
    pub async fn ended(&mut self) -> Ending {
        if let Some(Report::Ended(ending)) = self.reports.next().await {
            if let Some((idle, supervisor)) = self.idle.upgrade().zip(self.supervisor.take_if(|_| ending.is_free)) {
                idle.keep(supervisor);
            }
            return Ending { was_stopped: self.is_stopped, ..ending };
        }
        let Some(supervisor) = &mut self.supervisor else { return Ending::with_status(signal::KILL) };

        // The supervisor was killed, so what it would have ended is ours to end.
        let status = supervisor.process.wait().await.map_or(signal::KILL, ExitStatusExt::into_raw);
        let _ = process::kill_group(self.pid, signal::KILL);
        if let Some(mark) = self.mark {
            process::kill_marked(mark);
        }
        Ending::with_status(status)
    }
}

impl Reports {
    fn socket(&self) -> &UnixStream {
        self.reader.get_ref()
    }

    async fn next(&mut self) -> Option<Report> {
        loop {
            self.reader.read_until(b'\n', &mut self.line).await.ok()?;
            match serde_json::from_slice(&std::mem::take(&mut self.line)).ok()? {
                Report::Guarded(note) => self.refusals.note(note),
                report => return Some(report),
            }
        }
    }
}

/// Our ends of three pipes, and the child's.
fn pipes() -> io::Result<(Streams, [OwnedFd; 3])> {
    let (child_stdin, stdin) = io::pipe()?;
    let (stdout, child_stdout) = io::pipe()?;
    let (stderr, child_stderr) = io::pipe()?;

    let ours = Streams {
        stdin: Stream::for_writing(stdin.into())?,
        stdout: Some(Stream::for_reading(stdout.into())?),
        stderr: Some(Stream::for_reading(stderr.into())?),
    };
    Ok((ours, [child_stdin.into(), child_stdout.into(), child_stderr.into()]))
}

/// Our end of a terminal, and the child's.
fn terminal() -> io::Result<(Streams, [OwnedFd; 3])> {
    let Terminal { controller, device } = Terminal::open(TERMINAL_ROWS, TERMINAL_COLUMNS)?;
    let ours = Streams {
        stdin: Stream::for_writing(controller.try_clone()?)?,
        stdout: Some(Stream::for_reading(controller)?),
        stderr: None,
    };
    Ok((ours, [device.try_clone()?, device.try_clone()?, device]))
}
