use serde_json::Value;
use toolcrib_core::dispatch::Dispatcher;

use crate::{
    Arguments, Config, Definition, Dialect, ErrorCode, Output, Result, Settings, Todo, ToolCall, ToolboxBuilder, Turn,
};

/// A set of tools under one policy. Clones are cheap and share one session. Calls need a tokio runtime.
#[derive(Clone)]
pub struct Toolbox(pub(crate) Dispatcher);

impl Toolbox {
    /// A builder whose defaults give every built-in tool, read-only, in the current directory.
    pub fn builder() -> ToolboxBuilder {
        ToolboxBuilder::default()
    }

    /// Waits up to `patience` for mounted servers and authored tools to say what they offer, so that
    /// [`Toolbox::definitions`] has them. A call of such a tool needs no waiting. Call it again after a reload.
    pub async fn discover(&self, patience: std::time::Duration) {
        self.0.discover(patience).await;
    }

    /// The offered tools, as a provider's API takes them.
    pub fn definitions(&self, dialect: Dialect) -> Vec<Value> {
        self.0.definitions(dialect)
    }

    /// Every tool, also those that the settings hide.
    pub fn catalogue(&self) -> Vec<Definition> {
        self.0.catalogue()
    }

    /// One tool, or `unknown_tool`.
    pub fn describe(&self, name: &str) -> Result<Definition> {
        self.0.describe(name)
    }

    /// Which tool to use for what, for a system prompt.
    pub fn prompt(&self) -> String {
        self.0.prompt()
    }

    /// Calls a tool with arguments as a model sent them. Dropping the future cancels the call.
    pub async fn call(&self, name: &str, arguments: Value) -> Result<Output> {
        self.0.call(name, arguments).await
    }

    /// As [`Toolbox::call`], and cancels the call when `stop` is ready. The result still says what happened: a change
    /// that had begun is finished and succeeds, and one that had not is never made.
    pub async fn call_until(&self, name: &str, arguments: Value, stop: impl Future<Output = ()>) -> Result<Output> {
        self.0.call_until(name, arguments, stop).await
    }

    /// Call this before your program exits. It cancels every call, later ones too, waits for the changes that have
    /// begun, writes their audit records, and ends the background processes.
    pub async fn close(&self) {
        self.0.close().await;
    }

    /// Calls the tool that `arguments` belong to, such as [`ReadFile`](crate::args::ReadFile).
    pub async fn call_typed<A: Arguments>(&self, arguments: A) -> Result<Output> {
        self.call(A::TOOL, to_json(arguments)?).await
    }

    /// Runs one model turn. Calls that conflict keep their order, the others overlap, and results come in order.
    pub async fn call_batch(&self, calls: impl IntoIterator<Item = ToolCall>) -> Vec<Result<Output>> {
        self.0.call_batch(calls.into_iter().collect()).await
    }

    /// Runs the calls in a model's `reply` as one batch, and gives the messages to append after it. No messages means
    /// that the model has answered. A call that fails is a message for the model; only a reply that [`Turn::parse`]
    /// cannot read is an error.
    pub async fn answer(&self, dialect: Dialect, reply: &Value) -> Result<Vec<Value>> {
        let turn = Turn::parse(dialect, reply)?;
        Ok(turn.messages(&self.0.call_batch(turn.calls().to_vec()).await))
    }

    /// New calls use `settings`, read afresh; running calls finish on the old ones. On an error nothing changes.
    ///
    /// They replace all of the old settings, the root too. To change a few keys, start from [`Toolbox::settings`].
    pub fn reload(&self, settings: &Settings) -> Result<()> {
        self.0.reload(settings)
    }

    /// The sources and values that the toolbox was last built or reloaded from.
    pub fn settings(&self) -> Settings {
        self.0.settings()
    }

    /// The settings in force.
    pub fn config(&self) -> Config {
        Config(self.0.config())
    }

    /// What the operator should hear about the last build or reload, such as the recovery of an interrupted change.
    pub fn warnings(&self) -> Vec<String> {
        self.0.warnings()
    }

    /// The list that the model keeps with `todo_write`.
    pub fn todos(&self) -> Vec<Todo> {
        self.0.session().todos()
    }

    /// What the model has recorded with `think`, oldest first.
    pub fn thoughts(&self) -> Vec<String> {
        self.0.session().thoughts()
    }

    /// For toolcrib's own front ends only.
    #[doc(hidden)]
    pub fn into_dispatcher(self) -> Dispatcher {
        self.0
    }

    /// Serves the toolbox over MCP on stdin and stdout, until the client closes stdin.
    #[cfg(feature = "mcp")]
    pub async fn serve_stdio(&self) -> Result<()> {
        toolcrib_mcp::serve_stdio(self.0.clone()).await
    }

    /// Listens on `address` for MCP over streamable HTTP. Await [`HttpServer::serve`](crate::HttpServer::serve) next.
    #[cfg(feature = "mcp")]
    pub async fn bind_http(
        &self,
        address: std::net::SocketAddr,
        options: crate::HttpOptions,
    ) -> Result<crate::HttpServer> {
        toolcrib_mcp::bind_http(self.0.clone(), address, options).await
    }
}

pub(crate) fn to_json(arguments: impl Arguments) -> Result<Value> {
    serde_json::to_value(arguments).map_err(|error| ErrorCode::BadArguments.with(error.to_string()))
}

impl std::fmt::Debug for Toolbox {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Toolbox").field("config", &self.config()).finish_non_exhaustive()
    }
}
