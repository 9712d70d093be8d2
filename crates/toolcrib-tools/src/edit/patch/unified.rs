//! Unified diffs, with or without git's extended headers.

use toolcrib_core::Result;

use super::{FilePatch, Hunk, Naming, Side, is_blank, malformed, names, not_a_hunk_line};

pub(super) fn parse(lines: &[&str]) -> Result<Vec<FilePatch>> {
    let mut parser = Parser { lines, at: 0 };
    let mut files = Vec::new();
    // Between a file's hunks and the next mail, a line that looks like part of a hunk must not be lost in silence.
    let (mut after_hunks, mut fenced) = (false, false);
    while let Some(line) = parser.peek() {
        if line.starts_with("diff --git ") || parser.at_file_markers(parser.at) {
            files.push(parser.file()?);
            after_hunks = true;
            continue;
        }
        if line.starts_with("@@") {
            return Err(malformed(
                parser.at,
                "starts a hunk, but no `--- a/PATH` and `+++ b/PATH` lines lead up to it",
            ));
        }
        if line.starts_with("Binary files ") {
            return Err(binary(parser.at));
        }
        let fence = line.starts_with("```");
        fenced |= fence && files.is_empty();
        after_hunks &= !(starts_commit(line) || (fence && fenced));
        if after_hunks && line.starts_with(['+', '-']) && line != "-- " {
            let stray = (0..parser.at)
                .rev()
                .find(|index| !lines[*index].starts_with(' ') && !is_blank(lines[*index]))
                .unwrap_or(parser.at);
            return Err(not_a_hunk_line(stray, lines[stray]));
        }
        parser.at += 1;
    }
    Ok(files)
}

fn starts_commit(line: &str) -> bool {
    let id =
        line.strip_prefix("From ").or_else(|| line.strip_prefix("commit ")).and_then(|rest| rest.split(' ').next());
    id.is_some_and(|id| id.len() >= 7 && id.bytes().all(|digit| digit.is_ascii_hexdigit()))
}

/// Whether diff, git or a model's wrapping puts such a line after a hunk.
fn may_follow_a_hunk(line: &str) -> bool {
    let starts = ["@@", "--- ", "diff ", "Index: ", "Only in ", "Binary files ", "```", "*** End"];
    starts.iter().any(|start| line.starts_with(start)) || starts_commit(line)
}

fn binary(index: usize) -> toolcrib_core::Error {
    malformed(index, "changes a binary file, which apply_patch cannot do; leave that file out")
}

/// Reads what follows `@@`, and returns the two counts of lines if it gives them.
pub(super) fn read_header(hunk: &mut Hunk, header: &str) -> Option<(usize, usize)> {
    let (ranges, text) = header.split_once("@@").unwrap_or((header, ""));
    let range = |sign: char| {
        let range = ranges.split_whitespace().find_map(|word| word.strip_prefix(sign))?;
        let (start, count) = range.split_once(',').unwrap_or((range, "1"));
        start.parse::<usize>().ok().zip(count.parse::<usize>().ok())
    };
    let numbered = range('-').zip(range('+'));
    let anchor = if numbered.is_some() || !text.trim().is_empty() { text } else { ranges }.trim();
    // `@@ -x,y +x,y @@` stands for numbers that the writer did not work out.
    let is_text = anchor.contains(char::is_alphabetic) && !(anchor.starts_with('-') && anchor.contains(" +"));
    hunk.anchors.extend(is_text.then(|| anchor.to_owned()));
    let ((start, old_count), (_, new_count)) = numbered?;
    hunk.old_start = Some(start);
    Some((old_count, new_count))
}

struct Parser<'a> {
    lines: &'a [&'a str],
    at: usize,
}

