//! One line of a page, with its marks and its cells, as text in the order in which it is read.

use unicode_bidi::{BidiClass, Level, ParagraphBidiInfo, bidi_class};
use unicode_normalization::UnicodeNormalization;

use super::drawing::Drawing;
use super::geometry::{Point, Rect};
use crate::markup::{Formula, Script, Style, Writer};

// Distances as a share of the font's size.
/// More than a superscript rises.
const LINE_GAP: f64 = 0.6;
const PARAGRAPH_GAP: f64 = 1.8;
const WORD_GAP: f64 = 0.12;
const COLUMN_GAP: f64 = 1.5;
/// The padding of a tight table. The spaces of a justified line can be as wide.
const CELL_GAP: f64 = 0.9;
/// How high above the baseline a line strikes text out.
const STRIKE_HEIGHT: (f64, f64) = (0.15, 0.5);

/// Accents that older TeX files draw by themselves, each with the mark that joins it to its letter.
const ACCENTS: (&str, &str) =
    ("`´ˆ˜¯˘˙¨˚˝ˇ¸", "\u{300}\u{301}\u{302}\u{303}\u{304}\u{306}\u{307}\u{308}\u{30a}\u{30b}\u{30c}\u{327}");

#[derive(Clone, Default)]
pub(super) struct Glyph {
    pub text: String,
    /// Along the writing.
    pub start: f64,
    pub end: f64,
    /// Across the writing.
    pub baseline: f64,
    pub size: f64,
    /// On the page. A form field that was put into the line has none.
    pub centre: Option<Point>,
    /// The way that the writing runs, as an angle in whole degrees.
    pub direction: i32,
    pub style: Style,
    /// It stands for a whole fraction.
    pub fraction: Option<Formula>,
}

impl Glyph {
    /// Whether it is a sign that grows with what it encloses, and then stands at any height.
    pub fn is_tall(&self) -> bool {
        self.text.chars().all(|sign| "()[]{}|√∑∏∫".contains(sign))
    }

    pub fn is_level(&self) -> bool {
        self.direction == 0
    }

    pub fn is_blank(&self) -> bool {
        self.text.trim().is_empty()
    }
}

/// A stretch of a line that stands apart from the rest.
pub(super) struct Cell<'a> {
    pub left: f64,
    pub right: f64,
    pub glyphs: &'a [Glyph],
}

impl Cell<'_> {
    /// Whether it is a number, an amount or a date.
    pub fn is_figure(&self) -> bool {
        let count = |is: fn(char) -> bool| self.glyphs.iter().filter(|glyph| glyph.text.starts_with(is)).count();
        count(char::is_numeric) > 0 && count(char::is_alphabetic) <= 3
    }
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

/// Cuts glyphs into lines wherever the baseline moves further than it does for a script.
pub(super) fn gather(glyphs: Vec<Glyph>) -> Vec<Line> {
    let mut lines: Vec<Line> = Vec::new();
    // The line's latest glyph of ordinary size. A raised script can be further from a lowered one than from that.
    let mut large = 0;
    for glyph in glyphs {
        let earlier = lines.last().map_or(&[][..], |line| &line.glyphs);
        let others = earlier.last().into_iter().chain(earlier.get(large)).filter(|it| it.direction == glyph.direction);
        let rise =
            others.map(|it| (glyph.baseline - it.baseline).abs() / glyph.size.max(it.size)).fold(f64::MAX, f64::min);

        match lines.last_mut().filter(|_| rise <= LINE_GAP) {
            Some(line) => {
                if !(0.45..1.0).contains(&(glyph.size / line.glyphs[large].size)) {
                    large = line.glyphs.len();
                }
                line.glyphs.push(glyph);
            }
            None => {
                large = 0;
                let height = glyph.is_level().then_some(glyph.baseline);
                lines.push(Line {
                    glyphs: vec![glyph],
                    height,
                    starts_paragraph: rise > PARAGRAPH_GAP,
                    has_insertions: false,
                });
            }
        }
    }
    lines
}

impl Line {
    pub fn size(&self) -> f64 {
        self.glyphs.iter().map(|glyph| glyph.size).fold(f64::MIN_POSITIVE, f64::max)
    }

    /// Puts the glyphs in order, and marks those that are raised, lowered or struck out.
    pub fn settle(&mut self, drawing: &Drawing) {
        if self.has_insertions || self.glyphs.iter().any(|glyph| runs_leftward(&glyph.text)) {
            self.sort();
        }
        self.mark_scripts();
        if self.height.is_some() {
            self.mark_strikes(drawing);
        }
    }

    /// A script hangs on the last glyph of ordinary height before it. Text in another cell may sit at any height.
    fn mark_scripts(&mut self) {
        let mut base: Option<(f64, f64)> = None;
        let mut end = 0.0;
        let is_placed = |glyph: &&mut Glyph| glyph.centre.is_some() && class(&glyph.text) != BidiClass::NSM;
        for glyph in self.glyphs.iter_mut().filter(is_placed).filter(|glyph| !glyph.is_blank()) {
            let is_tall = glyph.is_tall();
            glyph.style.script = base.and_then(|(baseline, size)| {
                let (widest_gap, least_rise, least_drop) = match glyph.size / size {
                    0.45..0.92 => (0.35, 0.15, 0.08),
                    0.92..1.02 if !is_tall => (WORD_GAP, 0.25, 0.25),
                    _ => return None,
                };
                let rise = (glyph.baseline - baseline) / size;
                let script = if rise > 0.0 { Script::Raised } else { Script::Lowered };
                let is_attached = (-COLUMN_GAP..widest_gap).contains(&((glyph.start - end) / size));
                (is_attached && (rise > least_rise || rise < -least_drop)).then_some(script)
            });
            end = glyph.end;
            if glyph.style.script.is_none() && !is_tall {
                base = Some((glyph.baseline, glyph.size));
            }
        }
    }

