//! Readers that adapt a file for a streamed read or search: from an offset, as UTF-8, and with LF line ends.

use std::cell::Cell;
use std::fs::File;
use std::io::{self, BufRead, Read};
use std::os::unix::fs::FileExt;

use toolcrib_core::text::{Encoding, SNIFF_BYTES};

/// Reads a file from an offset, without moving its cursor.
pub struct ReadFrom<'a> {
    file: &'a File,
    offset: u64,
}

impl<'a> ReadFrom<'a> {
    pub fn new(file: &'a File, offset: u64) -> Self {
        Self { file, offset }
    }
}

impl Read for ReadFrom<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.file.read_at(buffer, self.offset)?;
        self.offset += count as u64;
        Ok(count)
    }
}

/// A file of any size as a stream of UTF-8. ASCII passes as it is, and the first other byte settles the encoding.
pub struct TextStream<'a> {
    raw: ReadFrom<'a>,
    /// What follows the ASCII, once that has ended.
    rest: Option<Box<dyn Read + 'a>>,
    checks_utf8: bool,
    doubt: &'a Cell<Option<Encoding>>,
}

impl<'a> TextStream<'a> {
    /// `of_start` is what the file's start shows. `doubt` is set if the encoding is a guess or some bytes are invalid in
    /// it. Without `checks_utf8`, invalid bytes in UTF-8 pass unnoticed, which spares a copy.
    pub fn new(file: &'a File, of_start: Encoding, checks_utf8: bool, doubt: &'a Cell<Option<Encoding>>) -> Self {
        let mut stream = Self { raw: ReadFrom::new(file, of_start.bom().len() as u64), rest: None, checks_utf8, doubt };
        if !of_start.bom().is_empty() {
            stream.continue_in(of_start);
        }
        stream
    }

    fn continue_in(&mut self, encoding: Encoding) {
        let raw = ReadFrom::new(self.raw.file, self.raw.offset);
        let doubt = self.doubt;
        if encoding.is_guess() {
            doubt.set(Some(encoding));
        }
        self.rest = Some(if encoding.is_utf8() && !self.checks_utf8 {
            Box::new(raw)
        } else {
            Box::new(decoded(raw, encoding, move || doubt.set(Some(encoding))))
        });
    }
}

impl Read for TextStream<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if let Some(rest) = &mut self.rest {
            return rest.read(buffer);
        }
        let count = self.raw.read(buffer)?;
        if buffer[..count].is_ascii() {
            return Ok(count);
        }

        // The bytes are read again, by a decoder. The sample has room for the ASCII at their start.
        self.raw.offset -= count as u64;
        let mut sample = Vec::new();
        ReadFrom::new(self.raw.file, self.raw.offset).take((count + SNIFF_BYTES) as u64).read_to_end(&mut sample)?;
        self.continue_in(Encoding::guess(&sample));
        self.read(buffer)
    }
}

/// A stream whose lines end in CR alone, with LF for each.
pub struct ReturnsAsLf<R>(pub R);

impl<R: Read> Read for ReturnsAsLf<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.0.read(buffer)?;
        for byte in buffer[..count].iter_mut().filter(|byte| **byte == b'\r') {
            *byte = b'\n';
        }
        Ok(count)
    }
}

/// A stream with each CRLF as LF.
pub fn without_crlf(source: impl Read) -> impl Read {
    // Large reads pass by the buffer, which is only for looking past a CR at the end of one.
    WithoutCrlf(io::BufReader::with_capacity(1, source))
}

struct WithoutCrlf<R>(io::BufReader<R>);

impl<R: Read> Read for WithoutCrlf<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.0.read(buffer)?;
        let Some(first) = memchr::memchr(b'\r', &buffer[..count]) else { return Ok(count) };

        let mut kept = first;
        for at in first..count {
            if at + 1 == count || buffer[at..at + 2] != *b"\r\n" {
                buffer[kept] = buffer[at];
                kept += 1;
            }
        }

        // The LF of a CR at the end of this read is the first byte of the next.
        if buffer[kept - 1] == b'\r' && self.0.fill_buf()? == b"\n" {
            self.0.consume(1);
            buffer[kept - 1] = b'\n';
        }
        Ok(kept)
    }
}

/// A file's text after its BOM, as a stream of UTF-8.
pub fn as_utf8(file: &File, encoding: Encoding) -> impl Read {
    decoded(ReadFrom::new(file, encoding.bom().len() as u64), encoding, || {})
}

fn decoded(mut raw: impl Read, encoding: Encoding, on_invalid_bytes: impl Fn()) -> impl Read {
    let mut decoder = Some(encoding.decoder());
    let mut input = vec![0; 32 << 10];
    Chunks::new(move |text: &mut String| {
        while let Some(active) = decoder.as_mut().filter(|_| text.is_empty()) {
            let count = raw.read(&mut input)?;
            text.reserve(active.max_utf8_buffer_length(count).unwrap_or(count * 4));
            if let (_, _, true) = active.decode_to_string(&input[..count], text, count == 0) {
                on_invalid_bytes();
            }
            decoder.take_if(|_| count == 0);
        }
        Ok(())
    })
}

/// A reader over the texts that `refill` gives. An empty one is the end.
struct Chunks<F> {
    refill: F,
    text: String,
    consumed: usize,
}

impl<F: FnMut(&mut String) -> io::Result<()>> Chunks<F> {
    fn new(refill: F) -> Self {
        Self { refill, text: String::new(), consumed: 0 }
    }
}

impl<F: FnMut(&mut String) -> io::Result<()>> Read for Chunks<F> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.consumed == self.text.len() {
            self.text.clear();
            self.consumed = 0;
            (self.refill)(&mut self.text)?;
        }
        let count = (&self.text.as_bytes()[self.consumed..]).read(buffer)?;
        self.consumed += count;
        Ok(count)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn crlf_is_found_wherever_a_read_ends() {
        let text = b"a\r\n\r\r\nb\rc\r\n\r";
        for size in 1..=text.len() {
            let (mut reader, mut buffer, mut all) = (without_crlf(&text[..]), vec![0; size], Vec::new());
            while let Ok(count @ 1..) = reader.read(&mut buffer) {
                all.extend_from_slice(&buffer[..count]);
            }
            assert_eq!(all, b"a\n\r\nb\rc\n\r", "in reads of {size}");
        }
    }
}
