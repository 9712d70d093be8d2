//! What a recording parses: the sweep's snapshot, and the log of a capture.
#![no_main]

use toolcrib_workspace::fuzzing::{read_snapshot, replay_log};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    assert!(read_snapshot(input).is_none_or(|entries| entries <= input.len()));
    assert!(replay_log(input) <= input.len());
});
