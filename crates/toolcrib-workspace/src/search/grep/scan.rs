//! Searches one file after another on one thread.
//!
//! Each file starts with one read into a buffer that the thread keeps. Most files fit in it, and cost three system calls:
//! open, read and close. A larger file is streamed on from there, unless the search needs all of it at once.

use std::borrow::Cow;
use std::cell::Cell;
use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use grep_matcher::Matcher;
use grep_searcher::{Searcher, SearcherBuilder};
use toolcrib_core::files::{FileBytes, FileMatches, Kind, Search, Yield};
use toolcrib_core::report::FileCause;
use toolcrib_core::text::notebook::{Notebook, is_notebook};
use toolcrib_core::text::{Encoding, SNIFF_BYTES, binary_error, line_terminator};
use toolcrib_core::{Config, Error, ErrorCode, Result};
use toolcrib_sys::fs::{self as sys, Stat};
use toolcrib_sys::quick_read::open_listed_file;

use super::collect::Collector;
use super::pattern::Pattern;
use super::sink::Matches;
use super::timed::{BYTES_PER_TIMEOUT, Timed};
use crate::cancellation::Cancellation;
use crate::classifier::logins::hidden_in;
use crate::jail::Jail;
use crate::read;
use crate::read::transcode::{ReturnsAsLf, TextStream, without_crlf};
use crate::search::walk::{Visit, Visitor};

/// A larger file is streamed, when the search allows it.
const WHOLE_FILE_BYTES: usize = 256 << 10;
/// No pattern that compiles takes long on less than this, so such a file needs no deadline.
const UNTIMED_BYTES: usize = 32 << 10;
/// A read that a failing disk cuts short ends at a multiple of this.
const SECTOR_BYTES: usize = 512;

pub struct Scanner<'a> {
    jail: &'a Jail,
    config: &'a Config,
    request: &'a Search,
    pattern: Pattern,
    collector: &'a Collector<'a>,
    cancellation: &'a Cancellation,
    searcher: Searcher,
    /// For the start of each file. It has one byte more than a whole file may, which shows that a file is larger.
    buffer: Vec<u8>,
}

/// The file that is being searched.
#[derive(Clone, Copy)]
struct Subject<'a> {
    /// `None` for bytes that come from elsewhere, such as a commit.
    file: Option<&'a File>,
    absolute: &'a Path,
}

impl Visitor for Scanner<'_> {
    const READS_CONTENT: bool = true;

    fn visit(&mut self, visit: &Visit) -> Result<()> {
        match visit.directory().and_then(|directory| open_listed_file(directory, visit.name)) {
            Ok(file) => self.scan(&file, visit.absolute, visit.is_local()),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
            Err(error) => Err(self.unreadable(visit.absolute, error)),
        }
    }
}

impl<'a> Scanner<'a> {
    pub fn new(
        jail: &'a Jail,
        config: &'a Config,
        request: &'a Search,
        pattern: Pattern,
        collector: &'a Collector,
        cancellation: &'a Cancellation,
    ) -> Self {
        let with_lines = request.wanted == Yield::Lines;
        let searcher = SearcherBuilder::new()
            .multi_line(request.multiline)
            .line_number(with_lines)
            .before_context(if with_lines { request.before } else { 0 })
            .after_context(if with_lines { request.after } else { 0 })
            .bom_sniffing(false)
            .heap_limit(usize::try_from(config.max_file_bytes.bytes().max(1 << 20)).ok())
            .build();
        Self {
            jail,
            config,
            request,
            pattern,
            collector,
            cancellation,
            searcher,
            buffer: vec![0; WHOLE_FILE_BYTES + 1],
        }
    }

    /// Searches a file that the caller named, and so deserves to hear what it is if it is binary.
    pub fn scan_named(&mut self, opened: &read::Opened, absolute: &Path) -> Result<()> {
        self.scan(&opened.file, absolute, false).map_err(|error| {
            let length = opened.stat.size().min(SNIFF_BYTES as u64) as usize;
            if error.code() == ErrorCode::BinaryFile {
                binary_error(&opened.shown, &self.buffer[..length])
            } else {
                error
            }
        })
    }

    /// Searches what `absolute` holds elsewhere than on the disk.
    pub fn scan_bytes(&mut self, bytes: &[u8], absolute: &Path) -> Result<()> {
        self.search_loaded(Subject { file: None, absolute }, bytes)
    }

    pub fn scan(&mut self, file: &File, absolute: &Path, is_local: bool) -> Result<()> {
        let mut buffer = std::mem::take(&mut self.buffer);
        let outcome = match fill(&mut buffer, file, is_local) {
            Ok(length) if length <= WHOLE_FILE_BYTES => {
                self.search_loaded(Subject { file: Some(file), absolute }, &buffer[..length])
            }
            Ok(_) => self.search_large(file, absolute, &buffer[..SNIFF_BYTES]),
            Err(error) => Err(self.unreadable(absolute, error)),
        };
        self.buffer = buffer;
        outcome
    }

