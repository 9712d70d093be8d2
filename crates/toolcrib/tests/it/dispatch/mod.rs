//! The path of a call, and the Rust API.

mod arguments;
mod budget;
mod custom_backend;
mod library;
mod scheduling;
