//! Decodes what programs print.
//!
//! A file has one encoding, but output may join several: `cat a b` does, and so does a patch that converts a file. So
//! output is taken line by line. A line that is UTF-8 stays so, and all the others share one [guess](Encoding::guess).

use std::borrow::Cow;

use super::{Decoded, Encoding, SNIFF_BYTES};

/// Output as text. Its `encoding` is that of the lines which are not UTF-8, and has a note if it was guessed.
pub fn decode_output(bytes: &[u8]) -> Decoded<'_> {
    if let Ok(text) = str::from_utf8(bytes) {
        return Decoded { text: Cow::Borrowed(text), encoding: Encoding::UTF8, lossy: false };
    }

    let mut sample = Vec::new();
    for piece in pieces(bytes).filter(|piece| piece.encoding.is_none()) {
        sample.extend(piece.bytes.iter().take(SNIFF_BYTES));
        if sample.len() >= SNIFF_BYTES {
            break;
        }
    }
    let guess = Encoding::guess(&sample);

    let text: String = pieces(bytes).map(|piece| piece.encoding.unwrap_or(guess).decode(piece.bytes)).collect();
    Decoded { lossy: text.contains(char::REPLACEMENT_CHARACTER), text: text.into(), encoding: guess }
}

/// A line, or a whole UTF-16 file that was printed.
struct Piece<'a> {
    bytes: &'a [u8],
    /// `None` if it has to be guessed.
    encoding: Option<Encoding>,
}

fn pieces(mut rest: &[u8]) -> impl Iterator<Item = Piece<'_>> {
    std::iter::from_fn(move || {
        if let Some(marked) = Encoding::by_bom(rest).filter(|marked| marked.is_utf16()) {
            let (bom, text) = rest.split_at(2);
            let bytes;
            (bytes, rest) = text.split_at(utf16_length(text, bom));
            return Some(Piece { bytes, encoding: Some(marked) });
        }

        let line = rest.split_inclusive(|byte| *byte == b'\n').next()?;
        rest = &rest[line.len()..];
        Some(Piece { bytes: line, encoding: is_utf8(line).then_some(Encoding::UTF8) })
    })
}

/// Where a printed UTF-16 file ends: at its last NUL before the next file's `bom`. Other output has no NULs.
fn utf16_length(text: &[u8], bom: &[u8]) -> usize {
    let next_file = memchr::memmem::find(text, bom).unwrap_or(text.len());
    memchr::memrchr(0, &text[..next_file]).map_or(next_file, |at| (at + 1).next_multiple_of(2).min(text.len()))
}

/// `cut -c` and `head -c` count bytes, so a line of UTF-8 may end inside a character.
fn is_utf8(line: &[u8]) -> bool {
    let Err(error) = str::from_utf8(line.trim_ascii_end()) else { return true };
    error.error_len().is_none() && !line[..error.valid_up_to()].is_ascii()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_part_of_the_output_gets_its_own_encoding() {
        let japanese = encoding_rs::SHIFT_JIS.encode("ファイルが見つかりません\n").0;
        let chinese = encoding_rs::GBK.encode("错误：找不到文件\n").0;
        let cases: &[(&[u8], &str, &str)] = &[
            (&japanese, "ファイルが見つかりません\n", "Shift_JIS"),
            (&["語\n".as_bytes(), &chinese].concat(), "語\n错误：找不到文件\n", "GBK"),
            (b"log:\n\xFF\xFEo\0k\0\r\0\n\0done\n\xFF\xFEa\0", "log:\nok\r\ndone\na", "UTF-8"),
            (b"\xFE\xFF\0o\0k\0\nend", "ok\nend", "UTF-8"),
            (b"\xE8\xAA\x9E\xE8\xAA\nnext", "語\u{FFFD}\nnext", "UTF-8"),
        ];
        for (bytes, text, guess) in cases {
            let decoded = decode_output(bytes);
            assert_eq!((&*decoded.text, decoded.encoding.name()), (*text, *guess));
        }
    }
}
