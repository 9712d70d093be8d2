//! The text that the sandbox reads: the user's registry settings, and a failed command's last words.
#![no_main]

use toolcrib_exec::fuzzing::{carried_in_each_format, explain_failure};

libfuzzer_sys::fuzz_target!(|text: &str| {
    assert!(explain_failure(text).is_none_or(|note| note.chars().count() < 400));
    carried_in_each_format(text);
    for ending in ["\n", "\r", "\n  "] {
        let [npmrc, ..] = carried_in_each_format(&format!("{text}{ending}//host/:_authToken=kept outside"));
        assert!(!npmrc.contains("kept outside") || text.contains("kept outside"), "{npmrc}");
    }
});
