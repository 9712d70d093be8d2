//! Brings the index up to date, one directory at a time, reading only the files that may have changed.

use std::collections::{HashMap, HashSet};
use std::ffi::{OsStr, OsString};
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::SystemTime;

use rustix::fs::{AtFlags, Stat, StatxAttributes, StatxFlags};
use toolcrib_core::files::Kind;

use super::live::Shared;
use super::{Filter, Known, Listed};
use crate::files::jail::Root;
use crate::files::walk::Rules;
use crate::files::{os, read};

/// Directories past this much are left to be scanned.
const MAX_INDEX_BYTES: usize = 1 << 30;
/// A larger file is always scanned.
const MAX_INDEXED_FILE_BYTES: u64 = 32 << 20;
/// File times are coarse: a file that changed this recently could change again and keep its times.
const SETTLING_SECONDS: u64 = 2;

pub(super) struct Built {
    pub listed: Arc<Listed>,
    /// For each entry with a filter, what shows that the file is the one that was read.
    stamps: Vec<Option<Stamp>>,
    /// The files that have other names too, and so get no filter.
    linked: Vec<u64>,
    pub bytes: usize,
}

type Stamp = (u64, u64, u64, u64);

fn stamp(stat: &Stat) -> Stamp {
    (stat.st_ino, os::size(stat), stat.st_ctime as u64, stat.st_ctime_nsec)
}

pub(super) fn refresh(shared: &Shared) -> Option<()> {
    let root = shared.jail.main_root().ok()?;
    let used = shared.watcher()?.bytes(|built| built.bytes);
    let mut builder = Builder { shared, root, used, met_new_links: false, text: Vec::new(), scratch: Vec::new() };
    builder.pass()?;
    if builder.met_new_links && used > 0 {
        // Another name of such a file may have a filter from when it was the only one.
        shared.watcher()?.distrust_all();
        builder.pass()?;
    }
    Some(())
}

struct Builder<'a> {
    shared: &'a Shared,
    root: &'a Root,
    used: usize,
    met_new_links: bool,
    text: Vec<u8>,
    scratch: Vec<u64>,
}

impl Builder<'_> {
    fn pass(&mut self) -> Option<()> {
        let (mut reached, mut whole) = (HashSet::new(), true);
        let mut pending = vec![(self.root.path.clone(), Rules::above(self.root, &self.root.path), false)];
        while let Some((absolute, inherited, denied)) = pending.pop() {
            if self.shared.stopped.load(Ordering::Relaxed) {
                return None;
            }
            let current = self.shared.watcher()?.built(&absolute).cloned();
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
            for entry in built.listed.entries.iter() {
                if entry.kind == Kind::Directory && entry.ignored == Some(false) && !skipped(&entry.name) {
                    let path: PathBuf = absolute.join(&entry.name);
                    let denied = denied || self.shared.jail.denies_entry(&path, true);
                    pending.push((path, built.listed.rules.clone(), denied));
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
        os::open_directory(&self.root.directory, absolute.strip_prefix(&self.root.path).ok()?).ok()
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
        let mut entries: Vec<Known> = os::list(&handle).ok()?.into_iter().map(Known::bare).collect();
        let fingerprint = Rules::fingerprint(&inherited);
        let rules = Rules::within(inherited, &handle, absolute, &entries);
        let reusable = earlier.into_iter().flat_map(|built| built.listed.entries.iter().zip(&built.stamps));
        let reusable: HashMap<&OsStr, (&Filter, Stamp)> = reusable
            .filter(|(entry, _)| !changed.contains(&entry.name))
            .filter_map(|(entry, stamp)| Some((&*entry.name, (entry.filter.as_ref()?, (*stamp)?))))
            .collect();

        let (mut stamps, mut linked, mut bytes) = (Vec::with_capacity(entries.len()), Vec::new(), 0);
        for entry in &mut entries {
            let path = absolute.join(&entry.name);
            let ignored = rules.as_ref().is_some_and(|rules| rules.ignore(&path, entry.kind == Kind::Directory));
            let readable =
                entry.kind == Kind::File && !ignored && !denied && !self.shared.jail.denies_entry(&path, false);
            let stat = readable.then(|| os::stat(&handle, &entry.name).ok().flatten()).flatten();
            linked.extend(stat.filter(|stat| stat.st_nlink > 1).map(|stat| stat.st_ino));
            let made = stat.filter(|stat| stat.st_nlink == 1).and_then(|stat| match reusable.get(&*entry.name) {
                Some((filter, known)) if *known == stamp(&stat) => Some(((*filter).clone(), Some(*known))),
                _ => self.read(&handle, &entry.name).filter(|_| self.used + bytes < MAX_INDEX_BYTES),
            });
            stamps.push(made.as_ref().and_then(|(_, stamp)| *stamp));
            (entry.ignored, entry.filter) = (Some(ignored), made.map(|(filter, _)| filter));
            bytes += size_of::<(Known, Stamp)>() + entry.name.len() + entry.filter.as_ref().map_or(0, Filter::bytes);
        }
        self.used += bytes;
        self.met_new_links |= !linked.is_empty() && earlier.is_none_or(|earlier| earlier.linked != linked);
        let reread_rules = Rules::may_change_unseen(&handle, &entries);
        let listed = Listed { inherited: fingerprint, rules, reread_rules, entries: Arc::new(entries) };
        Some(Built { listed: Arc::new(listed), stamps, linked, bytes })
    }

    fn read(&mut self, directory: &OwnedFd, name: &OsStr) -> Option<(Filter, Option<Stamp>)> {
        // A search may see a notebook as its cells, whose text its bytes do not hold.
        if toolcrib_core::text::notebook::is_notebook(&name.to_string_lossy()) {
            return None;
        }
        let now = SystemTime::UNIX_EPOCH.elapsed().ok()?.as_secs();
        let limit = MAX_INDEXED_FILE_BYTES.min(self.shared.config.max_file_bytes.bytes());
        let (file, stat) = os::open_file(directory, name).ok().filter(|(_, stat)| os::size(stat) < limit)?;
        // The writes to a file that is mounted here are reported in the directory that it comes from.
        let about = rustix::fs::statx(&file, "", AtFlags::EMPTY_PATH, StatxFlags::empty());
        if about.is_ok_and(|about| about.stx_attributes.contains(StatxAttributes::MOUNT_ROOT)) {
            return None;
        }
        read::read_into(&mut self.text, &file, &stat, 0, limit).ok()?;
        let settled = (stat.st_ctime as u64).saturating_add(SETTLING_SECONDS) < now;
        Some((Filter::of(&self.text, &mut self.scratch)?, settled.then(|| stamp(&stat))))
    }
}
