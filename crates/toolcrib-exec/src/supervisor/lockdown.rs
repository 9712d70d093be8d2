//! Starts the child inside the Linux part of its sandbox: Landlock, seccomp and resource limits.
#![allow(unsafe_code)]

use std::io::{self, Write};
use std::os::fd::{AsFd, AsRawFd, FromRawFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command};

use landlock::{
    ABI, Access, AccessFs, Ruleset, RulesetAttr, RulesetCreated, RulesetCreatedAttr, RulesetError, RulesetStatus,
    Scope, path_beneath_rules,
};
use rustix::process::{Resource, Signal};
use rustix::thread::{CapabilitySet, CapabilitySets, CpuSet};

pub use super::broker::Broker;
use super::filter::Filter;
use super::{descriptors, lower_limit};
use crate::plan::{Caps, Lockdown, Plan};

const DEVICES: [&str; 6] = ["/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty"];

/// What runtimes read to learn about the machine. Landlock itself keeps other processes' memory and variables closed.
const KERNEL_FILES: [&str; 4] = ["/proc", "/sys/devices/system/cpu", "/sys/fs/cgroup", "/sys/kernel/mm"];

const THREAD_STACK_BYTES: u64 = 8 << 20;

/// The version of Landlock that the kernel offers, or 0.
pub fn landlock_version() -> i64 {
    // SAFETY: with these arguments the call only returns a number.
    unsafe { libc::syscall(libc::SYS_landlock_create_ruleset, std::ptr::null::<u8>(), 0usize, 1u32) }.max(0)
}

/// `command` has no arguments yet. The supervisor has one thread, so its child may do anything before `exec`.
pub fn spawn(mut command: Command, plan: &Plan) -> io::Result<(Child, Option<Broker>)> {
    let caps = plan.caps;
    let prepare = move || {
        rustix::process::set_parent_process_death_signal(Some(Signal::KILL))?;
        caps.map_or(Ok(()), restrain)
    };
    // SAFETY: see above.
    unsafe { command.pre_exec(prepare) };
    let filter = || Filter::common(caps.is_some());
    match &plan.lockdown {
        Lockdown::None => Ok((command.args(&plan.args).spawn()?, None)),
        Lockdown::Bubblewrap => {
            let (program, mut writer) = io::pipe()?;
            let encode = |step: &libc::sock_filter| {
                [&step.code.to_ne_bytes()[..], &[step.jt, step.jf], &step.k.to_ne_bytes()].concat()
            };
            writer.write_all(&filter().finish().iter().flat_map(encode).collect::<Vec<u8>>())?;
            drop(writer);
            rustix::io::fcntl_setfd(&program, rustix::io::FdFlags::empty())?;
            Ok((command.arg("--seccomp").arg(program.as_raw_fd().to_string()).args(&plan.args).spawn()?, None))
        }
        Lockdown::Landlock { read, write, network } => {
            let version = landlock_version();
            if version == 0 {
                return Err(io::Error::other(
                    "this kernel has no Landlock, which needs Linux 5.13 and to be switched on",
                ));
            }
            let mut rules = Some(ruleset(read, write).map_err(io::Error::other)?);
            let filter = filter().without_namespaces(*network, version >= 3);
            // Ours go too, since we act for the child.
            let none = CapabilitySet::empty();
            rustix::thread::set_capabilities(
                None,
                CapabilitySets { effective: none, permitted: none, inheritable: none },
            )?;
            let (ours, theirs) = UnixStream::pair()?;
            let enter = move || {
                rustix::thread::set_no_new_privs(true)?;
                match rules.take().map(RulesetCreated::restrict_self) {
                    Some(Ok(status)) if status.ruleset != RulesetStatus::NotEnforced => {}
                    _ => return Err(io::Error::from_raw_os_error(libc::EOPNOTSUPP)),
                }
                install(&filter)?.map_or(Ok(()), |listener| descriptors::send(&theirs, &[listener.as_fd()]))
            };
            // SAFETY: see above.
            let child = unsafe { command.pre_exec(enter) }.args(&plan.args).spawn()?;
            drop(command);
            let writable = write.iter().filter_map(|path| path.canonicalize().ok()).collect();
            Ok((child, descriptors::receive(&ours).ok().map(|[listener]| Broker { listener, writable })))
        }
    }
}

fn ruleset(read: &[PathBuf], write: &[PathBuf]) -> Result<RulesetCreated, RulesetError> {
    let abi = ABI::V6;
    let all = AccessFs::from_all(abi);
    Ruleset::default()
        .handle_access(all)?
        .scope(Scope::from_all(abi))?
        .create()?
        .add_rules(path_beneath_rules(read, AccessFs::from_read(abi)))?
        .add_rules(path_beneath_rules(KERNEL_FILES, AccessFs::from_read(abi)))?
        .add_rules(path_beneath_rules(DEVICES, all))?
        .add_rules(path_beneath_rules(write, all))
}

/// Applies `filter` to this process, and returns where its changes of attributes can be listened to.
fn install(filter: &Filter) -> io::Result<Option<OwnedFd>> {
    let listen = libc::SECCOMP_FILTER_FLAG_NEW_LISTENER;
    // Older kernels lack the second flag, and there can be no listener if something around us has one.
    for flags in [listen | libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV, listen, 0] {
        let mut steps = filter.clone().attribute_changes(flags != 0).finish();
        let program = libc::sock_fprog { len: steps.len() as u16, filter: steps.as_mut_ptr() };
        // SAFETY: `program` points to `steps`, which the kernel copies.
        let result =
            unsafe { libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, flags, &raw const program) };
        if result >= 0 {
            // SAFETY: asked for a listener, the call returns a new descriptor.
            return Ok((flags != 0).then(|| unsafe { OwnedFd::from_raw_fd(result as i32) }));
        }
    }
    Err(io::Error::last_os_error())
}

/// The supervisor's watch is what enforces memory and tasks. These limits bound what can happen between two checks.
fn restrain(caps: Caps) -> io::Result<()> {
    // Threads' stacks count as data although they are barely touched.
    lower_limit(Resource::Data, caps.memory.saturating_add(caps.tasks * THREAD_STACK_BYTES));
    lower_limit(Resource::Fsize, super::MAX_FILE_BYTES);
    lower_limit(Resource::Core, 0);
    // This limit counts all of the user's tasks, so it starts from how many the machine has.
    let load = std::fs::read_to_string("/proc/loadavg").unwrap_or_default();
    if let Some(existing) = load.split(['/', ' ']).nth(4).and_then(|count| count.parse::<u64>().ok()) {
        lower_limit(Resource::Nproc, existing + caps.tasks + 1024);
    }
    let (available, current) = (rustix::thread::sched_getaffinity(None)?, rustix::thread::sched_getcpu());
    let mut chosen = CpuSet::new();
    let from_current = (0..CpuSet::MAX_CPU).map(|step| (current + step) % CpuSet::MAX_CPU);
    from_current.filter(|cpu| available.is_set(*cpu)).take(caps.cpus.ceil() as usize).for_each(|cpu| chosen.set(cpu));
    Ok(rustix::thread::sched_setaffinity(None, &chosen)?)
}
