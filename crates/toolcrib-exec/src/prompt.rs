//! Guesses when a program has finished speaking and waits for input.
//!
//! No system tells that for every program, so it goes by what a person would see: the output has paused, and ends in
//! something like `>>> ` or `Name? `. A wrong guess costs one more call, and loses nothing.

use toolcrib_core::process::clean;

/// How much of the end of the output is looked at.
const LAST_BYTES: usize = 512;

const PROMPT_ENDINGS: [char; 9] = [':', '>', '?', '$', '#', ')', ']', '›', '»'];

pub fn ends_in_prompt(output: &[u8]) -> bool {
    let text = clean(&output[output.len().saturating_sub(LAST_BYTES)..]);
    text.trim_end_matches(' ').ends_with(PROMPT_ENDINGS)
}

/// The keys that a person would press to type `text`. A program that reads single keys knows Enter only as a carriage
/// return, and for any other the terminal turns that back.
pub fn as_typed(text: &[u8]) -> Vec<u8> {
    let mut keys = Vec::with_capacity(text.len());
    for (index, &byte) in text.iter().enumerate() {
        if byte != b'\n' {
            keys.push(byte);
        } else if !text[..index].ends_with(b"\r") {
            keys.push(b'\r');
        }
    }
    keys
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_prompt_is_an_unfinished_line_that_asks() {
        for prompt in [">>> ", "x\r\n(Pdb) ", "Go on? [y/N]", "\x1b[1mName:\x1b[0m "] {
            assert!(ends_in_prompt(prompt.as_bytes()), "{prompt}");
        }
        for other in ["", "Errors:\n", "test_a.py .. ", "Building..."] {
            assert!(!ends_in_prompt(other.as_bytes()), "{other}");
        }
    }
}
