//! Notes what a command has left in each file, so that a person's later save is not taken for the command's work.
//!
//! The broker sees a file opened, but not written or closed. So a little later the recorder looks whether any of the
//! command's processes still has it open. If none has, the file has *settled*, and its fingerprint goes in the log. If the
//! fold finds another fingerprint there, someone else has written.

use std::collections::{HashMap, HashSet, VecDeque};
use std::io;
use std::time::{Duration, Instant};

use toolcrib_core::files::Kind;
use toolcrib_sys::fs::{self as sys, Stat};

use super::Processes;
use super::log::{Effect, Event, Fingerprint};
use super::recorder::{Found, Noted, Recorder};
use super::saving::identity;
use crate::change::Spot;
use crate::git::{self, Role};
use crate::history::ItemId;
use crate::stamp::{TICK, settled_stamp, stamp};
use crate::store::hash;

/// The pause between two looks. It doubles while nothing settles, as when a server keeps its log open.
const MIN_PAUSE: Duration = Duration::from_millis(20);
const MAX_PAUSE: Duration = Duration::from_secs(1);
/// The command's calls wait while the recorder looks, so each look does little.
const MAX_LOOK: Duration = Duration::from_millis(2);
const MAX_HASHED_BYTES: u64 = 1 << 20;

#[derive(Clone, PartialEq)]
pub(super) enum Settled {
    NotYet,
    /// A path that the recorder does not follow, since only its name or its mode has changed.
    Unwatched,
    As(Settlement),
}

#[derive(Clone, PartialEq)]
pub(super) struct Settlement {
    pub left: Fingerprint,
    /// `None` if the file had changed too lately for its stamp to be trusted.
    stamp: Option<u64>,
}

/// A command whose processes have all ended.
struct Ended;

impl Processes for Ended {
    fn has_returned(&self, _: u32) -> bool {
        true
    }

    fn files_open_for_writing(&self) -> Option<HashSet<(u64, u64)>> {
        Some(HashSet::new())
    }
}

/// The paths that the command has touched and may not have done with, oldest first.
#[derive(Default)]
pub(super) struct Unsettled {
    queue: VecDeque<ItemId>,
    next_look: Option<Instant>,
    pause: Duration,
}

impl Unsettled {
    pub fn add(&mut self, id: ItemId) {
        self.queue.push_back(id);
        if self.next_look.is_none() || self.pause > MIN_PAUSE {
            self.look_after(MIN_PAUSE);
        }
    }

    fn look_after(&mut self, pause: Duration) {
        self.pause = pause;
        self.next_look = (!self.queue.is_empty()).then(|| Instant::now() + pause);
    }

    pub fn time_to_next_look(&self) -> Option<Duration> {
        Some(self.next_look?.saturating_duration_since(Instant::now()))
    }
}

impl Fingerprint {
    pub(super) fn of(found: Option<(&Spot, &Stat)>) -> io::Result<Self> {
        let Some((spot, stat)) = found else { return Ok(Self::Absent) };
        if stat.kind() != Kind::File {
            return Ok(Self::Other);
        }
        if let Some(large) = Self::if_large(stat) {
            return Ok(large);
        }
        // Lifting the mode of an unreadable file would show to the running command.
        let (file, stat) = sys::open_file(&spot.directory, spot.name)?;
        Ok(Self::Hash(hash::to_hex(hash::of_file(&file, stat.size())?)))
    }

    pub(super) fn if_large(stat: &Stat) -> Option<Self> {
        (stat.size() > MAX_HASHED_BYTES).then(|| Self::Large { inode: stat.inode(), size: stat.size() })
    }
}

fn parts<'a>(found: &'a Found<'a>) -> Option<(&'a Spot<'a>, &'a Stat)> {
    found.as_ref().map(|(spot, stat)| (spot, stat))
}

impl Recorder {
    pub(super) fn settle(&mut self, processes: &dyn Processes) {
        let waiting = self.unsettled.queue.len();
        // While a rename is in doubt, so are the paths.
        if self.follow_renames(&[], processes).is_ok() && self.renames.is_empty() {
            self.settle_some(processes);
        }

        let has_settled_any = self.unsettled.queue.len() < waiting;
        self.unsettled.look_after(if has_settled_any { MIN_PAUSE } else { (self.unsettled.pause * 2).min(MAX_PAUSE) });
    }

