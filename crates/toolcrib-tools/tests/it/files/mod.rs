//! The `files` group.

mod encodings;
mod misses;
mod notebooks;
mod port;
mod read;
mod search;
mod several;
mod walk;
