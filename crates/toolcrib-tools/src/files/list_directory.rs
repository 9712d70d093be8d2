use std::sync::Arc;

use crate::results;
use serde_json::json;
use toolcrib_core::files::{Entry, Files, Kind, Selection, Walk};
use toolcrib_core::text::{counted, human_size};
use toolcrib_core::{Config, Output, Result, Tool, arguments};

use super::listing::{self, MAX_KEPT_ENTRIES};

arguments! {
    /// List one directory, with kinds and sizes.
    pub struct ListDirectory for "list_directory" {
        optional {
            path: String,
        }
    }
}

pub(super) fn tool() -> Tool {
    Tool::typed(run)
        .returns::<results::Entries>()
        .paths(|args| vec![args.path.clone()])
        .example(json!({"path": "src"}))
        .into()
}

async fn run(args: ListDirectory, (files, config): (Files, Arc<Config>)) -> Result<Output> {
    let selection = Selection::default().path(args.path).max_depth(1).no_ignore(true);
    let request = Walk::default().selection(selection).include_directories(true).details(true);
    let found = files.walk(request.limit(MAX_KEPT_ENTRIES.max(config.max_glob_matches))).await?;
    if found.entries.is_empty() {
        return Ok(Output::new("The directory is empty.").with_data(results::Entries::default));
    }
    let output = listing::first_lines(found.entries.iter().map(describe), config.max_glob_matches);
    let output = output.when_cut(format!("{} in all", counted(found.total, "entry")));
    let output = output.suggest("glob", (found.total > config.max_glob_matches).then_some("glob can narrow them"));
    Ok(output.with_data(|| results::Entries::new(found, true)))
}

fn describe(entry: &Entry) -> String {
    let name = listing::file_name(&entry.path);
    match entry.kind {
        Kind::Directory => format!("{name}/"),
        Kind::Link => format!("{name} -> {}", entry.link_target.as_deref().unwrap_or("?")),
        Kind::File => format!("{name} ({})", human_size(entry.size)),
        _ => format!("{name} (not a regular file)"),
    }
}
