//! Named lists of what a tree held at one moment. The files' bytes are in [`Objects`](super::Objects).
//!
//! A snapshot is a map from each directory to its entries. On disk it is a version line and then *frames*, each of
//! which replaces some directories, so saving a small change to a large tree writes little. A torn last frame is
//! dropped, which leaves the snapshot as it was at the save before.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use toolcrib_sys::fs as sys;

use super::format::{VERSION, split_version, version_line};
use super::hash::{self, Hash};
use super::state::{AnyPath, Rights, State};

/// A stamp that no file has, so the next look reads the file again.
pub const NO_STAMP: u64 = 0;
/// A frame starts with its body's length (8 bytes) and hash (32).
const FRAME_HEAD_BYTES: usize = 40;
/// Format 2 had one snapshot, in this file of the journal's own directory.
const FORMAT_2_NAME: &str = "baseline";

/// One name in a directory. The order of the variants and their fields is part of the stored format.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Entry {
    File {
        hash: Hash,
        size: u64,
        rights: Rights,
        stamp: u64,
    },
    Directory {
        rights: Rights,
    },
    Link {
        target: OsString,
    },
    /// Something is there, and has not been looked at. Format 2 gave a reason and a stamp, which mean nothing now.
    Unknown {
        reason: u32,
        stamp: u64,
    },
    /// A tool can rebuild it, so its bytes are not kept. The inode shows where it went if it is moved out. A directory's
    /// stamp shows whether it must be listed again.
    Rebuildable {
        inode: u64,
        is_directory: bool,
        stamp: u64,
    },
}

impl Entry {
    pub const UNKNOWN: Self = Self::Unknown { reason: 0, stamp: NO_STAMP };

    /// `None` for an entry that could not be restored.
    pub fn state(&self) -> Option<State> {
        match self {
            Self::File { hash, size, rights, .. } => {
                Some(State::File { hash: hash::to_hex(*hash), size: *size, rights: *rights })
            }
            Self::Directory { rights } => Some(State::Directory { rights: *rights }),
            Self::Link { target } => Some(State::Link { target: AnyPath(target.into()) }),
            Self::Unknown { .. } | Self::Rebuildable { .. } => None,
        }
    }

    /// `None` for [`State::Absent`].
    pub fn of(state: &State) -> Option<Self> {
        Some(match state {
            State::Absent => return None,
            State::File { hash, size, rights } => match hash::from_hex(hash) {
                Some(hash) => Self::File { hash, size: *size, rights: *rights, stamp: NO_STAMP },
                None => Self::UNKNOWN,
            },
            State::Directory { rights } => Self::Directory { rights: *rights },
            State::Link { target } => Self::Link { target: target.0.clone().into() },
        })
    }

    pub fn is_directory(&self) -> bool {
        matches!(self, Self::Directory { .. } | Self::Rebuildable { is_directory: true, .. })
    }
}

pub type Directory = BTreeMap<OsString, Entry>;

/// What a snapshot says about itself.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Position {
    /// The number of the first change in the history whose effects it does not hold.
    pub next_change: u64,
    /// A hash of the settings that decided what it covers.
    pub settings: u64,
}

/// Paths in the main root are relative to it, and the root itself is the empty path. Any other path is absolute.
#[derive(Default)]
pub struct Snapshot {
    directories: HashMap<OsString, Directory>,
    pub position: Position,
    pub saved_position: Position,
    unsaved_directories: HashSet<OsString>,
    /// Its file as it was last read or written, if frames can be added to that.
    file: Option<FileIdentity>,
    first_frame_bytes: u64,
}

#[derive(Clone, Copy, PartialEq)]
struct FileIdentity {
    inode: u64,
    size: u64,
}

impl FileIdentity {
    fn of(path: &Path) -> Option<Self> {
        sys::stat_path(path).ok().map(|stat| Self { inode: stat.inode(), size: stat.size() })
    }
}

/// The snapshots of one workspace.
pub struct Snapshots {
    journal: PathBuf,
}

impl Snapshots {
    pub fn new(journal: &Path) -> Self {
        Self { journal: journal.to_owned() }
    }

    fn path(&self, name: &str) -> PathBuf {
        self.journal.join("snapshots").join(name)
    }

    /// Where the snapshot is now. One of format 2 stays in its old place until it is next saved.
    fn existing_path(&self, name: &str) -> Option<PathBuf> {
        let old_place = (name == FORMAT_2_NAME).then(|| self.journal.join(FORMAT_2_NAME));
        [self.path(name)].into_iter().chain(old_place).find(|path| path.exists())
    }

