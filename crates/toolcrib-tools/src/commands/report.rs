//! How every tool that runs a program takes its `timeout` and shows what happened.

use crate::results;
use toolcrib_core::process::{Captured, Exit, Finished, Polled};
use toolcrib_core::text::human_size;
use toolcrib_core::{Config, ErrorCode, Output, Result, blocking};

/// The time that a call gets.
#[derive(Clone)]
pub(crate) struct Timeout {
    pub seconds: f64,
    /// For the result, when more was asked for than is allowed.
    pub note: Option<String>,
    maximum: f64,
}

impl Timeout {
    /// What the call asked for, or else `default`, within `max_command_timeout`. 0 stands for the default.
    pub fn new(asked: Option<f64>, default: f64, config: &Config) -> Result<Self> {
        Self::named("timeout", asked.filter(|seconds| *seconds != 0.0), default, config)
    }

    pub(super) fn named(argument: &str, asked: Option<f64>, default: f64, config: &Config) -> Result<Self> {
        let maximum = config.max_command_timeout;
        if asked.is_some_and(|seconds| seconds < 0.0) {
            return Err(ErrorCode::BadArguments.with(format!("`{argument}` is in seconds and cannot be negative")));
        }
        let note = asked
            .filter(|seconds| *seconds > maximum)
            .map(|seconds| format!("`{argument}` is in seconds; {seconds} was lowered to the maximum, {maximum}"));
        Ok(Self { seconds: asked.unwrap_or(default).min(maximum), note, maximum })
    }
}

/// The exit code, stdout and stderr; or after a timeout, that error with the output so far.
pub(crate) async fn render(finished: Finished, timeout: &Timeout) -> Result<Output> {
    let Finished { exit, timed_out, stdout, stderr, .. } = finished;
    let dropped = stdout.dropped + stderr.dropped;
    let (printed, run) = blocking(move || Ok(streams(&stdout, &stderr))).await?;
    if let Some(seconds) = timed_out {
        let next = match seconds < timeout.maximum {
            true => format!("Pass a larger `timeout` (at most {})", timeout.maximum),
            false => "That is the most that `max_command_timeout` allows".to_owned(),
        };
        let note = timeout.note.as_ref().map(|note| format!("\n[{note}]")).unwrap_or_default();
        let printed = if printed.is_empty() { " It printed nothing." } else { &printed };
        return Err(
            ErrorCode::Timeout.with(format!("stopped at the time limit of {seconds} s. {next}.{printed}{note}"))
        );
    }
    let output = Output::new(status(Some(&exit)) + &printed).keep_ends().with_exit_code(exit.code);
    let output = output.with_data(move || results::Run { exit_code: Some(exit.code), signal: exit.signal, ..run });
    let output = output.notes(exit.notes).notes(timeout.note.clone());
    Ok(own_up(output, dropped))
}

/// A background process's status and new output.
pub(super) async fn render_polled(polled: Polled) -> Result<Output> {
    let Polled { process, stdout, stderr, .. } = polled;
    let dropped = stdout.dropped + stderr.dropped;
    let (printed, run) = blocking(move || Ok(streams(&stdout, &stderr))).await?;
    let printed = if printed.is_empty() { ", no new output" } else { &printed };
    let output = Output::new(format!("{}: {}{printed}", process.id, status(process.exit.as_ref()))).keep_ends();
    let (exit_code, signal) = process.exit.clone().map_or((None, None), |exit| (Some(exit.code), exit.signal));
    let mut output = output.with_data(move || results::Run { exit_code, signal, ..run });
    if let Some(exit) = process.exit {
        output = output.with_exit_code(exit.code).notes(exit.notes);
    }
    Ok(own_up(output, dropped))
}

/// The marker in the text may itself be cut, so the loss is said again then.
fn own_up(output: Output, dropped: u64) -> Output {
    match dropped {
        0 => output,
        _ => output.mark_truncated().when_cut(format!("another {} was too much to keep", human_size(dropped))),
    }
}

/// `running`, `exit code 1`, `exit code 139 (SIGSEGV)`.
pub(crate) fn status(exit: Option<&Exit>) -> String {
    match exit {
        None => "running".to_owned(),
        Some(Exit { code, signal: Some(signal), .. }) => format!("exit code {code} ({signal})"),
        Some(Exit { code, .. }) => format!("exit code {code}"),
    }
}

/// Each stream that has text, on the lines after its name; and the streams as data.
fn streams(stdout: &Captured, stderr: &Captured) -> (String, results::Run) {
    let run = results::Run { stdout: stdout.text(), stderr: stderr.text(), ..Default::default() };
    let mut shown = String::new();
    for (heading, text) in [("\nstdout:\n", &run.stdout), ("\nstderr:\n", &run.stderr)] {
        if !text.is_empty() {
            shown.extend([heading, text.strip_suffix('\n').unwrap_or(text)]);
        }
    }
    (shown, run)
}
