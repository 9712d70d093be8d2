//! `toolcrib backend`: one connection on stdin and stdout, whose end is the end of everything that it started.

use std::collections::HashMap;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use futures::FutureExt;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader, Stdin};
use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinSet;
use toolcrib_core::config::Settings;
use toolcrib_core::text::shorten;
use toolcrib_core::{Call, Config, Error, ErrorCode, Ports, Result, Session, blocking};

use super::answer::Backends;
use super::calls::Request;
use super::terms::Terms;
use super::wire::{FAR_GREETING, Frame, Kind, NEAR_GREETING, Pulse, Splitter, VERSION};
use toolcrib_workspace::Site;

/// Lists each built-in tool, and whether the settings leave it on. This crate knows no tools itself.
type Builtins = fn(&Settings) -> Result<Vec<(String, bool)>>;

/// Answers a near end until it leaves, falls silent or `stop` is ready. Changes under way are finished first.
pub async fn serve_backend(settings: Settings, builtins: Builtins, stop: impl Future<Output = ()>) -> Result<()> {
    let own = Own::load(&settings, builtins)?;
    let mut stop = std::pin::pin!(stop);
    let mut stdin = BufReader::with_capacity(256 << 10, tokio::io::stdin());
    tokio::select! {
        greeted = greet(&mut stdin) => greeted?,
        () = &mut stop => return Ok(()),
    }
    let (outbox, queued) = mpsc::unbounded_channel();
    let mut far = Far {
        settings,
        builtins,
        own,
        session: Session::default(),
        workspaces: HashMap::new(),
        open: HashMap::new(),
        tasks: JoinSet::new(),
        outbox,
    };
    let ended = tokio::select! {
        ended = far.read(stdin) => ended,
        () = write(queued) => Ok(()),
        () = stop => Ok(()),
    };
    let (mut tasks, session) = (std::mem::take(&mut far.tasks), far.session.clone());
    drop(far);
    while tasks.join_next().await.is_some() {}
    session.close().await;
    ended
}

async fn greet(stdin: &mut BufReader<Stdin>) -> Result<()> {
    let mut line = Vec::new();
    stdin.take(200).read_until(b'\n', &mut line).await.map_err(broken)?;
    let line = String::from_utf8_lossy(&line);
    let Some(version) = line.trim_end().strip_prefix(NEAR_GREETING) else {
        return Err(ErrorCode::BadArguments.with(match line.is_empty() {
            true => "stdin is closed. `backend_command` must pass it on: docker and kubectl need -i, and ssh no -n",
            false => {
                "`toolcrib backend` is for another toolcrib's `backend_command`; an MCP client wants `toolcrib serve`"
            }
        }));
    };
    let mut stdout = tokio::io::stdout();
    stdout.write_all(format!("{FAR_GREETING}{VERSION}\n").as_bytes()).await.map_err(broken)?;
    stdout.flush().await.map_err(broken)?;
    match version {
        VERSION => Ok(()),
        _ => Err(ErrorCode::BadArguments.with(format!(
            "the near end is toolcrib {} and this end is {VERSION}; install one version on both",
            shorten(version, 40)
        ))),
    }
}

/// Returns when the near end takes no more.
async fn write(mut queued: mpsc::UnboundedReceiver<Vec<u8>>) {
    let mut stdout = tokio::io::stdout();
    while let Some(line) = queued.recv().await {
        if stdout.write_all(&line).await.is_err() || stdout.flush().await.is_err() {
            return;
        }
    }
}

fn broken(reason: impl std::fmt::Display) -> Error {
    ErrorCode::IoError.with(format!("the connection failed: {reason}"))
}

/// This end's own settings.
#[derive(Clone)]
struct Own {
    config: Config,
    builtins: Vec<(String, bool)>,
}

impl Own {
    fn load(settings: &Settings, builtins: Builtins) -> Result<Self> {
        // Both ends may read one file, as with a shared home directory. The workspace is here all the same.
        let settings = settings.clone().set("backend_command", Vec::<String>::new());
        Ok(Self { config: crate::settings::load(&settings)?, builtins: builtins(&settings)? })
    }

    /// The backends under `terms`, and their warnings.
    fn workspace(self, terms: Terms, session: &Session) -> Result<(Arc<Backends>, Vec<String>)> {
        let (site, mut ports) = (Site::new(terms.narrow(self.config)?, session)?, Ports::default());
        let warnings = crate::install_workspace(&site, &mut ports)?;
        Ok((Arc::new(Backends { config: site.config, ports, builtins: self.builtins.into() }), warnings))
    }
}

/// It is built in the background, since recovering an interrupted change may have to wait for a lock.
type FutureBackends = futures::future::Shared<futures::future::BoxFuture<'static, Result<Arc<Backends>>>>;

/// A request that has not been answered yet.
struct Open {
    _cancel: oneshot::Sender<()>,
    answers: mpsc::UnboundedSender<Result<()>>,
}

/// A request's own way to the near end.
struct Channel {
    number: u64,
    outbox: mpsc::UnboundedSender<Vec<u8>>,
    answers: tokio::sync::Mutex<mpsc::UnboundedReceiver<Result<()>>>,
}

impl Channel {
    fn send(&self, kind: Kind, body: &impl serde::Serialize) {
        let _ = kind.line(self.number, body).map(|line| self.outbox.send(line));
    }

    async fn ask(self: Arc<Self>, action: String) -> Result<()> {
        let mut answers = self.answers.lock().await;
        self.send(Kind::Question, &action);
        answers.recv().await.unwrap_or_else(|| Err(gave_up()))
    }
}

fn gave_up() -> Error {
    ErrorCode::Cancelled.with("the call was cancelled")
}

