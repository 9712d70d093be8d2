//! Makes ordinary changes of what other programs do. A sweep compares the workspace with a baseline whose files are in
//! the store, and records the difference. One runs before each command and one after it.

mod baseline;
mod outcome;
mod running;
mod scan;
mod trust;

use std::collections::HashSet;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use toolcrib_core::call::Event;
use toolcrib_core::files::{Change, Committed};
use toolcrib_core::text::counted;
use toolcrib_core::{Call, Error, ErrorCode, Result, blocking};

use super::history::{History, change_id};
use super::objects::parse_hash;
use super::record::{Header, RecordWriter};
use super::step::{State, Step, steps_of};
use super::store::Store;
use super::{Journal, Turn};
use crate::state::state_error;
#[cfg(fuzzing)]
pub use baseline::read_baseline;
use baseline::{Baseline, Entry};
use outcome::Outcome;
use running::{Author, Marker};
use scan::Scan;
use trust::Watcher;

/// The tool of a change that happened while no command ran.
pub const OUTSIDE: &str = "outside";
/// A smaller tree is looked at in full as quickly as it is watched.
const MIN_WATCHED_ENTRIES: usize = 1000;
/// Past this many changes by file tools, a sweep saves later processes from following them all.
const MAX_UNSWEPT_CHANGES: u64 = 200;
/// For this long, a workspace that was too big is not counted again.
const TOO_BIG_FOR: Duration = Duration::from_secs(60);
const MAX_NAMED_PATHS: usize = 3;

/// What this process remembers between sweeps.
#[derive(Default)]
pub struct Sweeper {
    baseline: Option<Baseline>,
    watcher: Option<Watcher>,
    has_swept: bool,
    too_big: Option<(Instant, u64, Error)>,
}

impl Sweeper {
    fn forget(&mut self) {
        self.baseline = None;
        self.watcher.iter().for_each(Watcher::distrust_all);
    }
}

/// A command between its two sweeps.
struct Run {
    author: Author,
    marker: Marker,
    first_record: u64,
}

pub fn baseline_file(store: &Store) -> PathBuf {
    store.directory().join("baseline")
}

impl Journal {
    pub fn covers_commands(&self) -> bool {
        self.config.enable_exec_tools && self.config.undo_commands
    }

    /// Runs `command` between two sweeps, and tells `call` what it changed. It runs even if they fail.
    pub async fn recording<T>(&self, call: &Call, command: impl Future<Output = Result<T>>) -> Result<T> {
        if !self.covers_commands() {
            return command.await;
        }
        let _hold = call.hold()?;
        let (journal, own_call) = (self.clone(), call.clone());
        let begun = blocking(move || journal.begin_run(&own_call)).await;
        let outcome = match call.check() {
            Ok(()) => command.await,
            Err(cancelled) => Err(cancelled),
        };
        let journal = self.clone();
        let told = match begun {
            Ok(run) => blocking(move || journal.end_run(&run)).await,
            Err(error) => Err(error),
        };
        match told {
            Ok(Committed { id, notes, .. }) => id
                .map(Event::Changed)
                .into_iter()
                .chain(notes.into_iter().map(|note| Event::Note(note.into())))
                .for_each(|event| call.report(event)),
            Err(error) if error.code() == ErrorCode::Cancelled => {}
            Err(error) => call.note(format!("what this changed cannot be undone: {}", error.message())),
        }
        outcome
    }

    /// Takes a baseline before a background process starts, whose work then counts as `outside`.
    pub async fn prepare_for_process(&self, call: &Call) -> Result<()> {
        self.recording(call, std::future::ready(Ok(()))).await
    }

    /// Tells `call` what has changed since the last sweep, for when a background process has ended.
    pub async fn report_outside(&self, call: &Call) {
        if !self.covers_commands() {
            return;
        }
        let (journal, own_call) = (self.clone(), call.clone());
        let notes = blocking(move || {
            journal.locked(&own_call, |store, turn| {
                let first = store.next_number();
                let losses = journal.sweep(store, &mut turn.sweeper, None, &own_call)?;
                let changes = History::new(store, &journal.jail).of_run(first, None);
                let told = changes.iter().map(|change| format!("this process or the user {}", summary(change)));
                Ok(told.chain(losses).collect::<Vec<_>>())
            })
        });
        notes.await.into_iter().flatten().for_each(|note| call.note(note));
    }

    fn author(&self, tool: &str, run: Option<u32>) -> Author {
        Author { tool: tool.to_owned(), session: self.session.id().to_owned(), run }
    }

    fn begin_run(&self, call: &Call) -> Result<Run> {
        self.locked(call, |store, turn| {
            self.sweep(store, &mut turn.sweeper, None, call)?;
            let author = self.author(call.tool().unwrap_or("command"), Some(fastrand::u32(..)));
            let marker =
                Marker::create(store.directory(), &author).map_err(|error| state_error(store.directory(), &error))?;
            Ok(Run { author, marker, first_record: store.next_number() })
        })
    }

