//! Writes a whole index in one file. The optional extensions are left out: git does without them, or makes them anew.

use super::{
    ASSUME_UNCHANGED, CachedStat, Entry, HAS_SECOND_WORD, INTENT_TO_ADD, Index, NAME_LENGTH, SIGNATURE, SKIP_WORKTREE,
    STAGE_SHIFT, Staged,
};
use crate::git::bytes::push_varint;
use crate::git::id::HashKind;

impl Index {
    pub fn to_bytes(&self, hash: HashKind) -> Vec<u8> {
        let needs_version_3 = self.entries.iter().any(|entry| second_word(&entry.staged) != 0);
        let version = if needs_version_3 { self.version.max(3) } else { self.version };

        let mut out = SIGNATURE.to_vec();
        out.extend(version.to_be_bytes());
        out.extend((self.entries.len() as u32).to_be_bytes());
        let mut previous_name = &[][..];
        for entry in &self.entries {
            push_entry(&mut out, entry, version, previous_name);
            previous_name = &entry.name;
        }

        if self.entries.iter().any(|entry| entry.name.ends_with(b"/")) {
            out.extend(b"sdir\0\0\0\0");
        }
        out.extend(hash.digest(&out));
        out
    }
}

impl CachedStat {
    /// Git distrusts an entry whose file is no older than the index, because the file could have changed again within
    /// one tick of the clock. A rewritten index is newer, so this marks such an entry as git does: with a size of zero.
    pub fn distrust_unless_older_than(&mut self, index_modified_seconds: u32) {
        let [_, _, _, _, _, _, _, _, a, b, c, d, ..] = self.before_mode;
        if u32::from_be_bytes([a, b, c, d]) >= index_modified_seconds {
            self.after_mode[8..].fill(0);
        }
    }
}

fn push_entry(out: &mut Vec<u8>, Entry { name, staged, stat }: &Entry, version: u32, previous_name: &[u8]) {
    let start = out.len();
    out.extend(stat.before_mode);
    out.extend(staged.mode.to_be_bytes());
    out.extend(stat.after_mode);
    out.extend(staged.id.as_bytes());

    let more_flags = second_word(staged);
    let flags = flag(staged.assume_unchanged, ASSUME_UNCHANGED)
        | flag(more_flags != 0, HAS_SECOND_WORD)
        | u16::from(staged.stage) << STAGE_SHIFT
        | name.len().min(NAME_LENGTH.into()) as u16;
    out.extend(flags.to_be_bytes());
    if more_flags != 0 {
        out.extend(more_flags.to_be_bytes());
    }

    if version == 4 {
        let shared = name.iter().zip(previous_name).take_while(|(one, other)| one == other).count();
        push_varint(out, (previous_name.len() - shared) as u64);
        out.extend(&name[shared..]);
        out.push(0);
    } else {
        out.extend(name);
        out.resize(start + (out.len() + 1 - start).next_multiple_of(8), 0);
    }
}

fn second_word(staged: &Staged) -> u16 {
    flag(staged.skip_worktree, SKIP_WORKTREE) | flag(staged.intent_to_add, INTENT_TO_ADD)
}

fn flag(is_set: bool, bit: u16) -> u16 {
    if is_set { bit } else { 0 }
}
