//! What a sheet shows apart from its values: merged cells, hidden rows and columns, and links.
//!
//! The workbook library does not tell what is hidden, so the sheet's XML is scanned here, once for all three.

use std::io::{BufReader, Cursor};

use quick_xml::events::{BytesStart, Event};
use quick_xml::{Reader, XmlVersion};
use zip::ZipArchive;

use super::units::{letters, listed};

/// A block of merged cells. Rows count from 1, and columns from 0.
pub(super) struct Merge {
    pub first_row: u64,
    pub last_row: u64,
    pub first_column: usize,
    /// Such as `A2:A3`.
    name: String,
}

#[derive(Default)]
pub(super) struct Layout {
    pub merges: Vec<Merge>,
    /// The first and the last of each stretch.
    hidden_rows: Vec<(u64, u64)>,
    hidden_columns: Vec<String>,
    linked_cells: Vec<String>,
}

type Archive<'a> = ZipArchive<Cursor<&'a [u8]>>;

impl Layout {
    /// `None` if the sheet's XML cannot be found or read.
    pub fn read(workbook: &[u8], sheet: &str) -> Option<Self> {
        let mut archive = ZipArchive::new(Cursor::new(workbook)).ok()?;
        let id = look_up(&mut archive, "xl/workbook.xml", ("name", sheet), "id")?;
        let target = look_up(&mut archive, "xl/_rels/workbook.xml.rels", ("Id", &id), "Target")?;
        let part = target.strip_prefix('/').map_or_else(|| format!("xl/{target}"), str::to_owned);

        let mut layout = Self::default();
        let mut row = 0;
        scan(&mut archive, &part, |name, element| {
            let number = |name| attribute(element, name)?.parse::<u32>().ok();
            let is_hidden = || attribute(element, "hidden").is_some_and(|flag| flag == "1" || flag == "true");
            match name {
                "row" => {
                    row = number("r").map_or(row + 1, u64::from);
                    if is_hidden() {
                        layout.hide_row(row);
                    }
                }
                "col" if is_hidden() => {
                    let [first, last] = ["min", "max"].map(|end| letters(number(end).unwrap_or(1).max(1) as usize - 1));
                    layout.hidden_columns.push(if first == last { first } else { format!("{first}-{last}") });
                }
                "mergeCell" => layout.merges.extend(attribute(element, "ref").and_then(Merge::named)),
                "hyperlink" => layout.linked_cells.extend(attribute(element, "ref")),
                _ => {}
            }
        })?;
        Some(layout)
    }

    fn hide_row(&mut self, row: u64) {
        match self.hidden_rows.last_mut() {
            Some((_, last)) if *last + 1 == row => *last = row,
            _ => self.hidden_rows.push((row, row)),
        }
    }

    pub fn remarks(&self) -> Vec<String> {
        let merges = |is_tall: bool| {
            let merges = self.merges.iter().filter(move |merge| (merge.last_row > merge.first_row) == is_tall);
            listed(merges.map(|merge| merge.name.clone()), " ")
        };
        let stretch =
            |(first, last): &(u64, u64)| if first == last { first.to_string() } else { format!("{first}-{last}") };
        let facts = [
            ("merged, so the value is repeated in each row", merges(true)),
            ("merged, with the value in the first column", merges(false)),
            ("rows that the sheet hides are included", listed(self.hidden_rows.iter().map(stretch), " ")),
            ("columns that the sheet hides are included", listed(self.hidden_columns.iter().cloned(), " ")),
            ("links, whose addresses are not read", listed(self.linked_cells.iter().cloned(), " ")),
        ];
        facts
            .into_iter()
            .filter(|(_, places)| !places.is_empty())
            .map(|(fact, places)| format!("{fact}: {places}"))
            .collect()
    }
}

impl Merge {
    fn named(name: String) -> Option<Self> {
        let (first, last) = name.split_once(':')?;
        let row = |cell: &str| cell.trim_start_matches(|c: char| c.is_ascii_uppercase()).parse().ok();
        let letters = first.bytes().take_while(u8::is_ascii_uppercase).take(3);
        let column = letters.fold(0, |column, letter| column * 26 + usize::from(letter - b'A') + 1);
        Some(Self { first_row: row(first)?, last_row: row(last)?, first_column: column.checked_sub(1)?, name })
    }
}

/// The attribute `wanted` of the first element in `part` whose attribute `key.0` is `key.1`.
fn look_up(archive: &mut Archive, part: &str, key: (&str, &str), wanted: &str) -> Option<String> {
    let mut found = None;
    scan(archive, part, |_, element| {
        if found.is_none() && attribute(element, key.0).is_some_and(|value| value == key.1) {
            found = attribute(element, wanted);
        }
    })?;
    found
}

/// Shows `visit` each element of a part, with its name less the prefix.
fn scan(archive: &mut Archive, part: &str, mut visit: impl FnMut(&str, &BytesStart)) -> Option<()> {
    let mut reader = Reader::from_reader(BufReader::new(archive.by_name(part).ok()?));
    let mut buffer = Vec::new();
    loop {
        match reader.read_event_into(&mut buffer).ok()? {
            Event::Start(element) | Event::Empty(element) => visit(local(element.name().0), &element),
            Event::Eof => return Some(()),
            _ => {}
        }
        buffer.clear();
    }
}

fn attribute(element: &BytesStart, name: &str) -> Option<String> {
    let found = element.attributes().flatten().find(|attribute| local(attribute.key.0) == name)?;
    Some(found.normalized_value(XmlVersion::Implicit1_0).ok()?.into_owned())
}

fn local(name: &str) -> &str {
    name.rsplit(':').next().unwrap_or(name)
}
