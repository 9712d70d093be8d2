use std::fmt::Write;
use std::sync::Arc;

use crate::results;
use serde_json::{Map, Value, json};
use toolcrib_core::config::LineNumbers;
use toolcrib_core::files::{Files, Lines, ReadLines};
use toolcrib_core::outputs::Outputs;
use toolcrib_core::report::{FileNote, Note};
use toolcrib_core::text::human_size;
use toolcrib_core::text::notebook::is_notebook;
use toolcrib_core::worker::Worker;
use toolcrib_core::{Config, ErrorCode, Output, Pages, Result, Tool, arguments};

use super::listing::one_line;
use super::numbering::label;
use super::window::{self, Window};

const MAX_ALSO: usize = 20;
/// Code averages three or four bytes a token, so less than this many for each token of the budget is not cut.
const SAFE_BYTES_PER_TOKEN: usize = 2;

arguments! {
    /// Read a text, PDF, DOCX or notebook file.
    pub struct ReadFile for "read_file" {
        required {
            /// Or with lines: `a.py:10-40,70-90`.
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
            /// More files, each like `path`.
            also: Vec<String>,
            /// A notebook's JSON.
            raw: bool,
        }
    }
}

pub(super) fn tool() -> Tool {
    Tool::typed(run)
        .returns::<results::Lines>()
        .alias("offset", "start_line")
        .rewrite(limit_to_end_line)
        .paths(|args| {
            let given = std::iter::once(&args.path).chain(&args.also).map(String::as_str);
            given
                .flat_map(|given| [Some(given), window::split_ranges(given).map(|(path, _)| path)])
                .flatten()
                .map(str::to_owned)
                .collect()
        })
        .unsafe_override("Read outside the workspace.")
        .guidance(
            "read files or ranges of lines, several at once with `also`. The `12│` prefixes are not part of the file.",
        )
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
    if args.also.len() > MAX_ALSO {
        return Err(ErrorCode::BadArguments.with(format!("`also` takes at most {MAX_ALSO} files; read the rest next")));
    }
    let request = ReadLines::default()
        .start_line(1_u64)
        .remember(true)
        .encoding(args.encoding.clone())
        .max_lines(config.max_lines)
        .max_bytes(config.max_read_bytes.bytes())
        .max_line_length(config.max_line_length);
    let first = request.clone().path(&args.path).start_line(start_line).end_line(end_line).tail(args.tail);

    let mut windows = window::read(&files, &worker, first, args.raw).await?;
    let mut notes: Vec<Note> = Vec::new();
    for given in &args.also {
        match window::read(&files, &worker, request.clone().path(given), args.raw).await {
            Ok(more) => windows.extend(more),
            Err(error) => notes.push(FileNote::NotRead { path: one_line(given).into(), error }.into()),
        }
    }
    share_limits(&mut windows, &config);

    let is_alone = windows.len() == 1;
    for Window { lines, .. } in &windows {
        if is_alone {
            notes.extend(lines.notes.iter().cloned());
            continue;
        }
        for note in &lines.notes {
            notes.push(FileNote::About { path: lines.path.clone(), note: Box::new(note.clone()) }.into());
        }
        if lines.lines.is_empty() {
            notes.push(format!("{} is empty", lines.path).into());
        }
    }
    notes.dedup();

    let named = windows.first().map(|window| window.lines.path.clone()).unwrap_or_default();
    let empty = windows.first().map(|window| &window.lines).filter(|first| first.lines.is_empty()).cloned();
    let with_first = |output: Output, windows: Vec<Window>| {
        let first = empty.or(windows.into_iter().next().map(|window| window.lines)).unwrap_or_default();
        Ok(output.with_data(|| data(first)))
    };
    windows.retain(|window| !window.lines.lines.is_empty());

    let Numbered { text, starts, long_lines } = number(&windows, &named, &config);
    let may_be_cut = (1..text.len() / SAFE_BYTES_PER_TOKEN).contains(&config.max_output_tokens);
    let output = Output::new(if windows.is_empty() { "The file is empty.".to_owned() } else { text });
    let mut output = output.notes(notes);
    let mut notebooks: Vec<String> = windows.iter_mut().filter_map(|window| window.unshortened.take()).collect();
    notebooks.dedup();
    for (what, whole) in [("long lines", long_lines), ("long outputs", notebooks.concat())] {
        if !whole.is_empty() {
            let kept = outputs.put(whole).await.map(|id| format!("read_output {} has them whole", json!({"id": id})));
            let advice = kept.unwrap_or_else(|error| error.message().to_owned());
            output = output.mark_truncated().note(format!("{what} are truncated; {advice}"));
        }
    }
    // Whoever asks for a tail wants the last lines most.
    if args.tail.is_some() && is_alone && windows.iter().all(reaches_the_end) {
        return with_first(output.keep_ends(), windows);
    }

    let cut = windows.iter().filter(|window| may_be_cut || !reaches_the_end(window));
    let cut: Vec<&str> =
        cut.map(|window| window.lines.path.as_str()).filter(|path| !(args.raw && is_notebook(path))).collect();
    let headings = super::headings(&files, &worker, &cut).await;
    for (window, starts) in windows.iter().zip(starts) {
        let Lines { path, first_line, bytes_after, .. } = &window.lines;
        let mut arguments = json!({"path": path, "start_line": 0});
        let carried = [
            ("end_line", json!(window.end_line)),
            ("encoding", json!(args.encoding)),
            ("raw", json!(args.raw && is_notebook(path))),
            ("unsafe", json!(files.is_unjailed())),
        ];
        for (name, value) in carried.into_iter().filter(|(_, value)| !value.is_null() && *value != false) {
            arguments[name] = value;
        }
        output = output.paged(Pages {
            tool: "read_file",
            arguments,
            first_line: *first_line,
            starts,
            last_line: last_line(window),
            rest: Some(human_size(*bytes_after)),
            outline: headings.get(path).cloned().unwrap_or_default(),
        });
    }
    with_first(output, windows)
}

