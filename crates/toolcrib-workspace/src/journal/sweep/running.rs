//! Which commands are running, in this process or another. Each keeps a locked file, which outlives a killed server.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::journal::lock::is_locked;

/// Whom a sweep blames.
#[derive(Clone, Serialize, Deserialize)]
pub struct Author {
    pub tool: String,
    pub session: String,
    /// Tells one run of a command from another.
    pub run: Option<u32>,
}

/// Dropped without [`Marker::remove`], it leaves the blame for the next sweep with its command.
pub struct Marker(PathBuf, File);

impl Marker {
    pub fn create(journal: &Path, author: &Author) -> io::Result<Self> {
        fs::create_dir_all(journal.join("running"))?;
        let path = journal.join("running").join(author.run.unwrap_or_default().to_string());
        let mut file = File::create(&path)?;
        file.lock()?;
        file.write_all(&serde_json::to_vec(author)?).map(|()| Self(path, file))
    }

    pub fn remove(&self) {
        let _ = fs::remove_file(&self.0);
    }
}

impl Drop for Marker {
    fn drop(&mut self) {
        let _ = self.1.unlock();
    }
}

/// The markers, oldest first, each with whether its command is still at work.
pub fn markers(journal: &Path) -> Vec<(PathBuf, bool)> {
    let mut paths: Vec<PathBuf> =
        fs::read_dir(journal.join("running")).into_iter().flatten().flatten().map(|entry| entry.path()).collect();
    paths.sort_by_cached_key(|path| path.metadata().and_then(|file| file.modified()).ok());
    paths.into_iter().map(|path| (is_locked(&path), path)).map(|(is_live, path)| (path, is_live)).collect()
}

pub fn author(marker: &Path) -> Option<Author> {
    serde_json::from_slice(&fs::read(marker).ok()?).ok()
}
