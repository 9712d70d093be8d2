//! Raw operations: what a framework's workspace backend needs and no model is offered. Their results are data.

mod bytes;
mod copy;
mod entries;
mod run;
mod text;

use std::sync::OnceLock;

use serde_json::Value;
use toolcrib_core::dispatch::{Dispatcher, Unlisted};
use toolcrib_core::{ErrorCode, Output, Result, Tool};

use crate::edit::{create_directory, delete_file, edit_file, move_file};

/// Its name, the group of the tool that it counts as, and the operation under that tool's name.
type Operation = (&'static str, &'static str, fn() -> Tool);

const OPERATIONS: [Operation; 12] = [
    ("read_bytes", "files", bytes::read),
    ("read_lines", "files", text::read_lines),
    ("search", "files", text::search),
    ("stat", "files", entries::stat),
    ("list", "files", entries::list),
    ("write_bytes", "edit", bytes::write),
    ("copy", "edit", copy::tool),
    ("edit", "edit", edit_file::tool),
    ("make_directory", "edit", create_directory::tool),
    ("move", "edit", move_file::tool),
    ("remove", "edit", delete_file::tool),
    ("run", "commands", run::tool),
];

/// The operations that change nothing.
pub const READ_ONLY: [&str; 5] = ["read_bytes", "read_lines", "search", "stat", "list"];

pub fn names() -> impl Iterator<Item = &'static str> {
    OPERATIONS.iter().map(|(name, ..)| *name)
}

/// The operation of this name. Each is built when it is first wanted.
fn find(name: &str) -> Option<Tool> {
    static BUILT: [OnceLock<Tool>; OPERATIONS.len()] = [const { OnceLock::new() }; OPERATIONS.len()];
    let ((_, group, build), built) = OPERATIONS.iter().zip(&BUILT).find(|((known, ..), _)| *known == name)?;
    Some(built.get_or_init(|| build().in_group(group)).clone())
}

/// Runs an operation, and cancels it when `stop` is ready.
pub async fn call(
    dispatcher: &Dispatcher,
    name: &str,
    arguments: Value,
    stop: impl Future<Output = ()>,
) -> Result<Output> {
    if find(name).is_none() {
        let known = names().collect::<Vec<_>>().join(", ");
        return Err(ErrorCode::UnknownTool.with(format!("there is no raw operation of that name. They are: {known}")));
    }
    match dispatcher.with_unlisted(Unlisted::for_host(find)).call_until(name, arguments, stop).await {
        // Writing what is there already is no mistake in a program.
        Err(error) if error.code() == ErrorCode::NoChange && name != "edit" => Ok(Output::new(error.message())),
        result => result,
    }
}
