//! The one path that every call takes:
//! check, stage, approve, commit, record, render.

mod budget;
mod call;
mod prompt;
mod recorder;
mod registry;
mod running;
mod schedule;
mod selection;
mod sources;
mod unlisted;
mod wording;

use std::sync::Arc;

use futures::FutureExt;
use futures::future::{BoxFuture, join_all};
use serde_json::Value;
use tokio::sync::watch;

pub use registry::{Assembly, Runtime};
pub use selection::is_enabled;
pub use sources::ToolSource;
pub use unlisted::Unlisted;

use crate::audit::AuditRecord;
use crate::call::{Approver, Caller};
use crate::config::Settings;
use crate::tool::Definition;
use crate::{Config, Output, Result, Session, Tool};
use call::Prepared;
use registry::Registry;
use running::Running;
use schedule::Scheduler;

/// A longer batch runs in groups of this many, which bounds the work in flight and the cost of ordering it.
const MAX_OVERLAPPING_CALLS: usize = 64;

/// Turns settings into tools and backends, at the start and on each reload.
pub type Assembler = Box<dyn Fn(&Settings, &Session) -> Result<Assembly> + Send + Sync>;

/// Sees each call that passed the gate, and may refuse it with a reason.
pub type Hook = Arc<dyn Fn(PendingCall) -> BoxFuture<'static, Result<(), String>> + Send + Sync>;

/// Sees the record of each call.
pub type AuditCallback = Arc<dyn Fn(&AuditRecord) + Send + Sync>;

/// What the host adds to every call.
#[derive(Clone, Default)]
pub struct Observers {
    pub hooks: Vec<Hook>,
    pub audit: Vec<AuditCallback>,
    pub approver: Option<Approver>,
}

/// A call as a model made it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ToolCall {
    /// The tool's name.
    pub name: String,
    /// A JSON object, or its text.
    pub arguments: Value,
}

impl ToolCall {
    /// A call of the tool `name`.
    pub fn new(name: impl Into<String>, arguments: Value) -> Self {
        Self { name: name.into(), arguments }
    }
}

/// A call that a hook is asked about.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct PendingCall {
    /// The tool's name.
    pub tool: String,
    /// The arguments as the tool will get them: coerced, and under their listed names.
    pub arguments: Value,
    /// Whether this call needs the exec gate.
    pub exec: bool,
    /// Whether it lifts a guard.
    pub lifts_guard: bool,
}

/// A set of tools under one policy. Clones share everything.
#[derive(Clone)]
pub struct Dispatcher {
    shared: Arc<Shared>,
    session: Session,
    caller: Caller,
    /// The tools of a narrowed dispatcher, which reloads do not reach.
    pinned: Option<Arc<Registry>>,
    unlisted: Option<Unlisted>,
}

struct Shared {
    registry: watch::Sender<Arc<Registry>>,
    assembler: Assembler,
    observers: Observers,
    scheduler: Scheduler,
    running: Running,
}

impl Dispatcher {
    pub fn new(settings: &Settings, assembler: Assembler, observers: Observers) -> Result<Self> {
        let session = Session::default();
        let registry = Registry::new(settings.clone(), assembler(settings, &session)?)?;
        let registry = watch::Sender::new(Arc::new(registry));
        Ok(Self {
            shared: Arc::new(Shared {
                registry,
                assembler,
                observers,
                scheduler: Scheduler::default(),
                running: Running::default(),
            }),
            session,
            caller: Caller::default(),
            pinned: None,
            unlisted: None,
        })
    }

    fn registry(&self) -> Arc<Registry> {
        self.pinned.clone().unwrap_or_else(|| self.shared.registry.borrow().clone())
    }

    /// A dispatcher for a subagent or a run: the same policy, hooks and audit, a todo list of its own, and of today's
    /// tools only those that `keep` accepts and `wanted` (tools, groups or presets) names. It can never gain one.
    #[must_use]
    pub fn narrowed(&self, wanted: Option<&[String]>, keep: impl Fn(&Tool) -> bool) -> Self {
        let pinned = Some(Arc::new(self.registry().narrowed(wanted, keep)));
        Self { session: self.session.child(), pinned, ..self.clone() }
    }

    /// A dispatcher with the same kinds of tools, hooks and audit, under other settings and in a session of its own.
    pub fn with_settings(&self, settings: &Settings) -> Result<Self> {
        let shared = self.shared.clone();
        let assembler = Box::new(move |settings: &Settings, session: &Session| (shared.assembler)(settings, session));
        let fresh = Self::new(settings, assembler, self.shared.observers.clone())?;
        Ok(Self { caller: self.caller.clone(), unlisted: self.unlisted, ..fresh })
    }

    pub fn caller(&self) -> &Caller {
        &self.caller
    }

    /// The same tools, for calls that `caller` makes.
    #[must_use]
    pub fn called_by(&self, caller: Caller) -> Self {
        Self { caller, ..self.clone() }
    }

    /// Cancels every call, now and later, waits for the changes that have begun, and ends the session's processes.
    pub async fn close(&self) {
        self.shared.running.close().await;
        self.session.close().await;
    }

    pub(crate) fn offers(&self, name: &str) -> bool {
        self.registry().offers(name)
    }

