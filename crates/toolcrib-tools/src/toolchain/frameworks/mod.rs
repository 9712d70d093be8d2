//! Test frameworks: which ones a project uses, how to start each and how to read what it prints.
//!
//! [`detect`] finds a project's [`Suite`]s. Each framework's module turns one into a [`Plan`], which is a command and a
//! reader of its output. [`run_all`] runs them in turn, and has [`verdict`] judge them together.

mod cargo;
mod detection;
mod go;
mod jvm;
mod npm;
mod progress;
mod python;
mod python_imports;
mod ruby;
mod script;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use toolcrib_core::process::Run;
use toolcrib_core::report::Note;
use toolcrib_core::{Error, ErrorCode, Output, Result, blocking};

use super::pattern;
use super::project::{Project, printed};
use super::results::Results;
use super::verdict::{self, Judged};
use crate::commands::report;
use progress::Progress;

pub(super) use detection::detect;
pub(super) use go::packages as go_packages;

/// A test framework that `run_tests` knows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum TestFramework {
    /// RSpec, for Ruby.
    Rspec,
    /// Minitest, for Ruby.
    Minitest,
    /// pytest, for Python.
    Pytest,
    /// Python's own `unittest`.
    Unittest,
    /// Django's `manage.py test`.
    Django,
    /// `cargo test`.
    Cargo,
    /// `go test`.
    Go,
    /// The `test` script of `package.json`.
    Npm,
    /// Maven's Surefire.
    Maven,
    /// Gradle's `test` task.
    Gradle,
}

/// Which tests to run, beyond the project's target.
pub(super) struct Request {
    pub filter: Option<String>,
    pub args: Vec<String>,
}

impl Request {
    pub fn new(filter: Option<String>, args: Vec<String>) -> Result<Self> {
        match filter.as_ref().is_some_and(|filter| filter.starts_with(['-', '@'])) {
            true => {
                Err(ErrorCode::BadArguments.with("`filter` is part of a test's name; options go in run_tests' `args`"))
            }
            false => Ok(Self { filter, args }),
        }
    }

    /// Whether the arguments ask the runner to print more than its verdict.
    fn wants_output(&self) -> bool {
        let asks = pattern!(
            r"^(-[a-z]?[a-z]?[vs]+|-r\w+|--(verbos|no-?capture|show-|capture|cov|durations|reporter|list|collect|co$|info).*)$"
        );
        self.args.iter().any(|arg| asks.is_match(arg))
    }

    /// The filter, joined to its option so that it stays a value, then the extra arguments.
    fn options(&self, filter_option: &str) -> impl Iterator<Item = String> {
        self.filter.iter().map(move |filter| format!("{filter_option}={filter}")).chain(self.args.iter().cloned())
    }
}

/// The tests that one framework runs in one directory.
pub(super) struct Suite {
    project: Project,
    framework: TestFramework,
    /// The caller named the framework, so no other may stand in for it.
    is_named: bool,
}

impl Suite {
    pub fn named(project: &Project, framework: TestFramework) -> Self {
        Self { project: project.clone(), framework, is_named: true }
    }

    /// With whichever of Python's runners suits the project.
    pub fn python(project: &Project) -> Self {
        Self::detected(project, TestFramework::Pytest)
    }

    fn detected(project: &Project, framework: TestFramework) -> Self {
        Self { project: project.clone(), framework, is_named: false }
    }

    async fn plan(&self, request: &Request) -> Result<Plan> {
        let project = &self.project;
        match self.framework {
            TestFramework::Rspec => Ok(ruby::rspec(project, request)),
            TestFramework::Minitest => ruby::minitest(project, request).await,
            TestFramework::Pytest if !self.is_named => python::best(project, request).await,
            TestFramework::Pytest | TestFramework::Unittest | TestFramework::Django => {
                python::named(project, self.framework, request).await
            }
            TestFramework::Cargo => Ok(cargo::plan(project, request).await),
            TestFramework::Go => Ok(go::plan(project, request).await),
            TestFramework::Npm => npm::plan(project, request).await,
            TestFramework::Maven => jvm::maven(project, request).await,
            TestFramework::Gradle => jvm::gradle(project, request).await,
        }
    }

