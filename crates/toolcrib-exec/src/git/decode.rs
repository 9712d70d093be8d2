//! Splits and decodes what git prints, which is names and content in whatever encoding they were stored.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use toolcrib_core::text::{Encoding, SNIFF_BYTES};

/// The records of `-z` output.
pub fn records(output: &[u8]) -> impl Iterator<Item = &[u8]> {
    output.split_inclusive(|byte| *byte == 0).map(|record| record.strip_suffix(b"\0").unwrap_or(record))
}

/// Lines, with their endings.
pub fn lines(output: &[u8]) -> impl Iterator<Item = &[u8]> + Clone {
    output.split_inclusive(|byte| *byte == b'\n')
}

pub fn path(name: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(name))
}

/// Decodes lines of one file. Those that are UTF-8 stay so, since a patch can hold a file in two encodings.
pub struct LineDecoder(Encoding);

impl LineDecoder {
    pub fn guess<'a>(lines: impl Iterator<Item = &'a [u8]>) -> Self {
        let mut sample = Vec::new();
        for line in lines.filter(|line| str::from_utf8(line).is_err()) {
            // The space keeps a line's first bytes from being taken for a BOM.
            sample.push(b' ');
            sample.extend(line.iter().take(SNIFF_BYTES));
            sample.push(b'\n');
            if sample.len() >= SNIFF_BYTES {
                break;
            }
        }
        Self(Encoding::detect(&sample).filter(|found| !found.is_utf16()).unwrap_or(Encoding::UTF8))
    }

    pub fn decode(&self, line: &[u8]) -> String {
        str::from_utf8(line).map_or_else(|_| self.0.decode(line).into_owned(), str::to_owned)
    }
}

pub fn text(bytes: &[u8]) -> String {
    if let Ok(text) = str::from_utf8(bytes) {
        return text.to_owned();
    }
    let decoder = LineDecoder::guess(lines(bytes));
    lines(bytes).map(|line| decoder.decode(line)).collect()
}
