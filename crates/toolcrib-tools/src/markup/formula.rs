//! Equations on one line, with the brackets that it takes to keep their meaning.
//!
//! On the page, position groups things: 2½ is not 21/2. So a formula remembers which of its pieces are fractions or have
//! scripts, and brackets them only where a neighbour would run into them.

use std::fmt;

#[derive(Clone, Copy, PartialEq)]
enum Shape {
    Text,
    Fraction,
    Scripted,
}

#[derive(Clone)]
struct Piece {
    text: String,
    shape: Shape,
}

/// A row of pieces, side by side. Collect several to join them.
#[derive(Clone, Default)]
pub(crate) struct Formula(Vec<Piece>);

impl FromIterator<Self> for Formula {
    fn from_iter<I: IntoIterator<Item = Self>>(parts: I) -> Self {
        Self(parts.into_iter().flat_map(|part| part.0).collect())
    }
}

impl Formula {
    fn of(shape: Shape, text: String) -> Self {
        Self(Vec::from_iter((!text.is_empty()).then_some(Piece { text, shape })))
    }

    pub fn text(text: &str) -> Self {
        // Unicode's invisible operators. The first follows the name of a function, and the last is the plus in 2½.
        let visible = text.replace('\u{2061}', " ").replace(['\u{2062}', '\u{2063}', '\u{2064}', '\u{200b}'], "");
        Self::of(Shape::Text, visible)
    }

    pub fn fraction(above: &Self, below: &Self) -> Self {
        Self::of(Shape::Fraction, format!("{}/{}", above.term(), below.term()))
    }

    /// One part over another with no bar, as in a binomial coefficient.
    pub fn stack(above: &Self, below: &Self) -> Self {
        Self::of(Shape::Fraction, format!("{above} atop {below}"))
    }

    /// Either script may be empty. Limits under and over a sign are written as scripts too.
    pub fn scripts(base: &Self, lowered: &Self, raised: &Self) -> Self {
        if lowered.0.is_empty() && raised.0.is_empty() {
            return base.clone();
        }
        let mut text = base.to_string().trim().to_owned();
        let is_name = text.chars().all(char::is_alphanumeric);
        if !is_name && !is_term(&text) || (text.len() > 1 && text.starts_with(['-', '−', '+'])) {
            text = format!("({text})");
        }
        for (sign, script) in [("_", lowered), ("^", raised)] {
            if !script.0.is_empty() {
                text.extend([sign, &script.term()]);
            }
        }
        Self::of(Shape::Scripted, text)
    }

    /// With an empty `degree`, the square root.
    pub fn root(degree: &Self, inside: &Self) -> Self {
        let degree = if degree.0.is_empty() { String::new() } else { format!("{degree}, ") };
        Self::of(Shape::Text, format!("root({degree}{inside})"))
    }

    /// Something under a hat, a bar or an arrow, given as a character of its own or as a combining one.
    pub fn accented(base: &Self, accent: &str) -> Self {
        let name = match accent {
            "^" | "ˆ" | "\u{302}" => "hat",
            "~" | "˜" | "\u{303}" => "tilde",
            "¯" | "‾" | "_" | "\u{304}" | "\u{305}" => "bar",
            "→" | "\u{20d7}" => "vec",
            "˙" | "\u{307}" => "dot",
            "¨" | "\u{308}" => "ddot",
            _ => return Self::scripts(base, &Self::default(), &Self::text(accent)),
        };
        Self::of(Shape::Text, format!("{name}({base})"))
    }

    pub fn struck(inside: &Self) -> Self {
        Self::of(Shape::Text, format!("~~{inside}~~"))
    }

    pub fn fenced(open: &str, parts: &[Self], separator: &str, close: &str) -> Self {
        let parts: Vec<String> = parts.iter().map(Self::to_string).collect();
        Self::of(Shape::Text, format!("{open}{}{close}", parts.join(separator)))
    }

    /// A matrix, or equations one under another: `[1, 2; 3, 4]`.
    pub fn grid(rows: &[Vec<Self>]) -> Self {
        let rows: Vec<Self> = rows.iter().map(|cells| Self::fenced("", cells, ", ", "")).collect();
        Self::fenced("[", &rows, "; ", "]")
    }

    /// Whether a letter or a digit right after it would be read as part of a denominator or a script.
    pub(super) fn is_open_ended(&self) -> bool {
        self.0.last().is_some_and(|piece| piece.shape != Shape::Text)
    }

    /// In brackets, unless it is one number or sign, or has brackets already.
    fn term(&self) -> String {
        let text = self.to_string();
        let text = text.trim();
        if is_term(text) { text.to_owned() } else { format!("({text})") }
    }

    /// Adds the formula to `line`, whose end may be the first piece's neighbour.
    pub(super) fn append_to(&self, line: &mut String) {
        for (index, Piece { text, shape }) in self.0.iter().enumerate() {
            let next = self.0.get(index + 1).and_then(|next| next.text.chars().next()).unwrap_or(' ');
            let last = line.chars().next_back().unwrap_or(' ');
            let follows_operand = last.is_alphanumeric() || ")]}!".contains(last);
            let precedes_operand = next.is_alphanumeric() || "([{".contains(next);

            let needs_brackets = match shape {
                Shape::Text => false,
                Shape::Fraction => follows_operand || precedes_operand || "/÷".contains(last) || "!/^%".contains(next),
                Shape::Scripted => next.is_numeric() || next == '!',
            };
            if needs_brackets {
                let before = if follows_operand && *shape == Shape::Fraction { " (" } else { "(" };
                line.extend([before, text, if precedes_operand { ") " } else { ")" }]);
            } else {
                line.extend([text.as_str(), if *shape == Shape::Scripted && next.is_alphabetic() { " " } else { "" }]);
            }
        }
    }
}

impl fmt::Display for Formula {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut line = String::new();
        self.append_to(&mut line);
        f.write_str(&line)
    }
}

/// Whether `text` holds together without further brackets: one character, one number, or a bracketed whole.
pub(super) fn is_term(text: &str) -> bool {
    let unsigned = text.strip_prefix(['-', '−']).unwrap_or(text);
    let is_number = unsigned.split('.').all(|digits| !digits.is_empty() && digits.chars().all(|c| c.is_ascii_digit()));
    text.chars().count() == 1 || is_number || is_enclosed(text)
}

/// True for `(a+b)`, and false for `(a)+(b)`.
fn is_enclosed(text: &str) -> bool {
    let mut depth = 0;
    for (at, character) in text.char_indices() {
        match character {
            '(' | '[' | '{' => depth += 1,
            ')' | ']' | '}' => depth -= 1,
            _ => {}
        }
        if depth <= 0 {
            return at > 0 && at + 1 == text.len();
        }
    }
    false
}
