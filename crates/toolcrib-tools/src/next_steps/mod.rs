//! The next step for each cause and note that a backend reports: which tool to call, or which argument to pass.

mod changes;
mod commands;
mod files;
mod git;
mod history;
mod host;

use toolcrib_core::report::{Cause, NextStep, NextSteps, Note};

/// The next steps that the built-in tools make possible.
pub struct BuiltinSteps;

impl NextSteps for BuiltinSteps {
    fn after_error(&self, cause: &Cause) -> Vec<NextStep> {
        match cause {
            Cause::Command(cause) => commands::after_error(cause),
            Cause::File(cause) => files::after_error(cause),
            Cause::Git(cause) => git::after_error(cause),
            Cause::Change(cause) => changes::after_error(cause),
            Cause::History(cause) => history::after_error(cause),
            Cause::Host(cause) => host::after_error(cause),
        }
    }

    fn after_note(&self, note: &Note) -> Vec<NextStep> {
        match note {
            Note::Command(note) => commands::after_note(note),
            Note::File(note) => files::after_note(note),
            Note::Git(note) => git::after_note(note),
            Note::History(note) => history::after_note(note),
            Note::Host(note) => host::after_note(note),
            _ => Vec::new(),
        }
    }
}