    /// This is the command's commit, so no cancellation stops it.
    fn end_run(&self, run: &Run) -> Result<Committed> {
        self.locked(&Call::default(), |store, turn| {
            let losses = self.sweep(store, &mut turn.sweeper, Some(&run.author), &Call::default())?;
            run.marker.remove();
            // Another call's sweep may have recorded a part of this command's work.
            let changes = History::new(store, &self.jail).of_run(run.first_record, run.author.run);
            let id = changes.last().map(|change| change.id.clone());
            let is_partial = id.is_some() && self.jail.root_path().is_ok_and(|root| root.join(".git").is_file());
            let notes = changes
                .iter()
                .map(summary)
                .chain(losses)
                .chain(is_partial.then(|| "git's own state lies outside the root, so undo leaves it".to_owned()))
                .chain(turn.recovery.report.take())
                .chain(store.take_eviction());
            Ok(Committed::default().id(id).notes(notes.collect::<Vec<_>>()))
        })
    }

    /// Records what has changed since the last sweep. Unless it is `outside`, it counts as an agent's work.
    pub fn checkpoint(&self, outside: bool, call: &Call) -> Result<Committed> {
        if !self.covers_commands() {
            return Err(ErrorCode::Unavailable.with("a checkpoint needs the setting `undo_commands`, which is off"));
        }
        self.locked(call, |store, turn| {
            let (number, author) = (store.next_number(), self.author("checkpoint", None));
            let losses = self.sweep(store, &mut turn.sweeper, (!outside).then_some(&author), call)?;
            let id = (store.next_number() > number).then(|| change_id(number));
            Ok(Committed::default().id(id).notes(losses.into_iter().chain(store.take_eviction()).collect::<Vec<_>>()))
        })
    }

    /// Records what a command did before its server was killed.
    pub fn sweep_after_a_kill(&self) -> Result<()> {
        let is_needed = self
            .state
            .path("journal")
            .is_ok_and(|journal| running::markers(&journal).iter().any(|(_, is_live)| !is_live));
        match is_needed && self.covers_commands() {
            true => self.locked(&Call::default(), |store, turn| {
                self.sweep(store, &mut turn.sweeper, None, &Call::default()).map(drop)
            }),
            false => Ok(()),
        }
    }

    /// Keeps the history in the order of events: if another program has changed a file that `steps` are about to
    /// change, that is recorded first. Without steps, anything is. A file tool works even if this fails.
    pub fn catch_up(&self, store: &mut Store, turn: &mut Turn, steps: Option<&[Step]>, call: &Call) {
        if !self.covers_commands() || !baseline_file(store).exists() {
            return;
        }
        let (Ok(root), Some(baseline)) = (self.jail.root_path(), self.baseline(store, &mut turn.sweeper)) else {
            return;
        };
        let mut seen = HashSet::new();
        let mut effects = steps.into_iter().flatten().flat_map(Step::effects).filter(|(path, ..)| seen.insert(*path));
        let is_behind = effects.any(|(path, before, _)| {
            let known = path.strip_prefix(root).ok().filter(|path| !baseline.skips(path));
            known
                .and_then(|path| Entry::state(baseline.entry(path)))
                .is_some_and(|known| !known.is(before) && !before.is(&known))
        });
        if steps.is_none()
            || is_behind
            || baseline.marks.next - baseline.saved.next.min(baseline.marks.next) > MAX_UNSWEPT_CHANGES
        {
            let _ = self.sweep(store, &mut turn.sweeper, None, call);
        }
    }

