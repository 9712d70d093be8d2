//! Fits a file backend that the embedding program supplies to the file port.
//!
//! The dispatcher leaves approval to the backend, because only a backend knows exactly what a change will do. One that
//! is given to the builder knows nothing of calls or approval, so this adapter asks on its behalf: it has the backend
//! check the change in a dry run, shows the person a diff, and only then passes the change on.

use std::sync::Arc;

use async_trait::async_trait;
use toolcrib_core::files::{
    Change, ChangeSet, Checkpoint, Committed, FileBackend, FileBytes, Found, Lines, Listing, Operation, ReadBytes,
    ReadLines, Review, Reviewed, Search, Undo, Undone, Walk, Write,
};
use toolcrib_core::git::quoted;
use toolcrib_core::report::HostCause;
use toolcrib_core::text::{decode, diff, human_size};
use toolcrib_core::{Bytes, Call, ErrorCode, Ports, Result, blocking};

/// A larger file is named in a question, with its size, and not compared.
const MAX_COMPARED_BYTES: u64 = 8 << 20;

/// Puts `backend` behind the file port.
pub fn install(backend: Arc<dyn FileBackend>, ports: &mut Ports) {
    ports.set_per_call::<dyn FileBackend>(move |call| {
        Arc::new(CustomFiles { backend: backend.clone(), call: call.clone() })
    });
}

struct CustomFiles {
    backend: Arc<dyn FileBackend>,
    call: Call,
}

impl CustomFiles {
    /// What a person is shown of `change`.
    async fn describe(&self, change: &ChangeSet) -> Result<String> {
        let mut text = String::new();
        for operation in &change.operations {
            text += &match operation {
                Operation::Write(write) => self.describe_write(write, change.outside_jail).await?,
                Operation::Remove(remove) => {
                    let extent = if remove.recursive { ", with all that it holds" } else { "" };
                    format!("remove {}{extent}\n", quoted(&remove.path))
                }
                Operation::Move(moved) => {
                    let extent = if moved.overwrite { ", replacing what is there" } else { "" };
                    format!("rename {} to {}{extent}\n", quoted(&moved.source), quoted(&moved.destination))
                }
                Operation::MakeDirectory(path) => format!("make the directory {}\n", quoted(path)),
                other => format!("{other:?}\n"),
            };
        }
        Ok(text)
    }

    /// A diff if both the old and the new content are text, and otherwise one line.
    async fn describe_write(&self, write: &Write, outside_jail: bool) -> Result<String> {
        let path = quoted(&write.path).into_owned();
        if write.as_link {
            return Ok(format!("{path}: link to {}\n", quoted(&String::from_utf8_lossy(&write.content))));
        }
        if write.spool.is_some() {
            return Ok(format!("{path}: write the content that was downloaded or copied\n"));
        }

        let mode_line = match write.executable {
            Some(true) => format!("{path}: make it executable\n"),
            Some(false) => format!("{path}: make it not executable\n"),
            None => String::new(),
        };
        let size = write.content.len() as u64;
        let hash = blake3::hash(&write.content).to_hex();
        let summary = format!("{path}: write a file ({}, {})\n", human_size(size), &hash[..12]);

        let request = ReadBytes::default().path(&write.path).max_bytes(MAX_COMPARED_BYTES).for_change(true);
        let (old_name, old) = match self.backend.read_bytes(request.outside_jail(outside_jail)).await {
            _ if size > MAX_COMPARED_BYTES => return Ok(mode_line + &summary),
            Ok(file) => (format!("a/{path}"), file.bytes),
            Err(error) if error.code() == ErrorCode::NotFound => ("/dev/null".to_owned(), Bytes::default()),
            Err(_) => return Ok(mode_line + &summary),
        };

        let new = write.content.clone();
        blocking(move || {
            let hunks = hunks(&path, &old, &new);
            Ok(mode_line + &hunks.map_or(summary, |hunks| format!("--- {old_name}\n+++ b/{path}\n{hunks}")))
        })
        .await
    }
}

/// `None` if either side is not text, or if the texts are the same.
fn hunks(path: &str, old: &[u8], new: &[u8]) -> Option<String> {
    let text = |bytes| decode(path, bytes, None).ok().filter(|decoded| !decoded.lossy);
    Some(diff::unified(&text(old)?.text, &text(new)?.text, 3)).filter(|hunks| !hunks.is_empty())
}

#[async_trait]
impl FileBackend for CustomFiles {
    async fn commit(&self, change: ChangeSet) -> Result<Committed> {
        if self.call.needs_approval() && !change.dry_run {
            // Nobody is asked about a change that the backend would refuse.
            self.backend.commit(change.clone().dry_run(true)).await?;
            let action = self.describe(&change).await?;
            self.call.approve(|| action).await?;
        }
        self.backend.commit(change).await
    }

    async fn undo(&self, request: Undo) -> Result<Undone> {
        // A backend that reads only `id` would carry out a dry run, or undo the whole change in place of one path.
        let has_options = request.since.is_some() || request.path.is_some() || request.dry_run;
        if has_options && !self.backend.heeds_undo_options() {
            return Err(HostCause::UndoOptionsUnsupported.into());
        }

        if self.call.needs_approval() && !request.dry_run {
            let mut action = format!("undo {}\n", serde_json::json!(request));
            if self.backend.heeds_undo_options() {
                action += &self.backend.undo(request.clone().dry_run(true)).await?.diff;
            }
            self.call.approve(|| action).await?;
        }
        self.backend.undo(request).await
    }

    // The rest change nothing that needs approval.

    async fn resolve(&self, paths: Vec<String>) -> Result<Vec<String>> {
        self.backend.resolve(paths).await
    }

    async fn read_lines(&self, request: ReadLines) -> Result<Lines> {
        self.backend.read_lines(request).await
    }

    async fn read_bytes(&self, request: ReadBytes) -> Result<FileBytes> {
        self.backend.read_bytes(request).await
    }

    async fn walk(&self, request: Walk) -> Result<Listing> {
        self.backend.walk(request).await
    }

    async fn search(&self, request: Search) -> Result<Found> {
        self.backend.search(request).await
    }

    async fn spool(&self, id: Option<u64>, bytes: Bytes) -> Result<u64> {
        self.backend.spool(id, bytes).await
    }

    fn release(&self, id: u64) {
        self.backend.release(id);
    }

    async fn changes(&self, limit: usize) -> Result<Vec<Change>> {
        self.backend.changes(limit).await
    }

    fn heeds_undo_options(&self) -> bool {
        self.backend.heeds_undo_options()
    }

    async fn review(&self, request: Review) -> Result<Reviewed> {
        self.backend.review(request).await
    }

    async fn checkpoint(&self, request: Checkpoint) -> Result<Committed> {
        self.backend.checkpoint(request).await
    }
}
