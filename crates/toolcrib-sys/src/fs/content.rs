//! The bytes of open files.

use std::fs::File;
use std::io;

/// Reads from `offset` into the spare capacity of `buffer` with one system call, and returns how much it read.
pub fn read_into_spare(file: &File, buffer: &mut Vec<u8>, offset: u64) -> io::Result<usize> {
    Ok(rustix::io::pread(file, rustix::buffer::spare_capacity(buffer), offset)?)
}
