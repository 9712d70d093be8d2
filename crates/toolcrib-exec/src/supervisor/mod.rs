//! A small process between the server and each child, outside any sandbox.
//!
//! It adopts the child's orphans, enforces the caps, and ends every descendant when the child exits, when the server
//! says so, or when its line to the server closes, as it does however the server dies.

#[cfg(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64")))]
mod broker;
pub mod descriptors;
mod family;
#[cfg(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64")))]
mod filter;
#[cfg_attr(
    not(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64"))),
    path = "no_lockdown.rs"
)]
mod lockdown;
#[cfg_attr(not(target_os = "linux"), path = "no_namespaces.rs")]
pub mod namespaces;
mod signals;

use std::io::{self, BufRead, BufReader, PipeReader, Read, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec};
use rustix::io::Errno;
use rustix::process::{Pid, Resource, Rlimit, Signal, WaitOptions};

pub use lockdown::landlock_version;

pub const MAX_FILE_BYTES: u64 = 1 << 30;

use crate::plan::{Cap, Caps, Ending, Lockdown, Plan, Report};
use family::Family;
use toolcrib_sys::fs::remove_tree;
use toolcrib_sys::platform::is_linux;

/// The time between TERM and KILL.
pub const GRACE: Duration = Duration::from_secs(2);

/// The same for what a child leaves behind, which must not hold up its result.
const LEFTOVER_GRACE: Duration = Duration::from_millis(200);

/// How long bubblewrap's own init process may outlast bubblewrap before it is taken to have children.
const WRAPPER_GRACE: Duration = Duration::from_millis(50);

/// How often the caps are checked, from `/proc` and where each check starts `ps`.
const WATCH_INTERVAL: Duration = Duration::from_millis(20);
const SLOW_WATCH_INTERVAL: Duration = Duration::from_millis(250);

/// A process that KILL has not ended by now is stuck in the kernel, or is another user's.
const GIVE_UP: Duration = Duration::from_secs(10);

/// The supervisor's `main`. Its stdin is the line to the server.
pub fn main(_arguments: Vec<std::ffi::OsString>) -> i32 {
    let Ok(line) = io::stdin().as_fd().try_clone_to_owned().map(UnixStream::from) else { return 2 };
    let Ok((plan, [stdin, stdout, stderr, cwd])) = read_plan(&line) else { return 2 };
    let _held = plan.shared.iter().flat_map(std::fs::File::open).find(|shared| shared.lock_shared().is_ok());
    let report = match Supervisor::start(&line, &plan, [stdin, stdout, stderr], cwd) {
        Ok(supervisor) => {
            send(&line, &Report::Started { pid: supervisor.child.as_raw_pid().unsigned_abs() });
            Report::Ended(supervisor.see_through(&plan))
        }
        Err(error) => Report::Failed { errno: error.raw_os_error(), reason: error.to_string() },
    };
    if plan.keeps_scratch {
        send(&line, &report);
        let _ = (&line).read(&mut [0]);
    }
    plan.scratch.iter().for_each(|scratch| remove_tree(scratch));
    send(&line, &report);
    0
}

fn read_plan(line: &UnixStream) -> io::Result<(Plan, [OwnedFd; 4])> {
    let descriptors = descriptors::receive(line)?;
    let mut text = String::new();
    BufReader::new(line).read_line(&mut text)?;
    Ok((serde_json::from_str(&text)?, descriptors))
}

fn send(mut line: &UnixStream, report: &Report) {
    let _ = line.write_all((serde_json::to_string(report).unwrap_or_default() + "\n").as_bytes());
}

/// The plan's program, still without its arguments, to be started in a session of its own.
#[allow(unsafe_code)]
pub fn command(plan: &Plan, [stdin, stdout, stderr]: [OwnedFd; 3], cwd: OwnedFd) -> Command {
    let mut command = Command::new(&plan.program);
    command.env_clear().envs(plan.env.iter().cloned()).stdin(stdin).stdout(stdout).stderr(stderr);
    let terminal = plan.terminal && !matches!(plan.lockdown, Lockdown::Bubblewrap);
    let data_limit = plan.data_limit;
    let prepare = move || {
        rustix::process::fchdir(&cwd)?;
        rustix::process::setsid()?;
        if terminal {
            rustix::process::ioctl_tiocsctty(rustix::stdio::stdin())?;
        }
        data_limit.into_iter().for_each(|bytes| lower_limit(Resource::Data, bytes));
        Ok(())
    };
    // SAFETY: `prepare` makes only system calls, and neither allocates nor takes a lock.
    unsafe { command.pre_exec(prepare) };
    command
}

