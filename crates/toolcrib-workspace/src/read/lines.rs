//! Windows of lines, streamed so that memory does not depend on the file's size.

use std::collections::VecDeque;
use std::io::{self, BufRead, BufReader};

use crate::failure::failure;
use toolcrib_core::Result;
use toolcrib_core::files::{Line, Lines, ReadLines};
use toolcrib_core::text::{Encoding, binary_error, line_terminator};

use super::transcode::{ReadFrom, as_utf8};
use crate::jail::Jail;
use crate::jail::locate::Lookup;
use crate::read::{self, Opened};
use crate::watch::Watch;

/// A file up to this size is read at once, and its encoding judged on all of it.
const HEAD_BYTES: u64 = 1 << 20;
/// Lines after the window are counted only if they take no more than this.
const MAX_COUNTED_REST: u64 = 16 << 20;
/// The most that one window keeps of its long lines, for `read_output`.
const MAX_LONG_LINE_BYTES: usize = 8 << 20;

pub fn read(jail: &Jail, request: &ReadLines, watch: &Watch) -> Result<Lines> {
    let lookup = Lookup { look_alike: true, outside_jail: request.outside_jail, ..Lookup::default() };
    let opened = read::open(&read::locate_readable(jail, &request.path, lookup)?)?;
    let failed = |error| failure(&opened.shown, error);
    let mut head = Vec::new();
    read::read_into(&mut head, &opened.file, &opened.stat, 0, HEAD_BYTES).map_err(failed)?;
    let mut encoding = match &request.encoding {
        Some(label) => Encoding::from_label(label)?.as_found_in(&head),
        None => Encoding::detect(&head).ok_or_else(|| binary_error(&opened.shown, &head))?,
    };
    let terminator = match encoding.is_utf16() {
        true => line_terminator(encoding.decode(&head).as_bytes()),
        false => line_terminator(&head),
    };
    let source = Source { opened: &opened, head: &head, encoding, terminator, watch };
    let window = source.window(request).map_err(failed)?;

    if encoding.is_utf16() {
        encoding = Encoding::UTF8;
    } else if request.encoding.is_none() && !source.is_whole() && head.is_ascii() {
        // The start gave no clue, so the window has to.
        let sample: Vec<&[u8]> = window.lines.iter().map(|(bytes, _)| bytes.as_slice()).collect();
        encoding = Encoding::detect(&sample.join(&b'\n')).filter(|found| !found.is_utf16()).unwrap_or(encoding);
    }
    let mut notes = opened.notes.clone();
    notes.extend(source.encoding.note().or(encoding.note()).map(|note| note + "; pass `encoding` if it looks wrong"));
    let mut invalid = false;
    let decode = |(bytes, dropped): (Vec<u8>, u64)| {
        let text = match String::from_utf8(bytes) {
            Ok(text) if encoding.is_utf8() && dropped == 0 => text,
            other => {
                let bytes = other.map_or_else(|error| error.into_bytes(), String::into_bytes);
                let text = encoding.decode(&bytes);
                let text = if dropped > 0 { text.trim_end_matches('\u{fffd}') } else { &text };
                invalid |= text.as_bytes() != bytes && text.contains('\u{fffd}');
                text.to_owned()
            }
        };
        Line::default().text(text).dropped_bytes(dropped)
    };
    let lines: Vec<Line> = window.lines.into_iter().map(decode).collect();
    notes.extend(invalid.then(|| format!("bytes that are not valid {} are shown as \u{fffd}", encoding.name())));
    let reply = Lines::default().path(&opened.shown).first_line(window.first_line).lines(lines);
    Ok(reply.total_lines(window.total_lines).bytes_after(window.bytes_after).notes(notes))
}

struct Window {
    first_line: u64,
    /// Each line's bytes, and how many more it had.
    lines: Vec<(Vec<u8>, u64)>,
    total_lines: Option<u64>,
    bytes_after: u64,
}

struct Source<'a> {
    opened: &'a Opened,
    head: &'a [u8],
    encoding: Encoding,
    terminator: u8,
    watch: &'a Watch,
}

/// A place in the text: an offset, and the number of line ends before it.
#[derive(Clone, Copy, Default)]
struct Mark {
    offset: u64,
    line_ends: u64,
}

