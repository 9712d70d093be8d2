//! The index's life: started by a big search, rebuilt where searches find it wanting, stopped with its toolbox.
//!
//! Searches never wait for the index. They report how much they had to list for themselves, and that wakes a background
//! thread, which runs at the lowest priority.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicU8, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use toolcrib_core::Config;
use toolcrib_sys::background::{Wakeup, lower_thread_priority};
use toolcrib_sys::fs::{self as sys, Stat};

use super::build::{self, Built, Extent};
use super::store::{Place, Store, Stored};
use super::{Listed, Query, Sieve, Verdict, save};
use crate::jail::Jail;
use crate::stamp::stamp;
use crate::tracker::{Cursor, Tracker};

/// A walk that meets this many entries shows that the tree is worth an index.
const LARGE_TREE_ENTRIES: usize = 2000;
/// A process that ends sooner than this after its search, as a one-shot call does, never builds anything.
const GRACE: Duration = Duration::from_millis(300);
/// Lets events gather, so that a busy tree does not wake the thread for each.
const PAUSE: Duration = Duration::from_millis(20);
/// Seeing whether the filters on disk are still good enough takes a look at every file.
const SAVE_INTERVAL: Duration = Duration::from_secs(if cfg!(test) { 1 } else { 30 });
/// Trust is renewed this long before it runs out, so that no search has to look at every file.
const RENEWAL_MARGIN: Duration = Duration::from_secs(60);
/// About an hour's worth. A server that nobody searches with then leaves the disk alone.
const IDLE_RENEWALS: u8 = 15;

/// What searches hold. Dropping it stops the background thread.
pub struct Index(pub(super) Arc<Shared>);

/// What the searches and the background thread share.
pub(super) struct Shared {
    pub jail: Arc<Jail>,
    pub config: Arc<Config>,
    pub tracker: Arc<Tracker>,
    /// Where the filters are kept, if they are.
    path: Option<PathBuf>,
    is_on_local_disk: OnceLock<bool>,
    store: OnceLock<Mutex<Option<Arc<Store>>>>,
    /// Set once the thread has been started, or has failed to start.
    wakeup: OnceLock<Option<Wakeup>>,
    /// Set once the thread has found that directories can be watched.
    cursor: OnceLock<Cursor<Built>>,
    /// A search has found the index wanting since the thread last looked.
    is_wanted: AtomicBool,
    renewals_left: AtomicU8,
    is_stopped: AtomicBool,
}

impl Index {
    pub fn new(jail: &Arc<Jail>, config: &Arc<Config>, tracker: &Arc<Tracker>, path: Option<PathBuf>) -> Self {
        Self(Arc::new(Shared {
            jail: jail.clone(),
            config: config.clone(),
            tracker: tracker.clone(),
            path,
            is_on_local_disk: OnceLock::new(),
            store: OnceLock::new(),
            wakeup: OnceLock::new(),
            cursor: OnceLock::new(),
            is_wanted: AtomicBool::new(false),
            renewals_left: AtomicU8::new(0),
            is_stopped: AtomicBool::new(false),
        }))
    }

    /// The filters on disk, for a walk to look files up in where it has no listing.
    pub fn saved(&self) -> Option<Saved<'_>> {
        Some(Saved { shared: &self.0, store: self.0.store()? })
    }

    /// Takes in every change that has finished. False means that there are no listings to use.
    pub fn catch_up(&self) -> bool {
        self.0.renewals_left.store(IDLE_RENEWALS, Ordering::Relaxed);
        let Some(cursor) = self.0.cursor() else { return false };
        cursor.catch_up();
        true
    }

    pub fn listed(&self, absolute: &Path) -> Option<Arc<Listed>> {
        Some(self.0.cursor()?.unchanged(absolute)?.listed.clone())
    }

    /// Whether the kernel has reported a write in the directory, which the files' times may not show.
    pub fn has_reported_change(&self, absolute: &Path) -> bool {
        self.0.cursor().is_some_and(|cursor| cursor.has_reported_change(absolute))
    }

    /// Reports how many entries a walk had to list for itself.
    pub fn saw_unindexed(&self, entries: usize) {
        let is_started = self.0.wakeup.get().is_some();
        let is_wanting = if is_started { entries > 0 || self.0.has_damage() } else { entries >= LARGE_TREE_ENTRIES };
        if self.0.config.search_index && is_wanting {
            self.0.is_wanted.store(true, Ordering::SeqCst);
            self.0.wakeup.get_or_init(|| self.start_thread());
            self.0.wake();
        }
    }

    fn start_thread(&self) -> Option<Wakeup> {
        let wakeup = Wakeup::new().ok()?;
        let shared = self.0.clone();
        std::thread::Builder::new().name("index".into()).spawn(move || shared.serve()).ok()?;
        Some(wakeup)
    }
}

