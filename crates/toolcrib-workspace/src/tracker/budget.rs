//! How many watches this process may have.
//!
//! The kernel's limit is for all of a user's programs, and an editor needs watches too. So all toolcrib processes together
//! take at most half of it. That half is cut into shares, which a process claims one at a time as it needs them.

use toolcrib_sys::watch::{Claim, Watcher};

const SHARES: usize = 32;
/// One process leaves half of the shares to the others.
const MAX_OWN_SHARES: usize = SHARES / 2;

pub(super) struct Budget {
    /// The processes that use the same name divide the shares among them.
    pool: String,
    watches_per_share: usize,
    shares: Vec<Claim>,
}

impl Default for Budget {
    fn default() -> Self {
        Self::new("toolcrib-watches".to_owned(), Watcher::user_limit())
    }
}

impl Budget {
    pub fn new(pool: String, user_limit: usize) -> Self {
        Self { pool, watches_per_share: user_limit / 2 / SHARES, shares: Vec::new() }
    }

    /// The most watches that this process can ever have.
    pub fn ceiling(&self) -> usize {
        MAX_OWN_SHARES * self.watches_per_share
    }

    /// Whether a process that has `in_use` watches may have one more. It claims another share if that takes one.
    pub fn allows_another(&mut self, in_use: usize) -> bool {
        if in_use >= self.granted() && self.shares.len() < MAX_OWN_SHARES {
            self.shares.extend((0..SHARES).find_map(|number| Claim::take(&self.pool, number)));
        }
        in_use < self.granted()
    }

    fn granted(&self) -> usize {
        self.shares.len() * self.watches_per_share
    }
}
