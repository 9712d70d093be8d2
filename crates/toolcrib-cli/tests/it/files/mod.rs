//! The `files` group.
//!
//! These tests need the command. The others are in the crate `toolcrib-tools`.

mod index;
mod media;
mod walk;
