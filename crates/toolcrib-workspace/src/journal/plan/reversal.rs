//! Plans an undo.

use std::path::Path;

use crate::journal::git_state::{self, Part};
use crate::journal::record::content_in;
use crate::journal::step::{Rights, Spot};
use std::collections::HashMap;
use toolcrib_core::files::Kind;
use toolcrib_core::{Error, ErrorCode, Result};

use super::{Planner, Source};
use crate::journal::record::Record;
use crate::journal::step::{State, Step};

impl Planner<'_> {
    /// Plans `steps` backwards. With `lenient`, a path that is already as it was is passed over.
    pub fn plan_reversal(&mut self, steps: &[Step], records: &[Record], lenient: bool) -> Result<()> {
        let removed: HashMap<&Path, &State> =
            steps.iter().rev().flat_map(Step::effects).map(|(path, before, _)| (path, before)).collect();
        let was_there = |path: &Path, now: &State| removed.get(path).is_some_and(|before| now.is(before));
        let (mut kept_directory, mut last_modes) = (None, Vec::new());
        // A directory that is to go must let go of what it holds.
        for (path, _, after) in steps.iter().flat_map(Step::effects).filter(|(_, before, _)| **before == State::Absent)
        {
            if let Some(open) = opened(after).filter(|_| self.swept)
                && self.identify(path)?.is_exactly(after)
            {
                self.set(path, after.clone(), open, Source::default());
            }
        }
        for step in steps.iter().rev() {
            for (path, before, after) in step.effects() {
                self.check_still_allowed(path, before.kind().or(after.kind()) == Some(Kind::Directory))?;
            }
            match step {
                Step::Set { path, before, after } => {
                    let is_object = git_state::part(&path.0) == Some(Part::Object);
                    if is_object && *before == State::Absent && after.hash().is_some() {
                        continue;
                    }
                    let (now, seen) = self.save(&path.0)?;
                    let only_directories = before.kind().or(after.kind()) == Some(Kind::Directory);
                    if only_directories && before.kind() == after.kind() {
                        // A mode that someone has set since is theirs to keep.
                        match now.is_exactly(after) || opened(after).is_some_and(|open| open == now) {
                            true if opened(before).is_some() => last_modes.push((&path.0, now, before)),
                            true => self.set(&path.0, now, before.clone(), Source::default()),
                            false => {}
                        }
                        continue;
                    }
                    let is_back =
                        now.is(before) || (is_object && *after == State::Absent && now.kind() == before.kind());
                    if (lenient || only_directories) && is_back && !now.is(after) {
                        continue;
                    }
                    if !now.is(after) && !self.means_the_same(records, &path.0, &now, after) {
                        // A link or a directory is removed in one step and made in the next, so both are passed over.
                        if lenient && *before == State::Absent && was_there(&path.0, &now) {
                            continue;
                        }
                        return Err(self.changed_since(&path.0));
                    }
                    if after.kind() == Some(Kind::Directory) && !self.remaining_in(&path.0)?.is_empty() {
                        kept_directory.get_or_insert(&path.0);
                        continue;
                    }
                    if *before != State::Absent {
                        self.make_parents(&path.0)?;
                    }
                    let restored = opened(before).inspect(|open| last_modes.push((&path.0, open.clone(), before)));
                    let restored = restored.unwrap_or_else(|| before.in_place_of(&now));
                    self.set(&path.0, now, restored, Source { seen, ..Source::default() });
                }
                Step::Rename { from, to, moved } => {
                    let now = self.identify(&to.0)?;
                    match self.kind_at(&from.0)? {
                        Some(_) if lenient && (records.len() == 1 || now == State::Absent) => {}
                        Some(_) => return Err(self.changed_since(&from.0)),
                        None if !now.is(moved) => return Err(self.changed_since(&to.0)),
                        None => self.rename(&to.0, &from.0, now)?,
                    }
                }
            }
        }
        for (path, now, mode) in last_modes.into_iter().rev() {
            self.set(path, now, mode.clone(), Source::default());
        }
        let kept = kept_directory.map(|path| format!("{} stays, since it now holds other files", self.shown(path)));
        if self.steps.is_empty() {
            return Err(
                ErrorCode::Conflict.with(kept.unwrap_or_else(|| "someone has already taken it all back".into()))
            );
        }
        self.notes.extend(kept);
        self.check_directories()
    }

    /// The settings may have changed since the record was written.
    fn check_still_allowed(&mut self, path: &Path, is_directory: bool) -> Result<()> {
        let root = self.jail.roots.iter().find(|root| path.starts_with(&root.path));
        if !root.map_or(self.jail.allow_unsafe, |root| root.writable) {
            return Err(ErrorCode::PathDenied
                .with(format!("{} is outside the roots that may be changed now", self.shown(path))));
        }
        if self.swept && !self.jail.is_own(path) {
            // Only what a sweep saw there goes back, so git's own files may.
            return self.jail.check_readable(path, is_directory);
        }
        self.jail.check_writable(path, is_directory, !is_directory)?;
        self.check_outside_git(path)
    }

    /// Whether git has only refreshed a file.
    pub fn means_the_same(&self, records: &[Record], path: &Path, one: &State, other: &State) -> bool {
        let bytes = |state: &State| {
            let mut bytes = Vec::new();
            content_in(records, state.hash()?).or_else(|| {
                let spot = Spot::open(self.jail, path).ok()?;
                spot.observe(spot.name, &mut bytes).ok()?.0.is(state).then_some(bytes)
            })
        };
        git_state::part(path) == Some(Part::Rewritten)
            && bytes(one).zip(bytes(other)).is_some_and(|(one, other)| git_state::same_meaning(&one, &other))
    }

    pub fn changed_since(&mut self, path: &Path) -> Error {
        self.obstacle = Some(path.to_owned());
        ErrorCode::Conflict.with(format!("{} has changed since", self.shown(path)))
    }
}

/// A directory that its owner cannot fill or empty, with the rights to.
fn opened(state: &State) -> Option<State> {
    let State::Directory { rights } = state else { return None };
    (rights.mode & 0o700 != 0o700)
        .then_some(State::Directory { rights: Rights { mode: rights.mode | 0o700, ..*rights } })
}
