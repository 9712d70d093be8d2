//! What test runners, linters and type checkers print, and `test` scripts.
#![no_main]

libfuzzer_sys::fuzz_target!(|printed: &str| toolcrib_tools::fuzzing::read_as_every_runner(printed));
