//! Splits text into the pieces that no token spans.
//!
//! The encodings define them by regular expressions, and compiling one of those takes longer than a long read.

use std::sync::LazyLock;

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Upper,
    Lower,
    Caseless,
    Mark,
    Digit,
    LineEnd,
    Space,
    Other,
}

use Kind::{Caseless, Digit, LineEnd, Lower, Mark, Other, Space, Upper};

static RANGES: &[(char, char, Kind)] = &include!(concat!(env!("OUT_DIR"), "/kinds.rs"));
static ASCII: LazyLock<[Kind; 128]> = LazyLock::new(|| std::array::from_fn(|code| look_up(char::from(code as u8))));

fn look_up(character: char) -> Kind {
    let range = RANGES.get(RANGES.partition_point(|(_, last, _)| *last < character));
    range.filter(|(first, ..)| *first <= character).map_or(Other, |(.., kind)| *kind)
}

fn kind(character: char) -> Kind {
    ASCII.get(character as usize).copied().unwrap_or_else(|| look_up(character))
}

/// Where the run of such characters that starts at `from` ends.
fn run(text: &str, from: usize, holds: impl Fn(Kind) -> bool) -> usize {
    text[from..].find(|character| !holds(kind(character))).map_or(text.len(), |length| from + length)
}

/// The length of the first piece of a text that is not empty. Words split where their case changes.
pub fn o200k(text: &str) -> usize {
    let lead = lead(text);
    let capitals = |from| run(text, from, |kind| matches!(kind, Upper | Caseless | Mark));
    let ending_small = |from| {
        let middle = capitals(from);
        let end = run(text, middle, |kind| matches!(kind, Lower | Caseless | Mark));
        // With no small letter, it ends after the last character that can stand for one.
        let end =
            if end > middle { end } else { from + text[from..end].trim_end_matches(|it| kind(it) == Upper).len() };
        (end > from).then_some(end)
    };
    let word =
        ending_small(lead).or_else(|| ending_small(0)).or_else(|| Some(capitals(lead)).filter(|end| *end > lead));
    word.map_or_else(|| not_a_word(text, &['\r', '\n', '/']), |end| end + contraction(&text[end..]))
}

/// The same for the older encoding, in which a contraction is a piece of its own.
pub fn cl100k(text: &str) -> usize {
    let lead = lead(text);
    match (contraction(text), run(text, lead, |kind| matches!(kind, Upper | Lower | Caseless))) {
        (0, end) if end > lead => end,
        (0, _) => not_a_word(text, &['\r', '\n']),
        (length, _) => length,
    }
}

/// The length of the one character that may come before a word's letters.
fn lead(text: &str) -> usize {
    text.chars().next().filter(|first| matches!(kind(*first), Mark | Space | Other)).map_or(0, char::len_utf8)
}

fn contraction(text: &str) -> usize {
    let Some(rest) = text.as_bytes().strip_prefix(b"'") else { return 0 };
    let follows = |ending: &&str| rest.get(..ending.len()).is_some_and(|it| it.eq_ignore_ascii_case(ending.as_bytes()));
    ["s", "\u{17f}", "t", "re", "ve", "m", "ll", "d"].into_iter().find(follows).map_or(0, |ending| 1 + ending.len())
}

/// Up to three digits, or symbols and the `trailers` after them, or white space.
fn not_a_word(text: &str, trailers: &[char]) -> usize {
    let digits = text.chars().take(3).take_while(|character| kind(*character) == Digit).map(char::len_utf8).sum();
    if digits > 0 {
        return digits;
    }
    let space = usize::from(text.starts_with(' '));
    let symbols = run(text, space, |kind| matches!(kind, Mark | Other));
    if symbols > space {
        return text.len() - text[symbols..].trim_start_matches(trailers).len();
    }
    let blank = &text[..run(text, 0, |kind| matches!(kind, LineEnd | Space))];
    match (blank.rfind(['\r', '\n']), blank.char_indices().next_back()) {
        (Some(line_end), _) => line_end + 1,
        // The last space leads what follows.
        (None, Some((last, _))) if last > 0 && blank.len() < text.len() => last,
        _ => blank.len(),
    }
}
