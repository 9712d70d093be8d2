//! The content-addressed store: compressed chunks in one pack, and an index that says where each is.
//!
//! An object exists once the index names it, and the index is written only after the pack is on disk. Everything here
//! is used under the root's lock.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::{MappedMutexGuard, Mutex, MutexGuard};

use super::record::version_line;
use crate::state::state_error;

pub type Hash = [u8; 32];

/// A file up to this size is one object. A larger one is cut by its content, so that a small edit stores little.
pub const MAX_CHUNK_BYTES: usize = 256 << 10;
/// The pack may grow to twice its size after the last collection, and this much more, before the next one.
const SLACK_BYTES: u64 = 1 << 20;
/// A hash, an offset, a length, and whether the object is a list of chunks.
const ENTRY_BYTES: usize = 45;

#[derive(Clone, Copy)]
struct Place {
    offset: u64,
    length: u32,
    is_list: bool,
}

pub struct Objects {
    directory: PathBuf,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    pack: Option<Pack>,
    /// `pack` has been compared with the disk since the root's lock was taken.
    is_current: bool,
}

struct Pack {
    /// The index starts with this, which names the pack that it describes.
    head: String,
    file: Arc<File>,
    end: u64,
    index_bytes: u64,
    places: HashMap<Hash, Place>,
    unindexed: Vec<u8>,
}

pub fn damaged() -> io::Error {
    io::Error::other("the journal's copy of it is damaged or missing")
}

pub fn parse_hash(hex: &str) -> Option<Hash> {
    blake3::Hash::from_hex(hex).ok().map(Into::into)
}

fn writable(path: &Path) -> io::Result<File> {
    File::options().read(true).write(true).create(true).truncate(false).open(path)
}

impl Pack {
    fn create(directory: &Path) -> io::Result<Self> {
        fs::create_dir_all(directory)?;
        Self::open(directory, format!("{}pack-{:016x}\n", version_line(), fastrand::u64(..)))
    }

    fn open(directory: &Path, head: String) -> io::Result<Self> {
        let file = Arc::new(writable(&directory.join(Self::name_in(&head).ok_or_else(damaged)?))?);
        Ok(Self { head, file, end: 0, index_bytes: 0, places: HashMap::new(), unindexed: Vec::new() })
    }

    fn name_in(head: &str) -> Option<&str> {
        let name = head.strip_prefix(&version_line())?.strip_suffix('\n')?;
        u64::from_str_radix(name.strip_prefix("pack-")?, 16).is_ok().then_some(name)
    }

    fn head_on_disk(directory: &Path) -> Option<(File, String)> {
        let (index, mut head) = (File::open(directory.join("index")).ok()?, vec![0; version_line().len() + 22]);
        index.read_exact_at(&mut head, 0).ok()?;
        String::from_utf8(head).ok().filter(|head| Self::name_in(head).is_some()).map(|head| (index, head))
    }

    /// `known`, with what other processes have added since.
    fn load(directory: &Path, known: Option<Self>) -> io::Result<Self> {
        let Some((index, head)) = Self::head_on_disk(directory) else {
            // A baseline is of no use without its files.
            let _ = fs::remove_file(directory.with_file_name("baseline"));
            return Self::create(directory);
        };
        let length = index.metadata()?.len();
        let known = known.filter(|pack| pack.head == head && pack.unindexed.is_empty() && pack.index_bytes <= length);
        let mut pack = known.map_or_else(|| Self::open(directory, head), Ok)?;
        let start = pack.index_bytes.max(pack.head.len() as u64);
        let mut added = vec![0; (length - start) as usize / ENTRY_BYTES * ENTRY_BYTES];
        index.read_exact_at(&mut added, start)?;
        (pack.index_bytes, pack.end) = (start + added.len() as u64, pack.file.metadata()?.len());
        let whole = |(_, place): &(Hash, Place)| {
            place.length > 0 && place.offset.saturating_add(place.length.into()) <= pack.end
        };
        pack.places.extend(added.chunks_exact(ENTRY_BYTES).filter_map(read_entry).filter(whole));
        Ok(pack)
    }

    fn append(&mut self, hash: Hash, bytes: &[u8], is_list: bool) -> io::Result<()> {
        let place = Place { offset: self.end, length: bytes.len().try_into().map_err(io::Error::other)?, is_list };
        self.file.write_all_at(bytes, self.end)?;
        self.end += bytes.len() as u64;
        self.places.insert(hash, place);
        self.unindexed
            .extend([&hash[..], &place.offset.to_le_bytes(), &place.length.to_le_bytes(), &[is_list.into()]].concat());
        Ok(())
    }

