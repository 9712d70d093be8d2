//! The text that the sandbox reads: the user's registry settings, and a failed command's last words.
#![no_main]

use toolcrib_exec::fuzzing::{carried_of_npmrc, explain_failure};

libfuzzer_sys::fuzz_target!(|text: &str| {
    assert!(explain_failure(text).is_none_or(|note| note.chars().count() < 400));
    for ending in ["\n", "\r", "\n  "] {
        let carried = carried_of_npmrc(&format!("{text}{ending}//host/:_authToken=kept outside"));
        assert!(!carried.contains("kept outside") || text.contains("kept outside"), "{carried}");
    }
});
