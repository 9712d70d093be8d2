//! Keeps work out of the ancestor once `undo` has taken back the merge or the update that carried it.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use super::Direction;
use super::ancestor::Sync;
use super::layer::Row;
use super::tree::{Node, Tree};
use crate::history::Undos;

/// A sync that has been undone, in whole or in part.
pub(super) struct UndoneSync {
    number: u64,
    direction: Direction,
    change: u64,
    undos: Undos,
    /// Each path of the ancestor that would hold undone work, with the path at which the undo took that work back.
    paths: HashMap<PathBuf, PathBuf>,
}

impl UndoneSync {
    /// `None` if the sync's change stands. `undos` are those of the side that received it.
    pub fn of(sync: &Sync, change: u64, rows: &[Row], undos: &Undos) -> Option<Self> {
        let undos = undos.concerning(change)?;
        let followed: HashMap<&PathBuf, &PathBuf> = sync.followed.iter().map(|(from, to)| (&from.0, &to.0)).collect();
        let written = rows.iter().map(|Row(path, ..)| (&path.0, followed.get(&path.0).copied().unwrap_or(&path.0)));
        let undone = written.filter(|(_, written)| undos.took_back(change, written, u64::MAX));
        let paths = undone.map(|(path, written)| (path.clone(), written.clone())).collect();
        Some(Self { number: sync.number, direction: sync.direction, change, undos, paths })
    }

    /// Removes the rows that hold undone work from `sync`, which is this one or a later one. `before` is the ancestor
    /// that the rows are to be laid over.
    pub fn take_out(&mut self, sync: &Sync, rows: &mut Vec<Row>, before: &Tree) {
        if sync.number == self.number {
            remove_rows(rows, |path| self.paths.contains_key(path));
        } else if sync.direction != self.direction {
            // A sync the other way carried the work back along with its own, unless the undo came first.
            let was_carried_back =
                |written: &PathBuf| !self.undos.took_back(self.change, written, sync.source_next_change);

            // If the file had been moved by then, the work may be in any of the new files.
            let deleted = rows.iter().filter(|Row(_, node, _)| node.is_none());
            let moved = deleted.filter_map(|Row(path, ..)| self.paths.get(&path.0)).find(|it| was_carried_back(it));
            if let Some(written) = moved.cloned() {
                let added = rows.iter().filter(|Row(path, node, _)| node.is_some() && before.get(&path.0).is_none());
                self.paths.extend(added.map(|Row(path, ..)| (path.0.clone(), written.clone())));
            }
            remove_rows(rows, |path| self.paths.get(path).is_some_and(was_carried_back));
        }
    }
}

/// A directory's row stays for as long as a row beneath it does.
fn remove_rows(rows: &mut Vec<Row>, is_unwanted: impl Fn(&Path) -> bool) {
    let wanted: HashSet<&Path> = rows.iter().map(|Row(path, ..)| &*path.0).filter(|path| !is_unwanted(path)).collect();
    let above: HashSet<&Path> = wanted.iter().flat_map(|path| path.ancestors()).collect();
    let is_kept = |Row(path, node, _): &&Row| {
        wanted.contains(&*path.0) || (above.contains(&*path.0) && node.as_ref().is_some_and(Node::is_directory))
    };
    *rows = rows.iter().filter(is_kept).cloned().collect();
}