    /// Searches a file of which `sample` is only the start.
    fn search_large(&mut self, file: &File, absolute: &Path, sample: &[u8]) -> Result<()> {
        let subject = Subject { file: Some(file), absolute };
        let stat = self.stat(file, absolute)?;
        let encoding = detect(sample)?;

        let needs_whole = self.request.multiline || self.request.wanted == Yield::Contents;
        if !needs_whole && !self.wants_cells(subject, stat.size()) {
            let doubt = Cell::new(None);
            let mut text: Box<dyn Read> =
                Box::new(TextStream::new(file, encoding, !self.pattern.is_plain_ascii, &doubt));
            if !self.pattern.seeks_returns && line_terminator(encoding.decode(sample).as_bytes()) == b'\r' {
                text = Box::new(ReturnsAsLf(text));
            } else if !self.pattern.seeks_returns && self.sees_line_ends() {
                text = Box::new(without_crlf(text));
            }
            let found = self.search_stream(subject, text)?;
            self.hand_in(found, doubt.get().filter(|_| self.pattern.leaves_ascii), sample);
            return Ok(());
        }

        let limit = self.config.max_file_bytes;
        if stat.size() > limit.bytes() {
            let path = self.jail.display(subject.absolute);
            return Err(FileCause::TooLargeToSearch { path, limit: limit.to_string() }.into());
        }
        let mut whole = Vec::new();
        read::read_into(&mut whole, file, &stat, 0, u64::MAX).map_err(|e| self.unreadable(subject.absolute, e))?;
        self.search_loaded(subject, &whole)
    }

    fn wants_cells(&self, subject: Subject, size: u64) -> bool {
        self.request.notebook_cells
            && size <= self.config.max_file_bytes.bytes()
            && is_notebook(&subject.absolute.to_string_lossy())
    }

    /// Searches a file of which `bytes` is all.
    fn search_loaded(&mut self, subject: Subject, bytes: &[u8]) -> Result<()> {
        let allowance = self.timeout().mul_f64((bytes.len() as u64).div_ceil(BYTES_PER_TIMEOUT) as f64);
        let is_timed = bytes.len() > UNTIMED_BYTES;
        let deadline = is_timed.then(|| self.cancellation.deadline(allowance, self.timeout_cause(subject)));

        let mut notebook = None;
        if self.wants_cells(subject, bytes.len() as u64) {
            let encoding = detect(bytes)?;
            notebook = Notebook::parse(&encoding.decode(&bytes[encoding.bom().len()..]));
        }
        if let Some(cells) = notebook.map(|notebook| notebook.searchable()) {
            let mut found = self.search_text(subject, cells.text.as_str().into())?;
            for line in &mut found.lines {
                line.number = cells.numbers.get(line.number as usize - 1).copied().unwrap_or(line.number);
            }
            self.collector.add(found);
        } else if !self.is_ruled_out_undecoded(bytes) {
            let shown = hidden_in(subject.absolute, bytes);
            if matches!(shown, Cow::Owned(_)) && self.request.wanted == Yield::Contents {
                return Err(FileCause::HoldsSecrets { path: self.jail.display(subject.absolute) }.into());
            }
            self.search_bytes(subject, &shown)?;
        }
        deadline.map_or(Ok(()), |deadline| deadline.stop().map(drop))
    }

    fn search_bytes(&mut self, subject: Subject, bytes: &[u8]) -> Result<()> {
        let encoding = detect(bytes)?;
        let text = encoding.decode(&bytes[encoding.bom().len()..]);
        // Valid UTF-8 is never copied.
        let is_doubtful = encoding.is_guess() || (encoding.is_utf8() && matches!(text, Cow::Owned(_)));
        let mut found = self.search_text(subject, text)?;

        if let Some(file) = subject.file.filter(|_| self.request.wanted == Yield::Contents && found.count > 0) {
            let mode = self.stat(file, subject.absolute)?.permissions();
            let content = FileBytes::default().path(&found.path).size(bytes.len() as u64).mode(mode);
            found.content = Some(content.version(read::content_version(bytes)).bytes(bytes.to_vec()));
        }

        // An encoding such as GBK, wrongly guessed, takes an ASCII letter for the second half of a character.
        let may_hide_ascii = || !encoding.is_single_byte() && self.pattern.matcher.is_match(bytes) == Ok(true);
        let may_hide = is_doubtful && (self.pattern.leaves_ascii || may_hide_ascii());
        self.hand_in(found, may_hide.then_some(encoding), bytes);
        Ok(())
    }

