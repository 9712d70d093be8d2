//! The `files` group.

mod index;
mod media;
mod misses;
mod notebooks;
mod port;
mod read;
mod search;
mod several;
mod walk;
