//! One file that holds many objects, and the index that says where each is.
//!
//! Both are only appended to. An object exists once the index names it, and the index is written only after the pack
//! is on disk, so a crash leaves at most some unused bytes at the pack's end.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use super::format::{VERSION, split_version, version_line};
use super::hash::Hash;

/// A hash (32 bytes), an offset (8), a length (4) and an [`Encoding`] (1).
const INDEX_ENTRY_BYTES: usize = 45;
/// `pack-`, 16 hex digits and a line break.
const NAME_LINE_BYTES: usize = 22;

/// What an object's bytes in the pack stand for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Encoding {
    /// The content, compressed.
    Chunk = 0,
    /// The hashes of the chunks that make the content, in order.
    ChunkList = 1,
    /// A sparse file's block list.
    BlockList = 2,
}

#[derive(Clone, Copy)]
pub struct Location {
    pub offset: u64,
    pub length: u32,
    pub encoding: Encoding,
}

pub struct Pack {
    directory: PathBuf,
    /// The index's first two lines: its version, and the name of the pack that it describes.
    index_head: Vec<u8>,
    file: File,
    pub size: u64,
    /// How much of the index has been read or written. It is 0 for a pack that has no index yet.
    index_size: u64,
    locations: HashMap<Hash, Location>,
    /// The index entries of the objects that were appended since the last sync.
    unsynced_entries: Vec<u8>,
}

impl Pack {
    /// Starts a new pack. It takes the place of any other at its first [`Pack::sync`].
    pub fn create(directory: &Path) -> io::Result<Self> {
        fs::create_dir_all(directory)?;
        Self::open(directory, format!("{}pack-{:016x}\n", version_line(), fastrand::u64(..)).into_bytes())
    }

    pub fn exists(directory: &Path) -> bool {
        open_index(directory).is_some()
    }

    /// The pack on disk, if there is one. Of a pack that is `known`, only what other processes have added is read.
    pub fn load(directory: &Path, known: Option<Self>) -> io::Result<Option<Self>> {
        let Some((index, head)) = open_index(directory) else { return Ok(None) };
        let index_size = index.metadata()?.len();
        let is_usable =
            |pack: &Self| pack.index_head == head && pack.unsynced_entries.is_empty() && pack.index_size <= index_size;
        let mut pack = match known.filter(is_usable) {
            Some(pack) => pack,
            None => Self::open(directory, head)?,
        };

        let start = pack.index_size.max(pack.index_head.len() as u64);
        let mut added = vec![0; (index_size - start) as usize / INDEX_ENTRY_BYTES * INDEX_ENTRY_BYTES];
        index.read_exact_at(&mut added, start)?;
        pack.index_size = start + added.len() as u64;
        pack.size = pack.file.metadata()?.len();

        for (hash, location) in added.chunks_exact(INDEX_ENTRY_BYTES).filter_map(read_entry) {
            if location.length > 0 && location.offset.saturating_add(location.length.into()) <= pack.size {
                pack.locations.insert(hash, location);
            }
        }
        Ok(Some(pack))
    }

    fn open(directory: &Path, index_head: Vec<u8>) -> io::Result<Self> {
        let name = pack_name(&index_head).ok_or(io::ErrorKind::InvalidData)?;
        Ok(Self {
            directory: directory.to_owned(),
            file: open_writable(&directory.join(name))?,
            index_head,
            size: 0,
            index_size: 0,
            locations: HashMap::new(),
            unsynced_entries: Vec::new(),
        })
    }

    pub fn find(&self, hash: &Hash) -> Option<Location> {
        self.locations.get(hash).copied()
    }

