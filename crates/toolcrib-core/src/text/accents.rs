//! Makes a regex match accents however they are stored.
//!
//! `é` is one character in most files, and an `e` with a separate accent in others. The two look the same, so a pattern
//! that has either must find both: `café` becomes `caf(?:é|e◌́)`. An escape such as `\x{e9}` still means only itself.

use std::ops::Range;

use regex_syntax::ast::{self, Ast, ClassSetItem, LiteralKind, Span};
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

/// `regex`, with each accented letter in all its forms. A regex that has none, or is invalid, comes back as it is.
pub fn in_any_form(regex: &str) -> String {
    let parsed = (!regex.is_ascii()).then(|| ast::parse::Parser::new().parse(regex).ok()).flatten();
    let visited = parsed.map(|parsed| ast::visit(&parsed, Collector::default()));
    let Some(Ok(atoms)) = visited else { return regex.to_owned() };

    let mut widened = String::new();
    let mut copied = 0;
    for Atom { range, letters } in atoms {
        let given = &regex[range.clone()];
        let forms = letters.iter().flat_map(|letter| [letter.nfc().collect::<String>(), letter.nfd().collect()]);
        let others: Vec<String> = forms.filter(|form| !letters.contains(form)).collect();
        if !others.is_empty() {
            let others: Vec<String> = others.iter().map(|form| regex_syntax::escape(form)).collect();
            widened.extend([&regex[copied..range.start], "(?:", &others.join("|"), "|", given, ")"]);
            copied = range.end;
        }
    }
    widened + &regex[copied..]
}

/// Whether a character belongs to the letter before it: an accent, or a later part of a Korean syllable.
pub fn continues_a_letter(character: char) -> bool {
    is_combining_mark(character) || ('\u{1160}'..='\u{11ff}').contains(&character)
}

/// A part of the regex that matches one letter: the letter itself, or a class in brackets.
struct Atom {
    range: Range<usize>,
    /// The letters that it spells out.
    letters: Vec<String>,
}

#[derive(Default)]
struct Collector {
    atoms: Vec<Atom>,
    /// The last atom is a letter, which an accent may still follow.
    is_after_letter: bool,
}

fn range_of(span: &Span) -> Range<usize> {
    span.start.offset..span.end.offset
}

impl ast::Visitor for Collector {
    type Output = Vec<Atom>;
    type Err = std::convert::Infallible;

    fn finish(self) -> Result<Vec<Atom>, Self::Err> {
        Ok(self.atoms)
    }

    fn visit_pre(&mut self, node: &Ast) -> Result<(), Self::Err> {
        match node {
            Ast::Literal(literal) if literal.kind == LiteralKind::Verbatim => {
                let range = range_of(&literal.span);
                let joins = self.is_after_letter && continues_a_letter(literal.c);
                if let Some(last) = self.atoms.last_mut().filter(|last| joins && last.range.end == range.start) {
                    last.range.end = range.end;
                    last.letters[0].push(literal.c);
                } else {
                    self.atoms.push(Atom { range, letters: vec![literal.c.into()] });
                }
                self.is_after_letter = true;
            }
            Ast::ClassBracketed(class) if !class.negated => {
                let items = match &class.kind {
                    ast::ClassSet::Item(ClassSetItem::Union(union)) => &union.items[..],
                    ast::ClassSet::Item(only) => std::slice::from_ref(only),
                    ast::ClassSet::BinaryOp(_) => &[],
                };
                let letters = items.iter().filter_map(|item| match item {
                    ClassSetItem::Literal(literal) if literal.kind == LiteralKind::Verbatim => Some(literal.c.into()),
                    _ => None,
                });
                self.atoms.push(Atom { range: range_of(&class.span), letters: letters.collect() });
                self.is_after_letter = false;
            }
            _ => {}
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_accented_letters_are_widened() {
        for (given, widened) in [
            ("caf\u{e9}+", "caf(?:e\u{301}|\u{e9})+"),
            ("cafe\u{301}$", "caf(?:\u{e9}|e\u{301})$"),
            ("[a\u{e9}]", "(?:e\u{301}|[a\u{e9}])"),
            ("\u{1112}\u{1161}\u{11ab}", "(?:한|\u{1112}\u{1161}\u{11ab})"),
        ] {
            assert_eq!(in_any_form(given), widened);
        }
        for same in ["語", r"\x{e9}語", "[^\u{e9}]", "(?<\u{e9}>a)", "(\u{e9}"] {
            assert_eq!(in_any_form(same), same);
        }
    }
}
