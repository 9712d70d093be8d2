//! `connect`: the connection over which the Python and TypeScript packages use a toolbox.
//!
//! MCP has no batches and no reply to a cancelled call, and its clients must not reach the raw operations. Here each
//! line is a number, a space and JSON. The first request is an [`Opening`] and each later one a [`Request`]. The reply
//! has the same number and a `value` or an `error`, and lines with a `question` may come before it.

use std::cell::RefCell;
use std::collections::HashMap;
use std::os::fd::{AsFd, OwnedFd};
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use clap::ValueEnum;
use futures::future::{BoxFuture, Shared};
use futures::stream::FuturesUnordered;
use futures::{FutureExt, StreamExt};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::unix::pipe;
use tokio::sync::{Semaphore, mpsc, oneshot};
use toolcrib::{Approval, Dialect, Error, ErrorCode, Output, Question, Result, Settings, ToolCall, Toolbox, Turn};
use toolcrib_core::call::Caller;
use toolcrib_core::dispatch::Dispatcher;
use toolcrib_tools::raw;

use crate::catalogue::Format;
use crate::signals::Signals;

/// Raised whenever a package of an earlier version could no longer use this binary.
const PROTOCOL: u32 = 1;
/// As over MCP. The others wait their turn.
const MAX_CALLS: usize = 64;

