//! Finds the state that no project is left to use, for `toolcrib prune`.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use toolcrib_core::{Config, Result};

use super::roots::{Roots, State};
use super::state_error;

/// The state of a project that is no longer at its path, and was not found near it.
pub struct Leftover {
    /// Where the project was.
    pub root: PathBuf,
    state: State,
    roots: Roots,
}

impl Leftover {
    pub fn bytes(&self) -> u64 {
        bytes_beneath(&self.state.directory)
    }

    /// Forks may hold the only copy of someone's work, so such state is not for pruning.
    pub fn has_forks(&self) -> bool {
        super::holds_forks(&self.state.directory)
    }

    /// Removes it, unless its project has come for it meanwhile.
    pub fn remove(&self) -> Result<()> {
        let directory = &self.state.directory;
        let _lock = self.roots.lock().map_err(|error| state_error(directory, &error))?;
        if abandoned_root(&self.roots, &State::read(directory.clone())).is_none() {
            return Ok(());
        }

        toolcrib_sys::fs::remove_tree(directory);
        // That goes on past what it cannot remove. This says why something is left.
        match std::fs::remove_dir_all(directory) {
            Err(error) if error.kind() != ErrorKind::NotFound => return Err(state_error(directory, &error)),
            _ => {}
        }
        if let Some(identity) = self.state.identity {
            self.roots.forget(identity, directory);
        }
        Ok(())
    }
}

/// The leftovers whose old path `is_wanted` accepts, in the order of those paths.
pub fn leftovers(config: &Config, is_wanted: impl Fn(&Path) -> bool) -> Result<Vec<Leftover>> {
    let Some(roots) = Roots::of(config) else { return Ok(Vec::new()) };
    let mut found = Vec::new();
    for state in roots.all().map_err(|error| state_error(&roots.path(), &error))? {
        if state.root.as_deref().is_some_and(&is_wanted)
            && let Some(root) = abandoned_root(&roots, &state)
        {
            found.push(Leftover { root, state, roots: roots.clone() });
        }
    }
    found.sort_by(|one, other| one.root.cmp(&other.root));
    Ok(found)
}

/// The path that the project of `state` had, if as far as can be known that project is gone.
fn abandoned_root(roots: &Roots, state: &State) -> Option<PathBuf> {
    let root = state.root.as_deref().filter(|root| root.is_absolute())?;
    if !state.is_aside() {
        // The name proves that the recorded path is whole. A root that this user may not look at is not known to be gone.
        if state.directory != roots.directory_for(root) || root.try_exists().ok()? {
            return None;
        }
    }
    let was_only_moved = state.identity.is_some_and(|identity| identity.find_near(root).is_some());
    (!was_only_moved).then(|| root.to_owned())
}

fn bytes_beneath(directory: &Path) -> u64 {
    let mut total = 0;
    for entry in directory.read_dir().into_iter().flatten().flatten() {
        match entry.metadata() {
            Ok(about) if about.is_dir() => total += bytes_beneath(&entry.path()),
            Ok(about) => total += about.len(),
            Err(_) => {}
        }
    }
    total
}
