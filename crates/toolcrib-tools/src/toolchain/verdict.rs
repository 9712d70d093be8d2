//! Judges test runs, and words the result.
//!
//! Each runner's results become a [`Judged`] run. [`render`] puts one verdict over all of them, and that is `PASSED` only
//! if every run passed and nothing that was asked for was left out.

use toolcrib_core::Output;
use toolcrib_core::process::Exit;
use toolcrib_core::report::Note;
use toolcrib_core::text::counted;

use super::failures;
use super::project::Project;
use super::results::{Counts, Results};
use crate::commands::report::status;
use crate::results::{Problem, TestCounts, Tests};

/// From the least telling to the most: of several runs, the last of these that any has is the verdict.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Standing {
    /// Nothing matched, or all was skipped.
    NothingRan,
    Passed,
    /// It exited with 0, and printed no counts that are recognised.
    Unrecognised,
    Failed,
}

/// One runner's run.
pub(super) struct Judged {
    runner: String,
    standing: Standing,
    counts: Option<Counts>,
    exit: Exit,
    /// The lines that follow the verdict, each after a line end.
    details: String,
    /// The runner's own output, unless `details` has it.
    log: String,
    problems: Vec<Problem>,
    /// Why its pass would not be the whole truth.
    pub gaps: Vec<String>,
    pub notes: Vec<Note>,
    /// Some of the output was too long to keep.
    pub is_truncated: bool,
}

impl Judged {
    /// The runner's own output is shown only if it was asked for, or the failures do not explain the verdict.
    pub async fn new(project: &Project, runner: String, results: Results, exit: Exit, wants_output: bool) -> Self {
        let Results { counts, failures, output } = results;
        let standing = match counts {
            _ if !failures.is_empty() => Standing::Failed,
            None if exit.code == 0 => Standing::Unrecognised,
            Some(Counts { passed: 0, failed: 0, errors: 0, .. }) => Standing::NothingRan,
            Some(Counts { failed: 0, errors: 0, .. }) if exit.code == 0 => Standing::Passed,
            _ => Standing::Failed,
        };
        let is_explained = match counts {
            _ if standing == Standing::NothingRan => exit.code == 0,
            _ if standing == Standing::Passed => true,
            Some(Counts { failed, errors, .. }) => failures.len() >= failed.saturating_add(errors).max(1),
            None => !failures.is_empty(),
        };

        let (mut details, problems) = failures::explain(project, failures).await;
        let mut log = output.unwrap_or_default();
        if (wants_output || !is_explained) && !log.trim().is_empty() {
            let from = if project.directory.is_empty() { String::new() } else { format!(", in {}", project.directory) };
            details += &format!("\n\nOutput{from}:\n{}", std::mem::take(&mut log).trim_end());
        }
        let notes = exit.notes.clone();
        Self { runner, standing, counts, exit, details, log, problems, gaps: Vec::new(), notes, is_truncated: false }
    }

    /// Its own verdict and what follows that.
    pub fn text(&self) -> String {
        let is_good = matches!(self.standing, Standing::Passed | Standing::Unrecognised);
        let status = if is_good { String::new() } else { format!(", {}", status(Some(&self.exit))) };
        let headline = headline(self.standing, self.counts, !self.problems.is_empty());
        format!("{headline} ({}{status}){}", self.runner, self.details)
    }

    /// A runner that finds nothing exits with 0, or with Python's code for that. Any other code may mean that it broke.
    fn found_nothing_cleanly(&self) -> bool {
        self.standing == Standing::NothingRan && matches!(self.exit.code, 0 | 5)
    }
}

