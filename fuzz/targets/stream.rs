//! A model's streamed reply. The input is the text of its events.
#![no_main]

use toolcrib_core::tool::{Dialect, Turn};

libfuzzer_sys::fuzz_target!(|events: &str| {
    let Some(message) = toolcrib_agents::assemble_stream(events) else { return };
    // A stream is whole at its last event, and whatever follows changes nothing.
    assert_eq!(toolcrib_agents::assemble_stream(&format!("{events}\ndata: {{")).as_ref(), Some(&message));
    if let Ok(turn) = Turn::parse(Dialect::Anthropic, &message) {
        assert!(turn.calls().is_empty() || turn.messages(&[]).len() == 1);
    }
});