    pub fn contains(&self, name: &str) -> bool {
        self.existing_path(name).is_some()
    }

    pub fn saved_at(&self, name: &str) -> Option<std::time::SystemTime> {
        self.existing_path(name)?.metadata().ok()?.modified().ok()
    }

    pub fn names(&self) -> HashSet<String> {
        let entries = fs::read_dir(self.journal.join("snapshots")).into_iter().flatten().flatten();
        let names = entries.filter_map(|entry| entry.file_name().into_string().ok());
        names.chain([FORMAT_2_NAME.to_owned()]).filter(|name| self.contains(name)).collect()
    }

    /// `None` if there is no such snapshot, or it is damaged from its start.
    pub fn load(&self, name: &str) -> Option<Snapshot> {
        let path = self.existing_path(name)?;
        let (mut snapshot, is_whole) = Snapshot::parse(&fs::read(&path).ok()?)?;
        snapshot.file = FileIdentity::of(&path).filter(|_| is_whole && path == self.path(name));
        Some(snapshot)
    }

    /// Whether nobody has saved under this name since `snapshot` was loaded or saved.
    pub fn is_current(&self, name: &str, snapshot: &Snapshot) -> bool {
        snapshot.file.is_some() && snapshot.file == FileIdentity::of(&self.path(name))
    }

    pub fn save(&self, name: &str, snapshot: &mut Snapshot) -> io::Result<()> {
        let path = self.path(name);
        let size_on_disk = snapshot.file.filter(|_| self.is_current(name, snapshot)).map(|file| file.size);
        let is_unchanged = snapshot.unsaved_directories.is_empty() && snapshot.position == snapshot.saved_position;

        match size_on_disk {
            Some(_) if is_unchanged => return Ok(()),
            Some(size) if size < snapshot.first_frame_bytes * 2 + (64 << 10) => {
                let frame = snapshot.frame(snapshot.unsaved_directories.iter())?;
                File::options().append(true).open(&path)?.write_all(&frame)?;
            }
            _ => {
                let frame = snapshot.frame(snapshot.directories.keys())?;
                let draft_path = self.journal.join("snapshot.new");
                let mut draft = File::create(&draft_path)?;
                draft.write_all(version_line().as_bytes())?;
                draft.write_all(&frame)?;
                draft.sync_data()?;

                fs::create_dir_all(self.journal.join("snapshots"))?;
                fs::rename(draft_path, &path)?;
                if name == FORMAT_2_NAME {
                    let _ = fs::remove_file(self.journal.join(FORMAT_2_NAME));
                }
                snapshot.first_frame_bytes = frame.len() as u64;
            }
        }

        snapshot.file = FileIdentity::of(&path);
        snapshot.saved_position = snapshot.position;
        snapshot.unsaved_directories.clear();
        Ok(())
    }

    pub fn remove_all(&self) {
        for path in self.names().iter().filter_map(|name| self.existing_path(name)) {
            let _ = fs::remove_file(path);
        }
    }
}

impl Snapshot {
    /// The snapshot, and whether all of `bytes` were good frames.
    fn parse(bytes: &[u8]) -> Option<(Self, bool)> {
        let (_, mut rest) = split_version(bytes).filter(|(version, _)| *version <= VERSION)?;
        let mut snapshot = Self::default();
        while let Some(length) = snapshot.read_frame(rest) {
            if snapshot.first_frame_bytes == 0 {
                snapshot.first_frame_bytes = length as u64;
            }
            rest = &rest[length..];
        }

        snapshot.saved_position = snapshot.position;
        (snapshot.first_frame_bytes > 0).then_some((snapshot, rest.is_empty()))
    }

    /// Takes in the frame that `bytes` start with, and returns its length.
    fn read_frame(&mut self, bytes: &[u8]) -> Option<usize> {
        let (length, rest) = bytes.split_first_chunk()?;
        let (hash, rest) = rest.split_first_chunk::<32>()?;
        let length = usize::try_from(u64::from_le_bytes(*length)).ok()?;
        let body = rest.get(..length).filter(|body| blake3::hash(body) == *hash)?;

        let (position, directories): (Position, Vec<(OsString, Option<Directory>)>) =
            postcard::from_bytes(body).ok()?;
        self.position = position;
        for (path, entries) in directories {
            match entries {
                Some(entries) => self.directories.insert(path, entries),
                None => self.directories.remove(&path),
            };
        }
        Some(FRAME_HEAD_BYTES + length)
    }