/// The verdict over `runs`, then the details of each. `gaps` says what could not be run at all.
pub(super) fn render(mut runs: Vec<Judged>, mut gaps: Vec<String>, is_filtered: bool) -> Output {
    let standing = runs.iter().map(|run| run.standing).max().unwrap_or(Standing::NothingRan);
    let counts = runs.iter().filter_map(|run| run.counts).reduce(Counts::plus);
    let is_good = matches!(standing, Standing::Passed | Standing::Unrecognised);
    if is_good {
        // A filter is expected to leave some runners nothing, and some of them take that for an error.
        let broken = runs.iter().filter(|run| run.standing == Standing::NothingRan && !run.found_nothing_cleanly());
        gaps.extend(broken.filter(|_| !is_filtered).map(|run| format!("{} ran no test", run.runner)));
    }
    gaps.extend(runs.iter_mut().flat_map(|run| std::mem::take(&mut run.gaps)));
    let ok = is_good && gaps.is_empty();

    let mut text = match &runs[..] {
        [only] if ok || !is_good => only.text(),
        _ => {
            let has_failures = runs.iter().any(|run| !run.problems.is_empty());
            let headline = match counts {
                _ if ok || !is_good => headline(standing, counts, has_failures),
                Some(counts) => format!("INCOMPLETE: {}", listed(counts)),
                None => "INCOMPLETE".to_owned(),
            };
            let runners: Vec<&str> = runs.iter().map(|run| run.runner.as_str()).collect();
            let mut text = format!("{headline} ({})", runners.join(", "));
            for run in runs.iter().filter(|run| !run.found_nothing_cleanly()) {
                if runs.len() == 1 {
                    text += &run.details;
                } else if run.standing != Standing::Passed || !run.details.is_empty() {
                    text.extend(["\n", &run.text()]);
                }
            }
            text
        }
    };
    let first_line_end = text.find('\n').unwrap_or(text.len());
    text.insert_str(first_line_end, &gaps.iter().flat_map(|gap| ["\n", gap]).collect::<String>());

    // Some runners exit with 0 when they found nothing to run.
    let mut codes = runs.iter().filter(|run| run.standing == standing).map(|run| run.exit.code);
    let code = if ok { 0 } else { codes.find(|code| *code != 0).unwrap_or(1) };
    let log: Vec<&str> = runs.iter().map(|run| run.log.as_str()).filter(|log| !log.is_empty()).collect();
    let mut output = Output::new(text).with_log(log.join("\n\n")).keep_ends().with_exit_code(code);
    if runs.iter().any(|run| run.is_truncated) {
        let note = "truncated: the output was too long to read whole, so counts and failures may be missing";
        output = output.mark_truncated().note(note);
    }

    let mut failures = Vec::new();
    for run in runs {
        output = output.notes(run.notes);
        failures.extend(run.problems);
    }
    let counts =
        counts.map(|Counts { passed, failed, skipped, errors }| TestCounts { passed, failed, skipped, errors });
    output.with_data(move || Tests { ok, counts, failures })
}

fn headline(standing: Standing, counts: Option<Counts>, has_failures: bool) -> String {
    match (standing, counts) {
        (Standing::Unrecognised, _) => "The tests exited cleanly, but printed no counts that are recognised".to_owned(),
        (_, None) => "FAILED before the tests could finish".to_owned(),
        (Standing::NothingRan, Some(Counts { skipped: 0, .. })) => {
            "NO TESTS FOUND: check `path`, `filter` and `framework`".to_owned()
        }
        (Standing::NothingRan, Some(Counts { skipped, .. })) => format!("NO TESTS RAN: {skipped} skipped"),
        (Standing::Passed, Some(counts)) => format!("PASSED: {}", listed(counts)),
        (Standing::Failed, Some(counts @ Counts { failed: 0, errors: 0, .. })) if !has_failures => {
            format!("FAILED, though no test did: {}", listed(counts))
        }
        (Standing::Failed, Some(counts)) => format!("FAILED: {}", listed(counts)),
    }
}

fn listed(Counts { passed, failed, skipped, errors }: Counts) -> String {
    let parts = [
        (failed > 0).then(|| format!("{failed} failed")),
        (errors > 0).then(|| counted(errors, "error")),
        Some(format!("{passed} passed")),
        (skipped > 0).then(|| format!("{skipped} skipped")),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
}
