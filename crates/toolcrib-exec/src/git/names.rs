//! How names get to git and back. A name is a path from the top of the working tree. It is always passed literally,
//! so that a model's path never becomes a glob or an option.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use super::decode::{self, records};

/// The arguments that limit a command to `name`.
pub fn limited_to(name: &Path) -> Vec<OsString> {
    let mut arguments = vec!["--".into()];
    // No pathspec at all lets git use its caches, and keeps empty commits in a log.
    if !name.as_os_str().is_empty() {
        arguments.push(pathspec("literal", name));
    }
    arguments
}

pub fn pathspec(magic: &str, name: &Path) -> OsString {
    let mut pathspec = OsString::from(format!(":({magic})"));
    pathspec.push(if name.as_os_str().is_empty() { Path::new(".") } else { name });
    pathspec
}

/// Names as `-z --stdin` takes them.
pub fn name_list<'a>(names: impl IntoIterator<Item = &'a Path>) -> Vec<u8> {
    let mut list = Vec::new();
    for name in names {
        // This drops the slash that `git status` puts after a nested repository.
        let name: PathBuf = name.components().collect();
        list.extend(name.as_os_str().as_encoded_bytes());
        list.push(0);
    }
    list
}

/// One record of `ls-files --stage -z` or of `ls-tree -z`.
pub struct Listed<'a> {
    /// The fields before the name. The first is the mode.
    pub details: &'a str,
    pub name: &'a Path,
}

impl<'a> Listed<'a> {
    pub fn all(listing: &'a [u8]) -> impl Iterator<Item = Self> {
        records(listing).filter_map(|record| {
            let tab = memchr::memchr(b'\t', record)?;
            Some(Self { details: str::from_utf8(&record[..tab]).ok()?, name: decode::path(&record[tab + 1..]) })
        })
    }

    pub fn is_submodule(&self) -> bool {
        self.details.starts_with("160000")
    }
}
