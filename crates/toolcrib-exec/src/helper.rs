//! The supervisor, the keeper and the worker are this program, or a `toolcrib` binary, started again with a marker argument.

use std::os::fd::OwnedFd;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::process::Stdio;
use std::sync::OnceLock;

use toolcrib_core::worker::Job;

use toolcrib_workspace::Site;

pub const SUPERVISOR_MARKER: &str = "__toolcrib-supervisor";
pub const KEEPER_MARKER: &str = "__toolcrib-keeper";
pub const WORKER_MARKER: &str = "__toolcrib-worker";

/// This program, once it has shown that it answers to the markers.
static OWN_PROGRAM: OnceLock<PathBuf> = OnceLock::new();

/// Becomes one of those, and exits, if this process was started as one.
pub fn run_if_helper(jobs: fn() -> Vec<Job>) {
    let mut arguments = std::env::args_os().skip(1);
    match arguments.next().as_ref().and_then(|first| first.to_str()) {
        Some(SUPERVISOR_MARKER) => std::process::exit(crate::supervisor_main(arguments.collect())),
        Some(KEEPER_MARKER) => std::process::exit(crate::keeper::main()),
        Some(WORKER_MARKER) => std::process::exit(crate::worker::worker_main(arguments.collect(), &jobs())),
        _ => {}
    }
    // The link in /proc keeps naming this very build after an upgrade has replaced the file.
    let running = PathBuf::from(format!("/proc/{}/exe", std::process::id()));
    let has_link = toolcrib_sys::platform::is_linux() && running.exists();
    if let Some(program) = has_link.then_some(running).or_else(|| std::env::current_exe().ok()) {
        OWN_PROGRAM.get_or_init(|| program);
    }
}

/// The program to start with a marker: `worker_program`, this one, or `toolcrib` on the PATH.
pub fn program(site: &Site) -> Option<PathBuf> {
    site.config.worker_program.clone().or_else(|| OWN_PROGRAM.get().cloned()).or_else(|| find_on_path("toolcrib", site))
}

/// A helper that talks to the server over `line`, and has no other stream.
pub fn command(program: &std::path::Path, marker: &str, line: UnixStream) -> tokio::process::Command {
    // The program that embeds us may need these to start at all.
    let loader = ["LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH"].map(|name| Some((name, std::env::var_os(name)?)));
    let mut command = tokio::process::Command::new(program);
    command.arg(marker).env_clear().envs(loader.into_iter().flatten()).envs(toolcrib_sys::platform::helper_variable());
    command.stdin(OwnedFd::from(line)).stdout(Stdio::null()).stderr(Stdio::null());
    command
}

/// Looks `name` up on this process's PATH, passing over relative entries and whatever tools can write.
pub fn find_on_path(name: &str, site: &Site) -> Option<PathBuf> {
    let path = std::env::var_os("PATH")?;
    std::env::split_paths(&path).filter(|directory| directory.is_absolute()).map(|directory| directory.join(name)).find(
        |file| {
            let outside =
                |path: &std::path::Path| path.canonicalize().is_ok_and(|real| !site.jail.is_writable_area(&real));
            is_executable(file) && outside(file) && file.parent().is_some_and(outside)
        },
    )
}

pub fn is_executable(file: &std::path::Path) -> bool {
    file.metadata().is_ok_and(|found| found.is_file() && found.permissions().mode() & 0o111 != 0)
}
