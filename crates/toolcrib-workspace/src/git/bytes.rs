//! Takes the numbers of git's binary formats from the front of a slice. Every read is `None` past the end.

use std::io;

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
}

/// The error for a file that does not have the format of `what`. Callers know it by its kind, `InvalidData`.
pub fn malformed(what: &str) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, format!("it is not a valid {what}"))
}
