//! Keeps files' bytes, and snapshots of whole trees, in the state directory.
//!
//! The store knows nothing of changes or of who made them. It has two kinds of thing:
//!
//! - [`Objects`] holds bytes under their [hash](hash), so equal files are kept once.
//! - A [`Snapshot`] lists a tree's paths, each with its mode and its hash. Snapshots have names. The sweep's is
//!   `baseline`.
//!
//! An object stays for as long as a snapshot or a record of the history names it. Everything here is used under the
//! workspace's lock.

pub mod format;
pub mod hash;
mod objects;
mod pack;
pub mod reserve;
mod snapshot;
mod state;

pub use objects::{MAX_CHUNK_BYTES, Objects, Stored, collect_pieces, damaged};
#[cfg(fuzzing)]
pub use snapshot::read_snapshot;
pub use snapshot::{Entry, NO_STAMP, Snapshot, Snapshots};
pub use state::{AnyPath, Rights, State};
