//! Which files git tracks, without reading an index more often than it changes.

use std::collections::HashMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use toolcrib_sys::fs as sys;

use super::Classifier;
use super::names::relative_to;
use crate::git::{Layout, Tracked};
use crate::stamp::{TICK, settled_stamp};

/// When more repositories than this have been met, the cache starts afresh.
const MAX_CACHED_INDEXES: usize = 256;

/// Threads that need the same index at once wait for one reading of it.
type SharedIndex = Arc<OnceLock<Arc<Tracked>>>;

/// The indexes that a classifier has read, by their files' paths.
#[derive(Default)]
pub(super) struct IndexCache(Mutex<HashMap<PathBuf, CachedIndex>>);

struct CachedIndex {
    stamp: u64,
    index: SharedIndex,
}

impl IndexCache {
    pub fn current(&self, layout: &Layout) -> Arc<Tracked> {
        let file = layout.index_file();
        let stamp = sys::stat_path(&file).ok().and_then(|stat| settled_stamp(&stat, TICK));
        let index = stamp.map(|stamp| self.slot(file, stamp)).unwrap_or_default();
        index.get_or_init(|| Arc::new(Tracked::of(layout))).clone()
    }

    fn slot(&self, file: PathBuf, stamp: u64) -> SharedIndex {
        let mut cached = self.0.lock();
        if let Some(known) = cached.get(&file).filter(|known| known.stamp == stamp) {
            return known.index.clone();
        }

        if cached.len() >= MAX_CACHED_INDEXES {
            cached.clear();
        }
        let index = SharedIndex::default();
        cached.insert(file, CachedIndex { stamp, index: index.clone() });
        index
    }
}

/// The tracked files of each repository, by its top, as they were when it was first asked about.
#[derive(Default)]
pub(super) struct TrackedFiles(HashMap<OsString, Option<Arc<Tracked>>>);

impl TrackedFiles {
    /// Whether the repository at `top` tracks this file or submodule, or anything in this directory.
    pub fn tracks(&mut self, classifier: &Classifier, top: &Path, absolute: &Path, is_directory: bool) -> bool {
        if !self.0.contains_key(top.as_os_str()) {
            self.0.insert(top.into(), classifier.tracked(top));
        }

        let (Some(tracked), Some(relative)) = (&self.0[top.as_os_str()], relative_to(top, absolute)) else {
            return false;
        };
        tracked.contains(relative) || (is_directory && tracked.holds_any_beneath(relative))
    }
}
