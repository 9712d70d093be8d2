//! Turns a process that was started as a helper into that helper. See [`crate::helper`].

use toolcrib_core::worker::Job;

use crate::helper::{self, KEEPER_MARKER, SUPERVISOR_MARKER, WORKER_MARKER};
use crate::{keeper, supervisor, worker};

/// Runs a helper and exits, if this process was started as one. Otherwise notes that this program can serve as one.
pub fn run_if_helper(jobs: fn() -> Vec<Job>) {
    let first_argument = std::env::args_os().nth(1).unwrap_or_default();
    match first_argument.to_str() {
        Some(SUPERVISOR_MARKER) => std::process::exit(supervisor::main()),
        Some(KEEPER_MARKER) => std::process::exit(keeper::main()),
        Some(WORKER_MARKER) => std::process::exit(worker::main(&jobs())),
        _ => helper::use_own_program(),
    }
}
