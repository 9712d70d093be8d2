//! Finds the text that an edit names: exactly, or else differing only in white space, and never merely similar.

use std::cell::{Cell, OnceCell};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use toolcrib_core::text::Encoding;
use toolcrib_core::{Error, ErrorCode, Result};

use super::document::{Document, Splice};
use super::indentation::{Reindent, carry_over};
use super::near_miss;

/// Enough to show that a match is ambiguous.
const MAX_COUNTED_MATCHES: usize = 1000;
/// Indexing a text's lines takes about as long as this many searches.
const SEARCHES_BEFORE_INDEXING: usize = 16;

/// One replacement of `multi_edit`.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Edit {
    old_string: String,
    new_string: String,
    #[serde(default)]
    replace_all: bool,
}

impl Edit {
    /// Replaces the one occurrence of `old_string`.
    pub fn new(old_string: impl Into<String>, new_string: impl Into<String>) -> Self {
        Self { old_string: old_string.into(), new_string: new_string.into(), replace_all: false }
    }
}

toolcrib_core::setters!(Edit { replace_all: bool });

/// An edit's outcome: the file's new bytes, and what its result should say.
pub(super) struct Edited {
    pub bytes: Vec<u8>,
    pub note: Option<MatchNote>,
}

/// How `old_string` matched, if not once and exactly.
pub(super) enum MatchNote {
    /// Once, after a kind of difference was ignored. The model should see the diff, since the result is partly a guess.
    Loose { ignored: String },
    /// Exactly, this many times.
    Repeated { count: usize },
}

impl std::fmt::Display for MatchNote {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Loose { ignored } => write!(f, "old_string matched only after ignoring {ignored}"),
            Self::Repeated { count } => write!(f, "replaced {count} times"),
        }
    }
}

impl Edit {
    pub(super) fn strings(&self) -> (&str, &str) {
        (&self.old_string, &self.new_string)
    }

    pub(super) fn apply(&self, bytes: &[u8], encoding: Encoding, max_bytes: u64) -> Result<Edited> {
        let (old, new) = (self.old_string.as_str(), self.new_string.as_str());
        if old == new {
            return Err(
                ErrorCode::NoChange.with("old_string and new_string are the same, so there is nothing to change")
            );
        }
        if old.contains('\r') {
            let document = Document::with_own_line_ends(bytes, encoding);
            if document.text().contains(old) {
                return self.replace(&document, old, new, max_bytes);
            }
            let (old, new) = (old.replace("\r\n", "\n"), new.replace("\r\n", "\n"));
            return self.replace(&Document::new(bytes, encoding), &old, &new, max_bytes);
        }
        // The text that models see has no BOM, but one that was copied along is harmless.
        let plain = |text| if encoding.bom().is_empty() { text } else { str::trim_start_matches(text, '\u{feff}') };
        self.replace(&Document::new(bytes, encoding), plain(old), plain(new), max_bytes)
    }

    fn replace(&self, document: &Document, old: &str, new: &str, max_bytes: u64) -> Result<Edited> {
        let text = document.text();
        if old.is_empty() && !text.is_empty() {
            return Err(ErrorCode::BadArguments
                .with("old_string is empty. To insert, repeat a neighbouring line in both strings"));
        }
        let splice_at = |at: usize| Splice::new(at..at + old.len(), new);
        let starts: Vec<usize> = occurrences(text, old).take(MAX_COUNTED_MATCHES).collect();
        let (splice, note) = match starts[..] {
            [only] => (splice_at(only), None),
            [] => {
                let (splice, difference) = loose_match(text, old, new)?;
                (splice, Some(MatchNote::Loose { ignored: difference.to_string() }))
            }
            _ if self.replace_all => {
                let count = text.matches(old).count();
                check_growth(text.len() + count.saturating_mul(new.len().saturating_sub(old.len())), max_bytes)?;
                let bytes = document.apply(text.match_indices(old).map(|(at, _)| splice_at(at)))?;
                return Ok(Edited { bytes, note: Some(MatchNote::Repeated { count }) });
            }
            _ => return Err(ambiguous(text, &starts, "Add surrounding lines to pick one, or pass replace_all: true")),
        };
        Ok(Edited { bytes: document.apply([splice])?, note })
    }
}

pub(super) fn check_growth(size: usize, max_bytes: u64) -> Result<()> {
    match size as u64 <= max_bytes {
        true => Ok(()),
        false => Err(ErrorCode::TooLarge.with("the result would be over max_file_bytes; replace less")),
    }
}

