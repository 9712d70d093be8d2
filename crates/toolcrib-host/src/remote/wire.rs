//! What the two ends say to each other: a greeting each, then lines of `KIND NUMBER JSON`.
//!
//! The number ties a reply, an event, a question or a cancellation to its request, so requests can overlap. The kind and
//! the number come before the JSON so that a line can be routed without being parsed.

use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::time::{Interval, MissedTickBehavior};
use toolcrib_core::report::RemoteCause;
use toolcrib_core::{ErrorCode, Result};

pub(super) const CLIENT_GREETING: &str = "toolcrib near end ";
pub(super) const SERVER_GREETING: &str = "toolcrib far end ";
/// It follows either greeting. Requests skip fields that they do not know, so only equal protocols are safe together.
/// Builds between two releases share a number, and the fingerprint from `build.rs` tells those apart.
pub(crate) const VERSION: &str = concat!(env!("CARGO_PKG_VERSION"), "+", env!("PROTOCOL_FINGERPRINT"));

/// The number of a message that concerns no request, and of a request whose reply nobody wants.
pub(super) const UNNUMBERED: u64 = 0;

const MAX_LINE_BYTES: usize = 1 << 30;
const BEAT_INTERVAL: Duration = Duration::from_secs(5);
const MAX_SILENT_BEATS: u32 = 6;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    // From the client.
    /// The client's restrictions, under a number that later requests name.
    Restrictions,
    /// No more requests will name these restrictions.
    Forget,
    /// A request.
    Call,
    Cancel,
    /// Whether the person agreed to a `Question`.
    Answer,

    // From the server.
    Reply,
    /// What a backend reports while it works on a request.
    Event,
    /// What a request is about to do, for a person to approve.
    Question,
    /// Something for the operator.
    Warning,

    /// From either: it is still there.
    Beat,
}

const KINDS: [(Kind, &str); 10] = [
    (Kind::Restrictions, "restrictions"),
    (Kind::Forget, "forget"),
    (Kind::Call, "call"),
    (Kind::Cancel, "cancel"),
    (Kind::Reply, "reply"),
    (Kind::Warning, "warning"),
    (Kind::Beat, "beat"),
    (Kind::Event, "event"),
    (Kind::Question, "question"),
    (Kind::Answer, "answer"),
];

impl Kind {
    /// A line with no body.
    pub fn bare(self, number: u64) -> Vec<u8> {
        let name = KINDS.iter().find(|(kind, _)| *kind == self).map_or("", |(_, name)| name);
        format!("{name} {number} \n").into_bytes()
    }

    pub fn line(self, number: u64, body: &impl Serialize) -> Result<Vec<u8>> {
        let mut line = self.bare(number);
        line.pop();
        serde_json::to_writer(&mut line, body).map_err(|error| ErrorCode::Internal.with(error.to_string()))?;
        line.push(b'\n');

        if line.len() > MAX_LINE_BYTES {
            return Err(RemoteCause::MessageTooLarge.into());
        }
        Ok(line)
    }
}

/// The start of a line.
pub(crate) struct Header {
    pub kind: Kind,
    pub number: u64,
    body_start: usize,
}

/// A line that has been routed and not yet parsed, so that a big one holds up nothing else.
pub(crate) struct Frame {
    pub kind: Kind,
    pub number: u64,
    line: Vec<u8>,
    body_start: usize,
}

impl Frame {
    pub fn parse(line: Vec<u8>) -> Option<Self> {
        let Header { kind, number, body_start } = Self::header(&line)?;
        Some(Self { kind, number, line, body_start })
    }

    pub fn header(line: &[u8]) -> Option<Header> {
        let mut parts = line.splitn(3, |byte| *byte == b' ');
        let name = parts.next()?;
        let (kind, _) = KINDS.into_iter().find(|(_, known)| known.as_bytes() == name)?;
        let number = std::str::from_utf8(parts.next()?).ok()?.parse().ok()?;
        let body = parts.next()?;
        Some(Header { kind, number, body_start: line.len() - body.len() })
    }

    pub fn body<T: DeserializeOwned>(&self) -> Result<T> {
        serde_json::from_slice(&self.line[self.body_start..])
            .map_err(|error| RemoteCause::MalformedMessage { reason: error.to_string() }.into())
    }
}

/// Cuts a stream into lines.
#[derive(Default)]
pub(super) struct LineSplitter(Vec<u8>);

impl LineSplitter {
    /// The lines that `bytes` complete, or `None` if one is too long.
    pub fn push(&mut self, mut bytes: &[u8]) -> Option<Vec<Vec<u8>>> {
        let mut lines = Vec::new();
        while let Some(end) = memchr::memchr(b'\n', bytes) {
            self.0.extend_from_slice(&bytes[..end]);
            lines.push(std::mem::take(&mut self.0));
            bytes = &bytes[end + 1..];
        }
        self.0.extend_from_slice(bytes);
        (self.0.len() <= MAX_LINE_BYTES).then_some(lines)
    }
}

/// Notices a peer that has gone without closing the connection. It counts beats, not time, so a pause of our own is
/// not held against the peer.
pub(super) struct Heartbeat {
    ticks: Interval,
    silent_beats: u32,
}

impl Heartbeat {
    pub const TIMEOUT_SECONDS: u64 = BEAT_INTERVAL.as_secs() * MAX_SILENT_BEATS as u64;

    pub fn new() -> Self {
        let mut ticks = tokio::time::interval_at(tokio::time::Instant::now() + BEAT_INTERVAL, BEAT_INTERVAL);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        Self { ticks, silent_beats: 0 }
    }

    pub fn heard_from_peer(&mut self) {
        self.silent_beats = 0;
    }

    /// Waits until a beat is due, and says whether the peer still counts as alive.
    pub async fn tick(&mut self) -> bool {
        self.ticks.tick().await;
        self.silent_beats += 1;
        self.silent_beats <= MAX_SILENT_BEATS
    }
}
