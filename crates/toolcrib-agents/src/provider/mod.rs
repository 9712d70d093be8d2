//! The model that the `[model]` table describes.

mod continuation;
mod failure;
mod stream;
mod wire;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::Duration;

use async_trait::async_trait;
use reqwest::header::{CONTENT_TYPE, HeaderMap};
use reqwest::{StatusCode, Url};
use serde_json::Value;
use toolcrib_core::config::{ModelSettings, Secret};
use toolcrib_core::dispatch::Runtime;
use toolcrib_core::{Config, ErrorCode, Ports, Result, blocking};

use crate::model::{Conversation, Model, Reply};
use failure::Failure;
use wire::{Allowed, Api};

/// The longest that one turn may take, unless it is streamed.
const PATIENCE: Duration = Duration::from_secs(600);
/// A streamed turn gets this many times as long, and its events this many times the bytes of a reply.
const STREAM_FACTOR: u32 = 6;
/// The largest reply, which every later turn would send again.
const MAX_REPLY_BYTES: usize = 4 << 20;
/// How often the rest of one turn is asked for. After that the turn counts as cut short.
const MAX_CONTINUATIONS: usize = 16;
/// What Anthropic's models are asked for at first.
const OUTPUT_TOKENS: u64 = 64_000;

/// Whether there is a model to ask.
pub(crate) fn check(config: &Config, ports: &Ports) -> Result<()> {
    ports.get::<dyn Model>().map(drop).or_else(|_| Target::of(config).map(drop))
}

/// The host's own model, or else the configured one.
pub(crate) async fn choose(runtime: &Runtime) -> Result<Arc<dyn Model>> {
    if let Ok(own) = runtime.ports.get::<dyn Model>() {
        return Ok(own);
    }
    let config = runtime.config.clone();
    // Loading the system's certificates reads files.
    blocking(move || Ok(Arc::new(Provider::new(config)?) as Arc<dyn Model>)).await
}

/// The `[model]` table, checked.
struct Target {
    api: Api,
    base: Url,
    /// The server is the provider's own, or the operator has named a key for it.
    gets_key: bool,
    settings: ModelSettings,
}

impl Target {
    fn of(config: &Config) -> Result<Self> {
        let unusable = |message: &str| ErrorCode::Unavailable.with(message);
        let settings = config
            .model
            .clone()
            .ok_or_else(|| unusable("no model is configured. The operator can set model.provider and model.name"))?;
        let (api, origin, version) = match settings.provider.to_lowercase().as_str() {
            "openai" => (Api::Chat, "https://api.openai.com", "/v1"),
            "anthropic" => (Api::Anthropic, "https://api.anthropic.com", "/v1"),
            "gemini" => (Api::Gemini, "https://generativelanguage.googleapis.com", "/v1beta"),
            _ => {
                return Err(unusable(
                    "model.provider must be openai, anthropic or gemini. For Ollama, llama.cpp and the like, use \
                     openai and set model.base_url",
                ));
            }
        };
        if settings.name.trim().is_empty() {
            return Err(unusable("model.name is not set; the operator must name the model"));
        }
        let base = Url::parse(settings.base_url.as_deref().unwrap_or(origin)).ok();
        let mut base = base.filter(|url| matches!(url.scheme(), "http" | "https")).ok_or_else(|| {
            unusable("model.base_url must be an http or https URL, such as http://localhost:11434/v1")
        })?;
        let path = Some(base.path().trim_end_matches('/')).filter(|path| !path.is_empty()).unwrap_or(version);
        base.set_path(&format!("{path}/"));

        // A key that happens to be in the environment was meant for its provider. Another server may need none.
        let is_provider_itself = belongs_to(&base, origin);
        let gets_key = is_provider_itself || settings.api_key_env.is_some();
        if gets_key && config.model_api_key.is_none() {
            let variable = settings.key_variable();
            return Err(
                ErrorCode::NoApiKey.with(format!("the model's key is missing. The operator can set {variable}"))
            );
        }

        let api = match (api, settings.api.as_deref()) {
            (Api::Chat, Some("responses")) => Api::Responses,
            (Api::Chat, None) if is_provider_itself => Api::Responses,
            (Api::Chat, Some("chat")) | (_, None) => api,
            _ => return Err(unusable("model.api must be responses or chat, and is only for the provider openai")),
        };
        Ok(Self { api, base, gets_key, settings })
    }
}