#[derive(Deserialize)]
struct Opening {
    protocol: u32,
    client: String,
    config: Option<PathBuf>,
    settings: Map<String, Value>,
    can_ask: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Request {
    Call(Named),
    Raw(Named),
    /// An operation on one of this workspace's forks.
    Fork(Value),
    Batch(Vec<Named>),
    Answer {
        dialect: String,
        reply: Value,
    },
    Definitions(String),
    Prompt,
    /// What the packages' methods and types are generated from.
    Catalogue,
    /// Cancels the request of this number, whose reply then says what happened.
    Cancel,
    /// Answers the question of this number: `once`, `session`, or anything else to refuse.
    Approve {
        decision: String,
        reason: String,
    },
}

#[derive(Deserialize)]
struct Named {
    name: String,
    arguments: Value,
}

/// A request's number, its question, and where the answer goes.
type Asked = (u64, Question, oneshot::Sender<Approval>);
type Stop = Shared<BoxFuture<'static, ()>>;

struct Connection {
    dispatcher: Dispatcher,
    client: String,
    ask: Option<mpsc::UnboundedSender<Asked>>,
    places: Semaphore,
    /// Dropping one cancels its request.
    running: RefCell<HashMap<u64, oneshot::Sender<()>>>,
}

pub async fn run() -> Result<ExitCode> {
    let unusable = |error| ErrorCode::IoError.with(format!("`connect` needs pipes as stdin and stdout: {error}"));
    let input = unblocked(std::io::stdin()).and_then(pipe::Receiver::from_owned_fd_unchecked).map_err(unusable)?;
    let mut output = unblocked(std::io::stdout()).and_then(pipe::Sender::from_owned_fd_unchecked).map_err(unusable)?;
    let mut lines = BufReader::with_capacity(64 << 10, input).split(b'\n');
    let mut signals = Signals::ending()?;
    let Ok(Some(first)) = lines.next_segment().await else { return Ok(ExitCode::SUCCESS) };
    let (ask, mut questions) = mpsc::unbounded_channel();
    let (number, opening) = parse(&first);
    let connection = opening.and_then(|opening| Connection::open(opening, ask));
    send(&mut output, number, reply(connection.as_ref().map(Connection::greeting).map_err(Error::clone))).await;
    let Ok(connection) = connection else { return Ok(ExitCode::from(crate::USAGE_ERROR)) };

    let mut requests = FuturesUnordered::new();
    let (mut unanswered, mut asked) = (HashMap::<u64, oneshot::Sender<Approval>>::new(), 0);
    loop {
        tokio::select! {
            biased;
            Some((number, result)) = requests.next() => send(&mut output, number, reply(result)).await,
            Some((number, Question { tool, action, lifts_guard, .. }, answer)) = questions.recv() => {
                asked += 1;
                unanswered.retain(|_, answer| !answer.is_closed());
                unanswered.insert(asked, answer);
                let question = json!({"number": asked, "tool": tool, "action": action, "lifts_guard": lifts_guard});
                send(&mut output, number, json!({"question": question})).await;
            }
            _ = signals.next() => break,
            line = lines.next_segment() => match line.ok().flatten().as_deref().map(parse) {
                None => break,
                Some((number, Err(error))) => send(&mut output, number, reply(Err(error))).await,
                Some((number, Ok(Request::Cancel))) => drop(connection.running.borrow_mut().remove(&number)),
                Some((number, Ok(Request::Approve { decision, reason }))) => {
                    drop(unanswered.remove(&number).map(|answer| answer.send(approval(&decision, reason))));
                }
                Some((number, Ok(request))) => requests.push(connection.begin(number, request)),
            },
        }
    }
    connection.running.borrow_mut().clear();
    let last_replies = async {
        while let Some((number, result)) = requests.next().await {
            send(&mut output, number, reply(result)).await;
        }
    };
    tokio::join!(connection.dispatcher.close(), last_replies);
    Ok(ExitCode::SUCCESS)
}

/// Node gives a child sockets where Python gives it pipes. This mode suits both.
fn unblocked(stream: impl AsFd) -> std::io::Result<OwnedFd> {
    let stream = std::os::unix::net::UnixStream::from(stream.as_fd().try_clone_to_owned()?);
    stream.set_nonblocking(true)?;
    Ok(stream.into())
}

/// The number stands outside the JSON, so that a request which cannot be read still gets its reply.
fn parse<T: DeserializeOwned>(line: &[u8]) -> (u64, Result<T>) {
    let (number, json) = line.split_at(line.iter().position(|byte| *byte == b' ').unwrap_or(0));
    let unreadable = |error| ErrorCode::BadArguments.with(format!("the request cannot be read: {error}"));
    (String::from_utf8_lossy(number).parse().unwrap_or(0), serde_json::from_slice(json).map_err(unreadable))
}

/// A client that has gone is noticed at the end of its input.
async fn send(output: &mut pipe::Sender, number: u64, message: Value) {
    let mut line = format!("{number} ").into_bytes();
    let _ = serde_json::to_writer(&mut line, &message);
    line.push(b'\n');
    let _ = output.write_all(&line).await;
}

fn reply(result: Result<Value>) -> Value {
    Value::from_iter([result.map_or_else(|error| ("error", json!(error)), |value| ("value", value))])
}

fn with_data(output: Output) -> Value {
    let mut value = json!(output);
    value["data"] = output.data().cloned().unwrap_or_default();
    value["data_truncated"] = output.data_truncated().into();
    value
}

fn approval(decision: &str, reason: String) -> Approval {
    match decision {
        "once" => Approval::Once,
        "session" => Approval::Session,
        _ => Approval::No(reason),
    }
}

fn dialect(name: &str) -> Result<Dialect> {
    Format::from_str(name, false).ok().and_then(Format::dialect).ok_or_else(|| {
        ErrorCode::BadArguments.with(format!("there is no dialect `{name}`; use one of {}", dialects().join(", ")))
    })
}

fn dialects() -> Vec<String> {
    let formats = Format::value_variants().iter().filter(|format| format.dialect().is_some());
    formats.filter_map(|format| Some(format.to_possible_value()?.get_name().to_owned())).collect()
}

impl Connection {
    fn open(opening: Opening, ask: mpsc::UnboundedSender<Asked>) -> Result<Self> {
        if opening.protocol != PROTOCOL {
            return Err(ErrorCode::Unavailable.with(format!(
                "this package cannot use the binary of toolcrib {}; use the one that came with it",
                env!("CARGO_PKG_VERSION")
            )));
        }
        let settings = opening.config.into_iter().fold(Settings::new(), Settings::file);
        let settings = opening.settings.into_iter().fold(settings, |settings, (key, value)| settings.set(key, value));
        // No thread has been started yet.
        let settings = toolcrib_host::forks::enter(settings)?;
        Ok(Self {
            dispatcher: Toolbox::builder().settings(settings).build()?.into_dispatcher(),
            client: opening.client,
            ask: opening.can_ask.then_some(ask),
            places: Semaphore::new(MAX_CALLS),
            running: RefCell::default(),
        })
    }

