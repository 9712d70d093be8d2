//! Reads a window of lines from a text file, in memory that does not depend on the file's size.
//!
//! The start of the file shows its encoding and its line ends. Lines before the window are only counted, and only those
//! in it are decoded. For a tail, the file is first counted to its end, with marks to go back to.

use std::borrow::Cow;
use std::collections::VecDeque;
use std::io::{self, BufRead, BufReader};

use toolcrib_core::Result;
use toolcrib_core::files::{Line, Lines, ReadLines};
use toolcrib_core::report::FileNote;
use toolcrib_core::text::{Encoding, binary_error, line_terminator};

use super::transcode::{ReadFrom, as_utf8};
use super::{Opened, content_version, locate_readable, open, read_into};
use crate::cancellation::Cancellation;
use crate::classifier::logins::hidden_in;
use crate::failure::failure;
use crate::jail::Jail;
use crate::jail::locate::Lookup;

/// A file up to this size is read at once, and its encoding judged on all of it.
const HEAD_BYTES: u64 = 1 << 20;
/// Lines after the window are counted only if they take no more than this.
const MAX_COUNTED_REST: u64 = 16 << 20;
/// The most that one window keeps of its long lines, for `read_output`.
const MAX_LONG_LINE_BYTES: usize = 8 << 20;

pub fn read(jail: &Jail, request: &ReadLines, cancellation: &Cancellation) -> Result<Lines> {
    let lookup = Lookup { look_alike: true, outside_jail: request.outside_jail, ..Lookup::default() };
    let opened = open(&locate_readable(jail, &request.path, lookup)?)?;
    let mut head = Vec::new();
    read_into(&mut head, &opened.file, &opened.stat, 0, HEAD_BYTES).map_err(|error| failure(&opened.shown, error))?;
    of_opened(&opened, &head, request, cancellation)
}

/// `head` is the file's first [`HEAD_BYTES`], or all of it.
pub(super) fn of_opened(
    opened: &Opened,
    head: &[u8],
    request: &ReadLines,
    cancellation: &Cancellation,
) -> Result<Lines> {
    let hidden = hidden_in(opened.shown.as_ref(), head);
    let has_secrets = matches!(hidden, Cow::Owned(_));
    let head = &*hidden;

    // UTF-16 is read from the file itself, and so is not for one whose secrets are to be hidden.
    let encoding = match request.encoding.as_ref().filter(|_| !has_secrets) {
        Some(label) => Encoding::from_label(label)?.as_found_in(head),
        None => Encoding::detect(head).ok_or_else(|| binary_error(&opened.shown, head))?,
    };
    let terminator =
        if encoding.is_utf16() { line_terminator(encoding.decode(head).as_bytes()) } else { line_terminator(head) };
    let source = Source { opened, head, encoding, terminator, cancellation };
    let window = source.window(request).map_err(|error| failure(&opened.shown, error))?;

    let mut notes = opened.notes.clone();
    notes.extend(has_secrets.then(|| FileNote::SecretsHidden.into()));
    let window_encoding = source.encoding_of(&window, request);
    if let Some(guessed) = [encoding, window_encoding].into_iter().find(|encoding| encoding.is_guess()) {
        notes.push(FileNote::GuessedEncoding { encoding: guessed.name().into() }.into());
    }

    let mut decoder = LineDecoder { encoding: window_encoding, met_invalid_bytes: false };
    let lines: Vec<Line> = window.lines.into_iter().map(|line| decoder.decode(line)).collect();
    if decoder.met_invalid_bytes {
        notes.push(FileNote::InvalidBytes { encoding: window_encoding.name().into() }.into());
    }

    let mut reply = Lines::default().path(&opened.shown).first_line(window.first_line).lines(lines);
    if request.remember {
        reply.version =
            if source.is_whole() && !has_secrets { content_version(head) } else { opened.stat.content_version() };
    }
    Ok(reply.total_lines(window.total_lines).bytes_after(window.bytes_after).notes(notes))
}

struct Window {
    first_line: u64,
    lines: Vec<RawLine>,
    total_lines: Option<u64>,
    bytes_after: u64,
}

/// A line that has not been decoded, without its ending.
#[derive(Default)]
struct RawLine {
    bytes: Vec<u8>,
    /// How many more bytes it had.
    dropped: u64,
}

struct LineDecoder {
    encoding: Encoding,
    met_invalid_bytes: bool,
}

impl LineDecoder {
    fn decode(&mut self, line: RawLine) -> Line {
        let bytes = match String::from_utf8(line.bytes) {
            Ok(text) if self.encoding.is_utf8() && line.dropped == 0 => return Line::default().text(text),
            Ok(text) => text.into_bytes(),
            Err(error) => error.into_bytes(),
        };

        // A line that was cut may end in half a character, which is no fault of the file's.
        let text = self.encoding.decode(&bytes);
        let text = if line.dropped > 0 { text.trim_end_matches('\u{fffd}') } else { &text };
        self.met_invalid_bytes |= text.as_bytes() != bytes && text.contains('\u{fffd}');
        Line::default().text(text).dropped_bytes(line.dropped)
    }
}

