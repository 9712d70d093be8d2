use std::path::Path;
use std::sync::Arc;

use serde_json::Value;
use toolcrib_core::dispatch::{Assembly, Dispatcher, Observers, Runtime, Unlisted};
use toolcrib_core::report::NextSteps;
use toolcrib_core::{Ports, Session};
use toolcrib_tools::next_steps::BuiltinSteps;

use crate::files::FileBackend;
use crate::{Approval, AuditRecord, PendingCall, Question, Result, Settings, Tokenizer, Tool, Toolbox};

/// Which built-in tools a toolbox starts from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum ToolSet {
    /// All of them. The gate still decides which can run.
    #[default]
    All,
    /// Those that can work with the gate closed.
    Safe,
    /// Those behind the gate.
    Exec,
    /// None: the toolbox holds exactly the tools that you add.
    Empty,
}

impl ToolSet {
    /// The built-in tools in this set.
    pub fn tools(self) -> Vec<Tool> {
        if self == Self::Empty {
            return Vec::new();
        }
        let mut tools = toolcrib_tools::all();
        #[cfg(feature = "agents")]
        tools.extend(toolcrib_agents::tools());
        tools.retain(|tool| self == Self::All || tool.is_exec() == (self == Self::Exec));
        tools
    }
}

/// Builds a [`Toolbox`].
#[derive(Default)]
#[must_use]
pub struct ToolboxBuilder {
    base: Settings,
    settings: Settings,
    parts: Parts,
    observers: Observers,
}

/// What stays the same across reloads.
#[derive(Default)]
struct Parts {
    builtins: ToolSet,
    tools: Vec<Tool>,
    own_values: Vec<(String, Vec<(String, Value)>)>,
    ports: Ports,
}

impl ToolboxBuilder {
    /// Starts from these settings. Values that are set on the builder win over them, in whichever order.
    pub fn settings(mut self, settings: Settings) -> Self {
        self.base = settings;
        self
    }

    /// Sets `fs_root`, the directory that the tools are jailed to.
    pub fn root(mut self, path: impl AsRef<Path>) -> Self {
        self.settings = self.settings.root(path);
        self
    }

    /// Opens or closes the gate for tools that change files or run programs.
    pub fn exec(mut self, open: bool) -> Self {
        self.settings = self.settings.exec(open);
        self
    }

    /// Sets one configuration key.
    pub fn set(mut self, key: impl Into<String>, value: impl Into<Value>) -> Self {
        self.settings = self.settings.set(key, value);
        self
    }

    /// Sets one configuration key for one tool only.
    pub fn set_for(mut self, tool: &str, key: impl Into<String>, value: impl Into<Value>) -> Self {
        let pair = (key.into(), value.into());
        match self.parts.own_values.iter_mut().find(|(name, _)| name == tool) {
            Some((_, values)) => values.push(pair),
            None => self.parts.own_values.push((tool.to_owned(), vec![pair])),
        }
        self
    }

    /// Chooses the built-in tools to start from.
    pub fn builtins(mut self, set: ToolSet) -> Self {
        self.parts.builtins = set;
        self
    }

    /// Adds a tool. Two tools with one name are an error when the toolbox is built.
    pub fn tool(mut self, tool: impl Into<Tool>) -> Self {
        self.parts.tools.push(tool.into());
        self
    }

    /// Adds a hook that sees each call before it runs. `Err(reason)` refuses the call, and the model reads the reason.
    pub fn hook<F, Fut>(mut self, hook: F) -> Self
    where
        F: Fn(PendingCall) -> Fut + Send + Sync + 'static,
        Fut: Future<Output = Result<(), String>> + Send + 'static,
    {
        self.observers.hooks.push(Arc::new(move |call| Box::pin(hook(call))));
        self
    }

    /// Sets whom to ask about the calls that the `ask` setting names. Without an approver they are refused, unless
    /// they come from an MCP client that can put the question to its user.
    pub fn approver<F, Fut>(mut self, approver: F) -> Self
    where
        F: Fn(Question) -> Fut + Send + Sync + 'static,
        Fut: Future<Output = Approval> + Send + 'static,
    {
        self.observers.approver = Some(Arc::new(move |question| {
            let answer = approver(question);
            Box::pin(async move { Some(answer.await) })
        }));
        self
    }

    /// Adds a callback that sees the record of each call, refused and cancelled ones too.
    pub fn audit(mut self, callback: impl Fn(&AuditRecord) + Send + Sync + 'static) -> Self {
        self.observers.audit.push(Arc::new(callback));
        self
    }

    /// Counts the output budget with your tokenizer.
    pub fn tokenizer(self, tokenizer: impl Tokenizer + 'static) -> Self {
        self.port::<dyn Tokenizer>(Arc::new(tokenizer))
    }

    /// Serves the file tools from your backend, which then owns the jail, the deny list and undo. It need not know
    /// of approval: a person is asked before it is given a change or an undo.
    pub fn file_backend(mut self, backend: impl FileBackend + 'static) -> Self {
        toolcrib_host::install_custom_files(Arc::new(backend), &mut self.parts.ports);
        self
    }

    /// Installs a backend that outlasts reloads and wins over the one that the settings would give.
    pub(crate) fn port<P: ?Sized + Send + Sync + 'static>(mut self, port: Arc<P>) -> Self {
        self.parts.ports.set(port);
        self
    }

    /// Reads the settings, opens the roots and, if the gate is open, recovers a change that a crash interrupted.
    pub fn build(self) -> Result<Toolbox> {
        let Self { base, settings, parts, observers } = self;
        let assembler = Box::new(move |settings: &Settings, session: &Session| parts.assemble(settings, session));
        let dispatcher = Dispatcher::new(&base.then(settings), assembler, observers)?;
        Ok(Toolbox(dispatcher.with_unlisted(Unlisted::for_model(toolcrib_tools::editor_command))))
    }
}

impl Parts {
    fn assemble(&self, settings: &Settings, session: &Session) -> Result<Assembly> {
        let (runtime, warnings) = self.runtime(settings, session)?;
        let own_runtime = |(tool, values): &(String, Vec<(String, Value)>)| {
            let own = values.iter().fold(settings.clone(), |own, (key, value)| own.set(key, value.clone()));
            Ok((tool.clone(), self.runtime(&own, session)?.0))
        };
        let own_runtimes = self.own_values.iter().map(own_runtime).collect::<Result<_>>()?;
        let tools = self.builtins.tools().into_iter().chain(self.tools.iter().cloned()).collect();
        #[cfg(feature = "agents")]
        let tools = toolcrib_agents::naming_subagents(tools, &runtime.config);
        let sources = [
            toolcrib_tools::authoring::sources(&runtime, session),
            #[cfg(feature = "mcp")]
            toolcrib_mcp::mount::sources(&runtime, session),
        ];
        Ok(Assembly { runtime, tools, own_runtimes, sources: sources.concat(), warnings })
    }

    fn runtime(&self, settings: &Settings, session: &Session) -> Result<(Runtime, Vec<String>)> {
        let (mut runtime, warnings) = toolcrib_host::local_runtime(settings, session)?;
        if runtime.config.fork.is_some() && self.ports.get::<dyn FileBackend>().is_ok() {
            return Err(crate::ErrorCode::Unavailable.with("a workspace with a file backend of your own has no forks"));
        }
        let ports = Arc::make_mut(&mut runtime.ports);
        ports.set::<dyn NextSteps>(Arc::new(BuiltinSteps));
        ports.extend(&self.ports);
        Ok((runtime, warnings))
    }
}
