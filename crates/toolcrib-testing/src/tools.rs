//! Tools called in this process.

use serde_json::Value;
use toolcrib::{ErrorCode, Toolbox, ToolboxBuilder};

/// A toolbox with a runtime, so that tests read as transcripts.
pub struct Tools {
    pub toolbox: Toolbox,
    pub runtime: tokio::runtime::Runtime,
}

impl Tools {
    pub fn new(builder: ToolboxBuilder) -> Self {
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build().unwrap();
        Self { toolbox: builder.build().unwrap(), runtime }
    }

    pub fn call(&self, tool: &str, arguments: Value) -> toolcrib::Result<toolcrib::Output> {
        self.runtime.block_on(self.toolbox.call(tool, arguments))
    }

    /// The text of a call that must succeed.
    #[track_caller]
    pub fn ok(&self, tool: &str, arguments: Value) -> String {
        match self.call(tool, arguments.clone()) {
            Ok(output) => output.text().to_owned(),
            Err(error) => panic!("{tool} {arguments} failed: {error}"),
        }
    }

    /// The message of a call that must fail with `code`.
    #[track_caller]
    pub fn fails(&self, code: ErrorCode, tool: &str, arguments: Value) -> String {
        match self.call(tool, arguments.clone()) {
            Err(error) if error.code() == code => error.message().to_owned(),
            other => panic!("{tool} {arguments} should be {code}, but gave {other:#?}"),
        }
    }
}
