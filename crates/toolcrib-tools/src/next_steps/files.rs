//! What a model can do about paths, reads and searches.

use toolcrib_core::report::{FileCause, FileNote, NextStep};

pub(super) fn after_error(cause: &FileCause) -> Vec<NextStep> {
    match *cause {}
}

pub(super) fn after_note(note: &FileNote) -> Vec<NextStep> {
    match *note {}
}
