//! Makes one list of steps of several changes, or of a part of one, so that they can be taken back together.

use std::collections::BTreeSet;
use std::ops::Bound;
use std::path::{Path, PathBuf};

use toolcrib_core::Result;
use toolcrib_core::files::Kind;

use super::Planner;
use crate::journal::git_state::{self, Part};
use crate::journal::record::Record;
use crate::journal::step::{Net, State, Step, steps_of};

/// The changes so far, going back in time.
#[derive(Default)]
struct Merged {
    net: Net,
    /// Paths at which something else came between two of them.
    crossed: BTreeSet<PathBuf>,
}

fn paths(record: &Record) -> impl Iterator<Item = &Path> {
    record.header.steps.iter().flat_map(Step::effects).map(|(path, ..)| path)
}

fn renamed(record: &Record) -> impl Iterator<Item = &Path> {
    record
        .header
        .steps
        .iter()
        .filter(|step| matches!(step, Step::Rename { .. }))
        .flat_map(Step::effects)
        .map(|(path, ..)| path)
}

/// A rename that no other change meets is taken back as a rename, however much it carries.
fn stands_alone(record: &Record, all: &[Record]) -> bool {
    let meets = |other: &Record| {
        paths(record).any(|own| {
            paths(other).any(|path| path.starts_with(own)) || renamed(other).any(|path| own.starts_with(path))
        })
    };
    renamed(record).next().is_some() && !all.iter().any(|other| other.number != record.number && meets(other))
}

impl Planner<'_> {
    /// Steps with the effect of `records`, which are newest first, on all paths or `only` on those at or beneath one.
    pub fn merge(&mut self, records: &[Record], only: Option<&Path>) -> Result<Vec<Step>> {
        let (mut merged, mut whole) = (Merged::default(), Vec::new());
        for record in records {
            if only.is_none() && (records.len() == 1 || stands_alone(record, records)) {
                whole.extend(record.header.steps.iter().rev().cloned());
                continue;
            }
            for step in record.header.steps.iter().rev() {
                match step {
                    Step::Set { path, before, after } => self.step_back(&mut merged, records, &path.0, before, after),
                    Step::Rename { from, to, moved } => {
                        self.carry_back(&mut merged, records, (&from.0, &to.0), moved)?
                    }
                }
            }
        }
        merged.net.retain(|path, (before, after)| {
            only.is_none_or(|only| path.starts_with(only)) && !after.is_exactly(before)
        });
        if let Some(path) = merged.crossed.iter().find(|path| merged.net.contains_key(*path)) {
            return Err(self.changed_since(path));
        }
        Ok(steps_of(merged.net.into_iter()).into_iter().chain(whole.into_iter().rev()).collect())
    }

    fn step_back(&self, merged: &mut Merged, records: &[Record], path: &Path, before: &State, after: &State) {
        let (oldest, _) = merged.net.entry(path.to_owned()).or_insert_with(|| (after.clone(), after.clone()));
        let follows = oldest.is(after) || after.is(oldest) || self.means_the_same(records, path, oldest, after);
        if !follows && git_state::part(path) != Some(Part::Object) {
            merged.crossed.insert(path.to_owned());
        }
        *oldest = before.clone();
    }

    /// Takes a rename back as the removal and the making of all that was at `to` just after it.
    fn carry_back(
        &mut self,
        merged: &mut Merged,
        records: &[Record],
        (from, to): (&Path, &Path),
        moved: &State,
    ) -> Result<()> {
        let mut carried = vec![to.to_owned()];
        if self.kind_at(to)? == Some(Kind::Directory) {
            carried.extend(self.beneath(to)?.into_iter().map(|(path, _)| path));
        }
        let known = merged.net.range::<Path, _>((Bound::Included(to), Bound::Unbounded)).map(|(path, _)| path);
        carried.extend(known.take_while(|path| path.starts_with(to)).cloned());
        for path in BTreeSet::from_iter(carried) {
            let state = match merged.net.get(&path) {
                Some((oldest, _)) => oldest.clone(),
                None => self.save(&path)?.0,
            };
            if path == to && !state.is(moved) {
                return Err(self.changed_since(to));
            }
            if state != State::Absent {
                let old_name: PathBuf = from.iter().chain(path.strip_prefix(to).unwrap_or(&path)).collect();
                self.step_back(merged, records, &path, &State::Absent, &state);
                self.step_back(merged, records, &old_name, &state, &State::Absent);
            }
        }
        Ok(())
    }
}
