//! The process port on this machine. It takes each request through its steps:
//!
//! 1. The [`Guards`] admit it, and make a [`Command`] of it.
//! 2. The [`Sandbox`] confines that, if the settings say so.
//! 3. A person approves it, if the settings ask for that.
//! 4. The journal begins to record, so that what it does to the workspace can be undone. Where the sandbox allows a
//!    broker, the command takes a capture plan to its supervisor. Otherwise the journal sweeps before and after it.
//! 5. The [`Runner`] runs it to its end, or the session's [`Table`] keeps it as a background process. The runner hands
//!    one over to the table if it waits for input, or outlasts its call.

use std::sync::Arc;

use async_trait::async_trait;
use toolcrib_core::call::Event;
use toolcrib_core::config::WorkspaceGrant;
use toolcrib_core::process::{
    Finished, Input, Origin, Poll, Polled, ProcessBackend, ProcessInfo, ProjectProgram, PythonWorker, Received, Run,
    Service, ServiceId, Snippet,
};
use toolcrib_core::report::{CommandCause, CommandNote};
use toolcrib_core::{Bytes, Call, Config, Result, blocking};
use toolcrib_workspace::recording::{Method, Subject};
use toolcrib_workspace::{Jail, Journal, Recording, RecordingId, Site};

use crate::background::{Label, Table};
use crate::command::Command;
use crate::environment::Environment;
use crate::exit;
use crate::guards::Guards;
use crate::prompt::as_typed;
use crate::runner::{Outcome, Runner, Running, seconds};
use crate::sandbox::{Sandbox, Wanted};
use crate::shown::{line, shown, shown_snippet};

/// What the history shows as the command line of the authored tools' worker.
const AUTHORED_WORKER: &str = "(authored tools)";

#[derive(Clone)]
pub struct LocalProcesses {
    config: Arc<Config>,
    jail: Arc<Jail>,
    environment: Arc<Environment>,
    guards: Arc<Guards>,
    runner: Runner,
    sandbox: Arc<Sandbox>,
    journal: Journal,
    table: Arc<Table>,
    call: Call,
}

impl LocalProcesses {
    pub fn new(site: &Site, environment: Arc<Environment>, runner: Runner, sandbox: Arc<Sandbox>) -> Result<Self> {
        Ok(Self {
            config: site.config.clone(),
            jail: site.jail.clone(),
            guards: Arc::new(Guards::new(site, environment.clone())?),
            environment,
            runner,
            sandbox,
            journal: site.journal(),
            table: Table::of(&site.session),
            call: Call::default(),
        })
    }

    pub fn serving(&self, call: &Call) -> Self {
        Self { call: call.clone(), ..self.clone() }
    }

    fn check_gate(&self) -> Result<()> {
        if self.config.enable_exec_tools { Ok(()) } else { Err(CommandCause::ExecDisabled.into()) }
    }

    fn admit(&self, request: &Run) -> Result<Command> {
        self.check_gate()?;
        let cwd = self.jail.open_directory(&request.cwd)?;
        let mut command = self.guards.admit(request, &cwd.absolute)?;
        command.cwd_handle = Some(cwd.handle);
        command.terminal = request.pty;
        Ok(command)
    }

    /// Makes an admitted command ready to start: confined if it is to be, and approved.
    async fn prepare(&self, mut command: Command, request: &Run) -> Result<Command> {
        // Nobody should be asked about a command that cannot run.
        self.runner.supervisor()?;
        if self.guards.confines(request.origin) {
            command = self.sandbox.confine(command, &self.call).await?;
        } else {
            command.program = self.environment.locate(&command)?;
        }

        let is_confined = command.confinement.is_some();
        self.announce(|| shown(request, is_confined)).await?;
        Ok(command)
    }

    /// The last step before a program that has passed its guards is started.
    async fn announce(&self, action: impl FnOnce() -> String) -> Result<()> {
        self.call.approve(action).await?;
        self.journal.settled().await;
        self.call.report(Event::Started);
        Ok(())
    }

