//! The file `packed-refs`: a line of `<id> <name>` for each ref. After an annotated tag's line, `^<id>` names what the
//! tag points at. The first line may be a comment that says whether the rest is sorted.

use super::{RefTable, Target, is_valid_name};
use crate::git::bytes::{lines, split_at_byte};
use crate::git::id::ObjectId;

/// `None` if git would refuse the file.
pub fn parse(text: &[u8]) -> Option<RefTable> {
    if !text.is_empty() && !text.ends_with(b"\n") {
        return None;
    }

    let mut refs = RefTable::new();
    for (number, line) in lines(text).enumerate() {
        if number == 0 && line.starts_with(b"# pack-refs with:") {
            continue;
        }
        if let Some(peeled) = line.strip_prefix(b"^") {
            ObjectId::from_hex(peeled)?;
            continue;
        }
        let (id, name) = split_at_byte(line, b' ').filter(|(_, name)| is_valid_name(name))?;
        refs.insert(name.into(), Target::Object(ObjectId::from_hex(id)?));
    }
    Some(refs)
}

/// The same file without some of its refs.
pub fn without(text: &[u8], is_deleted: impl Fn(&[u8]) -> bool) -> Vec<u8> {
    let mut kept = Vec::with_capacity(text.len());
    let mut is_dropping = false;
    for line in lines(text) {
        if !line.starts_with(b"^") {
            is_dropping = split_at_byte(line, b' ').is_some_and(|(_, name)| is_deleted(name));
        }
        if !is_dropping {
            kept.extend(line);
            kept.push(b'\n');
        }
    }
    kept
}
