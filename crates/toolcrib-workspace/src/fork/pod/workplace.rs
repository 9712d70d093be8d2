//! The pod's end: it unpacks the fork, and later packs whatever has changed.
//!
//! It compares the files themselves with the ledger, and does not go by the undo history. So it finds every change,
//! whoever made it and whatever the settings for undo are. The tracker spares it the directories where nothing happened.

use std::collections::{HashMap, HashSet};
use std::io::{self, ErrorKind, Read, Write};
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};

use toolcrib_core::files::Kind;
use toolcrib_core::{ErrorCode, Result};
use toolcrib_sys::fs::{self as sys, Stat};

use super::archive::{FILES, Item, Put, Reader, STATE, Writer, is_kept_state};
use super::ledger::{Ledger, Mirrored, Update, new_generation};
use super::unpack::{Parts, Unpacker};
use crate::Site;
use crate::classifier::Lookup;
use crate::fork::comparison::is_environment_file;
use crate::fork::failure;
use crate::fork::tree::{Node, at, is_passed_over, node_of};
use crate::git::{Layout, rehome_index};
use crate::stamp::{TICK, settled_stamp, stamp};
use crate::store::AnyPath;
use crate::tracker::Cursor;

/// These describe one pod's processes, disk and inodes, and would mean nothing in the next.
const PASSING_STATE: [&str; 3] = ["state/journal/sessions", "state/journal/reserve", "state/journal/snapshots"];
/// While no file comes or goes here, the files only grow. They are too large to send whole each time.
const OBJECTS: &str = "state/journal/objects";
/// For a file of this size, waiting until its stamp can be trusted is quicker than sending it a second time.
const WORTH_WAITING_BYTES: u64 = 1 << 20;

/// The project in the pod.
pub struct Workplace {
    site: Site,
    parts: Parts,
    ledger_file: PathBuf,
    ledger: Ledger,
    /// It keeps the subdirectories that each directory has left out, since those are not watched.
    cursor: Cursor<Vec<PathBuf>>,
}

/// What differs from a generation.
#[derive(Default)]
pub struct Differences {
    removed: Vec<PathBuf>,
    /// A directory comes before what it holds. The number is how many bytes of a file the mirror has already.
    changed: Vec<(PathBuf, Mirrored, u64)>,
    unreadable: Vec<PathBuf>,
}

impl Differences {
    pub fn bytes(&self) -> u64 {
        self.changed.iter().map(|(_, now, kept_bytes)| now.size() - kept_bytes).sum()
    }
}

impl Workplace {
    pub fn new(site: &Site, ledger_file: &Path) -> Result<Self> {
        Ok(Self {
            parts: Parts { files: site.jail.root_path()?.to_owned(), state: site.state.make("")? },
            cursor: site.workspace.tracker().cursor(),
            site: site.clone(),
            ledger_file: ledger_file.to_owned(),
            ledger: Ledger::default(),
        })
    }

    /// Fills the empty pod. The ledger is written last, so a pod that has one has the whole project.
    pub fn unpack(mut self, input: impl Read) -> Result<()> {
        self.unpack_all(input).map_err(|error| ErrorCode::IoError.with(format!("cannot unpack the project: {error}")))
    }

    fn unpack_all(&mut self, input: impl Read) -> io::Result<()> {
        let mut archive = Reader::new(input)?;
        let mut unpacker = Unpacker::new(self.parts.clone());
        let mut updates: Vec<Update> = Vec::new();
        let mut original_stamps = HashMap::new();
        let mut withheld = HashSet::new();

        let generation = loop {
            match archive.item()? {
                Item::End { generation } => break generation,
                Item::Remove(_) => {}
                Item::Withheld(path) => drop(withheld.insert(path.0)),
                Item::Put(put) => {
                    let mirrored = match unpacker.put(&put, &mut archive)? {
                        Some(file) => entry_of(&sys::stat_open(file)?),
                        None => Mirrored { node: put.node, stamp: 0, inode: 0 },
                    };
                    original_stamps.insert(put.path.0.clone(), put.stamp);
                    updates.push((put.path, Some(mirrored)));
                }
            }
        };

        // Git must not take a secret that was left out for one that the fork has deleted, and commit that.
        let root = &self.parts.files;
        let in_archive = |absolute: &Path| Path::new(FILES).join(absolute.strip_prefix(root).unwrap_or(absolute));
        let gits = updates.iter().map(|(path, _)| &path.0).filter(|it| it.starts_with(FILES) && it.ends_with(".git"));
        let layouts: Vec<Layout> =
            gits.filter_map(|git| Layout::of(self.parts.absolute(git).parent()?, root)).collect();
        for layout in layouts {
            let top = in_archive(&layout.top);
            let original_stamp = |path: &Path| original_stamps.get(&top.join(path)).copied();
            if rehome_index(&layout, original_stamp, |path| withheld.contains(&top.join(path))).is_ok() {
                let index = layout.index_file();
                updates.push((AnyPath(in_archive(&index)), Some(entry_of(&sys::stat_link(&index)?))));
            }
        }

        // A directory gets its mode last, since filling it may need another.
        for (path, mirrored) in updates.iter().rev().filter(|(path, _)| path.0.starts_with(FILES)) {
            if let Some(Mirrored { node: Node::Directory { mode }, .. }) = mirrored {
                sys::set_permissions(self.parts.open_directory(&path.0)?, mode | 0o500)?;
            }
        }
        self.ledger.add(&self.ledger_file, generation, updates)
    }

