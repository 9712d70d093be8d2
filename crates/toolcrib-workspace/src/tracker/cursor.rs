//! One reader's view of the tracker.

use std::collections::HashSet;
use std::ffi::{OsStr, OsString};
use std::marker::PhantomData;
use std::os::fd::{AsFd, BorrowedFd};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use toolcrib_sys::fs as sys;

use super::reader::{Directory, Interest, MAX_CHANGED_NAMES, MAX_TRUST, Reader};
use super::watches::{ReaderId, Watches};
use crate::stamp::{TICK, settled_stamp, stamp};

/// Knows which directories are still as its reader last saw them, and keeps the reader's summary, a `T`, of each.
///
/// Paths are absolute and free of links, and have no `/` at the end. Several threads may read directories at once.
pub struct Cursor<T> {
    watches: Arc<Watches>,
    id: ReaderId,
    summaries: PhantomData<fn(T) -> T>,
}

impl<T: Send + Sync + 'static> Cursor<T> {
    pub(super) fn new(watches: Arc<Watches>, interest: Interest) -> Self {
        let id = watches.lock().add_reader(interest);
        Self { watches, id, summaries: PhantomData }
    }

    fn with_reader<R>(&self, work: impl FnOnce(&mut Reader) -> R) -> R {
        work(self.watches.lock().reader(self.id))
    }

    /// Whether this system can watch directories at all. Asking makes the inotify instance.
    pub fn can_watch(&self) -> bool {
        self.watches.start().is_some()
    }

    /// Takes in every change that has finished. What the cursor says afterwards is true of this moment, or a later one.
    pub fn catch_up(&self) {
        let mut state = self.watches.lock();
        self.watches.check_mounts(&mut state);
        self.watches.drain(&mut state);

        let reader = state.reader(self.id);
        if reader.trusted_until <= Instant::now() {
            reader.distrust_all();
        }
    }

    /// The directory's summary, if it still holds. It says nothing of what is in the subdirectories.
    pub fn unchanged(&self, absolute: &Path) -> Option<Arc<T>> {
        let mut state = self.watches.lock();
        let directory = state.reader(self.id).get(absolute)?;
        let summary = directory.summary.clone()?.downcast().ok()?;
        if directory.is_vouched_for() {
            return Some(summary);
        }

        let known_stamp = directory.stamp?;
        drop(state);
        (stamp(&sys::stat_link(absolute).ok()?) == known_stamp).then_some(summary)
    }

    /// Whether watches show that none of the directories has changed, so that the reader can spare itself the pass.
    pub fn is_all_unchanged(&self) -> bool {
        self.with_reader(|reader| {
            !reader.directories.is_empty() && reader.directories.values().all(Directory::is_vouched_for)
        })
    }

    /// Whether the kernel has reported a change to one of the directory's entries, which their times may not show.
    pub fn has_reported_change(&self, absolute: &Path) -> bool {
        self.with_reader(|reader| reader.get(absolute).is_some_and(|directory| directory.has_reported_change))
    }

    /// Starts to read a directory whose parent was read before it.
    ///
    /// Call it before opening the directory, so that whatever then happens to its path counts against it.
    pub fn begin<'a>(&'a self, absolute: &'a Path) -> Reading<'a, T> {
        self.begin_beneath(absolute, absolute.parent())
    }

    /// As [`Cursor::begin`], for the top of a tree. The caller must notice by itself if a directory above that moves.
    pub fn begin_top<'a>(&'a self, absolute: &'a Path) -> Reading<'a, T> {
        self.begin_beneath(absolute, None)
    }

    fn begin_beneath<'a>(&'a self, absolute: &'a Path, parent: Option<&Path>) -> Reading<'a, T> {
        let mut state = self.watches.lock();
        self.watches.drain(&mut state);
        let reader = state.reader(self.id);
        let is_anchored = parent.is_none_or(|parent| reader.get(parent).is_some_and(|parent| parent.is_anchored));

        let interest = reader.interest;
        let directory = reader.get_or_add(absolute);
        directory.reading += 1;
        directory.is_anchored = is_anchored;
        directory.is_touched = false;
        directory.is_distrusted = false;
        directory.stamp = None;
        Reading {
            cursor: self,
            absolute,
            interest,
            number: directory.reading,
            earlier: directory.summary.take().and_then(|summary| summary.downcast().ok()),
            changed_names: std::mem::take(&mut directory.changed_names),
            is_anchored,
            is_watched: false,
            stamp: None,
            summary: None,
        }
    }

    /// Forgets the directories that a whole pass did not reach, and gives up their watches.
    pub fn keep_only(&self, reached: &HashSet<PathBuf>) {
        let mut state = self.watches.lock();
        let unused = state.reader(self.id).keep_only(reached);
        self.watches.release(&mut state, unused);
    }

    /// Has every directory count as changed, as when the reader's own rules have.
    pub fn distrust_all(&self) {
        self.with_reader(|reader| {
            reader.distrust_all();
            for directory in reader.directories.values_mut() {
                directory.stamp = None;
            }
        });
    }

    /// How long it is until every directory counts as changed. That limit catches the changes that have no event.
    pub fn trust_left(&self) -> Duration {
        self.with_reader(|reader| reader.trusted_until.saturating_duration_since(Instant::now()))
    }

    /// Puts off that moment, for a reader that read every directory again `age` ago.
    pub fn renew_trust(&self, age: Duration) {
        self.with_reader(|reader| reader.trusted_until = Instant::now() + MAX_TRUST.saturating_sub(age));
    }

    /// Adds up a measure of all the summaries, whether or not they still hold.
    pub fn total(&self, measure: fn(&T) -> usize) -> usize {
        self.with_reader(|reader| {
            let summaries = reader.directories.values().filter_map(|directory| directory.summary.as_deref());
            summaries.filter_map(|summary| summary.downcast_ref()).map(measure).sum()
        })
    }

    /// A descriptor that is readable when there is something to catch up on. A reader with a thread of its own can wait
    /// on it, and so keep the kernel's queue from overflowing.
    pub fn events(&self) -> Option<BorrowedFd<'_>> {
        Some(self.watches.started()?.descriptor())
    }
}

