//! What the broker does for one command: which calls it has stopped, and how it answers each.

use std::io;
use std::time::Duration;

use toolcrib_sys::sandbox::{Answer, Filter, Notification};

use super::caller::Caller;
use super::calls;
use super::guard::{Guard, Reply, Saver};
use super::queue::Queue;
use super::saving::{self, Descendants, Record};
use crate::command::{Lockdown, Supervision};

pub struct Duties {
    pub(super) recorder: Option<Box<dyn Record>>,
    guard: Option<Guard>,
    pub(super) is_sandboxed: bool,
    is_landlocked: bool,
    /// In a user namespace of ours, even a process that has made itself non-dumpable can be read.
    has_user_namespace: bool,
    /// The calls are still bubblewrap's own. It makes mount points in a tree of its own, whose paths are not the host's.
    is_setting_up: bool,
    stops_execs: bool,
}

impl Duties {
    pub(super) fn new(supervision: &Supervision, recorder: Option<Box<dyn Record>>, guard: Option<Guard>) -> Self {
        let is_bubblewrap = matches!(supervision.lockdown, Lockdown::Bubblewrap);
        Self {
            recorder,
            guard,
            is_sandboxed: !matches!(supervision.lockdown, Lockdown::None),
            is_landlocked: matches!(supervision.lockdown, Lockdown::Landlock { .. }),
            has_user_namespace: is_bubblewrap || supervision.entry.is_some(),
            is_setting_up: is_bubblewrap,
            stops_execs: false,
        }
    }

    /// Has the recorder hear of each `exec` too.
    pub(super) fn stopping_execs(self) -> Self {
        Self { stops_execs: true, ..self }
    }

    /// Whether there is anything for a broker to do.
    pub fn is_empty(&self) -> bool {
        self.recorder.is_none() && self.guard.is_none()
    }

    /// Adds the rules that stop the calls which these duties need to see. Add the sandbox's own denials first.
    pub fn add_rules(&self, filter: &mut Filter) {
        if self.is_landlocked && self.guard.is_none() {
            calls::deny_attribute_changes(filter);
        }
        if self.is_empty() {
            return;
        }

        if self.is_setting_up {
            calls::stop_for_bubblewrap(filter);
        }
        match &self.guard {
            Some(guard) => guard.add_rules(filter),
            None => calls::stop_writes(filter),
        }
        if self.stops_execs {
            calls::stop_execs(filter);
        }
        if !self.has_user_namespace {
            calls::keep_callers_readable(filter);
        }
    }

    /// An error is the one to fail the call with.
    pub(super) fn answer(&mut self, call: &Notification, caller: &Caller, queue: &Queue) -> io::Result<Reply> {
        if calls::installs_filter(call.call) {
            self.is_setting_up = false;
            return Ok(Some(Answer::Continue));
        }
        if self.is_setting_up {
            return Ok(Some(Answer::Continue));
        }

        if let (Some(recorder), Some(arguments)) = (&mut self.recorder, calls::arguments_of_exec(call)) {
            // This only names changes, so the program starts whatever comes of it.
            let _ = recorder.before_exec(caller, arguments, &Descendants(queue));
            return Ok(Some(Answer::Continue));
        }

        if let Some(guard) = &mut self.guard {
            return guard.answer(call, caller, &mut Saver::new(self.recorder.as_deref_mut(), queue, call.thread_id)?);
        }
        if let (Some(recorder), Some(operation)) = (&mut self.recorder, calls::decode(call, caller)?) {
            saving::save(&mut **recorder, caller, &operation, queue)?;
        }
        Ok(Some(Answer::Continue))
    }

    /// How long the broker may be idle before it calls [`Duties::catch_up`].
    pub(super) fn guard_is_due(&self) -> Option<Duration> {
        self.guard.as_ref()?.next_look()
    }

    /// Does the guard's work that no call has prompted.
    pub(super) fn catch_up(&mut self, queue: &Queue) {
        if let Some(guard) = self.guard.as_mut().filter(|guard| guard.next_look().is_some())
            && let Ok(mut saver) = Saver::new(self.recorder.as_deref_mut(), queue, 0)
        {
            guard.catch_up(&mut saver);
        }
    }
}
