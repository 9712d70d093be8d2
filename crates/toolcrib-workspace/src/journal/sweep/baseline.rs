//! The workspace as the last sweep left it. On disk it is a version line and then frames, each of which replaces some
//! directories. A torn last frame is dropped, since the journal's records bring an older baseline up to date.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::journal::objects::{Hash, parse_hash};
use crate::journal::record::version_line;
use crate::journal::step::{AnyPath, Rights, State, Step};

/// A stamp that no file has, so the file is read again.
pub const UNSEEN: u64 = 0;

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
    /// Known to be there, and not copied.
    Skipped {
        why: Why,
        stamp: u64,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Why {
    Ignored,
    Denied,
    Large,
    Unreadable,
}

impl Entry {
    /// `None` for what is skipped.
    pub fn state(entry: Option<&Self>) -> Option<State> {
        Some(match entry {
            None => State::Absent,
            Some(Self::File { hash, size, rights, .. }) => {
                State::File { hash: blake3::Hash::from(*hash).to_string(), size: *size, rights: *rights }
            }
            Some(Self::Directory { rights }) => State::Directory { rights: *rights },
            Some(Self::Link { target }) => State::Link { target: AnyPath(target.into()) },
            Some(Self::Skipped { .. }) => return None,
        })
    }

    fn of(state: &State) -> Option<Self> {
        Some(match state {
            State::Absent => return None,
            State::File { hash, size, rights } => match parse_hash(hash) {
                Some(hash) => Self::File { hash, size: *size, rights: *rights, stamp: UNSEEN },
                None => Self::Skipped { why: Why::Large, stamp: UNSEEN },
            },
            State::Directory { rights } => Self::Directory { rights: *rights },
            State::Link { target } => Self::Link { target: target.0.clone().into() },
        })
    }
}

pub type Directory = BTreeMap<OsString, Entry>;

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Marks {
    /// The first record whose effects are not in the baseline.
    pub next: u64,
    /// A hash of the settings that decide what is skipped.
    pub terms: u64,
}

#[derive(Default)]
pub struct Baseline {
    /// By path from the root, which is the empty path.
    directories: HashMap<OsString, Directory>,
    unsaved: HashSet<OsString>,
    pub marks: Marks,
    pub saved: Marks,
    /// The file's inode and length when it was last read or written, if frames can be added to it.
    file: Option<(u64, u64)>,
    first_frame_bytes: u64,
}

fn identity(path: &Path) -> Option<(u64, u64)> {
    path.metadata().ok().map(|file| (file.ino(), file.len()))
}

impl Baseline {
    /// `None` if there is none, or it is damaged from the start.
    pub fn load(path: &Path) -> Option<Self> {
        let (mut baseline, is_whole) = Self::parse(&fs::read(path).ok()?)?;
        baseline.file = identity(path).filter(|_| is_whole);
        Some(baseline)
    }

    fn parse(bytes: &[u8]) -> Option<(Self, bool)> {
        let (mut baseline, mut rest) = (Self::default(), bytes.strip_prefix(version_line().as_bytes())?);
        while let Some(length) = baseline.take_frame(rest) {
            if baseline.first_frame_bytes == 0 {
                baseline.first_frame_bytes = length as u64;
            }
            rest = &rest[length..];
        }
        baseline.saved = baseline.marks;
        (baseline.first_frame_bytes > 0).then_some((baseline, rest.is_empty()))
    }

    fn take_frame(&mut self, bytes: &[u8]) -> Option<usize> {
        let (length, rest) = bytes.split_first_chunk()?;
        let (hash, rest) = rest.split_first_chunk::<32>()?;
        let body = rest
            .get(..usize::try_from(u64::from_le_bytes(*length)).ok()?)
            .filter(|body| blake3::hash(body) == *hash)?;
        let (marks, directories): (Marks, Vec<(OsString, Option<Directory>)>) = postcard::from_bytes(body).ok()?;
        self.marks = marks;
        for (path, entries) in directories {
            match entries {
                Some(entries) => self.directories.insert(path, entries),
                None => self.directories.remove(&path),
            };
        }
        Some(40 + body.len())
    }

    pub fn is_current(&self, path: &Path) -> bool {
        self.file.is_some() && self.file == identity(path)
    }

    pub fn save(&mut self, path: &Path) -> io::Result<()> {
        if self.file.is_some() && self.unsaved.is_empty() && self.marks == self.saved {
            return Ok(());
        }
        if self.file.is_some_and(|(_, length)| length < self.first_frame_bytes * 2 + (64 << 10)) {
            self.write_frame(self.unsaved.iter(), &mut File::options().append(true).open(path)?)?;
        } else {
            let mut new = File::create(path.with_extension("new"))?;
            new.write_all(version_line().as_bytes())?;
            self.first_frame_bytes = self.write_frame(self.directories.keys(), &mut new)?;
            new.sync_data()?;
            fs::rename(path.with_extension("new"), path)?;
        }
        (self.file, self.saved, self.unsaved) = (identity(path), self.marks, HashSet::new());
        Ok(())
    }

    fn write_frame<'a>(&self, paths: impl Iterator<Item = &'a OsString>, file: &mut File) -> io::Result<u64> {
        let directories: Vec<_> = paths.map(|path| (path, self.directories.get(path))).collect();
        let body = postcard::to_stdvec(&(self.marks, directories)).map_err(io::Error::other)?;
        file.write_all(&[&(body.len() as u64).to_le_bytes()[..], blake3::hash(&body).as_bytes()].concat())?;
        file.write_all(&body).map(|()| body.len() as u64)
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

    pub fn count(&self) -> usize {
        self.directories.values().map(BTreeMap::len).sum()
    }

    /// Whether nothing is known of a path because it, or a directory above it, is skipped.
    pub fn skips(&self, path: &Path) -> bool {
        path.ancestors().any(|above| matches!(self.entry(above), Some(Entry::Skipped { .. })))
    }

    /// Returns what was at the path, and all beneath it that is gone with it, outermost first.
    pub fn set(&mut self, path: &Path, entry: Option<Entry>) -> Vec<(PathBuf, Entry)> {
        let (parent, name) = (path.parent().unwrap_or(path).as_os_str(), path.file_name().unwrap_or(OsStr::new("")));
        let stays_a_directory = matches!(entry, Some(Entry::Directory { .. }));
        self.unsaved.insert(parent.to_owned());
        let siblings = self.directories.entry(parent.to_owned()).or_default();
        let old = match entry {
            Some(entry) => siblings.insert(name.to_owned(), entry),
            None => siblings.remove(name),
        };
        let (mut gone, mut next) = (Vec::from_iter(old.map(|old| (path.to_owned(), old))), 0);
        while let Some((path, _)) = gone.get(next).filter(|_| !stays_a_directory) {
            if let Some((directory, entries)) = self.directories.remove_entry(path.as_os_str()) {
                gone.extend(entries.into_iter().map(|(name, entry)| (Path::new(&directory).join(name), entry)));
                self.unsaved.insert(directory);
            }
            next += 1;
        }
        gone
    }

    /// Takes in a step that the journal has made.
    pub fn follow(&mut self, step: &Step, root: &Path) {
        let covered = |this: &Self, path: &AnyPath| {
            let path = path.0.strip_prefix(root).ok()?;
            let parent = path.parent()?;
            (parent == "" || matches!(this.entry(parent), Some(Entry::Directory { .. }))).then(|| path.to_owned())
        };
        match step {
            Step::Set { path, after, .. } => {
                // A directory that was skipped still holds what was never copied.
                let stays_skipped = |path: &PathBuf| matches!(after, State::Directory { .. }) && self.skips(path);
                if let Some(path) = covered(self, path).filter(|path| !stays_skipped(path)) {
                    self.set(&path, Entry::of(after));
                }
            }
            Step::Rename { from, to, moved } => {
                let (from, to) = (covered(self, from), covered(self, to));
                let carried = from.as_ref().map(|from| self.set(from, None)).unwrap_or_default();
                let Some(to) = to else { return };
                if carried.is_empty() {
                    // The next sweep takes it in as it is.
                    let why = if matches!(moved, State::Directory { .. }) { Why::Ignored } else { Why::Unreadable };
                    self.set(&to, Some(Entry::Skipped { why, stamp: UNSEEN }));
                }
                for (path, entry) in carried {
                    let within = from.as_ref().and_then(|from| path.strip_prefix(from).ok()).unwrap_or(&path);
                    self.set(&to.iter().chain(within).collect::<PathBuf>(), Some(entry));
                }
            }
        }
    }
}

/// Reads `body` as a frame with a good hash, and as what follows one. It returns the number of entries.
#[cfg(fuzzing)]
pub fn read_baseline(body: &[u8]) -> Option<usize> {
    let (length, hash) = ((body.len() as u64).to_le_bytes(), blake3::hash(body));
    Some(Baseline::parse(&[version_line().as_bytes(), &length, hash.as_bytes(), body, body].concat())?.0.count())
}
