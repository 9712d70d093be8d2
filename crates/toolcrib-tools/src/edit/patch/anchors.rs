//! The parts of a file that the texts after a hunk's `@@` lead to.

use std::ops::Range;

/// Blocks that are part of a function's body, so that a hunk may well lie after their end.
const CONTROL_WORDS: [&str; 16] = [
    "if", "elif", "else", "for", "while", "do", "try", "except", "catch", "with", "switch", "match", "case", "let",
    "return", "import",
];

/// For each line that `anchors` lead to, the lines at which a hunk may start. Without any, the text that is missing.
pub(super) fn regions<'h>(lines: &[&str], anchors: &'h [String]) -> Result<Vec<Range<usize>>, &'h str> {
    let mut regions = Vec::from_iter(std::iter::once(0..lines.len()));
    for anchor in anchors {
        let find = |matches: &dyn Fn(&str) -> bool| -> Vec<usize> {
            regions.iter().cloned().flatten().filter(|at| matches(lines[*at].trim())).collect()
        };
        // `def run` means `def run(self):` before it means `def run_all(self):`.
        let as_words = |line: &str| {
            let splits_a_word = |at: usize| line[..at].ends_with(is_word) && line[at..].starts_with(is_word);
            line.match_indices(anchor.as_str()).any(|(at, _)| !splits_a_word(at) && !splits_a_word(at + anchor.len()))
        };
        // Git cuts a long header short, at any letter.
        let cut_short = |line: &str| anchor.len() >= 38 && line.starts_with(anchor.as_str());
        let tests: [&dyn Fn(&str) -> bool; 3] = [&|line| line == anchor, &as_words, &cut_short];
        let starts = tests.into_iter().map(find).find(|found| !found.is_empty()).ok_or(anchor.as_str())?;
        let limits = starts.iter().skip(1).copied().chain([lines.len()]);
        regions = starts.iter().zip(limits).map(|(start, limit)| *start..end(lines, *start, limit)).collect();
    }
    Ok(regions)
}

fn is_word(character: char) -> bool {
    character.is_alphanumeric() || character == '_'
}

fn indent(line: &str) -> usize {
    line.len() - line.trim_start().len()
}

/// A definition reaches to the first line of the next one, which a hunk may show as its own context.
fn end(lines: &[&str], start: usize, limit: usize) -> usize {
    if !opens_a_definition(lines, start) {
        return limit;
    }
    let is_next = |at: &usize| indent(lines[*at]) <= indent(lines[start]) && opens_a_definition(lines, *at);
    (start + 1..limit).find(is_next).map_or(limit, |next| next + 1)
}

fn opens_a_definition(lines: &[&str], at: usize) -> bool {
    let line = lines[at].trim();
    let word = line.split(|character| !is_word(character)).next().unwrap_or_default();
    let is_header = line.contains('(') || (line.contains(' ') && line.ends_with([':', '{'])) || word == "def";
    let body = || lines[at + 1..].iter().find(|line| !matches!(line.trim(), "" | "{"));
    !word.is_empty()
        && is_header
        && !CONTROL_WORDS.contains(&word)
        && body().is_some_and(|body| indent(body) > indent(lines[at]))
}
