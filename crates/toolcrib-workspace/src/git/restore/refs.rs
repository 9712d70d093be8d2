//! Takes back refs and reflogs.

use std::collections::{BTreeMap, BTreeSet};
use std::io;

use super::{Obstacle, Rewound, unreadable};
use crate::git::bytes::{Bytes, parents};
use crate::git::directory::GitDir;
use crate::git::objects::Objects;
use crate::git::refs::log::{self, LogEntry, PlacedLine};
use crate::git::refs::{RefStore, STASH, Target, Update, Writes, is_remote_tracking};
use crate::git::value::RefChange;

pub struct RefRestore<'a> {
    store: Box<dyn RefStore + 'a>,
    refs: BTreeMap<Bytes, Rewound<Option<Target>>>,
    logs: BTreeMap<Bytes, Rewound<Vec<Bytes>>>,
    /// The branches that were checked out at the time of the oldest change to them.
    checked_out: BTreeSet<Bytes>,
}

impl<'a> RefRestore<'a> {
    pub fn read(directory: &GitDir<'a>) -> io::Result<Self> {
        let store = directory.refs()?;
        Ok(Self { store, refs: BTreeMap::new(), logs: BTreeMap::new(), checked_out: BTreeSet::new() })
    }

    pub fn take_back(&mut self, change: &RefChange) -> io::Result<()> {
        self.rewound_ref(&change.name)?.take_back(&change.before, &change.after);
        if change.is_checked_out {
            self.checked_out.insert(change.name.clone());
        } else {
            self.checked_out.remove(&change.name);
        }
        Ok(())
    }

    pub fn take_back_log(&mut self, name: &Bytes, lost: &[PlacedLine], gained: &[PlacedLine]) -> io::Result<()> {
        let mut rewound = match self.logs.remove(name) {
            Some(rewound) => rewound,
            None => {
                let mut stored = self.store.log(name)?;
                if **name == *STASH {
                    log::unchain(&mut stored);
                }
                Rewound::new(stored)
            }
        };
        log::remove(&mut rewound.value, gained);
        log::insert(&mut rewound.value, lost);
        self.logs.insert(name.clone(), rewound);
        Ok(())
    }

    /// The branches to be deleted that no `HEAD` was on. If one is on them now, someone has started to use them.
    pub fn unused_branches(&self) -> BTreeSet<Bytes> {
        let deleted = self.refs.iter().filter(|(_, it)| it.differs() && it.value.is_none()).map(|(name, _)| name);
        deleted.filter(|name| name.starts_with(b"refs/heads/") && !self.checked_out.contains(*name)).cloned().collect()
    }

    pub fn finish(mut self, directory: &GitDir, objects: &Objects) -> Result<Writes, Obstacle> {
        let failed = |error| unreadable(&directory.path)(error);
        self.settle_stash(objects, directory)?;

        let mut update = Update::default();
        for (name, rewound) in &self.refs {
            if rewound.is_conflict && !may_move_on(name) {
                return Err(Obstacle::changed(name));
            }
            if rewound.is_conflict || !rewound.differs() {
                continue;
            }
            if let Some(Target::Object(id)) = rewound.value
                && (objects.lacks(&id) || id.kind() != directory.hash)
            {
                if is_scratch(name) {
                    continue;
                }
                return Err(Obstacle::MissingObject { name: name.to_string(), id });
            }
            update.refs.insert(name.clone(), rewound.value.clone());
        }

        for (name, _) in update.refs.iter().filter(|(_, target)| target.is_some()) {
            if let Some(other) = self.in_the_way_of(name, &update).map_err(failed)? {
                return Err(Obstacle::changed(other));
            }
        }

        for (name, rewound) in self.logs.iter().filter(|(_, log)| log.differs()) {
            // The log of a deleted ref gives way to a ref that has taken its place, as `a/b` may that of `a`.
            let is_displaced = !self.will_exist(name, &update).map_err(failed)?
                && self.in_the_way_of(name, &update).map_err(failed)?.is_some();
            let lines = if is_displaced { Vec::new() } else { final_lines(name, rewound, objects) };
            update.logs.insert(name.clone(), lines);
        }

        if update.refs.is_empty() && update.logs.is_empty() {
            return Ok(Writes::new());
        }
        self.store.writes_for(&update, objects).map_err(failed)
    }

    /// The stash is its list, and `refs/stash` is the newest in that. So stashes that were made since stay.
    fn settle_stash(&mut self, objects: &Objects, directory: &GitDir) -> Result<(), Obstacle> {
        let Some(list) = self.logs.get(STASH).filter(|list| list.differs()) else { return Ok(()) };
        let stored: BTreeSet<&Bytes> = list.stored.iter().collect();
        for entry in list.value.iter().filter(|line| !stored.contains(line)).filter_map(|line| LogEntry::parse(line)) {
            if objects.lacks(&entry.new) {
                return Err(Obstacle::MissingObject { name: "a stash".into(), id: entry.new });
            }
        }

        let newest = list.value.iter().rev().find_map(|line| LogEntry::parse(line)).map(|it| Target::Object(it.new));
        let stash = self.rewound_ref(&STASH.into()).map_err(unreadable(&directory.path))?;
        stash.value = newest;
        stash.is_conflict = false;
        Ok(())
    }

    /// A ref that cannot exist together with `name`, as `a` cannot with `a/b`.
    fn in_the_way_of(&self, name: &[u8], update: &Update) -> io::Result<Option<Bytes>> {
        for other in parents(name).skip(2).map(Bytes::from).chain(self.store.names_beneath(name)?) {
            if self.will_exist(&other, update)? {
                return Ok(Some(other));
            }
        }
        Ok(None)
    }

    fn will_exist(&self, name: &[u8], update: &Update) -> io::Result<bool> {
        Ok(match update.refs.get(name) {
            Some(target) => target.is_some(),
            None => self.store.target(name)?.is_some(),
        })
    }

    fn rewound_ref(&mut self, name: &Bytes) -> io::Result<&mut Rewound<Option<Target>>> {
        let rewound = match self.refs.remove(name) {
            Some(rewound) => rewound,
            None => Rewound::new(self.store.target(name)?),
        };
        Ok(self.refs.entry(name.clone()).or_insert(rewound))
    }
}

/// A log as it is to be written. A line that names a pruned commit does not come back, since `git fsck` would fail on it.
fn final_lines(name: &[u8], log: &Rewound<Vec<Bytes>>, objects: &Objects) -> Vec<Bytes> {
    let stored: BTreeSet<&Bytes> = log.stored.iter().collect();
    let is_pruned = |entry: LogEntry| [entry.old, entry.new].iter().any(|id| !id.is_null() && objects.lacks(id));
    let is_kept = |line: &&Bytes| stored.contains(line) || !LogEntry::parse(line).is_some_and(is_pruned);

    let mut lines: Vec<Bytes> = log.value.iter().filter(is_kept).cloned().collect();
    if name == STASH {
        log::chain(&mut lines);
    }
    lines
}

/// Whether git sets a ref in passing. If it has moved since, it stays where it is and is no conflict.
fn may_move_on(name: &[u8]) -> bool {
    is_scratch(name) || is_remote_tracking(name) || name == STASH
}

/// These keep no object from being pruned, so they cannot always come back.
fn is_scratch(name: &[u8]) -> bool {
    matches!(name, b"ORIG_HEAD" | b"AUTO_MERGE")
}
