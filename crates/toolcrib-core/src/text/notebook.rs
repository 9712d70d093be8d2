//! A Jupyter notebook as its cells: `# %% 3` starts one, and `#> ` starts each line of its output.

use std::ops::Range;

use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::{counted, shorten};
use crate::process::Captured;

pub const HEADING: &str = "# %%";
pub const OUTPUT: &str = "#> ";

/// A longer output is shown as its first and last lines.
const MAX_OUTPUT_LINES: usize = 10;
const MAX_OUTPUT_LINE_CHARS: usize = 200;
const IMAGE_TYPES: [&str; 4] = ["image/png", "image/jpeg", "image/gif", "image/webp"];

pub fn is_notebook(path: &str) -> bool {
    path.rsplit_once('.').is_some_and(|(_, extension)| extension.eq_ignore_ascii_case("ipynb"))
}

/// Ranges are of the JSON text.
pub struct Notebook {
    pub cells: Vec<Cell>,
    /// The list of cells, with its brackets.
    pub list: Range<usize>,
    /// From format 4.5 on, a cell must have an id. Before, it must not.
    pub has_ids: bool,
    pub is_python: bool,
}

pub struct Cell {
    /// `code`, `markdown` or `raw`.
    pub kind: String,
    pub source: String,
    pub range: Range<usize>,
    /// A string, or a list of strings.
    pub source_range: Range<usize>,
    outputs: Vec<Value>,
}

/// How much of the outputs is shown.
#[derive(Clone, Copy, PartialEq)]
pub enum Outputs {
    None,
    Short,
    Whole,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Part {
    Heading,
    Source,
    Output,
}

/// A line as it is shown.
pub struct Row {
    pub cell: usize,
    pub part: Part,
    pub text: String,
}

/// What a search looks at.
#[derive(Default)]
pub struct Searchable {
    pub text: String,
    /// For each of its lines, the number of the shown line that it is, or that stands for it.
    pub numbers: Vec<u64>,
}

#[derive(Deserialize)]
struct Stored<'a> {
    #[serde(borrow)]
    cells: &'a RawValue,
    #[serde(default)]
    nbformat_minor: Value,
    #[serde(default)]
    metadata: Value,
}

#[derive(Deserialize)]
struct StoredCell<'a> {
    cell_type: Option<String>,
    #[serde(borrow)]
    source: &'a RawValue,
    #[serde(default)]
    outputs: Vec<Value>,
    #[serde(default)]
    attachments: Value,
}

/// Where `part`, which was read from `json`, lies in it.
pub fn range_in(json: &str, part: &RawValue) -> Range<usize> {
    let start = part.get().as_ptr().addr() - json.as_ptr().addr();
    start..start + part.get().len()
}

/// The format keeps a text as a string or as a list of them.
fn joined(value: &Value) -> Option<String> {
    match value {
        Value::Array(parts) => parts.iter().map(Value::as_str).collect(),
        text => text.as_str().map(str::to_owned),
    }
}

impl Notebook {
    /// `None` unless `json` is a notebook in format 4.
    pub fn parse(json: &str) -> Option<Self> {
        Self::parse_strictly(json).or_else(|| Self::parse_strictly(&without_odd_numbers(json)?))
    }

    fn parse_strictly(json: &str) -> Option<Self> {
        let Stored { cells, nbformat_minor, metadata } = serde_json::from_str(json).ok()?;
        let cell = |raw: &RawValue| {
            let StoredCell { cell_type, source, mut outputs, attachments } = serde_json::from_str(raw.get()).ok()?;
            let attached = attachments.as_object().into_iter().flat_map(|by_name| by_name.values());
            outputs.extend(attached.map(|data| serde_json::json!({"data": data})));
            let kind = cell_type.unwrap_or_else(|| "code".into());
            Some(Cell {
                kind: ["code", "markdown", "raw"].contains(&kind.as_str()).then_some(kind)?,
                source: joined(&serde_json::from_str(source.get()).ok()?)?,
                range: range_in(json, raw),
                source_range: range_in(json, source),
                outputs,
            })
        };
        let language = metadata["kernelspec"]["language"].as_str().or(metadata["language_info"]["name"].as_str());
        Some(Self {
            cells: serde_json::from_str::<Vec<&RawValue>>(cells.get())
                .ok()?
                .into_iter()
                .map(cell)
                .collect::<Option<_>>()?,
            list: range_in(json, cells),
            has_ids: nbformat_minor.as_f64().is_some_and(|minor| minor >= 5.0),
            is_python: language.is_none_or(|name| name.to_ascii_lowercase().starts_with("python")),
        })
    }

    pub fn rows(&self, outputs: Outputs) -> Vec<Row> {
        self.rows_with(|output| if outputs == Outputs::None { None } else { Some(output_lines(output, outputs)) })
    }

    /// `lines_of` gives the lines of an output, or `None` to leave it out.
    fn rows_with(&self, mut lines_of: impl FnMut(&Value) -> Option<Vec<String>>) -> Vec<Row> {
        let (mut rows, mut images) = (Vec::new(), 0);
        for (index, cell) in self.cells.iter().enumerate() {
            let row = |part: Part, text: String| Row { cell: index, part, text };
            let kind = if cell.kind == "code" { String::new() } else { format!(" {}", cell.kind) };
            rows.push(row(Part::Heading, format!("{HEADING} {}{kind}", index + 1)));
            let lines = cell.source.split('\n').filter(|_| !cell.source.is_empty());
            rows.extend(lines.map(|line| row(Part::Source, line.to_owned())));
            for output in &cell.outputs {
                let Some(mut lines) = lines_of(output) else { continue };
                if image(output).is_some() {
                    images += 1;
                    lines = vec![format!("[image {images}]")];
                }
                rows.extend(lines.iter().map(|line| row(Part::Output, format!("{OUTPUT}{line}"))));
            }
        }
        rows
    }

