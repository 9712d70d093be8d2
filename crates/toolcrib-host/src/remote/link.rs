//! The near end of a connection: made on first need, shared by concurrent requests, and made again after a loss.

use std::collections::{HashMap, HashSet};
use std::io::Write;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use serde::de::DeserializeOwned;
use tokio::sync::mpsc;
use toolcrib_core::call::Call as ToolCall;
use toolcrib_core::process::{Connection, clean};
use toolcrib_core::{Error, ErrorCode, Result, blocking};

use super::calls::{Call, Effect, Request};
use super::terms::Terms;
use super::transport::{Incoming, Transport};
use super::wire::{Frame, Kind, Pulse};
use toolcrib_workspace::Site;

/// Numbers requests and terms. 0 is for a request whose reply nobody wants.
fn next_number() -> u64 {
    static LAST: AtomicU64 = AtomicU64::new(0);
    LAST.fetch_add(1, Ordering::Relaxed) + 1
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A session's links by command. The settings before and after a reload share one, so far processes live on.
#[derive(Default)]
struct Links(Mutex<HashMap<Vec<String>, Weak<Link>>>);

#[derive(Default)]
struct Link {
    line: Mutex<Option<Line>>,
    was_lost: Arc<AtomicBool>,
}

/// One connection. Dropping it ends the command.
struct Line {
    outbox: mpsc::UnboundedSender<Vec<u8>>,
    waiting: Arc<Waiting>,
    terms_sent: HashSet<u64>,
}

/// Who waits for which reply. `None` once the connection has ended.
struct Waiting(Mutex<Option<HashMap<u64, Waiter>>>);

struct Waiter {
    effect: Effect,
    /// The request has left, or is leaving.
    is_sent: bool,
    frames: mpsc::UnboundedSender<Result<Frame>>,
}

impl Waiting {
    fn take(&self, number: u64) -> Option<Waiter> {
        lock(&self.0).as_mut()?.remove(&number)
    }

    /// Notes that a request is leaving. False means that nobody waits for it any more.
    fn mark_sent(&self, number: u64) -> bool {
        lock(&self.0).as_mut().and_then(|all| all.get_mut(&number)).map(|waiter| waiter.is_sent = true).is_some()
    }

    /// Forgets a request that has not left yet, and says whether it did.
    fn withdraw(&self, number: u64) -> bool {
        let mut all = lock(&self.0);
        all.as_mut().is_some_and(|all| all.get(&number).is_some_and(|it| !it.is_sent) && all.remove(&number).is_some())
    }

    fn fail_all(&self, error: impl Fn(Effect) -> Error) {
        let waiters = lock(&self.0).take();
        for Waiter { effect, frames, .. } in waiters.into_iter().flat_map(HashMap::into_values) {
            let _ = frames.send(Err(error(effect)));
        }
    }
}

/// Makes requests under one snapshot of the near end's settings.
pub(super) struct Client {
    link: Arc<Link>,
    transport: Transport,
    terms: u64,
    terms_line: Vec<u8>,
}

impl Client {
    pub fn new(site: &Site, transport: Transport) -> Result<Self> {
        let links = site.session.state::<Links>();
        let mut links = lock(&links.0);
        links.retain(|_, link| link.strong_count() > 0);
        let link = links.get(&site.config.backend_command).and_then(Weak::upgrade).unwrap_or_default();
        links.insert(site.config.backend_command.clone(), Arc::downgrade(&link));
        let terms = next_number();
        Ok(Self { link, transport, terms, terms_line: Kind::Terms.line(terms, &Terms::of(&site.config))? })
    }

    /// One round trip. Dropping the future cancels the request at the far end.
    pub async fn ask<T: DeserializeOwned + Send + 'static>(&self, within: &ToolCall, call: Call) -> Result<T> {
        let _hold = call.is_waited_out().then(|| within.hold()).transpose()?;
        let (number, effect) = (next_number(), call.effect());
        let is_bulky = matches!(call, Call::Commit(_) | Call::Spool(..) | Call::RunSnippet(_));
        let request =
            Request { terms: self.terms, tool: within.tool().map(str::to_owned), asks: within.needs_approval(), call };
        let encode = move || Kind::Call.line(number, &request);
        let line = if is_bulky { blocking(encode).await? } else { encode()? };
        let (frames, mut received) = mpsc::unbounded_channel();
        let pending = self.send(number, line, Waiter { effect, is_sent: false, frames })?;
        let mut is_cancelled = false;
        loop {
            let frame = tokio::select! {
                frame = received.recv() => frame.unwrap_or_else(|| Err(lost("its thread failed", effect)))?,
                () = within.cancelled(), if !is_cancelled => {
                    if pending.waiting.withdraw(number) {
                        within.check()?;
                    }
                    // Only the far end knows whether it is too late, so its reply is still the outcome.
                    let _ = pending.outbox.send(Kind::Cancel.bare(number));
                    is_cancelled = true;
                    continue;
                }
            };
            match frame.kind {
                Kind::Event => within.report(frame.body()?),
                Kind::Question => {
                    let action: String = frame.body()?;
                    let _ = pending.outbox.send(Kind::Answer.line(number, &within.approve(|| action).await)?);
                }
                _ => return blocking(move || frame.body::<Result<T>>()?).await,
            }
        }
    }

    /// Sends a request that needs no reply, unless the connection that it concerns is gone.
    pub fn tell(&self, call: Call) {
        let request = Kind::Call.line(0, &Request { terms: self.terms, tool: None, asks: false, call });
        request.into_iter().for_each(|line| self.send_if_known(line));
    }

    /// Whether a connection has ended, and so taken its processes with it.
    pub fn was_lost(&self) -> bool {
        self.link.was_lost.load(Ordering::Relaxed)
    }

    fn send_if_known(&self, bytes: Vec<u8>) {
        if let Some(line) = lock(&self.link.line).as_ref().filter(|line| line.terms_sent.contains(&self.terms)) {
            let _ = line.outbox.send(bytes);
        }
    }

    fn send(&self, number: u64, request: Vec<u8>, waiter: Waiter) -> Result<Pending> {
        let mut slot = lock(&self.link.line);
        let mut unplaced = HashMap::from([(number, waiter)]);
        if let Some(line) = &*slot
            && let Some(waiters) = &mut *lock(&line.waiting.0)
        {
            waiters.extend(unplaced.drain());
        }
        let line = match slot.take().filter(|_| unplaced.is_empty()) {
            Some(line) => slot.insert(line),
            None => slot.insert(self.open(unplaced)?),
        };
        // A failed send means that the connection has just ended, which the waiter is told.
        if line.terms_sent.insert(self.terms) {
            let _ = line.outbox.send(self.terms_line.clone());
        }
        let _ = line.outbox.send(request);
        Ok(Pending { number, outbox: line.outbox.clone(), waiting: line.waiting.clone() })
    }

    /// The connection has a thread of its own, so that it keeps beating while the caller's runtime is not being driven.
    fn open(&self, waiters: HashMap<u64, Waiter>) -> Result<Line> {
        let (outbox, queued) = mpsc::unbounded_channel();
        let waiting = Arc::new(Waiting(Mutex::new(Some(waiters))));
        let driver = Driver {
            transport: self.transport.clone(),
            waiting: waiting.clone(),
            outbox: outbox.downgrade(),
            was_lost: self.link.was_lost.clone(),
        };
        let drive = move || match tokio::runtime::Builder::new_current_thread().enable_all().build() {
            Ok(runtime) => runtime.block_on(driver.run(queued)),
            Err(error) => driver.waiting.fail_all(|_| unreached(&error.to_string())),
        };
        let thread = std::thread::Builder::new().name("toolcrib-remote".to_owned());
        thread.spawn(drive).map_err(|error| unreached(&error.to_string()))?;
        Ok(Line { outbox, waiting, terms_sent: HashSet::new() })
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        self.send_if_known(Kind::Forget.bare(self.terms));
    }
}

