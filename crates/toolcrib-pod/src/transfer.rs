//! What moving an archive needs at either end: pieces that a thread makes and async code sends, and word of progress.

use std::io::{self, Write};
use std::time::{Duration, Instant};

use tokio::sync::mpsc;
use toolcrib_core::Call;
use toolcrib_core::call::Event;

/// Other messages on the connection wait while one piece is sent.
const PIECE_BYTES: usize = 256 << 10;
const MAX_WAITING_PIECES: usize = 8;
const PROGRESS_INTERVAL: Duration = Duration::from_secs(1);

/// Cuts what is written into pieces. A write blocks while too many wait, and fails once nobody receives them.
pub struct Pieces {
    unsent: Vec<u8>,
    sender: mpsc::Sender<Vec<u8>>,
}

impl Pieces {
    pub fn channel() -> (Self, mpsc::Receiver<Vec<u8>>) {
        let (sender, receiver) = mpsc::channel(MAX_WAITING_PIECES);
        (Self { unsent: Vec::new(), sender }, receiver)
    }

    /// The last piece, which is not sent.
    pub fn into_rest(self) -> Vec<u8> {
        self.unsent
    }
}

impl Write for Pieces {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.unsent.len() >= PIECE_BYTES {
            self.sender.blocking_send(std::mem::take(&mut self.unsent)).map_err(|_| io::ErrorKind::BrokenPipe)?;
        }
        self.unsent.extend_from_slice(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Says how far a transfer has got, once a second. A short one says nothing.
pub struct Progress {
    call: Call,
    last_report: Instant,
}

impl Progress {
    pub fn new(call: &Call) -> Self {
        Self { call: call.clone(), last_report: Instant::now() }
    }

    pub fn report(&mut self, text: impl FnOnce() -> String) {
        if self.last_report.elapsed() >= PROGRESS_INTERVAL {
            self.call.report(Event::Progress(text()));
            self.last_report = Instant::now();
        }
    }
}
