//! Brings the listings up to date, one directory at a time, reading only the files that may have changed.

use std::collections::{HashMap, HashSet};
use std::ffi::OsStr;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use toolcrib_core::Config;
use toolcrib_core::files::Kind;
use toolcrib_core::text::notebook::is_notebook;
use toolcrib_sys::fs::{self as sys, Stat};

use super::live::Shared;
use super::store::{Place, Store, Stored};
use super::{Entries, Filter, IndexEntry, Listed};
use crate::classifier::{Hidden, Rules, Visibility, WalkFilter};
use crate::jail::Root;
use crate::read;
use crate::stamp::{TICK, settled_stamp, stamp};
use crate::tracker::{Cursor, Reading};

/// Directories past this much are left to be scanned.
pub(super) const MAX_INDEX_BYTES: usize = 1 << 30;
/// A larger file is always scanned.
const MAX_INDEXED_FILE_BYTES: u64 = 32 << 20;
/// A write that is still under way has already set the file's times, so a file that changed this lately is not remembered.
pub(super) const SETTLING: Duration = if cfg!(test) { TICK } else { Duration::from_secs(2) };

/// What the index leaves with the tracker for each directory.
pub(super) struct Built {
    pub listed: Arc<Listed>,
    /// For each unstored entry, the stamp of the file that its filter was made from.
    stamps: Vec<Option<u64>>,
    /// The inodes of the files that have other names too, and so get no filter.
    linked: Vec<u64>,
    /// About how much memory it takes.
    pub bytes: usize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Extent {
    /// The directories in which something has happened.
    Changed,
    /// Every directory, which finds the changes that had no event. Searches go on using the others meanwhile.
    All,
}

/// `None` means that there is nothing to watch with, or that the index has been stopped.
pub(super) fn refresh(shared: &Shared, extent: Extent) -> Option<()> {
    let cursor = shared.cursor()?;
    let bytes_before = cursor.total(|built| built.bytes);
    let mut builder = Builder {
        shared,
        cursor,
        root: shared.jail.main_root().ok()?,
        filter: WalkFilter::new(shared.jail.classifier()),
        store: shared.store(),
        reader: FilterReader::default(),
        bytes: bytes_before,
        met_new_links: false,
    };

    builder.pass(extent)?;
    if builder.met_new_links && bytes_before > 0 {
        // Another name of such a file may have a filter from when it was the only one.
        cursor.distrust_all();
        builder.pass(Extent::Changed)?;
    }
    if extent == Extent::All {
        cursor.renew_trust(Duration::ZERO);
    }
    Some(())
}

struct Builder<'a> {
    shared: &'a Shared,
    cursor: &'a Cursor<Built>,
    root: &'a Root,
    filter: WalkFilter<'a>,
    store: Option<Arc<Store>>,
    reader: FilterReader,
    /// The memory that all the listings take.
    bytes: usize,
    met_new_links: bool,
}

/// A directory that the pass has yet to reach.
struct Pending {
    absolute: PathBuf,
    rules: Rules,
    hidden: Option<Hidden>,
    is_secret: bool,
}

/// Where a file's filter is, if it has one.
enum Filtered {
    Nowhere,
    InStore(Place),
    InMemory(Filter, Option<u64>),
}

