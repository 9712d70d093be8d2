//! Writes an archive's items beneath two directories, and follows no link on the way.
//!
//! Doing an item twice gives the same as doing it once, so an archive that was interrupted can be begun again.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::fd::OwnedFd;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, UNIX_EPOCH};

use toolcrib_core::files::Kind;
use toolcrib_sys::fs as sys;

use super::archive::{FILES, Put, Reader, STATE};
use crate::fork::tree::{Node, at};

/// Where the two parts of an archive lie on one machine.
#[derive(Clone)]
pub struct Parts {
    pub files: PathBuf,
    pub state: PathBuf,
}

impl Parts {
    /// The top of the part that an archive's path is in, and the rest of the path.
    pub fn split<'p>(&self, path: &'p Path) -> (&Path, &'p Path) {
        match path.strip_prefix(FILES) {
            Ok(rest) => (&self.files, rest),
            Err(_) => (&self.state, path.strip_prefix(STATE).unwrap_or(path)),
        }
    }

    pub fn absolute(&self, path: &Path) -> PathBuf {
        let (top, rest) = self.split(path);
        top.iter().chain(rest).collect()
    }

    pub fn open_directory(&self, path: &Path) -> io::Result<OwnedFd> {
        let (top, rest) = self.split(path);
        sys::open_directory(sys::open_directory_by_path(top)?, rest)
    }

    /// Makes a directory and those above it, in place of anything else that has their names.
    fn make_directory(&self, path: &Path) -> io::Result<OwnedFd> {
        let (top, rest) = self.split(path);
        let mut directory = sys::open_directory_by_path(top)?;
        for name in rest {
            make_subdirectory(&directory, name)?;
            directory = sys::open_directory(&directory, name.as_ref())?;
        }
        Ok(directory)
    }
}

pub struct Unpacker {
    parts: Parts,
    /// The last item's directory, which the next one usually shares.
    parent: Option<(PathBuf, OwnedFd)>,
}

impl Unpacker {
    pub fn new(parts: Parts) -> Self {
        Self { parts, parent: None }
    }

    /// Returns the file, if the item is one. A directory is made private, whatever its mode, so that it can be filled.
    pub fn put(&mut self, put: &Put, archive: &mut Reader) -> io::Result<Option<File>> {
        self.write(put, archive).map_err(at(self.parts.split(&put.path.0).1))
    }

    fn write(&mut self, put: &Put, archive: &mut Reader) -> io::Result<Option<File>> {
        let path = &put.path.0;
        let above = path.parent().unwrap_or(path);
        let parent = match self.parent.take() {
            Some((known, parent)) if known == above => parent,
            _ => self.parts.open_directory(above).or_else(|_| self.parts.make_directory(above))?,
        };
        let (_, parent) = &*self.parent.insert((above.to_owned(), parent));

        let name = path.file_name().unwrap_or_default();
        let absolute = || self.parts.absolute(path);
        let mode = match &put.node {
            Node::Directory { .. } => return make_subdirectory(parent, name).map(|()| None),
            Node::Link { target } => {
                return replacing(absolute, || sys::create_symlink(parent, name, &target.0)).map(|()| None);
            }
            Node::File { mode, .. } => mode & 0o777,
        };

        let file = if put.kept_bytes == 0 {
            replacing(absolute, || sys::create_file(parent, name, 0o600))?
        } else if sys::stat(parent, name)?.is_some_and(|old| old.kind() == Kind::File && old.size() >= put.kept_bytes) {
            File::options().write(true).open(absolute())?
        } else {
            return Err(io::Error::new(ErrorKind::InvalidData, "the start of this file is missing"));
        };

        let mut written = None;
        let size = archive.content(|block, offset| {
            written = Some(offset.saturating_add(block.len() as u64));
            file.write_all_at(block, offset)
        })?;
        if written != Some(size) {
            file.set_len(size)?;
        }
        file.set_modified(UNIX_EPOCH + Duration::from_nanos(put.modified))?;
        sys::set_permissions(&file, mode)?;
        Ok(Some(file))
    }

    pub fn remove(&mut self, path: &Path) -> io::Result<()> {
        self.parent = None;
        // Where the directory is gone, or has become a link, so has what it held.
        match self.parts.open_directory(path.parent().unwrap_or(path)) {
            Ok(_) => clear(&self.parts.absolute(path)),
            Err(_) => Ok(()),
        }
    }
}

fn make_subdirectory(parent: &OwnedFd, name: &OsStr) -> io::Result<()> {
    match sys::stat(parent, name)? {
        Some(old) if old.kind() == Kind::Directory => return Ok(()),
        Some(_) => sys::remove_file(parent, name)?,
        None => {}
    }
    sys::create_directory(parent, name, 0o700)
}

fn replacing<T>(path: impl Fn() -> PathBuf, create: impl Fn() -> io::Result<T>) -> io::Result<T> {
    match create() {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => clear(&path()).and_then(|()| create()),
        created => created,
    }
}

/// The caller has made sure that no link leads to `path`.
fn clear(path: &Path) -> io::Result<()> {
    match path.symlink_metadata() {
        Ok(old) if old.is_dir() => fs::remove_dir_all(path),
        Ok(_) => fs::remove_file(path),
        Err(_) => Ok(()),
    }
}
