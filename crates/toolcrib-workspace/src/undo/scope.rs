//! The paths that an undo with `path` takes back.
//!
//! A file may have had other names along the way, so the scope follows the changes' renames in both directions. After
//! `mv src lib`, the path `src/a.py` also stands for `lib/a.py`.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use crate::history::{Record, Step};

pub(super) struct Scope {
    /// Each of these is in the scope with all beneath it.
    tops: HashSet<PathBuf>,
    /// The path that was asked for, under each name that it had inside a directory that was moved.
    names: Vec<PathBuf>,
}

impl Scope {
    /// `records` are newest first.
    pub fn new(path: &Path, records: &[Record]) -> Self {
        let mut scope = Self { tops: HashSet::from([path.to_owned()]), names: vec![path.to_owned()] };
        let renames = records.iter().rev().flat_map(|record| &record.header.steps).filter_map(|step| match step {
            Step::Rename { from, to, .. } => Some((from.0.as_path(), to.0.as_path())),
            Step::Set { .. } => None,
        });
        let renames: Vec<(&Path, &Path)> = renames.collect();

        for (from, to) in renames.iter().rev() {
            scope.follow(to, from);
        }
        for (from, to) in &renames {
            scope.follow(from, to);
        }
        scope
    }

    fn follow(&mut self, known: &Path, other: &Path) {
        if self.contains(known) {
            self.tops.insert(other.to_owned());
            return;
        }
        for within in self.names_beneath(known) {
            if self.tops.insert(other.join(&within)) {
                self.names.push(other.join(within));
            }
        }
    }

    pub fn contains(&self, path: &Path) -> bool {
        path.ancestors().any(|above| self.tops.contains(above))
    }

    /// The parts of `directory` that are in the scope, relative to it.
    pub fn names_beneath(&self, directory: &Path) -> Vec<PathBuf> {
        self.names.iter().filter_map(|name| Some(name.strip_prefix(directory).ok()?.to_owned())).collect()
    }
}
