//! Git's index, refs, reflogs, reftables and packs, as undo reads them. The input holds two git directories.
#![no_main]

use toolcrib_workspace::fuzzing::undo_git_values;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    undo_git_values(input);
});
