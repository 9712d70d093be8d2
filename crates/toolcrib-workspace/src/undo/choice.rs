//! Decides which changes an undo takes back.
//!
//! A change that is named by its id is always taken. Any other is taken only if it is the asker's to take: never the
//! person's, and never that of another session which is still running.

use std::collections::HashSet;
use std::path::Path;

use toolcrib_core::files::{Change, Owner, Undo};
use toolcrib_core::report::{HistoryCause, LaterChange, PassedOver, Whose};
use toolcrib_core::{Call, Error, Result};

use crate::history::{Header, Listed, Listing, Record, Step, change_id, lock};
use crate::recording::WRAP;

#[derive(Default)]
pub(super) struct Choice {
    /// Newest first.
    pub records: Vec<Record>,
    /// The oldest of them.
    pub change: Change,
    pub passed_over: Vec<PassedOver>,
    /// A later undo has taken back some paths of some change.
    pub follows_partial_undo: bool,
    /// The oldest was interrupted, and has been taken back except for its conflicts.
    pub was_interrupted: bool,
}

impl Choice {
    /// `already_back` are changes that an undo which names none passes over.
    pub fn of(
        listing: &Listing,
        request: &Undo,
        only: Option<&Path>,
        already_back: &[u64],
        call: &Call,
    ) -> Result<Self> {
        match (&request.id, &request.since) {
            (Some(id), _) => Self::named(listing, id, only),
            (None, Some(id)) => Self::since(listing.back_to(id)?),
            (None, None) => Self::newest(listing, only, already_back, call.tool().is_none()),
        }
    }

    fn named(listing: &Listing, id: &str, only: Option<&Path>) -> Result<Self> {
        let mut later = listing.back_to(id)?;
        let mut choice = Self::default();
        if let Some(Listed { change, record }) = later.pop() {
            if change.undone && !was_left_by_its_undo(&record, only) {
                return Err(HistoryCause::AlreadyUndone { id: change.id }.into());
            }
            choice.add(record?, change);
        }
        choice.follows_partial_undo = later.iter().any(is_partial_undo);
        Ok(choice)
    }

    /// `changes` go back to the one that was named.
    pub fn since(mut changes: Vec<Listed>) -> Result<Self> {
        let mut choice = Self { follows_partial_undo: changes.iter().any(is_partial_undo), ..Self::default() };
        let Some(Listed { change: first_change, record: first }) = changes.pop() else { return Ok(choice) };
        let first = first?;

        // A person who names a running agent's change at the command line means that agent's later work too.
        let has_own_work = changes.iter().any(|it| it.change.owner == Owner::ThisSession && it.change.undoes.is_none());
        let adopted_session = (!has_own_work && !first.header.is_outside()).then_some(&first.header.author.session);

        // An undo that saved nothing cannot be taken back, and need not be: it and what it undid come to nothing.
        let mut cancelled: HashSet<u64> = HashSet::new();
        for Listed { change, record } in changes {
            if let Ok(Record { number, header, .. }) = &record
                && (header.cannot_redo || cancelled.contains(number))
            {
                let undone = header.undoes.iter().chain(&header.also_undoes);
                cancelled.extend(undone.filter(|_| header.cannot_redo && !header.partial));
                continue;
            }

            let is_adopted = record.as_ref().is_ok_and(|record| Some(&record.header.author.session) == adopted_session);
            let whose = match change.owner {
                _ if !change.conflicts.is_empty() => continue,
                Owner::Outside => Whose::Outside,
                Owner::RunningSession if !is_adopted => Whose::RunningSession,
                _ => {
                    choice.add(record?, change);
                    continue;
                }
            };
            if !change.undone {
                choice.passed_over.push(PassedOver { id: change.id, whose });
            }
        }
        if cancelled.contains(&first.number) && choice.records.is_empty() {
            return Err(HistoryCause::AlreadyAsBefore.into());
        }
        if !cancelled.contains(&first.number) {
            choice.add(first, first_change);
        }
        Ok(choice)
    }

