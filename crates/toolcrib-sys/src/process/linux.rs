//! Reads what Linux says about processes in `/proc`.
//!
//! A process can end between any two reads, so a missing file means a process that is gone, not a failure.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use rustix::io::Errno;

use super::records::{Activity, Lineage, Mark, ThreadIds, Usage, Writer};
use crate::sandbox::Call;

/// How often the descendants are listed again to catch those that were forked during a scan of their files.
const MAX_SCANS: usize = 8;

/// Parents come before their children.
pub fn descendants() -> Vec<u32> {
    descendants_of(std::process::id())
}

/// Parents come before their children. Only for Linux.
pub fn descendants_of(own: u32) -> Vec<u32> {
    // Some kernels are built without the lists of children.
    let has_lists = Path::new(&format!("/proc/{own}/task/{own}/children")).exists();
    let mut by_parent = (!has_lists).then(children_by_parent);

    let mut family = vec![own];
    let mut next = 0;
    while let Some(&parent) = family.get(next) {
        match &mut by_parent {
            Some(by_parent) => family.extend(by_parent.remove(&parent).unwrap_or_default()),
            None => family.extend(children(parent)),
        }
        next += 1;
    }
    family.split_off(1)
}

fn children(parent: u32) -> Vec<u32> {
    let lists: String = threads_of(parent).map(|thread| read(parent, &format!("task/{thread}/children"))).collect();
    lists.split_whitespace().filter_map(|pid| pid.parse().ok()).collect()
}

fn children_by_parent() -> HashMap<u32, Vec<u32>> {
    let mut by_parent: HashMap<u32, Vec<u32>> = HashMap::new();
    for pid in numbered_entries("/proc".to_owned()) {
        by_parent.entry(field(&read(pid, "status"), "PPid:") as u32).or_default().push(pid);
    }
    by_parent
}

pub fn usage(family: &[u32], memory_cap: u64) -> Usage {
    let resident = |status: &str| (field(status, "RssAnon:") + field(status, "RssShmem:")) << 10;
    let statuses: Vec<String> = family.iter().map(|pid| read(*pid, "status")).collect();
    let tasks = statuses.iter().map(|status| field(status, "Threads:")).sum();
    let memory = statuses.iter().map(|status| resident(status)).sum();
    if memory <= memory_cap {
        return Usage { memory, tasks };
    }

    // Forked processes share pages, which the proportional set size divides among them.
    let mut memory = 0;
    for (pid, status) in family.iter().zip(&statuses) {
        let rollup = read(*pid, "smaps_rollup");
        memory += if rollup.contains("Pss_Anon:") {
            (field(&rollup, "Pss_Anon:") + field(&rollup, "Pss_Shmem:")) << 10
        } else {
            resident(&read(*pid, "status")).min(resident(status))
        };
    }
    Usage { memory, tasks }
}

/// How many processes and threads the whole machine has. `None` on macOS.
pub fn tasks_on_machine() -> Option<u64> {
    fs::read_to_string("/proc/loadavg").ok()?.split(['/', ' ']).nth(4)?.parse().ok()
}

/// A thread's other ids. `None` if it is gone, and on macOS.
pub fn ids_of(thread_id: u32) -> Option<ThreadIds> {
    let status = read(thread_id, "status");
    // These lines hold one id for each namespace, from ours inwards.
    let last = |name| status.lines().find_map(|line| line.strip_prefix(name)?.split_whitespace().last()?.parse().ok());
    let process = last("Tgid:")?;
    let inner_process = last("NStgid:").unwrap_or(process);
    Some(ThreadIds { process, inner_process, inner_thread: last("NSpid:").unwrap_or(thread_id) })
}

/// `None` if the thread is gone, and on macOS.
pub fn umask_of(thread_id: u32) -> Option<u32> {
    // It is the second line, so one short read finds it.
    let mut start = [0; 128];
    let length = io::Read::read(&mut fs::File::open(format!("/proc/{thread_id}/status")).ok()?, &mut start).ok()?;
    let status = String::from_utf8_lossy(&start[..length]);
    u32::from_str_radix(status.lines().find_map(|line| line.strip_prefix("Umask:"))?.trim(), 8).ok()
}

