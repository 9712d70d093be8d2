//! Shows a model what the file really has where its text nearly fits, so that its retry can work.

use std::collections::HashMap;
use std::fmt::Write;

use toolcrib_core::text::shorten;

const MAX_SHOWN_LINES: usize = 20;
/// Comparing lines by likeness is slow, so only this many are tried.
const MAX_COMPARED_LINES: usize = 20_000;
/// A line that is this common, such as `}`, says little about where a block belongs.
const MAX_REPEATS: usize = 8;

pub(super) fn explain(text: &str, wanted: &[&str]) -> String {
    let numbered = |line: &&str| line.split_once('│').is_some_and(|(number, _)| number.trim().parse::<u64>().is_ok());
    // With sparse numbers, only some of the lines that were copied have one.
    let is_foreign = |line: &&str| numbered(line) && !text.contains(line);
    if !wanted.is_empty() && (wanted.iter().all(numbered) || wanted.iter().any(is_foreign)) {
        return "Leave out the `12│` line numbers: they are not part of the file".to_owned();
    }
    let lines: Vec<&str> = text.lines().collect();
    let Some(first) = by_shared_lines(&lines, wanted).or_else(|| by_likeness(&lines, wanted)) else {
        return "Nothing in the file is close; read it again".to_owned();
    };
    let block = &lines[first..lines.len().min(first + wanted.len())];
    let differing = block.iter().zip(wanted).position(|(line, wanted)| line.trim() != wanted.trim());
    let differing = differing.or_else(|| block.iter().zip(wanted).position(|(line, wanted)| line != wanted));
    let mut message = match differing {
        Some(index) => format!("The nearest text, which first differs at line {}:", first + index + 1),
        None => "The nearest text:".to_owned(),
    };
    let skipped = differing.unwrap_or(0).saturating_sub(MAX_SHOWN_LINES / 2);
    for (index, line) in block.iter().enumerate().skip(skipped).take(MAX_SHOWN_LINES) {
        let _ = write!(message, "\n{}│{}", first + index + 1, shorten(line, 300));
    }
    let lacking =
        |character: &char| is_easily_missed(*character) && !wanted.iter().any(|line| line.contains(*character));
    let mut unseen = differing.iter().flat_map(|index| block[*index].chars().take(300)).filter(lacking);
    if let Some(character) = unseen.next() {
        let code = u32::from(character);
        let _ = write!(
            message,
            "\nThe line that differs has U+{code:04X}, which your text lacks. Include it, or match a part without it"
        );
    }
    message
}

/// Controls, unusual spaces, combining accents, dashes, curly quotes and marks of no width.
fn is_easily_missed(character: char) -> bool {
    matches!(character, '\u{a0}' | '\u{ad}' | '\u{300}'..='\u{36f}' | '\u{2000}'..='\u{201f}' | '\u{202a}'..='\u{202f}' | '\u{3000}' | '\u{feff}')
        || (character.is_control() && character != '\t')
}

/// The start that most of the wanted lines vote for.
fn by_shared_lines(lines: &[&str], wanted: &[&str]) -> Option<usize> {
    let mut places: HashMap<&str, Vec<usize>> = HashMap::new();
    for (index, line) in wanted.iter().enumerate().filter(|(_, line)| !line.trim().is_empty()) {
        places.entry(line.trim()).or_default().push(index);
    }
    let mut votes: HashMap<usize, usize> = HashMap::new();
    for (number, line) in lines.iter().enumerate() {
        for index in places.get(line.trim()).into_iter().flatten().take(MAX_REPEATS) {
            *votes.entry(number.saturating_sub(*index)).or_default() += line.trim().len();
        }
    }
    votes
        .into_iter()
        .filter(|(_, weight)| *weight > 3)
        .max_by_key(|(start, weight)| (*weight, std::cmp::Reverse(*start)))
        .map(|(start, _)| start)
}

fn by_likeness(lines: &[&str], wanted: &[&str]) -> Option<usize> {
    let (index, longest) = wanted.iter().enumerate().max_by_key(|(_, line)| line.trim().len())?;
    let longest = shorten(longest.trim(), 200);
    let scores =
        lines.iter().take(MAX_COMPARED_LINES).map(|line| strsim::sorensen_dice(&shorten(line.trim(), 200), &longest));
    let best =
        scores.enumerate().filter(|(_, score)| *score >= 0.4).max_by(|a, b| a.1.total_cmp(&b.1).then(b.0.cmp(&a.0)));
    best.map(|(number, _)| number.saturating_sub(index))
}
