//! A model's reply, with calls of the providers' own tools. The input is JSON, or a patch's path and diff cut at a NUL.
#![no_main]

use serde_json::{Value, json};
use toolcrib_core::tool::{Dialect, Turn};

libfuzzer_sys::fuzz_target!(|input: &str| {
    let reply: Value = match input.split_once('\0') {
        Some((path, diff)) => {
            json!([{"type": "apply_patch_call", "operation": {"type": "update_file", "path": path, "diff": diff}}])
        }
        None => serde_json::from_str(input).unwrap_or_default(),
    };
    for dialect in [Dialect::OpenAi, Dialect::OpenAiResponsesNative, Dialect::AnthropicNative, Dialect::Gemini] {
        let Ok(turn) = Turn::parse(dialect, &reply) else { continue };
        assert!(turn.calls().is_empty() || !turn.messages(&[]).is_empty(), "a call has no result");
        for call in turn.calls().iter().filter(|_| input.contains('\0')) {
            let patch = call.arguments["patch"].as_str().unwrap();
            let names_a_file = |line: &&str| line.starts_with("*** ") && line.contains(':');
            assert_eq!(patch.split(['\n', '\r']).filter(names_a_file).count(), 1, "{patch:?}");
        }
    }
});
