//! The journal's directory: `format`, one numbered record a change, perhaps a `draft` or `pending` one, `tally`,
//! the store in `objects`, the `baseline`, and who is at work in `sessions` and `running`.

use std::fs;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use super::objects::Objects;
use std::sync::Arc;
use toolcrib_core::Result;

use super::record::{Header, Record, RecordWriter, check_version, version_line};
use crate::state::state_error;

const DRAFT: &str = "draft";
const PENDING: &str = "pending";
/// A record takes a block on disk however small it is.
const MIN_RECORD_BYTES: u64 = 4096;

pub struct Store {
    directory: PathBuf,
    root: PathBuf,
    max_bytes: u64,
    /// The `format` file is there, and whole.
    is_marked: bool,
    tally: Tally,
    pub objects: Arc<Objects>,
    /// The records that were dropped for room, until a result has told of them.
    evicted: Option<(u64, u64)>,
}

/// Saves each commit from listing the directory. It is only a cache, and is rebuilt when it does not add up.
#[derive(Clone, Copy)]
struct Tally {
    oldest: u64,
    next: u64,
    bytes: u64,
}

impl Store {
    pub fn has_pending(directory: &Path) -> bool {
        directory.join(PENDING).exists()
    }

    pub fn has_unfinished(directory: &Path) -> bool {
        Self::has_pending(directory) || directory.join(DRAFT).exists()
    }

    pub fn open(directory: PathBuf, root: &Path, max_bytes: u64, objects: Arc<Objects>) -> Result<Self> {
        let format = directory.join("format");
        let mark = fs::read(&format).unwrap_or_default();
        check_version(&format, &mark)?;
        let (is_marked, tally) = (mark == version_line().as_bytes(), Tally { oldest: 1, next: 1, bytes: 0 });
        let mut store = Self { directory, root: root.to_owned(), max_bytes, is_marked, tally, objects, evicted: None };
        store.tally = store.saved_tally().map_or_else(|| store.count(), Ok).map_err(|error| store.failed(error))?;
        Ok(store)
    }

    pub fn failed(&self, error: io::Error) -> toolcrib_core::Error {
        error.downcast().unwrap_or_else(|error| state_error(&self.directory, &error))
    }

    fn saved_tally(&self) -> Option<Tally> {
        let text = fs::read_to_string(self.directory.join("tally")).ok()?;
        let mut numbers = text.strip_suffix('\n')?.split_whitespace().map(|number| number.parse().ok());
        let tally = Tally { oldest: numbers.next()??, next: numbers.next()??, bytes: numbers.next()?? };
        let exists = |number: u64| self.record(number).exists();
        (exists(tally.oldest) && exists(tally.next.checked_sub(1)?) && !exists(tally.next)).then_some(tally)
    }

    fn count(&self) -> io::Result<Tally> {
        let numbered = |entry: io::Result<fs::DirEntry>| entry.ok()?.file_name().to_str()?.parse::<u64>().ok();
        let numbers: Vec<u64> = fs::read_dir(&self.directory)?.filter_map(numbered).collect();
        Ok(Tally {
            oldest: numbers.iter().copied().min().unwrap_or(1),
            next: numbers.iter().max().map_or(1, |newest| newest + 1),
            bytes: numbers.iter().map(|number| self.weight(*number)).sum(),
        })
    }

    fn weight(&self, number: u64) -> u64 {
        super::record::weight(&self.record(number)).map_or(0, |bytes| bytes.max(MIN_RECORD_BYTES))
    }

    pub fn directory(&self) -> &Path {
        &self.directory
    }

    pub fn draft(&self) -> PathBuf {
        self.directory.join(DRAFT)
    }

    /// A sweep may come while a file tool has its own draft open.
    pub fn sweep_draft(&self) -> PathBuf {
        self.directory.join("sweep")
    }

    pub fn pending(&self) -> PathBuf {
        self.directory.join(PENDING)
    }

    fn record(&self, number: u64) -> PathBuf {
        self.directory.join(format!("{number:08}"))
    }

    fn conflicts_file(&self, number: u64) -> PathBuf {
        self.record(number).with_extension("conflicts")
    }

    pub fn next_number(&self) -> u64 {
        self.tally.next
    }

    pub fn numbers(&self) -> std::ops::Range<u64> {
        self.tally.oldest..self.tally.next
    }

