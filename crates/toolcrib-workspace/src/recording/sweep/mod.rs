//! Records what other programs did by comparing the workspace with a snapshot of it, the [`Baseline`].
//!
//! One sweep runs before a command, and saves whatever the baseline lacks. What it finds changed is marked as done outside
//! toolcrib. Another runs after the command, and what that finds is the command's change.

mod baseline;
mod outcome;
mod reading;
mod scan;

use std::collections::HashSet;
use std::time::SystemTime;

use parking_lot::Mutex;
use toolcrib_core::report::{HistoryNote, Unsaved};
use toolcrib_core::{Call, Error};

pub(crate) use baseline::Baseline;

use super::git_values::Blame;
use super::{header_for, marker, why_unsaved};
use crate::change::{AreaKind, Context, Unlocker};
use crate::history::{Author, History, OUTSIDE, Step, lock};
use crate::store::{Entry, State, reserve};
use crate::tracker::Tracker;
use baseline::Keys;
use outcome::Outcome;
use reading::Reader;
use scan::Scan;

/// A smaller tree is looked at in full as quickly as it is watched.
const MIN_WATCHED_ENTRIES: usize = 1000;
/// Past this many changes by file tools, a sweep saves later processes from following them all.
const MAX_UNSWEPT_CHANGES: u64 = 200;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Purpose {
    /// Everything must be saved, or the sweep fails.
    BeforeCommand,
    /// What has changed is recorded, and saved as far as there is room.
    Record,
}

pub(crate) enum Failure {
    Unsaved(Unsaved),
    Other(Error),
}

impl From<Unsaved> for Failure {
    fn from(unsaved: Unsaved) -> Self {
        Self::Unsaved(unsaved)
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Other(error)
    }
}

pub(crate) struct Sweep<'a> {
    pub context: &'a Context,
    pub tracker: &'a Tracker,
    pub call: &'a Call,
    pub purpose: Purpose,
    /// Who gets the blame. Without one it is the oldest command that is being swept, or else someone outside.
    pub author: Option<Author>,
    pub covers_granted_paths: bool,
}

