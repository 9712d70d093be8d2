//! Which of a provider's failures are worth another try, and how to word the rest.

use std::error::Error as _;
use std::time::Duration;

use genai::{Error, webc};
use serde_json::Value;
use toolcrib_core::config::Keys;
use toolcrib_core::config::ModelSettings;
use toolcrib_core::text::shorten;

const MAX_RETRIES: u32 = 4;
/// A server that cannot be reached is usually not running, which waiting does not mend.
const MAX_RECONNECTS: u32 = 2;
const FIRST_PAUSE: Duration = Duration::from_millis(500);
const MAX_PAUSE: Duration = Duration::from_secs(60);

/// How long to wait before another try, if one is due after so many `retries`.
pub(super) fn pause(error: &Error, retries: u32) -> Option<Duration> {
    let allowed = match (error.status().map(|status| status.as_u16()), error) {
        (Some(408 | 429 | 500..), _) => MAX_RETRIES,
        (None, Error::WebModelCall { webc_error: webc::Error::Reqwest(cause), .. })
            if !cause.is_builder() && (cause.is_connect() || !cause.is_timeout()) =>
        {
            MAX_RECONNECTS
        }
        _ => 0,
    };
    let pause = (retries < allowed).then(|| asked_pause(error).unwrap_or(FIRST_PAUSE * (1 << retries)));
    pause.filter(|pause| *pause <= MAX_PAUSE)
}

fn asked_pause(error: &Error) -> Option<Duration> {
    toolcrib_host::http::retry_after(error.headers()?)
}

/// Whether this is how a model that cannot see might refuse an image. llama.cpp does it with a 500.
pub(super) fn may_be_about_images(error: &Error) -> bool {
    let Error::WebModelCall { webc_error: webc::Error::ResponseFailedStatus { status, body, .. }, .. } = error else {
        return false;
    };
    matches!(status.as_u16(), 400 | 413 | 415 | 422) || body.to_lowercase().contains("image")
}

/// The end of a sentence that starts with the model's address. genai's own text would repeat the whole request.
pub(super) fn explain(error: Error, settings: &ModelSettings, keys: &Keys) -> String {
    const CHECK_ADDRESS: &str = "The operator can check model.base_url and model.provider";
    let wait = asked_pause(&error);
    match error {
        Error::WebModelCall { webc_error: webc::Error::ResponseFailedStatus { status, body, .. }, .. } => {
            let next = match (status.as_u16(), wait) {
                (401 | 403, _) => format!("The operator can check the key in {}", settings.key_variable()),
                (300..=399 | 404 | 405, _) => "The operator can check model.name and model.base_url".into(),
                (_, Some(wait)) if wait > MAX_PAUSE => format!(
                    "It asks for a wait of {} s, and retries wait at most {} s; try again then",
                    wait.as_secs(),
                    MAX_PAUSE.as_secs()
                ),
                (408 | 429 | 500.., _) => "Try again later".into(),
                _ => "If the request is too long, use fewer tools or a smaller task".into(),
            };
            let said = serde_json::from_str(&body).ok().and_then(|body| complaint(&body)).unwrap_or(body);
            format!("answered {status}: {}. {next}", quote(&said, keys).trim_end_matches('.'))
        }
        Error::WebModelCall { webc_error: webc::Error::Reqwest(cause), .. }
            if cause.is_timeout() && !cause.is_connect() =>
        {
            format!("did not answer in {} s. Try a smaller task, or a faster model", super::TURN_TIMEOUT.as_secs())
        }
        Error::WebModelCall { webc_error: webc::Error::Reqwest(cause), .. } => {
            let cause = cause.without_url();
            let root = std::iter::successors(cause.source(), |cause| (*cause).source()).last();
            let root = root.map_or_else(|| cause.to_string(), ToString::to_string);
            format!("gave no answer: {}. {CHECK_ADDRESS}, and that it is running", quote(&root, keys))
        }
        Error::WebModelCall { .. } => format!("did not answer in JSON. {CHECK_ADDRESS}"),
        Error::ChatResponseGeneration { response_body, .. } => {
            let said = complaint(&response_body).unwrap_or_else(|| response_body.to_string());
            format!("gave no reply that can be read: {}", quote(&said, keys))
        }
        other => format!("could not be asked: {}", quote(&other.to_string(), keys)),
    }
}

/// The message of an error body.
pub(super) fn complaint(body: &Value) -> Option<String> {
    let places = ["/error/message", "/error", "/message", "/promptFeedback/blockReason"];
    places.iter().find_map(|place| body.pointer(place)?.as_str()).map(str::to_owned)
}

/// A provider's words on one short line. Keys go first, since half of one would not be recognised.
pub(super) fn quote(text: &str, keys: &Keys) -> String {
    let text = keys.hide(text.to_owned());
    shorten(&text, 500).split_whitespace().collect::<Vec<_>>().join(" ")
}
