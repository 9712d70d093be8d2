//! The journal while this process holds the workspace's lock, and the work that keeps its history in order.

use std::path::Path;

use toolcrib_core::files::Committed;
use toolcrib_core::report::{ChangeNote, HistoryNote, Note, Recovery};
use toolcrib_core::{Call, ErrorCode, Result};

use super::Journal;
use crate::change::{Context, recovery};
use crate::history::lock::{self, RootLock};
use crate::history::{Author, History, Step};
use crate::recording::capture::{self, Ending};
use crate::recording::marker;
use crate::recording::sweep::{self, Baseline, Failure, Purpose, Sweep};
use crate::store::reserve;

/// What this process remembers from one time that it holds the lock to the next.
#[derive(Default)]
pub(super) struct Memory {
    baseline: Baseline,
    /// The last recovery that it made, until a result has reported it.
    recovery: Option<Recovery>,
}

pub(super) struct Locked<'a> {
    pub context: &'a Context,
    pub history: History,
    journal: &'a Journal,
    call: &'a Call,
    memory: &'a mut Memory,
    /// The recovery came just before the work in hand.
    is_recovery_fresh: bool,
}

impl Journal {
    /// Runs `work` as the only writer on this root, after any recovery.
    pub(super) fn locked<T>(
        &self,
        context: &Context,
        call: &Call,
        work: impl FnOnce(&mut Locked) -> Result<T>,
    ) -> Result<T> {
        self.jail.main_root()?.check_in_place()?;
        self.holding_the_lock(context, call, |locked| {
            if let Some(recovery) = recovery::recover(context, &mut locked.history)? {
                locked.memory.recovery = Some(recovery);
                locked.is_recovery_fresh = true;
            }

            let result = work(locked)?;
            locked.history.collect_garbage();
            Ok(result)
        })
    }

    /// Keeps the history still while `work` reads it. It changes no file of the workspace, so it recovers nothing.
    pub(super) fn locked_for_reading<T>(
        &self,
        context: &Context,
        call: &Call,
        work: impl FnOnce(&mut Locked) -> Result<T>,
    ) -> Result<T> {
        self.holding_the_lock(context, call, |locked| {
            if !History::has_pending(locked.history.directory()) {
                locked.record_background_work();
            }
            work(locked)
        })
    }

    fn holding_the_lock<T>(
        &self,
        context: &Context,
        call: &Call,
        work: impl FnOnce(&mut Locked) -> Result<T>,
    ) -> Result<T> {
        let mut memory = lock::lock_unless_cancelled(&self.shared.memory, call)?;
        let directory = self.state.make("journal")?;
        let _lock = RootLock::acquire(self.jail.main_root()?, &directory, call)?;
        self.shared.objects.invalidate();

        let had_reserve = reserve::exists(&directory);
        let history = self.open_history(directory.clone())?;
        let result =
            work(&mut Locked { context, history, journal: self, call, memory: &mut memory, is_recovery_fresh: false });
        self.shared.objects.discard_unsynced();

        // A journal that was refused, as one of a newer format is, must be left untouched.
        if had_reserve || (result.is_ok() && directory.join("format").exists()) {
            let _ = reserve::restore(&directory);
        }
        result
    }
}

