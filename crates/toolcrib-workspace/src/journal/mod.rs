//! Atomic multi-file commits, and the journal that undoes them and recovers them after a crash.
//!
//! Under the root's lock a change is planned into steps, which are written with the old bytes to a draft record. Once
//! whole, it is renamed to `pending`. Only when that is on disk are the steps applied, and then the record is renamed
//! into the history. So a pending record that nobody holds the lock for says all that is needed to clean up after it.

mod apply;
mod git_state;
mod history;
mod lock;
mod objects;
mod plan;
mod preview;
mod record;
mod recovery;
mod review;
mod rollback;
mod spools;
mod step;
mod store;
mod sweep;

use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::Mutex;
use toolcrib_core::files::{Change, ChangeSet, Committed, Undo, Undone};
use toolcrib_core::{Call, Config, ErrorCode, Result, Session, blocking};

use crate::Site;
use crate::gate::Gate;
use crate::jail::Jail;
use crate::jail::locate::Lookup;
use crate::state::StateDir;
use crate::workspace::Workspace;
use history::{Chosen, History, PENDING_ID, change_id};
use lock::RootLock;
pub use lock::finish_commits;
use objects::Objects;
use plan::Planner;
use record::{Header, Record, RecordWriter};
use spools::Spools;
use store::Store;
use sweep::Sweeper;
#[cfg(fuzzing)]
pub use {git_state::same_meaning, sweep::read_baseline};

/// The journal under one snapshot of the settings.
#[derive(Clone)]
pub struct Journal {
    jail: Arc<Jail>,
    config: Arc<Config>,
    state: StateDir,
    session: Session,
    workspace: Arc<Workspace>,
}

/// What this process knows of a root's journal, whatever the settings.
pub struct Ledger {
    spools: Spools,
    /// This process's commits queue here, so that only one of them polls for the lock between processes.
    turn: Mutex<Turn>,
    objects: Arc<Objects>,
}

/// What only the holder of the root's lock may use.
#[derive(Default)]
pub struct Turn {
    recovery: Recovery,
    sweeper: Sweeper,
}

impl Ledger {
    pub fn new(state: &StateDir) -> Self {
        let objects = Arc::new(Objects::new(&state.location("journal").unwrap_or_default()));
        Self { spools: Spools::new(state.clone()), turn: Mutex::default(), objects }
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

    pub fn spools(&self) -> &Spools {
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
            let mut planner = Planner::new(self, None);
            planner.plan(change)?;
            return Ok(Committed::default().notes(planner.notes));
        }
        self.locked(&gate.call, |store, turn| {
            if turn.recovery.is_fresh {
                // The tool may have read half of the interrupted change. On a conflict the dispatcher runs it again.
                return Err(instead_of_the_call(turn.recovery.report.as_deref().unwrap_or_default()));
            }
            let outcome = self.planner(store).and_then(|mut planner| {
                planner.plan(change)?;
                self.catch_up(store, turn, Some(&planner.steps), &gate.call);
                let header = Header::new(&change.tool, self.session.id(), Vec::new());
                self.carry_out(store, planner, header, &[], gate)
            });
            turn.recovery.told_with(outcome)
        })
    }

