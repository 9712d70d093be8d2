//! Turns placed characters into words and lines, in the order in which the page draws them.

use std::collections::HashMap;

use pdf_extract::{MediaBox, OutputDev, OutputError, Transform};
use unicode_normalization::UnicodeNormalization;

use super::annotations::Annotation;
use super::content::Shown;
use super::line::{Glyph, Line};
use crate::documents::symbols::{Font, is_private};

// Distances as a share of the font's size.
/// More than a superscript rises.
const LINE_GAP: f64 = 0.6;
const PARAGRAPH_GAP: f64 = 1.8;
/// A shadow, or the second stroke of a home-made bold, is nearer than this. The narrowest letter is wider.
const OVERPRINT: f64 = 0.1;
/// The height, in points, of the bands in which a character is looked for again.
const BAND: f64 = 8.0;

#[derive(Default)]
pub(super) struct Page {
    lines: Vec<Line>,
    /// Where the last character ended, and its size.
    last: Option<(f64, f64, f64)>,
    /// The strings that are still to be shown, and the one that is being shown.
    pub strings: std::vec::IntoIter<Shown>,
    string: Shown,
    /// Where each character has been drawn, by band.
    drawn: HashMap<(char, i64), Vec<(f64, f64)>>,
    /// A character had no known meaning.
    lost: bool,
}

impl Page {
    /// The text, and whether any character of it is unknown.
    pub fn finish(mut self, annotations: Vec<Annotation>) -> (String, bool) {
        annotations.into_iter().for_each(|annotation| self.insert(annotation));
        let text = |line: Line| format!("{}{}\n", if line.starts_paragraph { "\n" } else { "" }, line.text());
        let text: String = self.lines.into_iter().map(text).collect();
        (text.trim().lines().flat_map(|line| [line.trim_end(), "\n"]).collect(), self.lost)
    }

    /// Puts a field into the line that it stands in, or else under the line above it. A comment goes last.
    fn insert(&mut self, Annotation { text, place }: Annotation) {
        let [left, bottom, right, top] = place.unwrap_or([0.0, f64::MIN, 0.0, f64::MIN]);
        let size = (top - bottom).clamp(1.0, 12.0);
        let glyph = Glyph { text, start: left, end: right, size, is_raised: false };
        let distance = |line: &Line| {
            let gaps = line.glyphs.iter().map(|glyph| (glyph.start - right).max(left - glyph.end).max(0.0));
            gaps.fold(f64::MAX, f64::min)
        };
        let level = |line: &&mut Line| {
            line.height.is_some_and(|height| (bottom - size / 2.0..top - size / 4.0).contains(&height))
        };
        if let Some(line) = self.lines.iter_mut().filter(level).min_by(|a, b| distance(a).total_cmp(&distance(b))) {
            line.glyphs.push(glyph);
            line.has_insertions = true;
            return;
        }
        let heights = self.lines.iter().enumerate().filter_map(|(at, line)| Some((at, line.height?)));
        let above = heights.filter(|(_, height)| *height > bottom).min_by(|a, b| a.1.total_cmp(&b.1));
        let at = if place.is_some() { above.map_or(0, |(at, _)| at + 1) } else { self.lines.len() };
        self.lines.insert(at, Line { glyphs: vec![glyph], height: place.map(|_| bottom), ..Line::default() });
    }

    fn is_overprint(&mut self, character: char, x: f64, y: f64, size: f64) -> bool {
        let (reach, band) = ((size * OVERPRINT).min(BAND), |y: f64| (y / BAND).floor() as i64);
        let mut earlier = (band(y - reach)..=band(y + reach)).filter_map(|band| self.drawn.get(&(character, band)));
        let is_near = |(other_x, other_y): &(f64, f64)| (x - other_x).abs() < reach && (y - other_y).abs() < reach;
        let found = earlier.any(|places| places.iter().rev().take(200).any(is_near));
        self.drawn.entry((character, band(y))).or_default().push((x, y));
        found
    }