/// Every start of `needle`, overlapping ones too.
pub(super) fn occurrences<'a>(text: &'a str, needle: &'a str) -> impl Iterator<Item = usize> + 'a {
    let finder = memchr::memmem::Finder::new(needle);
    let (text, needle) = (text.as_bytes(), needle.as_bytes());
    // Two neighbouring matches that overlap by half or more are the needle's shortest period apart. While the text goes
    // on repeating, the next is one period on, and only that much needs comparing: a search would be quadratic.
    let (mut last, mut period) = (None::<usize>, None::<usize>);
    std::iter::from_fn(move || {
        let repeated = last.zip(period).and_then(|(last, period)| {
            text[last + needle.len()..].starts_with(&needle[needle.len() - period..]).then_some(last + period)
        });
        let from = last.map_or(0, |last| last + 1);
        let at = repeated.or_else(|| Some(from + finder.find(text.get(from..)?)?))?;
        period = last.map(|last| at - last).filter(|gap| gap * 2 <= needle.len());
        last = Some(at);
        Some(at)
    })
}

fn ambiguous(text: &str, starts: &[usize], advice: &str) -> Error {
    let line_of = |at: &usize| (memchr::memchr_iter(b'\n', &text.as_bytes()[..*at]).count() + 1).to_string();
    let mut lines: Vec<String> = starts.iter().take(20).map(line_of).collect();
    lines.dedup();
    let (at_least, more) = (
        if starts.len() == MAX_COUNTED_MATCHES { "at least " } else { "" },
        if starts.len() > 20 { ", …" } else { "" },
    );
    let noun = if lines.len() == 1 { "line" } else { "lines" };
    ErrorCode::Ambiguous.with(format!(
        "old_string matches {at_least}{} times, at {noun} {}{more}. {advice}",
        starts.len(),
        lines.join(", ")
    ))
}

/// A text whose lines are trimmed, each with an LF before and after it, and the way back to the original.
pub(super) struct Trimmed {
    flat: String,
    /// Where each line starts, in `flat` and in the original.
    starts: Vec<(usize, usize)>,
    /// Each line's hash and index, sorted. It is made only for a patch with many hunks.
    by_hash: OnceCell<Vec<(u64, usize)>>,
    searches: Cell<usize>,
}

fn hash_of(line: &str) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(line)
}

impl Trimmed {
    pub fn new(text: &str, trim: fn(&str) -> &str) -> Self {
        let (mut flat, mut starts, mut at) = (String::from("\n"), Vec::new(), 0);
        for line in text.split('\n') {
            starts.push((flat.len(), at));
            flat.extend([trim(line), "\n"]);
            at += line.len() + 1;
        }
        Self { flat, starts, by_hash: OnceCell::new(), searches: Cell::new(0) }
    }

    /// The indexes at which whole lines, trimmed alike, are `lines`.
    pub fn find_lines(&self, lines: &[&str], trim: fn(&str) -> &str) -> Vec<usize> {
        let needle: String = std::iter::once("\n").chain(lines.iter().flat_map(|line| [trim(line), "\n"])).collect();
        let is_at = |first: &usize| self.flat[self.starts[*first].0 - 1..].starts_with(&needle);
        match self.candidates(lines, trim).filter(|places| places.len().saturating_mul(needle.len()) < self.flat.len())
        {
            Some(places) => places.into_iter().filter(is_at).collect(),
            None => occurrences(&self.flat, &needle).map(|at| self.line_at(at + 1)).collect(),
        }
    }

    /// Where `lines` could start, going by the rarest of them.
    fn candidates(&self, lines: &[&str], trim: fn(&str) -> &str) -> Option<Vec<usize>> {
        (self.searches.replace(self.searches.get() + 1) >= SEARCHES_BEFORE_INDEXING).then_some(())?;
        let all = self.by_hash.get_or_init(|| {
            let mut all: Vec<_> = self.flat[1..].split_terminator('\n').map(hash_of).zip(0..).collect();
            all.sort_unstable();
            all
        });
        let like = |hash| &all[all.partition_point(|line| line.0 < hash)..all.partition_point(|line| line.0 <= hash)];
        let (rarest, offset) =
            lines.iter().map(|line| like(hash_of(trim(line)))).zip(0..).min_by_key(|(same, _)| same.len())?;
        Some(rarest.iter().filter_map(|(_, line)| line.checked_sub(offset)).collect())
    }

    fn line_at(&self, flat_offset: usize) -> usize {
        self.starts.partition_point(|(start, _)| *start <= flat_offset) - 1
    }

    /// Only right if nothing was trimmed from the line's start.
    fn original_offset(&self, flat_offset: usize) -> usize {
        let (flat_start, start) = self.starts[self.line_at(flat_offset)];
        start + flat_offset - flat_start
    }
}

