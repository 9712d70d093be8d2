//! What toolcrib's integration tests share. It is not published.
//!
//! A test makes a scratch [`Workspace`] and calls tools in it, and then looks at the files:
//!
//! ```ignore
//! let workspace = Workspace::with(&[("a", "old")]);
//! workspace.tools().ok("edit_file", json!({"path": "a", "old_string": "old", "new_string": "new"}));
//! assert_eq!(workspace.text("a"), "new");
//! ```
//!
//! Each test binary says once, in its `main.rs`, which program is the supervisor and the worker: itself
//! ([`act_as_helper!`]), or the `toolcrib` command ([`use_binary!`]). Only `toolcrib-cli` has that command, so a test
//! that uses [`Workspace::cli`] or [`Workspace::serve`] lives there, and every other test lives with its logic.
#![allow(clippy::unwrap_used, reason = "a failed unwrap is a failed test")]

mod checks;
pub mod documents;
mod mcp;
pub mod models;
mod process;
#[doc(hidden)]
pub mod program;
mod repo;
pub mod server;
mod tools;
pub mod web;
mod workspace;

pub use checks::{assert_contains, assert_starts_with, eventually, have, seeded, skip, tool_python};
#[doc(hidden)]
pub use ctor::declarative::ctor;
pub use mcp::McpClient;
pub use process::{Pid, Ran, Signal, is_root};
pub use repo::{IDENTITY, Repo};
pub use tools::Tools;
pub use workspace::Workspace;
