//! What a page paints apart from text: the lines that rule tables and strike words out, and the areas that can hide text.

use super::geometry::{Point, Rect};

/// The page is cut into this many strips, so that a question about one place need not look at everything.
const STRIPS: usize = 64;
/// Colours whose channels differ by less than this cannot be told apart.
const SAME_COLOUR: f64 = 0.03;

/// Red, green and blue, from 0 to 1.
pub(super) type Colour = [f64; 3];

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Paint {
    /// A box that nothing shows through.
    Solid(Colour),
    /// A thin line that is level or upright.
    Rule,
    Picture,
    /// Anything else, of which only the bounds are known.
    Other,
}

/// How a string is painted.
#[derive(Clone, Copy, Default)]
pub(super) struct Ink {
    /// `None` for a pattern, an outline or an unusual colour space.
    pub colour: Option<Colour>,
    /// It is neither filled nor stroked, or wholly transparent.
    pub is_invisible: bool,
    pub clip: Rect,
    /// How many areas were painted before it.
    pub order: usize,
}

#[derive(Default)]
pub(super) struct Drawing {
    page: Rect,
    areas: Vec<(Rect, Paint)>,
    /// For each strip, the areas that touch it, in the order of painting.
    strips: Vec<Vec<usize>>,
}

impl Drawing {
    pub fn new(page: Rect) -> Self {
        Self { page, areas: Vec::new(), strips: vec![Vec::new(); STRIPS] }
    }

    pub fn count(&self) -> usize {
        self.areas.len()
    }

    pub fn add(&mut self, bounds: Rect, paint: Paint) {
        if bounds.width() >= 0.0 && bounds.height() >= 0.0 {
            let touched = self.strip(bounds.bottom)..=self.strip(bounds.top);
            for strip in self.strips.get_mut(touched).into_iter().flatten() {
                strip.push(self.areas.len());
            }
            self.areas.push((bounds, paint));
        }
    }

    fn strip(&self, y: f64) -> usize {
        (((y - self.page.bottom) / self.page.height() * STRIPS as f64) as usize).min(STRIPS - 1)
    }

    /// The areas that hold `point`, each with its place in the order of painting, the topmost first.
    fn at(&self, point: Point) -> impl Iterator<Item = (usize, Rect, Paint)> {
        let near = self.strips.get(self.strip(point.1)).into_iter().flatten().rev();
        near.map(|order| (*order, self.areas[*order].0, self.areas[*order].1)).filter(move |area| area.1.holds(point))
    }

    /// Whether a character with its middle at `centre` is cut off, painted over, or of its background's colour.
    pub fn hides(&self, centre: Point, size: f64, ink: &Ink) -> bool {
        let mut background = Some([1.0; 3]);
        for (order, bounds, paint) in self.at(centre) {
            match paint {
                Paint::Solid(_) if order >= ink.order && bounds.grown(-size / 4.0).holds(centre) => return true,
                _ if order >= ink.order => continue,
                Paint::Solid(colour) => background = Some(colour),
                _ => background = None,
            }
            break;
        }
        let blends_in =
            |(own, behind): (Colour, Colour)| own.iter().zip(behind).all(|(a, b)| (a - b).abs() < SAME_COLOUR);
        !ink.clip.grown(size / 4.0).holds(centre) || ink.colour.zip(background).is_some_and(blends_in)
    }

    pub fn has_picture(&self) -> bool {
        self.areas.iter().any(|(_, paint)| *paint == Paint::Picture)
    }

    /// The share of the page that the largest picture at `point` takes up.
    pub fn picture_share(&self, point: Point) -> Option<f64> {
        let pictures = self.at(point).filter(|(_, _, paint)| *paint == Paint::Picture);
        let size = |bounds: Rect| bounds.width() * bounds.height();
        pictures.map(|(_, bounds, _)| size(bounds) / size(self.page)).reduce(f64::max)
    }

    /// The rules that touch `region`. One may come more than once.
    fn rules(&self, region: Rect) -> impl Iterator<Item = Rect> {
        let strips = self.strips.get(self.strip(region.bottom)..=self.strip(region.top)).unwrap_or_default();
        let rules = strips.iter().flatten().map(|order| self.areas[*order]).filter(|(_, paint)| *paint == Paint::Rule);
        let touches =
            move |rule: &Rect| rule.intersection(region).width() >= 0.0 && rule.intersection(region).height() >= 0.0;
        rules.map(|(bounds, _)| bounds).filter(touches)
    }

    /// The level rules whose middle lies within the height of `region`.
    pub fn level_rules(&self, region: Rect) -> impl Iterator<Item = Rect> {
        let is_within = move |rule: &Rect| (region.bottom..=region.top).contains(&rule.bottom.midpoint(rule.top));
        self.rules(region).filter(|rule| rule.width() > rule.height()).filter(is_within)
    }

    /// Whether an upright rule crosses the height `y` between `left` and `right`.
    pub fn has_upright_rule(&self, left: f64, right: f64, y: f64) -> bool {
        left < right
            && self.rules(Rect { left, right, bottom: y, top: y }).any(|rule| rule.height() > rule.width() * 2.0)
    }
}
