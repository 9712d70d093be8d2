//! Reads patches as git, diff and models write them, and fits their hunks to a file.

mod anchors;
mod envelope;
mod fit;
mod names;
mod unified;

use toolcrib_core::{Error, ErrorCode, Result};

pub(super) use fit::apply;

/// What a patch does to one file.
#[derive(Debug, Default)]
pub(super) struct FilePatch {
    /// `None` for a new file.
    pub old: Option<String>,
    /// `None` for a deleted one.
    pub new: Option<String>,
    pub naming: Naming,
    pub old_mode: Option<u32>,
    pub new_mode: Option<u32>,
    pub hunks: Vec<Hunk>,
}

/// What two different names mean.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Naming {
    /// As in `diff f.orig f`: whichever exists is the file.
    #[default]
    Either,
    Rename,
    Copy,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Hunk {
    /// The line number in the header, from 1.
    pub old_start: Option<usize>,
    /// Text from the header, such as a function's first line, that the hunk comes after.
    pub anchors: Vec<String>,
    /// Without their LF, but with a CR if the patch had one.
    pub lines: Vec<(Side, String)>,
    pub old_unterminated: bool,
    pub new_unterminated: bool,
    pub at_end: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Side {
    Both,
    Old,
    New,
}

pub(super) const LINK_MODE: u32 = 0o120000;

impl Hunk {
    /// Takes a line of the hunk's body. False means that it is none.
    fn push(&mut self, line: &str) -> bool {
        let side = match line.as_bytes().first() {
            Some(b' ') => Side::Both,
            Some(b'-') => Side::Old,
            Some(b'+') => Side::New,
            Some(b'\\') => {
                let last = self.lines.last().map(|(side, _)| *side);
                self.old_unterminated |= last != Some(Side::New);
                self.new_unterminated |= last != Some(Side::Old);
                return true;
            }
            // Editors and models drop the space before an empty line of context.
            _ if is_blank(line) => {
                self.lines.push((Side::Both, line.to_owned()));
                return true;
            }
            _ => return false,
        };
        self.lines.push((side, line[1..].to_owned()));
        true
    }

    /// The hunk without the empty lines at its end, which may only have set it apart from the next one.
    fn without_last_blanks(&self) -> Option<Self> {
        let is_gap = |(side, line): &&(Side, String)| *side == Side::Both && line.trim().is_empty();
        let mut lines = self.lines[..self.lines.len() - self.lines.iter().rev().take_while(is_gap).count()].to_vec();
        // Some writers take a file's final newline for the start of one more line.
        if lines.len() == self.lines.len() && self.old_start.is_none() {
            let last_old = lines.iter().rposition(|(side, _)| *side != Side::New);
            lines.remove(last_old.filter(|at| lines[*at].0 == Side::Old && is_blank(&lines[*at].1))?);
            lines.pop_if(|(side, line)| *side == Side::New && is_blank(line));
        }
        let can_be_placed = lines.iter().any(|(side, _)| *side != Side::New)
            || (self.old_start.is_none() && self.count(Side::Old) == 0);
        (can_be_placed && lines.len() < self.lines.len()).then(|| Self { lines, ..self.clone() })
    }

    pub fn count(&self, side: Side) -> usize {
        self.lines.iter().filter(|(own, _)| *own == side).count()
    }
}

fn is_blank(line: &str) -> bool {
    line.is_empty() || line == "\r"
}

fn malformed(index: usize, problem: impl std::fmt::Display) -> Error {
    ErrorCode::PatchFailed.with(format!("line {} of the patch {problem}", index + 1))
}

fn not_a_hunk_line(index: usize, line: &str) -> Error {
    let line = toolcrib_core::text::shorten(line, 80);
    malformed(index, format_args!("is `{line}`, but each line of a hunk must start with a space, `-` or `+`"))
}

pub(super) fn parse(patch: &str) -> Result<Vec<FilePatch>> {
    let patch = patch.trim_start_matches('\u{feff}');
    let line_end = if patch.contains('\n') { '\n' } else { '\r' };
    let mut lines: Vec<&str> = patch.strip_suffix(line_end).unwrap_or(patch).split(line_end).collect();
    if let Some(index) = lines.iter().position(|line| line.starts_with("\u{1b}[")) {
        return Err(malformed(index, "starts with a colour code; make the diff again with --color=never"));
    }
    // `*** Begin Patch` does not decide the format, since models put it round unified diffs too.
    let starts = ["diff ", "--- ", "*** Add File:", "*** Update File:", "*** Delete File:"];
    let is_header = |line: &str| {
        let line = Some(line.trim_start()).filter(|line| line.starts_with("***")).unwrap_or(line);
        starts.iter().any(|start| line.starts_with(start))
    };
    let first = lines.iter().find(|line| is_header(line)).map_or("", |line| line.trim_start());
    // A CR on a header means that the whole patch was saved with CRLF. Otherwise a CR belongs to the file's line.
    if first.ends_with('\r') {
        lines.iter_mut().for_each(|line| *line = line.strip_suffix('\r').unwrap_or(line));
    }
    let files = if first.starts_with("***") { envelope::parse(&lines)? } else { unified::parse(&lines)? };
    match files.is_empty() {
        false => Ok(files),
        true => Err(ErrorCode::PatchFailed.with(
            "the patch names no file. Start each file with `--- a/PATH` and `+++ b/PATH`, and each hunk with `@@`",
        )),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const NEW_FILE: &str = "diff --git a/f b/f\nnew file mode 100644\n--- /dev/null\n+++ b/f\n@@ -0,0 +1 @@\n+one\n";

    #[test]
    fn a_patch_means_the_same_however_it_was_saved() {
        let patch = NEW_FILE.to_owned() + "diff --git a/g b/h\nrename from g\nrename to h\n";
        let read = |patch: &str| format!("{:?}", parse(patch).unwrap());
        for saved in [
            patch.replace('\n', "\r"),
            patch.replace("+one\n", "+one\n   \n"),
            patch.replace(" b/f\n", " b/f \n"),
            patch.replace("to h\n", "to h \n"),
        ] {
            assert_eq!(read(&saved), read(&patch), "{saved:?}");
        }
    }

    #[test]
    fn a_name_that_really_ends_in_a_space_keeps_it() {
        for patch in
            ["diff --git a/f  b/f \nnew file mode 100644\n", "diff --git a/g b/f \nrename from g\nrename to f \n"]
        {
            assert_eq!(parse(patch).unwrap()[0].new.as_deref(), Some("f "), "{patch:?}");
        }
    }

    #[test]
    fn colour_codes_are_named_as_the_cause() {
        let error = parse(&NEW_FILE.replace("new file", "\u{1b}[1mnew file")).unwrap_err();
        assert!(error.message().contains("line 2 of the patch starts with a colour code"), "{error}");
    }
}
