//! Files' bytes, by their hash.
//!
//! Most are in the [pack](super::pack), compressed. A file over 256 KiB is cut into chunks by its content, so a small
//! edit to it stores little. A file that can be had without copying it, by a clone or a hard link, is kept whole in the
//! `whole` directory in place of that.

use std::cell::RefCell;
use std::collections::HashSet;
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, Read};
use std::os::fd::{AsFd, OwnedFd};
use std::path::{Path, PathBuf};

use parking_lot::{MappedMutexGuard, Mutex, MutexGuard};
use toolcrib_sys::fs as sys;

use super::hash::{self, Hash};
use super::pack::{Encoding, Pack};
use super::snapshot::Snapshots;
use crate::read::transcode::ReadFrom;
use crate::state::state_error;

/// A file up to this size is one chunk.
pub const MAX_CHUNK_BYTES: usize = 256 << 10;
/// Below this size, a file of its own in the store would cost more than a copy in the pack.
const MIN_WHOLE_BYTES: u64 = 4 << 20;
/// The store may grow to twice its size after the last collection, and this much more, before the next one.
const SLACK_BYTES: u64 = 1 << 20;

pub struct Objects {
    directory: PathBuf,
    cache: Mutex<Cache>,
}

#[derive(Default)]
struct Cache {
    pack: Option<Pack>,
    /// `pack` has been compared with the disk since the workspace's lock was taken.
    is_current: bool,
}

pub fn damaged() -> io::Error {
    io::Error::other("the journal's copy of it is damaged or missing")
}

impl Objects {
    pub fn new(journal: &Path) -> Self {
        Self { directory: journal.join("objects"), cache: Mutex::default() }
    }

    /// Call this on taking the workspace's lock, since another process may have written.
    pub fn invalidate(&self) {
        self.cache.lock().is_current = false;
    }

    pub fn exist(&self) -> bool {
        Pack::exists(&self.directory)
    }

    pub fn contains(&self, hash: &Hash) -> bool {
        self.pack().is_ok_and(|pack| pack.find(hash).is_some()) || self.whole_path(hash).exists()
    }

    /// Wraps a failure of the store, so that the code that is copying a workspace file does not blame that file.
    fn failed(&self, error: io::Error) -> io::Error {
        io::Error::new(error.kind(), state_error(&self.directory, &error))
    }

