//! Works out the file edits that take values back.
//!
//! It loads the refs or the index of each git directory once, takes the changes back in memory from the newest to the
//! oldest, and then writes the outcome in whatever way the repository stores it now.

mod edits;
mod index;
mod refs;

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::{fmt, io};

use self::edits::Edited;
use self::index::IndexRestore;
use self::refs::RefRestore;
use super::bytes::{Bytes, as_path};
use super::difference::means_the_same;
use super::directory::{GitDir, branch_of};
use super::files::Files;
use super::id::ObjectId;
use super::objects::Objects;
use super::refs::Writes;
use super::value::{Value, ValueChange};

pub use self::edits::FileEdit;

/// Why some values cannot be taken back.
#[derive(Debug)]
pub enum Obstacle {
    /// Someone has changed a value since, or made another that is in its way.
    Changed {
        name: String,
    },
    /// The object that a value would name again has been pruned.
    MissingObject {
        name: String,
        id: ObjectId,
    },
    /// Git is writing, or was killed while it did. The path is the lock's.
    Locked {
        path: PathBuf,
    },
    Unreadable {
        path: PathBuf,
        error: io::Error,
    },
}

impl Obstacle {
    fn changed(name: impl fmt::Display) -> Self {
        Self::Changed { name: name.to_string() }
    }
}

/// For `map_err`.
fn unreadable(path: &Path) -> impl FnOnce(io::Error) -> Obstacle {
    move |error| Obstacle::Unreadable { path: path.to_owned(), error }
}

/// The edits that take each value from its `after` back to its `before`. One that is already back is passed over.
///
/// `changes` are oldest first. `now` shows the files as they will be when the rest of the undo is done, so that it
/// has the objects that come back with it. The edits are to be made in their order, making missing directories.
pub fn restore(changes: &[ValueChange], now: &dyn Files) -> Result<Vec<FileEdit>, Obstacle> {
    let is_file = |change: &ValueChange| matches!(change.value, Value::File { .. });
    let mut edited = Edited::new(now);

    // A damaged file must be back before the values in it can be read.
    for run in changes.chunk_by(|one, other| is_file(one) == is_file(other)).rev() {
        if run.iter().all(is_file) {
            for change in run.iter().rev() {
                take_back_file(change, &mut edited)?;
            }
        } else {
            take_back_values(run, &mut edited)?;
        }
    }
    edited.into_edits()
}

fn take_back_file(change: &ValueChange, edited: &mut Edited) -> Result<(), Obstacle> {
    let Value::File { name, before, after } = &change.value else { return Ok(()) };
    let path = change.git_dir.join(as_path(name));
    let current = edited.read(&path).map_err(unreadable(&path))?;
    let is_now = |version: &Option<Bytes>| match (&current, version) {
        (Some(current), Some(version)) => *current == version.0 || means_the_same(current, version),
        (current, version) => current.is_none() && version.is_none(),
    };

    if is_now(after) {
        edited.add(Writes::from([(path, before.clone().map(|bytes| bytes.0))]));
    } else if !is_now(before) {
        return Err(Obstacle::changed(name));
    }
    Ok(())
}

fn take_back_values(changes: &[ValueChange], edited: &mut Edited) -> Result<(), Obstacle> {
    let mut directories: BTreeMap<&Path, DirectoryRestore> = BTreeMap::new();
    for ValueChange { git_dir, value } in changes.iter().rev() {
        let directory = match directories.entry(git_dir) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => new.insert(DirectoryRestore::open(git_dir, edited)?),
        };
        directory.take_back(value)?;
    }

    let mut writes = Writes::new();
    let mut deleted_branches = Vec::new();
    for (git_dir, directory) in directories {
        deleted_branches.push((git_dir, directory.refs.as_ref().map(RefRestore::unused_branches).unwrap_or_default()));
        writes.extend(directory.finish()?);
    }
    edited.add(writes);

    // The HEADs are read only now, since the same undo may move them.
    for (git_dir, branches) in deleted_branches.into_iter().filter(|(_, branches)| !branches.is_empty()) {
        let worktrees = GitDir::open(git_dir, edited).and_then(|directory| directory.worktrees());
        for worktree in worktrees.map_err(unreadable(git_dir))? {
            let branch = branch_of(&worktree, edited).map_err(unreadable(&worktree))?;
            if let Some(branch) = branch.filter(|branch| branches.contains(branch)) {
                return Err(Obstacle::changed(format_args!("HEAD, which is on {branch}")));
            }
        }
    }
    Ok(())
}

