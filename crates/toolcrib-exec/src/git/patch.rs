//! Splits git's patch output into files, and counts each file's lines.
//!
//! The deny list is applied to the names found here, so a file's content must never pass for a header. It cannot:
//! every line of content has a margin of `+`, `-` or a space.

use std::path::PathBuf;

use toolcrib_core::git::{ChangeKind, FileDiff, unquote};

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

/// Keeps at most `room` bytes of hunks. A file whose hunks do not fit keeps none, which leaves room for later files.
pub fn split_patch(patch: &[u8], mut room: usize) -> Vec<Section> {
    let mut sections: Vec<Section> = Vec::new();
    for line in decode::lines(patch) {
        let bare = line.strip_suffix(b"\n").unwrap_or(line);
        if let Some(started) = Section::started_by(bare) {
            sections.push(started);
            continue;
        }
        let Some(section) = sections.last_mut() else { continue };

        // A hunk starts with one `@` more than its margin has columns. A conflict's margin has two.
        if line.starts_with(b"@@") {
            section.margin = Some(line.iter().take_while(|byte| **byte == b'@').count() - 1);
        }
        match section.margin {
            Some(width) => section.read_hunk_line(line, width, &mut room),
            None => section.read_header(bare),
        }
    }
    sections
}

impl Section {
    /// A new section, if this line is the first of one.
    fn started_by(line: &[u8]) -> Option<Self> {
        let mut summary = FileDiff::default();
        let name = match line.strip_prefix(b"diff --cc ").or_else(|| line.strip_prefix(b"* Unmerged path ")) {
            Some(conflicted) => {
                summary.file.kind = ChangeKind::Conflicted;
                Some(name_from(conflicted))
            }
            None => line.strip_prefix(b"diff ")?.strip_prefix(b"--git ").and_then(repeated_name),
        };
        Some(Self { name, old_name: None, summary, hunks: Some(Vec::new()), margin: None })
    }

    fn read_hunk_line(&mut self, line: &[u8], margin_width: usize, room: &mut usize) {
        if !line.starts_with(b"@") {
            let margin = &line[..margin_width.min(line.len())];
            self.summary.added += u64::from(margin.contains(&b'+'));
            self.summary.removed += u64::from(margin.contains(&b'-'));
        }

        let Some(hunks) = &mut self.hunks else { return };
        if line.len() <= *room {
            *room -= line.len();
            hunks.extend(line);
        } else {
            *room += hunks.len();
            self.hunks = None;
        }
    }

    fn read_header(&mut self, line: &[u8]) {
        let summary = &mut self.summary;
        if let Some(old) = line.strip_prefix(b"rename from ") {
            self.old_name = Some(name_from(old));
            summary.file.kind = ChangeKind::Renamed;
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
    let middle = names.len() / 2;
    let old = unquote(names.get(..middle)?);
    let new = unquote(names.get(middle + 1..)?);
    let name = old.strip_prefix(b"a/")?;
    (Some(name) == new.strip_prefix(b"b/")).then(|| decode::path(name).to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(patch: &str, room: usize) -> Vec<Section> {
        split_patch(patch.as_bytes(), room)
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
