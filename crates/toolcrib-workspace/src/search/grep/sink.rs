//! Receives one file's matches from the searcher. It counts them all, and keeps the lines that a result has room for.

use std::io;

use grep_matcher::Matcher;
use grep_searcher::{Searcher, Sink, SinkContext, SinkMatch};
use toolcrib_core::files::{FileMatches, FoundLine, Search, Yield};

use super::collect::{Collector, MAX_KEPT_LINE_BYTES};
use super::pattern::Pattern;

/// About how many characters of a long line are shown.
const WINDOW_CHARS: usize = 200;

/// Gathers one file's matches.
pub struct Matches<'a> {
    pattern: &'a Pattern,
    request: &'a Search,
    collector: &'a Collector<'a>,
    pub found: FileMatches,
    /// Whether lines are still worth keeping. It is first asked when there is a line to keep.
    keeping: Option<bool>,
    kept_bytes: usize,
    has_excluded_lines: bool,
}

impl<'a> Matches<'a> {
    pub fn new(pattern: &'a Pattern, request: &'a Search, collector: &'a Collector, path: String) -> Self {
        let found = FileMatches::default().path(path);
        Self { pattern, request, collector, found, keeping: None, kept_bytes: 0, has_excluded_lines: false }
    }

    fn keep(&mut self, number: u64, line: &[u8], is_match: bool) {
        let wanted = || self.request.wanted == Yield::Lines && self.collector.has_room_for(&self.found.path);
        let keeping = self.keeping.unwrap_or_else(wanted) && self.found.count <= self.request.limit;
        self.keeping = Some(keeping && self.kept_bytes < MAX_KEPT_LINE_BYTES);
        if keeping {
            let text = self.window(line, is_match);
            self.kept_bytes += text.len() + size_of::<FoundLine>();
            self.found.lines.push(FoundLine::default().number(number).text(text).is_match(is_match));
        }
    }

    /// The line, or the part of a long one round its match.
    fn window(&self, line: &[u8], is_match: bool) -> String {
        let line = line.strip_suffix(b"\n").unwrap_or(line);
        let line = line.strip_suffix(b"\r").unwrap_or(line);
        let text = String::from_utf8_lossy(line);
        if text.chars().nth(WINDOW_CHARS + WINDOW_CHARS / 4).is_none() {
            return text.into_owned();
        }

        let found = self.pattern.matcher.find(text.as_bytes()).ok().flatten().filter(|_| is_match);
        let at = text.floor_char_boundary(found.map_or(0, |found| found.start()));
        let start = text[..at].char_indices().rev().take(WINDOW_CHARS * 2 / 5).last().map_or(at, |(start, _)| start);
        let lead = if start > 0 { "…" } else { "" };
        format!("{lead}{}", toolcrib_core::text::shorten(&text[start..], WINDOW_CHARS))
    }

    /// Drops the context of the matches that `exclude` removed.
    fn drop_orphans(&mut self) {
        let matches: Vec<u64> = self.found.lines.iter().filter(|line| line.is_match).map(|line| line.number).collect();
        let before = self.request.before as u64;
        let after = self.request.after as u64;
        self.found.lines.retain(|line| {
            let nearest = matches.get(matches.partition_point(|number| number + after < line.number));
            nearest.is_some_and(|number| *number <= line.number + before)
        });
    }
}

impl Sink for Matches<'_> {
    type Error = io::Error;

    fn matched(&mut self, _: &Searcher, found: &SinkMatch) -> io::Result<bool> {
        let excluded = self.pattern.exclude.as_ref().is_some_and(|exclude| {
            let text = found.bytes().strip_suffix(b"\n").unwrap_or(found.bytes());
            exclude.is_match(text.strip_suffix(b"\r").unwrap_or(text)).unwrap_or(false)
        });
        if excluded {
            self.has_excluded_lines = true;
            return Ok(true);
        }

        for (number, line) in (found.line_number().unwrap_or(0)..).zip(found.lines()) {
            self.found.count += 1;
            self.keep(number, line, true);
        }
        // For a path or a whole file, the first match is enough.
        Ok(matches!(self.request.wanted, Yield::Lines | Yield::Counts))
    }

    fn context(&mut self, _: &Searcher, context: &SinkContext) -> io::Result<bool> {
        self.keep(context.line_number().unwrap_or(0), context.bytes(), false);
        Ok(true)
    }

    fn finish(&mut self, _: &Searcher, _: &grep_searcher::SinkFinish) -> io::Result<()> {
        if self.has_excluded_lines {
            self.drop_orphans();
        }
        Ok(())
    }
}
