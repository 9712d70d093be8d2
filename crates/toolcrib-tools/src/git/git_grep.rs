use std::sync::Arc;

use crate::results;
use serde_json::json;
use toolcrib_core::git::{Git, GrepRequest, quoted};
use toolcrib_core::text::counted;
use toolcrib_core::{Config, Output, Result, Tool, arguments};

use crate::files::listing::skipped_notes;
use crate::files::misses;

arguments! {
    /// Search tracked files, now or at a commit.
    pub struct GitGrep for "git_grep" {
        required {
            /// A regex.
            pattern: String,
        }
        optional {
            /// A commit to search.
            r#ref: Option<String>,
            path: Option<String>,
            ignore_case: bool,
            /// A repository below the root.
            repo: String,
        }
    }
}

pub(super) fn tool() -> Tool {
    Tool::typed(run)
        .returns::<results::Matches>()
        .alias("-i", "ignore_case")
        .alias("repo_path", "repo")
        .example(json!({"pattern": "fn parse", "ref": "v1.0"}))
        .into()
}

async fn run(args: GitGrep, (git, config): (Git, Arc<Config>)) -> Result<Output> {
    let request = GrepRequest::default().repo(args.repo).pattern(args.pattern).revision(args.r#ref).path(args.path);
    let request = request.ignore_case(args.ignore_case);
    let mut found = git.reader()?.grep(request.clone()).await?;
    let denied =
        (found.denied > 0).then(|| format!("{} not searched: denied or behind a link", counted(found.denied, "file")));
    let skipped = skipped_notes(&found.skipped, found.files.is_empty());
    let notes = Vec::from_iter(found.notes.drain(..).chain(denied.into_iter().chain(skipped).map(Into::into)));
    if found.files.is_empty() {
        let hint = other_reading(&git, &request).await;
        return Ok(Output::new("No matches.")
            .notes(hint)
            .notes(notes)
            .with_data(|| results::Matches::new(Vec::new(), true)));
    }
    let (mut text, mut matches, mut shown_bytes) = (String::new(), 0, usize::MAX);
    for file in &found.files {
        text += &format!("{}\n", quoted(&file.path));
        for line in &file.lines {
            text += &format!("{}:{}\n", line.number, line.text);
            matches += 1;
            if matches == config.max_grep_matches {
                shown_bytes = text.len();
            }
        }
    }
    let totals = format!("{} in {}", counted(matches, "match"), counted(found.files.len(), "file"));
    let output = Output::new(text).show_first(shown_bytes).notes(notes);
    let output = output.with_data(move || results::Matches::new(found.files, !found.incomplete));
    Ok(match found.incomplete {
        true => output.mark_truncated().note(format!("truncated: stopped after {totals}; narrow the search")),
        false => output.when_cut(totals),
    })
}

/// Advice, if the pattern matches when it is taken in another way.
async fn other_reading(git: &Git, request: &GrepRequest) -> Option<String> {
    for reading in misses::readings(&request.pattern, false, false).into_iter().filter(|reading| !reading.multiline) {
        match git.reader().ok()?.grep(request.clone().pattern(&reading.pattern)).await {
            Ok(found) if !found.files.is_empty() => return Some(reading.advice(found.files.len())),
            _ => {}
        }
    }
    None
}
