use std::fmt::Write;
use std::sync::Arc;

use crate::results;
use serde_json::{Map, Value, json};
use toolcrib_core::files::{Files, Line, Lines, ReadBytes, ReadLines};
use toolcrib_core::internal::*;
use toolcrib_core::outputs::Outputs;
use toolcrib_core::text::{counted, human_size};
use toolcrib_core::worker::Worker;
use toolcrib_core::{Config, Error, ErrorCode, Output, Pages, Result, Tool, arguments};

use crate::documents;

arguments! {
    /// Read a text, PDF or DOCX file as numbered lines.
    pub struct ReadFile for "read_file" {
        required {
            path: String,
        }
        optional {
            start_line: Option<u64>,
            end_line: Option<u64>,
            /// The last N lines.
            #[schemars(range(min = 1))]
            tail: Option<u64>,
            /// Detected by default.
            encoding: Option<String>,
        }
    }
}

pub(super) fn tool() -> Tool {
    Tool::typed(run)
        .returns::<results::Lines>()
        .alias("offset", "start_line")
        .rewrite(limit_to_end_line)
        .paths(|args| vec![args.path.clone()])
        .unsafe_override("Read outside the workspace.")
        .guidance("read a file or a range of lines. The `12│` prefixes are not part of the file.")
        .example(json!({"path": "README.md", "start_line": 1, "end_line": 40}))
        .into()
}

/// Other tools take a count of lines, `limit`, where this one takes the last line.
fn limit_to_end_line(given: &mut Map<String, Value>) -> Result<()> {
    let whole = |value: &Value| value.as_u64().or_else(|| value.as_str()?.trim().parse().ok());
    let Some(limit) = given.shift_remove("limit").filter(|limit| !limit.is_null() && limit != "") else {
        return Ok(());
    };
    let count = whole(&limit).ok_or_else(|| ErrorCode::BadArguments.with("`limit` must be a number of lines"))?;
    let start = given.get("start_line").and_then(whole).unwrap_or(1).max(1);
    if count > 0 && given.get("end_line").and_then(whole).is_none() {
        given.insert("end_line".into(), start.saturating_add(count - 1).into());
    }
    Ok(())
}

pub(super) async fn run(
    args: ReadFile,
    (files, outputs, worker, config): (Files, Outputs, Worker, Arc<Config>),
) -> Result<Output> {
    let start_line = args.start_line.unwrap_or(1).max(1);
    let end_line = args.end_line.filter(|end| *end > 0);
    if end_line.is_some_and(|end| end < start_line) {
        return Err(ErrorCode::BadArguments.with("`end_line` is before `start_line`; it is a line number, not a count"));
    }
    if args.tail.is_some() && (start_line > 1 || end_line.is_some()) {
        return Err(ErrorCode::BadArguments.with("give either `tail` or `start_line` and `end_line`, not both"));
    }
    let request = ReadLines::default()
        .path(&args.path)
        .start_line(start_line)
        .end_line(end_line)
        .tail(args.tail)
        .encoding(args.encoding.clone())
        .max_lines(config.max_lines)
        .max_bytes(config.max_read_bytes.bytes())
        .max_line_length(config.max_line_length);
    let window = match files.read_lines(request.clone()).await {
        Err(error) if error.code() == ErrorCode::BinaryFile => read_document(&files, &worker, &request, error).await?,
        window => window?,
    };
    if window.lines.is_empty() {
        return match window.total_lines {
            Some(total @ 1..) => Err(ErrorCode::BadArguments.with(format!(
                "`start_line` is {start_line}, but {} has only {}",
                window.path,
                counted(total as usize, "line")
            ))),
            _ => Ok(Output::new("The file is empty.").notes(window.notes.clone()).with_data(|| data(window))),
        };
    }

    let mut next_call = json!({"path": window.path, "start_line": 0});
    let carried =
        [("end_line", json!(end_line)), ("encoding", json!(args.encoding)), ("unsafe", json!(files.is_unjailed()))];
    for (name, value) in carried.into_iter().filter(|(_, value)| !value.is_null() && *value != false) {
        next_call[name] = value;
    }
    let Numbered { text, starts, long_lines } = number(&window, config.max_line_length);
    let last_line = window.total_lines.into_iter().chain(end_line).min();
    let reaches_the_end = last_line.is_some_and(|last| last < window.first_line + window.lines.len() as u64);
    let (first_line, rest) = (window.first_line, Some(human_size(window.bytes_after)));
    let output = Output::new(text).notes(window.notes.clone());
    let mut output = output.with_data(|| data(window));
    if !long_lines.is_empty() {
        let whole = outputs.put(long_lines).await.map(|id| format!("read_output {} has them whole", json!({"id": id})));
        let advice = whole.unwrap_or_else(|error| error.message().to_owned());
        output = output.mark_truncated().note(format!("long lines are truncated; {advice}"));
    }
    // Whoever asks for a tail wants the last lines most.
    if args.tail.is_some() && reaches_the_end {
        return Ok(output.keep_ends());
    }

    Ok(output.paged(Pages { tool: "read_file", arguments: next_call, first_line, starts, last_line, rest }))
}

