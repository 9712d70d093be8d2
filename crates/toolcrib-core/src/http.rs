//! The HTTP port and its handles.

use std::sync::Arc;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};

use crate::{Access, Bytes, Config, ErrorCode, Handle, Ports, Result, Scope, record};

/// Headers with which many servers let a GET stand for another method.
const METHOD_OVERRIDES: [&str; 3] = ["x-http-method", "x-http-method-override", "x-method-override"];

/// Where web requests are made. A backend owns the address guard, the web lists, redirects and the proxy.
#[async_trait]
pub trait HttpBackend: Send + Sync {
    /// Judges the request's URL by its text alone, for a page that someone else will fetch.
    async fn screen(&self, request: HttpRequest) -> Result<Screened>;

    /// Makes the request. Any status is a reply; no reply is `url_blocked`, `timeout` or `request_failed`.
    async fn send(&self, request: HttpRequest) -> Result<HttpReply>;

    /// The next part of a streamed body.
    async fn read(&self, stream: u64) -> Result<BodyPart>;

    /// Forgets a streamed body. It must not block.
    fn release(&self, stream: u64);
}

/// One header of a request or a reply.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Header {
    pub name: String,
    pub value: String,
}

impl Header {
    pub fn new(name: impl Into<String>, value: impl Into<String>) -> Self {
        Self { name: name.into(), value: value.into() }
    }

    pub fn is(&self, name: &str) -> bool {
        self.name.eq_ignore_ascii_case(name)
    }
}

impl std::fmt::Debug for Header {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        // The value may be a key.
        f.write_str(&self.name)
    }
}

/// Which addresses a request may reach.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Trust {
    /// The model chose the URL: the address guard and the web lists apply.
    #[default]
    Guarded,
    /// Both keys of the unsafe override were given: only the web lists apply.
    Lifted,
    /// The operator chose the server: neither applies, and a redirect to another origin is not followed.
    Operator,
}

/// How the reading of a body ended.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    #[default]
    Complete,
    /// There was more than `max_bytes`.
    Capped,
    /// The time ran out or the connection broke.
    Failed(crate::Error),
}

record! {
    /// Asks for one exchange, with its redirects and retries.
    pub struct HttpRequest {
        /// Empty is GET.
        pub method: String,
        pub url: String,
        pub headers: Vec<Header>,
        pub body: Option<Bytes>,
        /// Seconds for everything, or when `streamed`, for the head and then for each part. The default is `http_timeout`.
        pub timeout: Option<f64>,
        /// The most of the body to return, after decompression. The default is `max_fetch_bytes`.
        pub max_bytes: Option<u64>,
        /// How often to ask again after a 429 or a 5xx, as far as the timeout allows.
        pub retries: u32,
        /// Leaves the body to [`HttpBackend::read`].
        pub streamed: bool,
        /// Returns the body as it was sent, whatever its `Content-Encoding`.
        pub keep_encoding: bool,
        pub trust: Trust,
    }

    /// A server's answer.
    pub struct HttpReply {
        /// The URL that answered, after redirects.
        pub url: String,
        pub redirects: u32,
        pub status: u16,
        /// Such as `Not Found`.
        pub reason: String,
        pub headers: Vec<Header>,
        pub body: Bytes,
        pub ending: Ending,
        /// The seconds that the server asked us to wait.
        pub retry_after: Option<f64>,
        pub stream: Option<u64>,
    }

    /// Part of a streamed body.
    pub struct BodyPart {
        pub bytes: Bytes,
        /// In the last part only: the hash of the whole body, in hex.
        pub sha256: Option<String>,
    }

    /// A URL that passed the guard.
    pub struct Screened {
        /// In its normal spelling.
        pub url: String,
        /// It names a private host that is allowed, which no outside service could reach.
        pub private: bool,
    }
}

impl HttpRequest {
    fn shown(&self) -> String {
        let method = if self.method.is_empty() { "GET" } else { &self.method };
        let headers: String =
            self.headers.iter().map(|header| format!("{}: {}\n", header.name, header.value)).collect();
        let body = self.body.as_ref().map(|body| String::from_utf8_lossy(body)).unwrap_or_default();
        format!("{method} {}\n{headers}\n{body}", self.url)
    }

