//! The index's life: started by a big search, rebuilt where searches find it wanting, stopped with its toolbox.

use std::io::{PipeReader, PipeWriter};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicU8, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec};
use toolcrib_core::Config;
use toolcrib_sys::fs as sys;
use toolcrib_sys::fs::Stat;

use super::build::Built;
use super::store::{Place, Store};
use super::{Listed, Query, Sieve};
use crate::jail::Jail;
use crate::tracker::stamp::stamp;
use crate::tracker::watcher::Watcher;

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

pub struct Index(pub Arc<Shared>);

pub struct Shared {
    pub jail: Arc<Jail>,
    pub config: Arc<Config>,
    /// Set once the thread has been started, to the descriptor that wakes it.
    waker: OnceLock<Option<PipeWriter>>,
    /// Where the filters are kept, if they are.
    pub path: Option<PathBuf>,
    store: OnceLock<parking_lot::Mutex<Option<Arc<Store>>>>,
    pub watcher: OnceLock<Mutex<Watcher<Built>>>,
    wanted: AtomicBool,
    renewals_left: AtomicU8,
    pub stopped: AtomicBool,
}

impl Index {
    pub fn new(jail: &Arc<Jail>, config: &Arc<Config>, path: Option<PathBuf>) -> Self {
        let (waker, store, watcher, wanted, renewals_left, stopped) = Default::default();
        let path = path.filter(|_| jail.main_root().is_ok_and(|root| sys::is_local(&root.directory)));
        Self(Arc::new(Shared {
            jail: jail.clone(),
            config: config.clone(),
            waker,
            path,
            store,
            watcher,
            wanted,
            renewals_left,
            stopped,
        }))
    }

    /// For a walk to look files up in, where no watcher vouches for their directory.
    pub fn saved(&self) -> Option<Saved<'_>> {
        Some(Saved(&self.0, self.0.store()?))
    }

    /// Takes in every change that has finished. False means that there is no index to use.
    pub fn catch_up(&self) -> bool {
        self.0.renewals_left.store(IDLE_RENEWALS, Ordering::Relaxed);
        self.0.watcher().map(|mut watcher| watcher.catch_up()).is_some()
    }

    pub fn listed(&self, absolute: &Path) -> Option<Listed> {
        Some(self.0.watcher()?.built(absolute)?.listed.clone())
    }

    /// Whether the kernel has reported a write in the directory, which the files' times may not show.
    pub fn has_news(&self, absolute: &Path) -> bool {
        self.0.watcher().is_some_and(|watcher| watcher.has_news(absolute))
    }

    /// Reports how many entries a walk had to list for itself.
    pub fn saw_unindexed(&self, entries: usize) {
        let started = self.0.waker.get().is_some();
        let is_wanting = if started { entries > 0 || self.0.has_damage() } else { entries >= LARGE_TREE_ENTRIES };
        if self.0.config.search_index && is_wanting {
            self.0.wanted.store(true, Ordering::SeqCst);
            self.0.waker.get_or_init(|| {
                let shared = self.0.clone();
                let (woken, waker) = std::io::pipe().ok()?;
                rustix::io::ioctl_fionbio(&woken, true).and_then(|()| rustix::io::ioctl_fionbio(&waker, true)).ok()?;
                std::thread::Builder::new().name("index".into()).spawn(move || shared.serve(&woken)).ok().map(|_| waker)
            });
            self.0.wake();
        }
    }
}

pub struct Saved<'a>(&'a Shared, Arc<Store>);

impl Saved<'_> {
    /// Where the filter is, of a file that is as it was when that was made.
    pub fn place(&self, stat: &Stat) -> Option<Place> {
        self.1.get(stamp(stat)).flatten().filter(|_| self.0.is_on_own_disk(stat))
    }

    /// Whether a file of this standing was neither ignored nor denied when the store was written.
    pub fn has_passed(&self, standing: u64) -> bool {
        self.1.get(standing).is_some()
    }

    /// `Some` if the file cannot match, with whether that is because it is binary.
    pub fn rules_out(&self, stat: &Stat, query: &Query, sieve: &mut Sieve) -> Option<bool> {
        let place = self.place(stat)?;
        (!sieve.admits(&self.1, place, query)).then(|| place.rows() == 0)
    }
}