    /// What differs from the generation that the mirror has. `None` means that this pod never had that generation, and so
    /// is not the fork's. Give the result to [`Workplace::pack`].
    pub fn compare(&mut self, generation: &str) -> Result<Option<Differences>> {
        self.find_differences(generation).map_err(|error| failure("cannot list the pod's files", &error))
    }

    fn find_differences(&mut self, generation: &str) -> io::Result<Option<Differences>> {
        if self.ledger.generation.as_deref() != Some(generation) {
            let Some(ledger) = Ledger::read(&self.ledger_file, generation)? else { return Ok(None) };
            self.ledger = ledger;
            self.cursor.distrust_all();
        }
        self.cursor.catch_up();

        let mut differences = Differences::default();
        let mut reached = HashSet::new();
        let mut lookup = self.site.jail.classifier().lookup();
        // A directory that is new to the ledger is always listed, whatever the tracker remembers of its path.
        let mut unvisited = vec![(PathBuf::from(STATE), true), (PathBuf::from(FILES), true)];
        while let Some((directory, is_known)) = unvisited.pop() {
            let absolute = self.parts.absolute(&directory);
            if is_known && self.is_unchanged(&directory, &absolute, &mut lookup) {
                let subdirectories =
                    self.ledger.entries(&directory).filter(|(_, mirrored)| mirrored.node.is_directory());
                unvisited.extend(subdirectories.map(|(name, _)| (directory.join(name), true)));
            } else {
                match self.list(&directory, &absolute, &mut lookup) {
                    Ok(listing) => unvisited.extend(self.compare_listing(&directory, listing, &mut differences)),
                    Err(error) if error.kind() == ErrorKind::PermissionDenied => differences.unreadable.push(directory),
                    Err(error) if is_passed_over(&error) => {}
                    Err(error) => {
                        self.ledger.generation = None;
                        return Err(at(&absolute)(error));
                    }
                }
            }
            reached.insert(absolute);
        }
        self.cursor.keep_only(&reached);
        Ok(Some(differences))
    }

    /// The entries of a directory that are copied back.
    fn list(&self, directory: &Path, absolute: &Path, lookup: &mut Lookup) -> io::Result<HashMap<PathBuf, Mirrored>> {
        let is_top = directory.iter().count() == 1;
        let mut reading = if is_top { self.cursor.begin_top(absolute) } else { self.cursor.begin(absolute) };
        let handle = self.parts.open_directory(directory)?;
        reading.watch(&handle);

        let mut listing = HashMap::new();
        let mut left_out = Vec::new();
        for (name, _) in sys::list(&handle)? {
            let Some(stat) = sys::stat(&handle, &name)? else { continue };
            let Some(node) = node_of(&handle, &name, &stat)? else { continue };
            let now = Mirrored { node, stamp: stamp(&stat), inode: stat.inode() };
            let path = directory.join(name);
            // A directory that the mirror has goes on being copied even if it now looks rebuildable. Otherwise a
            // CACHEDIR.TAG that a command puts among the sources would make them look deleted.
            let is_directory = now.node.is_directory();
            if self.ledger.get(&path).is_some() || self.is_worth_keeping(&handle, &path, is_directory, lookup) {
                listing.insert(path, now);
            } else if is_directory && path.starts_with(FILES) {
                left_out.push(path);
            }
        }
        reading.finish(left_out);
        Ok(listing)
    }

    /// Judges an entry that the mirror does not have yet.
    fn is_worth_keeping(&self, parent: &OwnedFd, path: &Path, is_directory: bool, lookup: &mut Lookup) -> bool {
        if path.starts_with(STATE) {
            return is_kept_state(path) && !PASSING_STATE.iter().any(|passing| path == Path::new(passing));
        }
        if is_directory {
            let absolute = self.parts.absolute(path);
            let is_rebuildable = self.site.jail.classifier().is_rebuildable_entry(parent, &absolute)
                || self.is_only_an_environment(path, lookup).unwrap_or(false);
            return !is_rebuildable || lookup.holds_tracked(&absolute);
        }
        let is_in_environment = || matches!(sys::stat(parent, "pyvenv.cfg".as_ref()), Ok(Some(_)));
        !is_environment_file(self.parts.split(path).1, is_in_environment)
    }

    /// Such a directory would arrive empty, and could then pass for an environment that is installed.
    fn is_only_an_environment(&self, directory: &Path, lookup: &mut Lookup) -> io::Result<bool> {
        let handle = self.parts.open_directory(directory)?;
        Ok(sys::stat(&handle, "pyvenv.cfg".as_ref())?.is_some()
            && !sys::list(&handle)?.iter().any(|(name, kind)| {
                self.is_worth_keeping(&handle, &directory.join(name), *kind == Kind::Directory, lookup)
            }))
    }

