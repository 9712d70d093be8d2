//! Follows files through any sequence of writes and renames, and gives the fewest steps that have the same effect.
//!
//! An [`Overlay`] is a tree of *items* laid over the disk. It holds only the paths that someone has asked about. Each
//! item remembers where it was at the start and where it is now, so renaming a directory is one operation however much
//! it holds. The overlay never reads the disk: its user keeps what it knows of each item in a `T`.
//!
//! The broker's recorder uses one to follow a command. Undo uses one to try changes backwards before it touches a file.
//!
//! ```text
//! write t; mv t a          gives   Set a
//! mv a b; mv b c           gives   Rename a → c
//! mv a t; mv b a; mv t b   gives   Rename b → parked, a → parked, then each to its new name
//! ```

use std::collections::{BTreeMap, HashSet};
use std::ffi::OsStr;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use toolcrib_core::files::Kind;

use super::step::{PARKING_PREFIX, Step};
use crate::classifier::names::folded;
use crate::store::State;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ItemId(usize);

/// The item for `/`.
const TOP: ItemId = ItemId(0);

/// A name in a directory.
#[derive(Clone, PartialEq)]
struct Slot {
    parent: ItemId,
    name: Arc<OsStr>,
}

struct Item<T> {
    /// `None` for an item that stands for a name which a rename has left free.
    origin: Option<Slot>,
    /// `None` once something else has been renamed over it.
    place: Option<Slot>,
    children: BTreeMap<Arc<OsStr>, ItemId>,
    data: T,
}

pub struct Overlay<T> {
    items: Vec<Item<T>>,
}

/// What an item was at the start, and what it is now.
#[derive(Clone)]
pub struct Sides {
    pub before: State,
    pub after: State,
}

/// A step, with the items whose old and new states it has.
pub struct TracedStep {
    pub step: Step,
    pub old: Option<ItemId>,
    pub new: Option<ItemId>,
}

impl<T: Default> Default for Overlay<T> {
    fn default() -> Self {
        Self { items: vec![Item { origin: None, place: None, children: BTreeMap::new(), data: T::default() }] }
    }
}

impl<T> std::ops::Index<ItemId> for Overlay<T> {
    type Output = T;

    fn index(&self, id: ItemId) -> &T {
        &self.items[id.0].data
    }
}

impl<T> std::ops::IndexMut<ItemId> for Overlay<T> {
    fn index_mut(&mut self, id: ItemId) -> &mut T {
        &mut self.items[id.0].data
    }
}

fn names(path: &Path) -> impl Iterator<Item = &OsStr> {
    path.components().filter_map(|part| if let Component::Normal(name) = part { Some(name) } else { None })
}

impl<T: Default> Overlay<T> {
    /// The item that is at an absolute path now. It is added, with the directories above it, if it is new.
    pub fn item(&mut self, path: &Path) -> ItemId {
        names(path).fold(TOP, |parent, name| self.child(parent, name))
    }

    pub fn child(&mut self, parent: ItemId, name: &OsStr) -> ItemId {
        if let Some(id) = self.items[parent.0].children.get(name) {
            return *id;
        }
        let slot = Slot { parent, name: name.into() };
        self.add(Some(slot.clone()), slot)
    }

    fn add(&mut self, origin: Option<Slot>, place: Slot) -> ItemId {
        let id = ItemId(self.items.len());
        self.items[place.parent.0].children.insert(place.name.clone(), id);
        self.items.push(Item { origin, place: Some(place), children: BTreeMap::new(), data: T::default() });
        id
    }

    /// Moves an item over another, which is then nowhere. Its old name gets a new item that has no original path.
    pub fn rename(&mut self, moved: ItemId, replaced: ItemId) {
        if self.exchange(moved, replaced)
            && let Some(freed) = self.items[replaced.0].place.take()
        {
            self.add(None, freed);
        }
    }

