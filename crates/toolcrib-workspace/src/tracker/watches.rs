//! The one inotify instance, and the readers that share its watches.
//!
//! Whoever takes events from the kernel applies them to every reader, so no reader has a backlog of its own.

use std::collections::{HashMap, HashSet};
use std::os::fd::BorrowedFd;
use std::sync::OnceLock;

use parking_lot::{Mutex, MutexGuard};
use toolcrib_sys::watch::{Event, WatchId, Watcher};

use super::budget::Budget;
use super::reader::{Interest, Reader};

#[derive(Default)]
pub(super) struct Watches {
    /// It holds `None` if the system would not give one.
    watcher: OnceLock<Option<Watcher>>,
    state: Mutex<State>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct ReaderId(u64);

#[derive(Default)]
pub(super) struct State {
    readers: HashMap<ReaderId, Reader>,
    readers_ever: u64,
    /// The watches that some reader uses.
    in_use: HashSet<WatchId>,
    pub budget: Option<Budget>,
}

impl State {
    pub fn reader(&mut self, id: ReaderId) -> &mut Reader {
        self.readers.get_mut(&id).expect("a reader lasts as long as its cursor")
    }

    pub fn add_reader(&mut self, interest: Interest) -> ReaderId {
        self.readers_ever += 1;
        let id = ReaderId(self.readers_ever);
        self.readers.insert(id, Reader::new(interest));
        id
    }

    fn has_room(&mut self, interest: Interest) -> bool {
        let budget = self.budget.get_or_insert_with(Budget::default);
        // A reader of names can go by stamps, so it leaves half of the watches to readers that have no other way.
        let must_leave_it = interest == Interest::Names && self.in_use.len() >= budget.ceiling() / 2;
        !must_leave_it && budget.allows_another(self.in_use.len())
    }
}

impl Watches {
    pub fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock()
    }

    /// The watcher, which is made now if this is the first need of it.
    pub fn start(&self) -> Option<&Watcher> {
        let report = |error: &std::io::Error| tracing::debug!(%error, "no directory can be watched");
        self.watcher.get_or_init(|| Watcher::new().inspect_err(report).ok()).as_ref()
    }

    pub fn started(&self) -> Option<&Watcher> {
        self.watcher.get()?.as_ref()
    }

    /// Applies the queued events to every reader.
    pub fn drain(&self, state: &mut State) {
        let Some(watcher) = self.started() else { return };
        for event in watcher.take_events() {
            if let Event::Ended(watch) = &event {
                state.in_use.remove(watch);
            }
            for reader in state.readers.values_mut() {
                reader.take_in(&event);
            }
        }
    }

    pub fn check_mounts(&self, state: &mut State) {
        if self.started().is_some_and(Watcher::mounts_changed) {
            for reader in state.readers.values_mut() {
                reader.distrust_all();
            }
        }
    }

    /// The directory's watch: the one that it has already, or a new one if the budget allows.
    pub fn add(&self, state: &mut State, directory: BorrowedFd, interest: Interest) -> Option<WatchId> {
        let watcher = self.start()?;
        // Only adding a watch shows whether the directory has one already.
        let watch = watcher.add(directory).ok()?;
        if !state.in_use.contains(&watch) && !state.has_room(interest) {
            watcher.remove(watch);
            return None;
        }
        state.in_use.insert(watch);
        Some(watch)
    }

    /// Removes those of `watches` that no reader uses any more.
    pub fn release(&self, state: &mut State, watches: impl IntoIterator<Item = WatchId>) {
        let Some(watcher) = self.started() else { return };
        for watch in watches {
            if !state.readers.values().any(|reader| reader.watched.contains_key(&watch)) {
                state.in_use.remove(&watch);
                watcher.remove(watch);
            }
        }
    }

    pub fn remove_reader(&self, id: ReaderId) {
        let mut state = self.lock();
        if let Some(reader) = state.readers.remove(&id) {
            self.release(&mut state, reader.watched.into_keys());
        }
    }
}
