//! Tables, from delimited text or a workbook: rows go in one at a time, and only the wanted ones are kept.

pub(super) mod delimited;
mod dialect;
mod header;
mod layout;
mod numbers;
pub(super) mod pitfalls;
mod records;
mod units;
pub(super) mod workbook;

use std::collections::HashSet;

use serde::{Deserialize, Serialize};
use toolcrib_core::text::{counted, did_you_mean, human_size, shorten};
use toolcrib_core::{ErrorCode, Result};

use super::compact::{array, push_quoted, quote};
pub(super) use dialect::Dialect;
use numbers::Kind;

/// A spreadsheet has at most 16,384.
const MAX_COLUMNS: usize = 20_000;
/// How many rows are looked at to find the header.
const SAMPLE_ROWS: usize = 50;
/// A window stops early once it is this big.
const MAX_WINDOW_BYTES: usize = 8 << 20;
/// The most JSON that all the rows together may become.
const MAX_TABLE_BYTES: usize = 1 << 30;

#[derive(Clone, Default)]
pub(super) struct Row {
    /// The line on which it starts, or its number in the sheet.
    number: u64,
    text: String,
    ends: Vec<usize>,
    quoted_cells: usize,
}

impl Row {
    fn reset(&mut self, number: u64) {
        (self.number, self.quoted_cells) = (number, 0);
        self.text.clear();
        self.ends.clear();
    }

    fn push(&mut self, cell: &str) {
        self.text.push_str(cell);
        self.ends.push(self.text.len());
    }

    /// Adds empty cells until there are `length`.
    fn pad(&mut self, length: usize) {
        self.ends.resize(length.max(self.len()), self.text.len());
    }

    fn len(&self) -> usize {
        self.ends.len()
    }

    fn cell(&self, index: usize) -> &str {
        let start = index.checked_sub(1).and_then(|previous| self.ends.get(previous)).copied().unwrap_or(0);
        self.ends.get(index).map_or("", |end| &self.text[start..*end])
    }

    fn cells(&self) -> impl Iterator<Item = &str> {
        (0..self.len()).map(|index| self.cell(index))
    }

    fn filled(&self) -> impl Iterator<Item = &str> {
        self.cells().map(str::trim).filter(|cell| !cell.is_empty())
    }

    /// `""` alone on a line is how a table of one column spells an empty value.
    fn is_blank(&self) -> bool {
        self.text.trim_start().is_empty() && (self.len(), self.quoted_cells) != (1, 1)
    }
}

/// Which part of a table is wanted.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Selection {
    pub columns: Vec<String>,
    pub header_row: Option<u64>,
    /// The offset and the limit. Without them every row is kept for a query, with its numbers as numbers.
    pub window: Option<(usize, usize)>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Table {
    /// The columns that are shown.
    pub columns: Vec<String>,
    /// Where each of them is in a row of the file.
    pub positions: Vec<usize>,
    /// What each of them holds.
    kinds: Vec<Kind>,
    /// The number of cells in the header.
    pub width: usize,
    pub total_rows: usize,
    /// The wanted rows, one JSON object a line.
    #[serde(skip)]
    pub rows: String,
    /// What was chosen, and what is odd.
    pub remarks: Vec<String>,
}

/// How many rows have some oddity, and the first of them.
#[derive(Default)]
struct Tally {
    count: usize,
    first: u64,
}

impl Tally {
    fn add(&mut self, number: u64) {
        self.first = if self.count == 0 { number } else { self.first };
        self.count += 1;
    }

    fn remark(&self, oddity: &str) -> Option<String> {
        (self.count > 0)
            .then(|| format!("{} with {oddity}, the first on line {}", counted(self.count, "row"), self.first))
    }
}

#[derive(Default)]
struct Builder {
    selection: Selection,
    /// The first rows, until the header is known.
    sample: Vec<Row>,
    header: Option<Row>,
    names: Vec<String>,
    /// The positions of `selection.columns`.
    picked: Vec<usize>,
    /// Which columns have a name or a value.
    used: Vec<bool>,
    kept: Vec<Row>,
    kept_bytes: usize,
    total_rows: usize,
    blank_rows: usize,
    /// Blank rows since the last row with data. Those at the end are not worth a remark.
    pending_blank_rows: usize,
    short: Tally,
    long: Tally,
    headers: Tally,
    /// Rows of tab-separated text in which stray quotes may have joined several.
    joined: Tally,
    last_is_total: bool,
    /// A short row is an oddity in text, but in a sheet every row ends at its last value.
    rows_are_padded: bool,
    remarks: Vec<String>,
}

