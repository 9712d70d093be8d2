//! Finds the supervisor's descendants and measures them.

use std::collections::HashSet;
use std::process::{Command, Stdio};

use rustix::process::{Pid, getpid};

use toolcrib_sys::platform::is_linux;

/// What some processes use together.
#[derive(Default)]
pub struct Usage {
    pub memory: u64,
    pub tasks: u64,
}

pub struct Family {
    /// Where no subreaper adopts the orphans: the sessions that members were seen in, by which those are found.
    sessions: Option<HashSet<Pid>>,
}

impl Family {
    /// `child` leads a session. Without `with_orphans`, a process stops being a member when its parent dies.
    pub fn of(child: Pid, with_orphans: bool) -> Self {
        Self { sessions: (with_orphans && !is_linux()).then(|| HashSet::from([child])) }
    }

    /// Whether any member is left, given that the supervisor has no child.
    pub fn has_orphans(&mut self) -> bool {
        self.sessions.is_some() && !self.members().is_empty()
    }

    pub fn members(&mut self) -> Vec<Pid> {
        match is_linux() {
            true => linux::descendants(),
            false => self.listed().into_iter().map(|row| row.pid).collect(),
        }
    }

    pub fn usage(&mut self, memory_cap: u64) -> Usage {
        if is_linux() {
            return linux::usage(&linux::descendants(), memory_cap);
        }
        let members = self.listed();
        Usage { memory: members.iter().map(|row| row.resident).sum(), tasks: members.len() as u64 }
    }

    fn listed(&mut self) -> Vec<Row> {
        let (mut others, mut members, mut parents) = (table(), Vec::new(), HashSet::from([getpid()]));
        loop {
            let in_session = |row: &Row| self.sessions.as_ref().is_some_and(|known| known.contains(&row.session));
            let found: Vec<Row> =
                others.extract_if(.., |row| parents.contains(&row.parent) || in_session(row)).collect();
            if found.is_empty() {
                return members;
            }
            parents.extend(found.iter().map(|row| row.pid));
            self.sessions.iter_mut().for_each(|known| known.extend(found.iter().map(|row| row.session)));
            members.extend(found);
        }
    }
}

mod linux {
    use std::collections::HashMap;
    use std::fs::{read, read_dir};

    use super::{Pid, Usage};

    /// Parents come before their children.
    pub fn descendants() -> Vec<Pid> {
        let own = rustix::process::getpid().as_raw_pid();
        // Some kernels are built without the lists of children.
        let listed = std::path::Path::new(&format!("/proc/{own}/task/{own}/children")).exists();
        let mut scanned = (!listed).then(children_by_parent);
        let mut family = vec![own];
        let mut next = 0;
        while let Some(&parent) = family.get(next) {
            family.extend(
                scanned.as_mut().map_or_else(|| children(parent), |all| all.remove(&parent).unwrap_or_default()),
            );
            next += 1;
        }
        family.into_iter().skip(1).filter_map(Pid::from_raw).collect()
    }

    fn children(parent: i32) -> Vec<i32> {
        let threads = read_dir(format!("/proc/{parent}/task")).into_iter().flatten().flatten();
        let lists: String =
            threads.filter_map(|thread| std::fs::read_to_string(thread.path().join("children")).ok()).collect();
        lists.split_whitespace().filter_map(|pid| pid.parse().ok()).collect()
    }

    fn children_by_parent() -> HashMap<i32, Vec<i32>> {
        let mut all: HashMap<i32, Vec<i32>> = HashMap::new();
        let entries = read_dir("/proc").into_iter().flatten().flatten();
        for pid in entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()) {
            all.entry(field(&describe(pid, "status"), "PPid:") as i32).or_default().push(pid);
        }
        all
    }

    /// Memory is what is resident and has no file behind it.
    pub fn usage(family: &[Pid], memory_cap: u64) -> Usage {
        let statuses: Vec<String> = family.iter().map(|pid| describe(pid.as_raw_pid(), "status")).collect();
        let resident = |status: &String| (field(status, "RssAnon:") + field(status, "RssShmem:")) << 10;
        let mut memory = statuses.iter().map(resident).sum();
        if memory > memory_cap {
            // Forked processes share pages. Counting those once is slow, so it is done only when it matters.
            let share = |(pid, status): (&Pid, &String)| match describe(pid.as_raw_pid(), "smaps_rollup") {
                rollup if rollup.contains("Pss_Anon:") => {
                    (field(&rollup, "Pss_Anon:") + field(&rollup, "Pss_Shmem:")) << 10
                }
                _ => resident(&describe(pid.as_raw_pid(), "status")).min(resident(status)),
            };
            memory = family.iter().zip(&statuses).map(share).sum();
        }
        Usage { memory, tasks: statuses.iter().map(|status| field(status, "Threads:")).sum() }
    }

    fn describe(pid: i32, file: &str) -> String {
        String::from_utf8_lossy(&read(format!("/proc/{pid}/{file}")).unwrap_or_default()).into_owned()
    }

    fn field(text: &str, name: &str) -> u64 {
        let value = text.lines().find_map(|line| line.strip_prefix(name)?.split_whitespace().next()?.parse().ok());
        value.unwrap_or(0)
    }
}

struct Row {
    pid: Pid,
    parent: Pid,
    session: Pid,
    resident: u64,
}

/// Every living process outside our own session, from `ps`.
fn table() -> Vec<Row> {
    let mut ps = Command::new("/bin/ps");
    ps.args(["-A", "-o", "pid=", "-o", "ppid=", "-o", "rss=", "-o", "state="]).stdin(Stdio::null());
    let (listing, own) = (ps.output().map(|output| output.stdout).unwrap_or_default(), session_of(getpid()));
    let row = |line: &str| {
        let [pid, parent, kib, state] = line.split_whitespace().collect::<Vec<_>>().try_into().ok()?;
        let [pid, parent] = [pid, parent].map(|id| Pid::from_raw(id.parse().ok().filter(|id| *id > 0)?));
        let (pid, parent, resident) = (pid?, parent?, kib.parse::<u64>().ok()? << 10);
        let session = session_of(pid).filter(|session| Some(*session) != own && !state.starts_with('Z'))?;
        Some(Row { pid, parent, session, resident })
    };
    String::from_utf8_lossy(&listing).lines().filter_map(row).collect()
}

/// rustix takes it that no session has the id 0, which the kernel's own threads do.
#[allow(unsafe_code)]
fn session_of(pid: Pid) -> Option<Pid> {
    // SAFETY: the call takes a number and returns one.
    Some(unsafe { libc::getsid(pid.as_raw_pid()) }).filter(|id| *id > 0).and_then(Pid::from_raw)
}
