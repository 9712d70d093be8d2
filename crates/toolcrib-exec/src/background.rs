//! The session's long-lived children: background processes and services.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use regex::Regex;
use tokio::sync::{Notify, watch};
use toolcrib_core::process::{Captured, Exit, Polled, ProcessInfo, Received, clean, complete_prefix};
use toolcrib_core::text::shorten;
use toolcrib_core::{ErrorCode, Result, Session};

use crate::capture::Capture;
use crate::child::{CHUNK_BYTES, Child, Stream, Streams};
use crate::keeper::ports::Refusals;
use crate::limits::Limits;
use crate::runner::{Program, Runner, Running};

/// How much of each stream waits to be read.
const UNREAD_BYTES: usize = 256 << 10;

/// The oldest processes that have ended are forgotten past this.
const MAX_ENDED: usize = 32;

/// Output comes in bursts, such as an echo and then its answer. A wait lasts this much longer to take a whole one.
const BURST: Duration = Duration::from_millis(50);

/// What a terminal takes for the end of input.
const CONTROL_D: u8 = 4;

pub enum Role {
    Background { name: Option<String>, command: String, max_processes: usize },
    Service,
}

#[derive(Default)]
pub struct Table {
    entries: Mutex<Vec<Arc<Live>>>,
    /// Held from counting the processes until the new one is among them.
    starting: tokio::sync::Mutex<()>,
    started: AtomicU64,
    closes_with_session: std::sync::OnceLock<()>,
}

impl Table {
    /// The session's table, whose processes end when the session is closed.
    pub fn of(session: &Session) -> Arc<Self> {
        let table = session.state::<Self>();
        table.closes_with_session.get_or_init(|| {
            let table = table.clone();
            session.on_close(async move {
                let ids: Vec<String> = table.entries().iter().map(|live| live.about.id.clone()).collect();
                futures::future::join_all(ids.iter().map(|id| table.kill(id))).await;
            });
        });
        table
    }

    pub async fn start(&self, runner: &Runner, program: Program, role: Role) -> Result<ProcessInfo> {
        let _turn = self.starting.lock().await;
        if let Role::Background { max_processes, .. } = role {
            self.make_room(max_processes)?;
        }
        let (terminal, limits) = (program.plan.terminal, program.limits.clone());
        let (child, Streams { stdin, stdout, stderr }) = runner.start(program).await?;
        Ok(self.enter(Running { child, stdout, stderr, limits }, Some(stdin), role, terminal))
    }

    /// Takes in what `command` left running, or ends it if there is no room. It returns a note that says which.
    pub async fn adopt(&self, mut kept: Running, command: String, max_processes: usize) -> String {
        let _turn = self.starting.lock().await;
        if let Err(full) = self.make_room(max_processes) {
            kept.child.stop();
            kept.child.ended().await;
            return format!("{}: {}", toolcrib_core::process::LEFT_OTHERS, full.message());
        }
        let role = Role::Background { name: None, command, max_processes };
        format!("what it left running goes on as {}", self.enter(kept, None, role, false).id)
    }

    fn enter(&self, running: Running, stdin: Option<Stream>, role: Role, terminal: bool) -> ProcessInfo {
        let Running { child, stdout, stderr, limits } = running;
        let is_service = matches!(role, Role::Service);
        let about = match role {
            Role::Background { name, command, .. } => {
                let number = self.started.fetch_add(1, Ordering::Relaxed) + 1;
                ProcessInfo::default().id(format!("proc_{number}")).name(name).command(command)
            }
            // Not to be guessed, since the tools that take an id could reach it.
            Role::Service => ProcessInfo::default().id(format!("service_{:032x}", fastrand::u128(..))),
        };
        let stdout_limit = if is_service { usize::MAX } else { UNREAD_BYTES };
        let unread =
            Unread { stdout: Capture::new(0, stdout_limit), stderr: Capture::new(0, UNREAD_BYTES), exit: None };
        let live = Arc::new(Live {
            about: about.pid(child.pid),
            began: Instant::now(),
            is_service,
            terminal,
            refusals: limits.refusals.clone(),
            stdin: tokio::sync::Mutex::new(stdin),
            unread: Mutex::new(unread),
            changed: watch::Sender::new(()),
            taken: Notify::new(),
            stop: Notify::new(),
        });
        tokio::spawn(Pump(live.clone()).run(child, stdout, stderr, limits));
        self.entries().push(live.clone());
        live.describe(None)
    }

