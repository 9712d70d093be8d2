//! Works out where one side of a merge has moved a file, from what it deleted and what it added.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::ffi::{OsStr, OsString};
use std::path::Path;

use super::merge::MAX_MERGED_BYTES;
use super::tree::Tree;

/// How many files are read in search of the other end of a move.
const MAX_MOVE_CANDIDATES: usize = 200;
/// How many of the closest new files are tried, when they turn out to be other files' new places.
const MAX_TRIED: usize = 5;

/// One side's deletions and new files, any two of which may be a move.
pub struct Moves<'a> {
    pub ancestor: &'a Tree,
    pub side: &'a Tree,
    pub deleted: Vec<OsString>,
    pub added: Vec<OsString>,
}

/// What became of a file that a side no longer has.
#[derive(PartialEq)]
pub enum Fate {
    Deleted,
    MovedTo(OsString),
    /// Several files are alike, and nothing says which of them went where.
    Unclear,
}

/// How well two files fit as the ends of a move. The contents count first, and then the paths.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
struct Likeness {
    shared_fraction: f64,
    shared_names: usize,
}

impl Moves<'_> {
    /// A new file is the moved one if each of the two fits the other better than any third file does.
    pub fn fate_of(&self, path: &OsStr) -> Fate {
        let destinations = lookalikes(self.ancestor, path, self.side, &self.added);
        for (index, &(destination, likeness)) in destinations.iter().enumerate().take(MAX_TRIED) {
            let origins = lookalikes(self.side, destination, self.ancestor, &self.deleted);
            let own = origins.iter().find(|(origin, _)| *origin == path).map(|(_, likeness)| likeness);
            let rival = origins.iter().find(|(origin, _)| *origin != path).map(|(_, likeness)| likeness);
            if rival > own {
                continue;
            }

            let is_tied = rival == own || destinations.get(index + 1).is_some_and(|(_, next)| *next == likeness);
            return if is_tied { Fate::Unclear } else { Fate::MovedTo(destination.to_owned()) };
        }
        Fate::Deleted
    }
}

/// Those of the files `others` in `other_tree` that share half of their lines with the one at `path`, the closest first.
fn lookalikes<'a>(tree: &Tree, path: &OsStr, other_tree: &Tree, others: &'a [OsString]) -> Vec<(&'a OsStr, Likeness)> {
    let size_of =
        |tree: &Tree, path: &OsStr| tree.get(path)?.size().filter(|size| (1..=MAX_MERGED_BYTES).contains(size));
    let read = |tree: &Tree, path: &OsStr| tree.get(path)?.read(path).ok();
    let Some(size) = size_of(tree, path) else { return Vec::new() };

    let sized = others.iter().filter_map(|other| Some((other.as_os_str(), size_of(other_tree, other)?)));
    let mut candidates: Vec<_> = sized.filter(|(_, other)| size / 2 <= *other && *other <= size * 2).collect();
    candidates
        .sort_by_cached_key(|(other, other_size)| (Reverse(shared_names(path, other)), other_size.abs_diff(size)));
    candidates.truncate(MAX_MOVE_CANDIDATES);

    let Some(original) = candidates.first().and_then(|_| read(tree, path)) else { return Vec::new() };
    let lines: HashSet<&[u8]> = original.split_inclusive(|byte| *byte == b'\n').collect();
    let mut found = Vec::new();
    for (other, other_size) in candidates {
        let Some(bytes) = read(other_tree, other) else { continue };
        let shared = bytes.split_inclusive(|byte| *byte == b'\n').filter(|line| lines.contains(line));
        let shared_fraction = shared.map(<[u8]>::len).sum::<usize>() as f64 / size.max(other_size) as f64;
        if shared_fraction > 0.5 {
            found.push((other, Likeness { shared_fraction, shared_names: shared_names(path, other) }));
        }
    }
    found.sort_by(|(_, one), (_, other)| other.partial_cmp(one).unwrap_or(std::cmp::Ordering::Equal));
    found
}

/// How many names at the end of two paths are the same.
fn shared_names(one: &OsStr, other: &OsStr) -> usize {
    Path::new(one).iter().rev().zip(Path::new(other).iter().rev()).take_while(|(one, other)| one == other).count()
}
