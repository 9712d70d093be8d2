//! How every tool that runs a program takes its `timeout` and shows what happened.

use crate::results;
use toolcrib_core::process::{Awaited, Captured, Exit, Finished, Poll, Polled, Processes};
use toolcrib_core::text::human_size;
use toolcrib_core::{Config, ErrorCode, Output, Result, blocking};

/// How long a new background process is watched, in case it cannot start.
const FIRST_SECONDS: f64 = 1.0;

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
    let Finished { exit, timed_out, goes_on_as, stdout, stderr, .. } = finished;
    let printed = Printed::of(stdout, stderr).await?;

    if let Some(seconds) = timed_out {
        let next = match seconds < timeout.maximum {
            true => format!("Pass a larger `timeout` (at most {})", timeout.maximum),
            false => "That is the most that `max_command_timeout` allows".to_owned(),
        };
        let notes = exit.notes.iter().map(ToString::to_string).chain(printed.guess).chain(timeout.note.clone());
        let notes: String = notes.map(|note| format!("\n[{note}]")).collect();
        let shown = if printed.shown.is_empty() { " It printed nothing." } else { &printed.shown };
        return Err(ErrorCode::Timeout.with(format!("stopped at the time limit of {seconds} s. {next}.{shown}{notes}")));
    }

    let output = match goes_on_as {
        Some(id) => printed.after(format!("{id}: running"), None, Some(id)).notes(exit.notes),
        None => printed.after(status(Some(&exit)), Some(exit), None),
    };
    Ok(output.notes(timeout.note.clone()))
}

/// A background process's status and new output.
pub(super) async fn render_polled(polled: Polled) -> Result<Output> {
    let Polled { process, stdout, stderr, .. } = polled;
    let printed = Printed::of(stdout, stderr).await?;
    let nothing = if printed.shown.is_empty() { ", no new output" } else { "" };
    Ok(printed.after(format!("{}: {}{nothing}", process.id, status(process.exit.as_ref())), process.exit, None))
}

/// The result for a new background process that has ended at once. Its output also stays for `process_output`.
pub(super) async fn render_early_end(id: &str, processes: &Processes) -> Result<Option<Output>> {
    let poll = Poll::default().id(id).awaited(Awaited::Exit).wait(FIRST_SECONDS).peek(true);
    // It has started, whatever has become of it since.
    let Ok(Polled { process, stdout, stderr, .. }) = processes.poll(poll).await else { return Ok(None) };
    let Some(exit) = process.exit else { return Ok(None) };

    let heading = format!("{id} ended at once: {}", status(Some(&exit)));
    Ok(Some(Printed::of(stdout, stderr).await?.after(heading, Some(exit), Some(id.to_owned()))))
}

/// A program's two streams as text.
struct Printed {
    /// Each stream that has text, on the lines after its name.
    shown: String,
    data: results::Run,
    dropped: u64,
    /// Names the encoding, if it was guessed.
    guess: Option<String>,
}

impl Printed {
    async fn of(stdout: Captured, stderr: Captured) -> Result<Self> {
        blocking(move || {
            let data = results::Run { stdout: stdout.text(), stderr: stderr.text(), ..Default::default() };
            let mut shown = String::new();
            for (heading, text) in [("\nstdout:\n", &data.stdout), ("\nstderr:\n", &data.stderr)] {
                if !text.is_empty() {
                    shown.extend([heading, text.strip_suffix('\n').unwrap_or(text)]);
                }
            }
            let guess = stdout.encoding_note().or_else(|| stderr.encoding_note());
            Ok(Self { shown, data, dropped: stdout.dropped + stderr.dropped, guess })
        })
        .await
    }

    fn after(self, heading: String, exit: Option<Exit>, process: Option<String>) -> Output {
        let mut output = Output::new(heading + &self.shown).keep_ends().notes(self.guess);
        let mut data = results::Run { process, ..self.data };
        if let Some(exit) = exit {
            output = output.with_exit_code(exit.code).notes(exit.notes);
            data = results::Run { exit_code: Some(exit.code), signal: exit.signal, ..data };
        }

        // The marker in the text may itself be cut, so the loss is said again then.
        if self.dropped > 0 {
            output =
                output.mark_truncated().when_cut(format!("another {} was too much to keep", human_size(self.dropped)));
        }
        output.with_data(move || data)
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
