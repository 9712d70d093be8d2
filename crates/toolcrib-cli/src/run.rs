use std::process::ExitCode;

use toolcrib::agents::{Event, EventKind};
use toolcrib::{ErrorCode, Result, Toolbox};

/// The most characters shown of a call or a result.
const PREVIEW: usize = 160;

#[derive(clap::Args)]
pub struct Arguments {
    /// What to do, or - to read it from stdin
    prompt: String,
    /// Print only the answer
    #[arg(long, short)]
    quiet: bool,
}

pub async fn run(toolbox: &Toolbox, Arguments { prompt, quiet }: Arguments) -> Result<ExitCode> {
    let prompt = match prompt.as_str() {
        "-" => std::io::read_to_string(std::io::stdin())
            .map_err(|error| ErrorCode::BadArguments.with(format!("cannot read stdin: {error}")))?,
        _ => prompt,
    };
    let watcher = move |event: Event<'_>| {
        if !quiet {
            show(event);
        }
    };
    let mut signals = crate::signals::Signals::ending()?;
    let outcome = tokio::select! {
        outcome = toolbox.run(prompt.trim_start_matches('\u{feff}'), watcher) => outcome,
        code = signals.next() => {
            crate::warn(ErrorCode::Cancelled.with("interrupted"));
            return Ok(code);
        }
    };
    match outcome {
        Ok(answer) => {
            crate::print(&answer.text);
            if !quiet {
                crate::warn(format_args!("[{}]", answer.cost()));
            }
            Ok(ExitCode::SUCCESS)
        }
        Err(error) if matches!(error.code(), ErrorCode::StepLimit | ErrorCode::ModelFailed) => {
            crate::warn(error);
            Ok(ExitCode::FAILURE)
        }
        // The loop never began: the settings or the prompt are at fault.
        Err(error) => Err(error),
    }
}

fn show(event: Event<'_>) {
    let line = match event.kind {
        EventKind::Said(text) => preview(text),
        EventKind::Called(call) => preview(&format!("> {} {}", call.name, call.arguments)),
        EventKind::Returned(call, Ok(output)) => preview(&format!("< {}: {}", call.name, output.text())),
        EventKind::Returned(call, Err(error)) => preview(&format!("< {}: {error}", call.name)),
        _ => return,
    };
    match event.task {
        Some(task) => crate::warn(format_args!("  [{}] {line}", preview(task))),
        None => crate::warn(line),
    }
}

/// The start of the first line, without the control characters by which a file could steer the terminal.
fn preview(text: &str) -> String {
    let mut lines = text.trim().lines();
    let mut first = lines.next().unwrap_or_default().chars().map(|c| if c.is_control() { ' ' } else { c });
    let mut shown: String = first.by_ref().take(PREVIEW).collect();
    shown.extend(first.next().map(|_| '…'));
    match lines.count() {
        0 => shown,
        more => format!("{shown} (+{more} more)"),
    }
}
