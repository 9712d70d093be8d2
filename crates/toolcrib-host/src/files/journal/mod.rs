//! Atomic multi-file commits, and the journal that undoes them and recovers them after a crash.
//!
//! Under the root's lock a change is planned into steps, which are written with the old bytes to a draft record. Once
//! whole, it is renamed to `pending`. Only when that is on disk are the steps applied, and then the record is renamed
//! into the history. So a pending record that nobody holds the lock for says all that is needed to clean up after it.

mod apply;
mod history;
mod lock;
mod plan;
mod preview;
mod record;
mod recovery;
mod rollback;
mod spools;
mod step;
mod store;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::SystemTime;

use parking_lot::Mutex;
use toolcrib_core::files::{Change, ChangeSet, Committed, Undone};
use toolcrib_core::{Call, Config, ErrorCode, Result, Session, blocking};

use super::Workspace;
use super::jail::Jail;
use crate::Site;
use crate::gate::Gate;
use crate::state::StateDir;
use history::{History, PENDING_ID, change_id};
use lock::RootLock;
pub use lock::finish_commits;
use plan::Planner;
use record::{Header, Record, RecordWriter};
use spools::Spools;
use store::Store;

/// The journal under one snapshot of the settings.
#[derive(Clone)]
pub(crate) struct Journal {
    jail: Arc<Jail>,
    config: Arc<Config>,
    state: StateDir,
    session: Session,
    workspace: Arc<Workspace>,
}

/// What this process knows of a root's journal, whatever the settings.
pub(super) struct Ledger {
    spools: Spools,
    /// This process's commits queue here, so that only one of them polls for the lock between processes.
    turn: Mutex<Recovery>,
}

impl Ledger {
    pub fn new(state: &StateDir) -> Self {
        Self { spools: Spools::new(state.clone()), turn: Mutex::default() }
    }
}

/// The last recovery that this process made.
#[derive(Default)]
struct Recovery {
    /// Kept until a result has told of it.
    report: Option<String>,
    /// It came just before the work in hand.
    is_fresh: bool,
}

impl Recovery {
    /// Adds the report to `outcome`. A conflict does not get it, since the caller may see only the next attempt.
    fn told_with(&mut self, outcome: Result<Committed>) -> Result<Committed> {
        match outcome {
            Ok(mut committed) => {
                committed.notes.extend(self.report.take());
                Ok(committed)
            }
            Err(error) => Err(match self.report.take_if(|_| error.code() != ErrorCode::Conflict) {
                Some(report) => error.code().with(format!("{}\n[{report}]", error.message())),
                None => error,
            }),
        }
    }
}

impl Journal {
    pub fn new(site: &Site) -> Self {
        let Site { jail, config, state, session, workspace } = site;
        let (state, session) = (state.clone(), session.clone());
        Self { jail: jail.clone(), config: config.clone(), state, session, workspace: workspace.clone() }
    }

    pub(super) fn spools(&self) -> &Spools {
        &self.workspace.ledger.spools
    }

    /// Waits while any process is applying a change, so that the caller does not see half of it.
    pub async fn settled(&self) {
        if let Some(directory) = self.state.path("journal").ok().filter(|directory| Store::has_pending(directory)) {
            let jail = self.jail.clone();
            let _ =
                blocking(move || RootLock::acquire(jail.main_root()?, &directory, &Call::default()).map(drop)).await;
        }
    }

    /// Keeps changes out for as long as the value lives.
    pub async fn exclude_changes(&self, call: &Call) -> Result<impl Send + use<>> {
        let (journal, call) = (self.clone(), call.clone());
        blocking(move || {
            journal.recover_before_reading()?;
            RootLock::acquire(journal.jail.main_root()?, &journal.state.path("journal").unwrap_or_default(), &call)
        })
        .await
    }

