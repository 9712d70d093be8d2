//! The handles by which tools use the process port. Each fixes a request's origin, and hides keys in its reply.

use std::sync::Arc;

use super::{
    Captured, Ecosystem, Finished, Input, Origin, Poll, Polled, ProcessBackend, ProcessInfo, ProjectProgram, Received,
    Run, Service, ServiceId, Snippet,
};
use crate::config::Keys;
use crate::ports::open_owned;
use crate::{Access, Call, Handle, Ports, Result, Scope};

type Backend = Arc<dyn ProcessBackend>;

/// A program that was stopped, or that goes on, may have been in the middle of a key.
fn guard_finished(mut finished: Finished, keys: &Keys) -> Finished {
    if finished.timed_out.is_some() || finished.exit.signal.is_some() || finished.goes_on_as.is_some() {
        hide_split_keys([&mut finished.stdout, &mut finished.stderr], keys);
    }
    finished
}

/// A key may begin in one poll and end in the next.
fn guard_polled(mut polled: Polled, keys: &Keys) -> Polled {
    hide_split_keys([&mut polled.stdout, &mut polled.stderr], keys);
    polled
}

/// The dispatcher hides whole keys, but cannot know where in a result a stream was broken off.
fn hide_split_keys(streams: [&mut Captured; 2], keys: &Keys) {
    for Captured { head, dropped, tail } in streams.into_iter().filter(|_| !keys.is_empty()) {
        if *dropped == 0 {
            head.0.append(&mut tail.0);
        }
        (head.0, tail.0) = (keys.hide_in_piece(head), keys.hide_in_piece(tail));
    }
}

/// Runs what the model chose: allowlisted commands, shell lines and snippets.
#[derive(Clone)]
pub struct Commands {
    backend: Result<Backend>,
    skip_allowlist: bool,
    keys: Keys,
}

impl Handle for Commands {
    const ACCESS: Access = Access::EXECUTE;
    const UNASKED: Access = Access::NONE;

    fn grant(scope: &Scope) -> Self {
        Self { backend: scope.ports.get(), skip_allowlist: scope.lift_guard, keys: scope.config.keys() }
    }
}

impl Commands {
    fn guarded(&self, request: Run) -> Run {
        request.origin(Origin::Model).skip_allowlist(self.skip_allowlist)
    }

    /// Runs an allowlisted program.
    pub async fn run(&self, request: Run) -> Result<Finished> {
        Ok(guard_finished(self.backend.clone()?.run(self.guarded(request)).await?, &self.keys))
    }

    /// Runs the request's `program` as a line for the shell.
    pub async fn run_shell(&self, request: Run) -> Result<Finished> {
        Ok(guard_finished(self.backend.clone()?.run(request.origin(Origin::Shell)).await?, &self.keys))
    }

    /// Runs code in the sandbox.
    pub async fn run_snippet(&self, request: Snippet) -> Result<Finished> {
        Ok(guard_finished(self.backend.clone()?.run_snippet(request).await?, &self.keys))
    }

    /// Starts an allowlisted program in the background.
    pub async fn start(&self, request: Run) -> Result<ProcessInfo> {
        self.backend.clone()?.start(self.guarded(request)).await
    }

    /// Starts the request's `program` in the background, as a line for the shell.
    pub async fn start_shell(&self, request: Run) -> Result<ProcessInfo> {
        self.backend.clone()?.start(request.origin(Origin::Shell)).await
    }

    /// Writes to a background process.
    pub async fn write(&self, request: Input) -> Result<()> {
        self.backend.clone()?.write(request).await
    }
}

/// Runs programs that the tool itself chose. `blocked_commands`, the stripped environment and `confine_commands`
/// apply; the allowlist does not.
#[derive(Clone)]
pub struct Programs(Result<Backend>, Keys);

impl Handle for Programs {
    const ACCESS: Access = Access::EXECUTE;
    const UNASKED: Access = Access::NONE;

