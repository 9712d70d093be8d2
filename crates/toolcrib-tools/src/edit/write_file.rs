use std::borrow::Cow;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use toolcrib_core::files::{Changes, Expect, FileBytes, Operation, Write};
use toolcrib_core::text::{Encoding, binary_error, counted};
use toolcrib_core::{ErrorCode, Output, Result, Tool, arguments, blocking};

use super::document::Document;
use super::slips::{self, Asking, Slip};
use crate::{documents, syntax};

arguments! {
    /// Create or overwrite a file, making its directories. An existing one keeps its encoding and line endings.
    pub struct WriteFile for "write_file" {
        required {
            path: String,
            content: String,
        }
        optional {
            append: bool,
            /// Such as utf-8.
            encoding: Option<String>,
            /// Convert to this.
            line_ending: Option<LineEnding>,
            /// Writes text that looks like a mistake.
            #[schemars(skip)]
            insist: bool,
        }
    }
}

/// The line ending that `write_file` converts to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum LineEnding {
    /// Unix.
    Lf,
    /// Windows.
    Crlf,
}

pub(super) fn tool() -> Tool {
    Tool::typed(run)
        .rewrite(content_as_text)
        .unlisted_flag(slips::INSIST)
        .paths(|args| vec![args.path.clone()])
        .unsafe_override("Write outside the workspace.")
        .guidance("create a file, or replace all of one.")
        .example(json!({"path": "notes/todo.md", "content": "- write the tests\n"}))
        .into()
}

/// Some clients parse a string that holds JSON, and some models send the JSON itself.
fn content_as_text(given: &mut Map<String, Value>) -> Result<()> {
    let path = given.get("path").or(given.get("file_path")).and_then(Value::as_str).unwrap_or_default();
    let by_line = path.ends_with(".jsonl") || path.ends_with(".ndjson");
    let text = match given.get("content") {
        Some(Value::Array(items)) if by_line => items.iter().map(|item| format!("{item}\n")).collect(),
        Some(value @ Value::Object(_)) if by_line => format!("{value}\n"),
        Some(value @ (Value::Object(_) | Value::Array(_))) => format!("{value:#}\n"),
        _ => return Ok(()),
    };
    given.insert("content".into(), text.into());
    Ok(())
}

async fn run(args: WriteFile, changes: Changes) -> Result<Output> {
    let existing = if args.append {
        changes.load_if_present(&args.path).await?
    } else {
        changes.load_to_overwrite(&args.path).await?
    };
    blocking(move || write(&args, existing.as_ref(), &changes)).await
}

fn write(args: &WriteFile, existing: Option<&FileBytes>, changes: &Changes) -> Result<Output> {
    let path = existing.map_or(&args.path, |file| &file.path);
    let old_bytes = existing.map_or(&[][..], |file| &file.bytes);
    let appending = args.append && !old_bytes.is_empty();
    if !args.content.starts_with("%PDF-") {
        documents::check_replaceable(path, old_bytes)?;
    }
    let found = Encoding::detect(old_bytes);
    let encoding = match (args.encoding.as_deref().map(Encoding::from_label).transpose()?, found) {
        (_, None) if appending => return Err(binary_error(path, old_bytes)),
        (Some(named), Some(found)) if appending => {
            if named.name() != found.name() && !found.is_guess() && (named.is_utf16() || !old_bytes.is_ascii()) {
                let (found, named) = (found.name(), named.name());
                return Err(ErrorCode::BadEncoding
                    .with(format!("{path} is {found}, so {named} cannot be appended; drop `encoding`")));
            }
            named.as_found_in(old_bytes)
        }
        // The guess fits only some lines of such a file, so it is no encoding to keep.
        (None, Some(found)) if !appending && Document::new(old_bytes, found).mixes_encodings() => Encoding::UTF8,
        (named, found) => named.or(found).unwrap_or(Encoding::UTF8),
    };
    let before = found.filter(|_| existing.is_some()).map(|found| Document::new(old_bytes, found));

    let content = if encoding.bom().is_empty() { &args.content } else { args.content.trim_start_matches('\u{feff}') };
    let content: Cow<str> = match (args.line_ending, before.as_ref().map(Document::usual_ending)) {
        (Some(LineEnding::Lf), _) => content.replace("\r\n", "\n").into(),
        (Some(LineEnding::Crlf), _) => content.replace("\r\n", "\n").replace('\n', "\r\n").into(),
        (None, Some(ending)) if ending != "\n" && !content.contains("\r\n") => content.replace('\n', ending).into(),
        (None, _) => content.into(),
    };
    let start = if appending { old_bytes } else { encoding.bom() };
    let bytes = [start, &encoding.encode(&content).map_err(|error| error.context(path))?].concat();
    if existing.is_some() && bytes == old_bytes {
        return Ok(Output::new(format!("{path} already has this content; nothing was changed")));
    }

    let verb = existing.map_or("Created", |_| if args.append { "Appended to" } else { "Overwrote" });
    let mut output = Output::new(format!("{verb} {path} ({})", counted(args.content.lines().count(), "line")));
    if !encoding.is_utf8() && args.encoding.is_none() {
        output = output.note(format!("kept its encoding, {}", encoding.name()));
    }
    if appending
        && before.as_ref().is_some_and(|before| !before.text().ends_with('\n'))
        && !args.content.starts_with('\n')
    {
        output = output.note("the file had no final newline, so the text continues its last line");
    }
    if documents::has_binary_name(path) && !args.content.starts_with("%PDF-") {
        output = output.note("this is plain text, so a program that goes by the file's name will not open it");
    }
    let (old_text, after) = (before.as_ref().map(Document::text), Document::new(&bytes, encoding));
    let output = output.notes(syntax::warning(path, old_text, after.text()));
    let garbles = !appending
        && content.contains(char::REPLACEMENT_CHARACTER)
        && encoding.is_utf8()
        && found.is_some()
        && str::from_utf8(old_bytes).is_err();
    let old_text = old_text.unwrap_or_default();
    let garbled = garbles.then(|| {
        let problem = format!("the bytes of {path} that were shown as \u{fffd} are replaced by that character");
        Slip::new(problem, old_text, after.text())
    });
    let found = slips::find(path, old_text, after.text()).into_iter().chain(garbled);
    let output = slips::check(output, found, Asking { dry_run: false, insist: args.insist }, changes)?;

    let expect = Expect::as_loaded(existing);
    let write = Write::default().path(&args.path).content(bytes).expect(expect);
    changes.stage(Operation::Write(write.remember(!args.append)));
    Ok(output)
}
