//! Reads a capture's logs back into the paths that the command touched.

use std::collections::{BTreeMap, HashMap};
use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::path::{Path, PathBuf};

use super::log::{self, Effect, Event, Fingerprint, Rename};
use super::saving::Identity;
use crate::history::{Author, ItemId, Overlay};
use crate::store::State;

#[derive(Default)]
pub(super) struct Replay {
    pub author: Option<Author>,
    /// Where the main root is now, and where the log has it. The project may have been moved in between.
    root: Option<PathBuf>,
    logged_root: Option<PathBuf>,
    pub paths: Overlay<Option<Touched>>,
    /// What each file with several names was before it was written in place.
    pub shared: HashMap<Identity, Touched>,
    /// What a rename has replaced, by the path that it had all along. That is how most programs save a file.
    pub replaced: HashMap<PathBuf, ItemId>,
    /// Further versions of files that the command and someone else wrote in turns. A change has room for only one each.
    pub other_versions: BTreeMap<PathBuf, Touched>,
    pub rebuildable_removed: Vec<PathBuf>,
    /// The renames whose outcome the log does not give.
    pub open_renames: Vec<Rename>,
}

#[derive(Clone)]
pub(super) struct Touched {
    pub before: State,
    /// The saved file that has the bytes of `before`.
    pub saved: Option<PathBuf>,
    pub effect: Effect,
    pub left: Option<Left>,
    /// A later part has taken it over.
    pub is_carried: bool,
}

/// What the command left at a path when it had done with it.
#[derive(Clone)]
pub(super) struct Left {
    pub fingerprint: Fingerprint,
    pub saved: Option<PathBuf>,
}

impl Touched {
    fn saved(before: State, saved: PathBuf) -> Self {
        Self { before, saved: Some(saved), effect: Effect::Content, left: None, is_carried: false }
    }
}

impl Replay {
    pub fn in_root(root: Option<&Path>) -> Self {
        Self { root: root.map(Path::to_owned), ..Self::default() }
    }

    pub fn read_part(&mut self, part: &Path) -> io::Result<()> {
        match File::open(part.join("log")) {
            // A server was killed while it removed this part, which is in the history already.
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
            log => self.read_log(BufReader::with_capacity(64 << 10, log?), part),
        }
    }

    fn read_log(&mut self, log: impl BufRead, part: &Path) -> io::Result<()> {
        for event in log::events(log) {
            let mut event = event?;
            if let Some((old, new)) = self.logged_root.as_ref().zip(self.root.as_ref()).filter(|(old, new)| old != new)
            {
                for path in event.paths_mut() {
                    if let Ok(within) = path.0.strip_prefix(old) {
                        path.0 = new.join(within);
                    }
                }
            }
            self.follow(event, part);
        }
        Ok(())
    }

    fn follow(&mut self, event: Event, part: &Path) {
        let saved_file = |name: u32| part.join(name.to_string());
        match event {
            Event::Began { author, areas } => {
                self.logged_root = areas.into_iter().next().map(|(top, _)| top.0);
                self.author.get_or_insert(author);
            }
            Event::Touched { path, before, saved, effect } => {
                self.touch(
                    &path.0,
                    Touched { before, saved: saved.map(saved_file), effect, left: None, is_carried: false },
                );
            }
            Event::Resaved { path, found, saved } => self.resave(path.0, Touched::saved(found, saved_file(saved))),
            Event::SharedWrite { device, inode, before, saved } => {
                self.shared.entry((device, inode)).or_insert(Touched::saved(before, saved_file(saved)));
            }

            Event::Renaming(rename) => self.open_renames.push(rename),
            Event::Renamed { from } => {
                if let Some(rename) = self.close_rename(&from.0) {
                    self.rename(&rename);
                }
            }
            Event::NotRenamed { from } => drop(self.close_rename(&from.0)),

            Event::Settled { path, left, saved } => {
                if let Some(touched) = self.at(&path.0) {
                    touched.left = Some(Left { fingerprint: left, saved: saved.map(saved_file) });
                }
            }
            Event::Carried { path } => {
                if let Some(touched) = self.at(&path.0) {
                    touched.is_carried = true;
                }
            }
            Event::RebuildableRemoved { path } => self.rebuildable_removed.push(path.0),
        }
    }

    fn at(&mut self, path: &Path) -> &mut Option<Touched> {
        let id = self.paths.item(path);
        &mut self.paths[id]
    }

    /// The first state that is known of a path is the one to go back to.
    pub fn touch(&mut self, path: &Path, mut new: Touched) {
        let id = self.paths.item(path);
        if new.saved.is_some() && self.paths.original_path(id).is_none() {
            // Someone else has made a file under a name that the command had moved something away from.
            self.other_versions.insert(path.to_owned(), new.clone());
            new = Touched { before: State::Absent, saved: None, ..new };
        }

        let slot = &mut self.paths[id];
        if let Some(old) = slot.take() {
            let has_all_it_needs = old.effect >= Effect::Content || !old.before.is_unread_file();
            if has_all_it_needs {
                new.before = old.before;
                new.saved = old.saved;
            } else if let Some(rights) = old.before.rights() {
                new.before = new.before.with_mode(rights.mode);
            }
            new.effect = new.effect.max(old.effect);
        }
        *slot = Some(new);
    }

    pub fn rename(&mut self, rename: &Rename) {
        let target = self.paths.item(&rename.to.0);
        if !rename.exchange && self.paths.original_path(target).as_ref() == Some(&rename.to.0) {
            self.replaced.insert(rename.to.0.clone(), target);
        }
        rename.apply_to(&mut self.paths);
    }

    /// Makes someone else's version the one that an undo brings back, unless a move has the first claim to that path.
    fn resave(&mut self, path: PathBuf, theirs: Touched) {
        let id = self.paths.item(&path);
        let unmoved = (self.paths.original_path(id).as_ref() == Some(&path)).then_some(id);
        let Some(original) = unmoved.or(self.replaced.get(&path).copied()) else {
            self.other_versions.insert(path, theirs);
            return;
        };

        if let Some(first) = self.paths[original].replace(theirs).filter(|first| first.saved.is_some()) {
            self.other_versions.entry(path).or_insert(first);
        }
    }

    fn close_rename(&mut self, from: &Path) -> Option<Rename> {
        let position = self.open_renames.iter().position(|rename| rename.from.0 == from)?;
        Some(self.open_renames.remove(position))
    }
}

/// Replays any bytes as a log, and returns the number of steps if every path were now gone.
#[cfg(fuzzing)]
pub fn replay_log(log: &[u8]) -> usize {
    let mut replay = Replay::default();
    let _ = replay.read_log(log, Path::new("/part"));
    let sides =
        |id| Some(crate::history::Sides { before: replay.paths[id].as_ref()?.before.clone(), after: State::Absent });
    replay.paths.steps(sides).len()
}
