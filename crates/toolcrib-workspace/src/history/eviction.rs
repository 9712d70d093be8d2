//! Keeps the history within `max_undo_bytes`, and the store free of what nothing needs any more.
//!
//! Adding a record never evicts. A call evicts as its last act, so that it can spare what it was asked about and report
//! what went.

use std::collections::HashSet;
use std::fs::{self, File};

use toolcrib_core::report::HistoryNote;

use super::record::Weight;
use super::{History, Step, change_id};
use crate::store::{Entry, hash};

/// A record takes a block on disk however small it is.
const MIN_RECORD_BYTES: u64 = 4096;

impl History {
    /// The room that a record takes, with what it alone keeps in the store.
    pub(super) fn room_of(&self, number: u64) -> u64 {
        let measure = || {
            let file = File::open(self.record_path(number)).ok()?;
            let weight = Weight::read(&file).ok()?;
            let evicted = if weight.ignored_are_evicted { weight.ignored_bytes } else { 0 };
            Some(file.metadata().ok()?.len().saturating_add(weight.bytes - evicted).max(MIN_RECORD_BYTES))
        };
        measure().unwrap_or(0)
    }

    /// Makes room if the history is over `max_bytes`. It spares the newest change, and all from `spared_from` on.
    pub fn evict(&mut self, max_bytes: u64, spared_from: u64) -> Vec<HistoryNote> {
        if self.tally.bytes <= max_bytes {
            return Vec::new();
        }
        // An eighth is left free, so that not every change has an eviction to report.
        let wanted_bytes = max_bytes - max_bytes / 8;
        let candidates = self.tally.oldest..spared_from.min(self.tally.next.saturating_sub(1));

        let mut trimmed = Vec::new();
        for number in candidates.clone() {
            if self.tally.bytes > wanted_bytes && self.evict_ignored_files(number) {
                trimmed.push(number);
            }
        }

        while self.tally.bytes > wanted_bytes && self.tally.oldest < candidates.end {
            let number = self.tally.oldest;
            if self.remember_if_undo(number).is_err() {
                break;
            }
            self.tally.bytes = self.tally.bytes.saturating_sub(self.room_of(number));
            let _ = fs::remove_file(self.record_path(number));
            let _ = fs::remove_file(self.conflicts_path(number));
            self.tally.oldest += 1;
        }
        self.save_tally();

        let mut notes = Vec::new();
        if self.tally.oldest > candidates.start {
            notes.push(HistoryNote::Evicted {
                first: change_id(candidates.start),
                last: change_id(self.tally.oldest - 1),
            });
        }
        trimmed.retain(|number| *number >= self.tally.oldest);
        if !trimmed.is_empty() {
            notes.push(HistoryNote::IgnoredFilesEvicted { ids: trimmed.into_iter().map(change_id).collect() });
        }
        notes
    }

    /// Gives up the old bytes of a change's ignored files, and says whether it had any.
    fn evict_ignored_files(&mut self, number: u64) -> bool {
        let Ok(file) = File::options().read(true).write(true).open(self.record_path(number)) else { return false };
        let has_any = |weight: &Weight| weight.ignored_bytes > 0 && !weight.ignored_are_evicted;
        let Some(weight) = Weight::read(&file).ok().filter(has_any) else { return false };

        let room_before = self.room_of(number);
        let is_evicted = Weight { ignored_are_evicted: true, ..weight }.write(&file).is_ok();
        self.tally.bytes = self.tally.bytes.saturating_sub(room_before - self.room_of(number));
        is_evicted
    }

    /// Drops from the store what no snapshot and no record needs, once it has grown enough. A failure only leaves it larger.
    pub fn collect_garbage(&self) {
        if !self.objects.is_worth_collecting() || Self::has_pending(&self.directory) {
            return;
        }

        let mut live = HashSet::new();
        let snapshots = self.snapshots();
        for snapshot in snapshots.names().iter().filter_map(|name| snapshots.load(name)) {
            for entry in snapshot.entries() {
                if let Entry::File { hash, .. } = entry {
                    live.insert(*hash);
                }
            }
        }

        for number in self.numbers() {
            // A record that cannot be opened just now may still need its objects.
            let Ok(record) = self.read(number) else { return };
            let Some(record) = record else { continue };
            let evicted: HashSet<&str> =
                record.header.ignored.iter().filter(|_| record.ignored_are_evicted).map(String::as_str).collect();
            let effects = record.header.steps.iter().flat_map(Step::effects);
            let hashes = effects.flat_map(|effect| [effect.before.hash(), effect.after.hash()]).flatten();
            live.extend(hashes.filter(|hash| !evicted.contains(hash)).filter_map(hash::from_hex));
        }

        if let Err(error) = self.objects.collect(live) {
            tracing::warn!(%error, "the undo store was not collected");
            self.objects.invalidate();
        }
    }
}
