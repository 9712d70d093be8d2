//! Checkpoints: sweeps that a person or a client's hook asks for, round work that toolcrib does not run itself.
//!
//! A hook may never report that a tool has ended. So the checkpoint before a tool leaves the same marker as a command
//! whose server was killed, and the next sweep, whoever makes it, blames that tool.

use toolcrib_core::files::{Checkpoint, Committed};
use toolcrib_core::report::{HistoryCause, Note};
use toolcrib_core::{Call, Result};

use super::Journal;
use crate::history::{Author, change_id};
use crate::recording::marker::Marker;
use crate::recording::sweep::Purpose;

impl Journal {
    /// Records what has changed since the last sweep.
    pub(crate) fn checkpoint(&self, request: &Checkpoint, call: &Call) -> Result<Committed> {
        if !self.covers_commands() {
            return Err(HistoryCause::CheckpointsOff.into());
        }

        let context = self.context();
        let author = match request.call.clone() {
            Some(named) => Author {
                agent: Some(named.agent),
                command: named.command.map(|line| self.recorded_line(line)),
                ..context.author(&named.tool, call)
            },
            None => context.author("checkpoint", call),
        };

        self.locked(&context, call, |locked| {
            locked.prepare_for_command()?;
            if request.outside {
                locked.record_abandoned_runs();
            } else {
                locked.record_background_work();
            }

            let first = locked.history.next_number();
            // An agent's work has been done by now, and must be recorded even if not all of it can be saved.
            let is_done = !request.outside && locked.has_baseline();
            let purpose = if is_done { Purpose::Record } else { Purpose::BeforeCommand };
            let swept = locked.sweep(purpose, (!request.outside).then(|| author.clone()), false);
            let notes = swept.map_err(|failure| failure.into_error(HistoryCause::NoCheckpoint))?;

            if request.outside && request.call.is_some() {
                let run = fastrand::u32(..);
                let opened =
                    Marker::create(locked.history.directory(), run, &Author { run: Some(run), ..author }, false);
                opened.map_err(|error| locked.history.failure(error))?;
            }

            let id = locked.history.records_from(first).filter(|record| record.header.author.run.is_none()).last();
            let committed = Committed::default().id(id.map(|record| change_id(record.number)));
            Ok(locked.with_evictions(committed.notes(notes.into_iter().map(Note::from).collect::<Vec<_>>()), first))
        })
    }
}
