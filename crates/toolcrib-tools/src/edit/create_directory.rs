use serde_json::json;
use toolcrib_core::files::{Changes, Operation};
use toolcrib_core::{ErrorCode, Result, Tool, arguments};

arguments! {
    /// Create a directory and its parents.
    pub struct CreateDirectory for "create_directory" {
        required {
            path: String,
        }
    }
}

pub(crate) fn tool() -> Tool {
    Tool::typed(run).additive().paths(|args| vec![args.path.clone()]).example(json!({"path": "docs/images"})).into()
}

async fn run(args: CreateDirectory, changes: Changes) -> Result<String> {
    let operation = Operation::MakeDirectory(args.path.clone());
    match changes.check(operation.clone()).await {
        Err(error) if error.code() == ErrorCode::NoChange => {
            return Ok(format!("{} already exists; nothing was changed", args.path));
        }
        checked => checked?,
    }
    changes.stage(operation);
    Ok(format!("Created {}", args.path))
}