    fn pack(&self) -> io::Result<MappedMutexGuard<'_, Pack>> {
        let mut cache = self.cache.lock();
        if !cache.is_current {
            let start_afresh = || {
                // A snapshot is of no use without its files.
                Snapshots::new(self.directory.parent().unwrap_or(&self.directory)).remove_all();
                Pack::create(&self.directory)
            };
            let pack =
                Pack::load(&self.directory, cache.pack.take()).and_then(|pack| pack.map_or_else(start_afresh, Ok));
            cache.pack = Some(pack.map_err(|error| self.failed(error))?);
            cache.is_current = true;
        }
        MutexGuard::try_map(cache, |cache| cache.pack.as_mut()).map_err(|_| damaged())
    }

    fn whole_path(&self, hash: &Hash) -> PathBuf {
        self.directory.join("whole").join(hash::to_hex(*hash))
    }

    fn whole_directory(&self) -> io::Result<OwnedFd> {
        fs::create_dir_all(self.directory.join("whole"))?;
        sys::open_directory_by_path(&self.directory.join("whole"))
    }

    /// Stores the first `size` bytes of a file that may change later. They are safe from a crash after [`Objects::sync`].
    pub fn put_file(&self, file: &File, size: u64) -> io::Result<Stored> {
        if size >= MIN_WHOLE_BYTES
            && let Ok(stored) = self.put_whole(|directory, name| sys::clone_file(file, directory, name))
        {
            return Ok(stored);
        }
        if !hash::is_sparse(file, size)? {
            return self.put(ReadFrom::new(file, 0).take(size), size);
        }

        let mut added_bytes = 0;
        let list = hash::block_list(file, size, |block| self.put_chunk(block, &mut added_bytes))?;
        let hash = hash::of_block_list(&list);
        self.pack()?.append(hash, &list, Encoding::BlockList).map_err(|error| self.failed(error))?;
        Ok(Stored { hash, size, added_bytes })
    }

    /// Stores a file that nobody will write to again. A large one gets a second name here, which needs no room, and so
    /// does any other if there is no room for a copy.
    pub fn put_finished_file(&self, parent: impl AsFd, name: &OsStr, file: &File, size: u64) -> io::Result<Stored> {
        let link = || self.put_whole(|directory, new_name| sys::create_hard_link(&parent, name, directory, new_name));
        // A server goes on writing to its log after that has been deleted.
        let has_no_writer = || {
            let identity = sys::stat_open(file).map(|stat| (stat.device(), stat.inode()));
            identity.is_ok_and(|identity| toolcrib_sys::process::writers_of(&HashSet::from([identity])).is_empty())
        };

        if ((size >= MIN_WHOLE_BYTES && has_no_writer()) || !self.has_room_for(size))
            && let Ok(stored) = link()
        {
            return Ok(stored);
        }
        self.put_file(file, size)
    }

    /// Whether the disk can take this many more bytes, and still have room for the record that names them.
    pub fn has_room_for(&self, bytes: u64) -> bool {
        let journal = self.directory.parent().unwrap_or(&self.directory);
        sys::free_bytes(journal).ok().is_none_or(|free| free >= bytes.saturating_add(SLACK_BYTES))
    }

    /// Has `make` put a file in the `whole` directory, and names it by its hash.
    fn put_whole(&self, make: impl FnOnce(&OwnedFd, &OsStr) -> io::Result<()>) -> io::Result<Stored> {
        // A store without a pack counts as new, and is emptied.
        self.pack().map(drop)?;
        let directory = self.whole_directory()?;
        let draft = format!("draft-{:016x}", fastrand::u64(..));
        make(&directory, draft.as_ref())?;

        let stored = sys::open_file(&directory, draft.as_ref()).and_then(|(file, stat)| {
            let hash = hash::of_file(&file, stat.size())?;
            if self.contains(&hash) {
                return Ok(Stored { hash, size: stat.size(), added_bytes: 0 });
            }
            sys::rename(&directory, draft.as_ref(), &directory, hash::to_hex(hash).as_ref())?;
            Ok(Stored { hash, size: stat.size(), added_bytes: stat.allocated_bytes() })
        });
        let _ = sys::remove_file(&directory, draft.as_ref());
        stored
    }

    /// Stores all that `source` gives.
    pub fn put(&self, mut source: impl Read, expected_size: u64) -> io::Result<Stored> {
        let mut added_bytes = 0;
        let mut start = Vec::with_capacity(expected_size.min(MAX_CHUNK_BYTES as u64) as usize + 1);
        source.by_ref().take(MAX_CHUNK_BYTES as u64 + 1).read_to_end(&mut start)?;
        if start.len() <= MAX_CHUNK_BYTES {
            let hash = self.put_chunk(&start, &mut added_bytes)?;
            return Ok(Stored { hash, size: start.len() as u64, added_bytes });
        }

        let mut whole = blake3::Hasher::new();
        let mut list = Vec::new();
        for chunk in fastcdc::v2020::StreamCDC::new(start.chain(source), 32 << 10, 64 << 10, MAX_CHUNK_BYTES) {
            let bytes = chunk?.data;
            whole.update(&bytes);
            list.extend(self.put_chunk(&bytes, &mut added_bytes)?);
        }
        let hash = whole.finalize().into();
        self.pack()?.append(hash, &list, Encoding::ChunkList).map_err(|error| self.failed(error))?;
        Ok(Stored { hash, size: whole.count(), added_bytes })
    }

    fn put_chunk(&self, bytes: &[u8], added_bytes: &mut u64) -> io::Result<Hash> {
        thread_local!(static COMPRESSOR: RefCell<Option<zstd::bulk::Compressor<'static>>> = const { RefCell::new(None) });

        let hash = blake3::hash(bytes).into();
        if self.pack()?.find(&hash).is_some() {
            return Ok(hash);
        }
        let compressed = COMPRESSOR.with_borrow_mut(|compressor| match compressor {
            Some(compressor) => compressor.compress(bytes),
            None => compressor.insert(zstd::bulk::Compressor::new(1)?).compress(bytes),
        })?;
        self.pack()?.append(hash, &compressed, Encoding::Chunk).map_err(|error| self.failed(error))?;
        *added_bytes += compressed.len() as u64;
        Ok(hash)
    }

    /// Gives a file's bytes to `write`, piece by piece with their offsets, and returns its size. Stretches of zeros may be
    /// left out. It fails if the bytes turn out not to have that hash.
    pub fn read(&self, hash: &Hash, mut write: impl FnMut(u64, &[u8]) -> io::Result<()>) -> io::Result<u64> {
        let Some(location) = self.pack()?.find(hash) else {
            let file = File::open(self.whole_path(hash)).map_err(|_| damaged())?;
            let size = file.metadata()?.len();
            if hash::of_file(&file, size)? != *hash {
                return Err(damaged());
            }
            return hash::for_each_block(&file, size, write).map(|()| size);
        };

        if location.encoding == Encoding::BlockList {
            let list = self.pack()?.read(location)?;
            let (size, blocks) =
                hash::read_block_list(&list).filter(|_| hash::of_block_list(&list) == *hash).ok_or_else(damaged)?;
            for (offset, block) in blocks {
                let bytes = self.read_chunk(&block)?;
                if blake3::hash(&bytes) != block {
                    return Err(damaged());
                }
                write(offset, &bytes)?;
            }
            return Ok(size);
        }

        let chunks =
            if location.encoding == Encoding::Chunk { vec![*hash] } else { listed_chunks(&*self.pack()?, hash)? };
        let mut whole = blake3::Hasher::new();
        for chunk in chunks {
            let bytes = self.read_chunk(&chunk)?;
            write(whole.count(), &bytes)?;
            whole.update(&bytes);
        }
        if whole.finalize() == *hash { Ok(whole.count()) } else { Err(damaged()) }
    }

    fn read_chunk(&self, hash: &Hash) -> io::Result<Vec<u8>> {
        let compressed = self.pack().and_then(|pack| pack.read(pack.find(hash).ok_or_else(damaged)?))?;
        zstd::bulk::decompress(&compressed, MAX_CHUNK_BYTES).map_err(|_| damaged())
    }

    /// The room that `files` take, apart from what they share with `others`.
    pub fn room_of(&self, files: impl IntoIterator<Item = Hash>, others: impl IntoIterator<Item = Hash>) -> u64 {
        let Ok(pack) = self.pack() else { return 0 };
        let shared = with_their_chunks(&pack, others);
        let room = |hash: &Hash| match pack.find(hash) {
            Some(location) => location.length.into(),
            None => sys::stat_path(&self.whole_path(hash)).map_or(0, |stat| stat.allocated_bytes()),
        };
        with_their_chunks(&pack, files).difference(&shared).map(room).sum()
    }

    /// Makes what has been stored safe from a crash. It does nothing if the store has not been used under this lock.
    pub fn sync(&self) -> io::Result<()> {
        if self.cache.lock().is_current { self.sync_or_create() } else { Ok(()) }
    }

    /// As [`Objects::sync`], and afterwards the store exists even if it is empty.
    pub fn sync_or_create(&self) -> io::Result<()> {
        self.pack()?.sync().map_err(|error| self.failed(error))
    }

    /// Gives back the room of what was stored and never synced, as when the disk filled up.
    pub fn discard_unsynced(&self) {
        let mut cache = self.cache.lock();
        if let Cache { pack: Some(pack), is_current: true } = &mut *cache {
            pack.discard_unsynced();
        }
    }

    fn whole_files(&self) -> impl Iterator<Item = fs::DirEntry> + use<> {
        fs::read_dir(self.directory.join("whole")).into_iter().flatten().flatten()
    }

    fn whole_bytes(&self) -> u64 {
        self.whole_files()
            .filter_map(|entry| sys::stat_path(&entry.path()).ok())
            .map(|stat| stat.allocated_bytes())
            .sum()
    }

    pub fn is_worth_collecting(&self) -> bool {
        let pack_bytes = match &*self.cache.lock() {
            Cache { pack: Some(pack), is_current: true } => pack.size,
            _ => return false,
        };
        let growth = (pack_bytes + self.whole_bytes()).saturating_sub(SLACK_BYTES);
        let after_last = || fs::read_to_string(self.directory.join("collected")).ok()?.parse::<u64>().ok();
        growth > 0 && growth > after_last().unwrap_or(0).saturating_mul(2)
    }

    /// Drops all but `files`. The pack is left as it is if writing it again would free little.
    pub fn collect(&self, files: HashSet<Hash>) -> io::Result<()> {
        for entry in self.whole_files() {
            if !entry.file_name().to_str().and_then(hash::from_hex).is_some_and(|hash| files.contains(&hash)) {
                fs::remove_file(entry.path())?;
            }
        }

        let mut pack = self.pack()?;
        pack.remove_others();
        let live = with_their_chunks(&pack, files);
        let mut live: Vec<_> = live.into_iter().filter_map(|hash| Some((hash, pack.find(&hash)?))).collect();
        let live_bytes: u64 = live.iter().map(|(_, location)| u64::from(location.length)).sum();

        if live_bytes < pack.size / 4 * 3 {
            live.sort_by_key(|(_, location)| location.offset);
            let mut new = Pack::create(&self.directory)?;
            let copy = |(hash, location)| new.append(hash, &pack.read(location)?, location.encoding);
            if let Err(error) = live.into_iter().try_for_each(copy) {
                pack.remove_others();
                return Err(error);
            }
            new.sync()?;
            *pack = new;
            pack.remove_others();
        }
        fs::write(self.directory.join("collected"), (live_bytes + self.whole_bytes()).to_string())
    }
}