impl Builder {
    fn push(&mut self, row: &Row) -> Result<()> {
        if row.is_blank() {
            let awaited = self.header.is_some() || !self.sample.is_empty();
            let width = self.header.as_ref().or(self.sample.last()).map_or(0, Row::len);
            if awaited && (row.len() > 1 || width == 1) {
                match self.header {
                    Some(_) => self.pending_blank_rows += 1,
                    None => return self.add_to_sample(row),
                }
            }
            Ok(())
        } else if self.header.is_some() {
            self.add(row)
        } else if self.selection.header_row.is_some_and(|header_row| row.number < header_row) {
            Ok(())
        } else {
            self.add_to_sample(row)
        }
    }

    fn add_to_sample(&mut self, row: &Row) -> Result<()> {
        self.sample.push(row.clone());
        let full = self.sample.len() >= SAMPLE_ROWS
            || self.sample.iter().map(|row| row.text.len()).sum::<usize>() > MAX_WINDOW_BYTES;
        if full { self.settle_header() } else { Ok(()) }
    }

    fn settle_header(&mut self) -> Result<()> {
        let sample = std::mem::take(&mut self.sample);
        let (header, rows) = match (self.selection.header_row, sample.first()) {
            (Some(0), _) | (None, None) => {
                let width = sample.iter().map(Row::len).max().unwrap_or(0);
                (Row { ends: vec![0; width], ..Row::default() }, &sample[..])
            }
            (Some(number), Some(first)) if first.number == number => (first.clone(), &sample[1..]),
            (Some(number), _) => {
                let message = format!("`header_row` is {number}, but that line is empty or starts no row");
                return Err(ErrorCode::BadArguments.with(message));
            }
            (None, Some(_)) => {
                let index = header::find(&sample, &mut self.remarks);
                (sample[index].clone(), &sample[index + 1..])
            }
        };
        self.names = header::names(&header, &mut self.remarks);
        self.remarks.extend(header::second_header(rows).filter(|_| header.number > 0));
        self.used = header.cells().map(|name| !name.trim().is_empty()).collect();
        self.header = Some(header);
        for name in &self.selection.columns {
            self.picked.extend(positions(&self.names, name)?);
        }
        let mut seen = HashSet::new();
        self.picked.retain(|position| seen.insert(*position));
        rows.iter().try_for_each(|row| self.push(row))
    }

    fn add(&mut self, row: &Row) -> Result<()> {
        self.blank_rows += std::mem::take(&mut self.pending_blank_rows);
        if self.used.len() < row.len() {
            self.used.resize(row.len(), false);
        }
        for (index, used) in self.used[..row.len()].iter_mut().enumerate().filter(|(_, used)| !**used) {
            *used = !row.cell(index).trim().is_empty();
        }
        let width = self.names.len();
        if (width..row.len()).any(|index| !row.cell(index).trim().is_empty()) {
            self.long.add(row.number);
        } else if self.rows_are_padded && row.len() < width && self.used[row.len()..width].contains(&true) {
            self.short.add(row.number);
        }
        if self.header.as_ref().is_some_and(|header| header.text == row.text && header.ends == row.ends) {
            self.headers.add(row.number);
        }
        let label = row.filled().next().unwrap_or_default().trim_end_matches(':');
        self.last_is_total =
            ["total", "totals", "grand total", "sum"].iter().any(|sum| label.eq_ignore_ascii_case(sum));

        let wanted = self.selection.window.is_none_or(|(offset, limit)| {
            self.total_rows >= offset && self.kept.len() < limit && self.kept_bytes < MAX_WINDOW_BYTES
        });
        self.total_rows += 1;
        if wanted {
            let mut kept = if self.picked.is_empty() { row.clone() } else { Row::default() };
            self.picked.iter().for_each(|position| kept.push(row.cell(*position)));
            let cells = if self.picked.is_empty() { self.used.len() } else { kept.len() };
            self.kept_bytes += kept.text.len() + size_of::<Row>() + cells * size_of::<usize>();
            self.kept.push(kept);
        }
        check_size(self.kept_bytes)
    }

