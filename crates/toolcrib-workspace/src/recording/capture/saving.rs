//! Keeps a file's bytes in a part's directory, as cheaply as the file system allows.
//!
//! A file that is about to lose its only name gets another one there, which takes no time and no room. Any other is
//! cloned, or else copied with its holes.

use std::collections::HashMap;
use std::fs::File;
use std::io;
use std::os::fd::OwnedFd;
use std::time::SystemTime;

use toolcrib_sys::fs::{self as sys, Stat};

use super::log::Part;
use crate::change::{Spot, open_even_if_unreadable};
use crate::store::{State, hash};

/// A device and an inode.
pub(super) type Identity = (u64, u64);

pub(super) fn identity(stat: &Stat) -> Identity {
    (stat.device(), stat.inode())
}

/// The files that one part has saved.
#[derive(Default)]
pub(super) struct SavedFiles {
    /// The room that they took in the workspace.
    pub bytes: u64,
    /// Those that are only further names of the workspace's files, and so would change with them.
    linked: HashMap<Identity, u32>,
    /// Files with several names that have been written in place.
    shared: HashMap<Identity, Shared>,
}

/// What a file with several names was before the first write.
pub(super) struct Shared {
    pub before: State,
    pub name: u32,
    /// Tells the file from a later one that has got its inode.
    birth: Option<SystemTime>,
}

impl SavedFiles {
    /// Saves a file that nothing will write to through any name.
    pub fn link(&mut self, part: &mut Part, spot: &Spot, stat: &Stat) -> io::Result<u32> {
        let name = part.new_name();
        if sys::create_hard_link(&spot.directory, spot.name, &part.directory, name.to_string().as_ref()).is_err() {
            return self.copy(part, spot, stat);
        }
        self.bytes += stat.allocated_bytes();
        self.linked.insert(identity(stat), name);
        Ok(name)
    }

    pub fn copy(&mut self, part: &mut Part, spot: &Spot, stat: &Stat) -> io::Result<u32> {
        let name = part.new_name();
        copy_file(&spot.open_file()?.0, &part.directory, &name.to_string())?;
        self.bytes += stat.allocated_bytes();
        Ok(name)
    }

    /// For a copy that undo does not need in order to restore anything.
    pub fn copy_uncounted(&mut self, part: &mut Part, spot: &Spot, stat: &Stat) -> io::Result<u32> {
        let name = self.copy(part, spot, stat)?;
        self.bytes -= stat.allocated_bytes();
        Ok(name)
    }

    /// Call this before a file is written in place. A removal can fail after the file was linked, which leaves it
    /// sharing its bytes with the saved one. It says whether that was so.
    pub fn separate(&mut self, part: &Part, stat: &Stat) -> io::Result<bool> {
        let Some(name) = self.linked.get(&identity(stat)).map(u32::to_string) else { return Ok(false) };
        let (file, _) = open_even_if_unreadable(&part.directory, name.as_ref())?;
        copy_file(&file, &part.directory, "copy")?;
        sys::rename(&part.directory, "copy".as_ref(), &part.directory, name.as_ref())?;
        self.linked.remove(&identity(stat));
        Ok(true)
    }

    pub fn shared(&self, spot: &Spot, stat: &Stat) -> Option<&Shared> {
        self.shared.get(&identity(stat)).filter(|shared| shared.birth == sys::birth_time(&spot.directory, spot.name))
    }

    pub fn add_shared(&mut self, spot: &Spot, stat: &Stat, name: u32) {
        let birth = sys::birth_time(&spot.directory, spot.name);
        self.shared.insert(identity(stat), Shared { before: State::unread_file(stat), name, birth });
    }

    /// Takes over a file that an earlier part saved.
    pub fn take_over(&mut self, earlier: &Part, name: u32, part: &mut Part) -> io::Result<u32> {
        let new_name = part.new_name();
        let [old, new] = [name, new_name].map(|name| name.to_string());
        if sys::create_hard_link(&earlier.directory, old.as_ref(), &part.directory, new.as_ref()).is_err() {
            copy_file(&open_even_if_unreadable(&earlier.directory, old.as_ref())?.0, &part.directory, &new)?;
        }
        Ok(new_name)
    }
}

fn copy_file(source: &File, directory: &OwnedFd, name: &str) -> io::Result<()> {
    if sys::clone_file(source, directory, name.as_ref()).is_ok() {
        return Ok(());
    }

    let size = source.metadata()?.len();
    let copy = sys::create_file(directory, name.as_ref(), 0o600)?;
    let copied = hash::for_each_block(source, size, |offset, block| hash::write_with_holes(&copy, offset, block));
    copied.and_then(|()| copy.set_len(size)).inspect_err(|_| {
        let _ = sys::remove_file(directory, name.as_ref());
    })
}
