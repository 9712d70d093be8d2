//! The broker: a thread of the supervisor that looks at a command's system calls before they happen.

#![allow(dead_code)]

mod attributes;
mod caller;
mod calls;
mod queue;
mod resolve;

use std::io::{self, PipeReader, PipeWriter};
use std::os::fd::AsFd;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::sync::LazyLock;
use std::thread::{self, JoinHandle};

use toolcrib_sys::Errno;
use toolcrib_sys::descriptor::Readiness;
use toolcrib_sys::sandbox::{self, Answer, Filter, Listener, Notification};

pub use attributes::AttributeGuard;
use caller::Callers;
use calls::Operation;
use queue::Queue;

/// Whether the supervisor could save before the writes of `program`, which is the one that it starts itself.
///
/// It can't on macOS, before Linux 5.19, or where something around this process has a listener already, as on WSL2.
/// Nor can it for a set-user-id program, such as some builds of bubblewrap: under a filter that would lose its rights.
pub fn is_available(program: &Path) -> bool {
    static CAN_LISTEN: LazyLock<bool> = LazyLock::new(sandbox::can_listen);
    const SET_USER_ID: u32 = 0o4000;

    *CAN_LISTEN && !program.metadata().is_ok_and(|found| found.permissions().mode() & SET_USER_ID != 0)
}

/// What the broker does for one command.
#[derive(Default)]
pub struct Duties {
    pub attribute_guard: Option<AttributeGuard>,
}

impl Duties {
    /// Adds the rules that stop the calls which these duties need to see.
    pub fn add_rules(&self, filter: &mut Filter) {
        if self.attribute_guard.is_some() {
            calls::stop_attribute_changes(filter);
            filter.without_listener_fail_with(Errno::PERM);
        }
    }
}

/// The running broker. Dropping it ends its thread, and any call that is stopped from then on fails.
pub struct Broker {
    /// Closing it tells the thread to end.
    lifeline: Option<PipeWriter>,
    thread: Option<JoinHandle<()>>,
}

impl Broker {
    pub fn start(listener: Listener, duties: Duties) -> io::Result<Self> {
        let (stop, lifeline) = io::pipe()?;
        let service = Service { queue: Queue::new(listener)?, callers: Callers::new(true)?, duties };
        let thread = thread::Builder::new().spawn(move || service.run(&stop))?;
        Ok(Self { lifeline: Some(lifeline), thread: Some(thread) })
    }
}

impl Drop for Broker {
    fn drop(&mut self) {
        self.lifeline = None;
        if let Some(thread) = self.thread.take() {
            let _ = thread.join();
        }
    }
}

struct Service {
    queue: Queue,
    callers: Callers,
    duties: Duties,
}

impl Service {
    fn run(mut self, stop: &PipeReader) {
        loop {
            let events = self.queue.wait([Some(stop.as_fd()), None], None);
            if events.is_finished || events.others[0] != Readiness::Idle {
                return;
            }
            if let Some(call) = events.call {
                let failure = |error| Answer::Fail(Errno::from_io_error(&error).unwrap_or(Errno::IO));
                let answer = self.decide(&call).unwrap_or_else(failure);
                self.queue.listener().answer(&call, answer);
            }
        }
    }

    fn decide(&mut self, call: &Notification) -> io::Result<Answer> {
        let caller = self.callers.of(call, self.queue.listener());
        let Some(operation) = calls::decode(call, &caller)? else { return Ok(Answer::Continue) };

        if let (Some(guard), Operation::ChangeAttribute(target, change)) = (&self.duties.attribute_guard, &operation) {
            guard.carry_out(&caller, target, *change)?;
            return Ok(Answer::Done);
        }
        Ok(Answer::Continue)
    }
}
