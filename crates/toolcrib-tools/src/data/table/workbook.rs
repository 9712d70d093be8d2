//! Reads a sheet of an xlsx workbook. A zip can hide any amount of XML, so this runs only in the worker.

use std::collections::{BTreeMap, HashMap};
use std::fmt::Display;
use std::io::Cursor;

use calamine::{DataRef, ExcelDateTime, Reader, SheetType, SheetVisible, Xlsx};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use toolcrib_core::text::{counted, did_you_mean, human_size, shorten};
use toolcrib_core::worker::{Job, Worker};
use toolcrib_core::{Error, ErrorCode, Result};

use super::layout::Layout;
use super::units::{self, Units};
use super::{Builder, MAX_COLUMNS, Row, Selection, Table, Tally};
use crate::data::compact::{array, quote};

pub(crate) const JOB: Job = Job::new("xlsx", read_in_worker)
    .subject("reading the workbook")
    .advice("It may be damaged or too big; export the sheet as CSV.")
    .crash_code(ErrorCode::BadDocument);

/// A workbook may unpack to this much, and [`UNPACKED_PER_BYTE`] times its size. Real ones reach about 30 times.
const UNPACKED_BYTES: u64 = 32 << 20;
const UNPACKED_PER_BYTE: u64 = 100;
/// The day after 9999-12-31.
const END_OF_DATES: f64 = 2_958_466.0;
const SIXTEEN_DIGITS: f64 = 1e15;

type Workbook<'a> = Xlsx<Cursor<&'a [u8]>>;

#[derive(Serialize, Deserialize)]
struct Request {
    sheet: String,
    selection: Selection,
}

pub(crate) async fn read(worker: &Worker, bytes: Vec<u8>, sheet: String, selection: Selection) -> Result<Table> {
    let size = bytes.len() as u64;
    let job = JOB.seconds(10 + size / 100_000).memory((512 << 20) + size * 100);
    let mut reply = worker.run_text(job, json!(Request { sheet, selection }), bytes).await?;
    let rows = reply.split_off(reply.find('\n').map_or(0, |end| end + 1));
    Ok(Table { rows, ..serde_json::from_str(&reply).map_err(bug)? })
}

/// Answers with a line of JSON, and then the rows.
fn read_in_worker(request: Value, bytes: Vec<u8>) -> Result<Vec<u8>> {
    let Request { sheet, selection } = serde_json::from_value(request).map_err(bug)?;
    let mut workbook = open(&bytes)?;
    let sheets: Vec<_> =
        workbook.sheets_metadata().iter().filter(|one| one.typ == SheetType::WorkSheet).cloned().collect();
    let names: Vec<&str> = sheets.iter().map(|one| one.name.as_str()).collect();
    let hidden = |index: usize| sheets[index].visible != SheetVisible::Visible;
    let index = if sheet.is_empty() {
        let mut shown = (0..names.len()).filter(|index| !hidden(*index));
        shown.find(|index| has_values(&mut workbook, names[*index])).unwrap_or(0)
    } else {
        find_sheet(&names, &sheet)?
    };
    let name = names.get(index).ok_or_else(|| damaged("it has no sheets"))?;
    let others = (0..names.len()).filter(|other| *other != index);
    let others: Vec<String> = others.map(|at| quote(names[at]) + if hidden(at) { " (hidden)" } else { "" }).collect();
    let mut place = format!("sheet {}", quote(name));
    if !others.is_empty() {
        place += &format!(" (others: {})", others.join(", "));
    }
    let layout = Layout::read(&bytes, name);
    let merged = MergedValues::new(layout.as_ref());
    let mut table = read_sheet(&mut workbook, name, selection, merged).map_err(|error| error.context(&place))?;
    table.remarks.insert(0, place);
    table.remarks.extend(match layout {
        Some(layout) => layout.remarks(),
        None => vec!["which cells are merged or hidden could not be read".to_owned()],
    });
    table.remarks.extend(unread_parts(&bytes));
    Ok(format!("{}\n{}", json!(table), table.rows).into_bytes())
}

