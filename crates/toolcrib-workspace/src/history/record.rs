//! One change in one file.
//!
//! ```text
//! toolcrib-journal 3                         the version line
//! 0000000000002000 0000000000001000 k        its weight: see `Weight`
//! …                                          the bytes of its small files
//! {"time":…,"steps":[…]}                     the header, in JSON
//! 00000000000000391f0c…                      the seal: the header's offset and hash
//! ```
//!
//! Other bytes are in the store. A record without a good seal is damaged. Records of formats 1 and 2 differ only in
//! having less, so they are read as they are.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use toolcrib_core::Result;

use super::step::Step;
use crate::git::ValueChange;
use crate::read::transcode::ReadFrom;
use crate::state::state_error;
use crate::store::format::{check_version, split_version, version_line};
use crate::store::{AnyPath, Objects, damaged, hash};

/// 16 hex digits of offset, then 64 of hash.
const SEAL_BYTES: usize = 80;
/// The tool of a change that no agent made.
pub const OUTSIDE: &str = "outside";

/// Who made a change.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Author {
    pub tool: String,
    pub session: String,
    /// Tells one run of a command from another.
    #[serde(default)]
    pub run: Option<u32>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub agent: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub command: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub exit_code: Option<i32>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub in_background: bool,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Header {
    /// Seconds since the Unix epoch.
    pub time: u64,
    #[serde(flatten)]
    pub author: Author,
    /// The change that this one takes back.
    pub undoes: Option<u64>,
    /// The later changes that were taken back with it.
    #[serde(default)]
    pub also_undoes: Vec<u64>,
    /// Only some paths of those changes were taken back, so they still stand.
    #[serde(default)]
    pub partial: bool,
    /// Another program made it, or it takes back one that did. Only such a change may touch git's files or secrets.
    #[serde(default, rename = "swept")]
    pub by_program: bool,
    /// Names the change's temporary files, so that recovery can find them.
    pub nonce: u32,
    /// On disk, the paths in the main root are relative to it, so that a workspace can move with its journal.
    pub steps: Vec<Step>,
    /// The refs and index entries that it changed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub git: Vec<ValueChange>,
    /// How many of the last steps only write `git` to git's files. To take those back, undo goes by the values.
    #[serde(default)]
    pub git_steps: usize,
    /// Files that someone else saved after the command had written them. Undo leaves these unless it is told the path.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub superseded: Vec<AnyPath>,
    /// The hashes of old bytes that only ignored files need, which are evicted first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub ignored: Vec<String>,
    /// It is an undo that had no room to save what it removed.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub cannot_redo: bool,
    /// The offset and length of the bytes in the record, by their hash.
    pub blobs: BTreeMap<String, (u64, u64)>,
}

impl Header {
    pub fn new(author: Author, steps: Vec<Step>) -> Self {
        let time = std::time::SystemTime::UNIX_EPOCH.elapsed().map_or(0, |since| since.as_secs());
        Self { time, author, nonce: fastrand::u32(..), steps, ..Self::default() }
    }

    pub fn is_outside(&self) -> bool {
        self.author.tool == OUTSIDE
    }

    /// Whether an undo would leave all of its files, since someone else has saved each.
    pub fn is_wholly_superseded(&self) -> bool {
        self.git.is_empty() && self.superseded.len() == self.steps.len()
    }

    /// The steps without those that write git's values.
    pub fn file_steps(&self) -> &[Step] {
        &self.steps[..self.steps.len().saturating_sub(self.git_steps)]
    }

    pub(super) fn change_paths(&mut self, change: impl Fn(&Path) -> PathBuf) {
        let in_steps = self.steps.iter_mut().flat_map(Step::paths_mut);
        let in_git = self.git.iter_mut().map(ValueChange::git_dir_mut);
        for path in in_steps.chain(in_git).chain(self.superseded.iter_mut().map(|path| &mut path.0)) {
            *path = change(path);
        }
    }
}

/// The room that a record alone keeps in the store. It has a line of its own, so that it can be read without the header
/// and changed without any free room.
#[derive(Clone, Copy, Default)]
pub(super) struct Weight {
    pub bytes: u64,
    /// The part of `bytes` that is ignored files'.
    pub ignored_bytes: u64,
    pub ignored_are_evicted: bool,
}

impl Weight {
    pub fn line(self) -> String {
        let mark = if self.ignored_are_evicted { 'e' } else { 'k' };
        format!("{:016x} {:016x} {mark}\n", self.bytes, self.ignored_bytes)
    }

    /// From the first bytes of a record. Format 1 has no weight, and format 2 only the first number.
    fn parse(start: &[u8]) -> Self {
        let Some((version @ 2.., line)) = split_version(start) else { return Self::default() };
        let number = |at: usize| u64::from_str_radix(str::from_utf8(line.get(at..at + 16)?).ok()?, 16).ok();
        let bytes = number(0).unwrap_or(0);
        if version == 2 {
            return Self { bytes, ..Self::default() };
        }
        Self {
            bytes,
            ignored_bytes: number(17).unwrap_or(0).min(bytes),
            ignored_are_evicted: line.get(34) == Some(&b'e'),
        }
    }

