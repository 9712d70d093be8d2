//! Works out what became of one path that a command touched, and moves its old bytes into the store.

use std::fs::File;
use std::io;
use std::os::fd::OwnedFd;
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};

use toolcrib_core::files::Kind;
use toolcrib_sys::fs::{self as sys, Stat};

use super::log::{Effect, Fingerprint};
use super::replay::{Left, Replay, Touched};
use crate::change::{Context, Unlocker, open_even_if_unreadable};
use crate::git::{self, Role};
use crate::history::{ItemId, Sides, Step};
use crate::store::{Objects, State, Stored, hash};

/// New bytes are kept only for later diffs, so a change keeps no more than this of them.
const MAX_NEW_BYTES_KEPT: u64 = 4 << 20;
/// What a file counts for at least, since many small ones take as long as a few large ones.
const MIN_COUNTED_BYTES: u64 = 8 << 10;

pub(super) struct Outcome {
    pub sides: Sides,
    /// Someone else has saved the file since the command wrote it, and `sides.after` is their version.
    pub is_superseded: bool,
    pub stored: Option<Stored>,
}

impl Outcome {
    fn plain(before: State, after: State) -> Self {
        Self { sides: Sides { before, after }, is_superseded: false, stored: None }
    }

    fn unchanged(state: &State) -> Self {
        Self::plain(state.clone(), state.clone())
    }
}

pub(super) struct Examiner<'a> {
    context: &'a Context,
    unlocker: &'a Unlocker<'a>,
    objects: &'a Objects,
    replay: &'a Replay,
    /// A sweep's snapshot will name the new bytes, and so needs all of them.
    keeps_all_new_bytes: bool,
    new_bytes_kept: AtomicU64,
}

/// What is at a path now.
struct Present {
    state: State,
    stat: Option<Stat>,
}

/// A file in a part's directory.
struct SavedFile<'a> {
    directory: OwnedFd,
    name: &'a std::ffi::OsStr,
    file: File,
    stat: Stat,
}

impl<'a> SavedFile<'a> {
    fn open(path: &'a Path) -> io::Result<Self> {
        let directory = sys::open_directory_by_path(path.parent().unwrap_or(path))?;
        let name = path.file_name().unwrap_or_default();
        let (file, stat) = open_even_if_unreadable(&directory, name)?;
        Ok(Self { directory, name, file, stat })
    }

    fn hash(&self) -> io::Result<String> {
        Ok(hash::to_hex(hash::of_file(&self.file, self.stat.size())?))
    }

    fn store(&self, objects: &Objects) -> io::Result<Stored> {
        // With another name, it may still be written to.
        if self.stat.links() == 1 {
            objects.put_finished_file(&self.directory, self.name, &self.file, self.stat.size())
        } else {
            objects.put_file(&self.file, self.stat.size())
        }
    }

    /// `like` gives the mode and the owner, which a saved file does not keep.
    fn state(&self, hash: String, like: &State) -> State {
        let rights = like.rights().filter(|_| !like.is_directory()).unwrap_or(crate::store::Rights::of(&self.stat));
        State::File { hash, size: self.stat.size(), rights }
    }
}

impl<'a> Examiner<'a> {
    pub fn new(
        context: &'a Context,
        unlocker: &'a Unlocker,
        objects: &'a Objects,
        replay: &'a Replay,
        has_snapshot: bool,
    ) -> Self {
        Self {
            context,
            unlocker,
            objects,
            replay,
            keeps_all_new_bytes: has_snapshot,
            new_bytes_kept: AtomicU64::new(0),
        }
    }

    pub fn examine(&self, id: ItemId) -> io::Result<Outcome> {
        let Some(touched) = &self.replay.paths[id] else { return Ok(Outcome::unchanged(&State::Absent)) };
        // Something else has been renamed over it.
        let Some(path) = self.replay.paths.current_path(id) else { return self.with_old_bytes(touched, State::Absent) };
        if touched.is_carried || touched.effect == Effect::Name {
            return Ok(Outcome::unchanged(&touched.before));
        }

        let role =
            self.context.coverage.git_directory_of(&path).and_then(|top| path.strip_prefix(top).ok()).map(git::role);
        let is_new_object = role == Some(Role::Object) && touched.before.is_absent();
        let present = self.look(&path, touched.effect >= Effect::Content && !is_new_object, role)?;
        if touched.effect == Effect::Mode {
            let rights = present.state.rights().filter(|_| present.state.kind() == touched.before.kind());
            let after = rights.map_or_else(|| touched.before.clone(), |rights| touched.before.with_mode(rights.mode));
            return Ok(Outcome::plain(touched.before.clone(), after));
        }

        match touched.left.as_ref().filter(|left| !present.has(&left.fingerprint)) {
            None => self.with_old_bytes(touched, present.state),
            Some(left) if role == Some(Role::Value) => self.as_the_command_left_it(touched, left, &present.state),
            Some(left) => self.saved_by_another(&path, touched, left, present.state),
        }
    }

