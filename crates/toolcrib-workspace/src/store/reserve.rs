//! A file that only holds a little room, so that the history can still be written when its disk is full.
//!
//! A command that fills the disk is just the kind that a person wants to undo. Recording it and undoing it both need a
//! few blocks, which they get by deleting this file. What they leave of that room is taken back afterwards.

use std::fs;
use std::io::{self, Write};
use std::path::Path;

use toolcrib_sys::fs::free_bytes;

const NAME: &str = "reserve";
const RESERVE_BYTES: u64 = 256 << 10;

pub fn exists(journal: &Path) -> bool {
    journal.join(NAME).exists()
}

pub fn release_if_full(journal: &Path) {
    if free_bytes(journal).is_ok_and(|free| free < RESERVE_BYTES) {
        release(journal);
    }
}

pub fn release(journal: &Path) {
    let _ = fs::remove_file(journal.join(NAME));
}

/// Takes back as much of the reserve as there is room for. It fails if that is too little to be of use.
pub fn restore(journal: &Path) -> io::Result<()> {
    let path = journal.join(NAME);
    let size = || path.metadata().map_or(0, |file| file.len());
    let missing = RESERVE_BYTES.saturating_sub(size());
    if missing == 0 {
        return Ok(());
    }

    // Random bytes, since a file system that compresses would keep no room for zeros.
    let mut bytes = vec![0; missing as usize];
    fastrand::fill(&mut bytes);
    let written = fs::File::options().create(true).append(true).open(&path).and_then(|mut file| file.write_all(&bytes));
    if size() >= RESERVE_BYTES / 2 { Ok(()) } else { written }
}
