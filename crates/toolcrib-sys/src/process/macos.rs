//! Asks `ps` and `lsof` about processes. Both exist on Linux too, where this is tested.

use std::collections::HashSet;
use std::path::Path;
use std::process::{Command, Stdio};

use super::records::Writer;

pub struct Process {
    pub pid: u32,
    parent: u32,
    session: u32,
    pub resident: u64,
}

/// This process's descendants, with the members of `sessions` and theirs. Their sessions are added to `sessions`.
pub fn descendants(mut sessions: Option<&mut HashSet<u32>>) -> Vec<Process> {
    let mut others = processes_of_other_sessions();
    let mut members = Vec::new();
    let mut parents = HashSet::from([std::process::id()]);
    loop {
        let is_member = |process: &mut Process| {
            parents.contains(&process.parent) || sessions.as_ref().is_some_and(|known| known.contains(&process.session))
        };
        let found: Vec<Process> = others.extract_if(.., is_member).collect();
        if found.is_empty() {
            return members;
        }

        parents.extend(found.iter().map(|process| process.pid));
        if let Some(known) = &mut sessions {
            known.extend(found.iter().map(|process| process.session));
        }
        members.extend(found);
    }
}

/// Every living process outside this one's session, which leaves out `ps` itself.
fn processes_of_other_sessions() -> Vec<Process> {
    let own_session = session_of(std::process::id());
    let parse = |line: &str| {
        let [pid, parent, kib, state] = line.split_whitespace().collect::<Vec<_>>().try_into().ok()?;
        let pid = pid.parse().ok().filter(|pid| *pid > 0)?;
        let session = session_of(pid).filter(|session| Some(*session) != own_session && !state.starts_with('Z'))?;
        Some(Process { pid, parent: parent.parse().ok()?, session, resident: kib.parse::<u64>().ok()? << 10 })
    };
    let listing = output_of("/bin/ps", &["-A", "-o", "pid=", "-o", "ppid=", "-o", "rss=", "-o", "state="]);
    listing.lines().filter_map(parse).collect()
}

/// This uses libc, because rustix assumes that no session has the id 0, which that of the kernel's threads does.
fn session_of(pid: u32) -> Option<u32> {
    // SAFETY: the call takes a number and returns one.
    let session = unsafe { libc::getsid(pid.try_into().ok()?) };
    u32::try_from(session).ok().filter(|session| *session > 0)
}

/// The PATH is not searched, since it may lead into a directory that a command can write.
pub fn lsof() -> Option<&'static str> {
    ["/usr/sbin/lsof", "/usr/bin/lsof"].into_iter().find(|program| Path::new(program).exists())
}

pub fn writers_of(files: &HashSet<(u64, u64)>) -> Vec<Writer> {
    let Some(lsof) = lsof() else { return Vec::new() };

    // Each line is one field, named by its first letter. A process's fields come before those of its files.
    let listing = output_of(lsof, &["-l", "-n", "-P", "-w", "-F", "pcfaDi"]);
    let mut writers = Vec::new();
    let mut pid = 0;
    let mut name = "";
    let mut is_writable = false;
    let mut device = None;
    for line in listing.lines() {
        match line.split_at_checked(1) {
            Some(("p", value)) => pid = value.parse().unwrap_or(0),
            Some(("c", value)) => name = value,
            Some(("f", _)) => device = None,
            Some(("a", access)) => is_writable = matches!(access, "w" | "u"),
            Some(("D", value)) => device = u64::from_str_radix(value.trim_start_matches("0x"), 16).ok(),
            Some(("i", value)) if is_writable => {
                if let Some((device, inode)) = device.zip(value.parse().ok()).filter(|file| files.contains(file)) {
                    writers.push(Writer { pid, name: name.to_owned(), device, inode });
                }
            }
            _ => {}
        }
    }

    // A file is listed once for each descriptor, and on Linux for each thread.
    writers.sort_by_key(|writer| (writer.pid, writer.device, writer.inode));
    writers.dedup();
    writers
}

fn output_of(program: &str, arguments: &[&str]) -> String {
    let output = Command::new(program).args(arguments).stdin(Stdio::null()).output();
    String::from_utf8_lossy(&output.map(|output| output.stdout).unwrap_or_default()).into_owned()
}
