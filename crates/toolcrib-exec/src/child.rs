//! The server's end of one child: its streams, and the socket to its supervisor.
//!
//! The streams go straight to the child, so its output never passes through the supervisor. [`crate::supervisor`]
//! shows what is said on the socket.

use std::fmt::Display;
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::time::Duration;

use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines};
use tokio::net::UnixStream;
use toolcrib_sys::process::{self, Mark};
pub use toolcrib_sys::stream::Stream;
use toolcrib_sys::terminal::Terminal;
use toolcrib_sys::{descriptor, signal};

use crate::command::Command;
use crate::helper::{self, SUPERVISOR_MARKER};
use crate::supervisor::{Ending, Report};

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

/// A running child. Dropping it closes the socket, at which the supervisor ends the child and its descendants.
pub struct Child {
    pub pid: u32,
    mark: Option<Mark>,
    supervisor: tokio::process::Child,
    reports: Lines<BufReader<UnixStream>>,
}

impl Child {
    /// Starts `supervisor`, and has it start `command` in `cwd`.
    pub async fn start(supervisor: &Path, command: &Command, cwd: OwnedFd) -> io::Result<(Self, Streams)> {
        let unusable = |reason: &dyn Display| {
            let program = supervisor.display();
            io::Error::other(format!("its supervisor, {program}, failed ({reason}); check `worker_program`"))
        };

        let (streams, [stdin, stdout, stderr]) = if command.terminal { terminal()? } else { pipes()? };
        let (ours, theirs) = std::os::unix::net::UnixStream::pair()?;
        descriptor::send(&ours, &[stdin.as_fd(), stdout.as_fd(), stderr.as_fd(), cwd.as_fd()])?;
        let supervisor =
            helper::command(supervisor, SUPERVISOR_MARKER, theirs).spawn().map_err(|error| unusable(&error))?;

        ours.set_nonblocking(true)?;
        let mut socket = UnixStream::from_std(ours)?;
        let mut line = serde_json::to_vec(command)?;
        line.push(b'\n');
        socket.write_all(&line).await.map_err(|error| unusable(&error))?;

        let mut reports = BufReader::new(socket).lines();
        match tokio::time::timeout(START_TIMEOUT, next_report(&mut reports)).await {
            Ok(Some(Report::Started { pid, mark })) => {
                Ok((Self { pid, mark: mark.map(Mark::new), supervisor, reports }, streams))
            }
            Ok(Some(Report::Failed { errno: Some(errno), .. })) => Err(io::Error::from_raw_os_error(errno)),
            Ok(Some(Report::Failed { reason, .. })) => Err(io::Error::other(reason)),
            _ => Err(unusable(&"it gave no answer")),
        }
    }

    /// Asks for TERM, and soon after KILL, for the child and its descendants.
    pub fn stop(&mut self) {
        let _ = descriptor::write(self.reports.get_ref().get_ref(), b"\n");
    }

    /// Waits until nothing of it is left but what is kept. It may be cancelled and called again.
    pub async fn ended(&mut self) -> Ending {
        if let Some(Report::Ended(ending)) = next_report(&mut self.reports).await {
            // The supervisor is on its way out, and the runtime reaps it if this is too early.
            let _ = self.supervisor.try_wait();
            return ending;
        }

        // The supervisor was killed, so what it would have ended is ours to end.
        let status = self.supervisor.wait().await.map_or(signal::KILL, ExitStatusExt::into_raw);
        let _ = process::kill_group(self.pid, signal::KILL);
        if let Some(mark) = self.mark {
            process::kill_marked(mark);
        }
        Ending::with_status(status)
    }
}

async fn next_report(reports: &mut Lines<BufReader<UnixStream>>) -> Option<Report> {
    serde_json::from_str(&reports.next_line().await.ok()??).ok()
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
