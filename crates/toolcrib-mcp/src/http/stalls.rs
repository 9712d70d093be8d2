//! Ends a transfer in which the client has stopped, so that it does not keep one of the bounded connections.
//!
//! hyper times only the head of a request. [`read_body`] times its body, and [`TimedWrites`] the reply.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use http_body_util::BodyExt;
use hyper::body::{Bytes, Incoming};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::time::{Instant, Sleep, sleep, timeout_at};

/// A body must bring this much in each period, so that a big upload has time and a drip does not.
const PART_BYTES: usize = 64 << 10;

pub(super) enum BodyFault {
    Stalled,
    TooLarge,
    BrokeOff,
}

/// The whole body, each part of which must come within `patience`.
pub(super) async fn read_body(mut body: Incoming, max_bytes: usize, patience: Duration) -> Result<Bytes, BodyFault> {
    let mut bytes = Vec::new();
    let mut deadline = Instant::now() + patience;
    while let Some(frame) = timeout_at(deadline, body.frame()).await.map_err(|_| BodyFault::Stalled)? {
        let Ok(data) = frame.map_err(|_| BodyFault::BrokeOff)?.into_data() else { continue };
        if bytes.len() + data.len() > max_bytes {
            return Err(BodyFault::TooLarge);
        }

        let parts_before = bytes.len() / PART_BYTES;
        bytes.extend_from_slice(&data);
        if bytes.len() / PART_BYTES > parts_before {
            deadline = Instant::now() + patience;
        }
    }
    Ok(bytes.into())
}

/// A stream on which a write fails once the other end has taken nothing for `patience`.
pub(super) struct TimedWrites<S> {
    stream: S,
    patience: Duration,
    /// Runs while a write is blocked.
    timer: Option<Pin<Box<Sleep>>>,
}

impl<S> TimedWrites<S> {
    pub fn new(stream: S, patience: Duration) -> Self {
        Self { stream, patience, timer: None }
    }
}

impl<S: AsyncRead + Unpin> AsyncRead for TimedWrites<S> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_read(context, buffer)
    }
}

impl<S: AsyncWrite + Unpin> AsyncWrite for TimedWrites<S> {
    fn poll_write(mut self: Pin<&mut Self>, context: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        if let Poll::Ready(written) = Pin::new(&mut self.stream).poll_write(context, bytes) {
            self.timer = None;
            return Poll::Ready(written);
        }
        let patience = self.patience;
        ready!(self.timer.get_or_insert_with(|| Box::pin(sleep(patience))).as_mut().poll(context));
        Poll::Ready(Err(io::ErrorKind::TimedOut.into()))
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(context)
    }
}

#[cfg(test)]
mod tests {
    use tokio::io::AsyncWriteExt;

    use super::*;

    #[tokio::test]
    async fn a_reply_that_nobody_reads_fails() {
        let (ours, _theirs) = tokio::io::duplex(8);
        let mut stream = TimedWrites::new(ours, Duration::from_millis(10));
        stream.write_all(b"it fits.").await.unwrap();
        assert_eq!(stream.write_all(b"more").await.unwrap_err().kind(), io::ErrorKind::TimedOut);
    }
}
