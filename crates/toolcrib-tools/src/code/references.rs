//! Where code uses a name. It goes by spelling, so it does not tell two things of one name apart.

use toolcrib_core::Output;
use toolcrib_core::files::{FileMatches, FoundLine};
use toolcrib_core::text::{counted, shorten};
use tree_sitter::Tree;

use super::job::Source;
use super::symbol::{Role, Structure};
use super::{headings, rules};
use crate::files::matches::Layout;
use crate::results;

const MAX_LINE_CHARS: usize = 200;

/// The lines on which `name` is a whole token, outside comments and the text of strings.
pub(super) fn lines_using(name: &str, tree: &Tree, text: &str) -> Vec<usize> {
    let is_word = |character: char| character.is_alphanumeric() || character == '_';
    let used = text.match_indices(name).filter_map(|(at, _)| {
        let end = at + name.len();
        let node = tree.root_node().descendant_for_byte_range(at, end)?;
        let is_token = match node.kind() {
            // The body of a C macro is one token, and so is Ruby's `:name`.
            "preproc_arg" | "simple_symbol" => !text[..at].ends_with(is_word) && !text[end..].starts_with(is_word),
            kind if rules::is_string_content(kind) || kind.contains("comment") => false,
            "jsx_text" | "regex_pattern" | "character" => false,
            _ => node.byte_range() == (at..end),
        };
        is_token.then(|| node.start_position().row + text[node.start_byte()..at].matches('\n').count() + 1)
    });
    let mut lines: Vec<usize> = used.collect();
    lines.dedup();
    lines
}

/// The uses under the definitions that hold them, which are also the data. `None` if there is no use.
pub(super) fn show(parsed: &[(Source, Structure)], shown: usize) -> Option<Output> {
    let (mut files, mut layout, mut symbols) = (Vec::new(), Layout { shown, ..Layout::default() }, Vec::new());
    for (source, structure) in parsed.iter().filter(|(_, structure)| !structure.uses.is_empty()) {
        let used = (1..).zip(source.text.lines()).filter(|(number, _)| structure.uses.binary_search(number).is_ok());
        let line = |(number, text): (usize, &str)| {
            FoundLine::default().number(number as u64).text(&*shorten(text.trim(), MAX_LINE_CHARS)).is_match(true)
        };
        files.push(FileMatches::default().path(&source.path).lines(used.map(line).collect::<Vec<_>>()));
        layout.headings.insert(source.path.clone(), headings::of(structure));
        let holders = structure.uses.iter().filter_map(|line| {
            let mut listed = structure.symbols.iter().filter(|symbol| symbol.role != Role::Detail);
            listed.rfind(|symbol| (symbol.first_line..=symbol.last_line).contains(line))
        });
        symbols.extend(holders.map(|holder| holder.data(&source.path, &structure.full_name(holder))));
    }
    symbols.dedup();
    let (output, lines) = layout.render(&files);
    let totals = format!("{} in {}", counted(lines, "line"), counted(files.len(), "file"));
    (lines > 0).then(|| output.when_cut(totals).with_data(|| results::Symbols { symbols }))
}
