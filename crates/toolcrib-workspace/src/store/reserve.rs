//! A file that only holds a little room, so that the history can still be written when its disk is full.
//!
//! A command that fills the disk is just the kind that a person wants to undo. Recording it and undoing it both need a
//! few blocks, which they get by deleting this file. It is made again once there is room.

use std::fs;
use std::io;
use std::path::Path;

use toolcrib_sys::fs::free_bytes;

const NAME: &str = "reserve";
const RESERVE_BYTES: u64 = 256 << 10;

pub fn release_if_full(journal: &Path) {
    if free_bytes(journal).is_ok_and(|free| free < RESERVE_BYTES) {
        release(journal);
    }
}

pub fn release(journal: &Path) {
    let _ = fs::remove_file(journal.join(NAME));
}

/// Fails if the reserve is missing, and there is too little room to make it.
pub fn restore(journal: &Path) -> io::Result<()> {
    let path = journal.join(NAME);
    if path.exists() {
        return Ok(());
    }
    if free_bytes(journal).is_ok_and(|free| free < 2 * RESERVE_BYTES) {
        return Err(io::ErrorKind::StorageFull.into());
    }

    // Random bytes, since a file system that compresses would keep no room for zeros.
    let mut bytes = vec![0; RESERVE_BYTES as usize];
    fastrand::fill(&mut bytes);
    fs::write(path, bytes).inspect_err(|_| release(journal))
}
