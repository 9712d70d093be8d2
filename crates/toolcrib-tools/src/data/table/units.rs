//! The currencies and units that a sheet's number formats show beside its numbers.

use std::collections::BTreeMap;

use toolcrib_core::text::shorten;

const MAX_LISTED: usize = 10;

/// For each column and unit, the first rows that have it. Plain numbers have the empty unit.
#[derive(Default)]
pub(super) struct Units(BTreeMap<usize, BTreeMap<String, Vec<u64>>>);

impl Units {
    pub fn add(&mut self, unit: &str, row: u64, column: usize) {
        let units = self.0.entry(column).or_default();
        match units.get_mut(unit) {
            Some(rows) => rows.extend((rows.len() <= MAX_LISTED).then_some(row)),
            None => _ = units.insert(unit.to_owned(), vec![row]),
        }
    }

    /// Such as `numbers are shown with $ in column B`.
    pub fn remark(self) -> Option<String> {
        let mut alone: BTreeMap<&str, Vec<String>> = BTreeMap::new();
        let mut mixed = Vec::new();
        for (column, units) in &self.0 {
            for (unit, rows) in units.iter().filter(|(unit, _)| !unit.is_empty()) {
                match units.len() {
                    1 => alone.entry(unit).or_default().push(letters(*column)),
                    _ => mixed.push(format!(
                        "{unit} in {}",
                        listed(rows.iter().map(|row| format!("{}{row}", letters(*column))), " ")
                    )),
                }
            }
        }
        let has_any = !alone.is_empty() || !mixed.is_empty();
        let alone =
            alone.into_iter().map(|(unit, columns)| format!("{unit} in column {}", listed(columns.into_iter(), " ")));
        has_any.then(|| format!("numbers are shown with {}", listed(alone.chain(mixed), ", ")))
    }
}

pub(super) fn listed(mut items: impl Iterator<Item = String>, separator: &str) -> String {
    let mut first: Vec<String> = items.by_ref().take(MAX_LISTED).collect();
    first.extend(items.next().map(|_| "and more".to_owned()));
    first.join(separator)
}

pub(super) fn letters(column: usize) -> String {
    let before = (column / 26).checked_sub(1).map(letters).unwrap_or_default();
    format!("{before}{}", char::from(b'A' + (column % 26) as u8))
}

/// The text that a format puts beside a positive number, such as `€` in `[$€-407]0.00` or `kg` in `0" kg"`.
pub(super) fn of_format(format: &str) -> String {
    let (mut unit, mut rest) = (String::new(), format.chars());
    // Commas after the last digit divide what is shown by a thousand each.
    let mut is_scaled = false;
    while let Some(next) = rest.next() {
        match next {
            ';' => break,
            '"' => unit.extend(rest.by_ref().take_while(|c| *c != '"')),
            '\\' => unit.extend(rest.next()),
            // Padding as wide as the next character, or made of it.
            '_' | '*' => _ = rest.next(),
            '[' => {
                let inside: String = rest.by_ref().take_while(|c| *c != ']').collect();
                unit += inside.strip_prefix('$').and_then(|currency| currency.split('-').next()).unwrap_or_default();
            }
            ',' => is_scaled = true,
            '0' | '#' | '?' => is_scaled = false,
            _ if next == '$' || !next.is_ascii() => unit.push(next),
            _ => {}
        }
    }
    let unit = shorten(unit.trim_matches(|c: char| c.is_whitespace() || "()-+.,".contains(c)), 20);
    if is_scaled && !unit.is_empty() { format!("{unit} (scaled down there, in full here)") } else { unit.into_owned() }
}
