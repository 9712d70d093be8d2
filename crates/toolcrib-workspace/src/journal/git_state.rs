//! What undo knows of the files in a `.git` directory.

use std::os::unix::ffi::OsStrExt;
use std::path::Path;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Part {
    /// A lock or a half-written file, which must never come back.
    Transient,
    /// Making one is no change, and undo never deletes one.
    Object,
    /// What a fetch or a failed commit writes. It counts only when the whole repository comes or goes.
    Incidental,
    /// Git rewrites it without changing what it means: see [`same_meaning`].
    Rewritten,
    Other,
}

/// The `.git` that a path is or lies in.
pub fn directory_of(path: &Path) -> Option<&Path> {
    path.ancestors().filter(|above| above.ends_with(".git")).last()
}

/// `None` for a path that is not git's.
pub fn part(path: &Path) -> Option<Part> {
    let mut names: Vec<&[u8]> = path.strip_prefix(directory_of(path)?).ok()?.iter().map(OsStrExt::as_bytes).collect();
    if matches!(names.first(), Some(&(b"modules" | b"worktrees"))) {
        // A submodule's name may have any number of parts.
        let own = names.iter().skip(2).position(|name| matches!(*name, b"objects" | b"refs" | b"logs" | b"lfs"));
        names.drain(..own.map_or(2.max(names.len() - 1).min(names.len()), |own| own + 2));
    }
    Some(match names[..] {
        [.., last] if last.ends_with(b".lock") => Part::Transient,
        [b"gc.pid"] => Part::Transient,
        [b"objects", .., last] if last.starts_with(b"tmp_") => Part::Transient,
        [b"objects" | b"lfs", ..] => Part::Object,
        [b"refs", b"remotes", ..] | [b"logs", b"refs", b"remotes", ..] => Part::Incidental,
        [b"FETCH_HEAD" | b"COMMIT_EDITMSG" | b"gc.log" | b"shallow"] => Part::Incidental,
        [b"index" | b"packed-refs"] => Part::Rewritten,
        _ => Part::Other,
    })
}

/// Whether two versions of a [`Part::Rewritten`] file stage the same files, or hold the same local refs.
pub fn same_meaning(one: &[u8], other: &[u8]) -> bool {
    if !one.starts_with(b"DIRC") {
        return local_refs(one).eq(local_refs(other));
    }
    // The index does not say whether its hashes are SHA-1 or SHA-256.
    let read = |index| staged(index, 20).or_else(|| staged(index, 32));
    read(one).is_some_and(|entries| Some(entries) == read(other))
}

fn local_refs(packed: &[u8]) -> impl Iterator<Item = &[u8]> {
    let is_remote =
        |line: &[u8]| line.split(|byte| *byte == b' ').nth(1).is_some_and(|name| name.starts_with(b"refs/remotes/"));
    packed
        .split(|byte| *byte == b'\n')
        .filter(move |line| line.first().is_some_and(u8::is_ascii_hexdigit) && !is_remote(line))
}

/// A hash of each entry's mode, object, flags and name, without the times that a refresh rewrites.
fn staged(index: &[u8], hash_bytes: usize) -> Option<blake3::Hash> {
    const NAME_LENGTH: u16 = 0xfff;
    const EXTENDED: u16 = 0x4000;
    let number = |at: usize| Some(u32::from_be_bytes(*index.get(at..)?.first_chunk()?));
    let (version, count) = (number(4).filter(|version| (2..=4).contains(version))?, number(8)?);
    let (mut rest, mut meaning) = (index.get(12..)?, blake3::Hasher::new());
    for _ in 0..count {
        let flags = u16::from_be_bytes(*rest.get(40 + hash_bytes..)?.first_chunk()?);
        let name_at = 42 + hash_bytes + if flags & EXTENDED == 0 { 0 } else { 2 };
        // Version 4 starts a name with a number, which may be a zero byte.
        let skipped = if version == 4 { rest.get(name_at..)?.iter().position(|byte| *byte < 0x80)? + 1 } else { 0 };
        let length = rest.get(name_at + skipped..)?.iter().position(|byte| *byte == 0)?;
        if version < 4 && length.min(NAME_LENGTH.into()) != usize::from(flags & NAME_LENGTH) || length + skipped == 0 {
            return None;
        }
        let end = name_at + skipped + length;
        meaning.update(&rest[24..28]).update(&rest[40..=end]);
        rest = rest.get(if version == 4 { end + 1 } else { (end + 8) & !7 }..)?;
    }
    // A split index keeps its entries elsewhere.
    (!rest.starts_with(b"link")).then(|| meaning.finalize())
}
