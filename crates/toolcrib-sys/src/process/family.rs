//! Finds this process's descendants and measures them.
//!
//! On Linux an orphan stays a descendant, since [`super::adopt_orphans`] makes this process its parent. On macOS it
//! passes to `launchd`, so the family also takes in every process of a session that a member was once seen in.

use std::collections::HashSet;

use super::records::Usage;
use super::{linux, macos};
use crate::platform::is_linux;

/// Whether a process stays a member when its parent dies.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Orphans {
    Included,
    Excluded,
}

pub struct Family {
    /// The sessions that members were seen in. Only macOS needs them.
    sessions: Option<HashSet<u32>>,
}

impl Family {
    /// `child` must lead a session, as one from [`super::spawn()`] does.
    pub fn of(child: u32, orphans: Orphans) -> Self {
        Self { sessions: (orphans == Orphans::Included && !is_linux()).then(|| HashSet::from([child])) }
    }

    /// Whether any member is left, given that this process has no child.
    pub fn has_orphans(&mut self) -> bool {
        self.sessions.is_some() && !self.members().is_empty()
    }

    /// Parents come before their children.
    pub fn members(&mut self) -> Vec<u32> {
        if is_linux() {
            return linux::descendants();
        }
        macos::descendants(self.sessions.as_mut()).iter().map(|process| process.pid).collect()
    }

    /// Pages that members share are counted once only if that decides whether `memory_cap` is passed, as it is slow.
    pub fn usage(&mut self, memory_cap: u64) -> Usage {
        if is_linux() {
            return linux::usage(&linux::descendants(), memory_cap);
        }
        let members = macos::descendants(self.sessions.as_mut());
        Usage { memory: members.iter().map(|process| process.resident).sum(), tasks: members.len() as u64 }
    }
}