    fn spelled(&mut self, text: &str) -> String {
        let mut spelled = String::new();
        for c in text.chars().chain(text.is_empty().then_some('\0')) {
            // The library knows the Symbol font's own encoding, and no other's.
            let font =
                if self.string.font == Font::Symbol && !is_private(c) { Font::Ordinary } else { self.string.font };
            match font.draws(c).filter(|c| !c.is_control() || c.is_whitespace()) {
                // Ligatures, and the shapes that Hebrew and Arabic letters take in a word.
                Some(c @ ('\u{fb00}'..='\u{fdff}' | '\u{fe70}'..='\u{fefc}')) => {
                    spelled.extend(std::iter::once(c).nfkc())
                }
                Some(c) => spelled.push(if c.is_control() { ' ' } else { c }),
                None => {
                    self.lost = true;
                    spelled.push(char::REPLACEMENT_CHARACTER);
                }
            }
        }
        spelled
    }
}

type Done = Result<(), OutputError>;

impl OutputDev for Page {
    fn output_character(&mut self, place: &Transform, width: f64, spacing: f64, font_size: f64, text: &str) -> Done {
        let (x, y, stretch) = (place.m31, place.m32, place.m11.hypot(place.m12).max(f64::MIN_POSITIVE));
        let size = font_size.abs() * place.m21.hypot(place.m22);
        // Measured along the writing and across it, so that turned text reads like any other.
        let along = |x: f64, y: f64| (x * place.m11 + y * place.m12) / stretch * font_size.signum();
        // Letter spacing wider than a space is one.
        let advance = width * font_size + spacing.min(font_size.abs() * 0.1);
        let (end_x, end_y) = (x + advance * place.m11, y + advance * place.m12);
        let (start, end) = (along(x, y), along(end_x, end_y));
        let text = match self.string.actual.as_mut().map(std::mem::take) {
            Some(covered) if covered.is_empty() => {
                // The span's text has been given, and only grows wider.
                let glyph = self.lines.last_mut().and_then(|line| line.glyphs.last_mut());
                glyph
                    .into_iter()
                    .for_each(|glyph| (glyph.start, glyph.end) = (glyph.start.min(start), glyph.end.max(end)));
                return Ok(());
            }
            actual => self.spelled(actual.as_deref().unwrap_or(text)),
        };
        let is_wide = end - start > size * OVERPRINT * 1.5;
        if is_wide && text.chars().next().is_some_and(|first| self.is_overprint(first, x, y, size)) {
            return Ok(());
        }
        let (rise, is_smaller) = self.last.map_or((f64::MAX, false), |(last_x, last_y, last_size)| {
            let unit = stretch * size.max(last_size);
            (((y - last_y) * place.m11 - (x - last_x) * place.m12) / unit, size < last_size)
        });
        if rise.abs() > LINE_GAP {
            let height = (place.m12.abs() < stretch / 100.0).then_some(y);
            self.lines.push(Line { height, starts_paragraph: rise.abs() > PARAGRAPH_GAP, ..Line::default() });
        }
        self.last = Some((end_x, end_y, size));
        let glyph = Glyph { text, start, end, size, is_raised: rise > 0.2 && is_smaller };
        if let Some(line) = self.lines.last_mut() {
            line.glyphs.push(glyph);
        }
        Ok(())
    }

    fn begin_page(&mut self, _: u32, _: &MediaBox, _: Option<(f64, f64, f64, f64)>) -> Done {
        Ok(())
    }

    fn end_page(&mut self) -> Done {
        Ok(())
    }

    /// The library calls this once for each string.
    fn begin_word(&mut self) -> Done {
        self.string = self.strings.next().unwrap_or_default();
        Ok(())
    }

    fn end_word(&mut self) -> Done {
        Ok(())
    }

    fn end_line(&mut self) -> Done {
        Ok(())
    }
}