impl Drop for Index {
    fn drop(&mut self) {
        self.0.stopped.store(true, Ordering::SeqCst);
        self.0.wake();
    }
}

impl Shared {
    /// A watcher whose holder panicked may be half updated, so it is never used again.
    pub fn watcher(&self) -> Option<MutexGuard<'_, Watcher<Built>>> {
        self.watcher.get()?.lock().ok()
    }

    /// The times of a file on another disk may not be reliable.
    pub fn is_on_own_disk(&self, stat: &Stat) -> bool {
        self.jail.main_root().is_ok_and(|root| root.stat.device() == stat.device())
    }

    pub fn store(&self) -> Option<Arc<Store>> {
        let path = self.path.as_deref()?;
        self.store.get_or_init(|| Store::open(path).into()).lock().clone().filter(|store| store.is_whole())
    }

    fn has_damage(&self) -> bool {
        self.store
            .get()
            .is_some_and(|store| store.lock().as_ref().is_some_and(|it| it.is_damaged.load(Ordering::Relaxed)))
    }

    /// Takes up the store that is on disk now.
    pub fn reopen(&self) -> Option<Arc<Store>> {
        let path = self.path.as_deref()?;
        if !self.store().is_some_and(|store| store.is_at(path)) {
            *self.store.get()?.lock() = Store::open(path);
            // The listings hold on to the old one.
            self.watcher().iter_mut().for_each(|watcher| watcher.distrust_all());
        }
        self.store()
    }

    pub fn wake(&self) {
        if let Some(Some(waker)) = self.waker.get() {
            let _ = rustix::io::write(waker, &[0]);
        }
    }

    fn until_renewal(&self) -> Option<Duration> {
        let watcher = self.watcher().filter(|_| self.renewals_left.load(Ordering::Relaxed) > 0)?;
        Some(watcher.trust_left().saturating_sub(RENEWAL_MARGIN))
    }

    fn serve(&self, woken: &PipeReader) {
        std::thread::sleep(GRACE);
        // Elsewhere this would lower the whole process.
        #[cfg(target_os = "linux")]
        let _ = rustix::process::nice(19);
        let watcher =
            Watcher::new().inspect_err(|error| tracing::warn!(%error, "each search looks at every file's times"));
        let events = watcher.ok().and_then(|watcher| {
            let events = watcher.events.try_clone().ok()?;
            self.watcher.get_or_init(|| Mutex::new(watcher));
            Some(events)
        });
        let (mut next_save, mut owes_save) = (Instant::now(), false);
        while !self.stopped.load(Ordering::SeqCst) {
            let wanted = self.wanted.swap(false, Ordering::SeqCst);
            owes_save |= wanted;
            let saves = owes_save && next_save <= Instant::now();
            if saves {
                super::save::update(self);
                (next_save, owes_save) = (Instant::now() + SAVE_INTERVAL, false);
            }
            let renews = self.until_renewal() == Some(Duration::ZERO);
            self.renewals_left.fetch_sub(renews.into(), Ordering::Relaxed);
            if wanted || saves || renews {
                super::build::refresh(self, renews);
                let bytes = self.watcher().map(|watcher| watcher.bytes(|built| built.bytes));
                tracing::debug!(bytes, "refreshed the search index");
            }
            let mut awaited = vec![PollFd::new(woken, PollFlags::IN)];
            awaited.extend(events.iter().map(|events| PollFd::new(events, PollFlags::IN)));
            let until_save = owes_save.then(|| next_save.saturating_duration_since(Instant::now()));
            let timeout = until_save.into_iter().chain(self.until_renewal()).min();
            let _ = rustix::event::poll(&mut awaited, timeout.and_then(|it| Timespec::try_from(it).ok()).as_ref());
            let _ = rustix::io::read(woken, &mut [0; 4096]);
            // A watcher that was poisoned would leave its events unread, and this loop spinning.
            if events.is_some() && self.watcher().map(|mut watcher| watcher.drain()).is_none() {
                return;
            }
            std::thread::sleep(PAUSE);
        }
    }
}