struct Far {
    settings: Settings,
    builtins: Builtins,
    own: Own,
    /// Holds the processes, so they outlast a change of terms.
    session: Session,
    /// By the number of their terms.
    workspaces: HashMap<u64, FutureBackends>,
    /// By the number of their request. Dropping one cancels it.
    open: HashMap<u64, Open>,
    /// Each gives the number of its request.
    tasks: JoinSet<u64>,
    outbox: mpsc::UnboundedSender<Vec<u8>>,
}

impl Far {
    async fn read(&mut self, mut stdin: BufReader<Stdin>) -> Result<()> {
        let (mut splitter, mut pulse) = (Splitter::default(), Pulse::new());
        let mut is_first_terms = true;
        loop {
            tokio::select! {
                bytes = stdin.fill_buf() => {
                    let bytes = bytes.map_err(broken)?;
                    let (length, lines) = (bytes.len(), splitter.push(bytes));
                    if length == 0 {
                        return Ok(());
                    }
                    stdin.consume(length);
                    pulse.heard();
                    for line in lines.ok_or_else(|| broken("a line has no end"))? {
                        let frame = Frame::parse(line).ok_or_else(|| broken("a line is not toolcrib's"))?;
                        if frame.kind == Kind::Terms && !std::mem::take(&mut is_first_terms) {
                            self.reload();
                        }
                        self.take(frame)?;
                    }
                }
                Some(Ok(number)) = self.tasks.join_next() => drop(self.open.remove(&number)),
                alive = pulse.next() => match alive {
                    true => drop(self.outbox.send(Kind::Beat.bare(0))),
                    false => return Err(broken(format!("the near end was silent for {} s", Pulse::PATIENCE_SECONDS))),
                },
            }
        }
    }

    fn take(&mut self, frame: Frame) -> Result<()> {
        match frame.kind {
            Kind::Terms => drop(self.workspaces.insert(frame.number, self.build(Terms::read(&frame)?))),
            Kind::Forget => drop(self.workspaces.remove(&frame.number)),
            Kind::Call => self.begin(frame),
            Kind::Cancel => drop(self.open.remove(&frame.number)),
            Kind::Answer => {
                let answer = frame.body()?;
                drop(self.open.get(&frame.number).map(|open| open.answers.send(answer)));
            }
            Kind::Beat => {}
            Kind::Reply | Kind::Warning | Kind::Event | Kind::Question => {
                return Err(broken("the near end spoke as a far end"));
            }
        }
        Ok(())
    }

    /// New terms mean that the near end has reloaded, so this end does too.
    fn reload(&mut self) {
        match Own::load(&self.settings, self.builtins) {
            Ok(own) => self.own = own,
            Err(error) => warn(&self.outbox, &format!("kept the old settings: {error}")),
        }
    }

    fn build(&self, terms: Terms) -> FutureBackends {
        let (own, session, outbox) = (self.own.clone(), self.session.clone(), self.outbox.clone());
        let building = blocking(move || {
            let (workspace, warnings) = own.workspace(terms, &session)?;
            warnings.iter().for_each(|warning| warn(&outbox, warning));
            Ok(workspace)
        });
        building.map(|built| built.map_err(|error| error.context("the remote workspace"))).boxed().shared()
    }

    fn begin(&mut self, frame: Frame) {
        let (number, workspaces, outbox) = (frame.number, self.workspaces.clone(), self.outbox.clone());
        let (cancel, cancelled) = oneshot::channel();
        let (answers, answered) = mpsc::unbounded_channel();
        let channel = Arc::new(Channel { number, outbox: outbox.clone(), answers: answered.into() });
        // Nobody waits for a request numbered 0, so nobody cancels it.
        let cancelled = (number > 0).then(|| {
            self.open.insert(number, Open { _cancel: cancel, answers });
            cancelled
        });
        self.tasks.spawn(async move {
            let answered = AssertUnwindSafe(respond(frame, workspaces, channel, cancelled)).catch_unwind().await;
            let crashed =
                |_| Err(ErrorCode::Internal.with("the remote workspace crashed on this request. This is a bug"));
            let line = answered.unwrap_or_else(crashed).or_else(|error| Kind::Reply.line(number, &Err::<(), _>(error)));
            if let Some(line) = line.ok().filter(|_| number > 0) {
                let _ = outbox.send(line);
            }
            number
        });
    }
}

async fn respond(
    frame: Frame,
    workspaces: HashMap<u64, FutureBackends>,
    channel: Arc<Channel>,
    cancelled: Option<oneshot::Receiver<()>>,
) -> Result<Vec<u8>> {
    let number = frame.number;
    let Request { terms, tool, asks, call } = blocking(move || frame.body()).await?;
    let workspace = { workspaces }.remove(&terms).ok_or_else(|| broken("a request names unknown terms"))?;
    let workspace = workspace.await?;
    workspace.admit(tool.as_deref(), &call)?;
    let Some(mut cancelled) = cancelled else { return workspace.answer(number, call).await };
    if cancelled.try_recv() != Err(oneshot::error::TryRecvError::Empty) {
        return Err(gave_up());
    }
    let events = channel.clone();
    let within = Call::new(tool, Arc::new(move |event| events.send(Kind::Event, event)));
    if asks {
        within.require(Arc::new(move |action| channel.clone().ask(action).boxed()));
    }
    let workspace = Backends { ports: workspace.ports.serving(&within), ..Backends::clone(&workspace) };
    let work = async move {
        let _hold = call.effect().runs_to_its_end().then(|| workspace.ports.call().hold()).transpose()?;
        workspace.answer(number, call).await
    };
    within.drive(work, cancelled.map(drop)).await
}

fn warn(outbox: &mpsc::UnboundedSender<Vec<u8>>, warning: &str) {
    let _ = Kind::Warning.line(0, &warning).map(|line| outbox.send(line));
}
