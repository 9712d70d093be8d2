//! The `git` group, on real repositories.
//!
//! These tests need the command. The others are in the crate `toolcrib-tools`.

mod as_command;
mod hostile;
mod writing;
