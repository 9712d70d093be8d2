//! Brings the baseline up to date with what a scan has found, and gives the steps that lead there.
//!
//! A sweep sees only two states, so a move is a removal and a creation. That would go wrong at the edge of a rebuildable
//! directory, where one of the two is not covered. Those moves are worked out here.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use toolcrib_core::files::Kind;

use super::baseline::Keys;
use super::scan::Difference;
use crate::change::{Context, Unlocker};
use crate::history::{Overlay, Sides, Step};
use crate::recording::existed_before;
use crate::store::{Entry, Rights, Snapshot, State};

/// The paths that differ, by what became of them.
#[derive(Default)]
pub(super) struct Outcome {
    covered: BTreeMap<PathBuf, Sides>,
    /// Rebuildable things that are no longer where they were, by their inodes.
    departed: HashMap<u64, PathBuf>,
    /// Rebuildable things that are new, and whether each is a directory.
    arrived: BTreeMap<PathBuf, bool>,
    /// Whole rebuildable directories that are gone.
    pub rebuildable_removed: Vec<PathBuf>,
}

impl Outcome {
    pub fn of(differences: Vec<Difference>, snapshot: &mut Snapshot, keys: Keys) -> Self {
        let mut outcome = Self::default();
        for Difference { path, entry, is_adopted } in differences {
            let key = keys.key(&path);
            let is_in_rebuildable =
                |key: &Path| matches!(key.parent().and_then(|it| snapshot.entry(it)), Some(Entry::Rebuildable { .. }));
            if !entry.as_ref().is_some_and(Entry::is_directory) && !is_adopted {
                let is_top = |(key, entry): &(PathBuf, &Entry)| {
                    matches!(entry, Entry::Rebuildable { is_directory: true, .. }) && !is_in_rebuildable(key)
                };
                let tops = snapshot.subtree(key).into_iter().filter(is_top);
                outcome.rebuildable_removed.extend(tops.map(|(key, _)| keys.absolute(&key)));
            }

            let mut replaced = snapshot.set(key, entry.clone()).into_iter();
            if is_adopted {
                continue;
            }
            outcome.add(path, replaced.next().map(|(_, old)| old), entry);
            for (key, old) in replaced {
                outcome.add(keys.absolute(&key), Some(old), None);
            }
        }
        outcome
    }

    fn add(&mut self, path: PathBuf, old: Option<Entry>, new: Option<Entry>) {
        if let Some(Entry::Rebuildable { inode, .. }) = old {
            self.departed.insert(inode, path.clone());
        }
        if let Some(Entry::Rebuildable { is_directory, .. }) = new {
            self.arrived.insert(path.clone(), is_directory);
        }

        if [&old, &new].iter().any(|entry| matches!(entry, Some(Entry::Unknown { .. }))) {
            return;
        }
        let [before, after] = [old, new].map(|entry| entry.and_then(|entry| entry.state()).unwrap_or(State::Absent));
        if !after.matches_exactly(&before) {
            self.covered.insert(path, Sides { before, after });
        }
    }

    /// `started` is when the command began, if this is a command's work.
    pub fn steps(&mut self, context: &Context, unlocker: &Unlocker, started: Option<SystemTime>) -> Vec<Step> {
        let mut moves = Vec::new();
        if let Some(started) = started {
            self.find_moves_in(unlocker, started);
            moves = self.find_moves_out(context, unlocker, started);
            moves.extend(self.find_carried_directories(unlocker, started));
        }

        let mut overlay: Overlay<Option<Sides>> = Overlay::default();
        for (path, sides) in std::mem::take(&mut self.covered) {
            let id = overlay.item(&path);
            overlay[id] = Some(sides);
        }
        for step in &moves {
            overlay.follow(step);
        }
        overlay.net_steps()
    }