    /// For when the command has ended, and nobody is waiting to fold its capture. That may be hours later.
    pub(super) fn settle_all(&mut self) {
        while self.follow_renames(&[], &Ended).is_ok() && !self.unsettled.queue.is_empty() {
            self.settle_some(&Ended);
        }
    }

    fn settle_some(&mut self, processes: &dyn Processes) {
        // The threads come first. A file that one opens after this is in a new call, which waits for the recorder.
        let mut has_returned = HashMap::new();
        for noted in self.unsettled.queue.iter().take(1000).filter_map(|id| self.noted(*id)) {
            has_returned.entry(noted.last_thread).or_insert_with(|| processes.has_returned(noted.last_thread));
        }
        if !has_returned.is_empty() && !has_returned.values().any(|has_returned| *has_returned) {
            return;
        }
        let Some(open) = processes.files_open_for_writing() else { return };

        let began = Instant::now();
        for _ in 0..self.unsettled.queue.len() {
            let Some(id) = self.unsettled.queue.pop_front() else { break };
            let Some(noted) = self.noted(id).filter(|noted| noted.settled == Settled::NotYet) else { continue };

            let is_open = |stat: &Stat| open.contains(&identity(stat));
            let settled = match has_returned.get(&noted.last_thread) {
                Some(true) => self.settle_one(id, is_open).unwrap_or(Settled::Unwatched),
                _ => Settled::NotYet,
            };
            if settled == Settled::NotYet {
                self.unsettled.queue.push_back(id);
            } else if let Some(noted) = &mut self.paths[id] {
                noted.settled = settled;
            }
            if began.elapsed() > MAX_LOOK {
                break;
            }
        }
    }

    fn settle_one(&mut self, id: ItemId, is_open: impl Fn(&Stat) -> bool) -> io::Result<Settled> {
        let has_new_content = self.noted(id).is_some_and(|noted| noted.effect >= Effect::Content);
        let Some(path) = self.paths.current_path(id).filter(|_| has_new_content) else { return Ok(Settled::Unwatched) };
        let role = self.git_role(&path);
        if matches!(role, Some(Role::Object | Role::Transient)) {
            return Ok(Settled::Unwatched);
        }

        let found = self.find(&path)?;
        let file = found.as_ref().filter(|(_, stat)| stat.kind() == Kind::File);
        match file {
            Some((_, stat)) if is_open(stat) => return Ok(Settled::NotYet),
            // The command can write to it under another name.
            Some((_, stat)) if stat.links() > 1 => return Ok(Settled::Unwatched),
            _ => {}
        }

        // A person's commit changes the same files as the command's, so git's values are taken from this moment.
        let saved = match file.filter(|_| role == Some(Role::Value)) {
            Some((spot, stat)) => Some(self.saved.copy_uncounted(&mut self.part, spot, stat)?),
            None => None,
        };
        let left = Fingerprint::of(parts(&found))?;
        self.part.write(&Event::Settled { path: path.as_path().into(), left: left.clone(), saved })?;

        let earlier_copy = self.paths[id].as_mut().and_then(|noted| std::mem::replace(&mut noted.settled_copy, saved));
        if let Some(name) = earlier_copy {
            let _ = sys::remove_file(&self.part.directory, name.to_string().as_ref());
        }
        Ok(Settled::As(Settlement { left, stamp: file.and_then(|(_, stat)| settled_stamp(stat, TICK)) }))
    }

    /// Whether a file that had settled now holds something that the command did not put there.
    pub(super) fn was_saved_by_another(&self, id: ItemId, found: &Found) -> bool {
        let Some(Noted { settled: Settled::As(settlement), settled_copy, .. }) = self.noted(id) else { return false };
        let Some((spot, stat)) = found.as_ref().filter(|(_, stat)| stat.kind() == Kind::File) else { return false };
        if settlement.stamp == Some(stamp(stat)) {
            return false;
        }

        // A shell's prompt runs `git status`, which rewrites the index and changes nothing.
        let is_only_refreshed = || {
            let copy = std::fs::read(self.part.path.join(settled_copy.as_ref()?.to_string())).ok()?;
            Some(spot.name == "index" && git::means_the_same(&copy, &spot.read().ok()?))
        };
        Fingerprint::of(parts(found)).is_ok_and(|now| now != settlement.left) && is_only_refreshed() != Some(true)
    }
}
