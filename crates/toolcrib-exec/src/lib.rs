//! The process backend: guards, then perhaps a sandbox, then a supervisor, then the program.

mod backend;
mod background;
mod broker;
mod capture;
mod child;
pub mod command;
mod diagnosis;
mod dispatch;
mod git;
mod guards;
pub mod helper;
pub mod keeper;
mod limits;
mod plan;
pub mod policy;
mod project;
pub mod refusals;
mod runner;
mod sandbox;
mod scratch;
mod supervisor;
pub mod worker;

use std::sync::Arc;

use toolcrib_core::process::ProcessBackend;
use toolcrib_core::{Ports, Result};

use backend::Confined;
pub use diagnosis::{Finding, Health, diagnose, sandbox_advice};
pub use dispatch::run_if_helper;
pub use runner::{Program, Runner};
pub use sandbox::LASTING_HOME;
pub use sandbox::registry_hosts;
pub use sandbox::{MakeProxy, Proxy};

use toolcrib_workspace::Site;

/// What the targets in `fuzz/` call.
#[cfg(fuzzing)]
pub mod fuzzing {
    pub use crate::sandbox::{carried_of_npmrc, explain_failure};
}

/// Installs the process port and the git ports.
pub fn install(site: &Site, make_proxy: MakeProxy, ports: &mut Ports) -> Result<()> {
    let processes = backend::LocalProcesses::new(site, make_proxy)?;
    git::install(site, processes.confined(), ports)?;
    ports.set_per_call::<dyn ProcessBackend>(move |call| Arc::new(processes.serving(call)));
    Ok(())
}
