//! The `utilities` group.
//!
//! These tests need the command. The others are in the crate `toolcrib-tools`.

mod calculator;
mod notes;
