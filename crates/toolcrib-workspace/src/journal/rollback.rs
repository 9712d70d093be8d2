//! Takes back a change that failed or whose process died. It goes by what is on disk, so it can be repeated.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::io;
use std::path::{Path, PathBuf};

use crate::failure::failure;
use toolcrib_core::Result;
use toolcrib_core::files::Kind;

use super::apply::{Setter, is_race, remove_temporary, rename_new, temporary_name};
use super::plan::Source;
use super::record::Record;
use super::step::{AnyPath, Spot, State, Step, observe};
use crate::jail::Jail;

/// What the first of `steps` to touch each path has on either side of it. That leaves out what is beneath a path that
/// an earlier one renames, since no step says what a renamed directory holds.
fn first_effects<'a>(steps: impl Iterator<Item = &'a Step>) -> BTreeMap<&'a Path, (&'a State, &'a State)> {
    let (mut effects, mut renamed) = (BTreeMap::new(), HashSet::new());
    for step in steps {
        for (path, before, after) in step.effects() {
            if !path.ancestors().any(|above| renamed.contains(above)) {
                effects.entry(path).or_insert((before, after));
            }
        }
        if let Step::Rename { from, to, .. } = step {
            renamed.extend([from.0.as_path(), to.0.as_path()]);
        }
    }
    effects
}

fn holds(jail: &Jail, path: &Path, state: &State) -> io::Result<bool> {
    Spot::find(jail, path)?.map_or(Ok(*state == State::Absent), |spot| spot.holds(spot.name, state))
}

/// Whether `path` is on this `side` of a step. A directory's mode counts only if that is what the step changes.
fn is_on(jail: &Jail, path: &Path, side: &State, other: &State) -> bool {
    let changes_mode = side.kind() == Some(Kind::Directory) && other.kind() == side.kind();
    match changes_mode {
        true => observe(jail, path).is_ok_and(|now| now.is_exactly(side)),
        false => holds(jail, path, side).unwrap_or(false),
    }
}

pub fn is_complete(jail: &Jail, record: &Record) -> bool {
    let mut last_effects = first_effects(record.header.steps.iter().rev()).into_iter();
    last_effects.all(|(path, (before, after))| is_on(jail, path, after, before))
}

/// How many steps a dead process may have done. None came after a rename that did not happen, though it can look so:
/// what was to be moved away may be just like what was to take its place.
pub fn steps_reached(jail: &Jail, record: &Record) -> usize {
    let absent = |path: &AnyPath| holds(jail, &path.0, &State::Absent).unwrap_or(false);
    let not_renamed = |step: &Step| matches!(step, Step::Rename { from, to, .. } if absent(to) && !absent(from));
    record.header.steps.iter().position(not_renamed).unwrap_or(record.header.steps.len())
}

/// Reverses those of the first `done` steps that stand, and returns the paths at which someone else was in the way.
/// Any other failure is an error, once the rest is back: space can be found and rights given for another try.
pub fn run(jail: &Jail, record: &Record, done: usize) -> Result<Vec<PathBuf>> {
    let steps = &record.header.steps;
    let mut obstacle = None;
    for (index, step) in steps.iter().enumerate().rev() {
        let outcome = match step {
            Step::Rename { from, to, moved } if index < done => rename_back(jail, &from.0, &to.0, moved),
            Step::Rename { .. } => Ok(()),
            Step::Set { path, before, after } => {
                set_back(jail, record, index, &path.0, (index < done).then_some((before, after)))
            }
        };
        if let Some(error) = outcome.err().filter(|error| !is_race(error)) {
            obstacle.get_or_insert_with(|| failure(&jail.display(step.effects()[0].0), error));
        }
    }
    obstacle.map_or(Ok(()), Err)?;
    let effects = first_effects(steps[..done].iter()).into_iter();
    let left = effects.filter(|(path, (before, after))| !is_on(jail, path, before, after));
    let mut left: BTreeSet<&Path> = left.map(|(path, _)| path).collect();
    // One directory passes for another, so the end of a rename that is in the way may not show.
    for step in &steps[..done] {
        if let Step::Rename { from, to, .. } = step
            && (left.contains(from.0.as_path()) || left.contains(to.0.as_path()))
        {
            left.extend([from.0.as_path(), to.0.as_path()]);
        }
    }
    Ok(left.into_iter().map(Path::to_owned).collect())
}

fn rename_back(jail: &Jail, from: &Path, to: &Path, moved: &State) -> io::Result<()> {
    if !holds(jail, to, moved)? {
        return Ok(());
    }
    let to = Spot::open(jail, to)?;
    rename_new(&to, to.name, &Spot::open(jail, from)?)
}

/// Without `states` the step was not done, though it may have left a temporary file.
fn set_back(
    jail: &Jail,
    record: &Record,
    index: usize,
    path: &Path,
    states: Option<(&State, &State)>,
) -> io::Result<()> {
    let Some(spot) = Spot::find(jail, path)? else { return Ok(()) };
    let temporary = temporary_name(record, index);
    let restore = || {
        let Some((before, after)) = states else { return Ok(()) };
        if spot.kind(spot.name)? != after.kind() {
            return Ok(());
        }
        let (now, seen) = spot.observe(spot.name, &mut io::sink())?;
        if !now.is(after) || now.is_exactly(before) {
            return Ok(());
        }
        if (before.kind(), after.kind()) == (Some(Kind::File), Some(Kind::File)) && spot.holds(&temporary, before)? {
            return Ok(rustix::fs::renameat(&spot.directory, &temporary, &spot.directory, spot.name)?);
        }
        remove_temporary(&spot, &temporary)?;
        let source = Source { seen, ..Source::default() };
        let setter = Setter { spot: &spot, temporary: &temporary, source: &source, record };
        setter.set(&now, &before.in_place_of(&now))
    };
    let outcome = restore();
    outcome.and(remove_temporary(&spot, &temporary))
}
