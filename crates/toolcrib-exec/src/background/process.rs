//! One long-lived child: a task moves its output into buffers, from which callers take what is new.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use regex::Regex;
use tokio::sync::{Notify, watch};
use toolcrib_core::process::{Captured, Exit, Polled, ProcessInfo, Received, clean, complete_prefix};
use toolcrib_core::report::CommandCause;
use toolcrib_core::{Call, Result};
use toolcrib_workspace::RecordingId;

use crate::child::{CHUNK_BYTES, Stream};
use crate::exit;
use crate::output_buffer::OutputBuffer;
use crate::refusals::Refusals;
use crate::runner::Running;

/// How much of each stream waits to be read.
const UNREAD_BYTES: usize = 256 << 10;

/// Output comes in bursts, such as an echo and then its answer. A wait lasts this much longer to take a whole one.
const BURST: Duration = Duration::from_millis(50);

/// What a terminal takes for the end of input.
const CONTROL_D: u8 = 4;

/// What is known of a background process before it has an id.
pub struct Label {
    pub name: Option<String>,
    pub command_line: String,
    /// The recording that its writes go to.
    pub recording: RecordingId,
}

/// What a process is for, which decides what happens when its stdout is not read.
pub enum Role {
    /// The model's. Its oldest output is dropped.
    Background { id: String, label: Label },
    /// toolcrib's own, which speaks a protocol. It loses nothing, and is made to wait instead.
    Service,
}

pub struct Process {
    role: Role,
    pid: u32,
    began: Instant,
    has_terminal: bool,
    refusals: Refusals,
    stdin: tokio::sync::Mutex<Option<Stream>>,
    unread: Mutex<Unread>,
    /// Signals new output, and the exit.
    changed: watch::Sender<()>,
    /// Signals that a service's stdout has room again.
    taken: Notify,
    stop: Notify,
}

struct Unread {
    stdout: OutputBuffer,
    stderr: OutputBuffer,
    exit: Option<Exit>,
}

impl Process {
    /// Takes charge of a running command until it has ended.
    pub fn watch(mut running: Running, role: Role) -> Arc<Self> {
        let stdout_limit = if matches!(role, Role::Service) { usize::MAX } else { UNREAD_BYTES };
        let confinement = running.command.confinement.as_ref();
        let process = Arc::new(Self {
            role,
            pid: running.child.pid,
            began: Instant::now(),
            has_terminal: running.command.terminal,
            refusals: confinement.map(|confinement| confinement.refusals.clone()).unwrap_or_default(),
            stdin: tokio::sync::Mutex::new(running.stdin.take()),
            unread: Mutex::new(Unread {
                stdout: OutputBuffer::new(0, stdout_limit),
                stderr: OutputBuffer::new(0, UNREAD_BYTES),
                exit: None,
            }),
            changed: watch::Sender::new(()),
            taken: Notify::new(),
            stop: Notify::new(),
        });
        tokio::spawn(Pump(process.clone()).run(running));
        process
    }

    pub fn info(&self) -> ProcessInfo {
        self.info_with(self.unread.lock().exit.clone())
    }

    pub fn recording(&self) -> Option<&RecordingId> {
        match &self.role {
            Role::Background { label, .. } => Some(&label.recording),
            Role::Service => None,
        }
    }

    /// Tells `call` what the proxy has refused it since the last time.
    pub fn report_refusals(&self, call: &Call) {
        self.refusals.report(call);
    }

    /// Waits for output, or with `until` for a match, and takes what is new. The exit ends the wait too.
    pub async fn poll(&self, wait: Duration, until: Option<Regex>) -> Polled {
        let deadline = tokio::time::Instant::now() + wait;
        let mut changed = self.changed.subscribe();
        loop {
            let (has_ended, streams) = {
                let Unread { stdout, stderr, exit } = &mut *self.unread.lock();
                (exit.is_some(), [stdout.tail().to_vec(), stderr.tail().to_vec()])
            };
            let is_found = streams.iter().any(|bytes| match &until {
                Some(until) => until.is_match(&clean(bytes)),
                None => complete_prefix(bytes) > 0,
            });
            let is_late = tokio::time::Instant::now() >= deadline;
            if is_found || has_ended || is_late || tokio::time::timeout_at(deadline, changed.changed()).await.is_err() {
                return self.take().matched(is_found && until.is_some());
            }

            // Under a flood a match could be dropped during a pause, so a search then goes on at once.
            if until.is_none() {
                tokio::time::sleep(BURST).await;
            } else if streams.iter().all(|bytes| bytes.len() < UNREAD_BYTES / 4) {
                tokio::time::sleep(BURST / 25).await;
            }
        }
    }

