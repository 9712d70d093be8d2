//! Drives every parser of this module from one string of bytes, for the fuzzer and for a test.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::path::{Component, Path, PathBuf};

use toolcrib_core::files::Kind;

use super::bytes::{as_path, split_at_byte};
use super::{FileEdit, Files, ValueChange, difference, means_the_same, restore};

/// Starts each file of the input. Then come `<` for the past, `>` for the present or `=` for both, the file's name, a
/// line break and its content.
pub const FILE_MARK: &[u8] = b"\n@@@";
const GIT_DIR: &str = "/top/.git";

#[derive(Default)]
struct InMemory(BTreeMap<PathBuf, Vec<u8>>);

impl Files for InMemory {
    fn read(&self, path: &Path) -> io::Result<Option<Vec<u8>>> {
        Ok(self.0.get(path).cloned())
    }

    fn list(&self, directory: &Path) -> io::Result<Vec<(OsString, Kind)>> {
        let mut entries = BTreeMap::new();
        for mut names in self.0.keys().filter_map(|path| Some(path.strip_prefix(directory).ok()?.iter())) {
            if let Some(name) = names.next() {
                entries.insert(name.to_owned(), if names.next().is_some() { Kind::Directory } else { Kind::File });
            }
        }
        Ok(entries.into_iter().collect())
    }

    fn open(&self, _: &Path) -> io::Result<Option<File>> {
        Ok(None)
    }
}

/// Records and undoes the change between two git directories, and gives the number of edits. It panics if the change
/// cannot be stored, or an edit leaves the directory.
pub fn undo_git_values(input: &[u8]) -> usize {
    let [before, after] = unpack(input);
    let all: BTreeSet<&PathBuf> = before.0.keys().chain(after.0.keys()).collect();
    let touched: Vec<PathBuf> = all.into_iter().filter(|it| before.0.get(*it) != after.0.get(*it)).cloned().collect();
    for (one, other) in touched.iter().filter_map(|path| before.0.get(path).zip(after.0.get(path))) {
        assert_eq!(means_the_same(one, other), means_the_same(other, one));
    }

    let Ok(changes) = difference(GIT_DIR.as_ref(), Some("/top".as_ref()), &touched, &before, &after) else { return 0 };
    let stored = serde_json::to_vec(&changes).and_then(|json| serde_json::from_slice::<Vec<ValueChange>>(&json));
    assert_eq!(stored.ok().as_ref(), Some(&changes));
    assert!(changes.iter().all(|change| !change.to_string().contains('\n')));

    let edits = restore(&changes, &after).unwrap_or_default();
    for FileEdit { path, .. } in &edits {
        assert!(path.strip_prefix(GIT_DIR).is_ok_and(is_plain), "{path:?}");
    }
    edits.len()
}

fn unpack(input: &[u8]) -> [InMemory; 2] {
    let mut sides: [InMemory; 2] = Default::default();
    let mut end = input.len();
    for start in memchr::memmem::rfind_iter(input, FILE_MARK) {
        let file = &input[start + FILE_MARK.len()..end];
        end = start;
        let Some(([when, name @ ..], content)) = split_at_byte(file, b'\n') else { continue };
        for (side, other_only) in sides.iter_mut().zip([b'>', b'<']) {
            if *when != other_only && !name.is_empty() && is_plain(as_path(name)) {
                side.0.insert(Path::new(GIT_DIR).join(as_path(name)).components().collect(), content.to_vec());
            }
        }
    }
    sides
}

fn is_plain(relative: &Path) -> bool {
    relative.components().all(|component| matches!(component, Component::Normal(_)))
}
