//! One line of a page, as text in the order in which it is read.

use unicode_bidi::{BidiClass, Level, ParagraphBidiInfo, bidi_class};
use unicode_normalization::UnicodeNormalization;

use crate::documents::is_exponent;

// Distances as a share of the font's size.
const WORD_GAP: f64 = 0.12;
const COLUMN_GAP: f64 = 1.5;

/// Accents that older TeX files draw by themselves, each with the mark that joins it to its letter.
const ACCENTS: (&str, &str) =
    ("`´ˆ˜¯˘˙¨˚˝ˇ¸", "\u{300}\u{301}\u{302}\u{303}\u{304}\u{306}\u{307}\u{308}\u{30a}\u{30b}\u{30c}\u{327}");

pub(super) struct Glyph {
    pub text: String,
    /// Along the writing.
    pub start: f64,
    pub end: f64,
    pub size: f64,
    /// It is smaller than the one before it, and higher.
    pub is_raised: bool,
}

#[derive(Default)]
pub(super) struct Line {
    /// As they were drawn.
    pub glyphs: Vec<Glyph>,
    /// The height of its baseline, if it is level.
    pub height: Option<f64>,
    pub starts_paragraph: bool,
    /// Something was put into it afterwards, so the order of drawing says nothing.
    pub has_insertions: bool,
}

fn class(text: &str) -> BidiClass {
    text.chars().next().map_or(BidiClass::BN, bidi_class)
}

fn runs_leftward(text: &str) -> bool {
    matches!(class(text), BidiClass::R | BidiClass::AL)
}

impl Line {
    pub fn text(mut self) -> String {
        let is_mixed = self.glyphs.iter().any(|glyph| runs_leftward(&glyph.text));
        if is_mixed || self.has_insertions {
            self.sort();
        }
        let mut pieces: Vec<String> = Vec::new();
        let mut last: Option<&Glyph> = None;
        for glyph in &self.glyphs {
            let gap = last.map_or(0.0, |last| (glyph.start - last.end) / glyph.size.max(last.size));
            let before = pieces.last().map_or("", String::as_str);
            last = Some(glyph);
            if let Some(joined) = accented(before, &glyph.text).filter(|_| gap < -WORD_GAP) {
                pieces.pop();
                pieces.push(joined);
                continue;
            }
            let separator = match () {
                () if gap.abs() > COLUMN_GAP => "  ",
                () if gap > WORD_GAP && !before.ends_with(' ') && glyph.text != " " => " ",
                () if glyph.is_raised && is_exponent(before, &glyph.text) => "^",
                () => "",
            };
            pieces.extend([separator, &glyph.text].into_iter().filter(|piece| !piece.is_empty()).map(str::to_owned));
        }
        if is_mixed { in_reading_order(&pieces).trim_start().to_owned() } else { pieces.concat() }
    }

    /// From left to right, with each vowel sign joined to the letter that it stands over.
    fn sort(&mut self) {
        let (marks, mut letters): (Vec<Glyph>, Vec<Glyph>) =
            self.glyphs.drain(..).partition(|glyph| class(&glyph.text) == BidiClass::NSM);
        letters.sort_by(|a, b| a.start.total_cmp(&b.start));
        for mark in marks {
            let under = letters.partition_point(|letter| letter.start <= mark.start + mark.size * WORD_GAP);
            match letters.get_mut(under.saturating_sub(1)) {
                Some(letter) => letter.text += &mark.text,
                None => letters.push(mark),
            }
        }
        self.glyphs = letters;
    }
}

fn accented(accent: &str, letter: &str) -> Option<String> {
    let accent: char = accent.parse().ok().filter(|_| letter.starts_with(char::is_alphabetic))?;
    let mark = ACCENTS.1.chars().nth(ACCENTS.0.chars().position(|known| known == accent)?)?;
    Some(letter.replace('ı', "i").chars().chain([mark]).nfc().collect())
}

/// Undoes the bidirectional layout of pieces that are given from left to right, by applying it once more.
fn in_reading_order(pieces: &[String]) -> String {
    let leftward = pieces.iter().filter(|piece| runs_leftward(piece)).count();
    let rightward = pieces.iter().filter(|piece| class(piece) == BidiClass::L).count();
    let base = if leftward >= rightward { Level::rtl() } else { Level::ltr() };
    // Brackets may face either way here, so they must not be paired.
    let initial = |piece: &String| piece.chars().next().filter(|it| mirrored(*it).is_none()).unwrap_or('!');
    let initials: String = pieces.iter().map(initial).collect();
    let levels = ParagraphBidiInfo::new(&initials, Some(base)).reordered_levels_per_char(0..initials.len());
    let order = ParagraphBidiInfo::reorder_visual(&levels);
    // Some writers record a bracket's shape, and others its meaning. Only in the first case do they now face outward.
    let turned = order.iter().filter(|at| levels[**at].is_rtl()).filter_map(|at| pieces[*at].parse().ok());
    let brackets: Vec<char> = turned.filter(|it| mirrored(*it).is_some()).collect();
    let face_outward = matches!(brackets[..], [')' | ']' | '}', .., '(' | '[' | '{']);
    let piece = |at: usize| match pieces[at].parse().ok().and_then(mirrored) {
        Some(other) if face_outward && levels[at].is_rtl() => other.to_string(),
        _ => pieces[at].clone(),
    };
    order.into_iter().map(piece).collect()
}

fn mirrored(bracket: char) -> Option<char> {
    ")(][}{".chars().nth("()[]{}".find(bracket)?)
}
