//! What an element's tag and CSS make of its text: whether it is seen, struck out, raised, or counted in letters.
//!
//! Nothing is laid out, so some ways of hiding can only be suspected. Text that is certainly hidden is left out. Text that
//! a linked style sheet, a script or a background might show after all is kept, and marked.

use super::css::Declaration;
use crate::markup::{Mark, Numerals, Script};

pub(super) const PROPERTIES: [&str; 26] = [
    "display",
    "visibility",
    "content-visibility",
    "text-decoration",
    "text-decoration-line",
    "vertical-align",
    "font-variant-position",
    "list-style",
    "list-style-type",
    "opacity",
    "font-size",
    "color",
    "background",
    "background-color",
    "background-image",
    "animation",
    "transition",
    "transform",
    "width",
    "max-width",
    "height",
    "max-height",
    "overflow",
    "left",
    "top",
    "text-indent",
];

/// A colour that cannot be compared: a picture, a gradient or a variable.
const UNKNOWN: u32 = u32::MAX;
/// An offset, in CSS pixels, that is meant to take an element out of sight.
const OFF_SCREEN: f64 = -999.0;
const WHITE: u32 = 0xFF_FF_FF;

#[derive(Clone, Copy, Default)]
pub(super) struct Look {
    /// It and all that it holds are certainly not shown.
    pub is_hidden: bool,
    /// Its own text is not shown, although that of its descendants may be.
    pub is_invisible: bool,
    /// It and all that it holds are probably not shown.
    pub is_faint: bool,
    /// Its own text has no size, or the colour of its background.
    pub is_unreadable: bool,
    pub is_struck: bool,
    pub script: Option<Script>,
    /// Its style puts it on a line of its own.
    pub is_block: bool,
    pub numerals: Option<Numerals>,
    colour: Option<u32>,
    background: Option<u32>,
}

impl Look {
    /// What the root inherits. Where all the styles are known, a page that names no background is white.
    pub fn of_page(has_unseen_styles: bool) -> Self {
        Self { background: (!has_unseen_styles).then_some(WHITE), ..Self::default() }
    }

    /// The marks that this look adds to that of an enclosing element.
    pub fn marks_within(self, outer: Self) -> impl Iterator<Item = Mark> {
        let hidden = (self.is_hidden || (self.is_faint && !outer.is_faint)).then_some(Mark::Hidden);
        let struck = (self.is_struck && !outer.is_struck).then_some(Mark::Struck);
        [hidden, struck, self.script.map(Mark::Script)].into_iter().flatten()
    }

    /// The look of a child of this element. `has_unseen_styles` says that the page has scripts or linked style sheets.
    pub fn child(self, tag: &str, declarations: &[Declaration], has_unseen_styles: bool) -> Self {
        let find = |names: &[&str]| declarations.iter().rfind(|it| names.contains(&it.property.as_str()));
        let value = |names: &[&str]| find(names).map(|it| it.value.as_str());
        let is_zero = |names: &[&str]| value(names).and_then(pixels).is_some_and(|amount| amount == 0.0);
        let mut look = Self { is_faint: self.is_faint, is_invisible: self.is_invisible, ..Self::default() };

        // Pages hide these two only until they have loaded.
        if !matches!(tag, "html" | "body") {
            let is_certain = |declaration: &Declaration| declaration.is_inline || !has_unseen_styles;
            let gone = find(&["display"]).filter(|it| it.value == "none");
            match gone.or(find(&["content-visibility"]).filter(|it| it.value == "hidden")) {
                Some(declaration) if is_certain(declaration) => look.is_hidden = true,
                Some(_) => look.is_faint = true,
                None => {}
            }
            match find(&["visibility"]).map(|it| (it.value.as_str(), is_certain(it))) {
                Some(("hidden" | "collapse", true)) => look.is_invisible = true,
                Some(("hidden" | "collapse", false)) => look.is_faint = true,
                Some(("visible", _)) => look.is_invisible = false,
                _ => {}
            }
            let has_no_room = is_zero(&["height", "max-height"]) || is_zero(&["width", "max-width"]);
            let is_collapsed = has_no_room && value(&["overflow"]) == Some("hidden");
            let is_shrunk =
                value(&["transform"]).is_some_and(|it| matches!(it, "scale(0)" | "scalex(0)" | "scaley(0)"));
            let is_far_out = |side: &&str| value(&[side]).and_then(pixels).is_some_and(|offset| offset <= OFF_SCREEN);
            let is_off_screen = ["left", "top", "text-indent"].iter().any(is_far_out);
            // An animation runs by itself, but a transition needs a script or a rule to start it.
            let will_appear = value(&["animation"]).is_some()
                || (value(&["transition"]).is_some() && has_unseen_styles)
                || (value(&["transform"]).is_some() && !is_shrunk);
            look.is_faint |= (is_zero(&["opacity"]) || is_collapsed || is_shrunk || is_off_screen) && !will_appear;
        }

        let struck_by_tag = matches!(tag, "del" | "s" | "strike");
        let decoration = value(&["text-decoration", "text-decoration-line"]);
        look.is_struck = self.is_struck || decoration.map_or(struck_by_tag, |lines| lines.contains("line-through"));
        // Style sheets often reset `sup` to the baseline and move it by other means, so the tag comes first.
        look.script = match (tag, value(&["vertical-align", "font-variant-position"])) {
            ("td" | "th", _) => None,
            ("sup", _) => Some(Script::Raised),
            ("sub", _) | (_, Some("sub")) => Some(Script::Lowered),
            (_, Some("super")) => Some(Script::Raised),
            _ => None,
        };
        look.is_block = value(&["display"]) == Some("block");
        look.numerals = value(&["list-style", "list-style-type"])
            .and_then(|words| words.split(' ').filter(|word| *word != "none").find_map(Numerals::named));

        // An unseen rule may recolour any element, so then only what this one declares is compared.
        let inherited = if has_unseen_styles { Self::default() } else { self };
        let background = value(&["background", "background-color", "background-image"]);
        let background = background.filter(|it| !matches!(*it, "none" | "transparent"));
        look.colour = value(&["color"]).map(colour).or(inherited.colour.filter(|_| tag != "a"));
        look.background = background.map(colour).or(inherited.background);
        let blends_in = look.colour.is_some_and(|colour| colour != UNKNOWN && Some(colour) == look.background);
        // Text is also made transparent so that a gradient shows through it.
        let is_transparent = value(&["color"]).is_some_and(is_clear) && background.is_none();
        look.is_unreadable = blends_in || is_transparent || is_zero(&["font-size"]);
        look
    }
}

