//! The three-way merge of trees. It reads files, and changes none.
//!
//! The *source* is the side whose work is carried, and the *target* the side that receives it. For each path that the
//! source has changed, the outcome is an [`Edit`] to the target, a [`Conflict`], or both if the conflict can be marked.
//! Where one side has moved a file that the other has edited, the edit follows the file.

use std::collections::{BTreeMap, HashMap};
use std::ffi::{OsStr, OsString};
use std::io;
use std::path::Path;

use toolcrib_core::text::merge::{self as text, Sides};

use super::moves::Moves;
use super::tree::{Entry, Node, Tree, are_equal};
use crate::read::content_version;

/// A larger file is merged as a binary one is.
pub const MAX_MERGED_BYTES: u64 = 32 << 20;
/// Ends the name under which an update leaves the parent's version of a file that can hold no markers.
pub const PARENT_SUFFIX: &str = ".from-parent";
pub const LABELS: Sides<&str> = Sides { ours: "fork", theirs: "parent" };

/// What a path of the target becomes.
pub enum New {
    Nothing,
    /// What the source has at this path.
    AsIn(OsString),
    File {
        bytes: Vec<u8>,
        mode: u32,
    },
}

pub struct Edit {
    pub new: New,
    /// The version of the target's file that the edit was worked out from.
    pub old_version: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Conflict {
    /// Both changed the same lines.
    Lines,
    /// Both changed something that has no lines.
    Whole,
    DeletedInSource,
    DeletedInTarget,
    /// One moved it, and the other deleted it or moved it elsewhere.
    Moved,
    /// One added it to a directory that the other has renamed.
    InRenamedDirectory,
    /// One has a directory where the other has a file. This cannot be marked.
    Shape,
}

pub struct Merge<'a> {
    pub ancestor: &'a Tree,
    pub source: &'a Tree,
    pub target: &'a Tree,
    pub source_moves: Moves<'a>,
    pub target_moves: Moves<'a>,
    pub edits: BTreeMap<OsString, Edit>,
    pub conflicts: BTreeMap<OsString, Conflict>,
    /// The source's files that the target has moved, each with its path there.
    pub followed: Vec<(OsString, OsString)>,
}

/// A file or a link. To the merge of those, a directory is nothing.
fn leaf<'t>(tree: &'t Tree, path: &OsStr) -> Option<&'t Entry> {
    tree.get(path).filter(|entry| !entry.is_directory())
}