/// Whether `url` is at a provider's HTTPS `origin`, or at one of its regions such as `eu.api.openai.com`.
fn belongs_to(url: &Url, origin: &str) -> bool {
    let own_host = origin.trim_start_matches("https://");
    let region = url.host_str().and_then(|host| host.strip_suffix(own_host));
    url.scheme() == "https" && url.port().is_none() && region.is_some_and(|it| it.is_empty() || it.ends_with('.'))
}

/// A client for one loop.
struct Provider {
    client: reqwest::Client,
    target: Target,
    config: Arc<Config>,
    /// The provider refused a request that held images, so it gets no more.
    text_only: AtomicBool,
    output_tokens: AtomicU64,
}

impl Provider {
    fn new(config: Arc<Config>) -> Result<Self> {
        let target = Target::of(&config)?;
        let client = toolcrib_host::http::operator_client(&target.base, &config, None)?;
        Ok(Self { client, target, config, text_only: AtomicBool::new(false), output_tokens: OUTPUT_TOKENS.into() })
    }

    /// Sends one request.
    async fn ask(&self, body: &Value) -> Result<Value, Failure> {
        let Target { api, base, gets_key, settings } = &self.target;
        let mut url = base.clone();
        url.set_path(&format!("{}{}", base.path(), api.path(&settings.name)));
        let key = self.config.model_api_key.as_ref().filter(|_| *gets_key).map_or("none", Secret::expose);
        let request = self.client.post(url).header(CONTENT_TYPE, "application/json");
        let request = match api {
            Api::Chat | Api::Responses => request.bearer_auth(key),
            Api::Anthropic => request.header("x-api-key", key).header("anthropic-version", "2023-06-01"),
            Api::Gemini => request.header("x-goog-api-key", key),
        };
        let factor = if *api == Api::Anthropic { STREAM_FACTOR } else { 1 };
        let request = request.timeout(PATIENCE * factor).body(body.to_string());

        let mut response = request.send().await.map_err(Failure::Connection)?;
        let mut bytes = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(Failure::Connection)? {
            bytes.extend_from_slice(&chunk);
            if bytes.len() > MAX_REPLY_BYTES * factor as usize {
                return Err(Failure::TooLarge);
            }
        }
        let body = String::from_utf8_lossy(&bytes);
        if !response.status().is_success() {
            return Err(Failure::refused(*api, response.status(), response.headers(), &body));
        }

        let is_stream =
            response.headers().get(CONTENT_TYPE).is_some_and(|kind| kind.as_bytes().starts_with(b"text/event-stream"));
        if !is_stream {
            return serde_json::from_str(&body).map_err(|_| Failure::NotJson);
        }
        match stream::assemble(&body).ok_or(Failure::BrokeOff)? {
            // The status was sent before the provider ran into trouble.
            event if event["type"] == "error" => {
                Err(Failure::refused(*api, StatusCode::SERVICE_UNAVAILABLE, &HeaderMap::new(), &event.to_string()))
            }
            message if message.to_string().len() > MAX_REPLY_BYTES => Err(Failure::TooLarge),
            message => Ok(message),
        }
    }

