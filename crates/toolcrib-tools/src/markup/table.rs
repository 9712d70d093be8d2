//! Puts a table's cells into their columns, so that empty and merged ones keep their meaning.
//!
//! A pipe table cannot merge cells. A merged cell's text is therefore repeated in each place that it covers, where an
//! empty place would say "no value". A repeated number is marked, so that it is not added up twice.

const MAX_COLUMN_SPAN: usize = 64;
/// Of a longer text, only the start is repeated.
const MAX_REPEATED_CHARS: usize = 40;

/// Whether the first row names the columns.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Header {
    FirstRow,
    Absent,
    /// The format does not say, so no rule is drawn under the first row.
    Unknown,
}

/// How many places a cell covers.
#[derive(Clone, Copy)]
pub(crate) struct Extent {
    pub columns: usize,
    pub rows: usize,
}

/// The latest cell in a column.
#[derive(Clone, Default)]
struct Above {
    repeated: String,
    /// The first row that it does not cover.
    end_row: usize,
}

pub(crate) struct Table {
    pub(super) rows: Vec<Vec<String>>,
    row: Vec<String>,
    /// How many cells have been added to `row`.
    cells: usize,
    above: Vec<Above>,
    /// The bytes that may still be added. Spans let a small file describe a huge table.
    room: usize,
}

impl Table {
    pub fn new(room: usize) -> Self {
        Self { rows: Vec::new(), row: Vec::new(), cells: 0, above: Vec::new(), room }
    }

    pub fn is_full(&self) -> bool {
        self.room == 0
    }

    /// Adds a cell in the next place of the row that no cell from above covers.
    pub fn add(&mut self, text: String, extent: Extent) {
        while self.is_covered(self.row.len()) {
            self.repeat_above();
        }

        let column = self.row.len();
        let end = column + extent.columns.clamp(1, MAX_COLUMN_SPAN);
        let above = Above { repeated: repeated(&text), end_row: self.rows.len().saturating_add(extent.rows) };
        self.above.resize(self.above.len().max(end), Above::default());
        self.above[column..end].fill(above);

        self.cells += 1;
        self.place(text);
        for _ in column + 1..end {
            self.repeat_above();
        }
    }

    /// Adds a cell that is the lower part of the one above it.
    pub fn merge_with_above(&mut self, columns: usize) {
        self.cells += 1;
        for _ in 0..columns.clamp(1, MAX_COLUMN_SPAN) {
            self.repeat_above();
        }
    }

    pub fn end_row(&mut self) {
        if self.cells == 0 {
            // It has no height, but counts towards the spans that cross it.
            return self.rows.push(Vec::new());
        }
        let covered = (self.row.len()..self.above.len()).rfind(|column| self.is_covered(*column));
        for column in self.row.len()..covered.map_or(0, |last| last + 1) {
            if self.is_covered(column) { self.repeat_above() } else { self.place(String::new()) }
        }

        // One cell across the whole table is a title, and no value of each column.
        if self.cells == 1 && self.row.iter().skip(1).all(|text| *text == repeated(&self.row[0])) && covered.is_none() {
            self.row[1..].fill(String::new());
        }
        self.cells = 0;
        self.above.truncate(self.row.len());
        self.rows.push(std::mem::take(&mut self.row));
    }

    fn is_covered(&self, column: usize) -> bool {
        self.above.get(column).is_some_and(|above| above.end_row > self.rows.len())
    }

    fn repeat_above(&mut self) {
        self.place(self.above.get(self.row.len()).map(|above| above.repeated.clone()).unwrap_or_default());
    }

    fn place(&mut self, text: String) {
        self.room = self.room.saturating_sub(text.len() + " | ".len());
        self.row.push(text);
    }
}

/// What stands in the other places of a merged cell.
fn repeated(text: &str) -> String {
    match text.char_indices().nth(MAX_REPEATED_CHARS) {
        Some((end, _)) => format!("{}… (merged)", &text[..end]),
        None if text.contains(char::is_numeric) && !text.starts_with(char::is_alphabetic) => format!("{text} (merged)"),
        None => text.to_owned(),
    }
}