    /// Takes a new file among rebuildable ones for a removed file that was moved there, if it is as old and has the
    /// same bytes. An undo then removes it as it restores the other.
    fn find_moves_in(&mut self, unlocker: &Unlocker, started: SystemTime) {
        let displaced: Vec<&State> = self.covered.values().map(|sides| &sides.before).collect();
        let size = |state: &&State| if let State::File { size, .. } = state { Some(*size) } else { None };
        let sizes: HashSet<u64> = displaced.iter().filter_map(size).collect();
        let hashes: HashSet<&str> = displaced.iter().filter_map(|state| state.hash()).collect();
        if displaced.iter().all(|state| state.is_absent()) {
            return;
        }

        let moved_state = |path: &Path| {
            let (spot, stat) = unlocker.find(path).ok()??;
            if !existed_before(&spot.directory, spot.name, started) {
                return None;
            }
            if stat.kind() != Kind::File {
                let state = spot.unread_state(&stat).ok()??;
                return displaced.contains(&&state).then_some(state);
            }
            let (state, _) = sizes.contains(&stat.size()).then(|| spot.hash_file(None).ok())??;
            hashes.contains(state.hash()?).then_some(state)
        };
        let came_from_another = |path: &Path| {
            unlocker.find(path).ok().flatten().is_some_and(|(_, stat)| self.departed.contains_key(&stat.inode()))
        };
        let candidates = self.arrived.keys().filter_map(|path| Some((path.clone(), moved_state(path)?)));
        let moved: Vec<(PathBuf, State)> = candidates.filter(|(path, _)| !came_from_another(path)).collect();

        for (path, after) in moved {
            self.covered.entry(path).or_insert(Sides { before: State::Absent, after: State::Absent }).after = after;
        }
    }

    /// Finds the rebuildable directories that were moved along with a covered one, as by `mv web site`. The covered files
    /// are a removal and a creation, and would go back without them.
    fn find_carried_directories(&mut self, unlocker: &Unlocker, started: SystemTime) -> Vec<Step> {
        let is_new_directory = |path: &Path| {
            self.covered.get(path).is_some_and(|sides| sides.before.is_absent() && sides.after.is_directory())
        };

        let mut moves = Vec::new();
        for (path, _) in self
            .arrived
            .iter()
            .filter(|(path, is_directory)| **is_directory && path.parent().is_some_and(is_new_directory))
        {
            if let Ok(Some((spot, stat))) = unlocker.find(path)
                && let Some(from) = self.departed.get(&stat.inode())
                && existed_before(&spot.directory, spot.name, started)
            {
                moves.push(Step::rename(from, path, State::Directory { rights: Rights::of(&stat) }));
                self.rebuildable_removed.retain(|top| top != from);
            }
        }
        moves
    }

    /// Finds the covered things that have the inode of a rebuildable one that is gone, and gives a rename for each.
    fn find_moves_out(&mut self, context: &Context, unlocker: &Unlocker, started: SystemTime) -> Vec<Step> {
        if self.departed.is_empty() {
            return Vec::new();
        }

        let mut moves = Vec::new();
        let mut last_moved: Option<PathBuf> = None;
        for (path, sides) in &mut self.covered {
            // Paths are in order, so what a moved directory holds comes straight after it.
            let is_carried = last_moved.as_ref().is_some_and(|moved| path.starts_with(moved));
            let origin = || {
                let (spot, stat) = unlocker.find(path).ok()??;
                // An inode is used again as soon as it is free.
                self.departed.get(&stat.inode()).filter(|_| existed_before(&spot.directory, spot.name, started))
            };
            let could_have_moved = !sides.after.is_absent() && !sides.before.is_directory();
            if is_carried {
                sides.after = State::Absent;
            } else if let Some(from) = could_have_moved.then(origin).flatten()
                && from != path
                && context.coverage.git_directory_of(path).is_none()
            {
                moves.push(Step::rename(from, path, std::mem::replace(&mut sides.after, State::Absent)));
                self.rebuildable_removed.retain(|top| !top.starts_with(from));
                last_moved = Some(path.clone());
            }
        }
        moves
    }
}
