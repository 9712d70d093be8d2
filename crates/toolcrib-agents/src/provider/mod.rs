//! The model that the `[model]` table describes.

mod failure;
mod wire;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use async_trait::async_trait;
use genai::adapter::AdapterKind;
use genai::chat::{ChatOptions, ReasoningEffort};
use genai::resolver::{AuthData, Endpoint};
use genai::{ModelIden, ServiceTarget};
use reqwest::Url;
use serde_json::json;
use toolcrib_core::config::{ModelSettings, Secret};
use toolcrib_core::dispatch::Runtime;
use toolcrib_core::text::human_size;
use toolcrib_core::{Config, ErrorCode, Ports, Result, blocking};

use crate::model::{Conversation, Model, Reply};

/// The longest that one turn may take.
const TURN_TIMEOUT: Duration = Duration::from_secs(600);
/// The most text and arguments in one reply, which every later turn would send again. genai offers no bound on what it
/// reads, so this is checked afterwards.
const MAX_REPLY_BYTES: usize = 4 << 20;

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
    kind: AdapterKind,
    base: Url,
    settings: ModelSettings,
}

impl Target {
    fn of(config: &Config) -> Result<Self> {
        let unusable = |message: &str| ErrorCode::Unavailable.with(message);
        let settings = config
            .model
            .clone()
            .ok_or_else(|| unusable("no model is configured. The operator can set model.provider and model.name"))?;
        let (kind, origin, version) = match settings.provider.to_lowercase().as_str() {
            "openai" => (AdapterKind::OpenAI, "https://api.openai.com", "/v1"),
            "anthropic" => (AdapterKind::Anthropic, "https://api.anthropic.com", "/v1"),
            "gemini" => (AdapterKind::Gemini, "https://generativelanguage.googleapis.com", "/v1beta"),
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
        // A server of the operator's own may need no key.
        if config.model_api_key.is_none() && (settings.base_url.is_none() || settings.api_key_env.is_some()) {
            let variable = settings.key_variable();
            return Err(
                ErrorCode::NoApiKey.with(format!("the model's key is missing. The operator can set {variable}"))
            );
        }
        Ok(Self { kind, base, settings })
    }
}

/// A client for one loop.
struct Provider {
    client: genai::Client,
    target: Target,
    config: Arc<Config>,
    /// The provider refused a request that held images, so it gets no more.
    text_only: AtomicBool,
}

impl Provider {
    fn new(config: Arc<Config>) -> Result<Self> {
        let target = Target::of(&config)?;
        let http = toolcrib_host::http::operator_client(&target.base, &config, Some(TURN_TIMEOUT))?;
        let client = (genai::Client::builder().with_reqwest(http).build())
            .map_err(|error| ErrorCode::Unavailable.with(format!("cannot set up the model's client: {error}")))?;
        Ok(Self { client, target, config, text_only: AtomicBool::new(false) })
    }

    async fn ask(&self, conversation: &Conversation, images: bool) -> genai::Result<genai::chat::ChatResponse> {
        let Target { kind, base, settings } = &self.target;
        let service = ServiceTarget {
            endpoint: Endpoint::from_owned(base.as_str()),
            auth: AuthData::from_single(self.config.model_api_key.as_ref().map_or("none", Secret::expose)),
            model: ModelIden::new(*kind, settings.name.as_str()),
        };
        let mut options = ChatOptions::default().with_capture_raw_body(true);
        if *kind == AdapterKind::OpenAI {
            // genai reads the end of a name such as `mistral-medium` as a reasoning effort, unless it is given one.
            // It sends nothing for a budget.
            options = options
                .with_reasoning_effort(ReasoningEffort::Budget(0))
                .with_extra_body(json!({"model": settings.name}))
                .with_normalize_reasoning_content(true);
        }
        self.client.exec_chat(service, wire::request(*kind, conversation, images), Some(&options)).await
    }

    fn within_size(&self, reply: Reply) -> Result<Reply> {
        if reply.native.to_string().len() <= MAX_REPLY_BYTES {
            return Ok(reply);
        }
        let limit = human_size(MAX_REPLY_BYTES as u64);
        Err(self.failed(&format!("sent a reply of over {limit}, which was dropped. Ask for the work in smaller parts")))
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
        let step = conversation.steps.len();
        let mut retries = 0;
        loop {
            let images = !self.text_only.load(Ordering::Relaxed) && wire::has_images(conversation);
            let error = match self.ask(conversation, images).await {
                Ok(response) => {
                    let reply = wire::reply(self.target.kind, response);
                    return self
                        .within_size(reply.map_err(|complaint| self.failed(&failure::quote(&complaint, &keys)))?);
                }
                Err(error) => error,
            };
            if let Some(reply) = wire::rescue(&error, step) {
                return self.within_size(reply);
            }
            if images && failure::may_be_about_images(&error) {
                self.text_only.store(true, Ordering::Relaxed);
                continue;
            }
            let Some(pause) = failure::pause(&error, retries) else {
                let tries = if retries > 0 { format!(" (tried {} times)", retries + 1) } else { String::new() };
                return Err(self.failed(&(failure::explain(error, &self.target.settings, &keys) + &tries)));
            };
            tokio::time::sleep(pause).await;
            retries += 1;
        }
    }
}
