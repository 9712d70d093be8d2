//! Turns a file's bytes into text, and back.
//!
//! A byte order mark (BOM) decides the encoding. Without one, valid UTF-8 is UTF-8, and `chardetng` guesses for the rest.
//! No reader has a rule of its own: each calls [`decode`], or [`Encoding::detect`] if it streams.

use std::borrow::Cow;

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{EncoderResult, UTF_8, UTF_16BE, UTF_16LE};

use crate::{Error, ErrorCode, Result};

/// How much of a file tells text from binary, and feeds a guess at its encoding.
pub const SNIFF_BYTES: usize = 64 << 10;

/// How much of the ASCII before the first other byte is part of the sample, so that the first word is whole.
const LEADING_BYTES: usize = 256;

/// How a file stores its text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Encoding {
    codec: &'static encoding_rs::Encoding,
    bom: bool,
    guessed: bool,
}

/// A whole file's text.
#[derive(Debug)]
pub struct Decoded<'a> {
    /// Without the BOM. Bytes that are invalid in the encoding appear as U+FFFD.
    pub text: Cow<'a, str>,
    pub encoding: Encoding,
    /// Some bytes were invalid.
    pub lossy: bool,
}

/// Decodes a whole file, in the encoding that `label` names or else a detected one. Binary data is `binary_file`.
pub fn decode<'a>(path: &str, bytes: &'a [u8], label: Option<&str>) -> Result<Decoded<'a>> {
    let encoding = match label {
        Some(label) => Encoding::from_label(label)?.as_found_in(bytes),
        None => Encoding::detect(bytes).ok_or_else(|| binary_error(path, bytes))?,
    };
    let (text, lossy) = encoding.codec.decode_without_bom_handling(&bytes[encoding.bom().len()..]);
    Ok(Decoded { text, encoding, lossy })
}

/// The error for a file that starts with `head` and is not text.
pub fn binary_error(path: &str, head: &[u8]) -> Error {
    if is_utf32(head) {
        return ErrorCode::BadEncoding.with(format!("{path} is UTF-32, which is not supported; convert it to UTF-8"));
    }
    let Some(mime) = infer::get(head).map(|kind| kind.mime_type()) else {
        let problem = format!("{path} is binary (application/octet-stream), or else UTF-16 without a BOM");
        return ErrorCode::BinaryFile.with(problem).suggest("read_file", "; for that, read_file takes `encoding`");
    };
    let error = ErrorCode::BinaryFile.with(format!("{path} is binary ({mime}), not text"));
    match mime.split('/').next() {
        Some("image" | "audio" | "video") => error.suggest("read_media_file", "; use read_media_file"),
        _ if mime.contains("spreadsheetml") => error.suggest("csv_read", "; use csv_read"),
        _ => error,
    }
}

impl Encoding {
    pub const UTF8: Self = Self { codec: UTF_8, bom: false, guessed: false };

    /// The encoding that a label such as `latin1` or `utf-16le` names. UTF-16 and `utf-8-bom` get a BOM.
    pub fn from_label(label: &str) -> Result<Self> {
        let plain = label.trim().to_ascii_lowercase().replace(['_', '-', ' '], "");
        let known = |label: &str| encoding_rs::Encoding::for_label_no_replacement(label.as_bytes());
        let codec = match plain.as_str() {
            "utf8bom" | "utf8sig" => return Ok(Self { bom: true, ..Self::UTF8 }),
            "utf16" | "utf16le" => Some(UTF_16LE),
            "utf16be" => Some(UTF_16BE),
            "cp932" | "shiftjis" => Some(encoding_rs::SHIFT_JIS),
            _ => known(label).or_else(|| known(&plain)).or_else(|| known(&label.replace('_', "-"))),
        };
        let codec = codec.ok_or_else(|| {
            ErrorCode::BadEncoding.with(format!(
                "unknown encoding `{}`; try utf-8, utf-8-bom, utf-16le, utf-16be, windows-1252, shift_jis or gbk",
                super::shorten(label, 40)
            ))
        })?;
        Ok(Self { codec, bom: codec == UTF_16LE || codec == UTF_16BE, guessed: false })
    }

    /// This encoding, with a BOM only if `bytes` start with its BOM.
    #[must_use]
    pub fn as_found_in(self, bytes: &[u8]) -> Self {
        Self { bom: encoding_rs::Encoding::for_bom(bytes).is_some_and(|(codec, _)| codec == self.codec), ..self }
    }

    /// The encoding of a file, or of its start. `None` means binary.
    pub fn detect(bytes: &[u8]) -> Option<Self> {
        if is_utf32(bytes) {
            return None;
        }
        Self::by_bom(bytes).or_else(|| (!is_binary(bytes)).then(|| Self::guess(bytes)))
    }

    pub(super) fn by_bom(bytes: &[u8]) -> Option<Self> {
        encoding_rs::Encoding::for_bom(bytes).map(|(codec, _)| Self { codec, bom: true, guessed: false })
    }

