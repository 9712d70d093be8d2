//! Writes a record. The old bytes go in first, as they are met, and the header last.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fs::File;
use std::io::{self, BufWriter, Read, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use toolcrib_core::{ErrorCode, Result};

use super::record::{Header, Record, Weight, seal_of};
use super::step::Step;
use crate::read::transcode::ReadFrom;
use crate::state::state_error;
use crate::store::format::version_line;
use crate::store::hash::{self, Hash};
use crate::store::{MAX_CHUNK_BYTES, Objects, Stored};

/// A record that is being written. If it is dropped before it is sealed, its file is removed.
pub struct Draft {
    /// `None` once it is sealed.
    path: Option<PathBuf>,
    output: BufWriter<File>,
    written: u64,
    objects: Arc<Objects>,
    blobs: BTreeMap<String, (u64, u64)>,
    /// How much the store grew for each file that this record put there.
    added: HashMap<Hash, u64>,
}

/// A file whose bytes have been saved.
pub struct Saved {
    pub hash: String,
    pub size: u64,
}

impl Draft {
    pub(super) fn create(path: PathBuf, objects: Arc<Objects>) -> Result<Self> {
        let file = File::options().write(true).create(true).truncate(true).mode(0o600).open(&path);
        let output = BufWriter::with_capacity(64 << 10, file.map_err(|error| state_error(&path, &error))?);
        let mut draft =
            Self { path: Some(path), output, written: 0, objects, blobs: BTreeMap::new(), added: HashMap::new() };
        let head = version_line() + &Weight::default().line();
        draft.write(head.as_bytes()).map_err(|error| draft.failure(&error))?;
        Ok(draft)
    }

    fn failure(&self, error: &io::Error) -> toolcrib_core::Error {
        state_error(self.path.as_deref().unwrap_or(Path::new("")), error)
    }

    fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.written += bytes.len() as u64;
        self.output.write_all(bytes)
    }

    pub(super) fn flush(&mut self) -> io::Result<()> {
        self.output.flush()
    }

    pub fn objects(&self) -> &Objects {
        &self.objects
    }

    pub fn holds(&self, hash: &str) -> bool {
        self.blobs.contains_key(hash)
    }

    /// Saves bytes. A few go into the record itself, which spares an edit the store's syncs.
    pub fn save_bytes(&mut self, bytes: &[u8]) -> io::Result<Saved> {
        if bytes.len() > MAX_CHUNK_BYTES {
            return Ok(self.count(self.objects.put(bytes, bytes.len() as u64)?));
        }

        let saved = Saved { hash: blake3::hash(bytes).to_hex().to_string(), size: bytes.len() as u64 };
        if !self.holds(&saved.hash) {
            self.blobs.insert(saved.hash.clone(), (self.written, saved.size));
            // Wrapped, so that the code that is copying a workspace file does not blame that file.
            self.write(bytes).map_err(|error| io::Error::new(error.kind(), self.failure(&error)))?;
        }
        Ok(saved)
    }

    /// Saves a file as [`Draft::save_bytes`] would.
    pub fn save_file(&mut self, file: &File, size: u64) -> io::Result<Saved> {
        if size > MAX_CHUNK_BYTES as u64 {
            return self.save_file_in_store(file, size);
        }
        let mut bytes = Vec::with_capacity(size as usize + 1);
        ReadFrom::new(file, 0).take(size).read_to_end(&mut bytes)?;
        self.save_bytes(&bytes)
    }

    /// For a file that the store may have already, or that is one of many.
    pub fn save_file_in_store(&mut self, file: &File, size: u64) -> io::Result<Saved> {
        Ok(self.count(self.objects.put_file(file, size)?))
    }

    /// Counts a file that was put in the store for this record.
    pub fn count(&mut self, stored: Stored) -> Saved {
        *self.added.entry(stored.hash).or_default() += stored.added_bytes;
        Saved { hash: hash::to_hex(stored.hash), size: stored.size }
    }

    /// The room in the store that would be free without this record, if it held only the old bytes that `counts` picks.
    fn room_in_store(&self, steps: &[Step], counts: impl Fn(&str) -> bool) -> u64 {
        let stored = |hex: &str| hash::from_hex(hex).filter(|hash| !self.holds(hex) && self.objects.contains(hash));
        let mut displaced = Vec::new();
        let mut written = Vec::new();
        let mut added = 0;
        for step in steps {
            let Step::Set { before, after, .. } = step else { continue };
            let new = after.hash().and_then(stored);
            written.extend(new);

            let Some(old) = before.hash().filter(|hash| counts(hash)).and_then(stored) else { continue };
            if new.is_none() && after.hash().is_some_and(|hash| !self.holds(hash)) {
                // There are no new bytes to compare with, and the old ones may share much with an earlier version.
                added += self.added.get(&old).copied().unwrap_or(0);
            } else {
                displaced.push(old);
            }
        }

        // Bytes that the change also wrote somewhere, as when it moved a file, are kept anyway.
        if displaced.is_empty() { added } else { added + self.objects.room_of(displaced, written) }
    }

    /// Finishes the record, gives it the name `sealed`, and waits until it is on disk.
    pub(super) fn seal(mut self, mut header: Header, sealed: PathBuf, number: u64, root: &Path) -> Result<Record> {
        let ignored: HashSet<&str> = header.ignored.iter().map(String::as_str).collect();
        let weight = Weight {
            bytes: self.room_in_store(&header.steps, |_| true),
            ignored_bytes: if ignored.is_empty() {
                0
            } else {
                self.room_in_store(&header.steps, |it| ignored.contains(it))
            },
            ignored_are_evicted: false,
        };

        header.blobs = std::mem::take(&mut self.blobs);
        header.change_paths(|path| path.strip_prefix(root).unwrap_or(path).to_owned());
        let json = serde_json::to_vec(&header).map_err(|error| ErrorCode::Internal.with(error.to_string()))?;
        header.change_paths(|path| root.join(path).components().collect());

        self.finish(&json, weight, &sealed)
            .map_err(|error| error.downcast().unwrap_or_else(|error| self.failure(&error)))?;
        self.path = None;
        Ok(Record::new(sealed, self.objects.clone(), number, header))
    }

    fn finish(&mut self, json: &[u8], weight: Weight, sealed: &Path) -> io::Result<()> {
        let seal = seal_of(self.written, json);
        self.write(json)?;
        self.write(seal.as_bytes())?;
        self.output.flush()?;
        weight.write(self.output.get_ref())?;
        self.objects.sync()?;

        // The rename comes before the sync, which on a journalling file system then takes the new name to the disk too.
        if let Some(path) = &mut self.path {
            std::fs::rename(&*path, sealed)?;
            sealed.clone_into(path);
        }
        self.output.get_ref().sync_data()
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        if let Some(path) = &self.path {
            let _ = std::fs::remove_file(path);
        }
    }
}