/// Cancels a request that is still unanswered when it is dropped.
struct Pending {
    number: u64,
    outbox: mpsc::UnboundedSender<Vec<u8>>,
    waiting: Arc<Waiting>,
}

impl Drop for Pending {
    fn drop(&mut self) {
        if self.waiting.take(self.number).is_some() {
            let _ = self.outbox.send(Kind::Cancel.bare(self.number));
        }
    }
}

struct Driver {
    transport: Transport,
    waiting: Arc<Waiting>,
    outbox: mpsc::WeakUnboundedSender<Vec<u8>>,
    was_lost: Arc<AtomicBool>,
}

impl Driver {
    async fn run(&self, mut queued: mpsc::UnboundedReceiver<Vec<u8>>) {
        let (connection, incoming) = match self.transport.connect().await {
            Ok(connected) => connected,
            Err(reason) => return self.waiting.fail_all(|_| unreached(&reason)),
        };
        let reason = tokio::select! {
            reason = self.read(incoming) => reason,
            () = self.write(&connection, &mut queued) => "it was closed".to_owned(),
        };
        self.was_lost.store(true, Ordering::Relaxed);
        self.waiting.fail_all(|effect| lost(&reason, effect));
        let _ = connection.kill().await;
    }

    /// Returns when nobody can send any more.
    async fn write(&self, connection: &Connection, queued: &mut mpsc::UnboundedReceiver<Vec<u8>>) {
        while let Some(line) = queued.recv().await {
            // What was cancelled while it waited here, as during a slow login, is better never begun.
            let is_abandoned = |number| number > 0 && !self.waiting.mark_sent(number);
            if !Frame::header(&line).is_some_and(|(kind, number, _)| kind == Kind::Call && is_abandoned(number)) {
                // The reader learns why a write failed.
                let _ = connection.send(line).await;
            }
        }
    }

