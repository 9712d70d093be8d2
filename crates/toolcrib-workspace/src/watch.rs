//! Ties blocking work to the future that waits for it.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::ThreadId;
use std::time::{Duration, Instant};

use toolcrib_core::{Error, ErrorCode, Result, blocking};

const PATROL_INTERVAL: Duration = Duration::from_millis(100);

#[derive(Default)]
pub struct Watch {
    abandoned: AtomicBool,
    deadlines: Mutex<HashMap<ThreadId, (Instant, Error)>>,
}

impl Watch {
    /// Fails once nobody waits for the result.
    pub fn check(&self) -> Result<()> {
        match self.abandoned.load(Ordering::Relaxed) {
            true => Err(ErrorCode::Cancelled.with("the call was cancelled")),
            false => Ok(()),
        }
    }

    /// Has the call fail with an error at a deadline, even if this thread is then deep in code that cannot be stopped.
    pub fn set_deadline(&self, deadline: Option<(Instant, Error)>) {
        let thread = std::thread::current().id();
        match deadline {
            Some(deadline) => self.deadlines().insert(thread, deadline),
            None => self.deadlines().remove(&thread),
        };
    }

    fn deadlines(&self) -> MutexGuard<'_, HashMap<ThreadId, (Instant, Error)>> {
        self.deadlines.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn overdue(&self) -> Option<Error> {
        self.deadlines().values().find(|(deadline, _)| *deadline < Instant::now()).map(|(_, error)| error.clone())
    }
}

struct Abandon(Arc<Watch>);

impl Drop for Abandon {
    fn drop(&mut self) {
        self.0.abandoned.store(true, Ordering::Relaxed);
    }
}

pub async fn watched<T: Send + 'static>(work: impl FnOnce(&Watch) -> Result<T> + Send + 'static) -> Result<T> {
    let guard = Abandon(Arc::default());
    let watch = guard.0.clone();
    let mut working = std::pin::pin!(blocking(move || work(&watch)));
    loop {
        match tokio::time::timeout(PATROL_INTERVAL, &mut working).await {
            Ok(result) => return result,
            Err(_) => guard.0.overdue().map_or(Ok(()), Err)?,
        }
    }
}
