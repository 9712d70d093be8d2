//! The marks on a stretch of text, and how each is spelled.

use std::rc::Rc;

use super::formula::is_term;

/// Raised after a number, these read the same on the line.
const ORDINAL_ENDINGS: [&str; 7] = ["st", "nd", "rd", "th", "er", "re", "ème"];

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Script {
    Raised,
    Lowered,
}

#[derive(Clone, PartialEq)]
pub(crate) enum Mark {
    Strong,
    Emphasis,
    Struck,
    /// A reader probably does not see it. Text that is certainly hidden is not written at all.
    Hidden,
    Link(Rc<str>),
    Script(Script),
}

/// The marks of a run of text, for formats in which marks do not nest.
#[derive(Clone, Default)]
pub(crate) struct Style {
    pub is_hidden: bool,
    pub link: Option<Rc<str>>,
    pub is_struck: bool,
    pub script: Option<Script>,
}

impl Style {
    /// From the outermost to the innermost.
    pub(super) fn marks(&self) -> impl Iterator<Item = Mark> {
        let hidden = self.is_hidden.then_some(Mark::Hidden);
        let struck = self.is_struck.then_some(Mark::Struck);
        [hidden, self.link.clone().map(Mark::Link), struck, self.script.map(Mark::Script)].into_iter().flatten()
    }
}

impl Mark {
    /// Whether `next` is this mark going on. Two links in a row stay two, even if they lead to one place.
    pub(super) fn goes_on_as(&self, next: &Self) -> bool {
        match (self, next) {
            (Self::Link(url), Self::Link(next)) => Rc::ptr_eq(url, next),
            _ => self == next,
        }
    }

    /// Whether text without it would say something else. Plain text keeps only such marks.
    pub(super) fn changes_meaning(&self) -> bool {
        matches!(self, Self::Struck | Self::Hidden | Self::Script(_))
    }

    /// `text` with this mark. `before` and `after` are the characters that touch it.
    pub fn apply(&self, text: &str, before: Option<char>, after: Option<char>) -> String {
        match self {
            Self::Strong => format!("**{text}**"),
            Self::Emphasis => format!("*{text}*"),
            Self::Struck => format!("~~{text}~~"),
            Self::Hidden => format!("[hidden: {text}]"),
            Self::Link(url) if bare(url) == bare(text) => text.to_owned(),
            Self::Link(url) if url.matches('(').count() == url.matches(')').count() => {
                format!("[{text}]({})", url.replace(' ', "%20"))
            }
            Self::Link(url) => format!("[{text}]({})", url.replace('(', "%28").replace(')', "%29").replace(' ', "%20")),
            Self::Script(script) => script.apply(text, before, after),
        }
    }
}

fn bare(url: &str) -> &str {
    url.trim_start_matches("mailto:").trim_end_matches('/')
}

impl Script {
    fn apply(self, text: &str, before: Option<char>, after: Option<char>) -> String {
        let is_ordinal = before.is_some_and(|c| c.is_ascii_digit()) && ORDINAL_ENDINGS.contains(&text);
        let is_sign = text.chars().all(|c| "®™©*†‡°′″ªº,".contains(c));
        // Such as the reference `[12]`, or a link.
        let is_bracketed = text.starts_with('[') && text.ends_with([']', ')']);
        if is_ordinal || is_sign || is_bracketed {
            return text.to_owned();
        }

        // `H_2O` is clear, but 2³5 must not become `2^35`.
        let ends_in_digit = text.ends_with(|c: char| c.is_ascii_digit());
        let runs_on = after.is_some_and(|next| next.is_ascii_digit() || (next.is_alphabetic() && !ends_in_digit));
        let sign = if self == Self::Raised { '^' } else { '_' };
        if is_term(text) && !runs_on { format!("{sign}{text}") } else { format!("{sign}({text})") }
    }
}