/// The program that embeds us may have left descriptors inheritable, and no sandbox would take those back.
#[allow(unsafe_code)]
fn withhold_inherited_descriptors() {
    let open = std::fs::read_dir("/dev/fd").into_iter().flatten().flatten();
    for number in open.filter_map(|entry| entry.file_name().to_str()?.parse::<i32>().ok()).filter(|number| *number > 2)
    {
        // SAFETY: this only sets a flag, and fails harmlessly on a descriptor that has been closed.
        unsafe { libc::fcntl(number, libc::F_SETFD, libc::FD_CLOEXEC) };
    }
}

/// Lowers a limit for good, unless it is lower already.
pub fn lower_limit(resource: Resource, value: u64) {
    let Rlimit { current, maximum } = rustix::process::getrlimit(resource);
    let lowered = |old: Option<u64>| Some(old.map_or(value, |old| old.min(value)));
    let _ = rustix::process::setrlimit(resource, Rlimit { current: lowered(current), maximum: lowered(maximum) });
}

struct Supervisor<'a> {
    line: &'a UnixStream,
    signals: PipeReader,
    child: Pid,
    family: Family,
    /// The child is bubblewrap, which would take its sandbox down with it at a TERM.
    is_wrapper: bool,
    broker: Option<lockdown::Broker>,
    status: Option<i32>,
    told_to_stop: bool,
}

impl<'a> Supervisor<'a> {
    fn start(line: &'a UnixStream, plan: &Plan, stdio: [OwnedFd; 3], cwd: OwnedFd) -> io::Result<Self> {
        // Out of the server's group, a signal to that whole group leaves us to clean up.
        let _ = rustix::process::setsid();
        let signals = signals::watch()?;
        withhold_inherited_descriptors();
        // A container client's daemons are shared with the user's other containers, and are not ours to end.
        let owns_orphans = plan.teardown.is_empty();
        #[cfg(target_os = "linux")]
        if owns_orphans && is_linux() {
            rustix::process::set_child_subreaper(Some(rustix::process::getpid()))?;
        }
        let cwd = match &plan.entry {
            Some(entry) => namespaces::enter(entry)
                .map_err(|error| io::Error::other(format!("cannot enter the session's sandbox: {error}")))?,
            None => cwd,
        };
        let (child, broker) = lockdown::spawn(command(plan, stdio, cwd), plan)?;
        let is_wrapper = matches!(plan.lockdown, Lockdown::Bubblewrap);
        Ok(Self {
            line,
            signals,
            child: Pid::from_child(&child),
            family: Family::of(Pid::from_child(&child), owns_orphans),
            is_wrapper,
            broker,
            status: None,
            told_to_stop: false,
        })
    }

    fn see_through(mut self, plan: &Plan) -> Ending {
        let mut cap = None;
        let interval = if is_linux() { WATCH_INTERVAL } else { SLOW_WATCH_INTERVAL };
        let mut next_check = Instant::now() + interval;
        while self.status.is_none() && !self.told_to_stop && cap.is_none() {
            self.wait(plan.caps.map(|_| next_check.saturating_duration_since(Instant::now())));
            self.reap();
            if Instant::now() >= next_check {
                cap = plan.caps.and_then(|caps| self.exceeded(caps));
                next_check = Instant::now() + interval;
            }
        }
        let exited = self.status.is_some();
        if !exited {
            tear_down(plan);
        }
        let keeps = exited && plan.keeps_children;
        if keeps {
            self.keep_others();
        }
        let any_left = self.any_left();
        // Bubblewrap's own init process may take a moment longer than bubblewrap.
        let left_others = exited && any_left && !self.is_wrapper && !keeps;
        if any_left {
            self.end_all(match cap {
                Some(_) => Duration::ZERO,
                None if exited && !keeps => LEFTOVER_GRACE,
                None => GRACE,
            });
        }
        if !exited {
            // The container may have been still starting the first time.
            tear_down(plan);
        }
        // In case `ps` could not be started.
        if !is_linux() {
            let _ = rustix::process::kill_process_group(self.child, Signal::KILL);
        }
        Ending { cap, left_others, ..self.ending() }
    }

    fn ending(&self) -> Ending {
        Ending { status: self.status.unwrap_or(libc::SIGKILL), cap: None, left_others: false, kept_others: false }
    }

