//! The numbered records of a workspace's changes.
//!
//! A *change* is what one tool call, one command or one undo did: a list of [steps](Step), with the bytes that they
//! displaced. Each is a [`Record`] in the journal's directory, and `chg_12` is the file `00000012`. This module keeps
//! those files. It neither makes changes nor takes them back. `docs/internals/journal.md` describes the directory.

mod draft;
mod eviction;
mod listing;
pub mod lock;
mod overlay;
mod record;
mod step;
mod undos;

use std::fs;
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use toolcrib_core::{Error, Result};

pub use draft::{Draft, Saved};
pub use listing::{Listed, Listing, is_git_state, shown_paths};
pub use overlay::{ItemId, Overlay, Sides, TracedStep};
pub use record::{Author, Contents, Header, OUTSIDE, Record};
pub use step::{Effect, Step, is_parking_place};
pub use undos::Undos;

use crate::state::state_error;
use crate::store::format::{check_version, version_line};
use crate::store::{Objects, Snapshots};

/// The record of a change that is being planned. The workspace is not touched while a record has this name.
const DRAFT: &str = "draft";
/// The same for a change that a program has made already. One may be written while a file tool has its draft open.
const RECORDING_DRAFT: &str = "sweep";
/// The record of the change that is being applied.
const PENDING: &str = "pending";
/// The record of an undo on a full disk. While it is there, some files of a change may be back already.
const UNSAVED_UNDO: &str = "unsaved-undo";
/// Stands for the id of a change that awaits recovery.
pub const PENDING_ID: &str = "pending";

pub fn change_id(number: u64) -> String {
    format!("chg_{number}")
}

pub struct History {
    directory: PathBuf,
    root: PathBuf,
    pub objects: Arc<Objects>,
    /// The `format` file is there, and names this version.
    is_marked: bool,
    tally: Tally,
}

/// The history's extent. Its file spares each change a listing of the directory, and is rebuilt if it does not add up.
#[derive(Clone, Copy)]
struct Tally {
    oldest: u64,
    next: u64,
    bytes: u64,
}

impl History {
    pub fn has_pending(directory: &Path) -> bool {
        directory.join(PENDING).exists()
    }

    pub fn has_unfinished(directory: &Path) -> bool {
        Self::has_pending(directory) || directory.join(DRAFT).exists()
    }

    pub fn open(directory: PathBuf, root: &Path, objects: Arc<Objects>) -> Result<Self> {
        let format = directory.join("format");
        let mark = fs::read(&format).unwrap_or_default();
        check_version(&format, &mark)?;

        let mut history = Self {
            directory,
            root: root.to_owned(),
            objects,
            is_marked: mark == version_line().as_bytes(),
            tally: Tally { oldest: 1, next: 1, bytes: 0 },
        };
        history.tally = match history.saved_tally() {
            Some(tally) => tally,
            None => history.count().map_err(|error| history.failure(error))?,
        };
        Ok(history)
    }

    /// An error in using the journal's directory.
    pub fn failure(&self, error: io::Error) -> Error {
        error.downcast().unwrap_or_else(|error| state_error(&self.directory, &error))
    }

    fn saved_tally(&self) -> Option<Tally> {
        let text = fs::read_to_string(self.directory.join("tally")).ok()?;
        let mut numbers = text.strip_suffix('\n')?.split_whitespace().map(|number| number.parse().ok());
        let tally = Tally { oldest: numbers.next()??, next: numbers.next()??, bytes: numbers.next()?? };

        let exists = |number: u64| self.record_path(number).exists();
        (exists(tally.oldest) && exists(tally.next.checked_sub(1)?) && !exists(tally.next)).then_some(tally)
    }

    fn count(&self) -> io::Result<Tally> {
        let number_of = |entry: io::Result<fs::DirEntry>| entry.ok()?.file_name().to_str()?.parse::<u64>().ok();
        let numbers: Vec<u64> = fs::read_dir(&self.directory)?.filter_map(number_of).collect();
        Ok(Tally {
            oldest: numbers.iter().copied().min().unwrap_or(1),
            next: numbers.iter().max().map_or(1, |newest| newest + 1),
            bytes: numbers.iter().map(|number| self.room_of(*number)).sum(),
        })
    }

    fn save_tally(&self) {
        let Tally { oldest, next, bytes } = self.tally;
        let file = fs::File::options().write(true).create(true).truncate(false).open(self.directory.join("tally"));
        let _ = file.and_then(|file| file.write_all_at(format!("{oldest:020} {next:020} {bytes:020}\n").as_bytes(), 0));
    }

    pub fn directory(&self) -> &Path {
        &self.directory
    }

    pub fn snapshots(&self) -> Snapshots {
        Snapshots::new(&self.directory)
    }

    pub fn pending_path(&self) -> PathBuf {
        self.directory.join(PENDING)
    }

    fn record_path(&self, number: u64) -> PathBuf {
        self.directory.join(format!("{number:08}"))
    }

    fn conflicts_path(&self, number: u64) -> PathBuf {
        self.record_path(number).with_extension("conflicts")
    }

    pub fn next_number(&self) -> u64 {
        self.tally.next
    }

    pub fn numbers(&self) -> Range<u64> {
        self.tally.oldest..self.tally.next
    }

