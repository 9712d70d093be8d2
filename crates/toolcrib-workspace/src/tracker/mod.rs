//! Says what has changed.

pub mod stamp;
#[cfg_attr(not(target_os = "linux"), path = "no_watcher.rs")]
pub mod watcher;
