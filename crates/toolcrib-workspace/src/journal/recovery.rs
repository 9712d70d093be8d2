//! Deals with a change that failed part of the way, or whose process died.

use std::path::PathBuf;

use toolcrib_core::{Call, Error, ErrorCode, Result};

use super::history::change_id;
use super::lock::{self, RootLock};
use super::record::Record;
use super::store::Store;
use super::{Journal, apply, rollback};

const MAX_NAMED_CONFLICTS: usize = 20;

impl Journal {
    /// What to tell the operator about a change that a dead process left unfinished. With the gate open it is recovered.
    pub fn recover_at_start(&self) -> Vec<String> {
        let mut warnings = self.recover_change();
        let unswept = self.sweep_after_a_kill().err();
        warnings.extend(
            unswept
                .map(|error| format!("what an interrupted command changed is not recorded yet: {}", error.message())),
        );
        warnings
    }

    fn recover_change(&self) -> Vec<String> {
        let Some(directory) = self.state.path("journal").ok().filter(|directory| Store::has_unfinished(directory))
        else {
            return Vec::new();
        };
        let report = match self.config.enable_exec_tools {
            // The report stays for the caller too, whose `undo` may be meant for the interrupted change.
            true => self.locked(&Call::default(), |_, turn| Ok(turn.recovery.report.clone())),
            false => self.open_store(directory).map(|store| {
                self.is_interrupted(&store).then(|| {
                    "a change was interrupted, and the files may hold part of it (see list_changes). toolcrib is \
                     read-only and has left them; start it with --exec to recover"
                        .to_owned()
                })
            }),
        };
        report.unwrap_or_else(|error| Some(error.message().to_owned())).into_iter().collect()
    }

    /// Keeps a tool from basing its change on half of an interrupted one.
    pub fn recover_before_reading(&self) -> Result<()> {
        let Ok(directory) = self.state.path("journal") else { return Ok(()) };
        if self.config.enable_exec_tools && Store::has_pending(&directory) {
            let store = self.open_store(directory)?;
            if self.is_interrupted(&store) {
                return self.locked(&Call::default(), |_, _| Ok(()));
            }
        }
        Ok(())
    }

    /// Whether there is a pending change that nobody is working on.
    pub fn is_interrupted(&self, store: &Store) -> bool {
        let has_pending = || Store::has_pending(store.directory());
        let lock = || RootLock::if_free(self.jail.main_root().ok()?, store.directory());
        has_pending() && lock().is_some_and(|_held| has_pending())
    }

    /// Finishes or takes back the pending change, if there is one, and says which. Call it under the root's lock.
    pub fn recover(&self, store: &mut Store) -> Result<Option<String>> {
        if !Store::has_pending(store.directory()) {
            store.discard_draft();
            return Ok(None);
        }
        let _writing = lock::delay_exit();
        let id = change_id(store.next_number());
        let Some(record) = store.read_pending()? else {
            store.publish(&[])?;
            return Ok(Some(format!(
                "a change was interrupted and its record is damaged, so the files may hold part of it. The record is \
                 kept as {id}. Check the files; any named .toolcrib-*.tmp hold the old or new content of one beside them"
            )));
        };
        let tool = &record.header.tool;
        let report = if rollback::is_complete(&self.jail, &record) {
            self.finish(store, &record)
                .map(|()| format!("an interrupted {tool} had finished its work, and is now {id}"))
        } else {
            let report = self.take_back(store, &record, rollback::steps_reached(&self.jail, &record));
            let clean = || format!("an interrupted {tool} was taken back, so none of it happened");
            report.map(|conflict| conflict.unwrap_or_else(clean))
        };
        report.map(Some).map_err(|cause| {
            ErrorCode::IoError.with(format!("an interrupted {tool} cannot be recovered yet, {}", stuck(store, &cause)))
        })
    }

    /// Takes back the first `done` steps of a change that failed with `error`.
    pub fn abandon(&self, store: &mut Store, record: &Record, done: usize, error: Error) -> Error {
        let outcome = match self.take_back(store, record, done) {
            Ok(None) if error.code() == ErrorCode::Conflict => return error,
            Ok(None) => return error.code().with(format!("{}. Nothing was changed", error.message())),
            Ok(Some(report)) => report,
            Err(cause) => format!("Taking the change back failed too, {}", stuck(store, &cause)),
        };
        ErrorCode::IoError.with(format!("{}. {outcome}", error.message()))
    }

    /// Adds the pending change, all of whose steps are done, to the history.
    pub fn finish(&self, store: &mut Store, record: &Record) -> Result<()> {
        apply::remove_temporaries(&self.jail, record)?;
        store.publish(&[])
    }

    /// Rolls the pending change back. If some paths had to be left, it stays in the history and they are reported.
    fn take_back(&self, store: &mut Store, record: &Record, done: usize) -> Result<Option<String>> {
        let shown = |path: &PathBuf| self.jail.display(path);
        let left: Vec<String> = rollback::run(&self.jail, record, done)?.iter().map(shown).collect();
        if left.is_empty() {
            return store.discard_pending().map(|()| None);
        }
        store.publish(&left)?;
        let mut named = left[..left.len().min(MAX_NAMED_CONFLICTS)].join(", ");
        if left.len() > MAX_NAMED_CONFLICTS {
            named += &format!(" and {} more", left.len() - MAX_NAMED_CONFLICTS);
        }
        Ok(Some(format!(
            "The interrupted change {} ({}) was taken back, except for a conflict in {named}: changed by someone else \
             since, and left alone",
            change_id(record.number),
            record.header.tool,
        )))
    }
}

fn stuck(store: &Store, cause: &Error) -> String {
    format!(
        "so the files may hold part of it: {}. The next change or start tries again. To keep the files as they are and \
         lose what they held before, the operator can remove {}",
        cause.message(),
        store.pending().display()
    )
}
