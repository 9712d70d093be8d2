//! The filters on disk, which every process on a root maps. A file's filter is found by the file's stamp, so one that is
//! out of date is never found.
//!
//! After a version line come 64-bit words: blocks of filters, a hash table of keys and places, and the table's length.
//! A block has filters of one length as its columns. A search wants the same word of each, and so reads only a few rows.
//! A row is in lines of up to seven words and a check, which is tested whenever the line is read.
//! The table also has each file's path key, with no filter: a hash of its path and of the ignore rules that let it in.

use std::collections::{BTreeMap, HashSet};
use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::ops::Range;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;
use toolcrib_sys::map::MappedFile;

use super::grams::Gram;
use super::{Filter, Query};

const VERSION: &[u8; 16] = b"toolcrib-index 2";
const LINE_WORDS: usize = 7;
pub const MAX_LINES: usize = 64;
const MAX_COLUMNS: usize = MAX_LINES * LINE_WORDS;
/// A block is written once it has this many words, since one of each length waits in memory.
const BLOCK_WORDS: usize = 1 << 17;

/// For each line of a block, a bit for each filter that a query admits.
pub type Sifted = [u8; MAX_LINES];

/// What the store knows of a file.
#[derive(Clone, Copy)]
pub enum Stored {
    At(Place),
    /// It can have no filter, so the index need not read it again.
    Unfiltered,
}

pub struct Store {
    map: MappedFile,
    /// Where the table starts, and its length, which is a power of two.
    table: usize,
    slots: usize,
    is_damaged: AtomicBool,
    /// The stamps of files that changed with no change to their times.
    disproved: Mutex<HashSet<u64>>,
}

/// Where a filter is. From the highest bits down: the start of its block (32), the columns in that block (12), its own
/// column (12), and the logarithm of its length (8).
#[derive(Clone, Copy, PartialEq)]
pub struct Place(u64);

impl Place {
    /// Of a file that can have no filter, and so need not be read again.
    const UNFILTERED: Self = Self(u64::MAX);

    fn new(block: usize, columns: usize, column: usize, rows: usize) -> Self {
        let size = usize::BITS - rows.leading_zeros();
        Self((block as u64) << 32 | (columns as u64) << 20 | (column as u64) << 8 | u64::from(size))
    }

    /// The filter's length, which is a power of two or zero.
    pub fn rows(self) -> usize {
        (1 << (self.0 & 31)) >> 1
    }

    /// Where the filter's block starts.
    pub fn block(self) -> usize {
        (self.0 >> 32) as usize
    }

    fn columns(self) -> usize {
        (self.0 >> 20 & 0xFFF) as usize
    }

    /// Which line of each row has the filter's word, and which word of that line it is.
    pub fn column(self) -> (usize, usize) {
        let column = (self.0 >> 8 & 0xFFF) as usize;
        (column / LINE_WORDS, column % LINE_WORDS)
    }

    /// The words of a line of the block, without its check.
    fn line(self, row: usize, number: usize) -> Range<usize> {
        let columns = self.columns();
        let start = self.block() + row * (columns + columns.div_ceil(LINE_WORDS)) + number * (LINE_WORDS + 1);
        start..start + columns.saturating_sub(number * LINE_WORDS).min(LINE_WORDS)
    }
}

fn mix(a: u64, b: u64) -> u64 {
    let product = u128::from(a ^ 0x2d35_8dcc_aa6c_78a5) * u128::from(b.wrapping_mul(0x9e37_79b9_7f4a_7c15) | 1);
    product as u64 ^ (product >> 64) as u64
}

/// The check of the line that starts at this word of the file.
fn check(start: usize, words: impl Iterator<Item = u64>) -> u64 {
    words.zip(start as u64..).fold(1, |sum, (word, at)| sum.wrapping_add(mix(word, at)))
}

