//! What a paragraph or a run looks like, from its own properties and the styles that it names.
//!
//! Only the properties that change what text means are read: whether it is hidden, struck out, raised or in a font of
//! signs, and a paragraph's place among headings and lists.

use std::collections::HashMap;

use toolcrib_core::Result;

use super::package::{Attributes, Part, Step};
use crate::documents::symbols::Font;
use crate::markup::Script;

/// Styles that are based on one another in a circle end here.
const MAX_CHAIN: usize = 20;
/// Text that is moved by fewer half-points is only being lined up.
const MIN_SHIFT: f64 = 4.0;
/// In half-points. Nobody reads text of this size.
const UNREADABLE_SIZE: f64 = 2.0;

/// What one paragraph, run or style sets itself.
#[derive(Clone, Default)]
pub(super) struct Properties {
    /// The style that gives whatever is not set here.
    style: Option<String>,
    heading: Option<usize>,
    list: Option<String>,
    level: Option<usize>,
    vanish: Option<bool>,
    strike: Option<bool>,
    double_strike: Option<bool>,
    alignment: Option<Option<Script>>,
    shift: Option<Option<Script>>,
    font: Option<Font>,
    is_tiny: Option<bool>,
    is_white: Option<bool>,
    is_shaded: Option<bool>,
}

impl Properties {
    pub fn read(&mut self, element: &str, attributes: Attributes<'_>) {
        let value = || attributes.get("val");
        match element {
            "pStyle" | "rStyle" | "basedOn" => self.style = Some(value()),
            "outlineLvl" => self.heading = value().parse::<u8>().ok().map(|level| usize::from(level) + 1),
            "numId" => self.list = Some(value()),
            "ilvl" => self.level = value().parse().ok(),
            "vanish" => self.vanish = Some(attributes.is_on()),
            "strike" => self.strike = Some(attributes.is_on()),
            "dstrike" => self.double_strike = Some(attributes.is_on()),
            "vertAlign" => {
                self.alignment = Some(match value().as_str() {
                    "superscript" => Some(Script::Raised),
                    "subscript" => Some(Script::Lowered),
                    _ => None,
                });
            }
            "position" => {
                let shift = value().parse::<f64>().ok().filter(|shift| shift.abs() >= MIN_SHIFT);
                self.shift = Some(shift.map(|shift| if shift > 0.0 { Script::Raised } else { Script::Lowered }));
            }
            "rFonts" if !attributes.get("ascii").is_empty() => self.font = Some(Font::named(&attributes.get("ascii"))),
            "sz" => self.is_tiny = value().parse::<f64>().ok().map(|size| size <= UNREADABLE_SIZE),
            "color" => self.is_white = Some(value().eq_ignore_ascii_case("FFFFFF")),
            "highlight" if !["none", "white"].contains(&value().as_str()) => self.is_shaded = Some(true),
            "shd" if is_shaded(attributes) => self.is_shaded = Some(true),
            _ => {}
        }
    }
}

fn is_shaded(shading: Attributes<'_>) -> bool {
    let is_filled = !["", "auto", "ffffff"].contains(&shading.get("fill").to_ascii_lowercase().as_str());
    is_filled || !["", "clear", "nil"].contains(&shading.get("val").as_str())
}

/// How a run's text appears.
#[derive(Clone, Copy, Default)]
pub(super) struct Look {
    pub is_hidden: bool,
    pub is_struck: bool,
    pub is_tiny: bool,
    /// It is white, and neither it nor its paragraph has a shading.
    pub is_white: bool,
    pub script: Option<Script>,
    pub font: Font,
}

/// Where a paragraph stands among headings and lists.
pub(super) struct Place {
    pub heading: Option<usize>,
    pub list: Option<String>,
    pub level: usize,
}

#[derive(Default)]
pub(super) struct Styles {
    by_id: HashMap<String, Properties>,
    /// The style of a paragraph that names none.
    default_paragraph: Option<String>,
}

impl Styles {
    pub fn read(parts: &[Part]) -> Result<Self> {
        let mut styles = Self::default();
        let mut current: Option<(String, Properties)> = None;
        // A tracked change keeps the former formatting beside the present.
        let mut is_former = false;
        for part in parts {
            part.walk(|step| match (step, &mut current) {
                (Step::Open("rPrChange" | "pPrChange", _), _) => is_former = true,
                (Step::Close("rPrChange" | "pPrChange"), _) => is_former = false,
                (Step::Open("style", attributes), _) => {
                    let id = attributes.get("styleId");
                    if attributes.get("type") == "paragraph"
                        && ["1", "true"].contains(&attributes.get("default").as_str())
                    {
                        styles.default_paragraph = Some(id.clone());
                    }
                    current = Some((id, Properties::default()));
                }
                (Step::Close("style"), _) => styles.by_id.extend(current.take()),
                (Step::Open("name", attributes), Some((_, style))) => {
                    let name = attributes.get("val").to_lowercase();
                    style.heading = name.strip_prefix("heading ").and_then(|level| level.parse().ok());
                }
                (Step::Open(name, attributes), Some((_, style))) if !is_former => style.read(name, attributes),
                _ => {}
            })?;
        }
        Ok(styles)
    }

    /// The style `id`, and those that it is based on.
    fn chain<'a>(&'a self, id: Option<&String>) -> impl Iterator<Item = &'a Properties> + use<'a> {
        let first = id.and_then(|id| self.by_id.get(id));
        std::iter::successors(first, |style| self.by_id.get(style.style.as_ref()?)).take(MAX_CHAIN)
    }

    fn of_paragraph<'a>(&'a self, paragraph: &Properties) -> impl Iterator<Item = &'a Properties> + use<'a> {
        self.chain(paragraph.style.as_ref().or(self.default_paragraph.as_ref()))
    }

    pub fn place(&self, paragraph: &Properties) -> Place {
        let all = || std::iter::once(paragraph).chain(self.of_paragraph(paragraph));
        Place {
            // The tenth outline level means body text.
            heading: all().find_map(|it| it.heading).filter(|level| (1..=9).contains(level)),
            list: all().find_map(|it| it.list.clone()),
            level: all().find_map(|it| it.level).unwrap_or(0),
        }
    }

    /// The list that a numbering style stands for.
    pub fn list_of(&self, style: &str) -> Option<&str> {
        self.by_id.get(style)?.list.as_deref()
    }

    pub fn look(&self, paragraph: &Properties, run: &Properties) -> Look {
        let all = || std::iter::once(run).chain(self.chain(run.style.as_ref())).chain(self.of_paragraph(paragraph));
        let is_set = |property: fn(&Properties) -> Option<bool>| all().find_map(property).unwrap_or(false);
        // A character style that sets one of these inverts what the paragraph's style says. The run's own word is final.
        let is_toggled = |property: fn(&Properties) -> Option<bool>| {
            let by_character = self.chain(run.style.as_ref()).find_map(property).unwrap_or(false);
            property(run).unwrap_or(by_character != self.of_paragraph(paragraph).find_map(property).unwrap_or(false))
        };
        Look {
            is_hidden: is_toggled(|it| it.vanish),
            is_struck: is_toggled(|it| it.strike) || is_set(|it| it.double_strike),
            is_tiny: is_set(|it| it.is_tiny),
            is_white: is_set(|it| it.is_white) && !is_set(|it| it.is_shaded) && paragraph.is_shaded.is_none(),
            script: all().find_map(|it| it.alignment).flatten().or(all().find_map(|it| it.shift).flatten()),
            font: all().find_map(|it| it.font).unwrap_or_default(),
        }
    }
}
