//! Runs one program under a supervisor, with no guard of its own: callers decide what may run.

use std::ffi::OsString;
use std::io;
use std::os::fd::OwnedFd;

use std::path::PathBuf;
use std::time::Duration;

use toolcrib_core::process::Finished;
use toolcrib_core::{Call, Error, ErrorCode, Result};

use crate::capture::Capture;
use crate::child::{CHUNK_BYTES, Child, Stream, Streams};
use crate::limits::Limits;
use crate::plan::Plan;
use crate::sandbox::Scratch;
use toolcrib_workspace::Site;

/// How much of each end of each stream is kept, unless the caller says otherwise.
const KEPT_END_BYTES: usize = 2 << 20;

enum Directory {
    Path(PathBuf),
    Open(OwnedFd),
}

/// A program to run. It starts with no variables, no input, `/` as its directory, and 30 seconds.
pub struct Program {
    pub plan: Plan,
    pub limits: Limits,
    pub scratch: Option<Scratch>,
    cwd: Directory,
    stdin: Vec<u8>,
    timeout: f64,
    stdout_limit: Option<usize>,
    call: Call,
}

impl Program {
    /// `path` must be absolute.
    pub fn new(path: impl Into<PathBuf>) -> Self {
        let plan = Plan { program: path.into(), ..Plan::default() };
        Self {
            plan,
            limits: Limits::default(),
            scratch: None,
            cwd: Directory::Path("/".into()),
            stdin: Vec::new(),
            timeout: 30.0,
            stdout_limit: None,
            call: Call::default(),
        }
    }

    /// Adds arguments.
    pub fn args(mut self, args: impl IntoIterator<Item = impl Into<OsString>>) -> Self {
        self.plan.args.extend(args.into_iter().map(Into::into));
        self
    }

    /// Adds variables. It gets no others.
    pub fn env(mut self, env: impl IntoIterator<Item = (impl Into<OsString>, impl Into<OsString>)>) -> Self {
        self.plan.env.extend(env.into_iter().map(|(name, value)| (name.into(), value.into())));
        self
    }

    pub fn cwd(self, path: impl Into<PathBuf>) -> Self {
        Self { cwd: Directory::Path(path.into()), ..self }
    }

    /// A directory that the jail has opened.
    pub fn cwd_handle(self, handle: OwnedFd) -> Self {
        Self { cwd: Directory::Open(handle), ..self }
    }

    pub fn stdin(self, stdin: Vec<u8>) -> Self {
        Self { stdin, ..self }
    }

    pub fn timeout(self, seconds: f64) -> Self {
        Self { timeout: seconds, ..self }
    }

    /// It is stopped when `call` is cancelled.
    pub fn stopped_with(self, call: &Call) -> Self {
        Self { call: call.clone(), ..self }
    }

    /// Keeps only the first `bytes` of stdout, all in `head`. A program that prints more is stopped, and `dropped` is
    /// then above 0.
    pub fn stdout_limit(self, bytes: usize) -> Self {
        Self { stdout_limit: Some(bytes), ..self }
    }
}

/// A program, or what one that has exited left running, with its output.
pub struct Running {
    pub child: Child,
    pub stdout: Option<Stream>,
    pub stderr: Option<Stream>,
    pub limits: Limits,
}

#[derive(Clone)]
pub struct Runner {
    supervisor: Option<PathBuf>,
}

impl Runner {
    pub fn new(site: &Site) -> Self {
        Self { supervisor: crate::helper::program(site) }
    }

    pub fn supervisor(&self) -> Option<&PathBuf> {
        self.supervisor.as_ref()
    }

    /// Runs it to its end or its timeout. A program that does not exist is `unavailable`.
    pub async fn run(&self, program: Program) -> Result<Finished> {
        Ok(self.run_and_keep(program).await?.0)
    }

