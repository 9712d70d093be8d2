//! How toolcrib starts its helper processes: the supervisor, the keeper and the worker.
//!
//! They are no separate programs. Each is this program, or a `toolcrib` binary, started again with a marker as its first
//! argument, which [`crate::run_if_helper`] looks for at the top of `main`.

use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::OnceLock;

use toolcrib_core::{ErrorCode, Result};
use toolcrib_sys::platform;
use toolcrib_workspace::Site;

use crate::environment::Environment;

pub(crate) const SUPERVISOR_MARKER: &str = "__toolcrib-supervisor";
pub(crate) const KEEPER_MARKER: &str = "__toolcrib-keeper";
pub(crate) const WORKER_MARKER: &str = "__toolcrib-worker";

/// This program, once it has shown that it answers to the markers.
static OWN_PROGRAM: OnceLock<PathBuf> = OnceLock::new();

/// Notes that this program answers to the markers.
pub(crate) fn use_own_program() {
    // The link in /proc keeps naming this very build after an upgrade has replaced the file.
    let link = PathBuf::from(format!("/proc/{}/exe", std::process::id()));
    let program = if platform::is_linux() && link.exists() { Ok(link) } else { std::env::current_exe() };
    if let Ok(program) = program {
        OWN_PROGRAM.get_or_init(|| program);
    }
}

/// The program to start with a marker: `worker_program`, this one, or `toolcrib` on the PATH.
pub fn program(site: &Site) -> Option<PathBuf> {
    let known = site.config.worker_program.as_ref().or(OWN_PROGRAM.get());
    known.cloned().or_else(|| Environment::new(site).trusted_program("toolcrib"))
}

/// As [`program`], with an error that says how to get one.
pub fn program_for_forks(site: &Site) -> Result<PathBuf> {
    program(site).ok_or_else(|| {
        ErrorCode::Unavailable.with(
            "forks need a helper process. Call `toolcrib::init()` first in `main`, set `worker_program`, or put \
             `toolcrib` on the PATH",
        )
    })
}

/// A helper that has `socket` as its stdin, and no other stream.
pub(crate) fn command(program: &Path, marker: &str, socket: UnixStream) -> tokio::process::Command {
    let mut command = tokio::process::Command::new(program);
    command.arg(marker).env_clear().envs(platform::helper_variable());

    // The program that embeds us may need these to start at all.
    for name in ["LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH"] {
        command.envs(std::env::var_os(name).map(|value| (name, value)));
    }

    command.stdin(OwnedFd::from(socket)).stdout(Stdio::null()).stderr(Stdio::null());
    command
}

/// In a helper, its end of the socket that [`command`] was given.
pub(crate) fn socket_to_server() -> io::Result<UnixStream> {
    io::stdin().as_fd().try_clone_to_owned().map(UnixStream::from)
}
