//! One call as a value: who made it, whether it is still wanted, and what it has done so far.
//!
//! Backends are bound to the call that they serve ([`Ports::set_per_call`](crate::Ports::set_per_call)), so nothing
//! about a call is kept in a global or a task-local.

mod approval;
mod caller;

use std::pin::pin;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use serde::{Deserialize, Serialize};
use tokio::sync::watch;

pub(crate) use approval::Asking;
pub use approval::{Approval, Approver, MAX_SHOWN_BYTES, Question};
pub use caller::Caller;

use crate::ports::joined;
use crate::report::Note;
use crate::{Error, ErrorCode, Result};

/// What a backend reports while it works. It reaches the result even when the call then fails.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Event {
    /// A program is about to run.
    Started,
    /// What a long call is doing.
    Progress(String),
    /// The id of a change that is now in the history.
    Changed(String),
    /// A remark for the end of the result.
    Note(Note),
}

/// Hears the events of one call.
pub type Listener = Arc<dyn Fn(&Event) + Send + Sync>;
/// Shows a person what is about to be done, and fails unless they agree.
pub type Consent = Arc<dyn Fn(String) -> futures::future::BoxFuture<'static, Result<()>> + Send + Sync>;

/// A call in flight. Clones are the same call. The default stands for work outside any call.
#[derive(Clone, Default)]
pub struct Call(Arc<Inner>);

#[derive(Default)]
struct Inner {
    id: u64,
    tool: Option<String>,
    agent: std::sync::OnceLock<String>,
    listener: Option<Listener>,
    consent: std::sync::OnceLock<Consent>,
    host_approver: std::sync::OnceLock<Approver>,
    state: watch::Sender<State>,
    done: Mutex<Done>,
}

#[derive(Clone, Copy, Default)]
struct State {
    cancelled: bool,
    holds: usize,
}

/// What a call has done, whatever its outcome.
#[derive(Clone, Default)]
pub(crate) struct Done {
    pub change: Option<String>,
    pub notes: Vec<Note>,
}

/// While it lives, the call's work is not dropped. See [`Call::hold`].
pub struct Hold(Call);

impl Drop for Hold {
    fn drop(&mut self) {
        self.0.0.state.send_modify(|state| state.holds -= 1);
    }
}

impl Call {
    pub fn new(tool: Option<String>, listener: Listener) -> Self {
        Self::numbered(Self::next_id(), tool, listener)
    }

    pub(crate) fn next_id() -> u64 {
        static LAST: AtomicU64 = AtomicU64::new(0);
        LAST.fetch_add(1, Ordering::Relaxed) + 1
    }

    pub(crate) fn numbered(id: u64, tool: Option<String>, listener: Listener) -> Self {
        Self(Arc::new(Inner { id, tool, listener: Some(listener), ..Inner::default() }))
    }

    pub fn id(&self) -> u64 {
        self.0.id
    }

    pub fn tool(&self) -> Option<&str> {
        self.0.tool.as_deref()
    }

    /// The name of the client or the subagent that made the call.
    pub fn agent(&self) -> Option<&str> {
        self.0.agent.get().map(String::as_str)
    }

    #[must_use]
    pub fn made_by(self, agent: Option<String>) -> Self {
        if let Some(agent) = agent {
            let _ = self.0.agent.set(agent);
        }
        self
    }

    pub fn report(&self, event: Event) {
        match &event {
            Event::Changed(id) => self.done().change = Some(id.clone()),
            Event::Note(note) => self.done().notes.push(note.clone()),
            Event::Started | Event::Progress(_) => {}
        }
        self.0.listener.iter().for_each(|listener| listener(&event));
    }

    /// Adds a remark to the end of the result.
    pub fn note(&self, note: impl Into<Note>) {
        self.report(Event::Note(note.into()));
    }

    pub(crate) fn done(&self) -> MutexGuard<'_, Done> {
        self.0.done.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// From now on, [`Call::approve`] asks `consent`.
    pub fn require(&self, consent: Consent) {
        let _ = self.0.consent.set(consent);
    }

