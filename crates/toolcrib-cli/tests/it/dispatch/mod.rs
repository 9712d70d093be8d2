//! The path of a call, and the Rust API.

mod approval;
mod arguments;
mod budget;
mod cancellation;
mod data;
mod interruption;
mod keys;
mod library;
mod scheduling;
mod settings;
