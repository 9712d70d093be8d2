//! Says which paths each kind of system call touches.
//!
//! The recorder is asked before a call, and never hears how it went. For most calls that does not matter, since the fold
//! looks at the result. A rename changes what later paths mean, so the recorder checks on it before the next call.

use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use toolcrib_core::files::Kind;
use toolcrib_sys::fs as sys;

use super::log::{Event, Rename};
use super::recorder::{Found, Noted, Recorder, Refusal, Touch};
use super::settling::Settled;
use super::{Intent, Processes};
use crate::git;
use crate::recording::existed_before;
use crate::store::State;

/// How long a call waits to learn the outcome of another thread's rename of the same path.
const MAX_WAIT_FOR_RENAME: Duration = Duration::from_millis(250);

impl<'a> Intent<'a> {
    /// The path whose old content is at stake.
    pub(super) fn main_path(self) -> &'a Path {
        match self {
            Self::Write { path, .. } | Self::Create(path) | Self::Remove(path) | Self::ChangeMode(path) => path,
            Self::Link { to, .. } | Self::Rename { to, .. } => to,
        }
    }

    pub(super) fn paths(self) -> [&'a Path; 2] {
        match self {
            Self::Rename { from, to, .. } | Self::Link { from, to } => [from, to],
            _ => [self.main_path(); 2],
        }
    }
}

fn is_directory(found: &Found) -> bool {
    found.as_ref().is_some_and(|(_, stat)| stat.kind() == Kind::Directory)
}

impl Recorder {
    pub(super) fn prepare_for(&mut self, intent: Intent, processes: &dyn Processes) -> Result<(), Refusal> {
        self.follow_renames(&intent.paths(), processes)?;
        if intent.paths().iter().all(|path| self.area_of(path).is_none()) {
            return Ok(());
        }

        // An archive's files each get a mode and an owner just after they are made, and the log has all that it needs.
        let path = intent.main_path();
        let is_new = |noted: &Noted| noted.before.is_absent() && noted.settled == Settled::NotYet;
        if matches!(intent, Intent::ChangeMode(_)) && self.noted_at(path).is_some_and(is_new) {
            return Ok(());
        }

        let found = self.find(path)?;
        let touch = match intent {
            Intent::Rename { from, to, exchange } => return self.before_rename(from, to, &found, exchange),
            Intent::Write { only_appends, .. } => return self.before_write(path, &found, only_appends),
            // Writes through the new name will not be seen.
            Intent::Link { from, to } if self.area_of(to).is_none() => {
                return self.before_write(from, &self.find(from)?, false);
            }
            Intent::Create(_) | Intent::Link { .. } if found.is_none() => Touch::Write,
            Intent::ChangeMode(_) if found.is_some() => Touch::ChangeMode,
            Intent::Remove(_) if found.is_some() => {
                self.before_leaving(path, &found)?;
                Touch::Unlink
            }
            // The call will fail.
            _ => return Ok(()),
        };

        if self.is_covered(path, is_directory(&found)) { self.touch(path, &found, touch) } else { Ok(()) }
    }

    fn before_write(&mut self, path: &Path, found: &Found, only_appends: bool) -> Result<(), Refusal> {
        if let Some((spot, stat)) = found {
            if stat.kind() != Kind::File {
                return Ok(());
            }
            let other_names = stat.links() - 1 - u64::from(stat.links() > 1 && self.saved.separate(&self.part, stat)?);

            // Another of its names may be covered even if this one is not.
            if other_names > 0 && self.saved.shared(spot, stat).is_none() {
                self.check_limit(path, stat)?;
                let saved = self.saved.copy(&mut self.part, spot, stat)?;
                let before = State::unread_file(stat);
                self.part.write(&Event::SharedWrite { device: stat.device(), inode: stat.inode(), before, saved })?;
                self.saved.add_shared(spot, stat, saved);
            }
        }

        if !self.is_covered(path, false) {
            return Ok(());
        }
        self.touch(path, found, if only_appends { Touch::Append } else { Touch::Write })
    }

    /// For a path that is about to be removed or moved away.
    fn before_leaving(&mut self, path: &Path, found: &Found) -> io::Result<()> {
        // The index says which files in a rebuildable directory are work, so it must be read before it goes.
        if let Some(git_dir) =
            git::directory_of(path).filter(|git_dir| path == *git_dir || path == git_dir.join("index"))
        {
            self.lookup.holds_tracked(git_dir.parent().unwrap_or(git_dir));
        }

        let Some((spot, _)) = found.as_ref().filter(|_| is_directory(found)) else { return Ok(()) };
        if self.lookup.rebuildable_top(path, true).is_some_and(|top| top == path)
            && existed_before(&spot.directory, spot.name, self.part.started)
        {
            self.part.write(&Event::RebuildableRemoved { path: path.into() })?;
        }
        Ok(())
    }

