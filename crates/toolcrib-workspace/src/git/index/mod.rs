//! Git's index: what is staged. The format is described in gitformat-index(5).
//!
//! The file is a header, the entries sorted by name and stage, some extensions, and a checksum. Versions 2 to 4 are
//! read. A split index is read as the whole that it stands for. A sparse index needs nothing special: a directory
//! that is not checked out is one entry, whose name ends in a slash.

mod rehome;
mod split;
mod write;

use std::io;
use std::ops::Range;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::bytes::{Reader, malformed};
use super::files::Files;
use super::id::{HashKind, ObjectId};

pub use rehome::rehome_index;

const SIGNATURE: &[u8] = b"DIRC";
/// Version 4 stores only how a name differs from the one before, so a small file can spell out very long names.
/// They may take this many times the file's size, which allows an average of 1,000 bytes a name.
const MAX_NAME_GROWTH: usize = 16;

// The bits of an entry's first word of flags.
const ASSUME_UNCHANGED: u16 = 0x8000;
const HAS_SECOND_WORD: u16 = 0x4000;
const STAGE_SHIFT: u16 = 12;
const NAME_LENGTH: u16 = 0x0fff;
// The bits of its second word.
const SKIP_WORKTREE: u16 = 0x4000;
const INTENT_TO_ADD: u16 = 0x2000;

pub struct Index {
    pub version: u32,
    /// Sorted by name, then by stage.
    pub entries: Vec<Entry>,
}

#[derive(Clone)]
pub struct Entry {
    pub name: Vec<u8>,
    pub staged: Staged,
    pub stat: CachedStat,
}

/// What an entry means. Refreshing the index changes none of this.
///
/// It is stored as `git ls-files --stage` shows it, followed by a word for each flag: `100644 e69de29… 0 intent-to-add`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Staged {
    /// 0, or in a conflict 1 for the common ancestor, 2 for ours and 3 for theirs.
    pub stage: u8,
    pub mode: u32,
    pub id: ObjectId,
    pub assume_unchanged: bool,
    pub skip_worktree: bool,
    pub intent_to_add: bool,
}

/// The file's metadata when git last looked, by which it skips reading files that have not changed.
#[derive(Clone, Copy, Default)]
pub struct CachedStat {
    /// The two times, the device and the inode.
    before_mode: [u8; 24],
    /// The owner, the group and the size.
    after_mode: [u8; 12],
}

/// One file, which may be half of a split index.
struct IndexFile<'a> {
    index: Index,
    /// The extension that says how to combine it with the other half.
    link: Option<&'a [u8]>,
}

/// What a file has apart from its entries.
struct Frame<'a> {
    version: u32,
    link: Option<&'a [u8]>,
}

/// The entries' names, in order and in one piece of memory.
#[derive(Default)]
pub struct Names {
    text: Vec<u8>,
    spans: Vec<Range<usize>>,
    /// Some name ends in a slash.
    pub is_sparse: bool,
}

impl Names {
    fn push(&mut self, name: &[u8]) {
        self.spans.push(self.text.len()..self.text.len() + name.len());
        self.text.extend_from_slice(name);
        self.is_sparse |= name.ends_with(b"/");
    }

    /// The first name that does not sort before `name`.
    pub fn first_from(&self, name: &[u8]) -> Option<&[u8]> {
        let text_of = |span: &Range<usize>| &self.text[span.clone()];
        self.spans.get(self.spans.partition_point(|span| text_of(span) < name)).map(text_of)
    }
}

impl Index {
    /// The index in `git_dir`. A missing one is empty, as it is to git.
    pub fn read(git_dir: &Path, hash: HashKind, files: &dyn Files) -> io::Result<Self> {
        let Some(bytes) = files.read(&git_dir.join("index"))? else {
            return Ok(Self { version: 2, entries: Vec::new() });
        };
        let IndexFile { mut index, link } = parse(&bytes, hash).ok_or_else(|| malformed("index"))?;

        if let Some(link) = link {
            index.entries = split::join(index.entries, link, git_dir, hash, files)?;
        }
        if !index.entries.is_sorted_by(|one, next| one.key() < next.key()) {
            return Err(malformed("index"));
        }
        Ok(index)
    }
}

/// Whether two index files stage the same. The halves of a split index cannot be compared on their own.
pub fn stage_the_same(one: &[u8], other: &[u8]) -> bool {
    // The file does not say which hash it uses.
    HashKind::ALL.into_iter().any(|hash| {
        let meaning = |bytes| {
            let file = parse(bytes, hash).filter(|file| file.link.is_none())?;
            Some(Vec::from_iter(file.index.entries.into_iter().map(|entry| (entry.name, entry.staged))))
        };
        meaning(one).is_some_and(|entries| Some(entries) == meaning(other))
    })
}

impl Staged {
    /// Whether the repository must have the object. A submodule's commit is in another repository, and a partial
    /// clone does not fetch what is not checked out.
    pub fn needs_object(&self) -> bool {
        const SUBMODULE: u32 = 0o160000;
        self.mode != SUBMODULE && !self.intent_to_add && !self.skip_worktree
    }
}

