//! Walks a syntax tree and collects what the language's rules call definitions.

use std::ops::Range;
use std::time::Duration;

use toolcrib_core::{ErrorCode, Result};
use tree_sitter::{Node, Tree};

use super::language::Language;
use super::rules::{self, Found, Site};
use super::symbol::{MAX_SIGNATURE_CHARS, Role, Structure, Symbol, name_parts, signature};
use super::{markdown, parse, recover, references};

const PARSE_TIME: Duration = Duration::from_secs(30);

/// The offsets at which a text's lines start.
pub(super) struct LineStarts(Vec<usize>);

impl LineStarts {
    pub fn of(text: &str) -> Self {
        Self(std::iter::once(0).chain(memchr::memchr_iter(b'\n', text.as_bytes()).map(|at| at + 1)).collect())
    }

    /// The line, from 1, that holds the byte at `offset`.
    pub fn line(&self, offset: usize) -> usize {
        self.0.partition_point(|start| *start <= offset)
    }

    /// A symbol that spans `bytes`, apart from any white space at their end.
    pub fn symbol(&self, text: &str, bytes: Range<usize>, name: Vec<String>, signature: String) -> Symbol {
        let length = text.get(bytes.clone()).map_or(bytes.len(), |source| source.trim_end().len());
        let (first_line, last_line) = (self.line(bytes.start), self.line(bytes.start + length.saturating_sub(1)));
        let role = Role::Definition;
        Symbol { name, role, signature, lead_line: first_line, first_line, last_line, bytes, parent: None, depth: 0 }
    }
}

pub(super) fn structure(language: Language, text: &str, sought: Option<&str>) -> Result<Structure> {
    let lines = LineStarts::of(text);
    if language == Language::Markdown {
        return Structure::new(markdown::headings(text, &lines), None);
    }
    let tree = parse::parse(language, text, PARSE_TIME).ok_or_else(|| {
        ErrorCode::Timeout
            .with(format!("parsing was stopped after {} s; search the file as text", PARSE_TIME.as_secs()))
    })?;
    let walked = walk(language, &tree, text);
    let mut symbols = Vec::new();
    let mut damaged = Vec::new();
    for (found, lead) in &walked.found {
        let parts = std::iter::once(&found.header).chain(&found.tail);
        let parts: Vec<String> = parts.map(|part| without(text, part.clone(), &walked.comments)).collect();
        let header = signature(&parts.join(" {…} "));
        let end = end_before_comments(text, found.header.start..found.end, &walked.comments);
        for name in &found.names {
            let mut symbol = lines.symbol(text, found.header.start..end, name_parts(name), header.clone());
            (symbol.role, symbol.lead_line) = (found.role, lines.line(*lead).min(symbol.first_line));
            if found.has_error { damaged.push(symbol) } else { symbols.push(symbol) }
        }
    }
    let error_line = parse::describe_error(&tree, text).filter(|_| language.errors_are_telling()).map(|(line, _)| line);
    if tree.root_node().has_error() {
        recover::mend(language, text, &lines, &walked.inert, &mut symbols, damaged);
    }
    let uses = sought.map(|name| references::lines_using(name, &tree, text)).unwrap_or_default();
    Ok(Structure { uses, ..Structure::new(symbols, error_line)? })
}

#[derive(Default)]
struct Walked {
    /// Each with the offset of the comments and decorators that lead up to it.
    found: Vec<(Found, usize)>,
    comments: Vec<Range<usize>>,
    /// Comments and the insides of strings, where nothing is a definition.
    inert: Vec<Range<usize>>,
}

/// A run of comments and decorators: where it starts, and the row on which it ends.
type Lead = Option<(usize, usize)>;

/// Without recursion, since a file may nest without limit.
fn walk(language: Language, tree: &Tree, text: &str) -> Walked {
    let rule = rules::of(language);
    let mut walked = Walked::default();
    let mut cursor = tree.walk();
    let mut ancestors: Vec<Node> = Vec::new();
    // For each ancestor, whether its children are inside a function's body.
    let mut locals: Vec<bool> = Vec::new();
    let mut lead: Lead = None;
    loop {
        let node = cursor.node();
        let kind = node.kind();
        let local = locals.last().copied().unwrap_or(false);
        let (start, end) = (node.start_position(), node.end_position());
        lead = lead.filter(|(_, last_row)| last_row + 1 >= start.row);
        let is_comment = kind.ends_with("comment");
        let is_inert = is_comment || rules::is_string_content(kind);
        if node.is_named() && is_inert {
            walked.inert.push(node.byte_range());
            walked.comments.extend(is_comment.then(|| node.byte_range()));
        } else if node.is_named()
            && let Some(found) = rule(&Site { node, ancestors: &ancestors, local, text })
        {
            let own_start = ancestors.last().filter(|parent| rules::is_wrapper(parent.kind())).unwrap_or(&node);
            walked.found.push((found, lead.map_or(own_start.start_byte(), |(start, _)| start)));
        }
        let leads = is_comment || matches!(kind, "decorator" | "attribute_item");
        if leads && (lead.is_some() || starts_line(text, node)) {
            let last_row = end.row.saturating_sub(usize::from(end.column == 0));
            lead = Some((lead.map_or(node.start_byte(), |(start, _)| start), last_row));
        } else if !leads && !is_inert && cursor.goto_first_child() {
            ancestors.push(node);
            locals.push(local || rules::is_function(kind));
            continue;
        } else if !matches!(kind, "export" | "default" | "const" | "let" | "var" | "type") {
            lead = None;
        }
        while !cursor.goto_next_sibling() {
            if !cursor.goto_parent() {
                return walked;
            }
            ancestors.pop();
            locals.pop();
        }
    }
}

fn starts_line(text: &str, node: Node<'_>) -> bool {
    let column = node.start_position().column;
    text.get(node.start_byte().saturating_sub(column)..node.start_byte())
        .is_some_and(|before| before.trim_end().is_empty())
}

/// The start of `range`, as much as a signature could need, without its comments.
fn without(text: &str, range: Range<usize>, comments: &[Range<usize>]) -> String {
    let end = text.floor_char_boundary(range.end.min(range.start + 20 * MAX_SIGNATURE_CHARS));
    let first = comments.partition_point(|comment| comment.start < range.start);
    let (mut kept, mut at) = (String::new(), range.start);
    for comment in comments[first..].iter().take_while(|comment| comment.start < end) {
        kept += text.get(at..comment.start).unwrap_or_default();
        // Some grammars count the line's end as part of the comment.
        at = comment.end - usize::from(text.as_bytes().get(comment.end.saturating_sub(1)) == Some(&b'\n'));
    }
    kept + text.get(at..end).unwrap_or_default()
}

/// Python's grammar takes the comments after a block to be part of it.
fn end_before_comments(text: &str, range: Range<usize>, comments: &[Range<usize>]) -> usize {
    let mut end = range.end;
    let before = comments.partition_point(|comment| comment.start < range.end);
    for comment in comments[..before].iter().rev() {
        if comment.end < end || comment.start <= range.start {
            break;
        }
        end = text.get(..comment.start).map_or(end, |before| before.trim_end().len());
    }
    end
}
