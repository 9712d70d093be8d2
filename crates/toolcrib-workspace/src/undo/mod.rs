//! Takes changes back, and shows what they did.
//!
//! An undo goes through three stages, and touches no file until the last:
//!
//! 1. [`choice`] decides which changes are meant.
//! 2. [`reversal`] takes their steps back, newest first, in a [`Simulation`] of the files. A file that is not as a change
//!    left it stops the undo there.
//! 3. What the simulation comes to is made as a [change](crate::change) like any other, so it can be undone in turn.

mod choice;
mod reversal;
mod review;
mod room;
mod scope;
mod simulation;
mod steps;

use std::path::Path;

use toolcrib_core::files::{Committed, Undo, Undone};
use toolcrib_core::report::{Cause, HistoryCause, HistoryNote, StateTrouble};
use toolcrib_core::{Error, Result};

pub use review::review;

use crate::change::{self, Context, Unlocker, apply};
use crate::gate::Gate;
use crate::git::ValueChange;
use crate::history::{Contents, Header, History, Listing, change_id, lock, shown_paths};
use crate::store::reserve;
use choice::Choice;
use reversal::{Reversal, Stop};
use simulation::Simulation;
use steps::UndoPlan;

/// A request, with what the journal has worked out about it.
pub struct Request<'a> {
    pub undo: &'a Undo,
    /// `undo.path`, resolved.
    pub only: Option<&'a Path>,
    /// A snapshot follows the history, and so needs the bytes of large files that the undo writes.
    pub has_snapshot: bool,
}

/// An undo that was made, or would be.
pub struct Outcome {
    pub undone: Undone,
    /// The number of the oldest change that it took back.
    pub oldest: u64,
}

pub fn undo(context: &Context, history: &mut History, request: &Request, gate: &Gate) -> Result<Outcome> {
    // A change whose files have been put back, by hand or one path at a time, must not stop every later bare undo.
    let is_bare = request.undo.id.is_none() && request.undo.since.is_none() && request.only.is_none();
    let mut already_back = Vec::new();
    loop {
        match attempt(context, history, request, gate, &already_back)? {
            Attempt::Made(outcome) => return Ok(*outcome),
            Attempt::AlreadyBack { number, .. } if is_bare => already_back.push(number),
            Attempt::AlreadyBack { error, .. } => return Err(error),
        }
    }
}

enum Attempt {
    Made(Box<Outcome>),
    /// The files are as they were before the chosen change.
    AlreadyBack {
        number: u64,
        error: Error,
    },
}

fn attempt(
    context: &Context,
    history: &mut History,
    request: &Request,
    gate: &Gate,
    already_back: &[u64],
) -> Result<Attempt> {
    let listing = Listing { history, jail: &context.jail, session: context.session.id() };
    let mut choice = Choice::of(&listing, request.undo, request.only, already_back, &gate.call)?;
    choice.follows_partial_undo |= history.has_unfinished_unsaved_undo();
    let contents = Contents::of(&choice.records);
    let unlocker = Unlocker::new(&context.coverage);

    let planned = Reversal::new(Simulation::new(context, &unlocker, &contents), &choice, request.only).plan();
    let planned = planned.map_err(|stop| {
        let error = match stop {
            Stop::Failed(error) => error,
            Stop::Changed(path) => choice.conflict(&listing, context.shown(&path), Some(&path)),
            Stop::GitChanged(name) => choice.conflict(&listing, name, None),
        };
        error.context(format_args!("cannot undo {} ({})", choice.change.id, choice.change.tool))
    });
    let mut plan = match planned {
        Err(error) if matches!(error.cause(), Some(Cause::History(HistoryCause::AlreadyAsBefore))) => {
            return Ok(Attempt::AlreadyBack { number: choice.oldest(), error });
        }
        planned => planned?,
    };

    if !already_back.is_empty() {
        plan.change
            .notes
            .push(HistoryNote::AlreadyBack { ids: already_back.iter().copied().map(change_id).collect() }.into());
    }
    if !choice.passed_over.is_empty() {
        plan.change.notes.push(HistoryNote::PassedOver(choice.passed_over.clone()).into());
    }

    let mut undone = Undone::default().change(choice.change.clone());
    if request.only.is_some() || request.undo.since.is_some() {
        undone.change = Listing::with_paths(undone.change, shown_paths(&context.jail, &plan.change.steps, &[]));
    }
    let oldest = choice.oldest();
    if request.undo.dry_run {
        let diff = plan.diff(context, &unlocker);
        let undone = undone.diff(diff).committed(Committed::default().notes(plan.change.notes));
        return Ok(Attempt::Made(Box::new(Outcome { undone, oldest })));
    }

    plan.check_no_writers(context).map_err(|error| error.context(format_args!("cannot undo {}", choice.change.id)))?;
    gate.pass(|| crate::change::headline(context, &plan.change.steps) + &plan.diff(context, &unlocker))?;
    let header = Header {
        undoes: Some(oldest),
        also_undoes: choice
            .records
            .iter()
            .rev()
            .skip(1)
            .map(|record| record.number)
            .chain(already_back.iter().copied())
            .collect(),
        partial: request.only.is_some(),
        by_program: choice.is_by_program(),
        git: plan.git.iter().rev().map(ValueChange::reversed).collect(),
        git_steps: plan.git_steps,
        ..Header::new(context.author("undo", &gate.call), Vec::new())
    };
    let saving = Saving {
        keeps_large_files: request.has_snapshot,
        is_required: request.only.is_some_and(|path| choice.supersedes(path)),
    };
    let committed = carry_out(context, history, plan, header, &unlocker, saving)?;
    Ok(Attempt::Made(Box::new(Outcome { undone: undone.committed(committed), oldest })))
}