    /// Begins to record what `command` does to the workspace. After an error it must not start.
    async fn begin_recording(&self, command: &mut Command, line: String, in_background: bool) -> Result<Recording> {
        let method = match &command.confinement {
            Some(confinement) if confinement.allows_broker => Method::Broker,
            confinement => Method::Sweep { confined: confinement.is_some() },
        };
        let subject = Subject { command: Some(line), method, in_background };
        let recording = self.journal.begin_recording(&self.call, subject).await?;
        command.capture = recording.capture_plan();
        Ok(recording)
    }

    /// Runs a command. If the request allows, what is still running afterwards becomes a background process.
    async fn run_to_the_end(&self, command: Command, request: Run, recording: RecordingId) -> Result<Finished> {
        let label = Label { name: None, command_line: line(&request), recording };
        // A cancelled call waits until nothing of its program is left, so that no later call meets it at work.
        let _hold = self.call.hold()?;
        let timeout = self.bounded(request.timeout);
        let mut command = command.stdin(input(&request)).timeout(timeout).stopped_with(&self.call);
        command.handover = request.handover;
        let Outcome { mut finished, kept, handed_over } = self.runner.run_and_keep(command).await?;
        let Some(kept) = kept else { return Ok(finished) };

        let note = match (self.table.adopt(kept, label, self.config.max_processes).await, handed_over) {
            (Ok(id), None) => CommandNote::LeftoversKept { id },
            (Ok(id), Some(reason)) => {
                finished.goes_on_as = Some(id);
                reason
            }
            (Err(no_room), None) => no_room,
            (Err(no_room), Some(reason)) => {
                finished.exit = exit::killed();
                finished.timed_out = (reason != CommandNote::WaitsForInput).then_some(timeout);
                no_room
            }
        };
        finished.exit.notes.push(note.into());
        Ok(finished)
    }

    fn mounted_server(&self, name: &str) -> Result<Command> {
        let server = self.config.mcp_servers.get(name);
        let Some((server, program)) = server.and_then(|server| Some((server, server.command.as_ref()?))) else {
            return Err(CommandCause::UnknownServer { name: name.to_owned() }.into());
        };

        // Its own keys are the point of its own variables, so they are not filtered.
        let mut command = Command::new(program)
            .args(&server.args)
            .env(self.environment.variables())
            .env(server.env.iter().map(|(name, value)| (name, value.expose())))
            .cwd(self.jail.root_path().unwrap_or("/".as_ref()));
        command.program = self.environment.locate(&command)?;
        Ok(command)
    }

    async fn start_authored_worker(&self, worker: PythonWorker) -> Result<Running> {
        self.check_gate()?;
        let mut command = self.sandbox.python_worker(worker).await?;
        if self.config.grants.authored.workspace != Some(WorkspaceGrant::Write) {
            return self.runner.start(command).await;
        }

        // It serves many calls, so to the history it is a background process.
        let recording = self.begin_recording(&mut command, AUTHORED_WORKER.to_owned(), true).await?;
        let started = self.runner.start(command).await;
        recording.finish(&self.call, None).await;
        started
    }

    /// A program that succeeded has its result, even if its call was cancelled meanwhile.
    fn unless_cancelled(&self, finished: Finished) -> Result<Finished> {
        if finished.exit.code != 0 {
            self.call.check()?;
        }
        Ok(finished)
    }

    fn bounded(&self, seconds: f64) -> f64 {
        seconds.min(self.config.max_command_timeout)
    }
}

#[async_trait]
impl ProcessBackend for LocalProcesses {
    async fn run(&self, request: Run) -> Result<Finished> {
        let mut command = self.admit(&request)?;
        command.keeps_children = request.keeps_children;
        let mut command = self.prepare(command, &request).await?;

        let recording = self.begin_recording(&mut command, line(&request), false).await?;
        let finished = self.run_to_the_end(command, request, recording.id()).await;
        let ended = finished.as_ref().ok().filter(|finished| finished.goes_on_as.is_none());
        recording.finish(&self.call, ended.map(|finished| finished.exit.code)).await;
        self.unless_cancelled(finished?)
    }

