use std::sync::Arc;
use std::time::{Duration, Instant};

use base64::{Engine, engine::general_purpose::STANDARD};
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation, ListToolsResult,
    PaginatedRequestParams, ProgressNotificationParam, ResourceContents, ServerCapabilities, ServerConfig,
    SubscriptionFilter, Tool, ToolAnnotations,
};
use rmcp::service::{NotificationContext, RequestContext, ServerInitializeError, SubscriptionContext};
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};
use serde_json::{Value, json};
use tokio::sync::{Semaphore, watch};
use toolcrib_core::dispatch::Dispatcher;
use toolcrib_core::tool::{Annotations, Definition};
use toolcrib_core::{ErrorCode, Media, Output, Result};

use crate::elicit;
use crate::flight::{Asked, Flight, Parked};
use crate::shutdown::{Phase, Phases};
use crate::stdio::Stdio;

/// How many calls run at once. The others wait their turn.
pub(crate) const MAX_CALLS: u16 = 64;
/// How long a list of tools waits for mounted servers. Those that take longer are announced when they answer.
const DISCOVERY_PATIENCE: Duration = Duration::from_secs(3);
/// An ended session keeps some of its memory until the next check.
const SESSION_CHECK_INTERVAL: Duration = Duration::from_secs(5);
/// In a request's `_meta` it asks for typed data, and in the result's it holds that.
const DATA_KEY: &str = "toolcrib/data";
const SHUT_DOWN: &str =
    "the server shut down during the call. If it runs a program or sends a request, check its effect before you retry";
const PROGRESS_INTERVAL: Duration = Duration::from_secs(1);

/// Serves on stdin and stdout until the client closes stdin.
pub async fn serve_stdio(dispatcher: Dispatcher) -> Result<()> {
    let failed = |error: &dyn std::fmt::Display| ErrorCode::IoError.with(format!("the MCP connection failed: {error}"));
    let server = Server::new(dispatcher, MAX_CALLS.into(), Phases::default());
    match server.serve(Stdio::new()).await {
        Ok(running) => running.waiting().await.map(drop).map_err(|error| failed(&error)),
        Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
        Err(error) => Err(failed(&error)),
    }
}

#[derive(Clone)]
pub(crate) struct Server {
    dispatcher: Dispatcher,
    /// One permit for each call that may run at once.
    places: Arc<Semaphore>,
    phases: Phases,
    parked: Parked,
}

impl Server {
    pub fn new(dispatcher: Dispatcher, max_calls: usize, phases: Phases) -> Self {
        Self { dispatcher, places: Arc::new(Semaphore::new(max_calls)), phases, parked: Parked::default() }
    }

    /// A new call, or the one that the request answers a question of.
    fn flight(&self, request: CallToolRequestParams, context: &RequestContext<RoleServer>) -> Result<Flight> {
        let Some(ticket) = &request.request_state else {
            let client = context.client_info().map(|client| client.name);
            return Ok(Flight::new(&self.dispatcher, request, client, elicit::is_supported(context)));
        };
        let (flight, answer) =
            self.parked.take(ticket).filter(|(flight, _)| flight.tool == request.name).ok_or_else(|| {
                ErrorCode::Refused
                    .with("this approval has expired or was used already, so nothing was done; call again")
            })?;
        let given = request.input_responses.as_ref().and_then(|responses| elicit::read(responses.get(elicit::KEY)?));
        drop(given.map(|approval| answer.send(approval)));
        Ok(flight)
    }

