//! The hash that names a file's bytes, and ways to read and write a file that leave its holes alone.
//!
//! The hash of an ordinary file is the BLAKE3 hash of its bytes. That would take minutes for a disk image that is
//! nearly all holes, so a *sparse* file has the hash of its *block list*: its size, and the offset and hash of each
//! block that is not all zeros. A file is sparse if it has 16 MiB of such zero blocks, whether or not they are holes
//! on this disk. So equal bytes always have equal hashes.

use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::FileExt;

use toolcrib_sys::fs as sys;

use crate::read::transcode::ReadFrom;

pub type Hash = [u8; 32];

const BLOCK_BYTES: u64 = 64 << 10;
const MIN_SPARSE_ZEROS: u64 = 16 << 20;
/// The smallest hole that a file system makes.
const PAGE_BYTES: u64 = 4096;

pub fn to_hex(hash: Hash) -> String {
    blake3::Hash::from(hash).to_hex().to_string()
}

pub fn from_hex(hex: &str) -> Option<Hash> {
    blake3::Hash::from_hex(hex).ok().map(Into::into)
}

/// The hash of the first `size` bytes of a file. The size is fixed so that a growing log cannot keep us reading.
pub fn of_file(file: &File, size: u64) -> io::Result<Hash> {
    if is_sparse(file, size)? {
        Ok(of_block_list(&block_list(file, size, |block| Ok(blake3::hash(block).into()))?))
    } else {
        of_plain_file(file, size)
    }
}

/// The BLAKE3 hash even of a sparse file. Tools, and journals before format 3, know no other.
pub fn of_plain_file(file: &File, size: u64) -> io::Result<Hash> {
    Ok(blake3::Hasher::new().update_reader(ReadFrom::new(file, 0).take(size))?.finalize().into())
}

pub fn of_block_list(list: &[u8]) -> Hash {
    blake3::derive_key("toolcrib journal 3: the block list of a sparse file", list)
}

pub fn is_sparse(file: &File, size: u64) -> io::Result<bool> {
    if size < MIN_SPARSE_ZEROS {
        return Ok(false);
    }

    let mut zeros = size;
    let mut block = Vec::new();
    for offset in blocks_with_data(file, size) {
        // The first bytes of most blocks settle it.
        let length = BLOCK_BYTES.min(size - offset);
        if !is_zero(read_block(file, offset, length.min(64), &mut block)?)
            || !is_zero(read_block(file, offset, length, &mut block)?)
        {
            zeros -= length;
        }
    }
    Ok(zeros >= MIN_SPARSE_ZEROS)
}

/// Makes a sparse file's block list. `hash_block` is called for each block that is not all zeros.
pub fn block_list(
    file: &File,
    size: u64,
    mut hash_block: impl FnMut(&[u8]) -> io::Result<Hash>,
) -> io::Result<Vec<u8>> {
    let mut list = size.to_le_bytes().to_vec();
    for_each_block(file, size, |offset, block| {
        list.extend(offset.to_le_bytes());
        list.extend(hash_block(block)?);
        Ok(())
    })?;
    Ok(list)
}

/// The size in a block list, and each block's offset and hash.
pub fn read_block_list(list: &[u8]) -> Option<(u64, Vec<(u64, Hash)>)> {
    let (size, entries) = list.split_first_chunk()?;
    let entry = |entry: &[u8; 40]| Some((u64::from_le_bytes(*entry.first_chunk()?), *entry.last_chunk()?));
    Some((u64::from_le_bytes(*size), entries.as_chunks().0.iter().map(entry).collect::<Option<_>>()?))
}

/// Calls `visit` with the offset and the bytes of each block that is not all zeros.
pub fn for_each_block(file: &File, size: u64, mut visit: impl FnMut(u64, &[u8]) -> io::Result<()>) -> io::Result<()> {
    let mut buffer = Vec::new();
    for offset in blocks_with_data(file, size) {
        let block = read_block(file, offset, BLOCK_BYTES.min(size - offset), &mut buffer)?;
        if !is_zero(block) {
            visit(offset, block)?;
        }
    }
    Ok(())
}

/// Writes into a new file, and leaves a hole for each page that is all zeros. The caller sets the file's size.
pub fn write_with_holes(file: &File, offset: u64, bytes: &[u8]) -> io::Result<()> {
    let write = |from: usize, to: usize| file.write_all_at(&bytes[from..to], offset + from as u64);
    let mut unwritten_from = 0;
    let mut at = 0;
    while at < bytes.len() {
        let page_end = bytes.len().min(at + (PAGE_BYTES - (offset + at as u64) % PAGE_BYTES) as usize);
        if is_zero(&bytes[at..page_end]) {
            write(unwritten_from, at)?;
            unwritten_from = page_end;
        }
        at = page_end;
    }
    write(unwritten_from, bytes.len())
}

/// The offsets of the blocks that are not wholly in a hole.
fn blocks_with_data(file: &File, size: u64) -> impl Iterator<Item = u64> {
    let mut next = 0;
    // Asking for the holes of a file of one block would cost more than reading it.
    let mut data_end = if size <= BLOCK_BYTES { size } else { 0 };
    std::iter::from_fn(move || {
        if next >= size {
            return None;
        }
        if next >= data_end {
            let data = sys::next_data(file, next..size)?;
            next = data.start / BLOCK_BYTES * BLOCK_BYTES;
            data_end = data.end;
        }
        next += BLOCK_BYTES;
        Some(next - BLOCK_BYTES)
    })
}

fn read_block<'a>(file: &File, offset: u64, length: u64, buffer: &'a mut Vec<u8>) -> io::Result<&'a [u8]> {
    buffer.clear();
    buffer.reserve(length as usize);
    ReadFrom::new(file, offset).take(length).read_to_end(buffer)?;
    Ok(buffer)
}

fn is_zero(bytes: &[u8]) -> bool {
    static ZEROS: [u8; PAGE_BYTES as usize] = [0; PAGE_BYTES as usize];
    bytes.chunks(ZEROS.len()).all(|page| page == &ZEROS[..page.len()])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn equal_bytes_have_one_hash_wherever_their_holes_are() {
        let size = MIN_SPARSE_ZEROS + 3 * BLOCK_BYTES + 7;
        let mut bytes = vec![0; size as usize];
        bytes[70_000..70_004].copy_from_slice(b"data");
        let [dense, holed] = [(); 2].map(|()| tempfile::tempfile().unwrap());
        dense.write_all_at(&bytes, 0).unwrap();
        write_with_holes(&holed, 0, &bytes).unwrap();
        holed.set_len(size).unwrap();

        assert!(sys::stat_open(&holed).unwrap().allocated_bytes() < BLOCK_BYTES);
        assert!(is_sparse(&dense, size).unwrap());
        assert_eq!(of_file(&dense, size).unwrap(), of_file(&holed, size).unwrap());
        assert_eq!(blake3::hash(&bytes), of_plain_file(&holed, size).unwrap());

        holed.write_all_at(b"!", size - 1).unwrap();
        assert_ne!(of_file(&dense, size).unwrap(), of_file(&holed, size).unwrap());
    }
}
