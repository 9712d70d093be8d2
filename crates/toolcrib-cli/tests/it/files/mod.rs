//! The `files` group.

mod media;
mod misses;
mod port;
mod read;
mod search;
mod walk;
