//! Gets the lines that a read asks for: of a text file, of a document's text, or of a notebook's cells.

use toolcrib_core::files::{Files, Line, Lines, ReadBytes, ReadLines};
use toolcrib_core::report::Note;
use toolcrib_core::text::notebook::{Notebook, Outputs, is_notebook};
use toolcrib_core::text::{counted, decode};
use toolcrib_core::worker::Worker;
use toolcrib_core::{Error, ErrorCode, Result, blocking};

use crate::documents;

/// The most ranges of one file in one read.
const MAX_RANGES: usize = 20;

/// The first line, and the last unless that is the file's.
type Range = (u64, Option<u64>);

pub(super) struct Window {
    pub lines: Lines,
    /// The last line that was asked for.
    pub end_line: Option<u64>,
    /// A notebook with its outputs whole, if the lines have them shortened.
    pub unshortened: Option<String>,
}

/// `a.py:10-40,60` as the path and its ranges. `10-` runs to the end.
pub(super) fn split_ranges(given: &str) -> Option<(&str, Vec<Range>)> {
    let (path, ranges) = given.rsplit_once(':')?;
    let range = |text: &str| {
        let (first, last) = text.trim().split_once('-').unwrap_or((text.trim(), text.trim()));
        Some((first.parse().ok()?, if last.is_empty() { None } else { Some(last.parse().ok()?) }))
    };
    Some((path, ranges.split(',').map(range).collect::<Option<_>>()?))
}

/// The window of `request`; or, where no file has a name such as `a.py:10-40`, a window for each range in it.
pub(super) async fn read(files: &Files, worker: &Worker, request: ReadLines, raw: bool) -> Result<Vec<Window>> {
    let is_whole = request.start_line <= 1 && request.end_line.is_none() && request.tail.is_none();
    let missing = match read_one(files, worker, &request, raw).await {
        Err(error) if error.code() == ErrorCode::NotFound && is_whole => error,
        window => return Ok(vec![window?]),
    };
    let (path, ranges) = split_ranges(&request.path).ok_or(missing)?;
    if ranges.len() > MAX_RANGES {
        return Err(ErrorCode::BadArguments.with(format!("at most {MAX_RANGES} ranges of a file are read at once")));
    }
    let mut windows = Vec::new();
    for (first, last) in ranges {
        if last.is_some_and(|last| last < first.max(1)) {
            return Err(ErrorCode::BadArguments.with("a range is its first line and its last, as in `a.py:10-40`"));
        }
        let request = request.clone().path(path).start_line(first.max(1)).end_line(last);
        windows.push(read_one(files, worker, &request, raw).await?);
    }
    Ok(windows)
}

async fn read_one(files: &Files, worker: &Worker, request: &ReadLines, raw: bool) -> Result<Window> {
    let wants_cells = is_notebook(&request.path) && !raw;
    let cells = if wants_cells { read_cells(files, request).await? } else { None };
    let as_json =
        (wants_cells && cells.is_none()).then(|| "no cells could be read from it, so this is its text".to_owned());
    let (mut lines, unshortened) = match cells {
        Some(cells) => cells,
        None => match files.read_lines(request.clone()).await {
            Err(error) if error.code() == ErrorCode::BinaryFile => {
                (read_document(files, worker, request, error).await?, None)
            }
            lines => (lines?, None),
        },
    };
    lines.notes.extend(as_json.map(Note::Text));
    match lines.total_lines {
        Some(total @ 1..) if lines.lines.is_empty() => Err(ErrorCode::BadArguments.with(format!(
            "`start_line` is {}, but {} has only {}",
            request.start_line,
            lines.path,
            counted(total as usize, "line")
        ))),
        _ => Ok(Window { lines, end_line: request.end_line, unshortened }),
    }
}

/// `None` for a file that is too large to parse, or is no notebook after all.
async fn read_cells(files: &Files, request: &ReadLines) -> Result<Option<(Lines, Option<String>)>> {
    let (file, request) = match files.read_to_show(&request.path).await {
        Err(error) if error.code() == ErrorCode::TooLarge => return Ok(None),
        file => (file?, request.clone()),
    };
    blocking(move || {
        let json = decode(&file.path, &file.bytes, request.encoding.as_deref()).ok();
        let Some(notebook) = json.and_then(|json| Notebook::parse(&json.text)) else { return Ok(None) };
        let (short, whole) = (notebook.text(Outputs::Short), notebook.text(Outputs::Whole));
        let lines = lines_of(&short, &request).path(file.path).notes(file.notes);
        Ok((!notebook.cells.is_empty()).then(|| (lines, (whole != short).then_some(whole))))
    })
    .await
}

/// If the file is no document, the error stays `binary`.
async fn read_document(files: &Files, worker: &Worker, request: &ReadLines, binary: Error) -> Result<Lines> {
    let head = files.read_bytes(ReadBytes::default().path(&request.path).length(8192).remember(true)).await?;
    if !documents::may_be_document(&head.path, &head.bytes) {
        return Err(binary);
    }
    let file = files.read(&request.path).await?;
    let text = match documents::extract_text(worker, &file.path, file.bytes).await {
        Err(error) if error.code() == ErrorCode::BinaryFile => return Err(binary),
        text => text?,
    };
    Ok(lines_of(&text, request).path(file.path).notes(file.notes))
}

fn lines_of(text: &str, request: &ReadLines) -> Lines {
    let total = text.lines().count() as u64;
    let first_line = request.tail.map_or(request.start_line, |tail| total.saturating_sub(tail) + 1);
    let wanted = request.end_line.unwrap_or(total).saturating_sub(first_line - 1).min(request.max_lines);
    let mut cost = 0;
    let fitting = text.lines().skip(first_line as usize - 1).take(wanted as usize).take_while(|line| {
        let first = cost == 0;
        cost += line.len().min(request.max_line_length) as u64 + 1;
        first || cost <= request.max_bytes
    });
    let lines: Vec<Line> = fitting.map(|line| Line::default().text(line)).collect();
    Lines::default().first_line(first_line).lines(lines).total_lines(total)
}