    pub fn read(file: &File) -> io::Result<Self> {
        Ok(Self::parse(&first_bytes(file)?))
    }

    pub fn write(self, file: &File) -> io::Result<()> {
        file.write_all_at(self.line().as_bytes(), version_line().len() as u64)
    }
}

fn first_bytes(file: &File) -> io::Result<Vec<u8>> {
    let mut start = vec![0; 64];
    let count = file.read_at(&mut start, 0)?;
    start.truncate(count);
    Ok(start)
}

pub struct Record {
    /// The file is not held open, since an undo may span thousands of records.
    path: PathBuf,
    objects: Arc<Objects>,
    pub number: u64,
    /// With absolute paths.
    pub header: Header,
    /// The bytes that `header.ignored` names have been dropped.
    pub ignored_are_evicted: bool,
}

impl Record {
    /// `None` if the record is damaged.
    pub(super) fn open(path: &Path, number: u64, root: &Path, objects: &Arc<Objects>) -> Result<Option<Self>> {
        let failed = |error| state_error(path, &error);
        let file = File::open(path).map_err(failed)?;
        let start = first_bytes(&file).map_err(failed)?;
        check_version(path, &start)?;

        let Some(mut header) = read_header(&file) else { return Ok(None) };
        header.change_paths(|path| root.join(path).components().collect());
        let ignored_are_evicted = Weight::parse(&start).ignored_are_evicted;
        Ok(Some(Self { ignored_are_evicted, ..Self::new(path.to_owned(), objects.clone(), number, header) }))
    }

    pub(super) fn new(path: PathBuf, objects: Arc<Objects>, number: u64, header: Header) -> Self {
        Self { path, objects, number, header, ignored_are_evicted: false }
    }

    /// Gives the bytes that have `hash` to `write`, from the record or else the store, as [`Objects::read`] does.
    pub fn read(&self, hash: &str, mut write: impl FnMut(u64, &[u8]) -> io::Result<()>) -> io::Result<u64> {
        let Some(&(offset, length)) = self.header.blobs.get(hash) else {
            return self.objects.read(&hash::from_hex(hash).ok_or_else(damaged)?, write);
        };

        let file = File::open(&self.path)?;
        let mut blob = ReadFrom::new(&file, offset).take(length);
        let mut hasher = blake3::Hasher::new();
        let mut buffer = vec![0; length.min(64 << 10) as usize];
        while let count @ 1.. = blob.read(&mut buffer)? {
            write(hasher.count(), &buffer[..count])?;
            hasher.update(&buffer[..count]);
        }
        if hasher.finalize().to_hex().as_str() == hash { Ok(hasher.count()) } else { Err(damaged()) }
    }

    pub fn read_to_vec(&self, hash: &str) -> io::Result<Vec<u8>> {
        crate::store::collect_pieces(|write| self.read(hash, write))
    }

    /// Copies the small files that the change wrote into the store, where a snapshot can name them.
    pub fn share_new_contents(&self) -> io::Result<()> {
        let written = self.header.steps.iter().flat_map(Step::effects).filter_map(|effect| effect.after.hash());
        for hash in written.filter(|hash| self.header.blobs.contains_key(*hash)) {
            if let Ok(bytes) = self.read_to_vec(hash) {
                self.objects.put(&bytes[..], bytes.len() as u64)?;
            }
        }
        Ok(())
    }
}

fn read_header(file: &File) -> Option<Header> {
    let seal_at = file.metadata().ok()?.len().checked_sub(SEAL_BYTES as u64)?;
    let mut seal = [0; SEAL_BYTES];
    file.read_exact_at(&mut seal, seal_at).ok()?;

    let header_at = u64::from_str_radix(str::from_utf8(&seal[..16]).ok()?, 16).ok()?;
    let mut json = vec![0; usize::try_from(seal_at.checked_sub(header_at)?).ok()?];
    file.read_exact_at(&mut json, header_at).ok()?;
    if seal_of(header_at, &json).as_bytes() != seal {
        return None;
    }
    serde_json::from_slice(&json).ok()
}

/// A file that a change saved may itself be a record. With the offset in the seal, a record that is cut just after
/// those bytes cannot pass for that one.
pub(super) fn seal_of(offset: u64, json: &[u8]) -> String {
    format!("{offset:016x}{}", blake3::hash(json).to_hex())
}

/// Finds bytes by their hash among several records.
pub struct Contents<'a> {
    holders: std::collections::HashMap<&'a str, &'a Record>,
    /// Any record can read from the store.
    any: Option<&'a Record>,
}

impl<'a> Contents<'a> {
    pub fn of(records: &'a [Record]) -> Self {
        let held = records.iter().flat_map(|record| record.header.blobs.keys().map(move |hash| (&**hash, record)));
        Self { holders: held.collect(), any: records.first() }
    }

    /// The record to [read](Record::read) `hash` through.
    pub fn source(&self, hash: &str) -> Option<&'a Record> {
        self.holders.get(hash).copied().or(self.any)
    }

    pub fn bytes(&self, hash: &str) -> io::Result<Vec<u8>> {
        self.source(hash).ok_or_else(damaged)?.read_to_vec(hash)
    }
}
