//! Edits a notebook through its cells as they are shown, and splices the result into its JSON.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use serde::Serialize;
use serde_json::ser::PrettyFormatter;
use serde_json::value::RawValue;
use serde_json::{Serializer, json};
use toolcrib_core::text::Encoding;
use toolcrib_core::text::diff::{common_ends, kept_lines, unified};
use toolcrib_core::text::notebook::{Cell, HEADING, Notebook, OUTPUT, Outputs, Part, Row, range_in};
use toolcrib_core::{ErrorCode, Result};

use super::document::{Document, Splice};
use super::matching::{Edit, Edited};

/// The cells without outputs or numbers, which a new cell would shift. `None` if `json` is no notebook.
pub(super) fn sources(json: &str) -> Option<String> {
    let rows = Notebook::parse(json)?.rows(Outputs::None).into_iter();
    let line = |row: Row| match heading_kind(&row.text).filter(|_| row.part == Part::Heading) {
        Some("code") => format!("{HEADING}\n"),
        Some(kind) => format!("{HEADING} {kind}\n"),
        None => row.text + "\n",
    };
    Some(rows.map(line).collect())
}

/// The diff of two [`sources`], without line numbers: they are not those of the notebook as it is read.
pub(super) fn diff(old: &str, new: &str) -> String {
    let hunks = unified(old, new, 2);
    hunks.lines().flat_map(|line| [if line.starts_with("@@") { "@@" } else { line }, "\n"]).collect()
}

/// Makes an edit of the cells, or else of the JSON.
pub(super) fn apply(edit: &Edit, bytes: &[u8], encoding: Encoding, max_bytes: u64) -> Result<Edited> {
    let document = Document::new(bytes, encoding);
    let (json, (old, new)) = (document.text(), edit.strings());
    let of_json = || edit.apply(bytes, encoding, max_bytes);
    let Some(notebook) = Notebook::parse(json) else { return of_json() };
    let masked = without_headings(notebook.rows(Outputs::None));
    let is_in_a_cell = !old.contains(HEADING) && text_of(&masked).contains(old);
    let sources_hold_it = is_in_a_cell || (old.contains(HEADING) && notebook.text(Outputs::None).contains(old));
    let is_valid = |edited: &Edited| Notebook::parse(Document::new(&edited.bytes, encoding).text()).is_some();
    if json.contains(old) && (!sources_hold_it || is_spelled_as_json(&notebook, old, new)) {
        match of_json() {
            Ok(edited) if sources_hold_it && !is_valid(&edited) => {}
            Err(_) if sources_hold_it => {}
            outcome => return outcome,
        }
    }
    let has_output = !sources_hold_it && old.lines().any(|line| line.starts_with(OUTPUT.trim_end()));
    let rows =
        if is_in_a_cell { masked } else { notebook.rows(if has_output { Outputs::Short } else { Outputs::None }) };
    let of_cells = edit.apply(text_of(&rows).as_bytes(), Encoding::UTF8, max_bytes).and_then(|edited| {
        let cells = cells_in(&notebook, &rows, &String::from_utf8_lossy(&edited.bytes))?;
        let list = Splice::new(notebook.list.clone(), spell_list(json, &notebook, &cells));
        Ok(Edited { bytes: document.apply([list])?, note: edited.note })
    });
    match of_cells {
        Err(error) if error.code() == ErrorCode::EditFailed => match of_json() {
            Err(_) if !old.contains("\": ") && !old.contains("\\n\"") => Err(error),
            outcome => outcome,
        },
        outcome => outcome,
    }
}

fn text_of(rows: &[Row]) -> String {
    rows.iter().flat_map(|row| [row.text.as_str(), "\n"]).collect()
}

/// Each heading becomes a character of private use, so that an edit of `2` or `markdown` cannot match in it.
fn without_headings(mut rows: Vec<Row>) -> Vec<Row> {
    for row in rows.iter_mut().filter(|row| row.part == Part::Heading) {
        row.text = char::from_u32(0xF0000 + (row.cell % 0xFFFE) as u32).into_iter().collect();
    }
    rows
}