    pub fn text(&self, outputs: Outputs) -> String {
        self.rows(outputs).iter().flat_map(|row| [row.text.as_str(), "\n"]).collect()
    }

    /// The text with every output whole, numbered as it is shown with [`Outputs::Short`].
    pub fn searchable(&self) -> Searchable {
        // For each line of each output in turn, how far its number is past that of the line before it.
        let mut steps = Vec::new();
        let rows = self.rows_with(|output| {
            let shown = if image(output).is_some() { 1 } else { output_lines(output, Outputs::Short).len() };
            let mut whole = if image(output).is_some() || shown == 0 { Vec::new() } else { searched_lines(output) };
            whole.resize(whole.len().max(shown), String::new());

            // The lines that are not shown share the number of the middle one, which stands for them.
            let unshown = shown / 2 + 1..shown / 2 + 1 + whole.len() - shown;
            steps.extend((0..whole.len()).map(|index| u64::from(!unshown.contains(&index))));
            Some(whole)
        });

        let mut steps = steps.into_iter();
        let mut searchable = Searchable::default();
        let mut number = 0;
        for row in rows {
            number += if row.part == Part::Output { steps.next().unwrap_or(1) } else { 1 };
            searchable.numbers.push(number);
            searchable.text.extend([&row.text, "\n"]);
        }
        searchable
    }

    /// Each image in base64, in the order in which they are numbered.
    pub fn images(&self) -> impl Iterator<Item = String> {
        self.cells.iter().flat_map(|cell| &cell.outputs).filter_map(image).map(|data| joined(data).unwrap_or_default())
    }
}

/// Python writes `NaN` and `Infinity` into outputs, which JSON lacks. They become numbers of the same length.
fn without_odd_numbers(json: &str) -> Option<String> {
    let (mut bytes, mut at, mut in_string) = (json.as_bytes().to_vec(), 0, false);
    while let Some(byte) = bytes.get(at) {
        let odd = ["NaN", "Infinity"].into_iter().find(|odd| !in_string && bytes[at..].starts_with(odd.as_bytes()));
        in_string ^= *byte == b'"';
        let next = at + if *byte == b'\\' { 2 } else { 1 };
        bytes[at..at + odd.map_or(0, str::len)].fill(b'1');
        at = next;
    }
    String::from_utf8(bytes).ok().filter(|mended| mended != json)
}

fn image(output: &Value) -> Option<&Value> {
    IMAGE_TYPES.iter().find_map(|kind| output["data"].get(kind))
}

/// An output whole, with an error's own message and the source of rich text, which a read may show only by its type.
fn searched_lines(output: &Value) -> Vec<String> {
    let mut lines = output_lines(output, Outputs::Whole);
    if let Some(name) = output["ename"].as_str() {
        let message = format!("{name}: {}", output["evalue"].as_str().unwrap_or_default());
        let missing: Vec<&str> = message.lines().filter(|line| !lines.iter().any(|known| known == line)).collect();
        lines.extend(missing.into_iter().map(str::to_owned));
    }
    if matches!(&lines[..], [only] if only.starts_with('[')) {
        let rich = ["text/markdown", "text/latex", "text/html"].iter().find_map(|kind| joined(&output["data"][kind]));
        lines.extend(rich.unwrap_or_default().lines().map(str::to_owned));
    }
    lines
}

fn output_lines(output: &Value, outputs: Outputs) -> Vec<String> {
    let error = output["ename"].as_str().map(|name| {
        let frames = output["traceback"].as_array().into_iter().flatten().filter_map(Value::as_str);
        let trace = frames.filter(|_| outputs == Outputs::Whole).collect::<Vec<_>>().join("\n");
        if trace.is_empty() { format!("{name}: {}", output["evalue"].as_str().unwrap_or_default()) } else { trace }
    });
    let text = error.or_else(|| joined(&output["text"])).or_else(|| joined(&output["data"]["text/plain"]));
    // As a terminal would leave it: without colours, and a progress bar in its last state.
    let text = Captured::default().head(text.unwrap_or_default().into_bytes()).text();
    let mut lines: Vec<String> = text.trim_end().lines().map(str::to_owned).collect();
    if outputs == Outputs::Short {
        if lines.len() > MAX_OUTPUT_LINES + 1 {
            let middle = MAX_OUTPUT_LINES / 2..lines.len() - MAX_OUTPUT_LINES / 2;
            lines.splice(middle.clone(), [format!("… {}", counted(middle.len(), "more line"))]);
        }
        lines.iter_mut().for_each(|line| *line = shorten(line, MAX_OUTPUT_LINE_CHARS).into_owned());
    }
    // `<IPython.core.display.HTML object>` and its like only say that there is something else.
    let is_stand_in = matches!(&lines[..], [only] if only.starts_with('<') && only.ends_with('>'));
    let other = output["data"].as_object().and_then(|data| data.keys().find(|kind| *kind != "text/plain"));
    match other.filter(|_| lines.is_empty() || is_stand_in) {
        Some(kind) => vec![format!("[{}]", shorten(kind, 60).escape_debug())],
        None => lines,
    }
}
