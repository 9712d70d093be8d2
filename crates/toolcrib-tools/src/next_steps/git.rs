//! What a model can do about git.

use toolcrib_core::report::{GitCause, GitNote, NextStep};

pub(super) fn after_error(cause: &GitCause) -> Vec<NextStep> {
    match *cause {}
}

pub(super) fn after_note(note: &GitNote) -> Vec<NextStep> {
    match *note {}
}
