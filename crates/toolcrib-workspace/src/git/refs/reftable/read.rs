//! Reads one table from start to end: a header, blocks of records, and a footer.

use std::io::Read;

use flate2::bufread::ZlibDecoder;

use super::{
    DELETION, FOOTER_EXTRA_BYTES, LOG_BLOCK, LOG_ENTRY, MAGIC, ONE_ID, PEELED_TAG, REF_BLOCK, Reftables, SYMBOLIC,
};
use crate::git::bytes::{Bytes, Reader};
use crate::git::id::ObjectId;
use crate::git::refs::log::LogEntry;
use crate::git::refs::{Target, is_valid_name};

/// About what a record takes in memory beyond its own bytes.
const RECORD_OVERHEAD: usize = 128;

impl Reftables {
    /// Lays a table over those that were read before it. `None` if it is malformed.
    pub(super) fn add_table(&mut self, table: &[u8]) -> Option<()> {
        self.spend(table.len())?;
        let mut header = Reader::new(table.strip_prefix(MAGIC)?);
        let header_length = match header.u8()? {
            1 => 24,
            2 => 28,
            _ => return None,
        };
        let _block_size = header.u24()?;
        let _first_update_index = header.u64()?;
        // The bound leaves room to count on from here.
        self.last_update_index = header.u64().filter(|last| *last < u64::MAX / 2)?;

        let (body, footer) = table.split_at(table.len().checked_sub(header_length + FOOTER_EXTRA_BYTES)?);
        if body.get(..header_length)? != &footer[..header_length] {
            return None;
        }

        // The first block's length counts the table's header too.
        let mut counted_before = header_length;
        let mut reader = Reader::new(&body[header_length..]);
        while let Some(block_type) = reader.u8() {
            // Padding lies between blocks.
            if block_type == 0 {
                continue;
            }
            let length = reader.u24()?.checked_sub(4 + std::mem::take(&mut counted_before))?;
            match block_type {
                REF_BLOCK => self.add_records(reader.take(length)?, Self::add_ref)?,
                LOG_BLOCK => {
                    self.spend(length)?;
                    self.add_records(&inflate(&mut reader, length)?, Self::add_log_entry)?;
                }
                _ => _ = reader.take(length)?,
            }
        }
        Some(())
    }

    /// Calls `add` with each record's key and type, and a reader that stands at its value.
    fn add_records(&mut self, block: &[u8], add: fn(&mut Self, &[u8], u8, &mut Reader) -> Option<()>) -> Option<()> {
        // A block ends with the offsets for a binary search, and their count.
        let (rest, count) = block.split_last_chunk()?;
        let records_end = rest.len().checked_sub(3 * usize::from(u16::from_be_bytes(*count)))?;

        let mut reader = Reader::new(&rest[..records_end]);
        let mut key = Vec::new();
        while !reader.rest.is_empty() {
            let shared = reader.length().filter(|shared| *shared <= key.len())?;
            let length_and_type = reader.length()?;
            key.truncate(shared);
            key.extend(reader.take(length_and_type >> 3)?);
            self.spend(key.len() + RECORD_OVERHEAD)?;
            add(self, &key, length_and_type as u8 & 7, &mut reader)?;
        }
        Some(())
    }

    fn add_ref(&mut self, name: &[u8], record_type: u8, value: &mut Reader) -> Option<()> {
        let _update_index = value.varint()?;
        let target = match record_type {
            _ if !is_valid_name(name) => return None,
            DELETION => {
                self.refs.remove(name);
                return Some(());
            }
            ONE_ID => Target::Object(self.id(value)?),
            PEELED_TAG => {
                let tag = self.id(value)?;
                let _peeled = self.id(value)?;
                Target::Object(tag)
            }
            SYMBOLIC => Target::Symbolic(value.counted()?.into()),
            _ => return None,
        };
        self.refs.insert(name.into(), target);
        Some(())
    }

    fn add_log_entry(&mut self, key: &[u8], record_type: u8, value: &mut Reader) -> Option<()> {
        let mut key = Reader::new(key);
        let name = key.until_nul().filter(|name| is_valid_name(name))?;
        // It is stored inverted, so that the newest entry sorts first.
        let update_index = !key.u64()?;

        let line = match record_type {
            DELETION => None,
            LOG_ENTRY => Some(self.log_line(value)?),
            _ => return None,
        };
        let log = self.logs.entry(name.into()).or_default();
        match line {
            Some(line) => log.insert(update_index, line),
            None => log.remove(&update_index),
        };
        Some(())
    }

    fn log_line(&self, value: &mut Reader) -> Option<Bytes> {
        let mut entry = LogEntry {
            old: self.id(value)?,
            new: self.id(value)?,
            name: value.counted()?,
            email: value.counted()?,
            seconds: value.varint()?,
            zone: value.u16()?.cast_signed(),
            message: value.counted()?,
        };
        entry.message = entry.message.strip_suffix(b"\n").unwrap_or(entry.message);
        Some(entry.to_line())
    }

    fn id(&self, value: &mut Reader) -> Option<ObjectId> {
        ObjectId::from_bytes(value.take(self.hash.width())?)
    }

    fn spend(&mut self, bytes: usize) -> Option<()> {
        self.budget = self.budget.checked_sub(bytes)?;
        Some(())
    }
}

/// Unpacks a stream of exactly `length` bytes, and moves the reader past it.
fn inflate(reader: &mut Reader, length: usize) -> Option<Vec<u8>> {
    let mut content = Vec::new();
    // Asking for one byte more makes the decoder read on to the stream's end.
    ZlibDecoder::new(&mut reader.rest).take(length as u64 + 1).read_to_end(&mut content).ok()?;
    (content.len() == length).then_some(content)
}
