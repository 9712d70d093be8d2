//! Says which of a change's paths have been taken back, even after the records of its undos have been evicted.
//!
//! A fork needs this for as long as it lives: a merge that was undone must never count as made.

use std::collections::{BTreeSet, HashSet};
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

use serde::{Deserialize, Serialize};
use toolcrib_core::Result;

use super::{History, Record, Step};
use crate::store::AnyPath;

/// One line of JSON for each [`Undo`] whose record has been evicted.
const EVICTED_UNDOS: &str = "evicted-undos";

/// An undo, without its steps and bytes.
#[derive(Clone, Serialize, Deserialize)]
struct Undo {
    number: u64,
    /// The changes that it took back.
    changes: Vec<u64>,
    /// The paths that it restored, from the root and in order, if it left the others alone.
    only: Option<Vec<AnyPath>>,
}

impl Undo {
    fn covers(&self, path: &Path) -> bool {
        let Some(only) = &self.only else { return true };
        only.get(only.partition_point(|it| it.0.as_path() < path)).is_some_and(|next| next.0.starts_with(path))
    }
}

/// Some of a history's undos, the oldest first.
#[derive(Default)]
pub struct Undos(Vec<Undo>);

impl Undos {
    /// The undos of one change, the undos of those, and so on. `None` if it was never undone.
    pub fn concerning(&self, change: u64) -> Option<Self> {
        let mut related = HashSet::from([change]);
        let is_related =
            |undo: &&Undo| undo.changes.iter().any(|it| related.contains(it)) && related.insert(undo.number);
        let undos: Vec<Undo> = self.0.iter().filter(is_related).cloned().collect();
        (!undos.is_empty()).then_some(Self(undos))
    }

    /// Whether `change` counted as undone at `path`, or at something beneath it, before the change `before` was made.
    pub fn took_back(&self, change: u64, path: &Path, before: u64) -> bool {
        let mut undone = HashSet::new();
        for undo in self.0.iter().rev().filter(|undo| undo.number < before) {
            if undo.covers(path) && !undone.contains(&undo.number) {
                undone.extend(undo.changes.iter().copied());
            }
        }
        undone.contains(&change)
    }
}

impl History {
    pub fn undos_after(&self, change: u64) -> Result<Undos> {
        let evicted = match fs::read(self.directory.join(EVICTED_UNDOS)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Vec::new(),
            read => read.map_err(|error| self.failure(error))?,
        };
        // A line that was cut short belongs to an eviction that did not happen.
        let evicted = evicted.split(|byte| *byte == b'\n').filter_map(|line| serde_json::from_slice(line).ok());
        let kept = self.records_from(change + 1).filter_map(|record| self.as_undo(&record));
        Ok(Undos(evicted.chain(kept).filter(|undo: &Undo| undo.number > change).collect()))
    }

    /// Call it before a record is evicted.
    pub(super) fn remember_if_undo(&self, number: u64) -> io::Result<()> {
        let Some(undo) = self.read(number).ok().flatten().and_then(|record| self.as_undo(&record)) else {
            return Ok(());
        };
        let mut file = File::options().append(true).create(true).open(self.directory.join(EVICTED_UNDOS))?;
        file.write_all(format!("\n{}", serde_json::to_string(&undo)?).as_bytes())
    }

    /// An undo that was interrupted and taken back is none.
    fn as_undo(&self, record: &Record) -> Option<Undo> {
        let header = &record.header;
        let first = header.undoes.filter(|_| self.conflicts(record.number).is_empty())?;
        let restored_paths = || {
            let effects = header.steps.iter().flat_map(Step::effects);
            let paths: BTreeSet<&Path> =
                effects.filter_map(|effect| effect.path.strip_prefix(&self.root).ok()).collect();
            paths.into_iter().map(AnyPath::from).collect()
        };
        Some(Undo {
            number: record.number,
            changes: std::iter::once(first).chain(header.also_undoes.iter().copied()).collect(),
            only: header.partial.then(restored_paths),
        })
    }
}
