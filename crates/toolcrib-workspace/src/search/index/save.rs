//! Writes the filters on disk again, once enough of the tree is missing from them.
//!
//! Several processes may serve one root. They take turns, and each starts from what the last one wrote.

use std::fs::{self, File, TryLockError};
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use toolcrib_core::files::Selection;
use toolcrib_core::{ErrorCode, Result};
use toolcrib_sys::fs::{self as sys, Stat};

use super::build::{FilterReader, MAX_INDEX_BYTES, SETTLING};
use super::live::Shared;
use super::store::{Store, Stored, Writer};
use super::{Filter, Index};
use crate::cancellation::Cancellation;
use crate::search::Tree;
use crate::search::walk::{Plan, Visit, Visitor};
use crate::stamp::settled_stamp;
use crate::state::note_root;

/// Writing the store again is worth it when it lacks one part in this many of the tree.
const MISSING_SHARE: u64 = 32;
/// What opening a file costs a search, in bytes that it could have read.
const COST_OF_A_FILE: u64 = 8 << 10;
/// Likewise for matching a path against the ignore rules.
const COST_OF_A_PATH: u64 = COST_OF_A_FILE / 4;
/// For this many choices of what may be read, as two agents with different deny lists have.
const MAX_STORES: usize = 2;

/// Afterwards `shared` has the newest store, whichever process wrote it.
pub(super) fn update(shared: &Shared) -> Option<()> {
    let path = shared.store_path()?;
    let _lock = lock(path.parent()?, shared)?;
    let old = shared.reopen();
    if old.as_ref().is_some_and(|old| !old.is_damaged() && !lacks_much(shared, old)) {
        return Some(());
    }

    let writer = Mutex::new(Writer::create(path).ok()?);
    for_each_file(shared, || {
        let mut copier = Copier { shared, old: old.as_deref(), writer: &writer, reader: FilterReader::default() };
        move |file: &SettledFile| copier.add(file)
    })?;
    writer.into_inner().finish().ok()?;

    remove_oldest(path.parent()?);
    shared.reopen().map(drop)
}

/// Puts files into the new store, on one thread.
struct Copier<'a> {
    shared: &'a Shared,
    old: Option<&'a Store>,
    writer: &'a Mutex<Writer>,
    reader: FilterReader,
}

impl Copier<'_> {
    fn add(&mut self, file: &SettledFile) -> Result<()> {
        let in_old_store = self.old.and_then(|old| Some((old, old.get(file.stamp)?)));
        let filter = if let Some((_, Stored::Unfiltered)) = in_old_store {
            None
        } else if let Some((old, Stored::At(place))) = in_old_store
            && let Some(filter) = old.filter(place)
        {
            Some(filter)
        } else {
            let directory = file.visit.directory().ok();
            let fresh =
                directory.and_then(|directory| self.reader.read(directory, file.visit.name, &self.shared.config));
            let Some(fresh) = fresh.filter(|fresh| fresh.stamp == Some(file.stamp)) else { return Ok(()) };
            fresh.filter
        };

        // The walk would only pass over an `io_error`.
        self.write(file, filter).map_err(|error| ErrorCode::Unavailable.with(error.to_string()))
    }

    fn write(&self, file: &SettledFile, filter: Option<Filter>) -> std::io::Result<()> {
        let mut writer = self.writer.lock();
        // Past the limit a file is noted as having no filter, or the store would be written again and again.
        let filter = filter.filter(|_| writer.bytes() < MAX_INDEX_BYTES);
        writer.add(file.stamp, filter)?;
        file.visit.path_key().map_or(Ok(()), |key| writer.add(key, None))
    }
}

fn lacks_much(shared: &Shared, store: &Store) -> bool {
    let total_cost = AtomicU64::new(0);
    let missing_cost = AtomicU64::new(0);
    for_each_file(shared, || {
        |file: &SettledFile| {
            let cost = file.stat.size() + COST_OF_A_FILE;
            total_cost.fetch_add(cost, Ordering::Relaxed);
            if store.get(file.stamp).is_none() {
                missing_cost.fetch_add(cost, Ordering::Relaxed);
            }
            if file.visit.path_key().is_some_and(|key| store.get(key).is_none()) {
                missing_cost.fetch_add(COST_OF_A_PATH, Ordering::Relaxed);
            }
            Ok(())
        }
    });
    missing_cost.into_inner() * MISSING_SHARE > total_cost.into_inner()
}

/// A file that the store can hold.
struct SettledFile<'a> {
    visit: &'a Visit<'a>,
    stat: Stat,
    stamp: u64,
}

/// Walks the whole tree, with one function from `make_action` for each thread.
fn for_each_file<F>(shared: &Shared, make_action: impl Fn() -> F + Sync) -> Option<()>
where
    F: FnMut(&SettledFile) -> Result<()> + Send,
{
    let empty_index = Arc::new(Index::new(&shared.jail, &shared.config, &shared.tracker, None));
    let tree = Tree { jail: shared.jail.clone(), config: shared.config.clone(), index: empty_index };
    let everything = Selection::default();
    let mut plan = Plan::new(&tree, &everything).ok()?;
    plan.use_index = false;

    let outcome = plan.run(&Cancellation::default(), || SettledFiles { shared, action: make_action() });
    if let Err(error) = &outcome {
        tracing::warn!(reason = error.message(), "the search index was not saved");
    }
    outcome.ok().map(drop)
}

struct SettledFiles<'a, F> {
    shared: &'a Shared,
    action: F,
}

impl<F: FnMut(&SettledFile) -> Result<()> + Send> Visitor for SettledFiles<'_, F> {
    const READS_CONTENT: bool = true;

    fn visit(&mut self, visit: &Visit) -> Result<()> {
        if self.shared.is_stopped() {
            return Err(ErrorCode::Cancelled.with("the toolbox has gone"));
        }
        // A file with several names may be searched in several ways, as a notebook under one and as text under another.
        if let Ok(Some(stat)) = visit.directory().and_then(|directory| sys::stat(directory, visit.name))
            && stat.links() == 1
            && self.shared.is_on_own_disk(&stat)
            && let Some(stamp) = settled_stamp(&stat, SETTLING)
        {
            (self.action)(&SettledFile { visit, stat, stamp })?;
        }
        Ok(())
    }
}

/// Waits for any other process that is writing, so that the tree is read only once.
fn lock(directory: &Path, shared: &Shared) -> Option<File> {
    fs::DirBuilder::new().recursive(true).mode(0o700).create(directory).ok()?;
    if let Ok(root) = shared.jail.root_path() {
        note_root(directory, root);
    }

    let lock = File::open(directory).ok()?;
    while !shared.is_stopped() {
        match lock.try_lock() {
            Ok(()) => return Some(lock),
            Err(TryLockError::WouldBlock) => std::thread::sleep(Duration::from_millis(100)),
            Err(TryLockError::Error(_)) => break,
        }
    }
    None
}

fn remove_oldest(directory: &Path) {
    let mut stores: Vec<_> = fs::read_dir(directory).into_iter().flatten().flatten().collect();
    stores.sort_by_cached_key(|store| std::cmp::Reverse(store.metadata().and_then(|about| about.modified()).ok()));
    for store in stores.iter().skip(MAX_STORES) {
        let _ = fs::remove_file(store.path());
    }
}
