//! The `12│` before a line of a file.

use toolcrib_core::config::LineNumbers;

/// What goes before line `number` in a stretch that starts at line `first`.
pub(crate) fn label(style: LineNumbers, number: u64, first: u64) -> String {
    match style {
        LineNumbers::None => String::new(),
        LineNumbers::Sparse if number != first && !number.is_multiple_of(10) => String::new(),
        _ => format!("{number}│"),
    }
}