/// A file that is now in the store.
pub struct Stored {
    pub hash: Hash,
    pub size: u64,
    /// How much the store grew for it.
    pub added_bytes: u64,
}

/// The chunks that an object lists. One that is a chunk itself lists none.
fn listed_chunks(pack: &Pack, hash: &Hash) -> io::Result<Vec<Hash>> {
    let Some(location) = pack.find(hash) else { return Ok(Vec::new()) };
    match location.encoding {
        Encoding::Chunk => Ok(Vec::new()),
        Encoding::ChunkList => Ok(pack.read(location)?.as_chunks().0.to_vec()),
        Encoding::BlockList => {
            let (_, blocks) = hash::read_block_list(&pack.read(location)?).ok_or_else(damaged)?;
            Ok(blocks.into_iter().map(|(_, hash)| hash).collect())
        }
    }
}

fn with_their_chunks(pack: &Pack, files: impl IntoIterator<Item = Hash>) -> HashSet<Hash> {
    let mut all = HashSet::new();
    for file in files {
        if all.insert(file) {
            all.extend(listed_chunks(pack, &file).unwrap_or_default());
        }
    }
    all
}

/// Puts together in memory the pieces that [`Objects::read`], or something like it, gives.
pub fn collect_pieces(
    read: impl FnOnce(&mut dyn FnMut(u64, &[u8]) -> io::Result<()>) -> io::Result<u64>,
) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let size = read(&mut |offset, piece| {
        bytes.resize(offset as usize, 0);
        bytes.extend_from_slice(piece);
        Ok(())
    })?;
    bytes.resize(size as usize, 0);
    Ok(bytes)
}