/// Whether a declaration shows what another may have hidden.
pub(super) fn reveals(declaration: &Declaration) -> bool {
    match declaration.property.as_str() {
        "display" => declaration.value != "none",
        "left" | "top" => pixels(&declaration.value).is_none_or(|offset| offset > OFF_SCREEN),
        "visibility" => declaration.value == "visible",
        "opacity" | "width" | "max-width" | "height" | "max-height" => {
            pixels(&declaration.value).is_none_or(|amount| amount > 0.0)
        }
        "transform" => !declaration.value.ends_with("(0)"),
        _ => false,
    }
}

/// Whether it shows what would otherwise be left out, and not merely marked.
pub(super) fn unhides(declaration: &Declaration) -> bool {
    matches!(declaration.property.as_str(), "display" | "visibility") && reveals(declaration)
}

/// A length in CSS pixels, or a bare number.
pub(super) fn pixels(length: &str) -> Option<f64> {
    let number = length.trim_end_matches(|c: char| c.is_ascii_alphabetic() || c == '%');
    let scale = if length.ends_with("em") { 16.0 } else { 1.0 };
    number.parse::<f64>().ok().map(|number| number * scale)
}

/// Whether a colour is wholly transparent.
fn is_clear(colour: &str) -> bool {
    let alpha = colour.strip_suffix(')').and_then(|list| list.split(',').nth(3).or(list.split('/').nth(1)));
    colour == "transparent" || alpha.is_some_and(|alpha| pixels(alpha.trim()) == Some(0.0))
}

fn colour(value: &str) -> u32 {
    let from_hex = |hex: &str| match hex.len() {
        3 => u32::from_str_radix(&hex.chars().flat_map(|digit| [digit; 2]).collect::<String>(), 16).ok(),
        6 => u32::from_str_radix(hex, 16).ok(),
        _ => None,
    };
    let from_channels = |list: &str| {
        let channels: Option<Vec<u8>> =
            list.split([',', ' ']).filter(|it| !it.is_empty()).map(|it| it.parse().ok()).collect();
        let [red, green, blue] = <[u8; 3]>::try_from(channels?).ok()?;
        Some(u32::from_be_bytes([0, red, green, blue]))
    };
    let known = match value {
        "white" => Some(WHITE),
        "black" => Some(0),
        _ if value.starts_with('#') => from_hex(&value[1..]),
        _ => value.strip_prefix("rgb(").and_then(|rest| from_channels(rest.strip_suffix(')')?)),
    };
    known.unwrap_or(UNKNOWN)
}
