//! What a model can do about commands, sandboxes and background processes.

use toolcrib_core::report::{CommandCause, CommandNote, NextStep};

pub(super) fn after_error(cause: &CommandCause) -> Vec<NextStep> {
    match *cause {}
}

pub(super) fn after_note(note: &CommandNote) -> Vec<NextStep> {
    match *note {}
}
