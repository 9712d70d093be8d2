//! The `12│` before a line of a file.

use std::fmt::{self, Display};

use toolcrib_core::config::LineNumbers;

/// What goes before line `number` in a stretch that starts at line `first`.
pub(crate) fn label(style: LineNumbers, number: u64, first: u64) -> impl Display {
    fmt::from_fn(move |out| match style {
        LineNumbers::None => Ok(()),
        LineNumbers::Sparse if number != first && !number.is_multiple_of(10) => Ok(()),
        _ => write!(out, "{number}│"),
    })
}
