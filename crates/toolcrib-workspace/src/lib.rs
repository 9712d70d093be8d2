//! The jailed files, search and undo history of toolcrib. It starts no process.
//!
//! A [`Site`] is one version of the settings laid over a session's [`Workspace`], and [`install`] makes the file backend
//! from it. The modules import one way, in this order:
//!
//! | Module | Job |
//! | --- | --- |
//! | [`state`] | Finds a root's part of the state directory |
//! | [`git`] | Reads git's index and refs, and works out how to put them back |
//! | [`classifier`] | Says whether a path is work, ignored, rebuildable, secret or protected |
//! | [`jail`] | Turns a caller's path into an open directory and a name, or refuses it |
//! | [`tracker`] | Says which directories have changed |
//! | `read`, `search` | Read, list and search files |
//! | `store` | Keeps bytes by their hash, and snapshots by name |
//! | `history` | Keeps the numbered records of changes |
//! | `change` | Makes a change, all or nothing |
//! | `undo` | Takes changes back |
//! | [`recording`] | Turns what other programs do into changes |
//! | `journal` | Runs those four under the workspace's lock: see [`Journal`] |
//! | [`fork`] | Keeps writable copies of the workspace, and plans merges between them and it |

mod backend;
mod cancellation;
mod change;
pub mod claims;
pub mod classifier;
mod failure;
pub mod fork;
pub mod gate;
pub mod git;
mod history;
pub mod jail;
mod journal;
mod read;
pub mod recording;
mod search;
mod site;
pub mod stamp;
pub mod state;
mod store;
#[cfg(test)]
mod testing;
pub mod tracker;
mod undo;
mod workspace;

pub use backend::install;
pub use history::lock::finish_commits;
pub use jail::Jail;
pub use journal::{Journal, Recording, RecordingId, WrappedRecording};
pub use search::grep::listed::{ListedFile, search_listed};
pub use search::walk::skips::merge as add_skipped;
pub use site::Site;
pub use workspace::Workspace;

/// What the targets in `fuzz/` call.
#[cfg(fuzzing)]
pub mod fuzzing {
    pub use crate::fork::pod::paths_in_archive;
    pub use crate::git::fuzzing::undo_git_values;
    pub use crate::recording::capture::replay_log;
    pub use crate::search::grep::pattern_matches;
    pub use crate::search::index::index_admits;
    pub use crate::store::read_snapshot;
}
