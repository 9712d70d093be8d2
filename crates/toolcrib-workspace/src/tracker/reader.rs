//! What the tracker knows on behalf of one reader, and what each event does to that. It watches nothing itself.

use std::any::Any;
use std::collections::{BTreeSet, HashMap, HashSet};
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use toolcrib_sys::fs as sys;
use toolcrib_sys::watch::{EntryChange, Event, WatchId};

/// After this long everything is checked against the disk again, which bounds the life of a change that had no event.
pub(super) const MAX_TRUST: Duration = Duration::from_secs(300);
/// Past this many changed names in one directory, they are no longer told apart.
pub(super) const MAX_CHANGED_NAMES: usize = 1000;

/// What a reader depends on.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Interest {
    Contents,
    Names,
}

/// One directory, under one path.
#[derive(Default)]
pub(super) struct Directory {
    /// What the reader worked out. It is `None` while the directory is being read.
    pub summary: Option<Arc<dyn Any + Send + Sync>>,
    /// Counts the readings, so that one that a later reading has overtaken leaves no summary.
    pub reading: u64,
    pub watch: Option<WatchId>,
    /// The watch is on the directory that this path names now, and the same holds for every directory above.
    pub is_anchored: bool,
    /// An event has concerned it since the last reading began.
    pub is_touched: bool,
    /// What a reader of names goes by when the directory has no watch.
    pub stamp: Option<u64>,
    /// The entries that events have named since the last reading began.
    pub changed_names: HashSet<OsString>,
    /// An event has named an entry, and no finished reading has taken that in.
    pub has_reported_change: bool,
}

impl Directory {
    /// Whether the watch shows that the summary still holds.
    pub fn is_vouched_for(&self) -> bool {
        self.is_anchored && !self.is_touched && self.summary.is_some()
    }
}

pub(super) struct Reader {
    pub interest: Interest,
    /// By absolute path, compared as bytes, which is much faster than comparing paths.
    pub directories: HashMap<OsString, Directory>,
    /// The same paths in order, for finding those beneath one.
    sorted_paths: BTreeSet<OsString>,
    /// The path that this reader knows each of its watched directories by.
    pub watched: HashMap<WatchId, PathBuf>,
    pub trusted_until: Instant,
}

impl Reader {
    pub fn new(interest: Interest) -> Self {
        Self {
            interest,
            directories: HashMap::new(),
            sorted_paths: BTreeSet::new(),
            watched: HashMap::new(),
            trusted_until: Instant::now() + MAX_TRUST,
        }
    }

    pub fn get(&self, absolute: &Path) -> Option<&Directory> {
        self.directories.get(absolute.as_os_str())
    }

    pub fn get_mut(&mut self, absolute: &Path) -> Option<&mut Directory> {
        self.directories.get_mut(absolute.as_os_str())
    }

    pub fn get_or_add(&mut self, absolute: &Path) -> &mut Directory {
        self.sorted_paths.insert(absolute.into());
        self.directories.entry(absolute.into()).or_default()
    }

    pub fn take_in(&mut self, event: &Event) {
        match event {
            Event::Overflow => self.distrust_all(),
            Event::Directory(watch) => {
                if let Some(path) = self.watched.get(watch).cloned() {
                    self.distrust_beneath(&path);
                }
            }
            Event::Ended(watch) => {
                if let Some(path) = self.watched.remove(watch) {
                    self.distrust_beneath(&path);
                }
            }
            Event::Entry { watch, name, is_directory, change } => {
                if let Some(parent) = self.watched.get(watch).cloned() {
                    self.entry_changed(&parent, name, *is_directory, *change);
                }
            }
        }
    }

    fn entry_changed(&mut self, parent: &Path, name: &OsStr, is_directory: bool, change: EntryChange) {
        let has_other_names = || sys::stat_link(&parent.join(name)).is_ok_and(|stat| stat.links() > 1);
        if is_directory {
            self.distrust_beneath(&parent.join(name));
        } else if self.interest == Interest::Names {
            if change == EntryChange::Modified {
                return;
            }
        } else if change == EntryChange::Added && has_other_names() {
            // A write through a new hard link is reported under that name only, and the others could be anywhere.
            self.distrust_all();
        }

        if let Some(directory) = self.get_mut(parent) {
            directory.is_touched = true;
            directory.has_reported_change = true;
            if directory.changed_names.len() < MAX_CHANGED_NAMES {
                directory.changed_names.insert(name.to_owned());
            }
        }
    }

    /// The summaries are kept, since the next reading may be able to use parts of them.
    pub fn distrust_all(&mut self) {
        self.trusted_until = Instant::now() + MAX_TRUST;
        self.distrust_beneath(Path::new("/"));
    }

    pub fn distrust_beneath(&mut self, top: &Path) {
        let from_top = self.sorted_paths.range(top.as_os_str().to_owned()..);
        for path in from_top.take_while(|path| path.as_bytes().starts_with(top.as_os_str().as_bytes())) {
            // `a-b` sorts between `a` and `a/b`.
            if Path::new(path).starts_with(top)
                && let Some(directory) = self.directories.get_mut(path)
            {
                directory.is_touched = true;
                directory.is_anchored = false;
            }
        }
    }

    /// Notes that `watch` is on the directory at `absolute`. It returns the watch that this path no longer needs.
    pub fn attach(&mut self, absolute: &Path, watch: WatchId) -> Option<WatchId> {
        // A directory has one watch, so under its earlier name, or at its other mount, it has none any more.
        if let Some(earlier) = self.watched.insert(watch, absolute.to_owned())
            && earlier != absolute
        {
            self.distrust_beneath(&earlier);
        }

        let replaced = self.get_mut(absolute)?.watch.replace(watch).filter(|old| *old != watch)?;
        if self.watched.get(&replaced)? != absolute {
            return None;
        }
        self.watched.remove(&replaced);
        Some(replaced)
    }

    /// Forgets every directory but these, and returns the watches that the others had.
    pub fn keep_only(&mut self, kept: &HashSet<PathBuf>) -> Vec<WatchId> {
        self.directories.retain(|path, _| kept.contains(Path::new(path)));
        self.sorted_paths.retain(|path| self.directories.contains_key(path));
        self.watched.extract_if(|_, path| !kept.contains(path)).map(|(watch, _)| watch).collect()
    }
}
