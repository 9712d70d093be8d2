//! Deals with a change that failed part of the way, or whose process died. All of it runs under the workspace's lock.

use toolcrib_core::report::{ChangeCause, Recovery};
use toolcrib_core::{Error, ErrorCode, Result};

use super::Context;
use super::apply::{self, Stopped};
use super::rollback::Rollback;
use crate::history::{History, Record, change_id, lock};

/// Finishes the pending change if all its steps were done, and takes it back otherwise. `None` if there is none.
pub fn recover(context: &Context, history: &mut History) -> Result<Option<Recovery>> {
    if !History::has_pending(history.directory()) {
        history.discard_draft();
        return Ok(None);
    }

    let _writing = lock::delay_exit();
    let id = change_id(history.next_number());
    let Some(record) = history.read_pending()? else {
        history.publish(&[])?;
        return Ok(Some(Recovery::RecordDamaged { id }));
    };

    let rollback = Rollback { context, record: &record };
    let outcome = if rollback.is_complete() {
        finish(context, history, &record).map(|()| Recovery::Finished { tool: record.header.author.tool.clone(), id })
    } else {
        take_back(context, history, &record, rollback.steps_reached())
    };
    outcome.map(Some).map_err(|obstacle| stuck(history, &record, None, obstacle))
}

/// Takes back a change that has just failed, and gives the error to report.
pub(super) fn abandon(context: &Context, history: &mut History, record: &Record, stopped: Stopped) -> Error {
    let Stopped { steps_done, error } = stopped;
    match take_back(context, history, record, steps_done) {
        // The dispatcher runs the tool again after a conflict, so the caller may never see this one.
        Ok(Recovery::TakenBack { .. }) if error.code() == ErrorCode::Conflict => error,
        Ok(Recovery::TakenBack { .. }) => ChangeCause::TakenBack { failure: error.into() }.into(),
        Ok(recovery) => ChangeCause::PartlyTakenBack { failure: error.into(), recovery }.into(),
        Err(obstacle) => stuck(history, record, Some(error), obstacle),
    }
}

/// Adds the pending change, all of whose steps are done, to the history.
pub(super) fn finish(context: &Context, history: &mut History, record: &Record) -> Result<()> {
    apply::remove_temporaries(context, &record.header)?;
    history.publish(&[])
}

/// Rolls the pending change back. If some paths had to be left, it stays in the history, which keeps their old bytes.
fn take_back(context: &Context, history: &mut History, record: &Record, steps_done: usize) -> Result<Recovery> {
    let tool = record.header.author.tool.clone();
    let left = Rollback { context, record }.run(steps_done)?;
    if left.is_empty() {
        history.discard_pending()?;
        return Ok(Recovery::TakenBack { tool });
    }

    let conflicts: Vec<String> = left.iter().map(|path| context.shown(path)).collect();
    history.publish(&conflicts)?;
    Ok(Recovery::PartlyTakenBack { tool, id: change_id(record.number), conflicts })
}

fn stuck(history: &History, record: &Record, failure: Option<Error>, obstacle: Error) -> Error {
    let cause = ChangeCause::Stuck {
        tool: record.header.author.tool.clone(),
        failure: failure.map(Box::new),
        obstacle: obstacle.into(),
        pending: history.pending_path().display().to_string(),
    };
    cause.into()
}