/// What an undo keeps of the bytes that it writes and displaces.
struct Saving {
    keeps_large_files: bool,
    /// It displaces a person's work, so it must not go ahead without saving that.
    is_required: bool,
}

fn carry_out(
    context: &Context,
    history: &mut History,
    mut plan: UndoPlan,
    header: Header,
    unlocker: &Unlocker,
    saving: Saving,
) -> Result<Committed> {
    reserve::release_if_full(history.directory());
    let drafted = history.draft().and_then(|mut draft| {
        plan.save_old_bytes(context, unlocker, &mut draft, header.by_program)?;
        plan.change.save_new_contents(context, &mut draft, saving.keeps_large_files)?;
        history.check_room_for(&mut draft, &plan.change.steps)?;
        Ok(draft)
    });
    unlocker.relock();

    match drafted {
        Ok(draft) => {
            room::check(context, &plan.change.steps, &plan.change.sources)?;
            let committed = change::commit(context, history, plan.change, draft, header)?;
            history.discard_unsaved_undo();
            Ok(committed)
        }
        Err(error) if is_full_disk(&error) && !saving.is_required => {
            history.objects.discard_unsynced();
            carry_out_without_saving(context, history, plan, header)
        }
        Err(error) => Err(error),
    }
}

/// Undoes with no room to save what the undo removes. Those are just the bytes that the undone changes wrote, and
/// removing them may be the only way to get room again.
///
/// With nothing saved there can be no rollback, so it starts only if all of it will fit. An attempt that is interrupted
/// all the same is finished by asking again.
fn carry_out_without_saving(
    context: &Context,
    history: &mut History,
    plan: UndoPlan,
    header: Header,
) -> Result<Committed> {
    let change::Plan { steps, sources, mut notes } = plan.change;
    reserve::release(history.directory());
    let follows_an_attempt = history.has_unfinished_unsaved_undo();
    let record = history.begin_unsaved_undo(Header { steps, cannot_redo: true, ..header })?;

    // This comes after the record, which may have taken room on the same disk.
    if let Err(error) = room::check(context, &record.header.steps, &sources) {
        if !follows_an_attempt {
            history.discard_unsaved_undo();
        }
        return Err(error);
    }

    let _writing = lock::delay_exit();
    let applied = apply::all(context, &record.header, None, &sources);
    apply::remove_temporaries(context, &record.header)?;
    applied.map_err(|stopped| stopped.error.context("the undo stopped partway, and can be asked for again"))?;
    history.finish_unsaved_undo()?;

    notes.push(HistoryNote::NoRoomForRedo.into());
    Ok(Committed::default().id(change_id(record.number)).notes(notes))
}

fn is_full_disk(error: &Error) -> bool {
    matches!(error.cause(), Some(Cause::History(HistoryCause::StateUnusable { trouble: StateTrouble::Full, .. })))
}
