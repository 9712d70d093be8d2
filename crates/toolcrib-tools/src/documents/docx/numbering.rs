//! The labels of list items and numbered headings, which Word counts out and does not store with the text.

use std::collections::{BTreeSet, HashMap};

use toolcrib_core::Result;

use super::package::{Attributes, Part, Step};
use super::styles::Styles;
use crate::documents::symbols::Font;
use crate::markup::Numerals;

pub(super) const LEVELS: usize = 9;

#[derive(Clone, Default)]
struct Level {
    start: u32,
    format: String,
    /// Such as `%1.%2)`, or a bullet.
    template: String,
    font: Font,
    /// The outer levels in its label are plain numbers, whatever their own formats.
    is_legal: bool,
    /// Only items of this many outermost levels restart it. Otherwise any outer level does.
    restarted_by: Option<usize>,
}

impl Level {
    fn read(&mut self, element: &str, attributes: Attributes<'_>) {
        let value = attributes.get("val");
        match element {
            "start" => self.start = value.parse().unwrap_or(1),
            "numFmt" => self.format = value,
            "lvlText" => self.template = value,
            "rFonts" => self.font = Font::named(&attributes.get("ascii")),
            "isLgl" => self.is_legal = attributes.is_on(),
            "lvlRestart" => self.restarted_by = value.parse().ok(),
            _ => {}
        }
    }

    /// A bullet is a dash, unless it says something, as a ticked box does.
    fn bullet(&self) -> String {
        let sign = self.template.chars().next().and_then(|sign| self.font.draws(sign));
        sign.filter(|sign| "☐☑☒✓✔✗".contains(*sign)).map_or("-".to_owned(), |sign| format!("- {sign}"))
    }
}

#[derive(Default)]
struct Definition {
    levels: [Level; LEVELS],
    counts: [Option<u32>; LEVELS],
    /// The numbering style whose list has the real definition.
    style: Option<String>,
}

/// A use of a definition. It goes on counting where the last left off, unless it restarts a level.
#[derive(Default)]
struct List {
    definition: String,
    restarts: [Option<u32>; LEVELS],
    own_levels: HashMap<usize, Level>,
}

#[derive(Default)]
pub(super) struct Numbering {
    definitions: HashMap<String, Definition>,
    lists: HashMap<String, List>,
    /// The formats that were needed and are not known. Plain numbers stand in for them.
    pub unknown_formats: BTreeSet<String>,
}

impl Numbering {
    pub fn read(parts: &[Part], styles: &Styles) -> Result<Self> {
        let mut all = Self::default();
        let mut definition: Option<(String, Definition)> = None;
        let mut list: Option<(String, List)> = None;
        let mut level = 0;
        for part in parts {
            part.walk(|step| match step {
                Step::Open("abstractNum", it) => definition = Some((it.get("abstractNumId"), Definition::default())),
                Step::Close("abstractNum") => all.definitions.extend(definition.take()),
                Step::Open("num", it) => list = Some((it.get("numId"), List::default())),
                Step::Close("num") => all.lists.extend(list.take()),
                Step::Open("lvl" | "lvlOverride", it) => level = it.get("ilvl").parse().unwrap_or(0).min(LEVELS - 1),
                Step::Open(name, it) => match (name, &mut definition, &mut list) {
                    ("numStyleLink", Some((_, definition)), _) => definition.style = Some(it.get("val")),
                    (_, Some((_, definition)), _) => definition.levels[level].read(name, it),
                    ("abstractNumId", _, Some((_, list))) => list.definition = it.get("val"),
                    ("startOverride", _, Some((_, list))) => list.restarts[level] = it.get("val").parse().ok(),
                    (_, _, Some((_, list))) => list.own_levels.entry(level).or_default().read(name, it),
                    _ => {}
                },
                _ => {}
            })?;
        }

        let real_definition = |list: &List| {
            let style = all.definitions.get(&list.definition)?.style.as_ref()?;
            Some(all.lists.get(styles.list_of(style)?)?.definition.clone())
        };
        let linked: HashMap<String, String> =
            all.lists.iter().filter_map(|(id, list)| Some((id.clone(), real_definition(list)?))).collect();
        for (id, definition) in linked {
            all.lists.entry(id).or_default().definition = definition;
        }
        Ok(all)
    }

    /// Counts an item of `list`, and returns its label, such as `1.2` or `-`. `level` is below [`LEVELS`].
    pub fn next_label(&mut self, list: &str, level: usize) -> Option<String> {
        let List { definition, restarts, own_levels } = self.lists.get_mut(list)?;
        let Definition { levels, counts, .. } = self.definitions.get_mut(definition)?;
        let at = |index: usize| own_levels.get(&index).unwrap_or(&levels[index]);

        let next = counts[level].map_or(at(level).start, |count| count.saturating_add(1));
        counts[level] = Some(restarts[level].take().unwrap_or(next));
        for (inner, count) in counts.iter_mut().enumerate().skip(level + 1) {
            count.take_if(|_| at(inner).restarted_by.is_none_or(|outermost| level < outermost));
        }
        if at(level).format == "bullet" {
            return Some(at(level).bullet());
        }

        let mut label = at(level).template.clone();
        for (index, count) in counts.iter_mut().enumerate().take(level + 1) {
            let count = *count.get_or_insert(at(index).start);
            let placeholder = format!("%{}", index + 1);
            let format = at(index).format.as_str();
            if !label.contains(&placeholder) {
                continue;
            }
            let is_plain = format.is_empty() || (at(level).is_legal && format != "decimalZero");
            let numerals = if is_plain { Some(Numerals::DECIMAL) } else { Numerals::named(format) };
            if numerals.is_none() {
                self.unknown_formats.insert(format.to_owned());
            }
            label = label.replace(&placeholder, &numerals.unwrap_or(Numerals::DECIMAL).spell(count.into()));
        }
        Some(label.trim().to_owned()).filter(|label| !label.is_empty())
    }
}
