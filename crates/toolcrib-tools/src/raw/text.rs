//! Lines and matches as data alone, with no text to render or fit to a budget.

use std::sync::Arc;

use toolcrib_core::files::{self, Files, Selection};
use toolcrib_core::{Config, Output, Result, Tool, arguments};

use crate::results;

arguments! {
    /// A window of a text file's lines, within `max_read_bytes`.
    pub struct ReadLines for "read_file" {
        required {
            path: String,
        }
        optional {
            start_line: u64,
            /// At most this many. Default `max_lines`.
            count: u64,
        }
    }
}

arguments! {
    /// The lines beneath a path that hold a text.
    pub struct Search for "grep_files" {
        required {
            path: String,
            text: String,
        }
        optional {
            glob: Option<String>,
            /// At most this many. Default `max_grep_matches`.
            count: usize,
        }
    }
}

pub(super) fn read_lines() -> Tool {
    Tool::typed(run_read).paths(|args| vec![args.path.clone()]).into()
}

pub(super) fn search() -> Tool {
    Tool::typed(run_search).paths(|args| vec![args.path.clone()]).into()
}

async fn run_read(args: ReadLines, (files, config): (Files, Arc<Config>)) -> Result<Output> {
    let request = files::ReadLines::default().path(args.path).start_line(args.start_line.max(1)).max_lines(args.count);
    let longest = usize::try_from(config.max_read_bytes.bytes()).unwrap_or(usize::MAX);
    let window = files.read_lines(request.max_line_length(longest)).await?;
    Ok(Output::new("").notes(window.notes.clone()).with_data(|| crate::files::read_file::data(window)))
}

async fn run_search(args: Search, files: Files) -> Result<Output> {
    let selection = Selection::default().path(args.path).globs(Vec::from_iter(args.glob));
    let request = files::Search::default().selection(selection).pattern(args.text).literal(true);
    let found = files.search(request.limit(args.count.min(crate::files::listing::MAX_KEPT_ENTRIES))).await?;
    let kept: usize = found.files.iter().map(|file| file.lines.len()).sum();
    Ok(Output::new("").with_data(move || results::Matches::new(found.files, kept >= found.total_matches)))
}
