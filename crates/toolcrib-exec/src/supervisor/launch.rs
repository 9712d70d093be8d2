//! Starts the command's program with all that the supervisor puts on it: namespaces, limits, Landlock, a system call
//! filter and a broker.
//!
//! Only the child is restricted. The supervisor stays outside, where it sees the workspace without the sandbox's masks.

use std::io::{self, PipeReader, Write};
use std::os::fd::OwnedFd;
use std::path::PathBuf;

use toolcrib_sys::process::{self, Mark, Setup, SpawnError};
use toolcrib_sys::resource::Resource;
use toolcrib_sys::sandbox::{self, Filter, Landlock, Namespaces};
use toolcrib_sys::{descriptor, fs, signal};

use super::filter;
use crate::broker::{self, Broker, Reporter};
use crate::command::{Command, Entry, Lockdown};
use crate::policy::Caps;

/// The largest file that code with caps may write.
pub const MAX_FILE_BYTES: u64 = 1 << 30;

const THREAD_STACK_BYTES: u64 = 8 << 20;

/// How many tasks the user's other programs may start while a command with caps runs.
const SPARE_TASKS: u64 = 1024;

const DEVICES: [&str; 6] = ["/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty"];

/// What runtimes read to learn about the machine. Landlock itself keeps other processes' memory and variables closed.
const KERNEL_FILES: [&str; 4] = ["/proc", "/sys/devices/system/cpu", "/sys/fs/cgroup", "/sys/kernel/mm"];

pub struct Launched {
    pub pid: u32,
    pub broker: Option<Broker>,
    /// The number behind the [`Mark`] on the processes that depend on the broker.
    pub mark: Option<u64>,
}

/// The descriptors are the child's three streams and its working directory.
pub fn launch(
    command: &Command,
    [stdin, stdout, stderr, cwd]: [OwnedFd; 4],
    reporter: Reporter,
) -> io::Result<Launched> {
    let supervision = &command.supervision;
    let streams = [fs::stat_open(&stdin)?, fs::stat_open(&stdout)?, fs::stat_open(&stderr)?];
    let mut program = std::process::Command::new(&command.program);
    program.env_clear().envs(&command.env).stdin(stdin).stdout(stdout).stderr(stderr);

    let mut setup = Setup::new(cwd);
    setup.namespaces = supervision.entry.as_ref().map(namespaces);
    setup.takes_terminal = command.terminal;
    setup.limits.extend(command.data_limit.map(|bytes| (Resource::DataBytes, bytes)));
    if let Some(caps) = supervision.caps {
        add_caps(&mut setup, caps);
    }

    let common_filter = || filter::common(supervision.caps.is_some());
    let mut _open_until_spawned = None;
    match &supervision.lockdown {
        Lockdown::None => {}
        Lockdown::Bubblewrap => {
            let pipe = filter_in_pipe(&common_filter())?;
            program.arg("--seccomp").arg(descriptor::make_inheritable(&pipe)?.to_string());
            _open_until_spawned = Some(pipe);
            // It is taken inside the sandbox, so that Ctrl-C reaches the program and not bubblewrap.
            setup.takes_terminal = false;
        }
        Lockdown::Entered => setup.filter = Some(common_filter()),
        Lockdown::Landlock { read, write, network } => {
            let mut filter = filter::for_landlock(common_filter(), landlock_version()?);
            let mut write = with(write, &DEVICES);
            if supervision.guard.is_some() {
                // The kernel opens a new terminal's other end with no path. Only the guard opens one by its name.
                write.push("/dev/pts".into());
            } else {
                filter::deny_sockets(&mut filter, *network);
            }
            setup.filter = Some(filter);
            setup.landlock = Some(Landlock { read: with(read, &KERNEL_FILES), write });
        }
    }
    program.args(&command.args);

    let duties = broker::duties_for(command, streams, reporter)?;
    if !duties.is_empty() || setup.filter.is_some() {
        duties.add_rules(setup.filter.get_or_insert_default());
    }
    let mut mark = None;
    if !duties.is_empty() {
        mark = Some(fastrand::u64(..));
        setup.mark = mark.map(Mark::new);
    }

    if command.splitting.is_some() {
        // The broker stops each `exec`, so it must be at work before the first.
        let (pid, broker) = process::spawn_listening(program, setup, |listener| Broker::start(listener, duties))?;
        return Ok(Launched { pid, broker: broker.transpose()?, mark });
    }
    let spawned = process::spawn(program, setup).map_err(|error| match error {
        SpawnError::Namespaces(error) => io::Error::other(format!("cannot enter the session's sandbox: {error}")),
        SpawnError::Other(error) => error,
    })?;
    let broker = spawned.listener.map(|listener| Broker::start(listener, duties)).transpose().inspect_err(|_| {
        let _ = process::kill_group(spawned.pid, signal::KILL);
    })?;
    Ok(Launched { pid: spawned.pid, broker, mark })
}

fn namespaces(entry: &Entry) -> Namespaces {
    let binds = entry
        .binds
        .iter()
        .map(|bind| sandbox::Bind { source: bind.source.clone().into(), target: bind.target.clone().into() });
    Namespaces {
        holder: entry.keeper,
        joins_network: entry.private_network,
        binds: binds.collect(),
        sandbox: entry.sandbox,
        directory: entry.cwd.clone(),
    }
}

/// The supervisor's own checks are what enforce memory and tasks. These limits bound what can happen between two.
fn add_caps(setup: &mut Setup, caps: Caps) {
    // Threads' stacks count as data although they are barely touched.
    let data = caps.memory.saturating_add(caps.tasks * THREAD_STACK_BYTES);
    setup.limits.extend([
        (Resource::DataBytes, data),
        (Resource::FileBytes, MAX_FILE_BYTES),
        (Resource::CoreDumpBytes, 0),
    ]);

    // This limit counts all of the user's tasks, so it starts from how many the machine has.
    if let Some(existing) = process::tasks_on_machine() {
        setup.limits.push((Resource::Tasks, existing + caps.tasks + SPARE_TASKS));
    }
    setup.processors = Some(caps.cpus.ceil() as usize);
}

/// Bubblewrap reads its filter from a descriptor, and installs it once it has made its own mounts.
fn filter_in_pipe(filter: &Filter) -> io::Result<PipeReader> {
    let (reader, mut writer) = io::pipe()?;
    writer.write_all(&filter.to_bytes())?;
    Ok(reader)
}

fn landlock_version() -> io::Result<i64> {
    match sandbox::landlock_version() {
        0 => Err(io::Error::other("this kernel has no Landlock, which needs Linux 5.13 and to be switched on")),
        version => Ok(version),
    }
}

fn with(paths: &[PathBuf], more: &[&str]) -> Vec<PathBuf> {
    paths.iter().cloned().chain(more.iter().map(PathBuf::from)).collect()
}