    fn finish(mut self) -> Result<Table> {
        if self.header.is_none() {
            self.settle_header()?;
        }
        let width = self.names.len();
        header::name_extra_columns(&mut self.names, self.used.len());
        let positions: Vec<usize> = match self.picked.is_empty() {
            true => (0..self.used.len()).filter(|position| self.used[*position]).collect(),
            false => self.picked.clone(),
        };
        let columns: Vec<String> = positions.iter().map(|position| self.names[*position].clone()).collect();
        let keys: Vec<String> = columns.iter().map(|name| quote(name) + ":").collect();

        // A kept row has only the picked cells, if any were picked.
        let cells = if self.picked.is_empty() { positions.clone() } else { (0..positions.len()).collect() };
        let kind = |cell: &usize| match self.selection.window {
            Some(_) => Kind::Text,
            None => Kind::of(self.kept.iter().map(|row| row.cell(*cell))),
        };
        let kinds: Vec<Kind> = cells.iter().map(kind).collect();

        let mut rows = String::new();
        for row in std::mem::take(&mut self.kept) {
            rows.push('{');
            for (index, cell) in cells.iter().map(|cell| row.cell(*cell)).enumerate() {
                rows.extend([if index > 0 { "," } else { "" }, &keys[index]]);
                match kinds[index] {
                    Kind::Numbers { notation, .. } => rows.push_str(notation.read(cell).as_deref().unwrap_or("null")),
                    _ => push_quoted(&mut rows, cell),
                }
            }
            rows.push_str("}\n");
            check_size(rows.len())?;
        }

        let mut remarks = self.remarks;
        remarks.extend(self.long.remark("more cells than the header (kept as column_N)"));
        remarks.extend(self.short.remark("fewer cells than the header (the rest are given as \"\")"));
        remarks.extend(self.headers.remark("the header's names again (kept as data)"));
        remarks.extend(
            self.joined.remark("a quoted value that holds tabs and line breaks (stray quotes may have joined rows)"),
        );
        remarks.extend((self.blank_rows > 0).then(|| format!("{} skipped", counted(self.blank_rows, "empty row"))));
        remarks.extend(self.last_is_total.then(|| "the last row looks like a total, not data".to_owned()));
        Ok(Table { columns, positions, kinds, width, total_rows: self.total_rows, rows, remarks })
    }
}

fn check_size(bytes: usize) -> Result<()> {
    if bytes <= MAX_TABLE_BYTES {
        return Ok(());
    }
    let most = human_size(MAX_TABLE_BYTES as u64);
    Err(ErrorCode::TooLarge.with(format!("the rows come to more than {most}; name fewer `columns`")))
}

/// Where `name` is among `names`: exactly, or else as the only one that differs just in letter case.
pub(super) fn position(names: &[String], name: &str) -> Result<usize> {
    let folded = name.trim().to_lowercase();
    let alike: Vec<usize> = (0..names.len()).filter(|index| names[*index].to_lowercase() == folded).collect();
    let found = names.iter().position(|other| other == name).or(alike.first().copied().filter(|_| alike.len() == 1));
    found.ok_or_else(|| ErrorCode::NotFound.with(no_such_column(names, name)))
}

/// As [`position`], for a name that may also be several with commas between them.
fn positions(names: &[String], name: &str) -> Result<Vec<usize>> {
    match position(names, name) {
        Err(_) if name.contains(',') => name.split(',').map(|name| position(names, name)).collect(),
        found => Ok(vec![found?]),
    }
}

fn no_such_column(names: &[String], name: &str) -> String {
    let hint = did_you_mean(name, names.iter().map(String::as_str));
    let listed = array(names.iter().map(|name| quote(name)));
    format!("there is no column `{}`.{hint} The columns: {}", shorten(name, 80), shorten(&listed, 2000))
}
