use std::sync::{Mutex, MutexGuard, PoisonError};

use super::{ChangeSet, Committed, FileBackend, Operation, Spool};
use crate::call::Event;
use crate::report::ChangeNote;
use crate::{Call, Result, Scope};

/// The changes that a running tool has asked for. The dispatcher commits them if the tool succeeds.
#[derive(Default)]
pub(crate) struct Stage(Mutex<Staged>);

#[derive(Default)]
pub(super) struct Staged {
    pub operations: Vec<Operation>,
    pub dry_run: bool,
    pub spools: Vec<Spool>,
}

impl Stage {
    pub(super) fn lock(&self) -> MutexGuard<'_, Staged> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Hands what was staged to the backend, which asks for approval if the call needs it.
    pub async fn commit(&self, tool: &str, scope: &Scope) -> Result<()> {
        let Staged { operations, dry_run, spools: _spools } = std::mem::take(&mut *self.lock());
        if operations.is_empty() {
            return Ok(());
        }
        let change = ChangeSet { tool: tool.to_owned(), operations, dry_run, outside_jail: scope.lifts_jail() };
        let backend = scope.ports.get::<dyn FileBackend>()?;
        let call = scope.ports.call();
        let _hold = call.hold()?;
        report(call, backend.commit(change).await?);
        Ok(())
    }
}

pub(super) fn report(call: &Call, Committed { id, notes, .. }: Committed) {
    let last = id.clone().map_or(ChangeNote::DryRun, |id| ChangeNote::Made { id });
    if let Some(id) = id {
        call.report(Event::Changed(id));
    }
    for note in notes {
        call.note(note);
    }
    call.note(last);
}
