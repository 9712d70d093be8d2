//! Decides whose state is whose, and keeps each project's under the name of its present path.
//!
//! | At the root's path is | It gets |
//! | --- | --- |
//! | The directory that the state there records | That state |
//! | A directory whose state is under another name, and which has left the old path | That state, renamed |
//! | A new directory, while the recorded one is found nearby | No state. The other's is set aside for it |
//! | A new directory, while the recorded one is not found | The state there, as a project restored from a backup must |
//! | Any directory, while the state there records none | That state, which an earlier release wrote |
//!
//! State changes hands by one rename, under a lock that all processes share. The records are written afterwards, and
//! whoever comes next completes them after a crash.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use toolcrib_core::Config;

use super::identity::Identity;

pub(super) const ROOT_FILE: &str = "root";
const IDENTITY_FILE: &str = "identity";
/// Starts the name of state that was set aside. No root's name has an underscore.
const ASIDE: &str = "aside_";

/// The state of all roots.
#[derive(Clone)]
pub(super) struct Roots {
    state_dir: PathBuf,
}

/// Whether the state under a root's name says that it is that root's.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Claim {
    Recorded,
    Unrecorded,
}

/// One directory in `roots/`, and what it says of its owner.
pub(super) struct State {
    pub directory: PathBuf,
    pub root: Option<PathBuf>,
    pub identity: Option<Identity>,
}

impl State {
    pub fn read(directory: PathBuf) -> Self {
        let root = fs::read(directory.join(ROOT_FILE)).ok().map(|bytes| OsStr::from_bytes(&bytes).into());
        let identity = fs::read_to_string(directory.join(IDENTITY_FILE)).ok();
        Self { root, identity: identity.as_deref().and_then(Identity::from_line), directory }
    }

    pub fn is_aside(&self) -> bool {
        self.directory.file_name().is_some_and(|name| name.as_bytes().starts_with(ASIDE.as_bytes()))
    }

    /// Whether its project is still at the recorded path.
    pub fn is_in_place(&self) -> bool {
        self.identity.zip(self.root.as_deref()).is_some_and(|(identity, root)| identity.is_at(root))
    }
}

impl Roots {
    pub fn of(config: &Config) -> Option<Self> {
        Some(Self { state_dir: config.state_dir.clone()? })
    }

    pub fn path(&self) -> PathBuf {
        self.state_dir.join("roots")
    }

    pub fn directory_for(&self, root: &Path) -> PathBuf {
        let name = root.file_name().unwrap_or_default().to_string_lossy();
        let name: String = name.chars().filter(char::is_ascii_alphanumeric).take(32).collect();
        self.path().join(format!("{name}-{}", &blake3::hash(root.as_os_str().as_bytes()).to_hex()[..16]))
    }

    /// The file that names the state of `identity`. It is only a hint, which saves a listing of all state.
    pub fn pointer(&self, identity: Identity) -> PathBuf {
        self.state_dir.join("identities").join(identity.to_string())
    }

    fn aside(&self, identity: Identity) -> PathBuf {
        self.path().join(format!("{ASIDE}{identity}"))
    }

    pub fn all(&self) -> io::Result<Vec<State>> {
        match self.path().read_dir() {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(Vec::new()),
            entries => Ok(entries?.flatten().map(|entry| State::read(entry.path())).collect()),
        }
    }

    /// Sees to it that the state under the name of `root`, if there is any, is the state that `root` should have.
    pub fn settle(&self, root: &Path) -> io::Result<Claim> {
        let here = State::read(self.directory_for(root));
        let names_root = here.root.as_deref() == Some(root);
        let Some(identity) = Identity::of(root) else {
            return Ok(if names_root { Claim::Recorded } else { Claim::Unrecorded });
        };
        if here.identity == Some(identity) && names_root {
            return Ok(Claim::Recorded);
        }
        // The order matters: state that another process is just fetching is missed in at most one of the two places.
        if self.left_behind_by(identity).is_none() && !here.directory.exists() {
            return Ok(Claim::Unrecorded);
        }

        let _lock = self.lock()?;
        let here = State::read(here.directory);
        if here.identity != Some(identity) {
            if let Some(moved) = self.left_behind_by(identity) {
                self.set_aside(&here)?;
                fs::rename(&moved.directory, &here.directory)?;
            } else if let Some(former) = here.identity {
                if former.find_near(root).is_some() {
                    self.set_aside(&here)?;
                }
                // Until this directory writes, the former one can still come for its state.
                return Ok(Claim::Unrecorded);
            }
        }
        self.record(root);
        Ok(Claim::Recorded)
    }