    async fn run_snippet(&self, request: Snippet) -> Result<Finished> {
        self.check_gate()?;
        let wanted = Wanted::new(&request, &self.config)?;
        let mut command =
            self.sandbox.snippet(request.language, request.code.clone(), request.files.clone(), &self.call).await?;
        self.announce(|| shown_snippet(&request)).await?;

        let _hold = self.call.hold()?;
        let work = command.confinement.as_ref().map(|confinement| confinement.scratch.work()).unwrap_or_default();
        command.supervision.keeps_scratch = true;
        let command = command.stdin(request.stdin.0).timeout(self.bounded(request.timeout)).stopped_with(&self.call);
        let Outcome { finished, kept, .. } = self.runner.run_and_keep(command).await?;

        let left = blocking(move || wanted.gather(&work, &request.files)).await;
        if let Some(supervisor) = kept {
            supervisor.end().await;
        }
        Ok(self.unless_cancelled(finished)?.left(left?))
    }

    async fn finds(&self, request: Run) -> Result<bool> {
        let cwd = self.jail.open_directory(&request.cwd)?;
        let command = self.guards.describe(&request, &cwd.absolute);
        if self.guards.confines(request.origin) {
            return self.sandbox.finds(command).await;
        }
        Ok(self.environment.locate(&command).is_ok())
    }

    async fn project_program(&self, request: ProjectProgram) -> Result<Option<String>> {
        let cwd = self.jail.open_directory(&request.cwd)?;
        let candidates = self.environment.project(&cwd.absolute).program_candidates(request.ecosystem, &request.name);
        for candidate in candidates.iter().filter_map(|path| path.to_str()) {
            // A container may lack what a link there leads to, or have what this machine lacks.
            if self.finds(Run::default().origin(Origin::Tool).program(candidate).cwd(&request.cwd)).await? {
                return Ok(Some(candidate.to_owned()));
            }
        }
        Ok(None)
    }

    async fn start(&self, request: Run) -> Result<ProcessInfo> {
        let mut command = self.admit(&request)?;
        command.keeps_children = true;
        command.data_limit = Some(self.config.process_memory.bytes());
        let mut command = self.prepare(command, &request).await?.stdin(input(&request));

        let _hold = self.call.hold()?;
        let recording = self.begin_recording(&mut command, line(&request), true).await?;
        let label = Label { command_line: line(&request), name: request.name, recording: recording.id() };
        let started = match self.call.check() {
            Ok(()) => self.table.start(&self.runner, command, label, self.config.max_processes).await,
            Err(cancelled) => Err(cancelled),
        };
        recording.finish(&self.call, None).await;
        started
    }

    async fn poll(&self, request: Poll) -> Result<Polled> {
        let process = self.table.find(&request.id)?;
        let until = request.until.map(|pattern| regex::RegexBuilder::new(&pattern).multi_line(true).build());
        let until = until.transpose().map_err(|error| CommandCause::BadUntil { reason: error.to_string() })?;

        let is_found = process.wait(seconds(self.bounded(request.wait)), request.awaited, until.as_ref()).await;
        if request.peek {
            return Ok(process.peek());
        }

        let polled = process.take().matched(is_found && until.is_some());
        process.report(&self.call);
        if let Some(recording) = process.recording().filter(|_| polled.process.exit.is_some()) {
            self.journal.report_background(&self.call, recording).await;
        }
        Ok(polled)
    }

    async fn write(&self, Input { id, bytes, close, .. }: Input) -> Result<()> {
        let process = self.table.find(&id)?;
        self.call.approve(|| format!("input for {id}:\n{}", String::from_utf8_lossy(&bytes))).await?;

        let keys = process.begin_input(&bytes);
        let mut unwritten = &keys[..];
        let writing = async {
            process.write(&mut unwritten).await?;
            if close { process.close_input(&bytes).await } else { Ok(()) }
        };
        let in_time = tokio::time::timeout(seconds(self.config.command_timeout), writing).await;
        in_time.unwrap_or_else(|_| {
            let written = keys.len() - unwritten.len();
            Err(CommandCause::InputNotRead { id: process.info().id, written, total: keys.len() }.into())
        })
    }

