use std::sync::Arc;

use serde_json::json;
use toolcrib_core::outputs::{Outputs, rows};
use toolcrib_core::text::counted;
use toolcrib_core::{Config, ErrorCode, Output, Pages, Result, Tool, arguments, blocking};

use super::listing;

arguments! {
    /// Page or search a truncated result or a log.
    pub struct ReadOutput for "read_output" {
        required {
            id: String,
        }
        optional {
            start_line: Option<usize>,
            /// Show only lines matching this regex.
            pattern: Option<String>,
        }
    }
}

pub(super) fn tool() -> Tool {
    Tool::typed(run).alias("offset", "start_line").example(json!({"id": "out_3f9a12c4e0", "pattern": "error"})).into()
}

async fn run(args: ReadOutput, (outputs, config): (Outputs, Arc<Config>)) -> Result<Output> {
    let stored = outputs.get(args.id.trim().to_owned()).await?;
    blocking(move || {
        let (first, total) = (args.start_line.unwrap_or(1).max(1), rows(&stored).count());
        if first > total {
            let size = counted(total, "line");
            return Err(
                ErrorCode::BadArguments.with(format!("`start_line` is {first}, but {} has only {size}", args.id))
            );
        }
        if let Some(pattern) = &args.pattern {
            return search(&stored, first, pattern, config.max_grep_matches);
        }
        let (mut text, mut starts) = (String::new(), Vec::new());
        for row in rows(&stored).skip(first - 1).take(config.max_lines as usize) {
            if !text.is_empty() && (text.len() + row.len()) as u64 > config.max_read_bytes.bytes() {
                break;
            }
            starts.push(text.len());
            text.push_str(row);
        }
        let (arguments, last_line) = (json!({"id": args.id}), Some(total as u64));
        Ok(Output::new(text).paged(Pages {
            tool: "read_output",
            arguments,
            first_line: first as u64,
            starts,
            last_line,
            rest: None,
            outline: Vec::new(),
        }))
    })
    .await
}

/// Searches whole lines, so that a match is found even where a long line is paged in pieces.
fn search(stored: &str, first: usize, pattern: &str, shown: usize) -> Result<Output> {
    let regex = crate::edit::pattern::compile(pattern, false)?;
    let mut found = Vec::new();
    let mut number = 1;
    for line in stored.split_inclusive('\n') {
        let mut matches = regex.find_iter(line.trim_end_matches(['\r', '\n'])).peekable();
        let mut end = 0;
        for row in rows(line) {
            end += row.len();
            let mut matched = false;
            while matches.next_if(|hit| hit.start() < end).is_some() {
                matched = true;
            }
            if matched && number >= first {
                found.push(format!("{number}:{}", row.trim_end_matches(['\r', '\n'])));
            }
            number += 1;
        }
    }
    let total = counted(found.len(), "match");
    Ok(if found.is_empty() {
        Output::new("No matches.")
    } else {
        listing::first_lines(found.into_iter(), shown).when_cut(total)
    })
}
