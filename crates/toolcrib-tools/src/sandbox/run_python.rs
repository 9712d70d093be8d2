use serde_json::json;
use toolcrib_core::Tool;
use toolcrib_core::process::Language;

use super::snippet::{sandbox_is_on, snippet_arguments};

snippet_arguments! {
    /// Run Python in a throw-away sandbox with no network or workspace. Print what you need.
    RunPython for "run_python"
}

pub(super) fn tool() -> Tool {
    Tool::typed(|args: RunPython, handles| args.run_as(Language::Python, handles))
        .returns::<crate::results::Run>()
        .ignore("description")
        .available_when(sandbox_is_on)
        .guidance("Use run_python to compute, plot or analyse copies of files; only `save` changes the workspace.")
        .example(json!({"code": "print(sum(range(101)))"}))
        .into()
}
