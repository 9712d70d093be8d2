//! The signals that end a command in good order.

use std::process::ExitCode;

use tokio::signal::unix::{Signal, SignalKind, signal};
use toolcrib::{ErrorCode, Result};

/// A signal that is watched no longer kills the process.
pub struct Signals(Vec<(SignalKind, Signal)>);

impl Signals {
    pub fn watch(kinds: &[SignalKind]) -> Result<Self> {
        let watched = kinds.iter().map(|kind| Ok((*kind, signal(*kind)?))).collect::<std::io::Result<_>>();
        watched.map(Self).map_err(|error| ErrorCode::IoError.with(format!("cannot watch signals: {error}")))
    }

    /// Those by which a person, a terminal or a supervisor ends a program.
    pub fn ending() -> Result<Self> {
        Self::watch(&[SignalKind::interrupt(), SignalKind::terminate(), SignalKind::hangup(), SignalKind::quit()])
    }

    /// Waits for one, and returns the exit code by which a shell reports it.
    pub async fn next(&mut self) -> ExitCode {
        ExitCode::from(128 + self.next_kind().await.as_raw_value() as u8)
    }

    pub async fn next_kind(&mut self) -> SignalKind {
        std::future::poll_fn(|context| {
            let came =
                self.0.iter_mut().find_map(|(kind, signal)| signal.poll_recv(context).is_ready().then_some(*kind));
            came.map_or(std::task::Poll::Pending, std::task::Poll::Ready)
        })
        .await
    }
}
