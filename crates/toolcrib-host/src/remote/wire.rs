//! What the two ends say to each other: a greeting each, then lines of `KIND NUMBER JSON`.

use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::time::{Interval, MissedTickBehavior};
use toolcrib_core::{ErrorCode, Result};

pub(super) const NEAR_GREETING: &str = "toolcrib near end ";
pub(super) const FAR_GREETING: &str = "toolcrib far end ";
/// It follows either greeting. Requests skip fields that they do not know, so only equal versions are safe together.
pub(super) const VERSION: &str = env!("CARGO_PKG_VERSION");

const MAX_LINE_BYTES: usize = 1 << 30;
const BEAT_INTERVAL: Duration = Duration::from_secs(5);
const MAX_SILENT_BEATS: u32 = 6;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    /// The near end's terms, under a number that later calls name.
    Terms,
    /// No more calls will name these terms.
    Forget,
    Call,
    Cancel,
    Reply,
    /// Something for the operator, from the far end.
    Warning,
    Beat,
    /// What the far end's backend reports of a request.
    Event,
    /// The far end shows what a request is about to do, and the near end answers whether it may.
    Question,
    Answer,
}

const KINDS: [(Kind, &str); 10] = [
    (Kind::Terms, "terms"),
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
        match line.len() <= MAX_LINE_BYTES {
            true => Ok(line),
            false => Err(ErrorCode::TooLarge
                .with("one message to or from the remote workspace may hold at most 1 GiB; take fewer files at once")),
        }
    }
}

/// A line that has been routed and not yet parsed, so that a big one holds up nothing else.
pub(super) struct Frame {
    pub kind: Kind,
    pub number: u64,
    line: Vec<u8>,
    body_start: usize,
}

impl Frame {
    pub fn parse(line: Vec<u8>) -> Option<Self> {
        let (kind, number, body_start) = Self::header(&line)?;
        Some(Self { kind, number, line, body_start })
    }

    /// A line's kind and number, and where its body starts.
    pub fn header(line: &[u8]) -> Option<(Kind, u64, usize)> {
        let mut parts = line.splitn(3, |byte| *byte == b' ');
        let (name, number, body) = (parts.next()?, parts.next()?, parts.next()?);
        let kind = KINDS.iter().find(|(_, known)| known.as_bytes() == name)?.0;
        Some((kind, std::str::from_utf8(number).ok()?.parse().ok()?, line.len() - body.len()))
    }

    pub fn body<T: DeserializeOwned>(&self) -> Result<T> {
        serde_json::from_slice(&self.line[self.body_start..]).map_err(|error| {
            ErrorCode::IoError.with(format!(
                "a message between the two ends of `backend_command` made no sense ({error}). Both must be the same \
                 build of toolcrib"
            ))
        })
    }
}

/// Cuts a stream into lines.
#[derive(Default)]
pub(super) struct Splitter(Vec<u8>);

impl Splitter {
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
pub(super) struct Pulse {
    ticks: Interval,
    silent_beats: u32,
}

impl Pulse {
    pub const PATIENCE_SECONDS: u64 = BEAT_INTERVAL.as_secs() * MAX_SILENT_BEATS as u64;

    pub fn new() -> Self {
        let mut ticks = tokio::time::interval_at(tokio::time::Instant::now() + BEAT_INTERVAL, BEAT_INTERVAL);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        Self { ticks, silent_beats: 0 }
    }

    pub fn heard(&mut self) {
        self.silent_beats = 0;
    }

    /// Waits until a beat is due, and says whether the peer still counts as alive.
    pub async fn next(&mut self) -> bool {
        self.ticks.tick().await;
        self.silent_beats += 1;
        self.silent_beats <= MAX_SILENT_BEATS
    }
}
