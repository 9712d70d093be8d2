//! The `code` group, documents and the syntax warning.
//!
//! These tests need the command. The others are in the crate `toolcrib-tools`.

mod documents;
mod outline_limits;
mod syntax_warning;
