//! Serves a toolcrib toolbox over MCP, and mounts other MCP servers.
//!
//! Depend on the `toolcrib` crate: only what its manual shows is stable.

mod elicit;
mod flight;
mod http;
pub mod mount;
mod server;
mod shutdown;
mod stdio;

pub use http::{HttpOptions, HttpServer, bind_http};
pub use server::serve_stdio;