    async fn list(&self) -> Result<Vec<ProcessInfo>> {
        Ok(self.table.list())
    }

    async fn kill(&self, id: String) -> Result<Polled> {
        let process = self.table.find(&id)?;
        let last = self.table.kill(&id).await?;
        if let Some(recording) = process.recording() {
            self.journal.report_background(&self.call, recording).await;
        }
        Ok(last)
    }

    async fn open(&self, request: Service) -> Result<ServiceId> {
        let number = fastrand::u64(..);
        let (id, running) = match request {
            Service::Mounted(name) => {
                (ServiceId::Mounted(number), self.runner.start(self.mounted_server(&name)?).await?)
            }
            Service::Authored(worker) => (ServiceId::Authored(number), self.start_authored_worker(worker).await?),
        };
        self.table.add_service(id, running);
        Ok(id)
    }

    async fn send(&self, id: ServiceId, bytes: Bytes) -> Result<()> {
        self.table.service(id)?.write(&mut &bytes[..]).await
    }

    async fn receive(&self, id: ServiceId, wait: f64) -> Result<Received> {
        Ok(self.table.service(id)?.receive(seconds(wait)).await)
    }

    async fn stop(&self, id: ServiceId) -> Result<Polled> {
        let last = self.table.service(id)?.end().await;
        self.table.release_service(id);
        Ok(last)
    }

    fn release(&self, id: ServiceId) {
        self.table.release_service(id);
    }
}

fn input(request: &Run) -> Vec<u8> {
    if request.pty { as_typed(&request.stdin) } else { request.stdin.to_vec() }
}

#[cfg(test)]
mod tests {
    use toolcrib_core::report::Cause;
    use toolcrib_core::{Ports, Session};

    use super::*;

    const NO_PATH: &str = "/nonexistent";

    /// This test binary never calls `run_if_helper`. It starts itself again without a PATH, which could hold `toolcrib`.
    #[test]
    fn without_a_supervisor_nothing_runs_and_the_error_says_how_to_get_one() {
        if std::env::var_os("PATH").is_none_or(|path| path != NO_PATH) {
            let mut again = std::process::Command::new(std::env::current_exe().unwrap());
            let output = again.arg("without_a_supervisor").env("PATH", NO_PATH).output().unwrap();
            let printed = String::from_utf8_lossy(&output.stdout);
            assert!(printed.contains("ok. 1 passed"), "{printed}");
            return;
        }

        let directory = tempfile::tempdir().unwrap();
        let root = directory.path().join("root");
        std::fs::create_dir(&root).unwrap();
        let mut config = Config::default();
        config.fs_root = Some(root.clone());
        config.state_dir = Some(directory.path().join("state"));
        config.enable_exec_tools = true;
        config.sandbox_runtime = toolcrib_core::config::SandboxRuntime::Landlock;
        let mut ports = Ports::default();
        crate::install(&Site::new(config, &Session::default()).unwrap(), |_, _| Ok(None), &mut ports).unwrap();
        let processes = ports.get::<dyn ProcessBackend>().unwrap();

        let request = Run::default().origin(Origin::Tool).program("/bin/sh").args(["-c", ": > ran"]).timeout(60.0);
        let errors = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(async {
            [
                processes.run(request.clone()).await.unwrap_err(),
                processes.start(request).await.unwrap_err(),
                processes.run_snippet(Snippet::default()).await.unwrap_err(),
            ]
        });
        for error in errors {
            assert_eq!(error.cause(), Some(&Cause::Command(CommandCause::NoSupervisor)));
            assert!(error.message().contains("`toolcrib::init()`") && error.message().contains("`worker_program`"));
        }
        assert!(!root.join("ran").exists());
    }
}
