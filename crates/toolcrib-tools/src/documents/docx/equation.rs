//! Builds a [`Formula`] from the elements of a Word equation (Office Math), as they stream by.

use super::package::Attributes;
use crate::markup::Formula;

/// An element that has begun.
#[derive(Default)]
struct Node {
    /// Its finished children, by name.
    parts: Vec<(String, Formula)>,
    /// The values of its properties, such as `begChr`.
    settings: Vec<(String, String)>,
    /// For a matrix: its finished rows.
    rows: Vec<Vec<Formula>>,
}

impl Node {
    fn all(&self, name: &str) -> Vec<Formula> {
        self.parts.iter().filter(|(other, _)| other == name).map(|(_, part)| part.clone()).collect()
    }

    fn part(&self, name: &str) -> Formula {
        self.all(name).into_iter().collect()
    }

    fn setting<'a>(&'a self, name: &str, default: &'a str) -> &'a str {
        self.settings.iter().find(|(other, _)| other == name).map_or(default, |(_, value)| value)
    }

    fn is_on(&self, name: &str, default: &str) -> bool {
        !["0", "false", "off"].contains(&self.setting(name, default))
    }

    fn into_formula(self, name: &str) -> Formula {
        let none = Formula::default();
        let part = |name| self.part(name);
        let scripted = |base: &Formula| Formula::scripts(base, &part("sub"), &part("sup"));
        match name {
            "f" if self.setting("type", "") == "noBar" => Formula::stack(&part("num"), &part("den")),
            "f" => Formula::fraction(&part("num"), &part("den")),
            "sSub" | "sSup" | "sSubSup" => scripted(&part("e")),
            "sPre" => [scripted(&none), part("e")].into_iter().collect(),
            "limLow" => Formula::scripts(&part("e"), &part("lim"), &none),
            "limUpp" => Formula::scripts(&part("e"), &none, &part("lim")),
            "rad" if self.is_on("degHide", "0") => Formula::root(&none, &part("e")),
            "rad" => Formula::root(&part("deg"), &part("e")),
            "nary" => {
                let sign = scripted(&Formula::text(self.setting("chr", "∫")));
                [sign, Formula::text(" "), part("e")].into_iter().collect()
            }
            "func" => {
                let is_bracketed = part("e").to_string().starts_with('(');
                [part("fName"), Formula::text(if is_bracketed { "" } else { " " }), part("e")].into_iter().collect()
            }
            "d" => {
                let separator = self.setting("sepChr", "|");
                Formula::fenced(self.setting("begChr", "("), &self.all("e"), separator, self.setting("endChr", ")"))
            }
            "acc" => Formula::accented(&part("e"), self.setting("chr", "\u{302}")),
            "bar" if self.setting("pos", "bot") == "top" => Formula::accented(&part("e"), "¯"),
            "groupChr" => Formula::fenced("(", &self.all("e"), "", ")"),
            "m" => Formula::grid(&self.rows),
            "eqArr" => Formula::grid(&self.all("e").into_iter().map(|line| vec![line]).collect::<Vec<_>>()),
            "phant" if !self.is_on("show", "1") => none,
            "borderBox" if ["strikeH", "strikeBLTR", "strikeTLBR"].iter().any(|line| self.is_on(line, "0")) => {
                Formula::struck(&part("e"))
            }
            _ => self.parts.into_iter().map(|(_, part)| part).collect(),
        }
    }
}

/// The elements that are open, from `oMath` inwards.
#[derive(Default)]
pub(super) struct Equation(Vec<Node>);

impl Equation {
    pub fn is_open(&self) -> bool {
        !self.0.is_empty()
    }

    pub fn open(&mut self, name: &str, attributes: Attributes<'_>) {
        // A property lies two levels below its owner, as in `d`, `dPr`, `begChr`.
        if let [.., owner, _] = self.0.as_mut_slice() {
            owner.settings.push((name.to_owned(), attributes.get("val")));
        }
        self.0.push(Node::default());
    }

    pub fn add(&mut self, text: Formula) {
        if let Some(node) = self.0.last_mut() {
            node.parts.push((String::new(), text));
        }
    }

    /// Returns the whole formula when its outermost element closes.
    pub fn close(&mut self, name: &str) -> Option<Formula> {
        let node = self.0.pop()?;
        match self.0.last_mut() {
            None => return Some(node.into_formula(name)),
            Some(matrix) if name == "mr" => matrix.rows.push(node.all("e")),
            Some(parent) => parent.parts.push((name.to_owned(), node.into_formula(name))),
        }
        None
    }
}