    /// The state that the directory with `identity` had under an earlier path. While the earlier path shows the same
    /// identity, this is a snapshot or a second mount, and the state stays where it is.
    fn left_behind_by(&self, identity: Identity) -> Option<State> {
        let pointed = fs::read(self.pointer(identity)).ok().map(|name| self.path().join(OsStr::from_bytes(&name)));
        let candidates = pointed.into_iter().chain([self.aside(identity)]);
        candidates
            .filter(|directory| directory.parent() == Some(&self.path()))
            .map(State::read)
            .find(|state| state.identity == Some(identity) && (state.is_aside() || !state.is_in_place()))
    }

    /// Frees the name that `state` has. Its project finds it again by its identity.
    fn set_aside(&self, state: &State) -> io::Result<()> {
        let by_identity = state.identity.map(|identity| self.aside(identity)).filter(|name| !name.exists());
        let name = by_identity.unwrap_or_else(|| self.path().join(format!("{ASIDE}{:016x}", fastrand::u64(..))));
        match fs::rename(&state.directory, name) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
            renamed => renamed,
        }
    }

    /// Writes that the state under the name of `root` is that directory's. A failure is passed over, since a full
    /// disk must not block an undo. The path is written last, so that the next call finds it missing and tries again.
    pub fn record(&self, root: &Path) {
        let directory = self.directory_for(root);
        let write = || {
            if let Some(identity) = Identity::of(root) {
                replace(&directory.join(IDENTITY_FILE), format!("{identity}\n").as_bytes())?;
                let pointer = self.pointer(identity);
                make_private(pointer.parent().unwrap_or(&self.state_dir))?;
                replace(&pointer, directory.file_name().unwrap_or_default().as_bytes())?;
            }
            replace(&directory.join(ROOT_FILE), root.as_os_str().as_bytes())
        };

        let former = State::read(directory.clone()).identity.filter(|former| !former.is_at(root));
        if write().is_ok()
            && let Some(former) = former
        {
            self.forget(former, &directory);
        }
    }

    /// Removes the pointer of `identity`, if it leads to `directory`.
    pub fn forget(&self, identity: Identity, directory: &Path) {
        let pointer = self.pointer(identity);
        if fs::read(&pointer).is_ok_and(|name| directory.ends_with(OsStr::from_bytes(&name))) {
            let _ = fs::remove_file(pointer);
        }
    }

    /// The state of the project that was at `old_root`, if that project is no longer there.
    pub fn orphan_of(&self, old_root: &Path) -> Option<State> {
        let named = State::read(self.directory_for(old_root));
        let is_replaced = named.identity.is_some_and(|identity| !identity.is_at(old_root));
        if named.directory.exists() && (is_replaced || !old_root.exists()) {
            return Some(named);
        }
        self.all().ok()?.into_iter().find(|state| state.is_aside() && state.root.as_deref() == Some(old_root))
    }

    /// Gives `orphan` to `root`.
    pub fn adopt(&self, orphan: &State, root: &Path) -> io::Result<()> {
        let _lock = self.lock()?;
        let here = State::read(self.directory_for(root));
        if here.directory != orphan.directory {
            // Without an identity, the state that `root` had is nobody's, and can be pruned.
            let _ = fs::remove_file(here.directory.join(IDENTITY_FILE));
            self.set_aside(&State { identity: None, root: None, directory: here.directory.clone() })?;
            fs::rename(&orphan.directory, &here.directory)?;
        }
        self.record(root);
        if let Some(former) = orphan.identity.filter(|former| !former.is_at(root)) {
            self.forget(former, &orphan.directory);
        }
        Ok(())
    }

    /// Keeps other processes from renaming state. Where a directory cannot be locked, as on NFS, the loser of a race
    /// fails at its rename.
    pub fn lock(&self) -> io::Result<Lock> {
        let directory = File::open(self.path())?;
        let _ = directory.lock();
        Ok(Lock(directory))
    }
}

pub(super) struct Lock(File);

impl Drop for Lock {
    fn drop(&mut self) {
        // Closing is not enough while a child that is being started holds a copy of the descriptor.
        let _ = self.0.unlock();
    }
}

pub(super) fn make_private(directory: &Path) -> io::Result<()> {
    fs::DirBuilder::new().recursive(true).mode(0o700).create(directory)
}

/// Writes a small file so that no reader sees a part of it.
fn replace(path: &Path, content: &[u8]) -> io::Result<()> {
    let mut draft = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(path))?;
    draft.write_all(content)?;
    draft.persist(path)?;
    Ok(())
}