    pub fn needs_approval(&self) -> bool {
        self.0.consent.get().is_some()
    }

    /// Waits for a person to agree to `action`, if the settings ask for that. Call it after the guards have passed,
    /// and with no lock held.
    pub async fn approve(&self, action: impl FnOnce() -> String) -> Result<()> {
        let Some(consent) = self.0.consent.get() else { return Ok(()) };
        tokio::select! {
            biased;
            () = self.cancelled() => Err(cancellation()),
            answer = consent(action()) => answer,
        }
    }

    /// From now on, [`Call::ask_about_host`] asks `approver`.
    pub(crate) fn ask_about_hosts_with(&self, approver: Approver) {
        let _ = self.0.host_approver.set(approver);
    }

    /// Whether a person lets this call's program reach `host`. `None` if nobody can be asked.
    pub async fn ask_about_host(&self, host: &str) -> Option<bool> {
        let action = format!("Let sandboxed commands connect to {host} for the rest of this session.");
        let question = Question { tool: self.tool()?.to_owned(), action, lifts_guard: false };
        Some(!matches!(self.0.host_approver.get()?(question).await?, Approval::No(_)))
    }

    pub fn cancel(&self) {
        self.0.state.send_modify(|state| state.cancelled = true);
    }

    /// Fails once the call has been cancelled.
    pub fn check(&self) -> Result<()> {
        if self.0.state.borrow().cancelled { Err(cancellation()) } else { Ok(()) }
    }

    pub async fn cancelled(&self) {
        self.until(|state| state.cancelled).await;
    }

    /// Begins work that must not be dropped halfway. Such work watches for a cancellation itself, and either gives up
    /// before it has changed anything or runs to its end. Take the hold in async code, before the work is handed on.
    pub fn hold(&self) -> Result<Hold> {
        match self.0.state.send_if_modified(|state| {
            state.holds += usize::from(!state.cancelled);
            !state.cancelled
        }) {
            true => Ok(Hold(self.clone())),
            false => Err(cancellation()),
        }
    }

    /// It was cancelled, and is still finishing what it had begun.
    pub(crate) fn is_winding_down(&self) -> bool {
        let state = self.0.state.borrow();
        state.cancelled && state.holds > 0
    }

    async fn until(&self, reached: fn(&State) -> bool) {
        let _ = self.0.state.subscribe().wait_for(reached).await;
    }

    /// Runs `work` until it ends or `stop` cancels it. Dropping the future cancels it too. Once the work takes a hold
    /// it moves to a task of its own, so that it gets to its end whatever becomes of the caller.
    pub async fn drive<T: Send + 'static>(
        &self,
        work: impl Future<Output = Result<T>> + Send + 'static,
        stop: impl Future<Output = ()>,
    ) -> Result<T> {
        let abandoned = CancelOnDrop(Some(self));
        let (mut work, mut stop) = (Box::pin(work), pin!(stop));
        let result = tokio::select! {
            biased;
            result = &mut work => Some(result),
            () = self.until(|state| state.holds > 0) => None,
            () = self.cancelled() => Some(Err(cancellation())),
            () = &mut stop => Some(Err(cancellation())),
        };
        let result = match result {
            Some(result) => result,
            None => {
                let call = self.clone();
                let mut task = pin!(joined(tokio::spawn(async move {
                    tokio::select! {
                        biased;
                        result = work => result,
                        () = call.until(|state| state.cancelled && state.holds == 0) => Err(cancellation()),
                    }
                })));
                tokio::select! {
                    result = &mut task => result,
                    () = stop => {
                        self.cancel();
                        task.await
                    }
                }
            }
        };
        abandoned.disarm();
        result
    }
}

struct CancelOnDrop<'a>(Option<&'a Call>);

impl CancelOnDrop<'_> {
    fn disarm(mut self) {
        self.0 = None;
    }
}

impl Drop for CancelOnDrop<'_> {
    fn drop(&mut self) {
        self.0.into_iter().for_each(Call::cancel);
    }
}

pub(crate) fn cancellation() -> Error {
    ErrorCode::Cancelled.with("the call was cancelled")
}
