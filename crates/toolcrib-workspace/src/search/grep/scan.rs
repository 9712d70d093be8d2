//! Searches one file after another on one thread.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;
use std::time::{Duration, Instant};

use grep_matcher::Matcher;
use grep_searcher::{Searcher, SearcherBuilder};
use toolcrib_core::files::{FileBytes, Search, Yield};
use toolcrib_core::text::notebook::{Notebook, Outputs, is_notebook};
use toolcrib_core::text::{Encoding, binary_error, line_terminator};
use toolcrib_core::{Error, ErrorCode, Result};
use toolcrib_sys::fs as sys;
use toolcrib_sys::fs::Stat;

use super::collect::Collector;
use super::pattern::Pattern;
use super::sink::Matches;
use crate::read;
use crate::read::transcode::{AsciiOnly, NotAscii, ReadFrom, as_utf8, without_crlf};
use crate::search::Tree;
use crate::search::walk::{Visit, Visitor};
use crate::watch::Watch;

/// A larger file is streamed, when the search allows it.
const WHOLE_FILE_BYTES: u64 = 256 << 10;
/// A pattern that can match outside ASCII needs the encoding, which only the whole file may show. Up to this size it is read whole.
const WHOLE_FOR_ENCODING_BYTES: u64 = 32 << 20;
/// No pattern that compiles takes long on less than this, so such a file needs no deadline.
const UNTIMED_BYTES: usize = 32 << 10;
const BYTES_PER_TIMEOUT: u64 = 64 << 20;

pub struct Scanner<'a> {
    tree: &'a Tree,
    request: &'a Search,
    pattern: Pattern,
    collector: &'a Collector<'a>,
    watch: &'a Watch,
    searcher: Searcher,
    buffer: Vec<u8>,
}

impl Visitor for Scanner<'_> {
    const READS_CONTENT: bool = true;

    fn visit(&mut self, visit: &Visit) -> Result<()> {
        match visit.directory().and_then(|directory| sys::open_file(directory, visit.name)) {
            Ok((file, stat)) => self.scan(&file, &stat, visit.absolute),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
            Err(error) => Err(self.unreadable(visit.absolute, error)),
        }
    }
}

impl<'a> Scanner<'a> {
    pub fn new(
        tree: &'a Tree,
        request: &'a Search,
        pattern: Pattern,
        collector: &'a Collector,
        watch: &'a Watch,
    ) -> Self {
        let with_lines = request.wanted == Yield::Lines;
        let searcher = SearcherBuilder::new()
            .multi_line(request.multiline)
            .line_number(with_lines)
            .before_context(if with_lines { request.before } else { 0 })
            .after_context(if with_lines { request.after } else { 0 })
            .bom_sniffing(false)
            .heap_limit(usize::try_from(tree.config.max_file_bytes.bytes().max(1 << 20)).ok())
            .build();
        Self { tree, request, pattern, collector, watch, searcher, buffer: Vec::new() }
    }

    /// Searches a file that the caller named, and so deserves to hear that it is binary.
    pub fn scan_named(&mut self, opened: &read::Opened, absolute: &Path) -> Result<()> {
        self.scan(&opened.file, &opened.stat, absolute).map_err(|error| match error.code() {
            ErrorCode::BinaryFile => binary_error(&opened.shown, &self.buffer),
            _ => error,
        })
    }

    fn unreadable(&self, absolute: &Path, reason: impl std::fmt::Display) -> Error {
        ErrorCode::IoError.with(format!("{}: {reason}", self.tree.jail.display(absolute)))
    }

    fn scan(&mut self, file: &File, stat: &Stat, absolute: &Path) -> Result<()> {
        let mut buffer = std::mem::take(&mut self.buffer);
        if buffer.capacity() as u64 > 4 * WHOLE_FILE_BYTES {
            buffer = Vec::new();
        }
        let outcome = self.load_and_search(&mut buffer, file, stat, absolute);
        self.buffer = buffer;
        outcome
    }

