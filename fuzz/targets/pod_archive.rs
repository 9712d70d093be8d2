//! The archives in which a fork's files come back from a pod.
#![no_main]

use std::path::Component;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    for path in toolcrib_workspace::fuzzing::paths_in_archive(input) {
        assert!(path.starts_with("files") || path.starts_with("state"));
        assert!(path.components().count() > 1 && path.components().all(|name| matches!(name, Component::Normal(_))));
    }
});
