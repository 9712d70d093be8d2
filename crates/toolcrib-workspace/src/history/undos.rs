//! Says which of a change's paths have been taken back, even after the records of its undos have been evicted.
//!
//! A fork needs this for as long as it lives: a merge that was undone must never count as made.

use std::collections::HashSet;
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
#[derive(Serialize, Deserialize)]
struct Undo {
    number: u64,
    /// The changes that it took back.
    changes: Vec<u64>,
    /// The paths that it restored, from the root, if it left the others alone.
    only: Option<Vec<AnyPath>>,
}

/// The undos of one change, the undos of those, and so on. The oldest comes first.
pub struct Undos {
    change: u64,
    undos: Vec<Undo>,
}

impl Undos {
    pub fn is_empty(&self) -> bool {
        self.undos.is_empty()
    }

    /// Whether the change counted as undone at `path`, or at something beneath it, before the change `before` was made.
    pub fn took_back(&self, path: &Path, before: u64) -> bool {
        let mut undone = HashSet::new();
        for undo in self.undos.iter().rev().filter(|undo| undo.number < before) {
            let covers_path = undo.only.as_ref().is_none_or(|only| only.iter().any(|it| it.0.starts_with(path)));
            if covers_path && !undone.contains(&undo.number) {
                undone.extend(undo.changes.iter().copied());
            }
        }
        undone.contains(&self.change)
    }
}

impl History {
    pub fn undos_of(&self, change: u64) -> Result<Undos> {
        let evicted = match fs::read(self.directory.join(EVICTED_UNDOS)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Vec::new(),
            read => read.map_err(|error| self.failure(error))?,
        };
        // A line that was cut short belongs to an eviction that did not happen.
        let evicted = evicted.split(|byte| *byte == b'\n').filter_map(|line| serde_json::from_slice(line).ok());
        let kept = self.records_from(change + 1).filter_map(|record| self.as_undo(&record));

        let mut related = HashSet::from([change]);
        let is_related =
            |undo: &Undo| undo.changes.iter().any(|it| related.contains(it)) && related.insert(undo.number);
        Ok(Undos { change, undos: evicted.chain(kept).filter(is_related).collect() })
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
        let restored = header.steps.iter().flat_map(Step::effects);
        let restored = restored.filter_map(|effect| Some(effect.path.strip_prefix(&self.root).ok()?.into()));
        Some(Undo {
            number: record.number,
            changes: std::iter::once(first).chain(header.also_undoes.iter().copied()).collect(),
            only: header.partial.then(|| restored.collect()),
        })
    }
}
