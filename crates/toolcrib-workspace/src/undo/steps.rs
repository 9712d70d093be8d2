//! Turns a finished simulation into the steps of a change, and saves what those will displace.

use std::collections::{HashMap, HashSet};
use std::fmt::Write;
use std::io;
use std::path::{Path, PathBuf};

use toolcrib_core::Result;
use toolcrib_core::report::{ChangeCause, HistoryCause};
use toolcrib_sys::fs::Stat;

use super::simulation::Simulation;
use crate::change::{Content, Context, Plan, Source, Unlocker, check_directories_writable};
use crate::git::ValueChange;
use crate::history::{Draft, Effect, ItemId, Sides, Step, TracedStep, is_parking_place};
use crate::store::{State, damaged};

/// The owner's rights to list a directory, enter it and change what it holds.
const OWNER_MAY_ALL: u32 = 0o700;

#[derive(Default)]
pub(super) struct UndoPlan<'a> {
    pub change: Plan<'a>,
    /// For each step that displaces a file, where that file is now. The step's own path may be one that it gets later.
    old_files: HashMap<usize, PathBuf>,
    /// The values of git's that are taken back, oldest first.
    pub git: Vec<ValueChange>,
    /// How many of the last steps write those.
    pub git_steps: usize,
}

impl<'a> UndoPlan<'a> {
    /// `value_files` are the items that were written only for `git`. With `may_unlock`, a directory that its owner
    /// cannot write is opened for the time of the undo.
    pub fn of(
        mut files: Simulation<'a>,
        git: Vec<ValueChange>,
        value_files: &HashSet<ItemId>,
        may_unlock: bool,
    ) -> Result<Self> {
        let mut plan = Self { git, ..Self::default() };
        let sides = |files: &Simulation, id: ItemId| {
            files.overlay[id].as_ref().map(|item| Sides { before: item.on_disk.clone(), after: item.now.clone() })
        };
        if files.overlay.steps(|id| sides(&files, id)).is_empty() {
            return Ok(plan);
        }

        let (opening, closing) = if may_unlock { unlock_directories(&mut files) } else { Default::default() };
        let steps = files.overlay.steps(|id| sides(&files, id));
        let has_parking = steps.iter().any(|traced| is_parking_place(traced.step.path()));
        let is_for_a_value = |traced: &TracedStep| {
            traced.old.or(traced.new).is_some_and(|id| value_files.contains(&id))
                && matches!(traced.step, Step::Set { .. })
        };

        // A ref goes back after the objects that it names. If a directory must be made or moved for it, or shut after it,
        // the steps stay in their order, and a redo takes git's files back as files.
        let (value_steps, file_steps): (Vec<_>, Vec<_>) = steps.iter().partition(|traced| is_for_a_value(traced));
        let above_values: HashSet<&Path> = value_steps.iter().flat_map(|it| it.step.path().ancestors()).collect();
        let is_entangled = |traced: &&TracedStep| {
            let makes_a_directory = |effect: &Effect| effect.before.is_absent() && effect.after.is_directory();
            traced.step.effects().any(|effect| !makes_a_directory(&effect) && above_values.contains(effect.path))
        };
        let are_values_apart = closing.is_empty() && !file_steps.iter().any(is_entangled);
        plan.git_steps = if are_values_apart { value_steps.len() } else { 0 };
        if !are_values_apart {
            plan.git.clear();
        }

        let mut steps = steps;
        steps.sort_by_key(|traced| are_values_apart && is_for_a_value(traced));
        for step in opening {
            plan.change.push(step, Source::default());
        }
        for traced in steps {
            plan.add(&mut files, traced, has_parking)?;
        }
        for step in closing {
            plan.change.push(step, Source::default());
        }
        check_directories_writable(files.context, &plan.change.steps)?;
        Ok(plan)
    }

    fn add(
        &mut self,
        files: &mut Simulation<'a>,
        TracedStep { step, old, new }: TracedStep,
        has_parking: bool,
    ) -> Result<()> {
        let stat_of = |files: &Simulation, id: Option<ItemId>| files.overlay[id?].as_ref()?.stat;
        let (path, mut before, mut after) = match step {
            Step::Set { path, before, after } => (path.0, before, after),
            Step::Rename { from, to, moved, .. } => {
                let inode = stat_of(files, old).filter(|_| has_parking).as_ref().map(Stat::inode);
                self.change.push(Step::Rename { from, to, moved, inode }, Source::default());
                return Ok(());
            }
        };

        // A mode can be set in place, unless the file has other names, which would get it too.
        let keeps_its_bytes = old == new && matches!(before, State::File { .. }) && before.hash() == after.hash();
        let is_mode_only = keeps_its_bytes && stat_of(files, old).is_some_and(|stat| stat.links() == 1);
        if let Some(id) = old.filter(|_| matches!(before, State::File { .. }) && !is_mode_only) {
            files.hash_file(id, None)?;
            before = files.overlay[id].as_ref().map_or(before, |item| item.on_disk.clone());
            self.old_files.extend(files.overlay.original_path(id).map(|path| (self.change.steps.len(), path)));
        }

        let given = new.and_then(|id| files.overlay[id].as_mut()?.bytes.take());
        let content = match (after.rights(), after.hash()) {
            (Some(rights), _) if keeps_its_bytes => {
                if let (State::File { hash, .. }, true) = (&mut before, is_mode_only) {
                    hash.clear();
                }
                after = before.with_mode(rights.mode);
                Content::Saved
            }
            (_, Some(hash)) => match (given, files.contents.source(hash)) {
                (Some(bytes), _) => Content::Given(bytes.into()),
                (None, Some(record)) => Content::Recorded(record),
                (None, None) => return Err(files.context.failure(&path, damaged())),
            },
            _ => Content::Saved,
        };
        let old_stat = stat_of(files, old).filter(|_| !before.is_directory());
        self.change.push(Step::set(&path, before, after), Source { content, old_stat });
        Ok(())
    }