impl Drop for Index {
    fn drop(&mut self) {
        self.0.is_stopped.store(true, Ordering::SeqCst);
        self.0.wake();
    }
}

/// The filters on disk, as they were when a walk began.
pub struct Saved<'a> {
    shared: &'a Shared,
    store: Arc<Store>,
}

impl Saved<'_> {
    /// Where the file's filter is, if the file is as it was when that was made.
    pub(super) fn place(&self, stat: &Stat) -> Option<Place> {
        match self.store.get(stamp(stat))? {
            Stored::At(place) if self.shared.is_on_own_disk(stat) => Some(place),
            _ => None,
        }
    }

    /// Whether a file with this path, under these ignore rules, was neither hidden nor secret when the store was written.
    pub fn has_passed(&self, path_key: u64) -> bool {
        self.store.get(path_key).is_some()
    }

    pub fn verdict(&self, stat: &Stat, query: &Query, sieve: &mut Sieve) -> Verdict {
        self.place(stat).map_or(Verdict::Unknown, |place| sieve.verdict(&self.store, place, query))
    }
}

impl Shared {
    pub fn is_stopped(&self) -> bool {
        self.is_stopped.load(Ordering::SeqCst)
    }

    pub fn cursor(&self) -> Option<&Cursor<Built>> {
        self.cursor.get()
    }

    pub fn start_watching(&self) {
        let cursor = self.tracker.cursor();
        if cursor.can_watch() {
            self.cursor.get_or_init(|| cursor);
        } else {
            tracing::warn!("no directory can be watched, so each search looks at every file's times");
        }
    }

    /// The times of a file on another disk may not be reliable.
    pub fn is_on_own_disk(&self, stat: &Stat) -> bool {
        self.jail.main_root().is_ok_and(|root| root.stat.device() == stat.device())
    }

    /// There is no store for a root on a network file system, where a file's times can lag behind its content.
    pub fn store_path(&self) -> Option<&Path> {
        let is_local = || self.jail.main_root().is_ok_and(|root| sys::is_local(&root.directory));
        self.path.as_deref().filter(|_| *self.is_on_local_disk.get_or_init(is_local))
    }

    pub fn store(&self) -> Option<Arc<Store>> {
        let path = self.store_path()?;
        let store = self.store.get_or_init(|| Mutex::new(Store::open(path))).lock().clone();
        store.filter(|store| store.is_whole())
    }

    fn has_damage(&self) -> bool {
        self.store.get().is_some_and(|store| store.lock().as_ref().is_some_and(|store| store.is_damaged()))
    }

    /// Takes up the store that is on disk now.
    pub fn reopen(&self) -> Option<Arc<Store>> {
        let path = self.store_path()?;
        if !self.store().is_some_and(|store| store.is_at(path)) {
            *self.store.get()?.lock() = Store::open(path);
            // The listings hold on to the old one.
            if let Some(cursor) = self.cursor() {
                cursor.distrust_all();
            }
        }
        self.store()
    }

    pub fn wake(&self) {
        if let Some(Some(wakeup)) = self.wakeup.get() {
            wakeup.wake();
        }
    }

    fn until_renewal(&self) -> Option<Duration> {
        let cursor = self.cursor().filter(|_| self.renewals_left.load(Ordering::Relaxed) > 0)?;
        Some(cursor.trust_left().saturating_sub(RENEWAL_MARGIN))
    }

    /// The background thread.
    fn serve(&self) {
        std::thread::sleep(GRACE);
        let Some(wakeup) = self.wakeup.wait() else { return };
        lower_thread_priority();
        self.start_watching();

        let mut next_save = Instant::now();
        let mut owes_save = false;
        while !self.is_stopped() {
            let is_wanted = self.is_wanted.swap(false, Ordering::SeqCst);
            owes_save |= is_wanted;
            let saves = owes_save && next_save <= Instant::now();
            if saves {
                save::update(self);
                next_save = Instant::now() + SAVE_INTERVAL;
                owes_save = false;
            }

            if self.until_renewal() == Some(Duration::ZERO) {
                self.renewals_left.fetch_sub(1, Ordering::Relaxed);
                self.refresh(Extent::All);
            } else if is_wanted || saves {
                self.refresh(Extent::Changed);
            }

            let until_save = owes_save.then(|| next_save.saturating_duration_since(Instant::now()));
            let timeout = until_save.into_iter().chain(self.until_renewal()).min();
            wakeup.sleep(self.cursor().and_then(Cursor::events), timeout);
            if let Some(cursor) = self.cursor() {
                cursor.catch_up();
            }
            std::thread::sleep(PAUSE);
        }
    }

    fn refresh(&self, extent: Extent) {
        build::refresh(self, extent);
        let bytes = self.cursor().map(|cursor| cursor.total(|built| built.bytes));
        tracing::debug!(bytes, "refreshed the search index");
    }
}