    /// Swaps two items' places. It does nothing, and returns false, if one holds the other or is nowhere.
    pub fn exchange(&mut self, one: ItemId, other: ItemId) -> bool {
        let holds = |outer: ItemId, inner: ItemId| self.ancestors(inner).any(|above| above == outer);
        let places = self.items[one.0].place.clone().zip(self.items[other.0].place.clone());
        let Some((first, second)) = places.filter(|_| !holds(one, other) && !holds(other, one)) else { return false };

        for (id, place) in [(one, second), (other, first)] {
            self.items[place.parent.0].children.insert(place.name.clone(), id);
            self.items[id.0].place = Some(place);
        }
        true
    }
}

impl<T> Overlay<T> {
    /// The item at `path`, if anyone has asked about it.
    pub fn get(&self, path: &Path) -> Option<ItemId> {
        names(path).try_fold(TOP, |parent, name| self.items[parent.0].children.get(name).copied())
    }

    pub fn ids(&self) -> impl Iterator<Item = ItemId> + use<T> {
        (1..self.items.len()).map(ItemId)
    }

    pub fn children(&self, id: ItemId) -> impl Iterator<Item = ItemId> {
        self.items[id.0].children.values().copied()
    }

    /// The item and the directories that it is in now, innermost first.
    pub fn ancestors(&self, id: ItemId) -> impl Iterator<Item = ItemId> {
        std::iter::successors(Some(id), |id| Some(self.items[id.0].place.as_ref()?.parent))
    }

    pub fn original_parent(&self, id: ItemId) -> Option<ItemId> {
        Some(self.items[id.0].origin.as_ref()?.parent)
    }

    /// Where the item was at the start. `None` means that nothing was there.
    pub fn original_path(&self, id: ItemId) -> Option<PathBuf> {
        Some(self.locate(id, |item| &item.origin, |_| false)?.path)
    }

    pub fn current_path(&self, id: ItemId) -> Option<PathBuf> {
        Some(self.locate(id, |item| &item.place, |_| false)?.path)
    }

    /// Where whatever is at `path` now was at the start. It adds no item.
    pub fn trace_back(&self, path: &Path) -> Option<PathBuf> {
        let mut deepest = TOP;
        let mut rest = names(path).peekable();
        while let Some(child) = rest.peek().and_then(|name| self.items[deepest.0].children.get(*name)) {
            deepest = *child;
            rest.next();
        }
        let mut original = self.original_path(deepest)?;
        original.extend(rest);
        Some(original)
    }

    /// Follows one kind of slot from an item up to the top.
    fn locate(
        &self,
        id: ItemId,
        slot_of: impl Fn(&Item<T>) -> &Option<Slot>,
        is_moved: impl Fn(ItemId) -> bool,
    ) -> Option<Location> {
        let mut names: Vec<&OsStr> = Vec::new();
        let mut carrier = None;
        let mut current = id;
        while current != TOP {
            if carrier.is_none() && is_moved(current) {
                carrier = Some((current, names.len()));
            }
            let slot = slot_of(&self.items[current.0]).as_ref()?;
            names.push(&slot.name);
            current = slot.parent;
        }

        let (carrier, depth) = carrier.unwrap_or((TOP, names.len()));
        let path = [OsStr::new("/")].into_iter().chain(names.iter().rev().copied()).collect();
        Some(Location { path, position: Position { carrier, within: names[..depth].iter().rev().collect() } })
    }