    pub fn read(&self, location: Location) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; location.length as usize];
        self.file.read_exact_at(&mut bytes, location.offset)?;
        Ok(bytes)
    }

    /// Adds an object, unless it is there already.
    pub fn append(&mut self, hash: Hash, bytes: &[u8], encoding: Encoding) -> io::Result<()> {
        if self.locations.contains_key(&hash) {
            return Ok(());
        }
        let location =
            Location { offset: self.size, length: bytes.len().try_into().map_err(io::Error::other)?, encoding };
        self.file.write_all_at(bytes, self.size)?;
        self.size += bytes.len() as u64;

        self.locations.insert(hash, location);
        self.unsynced_entries.extend(hash);
        self.unsynced_entries.extend(location.offset.to_le_bytes());
        self.unsynced_entries.extend(location.length.to_le_bytes());
        self.unsynced_entries.push(encoding as u8);
        Ok(())
    }

    pub fn sync(&mut self) -> io::Result<()> {
        let index_path = self.directory.join("index");
        if self.index_size == 0 {
            self.file.sync_data()?;
            let mut new = File::create(index_path.with_extension("new"))?;
            new.write_all(&[&self.index_head[..], &self.unsynced_entries].concat())?;
            new.sync_data()?;

            // The rename is the moment at which this pack takes the place of any other.
            fs::rename(index_path.with_extension("new"), index_path)?;
            File::open(&self.directory)?.sync_all()?;
            self.index_size = self.index_head.len() as u64;
        } else if !self.unsynced_entries.is_empty() {
            self.file.sync_data()?;
            let index = open_writable(&index_path)?;
            index.write_all_at(&self.unsynced_entries, self.index_size)?;
            index.sync_data()?;
        }
        self.index_size += std::mem::take(&mut self.unsynced_entries).len() as u64;
        Ok(())
    }

    /// Forgets what was appended since the last sync, and gives its room back.
    pub fn discard_unsynced(&mut self) {
        for (hash, location) in
            std::mem::take(&mut self.unsynced_entries).chunks(INDEX_ENTRY_BYTES).filter_map(read_entry)
        {
            self.locations.remove(&hash);
            self.size = self.size.min(location.offset);
        }
        if self.file.metadata().is_ok_and(|file| file.len() > self.size) {
            let _ = self.file.set_len(self.size);
        }
    }

    /// Removes every other pack: the one that this has replaced, or one that a crash left half written.
    pub fn remove_others(&self) {
        for entry in fs::read_dir(&self.directory).into_iter().flatten().flatten() {
            let name = entry.file_name();
            if name.to_str().is_some_and(|name| name.starts_with("pack-") && Some(name) != pack_name(&self.index_head))
            {
                let _ = fs::remove_file(entry.path());
            }
        }
    }
}

fn open_writable(path: &Path) -> io::Result<File> {
    File::options().read(true).write(true).create(true).truncate(false).open(path)
}

/// The index and its first two lines, if those are whole.
fn open_index(directory: &Path) -> Option<(File, Vec<u8>)> {
    let index = File::open(directory.join("index")).ok()?;
    let mut head = vec![0; version_line().len() + NAME_LINE_BYTES];
    index.read_exact_at(&mut head, 0).ok()?;
    pack_name(&head)?;
    Some((index, head))
}

fn pack_name(index_head: &[u8]) -> Option<&str> {
    let (_, line) = split_version(index_head).filter(|(version, _)| *version <= VERSION)?;
    let name = str::from_utf8(line).ok()?.strip_suffix('\n')?;
    u64::from_str_radix(name.strip_prefix("pack-")?, 16).is_ok().then_some(name)
}

fn read_entry(entry: &[u8]) -> Option<(Hash, Location)> {
    let (hash, rest) = entry.split_first_chunk()?;
    let (offset, rest) = rest.split_first_chunk()?;
    let (length, rest) = rest.split_first_chunk()?;
    let encoding = match rest {
        [1] => Encoding::ChunkList,
        [2] => Encoding::BlockList,
        _ => Encoding::Chunk,
    };
    Some((*hash, Location { offset: u64::from_le_bytes(*offset), length: u32::from_le_bytes(*length), encoding }))
}
