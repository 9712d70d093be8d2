//! Follows the operators that paint a page, as far as it takes to make its [`Drawing`] and know each string's [`Ink`].

use pdf_extract::{Dictionary, Object};

use super::drawing::{Colour, Drawing, Ink, Paint};
use super::geometry::{Matrix, Point, Rect, numbers};
use crate::documents::symbols::Font;

/// The thickest line that rules a table or strikes a word out, in points.
const RULE_WIDTH: f64 = 2.5;
/// Ends that differ by less than this make a level or an upright line.
const TOLERANCE: f64 = 0.3;

/// What `q` saves and `Q` restores.
#[derive(Clone, Default)]
pub(super) struct State {
    matrix: Matrix,
    clip: Rect,
    /// The clip has another shape than its bounds, or what is painted is blended or masked.
    is_partial: bool,
    fill: Option<Colour>,
    /// The colour space is one in which a single number is a tint, and no grey.
    has_named_space: bool,
    transparency: f64,
    line_width: f64,
    text_mode: f64,
    pub font: Font,
    /// The font has a scale of its own, so its nominal size says nothing.
    pub is_type_3: bool,
}

pub(super) struct Graphics {
    pub state: State,
    saved: Vec<State>,
    /// The points of each part of the current path. A curve has its control points.
    path: Vec<Vec<Point>>,
    has_curve: bool,
    pub drawing: Drawing,
}

impl Graphics {
    pub fn new(page: Rect) -> Self {
        let state = State { clip: page, fill: Some([0.0; 3]), line_width: 1.0, ..State::default() };
        Self { state, saved: Vec::new(), path: Vec::new(), has_curve: false, drawing: Drawing::new(page) }
    }

    pub fn ink(&self) -> Ink {
        let State { fill, text_mode, transparency, clip, is_partial, .. } = self.state;
        let is_only_filled = text_mode == 0.0;
        Ink {
            colour: fill.filter(|_| is_only_filled && !is_partial),
            is_invisible: text_mode == 3.0 || (is_only_filled && transparency >= 1.0),
            clip,
            order: self.drawing.count(),
        }
    }

    /// Carries out an operator. With `is_shown` false, as in a layer that is off, nothing is painted.
    pub fn apply(&mut self, operator: &str, operands: &[Object], is_shown: bool) {
        let state = &mut self.state;
        match (operator, numbers(operands).as_slice()) {
            ("q", _) => self.saved.push(state.clone()),
            ("Q", _) => *state = self.saved.pop().unwrap_or_else(|| state.clone()),
            ("cm", &[a, b, c, d, e, f]) => state.matrix = state.matrix.after(Matrix([a, b, c, d, e, f])),
            ("w", &[width]) => state.line_width = width,
            ("Tr", &[mode]) => state.text_mode = mode,
            ("cs", _) => {
                state.has_named_space =
                    operands.first().and_then(|it| it.as_name().ok()).is_none_or(|it| it != b"DeviceGray");
                state.fill = None;
            }
            ("sc" | "scn", [_]) if state.has_named_space => state.fill = None,
            ("g" | "rg" | "k" | "sc" | "scn", channels) => state.fill = colour(channels),

            ("m", &[x, y]) => self.path.push(vec![state.matrix.apply((x, y))]),
            ("l" | "c" | "v" | "y", values) => {
                self.has_curve |= operator != "l";
                let points = values.as_chunks().0.iter().map(|&[x, y]| state.matrix.apply((x, y)));
                if let Some(part) = self.path.last_mut() {
                    part.extend(points);
                }
            }
            ("h", _) => self.close_part(),
            ("re", &[x, y, width, height]) => {
                let corners = [(x, y), (x + width, y), (x + width, y + height), (x, y + height), (x, y)];
                self.path.push(corners.map(|corner| state.matrix.apply(corner)).to_vec());
            }
            ("W" | "W*", _) => {
                self.state.is_partial |= !self.is_one_box();
                self.state.clip = self.state.clip.intersection(Rect::around(self.path.concat()));
            }
            ("f" | "F" | "f*" | "B" | "B*" | "b" | "b*" | "S" | "s" | "n", _) => self.end_path(operator, is_shown),
            ("sh", _) if is_shown => self.drawing.add(state.clip, Paint::Other),
            ("BI", _) if is_shown => self.add_picture(),
            _ => {}
        }
    }

