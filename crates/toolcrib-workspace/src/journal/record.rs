//! One change in one file: a version line, its weight, the old and new bytes of its small files, its JSON header, and a
//! seal that gives the header's offset and hash. Other bytes are in the store. A record without a good seal is damaged.
//!
//! A record of format 1 has no weight and holds all its old bytes, and is read as it is.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufWriter, Read, Seek, Write};
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use super::objects::{MAX_CHUNK_BYTES, Objects, damaged, parse_hash};
use serde::{Deserialize, Serialize};
use std::sync::Arc;
use toolcrib_core::{ErrorCode, Result};

use super::step::{Step, copy_and_hash};
use crate::state::state_error;

const VERSION_PREFIX: &str = "toolcrib-journal ";
const VERSION: u32 = 2;
/// 16 hex digits of offset, then 64 of hash.
const SEAL_BYTES: usize = 80;

pub fn version_line() -> String {
    format!("{VERSION_PREFIX}{VERSION}\n")
}

/// The room that a record takes, with what it alone keeps in the store.
pub fn weight(path: &Path) -> io::Result<u64> {
    let (file, mut start) = (File::open(path)?, [0; 64]);
    let count = file.read_at(&mut start, 0)?;
    let digits =
        start[..count].strip_prefix(version_line().as_bytes()).and_then(|rest| str::from_utf8(rest.get(..16)?).ok());
    Ok(file
        .metadata()?
        .len()
        .saturating_add(digits.and_then(|digits| u64::from_str_radix(digits, 16).ok()).unwrap_or(0)))
}

/// Refuses a file that a later version wrote.
pub fn check_version(path: &Path, start: &[u8]) -> Result<()> {
    let start = String::from_utf8_lossy(start);
    match start.strip_prefix(VERSION_PREFIX).and_then(|rest| rest.lines().next()?.parse::<u32>().ok()) {
        Some(version) if version > VERSION => Err(ErrorCode::Unavailable.with(format!(
            "{} has journal format {version}, and this toolcrib knows only {VERSION}. It was left untouched: upgrade \
             toolcrib, or set another `state_dir`",
            path.display()
        ))),
        _ => Ok(()),
    }
}

#[derive(Default, Serialize, Deserialize)]
pub struct Header {
    /// Seconds since the Unix epoch.
    pub time: u64,
    pub tool: String,
    pub session: String,
    pub undoes: Option<u64>,
    /// The later changes that were taken back with it.
    #[serde(default)]
    pub also_undoes: Vec<u64>,
    /// Only some paths of those changes were taken back, so they still stand.
    #[serde(default)]
    pub partial: bool,
    /// A sweep found it, or it takes back one that a sweep found. Only such a change may touch git's own files.
    #[serde(default)]
    pub swept: bool,
    /// The run of a command that it is blamed on.
    #[serde(default)]
    pub run: Option<u32>,
    /// Names the change's temporary files, so that recovery can find them.
    pub nonce: u32,
    /// On disk, the paths in the main root are relative to it, so that a workspace can move with its journal.
    pub steps: Vec<Step>,
    /// The offset and length of the bytes in the record, by their hash.
    pub blobs: BTreeMap<String, (u64, u64)>,
}

impl Header {
    pub fn new(tool: &str, session: &str, steps: Vec<Step>) -> Self {
        let time = std::time::SystemTime::UNIX_EPOCH.elapsed().map_or(0, |since| since.as_secs());
        Self {
            time,
            tool: tool.to_owned(),
            session: session.to_owned(),
            nonce: fastrand::u32(..),
            steps,
            ..Self::default()
        }
    }

    fn change_paths(&mut self, change: impl Fn(&Path) -> PathBuf) {
        self.steps.iter_mut().flat_map(Step::paths_mut).for_each(|path| *path = change(path));
    }
}

pub struct Record {
    /// Not held open, since an undo may span thousands of records.
    path: PathBuf,
    objects: Arc<Objects>,
    pub number: u64,
    pub header: Header,
}

impl Record {
    /// `None` if the record is damaged.
    pub fn open(path: &Path, number: u64, root: &Path, objects: &Arc<Objects>) -> Result<Option<Self>> {
        let file = File::open(path).map_err(|error| state_error(path, &error))?;
        let mut start = [0; 32];
        let count = file.read_at(&mut start, 0).map_err(|error| state_error(path, &error))?;
        check_version(path, &start[..count])?;
        Ok(read_header(&file).map(|header| Self::new(path.to_owned(), objects.clone(), number, header, root)))
    }

    fn new(path: PathBuf, objects: Arc<Objects>, number: u64, mut stored: Header, root: &Path) -> Self {
        stored.change_paths(|path| root.join(path));
        Self { path, objects, number, header: stored }
    }

    pub fn blob(&self, hash: &str) -> Option<io::Result<impl Read>> {
        let (offset, length) = *self.header.blobs.get(hash)?;
        Some(
            File::open(&self.path)
                .and_then(|mut file| file.seek(io::SeekFrom::Start(offset)).map(|_| file.take(length))),
        )
    }

    /// Writes the bytes that have `hash`, from the record or the store, and fails if they turn out damaged.
    pub fn copy(&self, hash: &str, output: &mut dyn Write) -> io::Result<()> {
        match self.blob(hash) {
            Some(blob) => {
                if copy_and_hash(blob?, output)?.0 == hash {
                    Ok(())
                } else {
                    Err(damaged())
                }
            }
            None => self.objects.copy(&parse_hash(hash).ok_or_else(damaged)?, output),
        }
    }

    /// Puts the files that the change wrote into the store.
    pub fn share_new_contents(&self) -> io::Result<()> {
        let written =
            self.header.steps.iter().flat_map(Step::effects).filter_map(|(_, _, after)| self.blob(after.hash()?));
        written.flatten().try_for_each(|blob| self.objects.put(blob, 0).map(drop))
    }
}

