//! The writes that an undo has planned so far, as a view of the files and finally as a list of edits.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use toolcrib_core::files::Kind;

use super::{Obstacle, unreadable};
use crate::git::files::{Files, walk};
use crate::git::refs::Writes;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FileEdit {
    pub path: PathBuf,
    /// `None` removes the file, or an empty directory whose name a ref needs.
    pub content: Option<Vec<u8>>,
}

pub struct Edited<'a> {
    now: &'a dyn Files,
    writes: Writes,
}

impl<'a> Edited<'a> {
    pub fn new(now: &'a dyn Files) -> Self {
        Self { now, writes: Writes::new() }
    }

    pub fn add(&mut self, writes: Writes) {
        self.writes.extend(writes);
    }

    /// The removals come first, so that a ref's file can make way for a directory, and the reverse.
    pub fn into_edits(self) -> Result<Vec<FileEdit>, Obstacle> {
        let Self { now, writes } = self;
        let mut removals = BTreeSet::new();
        let mut written = Vec::new();
        for (path, content) in writes {
            if now.read(&path).map_err(unreadable(&path))? == content {
                continue;
            }
            let lock = path.with_added_extension("lock");
            if now.read(&lock).map_err(unreadable(&lock))?.is_some() {
                return Err(Obstacle::Locked { path: lock });
            }
            match content {
                Some(_) => written.push(FileEdit { path, content }),
                None => _ = removals.insert(path),
            }
        }

        // Git leaves directories behind, such as `refs/heads/a` of a deleted branch `a/b`.
        for directory in directories_among(&written, now)? {
            for (path, kind) in walk(now, &directory).map_err(unreadable(&directory))? {
                if kind != Kind::Directory && !removals.contains(&path) {
                    return Err(Obstacle::changed(path.display()));
                }
                removals.insert(path);
            }
            removals.insert(directory);
        }

        // In reverse, what a directory holds comes before it. A new reftable sorts before the list that names it.
        let removals = removals.into_iter().rev().map(|path| FileEdit { path, content: None });
        Ok(removals.chain(written).collect())
    }
}

/// Those of the edits' paths that are directories now.
fn directories_among(edits: &[FileEdit], now: &dyn Files) -> Result<Vec<PathBuf>, Obstacle> {
    let mut by_parent: BTreeMap<&Path, BTreeSet<&Path>> = BTreeMap::new();
    for FileEdit { path, .. } in edits {
        by_parent.entry(path.parent().unwrap_or(path)).or_default().insert(path);
    }

    let mut directories = Vec::new();
    for (parent, paths) in by_parent {
        for (name, kind) in now.list(parent).map_err(unreadable(parent))? {
            let path = parent.join(name);
            if kind == Kind::Directory && paths.contains(path.as_path()) {
                directories.push(path);
            }
        }
    }
    Ok(directories)
}

/// Only reading shows the planned writes. What is listed is read before anything is concluded from it, and only
/// objects are opened, which are never written.
impl Files for Edited<'_> {
    fn read(&self, path: &Path) -> io::Result<Option<Vec<u8>>> {
        self.writes.get(path).map_or_else(|| self.now.read(path), |content| Ok(content.clone()))
    }

    fn list(&self, directory: &Path) -> io::Result<Vec<(OsString, Kind)>> {
        self.now.list(directory)
    }

    fn open(&self, path: &Path) -> io::Result<Option<File>> {
        self.now.open(path)
    }
}
