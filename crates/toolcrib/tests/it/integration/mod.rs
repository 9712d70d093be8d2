//! How toolcrib fits into other programs: HTTP, providers' dialects, the blocking wrapper and clients' setup.

mod blocking;
mod dialects;
mod native;
