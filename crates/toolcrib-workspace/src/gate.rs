//! Approval for work that can only say what it will do while it holds a lock.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use toolcrib_core::report::ChangeCause;
use toolcrib_core::{Call, Result};

/// The work describes itself to [`Gate::pass`] just before it takes effect. If that is not what the person agreed to,
/// it fails, lets go of its locks, and is begun again once they have. So what is done is always what was shown.
#[derive(Clone, Default)]
pub struct Gate {
    pub call: Call,
    approved: Option<Arc<str>>,
    wanted: Arc<Mutex<Option<String>>>,
}

impl Gate {
    pub async fn run<T, F: Future<Output = Result<T>>>(call: &Call, attempt: impl Fn(Self) -> F) -> Result<T> {
        let mut gate = Self { call: call.clone(), ..Self::default() };
        loop {
            let outcome = attempt(gate.clone()).await;
            let Some(action) = gate.wanted().take() else { return outcome };
            call.approve(|| action.clone()).await?;
            gate.approved = Some(action.into());
        }
    }

    /// The last moment at which the work may be given up.
    pub fn pass(&self, action: impl FnOnce() -> String) -> Result<()> {
        self.call.check()?;
        match self.call.needs_approval().then(action).filter(|action| self.approved.as_deref() != Some(action)) {
            None => Ok(()),
            unapproved => {
                *self.wanted() = unapproved;
                Err(ChangeCause::AwaitsApproval.into())
            }
        }
    }

    fn wanted(&self) -> MutexGuard<'_, Option<String>> {
        self.wanted.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