    /// Returns why the connection ended.
    async fn read(&self, mut incoming: Incoming) -> String {
        let mut pulse = Pulse::new();
        loop {
            let lines = tokio::select! {
                lines = incoming.lines() => lines,
                alive = pulse.next() => {
                    if !alive {
                        return incoming.with_last_words(&format!("was silent for {} s", Pulse::PATIENCE_SECONDS));
                    }
                    self.outbox.upgrade().map(|outbox| outbox.send(Kind::Beat.bare(0)));
                    continue;
                }
            };
            pulse.heard();
            match lines.map(|lines| lines.into_iter().try_for_each(|line| self.deliver(line))) {
                Ok(Some(())) => {}
                Ok(None) => return incoming.with_last_words("printed something that the far end did not send"),
                Err(reason) => return reason,
            }
        }
    }

    fn deliver(&self, line: Vec<u8>) -> Option<()> {
        let frame = Frame::parse(line)?;
        match frame.kind {
            Kind::Reply => drop(self.waiting.take(frame.number).map(|waiter| waiter.frames.send(Ok(frame)))),
            Kind::Event | Kind::Question => {
                let waiting = lock(&self.waiting.0);
                drop(waiting.as_ref().and_then(|all| all.get(&frame.number)).map(|it| it.frames.send(Ok(frame))));
            }
            Kind::Warning => {
                let warning = clean(frame.body::<String>().ok()?.as_bytes());
                let _ = writeln!(std::io::stderr(), "warning from the far end: {warning}");
            }
            Kind::Beat => {}
            _ => return None,
        }
        Some(())
    }
}

impl Drop for Driver {
    /// Nobody is left waiting, even after a panic.
    fn drop(&mut self) {
        self.waiting.fail_all(|effect| lost("its thread failed", effect));
    }
}

// Neither is `unavailable`, which from the process port means that a program is not installed.
fn unreached(reason: &str) -> Error {
    ErrorCode::IoError.with(format!(
        "cannot reach the remote workspace: {reason}. Nothing was sent. The next call tries again; if that fails too, \
         the operator must check `backend_command`"
    ))
}

const LOST: &str = "the connection to the remote workspace was lost";

/// Whether the request was perhaps carried out and never answered.
pub(super) fn is_loss(error: &Error) -> bool {
    error.message().starts_with(LOST)
}

fn lost(reason: &str, effect: Effect) -> Error {
    ErrorCode::IoError.with(format!(
        "{LOST}: {reason}. {}. Its processes end with it, and the next call connects again",
        effect.when_unanswered()
    ))
}
