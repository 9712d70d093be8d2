//! Watches a running child, and at the end sees to it that none of its descendants is left.
//!
//! The run ends when the child exits, a cap is passed, or the supervisor is told to stop. What is left then gets TERM,
//! and after a grace period KILL.

use std::io::{self, Read};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::process::Stdio;
use std::time::{Duration, Instant};

use toolcrib_sys::descriptor::{self, Readiness};
use toolcrib_sys::platform::is_linux;
use toolcrib_sys::process::{self, Family, Mark, Orphans, Reaped};
use toolcrib_sys::signal::{self, Signals};

use super::launch::{Launched, launch};
use super::report::{Cap, Ending, Report};
use crate::broker::Broker;
use crate::command::{Command, Lockdown};
use crate::policy::Caps;

/// The time between TERM and KILL.
pub const GRACE: Duration = Duration::from_secs(2);

/// The same for what a child leaves behind, which must not hold up its result.
const LEFTOVER_GRACE: Duration = Duration::from_millis(200);

/// How long bubblewrap's own init process may outlast bubblewrap before it is taken to have children.
const BUBBLEWRAP_GRACE: Duration = Duration::from_millis(50);

/// Bubblewrap and its init process, which do not count against the cap on tasks.
const BUBBLEWRAP_TASKS: u64 = 2;

/// How often the caps are checked: from `/proc`, and where each check starts `ps`.
const CHECK_INTERVAL: Duration = Duration::from_millis(20);
const SLOW_CHECK_INTERVAL: Duration = Duration::from_millis(250);

/// How often a process that is being ended is looked for.
const ENDING_INTERVAL: Duration = Duration::from_millis(10);

/// A process that KILL has not ended by now is stuck in the kernel, or is another user's.
const GIVE_UP: Duration = Duration::from_secs(10);

pub struct Monitor<'a> {
    server: &'a UnixStream,
    command: &'a Command,
    signals: &'a mut Signals,
    child: u32,
    mark: Option<u64>,
    family: Family,
    /// It ends with the monitor, and so before the last report.
    _broker: Option<Broker>,
    /// The child's status, once it has been reaped.
    status: Option<i32>,
    must_stop: bool,
    /// The supervisor itself has been asked to end.
    is_signalled: bool,
}

impl<'a> Monitor<'a> {
    /// Starts the child, and tells the server so.
    pub fn start(
        server: &'a UnixStream,
        command: &'a Command,
        descriptors: [OwnedFd; 4],
        signals: &'a mut Signals,
    ) -> io::Result<Self> {
        // A container client's daemons are shared with the user's other containers, and are not ours to end.
        let orphans = if command.supervision.teardown.is_empty() { Orphans::Included } else { Orphans::Excluded };
        process::adopt_orphans(orphans)?;

        let for_notes = server.try_clone()?;
        let reporter = Box::new(move |note| Report::Guarded(note).send(&for_notes));
        let Launched { pid, broker, mark } = launch(command, descriptors, reporter)?;
        Report::Started { pid, mark }.send(server);

        Ok(Self {
            server,
            command,
            signals,
            child: pid,
            mark,
            family: Family::of(pid, orphans),
            _broker: broker,
            status: None,
            must_stop: false,
            is_signalled: false,
        })
    }

    pub fn run_to_end(mut self) -> Ending {
        let cap = self.wait_for_child();
        let has_exited = self.status.is_some();
        let keeps_others = has_exited && self.command.keeps_children;
        if keeps_others {
            self.wait_for_others();
        }

        if !has_exited {
            tear_down(self.command);
        }
        let any_left = self.any_left();
        if any_left {
            // Bubblewrap's own processes take no TERM, and would go on to start the program.
            let is_still_starting = self.is_bubblewrap() && self.family.members().len() as u64 <= BUBBLEWRAP_TASKS;
            self.end_all(match cap {
                Some(_) => Duration::ZERO,
                None if is_still_starting => Duration::ZERO,
                None if has_exited && !keeps_others => LEFTOVER_GRACE,
                None => GRACE,
            });
        }
        if !has_exited {
            // The container may have been still starting the first time.
            tear_down(self.command);
        }
        if !is_linux() {
            // In case `ps` could not be started.
            let _ = process::kill_group(self.child, signal::KILL);
        }

        // If the program has killed its reaper, its orphans have passed to the sandbox's first process.
        if let Some(mark) = self.mark.filter(|_| self.is_relayed() && self.status == Some(signal::KILL)) {
            process::kill_marked(Mark::new(mark));
        }

        // Bubblewrap's init process may take a moment longer than bubblewrap, and is no leftover.
        let left_others = has_exited && any_left && !keeps_others && !self.is_bubblewrap();
        Ending { cap, left_others, is_free: !self.is_signalled, ..self.ending() }
    }

    /// Waits until the child exits or must be stopped, and returns the cap that it passed, if that is why.
    fn wait_for_child(&mut self) -> Option<Cap> {
        let caps = self.command.supervision.caps;
        let interval = if is_linux() { CHECK_INTERVAL } else { SLOW_CHECK_INTERVAL };
        let mut next_check = Instant::now() + interval;

        while self.status.is_none() && !self.must_stop {
            self.sleep(caps.map(|_| next_check.saturating_duration_since(Instant::now())));
            self.reap();

            if Instant::now() >= next_check {
                if let Some(cap) = caps.and_then(|caps| self.passed_cap(caps)) {
                    return Some(cap);
                }
                next_check = Instant::now() + interval;
            }
        }
        None
    }