/// The bytes that have `hash`, from the record that holds them or else from the store.
pub fn content_in(records: &[Record], hash: &str) -> Option<Vec<u8>> {
    let (holder, mut bytes) = (records.iter().find(|record| record.header.blobs.contains_key(hash)), Vec::new());
    holder.or(records.first())?.copy(hash, &mut bytes).ok().map(|()| bytes)
}

fn read_header(file: &File) -> Option<Header> {
    let seal_at = file.metadata().ok()?.len().checked_sub(SEAL_BYTES as u64)?;
    let mut seal = [0; SEAL_BYTES];
    file.read_exact_at(&mut seal, seal_at).ok()?;
    let header_at = u64::from_str_radix(str::from_utf8(&seal[..16]).ok()?, 16).ok()?;
    let mut json = vec![0; usize::try_from(seal_at.checked_sub(header_at)?).ok()?];
    file.read_exact_at(&mut json, header_at).ok()?;
    (seal_of(header_at, &json).as_bytes() == seal).then(|| serde_json::from_slice(&json).ok()).flatten()
}

/// The offset keeps a record that is cut just after the bytes of another record from passing for that one.
fn seal_of(offset: u64, json: &[u8]) -> String {
    format!("{offset:016x}{}", blake3::hash(json).to_hex())
}

/// Writes the draft record. If it is dropped before it is sealed, it removes the file.
pub struct RecordWriter {
    /// `None` once it is sealed.
    output: Option<(PathBuf, BufWriter<File>)>,
    pub objects: Arc<Objects>,
    written: u64,
    /// How much it has added to the store.
    added: u64,
    blobs: BTreeMap<String, (u64, u64)>,
}

impl RecordWriter {
    pub fn create(path: &Path, objects: Arc<Objects>) -> Result<Self> {
        let failed = |error| state_error(path, &error);
        let file = File::options().write(true).create(true).truncate(true).mode(0o600).open(path).map_err(failed)?;
        let output = Some((path.to_owned(), BufWriter::with_capacity(64 << 10, file)));
        let mut writer = Self { output, objects, written: 0, added: 0, blobs: BTreeMap::new() };
        writer.write_all(format!("{}{:016x}\n", version_line(), 0).as_bytes()).map_err(failed)?;
        Ok(writer)
    }

    pub fn holds(&self, hash: &str) -> bool {
        self.blobs.contains_key(hash)
    }

    /// Keeps a file's bytes, and returns their hash and size. A small file goes into the record, which spares an edit the
    /// store's syncs, unless the store is `likely` to have it already.
    pub fn keep(&mut self, source: impl Read, expected_size: u64, likely: bool) -> io::Result<(String, u64)> {
        if expected_size <= MAX_CHUNK_BYTES as u64 && !likely {
            let (hash, size) = copy_and_hash(source, self)?;
            self.blobs.insert(hash.clone(), (self.written - size, size));
            return Ok((hash, size));
        }
        let before = self.objects.open()?;
        let (hash, size) = self.objects.put(source, expected_size)?;
        self.added += self.objects.open()? - before;
        Ok((blake3::Hash::from(hash).to_string(), size))
    }

    fn weight_in_store(&self, steps: &[Step]) -> u64 {
        let stored = |hash: &str| parse_hash(hash).filter(|parsed| !self.holds(hash) && self.objects.holds(parsed));
        let displaced = |step: &Step| {
            let Step::Set { before, after, .. } = step else { return None };
            let old = stored(before.hash()?)?;
            // Without the new bytes to compare with, what was added stands for it.
            let new = match after.hash().filter(|hash| !self.holds(hash)) {
                Some(hash) => Some(stored(hash)?),
                None => None,
            };
            Some(self.objects.displaced(&old, new.as_ref()))
        };
        steps.iter().filter_map(displaced).sum::<u64>().max(self.added)
    }

    /// Finishes the record, gives it the name `sealed`, and waits until it is on disk.
    pub fn seal(mut self, mut header: Header, sealed: PathBuf, number: u64, root: &Path) -> Result<Record> {
        let weight = format!("{:016x}", self.weight_in_store(&header.steps));
        header.blobs = std::mem::take(&mut self.blobs);
        header.change_paths(|path| path.strip_prefix(root).unwrap_or(path).to_owned());
        let json = serde_json::to_vec(&header).map_err(|error| ErrorCode::Internal.with(error.to_string()))?;
        let Some((path, output)) = &mut self.output else {
            return Err(ErrorCode::Internal.with("the record is sealed"));
        };
        let mut finish = || {
            output.write_all(&json)?;
            output.write_all(seal_of(self.written, &json).as_bytes())?;
            output.flush()?;
            output.get_ref().write_all_at(weight.as_bytes(), version_line().len() as u64)?;
            self.objects.sync(false)?;
            // Before the sync, which then takes the new name to the disk as well on a journalling file system.
            std::fs::rename(&path, &sealed)?;
            path.clone_from(&sealed);
            output.get_ref().sync_data()
        };
        finish().map_err(|error| error.downcast().unwrap_or_else(|error| state_error(path, &error)))?;
        self.output = None;
        Ok(Record::new(sealed, self.objects.clone(), number, header, root))
    }
}

impl Write for RecordWriter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if let Some((path, output)) = &mut self.output {
            // Wrapped whole, so that the code that is copying a workspace file does not blame that file.
            output.write_all(bytes).map_err(|error| io::Error::other(state_error(path, &error)))?;
        }
        self.written += bytes.len() as u64;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Drop for RecordWriter {
    fn drop(&mut self) {
        if let Some((path, _)) = &self.output {
            let _ = std::fs::remove_file(path);
        }
    }
}