    /// `None` if the record is damaged.
    pub fn read(&self, number: u64) -> Result<Option<Record>> {
        Record::open(&self.record_path(number), number, &self.root, &self.objects)
    }

    /// The records from `number` on that can be read, oldest first.
    pub fn records_from(&self, number: u64) -> impl Iterator<Item = Record> {
        (number.max(self.tally.oldest)..self.tally.next).filter_map(|number| self.read(number).ok().flatten())
    }

    pub fn read_pending(&self) -> Result<Option<Record>> {
        Record::open(&self.pending_path(), self.tally.next, &self.root, &self.objects)
    }

    /// If the change was interrupted and taken back, the paths that recovery had to leave alone.
    pub fn conflicts(&self, number: u64) -> Vec<String> {
        let Ok(json) = fs::read(self.conflicts_path(number)) else { return Vec::new() };
        // Even when it is damaged, the file shows that the change does not stand.
        serde_json::from_slice(&json).unwrap_or_else(|_| vec!["(unreadable)".to_owned()])
    }

    /// Marks the journal as this version's, which keeps older releases out. Call it before writing anything else there.
    /// It is the whole migration, since the files of older formats are read as they are.
    pub fn mark_version(&mut self) -> Result<()> {
        if !self.is_marked {
            let draft = self.directory.join("format.new");
            fs::write(&draft, version_line())
                .and_then(|()| fs::rename(draft, self.directory.join("format")))
                .map_err(|error| self.failure(error))?;
            self.is_marked = true;
        }
        Ok(())
    }

    /// Starts the record of a change that is yet to be made.
    pub fn draft(&self) -> Result<Draft> {
        Draft::create(self.directory.join(DRAFT), self.objects.clone())
    }

    /// Starts the record of a change that has been made.
    pub fn recording_draft(&self) -> Result<Draft> {
        Draft::create(self.directory.join(RECORDING_DRAFT), self.objects.clone())
    }

    pub fn discard_draft(&self) {
        let _ = fs::remove_file(self.directory.join(DRAFT));
    }

    /// Writes the record of an undo that cannot be rolled back. It comes before any file is touched, so that a disk which
    /// is too full even for this refuses the undo whole.
    pub fn begin_unsaved_undo(&mut self, header: Header) -> Result<Record> {
        self.mark_version()?;
        self.draft()?.seal(header, self.directory.join(UNSAVED_UNDO), self.tally.next, &self.root)
    }

    /// Makes that record the newest.
    pub fn finish_unsaved_undo(&mut self) -> Result<()> {
        let newest = self.record_path(self.tally.next);
        fs::rename(self.directory.join(UNSAVED_UNDO), newest).map_err(|error| self.failure(error))?;
        self.count_newest();
        Ok(())
    }

    pub fn discard_unsaved_undo(&self) {
        let _ = fs::remove_file(self.directory.join(UNSAVED_UNDO));
    }

    pub fn has_unfinished_unsaved_undo(&self) -> bool {
        self.directory.join(UNSAVED_UNDO).exists()
    }

    /// Fails as a full disk does, unless there is room to finish a draft that will have these steps.
    pub fn check_room_for(&self, draft: &mut Draft, steps: &[Step]) -> Result<()> {
        // A generous guess at the header's JSON, and at the store's index.
        let needed: usize =
            steps.iter().flat_map(Step::effects).map(|effect| effect.path.as_os_str().len() + 500).sum();
        draft.flush().map_err(|error| self.failure(error))?;
        if toolcrib_sys::fs::free_bytes(&self.directory).is_ok_and(|free| free < needed as u64 + (32 << 10)) {
            return Err(self.failure(io::ErrorKind::StorageFull.into()));
        }
        Ok(())
    }

    pub fn make_pending(&mut self, draft: Draft, header: Header) -> Result<Record> {
        self.mark_version()?;
        draft.seal(header, self.pending_path(), self.tally.next, &self.root)
    }

    pub fn discard_pending(&self) -> Result<()> {
        fs::remove_file(self.pending_path()).map_err(|error| self.failure(error))
    }

    /// Makes the pending record the newest. With `conflicts`, it is marked as taken back except for those paths.
    pub fn publish(&mut self, conflicts: &[String]) -> Result<()> {
        let number = self.tally.next;
        // An earlier attempt may have left one.
        let _ = fs::remove_file(self.conflicts_path(number));
        if !conflicts.is_empty() {
            let json = serde_json::json!(conflicts).to_string();
            fs::write(self.conflicts_path(number), json).map_err(|error| self.failure(error))?;
        }

        fs::rename(self.pending_path(), self.record_path(number)).map_err(|error| self.failure(error))?;
        self.count_newest();
        Ok(())
    }

    /// Adds the record of a change that has already happened.
    pub fn add(&mut self, draft: Draft, header: Header) -> Result<Record> {
        self.mark_version()?;
        let number = self.tally.next;
        let _ = fs::remove_file(self.conflicts_path(number));
        let record = draft.seal(header, self.record_path(number), number, &self.root)?;
        self.count_newest();
        Ok(record)
    }

    fn count_newest(&mut self) {
        self.tally.bytes = self.tally.bytes.saturating_add(self.room_of(self.tally.next));
        self.tally.next += 1;
        self.save_tally();
    }
}
