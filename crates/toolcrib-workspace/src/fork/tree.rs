//! A directory tree as a list in memory, whose entries say where on disk their bytes are.
//!
//! The parent, a fork and their ancestor are all compared in this form. A file is opened beneath a held directory and
//! through no link, so an agent that is at work in the tree cannot lead a reader outside it.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use toolcrib_core::files::Kind;
use toolcrib_sys::fs::{self as sys, Stat};
use toolcrib_sys::sandbox::layers;

use crate::recording::parallel;
use crate::stamp::{TICK, settled_stamp};
use crate::store::{AnyPath, hash};

/// What is at a path. This is part of the stored format.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Node {
    File { mode: u32, size: u64 },
    Directory { mode: u32 },
    Link { target: AnyPath },
}

impl Node {
    pub fn file(stat: &Stat) -> Self {
        Self::File { mode: stat.permissions() & 0o777, size: stat.size() }
    }

    pub fn is_directory(&self) -> bool {
        matches!(self, Self::Directory { .. })
    }

    /// The size of a file.
    pub fn size(&self) -> Option<u64> {
        match self {
            Self::File { size, .. } => Some(*size),
            _ => None,
        }
    }
}

#[derive(Clone)]
pub struct Entry {
    pub node: Node,
    /// The [stamp](crate::stamp) of the file that this is, or is a copy of. It is 0 if that is not known.
    pub stamp: u64,
    pub place: Arc<Place>,
}

/// The top of a tree on disk.
pub struct Place {
    pub path: PathBuf,
    pub directory: OwnedFd,
}

impl Place {
    pub fn open(path: &Path) -> io::Result<Arc<Self>> {
        let directory = sys::open_directory_by_path(path).map_err(at(path))?;
        Ok(Arc::new(Self { path: path.to_owned(), directory }))
    }
}

/// Adds the path to an error's message, and keeps its kind.
pub fn at(path: &Path) -> impl FnOnce(io::Error) -> io::Error {
    move |error| io::Error::new(error.kind(), format!("{}: {error}", path.display()))
}

impl Entry {
    pub fn is_directory(&self) -> bool {
        self.node.is_directory()
    }

    /// The size of a file.
    pub fn size(&self) -> Option<u64> {
        self.node.size()
    }

    /// `path` is the entry's own.
    pub fn open(&self, path: &OsStr) -> io::Result<(File, Stat)> {
        let path = Path::new(path);
        let directory = sys::open_directory(&self.place.directory, path.parent().unwrap_or(path));
        let opened = directory.and_then(|directory| sys::open_file(directory, path.file_name().unwrap_or_default()));
        opened.map_err(|error| at(&self.place.path.join(path))(error))
    }

    pub fn read(&self, path: &OsStr) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.open(path)?.0.read_to_end(&mut bytes)?;
        Ok(bytes)
    }

    /// The version by which a commit recognises a file's bytes.
    pub fn hash(&self, path: &OsStr) -> io::Result<String> {
        let (file, stat) = self.open(path)?;
        Ok(hash::to_hex(hash::of_plain_file(&file, stat.size())?))
    }

    /// Whether the two are known to be equal without reading them. A directory's mode is not work.
    pub fn is_surely(&self, other: &Self) -> bool {
        let has_same_bytes =
            || Arc::ptr_eq(&self.place, &other.place) || (self.stamp != 0 && self.stamp == other.stamp);
        match (&self.node, &other.node) {
            (Node::Directory { .. }, Node::Directory { .. }) => true,
            (Node::File { .. }, _) => self.node == other.node && has_same_bytes(),
            _ => self.node == other.node,
        }
    }
}

/// Whether two trees have the same at `path`.
pub fn are_equal(path: &OsStr, one: Option<&Entry>, other: Option<&Entry>) -> io::Result<bool> {
    match (one, other) {
        (Some(one), Some(other)) if one.is_surely(other) => Ok(true),
        (Some(one), Some(other)) if one.node == other.node => Ok(one.hash(path)? == other.hash(path)?),
        _ => Ok(one.is_none() && other.is_none()),
    }
}

/// Entries by their paths from the top. A directory comes before what it holds.
#[derive(Clone, Default)]
pub struct Tree(pub BTreeMap<OsString, Entry>);

impl Tree {
    pub fn get(&self, path: impl AsRef<OsStr>) -> Option<&Entry> {
        self.0.get(path.as_ref())
    }

