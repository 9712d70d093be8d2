//! The path of a call, and the Rust API.

mod arguments;
mod budget;
mod library;
mod scheduling;