/// What a person sees in the workbook apart from its cells.
fn unread_parts(bytes: &[u8]) -> Option<String> {
    let mut archive = zip::ZipArchive::new(Cursor::new(bytes)).ok()?;
    let name = |index| Some(String::from_utf8_lossy(archive.by_index_raw(index).ok()?.name_raw()).into_owned());
    let names: Vec<String> = (0..).map_while(name).collect();
    let kinds = [
        ("xl/comments", "comments"),
        ("xl/ctrlProps/", "form controls"),
        ("xl/drawings/drawing", "charts, pictures or text boxes"),
    ];
    let present = kinds.into_iter().filter(|(start, _)| names.iter().any(|name| name.starts_with(start)));
    let present: Vec<&str> = present.map(|(_, kind)| kind).collect();
    (!present.is_empty()).then(|| format!("not read: the workbook's {}", present.join(", ")))
}

fn bug(error: serde_json::Error) -> Error {
    ErrorCode::Internal.with(error.to_string())
}

fn damaged(reason: impl Display) -> Error {
    ErrorCode::BadDocument.with(format!("not a readable xlsx workbook ({reason}); save it again as xlsx or CSV"))
}

fn open(bytes: &[u8]) -> Result<Workbook<'_>> {
    let archive = zip::ZipArchive::new(Cursor::new(bytes)).map_err(damaged)?;
    let most = UNPACKED_BYTES + bytes.len() as u64 * UNPACKED_PER_BYTE;
    // Sizes that are missing or false are left to the worker's caps.
    if archive.decompressed_size().is_some_and(|size| size > most.into()) {
        let (size, most) = (human_size(bytes.len() as u64), human_size(most));
        return Err(ErrorCode::TooLarge
            .with(format!("its {size} unpack to more than {most}, as a zip bomb does; export it as CSV")));
    }
    Xlsx::new(Cursor::new(bytes)).map_err(damaged)
}

/// By name, or else by number from 1.
fn find_sheet(names: &[&str], wanted: &str) -> Result<usize> {
    let numbered = || wanted.parse::<usize>().ok()?.checked_sub(1).filter(|index| *index < names.len());
    names.iter().position(|name| name.to_lowercase() == wanted.to_lowercase()).or_else(numbered).ok_or_else(|| {
        let (hint, listed) = (did_you_mean(wanted, names.iter().copied()), array(names.iter().map(|name| quote(name))));
        ErrorCode::NotFound.with(format!("there is no sheet `{}`.{hint} The sheets: {listed}", shorten(wanted, 80)))
    })
}

/// A sheet that cannot be read counts as having some, so that its fault is reported.
fn has_values(workbook: &mut Workbook, sheet: &str) -> bool {
    let Ok(mut cells) = workbook.worksheet_cells_reader(sheet) else { return true };
    std::iter::from_fn(|| cells.next_cell_with_formula().transpose())
        .any(|cell| !cell.is_ok_and(|cell| cell.value == DataRef::Empty && cell.formula.is_none()))
}

/// The formulas that have no saved value, as programs that do not calculate leave them.
fn unsaved_formulas(workbook: &mut Workbook, sheet: &str) -> Result<HashMap<(u32, u32), String>> {
    let mut cells = workbook.worksheet_cells_reader(sheet).map_err(damaged)?;
    let mut formulas = HashMap::new();
    while let Some(cell) = cells.next_cell_with_formula().map_err(damaged)? {
        if let (DataRef::Empty, Some(formula)) = (cell.value, cell.formula) {
            formulas.insert(cell.pos, format!("={formula}"));
        }
    }
    Ok(formulas)
}

/// Carries the value of a merged cell down through the rows that it covers. A sheet stores it only in the first.
struct MergedValues {
    /// The last row of each block, by the row and the column of its first cell.
    last_rows: HashMap<(u64, usize), u64>,
    /// The value and the last row of the latest block in each column.
    carried: BTreeMap<usize, (String, u64)>,
}

