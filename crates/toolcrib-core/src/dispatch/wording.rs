//! Ends each error and note with the first next step that the caller's tools allow.

use std::sync::Arc;

use super::Dispatcher;
use super::registry::Runtime;
use crate::Error;
use crate::report::{NextStep, NextSteps, Note};

pub(super) struct Wording<'a> {
    next_steps: Option<Arc<dyn NextSteps>>,
    dispatcher: &'a Dispatcher,
}

impl<'a> Wording<'a> {
    pub fn new(runtime: &Runtime, dispatcher: &'a Dispatcher) -> Self {
        Self { next_steps: runtime.ports.get().ok(), dispatcher }
    }

    /// A tool's own suggestion comes before the usual step for the cause.
    pub fn error(&self, error: &Error) -> String {
        let usual_step = || self.first_possible(self.next_steps.as_ref()?.after_error(error.cause()?));
        let suggestion = error.suggestion(|tool| self.dispatcher.offers(tool)).map(str::to_owned);
        error.message().to_owned() + &suggestion.or_else(usual_step).unwrap_or_default()
    }

    pub fn note(&self, note: &Note) -> String {
        let step = self.next_steps.as_ref().and_then(|steps| self.first_possible(steps.after_note(note)));
        note.to_string() + &step.unwrap_or_default()
    }

    fn first_possible(&self, steps: Vec<NextStep>) -> Option<String> {
        let is_possible = |step: &NextStep| step.tool.is_none_or(|tool| self.dispatcher.offers(tool));
        steps.into_iter().find(is_possible).map(|step| step.text)
    }
}