    fn load_and_search(&mut self, buffer: &mut Vec<u8>, file: &File, stat: &Stat, absolute: &Path) -> Result<()> {
        let (size, max_file) = (stat.size(), self.tree.config.max_file_bytes);
        let as_cells =
            self.request.notebook_cells && size <= max_file.bytes() && is_notebook(&absolute.to_string_lossy());
        if as_cells {
            read::read_into(buffer, file, stat, 0, u64::MAX).map_err(|error| self.unreadable(absolute, error))?;
            let encoding = detect(buffer)?;
            if let Some(notebook) = Notebook::parse(&encoding.decode(&buffer[encoding.bom().len()..])) {
                return self.search_timed(notebook.text(Outputs::Short).as_bytes(), stat, absolute);
            }
        }
        let needs_whole = self.request.multiline || self.request.wanted == Yield::Contents;
        let first = if size <= WHOLE_FILE_BYTES { WHOLE_FILE_BYTES } else { toolcrib_core::text::SNIFF_BYTES as u64 };
        read::read_into(buffer, file, stat, 0, first).map_err(|error| self.unreadable(absolute, error))?;
        if size > WHOLE_FILE_BYTES {
            let encoding = detect(buffer)?;
            let may_load = size <= WHOLE_FOR_ENCODING_BYTES;
            let ascii_only = may_load && !self.pattern.plain_ascii && buffer.is_ascii() && encoding.is_utf8();
            let streams = !(needs_whole || (may_load && line_terminator(buffer) == b'\r'));
            if streams && self.search_stream(file, encoding, ascii_only, absolute)? {
                return Ok(());
            }
            if needs_whole && size > max_file.bytes() {
                return Err(self.unreadable(absolute, format_args!("it is over {max_file} (max_file_bytes)")));
            }
            read::read_into(buffer, file, stat, 0, u64::MAX).map_err(|error| self.unreadable(absolute, error))?;
        }
        self.search_timed(buffer, stat, absolute)
    }

    fn search_timed(&mut self, buffer: &[u8], stat: &Stat, absolute: &Path) -> Result<()> {
        if buffer.len() <= UNTIMED_BYTES {
            return self.search_whole(buffer, stat, absolute);
        }
        let allowance = self.timeout().mul_f64((buffer.len() as u64).div_ceil(BYTES_PER_TIMEOUT) as f64);
        let clock = Clock::start(self.watch, allowance, self.timed_out(absolute));
        self.search_whole(buffer, stat, absolute)?;
        clock.stop().map(drop)
    }

    fn search_whole(&mut self, bytes: &[u8], stat: &Stat, absolute: &Path) -> Result<()> {
        let Self { pattern, request, .. } = &*self;
        let sees_line_ends = request.multiline || !pattern.plain_ascii;
        let spans_crlf = sees_line_ends && memchr::memchr(b'\r', bytes).is_some();
        let marked = bytes.first().is_some_and(|first| *first >= 0xEF)
            || bytes.starts_with(b"%PDF-")
            || memchr::memchr(0, &bytes[..bytes.len().min(1024)]).is_some();
        // Most files do not match, and most are plain enough to show that without being decoded.
        if !marked
            && !spans_crlf
            && (pattern.plain_ascii || bytes.is_ascii())
            && matches!(pattern.matcher.find_candidate_line(bytes), Ok(None))
        {
            return Ok(());
        }
        let encoding = detect(bytes)?;
        let mut text = encoding.decode(&bytes[encoding.bom().len()..]);
        if !pattern.seeks_returns {
            if line_terminator(text.as_bytes()) == b'\r' {
                text = Cow::Owned(text.replace('\r', "\n"));
            } else if sees_line_ends && text.contains('\r') {
                text = Cow::Owned(text.replace("\r\n", "\n"));
            }
        }
        let mut sink = Matches::new(&self.pattern, self.request, self.collector, self.tree.jail.display(absolute));
        let outcome = self.searcher.search_slice(&self.pattern.matcher, text.as_bytes(), &mut sink);
        let mut found = sink.found;
        outcome.map_err(|error| self.unreadable(absolute, error))?;
        if self.request.wanted == Yield::Contents && found.count > 0 {
            let file = FileBytes::default().path(&found.path).size(bytes.len() as u64).mode(stat.permissions());
            found.content = Some(file.version(read::content_version(bytes)).bytes(bytes.to_vec()));
        }
        self.collector.add(found);
        Ok(())
    }

