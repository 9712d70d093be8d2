//! Limits on what this process may use. Its children inherit them.

use std::io;

use rustix::process::{Rlimit, getrlimit, setrlimit};

#[derive(Clone, Copy)]
pub enum Resource {
    CoreDumpBytes,
    /// Private writable memory. macOS refuses any useful value.
    DataBytes,
    FileBytes,
    OpenFiles,
    ProcessorSeconds,
    /// The processes and threads of the whole user, not only this one's descendants.
    Tasks,
}

impl Resource {
    fn native(self) -> rustix::process::Resource {
        use rustix::process::Resource as Native;
        match self {
            Self::CoreDumpBytes => Native::Core,
            Self::DataBytes => Native::Data,
            Self::FileBytes => Native::Fsize,
            Self::OpenFiles => Native::Nofile,
            Self::ProcessorSeconds => Native::Cpu,
            Self::Tasks => Native::Nproc,
        }
    }
}

/// Lowers a limit so that it can't be raised again. A limit that is lower already stays.
pub fn lower_hard_limit(resource: Resource, value: u64) -> io::Result<()> {
    let Rlimit { current, maximum } = getrlimit(resource.native());
    Ok(setrlimit(resource.native(), Rlimit { current: at_most(current, value), maximum: at_most(maximum, value) })?)
}

/// Lowers a limit, but not the ceiling to which the process could raise it again.
pub fn lower_soft_limit(resource: Resource, value: u64) -> io::Result<()> {
    let Rlimit { current, maximum } = getrlimit(resource.native());
    Ok(setrlimit(resource.native(), Rlimit { current: at_most(current, value), maximum })?)
}

fn at_most(limit: Option<u64>, value: u64) -> Option<u64> {
    Some(limit.map_or(value, |limit| limit.min(value)))
}

/// The most memory that this process has had resident, in bytes.
pub fn peak_memory() -> u64 {
    // SAFETY: a zeroed `rusage` is valid, and the call only fills it in.
    let peak = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        libc::getrusage(libc::RUSAGE_SELF, &mut usage);
        usage.ru_maxrss
    };
    let unit = if cfg!(target_os = "macos") { 1 } else { 1024 };
    u64::try_from(peak).unwrap_or(0) * unit
}
