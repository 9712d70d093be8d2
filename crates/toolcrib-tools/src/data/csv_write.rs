use std::collections::HashSet;

use serde_json::{Map, Value, json};
use toolcrib_core::files::{Changes, Expect, FileBytes, Operation, Write};
use toolcrib_core::text::{Encoding, counted, shorten};
use toolcrib_core::{ErrorCode, Output, Result, Tool, arguments, blocking};

use super::extension;
use super::table::delimited::Reader;
use super::table::{Dialect, Selection, Table, position};

/// A JSON number past this that is not a 64-bit integer has lost digits on its way here.
const EXACT_FLOATS: f64 = 9_007_199_254_740_992.0;
/// Rows whose keys all differ would make a table that grows with the square of their number.
const MAX_FILLED_CELLS: usize = 1_000_000;

arguments! {
    /// Write a CSV or TSV file, or append to one in its own dialect.
    pub struct CsvWrite for "csv_write" {
        required {
            path: String,
            /// Lists of cells, or objects
            rows: Vec<Vec<String>>,
        }
        optional {
            /// Column names
            headers: Vec<String>,
            append: bool,
        }
    }
}

pub(super) fn tool() -> Tool {
    Tool::typed(run)
        .rewrite(rows_as_lists)
        .paths(|args| vec![args.path.clone()])
        .example(json!({"path": "stock.csv", "headers": ["item", "count"], "rows": [["bolt", "12"]]}))
        .into()
}

async fn run(args: CsvWrite, changes: Changes) -> Result<Output> {
    if matches!(extension(&args.path).as_str(), "xlsx" | "xlsm" | "xls" | "ods") {
        return Err(ErrorCode::BadArguments.with("csv_write writes text, not workbooks; name a .csv or .tsv file"));
    }
    let old = match args.append {
        true => changes.load_if_present(&args.path).await?,
        false => changes.load_to_overwrite(&args.path).await?,
    };
    blocking(move || {
        let write = Write::default().path(&args.path).remember(!args.append);
        old.iter().try_for_each(|old| crate::documents::check_replaceable(&old.path, &old.bytes))?;
        let (content, output) = compose(args, old.as_ref())?;
        let expect = Expect::as_loaded(old.as_ref());
        changes.stage(Operation::Write(write.content(content).expect(expect)));
        Ok(output)
    })
    .await
}

/// The file's new bytes, and the report.
fn compose(args: CsvWrite, old: Option<&FileBytes>) -> Result<(Vec<u8>, Output)> {
    let CsvWrite { path, mut rows, headers, append } = args;
    let report = match append {
        true => format!("Appended {} to {path}.", counted(rows.len(), "row")),
        false => format!("Wrote {} to {path}.", counted(rows.len(), "row")),
    };
    if !headers.is_empty() {
        pad(&mut rows, headers.len())?;
    }
    let (table, dialect, encoding) = match old.map(inspect) {
        Some(Ok((table, dialect, encoding))) if append || table.width > 1 => (Some(table), dialect, encoding),
        Some(Err(error)) if append => return Err(error),
        _ => (None, Dialect::for_name(&path), Encoding::UTF8),
    };
    let (mut content, mut text) = (encoding.bom().to_vec(), String::new());
    match old.zip(table).filter(|(_, table)| append && table.width > 0) {
        Some((old, table)) => {
            rows = arrange(rows, &headers, &table)?;
            content = old.bytes.to_vec();
            if !(content.ends_with(&encoding.encode("\n")?) || content.ends_with(&encoding.encode("\r")?)) {
                text.push_str(dialect.line_ending);
            }
        }
        None if headers.is_empty() => {}
        None => rows.insert(0, headers),
    }
    let mut formulas: Vec<&mut String> = rows.iter_mut().flatten().filter(|cell| is_formula(cell)).collect();
    let note = formulas.first().map(|first| {
        let (count, first) = (counted(formulas.len(), "cell"), shorten(first, 40));
        format!("{count} that a spreadsheet would run as a formula, such as `{first}`, got a leading ' to stay text")
    });
    formulas.iter_mut().for_each(|cell| cell.insert(0, '\''));
    rows.iter().for_each(|row| dialect.write_row(&mut text, row));
    content.extend(encoding.encode(&text)?);
    Ok((content, Output::new(report).notes(note)))
}

/// Reads the whole file, because a row added after an unclosed quote would be lost in it.
fn inspect(file: &FileBytes) -> Result<(Table, Dialect, Encoding)> {
    let selection = Selection { window: Some((0, 0)), ..Selection::default() };
    let mut reader = Reader::new(&file.path, &file.bytes, None, None, selection)?;
    let mut pieces = file.bytes.chunks(1 << 20).peekable();
    while let Some(piece) = pieces.next() {
        reader.feed(piece, pieces.peek().is_none())?;
    }
    let encoding = reader.encoding;
    let (table, dialect) = reader.finish()?;
    Ok((table, dialect, encoding))
}

