//! A text file seen with LF line ends and no encoding, and edited by splicing its original bytes.

use std::borrow::Cow;
use std::cell::LazyCell;
use std::ops::Range;

use toolcrib_core::text::{Encoding, binary_error, line_terminator};
use toolcrib_core::{ErrorCode, Result};

use toolcrib_core::text::diff::{common_ends, kept_lines};

/// Replaces a range of a document's text.
#[derive(Debug)]
pub(super) struct Splice {
    pub range: Range<usize>,
    pub text: String,
    /// The text brings its own line ends. Otherwise each LF in it takes the ending that the file has there.
    pub verbatim: bool,
}

impl Splice {
    pub fn new(range: Range<usize>, text: impl Into<String>) -> Self {
        Self { range, text: text.into(), verbatim: false }
    }
}

pub(super) struct Document<'a> {
    bytes: &'a [u8],
    encoding: Encoding,
    /// With the file's own line ends.
    decoded: Cow<'a, str>,
    /// With LF for every line end, if that differs.
    normalised: Option<String>,
    /// Where the normalised text has an LF that stands for CRLF.
    crlf_at: Vec<usize>,
    /// The file ends its lines with CR alone.
    bare_returns: bool,
}

pub(super) fn detect(path: &str, bytes: &[u8]) -> Result<Encoding> {
    Encoding::detect(bytes).ok_or_else(|| binary_error(path, bytes))
}

impl<'a> Document<'a> {
    pub fn new(bytes: &'a [u8], encoding: Encoding) -> Self {
        let mut document = Self::with_own_line_ends(bytes, encoding);
        let decoded = &document.decoded;
        if line_terminator(decoded.as_bytes()) == b'\r' {
            (document.normalised, document.bare_returns) = (Some(decoded.replace('\r', "\n")), true);
        } else {
            let pairs = memchr::memmem::find_iter(decoded.as_bytes(), b"\r\n");
            document.crlf_at = pairs.enumerate().map(|(earlier, at)| at - earlier).collect();
            document.normalised = (!document.crlf_at.is_empty()).then(|| decoded.replace("\r\n", "\n"));
        }
        document
    }

    /// For a request that speaks of carriage returns itself.
    pub fn with_own_line_ends(bytes: &'a [u8], encoding: Encoding) -> Self {
        let decoded = encoding.decode(&bytes[encoding.bom().len()..]);
        Self { bytes, encoding, decoded, normalised: None, crlf_at: Vec::new(), bare_returns: false }
    }

    pub fn text(&self) -> &str {
        self.normalised.as_deref().unwrap_or(&self.decoded)
    }

    /// A range of the text, with the file's own line ends.
    pub fn stored(&self, range: Range<usize>) -> &str {
        &self.decoded[self.decoded_offset(range.start)..self.decoded_offset(range.end)]
    }

