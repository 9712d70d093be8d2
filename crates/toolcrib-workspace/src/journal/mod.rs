//! The way in to a workspace's history: commits, undo, listings and recordings.
//!
//! The [`Journal`] adds two things to the modules beneath it. It takes the workspace's lock, so there is one writer among
//! all processes. And it keeps the history in the order of events: before it adds or reads a change, it recovers one that
//! was interrupted, and records what other programs have done meanwhile.

mod checkpoints;
mod commands;
mod locked;
mod seen;
mod split;

use std::sync::Arc;

use parking_lot::Mutex;
use toolcrib_core::files::{Change, ChangeSet, Committed, Review, Reviewed, Undo, Undone};
use toolcrib_core::report::{Cause, ChangeCause, ChangeNote, HistoryCause, HistoryNote};
use toolcrib_core::{Call, Config, Error, ErrorCode, Result, Session, blocking};

pub use commands::{Recording, RecordingId};
pub use split::WrappedRecording;

use crate::change::{self, Context, Moving, Planner, Spools, Spot};
use crate::gate::Gate;
use crate::history::lock::RootLock;
use crate::history::{Header, History, Listing, PENDING_ID};
use crate::jail::Jail;
use crate::jail::locate::Lookup;
use crate::recording::capture;
use crate::state::StateDir;
use crate::store::Objects;
use crate::tracker::Tracker;
use crate::undo;
use locked::{Locked, Memory};

/// The journal under one version of the settings. It is cheap to clone.
#[derive(Clone)]
pub struct Journal {
    pub(crate) jail: Arc<Jail>,
    pub(crate) config: Arc<Config>,
    pub(crate) state: StateDir,
    pub(crate) session: Session,
    pub(crate) shared: Arc<Shared>,
}

/// What this process keeps of a root's journal, whatever the settings.
pub(crate) struct Shared {
    spools: Spools,
    objects: Arc<Objects>,
    tracker: Arc<Tracker>,
    /// This process's writers queue here, so that only one of them polls for the lock between processes.
    memory: Mutex<Memory>,
    seen: seen::SeenFiles,
}

impl Shared {
    pub fn new(state: &StateDir, tracker: Arc<Tracker>) -> Self {
        let objects = Arc::new(Objects::new(&state.location("journal").unwrap_or_default()));
        Self {
            spools: Spools::new(state.clone()),
            objects,
            tracker,
            memory: Mutex::default(),
            seen: Default::default(),
        }
    }
}

impl Journal {
    fn context(&self) -> Context {
        Context::new(&self.jail, &self.config, &self.session)
    }

    pub(crate) fn spools(&self) -> &Spools {
        &self.shared.spools
    }

    /// Waits while any process is applying a change, so that the caller does not see half of it.
    pub async fn settled(&self) {
        if let Some(directory) = self.state.path("journal").ok().filter(|directory| History::has_pending(directory)) {
            let jail = self.jail.clone();
            let _ =
                blocking(move || RootLock::acquire(jail.main_root()?, &directory, &Call::default()).map(drop)).await;
        }
    }

    /// Keeps changes out for as long as the value lives.
    pub async fn exclude_changes(&self, call: &Call) -> Result<impl Send + use<>> {
        let journal = self.clone();
        let call = call.clone();
        blocking(move || {
            journal.recover_before_reading()?;
            RootLock::acquire(journal.jail.main_root()?, &journal.state.path("journal").unwrap_or_default(), &call)
        })
        .await
    }

    pub(crate) fn commit(&self, change: &ChangeSet, gate: &Gate) -> Result<Committed> {
        let context = self.context();
        if change.dry_run {
            let mut planner = Planner::new(&context, self.spools(), None);
            planner.plan(change)?;
            return Ok(Committed::default().notes(planner.plan.notes));
        }

        self.locked(&context, &gate.call, |locked| {
            // The tool may have read half of the interrupted change. After this conflict the dispatcher runs it again.
            if let Some(recovery) = locked.fresh_recovery() {
                return Err(ChangeCause::RecoveredInstead(recovery).into());
            }
            let mut outcome = self.plan_and_commit(locked, change, gate, Moving::ByRename);
            // Only the attempt shows a bind mount, or a directory that an overlay cannot rename.
            if outcome.as_ref().is_err_and(crossed_mounts) {
                outcome = self.plan_and_commit(locked, change, gate, Moving::ByCopy);
            }
            locked.with_recovery_note(outcome)
        })
    }

    fn plan_and_commit(
        &self,
        locked: &mut Locked,
        change: &ChangeSet,
        gate: &Gate,
        moving: Moving,
    ) -> Result<Committed> {
        let context = locked.context;
        let mut planner = Planner::new(context, self.spools(), Some(locked.history.draft()?));
        planner.moving = moving;
        planner.plan(change)?;
        let Planner { plan, draft: Some(mut draft), .. } = planner else {
            return Err(ErrorCode::Internal.with("a dry run has no record"));
        };
        // A copy follows a rename that has been approved, and has the same outcome.
        if moving == Moving::ByRename {
            gate.pass(|| {
                let old_bytes =
                    |index: usize| Spot::open(&context.coverage, plan.steps[index].path()).ok()?.read().ok();
                change::headline(context, &plan.steps) + &plan.diff(context, old_bytes)
            })?;
        }

        locked.catch_up_before(&plan.steps);
        plan.save_new_contents(context, &mut draft, locked.has_baseline())?;
        let header = Header::new(context.author(&change.tool, &gate.call), Vec::new());
        let committed = change::commit(context, &mut locked.history, plan, draft, header)?;
        Ok(locked.with_evictions(committed, u64::MAX))
    }