    /// Whether nothing has happened in a directory, and the subdirectories that it left out are still rebuildable.
    fn is_unchanged(&self, directory: &Path, absolute: &Path, lookup: &mut Lookup) -> bool {
        let Some(left_out) = self.cursor.unchanged(absolute) else { return false };
        left_out.is_empty()
            || self
                .parts
                .open_directory(directory)
                .is_ok_and(|handle| !left_out.iter().any(|path| self.is_worth_keeping(&handle, path, true, lookup)))
    }

    /// Returns the subdirectories, each with whether the ledger knows it.
    fn compare_listing(
        &self,
        directory: &Path,
        listing: HashMap<PathBuf, Mirrored>,
        differences: &mut Differences,
    ) -> Vec<(PathBuf, bool)> {
        for (name, before) in self.ledger.entries(directory) {
            let path = directory.join(name);
            if listing.get(&path).is_none_or(|now| before.node.is_directory() && !now.node.is_directory()) {
                differences.removed.extend(self.ledger.beneath(&path));
                differences.removed.push(path);
            }
        }

        let is_known = |path: &PathBuf| self.ledger.get(path).is_some();
        let has_only_grown = directory == Path::new(OBJECTS) && listing.keys().all(is_known);
        let mut subdirectories = Vec::new();
        for (path, now) in listing {
            let before = self.ledger.get(&path);
            if now.node.is_directory() {
                subdirectories.push((path.clone(), before.is_some_and(|before| before.node.is_directory())));
            }
            let has_same_bytes = |before: &Mirrored| now.size() == 0 || now.stamp == before.stamp;
            if before.is_some_and(|before| before.node == now.node && has_same_bytes(before)) {
                continue;
            }

            let is_appended_to = has_only_grown && !path.ends_with("collected");
            let start = before.filter(|before| is_appended_to && before.inode == now.inode).map(Mirrored::size);
            let kept_bytes = start.filter(|start| *start <= now.size()).unwrap_or(0);
            differences.changed.push((path, now, kept_bytes));
        }
        subdirectories
    }

    /// Writes the differences as an archive, or nothing if there are none. It returns the paths that it may not read.
    pub fn pack(&mut self, differences: Differences, output: impl Write) -> Result<Vec<String>> {
        self.write_archive(differences, output).map_err(|error| {
            // The tracker has forgotten these changes, so the next comparison must look at everything.
            self.ledger.generation = None;
            ErrorCode::IoError.with(format!("cannot pack the pod's changes: {error}"))
        })
    }

    fn write_archive(&mut self, differences: Differences, output: impl Write) -> io::Result<Vec<String>> {
        let Differences { removed, changed, mut unreadable } = differences;
        if !removed.is_empty() || !changed.is_empty() {
            let mut archive = Writer::new(output)?;
            let mut updates: Vec<Update> = Vec::new();
            for path in removed {
                archive.item(&Item::Remove(AnyPath(path.clone())))?;
                updates.push((AnyPath(path), None));
            }
            for (path, now, kept_bytes) in changed {
                if !matches!(now.node, Node::File { .. }) {
                    archive.item(&Item::Put(Put::new(&path, now.node.clone())))?;
                    updates.push((AnyPath(path), Some(now)));
                    continue;
                }
                match self.open(&path) {
                    Ok((file, stat)) => {
                        let put = Put { kept_bytes, ..Put::file(&path, &stat) };
                        let stamp = settled_stamp(&stat, TICK).unwrap_or(0);
                        updates.push((AnyPath(path), Some(Mirrored { stamp, ..entry_of(&stat) })));
                        archive.item(&Item::Put(put))?;
                        archive.content_of(&file, kept_bytes..stat.size(), drop)?;
                    }
                    Err(error) if error.kind() == ErrorKind::PermissionDenied => unreadable.push(path),
                    // It has gone since it was listed, which the next comparison will see.
                    Err(error) if is_passed_over(&error) => {}
                    Err(error) => return Err(at(&path)(error)),
                }
            }

            let generation = new_generation();
            self.ledger.add(&self.ledger_file, generation.clone(), updates)?;
            archive.finish(&generation)?;
        }
        Ok(unreadable.iter().map(|path| self.parts.split(path).1.to_string_lossy().into_owned()).collect())
    }

    fn open(&self, path: &Path) -> io::Result<(std::fs::File, Stat)> {
        let parent = self.parts.open_directory(path.parent().unwrap_or(path))?;
        let (file, mut stat) = sys::open_file(parent, path.file_name().unwrap_or_default())?;
        if stat.size() >= WORTH_WAITING_BYTES && path.starts_with(FILES) && settled_stamp(&stat, TICK).is_none() {
            std::thread::sleep(TICK);
            stat = sys::stat_open(&file)?;
        }
        Ok((file, stat))
    }
}

/// A file's entry, with a stamp that is trusted however young it is.
fn entry_of(stat: &Stat) -> Mirrored {
    Mirrored { node: Node::file(stat), stamp: stamp(stat), inode: stat.inode() }
}
