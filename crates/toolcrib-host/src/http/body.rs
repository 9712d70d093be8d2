//! Reads a reply's body within a size and a time.

use std::error::Error as _;
use std::time::Duration;

use reqwest::Response;
use sha2::{Digest, Sha256};
use tokio::time::{Instant, timeout_at};
use toolcrib_core::http::{BodyPart, Ending};
use toolcrib_core::report::{HttpCause, HttpStage};
use toolcrib_core::{Error, Result};

/// A streamed body must bring this much in each timeout, so that a big download has time and a drip does not.
const PART_BYTES: usize = 64 << 10;

/// The time that an exchange has.
#[derive(Clone, Copy)]
pub(super) struct Deadline {
    pub at: Instant,
    pub allowed: Duration,
}

impl Deadline {
    pub fn after(allowed: Duration) -> Self {
        Self { at: Instant::now() + allowed, allowed }
    }

    pub fn left(self) -> Duration {
        self.at.saturating_duration_since(Instant::now())
    }

    pub fn missed(self, server: &str, stage: HttpStage) -> Error {
        HttpCause::TimedOut { server: server.to_owned(), stage, allowed: self.allowed }.into()
    }
}

pub(super) struct Incoming {
    response: Response,
    server: String,
    deadline: Deadline,
    received: u64,
    hasher: Sha256,
}

impl Incoming {
    pub fn new(response: Response, server: String, deadline: Deadline) -> Self {
        Self { response, server, deadline, received: 0, hasher: Sha256::new() }
    }

    /// As much of the body as there is, up to `max_bytes`.
    pub async fn read_all(mut self, max_bytes: u64) -> (Vec<u8>, Ending) {
        let max_bytes = usize::try_from(max_bytes).unwrap_or(usize::MAX);
        let mut body = Vec::new();
        let ending = match self.fill(&mut body, max_bytes.saturating_add(1), HttpStage::WholeBody).await {
            Err(error) => Ending::Failed(error),
            Ok(()) if body.len() > max_bytes => Ending::Capped,
            Ok(()) => Ending::Complete,
        };
        body.truncate(max_bytes);
        (body, ending)
    }

    pub async fn read_part(&mut self) -> Result<BodyPart> {
        self.deadline = Deadline::after(self.deadline.allowed);
        let mut part = Vec::new();
        self.fill(&mut part, PART_BYTES, HttpStage::NextPart).await?;
        self.hasher.update(&part);
        let hex = || self.hasher.clone().finalize().iter().map(|byte| format!("{byte:02x}")).collect::<String>();
        Ok(BodyPart::default().sha256((part.len() < PART_BYTES).then(hex)).bytes(part))
    }

    async fn fill(&mut self, body: &mut Vec<u8>, wanted: usize, stage: HttpStage) -> Result<()> {
        while body.len() < wanted {
            // A timeout alone never fires while data is ready.
            let next = timeout_at(self.deadline.at, self.response.chunk()).await;
            match next.ok().filter(|next| matches!(next, Ok(None)) || !self.deadline.left().is_zero()) {
                None => return Err(self.deadline.missed(&self.server, stage)),
                Some(Ok(None)) => break,
                Some(Ok(Some(chunk))) => {
                    self.received += chunk.len() as u64;
                    body.extend_from_slice(&chunk);
                }
                Some(Err(error)) => {
                    let server = self.server.clone();
                    let reason = root_cause(error);
                    return Err(HttpCause::BrokeOff { server, received_bytes: self.received, reason }.into());
                }
            }
        }
        Ok(())
    }
}

/// The error for a request that got no reply.
pub(super) fn unanswered(server: &str, through_proxy: bool, error: reqwest::Error) -> Error {
    let connected = !error.is_connect();
    let reason = root_cause(error);
    let unknown_issuer = reason.contains("UnknownIssuer");
    HttpCause::NoReply { server: server.to_owned(), connected, through_proxy, unknown_issuer, reason }.into()
}

fn root_cause(error: reqwest::Error) -> String {
    let error = error.without_url();
    std::iter::successors(error.source(), |&cause| cause.source()).last().unwrap_or(&error).to_string()
}
