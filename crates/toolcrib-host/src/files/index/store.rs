//! The filters on disk, which every process on a root maps. A file's filter is found by the file's stamp, so one that is
//! out of date is never found.
//!
//! After a version line come 64-bit words: the filters, a hash table of stamps and places, and the table's length. A
//! filter is in lines of up to seven words and a check, which is tested whenever that line would rule a file out.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use memmap2::Mmap;

const VERSION: &[u8; 16] = b"toolcrib-index 1";
const LINE_WORDS: usize = 7;
/// A place is an offset, then this many bits of length.
const LENGTH_BITS: u32 = 24;
/// The length of a file that can have no filter, and so need not be read again.
const UNFILTERED: u64 = (1 << LENGTH_BITS) - 1;

pub(super) struct Store {
    map: Mmap,
    inode: u64,
    /// Where the table starts, and its length, which is a power of two.
    table: usize,
    slots: usize,
    pub is_damaged: AtomicBool,
}

/// One filter in a store.
#[derive(Clone)]
pub(in crate::files) struct Stored {
    store: Arc<Store>,
    stamp: u64,
    offset: u32,
    pub(super) length: u32,
}

/// It covers the stamp and the place too, so that damage to the table is found as well.
fn check(stamp: u64, length: usize, line: usize, words: impl Iterator<Item = u64>) -> u64 {
    let mix = |mixed: u64, word: u64| {
        let product = u128::from(mixed ^ word ^ 0x2d35_8dcc_aa6c_78a5) * 0x9e37_79b9_7f4a_7c15;
        product as u64 ^ (product >> 64) as u64
    };
    [length as u64, line as u64].into_iter().chain(words).fold(stamp, mix)
}

fn first_slot(stamp: u64) -> usize {
    (stamp >> 32) as usize
}

impl Store {
    /// `None` if there is none, or it is not whole.
    #[allow(unsafe_code)]
    pub fn open(path: &Path) -> Option<Arc<Self>> {
        let file = File::open(path).ok()?;
        // SAFETY: a store is in a private directory, and is only ever replaced by a rename, never written again.
        let map = unsafe { Mmap::map(&file) }.ok().filter(|map| map.starts_with(VERSION))?;
        let slots =
            usize::try_from(u64::from_le_bytes(*map.last_chunk()?)).ok().filter(|slots| slots.is_power_of_two())?;
        let table = (map.len() / 8 - 1).checked_sub(slots.checked_mul(2)?)?;
        Some(Arc::new(Self { map, inode: file.metadata().ok()?.ino(), table, slots, is_damaged: false.into() }))
    }

    pub fn is_at(&self, path: &Path) -> bool {
        path.metadata().is_ok_and(|file| file.ino() == self.inode)
    }

    fn word(&self, at: usize) -> u64 {
        self.map.as_chunks().0.get(at).map_or(0, |word| u64::from_le_bytes(*word))
    }

    /// `None` for a file that it does not know, and `Some(None)` for one that can have no filter.
    pub fn get(self: &Arc<Self>, stamp: u64) -> Option<Option<Stored>> {
        let slots = (first_slot(stamp)..).take(self.slots.min(1000)).map(|slot| self.table + slot % self.slots * 2);
        let found = slots.take_while(|at| self.word(*at) != 0).find(|at| self.word(*at) == stamp)?;
        let place = self.word(found + 1);
        let (offset, length) = ((place >> LENGTH_BITS) as u32, (place & UNFILTERED) as u32);
        Some((u64::from(length) != UNFILTERED).then(|| Stored { store: self.clone(), stamp, offset, length }))
    }
}

impl Stored {
    fn line(&self, line: usize) -> std::ops::Range<usize> {
        let start = self.offset as usize + line * (LINE_WORDS + 1);
        start..start + (self.length as usize - line * LINE_WORDS).min(LINE_WORDS)
    }

    pub(super) fn word(&self, at: usize) -> u64 {
        self.store.word(self.line(at / LINE_WORDS).start + at % LINE_WORDS)
    }

    /// Whether the line that holds word `at` is as it was written.
    pub(super) fn is_sound(&self, at: usize) -> bool {
        let (number, line) = (at / LINE_WORDS, self.line(at / LINE_WORDS));
        let words = line.clone().map(|at| self.store.word(at));
        let is_sound = check(self.stamp, self.length as usize, number, words) == self.store.word(line.end);
        if !is_sound {
            self.store.is_damaged.store(true, Ordering::Relaxed);
        }
        is_sound
    }

    /// `None` if any of it is damaged.
    pub(super) fn words(&self) -> Option<Vec<u64>> {
        let length = self.length as usize;
        let is_whole = (0..length.max(1)).step_by(LINE_WORDS).all(|at| self.is_sound(at));
        is_whole.then(|| (0..length).map(|at| self.word(at)).collect())
    }
}

/// A store that is being written. It takes the place of the old one only when it is finished.
pub(super) struct Writer {
    path: PathBuf,
    file: BufWriter<File>,
    words: u64,
    places: Vec<(u64, u64)>,
}

impl Writer {
    /// The caller holds the directory's lock, so a draft that is there is from a process that was killed.
    pub fn create(path: &Path) -> io::Result<Self> {
        let mut file = BufWriter::with_capacity(1 << 18, File::create(path.with_file_name("draft"))?);
        file.write_all(VERSION)?;
        Ok(Self { path: path.to_owned(), file, words: VERSION.len() as u64 / 8, places: Vec::new() })
    }

    pub fn bytes(&self) -> u64 {
        self.words * 8
    }

    fn put(&mut self, word: u64) -> io::Result<()> {
        self.words += 1;
        self.file.write_all(&word.to_le_bytes())
    }

    pub fn add(&mut self, stamp: u64, filter: Option<&[u64]>) -> io::Result<()> {
        self.places.push((stamp, self.words << LENGTH_BITS | filter.map_or(UNFILTERED, |words| words.len() as u64)));
        let Some(words) = filter else { return Ok(()) };
        for (number, line) in words.chunks(LINE_WORDS).chain(words.is_empty().then_some(words)).enumerate() {
            let checked = check(stamp, words.len(), number, line.iter().copied());
            line.iter().chain([&checked]).try_for_each(|word| self.put(*word))?;
        }
        Ok(())
    }

    /// It is not synced: what a power cut damages is found by the checks.
    pub fn finish(mut self) -> io::Result<()> {
        let mut table = vec![(0, 0); (self.places.len() * 3 / 2 + 1).next_power_of_two()];
        for (stamp, place) in std::mem::take(&mut self.places) {
            let mut slots = (first_slot(stamp)..).map(|slot| slot % table.len());
            if let Some(free) = slots.find(|slot| [0, stamp].contains(&table[*slot].0)) {
                table[free] = (stamp, place);
            }
        }
        let length = table.len() as u64;
        table.into_iter().flat_map(<[u64; 2]>::from).chain([length]).try_for_each(|word| self.put(word))?;
        self.file.flush()?;
        fs::rename(self.path.with_file_name("draft"), &self.path)
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        let _ = fs::remove_file(self.path.with_file_name("draft"));
    }
}
