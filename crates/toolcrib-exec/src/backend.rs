use std::path::Path;
use std::sync::Arc;

use async_trait::async_trait;
use toolcrib_core::call::Event;
use toolcrib_core::config::WorkspaceGrant;
use toolcrib_core::process::{
    Finished, Input, Origin, Poll, Polled, ProcessBackend, ProcessInfo, Received, Run, Service, Snippet, words,
};
use toolcrib_core::{Call, Config, ErrorCode, Result, blocking};

use crate::background::{Role, Table};
use crate::guards::{Command, Guards};
use crate::runner::{Program, Runner, seconds};
use crate::sandbox::{MakeProxy, Sandbox, Scratch, Wanted};
use toolcrib_workspace::Journal;
use toolcrib_workspace::Site;
use toolcrib_workspace::jail::Jail;

/// Runs programs on this machine.
#[derive(Clone)]
pub struct LocalProcesses {
    config: Arc<Config>,
    jail: Arc<Jail>,
    guards: Arc<Guards>,
    runner: Runner,
    sandbox: Arc<Sandbox>,
    journal: Journal,
    call: Call,
    table: Arc<Table>,
}

impl LocalProcesses {
    pub fn new(site: &Site, make_proxy: MakeProxy) -> Result<Self> {
        let (guards, runner) = (Arc::new(Guards::new(site)?), Runner::new(site));
        Ok(Self {
            config: site.config.clone(),
            jail: site.jail.clone(),
            sandbox: Arc::new(Sandbox::new(site, guards.clone(), runner.clone(), make_proxy)?),
            journal: Journal::new(site),
            call: Call::default(),
            table: Table::of(&site.session),
            guards,
            runner,
        })
    }

    pub fn confined(&self) -> Confined {
        Confined(self.clone())
    }

    pub fn serving(&self, call: &Call) -> Self {
        Self { call: call.clone(), ..self.clone() }
    }

    /// The last step before a program that has passed its guards is started.
    async fn announce(&self, action: impl FnOnce() -> String) -> Result<()> {
        self.call.approve(action).await?;
        self.journal.settled().await;
        self.call.report(Event::Started);
        Ok(())
    }

    /// A cancelled call waits until nothing of its program is left, so that no later call meets it at work.
    async fn run_to_the_end(&self, program: Program, stdin: Vec<u8>, timeout: f64, line: &str) -> Result<Finished> {
        let _hold = self.call.hold()?;
        let program = program.stdin(stdin).timeout(self.bounded(timeout)).stopped_with(&self.call);
        let (mut finished, kept) = self.runner.run_and_keep(program).await?;
        if let Some(kept) = kept {
            finished.exit.notes.push(self.table.adopt(kept, line.to_owned(), self.config.max_processes).await);
        }
        if finished.exit.code == 0 { Ok(finished) } else { self.call.check().map(|()| finished) }
    }

    fn check_gate(&self) -> Result<()> {
        match self.config.enable_exec_tools {
            true => Ok(()),
            false => Err(ErrorCode::ExecDisabled.with("running programs needs the operator's --exec")),
        }
    }

    async fn prepare(&self, request: &Run, background: bool) -> Result<Program> {
        let (program, confined) = self.admit(request, background).await?;
        self.announce(|| shown(request, confined)).await?;
        Ok(program)
    }

    /// The program, and whether it is confined.
    async fn admit(&self, request: &Run, background: bool) -> Result<(Program, bool)> {
        self.check_gate()?;
        let cwd = self.jail.open_directory(&request.cwd)?;
        let mut command = self.guards.admit(request, &cwd.absolute)?;
        command.terminal = background && request.pty;
        command.data_limit = background.then(|| self.config.process_memory.bytes());
        command.keeps_children = !background && request.keeps_children;
        if command.confined {
            return Ok((self.sandbox.confine(command, cwd.absolute, &self.call).await?, true));
        }
        let mut program = Program::new(self.guards.locate(&command, &cwd.absolute)?).args(command.args);
        (program.plan.terminal, program.plan.data_limit) = (command.terminal, command.data_limit);
        program.plan.keeps_children = command.keeps_children;
        program.limits.process_memory = command.data_limit;
        Ok((program.env(command.env).cwd_handle(cwd.handle), false))
    }

    fn mounted_server(&self, name: &str) -> Result<Program> {
        let server = self.config.mcp_servers.get(name);
        let Some((server, program)) = server.and_then(|server| Some((server, server.command.clone()?))) else {
            return Err(ErrorCode::NotFound.with(format!("the settings have no `mcp_servers.{name}.command`")));
        };
        // Its own keys are the point of its own variables, so they are not filtered.
        let mut env = self.guards.environment();
        env.extend(server.env.iter().map(|(name, value)| (name.into(), value.expose().into())));
        let command = Command { program, env, ..Command::default() };
        let cwd = self.jail.root_path().unwrap_or("/".as_ref());
        Ok(Program::new(self.guards.locate(&command, cwd)?).args(&server.args).env(command.env).cwd(cwd))
    }

    fn bounded(&self, time: f64) -> f64 {
        time.min(self.config.max_command_timeout)
    }
}

#[async_trait]
impl ProcessBackend for LocalProcesses {
    async fn run(&self, request: Run) -> Result<Finished> {
        let program = self.prepare(&request, false).await?;
        let running = self.run_to_the_end(program, request.stdin.0, request.timeout, &request.program);
        self.journal.recording(&self.call, running).await
    }

