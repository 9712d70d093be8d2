//! One long-lived child: a task moves its output into buffers, from which callers take what is new.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use regex::Regex;
use tokio::sync::{Notify, watch};
use toolcrib_core::process::{Awaited, Captured, Exit, Polled, ProcessInfo, Received, clean, complete_prefix};
use toolcrib_core::report::{CommandCause, CommandNote};
use toolcrib_core::{Call, Result};
use toolcrib_workspace::RecordingId;

use crate::child::{CHUNK_BYTES, Stream};
use crate::exit;
use crate::output_buffer::OutputBuffer;
use crate::prompt::{as_typed, ends_in_prompt};
use crate::refusals::Refusals;
use crate::runner::{Running, feed};

/// How much of each stream waits to be read.
const UNREAD_BYTES: usize = 256 << 10;

/// Output comes in bursts, such as an echo and then its answer. A wait lasts this much longer to take a whole one.
const BURST: Duration = Duration::from_millis(50);

/// An answer is taken to be complete after a pause of this length, or of the shorter one at a prompt.
const ANSWER_PAUSE: Duration = Duration::from_secs(1);
const PROMPT_PAUSE: Duration = Duration::from_millis(150);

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
    stdin: Arc<tokio::sync::Mutex<Option<Stream>>>,
    unread: Mutex<Unread>,
    /// Signals new output, and the exit.
    changed: watch::Sender<()>,
    /// Signals that a service's stdout has room again.
    taken: Notify,
    stop: Notify,
}

#[derive(Clone)]
struct Unread {
    stdout: OutputBuffer,
    stderr: OutputBuffer,
    exit: Option<Exit>,
    /// The exit code of its program, once that has left the work to others.
    launcher_exit: Option<i32>,
    last_input: LastInput,
}

/// Tells the answer to an input from what came before it.
#[derive(Clone, Default)]
struct LastInput {
    /// What a terminal shows of it.
    echo: String,
    /// How much of stdout and of stderr was unread when it was sent.
    earlier_bytes: [usize; 2],
}

impl Unread {
    /// How long a pause ends the answer to the last input. `None` if no answer has begun.
    fn pause_after_answer(&mut self) -> Option<Duration> {
        let LastInput { echo, earlier_bytes } = &self.last_input;
        let since_input = [(self.stdout.tail(), earlier_bytes[0]), (self.stderr.tail(), earlier_bytes[1])]
            .map(|(bytes, earlier)| bytes.get(earlier..).filter(|_| bytes.len() < UNREAD_BYTES).unwrap_or(bytes));

        let [stdout, stderr] = since_input;
        let is_only_echo = stdout.is_empty() || (!echo.is_empty() && echo.starts_with(clean(stdout).trim_end()));
        if is_only_echo && stderr.is_empty() {
            return None;
        }
        Some(if since_input.into_iter().any(ends_in_prompt) { PROMPT_PAUSE } else { ANSWER_PAUSE })
    }

    fn take(&mut self) -> [Captured; 2] {
        self.last_input.earlier_bytes = [0; 2];
        let take = if self.exit.is_some() { OutputBuffer::take } else { OutputBuffer::take_complete };
        [take(&mut self.stdout), take(&mut self.stderr)]
    }
}

