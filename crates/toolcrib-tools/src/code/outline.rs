use crate::results;
use serde_json::json;
use toolcrib_core::files::Files;
use toolcrib_core::text::counted;
use toolcrib_core::worker::Worker;
use toolcrib_core::{ErrorCode, Output, Result, Tool, arguments, blocking};

use super::job::{MAX_SOURCE_BYTES, Source, structures};
use super::language::Language;
use super::symbol::Role;

arguments! {
    /// List a file's classes, functions and other definitions with signatures and line ranges. Ruby, Python, Rust, Go, JS, TS, Java, C, C++, Markdown, notebooks.
    pub struct Outline for "outline" {
        required {
            path: String,
        }
    }
}

pub(super) fn tool() -> Tool {
    Tool::typed(|args: Outline, handles| outline(args.path, None, handles))
        .returns::<results::Symbols>()
        .paths(|args| vec![args.path.clone()])
        .example(json!({"path": "src/server.py"}))
        .guidance("For a long source file, call outline first and read only the lines you need.")
        .into()
}

pub(super) async fn outline(
    path: String,
    language: Option<Language>,
    (files, worker): (Files, Worker),
) -> Result<Output> {
    let file = files.read_range(&path, 0, MAX_SOURCE_BYTES).await?;
    let notes = file.notes.clone();
    let source = blocking(move || Source::new(&file, language)).await?;
    let structure = structures(&worker, std::slice::from_ref(&source)).await?.pop();
    let structure = structure.unwrap_or_else(|| Err(ErrorCode::Internal.with("the parser gave no answer")));
    let structure = structure.map_err(|error| error.context(&source.path))?;

    let listed = structure.symbols.iter().filter(|symbol| symbol.role != Role::Detail);
    let mut lines: Vec<String> =
        listed.map(|symbol| format!("{}{} {}", "  ".repeat(symbol.depth), symbol.lines(), symbol.signature)).collect();
    // One statement may define several names.
    lines.dedup();
    let text = match lines.is_empty() {
        true => format!("No definitions in {}.", counted(source.text.lines().count(), "line")),
        false => lines.join("\n"),
    };
    let warning =
        structure.error_line.map(|line| format!("possible syntax error at line {line}; the outline may be inexact"));
    let output = Output::new(text).with_data(move || {
        let listed = structure.symbols.iter().filter(|symbol| symbol.role != Role::Detail);
        results::Symbols { symbols: listed.map(|symbol| symbol.data(&source.path, &symbol.name)).collect() }
    });
    Ok(output.notes(notes).notes(warning).when_cut(format!("{} in all", counted(lines.len(), "definition"))))
}
