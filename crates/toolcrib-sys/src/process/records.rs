//! What is found out about processes, in the same types on every system.

use crate::sandbox::Call;

/// What some processes use together.
#[derive(Default)]
pub struct Usage {
    /// Resident bytes. Linux leaves out those that have a file behind them.
    pub memory: u64,
    /// Processes, and on Linux their threads.
    pub tasks: u64,
}

/// A process that can write to a file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Writer {
    pub pid: u32,
    /// The name of its program, which the system may have cut short.
    pub name: String,
    pub device: u64,
    pub inode: u64,
}

/// What a thread is doing at one instant.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Activity {
    Gone,
    /// Asleep in this system call.
    In(Call),
    /// Asleep or stopped outside every call that has a [`Call`].
    Elsewhere,
    /// Running, in a call or not, or closed to inspection.
    Unknown,
}

/// The ids that go with a thread's own.
pub struct ThreadIds {
    /// The process that it belongs to.
    pub process: u32,
    /// That process's id inside its own namespace.
    pub inner_process: u32,
    /// The thread's id there.
    pub inner_thread: u32,
}

/// Where a process stands among the others.
#[derive(Clone, Copy)]
pub struct Lineage {
    pub id: u32,
    pub parent: u32,
    pub group: u32,
    /// In ticks since the system started. It tells the process from a later one with the same id.
    pub birth: u64,
}

/// A number that a child passes on to all its descendants, by which they can be found when their ancestors are gone.
#[derive(Clone, Copy)]
pub struct Mark(pub(super) u64);

impl Mark {
    /// The same `random` number gives the same mark.
    pub fn new(random: u64) -> Self {
        // It is far above any limit that a person would set, and below the value for "unlimited".
        Self(random >> 2 | 1 << 62)
    }
}