/// The filters of a directory's last listing that may still hold, with their files' stamps.
type Reusable<'a> = HashMap<&'a OsStr, (&'a Filter, u64)>;

impl Builder<'_> {
    fn pass(&mut self, extent: Extent) -> Option<()> {
        let rules = self.root.rules_above(&self.root.path);
        let mut pending = vec![Pending { absolute: self.root.path.clone(), rules, hidden: None, is_secret: false }];
        let mut reached = HashSet::new();
        let mut is_whole = true;

        while let Some(directory) = pending.pop() {
            if self.shared.is_stopped() {
                return None;
            }
            let absolute = &directory.absolute;
            let mut built = self.cursor.unchanged(absolute).filter(|built| {
                extent == Extent::Changed && built.listed.is_current(&directory.rules, self.root, absolute)
            });
            if built.is_none() {
                let is_top = *absolute == self.root.path;
                let reading = if is_top { self.cursor.begin_top(absolute) } else { self.cursor.begin(absolute) };
                is_whole &= reading.is_anchored();
                built = self.read_directory(&directory, reading);
            }

            if let Some(built) = built {
                self.queue_subdirectories(&directory, &built.listed, &mut pending);
                reached.insert(directory.absolute);
            }
        }

        // A pass that a moving directory cut short says nothing about what it did not reach.
        if is_whole {
            self.cursor.keep_only(&reached);
        }
        Some(())
    }

    fn queue_subdirectories(&mut self, parent: &Pending, listed: &Listed, pending: &mut Vec<Pending>) {
        let inherited = listed.hidden_within(parent.hidden.as_ref());
        for entry in listed.entries.unstored().iter().filter(|entry| entry.kind == Kind::Directory) {
            let absolute = parent.absolute.join(&entry.name);
            let hidden = match self.visibility(&listed.rules, entry, &absolute, inherited.as_ref()) {
                Visibility::Shown => None,
                Visibility::Tracked(reason) => Some(reason),
                Visibility::Hidden(_) => continue,
            };
            pending.push(Pending { absolute, rules: listed.rules.clone(), hidden, is_secret: !entry.is_readable });
        }
    }

    fn visibility(
        &mut self,
        rules: &Rules,
        entry: &IndexEntry,
        absolute: &Path,
        inherited: Option<&Hidden>,
    ) -> Visibility {
        let is_directory = entry.kind == Kind::Directory;
        let reason = self.filter.reason(absolute, is_directory, entry.matches_rules == Some(true), inherited);
        self.filter.visibility(rules, absolute, is_directory, reason)
    }

    fn read_directory(&mut self, directory: &Pending, mut reading: Reading<Built>) -> Option<Arc<Built>> {
        let earlier = reading.earlier().cloned();
        self.bytes = self.bytes.saturating_sub(earlier.as_ref().map_or(0, |earlier| earlier.bytes));
        let handle = self.root.open_directory(&directory.absolute).ok()?;
        if self.bytes >= MAX_INDEX_BYTES || !reading.is_anchored() {
            return None;
        }
        if !reading.watch(&handle) {
            tracing::warn!(directory = %directory.absolute.display(), "not watched, so each search looks at its files");
            return None;
        }

        let mut listed = Listed::read(&handle, &directory.absolute, Some(&directory.rules)).ok()?;
        listed.must_reread_rules = listed.rule_files.may_change_unseen(&handle);
        let hidden = listed.hidden_within(directory.hidden.as_ref());
        let reusable = earlier.as_deref().map(|earlier| reusable_filters(earlier, &reading)).unwrap_or_default();

        let bytes_before = self.bytes;
        let mut entries = Entries { store: self.store.clone(), ..Entries::default() };
        let mut stored_entries = Vec::new();
        let mut stamps = Vec::new();
        let mut linked = Vec::new();
        for mut entry in std::mem::take(&mut listed.entries.all) {
            let path = directory.absolute.join(&entry.name);
            let is_directory = entry.kind == Kind::Directory;
            entry.matches_rules = Some(listed.rules.hide(&path, is_directory));
            entry.is_readable =
                !directory.is_secret && !self.shared.jail.classifier().is_secret_entry(&path, is_directory);
            self.bytes += size_of::<(IndexEntry, Place)>() + entry.name.len();

            let mut filtered = Filtered::Nowhere;
            if entry.kind == Kind::File
                && entry.is_readable
                && !matches!(self.visibility(&listed.rules, &entry, &path, hidden.as_ref()), Visibility::Hidden(_))
                && let Ok(Some(stat)) = sys::stat(&handle, &entry.name)
            {
                // A write through a file's other name, or to the source of a mounted file, is reported elsewhere.
                if stat.links() > 1 {
                    linked.push(stat.inode());
                } else if !sys::is_mount_point(&handle, &entry.name) {
                    filtered = self.filter_of(&handle, &entry, &stat, reading.was_reported(&entry.name), &reusable);
                }
            }

            match filtered {
                Filtered::InStore(place) => {
                    entries.places.push(place);
                    stored_entries.push(entry);
                }
                Filtered::InMemory(filter, stamp) => {
                    self.bytes += size_of_val(&*filter.0);
                    stamps.push(stamp);
                    entries.all.push(IndexEntry { filter: Some(filter), ..entry });
                }
                Filtered::Nowhere => {
                    stamps.push(None);
                    entries.all.push(entry);
                }
            }
        }
        entries.all.append(&mut stored_entries);
        entries.all.shrink_to_fit();
        listed.entries = entries;

        self.met_new_links |= !linked.is_empty() && earlier.as_ref().is_none_or(|earlier| earlier.linked != linked);
        Some(reading.finish(Built { listed: Arc::new(listed), stamps, linked, bytes: self.bytes - bytes_before }))
    }

    /// Looks for a file's filter in the store, then in the last listing, and only then reads the file.
    fn filter_of(
        &mut self,
        directory: &OwnedFd,
        entry: &IndexEntry,
        stat: &Stat,
        was_reported: bool,
        reusable: &Reusable,
    ) -> Filtered {
        // A walk takes an entry with a stored filter for one that no rule hides.
        let may_be_stored = !was_reported && entry.matches_rules == Some(false) && self.shared.is_on_own_disk(stat);
        match self.store.as_ref().filter(|_| may_be_stored).and_then(|store| store.get(stamp(stat))) {
            Some(Stored::At(place)) => return Filtered::InStore(place),
            Some(Stored::Unfiltered) => return Filtered::Nowhere,
            None => {}
        }
        if let Some((filter, known)) = reusable.get(entry.name.as_os_str())
            && *known == stamp(stat)
        {
            return Filtered::InMemory((*filter).clone(), Some(*known));
        }
        if self.bytes >= MAX_INDEX_BYTES {
            return Filtered::Nowhere;
        }

        let Some(fresh) = self.reader.read(directory.as_fd(), &entry.name, &self.shared.config) else {
            return Filtered::Nowhere;
        };
        if let (Some(store), Some(stamp)) = (&self.store, fresh.stamp) {
            store.verify(stamp, fresh.filter.as_ref());
        }
        fresh.filter.map_or(Filtered::Nowhere, |filter| Filtered::InMemory(filter, fresh.stamp))
    }
}

