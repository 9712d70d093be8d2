use std::sync::{Arc, mpsc};
use std::time::Duration;

use serde_json::Value;
use tokio::runtime::{Builder, Runtime};

use crate::{Arguments, Dialect, ErrorCode, Output, Result, ToolCall, Toolbox};

/// A [`Toolbox`] for programs without an async runtime. Clones are cheap, and threads may call at once.
#[derive(Clone, Debug)]
pub struct BlockingToolbox {
    toolbox: Toolbox,
    runtime: Arc<OwnRuntime>,
}

impl Toolbox {
    /// The same toolbox with calls that block. It starts one thread, which also tends background processes.
    pub fn blocking(self) -> Result<BlockingToolbox> {
        let runtime = Builder::new_multi_thread().worker_threads(1).thread_name("toolcrib").enable_all().build();
        let runtime = runtime.map_err(|error| ErrorCode::IoError.with(format!("cannot start a runtime: {error}")))?;
        Ok(BlockingToolbox { toolbox: self, runtime: Arc::new(OwnRuntime(Some(runtime))) })
    }
}

impl BlockingToolbox {
    /// The toolbox inside, for the methods that never wait, such as [`Toolbox::definitions`].
    pub fn toolbox(&self) -> &Toolbox {
        &self.toolbox
    }

    /// As [`Toolbox::call`].
    pub fn call(&self, name: &str, arguments: Value) -> Result<Output> {
        let name = name.to_owned();
        self.wait(|toolbox| async move { toolbox.call(&name, arguments).await })?
    }

    /// As [`Toolbox::call_typed`].
    pub fn call_typed<A: Arguments>(&self, arguments: A) -> Result<Output> {
        self.call(A::TOOL, crate::toolbox::to_json(arguments)?)
    }

    /// As [`Toolbox::call_batch`].
    pub fn call_batch(&self, calls: impl IntoIterator<Item = ToolCall>) -> Vec<Result<Output>> {
        let calls: Vec<ToolCall> = calls.into_iter().collect();
        let count = calls.len();
        self.wait(|toolbox| async move { toolbox.0.call_batch(calls).await })
            .unwrap_or_else(|error| vec![Err(error); count])
    }

    /// As [`Toolbox::answer`].
    pub fn answer(&self, dialect: Dialect, reply: &Value) -> Result<Vec<Value>> {
        let reply = reply.clone();
        self.wait(|toolbox| async move { toolbox.answer(dialect, &reply).await })?
    }

    /// As [`Toolbox::discover`].
    pub fn discover(&self, patience: Duration) -> Result<()> {
        self.wait(|toolbox| async move { toolbox.discover(patience).await })
    }

    /// As [`Toolbox::close`].
    pub fn close(&self) {
        let _ = self.wait(|toolbox| async move { toolbox.close().await });
    }

    /// Waits on a channel, since `block_on` panics when the caller turns out to be inside another runtime.
    fn wait<F>(&self, work: impl FnOnce(Toolbox) -> F) -> Result<F::Output>
    where
        F: Future<Output: Send> + Send + 'static,
    {
        let (sender, receiver) = mpsc::channel();
        let work = work(self.toolbox.clone());
        if let Some(runtime) = &self.runtime.0 {
            runtime.spawn(async move { drop(sender.send(work.await)) });
        }
        receiver.recv().map_err(|_| ErrorCode::Internal.with("the call ended without a result"))
    }
}

/// A runtime that can be dropped anywhere. A plain one panics when dropped inside another.
#[derive(Debug)]
struct OwnRuntime(Option<Runtime>);

impl Drop for OwnRuntime {
    fn drop(&mut self) {
        if let Some(runtime) = self.0.take() {
            runtime.shutdown_background();
        }
    }
}