    /// The newest change that stands and is the asker's to take. With `only`, the newest that touched that path.
    fn newest(listing: &Listing, only: Option<&Path>, already_back: &[u64], is_persons: bool) -> Result<Self> {
        let mut choice = Self::default();
        for listed in listing.changes() {
            choice.follows_partial_undo |= is_partial_undo(&listed);
            let Listed { change, record } = listed;
            let is_undone = change.undone && !was_left_by_its_undo(&record, only);
            if is_undone || change.undoes.is_some() || !change.conflicts.is_empty() || change.owner == Owner::Outside {
                continue;
            }

            let record = record?;
            let header = &record.header;
            if already_back.contains(&record.number)
                || only.map_or(header.is_wholly_superseded(), |only| !touches(header, only))
            {
                continue;
            }

            let is_still_writing = header.author.in_background
                && header.author.run.is_some_and(|run| lock::run_marker(listing.history.directory(), run).exists());
            // A wrapped agent has no undo of its own, so the person does it for them.
            let is_wrapped = header.author.tool == WRAP;
            let whose = match change.owner {
                Owner::RunningSession if !(is_wrapped && is_persons) => Whose::RunningSession,
                _ if is_still_writing && only.is_none() => Whose::RunningProcess,
                _ => {
                    choice.add(record, change);
                    return Ok(choice);
                }
            };
            choice.passed_over.push(PassedOver { id: change.id, whose });
        }
        Err(HistoryCause::NothingToUndo { passed_over: choice.passed_over.into_iter().next() }.into())
    }

    fn add(&mut self, record: Record, change: Change) {
        self.was_interrupted = !change.conflicts.is_empty();
        self.records.push(record);
        self.change = change;
    }

    pub fn oldest(&self) -> u64 {
        self.records.last().map_or(0, |record| record.number)
    }

    /// Whether `path` holds someone else's save, which an undo with that path would replace.
    pub fn supersedes(&self, path: &Path) -> bool {
        self.records.iter().flat_map(|record| &record.header.superseded).any(|superseded| superseded.0 == path)
    }

    pub fn is_by_program(&self) -> bool {
        self.records.iter().any(|record| record.header.by_program)
    }

    /// Whether a path that is already as it was is passed over. For one plain change by a file tool it is a conflict,
    /// since someone else has been there.
    pub fn is_lenient(&self) -> bool {
        self.is_by_program() || self.was_interrupted || self.follows_partial_undo || self.records.len() > 1
    }

    /// The error for something that has changed since. It names the later change that touched `path`, or without a path
    /// the later one that touched git.
    pub fn conflict(&self, listing: &Listing, shown: String, path: Option<&Path>) -> Error {
        let first = self.oldest();
        let is_in_the_way = |change: &Change, Record { number, header, .. }: &Record| {
            // An undo of a later change only put the path back.
            let only_restores = !header.partial && header.undoes.is_some_and(|undone| undone > first);
            let is_chosen = self.records.binary_search_by(|own| number.cmp(&own.number)).is_ok();
            !change.undone
                && !only_restores
                && !is_chosen
                && path.map_or(!header.git.is_empty(), |it| touches(header, it))
        };

        let readable = listing.changes().filter_map(|listed| Some((listed.change, listed.record.ok()?)));
        let mut later = readable.take_while(|(_, record)| record.number > first);
        let by = later.find(|(change, record)| is_in_the_way(change, record)).map(|(change, _)| LaterChange {
            is_outside: change.owner == Owner::Outside,
            id: change.id,
            tool: change.tool,
        });
        HistoryCause::ChangedSince { path: shown, by, first: change_id(first) }.into()
    }
}

/// An undo leaves a file that someone else has saved since, so that file can still be asked for by its path.
fn was_left_by_its_undo(record: &Result<Record>, only: Option<&Path>) -> bool {
    record.as_ref().is_ok_and(|record| record.header.superseded.iter().any(|path| Some(path.0.as_path()) == only))
}

fn is_partial_undo(listed: &Listed) -> bool {
    listed.record.as_ref().is_ok_and(|record| record.header.partial)
}

/// Whether a change touched something at or beneath `wanted`, or moved a directory that holds it.
fn touches(header: &Header, wanted: &Path) -> bool {
    let in_step = |step: &Step| {
        let is_move = matches!(step, Step::Rename { .. });
        step.effects().any(|effect| effect.path.starts_with(wanted) || (is_move && wanted.starts_with(effect.path)))
    };
    header.steps.iter().any(in_step) || header.git.iter().any(|value| value.git_dir().starts_with(wanted))
}
