//! The built-in tools of toolcrib: a directory for each group and a file for each tool. Nothing here does I/O itself.
//!
//! Depend on the `toolcrib` crate: only what its manual shows is stable.

pub mod authoring;
#[cfg(feature = "code")]
mod code;
mod commands;
#[cfg(feature = "data")]
mod data;
mod documents;
mod edit;
mod files;
mod git;
pub mod history;
#[cfg(any(feature = "documents", feature = "web"))]
mod markup;
pub mod next_steps;
pub mod raw;
pub mod results;
mod sandbox;
mod skills;
mod syntax;
mod toolchain;
mod utilities;
#[cfg(feature = "web")]
pub mod web;

use toolcrib_core::Tool;
use toolcrib_core::tool::native;
use toolcrib_core::worker::Job;

/// The arguments of each built-in tool, for typed calls.
pub mod args {
    pub use crate::authoring::args::*;
    #[cfg(feature = "code")]
    pub use crate::code::args::*;
    pub use crate::commands::args::*;
    #[cfg(feature = "data")]
    pub use crate::data::args::*;
    pub use crate::edit::args::*;
    pub use crate::files::args::*;
    pub use crate::git::args::*;
    pub use crate::sandbox::args::*;
    pub use crate::skills::args::*;
    pub use crate::toolchain::args::*;
    pub use crate::utilities::args::*;
    #[cfg(feature = "web")]
    pub use crate::web::args::*;
}

/// What the targets in `fuzz/` call.
#[cfg(fuzzing)]
pub mod fuzzing {
    #[cfg(feature = "data")]
    pub use crate::data::follow_path;
    pub use crate::edit::fuzzing::*;
    pub use crate::toolchain::read_as_every_runner;
    #[cfg(feature = "web")]
    pub use crate::web::page_as_markdown;
}

/// Every built-in tool, in the order in which they are listed.
pub fn all() -> Vec<Tool> {
    let groups = [
        ("files", files::tools()),
        ("edit", edit::tools()),
        #[cfg(feature = "code")]
        ("code", code::tools()),
        #[cfg(feature = "data")]
        ("data", data::tools()),
        ("git", git::tools()),
        ("commands", commands::tools()),
        ("sandbox", sandbox::tools()),
        ("toolchain", toolchain::tools()),
        #[cfg(feature = "web")]
        ("web", web::tools()),
        ("utilities", utilities::tools()),
        ("skills", skills::tools()),
        ("authoring", authoring::tools()),
    ];
    groups.into_iter().flat_map(|(group, tools)| tools.into_iter().map(|tool| tool.in_group(group))).collect()
}

/// The commands of Anthropic's text editor that no listed tool carries out as it is.
pub fn editor_command(name: &str) -> Option<Tool> {
    match name {
        native::VIEW => Some(files::view::tool().in_group("files")),
        native::INSERT => Some(edit::insert::tool().in_group("edit")),
        _ => None,
    }
}

/// The jobs that a worker process can run.
pub fn jobs() -> Vec<Job> {
    #[cfg_attr(not(feature = "data"), allow(unused_mut))]
    let mut jobs = documents::jobs();
    #[cfg(feature = "code")]
    jobs.extend(code::jobs());
    #[cfg(feature = "data")]
    jobs.extend(data::jobs());
    #[cfg(feature = "web")]
    jobs.extend(web::jobs());
    jobs
}
