//! Reads a formula from MathML, or takes its TeX source where the page holds that.

use super::tree::{Element, Node};
use crate::markup::Formula;

/// A formula's source, where MediaWiki, KaTeX or MathJax puts it.
pub(super) fn tex(element: &Element) -> Option<String> {
    let is_source = |one: &Element| one.attribute("encoding") == Some("application/x-tex");
    match element.attribute("alttext") {
        Some(source) => Some(source.to_owned()),
        None if element.is_tex() => Some(element.text()),
        None => element.find(&is_source).first().map(|source| source.text()),
    }
}

pub(super) fn formula(element: &Element) -> Formula {
    if matches!(element.name(), "mtable") {
        return Formula::grid(&element.elements().map(parts).collect::<Vec<_>>());
    }
    let none = Formula::default();
    let setting = |name, default| element.attribute(name).unwrap_or(default);
    let parts = parts(element);
    let whole = || parts.iter().cloned().collect::<Formula>();

    match (element.name(), parts.as_slice()) {
        ("mfrac", [above, below]) if super::look::pixels(setting("linethickness", "")) == Some(0.0) => {
            Formula::stack(above, below)
        }
        ("mfrac", [above, below]) => Formula::fraction(above, below),
        ("msup", [base, raised]) => Formula::scripts(base, &none, raised),
        ("msub" | "munder", [base, lowered]) => Formula::scripts(base, lowered, &none),
        ("msubsup" | "munderover", [base, lowered, raised]) => Formula::scripts(base, lowered, raised),
        ("mover", [base, above]) => Formula::accented(base, &above.to_string()),
        ("mmultiscripts", [base, scripts @ ..]) => {
            let divider = element.elements().skip(1).position(|child| child.name() == "mprescripts");
            let (after, before) = scripts.split_at(divider.unwrap_or(scripts.len()).min(scripts.len()));
            [with_pairs(&none, before.get(1..).unwrap_or_default()), with_pairs(base, after)].into_iter().collect()
        }
        ("msqrt", _) => Formula::root(&none, &whole()),
        ("mroot", [inside, degree]) => Formula::root(degree, inside),
        ("mfenced", _) => {
            let separator: String = setting("separators", ",").trim().chars().take(1).collect();
            Formula::fenced(setting("open", "("), &parts, &separator, setting("close", ")"))
        }
        ("menclose", _) if setting("notation", "").contains("strike") => Formula::struck(&whole()),
        ("semantics" | "maction", [shown, ..]) => shown.clone(),
        ("mphantom" | "annotation", _) => none,
        ("mspace", _) => Formula::text(" "),
        _ => whole(),
    }
}

fn parts(element: &Element) -> Vec<Formula> {
    let part = |child: &Node| match child {
        Node::Element(child) => Some(formula(child)),
        Node::Text(text) if text.trim_ascii().is_empty() => None,
        // Only no-break spaces count at the ends of a token.
        Node::Text(text) => {
            let words: Vec<&str> = text.split_ascii_whitespace().collect();
            Some(Formula::text(&words.join(" ").replace('\u{a0}', " ")))
        }
    };
    element.children.iter().filter_map(part).collect()
}

/// `base` with scripts that come in pairs, the lowered one first.
fn with_pairs(base: &Formula, scripts: &[Formula]) -> Formula {
    let every_other = |first: usize| scripts.iter().skip(first).step_by(2).cloned().collect::<Formula>();
    Formula::scripts(base, &every_other(0), &every_other(1))
}
