//! How toolcrib fits into other programs: HTTP, providers' dialects, the blocking wrapper and clients' setup.
//!
//! These tests need the command. The others are in the crate `toolcrib`.

mod http;
pub mod http_client;
mod http_load;
mod seen;
mod setup;