impl MergedValues {
    fn new(layout: Option<&Layout>) -> Self {
        let merges = layout.into_iter().flat_map(|layout| &layout.merges);
        let last_rows = merges.map(|merge| ((merge.first_row, merge.first_column), merge.last_row)).collect();
        Self { last_rows, carried: BTreeMap::new() }
    }

    fn remember(&mut self, row: u64, column: usize, value: &str) {
        if let Some(last_row) = self.last_rows.get(&(row, column)) {
            self.carried.insert(column, (value.to_owned(), *last_row));
        }
    }

    /// Adds the cells that `row` lacks before `column`. With `None`, adds those after its last value.
    fn fill(&self, row: &mut Row, column: Option<usize>) {
        for (covered, (value, last_row)) in self.carried.range(row.len()..column.unwrap_or(usize::MAX)) {
            if row.number <= *last_row {
                row.pad(*covered);
                row.push(value);
            }
        }
        row.pad(column.unwrap_or(0));
    }
}

fn read_sheet(workbook: &mut Workbook, sheet: &str, selection: Selection, mut merged: MergedValues) -> Result<Table> {
    let mut formulas = unsaved_formulas(workbook, sheet)?;
    let mut builder = Builder { selection, ..Builder::default() };
    if !formulas.is_empty() {
        let count = counted(formulas.len(), "formula");
        builder.remarks.push(format!("{count} with no saved value, shown as written"));
    }
    let mut cells = workbook.worksheet_cells_reader(sheet).map_err(damaged)?;
    let formats = cells.styles().iter().map(|style| style.number_format.as_ref().map(|format| &format.format_code));
    let formats: Vec<String> = formats.map(|code| code.cloned().unwrap_or_default()).collect();
    let is_struck = |style: &calamine::Style| style.font.as_ref().is_some_and(|font| font.strikethrough);
    let struck_styles: Vec<bool> = cells.styles().iter().map(is_struck).collect();
    let mut struck = Vec::new();
    let (mut row, mut has_percentages, mut rounded) = (Row::default(), false, Tally::default());
    let (mut last_rounded, mut units) = (0, Units::default());
    let units_by_style: Vec<String> = formats.iter().map(|format| units::of_format(format)).collect();
    while let Some((cell, style)) = cells.next_cell_with_style_id().map_err(damaged)? {
        let format = formats.get(style).map_or("", String::as_str);
        let text = formulas.remove(&cell.get_position()).unwrap_or_else(|| show(cell.get_value(), format));
        if text.is_empty() {
            continue;
        }
        has_percentages |= format.contains('%') && matches!(cell.get_value(), DataRef::Float(_));
        let (number, column) = (u64::from(cell.get_position().0) + 1, cell.get_position().1 as usize);
        if (number, column) < (row.number, row.len()) || column >= MAX_COLUMNS {
            return Err(damaged(format!("a cell of row {number} is out of place")));
        }
        if matches!(cell.get_value(), DataRef::Float(value) if value.abs() >= SIXTEEN_DIGITS) && last_rounded < number {
            rounded.add(number);
            last_rounded = number;
        }
        // A code such as `ID-007` has its text already.
        let unit = units_by_style.get(style).filter(|unit| !text.contains(unit.as_str()));
        if let DataRef::Float(_) | DataRef::Int(_) = cell.get_value() {
            units.add(unit.map_or("", String::as_str), number, column);
        }
        if struck_styles.get(style) == Some(&true) {
            struck.push((column, number));
        }

        if number > row.number {
            merged.fill(&mut row, None);
            builder.push(&row)?;
            row.reset(number);
        }
        merged.fill(&mut row, Some(column));
        merged.remember(number, column, &text);
        row.push(&text);
    }
    merged.fill(&mut row, None);
    builder.push(&row)?;

    if !struck.is_empty() {
        let cells = struck.iter().map(|(column, row)| format!("{}{row}", units::letters(*column)));
        builder.remarks.push(format!("cells that are struck out are included: {}", units::listed(cells, " ")));
    }
    builder.remarks.extend(has_percentages.then(|| "percentages are given as fractions: 15% is 0.15".to_owned()));
    builder.remarks.extend(units.remark());
    builder.remarks.extend(rounded.remark("a number of over 15 digits (a sheet does not keep the rest exactly)"));
    builder.finish()
}

