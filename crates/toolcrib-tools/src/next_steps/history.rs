//! What a model can do about changes and their undo.

use toolcrib_core::report::{HistoryCause, HistoryNote, NextStep};

pub(super) fn after_error(cause: &HistoryCause) -> Vec<NextStep> {
    match *cause {}
}

pub(super) fn after_note(note: &HistoryNote) -> Vec<NextStep> {
    match *note {}
}