    fn grant(scope: &Scope) -> Self {
        Self(scope.ports.get(), scope.config.keys())
    }
}

impl Programs {
    /// Runs a program. One that does not exist is `unavailable`; a timeout is in the reply, not an error.
    pub async fn run(&self, request: Run) -> Result<Finished> {
        Ok(guard_finished(self.0.clone()?.run(request.origin(Origin::Tool)).await?, &self.1))
    }

    /// Whether `program`, a name on the PATH or a path from `cwd`, exists and may be executed.
    pub async fn exists(&self, program: &str, cwd: &str) -> Result<bool> {
        self.0.clone()?.finds(Run::default().origin(Origin::Tool).program(program).cwd(cwd)).await
    }

    /// The path from `cwd` of a program that the project there has installed for itself.
    pub async fn of_project(&self, ecosystem: Ecosystem, name: &str, cwd: &str) -> Result<Option<String>> {
        self.0.clone()?.project_program(ProjectProgram::default().ecosystem(ecosystem).name(name).cwd(cwd)).await
    }
}

/// Watches the session's background processes, and with `STOPS` may end them.
#[derive(Clone)]
pub struct Processes<const STOPS: bool = false>(Result<Backend>, Keys);

impl<const STOPS: bool> Handle for Processes<STOPS> {
    const ACCESS: Access = if STOPS { Access::CONTROL } else { Access::NONE };

    fn grant(scope: &Scope) -> Self {
        Self(scope.ports.get(), scope.config.keys())
    }
}

impl Processes {
    /// What is new since the last poll.
    pub async fn poll(&self, request: Poll) -> Result<Polled> {
        Ok(guard_polled(self.0.clone()?.poll(request).await?, &self.1))
    }

    /// All of them, oldest first.
    pub async fn list(&self) -> Result<Vec<ProcessInfo>> {
        self.0.clone()?.list().await
    }
}

impl Processes<true> {
    /// Ends one, and returns its last output.
    pub async fn kill(&self, id: String) -> Result<Polled> {
        Ok(guard_polled(self.0.clone()?.kill(id).await?, &self.1))
    }
}

/// Starts long-lived children that toolcrib talks to.
#[derive(Clone)]
pub struct Services(Ports);

impl Handle for Services {
    const ACCESS: Access = Access::EXECUTE;

    fn grant(scope: &Scope) -> Self {
        Self::new(&scope.ports)
    }
}

impl Services {
    /// For use outside a call, as when a mounted server is asked for its tools.
    pub fn new(ports: &Ports) -> Self {
        Self(ports.clone())
    }

    /// Starts a service. It needs the runtime that it was started on for as long as it lives.
    pub async fn open(&self, service: Service) -> Result<Connection> {
        let opener: Backend = self.0.get()?;
        // The connection outlives the call that opened it.
        let backend: Backend = self.0.serving(&Call::default()).get()?;
        open_owned(async move { Ok(Connection { id: opener.open(service).await?, backend }) }).await
    }

    /// Has a service that is kept between calls serve this one from now on.
    pub fn adopt(&self, connection: &mut Connection) -> Result<()> {
        connection.backend = self.0.get()?;
        Ok(())
    }
}

/// A running service. Sending and receiving may overlap, and dropping it ends the service.
pub struct Connection {
    id: ServiceId,
    backend: Backend,
}

impl Connection {
    /// Writes all of `bytes` to its stdin, however long it takes to read them.
    pub async fn send(&self, bytes: Vec<u8>) -> Result<()> {
        self.backend.send(self.id, crate::Bytes(bytes)).await
    }

    /// Its next bytes, or none after `wait` seconds.
    pub async fn receive(&self, wait: f64) -> Result<Received> {
        self.backend.receive(self.id, wait).await
    }

    /// Ends it and waits until it is gone.
    pub async fn kill(&self) -> Result<Polled> {
        self.backend.stop(self.id).await
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.backend.release(self.id);
    }
}
