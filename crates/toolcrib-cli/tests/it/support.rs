//! The shared support, and the command that these tests run.

pub use toolcrib_testing::*;

pub const BINARY: &str = env!("CARGO_BIN_EXE_toolcrib");

use_binary!(BINARY);