impl Merge<'_> {
    /// `paths` are those that the source has changed, in order.
    pub fn run(&mut self, paths: &[OsString]) -> io::Result<()> {
        let (ancestor, source, target) = (self.ancestor, self.source, self.target);
        for path in paths {
            let (before, theirs, ours) = (leaf(ancestor, path), leaf(source, path), leaf(target, path));
            if theirs.is_none() && ours.is_none() && self.was_moved_by_one(path) {
                self.conflict(path, Conflict::Moved);
            }
            if self.edits.contains_key(path) || are_equal(path, theirs, ours)? || are_equal(path, theirs, before)? {
                continue;
            }
            if are_equal(path, before, ours)? {
                let new = if theirs.is_some() { New::AsIn(path.clone()) } else { New::Nothing };
                // With the ancestor's version, the commit notices an edit that was made since the comparison.
                let old_version = before.map(|entry| version(entry, path)).transpose()?;
                self.edits.insert(path.clone(), Edit { new, old_version });
                continue;
            }
            match (theirs, ours) {
                (None, _) => match place_to_follow(&self.source_moves, path, target) {
                    Some(new_path) => self.merge_file(path, Sides { ours: path, theirs: &new_path }, &new_path)?,
                    None => self.conflict(path, Conflict::DeletedInSource),
                },
                (_, None) => match place_to_follow(&self.target_moves, path, source) {
                    Some(new_path) => {
                        self.merge_file(path, Sides { ours: &new_path, theirs: path }, &new_path)?;
                        self.followed.push((path.clone(), new_path));
                    }
                    None => self.keep_both(path, path, Conflict::DeletedInTarget),
                },
                _ => self.merge_file(path, Sides { ours: path, theirs: path }, path)?,
            }
        }
        let mut strays = self.left_behind(&self.source_moves, &self.target_moves, target);
        strays.extend(self.left_behind(&self.target_moves, &self.source_moves, source));
        for path in strays {
            self.conflict(&path, Conflict::InRenamedDirectory);
        }
        self.merge_directories(paths);
        self.find_clashes();
        Ok(())
    }

    /// Whether a side has moved the file to a name that the other does not have.
    fn was_moved_by_one(&self, path: &OsStr) -> bool {
        let sides = [(&self.source_moves, self.target), (&self.target_moves, self.source)];
        sides.iter().any(|(moves, other)| moves.destination_of(path).is_some_and(|it| other.get(it.path).is_none()))
    }

    /// One side's new files that lie in a directory which the `other` side has renamed.
    fn left_behind(&self, own_moves: &Moves, other_moves: &Moves, other: &Tree) -> Vec<OsString> {
        let is_renamed = |directory: &OsStr| {
            other.get(directory).is_none()
                && self.ancestor.beneath(directory).any(|(path, _)| other_moves.destination_of(path).is_some())
        };
        let mut verdicts: HashMap<&OsStr, bool> = HashMap::new();
        let mut strays = Vec::new();
        for path in &own_moves.new_paths {
            let mut above = Path::new(path).ancestors().map(Path::as_os_str);
            let Some(directory) = above.find(|above| self.ancestor.get(above).is_some()) else { continue };
            if *verdicts.entry(directory).or_insert_with(|| is_renamed(directory)) {
                strays.push(path.clone());
            }
        }
        strays
    }

    fn conflict(&mut self, path: &OsStr, conflict: Conflict) {
        self.conflicts.insert(path.to_owned(), conflict);
    }

    /// Marks a conflict at `path` by putting the source's file `theirs` beside it.
    fn keep_both(&mut self, path: &OsStr, theirs: &OsStr, conflict: Conflict) {
        self.conflict(path, conflict);
        let mut beside: OsString = [path, PARENT_SUFFIX.as_ref()].into_iter().collect();
        while self.target.get(&beside).is_some() {
            beside.push(PARENT_SUFFIX);
        }
        self.edits.insert(beside, Edit { new: New::AsIn(theirs.to_owned()), old_version: None });
    }

    fn cannot_merge(&mut self, paths: Sides<&OsStr>, to: &OsStr) {
        if paths.ours == to {
            self.keep_both(to, paths.theirs, Conflict::Whole);
        } else {
            // The source's version arrives under its new name, like any new file.
            self.conflict(paths.ours, Conflict::DeletedInSource);
        }
    }

    /// Merges the file that the ancestor has at `before` and the two sides at `paths`, and puts the outcome at `to`.
    fn merge_file(&mut self, before: &OsStr, paths: Sides<&OsStr>, to: &OsStr) -> io::Result<()> {
        let read = |tree: &Tree, path: &OsStr| match tree.get(path) {
            Some(entry @ Entry { node: Node::File { mode, size }, .. }) if *size <= MAX_MERGED_BYTES => {
                entry.read(path).map(|bytes| Some((bytes, *mode)))
            }
            _ => Ok(None),
        };
        let (ours, theirs) = (read(self.target, paths.ours)?, read(self.source, paths.theirs)?);
        let old = read(self.ancestor, before)?;
        let (Some((our_bytes, our_mode)), Some((their_bytes, their_mode))) = (&ours, &theirs) else {
            self.cannot_merge(paths, to);
            return Ok(());
        };

        let old_bytes = old.as_ref().map(|(bytes, _)| bytes);
        let bytes = if old_bytes == Some(our_bytes) || our_bytes == their_bytes {
            their_bytes.clone()
        } else if old_bytes == Some(their_bytes) {
            our_bytes.clone()
        } else {
            let sides = Sides { ours: &our_bytes[..], theirs: &their_bytes[..] };
            let Some(merged) = text::merge(old_bytes.map_or(&[], |bytes| bytes), sides, LABELS) else {
                self.cannot_merge(paths, to);
                return Ok(());
            };
            if merged.has_conflicts {
                self.conflict(to, Conflict::Lines);
            }
            merged.bytes
        };

        // Each bit that either side changed is changed.
        let old_mode = old.map_or(our_mode & their_mode, |(_, mode)| mode);
        let mode = old_mode ^ ((old_mode ^ our_mode) | (old_mode ^ their_mode));
        let old_version = Some(content_version(our_bytes));
        if paths.ours != to {
            self.edits.insert(paths.ours.to_owned(), Edit { new: New::Nothing, old_version });
            self.edits.insert(to.to_owned(), Edit { new: New::File { bytes, mode }, old_version: None });
        } else if (&bytes, mode) != (our_bytes, *our_mode) {
            self.edits.insert(to.to_owned(), Edit { new: New::File { bytes, mode }, old_version });
        }
        Ok(())
    }

    fn is_removed(&self, path: &OsStr) -> bool {
        matches!(self.edits.get(path), Some(Edit { new: New::Nothing, .. }))
    }

    /// Makes the source's new directories, and removes those that it deleted if that leaves them empty.
    fn merge_directories(&mut self, paths: &[OsString]) {
        let is_directory = |tree: &Tree, path: &OsStr| tree.get(path).is_some_and(Entry::is_directory);
        for path in paths.iter().rev() {
            if is_directory(self.source, path) && self.target.get(path).is_none() {
                self.edits.entry(path.clone()).or_insert(Edit { new: New::AsIn(path.clone()), old_version: None });
            } else if is_directory(self.source, path) && !is_directory(self.target, path) {
                match self.edits.get_mut(path) {
                    Some(edit) => edit.new = New::AsIn(path.clone()),
                    None => self.conflict(path, Conflict::Shape),
                }
            } else if self.source.get(path).is_none()
                && is_directory(self.target, path)
                && self.target.beneath(path).all(|(inner, _)| self.is_removed(inner))
            {
                self.edits.insert(path.clone(), Edit { new: New::Nothing, old_version: None });
            }
        }
    }

    /// Drops the edits that would put a file where the target keeps a directory, or beneath one of its files.
    fn find_clashes(&mut self) {
        let stays_a_leaf = |path: &OsStr| {
            leaf(self.target, path).is_some() && !(self.edits.contains_key(path) && leaf(self.source, path).is_none())
        };
        let clashes = |path: &OsString| {
            let mut above = Path::new(path).ancestors().skip(1);
            above.any(|above| stays_a_leaf(above.as_os_str()))
                || self.target.beneath(path).any(|(inner, _)| !self.is_removed(inner))
        };
        let clashing: Vec<OsString> =
            self.edits.keys().filter(|path| !self.is_removed(path) && clashes(path)).cloned().collect();
        for path in clashing {
            self.edits.remove(&path);
            self.conflict(&path, Conflict::Shape);
        }
    }
}

/// Where one side has moved a file, if that is certain and the `other` side has nothing in the way.
fn place_to_follow(moves: &Moves, path: &OsStr, other: &Tree) -> Option<OsString> {
    let new_path = moves.destination_of(path).filter(|destination| destination.is_certain)?.path;
    let is_free = other.get(new_path).is_none()
        && Path::new(new_path).ancestors().all(|above| leaf(other, above.as_ref()).is_none());
    is_free.then(|| new_path.to_owned())
}

/// What a commit expects to find, if it is to replace this entry.
fn version(entry: &Entry, path: &OsStr) -> io::Result<String> {
    match &entry.node {
        Node::Link { target } => Ok(content_version(target.0.as_os_str().as_encoded_bytes())),
        _ => entry.hash(path),
    }
}
