//! Copies the contents that Git LFS has stored in a fork. The fork's commits hold only pointers to them.

use std::ffi::{OsStr, OsString};
use std::io::{self, ErrorKind, Read, Write};
use std::os::fd::OwnedFd;
use std::path::Path;

use sha2::{Digest, Sha256};
use toolcrib_sys::fs as sys;

use super::tree::Entry;

/// Where a repository keeps those contents, each in a file that is named by its SHA-256.
pub const DIRECTORY: &str = "lfs/objects";

/// Stores the fork's file at `path` in the repository `git_dir`, unless that has it or its name is not its hash.
pub fn keep(path: &OsStr, entry: &Entry, git_dir: &Path) -> io::Result<()> {
    let name = Path::new(path).file_name().unwrap_or_default();
    let Some(id) = name.to_str().filter(|id| id.len() == 64 && id.bytes().all(|byte| byte.is_ascii_hexdigit())) else {
        return Ok(());
    };
    let directory = make_directories(git_dir, &Path::new(DIRECTORY).join(&id[..2]).join(&id[2..4]))?;
    if sys::stat(&directory, name)?.is_some() {
        return Ok(());
    }

    let draft = OsString::from(format!("{id}.part"));
    let _ = sys::remove_file(&directory, &draft);
    match copy_and_hash(entry.open(path)?.0, &directory, &draft) {
        Ok(hash) if hash == id => sys::rename(&directory, &draft, &directory, name),
        failed_or_different => {
            let _ = sys::remove_file(&directory, &draft);
            failed_or_different.map(drop)
        }
    }
}

/// No link is followed, so that the copy stays in the repository.
fn make_directories(top: &Path, relative: &Path) -> io::Result<OwnedFd> {
    let mut directory = sys::open_directory_by_path(top)?;
    for name in relative {
        match sys::create_directory(&directory, name, 0o777) {
            Err(error) if error.kind() != ErrorKind::AlreadyExists => return Err(error),
            _ => directory = sys::open_directory(&directory, name.as_ref())?,
        }
    }
    Ok(directory)
}

fn copy_and_hash(mut original: impl Read, directory: &OwnedFd, name: &OsStr) -> io::Result<String> {
    let mut copy = sys::create_file(directory, name, 0o666)?;
    let mut hasher = Sha256::new();
    let mut buffer = vec![0; 256 << 10];
    while let count @ 1.. = original.read(&mut buffer)? {
        hasher.update(&buffer[..count]);
        copy.write_all(&buffer[..count])?;
    }
    copy.sync_all()?;
    Ok(hasher.finalize().iter().map(|byte| format!("{byte:02x}")).collect())
}
