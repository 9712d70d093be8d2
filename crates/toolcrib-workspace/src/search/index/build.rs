//! Brings the index up to date, one directory at a time, reading only the files that may have changed.

use std::collections::{HashMap, HashSet};
use std::ffi::{OsStr, OsString};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use toolcrib_core::Config;
use toolcrib_core::files::Kind;
use toolcrib_sys::fs as sys;
use toolcrib_sys::fs::Stat;

use super::live::Shared;
use super::store::{Place, Store};
use super::{Entries, Filter, Known, Listed};
use crate::classifier::Rules;
use crate::jail::Root;
use crate::read;
use crate::tracker::stamp::{settled_stamp, stamp};

/// Directories past this much are left to be scanned.
pub const MAX_INDEX_BYTES: usize = 1 << 30;
/// A larger file is always scanned.
const MAX_INDEXED_FILE_BYTES: u64 = 32 << 20;
/// A write that is still under way has already set the file's times, so a file that changed this lately is not remembered.
pub const SETTLING: Duration = if cfg!(test) { crate::tracker::stamp::TICK } else { Duration::from_secs(2) };

pub struct Built {
    pub listed: Listed,
    /// For each entry with a filter of its own, what shows that the file is the one that was read.
    stamps: Vec<Option<u64>>,
    /// The files that have other names too, and so get no filter.
    linked: Vec<u64>,
    pub bytes: usize,
}

/// To `renew` is to check the directories that no event has touched too. Searches go on using the others meanwhile.
pub fn refresh(shared: &Shared, renew: bool) -> Option<()> {
    let root = shared.jail.main_root().ok()?;
    let used = shared.watcher()?.bytes(|built| built.bytes);
    let mut builder =
        Builder { shared, root, used, met_new_links: false, reader: Reader::default(), store: shared.store() };
    builder.pass(renew)?;
    if builder.met_new_links && used > 0 {
        // Another name of such a file may have a filter from when it was the only one.
        shared.watcher()?.distrust_all();
        builder.pass(false)?;
    }
    if renew {
        shared.watcher()?.renew_trust(Instant::now());
    }
    Some(())
}

struct Builder<'a> {
    shared: &'a Shared,
    root: &'a Root,
    used: usize,
    met_new_links: bool,
    reader: Reader,
    store: Option<Arc<Store>>,
}