/// An open text file, with what its start has shown.
struct Source<'a> {
    opened: &'a Opened,
    head: &'a [u8],
    encoding: Encoding,
    terminator: u8,
    cancellation: &'a Cancellation,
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

    /// The encoding that the window's bytes are in.
    fn encoding_of(&self, window: &Window, request: &ReadLines) -> Encoding {
        if self.encoding.is_utf16() {
            return Encoding::UTF8;
        }
        if request.encoding.is_some() || self.is_whole() || !self.head.is_ascii() {
            return self.encoding;
        }

        // The start gave no clue, so the window has to.
        let sample: Vec<&[u8]> = window.lines.iter().map(|line| line.bytes.as_slice()).collect();
        Encoding::guess(&sample.join(&b'\n'))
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
            Box::new(BufReader::with_capacity(256 << 10, ReadFrom::new(&self.opened.file, offset)))
        };
        Scanner { input, at: mark, mid_line: false, terminator: self.terminator, cancellation: self.cancellation }
    }

    fn window(&self, request: &ReadLines) -> io::Result<Window> {
        let mut first_line = request.start_line.max(1);
        let mut total_lines = None;
        let mut from = Mark::default();
        if let Some(tail) = request.tail {
            let count = self.scan_from(from).count_to_end(tail)?;
            first_line = count.lines.saturating_sub(tail) + 1;
            total_lines = Some(count.lines);
            from = count.before_tail;
        }
        let last_line = total_lines.or(request.end_line).unwrap_or(u64::MAX);
        let wanted = last_line.saturating_sub(first_line - 1).min(request.max_lines);

        let mut scanner = self.scan_from(from);
        scanner.skip_to(first_line - 1)?;
        let lines = scanner.take_lines(wanted, request)?;

        let unit = if self.encoding.is_utf16() { 2 } else { 1 };
        let bytes_after = self.opened.stat.size().saturating_sub(scanner.at.offset * unit);
        if total_lines.is_none() && (bytes_after <= MAX_COUNTED_REST || scanner.input.fill_buf()?.is_empty()) {
            total_lines = Some(scanner.count_to_end(0)?.lines);
        }
        Ok(Window { first_line, lines, total_lines, bytes_after })
    }
}

struct Count {
    lines: u64,
    /// A mark from which the lines of the tail can be reached.
    before_tail: Mark,
}

/// Moves forward through the text, and counts the line ends that it passes.
struct Scanner<'a> {
    input: Box<dyn BufRead + 'a>,
    at: Mark,
    /// Bytes have passed since the last line end.
    mid_line: bool,
    terminator: u8,
    cancellation: &'a Cancellation,
}

impl Scanner<'_> {
    /// Consumes as much of the next chunk as `take` says, given the chunk and the terminator. False is the end.
    fn advance(&mut self, take: impl FnOnce(&[u8], u8) -> usize) -> io::Result<bool> {
        self.cancellation.check().map_err(io::Error::other)?;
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

    /// Counts the file's lines, and keeps only the marks that its last `tail` lines may need.
    fn count_to_end(&mut self, tail: u64) -> io::Result<Count> {
        let mut marks = VecDeque::from([self.at]);
        while self.advance(|chunk, _| chunk.len())? {
            if marks.back().is_some_and(|last| last.line_ends < self.at.line_ends) {
                marks.push_back(self.at);
            }
            while marks.get(1).is_some_and(|next| self.at.line_ends - next.line_ends > tail) {
                marks.pop_front();
            }
        }
        Ok(Count { lines: self.at.line_ends + u64::from(self.mid_line), before_tail: marks[0] })
    }

    /// Up to `wanted` lines, as far as the request's limit on bytes allows. The first is taken whatever it costs.
    fn take_lines(&mut self, wanted: u64, request: &ReadLines) -> io::Result<Vec<RawLine>> {
        // A character has up to four bytes. One more character shows that a line is too long.
        let shown_bytes = request.max_line_length.saturating_mul(4).saturating_add(4);
        let mut room_for_long_lines = MAX_LONG_LINE_BYTES;
        let mut cost = 0;

        let mut lines = Vec::new();
        while (lines.len() as u64) < wanted {
            let Some(line) = self.line(shown_bytes.max(room_for_long_lines))? else { break };
            cost += line.bytes.len().min(request.max_line_length) as u64 + 1;
            if cost > request.max_bytes && !lines.is_empty() {
                break;
            }
            room_for_long_lines = room_for_long_lines.saturating_sub(line.bytes.len().saturating_sub(shown_bytes));
            lines.push(line);
        }
        Ok(lines)
    }

    /// The next line, of which at most `keep` bytes are kept.
    fn line(&mut self, keep: usize) -> io::Result<Option<RawLine>> {
        let start = self.at;
        let mut line = RawLine::default();
        while self.at.line_ends == start.line_ends {
            let copy = |chunk: &[u8], terminator: u8| {
                let end = memchr::memchr(terminator, chunk);
                let text = &chunk[..end.unwrap_or(chunk.len())];
                let kept = text.len().min(keep - line.bytes.len());
                line.bytes.extend_from_slice(&text[..kept]);
                line.dropped += (text.len() - kept) as u64;
                end.map_or(chunk.len(), |at| at + 1)
            };
            if !self.advance(copy)? {
                break;
            }
        }

        line.bytes.pop_if(|last| *last == b'\r' && line.dropped == 0);
        Ok((self.at.offset > start.offset).then_some(line))
    }
}