    /// Asks the sources afresh under the same settings, as after a publish. It reads no configuration.
    pub fn forget_discovered(&self) {
        self.shared.registry.send_modify(|registry| Arc::make_mut(registry).forget_discovered());
    }

    /// New calls use `settings`; running calls finish on the old ones. On an error nothing changes. It may block.
    pub fn reload(&self, settings: &Settings) -> Result<()> {
        let registry = Registry::new(settings.clone(), (self.shared.assembler)(settings, &self.session)?)?;
        self.shared.registry.send_replace(Arc::new(registry));
        Ok(())
    }

    /// The settings that the tools in force were built from.
    pub fn settings(&self) -> Settings {
        self.registry().settings.clone()
    }

    /// Tells of each later change to the list of tools.
    pub fn reloads(&self) -> Reloads {
        Reloads(self.shared.registry.subscribe())
    }

    pub fn runtime(&self) -> Runtime {
        self.registry().runtime.clone()
    }

    pub fn config(&self) -> Arc<Config> {
        self.registry().runtime.config.clone()
    }

    pub fn session(&self) -> &Session {
        &self.session
    }

    /// What the operator should hear about the last start or reload.
    pub fn warnings(&self) -> Vec<String> {
        self.registry().warnings.clone()
    }

    /// The tools that can work under the settings, in a stable order.
    pub fn offered(&self) -> Vec<Definition> {
        self.registry().offered_definitions().collect()
    }

    /// The offered tools, as a provider's API takes them.
    pub fn definitions(&self, dialect: crate::tool::Dialect) -> Vec<serde_json::Value> {
        let defer = self.registry().runtime.config.defer_tools;
        crate::tool::tool_list(&self.offered(), dialect, defer)
    }

    /// Every tool, hidden ones too.
    pub fn catalogue(&self) -> Vec<Definition> {
        self.registry().definitions().collect()
    }

    /// One tool, hidden or not.
    pub fn describe(&self, name: &str) -> Result<Definition> {
        Ok(self.registry().find(name)?.definition())
    }

    /// Guidance for a system prompt, on the offered tools only.
    pub fn prompt(&self) -> String {
        prompt::render(&self.registry())
    }

    async fn prepare(&self, name: &str, arguments: Value) -> Prepared {
        if let Some(entry) = self.unlisted.and_then(|unlisted| unlisted.entry(&self.registry(), name)) {
            let listed = entry.as_ref().map_or(name, |entry| entry.tool.name()).to_owned();
            return Prepared::new(self, entry, &listed, arguments);
        }
        let registry = self.registry_for(name).await;
        let entry = registry.and_then(|registry| registry.find(name).cloned());
        Prepared::new(self, entry, name, arguments)
    }

    /// Runs one call. Dropping the future cancels it.
    pub async fn call(&self, name: &str, arguments: Value) -> Result<Output> {
        self.call_until(name, arguments, std::future::pending()).await
    }

    /// Runs one call, and cancels it when `stop` is ready. The result says what happened all the same: a change that
    /// was past the point of no return succeeds.
    pub async fn call_until(&self, name: &str, arguments: Value, stop: impl Future<Output = ()>) -> Result<Output> {
        let mut stop = std::pin::pin!(stop);
        let prepared = tokio::select! {
            biased;
            prepared = self.prepare(name, arguments) => prepared,
            () = &mut stop => return Err(crate::call::cancellation()),
        };
        prepared.run(stop).await
    }

    /// Runs one model turn. Calls that conflict keep their order, the others overlap, and results come in order.
    pub async fn call_batch(&self, calls: Vec<ToolCall>) -> Vec<Result<Output>> {
        self.call_batch_until(calls, std::future::pending()).await
    }

    /// As [`Dispatcher::call_batch`], and cancels what is left when `stop` is ready. Each result says what happened.
    pub async fn call_batch_until(
        &self,
        calls: Vec<ToolCall>,
        stop: impl Future<Output = ()> + Clone,
    ) -> Vec<Result<Output>> {
        let mut results = Vec::with_capacity(calls.len());
        for group in calls.chunks(MAX_OVERLAPPING_CALLS) {
            results.extend(self.call_group(group, &stop).await);
        }
        results
    }

    async fn call_group(&self, calls: &[ToolCall], stop: &(impl Future<Output = ()> + Clone)) -> Vec<Result<Output>> {
        let calls = join_all(calls.iter().map(|call| self.prepare(&call.name, call.arguments.clone()))).await;
        let turns = schedule::order(join_all(calls.iter().map(Prepared::claim)).await);
        let in_turn = calls.into_iter().zip(turns).map(|(call, mut turn)| async move {
            turn.wait().await;
            if stop.clone().now_or_never().is_some() {
                call.cancel();
            }
            let result = call.run(stop.clone()).await;
            drop(turn);
            result
        });
        join_all(in_turn).await
    }
}

/// A subscription to reloads.
pub struct Reloads(watch::Receiver<Arc<Registry>>);

impl Reloads {
    /// Waits for the next reload. False means that the toolbox is gone.
    pub async fn next(&mut self) -> bool {
        self.0.changed().await.is_ok()
    }
}