impl Builder<'_> {
    fn pass(&mut self, renew: bool) -> Option<()> {
        let (mut reached, mut whole) = (HashSet::new(), true);
        let mut pending = vec![(self.root.path.clone(), Rules::above(self.root, &self.root.path), false)];
        while let Some((absolute, inherited, denied)) = pending.pop() {
            if self.shared.stopped.load(Ordering::Relaxed) {
                return None;
            }
            let current = self.shared.watcher()?.built(&absolute).filter(|_| !renew).cloned();
            let current = current.filter(|built| built.listed.holds(&inherited, &absolute, || self.open(&absolute)));
            let built = match current {
                Some(built) => Some(built),
                None => {
                    let begun = self.shared.watcher()?.begin(&absolute, absolute == self.root.path);
                    whole &= begun.is_some();
                    let Some((earlier, changed)) = begun else { continue };
                    let built =
                        self.directory(&absolute, inherited, denied, earlier.as_deref(), &changed).map(Arc::new);
                    self.shared.watcher()?.finish(&absolute, built.clone());
                    built
                }
            };
            let Some(built) = built else { continue };
            let skipped = |name: &OsStr| self.shared.config.ignored_dirs.iter().any(|ignored| name == ignored.as_str());
            for entry in built.listed.entries.unstored() {
                if entry.kind == Kind::Directory && entry.ignored == Some(false) && !skipped(&entry.name) {
                    pending.push((absolute.join(&entry.name), built.listed.rules.clone(), !entry.is_allowed));
                }
            }
            reached.insert(absolute);
        }
        if whole {
            self.shared.watcher()?.keep_only(&reached);
        }
        Some(())
    }

    fn open(&self, absolute: &Path) -> Option<OwnedFd> {
        sys::open_directory(&self.root.directory, absolute.strip_prefix(&self.root.path).ok()?).ok()
    }

    fn directory(
        &mut self,
        absolute: &Path,
        inherited: Option<Arc<Rules>>,
        denied: bool,
        earlier: Option<&Built>,
        changed: &HashSet<OsString>,
    ) -> Option<Built> {
        self.used = self.used.saturating_sub(earlier.map_or(0, |earlier| earlier.bytes));
        let handle = self.open(absolute).filter(|handle| {
            self.used < MAX_INDEX_BYTES
                && self.shared.watcher().is_some_and(|mut watcher| watcher.watch(absolute, handle))
        })?;
        let listed = Entries::bare(sys::list(&handle).ok()?).all;
        let fingerprint = Rules::fingerprint(&inherited);
        let rules = Rules::within(inherited, &handle, absolute, &listed);
        let reusable = earlier.into_iter().flat_map(|built| built.listed.entries.all.iter().zip(&built.stamps));
        let reusable: HashMap<&OsStr, (&Filter, u64)> = reusable
            .filter(|(entry, _)| !changed.contains(&entry.name))
            .filter_map(|(entry, stamp)| Some((&*entry.name, (entry.filter.as_ref()?, (*stamp)?))))
            .collect();

        let (mut all, mut stamps, mut stored) = (Vec::with_capacity(listed.len()), Vec::new(), Vec::new());
        let (mut linked, mut bytes) = (Vec::new(), 0);
        for mut entry in listed {
            let path = absolute.join(&entry.name);
            let is_directory = entry.kind == Kind::Directory;
            let ignored = rules.as_ref().is_some_and(|rules| rules.ignore(&path, is_directory));
            entry.is_allowed = !ignored && !denied && !self.shared.jail.denies_entry(&path, is_directory);
            let readable = entry.kind == Kind::File && entry.is_allowed;
            let stat = readable.then(|| sys::stat(&handle, &entry.name).ok().flatten()).flatten();
            linked.extend(stat.filter(|stat| stat.links() > 1).map(|stat| stat.inode()));
            let alone = stat.filter(|stat| stat.links() == 1 && !is_mounted(&handle, &entry.name));
            let is_storable = |stat: &Stat| self.shared.is_on_own_disk(stat) && !changed.contains(&entry.name);
            let place = alone.filter(is_storable).and_then(|stat| self.store.as_ref()?.get(stamp(&stat)));
            entry.ignored = Some(ignored);
            bytes += size_of::<(Known, Place)>() + entry.name.len();
            if let Some(place) = place.flatten().filter(|place| place.rows() > 0) {
                stored.push((entry, place));
                continue;
            }
            let made = alone.and_then(|stat| match (place, reusable.get(&*entry.name)) {
                (Some(place), _) => place.map(|_| (Filter(Arc::new([])), None)),
                (None, Some((filter, known))) if *known == stamp(&stat) => Some(((*filter).clone(), Some(*known))),
                _ if self.used + bytes >= MAX_INDEX_BYTES => None,
                _ => {
                    let (filter, stamp) = self.reader.filter(handle.as_fd(), &entry.name, &self.shared.config)?;
                    if let Some((store, stamp)) = self.store.as_ref().zip(stamp) {
                        store.verify(stamp, filter.as_ref().map(|filter| &*filter.0));
                    }
                    Some((filter?, stamp))
                }
            });
            stamps.push(made.as_ref().and_then(|(_, stamp)| *stamp));
            entry.filter = made.map(|(filter, _)| filter);
            bytes += entry.filter.as_ref().map_or(0, |filter| size_of_val(&*filter.0));
            all.push(entry);
        }
        let places = stored.iter().map(|(_, place)| *place).collect();
        all.extend(stored.into_iter().map(|(entry, _)| entry));
        self.used += bytes;
        self.met_new_links |= !linked.is_empty() && earlier.is_none_or(|earlier| earlier.linked != linked);
        let reread_rules = Rules::may_change_unseen(&handle, &all);
        let entries = Entries { all, places, store: self.store.clone() };
        let listed = Listed { inherited: fingerprint, rules, reread_rules, entries: Arc::new(entries) };
        Some(Built { listed, stamps, linked, bytes })
    }
}

/// The writes to a file that is mounted here are reported in the directory that it comes from.
#[cfg_attr(not(target_os = "linux"), allow(unused_variables))]
fn is_mounted(directory: &OwnedFd, name: &OsStr) -> bool {
    #[cfg(target_os = "linux")]
    return rustix::fs::statx(directory, name, rustix::fs::AtFlags::SYMLINK_NOFOLLOW, rustix::fs::StatxFlags::empty())
        .is_ok_and(|about| about.stx_attributes.contains(rustix::fs::StatxAttributes::MOUNT_ROOT));
    #[cfg(not(target_os = "linux"))]
    false
}

/// Makes filters, with buffers that it keeps.
#[derive(Default)]
pub struct Reader {
    text: Vec<u8>,
    scratch: Vec<u64>,
}

impl Reader {
    /// The file's filter if it can have one, and its stamp if it has settled. `None` if it cannot be read.
    pub fn filter(
        &mut self,
        directory: BorrowedFd,
        name: &OsStr,
        config: &Config,
    ) -> Option<(Option<Filter>, Option<u64>)> {
        let (file, stat) = sys::open_file(directory, name).ok()?;
        let (stamp, limit) =
            (settled_stamp(&stat, SETTLING), MAX_INDEXED_FILE_BYTES.min(config.max_file_bytes.bytes()));
        // A notebook is searched as its cells, whose text its bytes do not hold as it is.
        if stat.size() >= limit || toolcrib_core::text::notebook::is_notebook(&name.to_string_lossy()) {
            return Some((None, stamp));
        }
        read::read_into(&mut self.text, &file, &stat, 0, limit).ok()?;
        Some((Filter::of(&self.text, &mut self.scratch), stamp))
    }
}