    fn before_rename(&mut self, from: &Path, to: &Path, replaced: &Found, exchange: bool) -> Result<(), Refusal> {
        if self.area_of(from).is_none() {
            return self.touch_as_removal_and_creation(from, to, exchange);
        }
        let moved = self.find(from)?;
        let Some((spot, stat)) = &moved else { return Ok(()) };
        if from.starts_with(to) || to.starts_with(from) {
            return Ok(());
        }

        let moves_directory = is_directory(&moved);
        let is_source_covered = self.is_covered(from, moves_directory);
        let is_target_covered =
            self.is_covered(to, moves_directory) && self.lookup.rebuildable_top(to, moves_directory).is_none();
        if !is_target_covered || !moves_directory || git::directory_of(from).is_some() {
            self.before_leaving(from, &moved)?;
        }

        // Git's files are compared by path. And what a command builds among rebuildable files and then moves out is new.
        let is_in_git = self.git_role(from).is_some() || self.git_role(to).is_some();
        let is_old_work = is_source_covered || existed_before(&spot.directory, spot.name, self.part.started);
        let is_plain_move = is_target_covered && is_old_work && !is_in_git && stat.kind() != Kind::Special;
        if !is_plain_move || (exchange && !is_source_covered) {
            return self.touch_as_removal_and_creation(from, to, exchange);
        }

        self.touch(from, &moved, Touch::Rename)?;
        self.touch(to, replaced, if exchange { Touch::Rename } else { Touch::Unlink })?;
        let rename = Rename { from: from.into(), to: to.into(), exchange, inode: stat.inode() };
        self.part.write(&Event::Renaming(rename.clone()))?;
        self.renames.push((self.thread, rename));
        Ok(())
    }

    /// For a move whose undo cannot rely on finding the files where they went. It saves each covered file in `from`.
    fn touch_as_removal_and_creation(&mut self, from: &Path, to: &Path, exchange: bool) -> Result<(), Refusal> {
        let mut pending: Vec<(PathBuf, PathBuf)> = vec![(from.to_owned(), to.to_owned())];
        pending.extend(exchange.then(|| (to.to_owned(), from.to_owned())));

        while let Some((source, target)) = pending.pop() {
            let moves_directory = sys::stat_link(&source).is_ok_and(|stat| stat.kind() == Kind::Directory);
            let is_source_covered = self.is_covered(&source, moves_directory);
            let is_target_covered = self.is_covered(&target, moves_directory);

            // A file may be written in place where it goes, so a link would not keep its bytes.
            if is_source_covered {
                self.touch(&source, &self.find(&source)?, Touch::Write)?;
            }
            if is_target_covered || (is_source_covered && self.area_of(&target).is_some()) {
                self.touch(&target, &self.find(&target)?, if exchange { Touch::Write } else { Touch::Replace })?;
            }

            let mut holds_work = || {
                self.lookup.holds_tracked(&source)
                    || self.lookup.holds_tracked(&target)
                    || self.paths.get(&source).is_some()
            };
            if moves_directory && (is_source_covered || is_target_covered || holds_work()) {
                let names = sys::list(&sys::open_directory_by_path(&source)?)?;
                pending.extend(names.into_iter().map(|(name, _)| (source.join(&name), target.join(&name))));
            }
        }
        Ok(())
    }

    /// Finds out how the renames that were let through have gone. It waits for those that concern `paths`.
    pub(super) fn follow_renames(&mut self, paths: &[&Path], processes: &dyn Processes) -> io::Result<()> {
        let mut position = 0;
        while let Some((thread, rename)) = self.renames.get(position).cloned() {
            let concerns = |path: &&Path| {
                [&rename.from.0, &rename.to.0].iter().any(|it| path.starts_with(it) || it.starts_with(path))
            };
            let patience = if paths.iter().any(concerns) { MAX_WAIT_FOR_RENAME } else { Duration::ZERO };
            let Some(has_happened) = self.outcome_of(&rename, thread, patience, processes) else {
                position += 1;
                continue;
            };

            let from = rename.from.clone();
            self.part.write(&if has_happened { Event::Renamed { from } } else { Event::NotRenamed { from } })?;
            self.renames.remove(position);
            if has_happened {
                rename.apply_to(&mut self.paths);
            }
        }
        Ok(())
    }

    /// Whether a rename has happened, or `None` if it still may.
    fn outcome_of(&self, rename: &Rename, thread: u32, patience: Duration, processes: &dyn Processes) -> Option<bool> {
        let has_happened =
            || self.find(&rename.from.0).is_ok_and(|found| found.is_none_or(|(_, stat)| stat.inode() != rename.inode));
        let began = Instant::now();
        loop {
            if has_happened() {
                return Some(true);
            }
            if thread == self.thread || processes.has_returned(thread) {
                return Some(has_happened());
            }
            if began.elapsed() >= patience {
                return None;
            }
            std::thread::sleep(Duration::from_micros(200));
        }
    }
}

impl Rename {
    pub(super) fn apply_to<T: Default>(&self, paths: &mut crate::history::Overlay<T>) {
        let moved = paths.item(&self.from.0);
        let replaced = paths.item(&self.to.0);
        if self.exchange {
            paths.exchange(moved, replaced);
        } else {
            paths.rename(moved, replaced);
        }
    }
}