/// The device that is a thread's controlling terminal, and the leader of its session. `None` if it has no terminal.
pub fn terminal_of(thread_id: u32) -> Option<(u64, u32)> {
    // The fields follow the program's name, which may hold anything.
    let stat = read(thread_id, "stat");
    let fields: Vec<&str> = stat.rsplit_once(')')?.1.split_whitespace().collect();
    let [_state, _parent, _group, session, terminal, ..] = fields[..] else { return None };
    Some((terminal.parse().ok().filter(|device| *device != 0)?, session.parse().ok()?))
}

/// The lowest number that none of a thread's descriptors can have.
pub fn descriptor_limit_of(thread_id: u32) -> u64 {
    field(&read(thread_id, "limits"), "Max open files")
}

/// Whether the thread `id` is one that `ancestor` started, at any remove. Only for Linux.
pub fn descends_from(id: u32, ancestor: u32) -> bool {
    let parent = |id: &u32| u32::try_from(field(&read(*id, "status"), "PPid:")).ok().filter(|parent| *parent != 0);
    std::iter::successors(parent(&id), parent).any(|above| above == ancestor)
}

/// Whether the thread `id`, as the `/proc` at this path numbers it, exists and holds no capability.
pub fn lacks_capabilities(proc: &Path, id: u32) -> bool {
    let status = fs::read(proc.join(format!("{id}/status"))).unwrap_or_default();
    memchr::memmem::find(&status, b"\nCapPrm:\t0000000000000000\n").is_some()
}

/// Of the process that a thread belongs to. `None` if it is gone, and on macOS.
pub fn lineage_of(thread_id: u32) -> Option<Lineage> {
    let id = ids_of(thread_id)?.process;
    // The fields follow the program's name, which is in brackets and may hold anything.
    let stat = read(id, "stat");
    let fields: Vec<&str> = stat.rsplit_once(')')?.1.split_whitespace().collect();
    let birth = fields.get(19)?.parse().ok()?;
    Some(Lineage { id, parent: fields[1].parse().ok()?, group: fields[2].parse().ok()?, birth })
}

/// A descriptor that becomes readable when a process has ended. It fails on macOS.
pub fn watch_for_end(pid: u32) -> io::Result<OwnedFd> {
    #[cfg(target_os = "linux")]
    return Ok(rustix::process::pidfd_open(super::native_pid(pid)?, rustix::process::PidfdFlags::empty())?);
    #[cfg(not(target_os = "linux"))]
    Err(super::native_pid(pid).map_or_else(Into::into, |_| Errno::NOSYS.into()))
}

/// The mark is kept as the limit on file locks. Every process inherits that, anyone can read it, and Linux ignores it.
pub fn set_mark(Mark(value): Mark) {
    #[cfg(target_os = "linux")]
    {
        use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
        let _ = setrlimit(Resource::Locks, Rlimit { current: Some(value), ..getrlimit(Resource::Locks) });
    }
    #[cfg(not(target_os = "linux"))]
    let _ = value;
}

pub fn marked(Mark(value): Mark) -> impl Iterator<Item = u32> {
    numbered_entries("/proc".to_owned()).filter(move |pid| field(&read(*pid, "limits"), "Max file locks") == value)
}

/// What a descendant's thread is doing. Only for Linux.
pub fn activity_of(thread_id: u32) -> Activity {
    // This holds the number of the call, -1 outside any, or the word "running".
    let call = read(thread_id, "syscall");
    match call.split_whitespace().next().map(str::parse::<i32>) {
        Some(Ok(number)) => Call::from_number(number).map_or(Activity::Elsewhere, Activity::In),
        None if has_ended(thread_id) => Activity::Gone,
        _ => Activity::Unknown,
    }
}

fn has_ended(thread_id: u32) -> bool {
    match fs::read(format!("/proc/{thread_id}/status")) {
        // A thread that has begun to exit has no memory, and so no line for its size.
        Ok(status) => memchr::memmem::find(&status, b"\nVmSize:").is_none(),
        Err(error) => matches!(Errno::from_io_error(&error), Some(Errno::NOENT | Errno::SRCH)),
    }
}

pub fn writers_of(files: &HashSet<(u64, u64)>) -> Vec<Writer> {
    let mut writers = Vec::new();
    for pid in numbered_entries("/proc".to_owned()) {
        for &(device, inode) in files_written_by(pid).unwrap_or_default().intersection(files) {
            writers.push(Writer { pid, name: read(pid, "comm").trim_end().to_owned(), device, inode });
        }
    }
    writers
}

