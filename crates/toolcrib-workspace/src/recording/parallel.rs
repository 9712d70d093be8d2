//! Spreads the reading and compressing of many files over the cores.

use std::sync::atomic::{AtomicUsize, Ordering};

const MAX_THREADS: usize = 8;
/// Starting a thread costs more than a few files do.
const MIN_SHARED_ITEMS: usize = 16;

/// Does `work` on each item and its position, and returns the results in order. It stops at the first error.
pub fn map<T: Sync, R: Send, E: Send>(
    items: &[T],
    work: impl Fn(usize, &T) -> Result<R, E> + Sync,
) -> Result<Vec<R>, E> {
    let next = AtomicUsize::new(0);
    let take_items = || {
        let mut done = Vec::new();
        loop {
            let position = next.fetch_add(1, Ordering::Relaxed);
            let Some(item) = items.get(position) else { return Ok(done) };
            let result = work(position, item).inspect_err(|_| next.store(items.len(), Ordering::Relaxed))?;
            done.push((position, result));
        }
    };

    let cores = || std::thread::available_parallelism().map_or(1, usize::from).min(MAX_THREADS);
    let extra_threads = if items.len() < MIN_SHARED_ITEMS { 0 } else { cores() - 1 };
    std::thread::scope(|scope| {
        let spawn = |_| std::thread::Builder::new().spawn_scoped(scope, take_items);
        let threads: Vec<_> = (0..extra_threads).flat_map(spawn).collect();
        let mut done = take_items()?;
        for thread in threads {
            done.extend(thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?);
        }
        done.sort_unstable_by_key(|(position, _)| *position);
        Ok(done.into_iter().map(|(_, result)| result).collect())
    })
}
