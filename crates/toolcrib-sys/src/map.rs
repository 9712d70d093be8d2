//! Files that are mapped into memory.

use std::fs::File;
use std::io;
use std::ops::{Deref, DerefMut};

use memmap2::{Mmap, MmapMut};

/// The bytes of a file that nobody writes again.
///
/// Map only a private file that is replaced by a rename. Reading where a mapped file was cut short ends the process, so
/// ask [`MappedFile::is_whole`] before each stretch of use.
pub struct MappedFile {
    map: Mmap,
    file: File,
}

impl MappedFile {
    pub fn new(file: File) -> io::Result<Self> {
        // SAFETY: callers map only files that are never written again, as the type's documentation demands.
        let map = unsafe { Mmap::map(&file) }?;
        Ok(Self { map, file })
    }

    pub fn file(&self) -> &File {
        &self.file
    }

    /// Whether the file is still as long as the mapping.
    pub fn is_whole(&self) -> bool {
        self.file.metadata().is_ok_and(|now| now.len() == self.map.len() as u64)
    }
}

impl Deref for MappedFile {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        &self.map
    }
}

/// A mapping whose changes reach the file with no system call. Tests use it to write as a database would.
pub struct WritableMap(MmapMut);

impl WritableMap {
    /// Nothing else may write to `file` or change its length while the mapping lasts.
    pub fn new(file: &File) -> io::Result<Self> {
        // SAFETY: the caller is the file's only writer, as this function's documentation demands.
        unsafe { MmapMut::map_mut(file) }.map(Self)
    }
}

impl Deref for WritableMap {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.0
    }
}

impl DerefMut for WritableMap {
    fn deref_mut(&mut self) -> &mut [u8] {
        &mut self.0
    }
}
