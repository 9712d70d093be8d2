//! Stands in for the watcher where there is no inotify. None can be made.

use std::collections::HashSet;
use std::ffi::OsString;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub struct Watcher<T> {
    pub events: OwnedFd,
    built: Option<Arc<T>>,
}

impl<T> Watcher<T> {
    pub fn new() -> std::io::Result<Self> {
        Err(std::io::ErrorKind::Unsupported.into())
    }
    pub fn built(&self, _: &Path) -> Option<&Arc<T>> {
        self.built.as_ref()
    }
    pub fn has_news(&self, _: &Path) -> bool {
        false
    }
    pub fn trust_left(&self) -> std::time::Duration {
        std::time::Duration::ZERO
    }
    pub fn renew_trust(&mut self, _: std::time::Instant) {}
    pub fn catch_up(&mut self) {}
    pub fn drain(&mut self) {}
    pub fn distrust_all(&mut self) {}
    pub fn begin(&mut self, _: &Path, _: bool) -> Option<(Option<Arc<T>>, HashSet<OsString>)> {
        None
    }
    pub fn watch(&mut self, _: &Path, _: &OwnedFd) -> bool {
        false
    }
    pub fn finish(&mut self, _: &Path, _: Option<Arc<T>>) {}
    pub fn keep_only(&mut self, _: &HashSet<PathBuf>) {}
    pub fn bytes(&self, _: impl Fn(&T) -> usize) -> usize {
        0
    }
}
