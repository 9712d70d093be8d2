//! The port for authored tools, and its handles.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use serde_json::Value;

use crate::dispatch::Dispatcher;
use crate::process::ScratchFile;
use crate::report::Note;
use crate::{Access, Call, Handle, Ports, Result, Scope, Tool, record};

/// How long a publish waits for the new list of tools, which slow mounted servers are part of.
const REDISCOVERY_PATIENCE: Duration = Duration::from_secs(3);

record! {
    /// The files in `tools_dir` at one moment.
    pub struct WorkingCopy {
        /// As results show paths.
        pub directory: String,
        /// In path order. There are none if the directory does not exist.
        pub files: Vec<ScratchFile>,
        /// What was left out, and why.
        pub notes: Vec<Note>,
    }

    /// A Python function as a tool.
    pub struct AuthoredTool {
        pub name: String,
        pub file: String,
        pub function: String,
        pub description: String,
        pub schema: Value,
    }

    /// A published version, without its files.
    pub struct Version {
        /// From 1.
        pub number: u64,
        /// Seconds since the Unix epoch.
        pub time: u64,
        pub message: String,
        /// What it offers.
        pub tools: Vec<AuthoredTool>,
    }

    /// Asks for a new version.
    pub struct Publish {
        pub message: String,
        pub tools: Vec<AuthoredTool>,
        pub files: Vec<ScratchFile>,
    }

    /// The versions that exist.
    pub struct History {
        /// In ascending order.
        pub numbers: Vec<u64>,
        /// The one that this toolbox offers unless `tools_live` is on: `tools_version`, else its own last publish,
        /// else the newest when it started.
        pub offered: Option<u64>,
    }
}

/// Where authored tools are kept. It runs none of their code.
#[async_trait]
pub trait AuthoringBackend: Send + Sync {
    async fn working_copy(&self) -> Result<WorkingCopy>;

    async fn history(&self) -> Result<History>;

    async fn version(&self, number: u64) -> Result<Version>;

    /// A version's files, in path order.
    async fn files(&self, number: u64) -> Result<Vec<ScratchFile>>;

    /// Adds a whole version under the next number, which it returns, or adds nothing.
    async fn publish(&self, request: Publish) -> Result<u64>;

    /// Fails if this release must not hand the tools' lasting data to their code.
    async fn prepare_data(&self) -> Result<()>;
}

/// Reads authored tools: the working copy and the published versions.
#[derive(Clone)]
pub struct Workshop(Result<Arc<dyn AuthoringBackend>>);

impl Handle for Workshop {
    const ACCESS: Access = Access::READ;

    fn grant(scope: &Scope) -> Self {
        Self::new(&scope.ports)
    }
}

impl Workshop {
    /// For use outside a call, as when the tools are discovered.
    pub fn new(ports: &Ports) -> Self {
        Self(ports.get())
    }

    /// The files in `tools_dir` now.
    pub async fn working_copy(&self) -> Result<WorkingCopy> {
        self.0.clone()?.working_copy().await
    }

    /// The versions that exist.
    pub async fn history(&self) -> Result<History> {
        self.0.clone()?.history().await
    }

    /// One version, or `not_found`.
    pub async fn version(&self, number: u64) -> Result<Version> {
        self.0.clone()?.version(number).await
    }

    /// One version's files.
    pub async fn files(&self, number: u64) -> Result<Vec<ScratchFile>> {
        self.0.clone()?.files(number).await
    }

    /// To be called before code is given its lasting home directory.
    pub async fn prepare_data(&self) -> Result<()> {
        self.0.clone()?.prepare_data().await
    }
}

/// Adds versions.
#[derive(Clone)]
pub struct Publisher {
    backend: Result<Arc<dyn AuthoringBackend>>,
    dispatcher: Dispatcher,
    call: Call,
}

impl Handle for Publisher {
    const ACCESS: Access = Access::EXECUTE;

    fn grant(scope: &Scope) -> Self {
        Self { backend: scope.ports.get(), dispatcher: scope.dispatcher.clone(), call: scope.ports.call().clone() }
    }
}

impl Publisher {
    /// Whether the caller is a task or a run, which keeps the tools that it began with.
    pub fn caller_keeps_its_tools(&self) -> bool {
        self.dispatcher.is_narrowed()
    }

    /// Adds a version, has this toolbox offer it, and returns its number.
    pub async fn publish(&self, request: Publish) -> Result<u64> {
        // A cancelled call must not leave a version stored and not offered.
        let _hold = self.call.hold()?;
        let number = self.backend.clone()?.publish(request).await?;
        self.dispatcher.rediscover(REDISCOVERY_PATIENCE).await;
        Ok(number)
    }
}

/// `arguments` as the dispatcher would hand them to `tool`, so that a trial takes just what a real call would.
pub fn coerce_arguments(tool: &Tool, arguments: Value) -> Result<Value> {
    Ok(tool.check(arguments)?.arguments)
}
