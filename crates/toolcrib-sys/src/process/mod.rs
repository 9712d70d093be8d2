//! Other processes: starting one, finding its descendants, ending them, and seeing what they have open.
//!
//! ```text
//! adopt_orphans(Orphans::Included)?;
//! let child = spawn(Command::new("make"), Setup::new(directory))?.pid;
//! for pid in Family::of(child, Orphans::Included).members() {
//!     kill(pid, signal::TERM)?;
//! }
//! ```
//!
//! Linux answers questions about processes in `/proc`. macOS has none, so there `ps` and `lsof` are asked.

mod family;
mod linux;
mod macos;
mod records;
mod spawn;

use std::collections::HashSet;
use std::io;

use rustix::io::Errno;
use rustix::process::{Pid, Signal, WaitOptions};

pub use family::{Family, Orphans};
pub use linux::{activity_of, descendants_of, files_written_by_descendants, ids_of, tasks_on_machine};
pub use linux::{descends_from, descriptor_limit_of, lacks_capabilities, terminal_of, umask_of};
pub use linux::{lineage_of, watch_for_end};
pub use records::{Activity, Lineage, Mark, ThreadIds, Usage, Writer};
pub use spawn::{Setup, SpawnError, Spawned, spawn, spawn_listening};

use crate::platform::is_linux;

/// Leaves the parent's session and process group, so that a signal to that whole group spares this process.
pub fn leave_session() {
    let _ = rustix::process::setsid();
}

/// Says whether this process becomes the parent of each descendant whose own parent dies. On macOS it never does.
pub fn adopt_orphans(orphans: Orphans) -> io::Result<()> {
    let adopts = orphans == Orphans::Included && is_linux();
    #[cfg(target_os = "linux")]
    rustix::process::set_child_subreaper(adopts.then(rustix::process::getpid))?;
    #[cfg(not(target_os = "linux"))]
    let _ = adopts;
    Ok(())
}

pub fn kill(pid: u32, signal: i32) -> io::Result<()> {
    Ok(rustix::process::kill_process(native_pid(pid)?, native_signal(signal)?)?)
}

/// Signals the process group that `leader` leads, or led.
pub fn kill_group(leader: u32, signal: i32) -> io::Result<()> {
    Ok(rustix::process::kill_process_group(native_pid(leader)?, native_signal(signal)?)?)
}

/// Kills every process that was started with `mark`, or descends from one. It finds none on macOS.
pub fn kill_marked(mark: Mark) {
    let mut killed = HashSet::new();
    // One may fork while the others are killed, so look again until nothing new turns up.
    loop {
        let count = killed.len();
        for pid in linux::marked(mark).filter(|pid| killed.insert(*pid)) {
            let _ = kill(pid, crate::signal::KILL);
        }
        if killed.len() == count {
            return;
        }
    }
}

pub fn group_of(pid: u32) -> Option<u32> {
    let group = rustix::process::getpgid(Some(native_pid(pid).ok()?)).ok()?;
    Some(group.as_raw_pid().unsigned_abs())
}

fn native_pid(pid: u32) -> Result<Pid, Errno> {
    i32::try_from(pid).ok().and_then(Pid::from_raw).ok_or(Errno::SRCH)
}

fn native_signal(signal: i32) -> Result<Signal, Errno> {
    Signal::from_named_raw(signal).ok_or(Errno::INVAL)
}

/// What [`reap`] found.
pub enum Reaped {
    /// A child that has ended, and its status as `wait` gives it.
    Ended {
        pid: u32,
        status: i32,
    },
    AllRunning,
    NoChildren,
}

/// Collects one child that has ended, without waiting.
pub fn reap() -> Reaped {
    loop {
        return match rustix::process::wait(WaitOptions::NOHANG) {
            Ok(Some((pid, status))) => Reaped::Ended { pid: pid.as_raw_pid().unsigned_abs(), status: status.as_raw() },
            Ok(None) => Reaped::AllRunning,
            Err(Errno::INTR) => continue,
            Err(_) => Reaped::NoChildren,
        };
    }
}

/// The processes, this one included, that can write to one of `files` (each a device and an inode) through an open
/// descriptor or a shared mapping. A process is listed once for each such file.
///
/// It misses processes that this user may not inspect. On macOS it misses a mapping whose descriptor was closed, and
/// finds nothing without `lsof`.
pub fn writers_of(files: &HashSet<(u64, u64)>) -> Vec<Writer> {
    if files.is_empty() {
        return Vec::new();
    }
    if is_linux() { linux::writers_of(files) } else { macos::writers_of(files) }
}

#[cfg(test)]
mod tests {
    use std::fs::File;
    use std::os::unix::fs::MetadataExt;

    use super::*;

    fn identity(file: &File) -> (u64, u64) {
        let metadata = file.metadata().unwrap();
        (metadata.dev(), metadata.ino())
    }

    #[test]
    fn a_writer_is_found_and_a_reader_is_not() {
        let directory = tempfile::tempdir().unwrap();
        let written = File::create(directory.path().join("written")).unwrap();
        std::fs::write(directory.path().join("read"), "x").unwrap();
        let read = File::open(directory.path().join("read")).unwrap();
        let files = HashSet::from([identity(&written), identity(&read)]);

        let mut answers = vec![writers_of(&files)];
        if macos::lsof().is_some() {
            answers.push(macos::writers_of(&files));
        }
        for writers in answers {
            let own = writers.iter().filter(|writer| writer.pid == std::process::id());
            assert_eq!(own.map(|writer| (writer.device, writer.inode)).collect::<Vec<_>>(), [identity(&written)]);
            assert!(writers.iter().all(|writer| !writer.name.is_empty()));
        }
    }

    #[test]
    #[cfg(target_os = "linux")]
    fn a_shared_mapping_counts_after_its_descriptor_is_closed() {
        let file = tempfile::tempfile().unwrap();
        file.set_len(4096).unwrap();
        let files = HashSet::from([identity(&file)]);
        let is_written = || linux::writers_of(&files).iter().any(|writer| writer.pid == std::process::id());

        // SAFETY: nothing else has the file, and the mapping is never touched.
        let mapping = unsafe { memmap2::MmapMut::map_mut(&file) }.unwrap();
        drop(file);
        assert!(is_written());
        drop(mapping);
        assert!(!is_written());
    }
}
