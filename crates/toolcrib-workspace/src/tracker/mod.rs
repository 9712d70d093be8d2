//! Says which directories have changed since a reader last looked at them.
//!
//! A session has one [`Tracker`], and that has one inotify instance, which is made when the first directory is watched.
//! Each reader (the search index, the sweep, the sandbox's survey) takes a [`Cursor`] of its own. The reader goes through
//! its tree from the top down, and leaves with the cursor whatever it worked out about each directory. The cursor hands
//! that back for as long as nothing happens there.
//!
//! ```text
//! cursor.catch_up();                                  // once, before each pass
//! let summary = match cursor.unchanged(directory) {
//!     Some(summary) => summary,
//!     None => {
//!         let mut reading = cursor.begin(directory);  // before it is opened; `begin_top` for the first
//!         let handle = open(directory)?;
//!         reading.watch(&handle);                     // before it is listed
//!         reading.finish(summarise(&handle)?)
//!     }
//! };
//! ```
//!
//! The tracker errs on one side only. Where it cannot know (no inotify, no watch to spare, a network file system, lost
//! events, a new mount), a directory counts as changed.

mod budget;
mod cursor;
mod reader;
mod watches;

#[cfg(test)]
mod tests;

use std::sync::Arc;

pub use cursor::{Cursor, Reading};
use reader::Interest;
use watches::Watches;

/// The source of cursors. It opens nothing until one of them watches a directory.
#[derive(Default)]
pub struct Tracker(Arc<Watches>);

impl Tracker {
    /// A cursor for a reader that depends on files' contents. Without a watch, it vouches for nothing.
    pub fn cursor<T: Send + Sync + 'static>(&self) -> Cursor<T> {
        Cursor::new(self.0.clone(), Interest::Contents)
    }

    /// A cursor for a reader that depends only on the names and kinds in each directory.
    ///
    /// A write to a file is no change to it. Without a watch it goes by the directory's stamp, which costs one `stat`.
    pub fn listing_cursor<T: Send + Sync + 'static>(&self) -> Cursor<T> {
        Cursor::new(self.0.clone(), Interest::Names)
    }
}