    async fn run_snippet(&self, request: Snippet) -> Result<Finished> {
        self.check_gate()?;
        let wanted = Wanted::new(&request, &self.config)?;
        let mut program =
            self.sandbox.snippet(request.language, request.code.clone(), request.files.clone(), &self.call).await?;
        self.announce(|| shown_snippet(&request)).await?;
        let _hold = self.call.hold()?;
        let work = program.scratch.as_ref().map(Scratch::work).unwrap_or_default();
        program.plan.keeps_scratch = true;
        let program = program.stdin(request.stdin.0).timeout(self.bounded(request.timeout)).stopped_with(&self.call);
        let (finished, kept) = self.runner.run_and_keep(program).await?;
        let left = blocking(move || wanted.gather(&work, &request.files)).await;
        if let Some(mut kept) = kept {
            kept.child.stop();
            kept.child.ended().await;
        }
        if finished.exit.code != 0 {
            self.call.check()?;
        }
        Ok(finished.left(left?))
    }

    async fn finds(&self, request: Run) -> Result<bool> {
        let cwd = self.jail.open_directory(&request.cwd)?;
        let command = self.guards.describe(&request, &cwd.absolute);
        match command.confined {
            true => self.sandbox.finds(command, cwd.absolute).await,
            false => Ok(self.guards.locate(&command, &cwd.absolute).is_ok()),
        }
    }

    async fn start(&self, request: Run) -> Result<ProcessInfo> {
        let program = self.prepare(&request, true).await?;
        let command = line(&request);
        let role = Role::Background { name: request.name, command, max_processes: self.config.max_processes };
        self.journal.prepare_for_process(&self.call).await?;
        let _hold = self.call.hold()?;
        self.table.start(&self.runner, program, role).await
    }

    async fn poll(&self, request: Poll) -> Result<Polled> {
        let until = request.until.map(|pattern| {
            regex::RegexBuilder::new(&pattern).multi_line(true).build().map_err(|error| {
                ErrorCode::BadRegex.with(format!("`until` is a regex; put \\ before punctuation that is text. {error}"))
            })
        });
        let process = self.table.background(&request.id)?;
        let polled = process.poll(seconds(self.bounded(request.wait)), until.transpose()?).await;
        process.refusals.report(&self.call);
        if polled.process.exit.is_some() {
            self.journal.report_outside(&self.call).await;
        }
        Ok(polled)
    }

    async fn write(&self, request: Input) -> Result<()> {
        let patience = seconds(self.config.command_timeout);
        if self.table.background(&request.id).is_ok() {
            self.call
                .approve(|| format!("input for {}:\n{}", request.id, String::from_utf8_lossy(&request.bytes)))
                .await?;
        }
        self.table.any(&request.id)?.write(&request.bytes, request.close, patience).await
    }

    async fn list(&self) -> Result<Vec<ProcessInfo>> {
        Ok(self.table.list())
    }

    async fn kill(&self, id: String) -> Result<Polled> {
        self.table.kill(&id).await
    }

    async fn open(&self, request: Service) -> Result<String> {
        let program = match request {
            Service::Mounted(name) => self.mounted_server(&name)?,
            Service::Authored(worker) => {
                self.check_gate()?;
                if self.config.grants.authored.workspace == Some(WorkspaceGrant::Write) {
                    self.journal.prepare_for_process(&self.call).await?;
                }
                self.sandbox.python_worker(worker).await?
            }
            _ => return Err(ErrorCode::Unavailable.with("this backend does not know that kind of service")),
        };
        Ok(self.table.start(&self.runner, program, Role::Service).await?.id)
    }

    async fn receive(&self, id: String, wait: f64) -> Result<Received> {
        Ok(self.table.any(&id)?.receive(seconds(wait)).await)
    }

    fn release(&self, id: &str) {
        self.table.release(id);
    }
}

/// Runs a line in the sandbox for another backend, whose call has been approved and is being recorded.
#[derive(Clone)]
pub struct Confined(LocalProcesses);

impl Confined {
    pub async fn run(&self, script: &str, stdin: Vec<u8>, cwd: &Path, call: &Call) -> Result<Finished> {
        let LocalProcesses { guards, sandbox, runner, config, .. } = &self.0;
        let request = Run::default().origin(Origin::Tool).program("/bin/sh").args(["-c", script]);
        let program = sandbox.confine(guards.describe(&request, cwd), cwd.to_owned(), call).await?;
        runner.run(program.stdin(stdin).timeout(config.max_command_timeout).stopped_with(call)).await
    }
}

fn line(request: &Run) -> String {
    match request.origin {
        Origin::Shell => request.program.clone(),
        _ => words::join(std::iter::once(&request.program).chain(&request.args)),
    }
}

/// A command as a person is asked about it.
fn shown(request: &Run, confined: bool) -> String {
    let line = line(request);
    let place = if request.cwd.is_empty() { "the root" } else { &request.cwd };
    let sandbox = if confined { "in the sandbox" } else { "with no sandbox" };
    format!("$ {line}\n(in {place}, {sandbox}){}", shown_input("stdin", &request.stdin))
}

fn shown_snippet(request: &Snippet) -> String {
    let files: String = request.files.iter().map(|file| shown_input(&file.path, &file.content)).collect();
    format!("{}{files}{}", request.code, shown_input("stdin", &request.stdin))
}

fn shown_input(name: &str, bytes: &[u8]) -> String {
    if bytes.is_empty() { String::new() } else { format!("\n--- {name}\n{}", String::from_utf8_lossy(bytes)) }
}