impl<T> Drop for Cursor<T> {
    fn drop(&mut self) {
        self.watches.remove_reader(self.id);
    }
}

/// A directory that is being read. If this is dropped unfinished, the directory and all beneath it count as changed.
pub struct Reading<'a, T: Send + Sync + 'static> {
    cursor: &'a Cursor<T>,
    absolute: &'a Path,
    interest: Interest,
    number: u64,
    earlier: Option<Arc<T>>,
    changed_names: HashSet<OsString>,
    is_anchored: bool,
    is_watched: bool,
    stamp: Option<u64>,
    summary: Option<Arc<T>>,
}

impl<T: Send + Sync + 'static> Reading<'_, T> {
    /// The summary from the last reading, which no longer holds as a whole.
    pub fn earlier(&self) -> Option<&Arc<T>> {
        self.earlier.as_ref()
    }

    /// Whether an event may have named this entry since the last reading. Such a file can differ and keep its stamp.
    pub fn was_reported(&self, name: &OsStr) -> bool {
        self.changed_names.len() >= MAX_CHANGED_NAMES || self.changed_names.contains(name)
    }

    /// Whether the directories above are watched. Otherwise one of them could move unseen, and a watch here is useless.
    pub fn is_anchored(&self) -> bool {
        self.is_anchored
    }

    /// Watches the open directory. Call it before listing. False means that not all of its changes will be reported.
    pub fn watch(&mut self, directory: impl AsFd) -> bool {
        let directory = directory.as_fd();
        // On a network file system, another machine's writes cause no event here.
        self.is_watched = self.is_anchored && sys::is_local(directory) && self.add_watch(directory);
        if !self.is_watched && self.interest == Interest::Names {
            self.stamp = sys::stat_open(directory).ok().and_then(|stat| settled_stamp(&stat, TICK));
        }
        self.is_watched
    }

    fn add_watch(&self, directory: BorrowedFd) -> bool {
        let Cursor { watches, id, .. } = self.cursor;
        let mut state = watches.lock();
        let Some(watch) = watches.add(&mut state, directory, self.interest) else { return false };
        let replaced = state.reader(*id).attach(self.absolute, watch);
        watches.release(&mut state, replaced);
        true
    }

    /// Leaves the summary with the cursor, and returns it for the reader's use in this pass.
    pub fn finish(mut self, summary: T) -> Arc<T> {
        self.summary.insert(Arc::new(summary)).clone()
    }
}

impl<T: Send + Sync + 'static> Drop for Reading<'_, T> {
    fn drop(&mut self) {
        let mut state = self.cursor.watches.lock();
        let reader = state.reader(self.cursor.id);
        if !self.is_watched || self.summary.is_none() {
            reader.distrust_beneath(self.absolute);
        }

        let Some(directory) = reader.get_mut(self.absolute) else { return };
        if directory.reading == self.number
            && let Some(summary) = self.summary.take()
        {
            directory.summary = Some(summary);
            directory.stamp = self.stamp;
            directory.has_reported_change = !directory.changed_names.is_empty();
        } else {
            // Nobody has taken these in, so the next reading must.
            directory.changed_names.extend(self.changed_names.drain());
        }
    }
}
