use serde_json::json;
use toolcrib_core::{Output, Result, Tool, arguments, blocking};

arguments! {
    /// A unified diff of two texts (not paths).
    pub struct Diff for "diff" {
        required {
            old: String,
            new: String,
        }
        optional {
            /// Lines round each change (default 3)
            context: Option<u32>,
        }
    }
}

pub(super) fn tool() -> Tool {
    Tool::typed(run).example(json!({"old": "a\nb\n", "new": "a\nc\n"})).into()
}

async fn run(Diff { old, new, context }: Diff, (): ()) -> Result<Output> {
    if old == new {
        return Ok(Output::new("The texts are identical."));
    }
    blocking(move || {
        let hunks = toolcrib_core::text::diff::unified(&old, &new, context.unwrap_or(3) as usize);
        let output = Output::new(format!("--- old\n+++ new\n{hunks}"));
        Ok(if old.lines().eq(new.lines()) { output.note("the texts differ only in line endings") } else { output })
    })
    .await
}
