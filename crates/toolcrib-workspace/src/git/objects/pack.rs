//! Finds one object in a pack, reading only the parts that lead to it. The formats are described in gitformat-pack(5).

use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::FileExt;
use std::path::Path;

use super::{MAX_OBJECT_BYTES, Object, ObjectKind, inflate};
use crate::git::bytes::{Reader, malformed};
use crate::git::files::Files;
use crate::git::id::ObjectId;

const INDEX_HEADER: [u8; 8] = *b"\xfftOc\0\0\0\x02";
/// For each value of an id's first byte, this table counts the ids that start with that value or a lower one.
const FAN_OUT_AT: u64 = 8;
/// Here follow the sorted ids, a checksum for each, an offset for each, and the offsets that need 64 bits.
const IDS_AT: u64 = FAN_OUT_AT + 256 * 4;
/// The longest chain of deltas that git makes.
const MAX_DELTAS: usize = 4095;

// The types of a pack's entries.
const COMMIT: u8 = 1;
const TAG: u8 = 4;
const DELTA_BY_OFFSET: u8 = 6;
const DELTA_BY_ID: u8 = 7;

/// A file that can be read at any offset.
pub enum Source {
    OnDisk(File),
    /// One that the same undo is about to bring back.
    InMemory(Vec<u8>),
}

impl Source {
    pub fn open(path: &Path, files: &dyn Files) -> io::Result<Option<Self>> {
        Ok(match files.open(path)? {
            Some(file) => Some(Self::OnDisk(file)),
            None => files.read(path)?.map(Self::InMemory),
        })
    }

    pub fn from(&self, offset: u64) -> impl Read {
        Cursor { source: self, offset }
    }

    fn array_at<const N: usize>(&self, offset: u64) -> Option<[u8; N]> {
        let mut bytes = [0; N];
        self.from(offset).read_exact(&mut bytes).ok()?;
        Some(bytes)
    }

    fn u32_at(&self, offset: u64) -> Option<u64> {
        self.array_at(offset).map(u32::from_be_bytes).map(u64::from)
    }
}

struct Cursor<'a> {
    source: &'a Source,
    offset: u64,
}

impl Read for Cursor<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = match self.source {
            Source::OnDisk(file) => file.read_at(buffer, self.offset)?,
            Source::InMemory(bytes) => bytes.get(self.offset as usize..).unwrap_or_default().read(buffer)?,
        };
        self.offset += length as u64;
        Ok(length)
    }
}

pub struct Pack {
    index: Source,
    data: Source,
}

impl Pack {
    /// `None` for a pack without an index, which git does not use either.
    pub fn open(path: &Path, files: &dyn Files) -> io::Result<Option<Self>> {
        let Some(index) = Source::open(&path.with_extension("idx"), files)? else { return Ok(None) };
        if index.array_at(0) != Some(INDEX_HEADER) {
            return Err(malformed("pack index"));
        }
        Ok(Source::open(path, files)?.map(|data| Self { index, data }))
    }

    pub fn offset_of(&self, id: &ObjectId) -> Option<u64> {
        let count = self.ids_up_to(255)?;
        let offsets_at = IDS_AT + count * (id.kind().width() as u64 + 4);
        let offset = self.index.u32_at(offsets_at + self.position_of(id)? * 4)?;
        match offset.checked_sub(1 << 31) {
            Some(large) => self.index.array_at(offsets_at + count * 4 + large * 8).map(u64::from_be_bytes),
            None => Some(offset),
        }
    }

    fn position_of(&self, id: &ObjectId) -> Option<u64> {
        let wanted = id.as_bytes();
        let mut low = wanted[0].checked_sub(1).map_or(Some(0), |lower| self.ids_up_to(lower))?;
        let mut high = self.ids_up_to(wanted[0])?;
        let mut found = wanted.to_vec();
        while low < high {
            let middle = low.midpoint(high);
            self.index.from(IDS_AT + middle * wanted.len() as u64).read_exact(&mut found).ok()?;
            match found[..].cmp(wanted) {
                std::cmp::Ordering::Less => low = middle + 1,
                std::cmp::Ordering::Greater => high = middle,
                std::cmp::Ordering::Equal => return Some(middle),
            }
        }
        None
    }

    fn ids_up_to(&self, first_byte: u8) -> Option<u64> {
        self.index.u32_at(FAN_OUT_AT + u64::from(first_byte) * 4)
    }

    /// `None` unless the pack has the object, and it is a commit or a tag.
    pub fn read(&self, id: &ObjectId) -> Option<Object> {
        // An entry may be a delta against another. Go down to the one that is whole, noting where the deltas are.
        let mut offset = self.offset_of(id)?;
        let mut deltas = Vec::new();
        let (kind, base_at) = loop {
            let mut header = Vec::new();
            self.data.from(offset).take(64).read_to_end(&mut header).ok()?;
            let mut reader = Reader::new(&header);
            let entry_type = header.first()? >> 4 & 7;
            let _type_and_size = little_endian_varint(&mut reader)?;
            let position = |reader: &Reader| offset + (header.len() - reader.rest.len()) as u64;

            let base = match entry_type {
                COMMIT => break (ObjectKind::Commit, position(&reader)),
                TAG => break (ObjectKind::Tag, position(&reader)),
                _ if deltas.len() == MAX_DELTAS => return None,
                DELTA_BY_OFFSET => offset.checked_sub(reader.varint()?)?,
                DELTA_BY_ID => self.offset_of(&ObjectId::from_bytes(reader.take(id.kind().width())?)?)?,
                _ => return None,
            };
            deltas.push(position(&reader));
            offset = base;
        };

        let mut content = inflate(self.data.from(base_at))?;
        let mut budget = 4 * MAX_OBJECT_BYTES as usize;
        for delta_at in deltas.into_iter().rev() {
            let delta = inflate(self.data.from(delta_at))?;
            content = apply_delta(&content, &delta)?;
            budget = budget.checked_sub(delta.len() + content.len())?;
        }
        Some(Object { kind, content })
    }
}

/// A delta is two sizes, and then instructions that each copy a range of the base or insert some bytes.
fn apply_delta(base: &[u8], delta: &[u8]) -> Option<Vec<u8>> {
    let mut reader = Reader::new(delta);
    let _base_size = little_endian_varint(&mut reader)?;
    let size = little_endian_varint(&mut reader).filter(|size| *size <= MAX_OBJECT_BYTES)? as usize;

    let mut content = Vec::new();
    while let Some(instruction) = reader.u8() {
        if instruction & 0x80 == 0 {
            content.extend(reader.take(instruction.into())?);
        } else {
            // The low seven bits say which of the offset's four bytes and the length's three follow.
            let mut fields = [0; 8];
            for bit in (0..7).filter(|bit| instruction >> bit & 1 == 1) {
                fields[bit] = reader.u8()?;
            }
            let fields = u64::from_le_bytes(fields);
            let length = if fields >> 32 == 0 { 0x10000 } else { (fields >> 32) as usize };
            content.extend(base.get(fields as u32 as usize..)?.get(..length)?);
        }
        if content.len() > size {
            return None;
        }
    }
    Some(content)
}

/// A number with seven bits in each byte, the low bits first.
fn little_endian_varint(reader: &mut Reader) -> Option<u64> {
    let mut number = 0;
    for shift in (0..64).step_by(7) {
        let byte = reader.u8()?;
        number |= u64::from(byte & 0x7f) << shift;
        if byte & 0x80 == 0 {
            return Some(number);
        }
    }
    None
}
