//! The search index: each directory's listing, and a filter for each of its files, kept true by the kernel's events.
//!
//! It only ever spares a walk work. Events are drained before each walk, a directory that one touches is no longer
//! used, and whatever the index lacks is listed and scanned as if there were no index.

#[cfg(target_os = "linux")]
mod build;
#[cfg_attr(not(target_os = "linux"), allow(dead_code))]
mod grams;
#[cfg(target_os = "linux")]
mod live;
mod query;
#[cfg(test)]
#[cfg(target_os = "linux")]
mod tests;

use std::ffi::OsString;
use std::os::fd::OwnedFd;
use std::path::Path;
use std::sync::Arc;

use toolcrib_core::files::Kind;

pub(super) use grams::Filter;
#[cfg(target_os = "linux")]
pub(super) use live::Index;
pub(super) use query::Query;

use super::walk::Rules;

/// Whether the index would let `search` look at a file that holds `bytes`.
#[cfg(fuzzing)]
pub fn index_admits(search: &toolcrib_core::files::Search, bytes: &[u8]) -> bool {
    Filter::of(bytes, &mut Vec::new()).is_none_or(|filter| Query::of(search).is_none_or(|query| query.admits(&filter)))
}

/// A directory entry, with what the index knows of it.
pub(super) struct Known {
    pub name: OsString,
    pub kind: Kind,
    /// Whether ignore files hide it. `None` if that has not been worked out.
    pub ignored: Option<bool>,
    pub filter: Option<Filter>,
}

impl Known {
    pub fn bare((name, kind): (OsString, Kind)) -> Self {
        Self { name, kind, ignored: None, filter: None }
    }
}

/// A directory as the index has it.
pub(super) struct Listed {
    /// The fingerprint of the ignore rules from above, for which alone the listing holds.
    pub inherited: u64,
    pub rules: Option<Arc<Rules>>,
    /// Some of its own rules come from files whose changes no event reports, so each walk must read them again.
    pub reread_rules: bool,
    pub entries: Arc<Vec<Known>>,
}

impl Listed {
    /// Whether the listing was made under the ignore rules that apply now.
    pub fn holds(
        &self,
        inherited: &Option<Arc<Rules>>,
        absolute: &Path,
        open: impl FnOnce() -> Option<OwnedFd>,
    ) -> bool {
        let own_rules = |handle| Rules::fingerprint_within(inherited, &handle, absolute, &self.entries);
        self.inherited == Rules::fingerprint(inherited)
            && (!self.reread_rules || open().map(own_rules) == Some(Rules::fingerprint(&self.rules)))
    }
}

/// Without a watcher there is no index.
#[cfg(not(target_os = "linux"))]
pub(super) struct Index;

#[cfg(not(target_os = "linux"))]
impl Index {
    pub fn new(_: &Arc<super::Jail>, _: &Arc<toolcrib_core::Config>) -> Self {
        Self
    }

    pub fn catch_up(&self) -> bool {
        false
    }

    pub fn listed(&self, _: &Path) -> Option<Arc<Listed>> {
        None
    }

    pub fn saw_unindexed(&self, _: usize) {}
}
