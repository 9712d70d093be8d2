//! Text as files hold it and as messages show it.

pub mod accents;
pub mod diff;
mod encoding;
pub mod merge;
pub mod notebook;
mod output;

use std::borrow::Cow;

pub use encoding::{Decoded, Encoding, SNIFF_BYTES, binary_error, decode};
pub use output::decode_output;

/// The candidate that `name` is most likely a slip for.
pub fn nearest<'a>(name: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let name = shorten(name, 200).to_lowercase();
    let score = |candidate: &str| {
        let candidate = candidate.to_lowercase();
        let contained =
            name.len().min(candidate.len()) >= 3 && (candidate.contains(&name) || name.contains(&candidate));
        let similarity = strsim::normalized_damerau_levenshtein(&name, &candidate);
        if contained { 0.5 + similarity / 2.0 } else { similarity }
    };
    let scored =
        candidates.into_iter().map(|candidate| (score(candidate), candidate)).filter(|(score, _)| *score >= 0.5);
    scored.max_by(|a, b| a.0.total_cmp(&b.0).then(b.1.cmp(a.1))).map(|(_, candidate)| candidate)
}

/// `" Did you mean `x`?"`, or nothing when no candidate is near.
pub fn did_you_mean<'a>(name: &str, candidates: impl IntoIterator<Item = &'a str>) -> String {
    nearest(name, candidates).map(|near| format!(" Did you mean `{near}`?")).unwrap_or_default()
}

/// The first `max_chars` characters of `text`, with `…` if there were more.
pub fn shorten(text: &str, max_chars: usize) -> Cow<'_, str> {
    match text.char_indices().nth(max_chars) {
        Some((end, _)) => format!("{}…", &text[..end]).into(),
        None => text.into(),
    }
}

/// A size for people: `512 B`, `1.5 KiB`, `256 MiB`.
pub fn human_size(bytes: u64) -> String {
    let mut size = bytes as f64;
    let mut units = ["B", "KiB", "MiB", "GiB", "TiB"].as_slice();
    while size >= 1024.0 && units.len() > 1 {
        size /= 1024.0;
        units = &units[1..];
    }
    let number = format!("{size:.1}");
    format!("{} {}", number.trim_end_matches(".0"), units[0])
}

/// `1 file`, `2 files`, `2 matches`, `2 entries`.
pub fn counted(count: usize, noun: &str) -> String {
    match noun.strip_suffix("ry") {
        _ if count == 1 => format!("1 {noun}"),
        Some(stem) => format!("{count} {stem}ries"),
        None if noun.ends_with("ch") || noun.ends_with('s') => format!("{count} {noun}es"),
        None => format!("{count} {noun}s"),
    }
}

/// The byte that ends lines in `sample`: LF, unless it has carriage returns and no LF at all.
pub fn line_terminator(sample: &[u8]) -> u8 {
    match memchr::memchr(b'\n', sample).is_none() && memchr::memchr(b'\r', sample).is_some() {
        true => b'\r',
        false => b'\n',
    }
}

/// The longest regular expression that is compiled.
pub const MAX_PATTERN_BYTES: usize = 64 << 10;

/// `bad_regex` from the regex compiler's `complaint`, with one piece of advice for look-around and one for the rest.
pub fn regex_error(pattern: &str, complaint: &str, for_look_around: &str, otherwise: &str) -> crate::Error {
    let reason = complaint.lines().last().unwrap_or_default().trim_start_matches("error: ").trim_end_matches('.');
    let advice = if reason.contains("look-around") { for_look_around } else { otherwise };
    crate::ErrorCode::BadRegex.with(format!("`{}` is not a valid regex: {reason}. {advice}", shorten(pattern, 100)))
}

/// Whether a pattern speaks of carriage returns, and so should see line ends as they are stored.
pub fn seeks_returns(pattern: &str, literal: bool) -> bool {
    pattern.contains('\r') || (!literal && pattern.replace(r"\\", "").split('\\').skip(1).any(names_a_return))
}

/// Whether what follows a backslash is `r`, or the code of a carriage return in any of a regex's spellings.
fn names_a_return(escape: &str) -> bool {
    let digits = match escape.as_bytes() {
        [b'r', ..] => return true,
        [b'x' | b'u' | b'U', b'{', ..] => escape[2..].split('}').next(),
        [b'x', ..] => escape.get(1..3),
        [b'u', ..] => escape.get(1..5),
        [b'U', ..] => escape.get(1..9),
        _ => None,
    };
    digits.is_some_and(|digits| u32::from_str_radix(digits, 16) == Ok(0x0D))
}

/// Whether a directory is one that a package manager fills, and so holds none of a project's own code.
pub fn holds_dependencies(path: &str) -> bool {
    matches!(path.rsplit('/').next(), Some("node_modules" | ".bundle"))
}

/// Text that shows all of itself on a terminal: nothing in it moves the cursor or reorders what is around it.
pub fn visible(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.replace("\r\n", "\n").chars() {
        match character {
            '\n' | '\t' => shown.push(character),
            '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => shown.extend(character.escape_unicode()),
            _ if character.is_control() => shown.extend(character.escape_default()),
            _ => shown.push(character),
        }
    }
    shown
}

/// `a, b and 3 more`: the first `most` of `names`, which stand for `count` in all.
pub fn first_few(names: &[impl std::borrow::Borrow<str>], most: usize, count: usize) -> String {
    let named = &names[..names.len().min(most)];
    match count.saturating_sub(named.len()) {
        0 => named.join(", "),
        more => format!("{} and {more} more", named.join(", ")),
    }
}