/// Where `old` is in a cell and in the JSON alike, only the backslashes of `new` can tell which was meant. In source,
/// the first lies in a string or a formula, and escapes neither a backslash nor a double quote.
fn is_spelled_as_json(notebook: &Notebook, old: &str, new: &str) -> bool {
    let Some((before, after)) = new.split_once('\\') else { return false };
    let lead = notebook.cells.iter().find_map(|cell| Some(cell.source.split_once(old)?.0)).unwrap_or_default();
    let text = format!("{lead}{before}");
    let line = text.rsplit('\n').next().unwrap_or_default();
    let is_inside = ['\'', '"', '`'].iter().any(|quote| line.matches(*quote).count() % 2 == 1) || line.contains('$');
    let is_word = after.starts_with(['b', 'f', 'r']) && after[1..].starts_with(char::is_alphabetic);
    after.starts_with(['\\', '"']) || !(is_inside || is_word || old.contains('\\'))
}

/// A cell after the edit.
struct Wanted {
    /// Its index before.
    was: Option<usize>,
    kind: String,
    lines: Vec<String>,
}

/// The kind of cell that a line such as `# %%` or `# %% 4 markdown` starts.
fn heading_kind(line: &str) -> Option<&str> {
    let rest = line.strip_prefix(HEADING)?.trim_start_matches([' ', '0', '1', '2', '3', '4', '5', '6', '7', '8', '9']);
    match rest.trim_end().trim_matches(['[', ']']) {
        "" => Some("code"),
        kind @ ("code" | "markdown" | "raw") => Some(kind),
        _ => None,
    }
}

/// A line that the edit left alone stays what it was, so source that only looks like a heading starts no cell.
fn cells_in(notebook: &Notebook, rows: &[Row], edited: &str) -> Result<Vec<Wanted>> {
    let (old, new): (Vec<&str>, Vec<&str>) =
        (rows.iter().map(|row| row.text.as_str()).collect(), edited.split_terminator('\n').collect());
    let kept: HashMap<usize, usize> = kept_lines(&old, &new).into_iter().map(|(old, new)| (new, old)).collect();
    let (mut cells, mut outputs) = (Vec::<Wanted>::new(), vec![0; notebook.cells.len()]);
    rows.iter().filter(|row| row.part == Part::Output).for_each(|row| outputs[row.cell] += 1);
    for (index, line) in new.iter().enumerate() {
        let row = kept.get(&index).map(|old| &rows[*old]);
        let was = row.filter(|row| row.part == Part::Heading).map(|row| row.cell);
        let kind = was.map(|was| notebook.cells[was].kind.as_str()).or(heading_kind(line).filter(|_| row.is_none()));
        match (kind, cells.last_mut()) {
            (Some(kind), _) => cells.push(Wanted { was, kind: kind.to_owned(), lines: Vec::new() }),
            (None, cell) if row.is_some_and(|row| row.part == Part::Output) => {
                cell.and_then(|cell| cell.was).into_iter().for_each(|was| outputs[was] -= 1);
            }
            (None, Some(cell)) => cell.lines.push((*line).to_owned()),
            (None, None) if line.trim().is_empty() => {}
            (None, None) => {
                return Err(ErrorCode::EditFailed.with(format!("that leaves text above the first `{HEADING}` line")));
            }
        }
    }
    match cells.iter().filter_map(|cell| cell.was).find(|was| outputs[*was] != 0) {
        Some(was) => Err(ErrorCode::BadArguments.with(format!(
            "that changes the output of cell {}, which only running it does. Leave its `{}` lines out of both strings",
            was + 1,
            OUTPUT.trim_end()
        ))),
        None => Ok(cells),
    }
}

/// The white space that `text` ends with.
fn space_before(text: &str) -> &str {
    &text[text.trim_end().len()..]
}

/// The list of cells as JSON, in which all that the edit left alone is spelled as it was.
fn spell_list(json: &str, notebook: &Notebook, wanted: &[Wanted]) -> String {
    let Notebook { cells, list, .. } = notebook;
    let outer = json[..list.start].rsplit_once('\n').map(|(_, line)| &line[..line.len() - line.trim_start().len()]);
    let (opening, closing) = match (cells.first(), outer) {
        (Some(first), _) => {
            (space_before(&json[..first.range.start]).to_owned(), space_before(&json[..list.end - 1]).to_owned())
        }
        (None, Some(outer)) => (format!("\n{outer}{outer}"), format!("\n{outer}")),
        (None, None) => Default::default(),
    };
    let is_same_list = wanted.iter().map(|cell| cell.was).eq((0..cells.len()).map(Some));
    let mut text = String::from("[");
    for (index, cell) in wanted.iter().enumerate() {
        let source = cell.lines.join("\n");
        match cell.was.filter(|was| *was > 0) {
            _ if index == 0 => text += &opening,
            Some(was) => text += &json[cells[was - 1].range.end..cells[was].range.start],
            None => text.extend([",", &opening]),
        }
        text += &match cell.was.map(|was| &cells[was]) {
            // The blank lines that are left round a cell that came or went belong to no cell.
            Some(old) if old.source == source || (!is_same_list && old.source.trim_end() == source.trim_end()) => {
                json[old.range.clone()].to_owned()
            }
            Some(old) => {
                let (before, after) =
                    (&json[old.range.start..old.source_range.start], &json[old.source_range.end..old.range.end]);
                [before, &spell_source(json, old, &source), after].concat()
            }
            None => {
                let mut hasher = DefaultHasher::new();
                (json, &source, index).hash(&mut hasher);
                let id = notebook.has_ids.then(|| format!("{:016x}", hasher.finish()));
                spell_new_cell(&cell.kind, source.trim_end(), id, &opening)
            }
        };
    }
    text + if wanted.is_empty() { "" } else { &closing } + "]"
}

