//! Words the history's errors and notes for a person at a shell.
//!
//! The backend says only what happened. A tool ends that with arguments that a model can pass, and this module ends it
//! with commands and flags.

use toolcrib::Error;
use toolcrib_core::report::{Cause, ChangeCause, HistoryCause, HistoryNote, LaterChange, Note};

/// `toolcrib` is how a command starts. In a fork that includes `--fork`, without which it would act on the parent.
pub(super) fn for_error(error: &Error, toolcrib: &str) -> String {
    let step = match error.cause() {
        Some(Cause::History(cause)) => after_history_error(cause, toolcrib),
        Some(Cause::Change(ChangeCause::RecoveredInstead(_) | ChangeCause::ChangedMeanwhile { .. })) => {
            "; look at the files, and run this again if need be".to_owned()
        }
        Some(Cause::Change(ChangeCause::TooLargeToUndo { .. })) => {
            ". Undo it in parts with --path, or raise the limit with --set max_undo_bytes=SIZE".to_owned()
        }
        _ => String::new(),
    };
    format!("{error}{step}")
}

fn after_history_error(cause: &HistoryCause, toolcrib: &str) -> String {
    match cause {
        HistoryCause::LockHeldTooLong => ". Try again".to_owned(),
        HistoryCause::CheckpointsOff => ". Add --set undo_commands=true".to_owned(),
        HistoryCause::NoSuchChange { .. } => format!("; `{toolcrib} changes` lists them"),
        HistoryCause::DamagedRecord { .. } => format!("; name another change, which `{toolcrib} changes` lists"),
        HistoryCause::AlreadyUndone { .. } => {
            format!(". To bring it back, undo that undo, which `{toolcrib} changes` lists")
        }
        HistoryCause::NothingToUndo { passed_over: Some(change) } => {
            format!(". To undo it: {toolcrib} undo {}", change.id)
        }
        HistoryCause::ChangedSince { by: None, .. } => {
            ". Edit the file yourself, or undo other files with --path".to_owned()
        }
        HistoryCause::ChangedSince { by: Some(LaterChange { id, is_outside: true, .. }), .. } => {
            format!(". Undo other files with --path, or if that work may go, first run `{toolcrib} undo {id}`")
        }
        HistoryCause::ChangedSince { by: Some(LaterChange { id, .. }), first, .. } => {
            format!(
                ". Run `{toolcrib} undo {id}` first, or take back all from there on: {toolcrib} undo --since {first}"
            )
        }
        HistoryCause::GitObjectGone { .. } => ". Undo only files with --path".to_owned(),
        _ => String::new(),
    }
}

/// `change` is the id of the change that was undone.
pub(super) fn for_note(note: &Note, change: &str, toolcrib: &str) -> String {
    let step = match note {
        Note::History(HistoryNote::PassedOver(changes)) => match changes.as_slice() {
            [only] => format!(". To undo that too: {toolcrib} undo {}", only.id),
            _ => format!(". To undo one of those too: {toolcrib} undo ID"),
        },
        Note::History(HistoryNote::LeftAsSaved { .. }) => {
            format!(". To bring the old one back: {toolcrib} undo {change} --path FILE")
        }
        _ => String::new(),
    };
    format!("{note}{step}")
}
