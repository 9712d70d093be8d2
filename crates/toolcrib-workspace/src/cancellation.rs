//! Ties work on a blocking thread to the future that waits for it.
//!
//! A thread cannot be stopped from outside, so the work asks [`Cancellation::check`] between its steps, and that fails once
//! the future has been dropped. A step that cannot ask, such as one run of a regex, takes a [`Deadline`]. If that passes,
//! the future fails on the work's behalf, and the thread ends at its next check.
//!
//! ```text
//! run_cancellable(move |cancellation| {
//!     for file in files {
//!         cancellation.check()?;
//!         …
//!     }
//! }).await
//! ```

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::ThreadId;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use toolcrib_core::report::FileCause;
use toolcrib_core::{ErrorCode, Result, blocking};

/// How often the waiting future looks at the deadlines.
const DEADLINE_CHECK_INTERVAL: Duration = Duration::from_millis(100);

#[derive(Default)]
pub struct Cancellation {
    is_cancelled: AtomicBool,
    /// At most one for each of the work's threads.
    deadlines: Mutex<HashMap<ThreadId, (Instant, Arc<FileCause>)>>,
}

impl Cancellation {
    /// Fails once nobody waits for the result.
    pub fn check(&self) -> Result<()> {
        if self.is_cancelled.load(Ordering::Relaxed) {
            return Err(ErrorCode::Cancelled.with("the call was cancelled"));
        }
        Ok(())
    }

    /// Has the call fail with `cause` if this thread still holds the deadline after `allowance`.
    pub fn deadline(&self, allowance: Duration, cause: Arc<FileCause>) -> Deadline<'_> {
        let at = Instant::now() + allowance;
        self.deadlines.lock().insert(std::thread::current().id(), (at, cause.clone()));
        Deadline { cancellation: self, at, cause }
    }

    fn check_deadlines(&self) -> Result<()> {
        match self.deadlines.lock().values().find(|(at, _)| *at < Instant::now()) {
            Some((_, cause)) => Err(FileCause::clone(cause).into()),
            None => Ok(()),
        }
    }
}

/// It holds until it is stopped or dropped, on the thread that made it.
pub struct Deadline<'a> {
    cancellation: &'a Cancellation,
    at: Instant,
    cause: Arc<FileCause>,
}

impl Deadline<'_> {
    /// The time that was left. It fails if there was none.
    pub fn stop(self) -> Result<Duration> {
        self.at.checked_duration_since(Instant::now()).ok_or_else(|| FileCause::clone(&self.cause).into())
    }
}

impl Drop for Deadline<'_> {
    fn drop(&mut self) {
        self.cancellation.deadlines.lock().remove(&std::thread::current().id());
    }
}

struct CancelOnDrop(Arc<Cancellation>);

impl Drop for CancelOnDrop {
    fn drop(&mut self) {
        self.0.is_cancelled.store(true, Ordering::Relaxed);
    }
}

/// Does `work` on a blocking thread. Dropping the future cancels it.
pub async fn run_cancellable<T: Send + 'static>(
    work: impl FnOnce(&Cancellation) -> Result<T> + Send + 'static,
) -> Result<T> {
    let guard = CancelOnDrop(Arc::default());
    let cancellation = guard.0.clone();
    let mut working = std::pin::pin!(blocking(move || work(&cancellation)));
    loop {
        match tokio::time::timeout(DEADLINE_CHECK_INTERVAL, &mut working).await {
            Ok(result) => return result,
            Err(_) => guard.0.check_deadlines()?,
        }
    }
}
