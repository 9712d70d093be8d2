//! Line diffs.

use std::collections::HashSet;
use std::fmt::Write;
use std::time::Duration;

use super::human_size;
use similar::{ChangeTag, TextDiff};

/// Past this the diff is still right, only no longer the shortest.
const TIMEOUT: Duration = Duration::from_secs(1);
/// The diff of one edit in a file of one line is twice the file, and each step to the result would copy it.
const MAX_DIFF_BYTES: usize = 32 << 20;

/// The hunks of a unified diff, or nothing if the texts are the same.
pub fn unified(old: &str, new: &str, context: usize) -> String {
    // Only the stretch that differs is split into lines, which matters for one edit in a huge file.
    let (prefix, suffix) = common_ends(old, new);
    let start = memchr::memrchr_iter(b'\n', &old.as_bytes()[..prefix]).nth(context).map_or(0, |at| at + 1);
    let common_tail = &old.as_bytes()[old.len() - suffix..];
    let unseen = memchr::memchr_iter(b'\n', common_tail).nth(context).map_or(0, |at| suffix - at - 1);
    let lines_before = memchr::memchr_iter(b'\n', &old.as_bytes()[..start]).count();
    let old_lines: Vec<&str> = old[start..old.len() - unseen].split_inclusive('\n').collect();
    let new_lines: Vec<&str> = new[start..new.len() - unseen].split_inclusive('\n').collect();

    let diff = TextDiff::configure().timeout(TIMEOUT).diff_slices(&old_lines, &new_lines);
    let span = |from: usize, to: usize| match to - from {
        0 => format!("{},0", lines_before + from),
        1 => format!("{}", lines_before + from + 1),
        count => format!("{},{count}", lines_before + from + 1),
    };
    let mut text = String::new();
    for group in diff.grouped_ops(context) {
        let (Some(first), Some(last)) = (group.first(), group.last()) else { continue };
        let old_span = span(first.old_range().start, last.old_range().end);
        let _ = writeln!(text, "@@ -{old_span} +{} @@", span(first.new_range().start, last.new_range().end));
        for change in group.iter().flat_map(|operation| diff.iter_changes(operation)) {
            text.push(match change.tag() {
                ChangeTag::Equal => ' ',
                ChangeTag::Delete => '-',
                ChangeTag::Insert => '+',
            });
            let (line, room) = (change.value(), MAX_DIFF_BYTES.saturating_sub(text.len()));
            text.push_str(&line[..line.floor_char_boundary(room)]);
            if line.len() > room {
                let limit = human_size(MAX_DIFF_BYTES as u64);
                return text + &format!("\n[truncated: the diff passes {limit}]\n");
            }
            if !text.ends_with('\n') {
                text.push_str("\n\\ No newline at end of file\n");
            }
        }
    }
    text
}

/// What to say of hunks whose removed and added lines look the same, because only an invisible mark changed.
pub fn invisible_change(hunks: &str) -> Option<&'static str> {
    if !hunks.contains(['\r', '\u{feff}']) {
        return None;
    }
    let side = |sign: char| hunks.split_terminator('\n').filter_map(move |line| line.strip_prefix(sign));
    let removed: HashSet<&str> = side('-').collect();
    let added: HashSet<&str> = side('+').collect();
    let lost = |mark: char, from: &HashSet<&str>, to: &HashSet<&str>| {
        from.iter().any(|line| line.contains(mark) && !to.contains(line) && to.contains(line.trim_matches(mark)))
    };

    match (lost('\r', &removed, &added), lost('\r', &added, &removed)) {
        (true, true) => Some("some line ends went from CRLF to LF, and others from LF to CRLF"),
        (true, false) => Some("line ends went from CRLF to LF"),
        (false, true) => Some("line ends went from LF to CRLF"),
        _ if lost('\u{feff}', &removed, &added) => Some("a byte order mark was removed"),
        _ if lost('\u{feff}', &added, &removed) => Some("a byte order mark was added"),
        _ => None,
    }
}

/// The lengths of the start and of the end that two texts share. They do not overlap or split a character.
pub fn common_ends(old: &str, new: &str) -> (usize, usize) {
    let prefix = old.floor_char_boundary(old.bytes().zip(new.bytes()).take_while(|(a, b)| a == b).count());
    let suffix = old[prefix..].bytes().rev().zip(new[prefix..].bytes().rev()).take_while(|(a, b)| a == b).count();
    (prefix, old.len() - old.ceil_char_boundary(old.len() - suffix))
}

/// Pairs each new line that the change leaves as it was with its place among the old lines.
pub fn kept_lines(old: &[&str], new: &[&str]) -> Vec<(usize, usize)> {
    let diff = TextDiff::configure().timeout(TIMEOUT).diff_slices(old, new);
    diff.iter_all_changes().filter_map(|change| change.old_index().zip(change.new_index())).collect()
}
