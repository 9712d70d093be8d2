//! The server's end of one child: its streams, and the line to its supervisor.

use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::time::Duration;

use rustix::fs::{Mode, OFlags};
use rustix::io::Errno;
use rustix::process::{Pid, Signal};
use tokio::io::unix::AsyncFd;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Interest, Lines};
use tokio::net::UnixStream;

use crate::helper::{self, SUPERVISOR_MARKER};
use crate::plan::{Ending, Plan, Report};
use crate::supervisor::{self, descriptors};

pub const CHUNK_BYTES: usize = 64 << 10;

/// Our end of a pipe or of a terminal.
pub struct Stream(AsyncFd<OwnedFd>);

impl Stream {
    #[allow(unsafe_code)]
    fn new(end: OwnedFd, interest: Interest) -> io::Result<Self> {
        rustix::io::ioctl_fionbio(&end, true)?;
        // SAFETY: an `OwnedFd` stays open, and the same, for as long as the `AsyncFd` owns it.
        let registered = unsafe { AsyncFd::register_with_interest(end, interest) };
        Ok(Self(registered?))
    }

    /// Reads from `stream`, which becomes `None` at its end. From then on this never returns.
    pub async fn read<'a>(stream: &mut Option<Self>, buffer: &'a mut [u8]) -> &'a [u8] {
        let Some(Self(end)) = stream else { return std::future::pending().await };
        // A program that prints without pause must not starve timers and other calls.
        tokio::task::coop::consume_budget().await;
        let read = end.async_io(Interest::READABLE, |end| Ok(rustix::io::read(end, &mut *buffer)?)).await;
        // A terminal signals its end with an error.
        let length = read.unwrap_or(0);
        if length == 0 {
            *stream = None;
        }
        &buffer[..length]
    }

    /// Takes what is there already. The bound matters only if a writer has got away.
    pub fn drain(stream: &Option<Self>, buffer: &mut [u8], mut sink: impl FnMut(&[u8])) {
        let Some(Self(end)) = stream else { return };
        for _ in 0..1024 {
            let Ok(length @ 1..) = rustix::io::read(end, &mut *buffer) else { return };
            sink(&buffer[..length]);
        }
    }

    /// Writes all of `bytes`, leaving in it what has not been written yet.
    pub async fn write_all(&self, bytes: &mut &[u8]) -> io::Result<()> {
        while !bytes.is_empty() {
            let mut ready = self.0.writable().await?;
            match ready.try_io(|end| Ok(rustix::io::write(end, bytes)?)) {
                Ok(written) => *bytes = &bytes[written?..],
                Err(_) if self.is_hung_up() => return Err(io::ErrorKind::BrokenPipe.into()),
                Err(_) => {}
            }
        }
        Ok(())
    }

    /// A full terminal whose other end has closed stays ready for ever without taking a byte.
    fn is_hung_up(&self) -> bool {
        use rustix::event::{PollFd, PollFlags, Timespec, poll};
        let mut watched = [PollFd::new(&self.0, PollFlags::OUT)];
        poll(&mut watched, Some(&Timespec::default())).is_ok() && watched[0].revents().contains(PollFlags::HUP)
    }
}

pub struct Streams {
    pub stdin: Stream,
    pub stdout: Option<Stream>,
    pub stderr: Option<Stream>,
}

/// A running child. Dropping it ends the child and its descendants.
pub struct Child {
    pub pid: u32,
    /// The supervisor, or without one the child itself.
    process: tokio::process::Child,
    reports: Option<Lines<BufReader<UnixStream>>>,
    /// Without a supervisor: when a child that was asked to stop is killed.
    kill_at: Option<tokio::time::Instant>,
    ended: bool,
}

impl Child {
    pub async fn start(supervisor: Option<&Path>, plan: &Plan, cwd: OwnedFd) -> io::Result<(Self, Streams)> {
        let (ours, theirs) = if plan.terminal { terminal()? } else { pipes()? };
        let child = match supervisor {
            Some(supervisor) => Self::supervised(supervisor, plan, theirs, cwd).await?,
            None => {
                let process =
                    tokio::process::Command::from(supervisor::command(plan, theirs, cwd)).args(&plan.args).spawn()?;
                Self { pid: process.id().unwrap_or_default(), process, reports: None, kill_at: None, ended: false }
            }
        };
        Ok((child, ours))
    }

