//! The `undo` tool. The backend chooses the change, so a bare undo means the same to every caller.

use serde::{Deserialize, Serialize};
use serde_json::json;
use toolcrib_core::files::{self, Changes};
use toolcrib_core::{IntoField, Result, Tool, arguments};

use super::list_changes::check_id_or_since;
use crate::history::{Reader, describe_undo};

/// The id of a call that changed nothing. The packages send it for an explicit `None`, `null` or `undefined`.
///
/// JSON's `null` cannot mean this, because a model in strict mode sends `null` for each argument that it leaves out.
const NO_CHANGE: &str = "none";

arguments! {
    /// Take back a change by a file tool, a command or git.
    pub struct Undo for "undo" {
        optional {
            /// Default: the newest.
            #[schemars(with = "Option<String>")]
            id: ChangeId,
            /// This id and all later ones.
            #[schemars(with = "Option<String>")]
            since: ChangeId,
            /// Only these files.
            path: Option<String>,
            dry_run: bool,
        }
    }
}

/// A change's id, given as text or as a result's `change()`. Given `None`, it undoes nothing.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(transparent)]
pub struct ChangeId(Option<String>);

impl IntoField<ChangeId> for Option<String> {
    fn into_field(self) -> ChangeId {
        ChangeId(Some(self.unwrap_or_else(|| NO_CHANGE.to_owned())))
    }
}

impl IntoField<ChangeId> for Option<&str> {
    fn into_field(self) -> ChangeId {
        ChangeId(Some(self.unwrap_or(NO_CHANGE).to_owned()))
    }
}

impl IntoField<ChangeId> for String {
    fn into_field(self) -> ChangeId {
        ChangeId(Some(self))
    }
}

impl IntoField<ChangeId> for &str {
    fn into_field(self) -> ChangeId {
        ChangeId(Some(self.to_owned()))
    }
}

pub(super) fn tool() -> Tool {
    Tool::typed(run)
        .guidance("take back an edit or a command exactly, instead of editing it back.")
        .example(json!({"id": "chg_12"}))
        .into()
}

async fn run(args: Undo, changes: Changes) -> Result<String> {
    let is_bare = args.id.0.is_none() && args.since.0.is_none();
    let [id, since] = [args.id, args.since].map(|given| given.0.filter(|id| id != NO_CHANGE));
    if !is_bare && id.is_none() && since.is_none() {
        return Ok("Nothing was undone: the id is that of a call that changed nothing.".to_owned());
    }
    check_id_or_since(id.as_deref(), since.as_deref())?;

    let request = files::Undo::default().id(id).since(since).path(args.path).dry_run(args.dry_run);
    let undone = changes.undo(request.clone()).await?;
    Ok(describe_undo(&request, &undone, Reader::Model))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_missing_change_is_not_the_same_as_no_id() {
        let id = |call: Undo| json!(call)["id"].clone();
        assert_eq!(id(Undo::new()), json!(null));
        assert_eq!(id(Undo::new().id(Some("chg_1"))), "chg_1");
        assert_eq!(id(Undo::new().id(None::<&str>)), NO_CHANGE);
        assert_eq!(id(Undo::new().id(None::<String>)), NO_CHANGE);
    }
}
