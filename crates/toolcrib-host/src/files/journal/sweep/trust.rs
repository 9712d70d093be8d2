//! Which directories need no second look, where a watcher can tell.

use std::path::PathBuf;
use std::sync::Arc;

use crate::files::walk::Rules;

/// What a sweep needs of a directory that has not changed.
#[derive(Default)]
pub(super) struct Seen {
    /// The fingerprint of the ignore rules from above.
    pub inherited: u64,
    pub rules: Option<Arc<Rules>>,
    /// From the root.
    pub subdirectories: Vec<PathBuf>,
    /// It can change with no event in it, through a hard link or git's own ignore files.
    pub is_exposed: bool,
}

#[cfg(target_os = "linux")]
pub(super) type Watcher = crate::files::watcher::Watcher<Seen>;

#[cfg(not(target_os = "linux"))]
pub(super) use absent::Watcher;

#[cfg(not(target_os = "linux"))]
mod absent {
    use std::collections::HashSet;
    use std::os::fd::OwnedFd;
    use std::path::{Path, PathBuf};
    use std::sync::Arc;

    use super::Seen;

    pub enum Watcher {}

    impl Watcher {
        pub fn new() -> std::io::Result<Self> {
            Err(std::io::ErrorKind::Unsupported.into())
        }
        pub fn catch_up(&mut self) {}
        pub fn distrust_all(&mut self) {}
        pub(in super::super) fn built(&self, _: &Path) -> Option<&Arc<Seen>> {
            None
        }
        pub(in super::super) fn begin(&mut self, _: &Path, _: bool) -> Option<(Option<Arc<Seen>>, ())> {
            None
        }
        pub fn watch(&mut self, _: &Path, _: &OwnedFd) -> bool {
            false
        }
        pub(in super::super) fn finish(&mut self, _: &Path, _: Option<Arc<Seen>>) {}
        pub fn keep_only(&mut self, _: &HashSet<PathBuf>) {}
    }
}
