//! The server's half of a capture: turns its complete parts into one change. It runs under the workspace's lock.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use toolcrib_core::Result;
use toolcrib_core::files::Kind;
use toolcrib_core::report::HistoryNote;
use toolcrib_sys::fs as sys;

use super::log::{self, Effect};
use super::outcome::{Examiner, Outcome};
use super::replay::Replay;
use super::{cut, directory_of};
use crate::change::{Context, Unlocker};
use crate::history::{Author, Header, History, ItemId, Record, Step, change_id, lock};
use crate::recording::git_values::Blame;
use crate::recording::sweep::Baseline;
use crate::recording::{header_for, marker, parallel};
use crate::store::reserve;

/// The end of the call that ran a command.
#[derive(Clone, Copy)]
pub(crate) struct Ending {
    pub exit_code: Option<i32>,
}

/// Adds what a run has written so far to the history. It returns what the command's caller should know besides.
pub(crate) fn fold(
    context: &Context,
    history: &mut History,
    baseline: &mut Baseline,
    run: u32,
    ending: Option<Ending>,
) -> Result<Vec<HistoryNote>> {
    let journal = history.directory().to_owned();
    let capture = directory_of(&journal, run);
    let is_call_over = ending.is_some() || !marker::is_call_active(&journal, run);
    reserve::release_if_full(&journal);

    let mut pauses = Vec::new();
    let mut parts = log::parts_in(&capture);
    for part in parts.iter().filter(|part| log::is_being_written(part)) {
        match cut::request(part, is_call_over) {
            Ok(pause) => pauses.push(pause),
            // Without a pause, the files may already hold what a later part has done to them.
            Err(error) if log::is_being_written(part) => {
                return Ok(vec![HistoryNote::NotRecordedYet { reason: format!("its recorder is busy ({error})") }]);
            }
            Err(_) => {}
        }
    }
    parts.retain(|part| !log::is_being_written(part));

    let is_recorded = |part: &Path| {
        let record = log::noted_change(part).and_then(|number| history.read(number).ok().flatten());
        record.is_some_and(|record| record.header.author.run == Some(run))
    };
    let unrecorded: Vec<PathBuf> = parts.iter().filter(|part| !is_recorded(part)).cloned().collect();

    let mut notes = Vec::from_iter(refusal(&journal, run));
    let _writing = lock::delay_exit();
    let context = &context.also_covering(parts.first().map(|part| log::areas_of(part)).unwrap_or_default());
    notes.extend(add_change(context, history, baseline, &unrecorded, ending)?);

    for part in &parts {
        // Without its log, what is left of a part cannot be recorded twice.
        let _ = fs::remove_file(part.join("log"));
        sys::remove_tree(part);
    }
    if is_call_over && log::parts_in(&capture).is_empty() {
        marker::remove(&journal, run);
        sys::remove_tree(&capture);
    }
    Ok(notes)
}

/// Why one of a run's writes was refused, if one was since it was last folded.
pub(crate) fn refusal(journal: &Path, run: u32) -> Option<HistoryNote> {
    let parts = log::parts_in(&directory_of(journal, run));
    parts.iter().find_map(|part| log::refusal_in(part)).map(HistoryNote::WriteRefused)
}

/// Whether a run has touched any of `paths`, or anything above or beneath one, since it was last folded.
pub(crate) fn has_touched(journal: &Path, run: u32, paths: &[&Path]) -> bool {
    let mut replay = Replay::default();
    let is_read = log::parts_in(&directory_of(journal, run)).iter().all(|part| replay.read_part(part).is_ok());
    let is_touched =
        |path: &&Path| replay.paths.get(path).is_some() || replay.paths.trace_back(path).as_deref() != Some(*path);
    !is_read || paths.iter().any(is_touched)
}

fn add_change(
    context: &Context,
    history: &mut History,
    baseline: &mut Baseline,
    parts: &[PathBuf],
    ending: Option<Ending>,
) -> Result<Vec<HistoryNote>> {
    let unlocker = Unlocker::new(&context.coverage);
    let replay = replay_parts(context, &unlocker, parts).map_err(|error| history.failure(error))?;
    let is_gone = |path: &&PathBuf| unlocker.find(path).is_ok_and(|found| found.is_none());
    let deleted: Vec<String> =
        replay.rebuildable_removed.iter().filter(is_gone).map(|path| context.shown(path)).collect();
    let mut notes = Vec::from_iter((!deleted.is_empty()).then_some(HistoryNote::RebuildableDeleted { paths: deleted }));

    let ids = paths_to_examine(context, &replay);
    if ids.is_empty() {
        return Ok(notes);
    }
    let objects = history.objects.clone();
    let examiner = Examiner::new(context, &unlocker, &objects, &replay, baseline.exists(history));
    let examined = parallel::map(&ids, |_, id| examiner.examine(*id)).map_err(|error| history.failure(error))?;
    let outcomes: HashMap<ItemId, Outcome> = ids.into_iter().zip(examined).collect();
    let traced = replay.paths.steps(|id| Some(outcomes.get(&id)?.sides.clone()));
    if traced.is_empty() && replay.other_versions.is_empty() {
        return Ok(notes);
    }

    let is_superseded = |id: &ItemId| outcomes.get(id).is_some_and(|it| it.is_superseded);
    let sets = traced.iter().filter(|it| matches!(it.step, Step::Set { .. }));
    let superseded = sets.filter(|it| it.old.iter().chain(&it.new).any(is_superseded));
    let superseded: HashSet<PathBuf> = superseded.map(|it| it.step.path().to_owned()).collect();
    let steps: Vec<Step> = traced.into_iter().map(|it| it.step).collect();

    let author = replay.author.clone().unwrap_or_default();
    let exit_code = ending.filter(|_| !author.in_background).and_then(|ending| ending.exit_code);
    // The commands of a wrapped program are named by its supervisor, which knows no keys.
    let command = author.command.map(|line| context.config.keys().hide(line));
    let author = Author { exit_code, command, ..author };
    baseline.load(context, history);
    if !replay.other_versions.is_empty() {
        let record = add_other_versions(history, &examiner, &replay, author.clone())?;
        notes.extend(saved_by_another(context, &record));
    }

    let mut draft = history.recording_draft()?;
    for stored in outcomes.into_values().filter_map(|outcome| outcome.stored) {
        draft.count(stored);
    }
    if let Some(header) = header_for(context, &draft, author, steps.clone(), Blame::Exact) {
        let kept = header.steps.iter().map(Step::path).filter(|path| superseded.contains(*path));
        let header = Header { superseded: kept.map(Into::into).collect(), ..header };
        for part in parts {
            log::note_change(part, history.next_number());
        }
        notes.extend(saved_by_another(context, &history.add(draft, header)?));
    }

    // The baseline gets git's files too, which the record holds only by value.
    baseline.follow_and_save(context, history, &steps);
    Ok(notes)
}