impl Locked<'_> {
    pub fn fresh_recovery(&self) -> Option<Recovery> {
        self.memory.recovery.clone().filter(|_| self.is_recovery_fresh)
    }

    pub fn take_recovery(&mut self) -> Option<Recovery> {
        self.memory.recovery.take()
    }

    /// Reports an earlier recovery with `outcome`. A conflict does not get it, since the caller may see only the retry.
    pub fn with_recovery_note(&mut self, outcome: Result<Committed>) -> Result<Committed> {
        match outcome {
            Ok(mut committed) => {
                committed.notes.extend(self.take_recovery().map(|recovery| ChangeNote::Recovered(recovery).into()));
                Ok(committed)
            }
            Err(error) => {
                if let Some(recovery) = self.memory.recovery.take_if(|_| error.code() != ErrorCode::Conflict) {
                    self.call.note(ChangeNote::Recovered(recovery));
                }
                Err(error)
            }
        }
    }

    /// Makes room in the history, sparing the changes from `spared_from` on, and says what went.
    pub fn evict(&mut self, spared_from: u64) -> Vec<HistoryNote> {
        self.history.evict(self.context.config.max_undo_bytes.bytes(), spared_from)
    }

    pub fn with_evictions(&mut self, mut committed: Committed, spared_from: u64) -> Committed {
        committed.notes.extend(self.evict(spared_from).into_iter().map(Note::from));
        committed
    }

    pub fn has_baseline(&self) -> bool {
        self.journal.covers_commands() && self.memory.baseline.exists(&self.history)
    }

    /// Prepares the journal for a command's work. Recording it must be possible even if the command fills the disk.
    pub fn prepare_for_command(&mut self) -> Result<()> {
        self.history.mark_version()?;
        lock::announce_session(self.history.directory(), &self.context.session)?;
        reserve::restore(self.history.directory()).map_err(|error| self.history.failure(error))
    }

    /// Adds what a captured run has written so far to the history. After a failure its capture stays, for the next try.
    pub fn fold(&mut self, run: u32, ending: Option<Ending>) -> Vec<HistoryNote> {
        // A file tool's draft may be waiting on what is in the store so far, which a failure would drop.
        let _ = self.history.objects.sync();
        capture::fold(self.context, &mut self.history, &mut self.memory.baseline, run, ending).unwrap_or_else(|error| {
            tracing::warn!(reason = error.message(), "a capture was not recorded");
            self.history.objects.discard_unsynced();
            let unrecorded = HistoryNote::NotRecordedYet { reason: error.message().to_owned() };
            capture::refusal(self.history.directory(), run).into_iter().chain([unrecorded]).collect()
        })
    }

    /// Folds the captures that `is_wanted` picks, and those whose calls have ended.
    pub fn fold_captures(&mut self, is_wanted: impl Fn(&Path, u32) -> bool) -> Vec<HistoryNote> {
        let journal = self.history.directory().to_owned();
        let mut notes = Vec::new();
        for run in capture::runs(&journal) {
            if !marker::is_call_active(&journal, run) || is_wanted(&journal, run) {
                let said = self.fold(run, None);
                notes.extend(said.iter().filter(|note| matches!(note, HistoryNote::NotRecordedYet { .. })).cloned());
                self.journal.keep_for_its_caller(run, said);
            }
        }
        notes
    }

    /// Records what background processes have written, and what commands did before their servers were killed.
    pub fn record_background_work(&mut self) -> Vec<HistoryNote> {
        self.fold_captures(|_, _| false)
    }

    pub fn record_abandoned_runs(&mut self) -> Vec<HistoryNote> {
        let mut notes = self.record_background_work();
        let is_abandoned = |run: &marker::SweptRun| !lock::is_locked(&run.path);
        if self.journal.covers_commands() && marker::swept_runs(self.history.directory()).iter().any(is_abandoned) {
            notes.extend(self.sweep(Purpose::Record, None, false).err().map(Failure::into_note));
        }
        notes
    }

    pub fn sweep(
        &mut self,
        purpose: Purpose,
        author: Option<Author>,
        covers_granted_paths: bool,
    ) -> Result<Vec<HistoryNote>, Failure> {
        // A sweep would take a captured command's writes for someone else's.
        self.fold_captures(|_, _| true);

        let tracker = &self.journal.shared.tracker;
        let sweep = Sweep { context: self.context, tracker, call: self.call, purpose, author, covers_granted_paths };
        sweep.run(&mut self.history, &mut self.memory.baseline)
    }

    /// An undo or a file tool works even if this fails.
    pub fn sweep_if_there_is_a_baseline(&mut self) {
        if self.has_baseline() {
            let _ = self.sweep(Purpose::Record, None, false);
        }
    }

    /// If another program has changed a file that `steps` are about to change, that is recorded first.
    pub fn catch_up_before(&mut self, steps: &[Step]) {
        let paths: Vec<&Path> = steps.iter().flat_map(Step::effects).map(|effect| effect.path).collect();
        self.fold_captures(|journal, run| capture::has_touched(journal, run, &paths));
        if self.has_baseline() && sweep::is_due_before(self.context, &self.history, &mut self.memory.baseline, steps) {
            self.sweep_if_there_is_a_baseline();
        }
    }
}
