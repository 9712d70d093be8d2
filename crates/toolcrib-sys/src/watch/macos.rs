//! Where there is no inotify, these types have no values.

use std::io;
use std::os::fd::BorrowedFd;

use super::{Event, WatchId};

pub enum Watcher {}

impl Watcher {
    pub fn new() -> io::Result<Self> {
        Err(io::ErrorKind::Unsupported.into())
    }

    pub fn user_limit() -> usize {
        0
    }

    pub fn add(&self, _: BorrowedFd) -> io::Result<WatchId> {
        match *self {}
    }

    pub fn remove(&self, _: WatchId) {
        match *self {}
    }

    pub fn take_events(&self) -> Vec<Event> {
        match *self {}
    }

    pub fn mounts_changed(&self) -> bool {
        match *self {}
    }

    pub fn descriptor(&self) -> BorrowedFd<'_> {
        match *self {}
    }
}

pub enum Claim {}

impl Claim {
    pub fn take(_: &str, _: usize) -> Option<Self> {
        None
    }
}
