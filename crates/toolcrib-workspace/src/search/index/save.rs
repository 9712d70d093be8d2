//! Brings the filters on disk up to date, once enough of the tree is missing from them.

use std::fs::{self, File, TryLockError};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use parking_lot::Mutex;
use toolcrib_core::files::Selection;
use toolcrib_core::{ErrorCode, Result};
use toolcrib_sys::fs as sys;
use toolcrib_sys::fs::Stat;

use super::Index;
use super::build::{MAX_INDEX_BYTES, Reader, SETTLING};
use super::live::Shared;
use super::store::{Store, Writer};
use crate::search::Tree;
use crate::search::walk::{Plan, Visit, Visitor};
use crate::tracker::stamp::settled_stamp;
use crate::watch::Watch;

/// Writing the store again is worth it when it lacks one part in this many of the tree.
const MISSING_SHARE: u64 = 32;
/// What opening a file costs a search, in bytes that it could have read.
const COST_OF_A_FILE: u64 = 8 << 10;
/// For this many choices of what may be read, as two agents with different deny lists have.
const MAX_STORES: usize = 2;

/// Gives each file that has settled to a function, with its stamp. One with several names may be searched in several ways.
struct Files<'a, F>(&'a Shared, F);

impl<F: FnMut(&Visit, &Stat, u64) -> Result<()> + Send> Visitor for Files<'_, F> {
    const READS_CONTENT: bool = true;

    fn visit(&mut self, visit: &Visit) -> Result<()> {
        if self.0.stopped.load(Ordering::Relaxed) {
            return Err(ErrorCode::Cancelled.with("the toolbox has gone"));
        }
        let stat = visit.directory().and_then(|directory| sys::stat(directory, visit.name)).ok().flatten();
        let stamped = stat
            .filter(|stat| stat.links() == 1 && self.0.is_on_own_disk(stat))
            .and_then(|stat| Some((stat, settled_stamp(&stat, SETTLING)?)));
        stamped.map_or(Ok(()), |(stat, stamp)| self.1(visit, &stat, stamp))
    }
}

fn each_file<F>(shared: &Shared, make: impl Fn() -> F + Sync) -> Option<()>
where
    F: FnMut(&Visit, &Stat, u64) -> Result<()> + Send,
{
    let (jail, config, selection) = (shared.jail.clone(), shared.config.clone(), Selection::default());
    let tree = Tree { index: Arc::new(Index::new(&jail, &config, None)), jail, config };
    let mut plan = Plan::new(&tree, &selection).ok()?;
    plan.use_index = false;
    let outcome = plan.run(&Watch::default(), || Files(shared, make()));
    outcome
        .inspect_err(|error| tracing::warn!(reason = error.message(), "the search index was not saved"))
        .ok()
        .map(drop)
}

/// Afterwards `shared` has the newest store, whichever process wrote it.
pub fn update(shared: &Shared) -> Option<()> {
    let path = shared.path.as_deref()?;
    let _lock = lock(path.parent()?, shared)?;
    let old = shared.reopen();
    if old.as_ref().is_some_and(|old| !old.is_damaged.load(Ordering::Relaxed) && !lacks_much(shared, old)) {
        return Some(());
    }
    let writer = Mutex::new(Writer::create(path).ok()?);
    each_file(shared, || {
        let (mut reader, old, writer) = (Reader::default(), &old, &writer);
        move |visit: &Visit, _: &Stat, stamp| {
            let kept = old.as_ref().and_then(|old| match old.get(stamp)? {
                Some(place) => old.words(place).map(Some),
                None => Some(None),
            });
            let mut read = || {
                let (filter, read) = reader.filter(visit.directory().ok()?, visit.name, &shared.config)?;
                (read == Some(stamp)).then(|| filter.map(|filter| filter.0))
            };
            let Some(words) = kept.or_else(&mut read) else { return Ok(()) };
            let mut writer = writer.lock();
            // Past the limit a file is noted as having no filter, or the store would be written again and again.
            let words = words.filter(|_| writer.bytes() < MAX_INDEX_BYTES);
            let added = writer.add(stamp, words).and_then(|()| writer.add(visit.standing(), None));
            // An `io_error` would only be passed over.
            added.map_err(|error| ErrorCode::Unavailable.with(error.to_string()))
        }
    })?;
    writer.into_inner().finish().ok()?;
    remove_oldest(path.parent()?);
    shared.reopen().map(drop)
}

fn lacks_much(shared: &Shared, store: &Store) -> bool {
    let tally = Mutex::new((0, 0));
    each_file(shared, || {
        |visit: &Visit, stat: &Stat, stamp| {
            let cost = stat.size() + COST_OF_A_FILE;
            let lacks = |key, cost| if store.get(key).is_some() { 0 } else { cost };
            let (all, missing) = &mut *tally.lock();
            *all += cost;
            *missing += lacks(stamp, cost) + lacks(visit.standing(), COST_OF_A_FILE / 4);
            Ok(())
        }
    });
    let (all, missing) = tally.into_inner();
    missing * MISSING_SHARE > all
}

/// Waits for any other process that is writing, so that the tree is read only once.
fn lock(directory: &Path, shared: &Shared) -> Option<File> {
    std::os::unix::fs::DirBuilderExt::mode(fs::DirBuilder::new().recursive(true), 0o700).create(directory).ok()?;
    if let Ok(root) = shared.jail.root_path() {
        crate::state::note_root(directory, root);
    }
    let lock = File::open(directory).ok()?;
    while !shared.stopped.load(Ordering::Relaxed) {
        match lock.try_lock() {
            Err(TryLockError::WouldBlock) => std::thread::sleep(Duration::from_millis(100)),
            locked => return locked.ok().map(|()| lock),
        }
    }
    None
}

fn remove_oldest(directory: &Path) {
    let mut stores: Vec<_> = fs::read_dir(directory).into_iter().flatten().flatten().collect();
    stores.sort_by_cached_key(|store| std::cmp::Reverse(store.metadata().and_then(|about| about.modified()).ok()));
    stores.iter().skip(MAX_STORES).for_each(|store| drop(fs::remove_file(store.path())));
}
