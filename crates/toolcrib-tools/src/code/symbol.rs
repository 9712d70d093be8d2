//! A file's definitions, whatever its language.

use std::ops::Range;

use serde::{Deserialize, Serialize};
use toolcrib_core::text::shorten;
use toolcrib_core::{ErrorCode, Result};

pub(super) const MAX_SIGNATURE_CHARS: usize = 200;
const MAX_DEPTH: usize = 100;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Role {
    /// Outlined, and found by name.
    Definition,
    /// Found by name, but too slight to outline: a field, a variable, an enum's member.
    Detail,
    /// Outlined for what it holds, but it defines no name: `impl Server`.
    Scope,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Symbol {
    /// The name as written, in parts: `Server::run` has two. Empty for a scope with no name.
    pub name: Vec<String>,
    pub role: Role,
    pub signature: String,
    /// The first line of the comments and decorators above it.
    pub lead_line: usize,
    pub first_line: usize,
    pub last_line: usize,
    pub bytes: Range<usize>,
    /// The index of the symbol that holds this one.
    pub parent: Option<usize>,
    pub depth: usize,
}

impl Symbol {
    pub fn data(&self, path: &str, name: &[String]) -> crate::results::Symbol {
        let Self { first_line, last_line, .. } = *self;
        let (path, name, signature) = (path.to_owned(), name.join("."), self.signature.clone());
        crate::results::Symbol { path, name, signature, first_line, last_line }
    }

    /// `12-30`, or `12` for one line.
    pub fn lines(&self) -> String {
        match self.first_line == self.last_line {
            true => self.first_line.to_string(),
            false => format!("{}-{}", self.first_line, self.last_line),
        }
    }
}

/// The definitions of one file, in its order.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Structure {
    pub symbols: Vec<Symbol>,
    /// The line of the first syntax error, in a language where that is telling.
    pub error_line: Option<usize>,
    /// The lines on which code uses the name that was sought.
    pub uses: Vec<usize>,
}

impl Structure {
    /// Orders the symbols, and nests them by their ranges.
    pub fn new(mut symbols: Vec<Symbol>, error_line: Option<usize>) -> Result<Self> {
        symbols.sort_by_key(|symbol| (symbol.bytes.start, std::cmp::Reverse(symbol.bytes.end)));
        let mut open: Vec<usize> = Vec::new();
        for index in 0..symbols.len() {
            let bytes = symbols[index].bytes.clone();
            while open
                .pop_if(|outer| symbols[*outer].bytes.end <= bytes.start || symbols[*outer].bytes == bytes)
                .is_some()
            {}
            if open.len() == MAX_DEPTH {
                let line = symbols[index].first_line;
                let message =
                    format!("definitions nest over {MAX_DEPTH} levels deep at line {line}; search the file as text");
                return Err(ErrorCode::TooLarge.with(message));
            }
            (symbols[index].parent, symbols[index].depth) = (open.last().copied(), open.len());
            if symbols[index].role != Role::Detail {
                open.push(index);
            }
        }
        Ok(Self { symbols, error_line, uses: Vec::new() })
    }

    /// A symbol's name after the names of all that hold it.
    pub fn full_name(&self, symbol: &Symbol) -> Vec<String> {
        let chain = std::iter::successors(Some(symbol), |inner| self.symbols.get(inner.parent?));
        let mut parts: Vec<String> = chain.flat_map(|symbol| symbol.name.iter().rev().cloned()).collect();
        parts.reverse();
        parts
    }
}

/// Source text on one line, without what opens a body or ends a statement.
pub(super) fn signature(header: &str) -> String {
    let mut line = String::new();
    let mut broke = false;
    for part in header.lines().map(str::trim).filter(|part| !part.is_empty() && *part != "\\") {
        if part.starts_with([')', ']', '>']) && line.ends_with(',') {
            line.pop();
        } else if broke && !line.ends_with(['(', '[']) && !part.starts_with([')', ']']) {
            line.push(' ');
        }
        line += &part.trim_end_matches(" \\").split_whitespace().collect::<Vec<_>>().join(" ");
        broke = true;
    }
    shorten(line.trim_end_matches([' ', '{', ':', ';', ',', '\\']), MAX_SIGNATURE_CHARS).into_owned()
}

/// The parts of `a::b.c`, without type arguments.
pub(super) fn name_parts(name: &str) -> Vec<String> {
    let (scope, operator) = match name.find("operator") {
        Some(at)
            if !name[at + 8..].starts_with(|c: char| c.is_alphanumeric() || c == '_')
                && (at == 0 || name[..at].ends_with(':')) =>
        {
            (&name[..at], Some(name[at..].replace(' ', "")))
        }
        _ => (name, None),
    };
    let mut plain = String::new();
    let mut depth = 0;
    for c in scope.chars() {
        match c {
            // Ruby has methods named `<` and `[]`; type arguments follow a name.
            '<' | '[' if depth > 0 || plain.ends_with(|last: char| last.is_alphanumeric() || last == '_') => depth += 1,
            '>' | ']' if depth > 0 => depth -= 1,
            _ if depth == 0 => plain.push(c),
            _ => {}
        }
    }
    let parts = plain.split([':', '.']).map(str::trim).filter(|part| !part.is_empty());
    parts.map(str::to_owned).chain(operator).collect()
}
