//! Which files a repository tracks. The classifier asks, since a tracked file is never ignored or rebuildable.

use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use super::directory::GitDir;
use super::files::{Disk, Files};
use super::id::HashKind;
use super::index::{Index, Names, read_names};
use super::layout::Layout;

/// The names in an index. Paths are relative to the top of the working tree.
///
/// A sparse index has one entry, whose name ends in a slash, for a whole directory that is not checked out. Any path
/// in such a directory counts as tracked.
#[derive(Default)]
pub struct Tracked {
    names: Names,
}

/// The contents in an index. It takes more to read than [`Tracked`].
pub struct Staged {
    hash: HashKind,
    index: Index,
}

impl Staged {
    pub fn of(layout: &Layout) -> std::io::Result<Self> {
        let hash = layout.hash_kind()?;
        Ok(Self { hash, index: Index::read(&layout.git_dir, hash, &Disk)? })
    }

    /// Whether the index has this very content for a path.
    pub fn holds(&self, relative: &Path, content: &[u8]) -> bool {
        let id = self.hash.digest(&[format!("blob {}\0", content.len()).as_bytes(), content].concat());
        let name = relative.as_os_str().as_bytes();
        self.index.entries.iter().any(|entry| entry.name == name && entry.staged.id.as_bytes() == id)
    }
}

impl Tracked {
    /// Reads the index. One that is missing, or that git could not read either, tracks nothing.
    pub fn of(layout: &Layout) -> Self {
        let names = layout.hash_kind().and_then(|hash| read_names(&layout.git_dir, hash, &Disk));
        Self { names: names.unwrap_or_default() }
    }

    /// The same for a repository that is not at its place on disk, such as a fork's.
    pub fn in_view(git_dir: &Path, files: &dyn Files) -> Self {
        let names = GitDir::open(git_dir, files).and_then(|directory| read_names(git_dir, directory.hash, files));
        Self { names: names.unwrap_or_default() }
    }

    /// Whether the path is a tracked file, link or submodule.
    pub fn contains(&self, relative: &Path) -> bool {
        let name = relative.as_os_str().as_bytes();
        self.has(name) || self.is_in_sparse_directory(name)
    }

    /// Whether anything in the directory is tracked, at any depth.
    pub fn holds_any_beneath(&self, relative: &Path) -> bool {
        let mut prefix = relative.as_os_str().as_bytes().to_vec();
        if prefix.last().is_some_and(|last| *last != b'/') {
            prefix.push(b'/');
        }
        self.names.first_from(&prefix).is_some_and(|name| name.starts_with(&prefix))
            || self.is_in_sparse_directory(&prefix)
    }

    fn is_in_sparse_directory(&self, name: &[u8]) -> bool {
        self.names.is_sparse && memchr::memchr_iter(b'/', name).any(|slash| self.has(&name[..=slash]))
    }

    fn has(&self, name: &[u8]) -> bool {
        self.names.first_from(name) == Some(name)
    }
}