    /// The encoding of text that has no BOM. ASCII tells nothing, so the sample starts near the first other byte.
    pub fn guess(bytes: &[u8]) -> Self {
        let start = encoding_rs::Encoding::ascii_valid_up_to(bytes).saturating_sub(LEADING_BYTES);
        let sample = &bytes[start..bytes.len().min(start + SNIFF_BYTES)];
        if str::from_utf8(sample).is_ok() {
            return Self::UTF8;
        }

        let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
        // Anything as long as a sample may be only the start of a file, and stop inside a character.
        detector.feed(sample, bytes.len() < SNIFF_BYTES);
        let codec = detector.guess(None, Utf8Detection::Allow);
        Self { codec, bom: false, guessed: codec != UTF_8 }
    }

    pub fn is_guess(self) -> bool {
        self.guessed
    }

    /// Whether each byte is one character, as in windows-1252.
    pub fn is_single_byte(self) -> bool {
        self.codec.is_single_byte()
    }

    /// Whether `bytes`, which were guessed to have one byte for each character, also have lines of UTF-8.
    pub fn is_mixed_with_utf8(self, bytes: &[u8]) -> bool {
        let is_wide_utf8 = |line: &[u8]| !line.is_ascii() && str::from_utf8(line).is_ok();
        self.is_guess() && self.is_single_byte() && bytes.split(|byte| *byte == b'\n').any(is_wide_utf8)
    }

    pub fn name(self) -> &'static str {
        self.codec.name()
    }

    pub fn is_utf8(self) -> bool {
        self.codec == UTF_8
    }

    pub fn is_utf16(self) -> bool {
        self.codec == UTF_16LE || self.codec == UTF_16BE
    }

    /// The BOM that the file starts with, which may be empty.
    pub fn bom(self) -> &'static [u8] {
        match self.bom {
            false => b"",
            true if self.codec == UTF_16LE => b"\xFF\xFE",
            true if self.codec == UTF_16BE => b"\xFE\xFF",
            true => b"\xEF\xBB\xBF",
        }
    }

    /// What a result should say when the encoding was a guess.
    pub fn note(self) -> Option<String> {
        self.guessed.then(|| format!("not UTF-8: read as {} (a guess)", self.name()))
    }

    /// A decoder for the bytes after the BOM.
    pub fn decoder(self) -> encoding_rs::Decoder {
        self.codec.new_decoder_without_bom_handling()
    }

    /// Decodes bytes that hold no BOM, with U+FFFD for invalid ones.
    pub fn decode(self, bytes: &[u8]) -> Cow<'_, str> {
        self.codec.decode_without_bom_handling(bytes).0
    }

    /// Encodes `text`, without a BOM. A character that the encoding lacks is `bad_encoding`.
    pub fn encode(self, text: &str) -> Result<Vec<u8>> {
        if self.is_utf8() {
            return Ok(text.as_bytes().to_vec());
        }
        if self.is_utf16() {
            let unit_bytes = if self.codec == UTF_16LE { u16::to_le_bytes } else { u16::to_be_bytes };
            return Ok(text.encode_utf16().flat_map(unit_bytes).collect());
        }
        let mut encoder = self.codec.new_encoder();
        let capacity = encoder.max_buffer_length_from_utf8_without_replacement(text.len()).unwrap_or(text.len());
        let mut bytes = Vec::with_capacity(capacity);
        let lacking = match encoder.encode_from_utf8_to_vec_without_replacement(text, &mut bytes, true).0 {
            EncoderResult::Unmappable(lacking) => Some(lacking),
            // Some encoders substitute a look-alike: Shift_JIS stores `¥` as `\`.
            _ => {
                text.chars().zip(self.decode(&bytes).chars()).find(|(given, stored)| given != stored).map(|pair| pair.0)
            }
        };
        match lacking {
            None => Ok(bytes),
            Some(lacking) => Err(ErrorCode::BadEncoding.with(format!(
                "{} has no `{lacking}` (U+{:04X}). Use an escape or another character, or write the whole file with \
                 write_file and encoding utf-8",
                self.name(),
                u32::from(lacking)
            ))),
        }
    }
}

fn is_utf32(bytes: &[u8]) -> bool {
    bytes.starts_with(b"\xFF\xFE\0\0") || bytes.starts_with(b"\0\0\xFE\xFF")
}

/// A NUL marks a binary file, as it does for git. But source code may hold one in a string, so it takes a known format or
/// many control characters as well. A PDF need have no NUL.
fn is_binary(bytes: &[u8]) -> bool {
    let head = &bytes[..bytes.len().min(SNIFF_BYTES)];
    if memchr::memchr(0, head).is_none() {
        return head.starts_with(b"%PDF-");
    }
    let mut controls = head.iter().filter(|byte| matches!(byte, 0..=8 | 14..=25 | 28..=31));
    controls.nth(head.len() / 20).is_some()
        || infer::get(head).is_some_and(|kind| kind.matcher_type() != infer::MatcherType::Text)
}