    pub fn beneath(&self, directory: &OsStr) -> impl Iterator<Item = (&OsString, &Entry)> + use<'_> {
        let followed_by = |character: &str| [directory, character.as_ref()].into_iter().collect::<OsString>();
        // `0` is the character after the slash.
        self.0.range(followed_by("/")..followed_by("0"))
    }

    /// Puts `entry`, or nothing, at `path`. Only a directory that stays one keeps what it held.
    pub fn set(&mut self, path: OsString, entry: Option<Entry>) {
        if !entry.as_ref().is_some_and(Entry::is_directory) && self.get(&path).is_some_and(Entry::is_directory) {
            let held: Vec<OsString> = self.beneath(&path).map(|(path, _)| path.clone()).collect();
            for path in held {
                self.0.remove(&path);
            }
        }
        match entry {
            Some(entry) => self.0.insert(path, entry),
            None => self.0.remove(&path),
        };
    }

    /// The paths at which the two may differ, in order.
    pub fn maybe_different(&self, other: &Self) -> Vec<OsString> {
        let changed = self.0.iter().filter(|(path, own)| !other.get(path).is_some_and(|entry| entry.is_surely(own)));
        let added = other.0.iter().filter(|(path, _)| self.get(path).is_none());
        let mut paths: Vec<OsString> = changed.chain(added).map(|(path, _)| path.clone()).collect();
        paths.sort();
        paths
    }
}

/// What a walk of a directory found.
#[derive(Default)]
pub struct Scan {
    pub tree: Tree,
    /// Sockets, FIFOs and devices. An overlay records a deletion as one of these.
    pub special: Vec<OsString>,
    /// The directories of an overlay's upper layer that hide what the lower ones have in them.
    pub opaque: Vec<OsString>,
    /// Directories that this user may not list.
    pub unreadable: Vec<OsString>,
}

impl Scan {
    /// Walks all beneath `top` but the paths `left_out`, which are absolute.
    pub fn of(top: &Path, left_out: &[&Path]) -> io::Result<Self> {
        let place = Place::open(top)?;
        let left_out: Vec<&OsStr> =
            left_out.iter().filter_map(|it| Some(it.strip_prefix(top).ok()?.as_ref())).collect();

        let mut scan = Self::default();
        let mut entries = Vec::new();
        let mut level = vec![OsString::new()];
        while !level.is_empty() {
            let listings = parallel::map(&level, |_, directory| match list(&place, directory.as_ref()) {
                Err(error) if !is_passed_over(&error) || directory.is_empty() => Err(at(&top.join(directory))(error)),
                listing => Ok(listing),
            })?;

            let mut next_level = Vec::new();
            for (directory, listing) in level.into_iter().zip(listings) {
                let listing = match listing {
                    Ok(listing) => listing,
                    Err(error) => {
                        scan.unreadable.extend((error.kind() == ErrorKind::PermissionDenied).then_some(directory));
                        continue;
                    }
                };
                scan.opaque.extend(listing.is_opaque.then_some(directory));
                for (path, entry) in listing.entries.into_iter().filter(|(path, _)| !left_out.contains(&&**path)) {
                    let Some(entry) = entry else {
                        scan.special.push(path);
                        continue;
                    };
                    next_level.extend(entry.is_directory().then(|| path.clone()));
                    entries.push((path, entry));
                }
            }
            level = next_level;
        }
        scan.tree = Tree(entries.into_iter().collect());
        Ok(scan)
    }
}

/// Whether a file is closed to this user, or has gone since it was listed.
pub fn is_passed_over(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::PermissionDenied | ErrorKind::NotFound | ErrorKind::NotADirectory)
}

struct Listing {
    /// A special file has no entry.
    entries: Vec<(OsString, Option<Entry>)>,
    is_opaque: bool,
}

fn list(place: &Arc<Place>, directory: &Path) -> io::Result<Listing> {
    let handle = sys::open_directory(&place.directory, directory)?;
    let mut entries = Vec::new();
    for (name, _) in sys::list(&handle)? {
        let Some(stat) = sys::stat(&handle, &name)? else { continue };
        let node = node_of(&handle, &name, &stat)?;
        let stamp = settled_stamp(&stat, TICK).unwrap_or(0);
        entries.push((directory.join(name).into(), node.map(|node| Entry { node, stamp, place: place.clone() })));
    }
    Ok(Listing { entries, is_opaque: layers::is_opaque(&handle) })
}

/// `None` for a special file, and for a link that has just gone.
pub fn node_of(directory: &OwnedFd, name: &OsStr, stat: &Stat) -> io::Result<Option<Node>> {
    Ok(match stat.kind() {
        Kind::File => Some(Node::file(stat)),
        Kind::Directory => Some(Node::Directory { mode: stat.permissions() }),
        Kind::Link => match sys::read_link(directory, name) {
            Err(error) if error.kind() == ErrorKind::NotFound => None,
            target => Some(Node::Link { target: AnyPath(target?) }),
        },
        _ => None,
    })
}
