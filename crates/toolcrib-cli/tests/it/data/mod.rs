//! The `data` group and the worker.
//!
//! These tests need the command. The others are in the crate `toolcrib-tools`.

mod jq;
mod worker;
mod xlsx;
