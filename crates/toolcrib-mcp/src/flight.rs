//! A call on its way, which may stop to put a question to the client's user.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use futures::FutureExt;
use futures::future::BoxFuture;
use rmcp::model::CallToolRequestParams;
use serde_json::Value;
use tokio::sync::{Notify, mpsc, oneshot, watch};
use toolcrib_core::call::{Approval, Approver, Caller, Event, Question};
use toolcrib_core::dispatch::Dispatcher;
use toolcrib_core::{Output, Result};

/// How long a call waits for a stateless client to come back with the answer.
const ANSWER_PATIENCE: Duration = Duration::from_secs(3600);
/// Past this many such calls, the oldest is cancelled.
const MAX_PARKED: usize = 256;

/// A question, and where its answer goes.
pub(crate) type Asked = (Question, oneshot::Sender<Approval>);

/// Dropping it cancels the call.
pub(crate) struct Flight {
    pub tool: String,
    pub result: BoxFuture<'static, Result<Output>>,
    pub questions: mpsc::UnboundedReceiver<Asked>,
    /// What the call last said that it was doing.
    pub progress: watch::Receiver<Option<String>>,
    /// Cancels the call, whose result then says what happened.
    pub stop: Arc<Notify>,
}

impl Flight {
    pub fn new(dispatcher: &Dispatcher, request: CallToolRequestParams, client: Option<String>, can_ask: bool) -> Self {
        let ((ask, questions), (report, progress)) = (mpsc::unbounded_channel(), watch::channel(None));
        let approver: Approver = Arc::new(move |question| {
            let (answer, answered) = oneshot::channel();
            let _ = ask.send((question, answer));
            answered.map(Result::ok).boxed()
        });
        let listener = Arc::new(move |event: &Event| {
            if let Event::Progress(doing) = event {
                report.send_replace(Some(doing.clone()));
            }
        });
        let caller =
            Caller { name: client, approver: can_ask.then_some(approver), listener: Some(listener), watcher: None };
        let (dispatcher, stop) = (dispatcher.called_by(caller), Arc::new(Notify::new()));
        let (tool, stopped) = (request.name.to_string(), stop.clone());
        let arguments = request.arguments.map_or(Value::Null, Value::Object);
        let result = async move { dispatcher.call_until(&request.name, arguments, stopped.notified()).await }.boxed();
        Self { tool, result, questions, progress, stop }
    }
}

/// The calls that wait for a stateless client to send its request again, with the answer.
#[derive(Clone, Default)]
pub(crate) struct Parked(Arc<Mutex<HashMap<String, Waiting>>>);

struct Waiting {
    flight: Flight,
    answer: oneshot::Sender<Approval>,
    since: std::time::Instant,
}

impl Parked {
    /// Returns the ticket that takes it back.
    pub fn put(&self, mut flight: Flight, answer: oneshot::Sender<Approval>) -> String {
        // A subagent's other calls must go on meanwhile, or they would keep their turns. Dropping the handle cancels.
        let (work, handle) = flight.result.remote_handle();
        tokio::spawn(work);
        flight.result = handle.boxed();
        let ticket = new_ticket();
        let mut all = self.all();
        if all.len() >= MAX_PARKED {
            let oldest = all.values().map(|waiting| waiting.since).min();
            all.retain(|_, waiting| Some(waiting.since) != oldest);
        }
        all.insert(ticket.clone(), Waiting { flight, answer, since: std::time::Instant::now() });
        let (parked, expiring) = (Arc::downgrade(&self.0), ticket.clone());
        tokio::spawn(async move {
            tokio::time::sleep(ANSWER_PATIENCE).await;
            drop(parked.upgrade().map(|parked| Self(parked).take(&expiring)));
        });
        ticket
    }

    pub fn take(&self, ticket: &str) -> Option<(Flight, oneshot::Sender<Approval>)> {
        self.all().remove(ticket).map(|waiting| (waiting.flight, waiting.answer))
    }

    fn all(&self) -> MutexGuard<'_, HashMap<String, Waiting>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Whoever has a call's ticket can approve it, so a ticket must not be guessable from earlier ones.
fn new_ticket() -> String {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes).expect("the system has a random source");
    format!("{:032x}", u128::from_le_bytes(bytes))
}