    async fn supervised(supervisor: &Path, plan: &Plan, stdio: [OwnedFd; 3], cwd: OwnedFd) -> io::Result<Self> {
        let unusable = |reason: &dyn std::fmt::Display| {
            let program = supervisor.display();
            io::Error::other(format!("its supervisor, {program}, failed ({reason}); check `worker_program`"))
        };
        let (ours, theirs) = std::os::unix::net::UnixStream::pair()?;
        descriptors::send(&ours, &[stdio[0].as_fd(), stdio[1].as_fd(), stdio[2].as_fd(), cwd.as_fd()])?;
        let process =
            helper::command(supervisor, SUPERVISOR_MARKER, theirs).spawn().map_err(|error| unusable(&error))?;
        ours.set_nonblocking(true)?;
        let mut line = UnixStream::from_std(ours)?;
        let mut message = serde_json::to_vec(plan)?;
        message.push(b'\n');
        line.write_all(&message).await.map_err(|error| unusable(&error))?;
        let mut reports = BufReader::new(line).lines();
        match tokio::time::timeout(Duration::from_secs(60), next_report(&mut reports)).await {
            Ok(Some(Report::Started { pid })) => {
                Ok(Self { pid, process, reports: Some(reports), kill_at: None, ended: false })
            }
            Ok(Some(Report::Failed { errno: Some(errno), .. })) => Err(io::Error::from_raw_os_error(errno)),
            Ok(Some(Report::Failed { reason, .. })) => Err(io::Error::other(reason)),
            _ => Err(unusable(&"it gave no answer")),
        }
    }

    /// Asks for TERM, and soon after KILL, for the child and its descendants.
    pub fn stop(&mut self) {
        match &mut self.reports {
            Some(reports) => {
                let line = reports.get_ref().get_ref();
                let _ = rustix::io::write(line, b"\n");
            }
            None => {
                self.signal_group(Signal::TERM);
                self.kill_at.get_or_insert(tokio::time::Instant::now() + supervisor::GRACE);
            }
        }
    }

    /// Waits until nothing of it is left but what is kept. It may be cancelled and called again.
    pub async fn ended(&mut self) -> Ending {
        if let Some(reports) = &mut self.reports {
            if let Some(Report::Ended(ending)) = next_report(reports).await {
                self.ended = true;
                // The supervisor is on its way out, and the runtime reaps it if this is too early.
                let _ = self.process.try_wait();
                return ending;
            }
        } else if let Some(deadline) = self.kill_at {
            let _ = tokio::time::timeout_at(deadline, self.process.wait()).await;
            self.signal_group(Signal::KILL);
        }
        let status = self.process.wait().await.map_or(libc::SIGKILL, ExitStatusExt::into_raw);
        self.signal_group(Signal::KILL);
        self.ended = true;
        Ending { status, cap: None, left_others: false, kept_others: false }
    }

    fn signal_group(&self, signal: Signal) {
        if let Some(group) = i32::try_from(self.pid).ok().and_then(Pid::from_raw) {
            let _ = rustix::process::kill_process_group(group, signal);
        }
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        // A supervisor sees its line close and needs no telling.
        if self.reports.is_none() && !self.ended {
            self.signal_group(Signal::KILL);
        }
    }
}

async fn next_report(reports: &mut Lines<BufReader<UnixStream>>) -> Option<Report> {
    serde_json::from_str(&reports.next_line().await.ok()??).ok()
}

fn pipes() -> io::Result<(Streams, [OwnedFd; 3])> {
    let [(their_in, stdin), (stdout, their_out), (stderr, their_err)] = [io::pipe()?, io::pipe()?, io::pipe()?];
    let ours = Streams {
        stdin: Stream::new(stdin.into(), Interest::WRITABLE)?,
        stdout: Some(Stream::new(stdout.into(), Interest::READABLE)?),
        stderr: Some(Stream::new(stderr.into(), Interest::READABLE)?),
    };
    Ok((ours, [their_in.into(), their_out.into(), their_err.into()]))
}

fn terminal() -> io::Result<(Streams, [OwnedFd; 3])> {
    let open = |path: &std::ffi::CStr| -> Result<OwnedFd, Errno> {
        rustix::fs::open(path, OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC, Mode::empty())
    };
    let master = open(c"/dev/ptmx")?;
    rustix::pty::grantpt(&master)?;
    rustix::pty::unlockpt(&master)?;
    let theirs = open(&rustix::pty::ptsname(&master, Vec::new())?)?;
    // Wide, so that line editors do not wrap and redraw what is typed.
    let size = rustix::termios::Winsize { ws_row: 50, ws_col: 500, ws_xpixel: 0, ws_ypixel: 0 };
    rustix::termios::tcsetwinsize(&theirs, size)?;
    let stdin = Stream::new(master.try_clone()?, Interest::WRITABLE)?;
    let ours = Streams { stdin, stdout: Some(Stream::new(master, Interest::READABLE)?), stderr: None };
    Ok((ours, [theirs.try_clone()?, theirs.try_clone()?, theirs]))
}
