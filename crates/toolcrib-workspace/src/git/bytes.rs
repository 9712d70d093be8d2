//! The small parts that git's formats are made of: names that are any bytes, lines, and big-endian numbers.

use std::borrow::Borrow;
use std::ffi::OsStr;
use std::ops::Deref;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::{fmt, io};

use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, percent_encode};
use serde::{Deserialize, Serialize};

const ESCAPED: &AsciiSet = &CONTROLS.add(b'%');

/// A name or a text that need not be UTF-8. It is stored as a string, with `%XX` for what is not printable ASCII.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(from = "String", into = "String")]
pub struct Bytes(pub Vec<u8>);

impl Bytes {
    pub fn of_path(path: &Path) -> Self {
        path.as_os_str().as_bytes().into()
    }
}

impl Deref for Bytes {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.0
    }
}

impl Borrow<[u8]> for Bytes {
    fn borrow(&self) -> &[u8] {
        &self.0
    }
}

impl From<&[u8]> for Bytes {
    fn from(bytes: &[u8]) -> Self {
        Self(bytes.to_vec())
    }
}

impl From<String> for Bytes {
    fn from(stored: String) -> Self {
        Self(percent_decode_str(&stored).collect())
    }
}

impl From<Bytes> for String {
    fn from(bytes: Bytes) -> Self {
        percent_encode(&bytes, ESCAPED).collect()
    }
}

/// Always on one line.
impl fmt::Display for Bytes {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&String::from_utf8_lossy(self).replace(char::is_control, "?"))
    }
}

impl fmt::Debug for Bytes {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "\"{}\"", self.escape_ascii())
    }
}

pub fn as_path(name: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(name))
}

/// The directories that a name lies in, outermost first and without their slashes.
pub fn parents(name: &[u8]) -> impl Iterator<Item = &[u8]> {
    memchr::memchr_iter(b'/', name).map(|slash| &name[..slash])
}

/// The lines that are not empty, without their ends.
pub fn lines(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    text.split(|byte| *byte == b'\n').filter(|line| !line.is_empty())
}

/// What comes before and after the first `separator`.
pub fn split_at_byte(bytes: &[u8], separator: u8) -> Option<(&[u8], &[u8])> {
    let at = memchr::memchr(separator, bytes)?;
    Some((&bytes[..at], &bytes[at + 1..]))
}

/// Appends what [`Reader::varint`] reads.
pub fn push_varint(out: &mut Vec<u8>, mut number: u64) {
    let start = out.len();
    out.push(number as u8 & 0x7f);
    while number >= 0x80 {
        number = (number >> 7) - 1;
        out.insert(start, 0x80 | number as u8);
    }
}

/// Takes fields from the front of a slice. A read past the end gives `None`.
pub struct Reader<'a> {
    pub rest: &'a [u8],
}

impl<'a> Reader<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        Self { rest: bytes }
    }

    pub fn take(&mut self, length: usize) -> Option<&'a [u8]> {
        self.rest.split_off(..length)
    }

    pub fn array<const N: usize>(&mut self) -> Option<[u8; N]> {
        self.take(N)?.try_into().ok()
    }

    pub fn u8(&mut self) -> Option<u8> {
        self.array().map(u8::from_be_bytes)
    }

    pub fn u16(&mut self) -> Option<u16> {
        self.array().map(u16::from_be_bytes)
    }

    pub fn u24(&mut self) -> Option<usize> {
        self.array().map(|[high, middle, low]| u32::from_be_bytes([0, high, middle, low]) as usize)
    }

    pub fn u32(&mut self) -> Option<u32> {
        self.array().map(u32::from_be_bytes)
    }

    pub fn u64(&mut self) -> Option<u64> {
        self.array().map(u64::from_be_bytes)
    }

    /// The bytes up to the next NUL, which is passed over.
    pub fn until_nul(&mut self) -> Option<&'a [u8]> {
        let text = self.take(memchr::memchr(0, self.rest)?)?;
        self.take(1)?;
        Some(text)
    }

    /// A number with seven bits in each byte, as the index, reftables and a pack's offsets have it. The high bits
    /// come first, and each further byte adds one to what came before it, so that a number has only one spelling.
    pub fn varint(&mut self) -> Option<u64> {
        let mut byte = self.u8()?;
        let mut number = u64::from(byte & 0x7f);
        while byte & 0x80 != 0 {
            byte = self.u8()?;
            number = number.checked_add(1)?.checked_mul(128)? | u64::from(byte & 0x7f);
        }
        Some(number)
    }

    /// A [`Reader::varint`] that counts bytes.
    pub fn length(&mut self) -> Option<usize> {
        self.varint()?.try_into().ok()
    }

    /// Bytes that follow their [`Reader::length`].
    pub fn counted(&mut self) -> Option<&'a [u8]> {
        let length = self.length()?;
        self.take(length)
    }
}

/// The error for a file that does not have the format of `what`. See [`unless_malformed`].
pub fn malformed(what: &str) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, format!("it is not a valid {what}"))
}

/// Tells a file that cannot be understood, which gives `None`, from one that cannot be read.
pub fn unless_malformed<T>(parsed: io::Result<T>) -> io::Result<Option<T>> {
    match parsed {
        Err(error) if error.kind() == io::ErrorKind::InvalidData => Ok(None),
        other => other.map(Some),
    }
}