    fn search_text(&mut self, subject: Subject, mut text: Cow<str>) -> Result<FileMatches> {
        if !self.pattern.seeks_returns {
            if line_terminator(text.as_bytes()) == b'\r' {
                text = Cow::Owned(text.replace('\r', "\n"));
            } else if self.sees_line_ends() && text.contains('\r') {
                text = Cow::Owned(text.replace("\r\n", "\n"));
            }
        }

        let mut sink = Matches::new(&self.pattern, self.request, self.collector, self.jail.display(subject.absolute));
        let outcome = self.searcher.search_slice(&self.pattern.matcher, text.as_bytes(), &mut sink);
        let found = sink.found;
        outcome.map(|()| found).map_err(|error| self.unreadable(subject.absolute, error))
    }

    /// `doubtful` is an encoding that may have hidden a match. One that gave a match is taken to be right, unless some
    /// of the file is plainly in another.
    fn hand_in(&self, found: FileMatches, doubtful: Option<Encoding>, bytes: &[u8]) {
        let is_mixed = |encoding: &Encoding| encoding.is_utf8() || encoding.is_mixed_with_utf8(bytes);
        if let Some(encoding) = doubtful.filter(|encoding| found.count == 0 || is_mixed(encoding)) {
            self.collector.add_doubtful(&found.path, encoding);
        }
        self.collector.add(found);
    }

    /// Most files do not match, and most are plain enough to show that without being decoded.
    fn is_ruled_out_undecoded(&self, bytes: &[u8]) -> bool {
        let may_be_wide_or_binary = bytes.first().is_some_and(|first| *first >= 0xEF)
            || bytes.starts_with(b"%PDF-")
            || memchr::memchr(0, &bytes[..bytes.len().min(1024)]).is_some();
        let has_other_line_ends = || self.sees_line_ends() && memchr::memchr(b'\r', bytes).is_some();

        !may_be_wide_or_binary
            && !has_other_line_ends()
            && (self.pattern.is_plain_ascii || bytes.is_ascii())
            && matches!(self.pattern.matcher.find_candidate_line(bytes), Ok(None))
    }

    /// Whether it could matter to the pattern that a line ends in CRLF.
    fn sees_line_ends(&self) -> bool {
        self.request.multiline || !self.pattern.is_plain_ascii
    }

    fn search_stream(&mut self, subject: Subject, source: impl Read) -> Result<FileMatches> {
        let timed = Timed::new(source, self.cancellation, self.timeout(), self.timeout_cause(subject));
        let mut sink = Matches::new(&self.pattern, self.request, self.collector, self.jail.display(subject.absolute));
        let outcome = self.searcher.search_reader(&self.pattern.matcher, timed, &mut sink);
        let found = sink.found;
        let Err(error) = outcome else { return Ok(found) };
        Err(match error.downcast::<Error>() {
            Ok(cancelled_or_late) => cancelled_or_late,
            Err(error) if error.raw_os_error().is_some() => self.unreadable(subject.absolute, error),
            // The searcher's only error of its own is that its buffer may not grow.
            Err(_) => FileCause::LineTooLongToSearch { path: found.path }.into(),
        })
    }

    fn stat(&self, file: &File, absolute: &Path) -> Result<Stat> {
        let stat = sys::stat_open(file).map_err(|error| self.unreadable(absolute, error))?;
        if stat.kind() != Kind::File {
            return Err(self.unreadable(absolute, io::Error::other("it is no longer a regular file")));
        }
        Ok(stat)
    }

    fn unreadable(&self, absolute: &Path, error: io::Error) -> Error {
        FileCause::Io { path: self.jail.display(absolute), reason: error.to_string() }.into()
    }

    fn timeout(&self) -> Duration {
        Duration::from_secs_f64(self.config.regex_timeout)
    }

    fn timeout_cause(&self, subject: Subject) -> Arc<FileCause> {
        let seconds = self.config.regex_timeout.to_string();
        Arc::new(FileCause::RegexTimeout { path: self.jail.display(subject.absolute), seconds })
    }
}

/// Reads from the file's start until the buffer is full or the file ends, and returns how much it read.
fn fill(buffer: &mut [u8], file: &File, is_local: bool) -> io::Result<usize> {
    let mut length = 0;
    while length < buffer.len() {
        let count = file.read_at(&mut buffer[length..], length as u64)?;
        length += count;
        // On a local file system a short read means the end, which spares a second read to find that out.
        if count == 0 || (is_local && !length.is_multiple_of(SECTOR_BYTES)) {
            break;
        }
    }
    Ok(length)
}

/// The walk only counts the error, and [`Scanner::scan_named`] words it, so it needs no message.
fn detect(bytes: &[u8]) -> Result<Encoding> {
    Encoding::detect(bytes).ok_or_else(|| ErrorCode::BinaryFile.with(""))
}