    pub(crate) fn undo(&self, request: &Undo, gate: &Gate) -> Result<Undone> {
        let locate = |path: &String| self.jail.locate(path, Lookup { link_itself: true, ..Lookup::default() });
        let only = request.path.as_ref().map(locate).transpose()?.map(|located| located.absolute());

        let context = self.context();
        self.locked(&context, &gate.call, |locked| {
            // The caller may mean the interrupted change, and must not lose the one before it.
            let named = request.id.as_ref().or(request.since.as_ref());
            if named.is_none_or(|id| id == PENDING_ID)
                && let Some(recovery) = locked.take_recovery()
            {
                return Err(ChangeCause::RecoveredInstead(recovery).into());
            }

            // With a command's change missing from the history, "the newest" and "all since" would be the wrong ones.
            let unrecorded = locked.record_abandoned_runs();
            if let Some(HistoryNote::NotRecordedYet { reason }) = unrecorded.into_iter().find(|_| request.id.is_none())
            {
                return Err(HistoryCause::UnrecordedCommand { reason }.into());
            }
            if !request.dry_run {
                locked.sweep_if_there_is_a_baseline();
            }
            let request = undo::Request { undo: request, only: only.as_deref(), has_snapshot: locked.has_baseline() };
            let undo::Outcome { mut undone, oldest } = undo::undo(&context, &mut locked.history, &request, gate)?;
            if !request.undo.dry_run {
                let committed = locked.with_evictions(undone.committed, oldest);
                undone.committed = locked.with_recovery_note(Ok(committed))?;
            }
            Ok(undone)
        })
    }

    pub(crate) fn changes(&self, limit: usize, call: &Call) -> Result<Vec<Change>> {
        let directory = self.state.path("journal")?;
        if !directory.exists() {
            return Ok(Vec::new());
        }
        if !capture::runs(&directory).is_empty() {
            self.locked_for_reading(&self.context(), call, |_| Ok(()))?;
        }

        let history = self.open_history(directory)?;
        let listing = Listing { history: &history, jail: &self.jail, session: self.session.id() };
        let interrupted = self.is_interrupted(&history).then(|| listing.pending());
        Ok(interrupted.into_iter().chain(listing.changes().map(|listed| listed.change)).take(limit).collect())
    }

    pub(crate) fn review(&self, request: &Review, call: &Call) -> Result<Reviewed> {
        let context = self.context();
        self.locked_for_reading(&context, call, |locked| undo::review(&context, &locked.history, request))
    }

    /// Deals with what a dead process left unfinished, and returns what to tell the operator of it.
    pub(crate) fn recover_at_start(&self) -> Vec<String> {
        let Ok(directory) = self.state.path("journal") else { return Vec::new() };
        let has_unfinished = History::has_unfinished(&directory);
        if !self.config.enable_exec_tools {
            let is_interrupted =
                has_unfinished.then(|| self.open_history(directory).map(|history| self.is_interrupted(&history)));
            return match is_interrupted {
                Some(Ok(true)) => vec![ChangeNote::AwaitsRecovery.to_string()],
                Some(Err(error)) => vec![error.message().to_owned()],
                _ => Vec::new(),
            };
        }
        if !has_unfinished && !commands::has_abandoned_run(&directory) {
            return Vec::new();
        }

        let warnings = self.locked(&self.context(), &Call::default(), |locked| {
            // The recovery is kept for the first caller too, whose `undo` may be meant for the interrupted change.
            let recovered = locked.fresh_recovery().map(|recovery| recovery.to_string());
            let unrecorded = locked.record_abandoned_runs().into_iter().map(|note| note.to_string());
            Ok(recovered.into_iter().chain(unrecorded).collect())
        });
        warnings.unwrap_or_else(|error| vec![error.message().to_owned()])
    }

    /// Keeps a tool from basing its change on half of an interrupted one.
    pub(crate) fn recover_before_reading(&self) -> Result<()> {
        let Ok(directory) = self.state.path("journal") else { return Ok(()) };
        if self.config.enable_exec_tools
            && History::has_pending(&directory)
            && self.is_interrupted(&self.open_history(directory)?)
        {
            return self.locked(&self.context(), &Call::default(), |_| Ok(()));
        }
        Ok(())
    }

    /// Whether there is a pending change that nobody is working on.
    fn is_interrupted(&self, history: &History) -> bool {
        let has_pending = || History::has_pending(history.directory());
        let lock = || RootLock::if_free(self.jail.main_root().ok()?, history.directory());
        has_pending() && lock().is_some_and(|_held| has_pending())
    }

    fn open_history(&self, directory: std::path::PathBuf) -> Result<History> {
        History::open(directory, self.jail.root_path()?, self.shared.objects.clone())
    }
}

/// Whether a change was taken back whole because the system refused one of its renames with `EXDEV`.
fn crossed_mounts(error: &Error) -> bool {
    let Some(Cause::Change(ChangeCause::TakenBack { failure })) = error.cause() else { return false };
    matches!(failure.cause(), Some(Cause::Change(ChangeCause::RenameCrossesMounts { .. })))
}