    /// False means that it gave up at a byte outside ASCII, as `ascii_only` asks.
    fn search_stream(&mut self, file: &File, encoding: Encoding, ascii_only: bool, absolute: &Path) -> Result<bool> {
        let mut source: Box<dyn Read> = match encoding.is_utf8() {
            _ if ascii_only => Box::new(AsciiOnly(ReadFrom(file, 0))),
            true => Box::new(ReadFrom(file, encoding.bom().len() as u64)),
            false => Box::new(as_utf8(file, encoding)),
        };
        if !self.pattern.seeks_returns && !self.pattern.plain_ascii {
            source = Box::new(without_crlf(source));
        }
        let (allowance, error) = (self.timeout(), self.timed_out(absolute));
        let mut timed = Timed { source, watch: self.watch, allowance, left: allowance, read: 0, error, clock: None };
        let mut sink = Matches::new(&self.pattern, self.request, self.collector, self.tree.jail.display(absolute));
        let outcome = self.searcher.search_reader(&self.pattern.matcher, &mut timed, &mut sink);
        let found = sink.found;
        if outcome.as_ref().is_err_and(|error| error.get_ref().is_some_and(|cause| cause.is::<NotAscii>())) {
            return Ok(false);
        }
        outcome.map_err(|error| {
            error.downcast::<Error>().unwrap_or_else(|error| match error.raw_os_error() {
                Some(_) => self.unreadable(absolute, error),
                None => self.unreadable(absolute, "it has a line longer than max_file_bytes"),
            })
        })?;
        self.collector.add(found);
        Ok(true)
    }

    fn timeout(&self) -> Duration {
        Duration::from_secs_f64(self.tree.config.regex_timeout)
    }

    fn timed_out(&self, absolute: &Path) -> Error {
        ErrorCode::RegexTimeout.with(format!(
            "the pattern took over {} s (regex_timeout) on {}. Simplify it, or leave that file out with a `!` glob",
            self.tree.config.regex_timeout,
            self.tree.jail.display(absolute)
        ))
    }
}

fn detect(bytes: &[u8]) -> Result<Encoding> {
    Encoding::detect(bytes).ok_or_else(|| ErrorCode::BinaryFile.with(""))
}

/// Times a stretch of matching. The matcher cannot be interrupted, so the watch fails the call on its behalf.
struct Clock<'a> {
    watch: &'a Watch,
    deadline: Instant,
    error: Error,
}

impl<'a> Clock<'a> {
    fn start(watch: &'a Watch, allowance: Duration, error: Error) -> Self {
        let deadline = Instant::now() + allowance;
        watch.set_deadline(Some((deadline, error.clone())));
        Self { watch, deadline, error }
    }

    /// The time that is left.
    fn stop(self) -> Result<Duration> {
        self.deadline.checked_duration_since(Instant::now()).ok_or_else(|| self.error.clone())
    }
}

impl Drop for Clock<'_> {
    fn drop(&mut self) {
        self.watch.set_deadline(None);
    }
}

/// Runs the clock between reads, so that a slow disk does not count against the pattern.
struct Timed<'a> {
    source: Box<dyn Read + 'a>,
    watch: &'a Watch,
    allowance: Duration,
    left: Duration,
    read: u64,
    error: Error,
    clock: Option<Clock<'a>>,
}

impl Read for Timed<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.watch.check().map_err(io::Error::other)?;
        if let Some(clock) = self.clock.take() {
            self.left = clock.stop().map_err(io::Error::other)?;
        }
        let count = self.source.read(buffer)?;
        self.read += count as u64;
        if self.read >= BYTES_PER_TIMEOUT {
            (self.read, self.left) = (0, self.left + self.allowance);
        }
        self.clock = Some(Clock::start(self.watch, self.left, self.error.clone()));
        Ok(count)
    }
}
