//! A directory's entries and ignore rules, with whatever the index has worked out about each entry.

use std::ffi::OsString;
use std::io;
use std::os::fd::OwnedFd;
use std::path::Path;
use std::sync::Arc;

use toolcrib_core::files::Kind;
use toolcrib_sys::fs as sys;

use super::store::{Place, Store};
use super::{Filter, Query, Sieve};
use crate::classifier::{Hidden, RuleFiles, Rules};
use crate::jail::Root;

/// What the index says of one file, for one query.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// It has no filter for the file.
    Unknown,
    MayMatch,
    NoMatch,
    Binary,
}

pub struct IndexEntry {
    pub name: OsString,
    pub kind: Kind,
    /// Whether an ignore file's rule hides it. `None` if that has not been worked out.
    pub matches_rules: Option<bool>,
    /// It is known not to be secret under its own path.
    pub is_readable: bool,
    /// Only if it has none in the store.
    pub(super) filter: Option<Filter>,
}

/// A directory's entries. The files with a stored filter come last, and a search need not touch those that it rules out.
#[derive(Default)]
pub struct Entries {
    pub all: Vec<IndexEntry>,
    /// Where the filters of the last entries are. No rule hides those entries.
    pub(super) places: Vec<Place>,
    pub(super) store: Option<Arc<Store>>,
}

impl Entries {
    /// Those with no stored filter, which include all the directories and links.
    pub fn unstored(&self) -> &[IndexEntry] {
        &self.all[..self.all.len() - self.places.len()]
    }

    pub fn is_known_to_match_no_rule(&self, position: usize) -> bool {
        self.unstored().get(position).is_none_or(|entry| entry.matches_rules == Some(false))
    }

    pub fn verdict(&self, position: usize, query: &Query, sieve: &mut Sieve) -> Verdict {
        if let Some(stored) = position.checked_sub(self.unstored().len()) {
            return self
                .store
                .as_ref()
                .map_or(Verdict::Unknown, |store| sieve.verdict(store, self.places[stored], query));
        }
        match &self.all[position].filter {
            None => Verdict::Unknown,
            Some(filter) if filter.is_binary() => Verdict::Binary,
            Some(filter) if query.admits(filter) => Verdict::MayMatch,
            Some(_) => Verdict::NoMatch,
        }
    }
}

/// One directory.
#[derive(Default)]
pub struct Listed {
    pub entries: Entries,
    pub rules: Rules,
    pub(super) rule_files: RuleFiles,
    /// The fingerprint of the rules from above. The listing holds only under those.
    inherited: u64,
    /// Some of its own rules come from files whose changes no event reports, so each walk must read them again.
    pub(super) must_reread_rules: bool,
}

impl Listed {
    /// Lists a directory, and works out nothing about its entries. Without `inherited`, no ignore file is read.
    pub fn read(handle: &OwnedFd, absolute: &Path, inherited: Option<&Rules>) -> io::Result<Self> {
        let bare = |(name, kind)| IndexEntry { name, kind, matches_rules: None, is_readable: false, filter: None };
        let entries = Entries { all: sys::list(handle)?.into_iter().map(bare).collect(), ..Entries::default() };
        let Some(inherited) = inherited else { return Ok(Self { entries, ..Self::default() }) };

        let rule_files = RuleFiles::among(entries.all.iter().map(|entry| entry.name.as_os_str()));
        let rules = inherited.within(handle, absolute, rule_files);
        Ok(Self { entries, rules, rule_files, inherited: inherited.fingerprint(), must_reread_rules: false })
    }

    /// Whether the listing was made under the ignore rules that apply now.
    pub fn is_current(&self, inherited: &Rules, root: &Root, absolute: &Path) -> bool {
        let has_same_rules =
            |handle| inherited.fingerprint_within(&handle, absolute, self.rule_files) == self.rules.fingerprint();
        self.inherited == inherited.fingerprint()
            && (!self.must_reread_rules || root.open_directory(absolute).is_ok_and(has_same_rules))
    }

    /// Why this directory's untracked entries are hidden, given why it is. A submodule goes by its own rules alone.
    pub fn hidden_within(&self, inherited: Option<&Hidden>) -> Option<Hidden> {
        inherited.filter(|_| !self.rule_files.is_repository()).cloned()
    }
}