    /// Reports the child's exit now, if it has left others running, and waits for those.
    fn keep_others(&mut self) {
        if self.is_wrapper && self.any_left() {
            self.wait(Some(WRAPPER_GRACE));
        }
        if self.any_left() {
            send(self.line, &Report::Ended(Ending { kept_others: true, ..self.ending() }));
            while !self.told_to_stop && self.any_left() {
                self.wait((!is_linux()).then_some(4 * SLOW_WATCH_INTERVAL));
            }
        }
    }

    /// Sleeps until something happens or `timeout` has passed.
    fn wait(&mut self, timeout: Option<Duration>) {
        let mut watched = vec![PollFd::new(&self.signals, PollFlags::IN)];
        watched.extend(self.broker.as_ref().map(|broker| PollFd::new(&broker.listener, PollFlags::IN)));
        if !self.told_to_stop {
            watched.push(PollFd::new(self.line, PollFlags::IN));
        }
        let timeout = timeout.and_then(|timeout| Timespec::try_from(timeout).ok());
        let _ = rustix::event::poll(&mut watched, timeout.as_ref());
        let spoke = !self.told_to_stop && watched.last().is_some_and(|line| !line.revents().is_empty());
        match self.broker.as_ref().map(|broker| (broker, watched[1].revents())) {
            Some((broker, events)) if events.contains(PollFlags::IN) => broker.answer(),
            Some((_, events)) if !events.is_empty() => self.broker = None,
            _ => {}
        }
        let mut received = [0; 64];
        if spoke {
            // Left unread, it would turn our exit into a reset that may cost the server our report.
            let _ = self.line.read(&mut received);
        }
        let count = self.signals.read(&mut received).unwrap_or(0);
        self.told_to_stop |= spoke || received[..count].iter().any(|signal| i32::from(*signal) != libc::SIGCHLD);
    }

    /// Collects the children that have ended, and says whether any is left.
    fn reap(&mut self) -> bool {
        loop {
            match rustix::process::wait(WaitOptions::NOHANG) {
                Ok(Some((pid, status))) if pid == self.child => self.status = Some(status.as_raw()),
                Ok(Some(_)) | Err(Errno::INTR) => {}
                Ok(None) => return true,
                Err(_) => return false,
            }
        }
    }

    fn any_left(&mut self) -> bool {
        self.reap() || self.family.has_orphans()
    }

    fn end_all(&mut self, grace: Duration) {
        let began = Instant::now();
        if !grace.is_zero() {
            self.signal_all(&[Signal::TERM, Signal::CONT]);
        }
        while self.any_left() && began.elapsed() < GIVE_UP {
            if began.elapsed() >= grace {
                self.signal_all(&[Signal::KILL]);
            }
            self.wait(Some(Duration::from_millis(10)));
        }
    }

    fn signal_all(&mut self, signals: &[Signal]) {
        let family = self.family.members();
        for &signal in signals {
            let spares_child = self.is_wrapper && signal != Signal::KILL;
            // A signal to a group also reaches what is being forked at that instant. The child's id is ours until reaped.
            let by_group = self.status.is_none()
                && !spares_child
                && rustix::process::kill_process_group(self.child, signal).is_ok();
            // A second TERM tells many servers to skip their clean-up.
            let reached = |pid: &Pid| by_group && rustix::process::getpgid(Some(*pid)) == Ok(self.child);
            for pid in family.iter().filter(|pid| !(reached(pid) || spares_child && **pid == self.child)) {
                let _ = rustix::process::kill_process(*pid, signal);
            }
        }
    }

    fn exceeded(&mut self, caps: Caps) -> Option<Cap> {
        let wrappers = if self.is_wrapper { 2 } else { 0 };
        let usage = self.family.usage(caps.memory);
        (usage.tasks > caps.tasks + wrappers)
            .then_some(Cap::Tasks)
            .or((usage.memory > caps.memory).then_some(Cap::Memory))
    }
}

fn tear_down(plan: &Plan) {
    for args in &plan.teardown {
        let mut command = Command::new(&plan.program);
        let Ok(mut client) = command.args(args).env_clear().envs(plan.env.iter().cloned()).stdin(Stdio::null()).spawn()
        else {
            return;
        };
        let began = Instant::now();
        while matches!(client.try_wait(), Ok(None)) && began.elapsed() < GIVE_UP {
            std::thread::sleep(Duration::from_millis(10));
        }
    }
}
