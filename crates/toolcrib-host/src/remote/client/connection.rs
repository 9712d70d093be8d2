//! The connection to the server: made on first need, shared by concurrent requests, and made again after a loss.
//!
//! Each connection has a thread of its own, so that its heartbeat goes on while the caller's runtime is not being
//! driven. Callers queue lines for that thread to write, and it hands what it reads to their [`Waiters`]. Nothing is
//! ever sent twice: the requests on a lost connection fail, and say what they may have done.

use std::collections::{HashMap, HashSet};
use std::io::Write;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use tokio::sync::mpsc;
use toolcrib_core::process::{Connection as Command, clean};
use toolcrib_core::report::{PossibleEffect, RemoteCause};
use toolcrib_core::{Error, Result};
use toolcrib_workspace::Site;

use super::transport::{Incoming, Transport};
use super::waiters::{Waiter, Waiters};
use crate::remote::wire::{Frame, Heartbeat, Kind, UNNUMBERED};

/// An encoded message and its number.
pub(super) struct Outgoing {
    pub number: u64,
    pub line: Vec<u8>,
}

/// A session's connections, by `backend_command`.
#[derive(Default)]
struct SessionConnections(Mutex<HashMap<Vec<String>, Weak<SharedConnection>>>);

/// Whichever connection is the present one for a command.
#[derive(Default)]
pub(super) struct SharedConnection {
    current: Mutex<Option<Connection>>,
    was_lost: Arc<AtomicBool>,
}

/// One run of the command. Dropping it ends the command.
struct Connection {
    outbox: mpsc::UnboundedSender<Vec<u8>>,
    waiters: Arc<Waiters>,
    /// The numbers of the restrictions that this server has been sent.
    known_restrictions: HashSet<u64>,
}

impl SharedConnection {
    /// The settings before and after a reload share one, so that the server's processes live on.
    pub fn of(site: &Site) -> Arc<Self> {
        let command = &site.config.backend_command;
        let connections = site.session.state::<SessionConnections>();
        let mut connections = connections.0.lock();
        connections.retain(|_, shared| shared.strong_count() > 0);

        if let Some(shared) = connections.get(command).and_then(Weak::upgrade) {
            return shared;
        }

        let shared = Arc::<Self>::default();
        let closing = Arc::downgrade(&shared);
        connections.insert(command.clone(), closing.clone());
        site.session.on_close(async move { drop(closing.upgrade().and_then(|shared| shared.current.lock().take())) });
        shared
    }

    /// Queues `request`, after `restrictions` if the server lacks them. It connects if there is no live connection.
    pub fn send(
        &self,
        transport: &Transport,
        restrictions: &Outgoing,
        request: Outgoing,
        waiter: Waiter,
    ) -> Result<PendingRequest> {
        let mut current = self.current.lock();
        let connection = match current.take() {
            Some(connection) => match connection.waiters.add(request.number, waiter) {
                Ok(()) => connection,
                Err(waiter) => self.connect(transport, request.number, waiter)?,
            },
            None => self.connect(transport, request.number, waiter)?,
        };
        let connection = current.insert(connection);

        // A failed send means that the connection has just ended, which the waiter is told.
        if connection.known_restrictions.insert(restrictions.number) {
            let _ = connection.outbox.send(restrictions.line.clone());
        }
        let _ = connection.outbox.send(request.line);
        Ok(PendingRequest {
            number: request.number,
            outbox: connection.outbox.clone(),
            waiters: connection.waiters.clone(),
        })
    }

    /// Queues `line` only if the present server knows these restrictions. A new server has nothing to release.
    pub fn send_if_known(&self, restrictions: u64, line: Vec<u8>) {
        if let Some(connection) = &*self.current.lock()
            && connection.known_restrictions.contains(&restrictions)
        {
            let _ = connection.outbox.send(line);
        }
    }

    /// Whether a connection has ended, and so taken its processes with it.
    pub fn was_lost(&self) -> bool {
        self.was_lost.load(Ordering::Relaxed)
    }

    /// The first request waits from the outset, so that it hears why the command could not be started.
    fn connect(&self, transport: &Transport, number: u64, waiter: Waiter) -> Result<Connection> {
        let (outbox, queued) = mpsc::unbounded_channel();
        let waiters = Arc::new(Waiters::starting_with(number, waiter));
        let driver = Driver {
            transport: transport.clone(),
            waiters: waiters.clone(),
            outbox: outbox.downgrade(),
            was_lost: self.was_lost.clone(),
        };

        let drive = move || match tokio::runtime::Builder::new_current_thread().enable_all().build() {
            Ok(runtime) => runtime.block_on(driver.run(queued)),
            Err(error) => driver.waiters.fail_all(|_| unreachable(&error)),
        };
        let thread = std::thread::Builder::new().name("toolcrib-remote".to_owned());
        thread.spawn(drive).map_err(unreachable)?;
        Ok(Connection { outbox, waiters, known_restrictions: HashSet::new() })
    }
}