    /// With the calls that change nothing, so that a client can tell what a death of this process may have cost.
    fn greeting(&self) -> Value {
        let tools = self.dispatcher.catalogue().into_iter().filter(|tool| tool.annotations.read_only);
        json!({
            "warnings": self.dispatcher.warnings(),
            "read_only": {"call": tools.map(|tool| tool.name).collect::<Vec<_>>(), "raw": raw::READ_ONLY},
        })
    }

    fn begin(&self, number: u64, request: Request) -> impl Future<Output = (u64, Result<Value>)> {
        let (held, dropped) = oneshot::channel();
        self.running.borrow_mut().insert(number, held);
        let stop = dropped.map(drop).boxed().shared();
        async move {
            let result = tokio::select! {
                biased;
                () = stop.clone() => Err(ErrorCode::Cancelled.with("the call was cancelled before it began")),
                _place = self.places.acquire() => self.carry_out(number, request, stop.clone()).await,
            };
            self.running.borrow_mut().remove(&number);
            (number, result)
        }
    }

    fn dispatcher_for(&self, number: u64) -> Dispatcher {
        let mut caller = Caller { name: Some(self.client.clone()), ..Caller::default() };
        if let Some(ask) = self.ask.clone() {
            caller.approver = Some(Arc::new(move |question| {
                let (answer, answered) = oneshot::channel();
                let _ = ask.send((number, question, answer));
                answered.map(Result::ok).boxed()
            }));
        }
        self.dispatcher.called_by(caller)
    }

    async fn carry_out(&self, number: u64, request: Request, stop: Stop) -> Result<Value> {
        let dispatcher = self.dispatcher_for(number);
        match request {
            Request::Call(call) => dispatcher.call_until(&call.name, call.arguments, stop).await.map(with_data),
            Request::Raw(call) => raw::call(&dispatcher, &call.name, call.arguments, stop).await.map(with_data),
            Request::Fork(request) => toolcrib::call_on_fork(&dispatcher, request, stop).await.map(with_data),
            Request::Batch(calls) => {
                let calls = calls.into_iter().map(|call| ToolCall::new(call.name, call.arguments)).collect();
                let results = dispatcher.call_batch_until(calls, stop).await;
                Ok(results.into_iter().map(|result| reply(result.map(with_data))).collect())
            }
            Request::Answer { dialect: name, reply } => {
                let turn = Turn::parse(dialect(&name)?, &reply)?;
                Ok(turn.messages(&dispatcher.call_batch_until(turn.calls().to_vec(), stop).await).into())
            }
            Request::Definitions(name) => {
                let dialect = dialect(&name)?;
                dispatcher.discover(crate::DISCOVERY_PATIENCE).await;
                Ok(dispatcher.definitions(dialect).into())
            }
            Request::Prompt => {
                dispatcher.discover(crate::DISCOVERY_PATIENCE).await;
                Ok(dispatcher.prompt().into())
            }
            Request::Catalogue => {
                let tools = dispatcher.catalogue().into_iter().map(|tool| {
                    json!({"name": tool.name, "description": tool.description, "arguments": tool.schema, "data": tool.data_schema()})
                });
                let (tools, raw): (Value, _) = (tools.collect(), raw::names().collect::<Value>());
                Ok(json!({"tools": tools, "raw": raw, "codes": ErrorCode::ALL, "dialects": dialects()}))
            }
            Request::Cancel | Request::Approve { .. } => unreachable!("these get no reply"),
        }
    }
}
