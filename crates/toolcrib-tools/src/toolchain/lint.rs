use std::collections::HashMap;
use std::path::Path;

use serde_json::json;
use toolcrib_core::process::{Exit, Finished};
use toolcrib_core::text::counted;
use toolcrib_core::{ErrorCode, Output, Result, Tool, arguments, blocking};

use super::findings::{self, Finding};
use super::linters::{self, Linter};
use super::project::{Handles, Project, printed};
use super::{pattern, word};
use crate::commands::report;
use crate::results;

arguments! {
    /// Lint and type-check the project, or a file or directory.
    pub struct Lint for "lint" {
        optional {
            path: Option<String>,
            /// Detected by default.
            linter: Option<Linter>,
            /// Apply safe fixes.
            fix: bool,
        }
    }
}

pub(super) fn tool() -> Tool {
    Tool::typed(run)
        .returns::<results::Problems>()
        .alias("autocorrect", "fix")
        .example(json!({"path": "src", "fix": true}))
        .into()
}

async fn run(args: Lint, handles: Handles) -> Result<Output> {
    let project = Project::find(handles, args.path.as_deref(), None, None).await?;
    let chosen = match args.linter {
        Some(linter) => vec![(project.clone(), linter)],
        None => linters::detect(&project).await?,
    };
    if chosen.is_empty() {
        return Err(ErrorCode::NotFound.with(
            "found no Ruby or Python files, and no Cargo.toml, go.mod or package.json. Pass the project's `path`, or \
             name the `linter`",
        ));
    }

    let mut report = Report::default();
    let mut ran = Vec::new();
    let mut first_error = None;
    let mut notes = Vec::new();
    for (part, linter) in chosen {
        // One checker of Python's types is enough, and a project may keep the other's settings for editors.
        if linter == Linter::Pyright && report.ran.contains(&part.label(&word(Linter::Mypy), &project)) {
            let is_own = part.python_tool("pyright").await?.is_some();
            notes.extend(is_own.then(|| "not run: pyright; pass `linter`".to_owned()));
            continue;
        }

        let label = part.label(&word(linter), &project);
        match part.run(linters::invocation(&part, linter, args.fix).await?).await {
            Err(error) if error.code() == ErrorCode::Unavailable => {
                report.missing.push(label);
                first_error.get_or_insert(error);
            }
            Err(error) => return Err(error),
            Ok(finished) if finished.timed_out.is_some() => return report::render(finished, &project.timeout).await,
            Ok(finished) => {
                report.add(&part, linter, finished).await?;
                report.ran.push(label);
                ran.push(linter);
            }
        }
    }
    if let Some(error) = first_error.filter(|_| ran.is_empty()) {
        return Err(error);
    }

    let cannot_fix = |linter: &Linter| matches!(linter, Linter::GoVet | Linter::Tsc | Linter::Mypy | Linter::Pyright);
    if args.fix && ran.iter().all(cannot_fix) {
        notes.extend(ran.first().map(|linter| format!("{} has no fixes to apply", word(linter).replace('_', " "))));
    }
    Ok(report.render().notes(notes))
}

/// What the linters that ran have said.
#[derive(Default)]
struct Report {
    ran: Vec<String>,
    /// Those that should have run, and are not installed.
    missing: Vec<String>,
    /// With paths from the root.
    findings: Vec<Finding>,
    fixed: usize,
    /// All else.
    remarks: Vec<String>,
    /// The first exit that was not 0, or else the last.
    exit: Exit,
    /// One of them failed without a finding.
    is_broken: bool,
    dropped: bool,
}

impl Report {
    async fn add(&mut self, project: &Project, linter: Linter, finished: Finished) -> Result<()> {
        self.dropped |= finished.stdout.dropped + finished.stderr.dropped > 0;
        let exit = finished.exit.clone();
        let (findings, remarks) = blocking(move || Ok(findings::read(linter, &printed(&finished)))).await?;
        // Clippy takes no paths, so its findings elsewhere in the package are dropped here.
        let within = project.target.as_ref().filter(|_| linter == Linter::Clippy).map(|it| project.in_root(&it.path));
        let (before, mut paths) = (self.findings.len(), HashMap::new());
        for mut finding in findings {
            if !paths.contains_key(&finding.path) {
                paths.insert(finding.path.clone(), project.resolve(&finding.path).await);
            }
            finding.path = paths[&finding.path].clone().unwrap_or(finding.path);
            let wanted = within.as_ref().is_none_or(|within| Path::new(&finding.path).starts_with(within));
            self.findings.extend((wanted || finding.message.starts_with("error")).then_some(finding));
        }
        let is_broken = exit.code != 0 && self.findings.len() == before;
        // Ruff lists what it fixed, and then counts it.
        let fixed = remarks.iter().find_map(|line| pattern!(r"^Found \d+ errors? \((\d+) fixed").captures(line));
        self.fixed += fixed.map_or(0, |found| super::results::number(&found[1]));
        let is_of_fixes = pattern!(r"^(Fixed \d+ errors?:|- .+:$|\s+\d+ × |Found \d+ errors? \()");
        self.remarks.extend(remarks.into_iter().filter(|line| is_broken || !is_of_fixes.is_match(line)));
        self.is_broken |= is_broken;
        if self.exit.code == 0 {
            self.exit = exit;
        }
        Ok(())
    }

    /// The count, each finding as `path:line:column: message`, then whatever else was said.
    fn render(self) -> Output {
        let Self { ran, missing, findings, fixed, remarks, exit, is_broken, dropped } = self;
        let corrected = findings.iter().filter(|finding| finding.message.contains(": [Corrected] ")).count();
        let verdict = match (findings.len() - corrected, is_broken) {
            (0, _) if exit.code == 0 && !missing.is_empty() => "INCOMPLETE: no problems so far".to_owned(),
            (0, _) if exit.code == 0 => "No problems".to_owned(),
            (0, _) => "FAILED to lint".to_owned(),
            (left, false) => counted(left, "problem"),
            (left, true) => format!("FAILED to lint in full, with {}", counted(left, "problem")),
        };
        let fixed = if fixed + corrected > 0 { format!(", {} fixed", fixed + corrected) } else { String::new() };
        let status = (exit.code != 0 || !findings.is_empty()).then(|| report::status(Some(&exit)));
        let about: Vec<String> = ran.into_iter().chain(status).collect();
        let listed = findings.iter().map(|Finding { path, position, message }| format!("{path}:{position}: {message}"));
        let mut lines: Vec<String> =
            std::iter::once(format!("{verdict}{fixed} ({})", about.join(", "))).chain(listed).collect();
        lines.extend(remarks);
        let problem = |Finding { path, position, message }| results::Problem {
            path: Some(path),
            line: position.split(':').next().and_then(|line| line.parse().ok()),
            name: String::new(),
            message,
        };
        let code = if exit.code == 0 && !missing.is_empty() { 1 } else { exit.code };
        let missing = missing.iter().map(|linter| format!("not run: {linter}, which is not installed"));
        let output = Output::new(lines.join("\n")).with_exit_code(code).notes(exit.notes).notes(missing);
        let output =
            output.with_data(move || results::Problems { problems: findings.into_iter().map(problem).collect() });
        if dropped { output.mark_truncated().note("truncated: there are more problems than were kept") } else { output }
    }
}