/// The values of one git directory. Each kind is loaded when a change first needs it.
struct DirectoryRestore<'a> {
    directory: GitDir<'a>,
    objects: Objects<'a>,
    refs: Option<RefRestore<'a>>,
    index: Option<IndexRestore>,
    shallow: BTreeMap<ObjectId, Boundary>,
}

/// What is to become of a commit's place in the shallow boundary.
#[derive(Clone, Copy)]
enum Boundary {
    Joins,
    Leaves,
    /// Fetched refs stay after an undo, and may lead to the commit. Git would then fail on a parent that is missing.
    LeavesIfWhole,
}

impl<'a> DirectoryRestore<'a> {
    fn open(git_dir: &Path, files: &'a dyn Files) -> Result<Self, Obstacle> {
        let directory = GitDir::open(git_dir, files).map_err(unreadable(git_dir))?;
        // Values are never written into what is no longer a repository.
        if directory.read("HEAD").map_err(unreadable(git_dir))?.is_none() {
            return Err(Obstacle::changed(git_dir.display()));
        }
        let objects = Objects::open(&directory.common, files);
        Ok(Self { directory, objects, refs: None, index: None, shallow: BTreeMap::new() })
    }

    fn take_back(&mut self, value: &Value) -> Result<(), Obstacle> {
        let Self { directory, refs, index, shallow, .. } = self;
        let taken_back = match value {
            Value::Ref(change) => load(refs, || RefRestore::read(directory)).and_then(|refs| refs.take_back(change)),
            Value::Log { name, before, after } => {
                load(refs, || RefRestore::read(directory)).and_then(|refs| refs.take_back_log(name, before, after))
            }
            Value::Index(paths) => {
                let index = load(index, || IndexRestore::read(directory));
                return index.map(|index| index.take_back(paths)).map_err(unreadable(&directory.path.join("index")));
            }
            Value::Shallow { by_fetch, before, after } => {
                let leaves = if *by_fetch { Boundary::LeavesIfWhole } else { Boundary::Leaves };
                shallow.extend(before.iter().map(|id| (*id, Boundary::Joins)));
                shallow.extend(after.iter().map(|id| (*id, leaves)));
                Ok(())
            }
            Value::File { .. } => Ok(()),
        };
        taken_back.map_err(unreadable(&directory.path))
    }

    fn finish(self) -> Result<Writes, Obstacle> {
        let mut writes = self.shallow_writes().map_err(unreadable(&self.directory.path.join("shallow")))?;
        if let Some(refs) = self.refs {
            writes.extend(refs.finish(&self.directory, &self.objects)?);
        }
        if let Some(index) = self.index {
            writes.extend(index.finish(&self.directory, &self.objects)?);
        }
        Ok(writes)
    }

    fn shallow_writes(&self) -> io::Result<Writes> {
        if self.shallow.is_empty() {
            return Ok(Writes::new());
        }
        let objects = &self.objects;
        let is_whole = |id| objects.parents(id).is_some_and(|parents| parents.iter().all(|id| objects.contains(id)));

        let stored = self.directory.shallow()?;
        let mut boundary: BTreeSet<ObjectId> = stored.clone();
        for (id, fate) in &self.shallow {
            match fate {
                Boundary::Joins => boundary.insert(*id),
                Boundary::LeavesIfWhole if !objects.lacks(id) && !is_whole(id) => continue,
                Boundary::Leaves | Boundary::LeavesIfWhole => boundary.remove(id),
            };
        }

        let text: String = boundary.iter().map(|id| format!("{id}\n")).collect();
        let content = (!text.is_empty()).then(|| text.into_bytes());
        Ok(Writes::from_iter((boundary != stored).then(|| (self.directory.path.join("shallow"), content))))
    }
}

fn load<T>(slot: &mut Option<T>, read: impl FnOnce() -> io::Result<T>) -> io::Result<&mut T> {
    match slot {
        Some(loaded) => Ok(loaded),
        None => Ok(slot.insert(read()?)),
    }
}

/// One value on its way back through the changes.
struct Rewound<T> {
    /// What the repository has now.
    stored: T,
    value: T,
    is_conflict: bool,
}

impl<T: Clone + PartialEq> Rewound<T> {
    fn new(stored: T) -> Self {
        Self { value: stored.clone(), stored, is_conflict: false }
    }

    fn take_back(&mut self, before: &T, after: &T) {
        if self.value == *before {
            // Someone has taken this change back already, and with it the later ones.
            self.is_conflict = false;
        } else if self.value == *after {
            self.value = before.clone();
        } else {
            self.is_conflict = true;
        }
    }

    fn differs(&self) -> bool {
        self.value != self.stored
    }
}
