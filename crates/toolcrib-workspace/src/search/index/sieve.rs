//! Puts a query to stored filters a block at a time, which is far kinder to the processor's cache than file by file.
//!
//! The first file that a walk meets in a block has the whole block sifted. The other files then find their answers here.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;

use super::store::{MAX_LINES, Place, Sifted, Store};
use super::{Query, Verdict};

/// A walk meets files in much the order in which they were stored, so few blocks are in use at once.
const RECENT_BLOCKS: usize = 251;

/// One thread's answers to one query. Its clones, for the other threads, share the work.
#[derive(Clone, Default)]
pub struct Sieve {
    /// The store that `recent` is about.
    store: Option<Arc<Store>>,
    /// A cache that needs no lock. Each block has one slot that it can be in.
    recent: Vec<Block>,
    shared: Arc<OnceLock<SharedBlocks>>,
}

#[derive(Clone, Copy)]
struct Block {
    /// Where it starts in the store. No block starts at zero, which marks an empty slot.
    start: usize,
    admitted: Sifted,
}

/// The blocks that any thread has sifted, in the first store that any of them met.
struct SharedBlocks {
    store: Arc<Store>,
    by_start: Mutex<HashMap<usize, Sifted>>,
}

impl Sieve {
    pub(super) fn verdict(&mut self, store: &Arc<Store>, place: Place, query: &Query) -> Verdict {
        // A binary file's filter is empty and takes no room, so its block starts where the next one does.
        if place.rows() == 0 {
            return Verdict::Binary;
        }
        if !self.store.as_ref().is_some_and(|known| Arc::ptr_eq(known, store)) {
            if !store.is_whole() {
                return Verdict::MayMatch;
            }
            self.store = Some(store.clone());
            self.recent = vec![Block { start: 0, admitted: [0; MAX_LINES] }; RECENT_BLOCKS];
        }

        let slot = place.block() % RECENT_BLOCKS;
        if self.recent[slot].start != place.block() {
            self.recent[slot] = Block { start: place.block(), admitted: self.sift_once(store, place, query) };
        }
        let (line, within) = place.column();
        let is_admitted = self.recent[slot].admitted.get(line).is_none_or(|files| files >> within & 1 == 1);
        if is_admitted { Verdict::MayMatch } else { Verdict::NoMatch }
    }

    fn sift_once(&self, store: &Arc<Store>, place: Place, query: &Query) -> Sifted {
        let shared = self.shared.get_or_init(|| SharedBlocks { store: store.clone(), by_start: Mutex::default() });
        if !Arc::ptr_eq(&shared.store, store) {
            return store.sift(place, query);
        }
        if let Some(known) = shared.by_start.lock().get(&place.block()) {
            return *known;
        }

        let admitted = store.sift(place, query);
        shared.by_start.lock().insert(place.block(), admitted);
        admitted
    }
}