/// A slot's key. It covers the place too, so a damaged slot is never found.
fn key(stamp: u64, place: Place) -> u64 {
    mix(mix(place.0, 1), stamp) | 1
}

/// The slots that a stamp may be in, in the order in which they are tried.
fn slots_for(stamp: u64, slots: usize) -> impl Iterator<Item = usize> {
    ((stamp >> 32) as usize..).take(slots.min(1000)).map(move |slot| slot & (slots - 1))
}

impl Store {
    /// `None` if there is none, or it is not whole.
    pub fn open(path: &Path) -> Option<Arc<Self>> {
        // A store is in a private directory, and is only ever replaced by a rename, never written again.
        let map = MappedFile::new(File::open(path).ok()?).ok().filter(|map| map.starts_with(VERSION))?;
        let slots =
            usize::try_from(u64::from_le_bytes(*map.last_chunk()?)).ok().filter(|slots| slots.is_power_of_two())?;
        let table = (map.len() / 8 - 1).checked_sub(slots.checked_mul(2)?)?;
        Some(Arc::new(Self { map, table, slots, is_damaged: false.into(), disproved: Mutex::default() }))
    }

    pub fn is_at(&self, path: &Path) -> bool {
        matches!((path.metadata(), self.map.file().metadata()), (Ok(there), Ok(own)) if there.ino() == own.ino())
    }

    /// To be asked before each use, since reading where a mapped file was cut short ends the process.
    pub fn is_whole(&self) -> bool {
        let is_whole = self.map.is_whole();
        self.is_damaged.fetch_or(!is_whole, Ordering::Relaxed);
        is_whole
    }

    pub fn is_damaged(&self) -> bool {
        self.is_damaged.load(Ordering::Relaxed)
    }

    /// Stops using the filter for `stamp`, if it is not the one that the file gives now.
    pub fn verify(&self, stamp: u64, fresh: Option<&Filter>) {
        if let Some(Stored::At(place)) = self.get(stamp)
            && self.filter(place).as_ref() != fresh
        {
            self.disproved.lock().insert(stamp);
            self.is_damaged.store(true, Ordering::Relaxed);
        }
    }

    fn word(&self, at: usize) -> u64 {
        self.map.as_chunks().0.get(at).map_or(0, |word| u64::from_le_bytes(*word))
    }

    /// `None` for a file that it does not know.
    pub fn get(&self, stamp: u64) -> Option<Stored> {
        if self.is_damaged() && self.disproved.lock().contains(&stamp) {
            return None;
        }
        let slots = slots_for(stamp, self.slots).map(|slot| self.table + slot * 2);
        let mut filled = slots.map(|at| (self.word(at), Place(self.word(at + 1)))).take_while(|(key, _)| *key != 0);
        let (_, place) = filled.find(|(found, place)| *found == key(stamp, *place))?;
        Some(if place == Place::UNFILTERED { Stored::Unfiltered } else { Stored::At(place) })
    }

    /// `None` if the line is damaged.
    fn checked(&self, line: Range<usize>) -> Option<impl Iterator<Item = u64>> {
        let words = self.map.as_chunks().0.get(line.clone()).unwrap_or_default();
        let words = words.iter().map(|word| u64::from_le_bytes(*word));
        if self.word(line.end) == check(line.start, words.clone()) {
            return Some(words);
        }
        self.is_damaged.store(true, Ordering::Relaxed);
        None
    }

    /// For each line of the block that `place` is in, a bit for each filter that `query` admits or that is damaged.
    pub fn sift(&self, place: Place, query: &Query) -> Sifted {
        let Some(mask) = place.rows().checked_sub(1) else { return [0; MAX_LINES] };
        let lines = place.columns().div_ceil(LINE_WORDS);
        let all = std::array::from_fn(|number| if number < lines { u8::MAX } else { 0 });
        query.among(all, &|Gram { word, bits }, mut left| {
            for (number, files) in left.iter_mut().enumerate().filter(|(_, files)| **files != 0) {
                *files &= self.checked(place.line(word & mask, number)).map_or(u8::MAX, |words| {
                    words.enumerate().fold(0, |holders, (at, word)| holders | u8::from(word & bits == bits) << at)
                });
            }
            left
        })
    }

