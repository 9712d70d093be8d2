//! The `edit` group.
//!
//! These tests need the command. The others are in the crate `toolcrib-tools`.

mod concurrency;
mod crashes;
mod mounts;
mod undo;
