use serde_json::json;
use toolcrib_core::files::{self, Changes};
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
    let request = files::Undo::default()
        .id(id)
        .since(since)
        .path(args.path.filter(|path| !path.is_empty()))
        .dry_run(args.dry_run);
    Ok(crate::history::describe_undo(&request, &changes.undo(request.clone()).await?))
}
