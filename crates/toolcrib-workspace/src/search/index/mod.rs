//! The search index. It only ever spares a walk work: whatever it lacks is scanned as if there were no index.
//!
//! Each file gets a *filter* (`grams`), a small set of bits from which a [`Query`] (`query`) can tell that the file
//! cannot match a pattern. Filters are kept in two places:
//!
//! - On disk (`store`, written by `save`), where a file's stamp leads to its filter. A new process can use these at
//!   once, for one `stat` a file.
//! - In a running server, in each directory's *listing* (`listing`, made by `build`). A listing is used until the tracker
//!   reports a change in its directory, so a search makes no system call for a file that is ruled out.
//!
//! One background thread (`live`) keeps both up to date. The first search of a large tree starts it.

mod build;
mod grams;
mod listing;
mod live;
mod query;
mod save;
mod sieve;
mod store;

#[cfg(test)]
mod tests;

use grams::Filter;
pub use listing::{Entries, IndexEntry, Listed, Verdict};
pub use live::{Index, Saved};
pub use query::Query;
pub use sieve::Sieve;

/// Whether the index would let `search` look at a file that holds `bytes`.
#[cfg(fuzzing)]
pub fn index_admits(search: &toolcrib_core::files::Search, bytes: &[u8]) -> bool {
    Filter::of(bytes, &mut Vec::new()).is_none_or(|filter| Query::of(search).is_none_or(|query| query.admits(&filter)))
}