    /// `None` if the record is damaged.
    pub fn read(&self, number: u64) -> Result<Option<Record>> {
        Record::open(&self.record(number), number, &self.root, &self.objects)
    }

    /// Those that can be read, oldest first.
    pub fn records_from(&self, number: u64) -> impl Iterator<Item = Record> {
        (number.max(self.tally.oldest)..self.tally.next).filter_map(|number| self.read(number).ok().flatten())
    }

    pub fn read_pending(&self) -> Result<Option<Record>> {
        Record::open(&self.pending(), self.tally.next, &self.root, &self.objects)
    }

    /// The paths that recovery left alone, if the change was interrupted.
    pub fn conflicts(&self, number: u64) -> Vec<String> {
        let Ok(json) = fs::read(self.conflicts_file(number)) else { return Vec::new() };
        // Even damaged, the file shows that the change does not stand.
        serde_json::from_slice(&json).unwrap_or_else(|_| vec!["(unreadable)".to_owned()])
    }

    /// This is all of the migration from format 1, whose records are read as they are. It keeps older versions out.
    pub fn mark(&mut self) -> Result<()> {
        if !self.is_marked {
            crate::state::note_root(&self.directory, &self.root);
            let (new, format) = (self.directory.join("format.new"), self.directory.join("format"));
            fs::write(&new, version_line())
                .and_then(|()| fs::rename(new, format))
                .map_err(|error| self.failed(error))?;
            self.is_marked = true;
        }
        Ok(())
    }

    pub fn make_pending(&mut self, draft: RecordWriter, header: Header) -> Result<Record> {
        self.mark()?;
        draft.seal(header, self.pending(), self.tally.next, &self.root)
    }

    /// The workspace is not touched while a record is a draft, so one that was left behind means nothing.
    pub fn discard_draft(&self) {
        let _ = fs::remove_file(self.draft());
    }

    pub fn discard_pending(&self) -> Result<()> {
        fs::remove_file(self.pending()).map_err(|error| self.failed(error))
    }

    /// Makes the pending record the newest. With `conflicts` it is marked as taken back but for those paths.
    pub fn publish(&mut self, conflicts: &[String]) -> Result<()> {
        let next = self.tally.next;
        // An earlier attempt may have left one.
        let _ = fs::remove_file(self.conflicts_file(next));
        if !conflicts.is_empty() {
            let json = serde_json::json!(conflicts).to_string();
            fs::write(self.conflicts_file(next), json).map_err(|error| self.failed(error))?;
        }
        fs::rename(self.pending(), self.record(next)).map_err(|error| self.failed(error))?;
        self.count_newest();
        Ok(())
    }

    /// Adds the record of a change that has already happened.
    pub fn add(&mut self, draft: RecordWriter, header: Header) -> Result<()> {
        let _ = fs::remove_file(self.conflicts_file(self.tally.next));
        draft.seal(header, self.record(self.tally.next), self.tally.next, &self.root)?;
        self.count_newest();
        Ok(())
    }

    pub fn take_eviction(&mut self) -> Option<String> {
        let dropped = match self.evicted.take()? {
            (first, last) if first == last => format!("chg_{first}"),
            (first, last) => format!("chg_{first} to chg_{last}"),
        };
        Some(format!("the undo history is full (max_undo_bytes), so {dropped} can no longer be undone"))
    }

    /// Past the limit, it drops the oldest records until an eighth is free, so that not every change has to tell of it.
    fn count_newest(&mut self) {
        let Tally { mut oldest, next, mut bytes } = self.tally;
        bytes = bytes.saturating_add(self.weight(next));
        let wanted = if bytes > self.max_bytes { self.max_bytes - self.max_bytes / 8 } else { bytes };
        while bytes > wanted && oldest < next {
            self.evicted = Some((self.evicted.map_or(oldest, |(first, _)| first), oldest));
            bytes = bytes.saturating_sub(self.weight(oldest));
            let _ = fs::remove_file(self.record(oldest));
            let _ = fs::remove_file(self.conflicts_file(oldest));
            oldest += 1;
        }
        self.tally = Tally { oldest, next: next + 1, bytes };
        let file = fs::File::options().write(true).create(true).truncate(false).open(self.directory.join("tally"));
        let _ = file
            .and_then(|file| file.write_all_at(format!("{oldest:020} {:020} {bytes:020}\n", next + 1).as_bytes(), 0));
    }
}
