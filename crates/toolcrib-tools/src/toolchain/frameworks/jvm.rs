//! Maven and Gradle.

use std::path::Path;

use toolcrib_core::Result;
use toolcrib_core::files::{Selection, Walk};

use super::{Plan, Progress, Request};
use crate::toolchain::failures::Failure;
use crate::toolchain::pattern;
use crate::toolchain::project::{Project, command};
use crate::toolchain::results::{Counts, Results, blocks, number, places};

/// The class or the package that the call's path stands for, as a pattern with `/` between its parts.
fn classes(project: &Project) -> Option<String> {
    let target = project.target.as_ref()?;
    match pattern!(r"(?:^|/)src/\w+/\w+/(.+?)(?:\.\w+)?$").captures(&target.path) {
        Some(found) => Some(format!("{}{}", &found[1], if target.is_file { "" } else { "/**/*" })),
        None => {
            Path::new(&target.path).file_stem().filter(|_| target.is_file).map(|stem| format!("**/{}", stem.display()))
        }
    }
}

pub(super) async fn maven(project: &Project, request: &Request) -> Result<Plan> {
    let program = project.wrapper_script("mvnw").await?.unwrap_or_else(|| "mvn".to_owned());
    let mut run = command([&program, "--batch-mode", "--fail-at-end", "-DtrimStackTrace=false", "test"]);
    // A module needs those that it depends on, which only its parent can build.
    let directory = Path::new(&project.directory);
    if let Some((parent, module)) = directory.parent().zip(directory.file_name().and_then(|name| name.to_str())) {
        let pom = project.files.read_text(&parent.join("pom.xml").to_string_lossy()).await.unwrap_or_default();
        if pom.contains(&format!("<module>{module}</module>")) {
            run.args.extend(["--file=../pom.xml".into(), format!("--projects=./{module}"), "--also-make".into()]);
        }
    }
    let methods = request.filter.as_ref().map(|filter| format!("#*{filter}*"));
    let chosen = classes(project).unwrap_or_default() + &methods.unwrap_or_default();
    if !chosen.is_empty() {
        let in_any_module = ["-DfailIfNoTests=false".into(), "-Dsurefire.failIfNoSpecifiedTests=false".into()];
        run.args.extend(in_any_module.into_iter().chain([format!("-Dtest={chosen}")]));
    }
    run.args.extend(request.args.iter().cloned());
    Ok(Plan::new("Maven", run, Progress::Maven, read_maven))
}

pub(super) async fn gradle(project: &Project, request: &Request) -> Result<Plan> {
    let program = project.wrapper_script("gradlew").await?.unwrap_or_else(|| "gradle".to_owned());
    // `cleanTest` removes the reports of earlier runs. A daemon would not outlive the call.
    let mut run = command([&program, "--no-daemon", "--console=plain", "--continue", "cleanTest", "test"]);
    let classes = classes(project).map(|classes| classes.replace("**/", "*").replace('/', ".").replace("**", "*"));
    run.args.extend(match (classes, &request.filter) {
        (classes, Some(filter)) => Some(format!("--tests={}*{filter}*", classes.unwrap_or_default())),
        (classes, None) => classes.map(|classes| format!("--tests={classes}")),
    });
    run.args.extend(request.args.iter().cloned());
    Ok(Plan {
        reports: Some("**/test-results/test/TEST-*.xml"),
        ..Plan::new("Gradle", run, Progress::Gradle, read_gradle)
    })
}

/// The text of the project's files that match `glob`, though they are ignored.
pub(super) async fn reports(project: &Project, glob: &str) -> Result<String> {
    let selection = Selection::default().path(&project.directory).globs(vec![glob.to_owned()]).no_ignore(true);
    let mut text = String::new();
    for report in project.files.walk(Walk::default().selection(selection).limit(usize::MAX)).await?.entries {
        text.extend(["\n", &project.files.read_text(&report.path).await?]);
    }
    Ok(text)
}

