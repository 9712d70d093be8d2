//! The `files` group.

mod misses;
mod notebooks;
mod port;
mod read;
mod search;
mod several;
mod walk;
