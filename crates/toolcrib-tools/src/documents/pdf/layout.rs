//! Turns placed characters into words and lines, in the order in which the page draws them.

use std::collections::HashMap;
use std::rc::Rc;

use pdf_extract::{MediaBox, OutputDev, OutputError, Transform};
use unicode_normalization::UnicodeNormalization;

use super::annotations::Annotation;
use super::content::Shown;
use super::drawing::Drawing;
use super::formulas;
use super::geometry::{Point, Rect};
use super::line::{self, Glyph, Line};
use super::tables::{self, Column};
use crate::documents::symbols::{Font, is_private};
use crate::markup::{Style, Writer};

// Distances as a share of the font's size.
/// A shadow, or the second stroke of a home-made bold, is nearer than this. The narrowest letter is wider.
const OVERPRINT: f64 = 0.1;
/// The height, in points, of the bands in which a character is looked for again.
const BAND: f64 = 8.0;
/// In points. Nobody reads text of this size.
const UNREADABLE_SIZE: f64 = 1.0;
/// A picture that takes up this much of the page is taken for a scan.
const SCAN_SHARE: f64 = 0.25;

#[derive(Default)]
pub(super) struct Page {
    /// As they are drawn, until they are gathered into `lines`.
    glyphs: Vec<Glyph>,
    lines: Vec<Line>,
    drawing: Drawing,
    /// All its text is invisible, and it has a picture. So that text is what was recognised in a scan.
    is_scan: bool,
    has_visible_text: bool,
    /// The strings that are still to be shown, and the one that is being shown.
    strings: std::vec::IntoIter<Shown>,
    string: Shown,
    /// Where each character has been drawn, by band.
    drawn: HashMap<(char, i64), Vec<(f64, f64)>>,
    pub has_unknown_characters: bool,
    pub has_left_out_hidden_text: bool,
}

enum Visibility {
    Visible,
    Doubtful,
    Hidden,
}

impl Page {
    pub fn new(strings: Vec<Shown>, drawing: Drawing) -> Self {
        let has_visible_text = strings.iter().any(|string| !string.ink.is_invisible && !string.is_in_hidden_layer);
        let is_scan = !has_visible_text && drawing.has_picture();
        Self { strings: strings.into_iter(), drawing, is_scan, has_visible_text, ..Self::default() }
    }

    /// The page's text. `last_columns` are those of the latest table, on this page or an earlier one.
    pub fn finish(&mut self, annotations: Vec<Annotation>, last_columns: &mut Vec<Column>) -> String {
        self.lines = line::gather(formulas::join(std::mem::take(&mut self.glyphs), &self.drawing));
        let mut remarks = Vec::new();
        for annotation in annotations {
            match annotation {
                Annotation::Field { text, place } => self.insert(text, place),
                Annotation::Link { url, places } => {
                    let link: Rc<str> = url.into();
                    if !self.mark(&places, |style| style.link = Some(link.clone())) {
                        remarks.push(format!("[link: {link}]"));
                    }
                }
                Annotation::StrikeOut { places } => {
                    if !self.mark(&places, |style| style.is_struck = true) {
                        remarks.push("[something is struck out]".to_owned());
                    }
                }
                Annotation::Remark(text) => remarks.push(text),
            }
        }

        for line in &mut self.lines {
            line.settle(&self.drawing);
        }
        // The worker's cap on memory is what bounds the text.
        let mut out = Writer::markdown(usize::MAX);
        tables::write(&self.lines, &self.drawing, last_columns, &mut out);
        for remark in remarks {
            out.lines(&remark);
        }
        out.finish().trim_start().to_owned()
    }

    /// Changes the style of the characters in `places`. False if there are none.
    fn mark(&mut self, places: &[Rect], change: impl Fn(&mut Style)) -> bool {
        let mut has_any = false;
        for glyph in self.lines.iter_mut().flat_map(|line| &mut line.glyphs) {
            if glyph.centre.is_some_and(|centre| places.iter().any(|place| place.holds(centre))) {
                change(&mut glyph.style);
                has_any |= !glyph.is_blank();
            }
        }
        has_any
    }

    /// Whether the current string's character at `centre` is seen.
    fn visibility(&self, centre: Point, size: f64) -> Visibility {
        let Shown { ink, is_in_hidden_layer, is_type_3, .. } = &self.string;
        if *is_in_hidden_layer {
            return Visibility::Hidden;
        }
        if ink.is_invisible {
            // Invisible text is also how a file spells out words that it shows as a picture or as outlines.
            return match self.drawing.picture_share(centre) {
                share if self.is_scan || share.is_some_and(|share| share >= SCAN_SHARE) => Visibility::Visible,
                None if self.has_visible_text => Visibility::Hidden,
                _ => Visibility::Doubtful,
            };
        }
        let is_tiny = size <= UNREADABLE_SIZE && !is_type_3;
        if is_tiny || self.drawing.hides(centre, size, ink) { Visibility::Doubtful } else { Visibility::Visible }
    }

    /// Puts a form field into the line that it stands in, or else under the line above it.
    fn insert(&mut self, text: String, Rect { left, bottom, right, top }: Rect) {
        let size = (top - bottom).clamp(1.0, 12.0);
        let glyph = Glyph { text, start: left, end: right, baseline: bottom, size, ..Glyph::default() };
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
        let at = above.map_or(0, |(at, _)| at + 1);
        self.lines.insert(at, Line { glyphs: vec![glyph], height: Some(bottom), ..Line::default() });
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
                    self.has_unknown_characters = true;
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
        let baseline = (y * place.m11 - x * place.m12) / stretch * font_size.signum();
        // Half way along the character, and about half way up a small letter.
        let lift = font_size * 0.3;
        let centre = (x.midpoint(end_x) + lift * place.m21, y.midpoint(end_y) + lift * place.m22);

        let is_hidden = match self.visibility(centre, size) {
            Visibility::Visible => false,
            Visibility::Doubtful => true,
            Visibility::Hidden => {
                self.has_left_out_hidden_text |= !text.trim().is_empty();
                return Ok(());
            }
        };
        let text = match self.string.actual.as_mut().map(std::mem::take) {
            Some(covered) if covered.is_empty() => {
                // The span's text has been given, and only grows wider.
                if let Some(glyph) = self.glyphs.last_mut() {
                    glyph.start = glyph.start.min(start);
                    glyph.end = glyph.end.max(end);
                }
                return Ok(());
            }
            actual => self.spelled(actual.as_deref().unwrap_or(text)),
        };
        let is_wide = end - start > size * OVERPRINT * 1.5;
        if is_wide && !is_hidden && text.chars().next().is_some_and(|first| self.is_overprint(first, x, y, size)) {
            return Ok(());
        }

        let direction = (place.m12 * font_size).atan2(place.m11 * font_size).to_degrees().round() as i32;
        let direction = direction.rem_euclid(360);
        let style = Style { is_hidden, ..Style::default() };
        self.glyphs.push(Glyph {
            text,
            start,
            end,
            baseline,
            size,
            centre: Some(centre),
            direction,
            style,
            fraction: None,
        });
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
