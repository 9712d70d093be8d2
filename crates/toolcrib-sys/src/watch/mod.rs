//! Reports changes in directories, through inotify.
//!
//! Only Linux has a [`Watcher`] that can be made. Elsewhere [`Watcher::new`] fails, and the caller has to look for itself.
//!
//! ```text
//! let watcher = Watcher::new()?;
//! let watch = watcher.add(directory.as_fd())?;
//! for event in watcher.take_events() { … }      // never waits
//! ```

#[cfg(target_os = "linux")]
mod linux;
#[cfg(not(target_os = "linux"))]
mod macos;

use std::ffi::OsString;

#[cfg(target_os = "linux")]
pub use linux::{Claim, Watcher};
#[cfg(not(target_os = "linux"))]
pub use macos::{Claim, Watcher};

/// Stands for one watched directory. Adding the same directory again, under any name, gives the same id.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct WatchId(i32);

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Event {
    /// Something happened to an entry of a watched directory.
    Entry { watch: WatchId, name: OsString, is_directory: bool, change: EntryChange },
    /// A watched directory was itself moved or deleted, or had its permissions changed.
    Directory(WatchId),
    /// The kernel has dropped the watch, and will report nothing more for it.
    Ended(WatchId),
    /// Some events were lost, so anything may have changed.
    Overflow,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EntryChange {
    /// It was created, or moved here.
    Added,
    /// It was deleted, or moved away.
    Removed,
    /// Its bytes or its metadata were written.
    Modified,
}
