//! Holds a streamed search to `regex_timeout`.
//!
//! The searcher reads a piece, matches it, and reads the next. The clock runs only between those reads, so that a slow
//! disk does not count against the pattern.

use std::io::{self, Read};
use std::sync::Arc;
use std::time::Duration;

use toolcrib_core::report::FileCause;

use crate::cancellation::{Cancellation, Deadline};

/// A search may take `regex_timeout` for each this much of a file.
pub const BYTES_PER_TIMEOUT: u64 = 64 << 20;

pub struct Timed<'a, R> {
    source: R,
    cancellation: &'a Cancellation,
    timeout: Duration,
    cause: Arc<FileCause>,
    time_left: Duration,
    /// How much has been read since `time_left` was last added to.
    bytes_read: u64,
    deadline: Option<Deadline<'a>>,
}

impl<'a, R> Timed<'a, R> {
    pub fn new(source: R, cancellation: &'a Cancellation, timeout: Duration, cause: Arc<FileCause>) -> Self {
        Self { source, cancellation, timeout, cause, time_left: timeout, bytes_read: 0, deadline: None }
    }
}

impl<R: Read> Read for Timed<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.cancellation.check().map_err(io::Error::other)?;
        if let Some(deadline) = self.deadline.take() {
            self.time_left = deadline.stop().map_err(io::Error::other)?;
        }

        let count = self.source.read(buffer)?;
        self.bytes_read += count as u64;
        if self.bytes_read >= BYTES_PER_TIMEOUT {
            self.bytes_read = 0;
            self.time_left += self.timeout;
        }

        self.deadline = Some(self.cancellation.deadline(self.time_left, self.cause.clone()));
        Ok(count)
    }
}