    /// The baseline, with the effects of the records that came after it.
    fn baseline<'a>(&self, store: &Store, sweeper: &'a mut Sweeper) -> Option<&'a mut Baseline> {
        let file = baseline_file(store);
        if !store.objects.exist() || !sweeper.baseline.as_ref().is_some_and(|baseline| baseline.is_current(&file)) {
            sweeper.forget();
            sweeper.baseline = store.objects.exist().then(|| Baseline::load(&file)).flatten();
        }
        let (baseline, root) = (sweeper.baseline.as_mut()?, self.jail.root_path().ok()?);
        for record in store.records_from(baseline.marks.next).filter(|record| store.conflicts(record.number).is_empty())
        {
            record.header.steps.iter().for_each(|step| baseline.follow(step, root));
        }
        baseline.marks.next = store.next_number();
        Some(baseline)
    }

    /// Without `author`, the blame goes to the oldest command that is at work, or else outside. It returns what to say
    /// of the things that changed and are not covered.
    fn sweep(
        &self,
        store: &mut Store,
        sweeper: &mut Sweeper,
        author: Option<&Author>,
        call: &Call,
    ) -> Result<Option<String>> {
        let limits = (self.jail.denials(), self.config.max_file_bytes, self.config.max_undo_bytes);
        let terms = u64::from_le_bytes(blake3::hash(format!("{limits:?}").as_bytes()).as_bytes().as_chunks().0[0]);
        if let Some((_, _, error)) =
            sweeper.too_big.as_ref().filter(|(when, under, _)| *under == terms && when.elapsed() < TOO_BIG_FOR)
        {
            return Err(error.clone());
        }
        let markers = running::markers(store.directory());
        let at_work = || markers.iter().find_map(|(marker, _)| running::author(marker));
        let author = author.cloned().or_else(at_work).unwrap_or_else(|| self.author(OUTSIDE, None));
        // A file tool's record may be waiting on what is in the store so far.
        store.objects.sync(false).map_err(|error| store.failed(error))?;
        let losses = self.record_differences(store, sweeper, author, terms, call).inspect_err(|error| {
            tracing::warn!(reason = error.message(), "the sweep failed");
            sweeper.too_big = (error.code() == ErrorCode::TooLarge).then(|| (Instant::now(), terms, error.clone()));
            sweeper.forget();
            store.objects.abandon();
        })?;
        markers.iter().filter(|(_, is_live)| !is_live).for_each(|(marker, _)| drop(std::fs::remove_file(marker)));
        Ok(losses)
    }

    fn record_differences(
        &self,
        store: &mut Store,
        sweeper: &mut Sweeper,
        author: Author,
        terms: u64,
        call: &Call,
    ) -> Result<Option<String>> {
        store.mark()?;
        let (root, is_first) = (self.jail.main_root()?, self.baseline(store, sweeper).is_none());
        let Sweeper { baseline, watcher, has_swept, .. } = sweeper;
        let baseline = baseline.get_or_insert_default();
        let same_terms = std::mem::replace(&mut baseline.marks.terms, terms) == terms;
        if !is_first {
            // What file tools wrote is in their records, and from now on the baseline needs it.
            store
                .records_from(baseline.saved.next)
                .try_for_each(|record| record.share_new_contents())
                .map_err(|error| store.failed(error))?;
        }
        // A process that sweeps only once would gain nothing from watching.
        if std::mem::replace(has_swept, true)
            && watcher.is_none()
            && self.config.search_index
            && baseline.count() >= MIN_WATCHED_ENTRIES
        {
            *watcher = Some(self.workspace.tracker().cursor());
        }
        watcher.iter().for_each(if same_terms { Watcher::catch_up } else { Watcher::distrust_all });

        let (jail, config, objects, watcher) = (&*self.jail, &*self.config, &*store.objects, watcher.as_ref());
        let findings = Scan { jail, root, config, baseline, objects, watcher, call, same_terms }.run(is_first)?;
        let outcome = Outcome::of(findings, baseline, objects, same_terms);
        objects.sync(is_first).map_err(|error| store.failed(error))?;
        let losses = outcome.losses();
        if !outcome.net.is_empty() {
            let steps = steps_of(outcome.net.into_iter().map(|(path, states)| (root.path.join(path), states)));
            let header = Header { swept: true, run: author.run, ..Header::new(&author.tool, &author.session, steps) };
            store.add(RecordWriter::create(&store.sweep_draft(), store.objects.clone())?, header)?;
        }
        baseline.marks.next = store.next_number();
        baseline.save(&baseline_file(store)).map_err(|error| store.failed(error))?;
        Ok(losses)
    }

    /// Drops from the store what neither the baseline nor any record needs. A failure only leaves it larger.
    pub fn collect_garbage(&self, store: &Store, sweeper: &mut Sweeper) {
        if !store.objects.is_worth_collecting() || Store::has_pending(store.directory()) {
            return;
        }
        // The saved one, since that is what the next process starts from.
        let file = baseline_file(store);
        let in_memory =
            sweeper.baseline.as_ref().filter(|baseline| baseline.is_current(&file) && baseline.marks == baseline.saved);
        let loaded = in_memory.is_none().then(|| Baseline::load(&file)).flatten();
        let entries = in_memory.or(loaded.as_ref()).into_iter().flat_map(Baseline::entries);
        let mut live: HashSet<_> =
            entries.filter_map(|entry| if let Entry::File { hash, .. } = entry { Some(*hash) } else { None }).collect();
        for number in store.numbers() {
            // A record that cannot be opened just now may still need its objects.
            let Ok(record) = store.read(number) else { return };
            let effects = record.iter().flat_map(|record| &record.header.steps).flat_map(Step::effects);
            live.extend(
                effects.flat_map(|(_, before, after)| [before, after]).filter_map(State::hash).filter_map(parse_hash),
            );
        }
        if let Err(error) = store.objects.collect(live) {
            tracing::warn!(%error, "the undo store was not collected");
            store.objects.distrust();
        }
    }
}

/// `changed 59 files (src/a.py, …); undo id=chg_9`
fn summary(change: &Change) -> String {
    let (git, files): (Vec<&str>, Vec<&str>) =
        change.paths.iter().map(String::as_str).partition(|path| *path == ".git");
    let (count, named) = (change.path_count - git.len(), &files[..files.len().min(MAX_NAMED_PATHS)]);
    let named = toolcrib_core::text::shorten(&named.join(", ").replace('\n', "\\n"), 300).into_owned();
    let files = match count {
        0 => None,
        1..=MAX_NAMED_PATHS => Some(named),
        _ => Some(format!("{} ({named}, …)", counted(count, "file"))),
    };
    let what: Vec<String> = files.into_iter().chain(git.first().map(|_| "git's state".to_owned())).collect();
    format!("changed {}; undo id={}", what.join(" and "), change.id)
}
