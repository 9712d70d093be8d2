//! How the parsers get at files. Undo shows them the past as well as the present, so they never read the disk directly.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use toolcrib_core::files::Kind;
use toolcrib_sys::fs as sys;

/// The largest of git's files that is read whole. An index of this size lists some five million files.
pub const MAX_FILE_BYTES: u64 = 512 << 20;

/// A view of absolute paths at one moment.
pub trait Files {
    /// A regular file's bytes. `None` if the path is missing or is anything else.
    fn read(&self, path: &Path) -> io::Result<Option<Vec<u8>>>;

    /// What a directory holds, in any order. Nothing if the path is missing or is anything else.
    fn list(&self, directory: &Path) -> io::Result<Vec<(OsString, Kind)>>;

    /// As [`Files::read`], for files of which only a part is needed, such as packs. Only the present is asked.
    fn open(&self, path: &Path) -> io::Result<Option<File>>;
}

/// The files as they are on disk now. A link at the end of a path is not followed, and a FIFO does not block.
pub struct Disk;

impl Files for Disk {
    fn read(&self, path: &Path) -> io::Result<Option<Vec<u8>>> {
        let Some(file) = self.open(path)? else { return Ok(None) };
        let size = file.metadata()?.len();
        if size > MAX_FILE_BYTES {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        let mut bytes = Vec::with_capacity(size as usize);
        file.take(MAX_FILE_BYTES).read_to_end(&mut bytes)?;
        Ok(Some(bytes))
    }

    fn list(&self, directory: &Path) -> io::Result<Vec<(OsString, Kind)>> {
        match sys::open_directory_by_path(directory) {
            Err(error) if is_absence(&error) => Ok(Vec::new()),
            handle => sys::list(&handle?),
        }
    }

    fn open(&self, path: &Path) -> io::Result<Option<File>> {
        let (Some(parent), Some(name)) = (path.parent(), path.file_name()) else { return Ok(None) };
        match sys::stat_link(path) {
            Ok(stat) if stat.kind() == Kind::File => {}
            Err(error) if !is_absence(&error) => return Err(error),
            _ => return Ok(None),
        }
        let (file, _) = sys::open_file(sys::open_directory_by_path(parent)?, name)?;
        Ok(Some(file))
    }
}

fn is_absence(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory)
}

/// Everything but directories in a directory, at any depth.
pub fn files_beneath(files: &dyn Files, directory: &Path) -> io::Result<Vec<PathBuf>> {
    let all = walk(files, directory)?.into_iter();
    Ok(all.filter(|(_, kind)| *kind != Kind::Directory).map(|(path, _)| path).collect())
}

/// Everything in a directory, at any depth. A directory comes before what it holds.
pub fn walk(files: &dyn Files, directory: &Path) -> io::Result<Vec<(PathBuf, Kind)>> {
    let mut found = Vec::new();
    let mut pending = vec![directory.to_owned()];
    while let Some(directory) = pending.pop() {
        for (name, kind) in files.list(&directory)? {
            if kind == Kind::Directory {
                pending.push(directory.join(&name));
            }
            found.push((directory.join(name), kind));
        }
    }
    Ok(found)
}
