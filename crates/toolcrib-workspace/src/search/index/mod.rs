//! The search index: a filter for each file, kept on disk, and in a running server each directory's listing.
//!
//! It only ever spares a walk work. A listing is used until one of the kernel's events touches its directory. Without
//! one, a file's stamp leads to its filter. Whatever the index lacks is scanned as if there were no index.

mod build;
mod grams;
mod live;
mod query;
mod save;
mod sieve;
mod store;
#[cfg(test)]
#[cfg(target_os = "linux")]
mod tests;

use std::ffi::OsString;
use std::os::fd::OwnedFd;
use std::path::Path;
use std::sync::Arc;

use toolcrib_core::files::Kind;

use grams::Filter;
pub use live::{Index, Saved};
pub use query::Query;
pub use sieve::Sieve;
use store::{Place, Store};

use crate::classifier::Rules;

/// Whether the index would let `search` look at a file that holds `bytes`.
#[cfg(fuzzing)]
pub fn index_admits(search: &toolcrib_core::files::Search, bytes: &[u8]) -> bool {
    Filter::of(bytes, &mut Vec::new()).is_none_or(|filter| Query::of(search).is_none_or(|query| query.admits(&filter)))
}

/// A directory entry, with what the index knows of it.
pub struct Known {
    pub name: OsString,
    pub kind: Kind,
    /// Whether ignore files hide it. `None` if that has not been worked out.
    pub ignored: Option<bool>,
    /// It is known not to be denied, under its own path.
    pub is_allowed: bool,
    /// Only if it has none in the store.
    pub filter: Option<Filter>,
}

impl Known {
    pub fn bare((name, kind): (OsString, Kind)) -> Self {
        Self { name, kind, ignored: None, is_allowed: false, filter: None }
    }
}

/// A directory's entries. The files with a stored filter come last, and a search need not touch those that it rules out.
#[derive(Default)]
pub struct Entries {
    pub all: Vec<Known>,
    places: Vec<Place>,
    store: Option<Arc<Store>>,
}

impl Entries {
    pub fn bare(listed: Vec<(OsString, Kind)>) -> Self {
        Self { all: listed.into_iter().map(Known::bare).collect(), ..Self::default() }
    }

    /// Those with no stored filter.
    pub fn unstored(&self) -> &[Known] {
        &self.all[..self.all.len() - self.places.len()]
    }

    /// Whether the entry's filter admits `query`, if it has one.
    pub fn admits(&self, at: usize, query: &Query, sieve: &mut Sieve) -> Option<bool> {
        match at.checked_sub(self.unstored().len()) {
            Some(stored) => Some(sieve.admits(self.store.as_ref()?, self.places[stored], query)),
            None => Some(query.admits(self.all[at].filter.as_ref()?)),
        }
    }
}

/// A directory as the index has it.
#[derive(Clone)]
pub struct Listed {
    /// The fingerprint of the ignore rules from above, for which alone the listing holds.
    pub inherited: u64,
    pub rules: Option<Arc<Rules>>,
    /// Some of its own rules come from files whose changes no event reports, so each walk must read them again.
    pub reread_rules: bool,
    pub entries: Arc<Entries>,
}

impl Listed {
    /// Whether the listing was made under the ignore rules that apply now.
    pub fn holds(
        &self,
        inherited: &Option<Arc<Rules>>,
        absolute: &Path,
        open: impl FnOnce() -> Option<OwnedFd>,
    ) -> bool {
        let own_rules = |handle| Rules::fingerprint_within(inherited, &handle, absolute, &self.entries.all);
        self.inherited == Rules::fingerprint(inherited)
            && (!self.reread_rules || open().map(own_rules) == Some(Rules::fingerprint(&self.rules)))
    }
}