    /// The line ending that most lines have.
    pub fn usual_ending(&self) -> &'static str {
        match self.crlf_at.len() {
            _ if self.bare_returns => "\r",
            count if count * 2 > memchr::memchr_iter(b'\n', self.text().as_bytes()).count() => "\r\n",
            _ => "\n",
        }
    }

    fn decoded_offset(&self, offset: usize) -> usize {
        offset + self.crlf_at.partition_point(|at| *at < offset)
    }

    /// The file's bytes with the splices made. They must be in order and not overlap.
    pub fn apply(&self, splices: impl IntoIterator<Item = Splice>) -> Result<Vec<u8>> {
        let mut offsets = ByteOffsets::new(self);
        let mut bytes = Vec::with_capacity(self.bytes.len());
        let mut expected = (!offsets.identical).then(String::new);
        let is_mixed = LazyCell::new(|| self.mixes_encodings());
        let (mut copied, mut decoded_to, mut line_end) = (0, 0, None);
        for splice in splices.into_iter().flat_map(|splice| self.narrow(splice)) {
            let text = self.with_line_ends(&splice, &mut line_end);
            if !text.is_ascii() && *is_mixed {
                return Err(ErrorCode::BadEncoding.with(format!(
                    "some lines are UTF-8 and others are not, so {} may be the wrong encoding for the new text. Keep \
                     to ASCII, or read the file and write all of it with encoding utf-8",
                    self.encoding.name()
                )));
            }
            let (from, to) = (self.decoded_offset(splice.range.start), self.decoded_offset(splice.range.end));
            let start = offsets.advance_to(from).max(copied);
            bytes.extend_from_slice(&self.bytes[copied..start]);
            bytes.extend(self.encoding.encode(&text)?);
            copied = offsets.advance_to(to).max(start);
            expected.iter_mut().for_each(|expected| expected.extend([&self.decoded[decoded_to..from], &text]));
            decoded_to = to;
        }
        bytes.extend_from_slice(&self.bytes[copied..]);
        if expected.is_some_and(|expected| {
            expected + &self.decoded[decoded_to..] != self.encoding.decode(&bytes[self.encoding.bom().len()..])
        }) {
            let name = self.encoding.name();
            return Err(ErrorCode::BadEncoding.with(format!(
                "the edit borders on bytes that are not valid {name}, and would change their meaning; replace them too"
            )));
        }
        Ok(bytes)
    }

    /// Whether a file that was guessed to have one byte for each character also has lines of UTF-8.
    pub fn mixes_encodings(&self) -> bool {
        self.encoding.is_mixed_with_utf8(self.bytes)
    }

    /// Leaves out what a splice repeats, so that those bytes stay exactly as they are.
    fn narrow(&self, splice: Splice) -> Vec<Splice> {
        if splice.verbatim {
            return vec![splice];
        }
        let trimmed = |start: usize, old: &str, new: &str| {
            let (prefix, mut suffix) = common_ends(old, new);
            // Keep a CRLF that the new text brings in one piece.
            suffix -= usize::from(
                suffix > 0 && new[..new.len() - suffix].ends_with('\r') && new[new.len() - suffix..].starts_with('\n'),
            );
            (old != new)
                .then(|| Splice::new(start + prefix..start + old.len() - suffix, &new[prefix..new.len() - suffix]))
        };
        let (start, old) = (splice.range.start, &self.text()[splice.range]);
        let uniform = self.crlf_at.is_empty() && matches!(self.decoded, Cow::Borrowed(_));
        if uniform || !old.contains('\n') {
            return trimmed(start, old, &splice.text).into_iter().collect();
        }
        let (old_lines, new_lines): (Vec<&str>, Vec<&str>) =
            (old.split_inclusive('\n').collect(), splice.text.split_inclusive('\n').collect());
        let (mut narrowed, mut at, mut next) = (Vec::new(), start, (0, 0));
        for (old_index, new_index) in
            kept_lines(&old_lines, &new_lines).into_iter().chain([(old_lines.len(), new_lines.len())])
        {
            let removed = old_lines[next.0..old_index].concat();
            narrowed.extend(trimmed(at, &removed, &new_lines[next.1..new_index].concat()));
            at += removed.len() + old_lines.get(old_index).map_or(0, |line| line.len());
            next = (old_index + 1, new_index + 1);
        }
        narrowed
    }

    /// Each new line end takes that of the line it replaces, or else that of the line in which the splice ends.
    /// `line_end` remembers where that line ends, so that many splices in one huge line do not each search for it.
    fn with_line_ends<'s>(&self, splice: &'s Splice, line_end: &mut Option<LineEnd>) -> Cow<'s, str> {
        if splice.verbatim || self.normalised.is_none() || !splice.text.contains('\n') {
            return Cow::Borrowed(&splice.text);
        }
        let (text, Range { start, end }) = (self.text().as_bytes(), splice.range.clone());
        if line_end.as_ref().is_none_or(|known| known.at < end) {
            let following = memchr::memchr(b'\n', &text[end..]).map(|at| end + at);
            let model = following.or_else(|| memchr::memrchr(b'\n', text));
            *line_end = Some(LineEnd { at: following.unwrap_or(text.len()), model });
        }
        let fallback = line_end.as_ref().and_then(|known| known.model);
        let mut replaced = memchr::memchr_iter(b'\n', &text[start..end]).map(|at| start + at);
        let mut converted = String::with_capacity(splice.text.len());
        for line in splice.text.split_inclusive('\n') {
            let model = replaced.next().or(fallback);
            match line.strip_suffix('\n').filter(|content| !content.ends_with('\r')) {
                Some(content) if self.bare_returns => converted.extend([content, "\r"]),
                Some(content) if model.is_some_and(|at| self.crlf_at.binary_search(&at).is_ok()) => {
                    converted.extend([content, "\r\n"])
                }
                _ => converted.push_str(line),
            }
        }
        Cow::Owned(converted)
    }
}

/// Where a line ends, and the LF whose kind new lines in it take: its own, or else the file's last.
struct LineEnd {
    at: usize,
    model: Option<usize>,
}

/// Finds where ascending offsets in the decoded text lie in the file.
struct ByteOffsets<'a> {
    document: &'a Document<'a>,
    /// The decoded text is the file's own bytes.
    identical: bool,
    decoder: encoding_rs::Decoder,
    decoded: usize,
    byte: usize,
}

impl<'a> ByteOffsets<'a> {
    fn new(document: &'a Document) -> Self {
        let identical = document.encoding.is_utf8() && matches!(document.decoded, Cow::Borrowed(_));
        Self {
            document,
            identical,
            decoder: document.encoding.decoder(),
            decoded: 0,
            byte: document.encoding.bom().len(),
        }
    }

    fn advance_to(&mut self, target: usize) -> usize {
        let Document { bytes, encoding, decoded, .. } = self.document;
        if self.identical {
            return encoding.bom().len() + target;
        }
        if encoding.is_utf8() || encoding.is_utf16() {
            for character in decoded[self.decoded..target].chars() {
                let ahead = &bytes[self.byte.min(bytes.len())..bytes.len().min(self.byte + 4)];
                self.byte += match ahead.utf8_chunks().next() {
                    _ if encoding.is_utf16() => 2 * character.len_utf16(),
                    Some(chunk) if chunk.valid().is_empty() => chunk.invalid().len(),
                    _ => character.len_utf8(),
                };
            }
            self.decoded = target;
            return self.byte.min(bytes.len());
        }
        // No byte decodes to more than four, so a step of this size cannot pass the target.
        let mut sink = [0; 8192];
        while self.decoded < target && self.byte < bytes.len() {
            let step = ((target - self.decoded) / 8).clamp(1, 1024).min(bytes.len() - self.byte);
            let (_, read, written, _) =
                self.decoder.decode_to_utf8(&bytes[self.byte..self.byte + step], &mut sink, false);
            (self.byte, self.decoded) = (self.byte + read, self.decoded + written);
        }
        // An invalid byte is only reported along with the ASCII byte after it.
        self.byte.saturating_sub(self.decoded.saturating_sub(target))
    }
}
