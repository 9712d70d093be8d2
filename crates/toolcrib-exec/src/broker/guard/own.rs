//! Remembers the files that sandboxed code has made itself, which hold nothing that it does not know.
//!
//! A command's own files are known by their identity. For later commands, each file that is named like a secret also gets
//! a mark in the session's directory. The mark has the file's size and time too, so it lapses once the person edits it.

use std::collections::HashSet;
use std::os::fd::{AsFd, OwnedFd};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use toolcrib_sys::fs;

/// How many files one command can leave marks for. Any further one is a secret to the next command.
const MAX_MARKED: usize = 256;

/// An inode's number is used again, but not at the same time of birth.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Identity(u64, u64, Option<SystemTime>);

impl Identity {
    pub fn of(handle: impl AsFd) -> Option<Self> {
        let stat = fs::stat_open(&handle).ok()?;
        Some(Self(stat.device(), stat.inode(), fs::birth_time(handle, "".as_ref())))
    }
}

pub struct OwnFiles {
    of_command: HashSet<Identity>,
    /// Handles on the files that get their marks when the command has ended.
    to_mark: Vec<OwnedFd>,
    marks: PathBuf,
}

impl OwnFiles {
    pub fn new(session_directory: &Path) -> Self {
        Self { of_command: HashSet::new(), to_mark: Vec::new(), marks: session_directory.join("own") }
    }

    pub fn add(&mut self, handle: impl AsFd) {
        self.of_command.extend(Identity::of(handle));
    }

    /// Has one of the command's files count as the session's too.
    pub fn keep_for_session(&mut self, handle: OwnedFd) {
        if self.to_mark.len() < MAX_MARKED && self.is_commands(&handle) {
            self.to_mark.push(handle);
        }
    }

    pub fn is_commands(&self, handle: impl AsFd) -> bool {
        Identity::of(handle).is_some_and(|identity| self.of_command.contains(&identity))
    }

    pub fn is_sessions(&self, handle: impl AsFd) -> bool {
        self.is_commands(&handle) || self.mark_of(handle).is_some_and(|mark| mark.exists())
    }

    fn mark_of(&self, handle: impl AsFd) -> Option<PathBuf> {
        let state = format!("{:?} {}", Identity::of(&handle)?, fs::stat_open(&handle).ok()?.content_version());
        Some(self.marks.join(blake3::hash(state.as_bytes()).to_hex().as_str()))
    }
}

impl Drop for OwnFiles {
    fn drop(&mut self) {
        let exists = |handle: &&OwnedFd| fs::stat_open(handle).is_ok_and(|stat| stat.links() > 0);
        for mark in self.to_mark.iter().filter(exists).filter_map(|handle| self.mark_of(handle)) {
            let _ = std::fs::create_dir_all(&self.marks).and_then(|()| std::fs::write(mark, ""));
        }
    }
}
