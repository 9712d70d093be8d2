//! Starts a [`Command`] under a supervisor, feeds it its input and gathers its output.
//!
//! The runner has no guard of its own: its callers decide what may run. Nothing runs without a supervisor, since only
//! that can promise that no process outlives toolcrib.

use std::ffi::OsString;
use std::io;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use tokio::time::Instant;
use toolcrib_core::process::{Finished, Handover};
use toolcrib_core::report::{CommandCause, CommandNote};
use toolcrib_core::{Error, Result};
use toolcrib_sys::terminal;
use toolcrib_workspace::Site;

use crate::child::{CHUNK_BYTES, Child, Stream, Streams};
use crate::command::Command;
use crate::output_buffer::OutputBuffer;
use crate::prompt::ends_in_prompt;
use crate::supervisors::Supervisors;
use crate::{exit, helper};

/// How much of each end of each stream is kept, unless the command says otherwise.
const KEPT_END_BYTES: usize = 2 << 20;

/// A program on a terminal is taken to wait for input after a pause of this length, or of the shorter one at a prompt.
const SILENCE: Duration = Duration::from_secs(10);
const PROMPT_PAUSE: Duration = Duration::from_millis(500);

const YEAR_SECONDS: f64 = 3e7;

#[derive(Clone)]
pub struct Runner {
    site: Site,
    supervisor: Arc<OnceLock<PathBuf>>,
}

/// A command that has been started, or what one that has exited left running.
pub struct Running {
    pub command: Command,
    pub child: Child,
    pub stdin: Option<Stream>,
    pub stdout: Option<Stream>,
    pub stderr: Option<Stream>,
    /// When whoever takes it over is to end it.
    pub deadline: Option<Instant>,
    /// What has been read of a character or an escape sequence that stdout and stderr have yet to complete.
    pub begun: [Vec<u8>; 2],
}

/// How a command ended.
pub struct Outcome {
    pub finished: Finished,
    /// Its supervisor, if that is still at work: it keeps processes that were left running, or the scratch directory.
    pub kept: Option<Running>,
    /// Why it has been handed over. It is then the command itself that is `kept`, and `finished` has only its output.
    pub handed_over: Option<CommandNote>,
}

impl Runner {
    pub fn new(site: &Site) -> Self {
        Self { site: site.clone(), supervisor: Arc::default() }
    }

    /// The program that is started as a supervisor.
    pub fn supervisor(&self) -> Result<&Path> {
        if let Some(known) = self.supervisor.get() {
            return Ok(known);
        }
        let found = helper::program(&self.site).ok_or(CommandCause::NoSupervisor)?;
        Ok(self.supervisor.get_or_init(|| found))
    }

    /// Runs a command to its end or its timeout. A program that does not exist is `unavailable`.
    pub async fn run(&self, command: Command) -> Result<Finished> {
        Ok(self.run_and_keep(command).await?.finished)
    }

    /// As [`Runner::run`], for a command that may be handed over, or keep its children or its scratch directory.
    pub async fn run_and_keep(&self, mut command: Command) -> Result<Outcome> {
        let input = std::mem::take(&mut command.stdin);
        let call = std::mem::take(&mut command.call);
        let Running { mut command, mut child, mut stdin, mut stdout, mut stderr, .. } = self.start(command).await?;

        let mut out = match command.stdout_limit {
            Some(limit) => OutputBuffer::new(limit, 0),
            None => OutputBuffer::new(KEPT_END_BYTES, KEPT_END_BYTES),
        };
        let mut err = OutputBuffer::new(KEPT_END_BYTES, KEPT_END_BYTES);
        let mut out_chunk = vec![0; CHUNK_BYTES];
        let mut err_chunk = vec![0; CHUNK_BYTES];
        let mut unsent = &input[..];
        let mut deadline = std::pin::pin!(tokio::time::sleep(seconds(command.timeout)));

        let mut is_fed = false;
        let mut is_stopping = false;
        let mut timed_out = None;
        let mut last_heard = Instant::now();
        let mut pause = PROMPT_PAUSE;
        let ending = loop {
            let may_prompt = command.terminal && command.handover != Handover::Never && is_fed && !is_stopping;
            tokio::select! {
                ending = child.ended() => break Ok(ending),
                () = feed(&mut stdin, &mut unsent, command.terminal), if !is_fed => is_fed = true,
                bytes = Stream::read(&mut stdout, &mut out_chunk) => {
                    out.push(bytes);
                    last_heard = Instant::now();
                    pause = PROMPT_PAUSE;
                }
                () = tokio::time::sleep_until(last_heard + pause), if may_prompt => {
                    let reads_keys = stdout.as_ref().is_some_and(terminal::reads_single_keys);
                    if pause == SILENCE || reads_keys || ends_in_prompt(out.end()) {
                        break Err(CommandNote::WaitsForInput);
                    }
                    pause = SILENCE;
                }
                bytes = Stream::read(&mut stderr, &mut err_chunk) => err.push(bytes),
                () = &mut deadline, if !is_stopping => {
                    if command.handover == Handover::AtPromptOrTimeout {
                        break Err(CommandNote::OutlastedItsCall { seconds: command.timeout.ceil() as u64 });
                    }
                    timed_out = Some(command.timeout);
                }
                () = call.cancelled(), if !is_stopping => {}
            }
            let printed_too_much = command.stdout_limit.is_some() && out.has_dropped();
            if !is_stopping && (timed_out.is_some() || call.check().is_err() || printed_too_much) {
                is_stopping = true;
                child.stop();
            }
        };
        Stream::drain(&stdout, &mut out_chunk, |bytes| out.push(bytes));
        Stream::drain(&stderr, &mut err_chunk, |bytes| err.push(bytes));
        if let Some(confinement) = &command.confinement {
            confinement.refusals.report(&call);
        }

        let ending = match ending {
            Ok(ending) => ending,
            Err(reason) => {
                command.stdin = unsent.to_vec();
                let begun = [out.take_begun(), err.take_begun()];
                let deadline = (command.handover == Handover::AtPrompt).then(|| deadline.deadline());
                let kept = Some(Running { command, child, stdin, stdout, stderr, deadline, begun });
                return Ok(Outcome {
                    finished: Finished::default().stdout(out.take()).stderr(err.take()),
                    kept,
                    handed_over: Some(reason),
                });
            }
        };

        let out = out.take();
        let err = err.take();
        let exit = exit::describe(&command, ending, &[&out.head, &out.tail, &err.head, &err.tail]);
        let finished = Finished::default().exit(exit).timed_out(timed_out).stdout(out).stderr(err);
        let is_kept = ending.kept_others || command.supervision.keeps_scratch;
        let kept = is_kept.then_some(Running {
            command,
            child,
            stdin: None,
            stdout,
            stderr,
            deadline: None,
            begun: Default::default(),
        });
        Ok(Outcome { finished, kept, handed_over: None })
    }

