//! Boxes and transformations on a page. The unit is the point, and `y` grows upwards.

use pdf_extract::Object;

pub(super) type Point = (f64, f64);

/// The numbers among `objects`.
pub(super) fn numbers(objects: &[Object]) -> Vec<f64> {
    objects.iter().filter_map(|object| object.as_float().ok()).map(f64::from).collect()
}

/// An upright box. One whose sides have crossed is empty.
#[derive(Clone, Copy, Default)]
pub(super) struct Rect {
    pub left: f64,
    pub bottom: f64,
    pub right: f64,
    pub top: f64,
}

impl Rect {
    /// The smallest that holds all of `points`.
    pub fn around(points: impl IntoIterator<Item = Point>) -> Self {
        let nothing = Self { left: f64::MAX, bottom: f64::MAX, right: f64::MIN, top: f64::MIN };
        points.into_iter().fold(nothing, |it, (x, y)| Self {
            left: it.left.min(x),
            bottom: it.bottom.min(y),
            right: it.right.max(x),
            top: it.top.max(y),
        })
    }

    pub fn width(self) -> f64 {
        self.right - self.left
    }

    pub fn height(self) -> f64 {
        self.top - self.bottom
    }

    pub fn holds(self, (x, y): Point) -> bool {
        (self.left..=self.right).contains(&x) && (self.bottom..=self.top).contains(&y)
    }

    pub fn intersection(self, other: Self) -> Self {
        Self {
            left: self.left.max(other.left),
            bottom: self.bottom.max(other.bottom),
            right: self.right.min(other.right),
            top: self.top.min(other.top),
        }
    }

    pub fn grown(self, margin: f64) -> Self {
        Self {
            left: self.left - margin,
            bottom: self.bottom - margin,
            right: self.right + margin,
            top: self.top + margin,
        }
    }
}

/// The six numbers of PDF's `cm` operator.
#[derive(Clone, Copy)]
pub(super) struct Matrix(pub [f64; 6]);

impl Default for Matrix {
    fn default() -> Self {
        Self([1.0, 0.0, 0.0, 1.0, 0.0, 0.0])
    }
}

impl Matrix {
    /// What a viewer does to a page whose `Rotate` is `degrees`.
    pub fn turning(degrees: i64) -> Self {
        match degrees.rem_euclid(360) {
            90 => Self([0.0, -1.0, 1.0, 0.0, 0.0, 0.0]),
            180 => Self([-1.0, 0.0, 0.0, -1.0, 0.0, 0.0]),
            270 => Self([0.0, 1.0, -1.0, 0.0, 0.0, 0.0]),
            _ => Self::default(),
        }
    }

    pub fn apply(self, (x, y): Point) -> Point {
        let [a, b, c, d, e, f] = self.0;
        (a * x + c * y + e, b * x + d * y + f)
    }

    /// The transformation that does `inner` first, and then this one.
    pub fn after(self, inner: Self) -> Self {
        let [a, b, c, d, ..] = self.0;
        let [p, q, r, s, x, y] = inner.0;
        let (e, f) = self.apply((x, y));
        Self([p * a + q * c, p * b + q * d, r * a + s * c, r * b + s * d, e, f])
    }

    /// Where a box that is given as two opposite corners ends up.
    pub fn place(self, corners: &[f64]) -> Option<Rect> {
        let &[x1, y1, x2, y2] = corners else { return None };
        Some(Rect::around([(x1, y1), (x1, y2), (x2, y1), (x2, y2)].map(|corner| self.apply(corner))))
    }

    /// Roughly how many times longer it makes a length.
    pub fn scale(self) -> f64 {
        let [a, b, c, d, ..] = self.0;
        (a * d - b * c).abs().sqrt()
    }
}
