//! Takes rights from the calling thread: paths with Landlock, capabilities, and processors.

use std::io;

use landlock::{
    ABI, Access, AccessFs, RestrictionStatus, Ruleset, RulesetAttr, RulesetCreatedAttr, RulesetError, RulesetStatus,
    Scope, path_beneath_rules,
};
use rustix::io::Errno;
use rustix::thread::{CapabilitySet, CapabilitySets, CpuSet};

use crate::sandbox::records::Landlock;

/// The version of Landlock that the kernel offers, or 0.
pub fn landlock_version() -> i64 {
    const ASK_FOR_VERSION: u32 = 1;
    // SAFETY: with these arguments the call only returns a number.
    unsafe { libc::syscall(libc::SYS_landlock_create_ruleset, std::ptr::null::<u8>(), 0usize, ASK_FOR_VERSION) }.max(0)
}

pub fn enforce_landlock(landlock: &Landlock) -> io::Result<()> {
    rustix::thread::set_no_new_privs(true)?;
    match restrict_paths(landlock) {
        Ok(status) if status.ruleset != RulesetStatus::NotEnforced => {}
        _ => return Err(Errno::OPNOTSUPP.into()),
    }
    drop_capabilities()
}

/// No program that the thread starts gets them back, not even as root.
pub fn drop_capabilities() -> io::Result<()> {
    rustix::thread::set_no_new_privs(true)?;
    let none = CapabilitySet::empty();
    Ok(rustix::thread::set_capabilities(None, CapabilitySets { effective: none, permitted: none, inheritable: none })?)
}

fn restrict_paths(Landlock { read, write }: &Landlock) -> Result<RestrictionStatus, RulesetError> {
    let abi = ABI::V6;
    Ruleset::default()
        .handle_access(AccessFs::from_all(abi))?
        .scope(Scope::from_all(abi))?
        .create()?
        .add_rules(path_beneath_rules(read, AccessFs::from_read(abi)))?
        .add_rules(path_beneath_rules(write, AccessFs::from_all(abi)))?
        .restrict_self()
}

/// Starts from the processor that the thread is on, so that sandboxes that start together spread out.
pub fn keep_to_processors(count: usize) -> io::Result<()> {
    let available = rustix::thread::sched_getaffinity(None)?;
    let current = rustix::thread::sched_getcpu();

    let mut chosen = CpuSet::new();
    let from_current = (0..CpuSet::MAX_CPU).map(|step| (current + step) % CpuSet::MAX_CPU);
    for processor in from_current.filter(|processor| available.is_set(*processor)).take(count) {
        chosen.set(processor);
    }
    Ok(rustix::thread::sched_setaffinity(None, &chosen)?)
}