    pub fn commit(&self, change: &ChangeSet, gate: &Gate) -> Result<Committed> {
        if change.dry_run {
            let mut planner = Planner::new(self, RecordWriter::measuring(self.config.max_undo_bytes));
            planner.plan(change)?;
            return Ok(Committed::default().notes(planner.notes));
        }
        self.locked(&gate.call, |store, recovery| {
            if recovery.is_fresh {
                // The tool may have read half of the interrupted change. On a conflict the dispatcher runs it again.
                return Err(instead_of_the_call(recovery.report.as_deref().unwrap_or_default()));
            }
            recovery.told_with(self.planner(store).and_then(|mut planner| {
                planner.plan(change)?;
                self.carry_out(store, planner, &change.tool, None, gate)
            }))
        })
    }

    pub fn undo(&self, id: Option<&str>, gate: &Gate) -> Result<Undone> {
        self.locked(&gate.call, |store, recovery| {
            // The caller may mean the interrupted change, and must not lose the one before it.
            if let Some(report) = recovery.report.take_if(|_| id.is_none_or(|id| id == PENDING_ID)) {
                return Err(instead_of_the_call(&report));
            }
            let (record, change) = History::new(store, &self.jail).undoable(id, &self.session)?;
            let mut planner = self.planner(store)?;
            planner
                .plan_reversal(&record, !change.conflicts.is_empty())
                .map_err(|error| error.context(format_args!("cannot undo {} ({})", change.id, change.tool)))?;
            let committed = recovery.told_with(self.carry_out(store, planner, "undo", Some(&record), gate))?;
            Ok(Undone::default().change(change).committed(committed))
        })
    }

    pub fn changes(&self, limit: usize) -> Result<Vec<Change>> {
        let directory = self.state.path("journal")?;
        if !directory.exists() {
            return Ok(Vec::new());
        }
        let store = self.open_store(directory)?;
        let history = History::new(&store, &self.jail);
        let interrupted = self.is_interrupted(&store).then(|| history.pending());
        Ok(interrupted.into_iter().chain(history.changes()).take(limit).collect())
    }

    fn open_store(&self, directory: PathBuf) -> Result<Store> {
        Store::open(directory, self.jail.root_path()?, self.config.max_undo_bytes.bytes())
    }

    fn planner(&self, store: &Store) -> Result<Planner<'_>> {
        Ok(Planner::new(self, RecordWriter::create(&store.draft(), self.config.max_undo_bytes)?))
    }

    /// Runs `work` as the only writer on this root, after any recovery.
    fn locked<T>(&self, call: &Call, work: impl FnOnce(&mut Store, &mut Recovery) -> Result<T>) -> Result<T> {
        let root = self.jail.main_root()?;
        root.check_in_place()?;
        let mut recovery = lock::take_turn(&self.workspace.ledger.turn, call)?;
        let directory = self.state.make("journal")?;
        let _lock = RootLock::acquire(root, &directory, call)?;
        let mut store = self.open_store(directory)?;
        let report = self.recover(&mut store)?;
        *recovery = Recovery { is_fresh: report.is_some(), report: report.or(recovery.report.take()) };
        work(&mut store, &mut recovery)
    }

    fn carry_out(
        &self,
        store: &mut Store,
        planner: Planner,
        tool: &str,
        undoes: Option<&Record>,
        gate: &Gate,
    ) -> Result<Committed> {
        gate.pass(|| planner.preview(undoes))?;
        let Planner { writer, steps, sources, notes, .. } = planner;
        lock::hold_session(store.directory(), &self.session)?;
        let header = Header {
            time: SystemTime::UNIX_EPOCH.elapsed().map_or(0, |since| since.as_secs()),
            tool: tool.to_owned(),
            session: self.session.id().to_owned(),
            undoes: undoes.map(|record| record.number),
            nonce: fastrand::u32(..),
            steps,
            blobs: Default::default(),
        };
        let _writing = lock::delay_exit();
        let record = store.make_pending(writer, header)?;
        let outcome = apply::all(&self.jail, &record, &sources, undoes)
            .and_then(|()| self.finish(store, &record).map_err(|error| (record.header.steps.len(), error)));
        outcome.map_err(|(done, error)| self.abandon(store, &record, done, error))?;
        Ok(Committed::default().id(change_id(record.number)).notes(notes))
    }
}

fn instead_of_the_call(report: &str) -> toolcrib_core::Error {
    ErrorCode::Conflict
        .with(format!("{report}. This call did nothing else; look at the files, and ask again if need be"))
}