    pub fn undo(&self, request: &Undo, gate: &Gate) -> Result<Undone> {
        let only = request
            .path
            .as_ref()
            .map(|path| self.jail.locate(path, Lookup { link_itself: true, ..Lookup::default() }))
            .transpose()?;
        let only = only.map(|located| located.absolute());
        self.locked(&gate.call, |store, turn| {
            // The caller may mean the interrupted change, and must not lose the one before it.
            let named = request.id.as_ref().or(request.since.as_ref());
            if let Some(report) = turn.recovery.report.take_if(|_| named.is_none_or(|id| id == PENDING_ID)) {
                return Err(instead_of_the_call(&report));
            }
            self.catch_up(store, turn, None, &gate.call);
            let history = History::new(store, &self.jail);
            let chosen = history.undoable(request, only.as_deref(), &self.session)?;
            let Chosen { records, change, .. } = &chosen;
            let mut planner = if request.dry_run { Planner::new(self, None) } else { self.planner(store)? };
            planner.swept = records.iter().any(|record| record.header.swept);
            let planned = planner.merge(records, only.as_deref()).and_then(|steps| match steps.is_empty() {
                true => Err(ErrorCode::NoChange.with(if only.is_some() {
                    "that path is not changed by it"
                } else {
                    "the files are as they were before it"
                })),
                false => planner.plan_reversal(&steps, records, chosen.is_lenient),
            });
            planned.map_err(|error| {
                let error = match &planner.obstacle {
                    Some(path) => error.code().with(error.message().to_owned() + &history.in_the_way(&chosen, path)),
                    None => error,
                };
                let error = error.context(format_args!("cannot undo {} ({})", change.id, change.tool));
                chosen
                    .newer
                    .iter()
                    .fold(error, |error, newer| error.context(format_args!("the newer {newer}. Without an id")))
            })?;
            planner.notes.extend(chosen.newer.as_ref().map(|newer| format!("the newer {newer}")));

            let mut numbers = records.iter().rev().map(|record| record.number);
            let (undoes, also_undoes) = (numbers.next(), numbers.collect());
            let header = Header {
                undoes,
                also_undoes,
                partial: only.is_some(),
                swept: planner.swept,
                ..Header::new("undo", self.session.id(), Vec::new())
            };
            let mut undone = Undone::default().change(change.clone());
            if only.is_some() || request.since.is_some() {
                undone.change = history.with_paths(undone.change, &planner.steps);
            }
            if request.dry_run {
                return Ok(undone
                    .diff(self.diff(&planner.steps, records))
                    .committed(Committed::default().notes(planner.notes)));
            }
            Ok(undone.committed(turn.recovery.told_with(self.carry_out(store, planner, header, records, gate))?))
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
        Store::open(
            directory,
            self.jail.root_path()?,
            self.config.max_undo_bytes.bytes(),
            self.workspace.ledger.objects.clone(),
        )
    }

    fn planner(&self, store: &Store) -> Result<Planner<'_>> {
        Ok(Planner::new(self, Some(RecordWriter::create(&store.draft(), store.objects.clone())?)))
    }

    /// Runs `work` as the only writer on this root, after any recovery.
    fn locked<T>(&self, call: &Call, work: impl FnOnce(&mut Store, &mut Turn) -> Result<T>) -> Result<T> {
        let root = self.jail.main_root()?;
        root.check_in_place()?;
        let mut turn = lock::take_turn(&self.workspace.ledger.turn, call)?;
        let directory = self.state.make("journal")?;
        let _lock = RootLock::acquire(root, &directory, call)?;
        let mut store = self.open_store(directory)?;
        store.objects.distrust();
        let report = self.recover(&mut store)?;
        turn.recovery = Recovery { is_fresh: report.is_some(), report: report.or(turn.recovery.report.take()) };
        let outcome = work(&mut store, &mut turn);
        if outcome.is_ok() {
            self.collect_garbage(&store, &mut turn.sweeper);
        }
        store.objects.abandon();
        outcome
    }

    /// Keeps the store still while it is read, and recovers nothing.
    fn read_only(&self, call: &Call) -> Result<impl Sized> {
        let turn = lock::take_turn(&self.workspace.ledger.turn, call)?;
        let lock = RootLock::acquire(self.jail.main_root()?, &self.state.make("journal")?, call)?;
        self.workspace.ledger.objects.distrust();
        Ok((lock, turn))
    }

    /// `header` lacks only its steps.
    fn carry_out(
        &self,
        store: &mut Store,
        mut planner: Planner,
        header: Header,
        undone: &[Record],
        gate: &Gate,
    ) -> Result<Committed> {
        gate.pass(|| planner.preview(undone))?;
        planner.keep_new_contents(undone, self.covers_commands() && sweep::baseline_file(store).exists())?;
        let Planner { writer: Some(writer), steps, sources, mut notes, .. } = planner else {
            return Err(ErrorCode::Internal.with("a dry run has no record"));
        };
        lock::hold_session(store.directory(), &self.session)?;
        let header = Header { steps, ..header };
        let _writing = lock::delay_exit();
        let record = store.make_pending(writer, header)?;
        let outcome = apply::all(&self.jail, &record, &sources)
            .and_then(|()| self.finish(store, &record).map_err(|error| (record.header.steps.len(), error)));
        outcome.map_err(|(done, error)| self.abandon(store, &record, done, error))?;
        notes.extend(store.take_eviction());
        Ok(Committed::default().id(change_id(record.number)).notes(notes))
    }
}

fn instead_of_the_call(report: &str) -> toolcrib_core::Error {
    ErrorCode::Conflict
        .with(format!("{report}. This call did nothing else; look at the files, and ask again if need be"))
}