fn reusable_filters<'a>(earlier: &'a Built, reading: &Reading<Built>) -> Reusable<'a> {
    let entries = earlier.listed.entries.unstored().iter().zip(&earlier.stamps);
    entries
        .filter(|(entry, _)| !reading.was_reported(&entry.name))
        .filter_map(|(entry, stamp)| Some((entry.name.as_os_str(), (entry.filter.as_ref()?, (*stamp)?))))
        .collect()
}

/// Makes filters from files, with buffers that it keeps.
#[derive(Default)]
pub(super) struct FilterReader {
    text: Vec<u8>,
    scratch: Vec<u64>,
}

pub(super) struct FreshFilter {
    /// `None` for a file that can have none.
    pub filter: Option<Filter>,
    /// `None` for a file that changed too lately to be remembered.
    pub stamp: Option<u64>,
}

impl FilterReader {
    /// `None` if the file cannot be read.
    pub fn read(&mut self, directory: BorrowedFd, name: &OsStr, config: &Config) -> Option<FreshFilter> {
        let (file, stat) = sys::open_file(directory, name).ok()?;
        let stamp = settled_stamp(&stat, SETTLING);
        let limit = MAX_INDEXED_FILE_BYTES.min(config.max_file_bytes.bytes());

        // A notebook is searched as its cells, whose text its bytes do not hold as it is.
        if stat.size() >= limit || is_notebook(&name.to_string_lossy()) {
            return Some(FreshFilter { filter: None, stamp });
        }
        read::read_into(&mut self.text, &file, &stat, 0, limit).ok()?;
        Some(FreshFilter { filter: Filter::of(&self.text, &mut self.scratch), stamp })
    }
}
