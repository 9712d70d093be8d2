//! Token counts, beside those of another implementation.
#![no_main]

use toolcrib_host::fuzzing::count_tokens;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let peers = [("gpt-4o", tiktoken_rs::o200k_base_singleton()), ("gpt-4", tiktoken_rs::cl100k_base_singleton())];
    for (model, peer) in peers {
        assert_eq!(count_tokens(model, text), peer.encode_ordinary(text).len(), "{model}");
    }
});
