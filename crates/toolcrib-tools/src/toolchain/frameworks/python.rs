//! pytest, unittest and Django's runner.

use std::path::Path;

use futures::future::join_all;
use toolcrib_core::files::{Search, Yield};
use toolcrib_core::{ErrorCode, Result};

use super::python_imports::Python;
use super::{Plan, Progress, Request, TestFramework};
use crate::toolchain::failures::Failure;
use crate::toolchain::pattern;
use crate::toolchain::project::{NOT_OWN, Project, command};
use crate::toolchain::results::{Counts, Results, blocks, number, places};

/// Django's runner in a Django project that pytest is not set up for. Else pytest where it is installed, else unittest.
pub(super) async fn best(project: &Project, request: &Request) -> Result<Plan> {
    let python = Python::of(project).await?;
    let plan = if needs_django(project).await {
        django(project, &python, request)
    } else {
        match pytest(project, &python, request).await {
            Err(error) if error.code() == ErrorCode::Unavailable => {
                unittest(project, &python, request).await.noting(Some(error.message().to_owned()))
            }
            plan => return Ok(plan?.lacking(tests_unknown_to_pytest(project).await?).lacking(python.gap())),
        }
    };
    Ok(plan.lacking(tests_for_pytest(project).await?).lacking(python.gap()))
}

pub(super) async fn named(project: &Project, framework: TestFramework, request: &Request) -> Result<Plan> {
    let python = Python::of(project).await?;
    let plan = match framework {
        TestFramework::Unittest => unittest(project, &python, request).await,
        TestFramework::Django => django(project, &python, request),
        _ => pytest(project, &python, request).await?,
    };
    Ok(plan.lacking(python.gap()))
}

/// Django's tests need its settings and a test database, which pytest has only if the project has arranged that.
pub(super) async fn needs_django(project: &Project) -> bool {
    project.has("manage.py")
        && project.text("manage.py").await.to_lowercase().contains("django")
        && !sets_up_pytest_for_django(project).await
}

pub(super) async fn sets_up_pytest_for_django(project: &Project) -> bool {
    pattern!(r"DJANGO_SETTINGS_MODULE|--ds\b|pytest.django|django\.setup|django_db")
        .is_match(&pytest_settings(project).await)
}

/// The text of each file in which pytest may be set up.
async fn pytest_settings(project: &Project) -> String {
    let names =
        ["pytest.ini", "pytest.toml", "pyproject.toml", "setup.cfg", "tox.ini", "conftest.py", "tests/conftest.py"];
    join_all(names.map(|name| project.text(name))).await.concat()
}

/// The other runners pass over a test that is a plain function without a word.
async fn tests_for_pytest(project: &Project) -> Result<Option<String>> {
    let file =
        first_with(project, &["test_*.py", "*_test.py", NOT_OWN], r"^(async )?def test_|^class Test\w*:").await?;
    Ok(file.map(|file| format!("not run: tests that need pytest, as in {file}")))
}

/// unittest and Django find a `tests.py`, but pytest passes over it unless it is told of that name.
async fn tests_unknown_to_pytest(project: &Project) -> Result<Option<String>> {
    let is_named = project.target.as_ref().is_some_and(|target| target.is_file);
    if is_named || pytest_settings(project).await.contains("python_files") {
        return Ok(None);
    }
    let file =
        first_with(project, &["tests.py", NOT_OWN], r"^class \w+\(.*TestCase\)|^\s*(async )?def test_\w+\((self)?\)")
            .await?;
    Ok(file.map(|file| format!("not run: {file}, since pytest does not collect that name; pass it as `path`")))
}

/// The first of this suite's files that matches one of `globs`, and has a line that matches `regex`.
async fn first_with(project: &Project, globs: &[&str], regex: &str) -> Result<Option<String>> {
    let limit = if project.separate_parts.is_empty() { 1 } else { usize::MAX };
    let search = Search::default().selection(project.selection(globs)).pattern(regex).wanted(Yield::Paths).limit(limit);
    let found = project.files.search(search).await?;
    Ok(found.files.into_iter().map(|file| file.path).find(|path| !project.is_in_separate_part(path)))
}

async fn pytest(project: &Project, python: &Python, request: &Request) -> Result<Plan> {
    let mut run = if python.has_pytest {
        python.importing_own_code(project, python.command(&["-m", "pytest"]), None)
    } else if python.own.is_none() && project.can_run("pytest").await? {
        // One from outside would not see the packages of a virtual environment. As under `python -m`, `.` is imported from.
        python.importing_own_code(project, command(["pytest"]), Some("."))
    } else {
        let python = python.own.as_ref().map_or_else(|| "python3".to_owned(), |words| words.join(" "));
        return Err(ErrorCode::Unavailable.with(format!("pytest is not installed for {python}")));
    };
    let target = project.target.as_ref().map(|target| {
        let selector = if target.selector.starts_with("::") { &target.selector } else { "" };
        target.argument() + selector
    });
    run.args.extend(["--tb=short", "--color=no", "-rN"].map(str::to_owned));
    run.args.extend(project.separate_parts.iter().map(|part| format!("--ignore=./{part}")));
    if !request.wants_output() {
        run.args.push("--override-ini=verbosity_test_cases=1".to_owned());
    }
    let mut options: Vec<String> = request.options("-k").collect();
    // The last word on verbosity counts. Any quieter, as after a `-q` in `args`, and pytest prints no counts.
    let is_verbose = request.args.iter().any(|arg| pattern!(r"^(-[qxsl]*v|--verbos)").is_match(arg));
    let end = options.iter().position(|option| option == "--").unwrap_or(options.len());
    let (at, level) = if is_verbose { (0, 0) } else { (end, -1) };
    options.insert(at, format!("--verbosity={level}"));
    run.args.extend(options.into_iter().chain(target));
    Ok(Plan::new("pytest", run, Progress::Pytest, read_pytest))
}