    pub fn diff(&self, context: &Context, unlocker: &Unlocker) -> String {
        let mut text =
            self.change.diff(context, |index| unlocker.find(self.old_files.get(&index)?).ok()??.0.read().ok());
        for value in self.git.iter().rev() {
            let _ = writeln!(text, "{}", value.reversed());
        }
        text
    }

    /// Refuses to swap a file under a process that is writing to it. That process would go on with the old file, and
    /// its later writes would be lost.
    pub fn check_no_writers(&self, context: &Context) -> Result<()> {
        let identity = |index: &usize| self.change.sources[*index].old_stat.map(|stat| (stat.device(), stat.inode()));
        let displaced: HashMap<(u64, u64), &PathBuf> =
            self.old_files.iter().filter_map(|(index, path)| Some((identity(index)?, path))).collect();

        let writers = toolcrib_sys::process::writers_of(&displaced.keys().copied().collect());
        let Some(writer) = writers.into_iter().next() else { return Ok(()) };
        let path = displaced.get(&(writer.device, writer.inode)).map(|path| context.shown(path)).unwrap_or_default();
        Err(HistoryCause::OpenForWriting { path, process: writer.name, pid: writer.pid }.into())
    }

    /// Saves the files that the undo replaces or removes. What a program wrote is likely to be in the store already.
    pub fn save_old_bytes(
        &mut self,
        context: &Context,
        unlocker: &Unlocker,
        draft: &mut Draft,
        by_program: bool,
    ) -> Result<()> {
        for (index, path) in &self.old_files {
            let mut save = || {
                let (file, stat) = unlocker.find(path)?.ok_or(io::ErrorKind::NotFound)?.0.open_file()?;
                let saved = if by_program {
                    draft.save_file_in_store(&file, stat.size())
                } else {
                    draft.save_file(&file, stat.size())
                };
                Ok((saved?, stat))
            };
            let (saved, stat) = save().map_err(|error| context.failure(path, error))?;
            if self.change.sources[*index].old_stat.is_some_and(|old| old.content_version() != stat.content_version()) {
                return Err(ChangeCause::ChangedMeanwhile { path: context.shown(path) }.into());
            }

            // The hash differs from the one that was compared only for a sparse file of an older format.
            if let Step::Set { before: State::File { hash, .. }, .. } = &mut self.change.steps[*index] {
                *hash = saved.hash;
            }
        }
        Ok(())
    }
}

/// Makes every directory of the simulation writable by its owner. It returns the steps that do so on disk, and those
/// that give each directory its real mode at the end.
fn unlock_directories(files: &mut Simulation) -> (Vec<Step>, Vec<Step>) {
    let unlocked = |state: &State| {
        let rights = state.rights().filter(|it| state.is_directory() && it.mode & OWNER_MAY_ALL != OWNER_MAY_ALL)?;
        Some(state.with_mode(rights.mode | OWNER_MAY_ALL))
    };
    let areas = files.context.coverage.areas();
    let is_covered = |path: &PathBuf| areas.iter().any(|area| path.starts_with(&area.top));

    let mut opening = Vec::new();
    let mut closing = Vec::new();
    for id in files.overlay.ids() {
        let Some(item) = &files.overlay[id] else { continue };
        let at_first =
            unlocked(&item.on_disk).and_then(|open| Some((open, files.overlay.original_path(id).filter(is_covered)?)));
        let at_last =
            unlocked(&item.now).and_then(|open| Some((open, files.overlay.current_path(id).filter(is_covered)?)));

        let Some(item) = &mut files.overlay[id] else { continue };
        if let Some((open, path)) = at_first {
            opening.push(Step::set(&path, std::mem::replace(&mut item.on_disk, open.clone()), open));
        }
        if let Some((open, path)) = at_last {
            closing.push(Step::set(&path, open.clone(), std::mem::replace(&mut item.now, open)));
        }
    }

    opening.sort_by(|one, other| one.path().cmp(other.path()));
    closing.sort_by(|one, other| other.path().cmp(one.path()));
    (opening, closing)
}
