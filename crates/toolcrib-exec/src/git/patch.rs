//! Splits git's patch output into files.

use std::path::PathBuf;

use toolcrib_core::git::unquote;
use toolcrib_core::git::{ChangeKind, FileDiff};

use super::decode;

/// One file's part of a patch.
pub struct Section {
    /// `None` if the header could not be read, so that nothing can vouch for the content.
    pub name: Option<PathBuf>,
    pub old_name: Option<PathBuf>,
    /// All but the names and the hunks.
    pub summary: FileDiff,
    /// `None` if there was no room for them.
    pub hunks: Option<Vec<u8>>,
    /// The width of the `+` and `-` margin, once the hunks have begun.
    margin: Option<usize>,
}

pub struct PatchReader {
    pub sections: Vec<Section>,
    /// How many more bytes of hunks may be kept.
    room: usize,
}

impl PatchReader {
    pub fn new(room: usize) -> Self {
        Self { sections: Vec::new(), room }
    }

    /// Takes a line with its ending. Every line of content has a margin, so none can pass for a header.
    pub fn read(&mut self, line: &[u8]) {
        let bare = line.strip_suffix(b"\n").unwrap_or(line);
        let conflict = [&b"diff --cc "[..], b"* Unmerged path "].iter().find_map(|start| bare.strip_prefix(*start));
        if let Some(name) = conflict {
            return self.begin(Some(name_from(name)), ChangeKind::Conflicted);
        }
        if let Some(rest) = bare.strip_prefix(b"diff ") {
            return self.begin(rest.strip_prefix(b"--git ").and_then(repeated_name), ChangeKind::Modified);
        }
        let Some(section) = self.sections.last_mut() else { return };
        if line.starts_with(b"@@") {
            section.margin = Some(line.iter().take_while(|byte| **byte == b'@').count() - 1);
        }
        let Some(width) = section.margin else { return section.read_header(bare) };
        let margin = if line.starts_with(b"@") { &[] } else { &line[..width.min(line.len())] };
        section.summary.added += u64::from(margin.contains(&b'+'));
        section.summary.removed += u64::from(margin.contains(&b'-'));
        match &mut section.hunks {
            Some(hunks) if line.len() <= self.room => {
                self.room -= line.len();
                hunks.extend(line);
            }
            too_long => self.room += too_long.take().map_or(0, |hunks| hunks.len()),
        }
    }

    fn begin(&mut self, name: Option<PathBuf>, kind: ChangeKind) {
        let mut summary = FileDiff::default();
        summary.file.kind = kind;
        self.sections.push(Section { name, old_name: None, summary, hunks: Some(Vec::new()), margin: None });
    }
}

impl Section {
    fn read_header(&mut self, line: &[u8]) {
        let summary = &mut self.summary;
        if let Some(old) = line.strip_prefix(b"rename from ") {
            (self.old_name, summary.file.kind) = (Some(name_from(old)), ChangeKind::Renamed);
        } else if let Some(new) = line.strip_prefix(b"rename to ") {
            self.name = Some(name_from(new));
        } else if line.starts_with(b"Binary files ") {
            summary.binary = true;
        } else if let Some((about, _)) = String::from_utf8_lossy(line).split_once(" mode ") {
            match about {
                "new file" => summary.file.kind = ChangeKind::Added,
                "deleted file" => summary.file.kind = ChangeKind::Deleted,
                "old" | "new" => {}
                _ => return,
            }
            summary.modes.push(decode::text(line));
        }
    }
}

fn name_from(printed: &[u8]) -> PathBuf {
    decode::path(&unquote(printed)).to_owned()
}

/// The name in `a/NAME b/NAME`. The two differ only for a rename, whose names have lines of their own.
fn repeated_name(names: &[u8]) -> Option<PathBuf> {
    let (old, new) = (unquote(names.get(..names.len() / 2)?), unquote(names.get(names.len() / 2 + 1..)?));
    let name = old.strip_prefix(b"a/")?;
    (Some(name) == new.strip_prefix(b"b/")).then(|| decode::path(name).to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(patch: &str, room: usize) -> Vec<Section> {
        let mut reader = PatchReader::new(room);
        decode::lines(patch.as_bytes()).for_each(|line| reader.read(line));
        reader.sections
    }

    #[test]
    fn awkward_names_are_read_whole() {
        let patch = "diff --git a/x b/y b/x b/y\ndiff --git \"a/t\\tb\\351\" \"b/t\\tb\\351\"\n\
                     diff --git a/.env b/open\nrename from .env\nrename to open\ndiff --git a/one b/two\n";
        let names: Vec<_> = read(patch, 100).into_iter().map(|section| (section.old_name, section.name)).collect();
        let name = |bytes: &[u8]| Some(decode::path(bytes).to_owned());
        assert_eq!(
            names,
            [(None, name(b"x b/y")), (None, name(b"t\tb\xE9")), (name(b".env"), name(b"open")), (None, None)]
        );
    }

    #[test]
    fn a_file_with_no_room_is_still_counted_and_leaves_room_for_the_next() {
        let big = format!("diff --git a/big b/big\n--- a/big\n+++ b/big\n@@ -1 +1,50 @@\n--- x\n{}", "+y\n".repeat(50));
        let sections = read(&format!("{big}diff --git a/small b/small\n@@ -1 +1 @@\n-a\n+b\n"), 40);
        assert_eq!((sections[0].summary.added, sections[0].summary.removed, &sections[0].hunks), (50, 1, &None));
        assert_eq!(sections[1].hunks.as_deref(), Some(&b"@@ -1 +1 @@\n-a\n+b\n"[..]));
    }
}
