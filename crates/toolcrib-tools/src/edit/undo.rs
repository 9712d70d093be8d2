use serde_json::json;
use toolcrib_core::files::Changes;
use toolcrib_core::files::{Rewind, Undone};
use toolcrib_core::internal::*;
use toolcrib_core::{Result, Tool, arguments};

arguments! {
    /// Take back a change by a file tool, a command or git.
    pub struct Undo for "undo" {
        optional {
            /// Default: the newest by a file tool.
            id: Option<String>,
            /// This id and all later ones.
            since: Option<String>,
            /// Only these files.
            path: Option<String>,
            dry_run: bool,
        }
    }
}

pub(super) fn tool() -> Tool {
    Tool::typed(run)
        .guidance("take back an edit or a command exactly, instead of editing it back.")
        .example(json!({"id": "chg_12"}))
        .into()
}

async fn run(args: Undo, changes: Changes) -> Result<String> {
    let (id, since) = super::list_changes::id_or_since(args.id, args.since)?;
    let later = if since.is_some() { " and all after it" } else { "" };
    let request =
        Rewind::default().id(id).since(since).path(args.path.filter(|path| !path.is_empty())).dry_run(args.dry_run);
    let Undone { change, diff, .. } = changes.undo(request).await?;
    let verb = if args.dry_run { "Would undo" } else { "Undid" };
    Ok(format!("{verb} {} ({}){later}: {}\n{diff}", change.id, change.tool, super::list_changes::paths(&change))
        .trim_end()
        .to_owned())
}
