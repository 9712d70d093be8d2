//! Git's other way to store refs: a stack of binary tables that never change, listed oldest first in `tables.list`.
//! The format is described in git's `technical/reftable`.
//!
//! A record in a later table overrides one with the same key in an earlier table, or deletes it. A ref's key is its
//! name. A log entry's key is the ref's name and an update index, which counts the stack's transactions. So any update
//! is one more table, and git merges the tables when it next writes.

mod read;
mod write;

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

use self::write::NewTable;
use super::log::LogEntry;
use super::{RefStore, RefTable, Target, Update, Writes, keys_beneath};
use crate::git::bytes::{Bytes, as_path, lines, malformed};
use crate::git::files::{Files, MAX_FILE_BYTES};
use crate::git::id::HashKind;
use crate::git::objects::Objects;

const MAGIC: &[u8] = b"REFT";
const LIST_FILE: &str = "tables.list";
/// The footer repeats the header, and adds five positions and a checksum.
const FOOTER_EXTRA_BYTES: usize = 5 * 8 + 4;

// The types of block that hold values. The others are indexes into these.
const REF_BLOCK: u8 = b'r';
const LOG_BLOCK: u8 = b'g';

// The types of record.
const DELETION: u8 = 0;
const ONE_ID: u8 = 1;
const PEELED_TAG: u8 = 2;
const SYMBOLIC: u8 = 3;
const LOG_ENTRY: u8 = 1;

/// What the whole stack adds up to.
pub struct Reftables {
    directory: PathBuf,
    hash: HashKind,
    list: Vec<u8>,
    last_update_index: u64,
    refs: RefTable,
    /// The lines of each log, by update index.
    logs: BTreeMap<Bytes, BTreeMap<u64, Bytes>>,
    /// How many more bytes may be unpacked. Logs are compressed and keys share their starts, so little can stand for much.
    budget: usize,
}

impl Reftables {
    pub fn read(directory: &Path, hash: HashKind, files: &dyn Files) -> io::Result<Self> {
        let invalid = || malformed("stack of reftables");
        let list = files.read(&directory.join(LIST_FILE))?.ok_or_else(invalid)?;
        let mut stack = Self {
            directory: directory.to_owned(),
            hash,
            list: Vec::new(),
            last_update_index: 0,
            refs: RefTable::new(),
            logs: BTreeMap::new(),
            budget: MAX_FILE_BYTES as usize,
        };

        for name in lines(&list) {
            if name.contains(&b'/') || name.contains(&0) || name.starts_with(b".") || name.len() > 255 {
                return Err(invalid());
            }
            let table = files.read(&directory.join(as_path(name)))?.ok_or_else(invalid)?;
            stack.add_table(&table).ok_or_else(invalid)?;
            stack.list.extend([name, b"\n"].concat());
        }
        Ok(stack)
    }

    /// Adds the records that make a log hold `lines`. An entry cannot be put between two others, so all from the first
    /// difference on are deleted and written anew.
    fn rewrite_log(&self, table: &mut NewTable, name: &[u8], lines: &[Bytes]) {
        let stored = self.logs.get(name).into_iter().flatten();
        let kept = stored.clone().zip(lines).take_while(|((_, stored), line)| stored == line).count();
        for (update_index, _) in stored.skip(kept) {
            table.delete_log_entry(name, *update_index);
        }
        table.append_log_entries(name, lines[kept..].iter().filter_map(|line| LogEntry::parse(line)));
    }
}

impl RefStore for Reftables {
    fn target(&self, name: &[u8]) -> io::Result<Option<Target>> {
        Ok(self.refs.get(name).cloned())
    }

    fn log(&self, name: &[u8]) -> io::Result<Vec<Bytes>> {
        // An entry from nothing to nothing is how git marks a log that exists and is empty.
        let is_marker = |line: &Bytes| LogEntry::parse(line).is_some_and(|it| it.old.is_null() && it.new.is_null());
        let lines = self.logs.get(name).into_iter().flat_map(BTreeMap::values);
        Ok(lines.filter(|line| !is_marker(line)).cloned().collect())
    }

    fn table(&self) -> &RefTable {
        &self.refs
    }

    fn logs_in_table(&self) -> Vec<Bytes> {
        self.logs.keys().cloned().collect()
    }

    fn names_beneath(&self, name: &[u8]) -> io::Result<Vec<Bytes>> {
        Ok(keys_beneath(&self.refs, name).cloned().collect())
    }

    fn writes_for(&self, update: &Update, objects: &Objects) -> io::Result<Writes> {
        let mut table = NewTable::new(self.hash, self.last_update_index + 1);
        for (name, target) in &update.refs {
            table.set_ref(name, target.as_ref(), objects);
        }
        for (name, lines) in &update.logs {
            self.rewrite_log(&mut table, name, lines);
        }

        let (name, bytes) = table.finish()?;
        let list = [&self.list[..], name.as_bytes(), b"\n"].concat();
        Ok(Writes::from([(self.directory.join(name), Some(bytes)), (self.directory.join(LIST_FILE), Some(list))]))
    }
}
