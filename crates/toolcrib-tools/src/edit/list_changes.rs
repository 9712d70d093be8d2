use crate::history::describe;
use crate::results;
use serde_json::json;
use toolcrib_core::ErrorCode;
use toolcrib_core::Output;
use toolcrib_core::files::Review;
use toolcrib_core::files::{Change, Files};
use toolcrib_core::{Result, Tool, arguments};

arguments! {
    /// List the changes that undo can take back, newest first.
    pub struct ListChanges for "list_changes" {
        optional {
            /// Default 20.
            #[schemars(range(min = 1))]
            limit: Option<usize>,
            id: Option<String>,
            /// This id and all later ones.
            since: Option<String>,
            /// Show what they did.
            diff: bool,
        }
    }
}

pub(super) fn tool() -> Tool {
    Tool::typed(run).returns::<results::Changes>().example(json!({"limit": 5})).into()
}

async fn run(args: ListChanges, files: Files) -> Result<Output> {
    let (changes, diff) = match id_or_since(args.id, args.since)? {
        (None, None) if !args.diff => (files.changes(args.limit.unwrap_or(20)).await?, String::new()),
        (id, since) => {
            let mut reviewed = files.review(Review::default().id(id).since(since).diff(args.diff)).await?;
            reviewed.changes.truncate(args.limit.unwrap_or(usize::MAX));
            (reviewed.changes, reviewed.diff)
        }
    };
    let lines: Vec<String> = changes.iter().map(describe).chain((!diff.is_empty()).then_some(diff)).collect();
    let text = if lines.is_empty() { "No changes yet.".to_owned() } else { lines.join("\n") };
    let change =
        |Change { id, tool, paths, path_count, undone, .. }| results::Change { id, tool, paths, path_count, undone };
    Ok(Output::new(text).with_data(move || results::Changes { changes: changes.into_iter().map(change).collect() }))
}

pub(super) fn id_or_since(id: Option<String>, since: Option<String>) -> Result<(Option<String>, Option<String>)> {
    match (id, since.filter(|since| !since.is_empty())) {
        (Some(id), Some(_)) if !id.is_empty() => {
            Err(ErrorCode::BadArguments.with("give `id` for one change or `since` for several, not both"))
        }
        (id, since) => Ok((id.filter(|_| since.is_none()), since)),
    }
}
