//! `toolcrib backend`: the end that is beside the files.
//!
//! It serves one client on stdin and stdout. This module reads the client's messages and routes them. Each request
//! runs in a task of its own ([`task`]), against the [`backends`] that were built for the restrictions which it names.
//! When the connection ends, changes that have begun are finished, and every process that the server started is ended.

mod backends;
mod task;

use std::collections::HashMap;
use std::sync::Arc;

use futures::FutureExt;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader, Stdin};
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use toolcrib_core::config::Settings;
use toolcrib_core::text::shorten;
use toolcrib_core::{ErrorCode, Ports, Result, Session, blocking};

use super::restrictions::Restrictions;
use super::wire::{CLIENT_GREETING, Frame, Heartbeat, Kind, LineSplitter, SERVER_GREETING, UNNUMBERED, VERSION};
use backends::{ListBuiltins, OwnSettings};
use task::{FutureBackends, Outbox, RequestHandle, broken};

/// Answers a client until it leaves, falls silent or `stop` is ready. Changes under way are finished first.
pub async fn serve(settings: Settings, list_builtins: ListBuiltins, stop: impl Future<Output = ()>) -> Result<()> {
    serve_in(Session::default(), Ports::default(), settings, list_builtins, stop).await
}

/// As [`serve`], in a session that has begun and with more ports.
pub(crate) async fn serve_in(
    session: Session,
    more_ports: Ports,
    settings: Settings,
    list_builtins: ListBuiltins,
    stop: impl Future<Output = ()>,
) -> Result<()> {
    let own_settings = OwnSettings::load(&settings, list_builtins)?;
    let mut stop = std::pin::pin!(stop);
    let mut stdin = BufReader::with_capacity(256 << 10, tokio::io::stdin());
    tokio::select! {
        greeted = exchange_greetings(&mut stdin) => greeted?,
        () = &mut stop => return Ok(()),
    }

    let (outbox, queued) = mpsc::unbounded_channel();
    let mut server = Server {
        sources: settings,
        list_builtins,
        own_settings,
        has_seen_restrictions: false,
        session,
        more_ports,
        backends: HashMap::new(),
        unanswered: HashMap::new(),
        tasks: JoinSet::new(),
        outbox: Outbox(outbox),
    };
    let outcome = tokio::select! {
        outcome = server.read(stdin) => outcome,
        () = write(queued) => Ok(()),
        () = stop => Ok(()),
    };

    server.shut_down().await;
    outcome
}

async fn exchange_greetings(stdin: &mut BufReader<Stdin>) -> Result<()> {
    let mut line = Vec::new();
    stdin.take(200).read_until(b'\n', &mut line).await.map_err(broken)?;
    if line.is_empty() {
        return Err(ErrorCode::BadArguments
            .with("stdin is closed. `backend_command` must pass it on: docker and kubectl need -i, and ssh no -n"));
    }
    let line = String::from_utf8_lossy(&line);
    let Some(client_version) = line.trim_end().strip_prefix(CLIENT_GREETING) else {
        return Err(ErrorCode::BadArguments.with(
            "`toolcrib backend` is for another toolcrib's `backend_command`; an MCP client wants `toolcrib serve`",
        ));
    };

    // A client of another version is greeted too, so that it can name both versions in its own error.
    let mut stdout = tokio::io::stdout();
    stdout.write_all(format!("{SERVER_GREETING}{VERSION}\n").as_bytes()).await.map_err(broken)?;
    stdout.flush().await.map_err(broken)?;

    if client_version != VERSION {
        return Err(ErrorCode::BadArguments.with(format!(
            "the near end is toolcrib {} and this end is {VERSION}; install the same build on both",
            shorten(client_version, 60)
        )));
    }
    Ok(())
}

/// Returns when the client takes no more.
async fn write(mut queued: mpsc::UnboundedReceiver<Vec<u8>>) {
    let mut stdout = tokio::io::stdout();
    while let Some(line) = queued.recv().await {
        if stdout.write_all(&line).await.is_err() || stdout.flush().await.is_err() {
            return;
        }
    }
}