    /// Starts a command, and leaves its streams to the caller. Its `stdin`, `timeout` and `call` are not used.
    pub async fn start(&self, mut command: Command) -> Result<Running> {
        let (Streams { stdin, stdout, stderr }, theirs) =
            Streams::open(&command).map_err(|error| start_failure(&command, &error))?;
        let child = self.start_with(&mut command, theirs).await?;
        Ok(Running { command, child, stdin: Some(stdin), stdout, stderr, deadline: None, begun: Default::default() })
    }

    /// As [`Runner::start`], with these as its stdin, stdout and stderr.
    pub async fn start_with(&self, command: &mut Command, streams: [OwnedFd; 3]) -> Result<Child> {
        let has_nul = |text: &OsString| text.as_encoded_bytes().contains(&0);
        if command.args.iter().chain(command.env.keys()).chain(command.env.values()).any(has_nul) {
            return Err(CommandCause::NulInArgument.into());
        }
        let supervisor = self.supervisor()?;
        let cwd = open_cwd(command)?;

        tracing::debug!(program = %command.program.display(), "starting");
        let started = Child::start(&Supervisors::of(&self.site.session), supervisor, command, streams, cwd).await;
        let child = started.map_err(|error| start_failure(command, &error))?;
        if let Some(confinement) = &command.confinement {
            confinement.scratch.hand_over();
        }
        Ok(child)
    }
}

impl Running {
    /// Ends it, and waits until nothing of it is left.
    pub async fn end(mut self) {
        self.child.stop();
        self.child.ended().await;
    }
}

/// Any number as a duration: what is not a positive time is none, and the longest is a year.
pub fn seconds(seconds: f64) -> Duration {
    Duration::try_from_secs_f64(seconds.clamp(0.0, YEAR_SECONDS)).unwrap_or_default()
}

/// Writes the input, and then closes the stream unless it is a terminal. If this is cancelled, `input` is what is left.
///
/// A program need not read its input, so a failed write is no failure.
pub async fn feed(stdin: &mut Option<Stream>, input: &mut &[u8], is_terminal: bool) {
    if let Some(stream) = stdin {
        let _ = stream.write_all(input).await;
    }
    *input = &[];
    if !is_terminal {
        *stdin = None;
    }
}

fn open_cwd(command: &mut Command) -> Result<OwnedFd> {
    if let Some(handle) = command.cwd_handle.take() {
        return Ok(handle);
    }
    std::fs::File::open(&command.cwd).map(OwnedFd::from).map_err(|error| {
        CommandCause::CannotEnter { directory: command.cwd.display().to_string(), reason: error.to_string() }.into()
    })
}

fn start_failure(command: &Command, error: &io::Error) -> Error {
    let path = command.program.display().to_string();
    let cause = match error.kind() {
        io::ErrorKind::NotFound if command.program.exists() => CommandCause::BadInterpreterLine { path },
        io::ErrorKind::NotFound => CommandCause::ProgramMissing { path },
        io::ErrorKind::ArgumentListTooLong => CommandCause::ArgumentsTooLong,
        _ => CommandCause::CannotStart { path, reason: error.to_string() },
    };
    cause.into()
}
