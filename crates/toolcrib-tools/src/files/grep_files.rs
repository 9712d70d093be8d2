use std::sync::Arc;

use crate::results;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use toolcrib_core::config::LineNumbers;
use toolcrib_core::files::{FileMatches, Files, Search, Selection, Yield};
use toolcrib_core::text::counted;
use toolcrib_core::text::notebook::is_notebook;
use toolcrib_core::worker::Worker;
use toolcrib_core::{Config, ErrorCode, Output, Result, Tool, arguments};

use super::matches::Layout;
use super::{listing, misses};

/// How many matches are kept for `read_output`, beyond those that are shown.
const MAX_KEPT_MATCHES: usize = 5000;

arguments! {
    /// Search file contents by regex (Rust syntax).
    pub struct GrepFiles for "grep_files" {
        required {
            /// Regex.
            pattern: String,
        }
        optional {
            path: String,
            /// Such as `*.py`; `!` excludes.
            glob: Vec<String>,
            /// Such as `rust`.
            #[serde(rename = "type")]
            file_type: Option<String>,
            /// Regex for lines to drop.
            exclude: Option<String>,
            /// Plain text.
            literal: bool,
            /// Whole words.
            word: bool,
            ignore_case: bool,
            /// Span lines.
            multiline: bool,
            /// Lines before.
            before: Option<usize>,
            /// Lines after.
            after: Option<usize>,
            /// Lines around.
            context: Option<usize>,
            /// Default content.
            mode: GrepMode,
            /// Most results.
            limit: Option<usize>,
            /// Results to skip.
            offset: usize,
            /// Include ignored files.
            no_ignore: bool,
            /// Show each match's function and its line range.
            enclosing: bool,
            /// Notebooks' JSON.
            raw: bool,
        }
    }
}

/// What `grep_files` shows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum GrepMode {
    /// The matching lines.
    #[default]
    Content,
    /// The paths of the files that match.
    Files,
    /// The number of matching lines in each file.
    Count,
}

pub(super) fn tool() -> Tool {
    Tool::typed(run)
        .returns::<results::Matches>()
        .alias("output_mode", "mode")
        .alias("head_limit", "limit")
        .alias("include", "glob")
        .alias("-i", "ignore_case")
        .alias("-A", "after")
        .alias("-B", "before")
        .alias("-C", "context")
        .ignore("-n")
        .rewrite(accept_other_mode_names)
        .guidance("find text. Search first, then read only the lines that you need.")
        .example(json!({"pattern": "fn main", "glob": ["*.rs"], "context": 2}))
        .into()
}

fn accept_other_mode_names(given: &mut Map<String, Value>) -> Result<()> {
    if let Some(mode) = given.get_mut("mode").filter(|mode| *mode == "files_with_matches") {
        *mode = json!("files");
    }
    Ok(())
}

async fn run(args: GrepFiles, (files, worker, config): (Files, Worker, Arc<Config>)) -> Result<Output> {
    let shown = args.limit.filter(|limit| *limit > 0).unwrap_or(usize::MAX).min(config.max_grep_matches);
    let context = |side: Option<usize>| side.or(args.context).unwrap_or(0).min(config.max_lines as usize);
    let selection = Selection::default().path(args.path).globs(args.glob).file_type(args.file_type);
    let request = Search::default()
        .selection(selection.no_ignore(args.no_ignore))
        .pattern(args.pattern)
        .exclude(args.exclude.clone())
        .literal(args.literal)
        .word(args.word)
        .ignore_case(args.ignore_case)
        .multiline(args.multiline)
        .notebook_cells(!args.raw)
        .before(context(args.before))
        .after(context(args.after))
        .limit(shown.max(MAX_KEPT_MATCHES).saturating_add(args.offset))
        .wanted(match args.mode {
            GrepMode::Content => Yield::Lines,
            GrepMode::Files => Yield::Paths,
            GrepMode::Count => Yield::Counts,
        });
    let (has_context, after) = (request.before + request.after > 0, request.after as u64);
    let mut found = files.search(request.clone()).await?;
    let mut notes = listing::skipped_notes(&found.skipped, found.total_files == 0);
    let named = args.exclude.and_then(|name| found.files.iter().find(|file| file.path.contains(&name)));
    notes.extend(named.map(|file| format!("`exclude` drops lines; to leave out {}, use a `!` glob", file.path)));
    if found.total_files == 0 {
        notes.splice(..0, misses::explain(&files, &request, &found.skipped).await);
        return Ok(Output::new("No matches.").notes(notes).with_data(|| results::Matches::new(Vec::new(), true)));
    }
    let (total, noun) =
        if args.mode == GrepMode::Content { (found.total_matches, "match") } else { (found.total_files, "file") };
    let kept_every_file = found.files.len() == found.total_files;
    skip_results(&mut found.files, args.offset, &request);
    if found.files.is_empty() {
        let problem =
            if args.offset < total { "is past those that can be kept; narrow the search" } else { "skips all" };
        return Err(ErrorCode::BadArguments.with(format!("found {}, and `offset` {problem}", counted(total, noun))));
    }
    let count = |file: &FileMatches| format!("{}:{}", file.path, file.count);
    let (output, complete) = match args.mode {
        GrepMode::Content => {
            let paths = found.files.iter().take(if args.enclosing { shown } else { 0 }).map(|file| file.path.as_str());
            let paths: Vec<&str> = paths.filter(|path| !(args.raw && is_notebook(path))).collect();
            let headings = super::headings(&files, &worker, &paths).await;
            let numbers_context = config.line_numbers == LineNumbers::All;
            let (output, matches) =
                Layout { shown, has_context, after, numbers_context, headings }.render(&found.files);
            (output, matches + args.offset == found.total_matches)
        }
        GrepMode::Files => (listing::first_lines(found.files.iter().map(|file| file.path.clone()), shown), true),
        GrepMode::Count => (listing::first_lines(found.files.iter().map(count), shown), true),
    };
    let mut totals = counted(found.total_files, "file");
    if args.mode != GrepMode::Files {
        let busiest: Vec<String> = found.busiest.iter().map(|file| format!("{} ({})", file.path, file.count)).collect();
        totals = format!("{} in {totals}; most in {}", counted(found.total_matches, "match"), busiest.join(", "));
    }
    let complete = complete && kept_every_file;
    let output = output.with_data(move || {
        let mut matches = results::Matches::new(found.files, complete);
        matches.counts.retain(|_| args.mode != GrepMode::Files);
        matches
    });
    Ok(match complete {
        true => output.when_cut(totals),
        false => {
            output.mark_truncated().note(format!("{totals}. Truncated: only the first are kept, so narrow the search"))
        }
    }
    .notes(notes))
}

/// Drops the first `offset` matching lines with their context, or that many files when no lines were asked for.
fn skip_results(files: &mut Vec<FileMatches>, mut offset: usize, request: &Search) {
    files.retain_mut(|file| {
        if offset == 0 {
            return true;
        }
        let results = if request.wanted == Yield::Lines { file.count } else { 1 };
        let skipped = results.min(offset);
        offset -= skipped;
        let mut matching = file.lines.iter().enumerate().filter(|(_, line)| line.is_match).skip(skipped - 1);
        let (Some((last_skipped, _)), Some((first, _))) = (matching.next(), matching.next()) else { return false };
        // By position, since the unshown lines of a notebook's output share one number.
        let first_number = file.lines[first].number;
        file.lines.drain(..=last_skipped);
        file.lines.retain(|line| line.number + request.before as u64 >= first_number);
        file.count -= skipped;
        true
    });
}