    /// Whether the request is a GET or a HEAD, and does not ask to be taken for anything else.
    pub fn only_reads(&self) -> bool {
        // CGI and the servers modelled on it cannot tell `_` from `-` in a header's name.
        let overrides =
            |header: &Header| METHOD_OVERRIDES.contains(&header.name.to_ascii_lowercase().replace('_', "-").as_str());
        matches!(self.method.as_str(), "" | "GET" | "HEAD") && !self.headers.iter().any(overrides)
    }
}

impl HttpReply {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|header| header.is(name)).map(|header| header.value.as_str())
    }

    pub fn is_success(&self) -> bool {
        (200..300).contains(&self.status)
    }

    /// Such as `HTTP 404 Not Found`.
    pub fn status_line(&self) -> String {
        format!("HTTP {} {}", self.status, self.reason).trim_end().to_owned()
    }
}

/// Reads from the web, behind the address guard.
#[derive(Clone)]
pub struct Http {
    ports: Arc<Ports>,
    config: Arc<Config>,
    trust: Trust,
}

impl Handle for Http {
    const ACCESS: Access = Access::FETCH;
    const UNASKED: Access = Access::NONE;

    fn grant(scope: &Scope) -> Self {
        let trust = if scope.lift_guard { Trust::Lifted } else { Trust::Guarded };
        Self { ports: scope.ports.clone(), config: scope.config.clone(), trust }
    }
}

impl Http {
    fn backend(&self) -> Result<Arc<dyn HttpBackend>> {
        self.ports.get()
    }

    async fn send(&self, request: HttpRequest) -> Result<HttpReply> {
        let (backend, call) = (self.backend()?, self.ports.call());
        if call.needs_approval() && request.trust != Trust::Operator {
            backend.screen(HttpRequest::default().url(&request.url).trust(request.trust)).await?;
        }
        call.approve(|| request.shown()).await?;
        let mut reply = backend.send(request).await?;
        if reply.ending != Ending::Complete {
            reply.body.0.truncate(reply.body.len() - self.config.keys().unfinished(&reply.body));
        }
        Ok(reply)
    }

    /// The settings that the requests are made under.
    pub fn config(&self) -> &Config {
        &self.config
    }

    /// Judges a URL without sending anything.
    pub async fn screen(&self, url: &str) -> Result<Screened> {
        self.backend()?.screen(HttpRequest::default().url(url).trust(self.trust)).await
    }

    /// Makes a GET or a HEAD.
    pub async fn get(&self, request: HttpRequest) -> Result<HttpReply> {
        if !request.only_reads() {
            return Err(ErrorCode::ExecDisabled.with("this call may only read, with GET or HEAD"));
        }
        self.send(request.trust(self.trust)).await
    }

    /// Makes a GET whose body may be too big for memory.
    pub async fn open(&self, request: HttpRequest) -> Result<(HttpReply, Body)> {
        let backend = self.backend()?;
        let reply = self.get(request.streamed(true)).await?;
        let stream = reply.stream.ok_or_else(|| ErrorCode::Internal.with("the HTTP backend gave no stream"))?;
        Ok((reply, Body { stream, backend }))
    }

    /// Queries a service whose base URL is the operator's. The model must have no say in the URL's origin.
    pub async fn ask_service(&self, request: HttpRequest) -> Result<HttpReply> {
        self.send(request.trust(Trust::Operator)).await
    }
}

/// Makes requests of any method, behind the address guard.
#[derive(Clone)]
pub struct HttpSender {
    http: Http,
    passed_gate: bool,
}

impl Handle for HttpSender {
    const ACCESS: Access = Access::FETCH.and(Access::SEND);
    const UNASKED: Access = Access::NONE;

    fn grant(scope: &Scope) -> Self {
        Self { http: Http::grant(scope), passed_gate: scope.access.intersects(Access::SEND) }
    }
}

impl HttpSender {
    /// Makes the request. A call that did without [`Access::SEND`] may only read.
    pub async fn send(&self, request: HttpRequest) -> Result<HttpReply> {
        match self.passed_gate {
            true => self.http.send(request.trust(self.http.trust)).await,
            false => self.http.get(request).await,
        }
    }
}

/// A body on its way. Dropping it closes the connection.
pub struct Body {
    stream: u64,
    backend: Arc<dyn HttpBackend>,
}

impl Body {
    pub async fn next_part(&mut self) -> Result<BodyPart> {
        self.backend.read(self.stream).await
    }
}

impl Drop for Body {
    fn drop(&mut self) {
        self.backend.release(self.stream);
    }
}