    fn read(&self, place: Place) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; place.length as usize];
        self.file.read_exact_at(&mut bytes, place.offset).map(|()| bytes)
    }

    /// The objects that hold the bytes of a file, in order.
    fn chunks(&self, hash: &Hash) -> io::Result<Vec<Hash>> {
        match *self.places.get(hash).ok_or_else(damaged)? {
            place if place.is_list => Ok(self.read(place)?.as_chunks().0.to_vec()),
            _ => Ok(vec![*hash]),
        }
    }

    fn stored_bytes<'a>(&self, hashes: impl Iterator<Item = &'a Hash>) -> u64 {
        hashes.filter_map(|hash| self.places.get(hash)).map(|place| u64::from(place.length)).sum()
    }

    fn sync(&mut self, directory: &Path) -> io::Result<()> {
        let index = directory.join("index");
        if self.index_bytes > 0 && !self.unindexed.is_empty() {
            self.file.sync_data()?;
            let index = writable(&index)?;
            index.write_all_at(&self.unindexed, self.index_bytes).and_then(|()| index.sync_data())?;
        } else if self.index_bytes == 0 {
            // The rename is the moment at which this pack takes the place of any other.
            self.file.sync_data()?;
            let mut new = File::create(index.with_extension("new"))?;
            new.write_all(&[self.head.as_bytes(), &self.unindexed].concat()).and_then(|()| new.sync_data())?;
            fs::rename(index.with_extension("new"), index)?;
            File::open(directory)?.sync_all()?;
            self.index_bytes = self.head.len() as u64;
        }
        self.index_bytes += std::mem::take(&mut self.unindexed).len() as u64;
        Ok(())
    }

    fn remove_others(&self, directory: &Path) {
        let is_other = |name: &str| name.starts_with("pack-") && Some(name) != Self::name_in(&self.head);
        for entry in fs::read_dir(directory).into_iter().flatten().flatten() {
            if entry.file_name().to_str().is_some_and(is_other) {
                let _ = fs::remove_file(entry.path());
            }
        }
    }
}

fn read_entry(entry: &[u8]) -> Option<(Hash, Place)> {
    let (hash, rest) = entry.split_first_chunk()?;
    let (offset, rest) = rest.split_first_chunk()?;
    let (length, rest) = rest.split_first_chunk()?;
    Some((
        *hash,
        Place { offset: u64::from_le_bytes(*offset), length: u32::from_le_bytes(*length), is_list: rest == [1] },
    ))
}

impl Objects {
    pub fn new(journal: &Path) -> Self {
        Self { directory: journal.join("objects"), state: Mutex::default() }
    }

    /// Call this on taking the root's lock, since another process may have written.
    pub fn distrust(&self) {
        self.state.lock().is_current = false;
    }

    pub fn exist(&self) -> bool {
        Pack::head_on_disk(&self.directory).is_some()
    }

    /// Wrapped whole, so that the code that is copying a workspace file does not blame that file.
    fn failed(&self, error: io::Error) -> io::Error {
        io::Error::other(state_error(&self.directory, &error))
    }

