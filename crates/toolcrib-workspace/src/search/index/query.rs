//! Works out what a file must hold for a pattern to match in it.
//!
//! For `foo_bar(baz|quux_2)` that is the grams of `foo_bar`. The group adds nothing, since `baz` is too short for a gram.

use regex_syntax::hir::{Class, Hir, HirKind};
use toolcrib_core::files::Search;

use super::grams::{Filter, Gram, ODD_FOLDS, for_each_gram};

/// More probes of one literal than this tell little more.
const MAX_GRAMS: usize = 48;

#[derive(Debug)]
pub enum Query {
    Gram(Gram),
    /// With no parts it passes every file.
    All(Vec<Query>),
    Any(Vec<Query>),
}

impl Query {
    /// `None` if the pattern has no literal that could rule a file out.
    pub fn of(search: &Search) -> Option<Self> {
        let source = if search.literal { regex_syntax::escape(&search.pattern) } else { search.pattern.clone() };
        let mut parser = regex_syntax::ParserBuilder::new();
        Self::required(&parser.case_insensitive(search.ignore_case).utf8(false).build().parse(&source).ok()?)
    }

    fn required(pattern: &Hir) -> Option<Self> {
        let mut needs = Needs::default();
        needs.take(pattern);
        needs.end_run();
        (!needs.parts.is_empty()).then_some(Self::All(needs.parts))
    }

    pub fn admits(&self, filter: &Filter) -> bool {
        self.among([1], &|gram, _| [filter.may_hold(gram).into()]) == [1]
    }

    /// Which `files`, one bit each, may match. `holders` keeps, of the files that it is given, those that may hold a sequence.
    pub fn among<const N: usize>(&self, files: [u8; N], holders: &impl Fn(Gram, [u8; N]) -> [u8; N]) -> [u8; N] {
        match self {
            _ if files == [0; N] => files,
            Self::Gram(gram) => holders(*gram, files),
            Self::All(parts) => parts.iter().fold(files, |left, part| part.among(left, holders)),
            Self::Any(parts) => parts.iter().fold([0; N], |found, part| {
                let more = part.among(files, holders);
                std::array::from_fn(|at| found[at] | more[at])
            }),
        }
    }
}

/// Gathers what a pattern requires, from left to right.
#[derive(Default)]
struct Needs {
    parts: Vec<Query>,
    /// Bytes that every match has one after another.
    run: Vec<u8>,
}

impl Needs {
    fn take(&mut self, pattern: &Hir) {
        match pattern.kind() {
            HirKind::Empty | HirKind::Look(_) => {}
            HirKind::Literal(literal) => {
                for byte in &literal.0 {
                    self.push(Some(*byte));
                }
            }
            HirKind::Class(class) => self.push(one_letter(class)),
            HirKind::Capture(group) => self.take(&group.sub),
            HirKind::Concat(parts) => {
                for part in parts {
                    self.take(part);
                }
            }
            HirKind::Repetition(repeated) => {
                self.end_run();
                if repeated.min > 0 {
                    self.parts.extend(Query::required(&repeated.sub));
                }
            }
            HirKind::Alternation(branches) => {
                self.end_run();
                self.parts.extend(branches.iter().map(Query::required).collect::<Option<_>>().map(Query::Any));
            }
        }
    }

    /// Extends the run by a byte that every match has next, or ends it if that byte is not known.
    fn push(&mut self, byte: Option<u8>) {
        // A search may see other line ends than the file has.
        match byte.filter(|byte| !b"\r\n".contains(byte)) {
            Some(byte) => self.run.push(byte),
            None => self.end_run(),
        }
    }

    fn end_run(&mut self) {
        let mut grams = Vec::new();
        for_each_gram(&std::mem::take(&mut self.run), |gram| grams.push(gram));
        // The last is a 6-byte sequence if there is one, and those rule out the most.
        self.parts.extend(grams.into_iter().rev().take(MAX_GRAMS).map(Query::Gram));
    }
}

/// The letter, if the class is one ASCII letter in its cases. No filter is made of a file with the odd forms.
fn one_letter(class: &Class) -> Option<u8> {
    let Class::Unicode(class) = class else { return None };
    let members: Vec<char> = class.iter().flat_map(|range| range.start()..=range.end()).take(5).collect();
    let mut ordinary = members.iter().filter(|member| !ODD_FOLDS.contains(member));
    let first = ordinary.next().filter(|first| first.is_ascii())?;
    ordinary.all(|other| other.eq_ignore_ascii_case(first)).then_some(*first as u8)
}