    fn make_room(&self, max_processes: usize) -> Result<()> {
        let (running, ended): (Vec<_>, Vec<_>) = self.list().into_iter().partition(|process| process.exit.is_none());
        if running.len() >= max_processes {
            return Err(ErrorCode::TooManyProcesses
                .with(format!("`max_processes` is {max_processes}, and these are running: {}", ids(&running)))
                .suggest("process_kill", ". End one with process_kill"));
        }
        ended.iter().rev().skip(MAX_ENDED).for_each(|process| self.release(&process.id));
        Ok(())
    }

    pub fn list(&self) -> Vec<ProcessInfo> {
        let entries = self.entries();
        entries.iter().filter(|live| !live.is_service).map(|live| live.describe(live.unread().exit.clone())).collect()
    }

    pub fn background(&self, id: &str) -> Result<Arc<Live>> {
        self.find(id, |live| !live.is_service)
    }

    pub fn any(&self, id: &str) -> Result<Arc<Live>> {
        self.find(id, |_| true)
    }

    /// By its id or its name. A name that was used again means the one that is running, or else the newest.
    fn find(&self, id: &str, eligible: fn(&Live) -> bool) -> Result<Arc<Live>> {
        let entries: Vec<Arc<Live>> = self.entries().iter().filter(|live| eligible(live)).cloned().collect();
        let named: Vec<_> = entries.iter().filter(|live| live.about.name.as_deref() == Some(id)).collect();
        let by_id = entries.iter().find(|live| live.about.id == id);
        let running: Vec<_> = named.iter().copied().filter(|live| live.unread().exit.is_none()).collect();
        if by_id.is_none() && running.len() > 1 {
            let all = ids(&Vec::from_iter(running.iter().map(|live| live.about.clone())));
            return Err(ErrorCode::Ambiguous.with(format!("several processes have that name; pass one of: {all}")));
        }
        by_id.or(running.first().copied()).or(named.last().copied()).cloned().ok_or_else(|| {
            let known = match self.list() {
                none if none.is_empty() => "There are none; they last only as long as the server".to_owned(),
                all => format!("The ids are: {}", ids(&all)),
            };
            ErrorCode::NotFound.with(format!("no background process has the id `{}`. {known}", shorten(id, 60)))
        })
    }

    pub async fn kill(&self, id: &str) -> Result<Polled> {
        let live = self.any(id)?;
        let mut changed = live.changed.subscribe();
        live.stop.notify_one();
        while live.unread().exit.is_none() {
            let _ = changed.changed().await;
        }
        self.release(&live.about.id);
        Ok(live.take(false))
    }

    /// Forgets a process and has it ended.
    pub fn release(&self, id: &str) {
        self.entries().extract_if(.., |live| live.about.id == id).for_each(|live| live.stop.notify_one());
    }

    fn entries(&self) -> MutexGuard<'_, Vec<Arc<Live>>> {
        self.entries.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Table {
    fn drop(&mut self) {
        self.entries().iter().for_each(|live| live.stop.notify_one());
    }
}

fn ids(processes: &[ProcessInfo]) -> String {
    processes.iter().map(|process| process.id.as_str()).collect::<Vec<_>>().join(", ")
}

struct Unread {
    stdout: Capture,
    stderr: Capture,
    exit: Option<Exit>,
}

pub struct Live {
    about: ProcessInfo,
    began: Instant,
    is_service: bool,
    terminal: bool,
    pub refusals: Refusals,
    stdin: tokio::sync::Mutex<Option<Stream>>,
    unread: Mutex<Unread>,
    changed: watch::Sender<()>,
    taken: Notify,
    stop: Notify,
}

impl Live {
    fn unread(&self) -> MutexGuard<'_, Unread> {
        self.unread.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn describe(&self, exit: Option<Exit>) -> ProcessInfo {
        self.about.clone().age(self.began.elapsed().as_secs_f64()).exit(exit)
    }

    pub async fn poll(&self, wait: Duration, until: Option<Regex>) -> Polled {
        let deadline = tokio::time::Instant::now() + wait;
        let mut changed = self.changed.subscribe();
        loop {
            let (ended, streams) = {
                let Unread { stdout, stderr, exit } = &mut *self.unread();
                (exit.is_some(), [stdout.tail().to_vec(), stderr.tail().to_vec()])
            };
            let found = streams.iter().any(|bytes| match &until {
                Some(until) => until.is_match(&clean(bytes)),
                None => complete_prefix(bytes) > 0,
            });
            let late = tokio::time::Instant::now() >= deadline;
            if found || ended || late || tokio::time::timeout_at(deadline, changed.changed()).await.is_err() {
                return self.take(found && until.is_some());
            }
            // Under a flood a match would be dropped in this time, so a search goes on at once.
            if until.is_none() || streams.iter().all(|bytes| bytes.len() < UNREAD_BYTES / 4) {
                tokio::time::sleep(if until.is_none() { BURST } else { BURST / 25 }).await;
            }
        }
    }

