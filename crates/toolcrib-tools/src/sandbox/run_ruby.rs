use serde_json::json;
use toolcrib_core::Tool;
use toolcrib_core::process::Language;

use super::snippet::{sandbox_is_on, snippet_arguments};

snippet_arguments! {
    /// Run Ruby in a throw-away sandbox with no network or workspace. Print what you need.
    RunRuby for "run_ruby"
}

pub(super) fn tool() -> Tool {
    Tool::typed(|args: RunRuby, handles| args.run_as(Language::Ruby, handles))
        .returns::<crate::results::Run>()
        .ignore("description")
        .available_when(sandbox_is_on)
        .example(json!({"code": "puts (1..100).sum"}))
        .into()
}