    /// The steps that take the tree from its start to its present. `sides` is `None` for an item that is as it was.
    ///
    /// Everything is first taken from its old place, children before parents, and then put in its new one, parents
    /// before children. That order is possible whatever happened in between.
    pub fn steps(&self, sides: impl Fn(ItemId) -> Option<Sides>) -> Vec<TracedStep> {
        let known: Vec<(ItemId, Sides)> = self.ids().filter_map(|id| Some((id, sides(id)?))).collect();
        let moves = self.moves(&known);
        let moved: HashSet<ItemId> = moves.iter().map(|it| it.id).collect();

        // What was removed from a position and what was made there count as one file that changed.
        let mut pairs: BTreeMap<Position, [Option<Occupant>; 2]> = BTreeMap::new();
        for (id, Sides { before, after }) in known {
            let old = self.locate(id, |item| &item.origin, |id| moved.contains(&id));
            let new = self.locate(id, |item| &item.place, |id| moved.contains(&id));
            for (side, location, state) in [(0, old, before), (1, new, after)] {
                if let Some(Location { path, position }) = location.filter(|_| !state.is_absent()) {
                    pairs.entry(position).or_default()[side] = Some(Occupant { id, path, state });
                }
            }
        }

        let mut schedule = Schedule::default();
        for [old, new] in pairs.into_values() {
            schedule.add_pair(old, new);
        }
        schedule.add_moves(moves);
        schedule.into_steps()
    }

    /// The items that were there at the start, still are, and have another name or directory.
    fn moves(&self, known: &[(ItemId, Sides)]) -> Vec<Move> {
        let as_move = |(id, Sides { before, after }): &(ItemId, Sides)| {
            let item = &self.items[id.0];
            if item.origin == item.place || before.is_absent() || before.kind() != after.kind() {
                return None;
            }
            Some(Move { id: *id, from: self.original_path(*id)?, to: self.current_path(*id)?, state: before.clone() })
        };
        known.iter().filter_map(as_move).collect()
    }
}

impl Overlay<Option<Sides>> {
    /// Takes in a step that has happened.
    pub fn follow(&mut self, step: &Step) {
        match step {
            Step::Set { path, before, after } => {
                let id = self.item(&path.0);
                let sides = self[id].get_or_insert_with(|| Sides { before: before.clone(), after: before.clone() });
                if sides.before.is_unread_file() && sides.after.is_unread_file() && before.hash().is_some() {
                    // This is the first step to have read the bytes that the file had all along.
                    sides.before = before.with_mode(sides.before.rights().map_or(0, |rights| rights.mode));
                }
                sides.after = match after.rights() {
                    Some(rights) if after.is_unread_file() => sides.after.with_mode(rights.mode),
                    _ => after.clone(),
                };
            }
            Step::Rename { from, to, moved, .. } => {
                let id = self.item(&from.0);
                self[id].get_or_insert_with(|| Sides { before: moved.clone(), after: moved.clone() });
                let replaced = self.item(&to.0);
                self.rename(id, replaced);
            }
        }
    }

    pub fn net_steps(&self) -> Vec<Step> {
        self.steps(|id| self[id].clone()).into_iter().map(|traced| traced.step).collect()
    }
}

struct Location {
    path: PathBuf,
    position: Position,
}

/// A place that stays the same through the renames: a path within the nearest moved item, or within the top.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Position {
    carrier: ItemId,
    within: PathBuf,
}

/// What is at a position, at the start or at the end.
struct Occupant {
    id: ItemId,
    path: PathBuf,
    state: State,
}

struct Move {
    id: ItemId,
    from: PathBuf,
    to: PathBuf,
    state: State,
}

/// When a step is carried out. Steps of one kind stay together, so that they can share a sync.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Phase {
    RemoveLink,
    RemoveFile,
    /// Directories are removed and moved things leave, deepest first.
    TakeOut,
    /// Directories are made and moved things arrive, outermost first.
    PutIn,
    MakeLink,
    MakeFile,
    ChangeFile,
    /// Deepest first, since a mode may shut a directory.
    ChangeDirectory,
}

#[derive(Default)]
struct Schedule {
    /// Each with the path that orders it within its phase.
    steps: Vec<(Phase, PathBuf, TracedStep)>,
}

