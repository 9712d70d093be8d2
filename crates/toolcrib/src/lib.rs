//! The tools an LLM agent needs: typed, read-only until you say otherwise, exact to the byte, undoable and bounded in
//! tokens.
//!
//! ```
//! use serde_json::json;
//! use toolcrib::{Dialect, Toolbox};
//!
//! # #[tokio::main]
//! # async fn main() -> toolcrib::Result<()> {
//! let toolbox = Toolbox::builder().root(".").build()?;
//! let definitions = toolbox.definitions(Dialect::Anthropic); // hand these to the model
//! let found = toolbox.call("grep_files", json!({"pattern": "pub struct Toolbox"})).await?;
//! assert!(found.text().contains("src/toolbox.rs"));
//! # Ok(())
//! # }
//! ```

#[cfg(feature = "agents")]
pub mod agents;
mod blocking;
mod builder;
mod config;
#[cfg(feature = "agents")]
mod fork;
mod toolbox;
#[cfg(feature = "web")]
pub mod web;

pub use blocking::BlockingToolbox;
pub use builder::{ToolSet, ToolboxBuilder};
pub use config::Config;
#[cfg(feature = "agents")]
pub use fork::{Fork, ForkReport};
pub use toolbox::Toolbox;
/// For toolcrib's own front ends only.
#[cfg(feature = "agents")]
#[doc(hidden)]
pub use toolcrib_agents::call_for_program as call_on_fork;
pub use toolcrib_core::audit::AuditRecord;
pub use toolcrib_core::call::{Approval, Question};
pub use toolcrib_core::config::Settings;
pub use toolcrib_core::dispatch::{PendingCall, ToolCall};
pub use toolcrib_core::files::{Changes, Files};
pub use toolcrib_core::tool::{Annotations, Definition, Dialect, Turn};
pub use toolcrib_core::{
    Arguments, Error, ErrorCode, Handle, IntoField, Media, Output, Result, Todo, TodoStatus, Tokenizer, Tool,
    ToolBuilder,
};
#[cfg(feature = "mcp")]
pub use toolcrib_mcp::{HttpOptions, HttpServer};

/// The arguments of each built-in tool, for [`Toolbox::call_typed`].
pub mod args {
    #[cfg(feature = "agents")]
    pub use toolcrib_agents::args::*;
    pub use toolcrib_tools::args::*;
}

/// What [`Output::data_as`] gives for each built-in tool.
pub mod data {
    pub use toolcrib_tools::results::*;
}

/// The file port: what [`Files`] and [`Changes`] take and give, and the trait for a backend of your own.
pub mod files {
    pub use toolcrib_core::Bytes;
    pub use toolcrib_core::files::{
        Change, ChangeSet, Checkpoint, Committed, Entry, Expect, FileBackend, FileBytes, FileMatches, Found, FoundLine,
        Kind, Line, Lines, Listing, Move, Operation, Owner, ReadBytes, ReadLines, Remove, Review, Reviewed, Search,
        Selection, Skipped, ToolCall, Undo, Undone, Walk, Write, Yield,
    };
    pub use toolcrib_core::report::Note;
}

/// The attribute to put on an implementation of one of this crate's async traits.
pub use async_trait::async_trait;

/// Call this first in `main`, so that toolcrib can start your program again as its process supervisor and as the
/// worker for risky parsers. In those processes it never returns.
///
/// Without it, toolcrib uses `worker_program`, or `toolcrib` on the `PATH`.
pub fn init() {
    toolcrib_exec::run_if_helper(toolcrib_tools::jobs);
    toolcrib_host::forks::run_if_helper();
}
