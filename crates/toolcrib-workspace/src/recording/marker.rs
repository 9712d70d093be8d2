//! Shows every toolcrib on a root which commands may still write.
//!
//! Each run of a command has a file in `running/`, which its call keeps locked. The file outlives the call if the
//! command leaves a process behind, or if the server is killed.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use crate::history::{Author, lock};

#[derive(Serialize, Deserialize)]
struct Content {
    #[serde(flatten)]
    author: Author,
    /// The broker records this run, so no sweep may blame it for anything.
    #[serde(default)]
    is_captured: bool,
}

/// The lock of a call that is running a command. Dropping it leaves the file.
pub struct Marker(File);

impl Marker {
    pub fn create(journal: &Path, run: u32, author: &Author, is_captured: bool) -> io::Result<Self> {
        let path = lock::run_marker(journal, run);
        fs::create_dir_all(path.parent().unwrap_or(journal))?;
        let mut file = File::create(&path)?;
        file.lock()?;

        let content = serde_json::to_vec(&Content { author: author.clone(), is_captured })?;
        file.write_all(&content).inspect_err(|_| remove(journal, run))?;
        Ok(Self(file))
    }
}

impl Drop for Marker {
    fn drop(&mut self) {
        // Closing is not enough while a child that is being started holds a copy of the descriptor.
        let _ = self.0.unlock();
    }
}

pub fn remove(journal: &Path, run: u32) {
    let _ = fs::remove_file(lock::run_marker(journal, run));
}

/// Whether the call that started a run has yet to end.
pub fn is_call_active(journal: &Path, run: u32) -> bool {
    lock::is_locked(&lock::run_marker(journal, run))
}

/// A run that the sweep records.
pub struct SweptRun {
    pub path: PathBuf,
    pub author: Author,
    pub started: SystemTime,
}

/// Oldest first.
pub fn swept_runs(journal: &Path) -> Vec<SweptRun> {
    let read = |path: PathBuf| {
        let content: Content = serde_json::from_slice(&fs::read(&path).ok()?).ok()?;
        let started = path.metadata().ok()?.modified().ok()?;
        (!content.is_captured).then_some(SweptRun { path, author: content.author, started })
    };
    let entries = fs::read_dir(journal.join("running")).into_iter().flatten().flatten();
    let mut runs: Vec<SweptRun> = entries.filter_map(|entry| read(entry.path())).collect();
    runs.sort_by_key(|run| run.started);
    runs
}
