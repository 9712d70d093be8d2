//! The path of a call, and the Rust API.
//!
//! These tests need the command. The others are in the crate `toolcrib`.

mod approval;
mod cancellation;
mod data;
mod interruption;
mod keys;
mod log;
mod reload;
mod settings;
