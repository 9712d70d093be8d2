//! Reads the files that a scan has found, and copies them into the store.

use std::collections::HashSet;
use std::io;

use toolcrib_core::Call;
use toolcrib_core::call::Event;
use toolcrib_core::report::Unsaved;

use super::baseline::Keys;
use super::scan::{Difference, UnreadFile};
use super::{Failure, Purpose};
use crate::change::{Context, Unlocker, is_race};
use crate::history::History;
use crate::recording::{parallel, saving_limit, why_unsaved};
use crate::stamp::{TICK, settled_stamp};
use crate::store::{Entry, NO_STAMP, Rights, Snapshot, hash};

/// A sweep of more files than this reports its progress, at every so many.
const PROGRESS_STEP: usize = 5000;

pub(super) struct Reader<'a> {
    pub context: &'a Context,
    pub unlocker: &'a Unlocker<'a>,
    pub history: &'a History,
    pub snapshot: &'a Snapshot,
    pub call: &'a Call,
    pub purpose: Purpose,
}

#[derive(Clone, Copy, PartialEq)]
enum Reading {
    Save,
    /// The entry gets no stamp unless the store has those bytes, so the next sweep tries again to save them.
    OnlyHash,
}

fn room_for(files: &[&UnreadFile]) -> u64 {
    files.iter().filter(|file| !file.is_git_object).map(|file| file.stat.allocated_bytes()).sum()
}

impl Reader<'_> {
    pub fn read(&self, files: &[UnreadFile]) -> Result<Vec<Difference>, Failure> {
        let files: Vec<&UnreadFile> = files.iter().collect();
        let limit = saving_limit(self.context);
        let room = room_for(&files);
        if self.purpose == Purpose::BeforeCommand {
            if room > limit {
                self.check_new_bytes(&files, limit)?;
            }
            return self.read_all(&files, Reading::Save);
        }

        // What has happened must be recorded even if it cannot be saved. Undo needs only the old bytes.
        if room <= limit && self.history.objects.has_room_for(room) {
            match self.read_all(&files, Reading::Save) {
                Err(Failure::Unsaved(_)) => self.history.objects.discard_unsynced(),
                outcome => return outcome,
            }
        }
        self.read_all(&files, Reading::OnlyHash)
    }

    /// Fails if the files that the store does not have yet are over the limit. It may have those that were only moved.
    fn check_new_bytes(&self, files: &[&UnreadFile], limit: u64) -> Result<(), Failure> {
        let saved_size = |entry: &Entry| match entry {
            Entry::File { size, hash, .. } if self.history.objects.contains(hash) => Some(*size),
            _ => None,
        };
        let saved_sizes: HashSet<u64> = self.snapshot.entries().filter_map(saved_size).collect();
        let is_new = parallel::map(files, |_, file| {
            self.call.check()?;
            let entry =
                saved_sizes.contains(&file.stat.size()).then(|| self.read_one(file, Reading::OnlyHash).ok()).flatten();
            Ok::<_, Failure>(
                !matches!(entry, Some(Some(Entry::File { hash, .. })) if self.history.objects.contains(&hash)),
            )
        })?;

        let new: Vec<&UnreadFile> =
            files.iter().zip(is_new).filter(|(_, is_new)| *is_new).map(|(file, _)| *file).collect();
        let largest = new.iter().filter(|file| !file.is_git_object).max_by_key(|file| file.stat.allocated_bytes());
        match largest.filter(|_| room_for(&new) > limit) {
            Some(largest) => Err(Unsaved::OverLimit { limit, largest: self.context.shown(&largest.path) }.into()),
            None => Ok(()),
        }
    }

    fn read_all(&self, files: &[&UnreadFile], reading: Reading) -> Result<Vec<Difference>, Failure> {
        let shows_progress = files.len() > PROGRESS_STEP;
        let entries = parallel::map(files, |position, file| {
            self.call.check()?;
            if shows_progress && position % PROGRESS_STEP == 0 {
                self.call.report(Event::Progress(format!("saving files for undo: {position} of {}", files.len())));
            }
            match self.read_one(file, reading) {
                Err(error) if error.kind() == io::ErrorKind::PermissionDenied && reading == Reading::OnlyHash => {
                    Ok(Some(Entry::UNKNOWN))
                }
                Err(error) if is_race(&error) => Ok(None),
                outcome => outcome.map_err(|error| {
                    Failure::from(why_unsaved(self.history.directory(), &self.context.shown(&file.path), &error))
                }),
            }
        })?;
        if shows_progress {
            self.call.report(Event::Progress(format!("saved {} files for undo", files.len())));
        }

        let keys = Keys::of(self.context);
        let differs =
            |(file, entry): &(&&UnreadFile, Option<Entry>)| entry.as_ref() != self.snapshot.entry(keys.key(&file.path));
        let as_difference = |(file, entry): (&&UnreadFile, _)| Difference {
            path: file.path.clone(),
            entry,
            is_adopted: file.is_adopted,
        };
        Ok(files.iter().zip(entries).filter(differs).map(as_difference).collect())
    }

    /// `None` if the file has gone.
    fn read_one(&self, unread: &UnreadFile, reading: Reading) -> io::Result<Option<Entry>> {
        let objects = &self.history.objects;
        let Some((spot, _)) = self.unlocker.find(&unread.path)? else { return Ok(None) };
        let (file, stat) = spot.open_file()?;
        let stamp = settled_stamp(&stat, TICK).unwrap_or(NO_STAMP);

        let (hash, size) = match reading {
            Reading::OnlyHash => (hash::of_file(&file, stat.size())?, stat.size()),
            Reading::Save => {
                let stored = objects.put_file(&file, stat.size())?;
                (stored.hash, stored.size)
            }
        };
        let is_saved = reading == Reading::Save || objects.contains(&hash);
        Ok(Some(Entry::File { hash, size, rights: Rights::of(&stat), stamp: if is_saved { stamp } else { NO_STAMP } }))
    }
}
