use std::sync::Arc;

use serde_json::json;
use toolcrib_core::files::Changes;
use toolcrib_core::{Config, Output, Result, Tool, arguments};

use super::matching::Edit;
use super::slips::{self, Asking};

arguments! {
    /// Replace text that occurs exactly once in a file. Keeps its encoding and line endings. In a notebook, a `# %%` line starts a cell.
    pub struct EditFile for "edit_file" {
        required {
            path: String,
            old_string: String,
            new_string: String,
        }
        optional {
            replace_all: bool,
            dry_run: bool,
            /// Writes text that looks like a mistake.
            #[schemars(skip)]
            insist: bool,
        }
    }
}

pub(crate) fn tool() -> Tool {
    Tool::typed(run)
        .alias("old_str", "old_string")
        .alias("new_str", "new_string")
        .unlisted_flag(slips::INSIST)
        .paths(|args| vec![args.path.clone()])
        .guidance("change part of a file. There is no need to read it back.")
        .example(json!({"path": "app.py", "old_string": "retries = 3", "new_string": "retries = 5"}))
        .into()
}

async fn run(args: EditFile, (changes, config): (Changes, Arc<Config>)) -> Result<Output> {
    let edit = Edit::new(args.old_string, args.new_string).replace_all(args.replace_all);
    super::multi_edit::edit(
        changes,
        config,
        &args.path,
        vec![edit],
        Asking { dry_run: args.dry_run, insist: args.insist },
    )
    .await
}
