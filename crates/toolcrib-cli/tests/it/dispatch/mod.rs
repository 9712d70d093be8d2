//! The path of a call, and the Rust API.

mod approval;
mod arguments;
mod budget;
mod cancellation;
mod data;
mod interruption;
mod keys;
mod library;
mod log;
mod reload;
mod scheduling;
mod settings;