    /// Also gives its supervisor, if the plan keeps what it left running or its scratch directory.
    pub async fn run_and_keep(&self, mut program: Program) -> Result<(Finished, Option<Running>)> {
        let (limits, call) = (std::mem::take(&mut program.limits), program.call.clone());
        let keeps_scratch = program.plan.keeps_scratch;
        let (input, timeout, stdout_limit) =
            (std::mem::take(&mut program.stdin), program.timeout, program.stdout_limit);
        let (mut child, Streams { stdin, mut stdout, mut stderr }) = self.start(program).await?;
        let both_ends = || Capture::new(KEPT_END_BYTES, KEPT_END_BYTES);
        let (mut out, mut err) = (stdout_limit.map_or_else(both_ends, |limit| Capture::new(limit, 0)), both_ends());
        let (mut out_buffer, mut err_buffer) = (vec![0; CHUNK_BYTES], vec![0; CHUNK_BYTES]);
        // A program need not read its input, so a failed write is no failure.
        let mut feeding = std::pin::pin!(async move { stdin.write_all(&mut &input[..]).await });
        let mut deadline = std::pin::pin!(tokio::time::sleep(seconds(timeout)));
        let (mut fed, mut stopped, mut timed_out) = (false, false, None);
        let ending = loop {
            tokio::select! {
                ending = child.ended() => break ending,
                _ = &mut feeding, if !fed => fed = true,
                bytes = Stream::read(&mut stdout, &mut out_buffer) => out.push(bytes),
                bytes = Stream::read(&mut stderr, &mut err_buffer) => err.push(bytes),
                () = &mut deadline, if !stopped => timed_out = Some(timeout),
                () = call.cancelled(), if !stopped => {}
            }
            if !stopped
                && (timed_out.is_some() || call.check().is_err() || (stdout_limit.is_some() && out.has_dropped()))
            {
                stopped = true;
                child.stop();
            }
        };
        Stream::drain(&stdout, &mut out_buffer, |bytes| out.push(bytes));
        Stream::drain(&stderr, &mut err_buffer, |bytes| err.push(bytes));
        let (printed, complained) = (out.take(), err.take());
        let last_words = [&printed.head, &printed.tail, &complained.head, &complained.tail].map(|end| &end[..]);
        let exit = limits.exit(ending, &last_words);
        limits.refusals.report(&call);
        let kept = (ending.kept_others || keeps_scratch).then_some(Running { child, stdout, stderr, limits });
        Ok((Finished::default().exit(exit).timed_out(timed_out).stdout(printed).stderr(complained), kept))
    }

    pub async fn start(&self, Program { mut plan, cwd, scratch, .. }: Program) -> Result<(Child, Streams)> {
        let has_nul = |text: &OsString| text.as_encoded_bytes().contains(&0);
        if plan.args.iter().chain(plan.env.iter().flat_map(|(name, value)| [name, value])).any(has_nul) {
            return Err(ErrorCode::BadArguments.with("an argument holds a NUL character, which no program can take"));
        }
        tracing::debug!(program = %plan.program.display(), "starting");
        let cwd = match cwd {
            Directory::Open(handle) => handle,
            Directory::Path(path) => std::fs::File::open(&path)
                .map_err(|error| ErrorCode::IoError.with(format!("cannot enter {}: {error}", path.display())))?
                .into(),
        };
        plan.scratch = scratch.as_ref().map(|scratch| scratch.top().to_owned());
        let supervisor = self.supervisor.as_deref().ok_or_else(|| {
            ErrorCode::Unavailable.with("there is no program to start as a supervisor; set `worker_program`")
        })?;
        let plan = plan.into_command();
        let started = Child::start(supervisor, &plan, cwd).await.map_err(|error| start_failure(&plan, &error))?;
        scratch.into_iter().for_each(Scratch::hand_over);
        Ok(started)
    }
}

/// Any number as a duration: what is not a positive time is none, and the longest is a year.
pub fn seconds(seconds: f64) -> Duration {
    Duration::try_from_secs_f64(seconds.clamp(0.0, 3e7)).unwrap_or_default()
}

fn start_failure(plan: &crate::command::Command, error: &io::Error) -> Error {
    let program = plan.program.display();
    match error.raw_os_error() {
        Some(libc::ENOENT) if plan.program.exists() => ErrorCode::Unavailable.with(format!(
            "cannot start {program}: the interpreter in its #! line is missing, or that line ends in CRLF"
        )),
        Some(libc::ENOENT) => ErrorCode::Unavailable.with(format!("{program} does not exist")),
        Some(libc::E2BIG) => ErrorCode::TooLarge
            .with("the arguments are longer than the system allows; pass long text by `stdin` or in a file"),
        _ => ErrorCode::IoError.with(format!("cannot start {program}: {error}")),
    }
}