/// The one match that differs only in white space, and which kind of white space.
fn loose_match(text: &str, old: &str, new: &str) -> Result<(Splice, &'static str)> {
    if !old.trim().is_empty() {
        for (find, difference) in
            [(by_trailing_space as Finder, "trailing spaces"), (by_indentation, "indentation; the file's own was kept")]
        {
            let mut found = find(text, old, new);
            let starts: Vec<usize> = found.iter().map(|splice| splice.range.start).collect();
            match found.pop() {
                Some(only) if found.is_empty() => return Ok((only, difference)),
                Some(_) => {
                    return Err(ambiguous(text, &starts, "Each differs from it in white space: copy one exactly"));
                }
                None => {}
            }
        }
    }
    let old_lines: Vec<&str> = old.lines().collect();
    Err(ErrorCode::EditFailed.with(format!("old_string was not found. {}", near_miss::explain(text, &old_lines))))
}

type Finder = fn(&str, &str, &str) -> Vec<Splice>;

/// Enough to show that a loose match is ambiguous.
const MAX_LOOSE_MATCHES: usize = 20;

fn by_trailing_space(text: &str, old: &str, new: &str) -> Vec<Splice> {
    let view = Trimmed::new(text, str::trim_end);
    let (old_lines, new_lines): (Vec<&str>, Vec<&str>) = (old.split('\n').collect(), new.split('\n').collect());
    let needle = old_lines.iter().map(|line| line.trim_end()).collect::<Vec<_>>().join("\n");
    // Space that was trimmed from the very end only counts as trailing where the line ends too.
    let ends_a_line = old_lines.last().is_some_and(|last| last.trim_end().len() < last.len());
    let flat = &view.flat[1..view.flat.len() - 1];
    let fits = |at: &usize| !ends_a_line || flat[at + needle.len()..].chars().next().is_none_or(|next| next == '\n');
    let splice = |at: usize| {
        let (start, mut end) = (view.original_offset(at + 1), view.original_offset(at + 1 + needle.len()));
        if ends_a_line {
            end += text[end..].find('\n').unwrap_or(text.len() - end);
        }
        let actual: Vec<&str> = text[start..end].split('\n').collect();
        Some(Splice::new(start..end, carry_over(&old_lines, &new_lines, &actual, |line| Some(line.to_owned()))?))
    };
    occurrences(flat, &needle)
        .take(MAX_COUNTED_MATCHES)
        .filter(fits)
        .filter_map(splice)
        .take(MAX_LOOSE_MATCHES)
        .collect()
}

fn by_indentation(text: &str, old: &str, new: &str) -> Vec<Splice> {
    let view = Trimmed::new(text, str::trim);
    let (old_lines, new_lines): (Vec<&str>, Vec<&str>) = (old.split('\n').collect(), new.split('\n').collect());
    // A line end at either edge of old_string is only that, not a blank line.
    let leading = usize::from(old.starts_with('\n'));
    let whole = &old_lines[leading..old_lines.len() - usize::from(old.ends_with('\n'))];
    let splice = |first: usize| {
        let start = view.starts[first].1.checked_sub(leading)?;
        let after = view.starts.get(first + whole.len()).map(|(_, start)| *start);
        let end = if old.ends_with('\n') { after? } else { after.map_or(text.len(), |after| after - 1) };
        let actual: Vec<&str> = text[start..end].split('\n').collect();
        let reindent = Reindent::between(&old_lines, &actual, text)?;
        Some(Splice::new(start..end, carry_over(&old_lines, &new_lines, &actual, |line| reindent.line(line))?))
    };
    view.find_lines(whole, str::trim)
        .into_iter()
        .take(MAX_COUNTED_MATCHES)
        .filter_map(splice)
        .take(MAX_LOOSE_MATCHES)
        .collect()
}

#[cfg(test)]
mod tests {
    use super::{Trimmed, occurrences};

    #[test]
    fn lines_are_found_alike_once_they_are_indexed() {
        let mut random = fastrand::Rng::with_seed(1);
        let words: Vec<String> =
            (0..400).map(|_| " ".repeat(random.usize(..2)) + &"x".repeat(random.usize(..30))).collect();
        let (lines, text) = (Vec::from_iter(words.iter().map(String::as_str)), words.join("\n"));
        let view = Trimmed::new(&text, str::trim);
        for wanted in lines.windows(1).chain(lines.windows(2)) {
            assert_eq!(
                view.find_lines(wanted, str::trim),
                Trimmed::new(&text, str::trim).find_lines(wanted, str::trim)
            );
        }
        assert!(view.by_hash.get().is_some());
    }

    #[test]
    fn every_overlapping_occurrence_is_found() {
        let words = |length: u32| {
            (0..1 << length).map(move |bits| (0..length).map(|at| ['a', 'b'][bits >> at & 1]).collect::<String>())
        };
        for needle in (0..=6).flat_map(words) {
            for text in words(11) {
                let expected: Vec<usize> = (0..=text.len()).filter(|at| text[*at..].starts_with(&needle)).collect();
                assert_eq!(occurrences(&text, &needle).collect::<Vec<_>>(), expected, "{needle} in {text}");
            }
        }
    }
}
