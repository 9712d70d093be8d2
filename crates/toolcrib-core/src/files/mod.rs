//! The file port: coarse operations on plain data, and the handles through which tools use them.

mod handles;
mod requests;
mod stage;

use async_trait::async_trait;

pub use handles::{Changes, Files, Spool};
pub use requests::*;
pub(crate) use stage::Stage;

use crate::{Bytes, Error, ErrorCode, Result};

/// Where the workspace's files are. A backend owns the jail, the deny list and the undo journal.
///
/// Paths in requests are as the model gave them. Paths in replies are relative to the root, or absolute outside it.
/// Dropping a read's future should stop its work; a commit runs to its end regardless.
#[async_trait]
pub trait FileBackend: Send + Sync {
    /// An absolute key for each path, equal for all names of one file, whether or not it exists.
    async fn resolve(&self, paths: Vec<String>) -> Result<Vec<String>>;

    /// A window of a text file, in constant memory.
    async fn read_lines(&self, request: ReadLines) -> Result<Lines>;

    /// A file's bytes, or a range of them.
    async fn read_bytes(&self, request: ReadBytes) -> Result<FileBytes>;

    /// The entries beneath a directory, in path order.
    async fn walk(&self, request: Walk) -> Result<Listing>;

    /// The matches of a pattern beneath a path, in path order.
    async fn search(&self, request: Search) -> Result<Found>;

    /// Applies every operation or none. `conflict` means that a file is no longer as it was read.
    async fn commit(&self, change: ChangeSet) -> Result<Committed>;

    /// Appends to content that a later commit may use, starting it if `id` is `None`, and returns its id. Without
    /// it, `download_file` is `unavailable`.
    async fn spool(&self, _id: Option<u64>, _bytes: Bytes) -> Result<u64> {
        Err(lacks("downloads"))
    }

    /// Forgets spooled content. It must not block.
    fn release(&self, _id: u64) {}

    /// The newest changes first. Without it, `list_changes` is `unavailable`.
    async fn changes(&self, _limit: usize) -> Result<Vec<Change>> {
        Err(lacks("history of changes"))
    }

    /// Reverses a change by making a new one. Without it, `undo` is `unavailable`.
    async fn undo(&self, _request: Undo) -> Result<Undone> {
        Err(lacks("undo"))
    }

    /// Whether [`FileBackend::undo`] heeds `since`, `path` and `dry_run` as well as `id`. A backend that is given to
    /// the builder gets no request with any of the three unless it says so here.
    fn heeds_undo_options(&self) -> bool {
        false
    }

    /// Some changes and their diff. Without it, `list_changes` takes only `limit`.
    async fn review(&self, _request: Review) -> Result<Reviewed> {
        Err(lacks("review of changes"))
    }

    /// Records what other programs have changed. The reply has no id if nothing has.
    async fn checkpoint(&self, _request: Checkpoint) -> Result<Committed> {
        Err(lacks("checkpoints"))
    }
}

fn lacks(feature: &str) -> Error {
    ErrorCode::Unavailable.with(format!("this workspace's file backend has no {feature}"))
}
