//! Splits and decodes what git prints, which is names and content in whatever encoding they were stored.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use toolcrib_core::text::decode_output;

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

pub fn text(bytes: &[u8]) -> String {
    decode_output(bytes).text.into_owned()
}
