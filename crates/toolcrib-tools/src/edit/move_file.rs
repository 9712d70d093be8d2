use serde_json::json;
use toolcrib_core::files::{Changes, Move, Operation};
use toolcrib_core::{Result, Tool, arguments};

arguments! {
    /// Move or rename a file or directory.
    pub struct MoveFile for "move_file" {
        required {
            source: String,
            /// The full new path.
            destination: String,
        }
        optional {
            overwrite: bool,
        }
    }
}

pub(crate) fn tool() -> Tool {
    Tool::typed(run)
        .paths(|args| vec![args.source.clone(), args.destination.clone()])
        .example(json!({"source": "util.py", "destination": "lib/util.py"}))
        .into()
}

async fn run(args: MoveFile, changes: Changes) -> Result<String> {
    let request = Move::default().source(&args.source).destination(&args.destination).overwrite(args.overwrite);
    changes.stage(Operation::Move(request));
    Ok(format!("Moved {} to {}", args.source, args.destination))
}