impl Schedule {
    fn add_pair(&mut self, old: Option<Occupant>, new: Option<Occupant>) {
        if let (Some(old), Some(new)) = (&old, &new) {
            let has_same_bytes = old.state.hash() == new.state.hash();
            if has_same_bytes && (new.state.matches_exactly(&old.state) || old.state.matches_exactly(&new.state)) {
                return;
            }
            if old.state.kind() == new.state.kind() && old.state.kind() != Some(Kind::Link) {
                let phase = if old.state.is_directory() { Phase::ChangeDirectory } else { Phase::ChangeFile };
                let step = Step::set(&new.path, old.state.clone(), new.state.clone());
                return self.steps.push((
                    phase,
                    new.path.clone(),
                    TracedStep { step, old: Some(old.id), new: Some(new.id) },
                ));
            }
        }

        if let Some(Occupant { id, path, state }) = old {
            let phase = match state.kind() {
                Some(Kind::Link) => Phase::RemoveLink,
                Some(Kind::File) => Phase::RemoveFile,
                _ => Phase::TakeOut,
            };
            let step = Step::set(&path, state, State::Absent);
            self.steps.push((phase, path, TracedStep { step, old: Some(id), new: None }));
        }
        if let Some(Occupant { id, path, state }) = new {
            let phase = match state.kind() {
                Some(Kind::Link) => Phase::MakeLink,
                Some(Kind::File) => Phase::MakeFile,
                _ => Phase::PutIn,
            };
            let step = Step::set(&path, State::Absent, state);
            self.steps.push((phase, path, TracedStep { step, old: None, new: Some(id) }));
        }
    }

    /// A move is one rename if its old name can stay until it arrives, or its new name is free when it leaves.
    /// Otherwise it waits under a parking name in between.
    fn add_moves(&mut self, moves: Vec<Move>) {
        if moves.is_empty() {
            return;
        }
        let paths_in = |phases: std::ops::RangeInclusive<Phase>| {
            let steps = self.steps.iter().filter(move |(phase, ..)| phases.contains(phase));
            steps.map(|(_, path, _)| path.clone())
        };
        let vacated: HashSet<PathBuf> =
            paths_in(Phase::RemoveLink..=Phase::TakeOut).chain(moves.iter().map(|it| it.from.clone())).collect();
        let filled: HashSet<PathBuf> =
            paths_in(Phase::PutIn..=Phase::MakeFile).chain(moves.iter().map(|it| it.to.clone())).collect();
        let has_steady_parents =
            |path: &Path| !path.ancestors().skip(1).any(|above| vacated.contains(above) || filled.contains(above));

        for (number, Move { id, from, to, state }) in moves.into_iter().enumerate() {
            let mut add = |phase: Phase, order: &Path, from: &Path, to: &Path| {
                let step = Step::rename(from, to, state.clone());
                self.steps.push((phase, order.to_owned(), TracedStep { step, old: Some(id), new: Some(id) }));
            };

            // To a file system that ignores case, a new spelling of the old name is taken.
            let is_respelling = folded(&from) == folded(&to);
            if !is_respelling && !filled.contains(&from) && has_steady_parents(&from) {
                add(Phase::PutIn, &to, &from, &to);
            } else if !is_respelling && !vacated.contains(&to) && has_steady_parents(&to) {
                add(Phase::TakeOut, &from, &from, &to);
            } else {
                let outermost = from.ancestors().filter(|above| vacated.contains(*above)).last().unwrap_or(&from);
                let parked = outermost.with_file_name(format!("{PARKING_PREFIX}{number}"));
                add(Phase::TakeOut, &from, &from, &parked);
                add(Phase::PutIn, &to, &parked, &to);
            }
        }
    }

    fn into_steps(mut self) -> Vec<TracedStep> {
        self.steps.sort_by(|(phase, path, _), (other_phase, other_path, _)| {
            let is_deepest_first = matches!(phase, Phase::TakeOut | Phase::ChangeDirectory);
            phase
                .cmp(other_phase)
                .then_with(|| if is_deepest_first { other_path.cmp(path) } else { path.cmp(other_path) })
        });
        self.steps.into_iter().map(|(.., step)| step).collect()
    }
}

#[cfg(test)]
#[path = "overlay_tests.rs"]
mod tests;
