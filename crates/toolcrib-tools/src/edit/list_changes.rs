//! The `list_changes` tool.

use serde_json::json;
use toolcrib_core::files::{Change, Files, Review};
use toolcrib_core::{ErrorCode, Output, Result, Tool, arguments};

use crate::history::{Reader, describe};
use crate::results;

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
    check_id_or_since(args.id.as_deref(), args.since.as_deref())?;
    let (changes, diff) = if args.id.is_none() && args.since.is_none() && !args.diff {
        (files.changes(args.limit.unwrap_or(20)).await?, String::new())
    } else {
        let mut reviewed = files.review(Review::default().id(args.id).since(args.since).diff(args.diff)).await?;
        reviewed.changes.truncate(args.limit.unwrap_or(usize::MAX));
        (reviewed.changes, reviewed.diff)
    };

    let mut lines: Vec<String> = changes.iter().map(|change| describe(change, Reader::Model)).collect();
    if !diff.is_empty() {
        lines.push(diff);
    }
    let text = if lines.is_empty() { "No changes yet.".to_owned() } else { lines.join("\n") };
    Ok(Output::new(text).with_data(move || results::Changes { changes: changes.into_iter().map(as_data).collect() }))
}

fn as_data(change: Change) -> results::Change {
    let Change { id, time, tool, command, exit_code, agent, in_background, paths, path_count, undone, .. } = change;
    results::Change { id, time, tool, command, exit_code, agent, in_background, paths, path_count, undone }
}

pub(super) fn check_id_or_since(id: Option<&str>, since: Option<&str>) -> Result<()> {
    if id.is_some() && since.is_some() {
        return Err(ErrorCode::BadArguments.with("give `id` for one change or `since` for several, not both"));
    }
    Ok(())
}
