use std::sync::Arc;

use crate::results;
use serde_json::json;
use toolcrib_core::process::{Awaited, Commands, Input, Poll, Processes};
use toolcrib_core::{Config, Output, Result, Tool, arguments};

use super::report::render_polled;

/// The most seconds to wait for an answer. What comes later is for `process_output`.
const ANSWER_SECONDS: f64 = 5.0;

arguments! {
    /// Type into a background process. Returns its answer.
    pub struct ProcessInput for "process_input" {
        required {
            id: String,
            /// End a line with \n
            text: String,
        }
        optional {
            /// Then end its input
            close: bool,
        }
    }
}

pub(super) fn tool() -> Tool {
    Tool::typed(run)
        .returns::<results::Run>()
        .alias("input", "text")
        .offered_when(super::request::a_process_can_start)
        .example(json!({"id": "proc_1", "text": "1 + 1\n"}))
        .into()
}

async fn run(args: ProcessInput, (commands, processes, config): (Commands, Processes, Arc<Config>)) -> Result<Output> {
    let is_unfinished =
        !args.close && args.text.ends_with(|last: char| !last.is_control()) && !args.text.contains('\x1b');
    let may_be_cut = super::request::long_line_note(&args.text);
    commands.write(Input::default().id(&args.id).bytes(args.text.into_bytes()).close(args.close)).await?;

    let wait = ANSWER_SECONDS.min(config.command_timeout);
    let polled = processes.poll(Poll::default().id(args.id).awaited(Awaited::Answer).wait(wait)).await?;
    let is_left_waiting = is_unfinished && polled.process.exit.is_none();
    Ok(render_polled(polled)
        .await?
        .notes(may_be_cut)
        .notes(is_left_waiting.then_some("no line break was sent, and most programs wait for one")))
}