async fn unittest(project: &Project, python: &Python, request: &Request) -> Plan {
    let mut run = python.importing_own_code(project, python.command(&["-m", "unittest", "discover"]), None);
    run.args.extend((!request.wants_output()).then(|| "--verbose".to_owned()));
    let start = match &project.target {
        Some(file) if file.is_file => {
            let path = Path::new(&file.path);
            run.args.push(format!("--pattern={}", path.file_name().unwrap_or_default().display()));
            run.args.extend(file.selector.strip_prefix("::").map(|name| format!("-k=.{}", name.replace("::", "."))));
            path.parent().and_then(Path::to_str)
        }
        Some(directory) => Some(directory.path.as_str()),
        None => ["tests", "test"].into_iter().find(|name| project.has(name)),
    };
    if let Some(start) = start.filter(|start| !start.is_empty()) {
        let is_package =
            project.files.read_range(&project.in_root(&format!("{start}/__init__.py")), 0, 0).await.is_ok();
        // From the top, discovery enters packages by itself, and finds the tests beside them too.
        run.args.extend((!is_package || project.target.is_some()).then(|| format!("--start-directory=./{start}")));
        run.args.extend(is_package.then(|| "--top-level-directory=.".to_owned()));
    }
    run.args.extend(request.options("-k"));
    Plan::new("unittest", run, Progress::Unittest, read_unittest)
}

fn django(project: &Project, python: &Python, request: &Request) -> Plan {
    let mut run = python.importing_own_code(project, python.command(&["manage.py", "test", "--noinput"]), None);
    run.args.extend((!request.wants_output()).then(|| "--verbosity=2".to_owned()));
    run.args.extend(request.options("-k"));

    // It takes a directory by its path, and a file or a test only by its dotted name.
    if let Some(target) = &project.target {
        let module = target.path.trim_end_matches(".py").replace('/', ".");
        let label = if target.is_file { module + &target.selector.replace("::", ".") } else { target.argument() };
        run.args.extend(["--".to_owned(), label]);
    }
    Plan::new("Django", run, Progress::Unittest, read_unittest)
}

pub(super) fn read_pytest(printed: &str) -> Results {
    let summary = pattern!(r"(?m)^(?:=+ )?((?:\d+ [a-z ]+|no tests ran).*) in [\d.]+s").captures_iter(printed).last();
    let sections = blocks(pattern!(r"(?m)^=+ (.+) =+$"), printed);
    let failed = sections.iter().filter(|(title, _)| matches!(*title, "ERRORS" | "FAILURES"));
    let failure = |(name, block): (&str, &str)| {
        let mut parts = pattern!(r"(?m)^-+ Captured .*").split(block);
        let trace = parts.next().unwrap_or_default();
        // Of a chain of exceptions, the last has the frames from the test down.
        let last = pattern!(r"(?m)^(?:During handling of the above|The above exception was).*").split(trace).last();
        let last = last.unwrap_or(trace);
        let mut places = places(pattern!(r"(?m)^(\S.*?):(\d+)(?:: |$)"), last);
        places.extend(self::places(pattern!(r#"(?m)^(?:E +File "|file )(.+?)"?, line (\d+)"#), trace));
        places.reverse();
        let said = |trace| str::lines(trace).filter_map(|line| line.strip_prefix("E "));
        // The outermost lines of the explanation state the error; indented ones elaborate.
        let stated = said(last).find(|line| !line.starts_with("   ")).or(said(last).next());
        let others = said(trace).filter(|line| Some(*line) != stated && !line.contains("Use -v to get more diff"));
        // With CI set, pytest adds the whole of each difference, which stays in the log.
        let is_short = |line: &&str| !line.trim_start().starts_with("Full diff:");
        let printed = parts.flat_map(str::lines).take_while(|line| !pattern!(r"^\d+ \w+.* in [\d.]+s").is_match(line));
        Failure::new(name, stated.into_iter(), places).detailed(others.take_while(is_short)).having_printed(printed)
    };
    let failures = failed.flat_map(|(_, section)| blocks(pattern!(r"(?m)^_+ (.*[^_ ].*?) _+$"), section)).map(failure);
    let counts = summary.map(|found| Counts::default().add(&found[1]));
    Results { counts, failures: failures.collect(), output: None }
}

pub(super) fn read_unittest(printed: &str) -> Results {
    let summary = pattern!(r"(?m)^Ran (\d+) tests? in .*\n\n(.*)").captures_iter(printed).last();
    let counts = summary.map(|found| {
        let outcome = found[2].replace("expected failures", "xfailed").replace("unexpected successes", "failures");
        Counts::default().add(&pattern!(r"(\w+)=(\d+)").replace_all(&outcome, "$2 $1")).out_of(number(&found[1]))
    });
    let failure = |(name, block): (&str, &str)| {
        let trace = pattern!(r"(?m)^-{70}$").split(block).nth(1).unwrap_or_default();
        let mut places = places(pattern!(r#"(?m)^  File "(.+)", line (\d+)"#), trace);
        places.reverse();
        let after_frames = trace.rsplit("\n  File ").next().unwrap_or_default().lines().skip(1);
        let mut said = after_frames.skip_while(|line| line.starts_with(' '));
        Failure::new(name, said.next().into_iter(), places).detailed(said)
    };
    let failures = blocks(pattern!(r"(?m)^={70}\n(?:FAIL|ERROR|UNEXPECTED SUCCESS): (.+)$"), printed);
    Results { counts, failures: failures.into_iter().map(failure).collect(), output: None }
}
