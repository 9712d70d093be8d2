//! Which files a repository tracks. The classifier asks, since a tracked file is never ignored or rebuildable.

use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use super::files::Disk;
use super::index::Index;
use super::layout::Layout;

/// The names in an index. Paths are relative to the top of the working tree.
///
/// A sparse index has one entry, whose name ends in a slash, for a whole directory that is not checked out. Any path
/// in such a directory counts as tracked.
#[derive(Default)]
pub struct Tracked {
    /// All the names, sorted, with nothing between them.
    text: Vec<u8>,
    /// Where each name starts and ends in `text`.
    spans: Vec<(usize, usize)>,
    is_sparse: bool,
}

impl Tracked {
    /// Reads the index. One that is missing, or that git could not read either, tracks nothing.
    pub fn of(layout: &Layout) -> Self {
        let index = layout.hash_kind().and_then(|hash| Index::read(&layout.git_dir, hash, &Disk));
        let entries = index.map(|index| index.entries).unwrap_or_default();

        let mut tracked = Self {
            text: Vec::with_capacity(entries.iter().map(|entry| entry.name.len()).sum()),
            spans: Vec::with_capacity(entries.len()),
            is_sparse: false,
        };
        for entry in entries {
            tracked.spans.push((tracked.text.len(), tracked.text.len() + entry.name.len()));
            tracked.text.extend_from_slice(&entry.name);
            tracked.is_sparse |= entry.name.ends_with(b"/");
        }
        tracked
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
        self.first_from(&prefix).is_some_and(|name| name.starts_with(&prefix)) || self.is_in_sparse_directory(&prefix)
    }

    fn is_in_sparse_directory(&self, name: &[u8]) -> bool {
        self.is_sparse && memchr::memchr_iter(b'/', name).any(|slash| self.has(&name[..=slash]))
    }

    fn has(&self, name: &[u8]) -> bool {
        self.first_from(name) == Some(name)
    }

    /// The first name that does not sort before `name`.
    fn first_from(&self, name: &[u8]) -> Option<&[u8]> {
        let text_of = |&(start, end): &(usize, usize)| &self.text[start..end];
        self.spans.get(self.spans.partition_point(|span| text_of(span) < name)).map(text_of)
    }
}