    fn take(&self, matched: bool) -> Polled {
        let Unread { stdout, stderr, exit } = &mut *self.unread();
        let take: fn(&mut Capture) -> Captured = if exit.is_some() { Capture::take } else { Capture::take_complete };
        Polled::default()
            .stdout(take(stdout))
            .stderr(take(stderr))
            .process(self.describe(exit.clone()))
            .matched(matched)
    }

    pub async fn receive(&self, wait: Duration) -> Received {
        let mut changed = self.changed.subscribe();
        let is_quiet = || {
            let unread = self.unread();
            unread.stdout.tail_length() == 0 && unread.exit.is_none()
        };
        let _ = tokio::time::timeout(wait, async { while is_quiet() && changed.changed().await.is_ok() {} }).await;
        let Unread { stdout, stderr, exit } = &mut *self.unread();
        self.taken.notify_one();
        Received::default().stdout(stdout.take().tail).stderr(stderr.take().tail).exit(exit.clone())
    }

    /// A background process that takes no input for `patience` is a timeout. A service is waited for.
    pub async fn write(&self, bytes: &[u8], close: bool, patience: Duration) -> Result<()> {
        let id = if self.is_service { "the process" } else { &self.about.id };
        if let Some(exit) = &self.unread().exit {
            return Err(ErrorCode::IoError.with(format!("{id} has ended with exit code {}", exit.code)));
        }
        let closed = || ErrorCode::IoError.with(format!("{id} no longer takes input"));
        let mut rest = bytes;
        let writing = async {
            let mut stdin = self.stdin.lock().await;
            let stream = stdin.as_ref().ok_or_else(closed)?;
            stream.write_all(&mut rest).await.map_err(|_| closed())?;
            if close && self.terminal {
                // On a line that has text, the first only sends that text.
                let times = if bytes.is_empty() || bytes.ends_with(b"\n") { 1 } else { 2 };
                stream.write_all(&mut &[CONTROL_D; 2][..times]).await.map_err(|_| closed())?;
            } else if close {
                *stdin = None;
            }
            Ok(())
        };
        if self.is_service {
            return writing.await;
        }
        let written = tokio::time::timeout(patience, writing).await;
        written.unwrap_or_else(|_| {
            let (sent, all) = (bytes.len() - rest.len(), bytes.len());
            Err(ErrorCode::Timeout
                .with(format!("{id} is not reading its input; only {sent} of {all} bytes were written")))
        })
    }
}

/// Moves a child's output into its entry until it has ended.
struct Pump(Arc<Live>);

impl Pump {
    async fn run(self, mut child: Child, mut stdout: Option<Stream>, mut stderr: Option<Stream>, limits: Limits) {
        let live = &self.0;
        let (mut out_buffer, mut err_buffer) = (vec![0; CHUNK_BYTES], vec![0; CHUNK_BYTES]);
        let ending = loop {
            // A service loses nothing: it is made to wait instead.
            let has_room = !live.is_service || live.unread().stdout.tail_length() < UNREAD_BYTES;
            tokio::select! {
                ending = child.ended() => break ending,
                bytes = Stream::read(&mut stdout, &mut out_buffer), if has_room => live.unread().stdout.push(bytes),
                bytes = Stream::read(&mut stderr, &mut err_buffer) => live.unread().stderr.push(bytes),
                () = live.taken.notified(), if !has_room => {}
                () = live.stop.notified() => child.stop(),
            }
            live.changed.send_replace(());
            // A poll gets to search each piece before the next ones push it out.
            tokio::task::yield_now().await;
        };
        // The entry stays for a while, and need not hold a pipe or a terminal. A write that is under way keeps it.
        drop(live.stdin.try_lock().map(|mut stdin| stdin.take()));
        let mut unread = live.unread();
        Stream::drain(&stdout, &mut out_buffer, |bytes| unread.stdout.push(bytes));
        Stream::drain(&stderr, &mut err_buffer, |bytes| unread.stderr.push(bytes));
        let Unread { stdout, stderr, exit } = &mut *unread;
        *exit = Some(limits.exit(ending, &[stdout.tail(), stderr.tail()]));
    }
}

impl Drop for Pump {
    /// Also when the runtime shuts down, which drops the child and so ends it.
    fn drop(&mut self) {
        self.0.unread().exit.get_or_insert_with(|| Exit::default().code(128 + libc::SIGKILL).signal("SIGKILL"));
        self.0.changed.send_replace(());
    }
}