    /// Takes in the dictionary that the `gs` operator names.
    pub fn set_parameters(&mut self, parameters: &Dictionary) {
        if let Ok(opacity) = parameters.get(b"ca").and_then(Object::as_float) {
            self.state.transparency = 1.0 - f64::from(opacity);
        }
        let is_unusual =
            |key: &[u8], usual: &[u8]| parameters.get(key).is_ok_and(|it| it.as_name().ok() != Some(usual));
        self.state.is_partial |= is_unusual(b"BM", b"Normal") || is_unusual(b"SMask", b"None");
    }

    /// Starts a form, which is cut to `corners` and is as transparent as the state that it is drawn in.
    pub fn enter_form(&mut self, corners: &[f64]) {
        let state = &mut self.state;
        state.clip = state.matrix.place(corners).map_or(state.clip, |bounds| state.clip.intersection(bounds));
        state.is_partial |= state.transparency > 0.0;
    }

    pub fn add_picture(&mut self) {
        if let Some(bounds) = self.state.matrix.place(&[0.0, 0.0, 1.0, 1.0]) {
            // Some programs draw each line as a tiny picture that is stretched.
            self.paint(bounds, if is_thin(bounds) { Paint::Rule } else { Paint::Picture });
        }
    }

    fn paint(&mut self, bounds: Rect, paint: Paint) {
        self.drawing.add(bounds.intersection(self.state.clip), paint);
    }

    fn close_part(&mut self) {
        if let Some(part) = self.path.last_mut() {
            part.extend(part.first().copied());
        }
    }

    fn is_one_box(&self) -> bool {
        let [part] = self.path.as_slice() else { return false };
        let bounds = Rect::around(part.iter().copied());
        let is_near = |a: f64, b: f64| (a - b).abs() < TOLERANCE;
        let corners = [bounds.left, bounds.right].map(|x| [(x, bounds.bottom), (x, bounds.top)]).concat();
        let is_corner = |corner: &Point| part.iter().any(|(x, y)| is_near(*x, corner.0) && is_near(*y, corner.1));
        !self.has_curve && part.len() <= 6 && corners.iter().all(is_corner)
    }

    fn end_path(&mut self, operator: &str, is_shown: bool) {
        if matches!(operator, "s" | "b" | "b*") {
            self.close_part();
        }
        let State { fill, transparency, is_partial, line_width, matrix, .. } = self.state;
        let solid = fill.filter(|_| self.is_one_box() && transparency == 0.0 && !is_partial).map(Paint::Solid);
        let is_filled = is_shown && operator.starts_with(['f', 'F', 'B', 'b']) && transparency < 1.0;
        let is_stroked = is_shown && operator.starts_with(['S', 's', 'B', 'b']);
        let is_straight = !std::mem::take(&mut self.has_curve);

        for part in std::mem::take(&mut self.path) {
            let bounds = Rect::around(part.iter().copied());
            if is_filled {
                self.paint(
                    bounds,
                    if is_straight && is_thin(bounds) { Paint::Rule } else { solid.unwrap_or(Paint::Other) },
                );
            }

            let width = line_width * matrix.scale();
            if is_stroked && width > RULE_WIDTH {
                self.paint(bounds.grown(width / 2.0), Paint::Other);
            } else if is_stroked && is_straight {
                let sides = part.windows(2).map(|ends| Rect::around(ends.iter().copied()));
                for side in sides.filter(|side| side.width().min(side.height()) < TOLERANCE) {
                    self.paint(side, Paint::Rule);
                }
            }
        }
    }
}

fn is_thin(bounds: Rect) -> bool {
    bounds.width().min(bounds.height()) <= RULE_WIDTH
}

fn colour(channels: &[f64]) -> Option<Colour> {
    match *channels {
        [grey] => Some([grey; 3]),
        [red, green, blue] => Some([red, green, blue]),
        [cyan, magenta, yellow, black] => Some([cyan, magenta, yellow].map(|ink| (1.0 - ink) * (1.0 - black))),
        _ => None,
    }
}
