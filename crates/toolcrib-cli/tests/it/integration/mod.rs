//! How toolcrib fits into other programs: HTTP, providers' dialects, the blocking wrapper and clients' setup.

mod blocking;
mod dialects;
mod http;
pub mod http_client;
mod http_load;
mod native;
mod seen;
mod setup;