impl Process {
    /// Takes charge of a running command until it has ended, and feeds it what is left of its `stdin`.
    pub fn watch(mut running: Running, role: Role) -> Arc<Self> {
        let stdout_limit = if matches!(role, Role::Service) { usize::MAX } else { UNREAD_BYTES };
        let confinement = running.command.confinement.as_ref();
        let process = Arc::new(Self {
            role,
            pid: running.child.pid,
            began: Instant::now(),
            has_terminal: running.command.terminal,
            refusals: confinement.map(|confinement| confinement.refusals.clone()).unwrap_or_default(),
            stdin: Arc::new(tokio::sync::Mutex::new(running.stdin.take())),
            unread: Mutex::new(Unread {
                stdout: OutputBuffer::new(0, stdout_limit),
                stderr: OutputBuffer::new(0, UNREAD_BYTES),
                exit: None,
                launcher_exit: None,
                last_input: LastInput::default(),
            }),
            changed: watch::Sender::new(()),
            taken: Notify::new(),
            stop: Notify::new(),
        });

        let input = std::mem::take(&mut running.command.stdin);
        // The lock is taken now, so that no later input comes first.
        if let Some(mut stdin) = process.stdin.clone().try_lock_owned().ok().filter(|_| !input.is_empty()) {
            let has_terminal = process.has_terminal;
            tokio::spawn(async move { feed(&mut stdin, &mut &input[..], has_terminal).await });
        }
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

    /// Tells `call` what the proxy has refused it since the last time, and whether its program has left.
    pub fn report(&self, call: &Call) {
        self.refusals.report(call);
        let unread = &mut *self.unread.lock();
        if let Some(exit_code) = unread.launcher_exit.take().filter(|_| unread.exit.is_none()) {
            call.note(CommandNote::LauncherExited { exit_code });
        }
    }

    /// Waits for a match of `until`, or else for what is `awaited`, and says whether that came. The exit ends the wait too.
    pub async fn wait(&self, wait: Duration, awaited: Awaited, until: Option<&Regex>) -> bool {
        let deadline = tokio::time::Instant::now() + wait;
        let mut changed = self.changed.subscribe();
        loop {
            let (has_ended, pause, streams) = {
                let unread = &mut *self.unread.lock();
                let pause = if awaited == Awaited::Answer { unread.pause_after_answer() } else { None };
                let is_searched = until.is_some() || awaited == Awaited::Output;
                let streams = is_searched.then(|| [unread.stdout.tail().to_vec(), unread.stderr.tail().to_vec()]);
                (unread.exit.is_some(), pause, streams.unwrap_or_default())
            };
            let is_found = streams.iter().any(|bytes| match until {
                Some(until) => until.is_match(&clean(bytes)),
                None => complete_prefix(bytes) > 0,
            });

            let now = tokio::time::Instant::now();
            let gives_up_at = pause.map_or(deadline, |pause| deadline.min(now + pause));
            if is_found
                || has_ended
                || now >= deadline
                || tokio::time::timeout_at(gives_up_at, changed.changed()).await.is_err()
            {
                return is_found;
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

        let Unread { stdout, stderr, exit, .. } = &mut *self.unread.lock();
        self.taken.notify_one();
        Received::default().stdout(stdout.take().tail).stderr(stderr.take().tail).exit(exit.clone())
    }

    /// The bytes to write for the model's `text`. What is printed from now on counts as the answer to it.
    pub fn begin_input(&self, text: &[u8]) -> Vec<u8> {
        let unread = &mut *self.unread.lock();
        let earlier_bytes = [unread.stdout.tail_length(), unread.stderr.tail_length()];
        let echo = if self.has_terminal { clean(text) } else { String::new() };
        unread.last_input = LastInput { echo, earlier_bytes };
        if self.has_terminal { as_typed(text) } else { text.to_vec() }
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

    /// Takes what is new.
    pub fn take(&self) -> Polled {
        self.polled(&mut self.unread.lock())
    }

    /// What [`Process::take`] would give.
    pub fn peek(&self) -> Polled {
        self.polled(&mut self.unread.lock().clone())
    }

    fn polled(&self, unread: &mut Unread) -> Polled {
        let [stdout, stderr] = unread.take();
        Polled::default().stdout(stdout).stderr(stderr).process(self.info_with(unread.exit.clone()))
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
    async fn run(self, Running { command, mut child, mut stdout, mut stderr, deadline, begun, .. }: Running) {
        let process = &self.0;
        process.unread.lock().stdout.push(&begun[0]);
        process.unread.lock().stderr.push(&begun[1]);

        let is_service = matches!(process.role, Role::Service);
        let mut out_chunk = vec![0; CHUNK_BYTES];
        let mut err_chunk = vec![0; CHUNK_BYTES];
        let mut timeout = std::pin::pin!(tokio::time::sleep_until(deadline.unwrap_or_else(tokio::time::Instant::now)));
        let mut is_timed_out = false;

        let ending = loop {
            let has_room = !is_service || process.unread.lock().stdout.tail_length() < UNREAD_BYTES;
            tokio::select! {
                ending = child.ended() => {
                    if !ending.kept_others {
                        break ending;
                    }
                    process.unread.lock().launcher_exit = Some(exit::code(ending));
                }
                () = &mut timeout, if deadline.is_some() && !is_timed_out => {
                    is_timed_out = true;
                    child.stop();
                }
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
        let mut exit = exit::describe(&command, ending, &[unread.stdout.tail(), unread.stderr.tail()]);
        exit.notes.extend(is_timed_out.then(|| CommandNote::EndedAtTimeout.into()));
        unread.exit = Some(exit);
    }
}

impl Drop for Pump {
    /// Also when the runtime shuts down, which drops the child and so ends it.
    fn drop(&mut self) {
        self.0.unread.lock().exit.get_or_insert_with(exit::killed);
        self.0.changed.send_replace(());
    }
}