/// Adds a change that no undo takes back unless it is given one of the paths.
fn add_other_versions(history: &mut History, examiner: &Examiner, replay: &Replay, author: Author) -> Result<Record> {
    let mut draft = history.recording_draft()?;
    let mut steps = Vec::new();
    for (path, version) in &replay.other_versions {
        let (step, stored) = examiner.keep(path, version).map_err(|error| history.failure(error))?;
        steps.push(step);
        if let Some(stored) = stored {
            draft.count(stored);
        }
    }

    let superseded = steps.iter().map(|step| step.path().into()).collect();
    history.add(draft, Header { by_program: true, superseded, ..Header::new(author, steps) })
}

fn saved_by_another(context: &Context, record: &Record) -> Option<HistoryNote> {
    let paths: Vec<String> = record.header.superseded.iter().map(|path| context.shown(&path.0)).collect();
    (!paths.is_empty()).then(|| HistoryNote::SavedByAnother { id: change_id(record.number), paths })
}

fn replay_parts(context: &Context, unlocker: &Unlocker, parts: &[PathBuf]) -> io::Result<Replay> {
    let mut replay = Replay::in_root(context.jail.root_path().ok());
    for part in parts {
        replay.read_part(part)?;
        // The part ended before its recorder could see how these went.
        for rename in std::mem::take(&mut replay.open_renames) {
            if unlocker.find(&rename.from.0)?.is_none_or(|(_, stat)| stat.inode() != rename.inode) {
                replay.rename(&rename);
            }
        }
    }

    if !replay.shared.is_empty() {
        touch_other_names(context, unlocker, &mut replay);
    }
    Ok(replay)
}

/// Finds every covered name of the files that were written in place through one of several hard links.
fn touch_other_names(context: &Context, unlocker: &Unlocker, replay: &mut Replay) {
    let inodes: HashSet<u64> = replay.shared.keys().map(|(_, inode)| *inode).collect();
    let mut lookup = context.jail.classifier().lookup();
    let mut directories: Vec<PathBuf> = context.coverage.areas().iter().map(|area| area.top.clone()).collect();

    while let Some(directory) = directories.pop() {
        for entry in unlocker.list(&directory).unwrap_or_default() {
            let path = directory.join(&entry.name);
            if entry.kind == Kind::Directory {
                let is_covered = lookup.rebuildable_top(&path, true).is_none() || lookup.holds_tracked(&path);
                if is_covered && !context.jail.classifier().is_protected(&path) {
                    directories.push(path);
                }
            } else if inodes.contains(&entry.inode)
                && let Ok(Some((_, stat))) = unlocker.find(&path)
                && let Some(shared) = replay.shared.get(&(stat.device(), stat.inode())).cloned()
                && lookup.rebuildable_top(&path, false).is_none()
            {
                replay.touch(&path, shared);
            }
        }
    }
}

/// All the touched paths but those of a rebuildable directory that the command made, such as a new `target`.
///
/// The recorder could not know those, since a directory gets its mark only after it is made. One that lies in a new
/// directory is kept, so that an undo removes the new directory whole.
fn paths_to_examine(context: &Context, replay: &Replay) -> Vec<ItemId> {
    let mut lookup = context.jail.classifier().lookup();
    let is_new = |path: &Path| {
        let touched = replay.paths.get(path).and_then(|id| replay.paths[id].as_ref());
        touched.is_some_and(|touched| touched.before.is_absent() && touched.effect != Effect::Arrival)
    };

    let mut ids = Vec::new();
    for id in replay.paths.ids().filter(|id| replay.paths[*id].is_some()) {
        let path = replay.paths.current_path(id).filter(|path| is_new(path));
        let is_directory = |path: &Path| sys::stat_link(path).is_ok_and(|stat| stat.kind() == Kind::Directory);
        let top = path.and_then(|path| lookup.rebuildable_top(&path, is_directory(&path)));
        if !top.is_some_and(|top| is_new(&top) && !top.parent().is_some_and(is_new)) {
            ids.push(id);
        }
    }
    ids
}
