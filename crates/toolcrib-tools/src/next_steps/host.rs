//! What a model can do about skills, authored tools, HTTP and the remote backend.

use toolcrib_core::report::{HostCause, HostNote, NextStep};

pub(super) fn after_error(cause: &HostCause) -> Vec<NextStep> {
    match *cause {}
}

pub(super) fn after_note(note: &HostNote) -> Vec<NextStep> {
    match *note {}
}
