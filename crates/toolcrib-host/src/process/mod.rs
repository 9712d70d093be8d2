//! The process backend: guards, then perhaps a sandbox, then a supervisor, then the program.

mod backend;
mod background;
mod capture;
mod child;
mod diagnosis;
mod guards;
pub(crate) mod keeper;
mod limits;
mod plan;
mod project;
mod runner;
mod sandbox;
mod supervisor;

use std::sync::Arc;

use toolcrib_core::process::ProcessBackend;
use toolcrib_core::{Ports, Result};

pub(crate) use backend::Confined;
pub use diagnosis::{Finding, Health, diagnose, sandbox_advice};
pub(crate) use runner::{Program, Runner};
pub(crate) use sandbox::LASTING_HOME;
pub use sandbox::registry_hosts;
#[cfg(fuzzing)]
pub use sandbox::{carried_of_npmrc, explain_failure};
pub(crate) use supervisor::{main as supervisor_main, remove_tree};

use crate::Site;

pub(crate) fn install(site: &Site, ports: &mut Ports) -> Result<Confined> {
    let processes = backend::LocalProcesses::new(site)?;
    let confined = processes.confined();
    ports.set_per_call::<dyn ProcessBackend>(move |call| Arc::new(processes.serving(call)));
    Ok(confined)
}
