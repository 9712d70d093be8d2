//! Git's files, read without running git.
//!
//! Nothing here starts a process or writes a file. A command may have written any of these files, so no parser
//! trusts a length or a count that it reads.
//!
//! - [`Layout`] says where a working tree keeps its repository, and [`Tracked`] which of its files are in the index.
//! - [`role`] says what a file in a git directory is for.

#![allow(dead_code, reason = "what reads values is on its way")]

mod bytes;
mod config;
mod files;
mod id;
mod index;
mod layout;
mod role;
mod tracked;

pub use files::{Disk, Files};
pub use layout::Layout;
pub use role::{Role, directory_of, owner_of, role};
pub use tracked::Tracked;
