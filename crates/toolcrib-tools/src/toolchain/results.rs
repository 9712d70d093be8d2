//! What a test run came to, and how it is shown.

use crate::results::{TestCounts, Tests};
use regex::Regex;
use toolcrib_core::process::Exit;
use toolcrib_core::text::counted;
use toolcrib_core::{Output, Result};

use super::failures::{self, Failure};
use super::pattern;
use super::project::Project;
use crate::commands::report::status;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Counts {
    pub passed: usize,
    pub failed: usize,
    pub skipped: usize,
    /// Failures outside any test, or in setting one up.
    pub errors: usize,
}

impl Counts {
    /// Adds the likes of `2 failed, 1 passed` to the counts.
    pub fn add(mut self, summary: &str) -> Self {
        for found in pattern!(r"(\d+) (\w+)").captures_iter(summary) {
            let count = match &found[2] {
                "passed" | "xpassed" | "passing" | "pass" => &mut self.passed,
                "failed" | "failing" | "fail" | "failure" | "failures" => &mut self.failed,
                "skipped" | "skips" | "skip" | "xfailed" | "ignored" | "pending" | "todo" => &mut self.skipped,
                "error" | "errors" => &mut self.errors,
                _ => continue,
            };
            *count = count.saturating_add(number(&found[1]));
        }
        self
    }

    pub fn plus(self, other: Self) -> Self {
        Self {
            passed: self.passed.saturating_add(other.passed),
            failed: self.failed.saturating_add(other.failed),
            skipped: self.skipped.saturating_add(other.skipped),
            errors: self.errors.saturating_add(other.errors),
        }
    }

    /// For runners that give the number of tests in place of the number that passed.
    pub fn out_of(self, total: usize) -> Self {
        Self {
            passed: total.saturating_sub(self.failed).saturating_sub(self.skipped).saturating_sub(self.errors),
            ..self
        }
    }
}

#[derive(Default)]
pub(super) struct Results {
    /// `None` if the runner gave none.
    pub counts: Option<Counts>,
    pub failures: Vec<Failure>,
    /// What to keep of the runner's output, when that is not all of it.
    pub output: Option<String>,
}

pub(super) fn number(digits: &str) -> usize {
    digits.parse().unwrap_or_default()
}

/// Each match of a regex whose two groups are a file and a line.
pub(super) fn places(place: &Regex, text: &str) -> Vec<(String, usize)> {
    place.captures_iter(text).map(|found| (found[1].to_owned(), number(&found[2]))).collect()
}

/// For each match of `heading`, its first group and the text up to the next match.
pub(super) fn blocks<'a>(heading: &Regex, text: &'a str) -> Vec<(&'a str, &'a str)> {
    let found: Vec<_> = heading.captures_iter(text).filter_map(|found| Some((found.get(0)?, found.get(1)?))).collect();
    let ends = found.iter().skip(1).map(|(whole, _)| whole.start()).chain([text.len()]);
    found.iter().zip(ends).map(|((whole, title), end)| (title.as_str(), &text[whole.end()..end])).collect()
}

/// The verdict and the counts, then each failure. The runner's own output is kept as a log, and is shown only if it was
/// asked for or the failures do not explain the verdict.
pub(super) async fn render(
    project: &Project,
    runner: &str,
    Results { counts, failures, output }: Results,
    (printed, exit): (String, Exit),
    wants_output: bool,
) -> Result<Output> {
    let (verdict, passed) = verdict(counts, !failures.is_empty(), exit.code);
    let status = if passed { String::new() } else { format!(", {}", status(Some(&exit))) };
    let is_explained = match counts {
        Some(Counts { failed: 0, errors: 0, passed: 0, .. }) if failures.is_empty() => exit.code == 0,
        Some(Counts { failed, errors, .. }) => passed || failures.len() >= failed.saturating_add(errors).max(1),
        None => !failures.is_empty(),
    };
    let (explanation, failures) = failures::explain(project, failures).await;
    let (mut text, mut log) = (format!("{verdict} ({runner}{status}){explanation}"), output.unwrap_or(printed));
    if (wants_output || !is_explained) && !log.trim().is_empty() {
        let from = if project.directory.is_empty() { String::new() } else { format!(", in {}", project.directory) };
        text += &format!("\n\nOutput{from}:\n{}", std::mem::take(&mut log).trim_end());
    }
    // Some runners exit with 0 when they found nothing to run.
    let code = if exit.code == 0 && !passed { 1 } else { exit.code };
    let counts =
        counts.map(|Counts { passed, failed, skipped, errors }| TestCounts { passed, failed, skipped, errors });
    let output = Output::new(text).with_log(log).with_data(move || Tests { ok: passed, counts, failures });
    Ok(output.keep_ends().with_exit_code(code).notes(exit.notes).notes(project.timeout.note.clone()))
}

/// The first line, and whether it is good news.
fn verdict(counts: Option<Counts>, has_failures: bool, code: i32) -> (String, bool) {
    let Some(Counts { passed, failed, skipped, errors }) = counts else {
        return match code == 0 && !has_failures {
            true => ("The tests exited cleanly, but printed no counts that are recognised".to_owned(), true),
            false => ("FAILED before the tests could finish".to_owned(), false),
        };
    };
    let parts = [
        (failed > 0).then(|| format!("{failed} failed")),
        (errors > 0).then(|| counted(errors, "error")),
        Some(format!("{passed} passed")),
        (skipped > 0).then(|| format!("{skipped} skipped")),
    ];
    let parts = parts.into_iter().flatten().collect::<Vec<_>>().join(", ");
    match passed {
        _ if failed > 0 || errors > 0 || has_failures => (format!("FAILED: {parts}"), false),
        0 if skipped > 0 => (format!("NO TESTS RAN: {skipped} skipped"), false),
        0 => ("NO TESTS FOUND: check `path`, `filter` and `framework`".to_owned(), false),
        _ if code != 0 => (format!("FAILED, though no test did: {parts}"), false),
        _ => (format!("PASSED: {parts}"), true),
    }
}
