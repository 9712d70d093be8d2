use serde_json::json;
use toolcrib_core::files::{Changes, Operation, Remove};
use toolcrib_core::{Result, Tool, arguments};

arguments! {
    /// Delete a file, link or directory. It can be undone.
    pub struct DeleteFile for "delete_file" {
        required {
            path: String,
        }
        optional {
            recursive: bool,
        }
    }
}

pub(crate) fn tool() -> Tool {
    Tool::typed(run).paths(|args| vec![args.path.clone()]).example(json!({"path": "build", "recursive": true})).into()
}

async fn run(args: DeleteFile, changes: Changes) -> Result<String> {
    changes.stage(Operation::Remove(Remove::default().path(&args.path).recursive(args.recursive)));
    Ok(format!("Deleted {}", args.path))
}
