//! Works out whether an undo fits on the disks that it writes to.
//!
//! An undo that runs out of room partway may have none to roll back in either, and one that could not save what it removes
//! has nothing to roll back to. So its steps are gone through in order, each taking blocks and an inode or giving them
//! back, before any file is touched.

use std::cell::LazyCell;
use std::collections::HashMap;
use std::collections::hash_map::Entry;

use toolcrib_core::Result;
use toolcrib_core::report::FileCause;
use toolcrib_sys::fs::{Stat, stat_path};
use toolcrib_sys::room::{Room, open_files, room_at};

use crate::change::{Content, Context, Source};
use crate::history::Step;
use crate::store::State;

/// A file system keeps a shorter link in its inode.
const INLINE_LINK_BYTES: usize = 60;

/// Fails as a full disk does, if one of `steps` would find no room.
pub fn check(context: &Context, steps: &[Step], sources: &[Source]) -> Result<()> {
    // Most undos fit even if nothing that they remove gives room back, which spares a look at every process.
    let held_open = LazyCell::new(open_files);
    simulate(context, steps, sources, |_| true)
        .or_else(|_| simulate(context, steps, sources, |old| held_open.contains(&(old.device(), old.inode()))))
        .map_err(|error| error.context("nothing was changed"))
}

fn simulate(context: &Context, steps: &[Step], sources: &[Source], is_held: impl Fn(&Stat) -> bool) -> Result<()> {
    let mut rooms: HashMap<u64, Room> = HashMap::new();
    for (step, source) in steps.iter().zip(sources) {
        let Step::Set { path, before, after } = step else { continue };
        let sets_a_mode = after.is_unread_file() || (before.is_directory() && after.is_directory());
        let on_disk = path.0.ancestors().skip(1).find_map(|above| Some((above, stat_path(above).ok()?)));
        let Some((directory, stat)) = on_disk.filter(|_| !sets_a_mode) else { continue };
        let room = match rooms.entry(stat.device()) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => new.insert(room_at(directory).map_err(|error| context.failure(directory, error))?),
        };

        // What is new is made beside the old, which goes only afterwards.
        if !after.is_absent() {
            let size = match after {
                State::File { hash, size, .. } if *size > room.bytes => {
                    bytes_without_holes(source, hash).unwrap_or(*size)
                }
                State::File { size, .. } => *size,
                State::Link { target } if target.0.as_os_str().len() < INLINE_LINK_BYTES => 0,
                _ => 1,
            };
            let left = room.bytes.checked_sub(size.next_multiple_of(room.block_bytes)).zip(room.inodes.checked_sub(1));
            (room.bytes, room.inodes) = left.ok_or_else(|| FileCause::DiskFull { path: context.shown(&path.0) })?;
        }

        let is_kept = source.old_stat.is_some_and(|old| old.links() > 1 || is_held(&old));
        if !before.is_absent() && !is_kept {
            room.bytes = room.bytes.saturating_add(source.old_stat.map_or(0, |old| old.allocated_bytes()));
            room.inodes = room.inodes.saturating_add(1);
        }
    }
    Ok(())
}

/// A sparse file comes back with its holes, so it needs far less than its size.
fn bytes_without_holes(source: &Source, hash: &str) -> Option<u64> {
    let Content::Recorded(record) = &source.content else { return None };
    let mut total = 0;
    let count = |_, bytes: &[u8]| {
        total += bytes.len() as u64;
        Ok(())
    };
    record.read(hash, count).ok().map(|_| total)
}
