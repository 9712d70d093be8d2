//! Saves each file just before a confined command changes it.
//!
//! A capture has two halves, in two processes:
//!
//! - In the command's supervisor, the [`Recorder`] is asked before every call that can destroy bytes. It saves them, and
//!   notes the path in a [log](log). It takes no lock, so commands never wait for each other.
//! - In a server, under the workspace's lock, [`fold`] reads the log, looks at what those paths hold now, and adds a
//!   change to the history. Any server can do that, so a capture outlives one that is killed.
//!
//! A capture is a directory of *parts*, each with a log and the files that it saved. A command that ends has one part.
//! To record a process that is still running, a server asks its recorder to [cut](cut) the part and begin another.
//! A wrapped program has a capture for each command that it starts: see [`split`].

mod cut;
mod fold;
mod intents;
mod log;
mod outcome;
mod recorder;
mod replay;
mod saving;
mod settling;
mod split;
#[cfg(test)]
mod tests;

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

pub(crate) use fold::{Ending, fold, has_touched, refusal};
pub use recorder::Recorder;
#[cfg(fuzzing)]
pub use replay::replay_log;
pub(crate) use split::FoldRequests;
pub use split::{SplitRecorder, Started};

use crate::change::{AreaKind, Context};
use crate::classifier;
use crate::history::Author;
use crate::store::AnyPath;

/// All that a supervisor needs in order to record its command.
#[derive(Clone, Serialize, Deserialize)]
pub struct CapturePlan {
    directory: AnyPath,
    author: Author,
    areas: Vec<(AnyPath, AreaKind)>,
    classifier: classifier::Settings,
    max_saved_bytes: u64,
}

impl CapturePlan {
    pub(crate) fn new(context: &Context, journal: &Path, run: u32, author: Author) -> Self {
        Self {
            directory: AnyPath(directory_of(journal, run)),
            author,
            areas: context.coverage.areas().iter().map(|area| (area.top.as_path().into(), area.kind)).collect(),
            classifier: context.jail.classifier().settings().clone(),
            max_saved_bytes: super::saving_limit(context),
        }
    }

    fn journal(&self) -> &Path {
        self.directory.0.ancestors().nth(2).unwrap_or(&self.directory.0)
    }
}

impl std::fmt::Debug for CapturePlan {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("CapturePlan").field("directory", &self.directory.0).finish_non_exhaustive()
    }
}

/// What a stopped system call is about to do. Paths are absolute, and free of links except in their last name.
#[derive(Clone, Copy, Debug)]
pub enum Intent<'a> {
    /// Opens a file for writing, perhaps making it, or truncates it.
    Write {
        path: &'a Path,
        only_appends: bool,
    },
    /// Makes something, and fails if the name is taken.
    Create(&'a Path),
    Link {
        from: &'a Path,
        to: &'a Path,
    },
    Remove(&'a Path),
    Rename {
        from: &'a Path,
        to: &'a Path,
        exchange: bool,
    },
    ChangeMode(&'a Path),
}

/// What the supervisor knows about the command's processes.
pub trait Processes {
    /// Whether the thread's last stopped call is certainly over.
    fn has_returned(&self, thread_id: u32) -> bool;

    /// The device and inode of each file that is open for writing, by a descriptor or a mapping. `None` if unsure.
    fn files_open_for_writing(&self) -> Option<HashSet<(u64, u64)>>;
}

fn directory_of(journal: &Path, run: u32) -> PathBuf {
    journal.join("captures").join(run.to_string())
}

/// Makes the directory of a run's capture. It lasts until the run has ended and all of it is in the history.
pub(crate) fn prepare(journal: &Path, run: u32) -> std::io::Result<()> {
    fs::create_dir_all(directory_of(journal, run))
}

/// The runs that have a capture, oldest first.
pub(crate) fn runs(journal: &Path) -> Vec<u32> {
    let entries = fs::read_dir(journal.join("captures")).into_iter().flatten().flatten();
    let mut runs: Vec<u32> = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect();
    runs.sort_by_cached_key(|run| {
        log::parts_in(&directory_of(journal, *run)).into_iter().next()?.file_name().map(ToOwned::to_owned)
    });
    runs
}
