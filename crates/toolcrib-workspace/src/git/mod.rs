//! Git's files, read without running git.
//!
//! Nothing here starts a process, and only [`rehome_index`] writes a file. A command may have written any of these files,
//! so no parser trusts a length or a count that it reads.
//!
//! [`Layout`] says where a working tree keeps its repository, and [`Tracked`] which of its files are in the index.
//! [`Config`] reads its settings. The rest serves undo.
//!
//! # Git by value
//!
//! Git moves the same facts between files all the time: `git gc` packs refs, `git status` rewrites the index, and a
//! reftable is compacted after most updates. To put the old files back would lose what came since, or would change
//! nothing. So undo records what the files mean:
//!
//! 1. [`role`] says which files hold values: refs, reflogs, the index and the shallow boundary.
//! 2. [`difference`] reads them as they were before and after a command, and gives a [`ValueChange`] for each value
//!    that differs, such as `refs/heads/main: 1a2b3c4 -> 5d6e7f8`.
//! 3. [`restore`] gives the file edits that take those values back, in whatever way the repository stores them by then.

mod bytes;
mod config;
mod difference;
mod directory;
mod files;
#[cfg(any(test, fuzzing))]
pub mod fuzzing;
mod harmless;
mod id;
mod index;
mod layout;
mod objects;
mod refs;
mod restore;
mod role;
#[cfg(test)]
mod tests;
mod tips;
mod tracked;
mod value;

pub use config::{Config, Setting};
pub use difference::{difference, means_the_same};
pub use files::{Disk, Files};
pub use harmless::{Key, key_fits};
pub use id::ObjectId;
pub use index::rehome_index;
pub use layout::Layout;
pub use restore::{FileEdit, Obstacle, restore};
pub use role::{Role, directory_of, owner_of, role};
pub use tips::tips;
pub use tracked::{Staged, Tracked};
pub use value::ValueChange;