    async fn run(&self, whole: &Project, request: &Request) -> Result<Judged> {
        let project = &self.project;
        let Plan { runner, command, reports, read, progress, notes, gaps } = self.plan(request).await?;
        let runner = project.label(&runner, whole);
        let finished = project.run(command).await?;
        if let Some(seconds) = finished.timed_out {
            if let Some(error) = progress.timeout_error(&runner, seconds, &printed(&finished)) {
                return Err(error);
            }
            // With no test to name, it is worded as any command's timeout is, with the output so far.
            report::render(finished.clone(), &project.timeout).await?;
        }

        let exit = finished.exit.clone();
        let is_truncated = finished.stdout.dropped + finished.stderr.dropped > 0;
        let reported = match reports {
            Some(glob) => jvm::reports(project, glob).await?,
            None => String::new(),
        };
        let wants_output = request.wants_output();
        let results = blocking(move || {
            let printed = printed(&finished);
            let mut results = read(&[printed.as_str(), &reported].concat());
            results.output.get_or_insert_with(|| if wants_output { printed } else { progress.removed_from(&printed) });
            Ok(results)
        })
        .await?;

        let mut judged = Judged::new(project, runner, results, exit, wants_output).await;
        judged.notes.extend(notes.into_iter().map(Note::from));
        judged.gaps = gaps;
        judged.is_truncated = is_truncated;
        Ok(judged)
    }
}

/// A test run that is ready to start.
struct Plan {
    runner: String,
    command: Run,
    /// A glob for the files in which the runner reports. They are read after what it printed.
    reports: Option<&'static str>,
    read: Box<dyn FnOnce(&str) -> Results + Send>,
    progress: Progress,
    notes: Vec<String>,
    /// Why a pass would not be the whole truth.
    gaps: Vec<String>,
}

impl Plan {
    fn new(
        runner: impl Into<String>,
        command: Run,
        progress: Progress,
        read: impl FnOnce(&str) -> Results + Send + 'static,
    ) -> Self {
        let read = Box::new(read);
        Self { runner: runner.into(), command, reports: None, read, progress, notes: Vec::new(), gaps: Vec::new() }
    }

    fn noting(mut self, note: Option<String>) -> Self {
        self.notes.extend(note);
        self
    }

    fn lacking(mut self, gap: Option<String>) -> Self {
        self.gaps.extend(gap);
        self
    }
}

/// Runs each suite of `project`. One that cannot start is a gap in the verdict, or the error if none can.
pub(super) async fn run_all(project: &Project, suites: Vec<Suite>, request: &Request) -> Result<Output> {
    let mut runs: Vec<Judged> = Vec::new();
    let mut gaps = Vec::new();
    let mut first_error: Option<Error> = None;
    for (index, suite) in suites.iter().enumerate() {
        let name = suite.project.label(&super::word(suite.framework), project);
        if index > 0 && !request.args.is_empty() {
            gaps.push(format!("not run: {name}, since `args` suit only one runner; pass `framework` to choose"));
            continue;
        }

        use ErrorCode::{BadArguments, BadJson, CommandDenied, NotFound, Timeout, Unavailable};
        match suite.run(project, request).await {
            Ok(run) => runs.push(run),
            Err(error) if matches!(error.code(), BadArguments | BadJson | CommandDenied | NotFound | Unavailable) => {
                gaps.push(format!("not run: {name}: {}", error.message()));
                first_error.get_or_insert(error);
            }
            Err(error) if error.code() == Timeout && !runs.is_empty() => {
                let earlier: Vec<String> = runs.iter().map(Judged::text).collect();
                return Err(Timeout.with(format!("{}\n\nBefore that:\n{}", error.message(), earlier.join("\n"))));
            }
            Err(error) => return Err(error),
        }
    }

    match first_error {
        Some(error) if runs.is_empty() => Err(error),
        _ => Ok(verdict::render(runs, gaps, request.filter.is_some()).notes(project.timeout.note.clone())),
    }
}

#[cfg(fuzzing)]
pub(super) fn read_as_each(printed: &str) {
    let plain = [
        cargo::read,
        jvm::read_maven,
        jvm::read_gradle,
        python::read_pytest,
        python::read_unittest,
        ruby::read_rspec,
        ruby::read_minitest,
    ];
    plain.into_iter().for_each(|read| drop(read(printed)));
    progress::read_as_each(printed);
    drop((go::read(printed, "m"), npm::read(printed, true), script::runner_in(&serde_json::json!({"test": printed}))));
}