    /// Waits for a service's stdout or its exit, and takes what is new.
    pub async fn receive(&self, wait: Duration) -> Received {
        let mut changed = self.changed.subscribe();
        let is_quiet = || {
            let unread = self.unread.lock();
            unread.stdout.tail_length() == 0 && unread.exit.is_none()
        };
        let _ = tokio::time::timeout(wait, async { while is_quiet() && changed.changed().await.is_ok() {} }).await;

        let Unread { stdout, stderr, exit } = &mut *self.unread.lock();
        self.taken.notify_one();
        Received::default().stdout(stdout.take().tail).stderr(stderr.take().tail).exit(exit.clone())
    }

    /// Writes all of `bytes`, however long it takes. It leaves in `bytes` what has not been written yet, for a caller
    /// that gives up.
    pub async fn write(&self, bytes: &mut &[u8]) -> Result<()> {
        if let Some(exit) = &self.unread.lock().exit {
            return Err(CommandCause::ProcessEnded { id: self.id(), exit_code: exit.code }.into());
        }
        let closed = || CommandCause::InputClosed { id: self.id() };
        let stdin = self.stdin.lock().await;
        stdin.as_ref().ok_or_else(closed)?.write_all(bytes).await.map_err(|_| closed().into())
    }

    /// Ends its input. `last_written` tells whether a terminal is in the middle of a line.
    pub async fn close_input(&self, last_written: &[u8]) -> Result<()> {
        if !self.has_terminal {
            *self.stdin.lock().await = None;
            return Ok(());
        }
        // On a line that has text, the first Ctrl-D only sends that text.
        let times = if last_written.is_empty() || last_written.ends_with(b"\n") { 1 } else { 2 };
        let closed = || CommandCause::InputClosed { id: self.id() };
        let stdin = self.stdin.lock().await;
        stdin.as_ref().ok_or_else(closed)?.write_all(&mut &[CONTROL_D; 2][..times]).await.map_err(|_| closed().into())
    }

    /// Has it ended with its descendants, without waiting for that.
    pub fn stop(&self) {
        self.stop.notify_one();
    }

    /// Ends it with its descendants, and takes its last output.
    pub async fn end(&self) -> Polled {
        let mut changed = self.changed.subscribe();
        self.stop();
        while self.unread.lock().exit.is_none() {
            let _ = changed.changed().await;
        }
        self.take()
    }

    fn take(&self) -> Polled {
        let Unread { stdout, stderr, exit } = &mut *self.unread.lock();
        let take: fn(&mut OutputBuffer) -> Captured =
            if exit.is_some() { OutputBuffer::take } else { OutputBuffer::take_complete };
        Polled::default().stdout(take(stdout)).stderr(take(stderr)).process(self.info_with(exit.clone()))
    }

    fn info_with(&self, exit: Option<Exit>) -> ProcessInfo {
        let fixed = match &self.role {
            Role::Background { id, label } => {
                ProcessInfo::default().id(id).name(label.name.clone()).command(&label.command_line)
            }
            Role::Service => ProcessInfo::default(),
        };
        fixed.pid(self.pid).age(self.began.elapsed().as_secs_f64()).exit(exit)
    }

    /// The id by which the model knows it.
    fn id(&self) -> Option<String> {
        match &self.role {
            Role::Background { id, .. } => Some(id.clone()),
            Role::Service => None,
        }
    }
}

/// Moves a child's output into its buffers until it has ended.
struct Pump(Arc<Process>);

impl Pump {
    async fn run(self, Running { command, mut child, mut stdout, mut stderr, .. }: Running) {
        let process = &self.0;
        let is_service = matches!(process.role, Role::Service);
        let mut out_chunk = vec![0; CHUNK_BYTES];
        let mut err_chunk = vec![0; CHUNK_BYTES];

        let ending = loop {
            let has_room = !is_service || process.unread.lock().stdout.tail_length() < UNREAD_BYTES;
            tokio::select! {
                ending = child.ended() => break ending,
                bytes = Stream::read(&mut stdout, &mut out_chunk), if has_room => process.unread.lock().stdout.push(bytes),
                bytes = Stream::read(&mut stderr, &mut err_chunk) => process.unread.lock().stderr.push(bytes),
                () = process.taken.notified(), if !has_room => {}
                () = process.stop.notified() => child.stop(),
            }
            process.changed.send_replace(());
            // A poll gets to search each piece before the next ones push it out.
            tokio::task::yield_now().await;
        };

        // The process stays listed for a while, and need not hold a pipe or a terminal. A write under way keeps it.
        if let Ok(mut stdin) = process.stdin.try_lock() {
            *stdin = None;
        }

        let unread = &mut *process.unread.lock();
        Stream::drain(&stdout, &mut out_chunk, |bytes| unread.stdout.push(bytes));
        Stream::drain(&stderr, &mut err_chunk, |bytes| unread.stderr.push(bytes));
        unread.exit = Some(exit::describe(&command, ending, &[unread.stdout.tail(), unread.stderr.tail()]));
    }
}

impl Drop for Pump {
    /// Also when the runtime shuts down, which drops the child and so ends it.
    fn drop(&mut self) {
        self.0.unread.lock().exit.get_or_insert_with(exit::killed);
        self.0.changed.send_replace(());
    }
}