pub(crate) fn data(Lines { path, first_line, lines, total_lines, .. }: Lines) -> results::Lines {
    let lines = lines.into_iter().map(|line| if line.dropped_bytes > 0 { line.text + "…" } else { line.text });
    results::Lines { path, first_line, lines: lines.collect(), total_lines }
}

#[derive(Default)]
struct Numbered {
    text: String,
    starts: Vec<usize>,
    long_lines: String,
}

fn number(window: &Lines, max_chars: usize) -> Numbered {
    let mut numbered = Numbered::default();
    for (number, line) in (window.first_line..).zip(&window.lines) {
        numbered.starts.push(numbered.text.len());
        let max_chars = if is_notebook_picture(&window.path, &line.text) { max_chars.min(60) } else { max_chars };
        let cut = (line.text.len() > max_chars).then(|| line.text.char_indices().nth(max_chars)).flatten();
        let (shown, rest) = line.text.split_at(cut.map_or(line.text.len(), |(end, _)| end));
        let _ = write!(numbered.text, "{number}│{shown}");
        if !rest.is_empty() {
            let _ = write!(numbered.text, "… [+{}]", human_size(rest.len() as u64 + line.dropped_bytes));
            let lost = (line.dropped_bytes > 0)
                .then(|| format!("… [truncated: {} too much to keep]", human_size(line.dropped_bytes)));
            let _ = writeln!(numbered.long_lines, "{number}│{}{}", line.text, lost.unwrap_or_default());
        }
        numbered.text.push('\n');
    }
    numbered.text.pop();
    numbered
}

/// A notebook holds its pictures as base64, which would crowd out its cells.
fn is_notebook_picture(path: &str, line: &str) -> bool {
    let starts = ["\"image/", "\"application/pdf\""];
    line.len() > 200 && path.ends_with(".ipynb") && starts.iter().any(|start| line.trim_start().starts_with(start))
}

/// The window of a document's text. If the file is no document, the error stays `binary`.
async fn read_document(files: &Files, worker: &Worker, request: &ReadLines, binary: Error) -> Result<Lines> {
    let head = files.read_bytes(ReadBytes::default().path(&request.path).length(8192)).await?;
    if !documents::may_be_document(&head.path, &head.bytes) {
        return Err(binary);
    }
    let file = files.read(&request.path).await?;
    let text = match documents::extract_text(worker, &file.path, file.bytes).await {
        Err(error) if error.code() == ErrorCode::BinaryFile => return Err(binary),
        text => text?,
    };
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
    Ok(Lines::default().path(file.path).first_line(first_line).lines(lines).total_lines(total).notes(file.notes))
}
