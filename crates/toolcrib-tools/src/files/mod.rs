//! The `files` group.

mod glob;
mod grep_files;
mod list_directory;
pub(crate) mod listing;
pub(crate) mod matches;
pub(crate) mod misses;
pub(crate) mod numbering;
#[cfg(feature = "media")]
mod picture;
pub(crate) mod read_file;
pub(crate) mod read_media_file;
mod read_output;
mod tree;
pub(crate) mod view;
mod window;

use toolcrib_core::Tool;

#[cfg(feature = "code")]
use crate::code::headings;

#[cfg(not(feature = "code"))]
async fn headings(_: &toolcrib_core::files::Files, _: &toolcrib_core::worker::Worker, _: &[&str]) -> matches::Headings {
    matches::Headings::new()
}

pub(crate) mod args {
    pub use super::glob::Glob;
    pub use super::grep_files::{GrepFiles, GrepMode};
    pub use super::list_directory::ListDirectory;
    pub use super::read_file::ReadFile;
    pub use super::read_media_file::ReadMediaFile;
    pub use super::read_output::ReadOutput;
    pub use super::tree::Tree;
}

pub(crate) fn tools() -> Vec<Tool> {
    vec![
        read_file::tool(),
        list_directory::tool(),
        tree::tool(),
        glob::tool(),
        grep_files::tool(),
        read_media_file::tool(),
        read_output::tool(),
    ]
}
