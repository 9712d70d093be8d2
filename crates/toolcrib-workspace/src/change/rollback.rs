//! Takes back a change that failed, or whose process died. It goes by what is on disk, so it can be repeated.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::io;
use std::path::{Path, PathBuf};

use toolcrib_core::Result;
use toolcrib_core::files::Kind;
use toolcrib_sys::fs as sys;

use super::apply::{self, Setter, remove_temporary, temporary_name};
use super::spot::{Spot, is_race};
use super::{Context, Source};
use crate::history::{Effect, Record, Step};
use crate::store::State;

pub(super) struct Rollback<'a> {
    pub context: &'a Context,
    pub record: &'a Record,
}

/// The effect of the first of `steps` to touch each path. It leaves out what is beneath a path that an earlier step
/// renames, since no step says what a renamed directory holds.
fn first_effects<'a>(steps: impl Iterator<Item = &'a Step>) -> BTreeMap<&'a Path, Effect<'a>> {
    let mut effects = BTreeMap::new();
    let mut renamed = HashSet::new();
    for step in steps {
        for effect in step.effects() {
            if renamed.is_empty() || !effect.path.ancestors().any(|above| renamed.contains(above)) {
                effects.entry(effect.path).or_insert(effect);
            }
        }
        if let Step::Rename { from, to, .. } = step {
            renamed.extend([from.0.as_path(), to.0.as_path()]);
        }
    }
    effects
}

impl Rollback<'_> {
    fn steps(&self) -> &[Step] {
        &self.record.header.steps
    }

    /// What is at a path, with as much as is needed to compare it with `expected`.
    fn observe(&self, path: &Path, expected: &State) -> Option<State> {
        match Spot::find(&self.context.coverage, path).ok()? {
            Some(spot) => spot.observe(expected).ok()?,
            None => Some(State::Absent),
        }
    }

    /// Whether `path` is as on this `side` of a step. A directory's mode counts only if that is what the step changes.
    fn is_on(&self, path: &Path, side: &State, other_side: &State) -> bool {
        let changes_mode = side.is_directory() && other_side.is_directory();
        self.observe(path, side)
            .is_some_and(|now| if changes_mode { now.matches_exactly(side) } else { now.matches(side) })
    }

    fn inode_at(&self, path: &Path) -> Option<u64> {
        Some(Spot::find(&self.context.coverage, path).ok()??.stat().ok()??.inode())
    }

    pub fn is_complete(&self) -> bool {
        let mut last_effects = first_effects(self.steps().iter().rev()).into_values();
        last_effects.all(|effect| self.is_on(effect.path, effect.after, effect.before))
            && !self
                .steps()
                .iter()
                .any(|step| matches!(step, Step::Rename { inode: Some(_), .. }) && self.is_unmoved(step))
    }

    /// How many steps a dead process may have done. None came after a rename that did not happen, though it can look so:
    /// what was to be moved away may be just like what was to take its place.
    pub fn steps_reached(&self) -> usize {
        self.steps().iter().position(|step| self.is_unmoved(step)).unwrap_or(self.steps().len())
    }

    fn is_unmoved(&self, step: &Step) -> bool {
        match step {
            Step::Rename { from, inode: Some(inode), .. } => self.inode_at(&from.0) == Some(*inode),
            Step::Rename { from, to, .. } => {
                let is_absent = |path: &Path| self.is_on(path, &State::Absent, &State::Absent);
                is_absent(&to.0) && !is_absent(&from.0)
            }
            Step::Set { .. } => false,
        }
    }

    /// Reverses those of the first `done` steps that stand, and returns the paths at which someone else was in the way.
    /// Any other failure is an error, once the rest is back: room can be found and rights given for another try.
    pub fn run(&self, done: usize) -> Result<Vec<PathBuf>> {
        let mut obstacle = None;
        for (index, step) in self.steps().iter().enumerate().rev() {
            let outcome = match step {
                Step::Rename { from, to, moved, inode } if index < done => {
                    let is_there = self.is_on(&to.0, moved, &State::Absent)
                        && inode.is_none_or(|inode| self.inode_at(&to.0) == Some(inode));
                    if is_there { apply::rename(self.context, &to.0, &from.0) } else { Ok(()) }
                }
                Step::Rename { .. } => Ok(()),
                Step::Set { path, before, after } => {
                    self.set_back(index, &path.0, (index < done).then_some((before, after)))
                }
            };
            if let Some(error) = outcome.err().filter(|error| !is_race(error)) {
                obstacle.get_or_insert_with(|| self.context.failure(step.path(), error));
            }
        }

        match obstacle {
            Some(error) => Err(error),
            None => Ok(self.paths_left(&self.steps()[..done])),
        }
    }

    /// The paths that are still not as they were before these steps.
    fn paths_left(&self, steps: &[Step]) -> Vec<PathBuf> {
        let effects = first_effects(steps.iter()).into_values();
        let unrestored = effects.filter(|effect| !self.is_on(effect.path, effect.before, effect.after));
        let mut left: BTreeSet<&Path> = unrestored.map(|effect| effect.path).collect();

        // One directory passes for another, so the end of a rename that is in the way may not have shown.
        for step in steps {
            if let Step::Rename { from, to, .. } = step
                && (left.contains(from.0.as_path()) || left.contains(to.0.as_path()))
            {
                left.extend([from.0.as_path(), to.0.as_path()]);
            }
        }
        left.into_iter().map(Path::to_owned).collect()
    }

    /// Without `states` the step was not done, though it may have left a temporary file.
    fn set_back(&self, index: usize, path: &Path, states: Option<(&State, &State)>) -> io::Result<()> {
        let temporary = temporary_name(&self.record.header, index);
        let set_back = || {
            let Some(spot) = Spot::find(&self.context.coverage, path)? else { return Ok(()) };
            let restored = states.map_or(Ok(()), |(before, after)| self.restore(&spot, &temporary, before, after));
            restored.and(remove_temporary(&spot, &temporary))
        };
        match set_back() {
            // The step that opens this directory was not reached, and so nor was this one.
            Err(error) if error.kind() == io::ErrorKind::PermissionDenied && self.opens_a_parent_of(path) => Ok(()),
            outcome => outcome,
        }
    }

    fn opens_a_parent_of(&self, path: &Path) -> bool {
        self.steps().iter().any(|step| {
            matches!(step, Step::Set { before, after, .. } if before.is_directory() && after.is_directory())
                && path.starts_with(step.path())
        })
    }

    fn restore(&self, spot: &Spot, temporary: &std::ffi::OsStr, before: &State, after: &State) -> io::Result<()> {
        let old_stat = spot.stat()?;
        let Some(now) = spot.observe(after)?.filter(|now| now.matches(after) && !now.matches_exactly(before)) else {
            return Ok(());
        };

        let is_replacement = before.hash().is_some() && after.kind() == Some(Kind::File);
        if is_replacement && spot.sibling(temporary)?.holds(before)? {
            return sys::rename(&spot.directory, temporary, &spot.directory, spot.name);
        }
        remove_temporary(spot, temporary)?;
        let source = Source { old_stat, ..Source::default() };
        Setter { spot, temporary, source: &source, record: Some(self.record) }.set(&now, &before.in_place_of(&now))
    }
}
