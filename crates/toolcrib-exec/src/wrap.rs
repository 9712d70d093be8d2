//! Runs one program in the sandbox for as long as it likes, on the caller's own streams: `toolcrib wrap`.
//!
//! It takes the steps of a `shell` call, with two differences. The sandbox gets the program's [`Surroundings`], and the
//! broker records a change for each command that the program starts, as its [`Splitting`] says.
//!
//! ```text
//! let mut wrapped = Wrapped::start(&site, make_proxy, request, &call).await?;
//! let exit = wrapped.wait().await;
//! let changes = wrapped.finish(&exit).await?;
//! ```

use std::ffi::OsString;
use std::os::fd::OwnedFd;
use std::path::PathBuf;
use std::sync::Arc;

use toolcrib_core::files::Change;
use toolcrib_core::process::{Exit, Origin, words};
use toolcrib_core::{Call, Result};
use toolcrib_sys::process;
use toolcrib_workspace::recording::{Method, Subject};
use toolcrib_workspace::{Site, WrappedRecording};

use crate::child::Child;
use crate::command::{Command, Lockdown, Splitting};
use crate::environment::Environment;
use crate::exit;
use crate::runner::Runner;
use crate::sandbox::{MakeProxy, Sandbox, Surroundings};

pub struct Wrap {
    pub program: OsString,
    pub arguments: Vec<OsString>,
    /// A real path inside the root.
    pub cwd: PathBuf,
    pub surroundings: Surroundings,
    pub splitting: Splitting,
    /// Its stdin, stdout and stderr.
    pub streams: [OwnedFd; 3],
    /// Its stdin is a new terminal, which is to be its controlling one.
    pub has_terminal: bool,
}

/// A wrapped program that has been started. Dropping it ends the program and all that it has started.
pub struct Wrapped {
    command: Command,
    child: Child,
    recording: WrappedRecording,
    call: Call,
}

impl Wrapped {
    /// `call` names the changes, and hears what the sandbox refused.
    pub async fn start(site: &Site, make_proxy: MakeProxy, request: Wrap, call: &Call) -> Result<Self> {
        let environment = Arc::new(Environment::new(site));
        let runner = Runner::new(site);
        let mut sandbox = Sandbox::new(site, environment.clone(), runner.clone(), make_proxy)?;

        let all_words = std::iter::once(&request.program).chain(&request.arguments);
        let line = words::join(&all_words.map(|word| word.to_string_lossy().into_owned()).collect::<Vec<_>>());

        // The user has chosen the program, so it may be the project's own, and no list of allowed commands applies.
        let mut command = Command::new(request.program).args(request.arguments);
        command = command.env(environment.variables()).cwd(request.cwd);
        command.origin = Origin::Tool;
        command.terminal = request.has_terminal;
        command.program = environment.locate(&command).unwrap_or(command.program);
        environment.activate_project(&mut command);
        let mut command = sandbox.confine_wrapped(command, &request.surroundings, call).await?;

        let has_broker = command.confinement.as_ref().is_some_and(|confinement| confinement.allows_broker);
        let method = if has_broker { Method::Broker } else { Method::Sweep { confined: true } };
        let subject = Subject { command: Some(line), method, in_background: false };
        let recording = site.journal().begin_wrapped_recording(call, subject).await?;
        command.capture = recording.capture_plan();
        command.splitting = command.capture.is_some().then_some(request.splitting);

        match runner.start_with(&mut command, request.streams).await {
            Ok(child) => Ok(Self { command, child, recording, call: call.clone() }),
            Err(error) => {
                recording.finish(call, None).await?;
                Err(error)
            }
        }
    }

    /// The program's process, which leads a process group. `None` if it is not there yet, or no longer.
    pub fn pid(&self) -> Option<u32> {
        match self.command.supervision.lockdown {
            // The child stands in for the program outside the sandbox, and its own child inside it.
            Lockdown::Entered | Lockdown::Bubblewrap => process::descendants_of(self.child.pid).get(1).copied(),
            Lockdown::None | Lockdown::Landlock { .. } => Some(self.child.pid),
        }
    }

    /// Waits until nothing of the program is left. It may be cancelled and called again.
    pub async fn wait(&mut self) -> Exit {
        exit::describe(&self.command, self.child.ended().await, &[])
    }

    /// Returns the run's changes, oldest first.
    pub async fn finish(self, exit: &Exit) -> Result<Vec<Change>> {
        if let Some(confinement) = &self.command.confinement {
            confinement.refusals.report(&self.call);
        }
        self.recording.finish(&self.call, Some(exit.code)).await
    }
}
