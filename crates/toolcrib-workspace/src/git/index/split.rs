//! Joins the two halves of a split index.
//!
//! Most entries are in a shared file that seldom changes. The `link` extension of `index` names that file, and has
//! two bitmaps over its entries: those that are deleted, and those that are replaced. The entries of `index` are the
//! replacements, in order, and then the additions.

use std::io;
use std::path::Path;

use super::{Entry, parse};
use crate::git::bytes::{Reader, malformed};
use crate::git::files::Files;
use crate::git::id::{HashKind, ObjectId};

pub fn join(own: Vec<Entry>, link: &[u8], git_dir: &Path, hash: HashKind, files: &dyn Files) -> io::Result<Vec<Entry>> {
    let invalid = || malformed("split index");
    let mut link = Reader::new(link);
    let shared_id = link.take(hash.width()).and_then(ObjectId::from_bytes).ok_or_else(invalid)?;
    if shared_id.is_null() {
        return Ok(own);
    }

    let bytes = files.read(&git_dir.join(format!("sharedindex.{shared_id}")))?.ok_or_else(invalid)?;
    let shared = parse(&bytes, hash).ok_or_else(invalid)?.index.entries;
    merge(shared, own, link).ok_or_else(invalid)
}

fn merge(shared: Vec<Entry>, own: Vec<Entry>, mut bitmaps: Reader) -> Option<Vec<Entry>> {
    let deleted = read_bitmap(&mut bitmaps, shared.len())?;
    let replaced = read_bitmap(&mut bitmaps, shared.len())?;

    let mut own = own.into_iter();
    let mut kept = Vec::with_capacity(shared.len());
    for (position, mut entry) in shared.into_iter().enumerate() {
        if replaced[position] {
            // A replacement is stored without its name.
            entry = Entry { name: entry.name, ..own.next()? };
        }
        if !deleted[position] {
            kept.push(entry);
        }
    }

    // The sort is stable, so an addition comes before a shared entry of the same name, and is the one that stays.
    let mut entries: Vec<Entry> = own.chain(kept).collect();
    entries.sort_by(|one, other| one.key().cmp(&other.key()));
    entries.dedup_by(|later, earlier| later.key() == earlier.key());
    Some(entries)
}

/// Reads a bitmap of `length` bits in the EWAH encoding, which is a series of 64-bit words. A marker word stands for
/// a run of words whose bits are all the same, and says how many literal words follow it.
fn read_bitmap(reader: &mut Reader, length: usize) -> Option<Vec<bool>> {
    let mut bits = vec![false; length];
    if reader.rest.is_empty() {
        return Some(bits);
    }
    let _bit_count = reader.u32()?;
    let word_count = reader.u32()? as usize;
    let mut words = Reader::new(reader.take(word_count.checked_mul(8)?)?);
    let _last_marker = reader.u32()?;

    let mut position = 0usize;
    while let Some(marker) = words.u64() {
        let run_end = position.checked_add(((marker >> 1) as u32 as usize).checked_mul(64)?)?;
        if marker & 1 == 1 {
            bits.get_mut(position..run_end)?.fill(true);
        }
        position = run_end;

        for _ in 0..marker >> 33 {
            let word = words.u64()?;
            for bit in (0..64).filter(|bit| word >> bit & 1 == 1) {
                *bits.get_mut(position.checked_add(bit)?)? = true;
            }
            position = position.checked_add(64)?;
        }
    }
    Some(bits)
}
