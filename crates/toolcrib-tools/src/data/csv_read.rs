use std::sync::Arc;

use crate::results;
use serde_json::json;
use toolcrib_core::files::{FileBytes, Files, ReadBytes};
use toolcrib_core::text::{counted, human_size};
use toolcrib_core::worker::Worker;
use toolcrib_core::{Config, ErrorCode, Output, Result, Tool, arguments, blocking};

use super::compact::{array, quote};
use super::formats::Document;
use super::query::{self, Source};
use super::table::delimited::Reader;
use super::table::{Dialect, Selection, Table, pitfalls, workbook};

const DEFAULT_LIMIT: usize = 100;
const PIECE_BYTES: u64 = 1 << 20;

arguments! {
    /// Read CSV, TSV or xlsx as JSON rows. Values are text, but `query` sees numeric columns as numbers.
    pub struct CsvRead for "csv_read" {
        required {
            path: String,
        }
        optional {
            /// Only these
            columns: Vec<String>,
            /// Rows to skip
            offset: usize,
            /// Default 100
            limit: Option<usize>,
            /// Default: detected
            delimiter: String,
            /// The header's line; 0 for none
            header_row: Option<u64>,
            /// xlsx sheet name
            sheet: String,
            /// Default: detected
            encoding: Option<String>,
            /// jq filter over the array of all rows, e.g. map(.price)|add
            query: String,
        }
    }
}

pub(super) fn tool() -> Tool {
    Tool::typed(run)
        .returns::<results::Values>()
        .paths(|args| vec![args.path.clone()])
        .example(json!({"path": "orders.csv", "query": "map(select(.status == \"open\")) | length"}))
        .guidance("To count, sum or filter a table, give csv_read a query instead of paging through it.")
        .into()
}

async fn run(args: CsvRead, (files, worker, config): (Files, Worker, Arc<Config>)) -> Result<Output> {
    let window = args.query.is_empty().then(|| (args.offset, args.limit.unwrap_or(DEFAULT_LIMIT)));
    let selection = Selection { columns: args.columns.clone(), header_row: args.header_row, window };
    let mut head = files.read_bytes(ReadBytes::default().path(&args.path).length(PIECE_BYTES).remember(true)).await?;
    let (path, notes) = (head.path.clone(), std::mem::take(&mut head.notes));
    if window.is_none() && head.size > config.max_file_bytes.bytes() {
        let (size, most) = (human_size(head.size), human_size(config.max_file_bytes.bytes()));
        return Err(ErrorCode::TooLarge.with(format!(
            "{path} is {size}, and `query` takes at most max_file_bytes ({most}). Without it any size can be paged"
        )));
    }
    let mut table = if head.bytes.starts_with(b"PK\x03\x04") {
        let bytes = files.read(&path).await?.bytes.0;
        workbook::read(&worker, bytes, args.sheet, selection).await.map_err(|error| error.context(&path))?
    } else if head.bytes.starts_with(b"\xD0\xCF\x11\xE0") {
        let message = format!("{path} is an old .xls workbook, or has a password; save it as plain xlsx or CSV");
        return Err(ErrorCode::BadDocument.with(message));
    } else {
        let mut table = stream(&files, head, &args, selection).await?;
        table.remarks.extend((!args.sheet.is_empty()).then(|| "it is text, so `sheet` was ignored".to_owned()));
        table
    };
    table.remarks.extend(notes.iter().map(ToString::to_string));
    if window.is_some() {
        return Ok(page(table, args.offset));
    }
    let filter = args.query.clone();
    let document = blocking(move || {
        table.remarks.extend(pitfalls::remarks(&filter, &table));
        Ok(Document { json: array(table.rows.lines()), notes: table.remarks })
    })
    .await?;
    let mut answer = query::answer(document, Source::Table, args.query, &worker).await?;
    if args.offset > 0 || args.limit.is_some() {
        answer.page(args.offset, args.limit.unwrap_or(usize::MAX));
    }
    answer.into_output(config.max_output_tokens).await
}

async fn stream(files: &Files, mut piece: FileBytes, args: &CsvRead, selection: Selection) -> Result<Table> {
    let delimiter = (!args.delimiter.is_empty()).then(|| Dialect::parse_delimiter(&args.delimiter)).transpose()?;
    let mut reader = Reader::new(&piece.path, &piece.bytes, args.encoding.as_deref(), delimiter, selection)?;
    let (path, version) = (piece.path.clone(), piece.version.clone());
    let mut offset = 0;
    loop {
        offset += piece.bytes.len() as u64;
        let is_last = offset >= piece.size || piece.bytes.is_empty();
        reader = blocking(move || reader.feed(&piece.bytes, is_last).map(|()| reader)).await?;
        if is_last {
            return blocking(move || Ok(reader.finish()?.0)).await;
        }
        piece = files.read_range(&path, offset, PIECE_BYTES).await?;
        if piece.version != version {
            return Err(ErrorCode::Conflict.with(format!("{path} changed while it was being read; try again")));
        }
    }
}

fn page(table: Table, offset: usize) -> Output {
    let columns = array(table.columns.iter().map(|name| quote(name)));
    let mut facts = vec![format!("{}, columns {columns}", counted(table.total_rows, "row"))];
    facts.extend(table.remarks);
    let end = offset.saturating_add(table.rows.lines().count());
    let more = end < table.total_rows;
    if more && end > offset {
        facts.push(format!("truncated to rows {}-{end}, next: offset {end}", offset + 1));
    } else if offset > 0 && end > offset {
        facts.push(format!("showing rows {}-{end}", offset + 1));
    } else if offset > 0 && !more {
        facts.push(format!("offset {offset} is past the end"));
    }
    let output = Output::new(format!("{}\n{}", facts.join("; "), table.rows).trim_end());
    let output = output.with_data(move || results::Values::new(&table.rows));
    if more { output.mark_truncated() } else { output }
}
