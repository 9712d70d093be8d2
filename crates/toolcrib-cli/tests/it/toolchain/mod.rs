//! The `toolchain` group, on real projects with real runners.
//!
//! These tests need the command. The others are in the crate `toolcrib-tools`.

mod format;
mod workflow;
