use crate::results;
use serde_json::json;
use toolcrib_core::process::Processes;
use toolcrib_core::{Output, Result, Tool, arguments};

use super::report::render_polled;

arguments! {
    /// End a background process and all that it started. Returns its last output.
    pub struct ProcessKill for "process_kill" {
        required {
            id: String,
        }
    }
}

pub(super) fn tool() -> Tool {
    Tool::typed(run)
        .returns::<results::Run>()
        .paths(|_| Vec::new())
        .offered_when(super::request::a_process_can_start)
        .example(json!({"id": "proc_1"}))
        .into()
}

async fn run(args: ProcessKill, processes: Processes<true>) -> Result<Output> {
    render_polled(processes.kill(args.id).await?).await
}
