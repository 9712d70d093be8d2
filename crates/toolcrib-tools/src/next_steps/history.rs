//! What a model can do about changes and their undo.

use toolcrib_core::report::{HistoryCause, HistoryNote, LaterChange, NextStep};

pub(super) fn after_error(cause: &HistoryCause) -> Vec<NextStep> {
    let step = match cause {
        HistoryCause::NoSuchChange { .. } => return vec![NextStep::with_tool("list_changes", "; see list_changes")],
        HistoryCause::LockHeldTooLong => ". Try again",
        HistoryCause::UnrecordedCommand { .. } => ". Then try again, or undo another change by its id",
        HistoryCause::DamagedRecord { .. } => "; undo another change by its id",
        HistoryCause::AlreadyUndone { .. } => ". To bring it back, undo that undo",
        HistoryCause::NothingToUndo { passed_over: Some(change) } => &format!("; to undo it, pass id={}", change.id),
        HistoryCause::ChangedSince { by: None, .. } => ". Edit the file instead, or give `path` to undo other files",
        HistoryCause::ChangedSince { by: Some(LaterChange { id, is_outside: true, .. }), .. } => {
            &format!(". Give `path` to undo other files, or undo {id} first if that work may go")
        }
        HistoryCause::ChangedSince { by: Some(LaterChange { id, .. }), first, .. } => {
            &format!(". Undo {id} first, or pass since={first} to take back all from there on")
        }
        HistoryCause::OpenForWriting { .. } => ", or give `path` to undo other files",
        HistoryCause::GitObjectGone { .. } => ". Give `path` to undo only files",
        _ => return Vec::new(),
    };
    vec![NextStep::always(step)]
}

pub(super) fn after_note(note: &HistoryNote) -> Vec<NextStep> {
    match note {
        HistoryNote::Changed { id, .. } => {
            vec![NextStep::with_tool("undo", format!("; undo id={id}")), NextStep::always(format!(", as {id}"))]
        }
        HistoryNote::SavedByAnother { id, .. } => {
            vec![NextStep::with_tool(
                "undo",
                format!("; undo with id={id} and that file as `path` brings the other version back"),
            )]
        }
        HistoryNote::LeftAsSaved { .. } => {
            vec![NextStep::with_tool("undo", "; only an undo with that file as `path` brings the old one back")]
        }
        _ => Vec::new(),
    }
}
