use std::borrow::Cow;
use std::sync::Arc;

use serde_json::json;
use toolcrib_core::files::Changes;
use toolcrib_core::internal::*;
use toolcrib_core::text::diff;
use toolcrib_core::{Config, ErrorCode, Output, Result, Tool, arguments, blocking};

use super::document::{Document, detect};
use super::matching::Edit;
use super::{SHORT_DIFF_BYTES, slips};
use crate::syntax;

arguments! {
    /// Make several edits to one file, all or nothing.
    pub struct MultiEdit for "multi_edit" {
        required {
            path: String,
            /// Applied in order, each as in edit_file.
            #[schemars(length(min = 1))]
            edits: Vec<Edit>,
        }
        optional {
            dry_run: bool,
        }
    }
}

pub(super) fn tool() -> Tool {
    let edits = json!([{"old_string": "import os", "new_string": "import sys"}, {"old_string": "os.", "new_string": "sys.", "replace_all": true}]);
    Tool::typed(run).paths(|args| vec![args.path.clone()]).example(json!({"path": "app.py", "edits": edits})).into()
}

async fn run(args: MultiEdit, (changes, config): (Changes, Arc<Config>)) -> Result<Output> {
    edit(changes, config, &args.path, args.edits, args.dry_run).await
}

pub(super) async fn edit(
    changes: Changes,
    config: Arc<Config>,
    path: &str,
    edits: Vec<Edit>,
    dry_run: bool,
) -> Result<Output> {
    let file = changes.load(path).await?;
    blocking(move || {
        let encoding = detect(&file.path, &file.bytes)?;
        let (mut bytes, mut notes) = (Cow::Borrowed(&*file.bytes), Vec::from_iter(encoding.note()));
        for (index, edit) in edits.iter().enumerate() {
            let which =
                if edits.len() > 1 { format!("edit {} of {}: ", index + 1, edits.len()) } else { String::new() };
            let edited = edit.apply(&bytes, encoding, config.max_file_bytes.bytes()).map_err(|error| {
                let unchanged = if edits.len() > 1 { " is unchanged" } else { "" };
                error.code().with(format!("{}{unchanged}: {which}{}", file.path, error.message()))
            })?;
            notes.extend(edited.note.map(|note| which + &note));
            bytes = Cow::Owned(edited.bytes);
        }
        if *bytes == *file.bytes {
            return Err(
                ErrorCode::NoChange.with(format!("{} already reads that way, so nothing was changed", file.path))
            );
        }
        let (before, after) = (Document::new(&file.bytes, encoding), Document::new(&bytes, encoding));
        let mut hunks = diff::unified(before.text(), after.text(), 2);
        if hunks.is_empty() {
            hunks.push_str("Only line endings differ.");
        }
        notes.extend(syntax::warning(&file.path, Some(before.text()), after.text()));
        let output = Output::new(format!("{} {}\n{hunks}", if dry_run { "Would edit" } else { "Edited" }, file.path))
            .notes(notes);
        let output = slips::report(output, slips::find(&file.path, before.text(), after.text()), dry_run);
        changes.set_dry_run(dry_run);
        changes.replace(&file, bytes.into_owned());
        Ok(if dry_run { output } else { output.show_first(SHORT_DIFF_BYTES) })
    })
    .await
}
