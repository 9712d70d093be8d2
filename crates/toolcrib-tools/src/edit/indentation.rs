//! Carries a change over to lines that differ from the requested ones only in white space.

use std::cell::OnceCell;

use toolcrib_core::text::diff::kept_lines;

/// The likeliest first.
const TAB_WIDTHS: [usize; 4] = [4, 8, 2, 3];

fn indent_of(line: &str) -> &str {
    &line[..line.len() - line.trim_start_matches([' ', '\t']).len()]
}

fn width(indent: &str, tab: usize) -> usize {
    indent.bytes().fold(0, |width, byte| if byte == b'\t' { (width / tab + 1) * tab } else { width + 1 })
}

/// One rule that turns the request's indentation into the file's.
pub(super) struct Reindent<'a> {
    /// The indents of the request's lines, each with that of its line in the file.
    pairs: Vec<(&'a str, &'a str)>,
    tab: usize,
    /// Halves: 2 leaves a width as it is.
    scale: usize,
    shift: isize,
    text: &'a str,
    /// Found only on need, since it may take a pass over the file.
    use_tabs: OnceCell<bool>,
}

impl<'a> Reindent<'a> {
    /// The rule, if the difference is uniform. `text` is the whole file, whose habit decides what the lines do not.
    pub fn between(requested: &[&'a str], actual: &[&'a str], text: &'a str) -> Option<Self> {
        let filled = requested.iter().zip(actual).filter(|(line, _)| !line.trim().is_empty());
        let mut pairs: Vec<(&str, &str)> = filled.map(|(ours, theirs)| (indent_of(ours), indent_of(theirs))).collect();
        pairs.sort_unstable();
        pairs.dedup();
        let shift_of = |tab: usize, scale: usize| {
            let shift =
                |(ours, theirs): &(&str, &str)| 2 * width(theirs, tab) as isize - (width(ours, tab) * scale) as isize;
            let first = pairs.first().map_or(0, shift);
            pairs.iter().all(|pair| shift(pair) == first).then_some(first / 2)
        };
        let exact = TAB_WIDTHS.into_iter().find(|tab| shift_of(*tab, 2) == Some(0)).map(|tab| (tab, 2, 0));
        let shifted = || TAB_WIDTHS.into_iter().find_map(|tab| Some((tab, 2, shift_of(tab, 2)?)));
        let scaled =
            || [4, 1].into_iter().find_map(|scale| Some((TAB_WIDTHS[0], scale, shift_of(TAB_WIDTHS[0], scale)?)));
        let (tab, scale, shift) = exact.or_else(shifted).or_else(scaled)?;
        Some(Self { pairs, tab, scale, shift, text, use_tabs: OnceCell::new() })
    }

    fn uses_tabs(&self) -> bool {
        *self.use_tabs.get_or_init(|| match self.pairs.iter().any(|(_, theirs)| !theirs.is_empty()) {
            true => self.pairs.iter().any(|(_, theirs)| theirs.contains('\t')),
            false => self.text.matches("\n\t").count() > self.text.matches("\n  ").count(),
        })
    }

    /// A new line in the file's indentation. `None` if it would have to start left of the margin.
    pub fn line(&self, line: &str) -> Option<String> {
        let (indent, content) = line.split_at(indent_of(line).len());
        if content.trim().is_empty() {
            return Some(content.to_owned());
        }
        if let Some((_, theirs)) = self.pairs.iter().find(|(ours, _)| *ours == indent) {
            return Some(format!("{theirs}{content}"));
        }
        let width = (width(indent, self.tab) * self.scale / 2).checked_add_signed(self.shift)?;
        let tabs = if self.uses_tabs() { width / self.tab } else { 0 };
        Some(format!("{}{}{content}", "\t".repeat(tabs), " ".repeat(width - tabs * self.tab)))
    }
}

/// `new`, where a line that is kept from `old` is the file's own `actual` line, and any other goes through `adapt`.
pub(super) fn carry_over(
    old: &[&str],
    new: &[&str],
    actual: &[&str],
    adapt: impl Fn(&str) -> Option<String>,
) -> Option<String> {
    let mut kept = kept_lines(old, new).into_iter().peekable();
    let line = |(index, line): (usize, &&str)| match kept.next_if(|(_, new_index)| *new_index == index) {
        Some((old_index, _)) => Some(actual[old_index].to_owned()),
        None => adapt(line),
    };
    Some(new.iter().enumerate().map(line).collect::<Option<Vec<String>>>()?.join("\n"))
}