impl<'a> Parser<'a> {
    fn peek(&self) -> Option<&'a str> {
        self.lines.get(self.at).copied()
    }

    fn starts(&self, index: usize, prefix: &str) -> bool {
        self.lines.get(index).is_some_and(|line| line.starts_with(prefix))
    }

    fn past_white_space(&self, index: usize) -> usize {
        index + self.lines[index..].iter().take_while(|line| line.trim().is_empty()).count()
    }

    fn at_file_markers(&self, index: usize) -> bool {
        self.starts(index, "--- ") && self.starts(index + 1, "+++ ")
    }

    fn file(&mut self) -> Result<FilePatch> {
        let (mut file, first) = (FilePatch::default(), self.at);
        let git_names = self.peek().and_then(|line| line.strip_prefix("diff --git ")).map(names::on_git_line);
        if let Some(pair) = &git_names {
            let (mut old, mut new) = pair.clone().unzip();
            names::strip_prefixes(&mut old, &mut new);
            (file.old, file.new) = (old, new);
            self.at += 1;
            self.extended_headers(&mut file)?;
        }
        if self.at_file_markers(self.at) {
            let [mut old, mut new] = [0, 1].map(|offset| names::on_marker_line(&self.lines[self.at + offset][4..]));
            if git_names.is_none() {
                names::strip_prefixes(&mut old, &mut new);
                (file.old, file.new) = (old, new);
            } else {
                (file.old, file.new) = (old.and(file.old), new.and(file.new));
            }
            self.at += 2;
        }
        while self.starts(self.at, "@@") {
            file.hunks.push(self.hunk(git_names.is_some(), file.old.is_none())?);
            self.at = self.past_white_space(self.at);
        }
        if (file.old.is_none() && file.new.is_none())
            || (git_names.is_none() && file.hunks.is_empty() && file.new.is_some())
        {
            return Err(malformed(
                first,
                "starts a file that has no name or no hunk; each hunk starts with an `@@` line",
            ));
        }
        Ok(file)
    }

    fn extended_headers(&mut self, file: &mut FilePatch) -> Result<()> {
        let mode = |text: &str| u32::from_str_radix(text.trim(), 8).ok();
        let git_line = self.lines[self.at - 1];
        while let Some(line) = self.peek() {
            let words: Vec<&str> = line.splitn(3, ' ').collect();
            match words[..] {
                ["old", "mode", rest] => file.old_mode = mode(rest),
                ["new", "mode", rest] => file.new_mode = mode(rest),
                ["new", "file", rest] => (file.old, file.new_mode) = (None, mode(rest.trim_start_matches("mode"))),
                ["deleted", "file", rest] => (file.new, file.old_mode) = (None, mode(rest.trim_start_matches("mode"))),
                ["rename", "from", name] => (file.old, file.naming) = (Some(names::unquote(name)), Naming::Rename),
                ["copy", "from", name] => (file.old, file.naming) = (Some(names::unquote(name)), Naming::Copy),
                ["rename" | "copy", "to", name] => {
                    file.new = Some(names::unquote(if git_line.ends_with(name) { name } else { name.trim_end() }));
                }
                ["index", _, rest] => file.old_mode = file.old_mode.or(mode(rest)),
                ["index" | "similarity" | "dissimilarity", ..] => {}
                ["Binary", "files", _] | ["GIT", "binary", _] => return Err(binary(self.at)),
                _ => break,
            }
            self.at += 1;
        }
        match [file.old_mode, file.new_mode].contains(&Some(0o160000)) {
            true => Err(malformed(self.at - 1, "changes a submodule, which apply_patch cannot do; leave it out")),
            false => Ok(()),
        }
    }

    fn hunk(&mut self, from_git: bool, new_file: bool) -> Result<Hunk> {
        let mut hunk = Hunk::default();
        let counts = read_header(&mut hunk, &self.lines[self.at][2..]);
        self.at += 1;
        let counted = counts.and_then(|counts| self.end_by_count(counts, from_git));
        let end = counted.map_or_else(|| self.end_by_look(new_file), Ok)?;
        self.lines[self.at..end].iter().for_each(|line| _ = hunk.push(line));
        // A new file has no context, so an empty line is one that lost its `+`.
        hunk.lines.iter_mut().filter(|(_, line)| new_file && is_blank(line)).for_each(|(side, _)| *side = Side::New);
        self.at = end;
        Ok(hunk)
    }

    fn is_body(&self, index: usize) -> bool {
        let next_file = self.at_file_markers(index) && self.starts(index + 2, "@@");
        self.lines.get(index).is_some_and(|line| is_blank(line) || line.starts_with([' ', '-', '+', '\\']))
            && !next_file
    }

    /// Where the hunk ends if its header counts right, which settles whether a `--- ` line is a removal or a new file.
    fn end_by_count(&self, (mut old, mut new): (usize, usize), from_git: bool) -> Option<usize> {
        let mut end = self.at;
        while old > 0 || new > 0 || self.starts(end, "\\") {
            let (in_old, in_new) = match self.lines.get(end).filter(|_| from_git || self.is_body(end))?.bytes().next() {
                Some(b' ' | b'\r') | None => (1, 1),
                Some(b'-') => (1, 0),
                Some(b'+') => (0, 1),
                Some(b'\\') => (0, 0),
                Some(_) => return None,
            };
            (old, new, end) = (old.checked_sub(in_old)?, new.checked_sub(in_new)?, end + 1);
        }
        let next = self.past_white_space(end);
        (!self.is_body(next) || self.lines[next] == "-- ").then_some(end)
    }

    /// Text that adjoins the hunk, or follows a new file's, may be lines that lost their `+`, so it is refused.
    fn end_by_look(&self, new_file: bool) -> Result<usize> {
        let end = (self.at..).find(|index| !self.is_body(*index)).unwrap_or(self.at);
        let gap = self.lines[self.at..end].iter().rev().take_while(|line| is_blank(line)).count();
        match self.lines.get(end) {
            Some(line) if (gap == 0 || new_file) && !may_follow_a_hunk(line) => Err(not_a_hunk_line(end, line)),
            _ => Ok(end - gap),
        }
    }
}