/// A request that has been queued. Dropping it before the reply cancels it.
pub(super) struct PendingRequest {
    number: u64,
    outbox: mpsc::UnboundedSender<Vec<u8>>,
    waiters: Arc<Waiters>,
}

impl PendingRequest {
    /// Queues a line on the same connection as the request.
    pub fn send(&self, line: Vec<u8>) {
        let _ = self.outbox.send(line);
    }

    /// Takes the request back if it has not left yet, and says whether it did.
    pub fn withdraw(&self) -> bool {
        self.waiters.withdraw(self.number)
    }
}

impl Drop for PendingRequest {
    fn drop(&mut self) {
        if self.waiters.remove(self.number) {
            self.send(Kind::Cancel.bare(self.number));
        }
    }
}

/// What the connection's thread runs.
struct Driver {
    transport: Transport,
    waiters: Arc<Waiters>,
    /// For heartbeats. It is weak, so that the connection ends when its last user has gone.
    outbox: mpsc::WeakUnboundedSender<Vec<u8>>,
    was_lost: Arc<AtomicBool>,
}

impl Driver {
    async fn run(&self, mut queued: mpsc::UnboundedReceiver<Vec<u8>>) {
        let (command, incoming) = match self.transport.connect().await {
            Ok(connected) => connected,
            Err(reason) => return self.waiters.fail_all(|_| unreachable(&reason)),
        };

        let reason = tokio::select! {
            reason = self.read(incoming) => reason,
            () = self.write(&command, &mut queued) => "it was closed".to_owned(),
        };

        self.was_lost.store(true, Ordering::Relaxed);
        self.waiters.fail_all(|effect| RemoteCause::ConnectionLost { reason: reason.clone(), effect }.into());
        let _ = command.kill().await;
    }

    /// Returns when nobody can send any more.
    async fn write(&self, command: &Command, queued: &mut mpsc::UnboundedReceiver<Vec<u8>>) {
        while let Some(line) = queued.recv().await {
            // A request that was cancelled while it was queued, as during a slow login, is better never begun.
            if let Some(header) = Frame::header(&line)
                && header.kind == Kind::Call
                && header.number != UNNUMBERED
                && !self.waiters.mark_sent(header.number)
            {
                continue;
            }
            // The reader learns why a write failed.
            let _ = command.send(line).await;
        }
    }

    /// Returns why the connection ended.
    async fn read(&self, mut incoming: Incoming) -> String {
        let mut heartbeat = Heartbeat::new();
        loop {
            let lines = tokio::select! {
                lines = incoming.lines() => lines,
                peer_is_alive = heartbeat.tick() => {
                    if !peer_is_alive {
                        return incoming.failure(&format!("was silent for {} s", Heartbeat::TIMEOUT_SECONDS));
                    }
                    if let Some(outbox) = self.outbox.upgrade() {
                        let _ = outbox.send(Kind::Beat.bare(UNNUMBERED));
                    }
                    continue;
                }
            };
            heartbeat.heard_from_peer();

            let lines = match lines {
                Ok(lines) => lines,
                Err(reason) => return reason,
            };
            for line in lines {
                if self.deliver(line).is_none() {
                    return incoming.failure("printed something that the far end did not send");
                }
            }
        }
    }

    /// `None` if `line` is not a message that a server sends.
    fn deliver(&self, line: Vec<u8>) -> Option<()> {
        let frame = Frame::parse(line)?;
        match frame.kind {
            Kind::Reply | Kind::Event | Kind::Question => self.waiters.deliver(frame),
            Kind::Warning => {
                let warning = clean(frame.body::<String>().ok()?.as_bytes());
                let _ = writeln!(std::io::stderr(), "warning from the far end: {warning}");
            }
            Kind::Beat => {}
            Kind::Restrictions | Kind::Forget | Kind::Call | Kind::Cancel | Kind::Answer => return None,
        }
        Some(())
    }
}

impl Drop for Driver {
    /// Nobody is left waiting, even after a panic.
    fn drop(&mut self) {
        self.waiters.fail_all(thread_failed);
    }
}

fn unreachable(reason: impl ToString) -> Error {
    RemoteCause::Unreachable { reason: reason.to_string() }.into()
}

pub(super) fn thread_failed(effect: PossibleEffect) -> Error {
    RemoteCause::ConnectionLost { reason: "its thread failed".to_owned(), effect }.into()
}