    /// A step that only keeps a version of a file, so that an undo with its path can bring it back.
    pub fn keep(&self, path: &Path, version: &Touched) -> io::Result<(Step, Option<Stored>)> {
        let Outcome { sides, stored, .. } = self.with_old_bytes(version, State::Absent)?;
        Ok((Step::set(path, sides.before, self.look(path, true, None)?.state), stored))
    }

    fn look(&self, path: &Path, reads_files: bool, role: Option<Role>) -> io::Result<Present> {
        // The settings may have changed since, so that the path is out of reach.
        let found = if self.context.coverage.area_of(path).is_ok() { self.unlocker.find(path)? } else { None };
        let Some((spot, stat)) = found else { return Ok(Present { state: State::Absent, stat: None }) };
        if stat.kind() != Kind::File || !reads_files {
            let state = spot.unread_state(&stat)?.unwrap_or(State::Absent);
            return Ok(Present { state: self.unlocker.as_found(path, state), stat: Some(stat) });
        }

        let (file, stat) = spot.open_file()?;
        let counted = stat.size().max(MIN_COUNTED_BYTES);
        let is_within_share =
            || self.new_bytes_kept.fetch_add(counted, Ordering::Relaxed) + counted <= MAX_NEW_BYTES_KEPT;
        let is_kept = self.keeps_all_new_bytes || (role != Some(Role::Value) && is_within_share());
        let stored = (is_kept && self.objects.has_room_for(stat.allocated_bytes()))
            .then(|| self.objects.put_file(&file, stat.size()));
        let hash = match stored {
            Some(Ok(stored)) => stored.hash,
            _ => hash::of_file(&file, stat.size())?,
        };
        Ok(Present { state: State::file(hash::to_hex(hash), &stat), stat: Some(stat) })
    }

    fn with_old_bytes(&self, touched: &Touched, after: State) -> io::Result<Outcome> {
        let Some(saved) = &touched.saved else {
            let before = if touched.before.is_unread_file() { State::Absent } else { touched.before.clone() };
            return Ok(Outcome::plain(before, after));
        };

        let saved = SavedFile::open(saved)?;
        let has_same_size = matches!(after, State::File { size, .. } if size == saved.stat.size());
        if has_same_size && after.hash() == Some(&saved.hash()?) {
            // The bytes are still there, so a new mode is all that there can be to take back.
            let before = saved.state(String::new(), &touched.before);
            let after = after.rights().map_or(after, |rights| before.with_mode(rights.mode));
            return Ok(Outcome::plain(before, after));
        }

        let stored = saved.store(self.objects)?;
        let before = saved.state(hash::to_hex(stored.hash), &touched.before);
        Ok(Outcome { stored: Some(stored), ..Outcome::plain(before, after) })
    }

    /// For a file of git's values. Undo compares those one by one, so what came later needs no care here.
    fn as_the_command_left_it(&self, touched: &Touched, left: &Left, present: &State) -> io::Result<Outcome> {
        let after = match &left.saved {
            Some(saved) => {
                let saved = SavedFile::open(saved)?;
                saved.state(
                    hash::to_hex(saved.store(self.objects)?.hash),
                    if present.is_absent() { &touched.before } else { present },
                )
            }
            None if left.fingerprint == Fingerprint::Absent => State::Absent,
            None => present.clone(),
        };
        self.with_old_bytes(touched, after)
    }

    fn saved_by_another(&self, path: &Path, touched: &Touched, left: &Left, present: State) -> io::Result<Outcome> {
        let is_as_it_was = match (&left.fingerprint, &touched.saved) {
            (Fingerprint::Hash(left), Some(saved)) => SavedFile::open(saved)?.hash()? == *left,
            _ => false,
        };
        // The command destroyed nothing here, so the file is simply the other's.
        let replaced = self.replay.replaced.get(path).and_then(|id| self.replay.paths[*id].as_ref());
        let is_new = touched.before.is_absent() && replaced.is_none_or(|replaced| replaced.before.is_absent());
        if is_new || is_as_it_was {
            return Ok(Outcome::unchanged(&touched.before));
        }
        Ok(Outcome { is_superseded: true, ..self.with_old_bytes(touched, present)? })
    }
}

impl Present {
    fn has(&self, fingerprint: &Fingerprint) -> bool {
        let Some(stat) = &self.stat else { return *fingerprint == Fingerprint::Absent };
        match fingerprint {
            Fingerprint::Absent => false,
            Fingerprint::Hash(hash) => self.state.hash() == Some(hash),
            Fingerprint::Large { .. } => Fingerprint::if_large(stat).as_ref() == Some(fingerprint),
            Fingerprint::Other => stat.kind() != Kind::File,
        }
    }
}
