//! Gives freed memory back to the system.

use std::time::{Duration, Instant};

use parking_lot::Mutex;

const INTERVAL: Duration = Duration::from_secs(1);

/// Does so at most once a second. glibc keeps the free pages inside each thread's heap, so without this a server's
/// memory creeps up to the sum of their peaks.
#[allow(unsafe_code)]
pub fn return_free_memory() {
    static LAST: Mutex<Option<Instant>> = Mutex::new(None);
    let Some(mut last) = LAST.try_lock() else { return };
    if last.get_or_insert_with(Instant::now).elapsed() >= INTERVAL {
        #[cfg(target_env = "gnu")]
        // SAFETY: it takes no pointer, and locks each heap that it trims.
        unsafe {
            libc::malloc_trim(0)
        };
        *last = Some(Instant::now());
    }
}
