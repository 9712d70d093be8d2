//! Finds fractions and roots, whose meaning lies in a line that is drawn between or over their characters.
//!
//! Each becomes one glyph on the baseline of the text round it, before the page is cut into lines.

use super::drawing::Drawing;
use super::geometry::Rect;
use super::line::{self, Glyph, Line};
use crate::markup::{Formula, Writer};

const MAX_DEPTH: usize = 8;
// Distances as a share of the font's size.
/// How far a fraction's halves reach from its bar.
const REACH: f64 = 2.5;
/// How far above the baseline a fraction's bar is.
const AXIS: f64 = 0.27;

/// `glyphs` as they were drawn, with those of each fraction and root joined.
pub(super) fn join(glyphs: Vec<Glyph>, drawing: &Drawing) -> Vec<Glyph> {
    Finder { drawing, depth: 0 }.join(glyphs)
}

#[derive(Clone, Copy)]
struct Finder<'a> {
    drawing: &'a Drawing,
    /// How many fractions and roots the glyphs lie in.
    depth: usize,
}

/// Whether a glyph lies within the length of `bar`, and just above it or just below it.
fn is_beside(glyph: &Glyph, bar: Rect, is_above: bool) -> bool {
    glyph.centre.is_some_and(|(x, y)| {
        let rise = if is_above { y - bar.top } else { bar.bottom - y };
        (bar.left..bar.right).contains(&x) && (0.0..REACH * glyph.size).contains(&rise)
    })
}

fn extent(glyphs: &[Glyph]) -> Rect {
    let inked = glyphs.iter().filter(|glyph| !glyph.is_blank());
    Rect::around(inked.flat_map(|glyph| [(glyph.start, glyph.baseline), (glyph.end, glyph.baseline)]))
}

impl Finder<'_> {
    fn join(self, glyphs: Vec<Glyph>) -> Vec<Glyph> {
        let mut done: Vec<Glyph> = Vec::with_capacity(glyphs.len());
        let mut rest = glyphs.into_iter();
        while let Some(next) = rest.as_slice().first() {
            let may_join = next.is_level() && self.depth < MAX_DEPTH;
            let found = may_join.then(|| self.root(&mut rest).or_else(|| self.fraction(&mut done, &mut rest)));
            done.extend(found.flatten().or_else(|| rest.next()));
        }
        done
    }

    fn formula(self, glyphs: Vec<Glyph>) -> Formula {
        let mut line = Line { glyphs: Self { depth: self.depth + 1, ..self }.join(glyphs), ..Line::default() };
        line.settle(self.drawing);
        let mut out = Writer::plain(usize::MAX);
        line::write(&line.glyphs, &mut out);
        Formula::text(out.finish().trim())
    }

    /// Takes a root from the start of `rest`, if one is there.
    fn root(self, rest: &mut std::vec::IntoIter<Glyph>) -> Option<Glyph> {
        let [sign, first, ..] = rest.as_slice() else { return None };
        let (x, y) = first.centre.filter(|_| sign.text == "√")?;
        let over = self.drawing.level_rules(Rect { left: x, right: x, bottom: y, top: y + first.size * REACH });
        let bar =
            over.filter(|bar| (bar.left - sign.end).abs() < sign.size / 2.0).min_by(|a, b| a.top.total_cmp(&b.top))?;
        // What lies under a wider bar is the lower half of a fraction that holds the root.
        let is_cut_off = |(x, y): (f64, f64)| {
            let mut between = self.drawing.level_rules(Rect { left: x, right: x, bottom: y, top: bar.bottom });
            between.any(|other| other.width() > bar.width())
        };
        let is_inside = |glyph: &&Glyph| is_beside(glyph, bar, false) && !glyph.centre.is_some_and(is_cut_off);
        let count = rest.as_slice()[1..].iter().take_while(is_inside).count();

        let place = Glyph { start: sign.start, end: bar.right, ..first.clone() };
        let inside = self.formula(rest.skip(1).take(count.max(1)).collect());
        Some(Glyph { text: Formula::root(&Formula::default(), &inside).to_string(), ..place })
    }

    /// Takes a fraction whose upper half ends `done` and whose lower half starts `rest`, if one is there.
    fn fraction(self, done: &mut Vec<Glyph>, rest: &mut std::vec::IntoIter<Glyph>) -> Option<Glyph> {
        let (last, first) = (done.last()?, rest.as_slice().first()?);
        let ((_, top), (x, bottom)) = (last.centre?, first.centre?);
        let size = first.size.max(last.size);
        if !(size / 2.0..size * REACH * 2.0).contains(&(top - bottom)) {
            return None;
        }
        let bars = self.drawing.level_rules(Rect { left: x, right: x, bottom, top });
        let bar = bars.max_by(|a, b| a.width().total_cmp(&b.width()))?;
        let upper_start = done.len() - done.iter().rev().take_while(|glyph| is_beside(glyph, bar, true)).count();
        let lower_count = rest.as_slice().iter().take_while(|glyph| is_beside(glyph, bar, false)).count();

        // An underline, or the line over a sum, has no neighbour level with it, or is not the length of its text.
        let halves = [extent(&done[upper_start..]), extent(&rest.as_slice()[..lower_count])];
        let is_centred = |half: &Rect| (half.left + half.right - bar.left - bar.right).abs() < size;
        let fits = halves.iter().all(is_centred) && halves.iter().any(|half| half.width() > bar.width() - size);
        let before = done[..upper_start].iter().rfind(|glyph| !glyph.is_blank());
        let after = rest.as_slice()[lower_count..].iter().find(|glyph| !glyph.is_blank());
        let neighbour = before.into_iter().chain(after).find(|glyph| {
            let distance = (bar.left - glyph.end).max(glyph.start - bar.right);
            distance.abs() < glyph.size && ((bar.top - glyph.baseline) / glyph.size - AXIS).abs() < 0.15
        });
        if !fits || upper_start == done.len() || lower_count == 0 || (neighbour.is_none() && self.depth == 0) {
            return None;
        }

        let (baseline, size) = neighbour.map_or((bar.top - size * AXIS, size), |it| (it.baseline, it.size));
        let centre = Some((bar.left.midpoint(bar.right), bar.top));
        let place = Glyph { start: bar.left, end: bar.right, baseline, size, centre, ..first.clone() };
        let upper = self.formula(done.split_off(upper_start));
        let fraction = Formula::fraction(&upper, &self.formula(rest.take(lower_count).collect()));
        Some(Glyph { text: fraction.to_string(), fraction: Some(fraction), ..place })
    }
}