fn show(value: &DataRef, format: &str) -> String {
    match value {
        DataRef::Empty => String::new(),
        DataRef::SharedString(text) => (*text).to_owned(),
        DataRef::String(text) | DataRef::DateTimeIso(text) | DataRef::DurationIso(text) => text.clone(),
        DataRef::Bool(flag) => flag.to_string().to_uppercase(),
        DataRef::Error(error) => error.to_string(),
        DataRef::Int(number) => zero_padded(number.to_string(), format),
        DataRef::Float(number) => zero_padded(decimal(*number), format),
        DataRef::DateTime(time) => iso_8601(time, &format.to_lowercase()),
    }
}

/// A spreadsheet shows 15 digits: beyond them is the noise of binary fractions.
fn decimal(number: f64) -> String {
    let rounded = if number.fract() == 0.0 { number } else { format!("{number:.14e}").parse().unwrap_or(number) };
    if rounded == 0.0 || (1e-20..1e21).contains(&rounded.abs()) { rounded.to_string() } else { format!("{rounded:e}") }
}

/// Under a format such as `00000`, `000-0000` or `"ID-"000` a number is a code, whose zeros matter.
fn zero_padded(digits: String, format: &str) -> String {
    let Some(template) = code_template(format) else { return digits };
    let places = template.iter().filter(|part| part.is_none()).count();
    if places < 2 || digits.len() > places || !digits.bytes().all(|byte| byte.is_ascii_digit()) {
        return digits;
    }
    let mut digits = std::iter::repeat_n('0', places - digits.len()).chain(digits.chars());
    template.into_iter().filter_map(|literal| literal.or_else(|| digits.next())).collect()
}

/// The characters of a format that has only literal text and zeros, with `None` for each zero.
fn code_template(format: &str) -> Option<Vec<Option<char>>> {
    let (mut template, mut rest) = (Vec::new(), format.chars());
    while let Some(next) = rest.next() {
        match next {
            // The other sections are for negative numbers, zero and text.
            ';' => break,
            '0' => template.push(None),
            '-' | ' ' | '(' | ')' => template.push(Some(next)),
            '\\' => template.push(Some(rest.next()?)),
            '"' => template.extend(rest.by_ref().take_while(|c| *c != '"').map(Some)),
            // A locale or a colour.
            '[' if !rest.as_str().starts_with(['<', '>', '=']) => _ = rest.find(|c| *c == ']')?,
            _ => return None,
        }
    }
    Some(template)
}

fn iso_8601(time: &ExcelDateTime, format: &str) -> String {
    let days = time.as_f64();
    if time.is_duration() {
        let seconds = (days.abs() * 86_400.0).round() as u64;
        let sign = if days < 0.0 { "-" } else { "" };
        return format!("{sign}{}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60);
    }
    if !(0.0..END_OF_DATES).contains(&days) {
        return decimal(days);
    }
    let (year, month, day, hour, minute, second, milli) = time.to_ymd_hms_milli();
    let date = format!("{year:04}-{month:02}-{day:02}");
    let fraction = if milli > 0 { format!(".{milli:03}") } else { String::new() };
    let clock = format!("{hour:02}:{minute:02}:{second:02}{fraction}");
    match format.contains(':') {
        _ if days < 1.0 && !format.contains("yy") => clock,
        false if clock == "00:00:00" => date,
        _ => format!("{date}T{clock}"),
    }
}
