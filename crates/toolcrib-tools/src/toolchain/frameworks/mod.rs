//! Test frameworks: which one a project uses, how to start it and how to read what it prints.

mod cargo;
mod go;
mod jvm;
mod npm;
mod python;
mod ruby;
mod script;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use toolcrib_core::process::Run;
use toolcrib_core::{ErrorCode, Output, Result, blocking};

use super::pattern;
use super::project::{Language, Project, printed};
use super::results::{self, Results};
use crate::commands::report;

pub(super) use go::packages as go_packages;
pub(super) use python::best as python;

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

/// A test run that is ready to start.
pub(super) struct Plan {
    runner: String,
    command: Run,
    /// A glob for the files in which the runner reports. They are read after what it printed.
    reports: Option<&'static str>,
    read: Box<dyn FnOnce(&str) -> Results + Send>,
    notes: Vec<String>,
}

impl Plan {
    fn new(runner: impl Into<String>, command: Run, read: impl FnOnce(&str) -> Results + Send + 'static) -> Self {
        Self { runner: runner.into(), command, reports: None, read: Box::new(read), notes: Vec::new() }
    }

    fn noting(mut self, note: Option<String>) -> Self {
        self.notes.extend(note);
        self
    }

    pub async fn run(self, project: &Project, request: &Request) -> Result<Output> {
        let Self { runner, command, reports, read, notes } = self;
        let finished = project.run(command).await?;
        if finished.timed_out.is_some() {
            return report::render(finished, &project.timeout).await;
        }
        let (exit, dropped) = (finished.exit.clone(), finished.stdout.dropped + finished.stderr.dropped > 0);
        let reported = match reports {
            Some(glob) => jvm::reports(project, glob).await?,
            None => String::new(),
        };
        let (results, printed) = blocking(move || {
            let printed = printed(&finished);
            Ok((read(&[printed.as_str(), &reported].concat()), printed))
        })
        .await?;
        let output =
            results::render(project, &runner, results, (printed, exit), request.wants_output()).await?.notes(notes);
        let short = "truncated: the output was too long to read whole, so counts and failures may be missing";
        Ok(if dropped { output.mark_truncated().note(short) } else { output })
    }
}

pub(super) async fn plan(project: &Project, framework: TestFramework, request: &Request) -> Result<Plan> {
    match framework {
        TestFramework::Rspec => Ok(ruby::rspec(project, request)),
        TestFramework::Minitest => ruby::minitest(project, request).await,
        TestFramework::Pytest => python::pytest(project, request).await,
        TestFramework::Unittest => python::unittest(project, request).await,
        TestFramework::Cargo => Ok(cargo::plan(project, request).await),
        TestFramework::Go => Ok(go::plan(project, request).await),
        TestFramework::Npm => npm::plan(project, request).await,
        TestFramework::Maven => jvm::maven(project, request).await,
        TestFramework::Gradle => jvm::gradle(project, request).await,
    }
}

/// The plan for the framework that the project seems to use.
pub(super) async fn detect(project: &Project, request: &Request) -> Result<Plan> {
    let found = candidates(project).await?;
    let plan = match found.first() {
        Some(TestFramework::Pytest) => python(project, request).await?,
        Some(framework) => plan(project, *framework, request).await?,
        None => {
            return Err(ErrorCode::NotFound.with(
                "no tests found: there are no RSpec, Minitest or Python test files, and no Cargo.toml, go.mod, \
                 package.json, pom.xml or build.gradle. For a project below the root pass `cwd`, or name the `framework`",
            ));
        }
    };
    let others: Vec<String> = found[1..].iter().map(|other| format!("{other:?}").to_lowercase()).collect();
    Ok(plan.noting((!others.is_empty()).then(|| format!("not run: {}; pass `framework`", others.join(", ")))))
}

/// The frameworks that there is a sign of, the likeliest first.
async fn candidates(project: &Project) -> Result<Vec<TestFramework>> {
    use TestFramework::{Cargo, Go, Gradle, Maven, Minitest, Npm, Pytest, Rspec};
    let java = if project.has("pom.xml") { Maven } else { Gradle };
    let of_file = |path: &str| match Language::of_file(path)? {
        Language::Rust => Some((Language::Rust, Cargo)),
        Language::Go => Some((Language::Go, Go)),
        Language::Ruby => Some((Language::Ruby, if path.ends_with("_spec.rb") { Rspec } else { Minitest })),
        Language::Python => Some((Language::Python, Pytest)),
        Language::JavaScript => Some((Language::JavaScript, Npm)),
        Language::Java => Some((Language::Java, java)),
    };
    let test_files = match project.target.as_ref().filter(|target| target.is_file) {
        Some(file) if project.target_language().is_some() => {
            return Ok(Vec::from_iter(of_file(&file.path).map(|it| it.1)));
        }
        Some(_) => Vec::new(),
        None => project.matching(&["*_spec.rb", "*_test.rb", "test_*.rb", "test*.py", "*_test.py"], 10_000).await?,
    };
    let by_files: Vec<_> = test_files.iter().filter_map(|path| of_file(path)).collect();
    let all = [Cargo, Go, Rspec, Minitest, Pytest, Npm, java].into_iter();
    let languages = [
        Language::Rust,
        Language::Go,
        Language::Ruby,
        Language::Ruby,
        Language::Python,
        Language::JavaScript,
        Language::Java,
    ];
    let is_used = |(language, framework): &(Language, TestFramework)| match language {
        Language::Ruby | Language::Python => by_files.contains(&(*language, *framework)),
        _ => project.has_manifest(*language),
    };
    let mut found: Vec<_> = languages.into_iter().zip(all).filter(is_used).collect();
    // A stray script does not outrank the project's manifest, unless the call pointed at its directory.
    found.sort_by_key(
        |pair| if project.target.is_some() { !by_files.contains(pair) } else { !project.has_manifest(pair.0) },
    );
    if found.is_empty() && project.has_manifest(Language::Python) {
        return Ok(vec![Pytest]);
    }
    Ok(found.into_iter().map(|(_, framework)| framework).collect())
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
    drop((go::read(printed, "m"), npm::read(printed, true), script::runner_in(&serde_json::json!({"test": printed}))));
}
