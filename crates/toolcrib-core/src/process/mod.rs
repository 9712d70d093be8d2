//! The process port: commands, background processes, snippets and services, and the handles that tools use them by.

mod handles;
mod progress;
mod requests;
mod terminal;
pub mod words;

use async_trait::async_trait;

pub use handles::{Commands, Connection, Processes, Programs, Services};
pub use requests::*;
pub use terminal::{clean, complete_prefix};

use crate::{Bytes, Result};

/// Where programs run. A backend owns the allowlist, the environment, the sandbox and the processes' lives.
#[async_trait]
pub trait ProcessBackend: Send + Sync {
    /// Runs a command to its end or its timeout. Dropping the future ends it and its descendants.
    async fn run(&self, request: Run) -> Result<Finished>;

    /// As [`ProcessBackend::run`], for code in the sandbox.
    async fn run_snippet(&self, request: Snippet) -> Result<Finished>;

    /// Whether [`ProcessBackend::run`] would find the request's program.
    async fn finds(&self, request: Run) -> Result<bool>;

    /// The path of a program in the project's own environment, as [`ProcessBackend::run`] takes it with the same `cwd`.
    async fn project_program(&self, request: ProjectProgram) -> Result<Option<String>>;

    /// Starts a background process. The request's `timeout` is not used.
    async fn start(&self, request: Run) -> Result<ProcessInfo>;

    /// What a background process has printed since the last poll.
    async fn poll(&self, request: Poll) -> Result<Polled>;

    /// Writes to the stdin of a background process.
    async fn write(&self, request: Input) -> Result<()>;

    /// The background processes, oldest first.
    async fn list(&self) -> Result<Vec<ProcessInfo>>;

    /// Ends a background process with its descendants, and forgets its id.
    async fn kill(&self, id: String) -> Result<Polled>;

    /// Starts a service. Services are neither listed nor counted in `max_processes`.
    async fn open(&self, request: Service) -> Result<ServiceId>;

    /// Writes all of `bytes` to a service's stdin, however long it takes to read them.
    async fn send(&self, id: ServiceId, bytes: Bytes) -> Result<()>;

    /// A service's next bytes. It waits up to `wait` seconds for stdout or the exit, and drops nothing of stdout.
    async fn receive(&self, id: ServiceId, wait: f64) -> Result<Received>;

    /// Ends a service with its descendants, and returns what it had printed since the last `receive`.
    async fn stop(&self, id: ServiceId) -> Result<Polled>;

    /// As [`ProcessBackend::stop`], without waiting. It must not block.
    fn release(&self, id: ServiceId);
}

impl Captured {
    /// Everything that was kept, which is all that was printed unless `dropped` is above 0.
    pub fn into_bytes(self) -> Vec<u8> {
        let (Bytes(mut head), Bytes(tail)) = (self.head, self.tail);
        head.extend(tail);
        head
    }

    /// What the reader should know if the stream's encoding had to be guessed.
    pub fn encoding_note(&self) -> Option<String> {
        let whole = if self.dropped == 0 { [&self.head[..], &self.tail[..]] } else { self.around_the_gap() }.concat();
        crate::text::decode_output(&whole).encoding.note()
    }

    /// The stream as a terminal would leave it, with a marker where bytes were dropped.
    pub fn text(&self) -> String {
        if self.dropped == 0 {
            return clean(&[&self.head[..], &self.tail[..]].concat());
        }
        let [head, tail] = self.around_the_gap();
        let mut text = clean(head);
        if !text.is_empty() && !text.ends_with('\n') {
            text.push('\n');
        }
        let size = crate::text::human_size(self.dropped);
        text + &format!("[truncated: {size} here was too much to keep]\n") + &clean(tail)
    }

    /// The head and the tail, without the pieces of characters that the gap has torn.
    fn around_the_gap(&self) -> [&[u8]; 2] {
        let torn = self.tail.iter().take(3).take_while(|byte| *byte & 0xC0 == 0x80).count();
        [&self.head[..complete_prefix(&self.head)], &self.tail[torn..]]
    }
}
