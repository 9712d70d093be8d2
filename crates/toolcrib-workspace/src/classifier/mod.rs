//! Says what a path is.

pub mod deny;
mod ignores;
pub mod names;

pub use ignores::Rules;
