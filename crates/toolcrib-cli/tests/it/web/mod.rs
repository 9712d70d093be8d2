//! The `web` group. All traffic goes to loopback servers that the test itself started.
//!
//! These tests need the command. The others are in the crate `toolcrib-tools`.

mod fetch_providers;
mod requests;
mod search_failures;
mod tls;
mod transport;
