//! Runs programs for toolcrib: commands, snippets, background processes and git, in a sandbox where the settings ask.
//!
//! The crate implements the process port and the git ports of `toolcrib-core`. It stores nothing itself: what a command
//! does to the workspace is recorded by `toolcrib-workspace`, and every system call is wrapped by `toolcrib-sys`.
//!
//! # The path of a `shell` call
//!
//! Two values describe the work all the way: a `Command` says what to run, and a `Policy` what it may do.
//!
//! | Module | Its step |
//! | --- | --- |
//! | `backend` | Takes the request, and leads it through the steps below |
//! | `guards` | Check it against the settings, and make the `Command` |
//! | `environment` | Supplies its variables, its program, and the project's virtual environment |
//! | `sandbox` | Builds the `Policy`, which one of `sandbox::backends` translates. A new back end is a file there |
//! | `runner` | Takes one of the `supervisors`, sends it the `Command`, and gathers the output |
//! | `supervisor` | In a process of its own: starts the program, enforces its caps, and ends all that it leaves behind |
//! | `broker` | In the supervisor: saves what the program is about to destroy, and guards secrets and hooks |
//! | `exit` | Says how it ended, and which limit was the cause |
//!
//! Beside that path, `background` keeps the processes that outlast their call, `keeper` holds what a session's sandboxes
//! share, `worker` runs risky parsers, `git` is the git ports, `diagnosis` is `toolcrib doctor`, and `wrap` is
//! `toolcrib wrap`.
//!
//! # Imports
//!
//! A module imports only from those before it:
//!
//! ```text
//! loopback, output_buffer, policy, refusals, scratch < command < environment < helper < broker
//!     < supervisor, supervisors < child, keeper, worker < dispatch, exit < runner
//!     < background, guards, sandbox < backend, diagnosis, git, wrap
//! ```

mod backend;
mod background;
mod broker;
mod child;
mod command;
mod diagnosis;
mod dispatch;
mod environment;
mod exit;
mod git;
mod guards;
pub mod helper;
pub mod keeper;
mod loopback;
mod output_buffer;
mod policy;
mod prompt;
mod refusals;
mod runner;
mod sandbox;
mod scratch;
mod shown;
mod supervisor;
mod supervisors;
pub mod worker;
mod wrap;

use std::sync::Arc;

use toolcrib_core::process::ProcessBackend;
use toolcrib_core::{Ports, Result};
use toolcrib_workspace::Site;

pub use command::Splitting;
pub use diagnosis::{Finding, Health, diagnose, sandbox_advice};
pub use dispatch::run_if_helper;
pub use environment::{Environment, transport_variables};
pub use git::{CommitImporter, Imported};
pub use refusals::Refusals;
pub use sandbox::{FileCopy, LASTING_HOME, MakeProxy, Proxy, Surroundings, registry_hosts};
pub use wrap::{Wrap, Wrapped};

/// What the targets in `fuzz/` call.
#[cfg(fuzzing)]
pub mod fuzzing {
    pub use crate::broker::command_line;
    pub use crate::exit::explain_failure;
    pub use crate::sandbox::carried_in_each_format;
    pub use crate::sandbox::values_in;
}

/// Installs the process port and the git ports. It checks the settings, and neither starts nor looks for any program.
pub fn install(site: &Site, make_proxy: MakeProxy, ports: &mut Ports) -> Result<()> {
    let environment = Arc::new(Environment::new(site));
    let runner = runner::Runner::new(site);
    let sandbox = Arc::new(sandbox::Sandbox::new(site, environment.clone(), runner.clone(), make_proxy)?);

    let processes = backend::LocalProcesses::new(site, environment.clone(), runner.clone(), sandbox.clone())?;
    ports.set_per_call::<dyn ProcessBackend>(move |call| Arc::new(processes.serving(call)));
    git::install(site, environment, runner, sandbox, ports)
}