    fn pack(&self) -> io::Result<MappedMutexGuard<'_, Pack>> {
        let mut state = self.state.lock();
        if !state.is_current {
            state.pack = Some(Pack::load(&self.directory, state.pack.take()).map_err(|error| self.failed(error))?);
            state.is_current = true;
        }
        MutexGuard::try_map(state, |state| state.pack.as_mut()).map_err(|_| damaged())
    }

    pub fn holds(&self, hash: &Hash) -> bool {
        self.pack().is_ok_and(|pack| pack.places.contains_key(hash))
    }

    /// Returns the pack's size.
    pub fn open(&self) -> io::Result<u64> {
        Ok(self.pack()?.end)
    }

    /// The pack's size, if it has been opened under this lock.
    pub fn bytes(&self) -> Option<u64> {
        let state = self.state.lock();
        state.pack.as_ref().filter(|_| state.is_current).map(|pack| pack.end)
    }

    /// Stores all that `source` gives, and returns its hash and size. It is safe from a crash after [`Objects::sync`].
    pub fn put(&self, mut source: impl Read, expected_size: u64) -> io::Result<(Hash, u64)> {
        let mut start = Vec::with_capacity(expected_size.min(MAX_CHUNK_BYTES as u64) as usize + 1);
        source.by_ref().take(MAX_CHUNK_BYTES as u64 + 1).read_to_end(&mut start)?;
        if start.len() <= MAX_CHUNK_BYTES {
            return Ok((self.put_chunk(&start)?, start.len() as u64));
        }
        let (mut whole, mut list) = (blake3::Hasher::new(), Vec::new());
        for chunk in fastcdc::v2020::StreamCDC::new(start.chain(source), 32 << 10, 64 << 10, MAX_CHUNK_BYTES) {
            let bytes = chunk?.data;
            whole.update(&bytes);
            list.extend(self.put_chunk(&bytes)?);
        }
        self.put_new(whole.finalize().into(), &list, true)?;
        Ok((whole.finalize().into(), whole.count()))
    }

    fn put_chunk(&self, bytes: &[u8]) -> io::Result<Hash> {
        thread_local!(static COMPRESSOR: RefCell<Option<zstd::bulk::Compressor<'static>>> = const { RefCell::new(None) });
        let hash = blake3::hash(bytes).into();
        if !self.pack()?.places.contains_key(&hash) {
            let packed = COMPRESSOR.with_borrow_mut(|compressor| match compressor {
                Some(compressor) => compressor.compress(bytes),
                None => compressor.insert(zstd::bulk::Compressor::new(1)?).compress(bytes),
            })?;
            self.put_new(hash, &packed, false)?;
        }
        Ok(hash)
    }

    fn put_new(&self, hash: Hash, bytes: &[u8], is_list: bool) -> io::Result<()> {
        let mut pack = self.pack()?;
        if pack.places.contains_key(&hash) {
            Ok(())
        } else {
            pack.append(hash, bytes, is_list).map_err(|error| self.failed(error))
        }
    }

    /// Writes a file's bytes to `output`, and fails if they turn out not to have that hash.
    pub fn copy(&self, hash: &Hash, output: &mut dyn Write) -> io::Result<()> {
        let (chunks, mut whole) = (self.pack()?.chunks(hash)?, blake3::Hasher::new());
        for chunk in chunks {
            let packed = self.pack().and_then(|pack| pack.read(*pack.places.get(&chunk).ok_or_else(damaged)?))?;
            let bytes = zstd::bulk::decompress(&packed, MAX_CHUNK_BYTES).map_err(|_| damaged())?;
            whole.update(&bytes);
            output.write_all(&bytes)?;
        }
        if whole.finalize() == *hash { Ok(()) } else { Err(damaged()) }
    }

    /// The room that the file `old` takes and `new` does not share.
    pub fn displaced(&self, old: &Hash, new: Option<&Hash>) -> u64 {
        let Ok(pack) = self.pack() else { return 0 };
        let parts =
            |hash: &Hash| pack.chunks(hash).unwrap_or_default().into_iter().chain([*hash]).collect::<HashSet<_>>();
        pack.stored_bytes(parts(old).difference(&new.map(parts).unwrap_or_default()))
    }

    /// Makes what has been stored safe. With `create`, the store exists afterwards even if it is empty.
    pub fn sync(&self, create: bool) -> io::Result<()> {
        match create || self.bytes().is_some() {
            true => self.pack()?.sync(&self.directory).map_err(|error| self.failed(error)),
            false => Ok(()),
        }
    }

    /// Gives back the room of what was stored and never synced, as when the disk filled up.
    pub fn abandon(&self) {
        let mut state = self.state.lock();
        if let Some(pack) = state.pack.take_if(|pack| !pack.unindexed.is_empty()).filter(|_| state.is_current) {
            let first = pack.unindexed.get(..ENTRY_BYTES).and_then(read_entry);
            let _ = first.map(|(_, place)| pack.file.set_len(place.offset));
        }
        state.is_current = false;
    }

    pub fn is_worth_collecting(&self) -> bool {
        let last =
            || fs::read_to_string(self.directory.join("collected")).ok().and_then(|text| text.parse::<u64>().ok());
        self.bytes()
            .is_some_and(|bytes| bytes > SLACK_BYTES && bytes - SLACK_BYTES > last().unwrap_or(0).saturating_mul(2))
    }

    /// Drops all but `files`, by copying those to a new pack, unless that would free little.
    pub fn collect(&self, files: HashSet<Hash>) -> io::Result<()> {
        let mut pack = self.pack()?;
        pack.remove_others(&self.directory);
        let mut live = HashSet::new();
        for file in files.into_iter().filter(|file| pack.places.contains_key(file)) {
            live.extend(pack.chunks(&file)?.into_iter().chain([file]));
        }
        let live_bytes = pack.stored_bytes(live.iter());
        if live_bytes < pack.end / 4 * 3 {
            let mut kept: Vec<_> = live.into_iter().filter_map(|hash| Some((hash, *pack.places.get(&hash)?))).collect();
            kept.sort_by_key(|(_, place)| place.offset);
            let mut new = Pack::create(&self.directory)?;
            let copied =
                kept.into_iter().try_for_each(|(hash, place)| new.append(hash, &pack.read(place)?, place.is_list));
            if let Err(error) = copied {
                pack.remove_others(&self.directory);
                return Err(error);
            }
            new.sync(&self.directory)?;
            *pack = new;
            pack.remove_others(&self.directory);
        }
        fs::write(self.directory.join("collected"), live_bytes.to_string())
    }
}
