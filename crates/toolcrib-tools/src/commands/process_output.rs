use std::sync::Arc;

use crate::results;
use serde_json::json;
use toolcrib_core::process::{Awaited, Poll, Processes};
use toolcrib_core::{Config, Output, Result, Tool, arguments};

use super::report::{Timeout, render_polled};

arguments! {
    /// Read a background process's status and new output.
    pub struct ProcessOutput for "process_output" {
        required {
            id: String,
        }
        optional {
            /// Most seconds to wait
            wait: Option<f64>,
            /// Wait for this regex
            until: Option<String>,
            /// Wait for exit
            until_exit: bool,
        }
    }
}

pub(super) fn tool() -> Tool {
    // In a batch it keeps its place after the `process_start` or `process_input` before it.
    Tool::typed(run)
        .returns::<results::Run>()
        .alias("timeout", "wait")
        .paths(|_| Vec::new())
        .offered_when(super::request::a_process_can_start)
        .example(json!({"id": "proc_1", "until": "Listening on"}))
        .into()
}

async fn run(args: ProcessOutput, (processes, config): (Processes, Arc<Config>)) -> Result<Output> {
    let is_searching = args.until.is_some();
    let default = if args.until_exit {
        config.max_command_timeout
    } else if is_searching {
        config.command_timeout
    } else {
        0.0
    };
    let wait = Timeout::named("wait", args.wait, default, &config)?;

    let awaited = if args.until_exit { Awaited::Exit } else { Awaited::Output };
    let polled =
        processes.poll(Poll::default().id(args.id).wait(wait.seconds).awaited(awaited).until(args.until)).await?;
    let missed = (is_searching && !polled.matched).then(|| match polled.process.exit {
        Some(_) => "it ended before `until` matched".to_owned(),
        None => format!("`until` did not match within {} s", wait.seconds),
    });
    Ok(render_polled(polled).await?.notes(missed).notes(wait.note))
}