    /// Runs a call until it has a result, or a question that only its client's next request can answer.
    async fn attend(&self, flight: &mut Flight, context: &RequestContext<RoleServer>) -> Result<Result<Output>, Asked> {
        loop {
            let (question, answer) = {
                let _place = self.places.acquire().await;
                tokio::select! {
                    result = &mut flight.result => return Ok(result),
                    Some(asked) = flight.questions.recv() => asked,
                }
            };
            if elicit::is_stateless(context) {
                return Err((question, answer));
            }
            tokio::select! {
                result = &mut flight.result => return Ok(result),
                given = elicit::ask(context, &question) => drop(given.map(|approval| answer.send(approval))),
            }
        }
    }
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().enable_tool_list_changed().build())
            .with_server_info(Implementation::new("toolcrib", env!("CARGO_PKG_VERSION")))
            .with_instructions(self.dispatcher.prompt())
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        self.dispatcher.discover(DISCOVERY_PATIENCE).await;
        Ok(ListToolsResult::with_all_items(self.dispatcher.offered().into_iter().map(listed_tool).collect()))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let wants_data = context.meta.get(DATA_KEY) == Some(&Value::Bool(true));
        let mut flight = match self.flight(request, &context) {
            Ok(flight) => flight,
            Err(error) => return Ok(render(Err(error), false).into()),
        };
        let progress = flight.progress.clone();
        let attended = tokio::select! {
            biased;
            attended = self.attend(&mut flight, &context) => Some(attended),
            () = context.ct.cancelled() => None,
            () = self.phases.reached(Phase::Stopping) => None,
            never = report_progress(&context, progress) => match never {},
        };
        let result = match attended {
            Some(Ok(result)) => result,
            Some(Err((question, answer))) => {
                let asking = elicit::input_required(&question, self.parked.put(flight, answer));
                return asking.map(Into::into).map_err(|error| ErrorData::internal_error(error.to_string(), None));
            }
            None => {
                flight.stop.notify_one();
                flight.result.await.map_err(|error| match error.code() {
                    ErrorCode::Cancelled if !context.ct.is_cancelled() => ErrorCode::Cancelled.with(SHUT_DOWN),
                    _ => error,
                })
            }
        };
        Ok(render(result, wants_data).into())
    }

    /// Clients of the revisions with `initialize` hear of changes unasked.
    async fn on_initialized(&self, context: NotificationContext<RoleServer>) {
        let mut reloads = self.dispatcher.reloads();
        tokio::spawn(async move {
            // An HTTP server outlives many sessions, so this task must end with its own.
            while !context.peer.is_transport_closed() {
                match tokio::time::timeout(SESSION_CHECK_INTERVAL, reloads.next()).await {
                    Ok(true) => drop(context.peer.notify_tool_list_changed().await),
                    Ok(false) => break,
                    Err(_) => {}
                }
            }
        });
    }

    fn accepted_subscription_filter(&self, _: &SubscriptionFilter) -> Option<SubscriptionFilter> {
        Some(SubscriptionFilter::builder().tools_list_changed().build())
    }

    /// Clients of the stateless revision subscribe.
    async fn listen(&self, context: SubscriptionContext) -> Result<(), ErrorData> {
        let mut reloads = self.dispatcher.reloads();
        loop {
            tokio::select! {
                () = context.cancelled() => return Ok(()),
                () = self.phases.reached(Phase::Draining) => return Ok(()),
                // A client that did not ask for this kind of notice is refused it by the sink.
                true = reloads.next() => drop(context.sink().notify_tool_list_changed().await),
            }
        }
    }
}

/// The fields are moved, since copying them through JSON is a noticeable part of the server's start.
fn listed_tool(definition: Definition) -> Tool {
    let meta = definition.mcp_meta();
    let Annotations { read_only, destructive, idempotent, open_world, .. } = definition.annotations;
    let hints = ToolAnnotations::new()
        .read_only(read_only)
        .destructive(destructive)
        .idempotent(idempotent)
        .open_world(open_world);
    let schema = match definition.schema {
        Value::Object(schema) => schema,
        _ => serde_json::Map::new(),
    };

    let mut tool =
        Tool::new(definition.name, definition.description, schema).with_title(definition.title).with_annotations(hints);
    tool.meta = meta.map(Into::into);
    tool
}

/// Tells a client that asked for progress how long the call has run, which also keeps its timeout at bay.
async fn report_progress(
    context: &RequestContext<RoleServer>,
    doing: watch::Receiver<Option<String>>,
) -> std::convert::Infallible {
    let Some(token) = context.meta.get_progress_token() else { return std::future::pending().await };
    let began = Instant::now();
    loop {
        tokio::time::sleep(PROGRESS_INTERVAL).await;
        let seconds = began.elapsed().as_secs();
        let progress = ProgressNotificationParam::new(token.clone(), seconds as f64);
        let message = doing.borrow().clone().unwrap_or_else(|| format!("running for {seconds} s"));
        let _ = context.peer.notify_progress(progress.with_message(message)).await;
    }
}

fn render(result: Result<Output>, wants_data: bool) -> CallToolResult {
    let mut meta = serde_json::Map::new();
    if let Some(change) = result.as_ref().map_or_else(|error| error.change(), Output::change) {
        meta.insert("toolcrib/change".into(), change.into());
    }
    if let Some(output) = result.as_ref().ok().filter(|_| wants_data) {
        meta.extend(output.data().map(|data| (DATA_KEY.into(), data.clone())));
        meta.extend(output.data_truncated().then(|| ("toolcrib/data_truncated".into(), true.into())));
    }
    // No result has `structuredContent`: some clients give the model that in place of the text, and others give both.
    let mut rendered = match result {
        Ok(output) => {
            let text =
                (!output.text().is_empty() || output.media().is_empty()).then(|| ContentBlock::text(output.text()));
            CallToolResult::success(text.into_iter().chain(output.media().iter().map(media_block)).collect())
        }
        Err(error) => {
            // Gemini CLI gives the model `_meta` too, so the message stays out of that.
            meta.insert("toolcrib/code".into(), json!(error.code()));
            CallToolResult::error(vec![ContentBlock::text(error.to_string())])
        }
    };
    rendered.meta = (!meta.is_empty()).then(|| meta.into());
    rendered
}

fn media_block(media: &Media) -> ContentBlock {
    let (data, mime_type) = (STANDARD.encode(media.data()), media.mime_type());
    match mime_type.split('/').next() {
        Some("image") => ContentBlock::image(data, mime_type),
        Some("audio") => ContentBlock::audio(data, mime_type),
        _ => ContentBlock::resource(ResourceContents::blob(data, "toolcrib:media").with_mime_type(mime_type)),
    }
}
