//! What the server and a worker say to each other.
//!
//! The worker prints [`GREETING`], and reads a [`Request`] as a line of JSON and then the input. Its stdin stays open
//! after that, and closes only if the server is gone. It answers with a [`Reply`] as a line of JSON and then the output.

use serde::{Deserialize, Serialize};
use toolcrib_core::worker::{Ending, Task};

/// Shows that the program is a worker, and of this version.
pub const GREETING: &str = concat!("toolcrib worker ", env!("CARGO_PKG_VERSION"), "\n");

#[derive(Serialize, Deserialize)]
pub struct Request {
    /// Without its input, which follows as raw bytes.
    pub task: Task,
    pub input_length: usize,
}

#[derive(Serialize, Deserialize)]
pub struct Reply {
    /// Without its output, which follows as raw bytes.
    pub ending: Ending,
    pub output_length: u64,
}