impl From<Staged> for String {
    fn from(staged: Staged) -> Self {
        let mut text = format!("{:06o} {} {}", staged.mode, staged.id, staged.stage);
        let flags = [
            (staged.assume_unchanged, " assume-unchanged"),
            (staged.skip_worktree, " skip-worktree"),
            (staged.intent_to_add, " intent-to-add"),
        ];
        text.extend(flags.into_iter().filter_map(|(is_set, word)| is_set.then_some(word)));
        text
    }
}

impl TryFrom<String> for Staged {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        const INVALID: &str = "not an entry of git's index";
        let words: Vec<&str> = text.split(' ').collect();
        let [mode, id, stage, flags @ ..] = &words[..] else { return Err(INVALID) };
        Ok(Self {
            stage: stage.parse().ok().filter(|stage| *stage < 4).ok_or(INVALID)?,
            mode: u32::from_str_radix(mode, 8).map_err(|_| INVALID)?,
            id: ObjectId::from_hex(id.as_bytes()).ok_or(INVALID)?,
            assume_unchanged: flags.contains(&"assume-unchanged"),
            skip_worktree: flags.contains(&"skip-worktree"),
            intent_to_add: flags.contains(&"intent-to-add"),
        })
    }
}

impl Entry {
    fn key(&self) -> (&[u8], u8) {
        (&self.name, self.staged.stage)
    }
}

/// Only the names in the index in `git_dir`. A first search waits for this, so it makes no copy of each entry.
pub fn read_names(git_dir: &Path, hash: HashKind, files: &dyn Files) -> io::Result<Names> {
    let Some(bytes) = files.read(&git_dir.join("index"))? else { return Ok(Names::default()) };
    let mut names = Names::default();
    let frame = scan(&bytes, hash, |name, _, _| names.push(name)).ok_or_else(|| malformed("index"))?;

    if frame.link.is_some() {
        names = Names::default();
        for entry in Index::read(git_dir, hash, files)?.entries {
            names.push(&entry.name);
        }
    }
    Ok(names)
}

fn parse(bytes: &[u8], hash: HashKind) -> Option<IndexFile<'_>> {
    let mut entries = Vec::new();
    let frame = scan(bytes, hash, |name, staged, stat| entries.push(Entry { name: name.to_vec(), staged, stat }))?;
    Some(IndexFile { index: Index { version: frame.version, entries }, link: frame.link })
}

/// Calls `visit` with each entry of one file. The checksum is not checked: git does not check it either, and may leave
/// it out.
fn scan(bytes: &[u8], hash: HashKind, mut visit: impl FnMut(&[u8], Staged, CachedStat)) -> Option<Frame<'_>> {
    let without_checksum = &bytes[..bytes.len().checked_sub(hash.width())?];
    let mut reader = Reader::new(without_checksum.strip_prefix(SIGNATURE)?);
    let version = reader.u32().filter(|version| (2..=4).contains(version))?;
    let count = reader.u32()?;

    let mut name = Vec::new();
    let mut room_for_names = bytes.len().saturating_mul(MAX_NAME_GROWTH);
    for _ in 0..count {
        let (staged, stat) = parse_entry(&mut reader, version, hash, &mut name)?;
        room_for_names = room_for_names.checked_sub(name.len())?;
        visit(&name, staged, stat);
    }

    let mut link = None;
    while !reader.rest.is_empty() {
        let signature: [u8; 4] = reader.array()?;
        let length = reader.u32()?;
        let content = reader.take(length as usize)?;
        match &signature {
            b"link" => link = Some(content),
            // An extension that starts with a capital is optional. Any other changes what the entries mean.
            b"sdir" | [b'A'..=b'Z', ..] => {}
            _ => return None,
        }
    }
    Some(Frame { version, link })
}

/// `name` comes in as that of the entry before, and leaves as this one's.
fn parse_entry(reader: &mut Reader, version: u32, hash: HashKind, name: &mut Vec<u8>) -> Option<(Staged, CachedStat)> {
    let length_at_start = reader.rest.len();
    let before_mode = reader.array()?;
    let mode = reader.u32()?;
    let after_mode = reader.array()?;
    let id = ObjectId::from_bytes(reader.take(hash.width())?)?;
    let flags = reader.u16()?;
    let more_flags = if flags & HAS_SECOND_WORD == 0 { 0 } else { reader.u16()? };

    let kept = if version == 4 { name.len().checked_sub(reader.length()?)? } else { 0 };
    name.truncate(kept);
    name.extend_from_slice(reader.until_nul()?);
    if version < 4 {
        let length = length_at_start - reader.rest.len();
        let _padding = reader.take(length.next_multiple_of(8) - length)?;
    }
    if name.len().min(NAME_LENGTH.into()) != usize::from(flags & NAME_LENGTH) {
        return None;
    }

    let staged = Staged {
        stage: (flags >> STAGE_SHIFT) as u8 & 3,
        mode,
        id,
        assume_unchanged: flags & ASSUME_UNCHANGED != 0,
        skip_worktree: more_flags & SKIP_WORKTREE != 0,
        intent_to_add: more_flags & INTENT_TO_ADD != 0,
    };
    Some((staged, CachedStat { before_mode, after_mode }))
}
