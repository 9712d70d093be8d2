//! Matching lines as `rg --heading` prints them, with the definitions that hold them.

use std::collections::HashMap;
use std::fmt::Write;

use toolcrib_core::files::FileMatches;
use toolcrib_core::{Heading, Output};

use super::listing::one_line;

/// The definitions of some files, in each file's order.
pub(crate) type Headings = HashMap<String, Vec<Heading>>;

#[derive(Default)]
pub(crate) struct Layout {
    /// How many matches are shown. The rest are kept for `read_output`.
    pub shown: usize,
    pub has_context: bool,
    pub after: u64,
    pub numbers_context: bool,
    pub headings: Headings,
}

impl Layout {
    /// The text, and the number of matches in it.
    pub fn render(&self, files: &[FileMatches]) -> (Output, usize) {
        let (mut text, mut matches, mut shown_bytes) = (String::new(), 0, 0);
        for file in files.iter().filter(|file| !file.lines.is_empty()) {
            let gap = if text.is_empty() { "" } else { "\n" };
            let _ = writeln!(text, "{gap}{}", one_line(&file.path));
            let headings = self.headings.get(&file.path).map_or(&[][..], Vec::as_slice);
            let (mut previous, mut context_until, mut named) = (None, 0, Vec::new());
            for line in &file.lines {
                if self.has_context && previous.is_some_and(|previous| previous + 1 < line.number) {
                    text.push_str("--\n");
                }
                if line.is_match {
                    let place = place(headings, line.number, &mut named, &mut text);
                    let _ = write!(text, "{place}:");
                    (matches, context_until) = (matches + 1, line.number + self.after);
                } else if self.numbers_context {
                    let _ = write!(text, "{}-", line.number);
                }
                text.extend([&line.text, "\n"]);
                if matches <= self.shown && line.number <= context_until {
                    shown_bytes = text.len();
                }
                previous = Some(line.number);
            }
        }
        text.pop();
        (Output::new(text).show_first(shown_bytes), matches)
    }
}

/// A match's line, or the range of the definition that it starts. The definition that holds it gets a line in `text`,
/// unless it is among those that were `named` for the match before.
fn place<'a>(headings: &'a [Heading], line: u64, named: &mut Vec<&'a Heading>, text: &mut String) -> String {
    let begun = &headings[..headings.partition_point(|heading| heading.first_line <= line)];
    let chain: Vec<&Heading> = begun.iter().filter(|heading| heading.last_line >= line).collect();
    let (holders, started) = chain.split_at(chain.partition_point(|heading| heading.first_line < line));
    if let Some(holder) = holders.last().filter(|holder| !named.contains(holder)) {
        // What has no name of its own, such as a notebook's cell, is described in words and qualifies nothing.
        let outer = holders[..holders.len() - 1].iter().filter(|heading| !heading.name.contains(' '));
        let names: Vec<&str> = outer.chain([holder]).map(|heading| heading.name.as_str()).collect();
        let _ = writeln!(text, "{}={}", holder.lines(), names.join("."));
        named.push(holder);
    }
    named.retain(|heading| heading.last_line >= line);
    named.extend(started.first());
    started.first().map_or_else(|| line.to_string(), |started| started.lines())
}
