//! The index's life: started by a big search, rebuilt where searches find it wanting, stopped with its toolbox.

use std::os::fd::OwnedFd;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock};
use std::time::Duration;

use rustix::event::{EventfdFlags, PollFd, PollFlags};
use toolcrib_core::Config;

use super::Listed;
use super::build::Built;
use crate::files::Jail;
use crate::files::watcher::Watcher;

/// A walk that meets this many entries shows that the tree is worth an index.
const LARGE_TREE_ENTRIES: usize = 2000;
/// A process that ends sooner than this after its search, as a one-shot call does, never builds anything.
const GRACE: Duration = Duration::from_millis(300);
/// Lets events gather, so that a busy tree does not wake the thread for each.
const PAUSE: Duration = Duration::from_millis(20);

pub(in crate::files) struct Index(pub(super) Arc<Shared>);

pub(super) struct Shared {
    pub jail: Arc<Jail>,
    pub config: Arc<Config>,
    /// Set once the thread has been started, to the descriptor that wakes it.
    waker: OnceLock<Option<OwnedFd>>,
    pub watcher: OnceLock<Mutex<Watcher<Built>>>,
    wanted: AtomicBool,
    pub stopped: AtomicBool,
}

impl Index {
    pub fn new(jail: &Arc<Jail>, config: &Arc<Config>) -> Self {
        let (waker, watcher, wanted, stopped) = Default::default();
        Self(Arc::new(Shared { jail: jail.clone(), config: config.clone(), waker, watcher, wanted, stopped }))
    }

    /// Takes in every change that has finished. False means that there is no index to use.
    pub fn catch_up(&self) -> bool {
        self.0.watcher().map(|mut watcher| watcher.catch_up()).is_some()
    }

    pub fn listed(&self, absolute: &Path) -> Option<Arc<Listed>> {
        Some(self.0.watcher()?.built(absolute)?.listed.clone())
    }

    /// Reports how many entries a walk had to list for itself.
    pub fn saw_unindexed(&self, entries: usize) {
        let started = self.0.waker.get().is_some();
        if self.0.config.search_index && entries >= if started { 1 } else { LARGE_TREE_ENTRIES } {
            self.0.wanted.store(true, Ordering::SeqCst);
            self.0.waker.get_or_init(|| {
                let shared = self.0.clone();
                let waker = rustix::event::eventfd(0, EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK).ok()?;
                std::thread::Builder::new().name("index".into()).spawn(move || shared.serve()).ok().map(|_| waker)
            });
            self.0.wake();
        }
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

    fn wake(&self) {
        if let Some(Some(waker)) = self.waker.get() {
            let _ = rustix::io::write(waker, &1u64.to_ne_bytes());
        }
    }

    fn serve(&self) -> Option<()> {
        std::thread::sleep(GRACE);
        // On Linux this lowers only the calling thread.
        let _ = rustix::process::nice(19);
        let (waker, watcher) = (
            self.waker.wait().as_ref()?,
            Watcher::new()
                .inspect_err(|error| tracing::warn!(%error, "no search index: files cannot be watched"))
                .ok()?,
        );
        let events = watcher.events.try_clone().ok()?;
        self.watcher.get_or_init(|| Mutex::new(watcher));
        while !self.stopped.load(Ordering::SeqCst) {
            if self.wanted.swap(false, Ordering::SeqCst) {
                super::build::refresh(self);
                tracing::debug!(bytes = self.watcher()?.bytes(|built| built.bytes), "refreshed the search index");
            }
            let _ = rustix::event::poll(
                &mut [PollFd::new(waker, PollFlags::IN), PollFd::new(&events, PollFlags::IN)],
                None,
            );
            let _ = rustix::io::read(waker, &mut [0; 8]);
            self.watcher()?.drain();
            std::thread::sleep(PAUSE);
        }
        Some(())
    }
}