struct Server {
    /// Where this end's settings come from, for reading them again.
    sources: Settings,
    list_builtins: ListBuiltins,
    own_settings: OwnSettings,
    has_seen_restrictions: bool,
    /// Holds the processes, so that they outlast a change of restrictions.
    session: Session,
    more_ports: Ports,
    /// By the number of their restrictions.
    backends: HashMap<u64, FutureBackends>,
    /// By the number of their request. Dropping one cancels it.
    unanswered: HashMap<u64, RequestHandle>,
    /// Each gives the number of its request.
    tasks: JoinSet<u64>,
    outbox: Outbox,
}

impl Server {
    /// Returns when the client has closed the connection, or has failed.
    async fn read(&mut self, mut stdin: BufReader<Stdin>) -> Result<()> {
        let mut splitter = LineSplitter::default();
        let mut heartbeat = Heartbeat::new();
        loop {
            tokio::select! {
                bytes = stdin.fill_buf() => {
                    let bytes = bytes.map_err(broken)?;
                    if bytes.is_empty() {
                        return Ok(());
                    }
                    let lines = splitter.push(bytes).ok_or_else(|| broken("a line has no end"))?;
                    let length = bytes.len();
                    stdin.consume(length);
                    heartbeat.heard_from_peer();

                    for line in lines {
                        self.route(Frame::parse(line).ok_or_else(|| broken("a line is not toolcrib's"))?)?;
                    }
                }
                Some(Ok(number)) = self.tasks.join_next() => {
                    self.unanswered.remove(&number);
                }
                peer_is_alive = heartbeat.tick() => {
                    if !peer_is_alive {
                        return Err(broken(format!("the near end was silent for {} s", Heartbeat::TIMEOUT_SECONDS)));
                    }
                    self.outbox.send_line(Kind::Beat.bare(UNNUMBERED));
                }
            }
        }
    }

    fn route(&mut self, frame: Frame) -> Result<()> {
        match frame.kind {
            Kind::Restrictions => self.add_backends(frame.number, Restrictions::read(&frame)?),
            Kind::Forget => {
                self.backends.remove(&frame.number);
            }
            Kind::Call => self.start_request(frame),
            Kind::Cancel => {
                self.unanswered.remove(&frame.number);
            }
            Kind::Answer => {
                let answer = frame.body()?;
                if let Some(request) = self.unanswered.get(&frame.number) {
                    request.answer(answer);
                }
            }
            Kind::Beat => {}
            Kind::Reply | Kind::Warning | Kind::Event | Kind::Question => {
                return Err(broken("the near end spoke as a far end"));
            }
        }
        Ok(())
    }

    fn add_backends(&mut self, number: u64, restrictions: Restrictions) {
        // A second set of restrictions means that the client has reloaded its settings, so this end does too.
        if self.has_seen_restrictions {
            match OwnSettings::load(&self.sources, self.list_builtins) {
                Ok(own_settings) => self.own_settings = own_settings,
                Err(error) => self.outbox.warn(&format!("kept the old settings: {error}")),
            }
        }
        self.has_seen_restrictions = true;

        let own_settings = self.own_settings.clone();
        let session = self.session.clone();
        let ports = self.more_ports.clone();
        let outbox = self.outbox.clone();
        let building = blocking(move || {
            let (backends, warnings) = own_settings.build_backends(restrictions, &session, ports)?;
            for warning in warnings {
                outbox.warn(&warning);
            }
            Ok(Arc::new(backends))
        });
        let building = building.map(|built| built.map_err(|error| error.context("the remote workspace")));
        self.backends.insert(number, building.boxed().shared());
    }

    fn start_request(&mut self, frame: Frame) {
        let number = frame.number;
        let (handle, work) = task::start(frame, self.backends.clone(), self.outbox.clone());
        if number != UNNUMBERED {
            self.unanswered.insert(number, handle);
        }
        self.tasks.spawn(work.map(move |()| number));
    }

    /// Cancels every request, waits for those that must run to their end, and ends the processes.
    async fn shut_down(mut self) {
        self.unanswered.clear();
        self.backends.clear();
        while self.tasks.join_next().await.is_some() {}
        self.session.close().await;
    }
}
