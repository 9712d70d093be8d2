//! Records commands, and tells their callers what changed.
//!
//! ```text
//! let recording = journal.begin_recording(&call, subject).await?;   // after an error, the command must not start
//! let exit = run(command, recording.capture_plan()).await;
//! recording.finish(&call, exit.code).await;
//! ```

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use parking_lot::Mutex;
use toolcrib_core::call::{Event, Hold};
use toolcrib_core::files::Committed;
use toolcrib_core::report::{Cause, ChangeNote, HistoryCause, HistoryNote, Note, StateTrouble, Unsaved, Writer};
use toolcrib_core::text::shorten;
use toolcrib_core::{Call, Error, Result, blocking};

use super::Journal;
use super::locked::Locked;
use crate::change::Context;
use crate::history::{Author, Record, change_id, is_git_state, lock, shown_paths};
use crate::recording::capture::{self, Ending};
use crate::recording::marker::{self, Marker};
use crate::recording::sweep::{Failure, Purpose};
use crate::recording::{CapturePlan, MAX_COMMAND_CHARS, Method, Subject};

const MAX_NAMED_PATHS: usize = 3;

/// One run of a command, from before it starts until its call ends.
pub struct Recording {
    id: RecordingId,
    /// `None` if commands are not recorded.
    run: Option<Run>,
}

struct Run {
    journal: Journal,
    /// It has the covered places as they were before the command, which may remove one.
    context: Context,
    author: Author,
    plan: Option<CapturePlan>,
    marker: Marker,
    /// A cancelled call still waits until its change is recorded.
    _hold: Option<Hold>,
}

/// Names a recording after its call has ended.
#[derive(Clone, Debug)]
pub struct RecordingId {
    run: u32,
    method: Method,
    /// The number of the first change that no result has reported on yet.
    unreported: Arc<Mutex<u64>>,
}

/// For each run of this session, what came to light while another call was recording its work.
#[derive(Default)]
struct UnreportedNotes(Mutex<HashMap<u32, Vec<HistoryNote>>>);

impl Journal {
    pub fn covers_commands(&self) -> bool {
        self.config.enable_exec_tools && self.config.undo_commands
    }

    /// Makes ready to record a command. If this fails, undo could not take the command back, and it must not start.
    pub async fn begin_recording(&self, call: &Call, subject: Subject) -> Result<Recording> {
        let id = RecordingId { run: fastrand::u32(..), method: subject.method, unreported: Arc::default() };
        if !self.covers_commands() {
            return Ok(Recording { id, run: None });
        }

        let hold = if subject.in_background { None } else { Some(call.hold()?) };
        let journal = self.clone();
        let call = call.clone();
        blocking(move || {
            let context = journal.context();
            let command = subject.command.map(|line| journal.recorded_line(line));
            let author = context.author(call.tool().unwrap_or("command"), &call);
            let author = Author { run: Some(id.run), command, in_background: subject.in_background, ..author };

            let begun = journal.locked(&context, &call, |locked| begin(locked, &id, &author));
            let (marker, plan) = begun.map_err(|error| journal.as_refusal(error))?;
            Ok(Recording { id, run: Some(Run { journal, context, author, plan, marker, _hold: hold }) })
        })
        .await
    }

    /// Says of a full disk that the command did not run, and how it could.
    fn as_refusal(&self, error: Error) -> Error {
        match error.cause() {
            Some(Cause::History(HistoryCause::StateUnusable { path, trouble: StateTrouble::Full, .. })) => {
                HistoryCause::NotStarted(Unsaved::DiskFull { state: path.clone() }).into()
            }
            Some(Cause::History(HistoryCause::StateUnusable { .. } | HistoryCause::NewerFormat { .. })) => {
                error.context("nothing ran, because undo could not record it")
            }
            _ => error,
        }
    }

    /// Tells `call` what a process has written since the last report on it.
    pub async fn report_background(&self, call: &Call, id: &RecordingId) {
        if !self.covers_commands() {
            return;
        }
        let journal = self.clone();
        let id = id.clone();
        let own_call = call.clone();
        let report = blocking(move || {
            journal.locked(&journal.context(), &own_call, |locked| {
                if let Method::Sweep { confined } = id.method {
                    *id.unreported.lock() = locked.history.next_number();
                    let notes = locked
                        .sweep(Purpose::Record, None, confined)
                        .unwrap_or_else(|failure| vec![failure.into_note()]);
                    return Ok(journal.report(locked, &id, Writer::ProcessOrPerson, notes));
                }
                let notes = locked.fold(id.run, None);
                Ok(journal.report(locked, &id, Writer::BackgroundProcess, notes))
            })
        });
        if let Ok(report) = report.await {
            tell(call, report);
        }
    }

    /// A command line as the history keeps it.
    pub(super) fn recorded_line(&self, line: String) -> String {
        shorten(&self.config.keys().hide(line), MAX_COMMAND_CHARS).into_owned()
    }

    pub(super) fn keep_for_its_caller(&self, run: u32, mut notes: Vec<HistoryNote>) {
        notes.retain(|note| !matches!(note, HistoryNote::NotRecordedYet { .. }));
        if !notes.is_empty() {
            self.session.state::<UnreportedNotes>().0.lock().entry(run).or_default().extend(notes);
        }
    }

    /// The notes on all of this session's runs that no result has reported.
    pub(super) fn take_all_unreported(&self) -> Vec<HistoryNote> {
        self.session.state::<UnreportedNotes>().0.lock().drain().flat_map(|(_, notes)| notes).collect()
    }

