//! The snapshot that a sweep compares the workspace with.
//!
//! It is the workspace as the last sweep found it, brought forward through the changes that the history has had since.
//! So a file tool's edit, an undo or a captured command is never found a second time.

use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use crate::change::Context;
use crate::history::{History, Step};
use crate::store::{Entry, NO_STAMP, Snapshot, State};
use crate::tracker::Cursor;

use super::scan::Summary;

const NAME: &str = "baseline";

/// What this process keeps of the baseline between sweeps.
#[derive(Default)]
pub(crate) struct Baseline {
    pub(super) snapshot: Option<Snapshot>,
    /// Knows the directories that are still as `snapshot` has them.
    pub(super) cursor: Option<Cursor<Summary>>,
    pub(super) has_swept: bool,
}

/// Turns absolute paths into a snapshot's, which are relative in the main root.
#[derive(Clone, Copy)]
pub(super) struct Keys<'a>(&'a Path);

impl<'a> Keys<'a> {
    pub fn of(context: &'a Context) -> Self {
        Self(context.jail.root_path().unwrap_or(Path::new("/")))
    }

    pub fn key(self, absolute: &Path) -> &Path {
        absolute.strip_prefix(self.0).unwrap_or(absolute)
    }

    pub fn absolute(self, key: &Path) -> PathBuf {
        self.0.join(key)
    }
}

impl Baseline {
    pub fn exists(&self, history: &History) -> bool {
        history.snapshots().contains(NAME) && history.objects.exist()
    }

    /// When the last sweep ended, by the file system's clock.
    pub(super) fn saved_at(&self, history: &History) -> Option<SystemTime> {
        history.snapshots().saved_at(NAME)
    }

    /// Brings the snapshot in memory up to date with the history. `None` if no sweep has made one.
    pub fn load(&mut self, context: &Context, history: &History) -> Option<&mut Snapshot> {
        let snapshots = history.snapshots();
        if !self.exists(history) {
            self.forget();
            return None;
        }
        if !self.snapshot.as_ref().is_some_and(|snapshot| snapshots.is_current(NAME, snapshot)) {
            self.forget();
            self.snapshot = snapshots.load(NAME);
        }

        let snapshot = self.snapshot.as_mut()?;
        for record in history.records_from(snapshot.position.next_change) {
            if history.conflicts(record.number).is_empty() {
                follow(snapshot, Keys::of(context), &record.header.steps);
            }
        }
        snapshot.position.next_change = history.next_number();
        Some(snapshot)
    }

    /// Takes in the steps of the change that has been added since [`Baseline::load`], if there is a baseline at all.
    pub fn follow_and_save(&mut self, context: &Context, history: &History, steps: &[Step]) {
        let Some(snapshot) = &mut self.snapshot else { return };
        follow(snapshot, Keys::of(context), steps);
        if let Err(error) = self.save(history) {
            tracing::warn!(%error, "the baseline was not saved");
            self.forget();
        }
    }

    /// Saves the snapshot as holding every change so far.
    pub(super) fn save(&mut self, history: &History) -> io::Result<()> {
        let Some(snapshot) = &mut self.snapshot else { return Ok(()) };
        // What file tools wrote is in their own records, which may be evicted before the snapshot has done with it.
        for record in history.records_from(snapshot.saved_position.next_change) {
            record.share_new_contents()?;
        }

        history.objects.sync_or_create()?;
        snapshot.position.next_change = history.next_number();
        history.snapshots().save(NAME, snapshot)
    }

    pub(super) fn forget(&mut self) {
        self.snapshot = None;
        if let Some(cursor) = &self.cursor {
            cursor.distrust_all();
        }
    }
}

/// Whether the snapshot says what is at a path: it lists the directory, and does not take it for rebuildable.
pub(super) fn covers(snapshot: &Snapshot, key: &Path) -> bool {
    let Some(parent) = key.parent() else { return false };
    match snapshot.entry(parent) {
        Some(Entry::Directory { .. }) => true,
        Some(_) => matches!(snapshot.entry(key), Some(Entry::File { .. } | Entry::Link { .. })),
        None => snapshot.directory(parent).is_some(),
    }
}

fn follow(snapshot: &mut Snapshot, keys: Keys, steps: &[Step]) {
    for step in steps {
        match step {
            Step::Set { path, after, .. } => follow_set(snapshot, keys.key(&path.0), after),
            Step::Rename { from, to, .. } => {
                let [from, to] = [from, to].map(|path| keys.key(&path.0));
                let moved = snapshot.set(from, None);
                if !covers(snapshot, to) {
                    continue;
                }
                if moved.is_empty() {
                    snapshot.set(to, Some(Entry::UNKNOWN));
                }
                for (path, entry) in moved {
                    let within = path.strip_prefix(from).unwrap_or(&path);
                    snapshot.set(&to.components().chain(within.components()).collect::<PathBuf>(), Some(entry));
                }
            }
        }
    }
}

fn follow_set(snapshot: &mut Snapshot, key: &Path, after: &State) {
    let entry = match (snapshot.entry(key), after) {
        // Only the mode has changed.
        (Some(&Entry::File { hash, size, .. }), State::File { rights, .. }) if after.is_unread_file() => {
            Some(Entry::File { hash, size, rights: *rights, stamp: NO_STAMP })
        }
        (Some(Entry::Rebuildable { .. } | Entry::Unknown { .. }), State::Directory { .. }) => return,
        _ => Entry::of(after),
    };

    if covers(snapshot, key) || snapshot.entry(key).is_some() {
        snapshot.set(key, entry);
    } else if key.parent().and_then(|parent| snapshot.entry(parent)).is_some() {
        // It lies in a rebuildable directory. If it is tracked, the next sweep takes it in as it finds it.
        snapshot.set(key, entry.map(|_| Entry::UNKNOWN));
    }
}
