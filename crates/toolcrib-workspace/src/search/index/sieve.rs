//! Puts a query to stored filters a block at a time, which is far kinder to the processor's cache than file by file.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;

use super::Query;
use super::store::{MAX_LINES, Place, Store};

/// A walk meets files in much the order in which they were stored, so few blocks are in use at once.
const REMEMBERED: usize = 251;

type Sifted = HashMap<usize, [u8; MAX_LINES]>;

/// One thread's answers to one query. Its clones, for the other threads, share the work.
#[derive(Clone, Default)]
pub struct Sieve {
    store: Option<Arc<Store>>,
    /// Where a block starts, which is never at zero, and what [`Store::sift`] made of it.
    blocks: Vec<(usize, [u8; MAX_LINES])>,
    /// The same from all threads, for the first store that any of them met.
    shared: Arc<OnceLock<(Arc<Store>, Mutex<Sifted>)>>,
}

impl Sieve {
    pub fn admits(&mut self, store: &Arc<Store>, place: Place, query: &Query) -> bool {
        // An empty filter takes no room, so its block starts where the next one does.
        if place.rows() == 0 {
            return false;
        }
        if !self.store.as_ref().is_some_and(|known| Arc::ptr_eq(known, store)) {
            if !store.is_whole() {
                return true;
            }
            (self.store, self.blocks) = (Some(store.clone()), vec![(0, [0; MAX_LINES]); REMEMBERED]);
        }
        let (block, admitted) = &mut self.blocks[place.block() % REMEMBERED];
        if *block != place.block() {
            let (first, sifted) = self.shared.get_or_init(|| (store.clone(), Mutex::default()));
            let sifted = Arc::ptr_eq(first, store).then_some(sifted);
            let known = sifted.and_then(|sifted| sifted.lock().get(&place.block()).copied());
            (*block, *admitted) = (place.block(), known.unwrap_or_else(|| store.sift(place, query)));
            if let Some(sifted) = sifted {
                sifted.lock().insert(*block, *admitted);
            }
        }
        let (line, within) = place.column();
        admitted.get(line).is_none_or(|files| files >> within & 1 == 1)
    }
}
