use std::convert::Infallible;
use std::net::IpAddr;
use std::time::Duration;

use futures::StreamExt;
use http_body_util::combinators::BoxBody;
use http_body_util::{BodyExt, BodyStream, Full, StreamBody};
use hyper::body::{Body, Bytes, Incoming};
use hyper::header::{self, HeaderValue};
use hyper::{HeaderMap, Method, Request, StatusCode};
use rmcp::transport::streamable_http_server::session::local::LocalSessionManager;
use rmcp::transport::streamable_http_server::{StreamableHttpServerConfig, StreamableHttpService};
use serde_json::json;
use toolcrib_core::dispatch::Dispatcher;

use super::gate::Gate;
use super::sessions::Sessions;
use super::stalls::{self, BodyFault};
use crate::server::Server;
use crate::shutdown::{Phase, Phases};

type Response = hyper::Response<BoxBody<Bytes, Infallible>>;

const SESSION_HEADER: &str = "mcp-session-id";
/// A larger `http_timeout` could overflow the clock.
const MAX_BODY_SECONDS: f64 = 86400.0;

pub(super) struct Routes {
    gate: Gate,
    /// For the settings, which a reload may change.
    dispatcher: Dispatcher,
    phases: Phases,
    sessions: Sessions,
    mcp: StreamableHttpService<Server, LocalSessionManager>,
}

impl Routes {
    pub fn new(gate: Gate, dispatcher: Dispatcher, server: Server, phases: Phases, max_body_bytes: usize) -> Self {
        let sessions = Sessions::new();
        // The gate checks Host and Origin.
        let config =
            StreamableHttpServerConfig::default().disable_allowed_hosts().with_max_request_body_bytes(max_body_bytes);
        let mcp = StreamableHttpService::new(move || Ok(server.clone()), sessions.manager.clone(), config);
        Self { gate, dispatcher, phases, sessions, mcp }
    }

    pub async fn answer(&self, request: Request<Incoming>, local: IpAddr) -> Response {
        // Probes have no token and no fixed Host, and learn nothing here.
        if request.uri().path() == "/health" && matches!(*request.method(), Method::GET | Method::HEAD) {
            return reply(StatusCode::OK, "text/plain", "ok\n".into());
        }
        if let Err((status, reason)) = self.gate.check_source(request.headers(), local) {
            return refuse(status, reason);
        }
        let origin = request.headers().get(header::ORIGIN).cloned();
        let mut response = match request.method() {
            &Method::OPTIONS if origin.is_some() => preflight(&request),
            _ => self.answer_mcp(request).await,
        };
        if let Some(origin) = origin {
            let headers = response.headers_mut();
            headers.insert(header::ACCESS_CONTROL_ALLOW_ORIGIN, origin);
            headers.insert(header::ACCESS_CONTROL_EXPOSE_HEADERS, HeaderValue::from_static(SESSION_HEADER));
            headers.append(header::VARY, HeaderValue::from_static("origin"));
        }
        response
    }

    async fn answer_mcp(&self, request: Request<Incoming>) -> Response {
        if let Err((status, reason)) = self.gate.check_token(request.headers()) {
            let mut response = refuse(status, reason);
            response.headers_mut().insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
            return response;
        }
        if !matches!(request.uri().path(), "/mcp" | "/mcp/") {
            return refuse(StatusCode::NOT_FOUND, "the MCP endpoint is /mcp");
        }
        let request = match self.receive(request).await {
            Ok(request) => request,
            Err((status, reason)) => return refuse(status, &reason),
        };

        let method = request.method().clone();
        let mut response = self.answer_in_session(request).await;
        if method == Method::DELETE && response.status() == StatusCode::ACCEPTED {
            // The official Python client reports a failure to end its session unless it sees 200 or 204.
            *response.status_mut() = StatusCode::NO_CONTENT;
        }
        if method != Method::GET || !response.status().is_success() {
            return response;
        }
        // A stream of notices would hold up the shutdown for its whole grace.
        let draining = Box::pin(self.phases.reached(Phase::Draining));
        response.map(|body| BodyExt::boxed(StreamBody::new(BodyStream::new(body).take_until(draining))))
    }

    /// The request with its whole body, or the status and the reason for refusing it.
    async fn receive(&self, request: Request<Incoming>) -> Result<Request<Full<Bytes>>, (StatusCode, String)> {
        let limit = self.mcp.config.max_request_body_bytes;
        let seconds = self.dispatcher.runtime().config.http_timeout.min(MAX_BODY_SECONDS);
        let (head, body) = request.into_parts();
        let body = if body.size_hint().lower() > limit as u64 {
            Err(BodyFault::TooLarge)
        } else {
            stalls::read_body(body, limit, Duration::try_from_secs_f64(seconds).unwrap_or_default()).await
        };

        body.map(|body| Request::from_parts(head, Full::new(body))).map_err(|fault| match fault {
            BodyFault::TooLarge => (
                StatusCode::PAYLOAD_TOO_LARGE,
                format!("the body is over {limit} bytes; send less, or raise the server's --max-body-bytes"),
            ),
            BodyFault::Stalled => (
                StatusCode::REQUEST_TIMEOUT,
                format!("the body stalled for {seconds} s; send it again, or raise the server's http_timeout"),
            ),
            BodyFault::BrokeOff => (StatusCode::BAD_REQUEST, "the body broke off; send it again".to_owned()),
        })
    }

    async fn answer_in_session(&self, request: Request<Full<Bytes>>) -> Response {
        let session = |headers: &HeaderMap| Some(headers.get(SESSION_HEADER)?.to_str().ok()?.to_owned());
        let in_use = session(request.headers()).and_then(|id| self.sessions.enter(&id));
        let response = self.mcp.handle(request).await;
        if let Some(id) = session(response.headers()).filter(|_| in_use.is_none()) {
            self.sessions.admit(&id).await;
        }
        let Some(in_use) = in_use else { return response };
        response.map(|body| {
            BodyExt::boxed(body.map_frame(move |frame| {
                let _held_as_long_as_the_body = &in_use;
                frame
            }))
        })
    }

    pub fn end_sessions(&self) {
        self.mcp.config.cancellation_token.cancel();
    }
}

/// A browser asks this, without the token, before a page from an allowed origin may call.
fn preflight(request: &Request<Incoming>) -> Response {
    let mut response = reply(StatusCode::NO_CONTENT, "text/plain", String::new());
    let headers = response.headers_mut();
    headers.insert(header::ACCESS_CONTROL_ALLOW_METHODS, HeaderValue::from_static("GET, POST, DELETE"));
    if let Some(wanted) = request.headers().get(header::ACCESS_CONTROL_REQUEST_HEADERS) {
        headers.insert(header::ACCESS_CONTROL_ALLOW_HEADERS, wanted.clone());
    }
    response
}

/// Also closes the connection, so that a stranger does not keep one of the bounded places.
fn refuse(status: StatusCode, reason: &str) -> Response {
    let body = json!({"jsonrpc": "2.0", "id": null, "error": {"code": -32600, "message": reason}});
    let mut response = reply(status, "application/json", body.to_string());
    response.headers_mut().insert(header::CONNECTION, HeaderValue::from_static("close"));
    response
}

fn reply(status: StatusCode, content_type: &'static str, body: String) -> Response {
    let mut response = Response::new(Full::new(Bytes::from(body)).boxed());
    *response.status_mut() = status;
    response.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static(content_type));
    response
}
