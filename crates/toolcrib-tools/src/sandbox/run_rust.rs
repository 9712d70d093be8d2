use serde_json::json;
use toolcrib_core::process::Language;
use toolcrib_core::{Output, Result, Tool};

use super::snippet::{Handles, sandbox_is_on, snippet_arguments};

snippet_arguments! {
    /// Compile and run Rust (std only) in a throw-away sandbox with no network or workspace.
    RunRust for "run_rust"
}

pub(super) fn tool() -> Tool {
    Tool::typed(run)
        .returns::<crate::results::Run>()
        .ignore("description")
        .available_when(sandbox_is_on)
        .example(json!({"code": "fn main() { println!(\"{}\", u64::MAX); }"}))
        .into()
}

async fn run(mut args: RunRust, handles: Handles) -> Result<Output> {
    let words: Vec<&str> =
        args.code.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|w| !w.is_empty()).collect();
    if !words.windows(2).any(|pair| pair == ["fn", "main"]) {
        // On the first line, so that the compiler's line numbers are the caller's.
        args.code = format!("fn main() {{ {}\n}}", args.code);
    }
    args.run_as(Language::Rust, handles).await
}
