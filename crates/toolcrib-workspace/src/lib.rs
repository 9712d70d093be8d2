//! The jailed files, search and undo history of toolcrib.

mod backend;
pub mod classifier;
mod failure;
pub mod gate;
pub mod git;
pub mod jail;
mod journal;
mod read;
mod search;
mod site;
pub mod stamp;
pub mod state;
#[cfg(test)]
mod testing;
pub mod tracker;
mod watch;
mod workspace;

pub use backend::install;
pub use jail::Jail;
pub use journal::{Journal, finish_commits};
pub use site::Site;
pub use workspace::Workspace;

/// What the targets in `fuzz/` call.
#[cfg(fuzzing)]
pub mod fuzzing {
    pub use crate::git::fuzzing::undo_git_values;
    pub use crate::journal::{read_baseline, same_meaning};
    pub use crate::search::grep::pattern_matches;
    pub use crate::search::index::index_admits;
}
