//! A model's streamed reply. The input is the text of its events.
#![no_main]

// By path, since its crate would bring an HTTP client and TLS into every fuzz build.
#[path = "../../crates/toolcrib-agents/src/provider/stream.rs"]
mod stream;

use toolcrib_core::tool::{Dialect, Turn};

libfuzzer_sys::fuzz_target!(|events: &str| {
    let Some(message) = stream::assemble(events) else { return };
    // A stream is whole at its last event, and whatever follows changes nothing.
    assert_eq!(stream::assemble(&format!("{events}\ndata: {{")).as_ref(), Some(&message));
    if let Ok(turn) = Turn::parse(Dialect::Anthropic, &message) {
        assert!(turn.calls().is_empty() || turn.messages(&[]).len() == 1);
    }
});
