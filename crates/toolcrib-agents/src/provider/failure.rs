//! Which of a provider's failures are worth another try, and how to word the rest.

use std::error::Error as _;
use std::time::Duration;

use reqwest::StatusCode;
use reqwest::header::HeaderMap;
use serde_json::Value;
use toolcrib_core::config::Keys;
use toolcrib_core::text::{human_size, shorten};

use super::Target;
use super::wire::Api;

const MAX_RETRIES: u32 = 4;
/// A server that cannot be reached is usually not running, which waiting does not mend.
const MAX_RECONNECTS: u32 = 2;
const FIRST_PAUSE: Duration = Duration::from_millis(500);
const MAX_PAUSE: Duration = Duration::from_secs(60);
/// Every model can write this much.
const FEW_OUTPUT_TOKENS: u64 = 4096;

/// Why a request brought no response.
pub(super) enum Failure {
    Refused { status: StatusCode, is_transient: bool, wait: Option<Duration>, said: String },
    Connection(reqwest::Error),
    BrokeOff,
    NotJson,
    TooLarge,
}

impl Failure {
    /// A refusal is transient if the provider's own SDK would try again.
    pub fn refused(api: Api, status: StatusCode, headers: &HeaderMap, body: &str) -> Self {
        let is_transient = match headers.get("x-should-retry").map(|advice| advice.as_bytes()) {
            Some(b"true") => true,
            Some(b"false") => false,
            // To OpenAI and Anthropic, 409 is a lock that timed out.
            _ if status == StatusCode::CONFLICT => api != Api::Gemini,
            _ => matches!(status.as_u16(), 408 | 429 | 500..),
        };

        // Gemini gives the wait in the body, and as an OpenAI server wraps that in a list.
        let parsed: Value = serde_json::from_str(body).unwrap_or_default();
        let report = parsed.get(0).unwrap_or(&parsed);
        let mut details = report["error"]["details"].as_array().into_iter().flatten();
        let seconds = details.find_map(|detail| detail["retryDelay"].as_str()?.strip_suffix('s')?.parse().ok());
        let wait = toolcrib_host::http::retry_after(headers).or_else(|| Duration::try_from_secs_f64(seconds?).ok());
        Self::Refused { status, is_transient, wait, said: complaint(report).unwrap_or_else(|| body.to_owned()) }
    }

    /// How long to wait before another try, if one is due after so many `retries`.
    pub fn pause(&self, retries: u32) -> Option<Duration> {
        let (allowed, asked) = match self {
            Self::Refused { is_transient: true, wait, .. } => (MAX_RETRIES, *wait),
            Self::Connection(cause) if !cause.is_builder() && (cause.is_connect() || !cause.is_timeout()) => {
                (MAX_RECONNECTS, None)
            }
            Self::BrokeOff => (MAX_RECONNECTS, None),
            _ => (0, None),
        };
        (retries < allowed).then(|| asked.unwrap_or(FIRST_PAUSE * (1 << retries))).filter(|pause| *pause <= MAX_PAUSE)
    }

    /// Whether this is how a model that cannot see might refuse an image. llama.cpp does it with a 500.
    pub fn may_be_about_images(&self) -> bool {
        let Self::Refused { status, said, .. } = self else { return false };
        matches!(status.as_u16(), 400 | 413 | 415 | 422) || said.to_lowercase().contains("image")
    }

    /// A lower limit on output, if `asked` was refused. Anthropic names the model's own: `max_tokens: 64000 > 32000`.
    pub fn fewer_output_tokens(&self, asked: u64) -> Option<u64> {
        let Self::Refused { status: StatusCode::BAD_REQUEST, said, .. } = self else { return None };
        let (_, rest) = said.split_once("max_tokens")?;
        let named = rest.split_once("> ").and_then(|(_, rest)| rest.split([',', ' ']).next()?.parse().ok());
        named.into_iter().chain([FEW_OUTPUT_TOKENS]).find(|fewer| (FEW_OUTPUT_TOKENS..asked).contains(fewer))
    }

    /// The end of a sentence that starts with the model's address.
    pub fn explain(self, target: &Target, keys: &Keys) -> String {
        const CHECK_ADDRESS: &str = "The operator can check model.base_url and model.provider";
        match self {
            Self::Refused { status, wait, said, .. } => {
                let next = match (status.as_u16(), wait) {
                    (401 | 403, _) if target.gets_key => {
                        format!("The operator can check the key in {}", target.settings.key_variable())
                    }
                    (401 | 403, _) => {
                        "No key was sent. The operator can name this server's key in model.api_key_env".into()
                    }
                    (400 | 404, _) if said.contains("/responses") => "The operator can set model.api".into(),
                    (300..=399 | 404 | 405, _) => "The operator can check model.name and model.base_url".into(),
                    (_, Some(wait)) if wait > MAX_PAUSE => format!(
                        "It asks for a wait of {} s, and retries wait at most {} s; try again then",
                        wait.as_secs(),
                        MAX_PAUSE.as_secs()
                    ),
                    (408 | 409 | 429 | 500.., _) => "Try again later".into(),
                    _ => "If the request is too long, use fewer tools or a smaller task".into(),
                };
                format!("answered {status}: {}. {next}", quote(&said, keys).trim_end_matches('.'))
            }
            Self::Connection(cause) if cause.is_timeout() && !cause.is_connect() => {
                format!("did not answer in {} s. Try a smaller task, or a faster model", super::PATIENCE.as_secs())
            }
            Self::Connection(cause) => {
                let cause = cause.without_url();
                let root = std::iter::successors(cause.source(), |cause| (*cause).source()).last();
                let root = root.map_or_else(|| cause.to_string(), ToString::to_string);
                format!("gave no answer: {}. {CHECK_ADDRESS}, and that it is running", quote(&root, keys))
            }
            Self::BrokeOff => "broke off its reply. Try again later".into(),
            Self::NotJson => format!("did not answer in JSON. {CHECK_ADDRESS}"),
            Self::TooLarge => {
                let limit = human_size(super::MAX_REPLY_BYTES as u64);
                format!("sent a reply of over {limit}, which was dropped. Ask for the work in smaller parts")
            }
        }
    }
}

/// The message of an error body.
fn complaint(body: &Value) -> Option<String> {
    let places = ["/error/message", "/error", "/message"];
    places.iter().find_map(|place| body.pointer(place)?.as_str()).map(str::to_owned)
}

/// A provider's words on one short line. Keys go first, since half of one would not be recognised.
pub(super) fn quote(text: &str, keys: &Keys) -> String {
    let text = keys.hide(text.to_owned());
    shorten(&text, 500).split_whitespace().collect::<Vec<_>>().join(" ")
}