    /// What to tell a run's caller. Other calls may have recorded parts of its work, so it can have several changes.
    fn report(&self, locked: &mut Locked, id: &RecordingId, by: Writer, notes: Vec<HistoryNote>) -> Committed {
        let first = std::mem::replace(&mut *id.unreported.lock(), locked.history.next_number());
        let run = if by == Writer::ProcessOrPerson { None } else { Some(id.run) };
        let records: Vec<Record> =
            locked.history.records_from(first).filter(|record| record.header.author.run == run).collect();

        let changes: Vec<&Record> = records.iter().filter(|record| !record.header.is_wholly_superseded()).collect();

        let mut all: Vec<HistoryNote> = changes.iter().map(|record| self.summary(record, by)).collect();
        all.extend(self.session.state::<UnreportedNotes>().0.lock().remove(&id.run).into_iter().flatten());
        all.extend(notes);
        all.extend(locked.evict(records.first().map_or(u64::MAX, |record| record.number)));

        let recovered = locked.take_recovery().map(|recovery| Note::from(ChangeNote::Recovered(recovery)));
        let notes: Vec<Note> = all.into_iter().map(Note::from).chain(recovered).collect();
        Committed::default().id(changes.last().map(|record| change_id(record.number))).notes(notes)
    }

    fn summary(&self, record: &Record, by: Writer) -> HistoryNote {
        let mut paths = shown_paths(&self.jail, &record.header.steps, &record.header.git);
        let git = paths.iter().any(|path| is_git_state(path));
        paths.retain(|path| !is_git_state(path));
        let count = paths.len();
        paths.truncate(MAX_NAMED_PATHS);
        HistoryNote::Changed { id: change_id(record.number), paths, count, git, by }
    }
}

fn begin(locked: &mut Locked, id: &RecordingId, author: &Author) -> Result<(Marker, Option<CapturePlan>)> {
    locked.prepare_for_command()?;
    locked.record_abandoned_runs();
    if let Method::Sweep { confined } = id.method {
        let swept = locked.sweep(Purpose::BeforeCommand, None, confined);
        swept.map_err(|failure| failure.into_error(HistoryCause::NotStarted))?;
    }
    *id.unreported.lock() = locked.history.next_number();

    let journal = locked.history.directory();
    let is_captured = id.method == Method::Broker;
    let prepare = || {
        if is_captured {
            capture::prepare(journal, id.run)?;
        }
        Marker::create(journal, id.run, author, is_captured)
    };
    let marker = prepare().map_err(|error| locked.history.failure(error))?;
    Ok((marker, is_captured.then(|| CapturePlan::new(locked.context, journal, id.run, author.clone()))))
}

fn tell(call: &Call, report: Committed) {
    if let Some(id) = report.id {
        call.report(Event::Changed(id));
    }
    for note in report.notes {
        call.note(note);
    }
}

/// Whether a command's call has ended, and not all of its work is in the history.
pub(super) fn has_abandoned_run(journal: &Path) -> bool {
    capture::runs(journal).into_iter().any(|run| !marker::is_call_active(journal, run))
        || marker::swept_runs(journal).iter().any(|run| !lock::is_locked(&run.path))
}

impl Recording {
    /// For the supervisor of each process that belongs to this run. `None` if the broker has nothing to do.
    pub fn capture_plan(&self) -> Option<CapturePlan> {
        self.run.as_ref()?.plan.clone()
    }

    /// The number that the next change would have got when it began.
    pub(super) fn first_change(&self) -> u64 {
        *self.id.unreported.lock()
    }

    pub fn id(&self) -> RecordingId {
        self.id.clone()
    }

    /// Adds what the command has done to the history, and tells `call`. No cancellation stops it.
    ///
    /// For a background process, call it once the process has started.
    pub async fn finish(self, call: &Call, exit_code: Option<i32>) {
        let Self { id, run: Some(run) } = self else { return };
        match blocking(move || run.finish(&id, exit_code)).await {
            Ok(report) => tell(call, report),
            Err(error) => call.note(HistoryNote::NotRecordedYet { reason: error.message().to_owned() }),
        }
    }
}

impl Run {
    fn finish(self, id: &RecordingId, exit_code: Option<i32>) -> Result<Committed> {
        let Self { journal, context, author, marker, _hold, .. } = self;
        if author.in_background {
            // A sweep cannot tell its later writes from anyone else's, so it must not get the blame for all of them.
            if id.method != Method::Broker {
                marker::remove(&journal.state.path("journal")?, id.run);
            }
            return Ok(Committed::default());
        }

        journal.locked(&context, &Call::default(), |locked| {
            locked.record_background_work();
            let notes = match id.method {
                Method::Broker => locked.fold(id.run, Some(Ending { exit_code })),
                Method::Sweep { confined } => {
                    let swept = locked.sweep(Purpose::Record, Some(Author { exit_code, ..author }), confined);
                    // After a failure the marker stays, so that the next sweep still blames this command.
                    swept
                        .inspect(|_| marker::remove(locked.history.directory(), id.run))
                        .unwrap_or_else(|it| vec![it.into_note()])
                }
            };
            drop(marker);
            Ok(journal.report(locked, id, Writer::Command, notes))
        })
    }
}

impl Failure {
    pub(super) fn into_error(self, cause: fn(Unsaved) -> HistoryCause) -> Error {
        match self {
            Self::Unsaved(unsaved) => cause(unsaved).into(),
            Self::Other(error) => error,
        }
    }

    pub(super) fn into_note(self) -> HistoryNote {
        let reason = match self {
            Self::Unsaved(unsaved) => unsaved.to_string(),
            Self::Other(error) => error.message().to_owned(),
        };
        HistoryNote::NotRecordedYet { reason }
    }
}