/// `trace` starts with the exception.
fn failure(name: &str, trace: &str) -> Failure {
    let frames = pattern!(r"(?m)^\s+at (?:\S+/)?((?:\w+\.)*)[\w$]+\.[^.(]+\((\w+\.\w+):(\d+)\)").captures_iter(trace);
    let is_library = pattern!(
        r"^(java|jdk|sun|kotlin|junit|org\.(junit|opentest4j|assertj|hamcrest|mockito|testng|gradle|apache\.maven))\."
    );
    let own = frames.filter(|frame| !is_library.is_match(&frame[1]));
    let places = own.map(|frame| (format!("**/{}{}", frame[1].replace('.', "/"), &frame[2]), number(&frame[3])));
    let said = trace.lines().take_while(|line| !line.starts_with("\tat "));
    Failure::new(name, said, places.collect()).detailed(trace.lines().filter(|line| line.starts_with("Caused by: ")))
}

/// As javac prints them, as Maven repeats them, and as Kotlin's compiler does.
fn compile_errors(printed: &str) -> Vec<Failure> {
    let error = pattern!(r"(?m)^(?:\[ERROR\] |e: file://)?(/.+?:\[?\d+)(?:,\d+\]|: error:|:\d+) (.+)");
    let mut failures = Vec::<Failure>::new();
    for found in error.captures_iter(printed) {
        let error = Failure::new("", found[2].lines(), places(pattern!(r"(.+):\[?(\d+)$"), &found[1]));
        if !failures.iter().any(|seen| seen.places == error.places && seen.message == error.message) {
            failures.push(error);
        }
    }
    failures
}

pub(super) fn read_maven(printed: &str) -> Results {
    let totals = pattern!(r"(?m)Tests run: (\d+), Failures: (\d+), Errors: (\d+), Skipped: (\d+)(?:, Flakes: \d+)?$");
    let counts = totals.captures_iter(printed).map(|found| {
        let [failed, errors, skipped] = [2, 3, 4].map(|group| number(&found[group]));
        Counts { failed, errors, skipped, passed: 0 }.out_of(number(&found[1]))
    });
    let counts = counts.reduce(Counts::plus).or(printed.contains("] BUILD SUCCESS").then(Counts::default));
    let headed =
        blocks(pattern!(r"(?m)^(?:\[ERROR\] )?(.+?)(?: --)? +Time elapsed: .*<<< (?:FAILURE|ERROR)!.*\n"), printed);
    let failed = headed.into_iter().filter(|(name, _)| !name.contains("Tests run: "));
    let trace = |block| pattern!(r"(?m)^\[(?:INFO|ERROR|WARNING)\]").split(block).next().unwrap_or_default();
    let failures = failed.map(|(name, block)| failure(name, trace(block))).chain(compile_errors(printed));
    Results { counts, failures: failures.collect(), output: None }
}

/// Gradle prints no counts when all is well, so they come from its JUnit reports.
pub(super) fn read_gradle(printed: &str) -> Results {
    let suites = pattern!(r#"<testsuite [^>]*tests="(\d+)" skipped="(\d+)" failures="(\d+)" errors="(\d+)""#);
    let counts = suites.captures_iter(printed).map(|found| {
        let [skipped, failed, errors] = [2, 3, 4].map(|group| number(&found[group]));
        Counts { failed, errors, skipped, passed: 0 }.out_of(number(&found[1]))
    });
    let found_none = printed.contains("BUILD SUCCESSFUL") || printed.contains("No tests found for given includes");
    let cases =
        pattern!(r#"<testcase name="([^"]*)" classname="(?:[^"]*\.)?([^"]*)"[^>]*>\s*<(?:failure|error)[^>]*>([^<]*)"#);
    let failed = cases
        .captures_iter(printed)
        .map(|found| failure(&unescaped(&format!("{}.{}", &found[2], &found[1])), &unescaped(&found[3])));
    let counts = counts.reduce(Counts::plus).or(found_none.then(Counts::default));
    Results { counts, failures: failed.chain(compile_errors(printed)).collect(), output: None }
}

fn unescaped(xml: &str) -> String {
    let entities = [("&lt;", "<"), ("&gt;", ">"), ("&quot;", "\""), ("&apos;", "'"), ("&#13;", ""), ("&amp;", "&")];
    entities.iter().fold(xml.to_owned(), |text, (entity, character)| text.replace(entity, character))
}