    fn frame<'a>(&self, paths: impl Iterator<Item = &'a OsString>) -> io::Result<Vec<u8>> {
        let directories: Vec<_> = paths.map(|path| (path, self.directories.get(path))).collect();
        let body = postcard::to_stdvec(&(self.position, directories)).map_err(io::Error::other)?;
        Ok([&(body.len() as u64).to_le_bytes()[..], blake3::hash(&body).as_bytes(), &body].concat())
    }

    pub fn directory(&self, path: &Path) -> Option<&Directory> {
        self.directories.get(path.as_os_str())
    }

    pub fn entry(&self, path: &Path) -> Option<&Entry> {
        self.directory(path.parent()?)?.get(path.file_name()?)
    }

    pub fn entries(&self) -> impl Iterator<Item = &Entry> {
        self.directories.values().flat_map(BTreeMap::values)
    }

    pub fn len(&self) -> usize {
        self.directories.values().map(BTreeMap::len).sum()
    }

    /// Notes that the snapshot covers a directory that has no entry of its own, such as a root.
    pub fn add_top(&mut self, path: &Path) {
        if self.directory(path).is_none() {
            self.directories.insert(path.into(), Directory::new());
            self.unsaved_directories.insert(path.into());
        }
    }

    /// The entry at `path` and all beneath it, outermost first.
    pub fn subtree(&self, path: &Path) -> Vec<(PathBuf, &Entry)> {
        let mut found = Vec::from_iter(self.entry(path).map(|entry| (path.to_owned(), entry)));
        let mut next = 0;
        while let Some((path, _)) = found.get(next) {
            let entries = self.directory(path).into_iter().flatten();
            let children: Vec<_> = entries.map(|(name, entry)| (path.join(name), entry)).collect();
            found.extend(children);
            next += 1;
        }
        found
    }

    /// Replaces the entry at `path`. It returns the old entry, and then all beneath it that went with it, outermost first.
    pub fn set(&mut self, path: &Path, entry: Option<Entry>) -> Vec<(PathBuf, Entry)> {
        let parent = path.parent().unwrap_or(path).as_os_str();
        let name = path.file_name().unwrap_or_default();
        let is_directory = entry.as_ref().is_some_and(Entry::is_directory);

        self.unsaved_directories.insert(parent.to_owned());
        let siblings = self.directories.entry(parent.to_owned()).or_default();
        let old = match entry {
            Some(entry) => siblings.insert(name.to_owned(), entry),
            None => siblings.remove(name),
        };

        let mut gone = Vec::from_iter(old.map(|old| (path.to_owned(), old)));
        let mut next = 0;
        while !is_directory && let Some((path, _)) = gone.get(next) {
            if let Some((directory, entries)) = self.directories.remove_entry(path.as_os_str()) {
                gone.extend(entries.into_iter().map(|(name, entry)| (Path::new(&directory).join(name), entry)));
                self.unsaved_directories.insert(directory);
            }
            next += 1;
        }
        gone
    }
}

/// Reads `body` as a frame with a good hash, and as what follows one. It returns the number of entries.
#[cfg(fuzzing)]
pub fn read_snapshot(body: &[u8]) -> Option<usize> {
    let length = (body.len() as u64).to_le_bytes();
    let bytes = [version_line().as_bytes(), &length, blake3::hash(body).as_bytes(), body, body].concat();
    Some(Snapshot::parse(&bytes)?.0.len())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn snapshots_are_kept_apart_by_name_and_survive_a_torn_frame() {
        let journal = tempfile::tempdir().unwrap();
        let snapshots = Snapshots::new(journal.path());
        let link = |target: &str| Some(Entry::Link { target: target.into() });
        let mut snapshot = Snapshot::default();
        snapshot.set("a".as_ref(), link("first"));
        snapshots.save("one", &mut snapshot).unwrap();
        snapshot.set("a".as_ref(), link("second"));
        snapshots.save("two", &mut snapshot).unwrap();
        snapshot.set("a".as_ref(), link("third"));
        snapshots.save("two", &mut snapshot).unwrap();

        let entry = |name: &str| snapshots.load(name).unwrap().entry("a".as_ref()).cloned();
        assert_eq!(snapshots.names(), ["one", "two"].map(str::to_owned).into());
        assert_eq!([entry("one"), entry("two")], [link("first"), link("third")]);

        let bytes = fs::read(snapshots.path("two")).unwrap();
        fs::write(snapshots.path("two"), &bytes[..bytes.len() - 1]).unwrap();
        assert_eq!(entry("two"), link("second"));
    }
}