    /// Asks until there is a response or no hope of one. `continuation` asks for the rest of an unfinished turn.
    async fn ask_with_retries(&self, conversation: &Conversation, continuation: Option<&str>) -> Result<Value> {
        let api = self.target.api;
        let mut retries = 0;
        loop {
            let images = !self.text_only.load(Ordering::Relaxed) && wire::has_images(conversation);
            let output_tokens = self.output_tokens.load(Ordering::Relaxed);
            let mut body = api.request(&self.target.settings.name, conversation, Allowed { images, output_tokens });
            if let Some(token) = continuation {
                body["continuationToken"] = token.into();
            }
            let failure = match self.ask(&body).await {
                Ok(response) => return Ok(response),
                Err(failure) => failure,
            };

            if let Some(fewer) = failure.fewer_output_tokens(output_tokens).filter(|_| api == Api::Anthropic) {
                self.output_tokens.store(fewer, Ordering::Relaxed);
                continue;
            }
            if images && failure.may_be_about_images() {
                self.text_only.store(true, Ordering::Relaxed);
                continue;
            }
            let Some(pause) = failure.pause(retries) else {
                let tries = if retries > 0 { format!(" (tried {} times)", retries + 1) } else { String::new() };
                return Err(self.failed(&(failure.explain(&self.target, &self.config.keys()) + &tries)));
            };
            tokio::time::sleep(pause).await;
            retries += 1;
        }
    }

    fn failed(&self, what: &str) -> toolcrib_core::Error {
        let message = format!("the model at {} {what}", self.target.base.origin().ascii_serialization());
        ErrorCode::ModelFailed.with(message)
    }
}

#[async_trait]
impl Model for Provider {
    async fn reply(&self, conversation: &Conversation) -> Result<Reply> {
        let keys = self.config.keys();
        let mut response = self.ask_with_retries(conversation, None).await?;
        for _ in 0..MAX_CONTINUATIONS {
            let Some(token) = continuation::token(&response) else { break };
            let next = self.ask_with_retries(conversation, Some(token)).await?;
            response = continuation::join(&response, next);
            if response.to_string().len() > MAX_REPLY_BYTES {
                return Err(self.failed(&Failure::TooLarge.explain(&self.target, &keys)));
            }
        }

        // Keys go before an error quotes the start of the response, since half of one would not be recognised.
        if let Some(report) = response.get_mut("error").filter(|report| !report.is_null()) {
            let said = report["message"].as_str().map_or_else(|| report.to_string(), str::to_owned);
            *report = serde_json::json!({"message": failure::quote(&said, &keys)});
        }
        let reply = self.target.api.reply(response, conversation.steps.len());
        reply.map_err(|error| self.failed(&format!("gave no answer: {}", failure::quote(error.message(), &keys))))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// Checking the table opens no socket.
    fn target(model: Value) -> Result<Target> {
        let mut config: Config = serde_json::from_value(json!({"model": model})).unwrap();
        config.model_api_key = Some(Secret::new("made-up"));
        Target::of(&config)
    }

    #[test]
    fn only_the_providers_own_https_address_gets_a_key_that_was_not_named() {
        for (provider, base_url, expected) in [
            ("openai", "https://api.openai.com/v1", true),
            ("openai", "https://eu.api.openai.com", true),
            ("anthropic", "https://api.anthropic.com", true),
            ("openai", "http://api.openai.com", false),
            ("openai", "https://api.openai.com:8443", false),
            ("openai", "https://api.openai.com.example.org", false),
            ("openai", "https://otherapi.openai.com", false),
            ("openai", "https://generativelanguage.googleapis.com/v1beta/openai", false),
        ] {
            let target = target(json!({"provider": provider, "name": "m", "base_url": base_url})).unwrap();
            assert_eq!(target.gets_key, expected, "{base_url}");
        }
    }

    #[test]
    fn only_openai_itself_gets_responses_unless_the_setting_says_otherwise() {
        let api = |base_url: &str, api: Option<&str>| {
            let model = json!({"provider": "openai", "name": "m", "base_url": base_url, "api": api});
            target(model).map(|target| target.api).ok()
        };
        assert_eq!(api("https://api.openai.com", None), Some(Api::Responses));
        assert_eq!(api("https://api.openai.com", Some("chat")), Some(Api::Chat));
        assert_eq!(api("http://localhost:11434", None), Some(Api::Chat));
        assert_eq!(api("http://localhost:11434", Some("responses")), Some(Api::Responses));
        assert_eq!(api("http://localhost:11434", Some("other")), None);
    }
}
