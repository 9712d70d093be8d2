//! One request's life at the server.
//!
//! The local backends expect a [`Call`] to report to and to ask for approval. The real one is at the client, so each
//! request gets a stand-in that sends its events and questions down the connection.

use std::collections::HashMap;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use futures::FutureExt;
use futures::future::{BoxFuture, Shared};
use serde::Serialize;
use tokio::sync::{Mutex, mpsc, oneshot};
use toolcrib_core::report::RemoteCause;
use toolcrib_core::{Call, Error, ErrorCode, Result, blocking};

use super::backends::Backends;
use crate::remote::request::Request;
use crate::remote::wire::{Frame, Kind, UNNUMBERED};

/// Backends are built in the background, since recovering an interrupted change may have to wait for a lock.
pub(super) type FutureBackends = Shared<BoxFuture<'static, Result<Arc<Backends>>>>;

/// The queue of lines for the client. Sending fails only once the connection has ended, when there is nobody to tell.
#[derive(Clone)]
pub(super) struct Outbox(pub mpsc::UnboundedSender<Vec<u8>>);

impl Outbox {
    pub fn send_line(&self, line: Vec<u8>) {
        let _ = self.0.send(line);
    }

    pub fn warn(&self, warning: &str) {
        self.send(Kind::Warning, UNNUMBERED, &warning);
    }

    fn send(&self, kind: Kind, number: u64, body: &impl Serialize) {
        if let Ok(line) = kind.line(number, body) {
            self.send_line(line);
        }
    }
}

/// The server's hold on a running request. Dropping it cancels the request.
pub(super) struct RequestHandle {
    _cancel: oneshot::Sender<()>,
    answers: mpsc::UnboundedSender<Result<()>>,
}

impl RequestHandle {
    /// Passes on the person's answer to the request's question.
    pub fn answer(&self, answer: Result<()>) {
        let _ = self.answers.send(answer);
    }
}

/// A request's own way to the client.
struct Channel {
    number: u64,
    outbox: Outbox,
    /// Locked while a question is open, so that each answer belongs to the last question.
    answers: Mutex<mpsc::UnboundedReceiver<Result<()>>>,
}

impl Channel {
    async fn ask(self: Arc<Self>, action: String) -> Result<()> {
        let mut answers = self.answers.lock().await;
        self.outbox.send(Kind::Question, self.number, &action);
        answers.recv().await.unwrap_or_else(|| Err(cancellation()))
    }
}

/// Returns the handle of the request in `frame`, and the work of carrying it out and replying.
pub(super) fn start(
    frame: Frame,
    backends: HashMap<u64, FutureBackends>,
    outbox: Outbox,
) -> (RequestHandle, impl Future<Output = ()>) {
    let number = frame.number;
    let (cancel, cancelled) = oneshot::channel();
    let (answers, received_answers) = mpsc::unbounded_channel();
    let channel = Arc::new(Channel { number, outbox: outbox.clone(), answers: received_answers.into() });

    let work = async move {
        let outcome = AssertUnwindSafe(carry_out(frame, backends, channel, cancelled)).catch_unwind().await;
        match outcome.unwrap_or_else(|_| Err(RemoteCause::Crashed.into())) {
            _ if number == UNNUMBERED => {}
            Ok(reply) => outbox.send_line(reply),
            Err(error) => outbox.send(Kind::Reply, number, &Err::<(), _>(error)),
        }
    };
    (RequestHandle { _cancel: cancel, answers }, work)
}

/// Returns the reply, as a line.
async fn carry_out(
    frame: Frame,
    mut all_backends: HashMap<u64, FutureBackends>,
    channel: Arc<Channel>,
    mut cancelled: oneshot::Receiver<()>,
) -> Result<Vec<u8>> {
    let number = frame.number;
    let Request { restrictions, tool, agent, needs_approval, call } = blocking(move || frame.body()).await?;
    let backends = all_backends.remove(&restrictions).ok_or_else(|| broken("a request names unknown restrictions"))?;
    // A long request must not keep alive the backends that the client has told the server to forget.
    drop(all_backends);
    let backends = backends.await?;
    backends.admit(tool.as_deref(), &call)?;

    // Nobody waits for such a request, so nobody cancels it or hears its events.
    if number == UNNUMBERED {
        return backends.answer(number, call).await;
    }
    if cancelled.try_recv() != Err(oneshot::error::TryRecvError::Empty) {
        return Err(cancellation());
    }

    let outbox = channel.outbox.clone();
    let stand_in = Call::new(tool, Arc::new(move |event| outbox.send(Kind::Event, number, event))).made_by(agent);
    if needs_approval {
        stand_in.require(Arc::new(move |action| channel.clone().ask(action).boxed()));
    }

    let backends = backends.serving(&stand_in);
    let own_call = stand_in.clone();
    let work = async move {
        let _hold = call.runs_to_its_end().then(|| own_call.hold()).transpose()?;
        backends.answer(number, call).await
    };
    stand_in.drive(work, cancelled.map(drop)).await
}

fn cancellation() -> Error {
    ErrorCode::Cancelled.with("the call was cancelled")
}

/// The connection cannot go on. The operator reads this on the server's stderr.
pub(super) fn broken(reason: impl std::fmt::Display) -> Error {
    ErrorCode::IoError.with(format!("the connection failed: {reason}"))
}
