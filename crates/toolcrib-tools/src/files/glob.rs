use std::sync::Arc;

use crate::results;
use serde_json::json;
use toolcrib_core::files::{Entry, Files, Kind, Selection, Walk};
use toolcrib_core::text::counted;
use toolcrib_core::{Config, ErrorCode, Output, Result, Tool, arguments};

use super::listing::{self, MAX_KEPT_ENTRIES};
use super::misses;

arguments! {
    /// Find files by name.
    pub struct Glob for "glob" {
        required {
            /// Such as `src/**/*.{c,h}`. Without `/`, any depth.
            pattern: String,
        }
        optional {
            path: String,
            /// Match directories too.
            include_dirs: bool,
            /// Include ignored files.
            no_ignore: bool,
        }
    }
}

pub(super) fn tool() -> Tool {
    Tool::typed(run)
        .returns::<results::Entries>()
        .guidance("find files by name.")
        .example(json!({"pattern": "src/**/*.rs"}))
        .into()
}

async fn run(args: Glob, (files, config): (Files, Arc<Config>)) -> Result<Output> {
    if args.pattern.is_empty() {
        return Err(ErrorCode::BadArguments.with("`pattern` is empty; `**` matches every file"));
    }
    let selection = Selection::default().path(args.path).globs(vec![args.pattern]).no_ignore(args.no_ignore);
    let request = Walk::default().selection(selection.clone()).include_directories(args.include_dirs);
    let found = files.walk(request.limit(MAX_KEPT_ENTRIES.max(config.max_glob_matches))).await?;
    let notes = listing::skipped_notes(&found.skipped, found.total == 0);
    if found.total == 0 {
        let hint = misses::wider_glob(&files, &selection).await;
        return Ok(Output::new("No files match.").with_data(results::Entries::default).notes(hint).notes(notes));
    }
    let line = |entry: &Entry| [entry.path.as_str(), if entry.kind == Kind::Directory { "/" } else { "" }].concat();
    let output = listing::first_lines(found.entries.iter().map(line), config.max_glob_matches);
    let output = output.when_cut(format!("{} in all; narrow `pattern` or `path`", counted(found.total, "match")));
    Ok(output.notes(notes).with_data(|| results::Entries::new(found, false)))
}