impl Sweep<'_> {
    /// Adds a change to the history if anything differs. It returns what the caller should know besides.
    pub fn run(self, history: &mut History, baseline: &mut Baseline) -> Result<Vec<HistoryNote>, Failure> {
        let runs = marker::swept_runs(history.directory());
        let author = self.author.clone().or_else(|| runs.first().map(|run| run.author.clone()));
        let author = author.unwrap_or_else(|| self.context.author(OUTSIDE, &Call::default()));
        let started = runs.iter().find(|run| run.author.run == author.run).map(|run| run.started);
        let started = started.or_else(|| (author.tool != OUTSIDE).then(|| baseline.saved_at(history)).flatten());

        if self.purpose == Purpose::Record {
            reserve::release_if_full(history.directory());
        }
        // A file tool's draft may be waiting on what is in the store so far, which a failure here would drop.
        history.objects.sync().map_err(|error| history.failure(error))?;
        let notes = self.record(history, baseline, author, started, runs.is_empty()).inspect_err(|_| {
            baseline.forget();
            history.objects.discard_unsynced();
        })?;

        for run in runs.iter().filter(|run| !lock::is_locked(&run.path)) {
            let _ = std::fs::remove_file(&run.path);
        }
        Ok(notes)
    }

    fn record(
        &self,
        history: &mut History,
        baseline: &mut Baseline,
        author: Author,
        started: Option<SystemTime>,
        is_alone: bool,
    ) -> Result<Vec<HistoryNote>, Failure> {
        let context = self.context;
        history.mark_version()?;
        baseline.load(context, history);
        self.prepare_cursor(baseline);
        let snapshot = baseline.snapshot.get_or_insert_default();
        if snapshot.position.next_change == 0 {
            snapshot.saved_position.next_change = history.next_number();
        }

        let mut areas = context.coverage.areas();
        areas.retain(|area| area.kind != AreaKind::Granted || self.covers_granted_paths);
        let unlocker = Unlocker::new(&context.coverage);
        let scan = Scan {
            context,
            unlocker: &unlocker,
            snapshot,
            cursor: baseline.cursor.as_ref(),
            lookup: Mutex::new(context.jail.classifier().lookup()),
            call: self.call,
            may_give_up: self.purpose == Purpose::BeforeCommand && is_alone,
        };
        let mut findings = scan.run(&areas)?;
        let reader = Reader { context, unlocker: &unlocker, history, snapshot, call: self.call, purpose: self.purpose };
        findings.differences.extend(reader.read(&findings.unread)?);

        let keys = Keys::of(context);
        for area in areas.iter().filter(|area| area.kind == AreaKind::Root) {
            snapshot.add_top(keys.key(&area.top));
        }
        let mut outcome = Outcome::of(findings.differences, snapshot, keys);
        let steps = outcome.steps(context, &unlocker, started);
        let blame = if author.tool == OUTSIDE { Blame::Exact } else { Blame::Guessed };
        if !steps.is_empty() {
            let draft = history.recording_draft()?;
            if let Some(header) = header_for(context, &draft, author, steps, blame) {
                history.add(draft, header)?;
            }
        }

        match baseline.save(history) {
            Err(error) if self.purpose == Purpose::BeforeCommand => {
                return Err(why_unsaved(history.directory(), "the baseline", &error).into());
            }
            // The change is in the history, from which the saved baseline catches up.
            Err(_) => baseline.forget(),
            Ok(()) => {}
        }
        let paths: Vec<String> = outcome.rebuildable_removed.iter().map(|path| context.shown(path)).collect();
        Ok(Vec::from_iter((!paths.is_empty()).then_some(HistoryNote::RebuildableDeleted { paths })))
    }

    fn prepare_cursor(&self, baseline: &mut Baseline) {
        // A process that sweeps only once would gain nothing from watching.
        let has_swept = std::mem::replace(&mut baseline.has_swept, true);
        let is_large = || baseline.snapshot.as_ref().is_some_and(|snapshot| snapshot.len() >= MIN_WATCHED_ENTRIES);
        if baseline.cursor.is_none() && has_swept && self.context.config.search_index && is_large() {
            baseline.cursor = Some(self.tracker.cursor());
        }

        let settings = serde_json::to_vec(self.context.jail.classifier().settings()).unwrap_or_default();
        let settings = u64::from_le_bytes(blake3::hash(&settings).as_bytes().as_chunks().0[0]);
        let snapshot = baseline.snapshot.get_or_insert_default();
        let has_same_settings = std::mem::replace(&mut snapshot.position.settings, settings) == settings;
        match &baseline.cursor {
            Some(cursor) if has_same_settings => cursor.catch_up(),
            Some(cursor) => cursor.distrust_all(),
            None => {}
        }
    }
}

/// Whether a sweep should come before a file tool's `steps`, to keep the history in the order of events. That is so if
/// another program has changed one of their files since the last sweep.
pub(crate) fn is_due_before(context: &Context, history: &History, baseline: &mut Baseline, steps: &[Step]) -> bool {
    let Some(snapshot) = baseline.load(context, history) else { return false };
    if snapshot.position.next_change.saturating_sub(snapshot.saved_position.next_change) > MAX_UNSWEPT_CHANGES {
        return true;
    }

    let mut seen = HashSet::new();
    steps.iter().flat_map(Step::effects).filter(|effect| seen.insert(effect.path)).any(|effect| {
        let key = Keys::of(context).key(effect.path);
        let known =
            snapshot.entry(key).map_or(Some(State::Absent), Entry::state).filter(|_| baseline::covers(snapshot, key));
        known.is_some_and(|known| !known.matches(effect.before) && !effect.before.matches(&known))
    })
}
