//! Writes a table with at most one block of refs and one of logs. Each table states its own block size, so that is
//! chosen to fit, and no index is needed.

use std::collections::BTreeMap;
use std::io::{self, Write};

use flate2::write::ZlibEncoder;
use flate2::{Compression, Crc};

use super::{DELETION, LOG_BLOCK, LOG_ENTRY, MAGIC, ONE_ID, PEELED_TAG, REF_BLOCK, SYMBOLIC};
use crate::git::bytes::push_varint;
use crate::git::id::HashKind;
use crate::git::objects::Objects;
use crate::git::refs::Target;
use crate::git::refs::log::LogEntry;

/// A block's length has 24 bits.
const MAX_BLOCK_BYTES: usize = (1 << 24) - 1;
/// Every so many records, a block notes an offset for readers to search by. A full block stays under 65,536 of them.
const RESTART_INTERVAL: usize = 64;

/// The type and the value of each record, sorted by key.
type Records = BTreeMap<Vec<u8>, (u8, Vec<u8>)>;

pub struct NewTable {
    hash: HashKind,
    first_update_index: u64,
    last_update_index: u64,
    refs: Records,
    logs: Records,
}

impl NewTable {
    pub fn new(hash: HashKind, update_index: u64) -> Self {
        Self {
            hash,
            first_update_index: update_index,
            last_update_index: update_index,
            refs: Records::new(),
            logs: Records::new(),
        }
    }

    pub fn set_ref(&mut self, name: &[u8], target: Option<&Target>, objects: &Objects) {
        // The value starts with the update index, counted from the table's first.
        let mut value = vec![0];
        let record_type = match target {
            // A table cannot hold a broken ref.
            None | Some(Target::Broken(_)) => DELETION,
            Some(Target::Symbolic(name)) => {
                push_counted(&mut value, name);
                SYMBOLIC
            }
            Some(Target::Object(id)) => {
                value.extend(id.as_bytes());
                // Git takes a tag without its peeled id for a lightweight one.
                let peeled = objects.peel(id);
                value.extend(peeled.iter().flat_map(|peeled| peeled.as_bytes()));
                if peeled.is_some() { PEELED_TAG } else { ONE_ID }
            }
        };
        self.refs.insert(name.to_vec(), (record_type, value));
    }

    pub fn delete_log_entry(&mut self, name: &[u8], update_index: u64) {
        self.logs.insert(log_key(name, update_index), (DELETION, Vec::new()));
    }

    pub fn append_log_entries<'a>(&mut self, name: &[u8], entries: impl Iterator<Item = LogEntry<'a>>) {
        let hash = self.hash;
        let entries = entries.filter(|entry| entry.old.kind() == hash && entry.new.kind() == hash);
        for (update_index, entry) in (self.first_update_index..).zip(entries) {
            let mut value = [entry.old.as_bytes(), entry.new.as_bytes()].concat();
            push_counted(&mut value, entry.name);
            push_counted(&mut value, entry.email);
            push_varint(&mut value, entry.seconds);
            value.extend(entry.zone.to_be_bytes());
            push_counted(&mut value, &[entry.message, b"\n"].concat());

            self.logs.insert(log_key(name, update_index), (LOG_ENTRY, value));
            self.last_update_index = self.last_update_index.max(update_index);
        }
    }

    /// The table's file name and its bytes.
    pub fn finish(self) -> io::Result<(String, Vec<u8>)> {
        // Whichever block comes first counts the table's header as a part of itself.
        let header_length = self.header(0).len();
        let refs = block(REF_BLOCK, &self.refs, header_length);
        let logs = block(LOG_BLOCK, &self.logs, if refs.is_empty() { header_length } else { 0 });
        // A reader takes one block's size of the file at a time, and compressing may make a block a little longer.
        let block_size = (header_length + refs.len().max(logs.len()) + 2048).next_multiple_of(4096);
        if block_size > MAX_BLOCK_BYTES {
            return Err(io::Error::other("more refs or reflog entries would change than one reftable block can hold"));
        }

        let header = self.header(block_size);
        let mut table = [&header[..], &refs].concat();
        let log_position = if refs.is_empty() || logs.is_empty() { 0 } else { table.len() as u64 };
        if let Some((type_and_length, records)) = logs.split_at_checked(4) {
            table.extend(type_and_length);
            let mut encoder = ZlibEncoder::new(&mut table, Compression::default());
            encoder.write_all(records)?;
            encoder.finish()?;
        }

        // The positions are those of the ref index, the object blocks, their index, the logs, and the log index.
        let mut footer = header;
        footer.extend([0, 0, 0, log_position, 0].into_iter().flat_map(u64::to_be_bytes));
        footer.extend(crc(&footer).to_be_bytes());
        let name =
            format!("0x{:012x}-0x{:012x}-{:08x}.ref", self.first_update_index, self.last_update_index, crc(&table));
        table.extend(footer);
        Ok((name, table))
    }

    fn header(&self, block_size: usize) -> Vec<u8> {
        let (version, hash_name) = match self.hash {
            HashKind::Sha1 => (1, ""),
            HashKind::Sha256 => (2, "s256"),
        };
        let mut header = MAGIC.to_vec();
        header.push(version);
        header.extend(u24(block_size));
        header.extend(self.first_update_index.to_be_bytes());
        header.extend(self.last_update_index.to_be_bytes());
        header.extend(hash_name.as_bytes());
        header
    }
}

/// A block that is not yet compressed, or nothing if there are no records. Its offsets count from `counted_before`.
fn block(block_type: u8, records: &Records, counted_before: usize) -> Vec<u8> {
    if records.is_empty() {
        return Vec::new();
    }

    let mut block = vec![block_type, 0, 0, 0];
    let mut restarts = Vec::new();
    for (number, (key, (record_type, value))) in records.iter().enumerate() {
        if number % RESTART_INTERVAL == 0 {
            restarts.push(counted_before + block.len());
        }
        // No key shares its start with the one before.
        block.push(0);
        push_varint(&mut block, (key.len() as u64) << 3 | u64::from(*record_type));
        block.extend(key);
        block.extend(value);
    }

    block.extend(restarts.iter().copied().flat_map(u24));
    block.extend((restarts.len() as u16).to_be_bytes());
    let length = u24(counted_before + block.len());
    block[1..4].copy_from_slice(&length);
    block
}

fn log_key(name: &[u8], update_index: u64) -> Vec<u8> {
    [name, b"\0", &(!update_index).to_be_bytes()].concat()
}

fn push_counted(out: &mut Vec<u8>, bytes: &[u8]) {
    push_varint(out, bytes.len() as u64);
    out.extend(bytes);
}

fn u24(number: usize) -> [u8; 3] {
    let [_, high, middle, low] = (number as u32).to_be_bytes();
    [high, middle, low]
}

fn crc(bytes: &[u8]) -> u32 {
    let mut crc = Crc::new();
    crc.update(bytes);
    crc.sum()
}