impl Source<'_> {
    fn is_whole(&self) -> bool {
        (self.head.len() as u64) < HEAD_BYTES
    }

    /// UTF-16 is scanned as UTF-8, from its start. In every other encoding a line end is a byte of its own.
    fn scan_from(&self, mark: Mark) -> Scanner<'_> {
        let mark = if self.encoding.is_utf16() { Mark::default() } else { mark };
        let offset = mark.offset + self.encoding.bom().len() as u64;
        let input: Box<dyn BufRead> = if self.encoding.is_utf16() {
            Box::new(BufReader::new(as_utf8(&self.opened.file, self.encoding)))
        } else if self.is_whole() {
            Box::new(&self.head[offset as usize..])
        } else {
            Box::new(BufReader::with_capacity(256 << 10, ReadFrom(&self.opened.file, offset)))
        };
        Scanner { input, at: mark, mid_line: false, terminator: self.terminator, watch: self.watch }
    }

    fn window(&self, request: &ReadLines) -> io::Result<Window> {
        let (mut first_line, mut total_lines, mut from) = (request.start_line.max(1), None, Mark::default());
        if let Some(tail) = request.tail {
            let total;
            (total, from) = self.scan_from(from).count_to_end(tail)?;
            (first_line, total_lines) = (total.saturating_sub(tail) + 1, Some(total));
        }
        let last_line = total_lines.or(request.end_line).unwrap_or(u64::MAX);
        let wanted = last_line.saturating_sub(first_line - 1).min(request.max_lines);

        let mut scanner = self.scan_from(from);
        scanner.skip_to(first_line - 1)?;
        let (mut lines, mut cost, mut long_allowance) = (Vec::new(), 0, MAX_LONG_LINE_BYTES);
        let shown_bytes = request.max_line_length.saturating_mul(4).saturating_add(4);
        while (lines.len() as u64) < wanted {
            let Some((line, dropped)) = scanner.line(shown_bytes.max(long_allowance))? else { break };
            cost += line.len().min(request.max_line_length) as u64 + 1;
            if cost > request.max_bytes && !lines.is_empty() {
                break;
            }
            long_allowance = long_allowance.saturating_sub(line.len().saturating_sub(shown_bytes));
            lines.push((line, dropped));
        }
        let unit = if self.encoding.is_utf16() { 2 } else { 1 };
        let bytes_after = self.opened.stat.size().saturating_sub(scanner.at.offset * unit);
        if total_lines.is_none() && (bytes_after <= MAX_COUNTED_REST || scanner.input.fill_buf()?.is_empty()) {
            total_lines = Some(scanner.count_to_end(0)?.0);
        }
        Ok(Window { first_line, lines, total_lines, bytes_after })
    }
}

struct Scanner<'a> {
    input: Box<dyn BufRead + 'a>,
    at: Mark,
    /// Bytes have passed since the last line end.
    mid_line: bool,
    terminator: u8,
    watch: &'a Watch,
}

impl Scanner<'_> {
    /// Consumes as much of the next chunk as `take` says, given the chunk and the terminator. False is the end.
    fn advance(&mut self, take: impl FnOnce(&[u8], u8) -> usize) -> io::Result<bool> {
        self.watch.check().map_err(io::Error::other)?;
        let chunk = self.input.fill_buf()?;
        let taken = &chunk[..take(chunk, self.terminator)];
        let Some(last) = taken.last() else { return Ok(false) };
        self.mid_line = *last != self.terminator;
        self.at.line_ends += memchr::memchr_iter(self.terminator, taken).count() as u64;
        let count = taken.len();
        self.at.offset += count as u64;
        self.input.consume(count);
        Ok(true)
    }

    fn skip_to(&mut self, line_ends: u64) -> io::Result<()> {
        while let Some(more) = line_ends.checked_sub(self.at.line_ends + 1) {
            let through = |chunk: &[u8], terminator: u8| {
                let ends = || memchr::memchr_iter(terminator, chunk);
                let within = (more < chunk.len() as u64).then(|| ends().nth(more as usize)).flatten();
                within.map_or(chunk.len(), |at| at + 1)
            };
            if !self.advance(through)? {
                break;
            }
        }
        Ok(())
    }

    /// The number of lines in the file, and a mark from which its last `tail` lines can be reached.
    fn count_to_end(&mut self, tail: u64) -> io::Result<(u64, Mark)> {
        let mut marks = VecDeque::from([self.at]);
        while self.advance(|chunk, _| chunk.len())? {
            if marks.back().is_some_and(|last| last.line_ends < self.at.line_ends) {
                marks.push_back(self.at);
            }
            while marks.get(1).is_some_and(|next| self.at.line_ends - next.line_ends > tail) {
                marks.pop_front();
            }
        }
        Ok((self.at.line_ends + u64::from(self.mid_line), marks[0]))
    }

    /// The next line without its ending, up to `keep` bytes of it, and the number of bytes that were dropped.
    fn line(&mut self, keep: usize) -> io::Result<Option<(Vec<u8>, u64)>> {
        let (start, mut line, mut dropped) = (self.at, Vec::new(), 0);
        while self.at.line_ends == start.line_ends {
            let copy = |chunk: &[u8], terminator: u8| {
                let end = memchr::memchr(terminator, chunk);
                let text = &chunk[..end.unwrap_or(chunk.len())];
                let kept = text.len().min(keep - line.len());
                line.extend_from_slice(&text[..kept]);
                dropped += (text.len() - kept) as u64;
                end.map_or(chunk.len(), |at| at + 1)
            };
            if !self.advance(copy)? {
                break;
            }
        }
        line.pop_if(|last| *last == b'\r' && dropped == 0);
        Ok((self.at.offset > start.offset).then_some((line, dropped)))
    }
}