    fn mark_strikes(&mut self, drawing: &Drawing) {
        let crosses = |rule: &Rect, glyph: &Glyph| {
            let height = (rule.bottom.midpoint(rule.top) - glyph.baseline) / glyph.size;
            let is_under = glyph.centre.is_some_and(|(x, _)| (rule.left..rule.right).contains(&x));
            is_under && glyph.fraction.is_none() && (STRIKE_HEIGHT.0..STRIKE_HEIGHT.1).contains(&height)
        };
        let region = Rect::around(self.glyphs.iter().filter_map(|glyph| glyph.centre)).grown(self.size() / 4.0);
        for rule in drawing.level_rules(region) {
            let crossed = self.glyphs.iter().filter(|glyph| crosses(&rule, glyph));
            let words = Rect::around(crossed.flat_map(|glyph| [(glyph.start, 0.0), (glyph.end, 0.0)]));
            // A chart's grid runs through a label and far beyond it.
            if words.width() * 2.0 >= rule.width() {
                for glyph in &mut self.glyphs {
                    glyph.style.is_struck |= crosses(&rule, glyph);
                }
            }
        }
    }

    /// The stretches between wide gaps and upright rules, from left to right.
    pub fn cells(&self, drawing: &Drawing) -> Vec<Cell<'_>> {
        let belong_together = |before: &Glyph, after: &Glyph| {
            let gap = (after.start - before.end) / before.size.max(after.size);
            let goes_on = after.is_blank() || after.text.starts_with(char::is_lowercase);
            let is_ruled = || drawing.has_upright_rule(before.end, after.start, after.baseline + after.size / 4.0);
            gap.abs() <= COLUMN_GAP && (gap <= CELL_GAP || goes_on) && (gap <= WORD_GAP || !is_ruled())
        };

        let mut cells = Vec::new();
        for glyphs in self.glyphs.chunk_by(belong_together) {
            let Some(first) = glyphs.iter().position(|glyph| !glyph.is_blank()) else { continue };
            let inked = glyphs.iter().filter(|glyph| !glyph.is_blank());
            let Rect { left, right, .. } = Rect::around(inked.flat_map(|glyph| [(glyph.start, 0.0), (glyph.end, 0.0)]));
            cells.push(Cell { left, right, glyphs: &glyphs[first..] });
        }
        cells.sort_by(|a, b| a.left.total_cmp(&b.left));
        cells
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

/// Writes glyphs of one line, with spaces where there are gaps.
pub(super) fn write(glyphs: &[Glyph], out: &mut Writer) {
    let mut pieces: Vec<String> = Vec::new();
    // The glyph that each piece is, or is the space before.
    let mut owners: Vec<&Glyph> = Vec::new();
    let mut last: Option<&Glyph> = None;
    for glyph in glyphs {
        let gap = last.map_or(0.0, |last| (glyph.start - last.end) / glyph.size.max(last.size));
        let before = pieces.last().map_or("", String::as_str);
        last = Some(glyph);

        if let Some(joined) = accented(before, &glyph.text).filter(|_| gap < -WORD_GAP) {
            pieces.pop();
            owners.pop();
            pieces.push(joined);
        } else {
            if gap.abs() > COLUMN_GAP {
                pieces.push("  ".to_owned());
            } else if gap > WORD_GAP && !before.ends_with(' ') && glyph.text != " " {
                pieces.push(" ".to_owned());
            }
            pieces.push(glyph.text.clone());
        }
        owners.resize(pieces.len(), glyph);
    }

    let mut put = |piece: &str, owner: &Glyph| match &owner.fraction {
        Some(fraction) if piece == owner.text => {
            out.end_marks(0);
            out.formula(fraction);
        }
        _ => out.run(piece, &owner.style),
    };
    if pieces.iter().any(|piece| runs_leftward(piece)) {
        let ordered = in_reading_order(&pieces).into_iter().skip_while(|(_, piece)| piece.trim().is_empty());
        for (at, piece) in ordered {
            put(&piece, owners[at]);
        }
    } else {
        for (piece, owner) in pieces.iter().zip(owners) {
            put(piece, owner);
        }
    }
}

fn accented(accent: &str, letter: &str) -> Option<String> {
    let accent: char = accent.parse().ok().filter(|_| letter.starts_with(char::is_alphabetic))?;
    let mark = ACCENTS.1.chars().nth(ACCENTS.0.chars().position(|known| known == accent)?)?;
    Some(letter.replace('ı', "i").chars().chain([mark]).nfc().collect())
}

/// Undoes the bidirectional layout of pieces that are given from left to right, by applying it once more. Each comes
/// with the place that it had.
fn in_reading_order(pieces: &[String]) -> Vec<(usize, String)> {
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
    order.into_iter().map(|at| (at, piece(at))).collect()
}

fn mirrored(bracket: char) -> Option<char> {
    ")(][}{".chars().nth("()[]{}".find(bracket)?)
}
