//! Writes into the confined commands' home directory, from outside the sandbox.
//!
//! Commands can change anything in there, also while this runs. So every step goes through a directory handle and
//! follows no link: a link that a command has planted is replaced, and never written through.

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::io::{self, Write};
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};

use toolcrib_core::files::Kind;
use toolcrib_sys::fs;

/// No cache is laid out deeper than this.
const MAX_MIRROR_DEPTH: usize = 16;

pub struct PrivateHome {
    path: PathBuf,
    handle: OwnedFd,
}

/// What a mirror has for one entry of the directory that it stands for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Take {
    /// A link to it, so that it can be read and not changed.
    Link,
    /// A copy of the file, which is renewed when the user's is newer.
    Copy,
    /// A directory of its own, which is mirrored in turn.
    Enter,
    Skip,
}

/// Decides about an entry, given its path from the mirror's top and whether it is a directory.
pub type Rule = fn(&Path, bool) -> Take;

impl PrivateHome {
    pub fn open(path: &Path) -> io::Result<Self> {
        let path = path.canonicalize()?;
        Ok(Self { handle: fs::open_directory_by_path(&path)?, path })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn write(&self, relative: &Path, content: &[u8]) -> io::Result<()> {
        let (parent, name) = split(relative);
        replace_file(&self.directory(parent)?, name, content)
    }

    pub fn link(&self, relative: &Path, target: &Path) -> io::Result<()> {
        let (parent, name) = split(relative);
        let parent = self.directory(parent)?;
        if fs::read_link(&parent, name).is_ok_and(|present| present == target) {
            return Ok(());
        }
        let _ = fs::remove_file(&parent, name);
        fs::create_symlink(&parent, name, target)
    }

    /// As [`PrivateHome::link`], but a directory that a command has made there is moved aside.
    pub fn force_link(&self, relative: &Path, target: &Path) -> io::Result<()> {
        let (parent, name) = split(relative);
        let parent = self.directory(parent)?;
        if fs::stat(&parent, name)?.is_some_and(|found| found.kind() == Kind::Directory) {
            fs::rename(&parent, name, &parent, format!("replaced-{:016x}", fastrand::u64(..)).as_ref())?;
        }
        self.link(relative, target)
    }

    /// Writes a file, unless it is newer than `source`. What commands change in it lasts until the user changes that.
    pub fn renew(&self, relative: &Path, source: &Path, content: &[u8]) -> io::Result<()> {
        let (parent, name) = split(relative);
        let parent = self.directory(parent)?;
        if is_outdated(source, &parent, name)? { replace_file(&parent, name, content) } else { Ok(()) }
    }

    /// Removes a file or a link.
    pub fn remove(&self, relative: &Path) -> io::Result<()> {
        let (parent, name) = split(relative);
        fs::remove_file(fs::open_directory(&self.handle, parent)?, name)
    }

    /// Removes a link, and nothing else.
    pub fn unlink(&self, relative: &Path) -> io::Result<()> {
        let (parent, name) = split(relative);
        let parent = fs::open_directory(&self.handle, parent)?;
        fs::read_link(&parent, name)?;
        fs::remove_file(&parent, name)
    }

    /// Makes `relative` a directory that offers what `source` holds, and that commands can add to. What cannot be
    /// mirrored is left out, since a program can always fetch it again.
    pub fn mirror(&self, relative: &Path, source: &Path, rule: Rule) {
        let directory =
            if source.is_dir() { self.directory(relative) } else { fs::open_directory(&self.handle, relative) };
        if let Ok(directory) = directory {
            Mirror { source, rule }.update(&directory, Path::new(""));
        }
    }

    /// Opens a directory, and makes whatever is missing on the way.
    fn directory(&self, relative: &Path) -> io::Result<OwnedFd> {
        let mut current = fs::open_directory(&self.handle, Path::new(""))?;
        for name in relative {
            current = subdirectory(&current, name)?;
        }
        Ok(current)
    }
}

struct Mirror<'a> {
    source: &'a Path,
    rule: Rule,
}

