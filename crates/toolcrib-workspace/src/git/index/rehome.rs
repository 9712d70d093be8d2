//! Makes the index of a copied working tree vouch for the copies.
//!
//! Git skips reading a file whose inode and times are as its index has them. Every copy has another inode, so
//! `git status` would read the whole tree.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

use toolcrib_sys::fs::{self as sys, FileTime, Stat};

use super::{CachedStat, Index};
use crate::git::bytes::as_path;
use crate::git::files::Disk;
use crate::git::layout::Layout;
use crate::stamp::stamp_of;

/// `original_stamp` gives the stamp of the file that the one at a relative path is an untouched copy of. Only an entry
/// that vouched for that very file is changed. Git is told to take a file that `is_withheld` for unchanged.
pub fn rehome_index(
    layout: &Layout,
    original_stamp: impl Fn(&Path) -> Option<u64>,
    is_withheld: impl Fn(&Path) -> bool,
) -> io::Result<()> {
    let hash = layout.hash_kind()?;
    let modified = layout.index_file().metadata()?.modified()?;
    let mut index = Index::read(&layout.git_dir, hash, &Disk)?;
    for entry in &mut index.entries {
        let path = as_path(&entry.name);
        entry.staged.assume_unchanged |= is_withheld(path);
        if let Some(stamp) = original_stamp(path)
            && let Ok(copy) = sys::stat_link(&layout.top.join(path))
            && entry.stat.stamp(copy.mode()) == stamp
        {
            entry.stat.move_to(&copy);
        }
    }

    // With its old time, the index still distrusts the files that were written in the same tick as it was.
    let draft = layout.git_dir.join("index.rehomed");
    let mut file = File::create(&draft)?;
    let written = file.write_all(&index.to_bytes(hash)).and_then(|()| file.set_modified(modified));
    written.and_then(|()| file.sync_all()).and_then(|()| fs::rename(&draft, layout.index_file())).inspect_err(|_| {
        let _ = fs::remove_file(&draft);
    })
}

impl CachedStat {
    /// The stamp of a file with this metadata and this mode.
    fn stamp(&self, mode: u32) -> u64 {
        let word = |bytes: &[u8], index: usize| u32::from_be_bytes(bytes.as_chunks().0[index]);
        let time = |index| FileTime {
            seconds: word(&self.before_mode, index).into(),
            nanoseconds: word(&self.before_mode, index + 1),
        };
        stamp_of(word(&self.before_mode, 5).into(), word(&self.after_mode, 2).into(), time(2), time(0), mode)
    }

    /// The size and the modification time stay, since a copy has the same.
    fn move_to(&mut self, copy: &Stat) {
        let changed = copy.changed();
        let (user, group) = copy.owner();
        let words = self.before_mode.as_chunks_mut().0;
        words[0] = (changed.seconds as u32).to_be_bytes();
        words[1] = changed.nanoseconds.to_be_bytes();
        words[4] = (copy.device() as u32).to_be_bytes();
        words[5] = (copy.inode() as u32).to_be_bytes();

        let words = self.after_mode.as_chunks_mut().0;
        words[0] = user.to_be_bytes();
        words[1] = group.to_be_bytes();
    }
}