fn last_line(window: &Window) -> Option<u64> {
    window.lines.total_lines.into_iter().chain(window.end_line).min()
}

fn reaches_the_end(window: &Window) -> bool {
    last_line(window).is_some_and(|last| last < window.lines.first_line + window.lines.lines.len() as u64)
}

/// Shortens the longest of several windows until together they keep to `max_lines` and `max_read_bytes`.
fn share_limits(windows: &mut [Window], config: &Config) {
    if windows.len() < 2 {
        return;
    }
    let (mut lines, mut bytes) = (0, 0);
    let too_many = (0..).find(|index: &usize| {
        let row = windows.iter().filter_map(|window| window.lines.lines.get(*index));
        let costs: Vec<u64> = row.map(|line| line.text.len().min(config.max_line_length) as u64 + 1).collect();
        (lines, bytes) = (lines + costs.len() as u64, bytes + costs.iter().sum::<u64>());
        costs.is_empty() || lines > config.max_lines || bytes > config.max_read_bytes.bytes()
    });
    if let Some(each) = too_many {
        windows.iter_mut().for_each(|window| window.lines.lines.truncate(each.max(1)));
    }
}

pub(crate) fn data(Lines { path, first_line, lines, total_lines, .. }: Lines) -> results::Lines {
    let lines = lines.into_iter().map(|line| if line.dropped_bytes > 0 { line.text + "…" } else { line.text });
    results::Lines { path, first_line, lines: lines.collect(), total_lines }
}

#[derive(Default)]
struct Numbered {
    text: String,
    /// For each window, where each of its lines starts.
    starts: Vec<Vec<usize>>,
    long_lines: String,
}

/// A window is headed by its file's name where that changes. The first is `named`'s, unless that is empty.
fn number<'a>(windows: &'a [Window], mut named: &'a str, config: &Config) -> Numbered {
    let mut numbered = Numbered::default();
    for (index, Window { lines: window, .. }) in windows.iter().enumerate() {
        let (path, first) = (one_line(&window.path), window.first_line);
        let mut heading = match std::mem::replace(&mut named, &window.path) == window.path {
            _ if config.line_numbers == LineNumbers::None && index > 0 => format!("==> {path}:{first}\n"),
            true => String::new(),
            false => format!("==> {path}\n"),
        };
        let place = if windows.len() > 1 { format!("{path}:") } else { String::new() };
        let mut starts = Vec::new();
        for (number, line) in (first..).zip(&window.lines) {
            starts.push(numbered.text.len());
            let max_chars = config.max_line_length;
            let max_chars = if is_notebook_picture(&window.path, &line.text) { max_chars.min(60) } else { max_chars };
            let cut = (line.text.len() > max_chars).then(|| line.text.char_indices().nth(max_chars)).flatten();
            let (shown, rest) = line.text.split_at(cut.map_or(line.text.len(), |(end, _)| end));
            numbered.text += &std::mem::take(&mut heading);
            let _ = write!(numbered.text, "{}", label(config.line_numbers, number, first));
            numbered.text += shown;
            if !rest.is_empty() {
                let _ = write!(numbered.text, "… [+{}]", human_size(rest.len() as u64 + line.dropped_bytes));
                let lost = (line.dropped_bytes > 0)
                    .then(|| format!("… [truncated: {} too much to keep]", human_size(line.dropped_bytes)));
                let _ = writeln!(numbered.long_lines, "{place}{number}│{}{}", line.text, lost.unwrap_or_default());
            }
            numbered.text.push('\n');
        }
        numbered.starts.push(starts);
    }
    numbered.text.pop();
    numbered
}

/// A notebook holds its pictures as base64, which would crowd out its cells.
fn is_notebook_picture(path: &str, line: &str) -> bool {
    let starts = ["\"image/", "\"application/pdf\""];
    line.len() > 200 && is_notebook(path) && starts.iter().any(|start| line.trim_start().starts_with(start))
}