impl Mirror<'_> {
    fn update(&self, directory: &OwnedFd, relative: &Path) {
        if relative.iter().count() > MAX_MIRROR_DEPTH {
            return;
        }
        let mut own: HashMap<OsString, Kind> = fs::list(directory).unwrap_or_default().into_iter().collect();

        for entry in std::fs::read_dir(self.source.join(relative)).into_iter().flatten().flatten() {
            let name = entry.file_name();
            let is_present = own.remove(&name).is_some();
            let inner = relative.join(&name);
            let _ = match (self.rule)(&inner, entry.file_type().is_ok_and(|kind| kind.is_dir())) {
                Take::Link if !is_present => fs::create_symlink(directory, &name, &entry.path()),
                Take::Copy => copy_if_newer(&entry.path(), directory, &name),
                Take::Enter => subdirectory(directory, &name).map(|below| self.update(&below, &inner)),
                Take::Link | Take::Skip => Ok(()),
            };
        }

        // A link to what the user has deleted would keep a program from fetching it again.
        for (name, kind) in own {
            let inner = relative.join(&name);
            if fs::read_link(directory, &name).is_ok_and(|target| target.starts_with(self.source)) {
                let _ = fs::remove_file(directory, &name);
            } else if kind == Kind::Directory
                && (self.rule)(&inner, true) == Take::Enter
                && let Ok(below) = fs::open_directory(directory, Path::new(&name))
            {
                self.update(&below, &inner);
            }
        }
    }
}

fn split(relative: &Path) -> (&Path, &OsStr) {
    (relative.parent().unwrap_or(relative), relative.file_name().unwrap_or_default())
}

/// Opens a subdirectory, which first takes the place of anything else that has its name.
fn subdirectory(parent: &OwnedFd, name: &OsStr) -> io::Result<OwnedFd> {
    fs::open_directory(parent, Path::new(name)).or_else(|_| {
        let _ = fs::remove_file(parent, name);
        let _ = fs::create_directory(parent, name, 0o700);
        let _ = fs::set_permissions_at(parent, name, 0o700);
        fs::open_directory(parent, Path::new(name))
    })
}

/// Renames a new file into place, since another session's command may be reading the old one.
fn replace_file(parent: &OwnedFd, name: &OsStr, content: &[u8]) -> io::Result<()> {
    let temporary = OsString::from(format!(".toolcrib-{:016x}", fastrand::u64(..)));
    fs::create_file(parent, &temporary, 0o600)?.write_all(content)?;
    fs::rename(parent, &temporary, parent, name).inspect_err(|_| {
        let _ = fs::remove_file(parent, &temporary);
    })
}

fn copy_if_newer(source: &Path, parent: &OwnedFd, name: &OsStr) -> io::Result<()> {
    if is_outdated(source, parent, name)? { replace_file(parent, name, &std::fs::read(source)?) } else { Ok(()) }
}

/// Whether `source` is a file, and its copy is missing or older.
fn is_outdated(source: &Path, parent: &OwnedFd, name: &OsStr) -> io::Result<bool> {
    let theirs = fs::stat_link(source)?;
    let is_current = fs::stat(parent, name)?.is_some_and(|ours| ours.modified() > theirs.modified());
    Ok(!is_current && theirs.kind() == Kind::File)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nothing_is_written_through_a_planted_link() {
        let [home, decoy] = [(); 2].map(|()| tempfile::tempdir().unwrap());
        std::fs::write(decoy.path().join("file"), "kept").unwrap();
        std::os::unix::fs::symlink(decoy.path(), home.path().join(".config")).unwrap();
        std::os::unix::fs::symlink(decoy.path().join("file"), home.path().join(".npmrc")).unwrap();

        let private = PrivateHome::open(home.path()).unwrap();
        assert!(private.remove(Path::new(".config/file")).is_err());
        for place in [".config/file", ".npmrc"] {
            private.write(Path::new(place), b"new").unwrap();
            assert_eq!(std::fs::read(home.path().join(place)).unwrap(), b"new");
        }
        assert_eq!(std::fs::read(decoy.path().join("file")).unwrap(), b"kept");
    }

    #[test]
    fn a_mirror_follows_the_users_deletions_and_keeps_its_own_files() {
        let [home, cache] = [(); 2].map(|()| tempfile::tempdir().unwrap());
        std::fs::create_dir(cache.path().join("a")).unwrap();
        std::fs::write(cache.path().join("a/theirs"), "1").unwrap();
        let private = PrivateHome::open(home.path()).unwrap();
        let rule: Rule = |_, is_directory| if is_directory { Take::Enter } else { Take::Link };

        private.mirror(Path::new("cache"), cache.path(), rule);
        assert_eq!(std::fs::read(home.path().join("cache/a/theirs")).unwrap(), b"1");

        std::fs::write(home.path().join("cache/a/own"), "2").unwrap();
        std::fs::remove_dir_all(cache.path().join("a")).unwrap();
        private.mirror(Path::new("cache"), cache.path(), rule);
        assert!(!home.path().join("cache/a/theirs").is_symlink());
        assert!(home.path().join("cache/a/own").is_file());
    }
}