    /// If the child has left others running, reports its exit now and waits for those.
    fn wait_for_others(&mut self) {
        if self.is_bubblewrap() && self.any_left() {
            self.sleep(Some(BUBBLEWRAP_GRACE));
        }
        if !self.any_left() {
            return;
        }

        Report::Ended(Ending { kept_others: true, ..self.ending() }).send(self.server);
        while !self.must_stop && self.any_left() {
            // On macOS the orphans are not our children, so no signal tells of their end.
            self.sleep((!is_linux()).then_some(4 * SLOW_CHECK_INTERVAL));
        }
    }

    fn passed_cap(&mut self, caps: Caps) -> Option<Cap> {
        let usage = self.family.usage(caps.memory);
        let uncounted = if self.is_bubblewrap() { BUBBLEWRAP_TASKS } else { 0 };
        if usage.tasks > caps.tasks + uncounted {
            return Some(Cap::Tasks);
        }
        (usage.memory > caps.memory).then_some(Cap::Memory)
    }

    /// Sleeps until a signal arrives, the server speaks or `timeout` has passed.
    fn sleep(&mut self, timeout: Option<Duration>) {
        let server = (!self.must_stop).then(|| self.server.as_fd());
        let [_, server] = descriptor::poll([Some(self.signals.as_fd()), server], timeout);
        if server != Readiness::Idle {
            // Left unread, it would turn our exit into a reset that may cost the server our report.
            let _ = self.server.read(&mut [0; 64]);
            self.must_stop = true;
        }
        self.is_signalled |= self.signals.take_stop_request();
        self.must_stop |= self.is_signalled;
    }

    /// Collects the children that have ended, and says whether any is left.
    fn reap(&mut self) -> bool {
        loop {
            match process::reap() {
                Reaped::Ended { pid, status } if pid == self.child => self.status = Some(status),
                Reaped::Ended { .. } => {}
                Reaped::AllRunning => return true,
                Reaped::NoChildren => return false,
            }
        }
    }

    fn any_left(&mut self) -> bool {
        self.reap() || self.family.has_orphans()
    }

    fn end_all(&mut self, grace: Duration) {
        let began = Instant::now();
        if !grace.is_zero() {
            // A stopped process acts on TERM only once it continues.
            self.signal_all(&[signal::TERM, signal::CONT]);
        }
        while self.any_left() && began.elapsed() < GIVE_UP {
            if began.elapsed() >= grace {
                self.signal_all(&[signal::KILL]);
            }
            self.sleep(Some(ENDING_INTERVAL));
        }
    }

    /// Sends each signal to each member once, since a second TERM tells many servers to skip their clean-up.
    fn signal_all(&mut self, signals: &[i32]) {
        let mut members = self.family.members();
        let mut leader = self.status.is_none().then_some(self.child);
        if self.is_relayed() {
            // The relay and the reaper end by themselves. Killed first, they would let the others escape.
            let stand_ins = members.len().min(if self.status.is_none() { 2 } else { 1 });
            for pid in members.drain(..stand_ins) {
                let _ = process::kill(pid, signal::CONT);
            }
            leader = members.first().copied();
        }

        for &signal in signals {
            // At a TERM bubblewrap would take its sandbox down at once, with no grace for what runs there.
            let spares_child = self.is_bubblewrap() && signal != signal::KILL;

            // A signal to a group also reaches what is being forked. The group's id is ours until its leader is reaped.
            let reached_group = leader.filter(|leader| !spares_child && process::kill_group(*leader, signal).is_ok());

            for &pid in &members {
                let is_reached = reached_group.is_some() && process::group_of(pid) == reached_group;
                let is_spared = spares_child && pid == self.child;
                if !is_reached && !is_spared {
                    let _ = process::kill(pid, signal);
                }
            }
        }
    }

    /// Whether the program is in a lasting sandbox. The child is then its relay, whose child is its reaper.
    fn is_relayed(&self) -> bool {
        matches!(self.command.supervision.lockdown, Lockdown::Entered)
    }

    fn is_bubblewrap(&self) -> bool {
        matches!(self.command.supervision.lockdown, Lockdown::Bubblewrap)
    }

    fn ending(&self) -> Ending {
        Ending::with_status(self.status.unwrap_or(signal::KILL))
    }
}

/// Has a container's client stop the container, which is no descendant of ours.
fn tear_down(command: &Command) {
    for args in &command.supervision.teardown {
        let mut client = std::process::Command::new(&command.program);
        let Ok(mut client) = client.args(args).env_clear().envs(&command.env).stdin(Stdio::null()).spawn() else {
            return;
        };

        let began = Instant::now();
        while matches!(client.try_wait(), Ok(None)) && began.elapsed() < GIVE_UP {
            std::thread::sleep(ENDING_INTERVAL);
        }
    }
}
