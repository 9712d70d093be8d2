//! What a sweep parses: its own baseline, and git's index and packed refs.
#![no_main]

use toolcrib_workspace::fuzzing::{read_baseline, same_meaning};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    assert!(read_baseline(input).is_none_or(|entries| entries <= input.len()));
    let (one, other) = input.split_at(input.len() / 2);
    if one.starts_with(b"DIRC") == other.starts_with(b"DIRC") {
        assert_eq!(same_meaning(one, other), same_meaning(other, one));
    }
    same_meaning(input, input);
});