    /// `None` if any of the filter is damaged.
    pub fn filter(&self, place: Place) -> Option<Filter> {
        let (number, within) = place.column();
        let words = (0..place.rows()).map(|row| self.checked(place.line(row, number))?.nth(within));
        words.collect::<Option<_>>().map(Filter)
    }
}

struct Column {
    stamp: u64,
    words: Arc<[u64]>,
}

/// A store that is being written. It takes the place of the old one only when it is finished.
pub struct Writer {
    path: PathBuf,
    file: BufWriter<File>,
    written: usize,
    /// The stamps and filters of the blocks that are not yet full, by the filters' length.
    waiting: BTreeMap<usize, Vec<Column>>,
    places: Vec<(u64, Place)>,
}

impl Writer {
    /// The caller holds the directory's lock, so a draft that is there is from a process that was killed.
    pub fn create(path: &Path) -> io::Result<Self> {
        let mut file = BufWriter::with_capacity(1 << 18, File::create(path.with_file_name("draft"))?);
        file.write_all(VERSION)?;
        Ok(Self {
            path: path.to_owned(),
            file,
            written: VERSION.len() / 8,
            waiting: BTreeMap::new(),
            places: Vec::new(),
        })
    }

    pub fn bytes(&self) -> usize {
        self.written * 8
    }

    fn put(&mut self, word: u64) -> io::Result<()> {
        self.written += 1;
        self.file.write_all(&word.to_le_bytes())
    }

    pub fn add(&mut self, stamp: u64, filter: Option<Filter>) -> io::Result<()> {
        let Some(Filter(words)) = filter else {
            self.places.push((stamp, Place::UNFILTERED));
            return Ok(());
        };

        let rows = words.len();
        let block = self.waiting.entry(rows).or_default();
        block.push(Column { stamp, words });
        if block.len() == MAX_COLUMNS || (block.len().is_multiple_of(LINE_WORDS) && block.len() * rows >= BLOCK_WORDS) {
            let block = std::mem::take(block);
            self.put_block(rows, &block)?;
        }
        Ok(())
    }

    fn put_block(&mut self, rows: usize, block: &[Column]) -> io::Result<()> {
        // So that each line is one of the processor's cache.
        while !self.written.is_multiple_of(LINE_WORDS + 1) {
            self.put(0)?;
        }
        for (number, column) in block.iter().enumerate() {
            self.places.push((column.stamp, Place::new(self.written, block.len(), number, rows)));
        }

        for row in 0..rows {
            for line in block.chunks(LINE_WORDS) {
                let words = line.iter().map(|column| column.words[row]);
                let checked = check(self.written, words.clone());
                for word in words.chain([checked]) {
                    self.put(word)?;
                }
            }
        }
        Ok(())
    }

    /// It is not synced: what a power cut damages is found by the checks.
    pub fn finish(mut self) -> io::Result<()> {
        for (rows, block) in std::mem::take(&mut self.waiting) {
            self.put_block(rows, &block)?;
        }

        let mut table = vec![[0, 0]; (self.places.len() * 3 / 2 + 1).next_power_of_two()];
        for (stamp, place) in std::mem::take(&mut self.places) {
            if let Some(free) = slots_for(stamp, table.len()).find(|slot| table[*slot][0] == 0) {
                table[free] = [key(stamp, place), place.0];
            }
        }
        let length = table.len() as u64;
        for word in table.into_iter().flatten().chain([length]) {
            self.put(word)?;
        }

        self.file.flush()?;
        fs::rename(self.path.with_file_name("draft"), &self.path)
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        let _ = fs::remove_file(self.path.with_file_name("draft"));
    }
}