/// The device and inode of each file that a descendant can write to, through a descriptor or a shared mapping.
/// `None` if one of them can't be inspected, or if they fork faster than they are scanned. Only for Linux.
pub fn files_written_by_descendants() -> Option<HashSet<(u64, u64)>> {
    let mut files = HashSet::new();
    let mut scanned = HashSet::new();
    for _ in 0..MAX_SCANS {
        let unscanned: Vec<u32> = descendants().into_iter().filter(|pid| scanned.insert(*pid)).collect();
        if unscanned.is_empty() {
            return Some(files);
        }
        for pid in unscanned {
            files.extend(files_written_by(pid).ok()?);
        }
    }
    None
}

fn files_written_by(pid: u32) -> io::Result<HashSet<(u64, u64)>> {
    // The threads share their files, but one that has ended shows none, and the first may end before the others.
    for thread_id in std::iter::once(pid).chain(std::iter::once(pid).flat_map(threads_of)) {
        let mut files = HashSet::new();
        let scanned = add_open_files(thread_id, &mut files).and_then(|()| add_mapped_files(thread_id, &mut files));
        if !has_ended(thread_id) {
            return scanned.map(|()| files);
        }
    }
    Ok(HashSet::new())
}

fn add_open_files(thread_id: u32, files: &mut HashSet<(u64, u64)>) -> io::Result<()> {
    for entry in fs::read_dir(format!("/proc/{thread_id}/fd"))? {
        let link = entry?.path();
        if is_open_for_writing(&link) {
            match fs::metadata(&link) {
                Ok(file) => files.extend([(file.dev(), file.ino())]),
                Err(error) if error.kind() == io::ErrorKind::PermissionDenied => return Err(error),
                Err(_) => {}
            }
        }
    }
    Ok(())
}

fn add_mapped_files(thread_id: u32, files: &mut HashSet<(u64, u64)>) -> io::Result<()> {
    let maps = fs::read(format!("/proc/{thread_id}/maps"))?;
    for line in String::from_utf8_lossy(&maps).lines() {
        let fields: Vec<&str> = line.splitn(6, ' ').collect();
        let [range, permissions, _offset, device, inode, path] = fields[..] else { continue };
        if !permissions.ends_with('s') {
            continue;
        }
        // A read-only mapping can be made writable later, if its file was opened for writing.
        if !permissions.contains('w') && !is_open_for_writing(format!("/proc/{thread_id}/map_files/{range}").as_ref()) {
            continue;
        }
        let Ok(inode) = inode.parse() else { continue };

        // On Btrfs and overlays the device that is listed is not the one that `stat` gives, so the path is asked first.
        let by_path = fs::metadata(format!("/proc/{thread_id}/root{}", path.trim_start())).ok();
        let device = by_path.filter(|file| file.ino() == inode).map(|file| file.dev()).or_else(|| parse_device(device));
        files.extend(device.map(|device| (device, inode)));
    }
    Ok(())
}

/// The mode of a link to an open file tells how the file was opened.
fn is_open_for_writing(link: &Path) -> bool {
    link.symlink_metadata().is_ok_and(|link| link.mode() & 0o200 != 0)
}

/// Reads `major:minor`, both in hexadecimal.
#[allow(clippy::unnecessary_cast, reason = "a device number's width differs between systems")]
fn parse_device(text: &str) -> Option<u64> {
    let (major, minor) = text.split_once(':')?;
    Some(rustix::fs::makedev(u32::from_str_radix(major, 16).ok()?, u32::from_str_radix(minor, 16).ok()?) as u64)
}

fn threads_of(pid: u32) -> impl Iterator<Item = u32> {
    numbered_entries(format!("/proc/{pid}/task"))
}

fn numbered_entries(directory: String) -> impl Iterator<Item = u32> {
    fs::read_dir(directory).into_iter().flatten().flatten().filter_map(|entry| entry.file_name().to_str()?.parse().ok())
}

fn read(pid: u32, file: &str) -> String {
    String::from_utf8_lossy(&fs::read(format!("/proc/{pid}/{file}")).unwrap_or_default()).into_owned()
}

/// The number after `name` at the start of a line, or 0.
fn field(text: &str, name: &str) -> u64 {
    text.lines().find_map(|line| line.strip_prefix(name)?.split_whitespace().next()?.parse().ok()).unwrap_or(0)
}
