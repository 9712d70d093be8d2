//! What the broker does for one command: which calls it has stopped, and how it answers each.
//!
//! A new guard is a field of [`Duties`], its rules in [`Duties::add_rules`], and a step of [`Duties::answer`].

use std::io;

use toolcrib_sys::Errno;
use toolcrib_sys::sandbox::{Answer, Filter, Notification};

use super::attributes::AttributeGuard;
use super::caller::Caller;
use super::calls::{self, Operation};
use super::queue::Queue;
use super::saving::{self, Record};
use crate::command::{Lockdown, Supervision};

pub struct Duties {
    pub(super) recorder: Option<Box<dyn Record>>,
    attribute_guard: Option<AttributeGuard>,
    pub(super) is_sandboxed: bool,
    /// In a user namespace of ours, even a process that has made itself non-dumpable can be read.
    has_user_namespace: bool,
    /// The calls are still bubblewrap's own. It makes mount points in a tree of its own, whose paths are not the host's.
    is_setting_up: bool,
}

impl Duties {
    pub(super) fn new(supervision: &Supervision, recorder: Option<Box<dyn Record>>) -> Self {
        let is_bubblewrap = matches!(supervision.lockdown, Lockdown::Bubblewrap);
        let attribute_guard = match &supervision.lockdown {
            Lockdown::Landlock { write, .. } => Some(AttributeGuard::new(write)),
            Lockdown::None | Lockdown::Bubblewrap => None,
        };
        Self {
            recorder,
            attribute_guard,
            is_sandboxed: !matches!(supervision.lockdown, Lockdown::None),
            has_user_namespace: is_bubblewrap || supervision.entry.is_some(),
            is_setting_up: is_bubblewrap,
        }
    }

    /// Whether there is anything for a broker to do.
    pub fn is_empty(&self) -> bool {
        self.recorder.is_none() && self.attribute_guard.is_none()
    }

    /// Adds the rules that stop the calls which these duties need to see. Add the sandbox's own denials first.
    pub fn add_rules(&self, filter: &mut Filter) {
        if self.is_setting_up {
            calls::stop_for_bubblewrap(filter);
        }
        if self.attribute_guard.is_some() {
            calls::stop_attribute_changes(filter);
        }

        if self.recorder.is_some() {
            calls::stop_writes(filter);
            if !self.has_user_namespace {
                calls::keep_callers_readable(filter);
            }
        } else {
            // A guard can do without a broker by denying all that it would have checked. Saving cannot.
            filter.without_listener_fail_with(Errno::PERM);
        }
    }

    /// An error is the one to fail the call with.
    pub(super) fn answer(&mut self, call: &Notification, caller: &Caller, queue: &Queue) -> io::Result<Answer> {
        if calls::installs_filter(call.call) {
            self.is_setting_up = false;
            return Ok(Answer::Continue);
        }
        if self.is_setting_up {
            return Ok(Answer::Continue);
        }
        let Some(operation) = calls::decode(call, caller)? else { return Ok(Answer::Continue) };

        if let Some(recorder) = &mut self.recorder {
            saving::save(&mut **recorder, caller, &operation, queue)?;
        }
        if let (Some(guard), Operation::ChangeAttribute(target, change)) = (&self.attribute_guard, &operation) {
            guard.carry_out(caller, target, *change)?;
            return Ok(Answer::Done);
        }
        Ok(Answer::Continue)
    }
}