fn pad(rows: &mut [Vec<String>], width: usize) -> Result<()> {
    for (index, row) in rows.iter_mut().enumerate() {
        if row.len() > width {
            let (cells, columns) = (row.len(), counted(width, "column"));
            return Err(ErrorCode::BadArguments.with(format!("`rows[{index}]` has {cells} cells, for {columns}")));
        }
        row.resize(width, String::new());
    }
    Ok(())
}

/// Puts each cell under the file's column of the same name, or without `headers` under its columns in turn.
fn arrange(mut rows: Vec<Vec<String>>, headers: &[String], table: &Table) -> Result<Vec<Vec<String>>> {
    let mut positions = Vec::new();
    for name in headers {
        let column = position(&table.columns, name).map_err(|error| ErrorCode::BadArguments.with(error.message()))?;
        if positions.contains(&table.positions[column]) {
            return Err(ErrorCode::BadArguments.with(format!("the column `{name}` is given twice")));
        }
        positions.push(table.positions[column]);
    }
    if headers.is_empty() {
        pad(&mut rows, table.positions.len())?;
        positions.clone_from(&table.positions);
    }
    let width = positions.iter().map(|position| position + 1).fold(table.width, usize::max);
    let place = |row: Vec<String>| {
        let mut placed = vec![String::new(); width];
        row.into_iter().zip(&positions).for_each(|(cell, position)| placed[*position] = cell);
        placed
    };
    Ok(rows.into_iter().map(place).collect())
}

/// A sign before nothing but digits and their punctuation is a number, and harmless.
fn is_formula(cell: &str) -> bool {
    let cell = cell.trim_start();
    match cell.strip_prefix(['+', '-']) {
        Some(rest) => !(rest.chars().all(|c| c.is_ascii_digit() || ".,% ".contains(c)) || cell.parse::<f64>().is_ok()),
        None => cell.starts_with(['=', '@']),
    }
}

/// Makes every row a list of strings. The keys of rows that are objects become the `headers`, unless those are given.
fn rows_as_lists(given: &mut Map<String, Value>) -> Result<()> {
    let Some(rows) = given.get("rows").filter(|rows| !rows.is_null()).map(as_list) else { return Ok(()) };
    let rows: Vec<Value> = rows.into_iter().map(|row| parsed(&row).unwrap_or(row)).collect();
    let listed = given.get("headers").filter(|headers| !headers.is_null() && *headers != "").map(as_list);
    let mut headers: Vec<String> = listed.iter().flatten().map(cell).collect::<Result<_>>()?;
    let mut known: HashSet<String> = headers.iter().cloned().collect();
    let fixed = !headers.is_empty();
    for key in rows.iter().filter_map(Value::as_object).flat_map(Map::keys) {
        if known.insert(key.clone()) {
            if fixed {
                let key = shorten(key, 80);
                return Err(ErrorCode::BadArguments.with(format!("a row has the key `{key}`, which `headers` lacks")));
            }
            headers.push(key.clone());
        }
    }
    let lacking = rows.iter().filter_map(Value::as_object).map(|row| headers.len().saturating_sub(row.len()));
    if lacking.sum::<usize>() > MAX_FILLED_CELLS {
        return Err(ErrorCode::TooLarge.with(
            "the rows leave out over 1,000,000 cells, since each key is a column. Give every row the same keys, or \
             append fewer rows at a time",
        ));
    }
    let lists = rows.iter().enumerate().map(|(index, row)| match row {
        Value::Array(cells) => cells.iter().map(cell).collect(),
        Value::Object(_) => headers.iter().map(|name| cell(&row[name])).collect(),
        _ => Err(ErrorCode::BadArguments.with(format!("`rows[{index}]` must be a list of cells or an object"))),
    });
    given.insert("rows".into(), lists.collect::<Result<Vec<Vec<String>>>>()?.into());
    given.insert("headers".into(), headers.into());
    Ok(())
}

/// An array or an object that was sent as JSON text.
fn parsed(value: &Value) -> Option<Value> {
    serde_json::from_str(value.as_str()?).ok().filter(|value: &Value| value.is_array() || value.is_object())
}

fn as_list(value: &Value) -> Vec<Value> {
    match parsed(value).unwrap_or_else(|| value.clone()) {
        Value::Array(items) => items,
        single => vec![single],
    }
}

fn cell(value: &Value) -> Result<String> {
    match value {
        Value::Null => Ok(String::new()),
        Value::String(text) => Ok(text.clone()),
        Value::Number(number) if number.is_f64() && number.as_f64().is_some_and(|float| float.abs() > EXACT_FLOATS) => {
            Err(ErrorCode::BadArguments
                .with(format!("{number} may have lost digits as a JSON number; send it as text")))
        }
        other => Ok(other.to_string()),
    }
}