/// With Jupyter's order of keys, and the file's indentation. `lead` is the white space before a cell.
fn spell_new_cell(kind: &str, source: &str, id: Option<String>, lead: &str) -> String {
    let lines: Vec<&str> = source.split_inclusive('\n').collect();
    let mut cell =
        json!({"cell_type": kind, "execution_count": null, "id": id, "metadata": {}, "outputs": [], "source": lines});
    cell.as_object_mut().into_iter().for_each(|fields| {
        fields.retain(|key, _| match key.as_str() {
            "execution_count" | "outputs" => kind == "code",
            "id" => id.is_some(),
            _ => true,
        });
    });
    let Some((_, indent)) = lead.rsplit_once('\n') else { return cell.to_string() };
    let (mut bytes, step) = (Vec::new(), PrettyFormatter::with_indent(&indent.as_bytes()[..indent.len() / 2]));
    match cell.serialize(&mut Serializer::with_formatter(&mut bytes, step)) {
        Ok(()) => String::from_utf8_lossy(&bytes).replace('\n', &format!("\n{indent}")),
        Err(_) => cell.to_string(),
    }
}

/// The cell's `source` value with only the stretch that differs written anew.
fn spell_source(json: &str, cell: &Cell, source: &str) -> String {
    let value = &json[cell.source_range.clone()];
    let strings: Vec<&RawValue> =
        serde_json::from_str(value).unwrap_or_else(|_| Vec::from_iter(serde_json::from_str::<&RawValue>(value)));
    let strings: Vec<_> = strings.into_iter().map(|string| range_in(value, string)).collect();
    let (Some(first), Some(last)) = (strings.first(), strings.last()) else {
        return json!(source.split_inclusive('\n').collect::<Vec<_>>()).to_string();
    };
    // Where each character of the source starts in `value`, then where the last one ends.
    let starts = strings.iter().flat_map(|string| character_starts(value, string.start + 1, string.end - 1));
    let starts: Vec<usize> = starts.chain([last.end - 1]).collect();
    let at = |offset: usize| starts.get(cell.source[..offset].chars().count()).copied().unwrap_or(last.end - 1);
    let (prefix, suffix) = common_ends(&cell.source, source);
    let next_string = match strings.get(1) {
        Some(second) => value[first.end - 1..=second.start].to_owned(),
        None if value.starts_with('[') => format!("\",{}\"", space_before(&value[..first.start])),
        None => String::new(),
    };
    let mut text = value[..at(prefix)].to_owned();
    let mut starts_line = prefix == cell.source.len() && cell.source.ends_with('\n');
    for line in source[prefix..source.len() - suffix].split_inclusive('\n') {
        let quoted = json!(line).to_string();
        text.extend([if starts_line { &next_string } else { "" }, &quoted[1..quoted.len() - 1]]);
        starts_line = line.ends_with('\n');
    }
    text + if starts_line && suffix > 0 { &next_string } else { "" } + &value[at(cell.source.len() - suffix)..]
}

/// Where each character starts in the inside of a valid JSON string.
fn character_starts(json: &str, start: usize, end: usize) -> impl Iterator<Item = usize> {
    let next = move |at: &usize| {
        let length = match json.as_bytes().get(*at..)? {
            // The first half of a surrogate pair.
            [b'\\', b'u', b'd' | b'D', b'8' | b'9' | b'a' | b'b' | b'A' | b'B', ..] => 12,
            [b'\\', b'u', ..] => 6,
            [b'\\', ..] => 2,
            _ => json.get(*at..)?.chars().next()?.len_utf8(),
        };
        Some(at + length)
    };
    std::iter::successors(Some(start), next).take_while(move |at| *at < end)
}
