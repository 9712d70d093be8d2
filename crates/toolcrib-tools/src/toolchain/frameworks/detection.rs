//! Finds every suite of tests that a call asks for.
//!
//! A file stands for its own language's framework. A directory or a whole project may have several: Python's and Ruby's
//! are known by their test files, and the others by their manifests.

use std::path::Path;

use toolcrib_core::{ErrorCode, Result};

use super::TestFramework::{self, Cargo, Go, Gradle, Maven, Minitest, Npm, Pytest, Rspec};
use super::{Suite, npm, python};
use crate::toolchain::project::{Language, NOT_OWN, Project};

const BY_MANIFEST: [Language; 4] = [Language::Rust, Language::Go, Language::JavaScript, Language::Java];

/// The suites, the likeliest first.
pub(in crate::toolchain) async fn detect(project: &Project) -> Result<Vec<Suite>> {
    if let Some((file, language)) = project.target.as_ref().zip(project.target_language()) {
        return Ok(vec![Suite::detected(project, framework_of(project, language, &file.path))]);
    }

    let python_parts = python_parts(project).await?;
    let mut top = project.clone();
    let from_top = python_parts.iter().filter_map(|part| Path::new(&part.directory).strip_prefix(&top.directory).ok());
    top.separate_parts = from_top.map(|path| path.to_string_lossy().into_owned()).collect();

    let mut suites: Vec<Suite> = frameworks_in(&top).await?.into_iter().map(|it| Suite::detected(&top, it)).collect();
    suites.extend(python_parts.iter().map(Suite::python));
    for language in BY_MANIFEST {
        let top_has_suite = has_suite(project, language).await;
        for part in project.parts(language).await? {
            if has_suite(&part, language).await && !(top_has_suite && project.includes(&part, language).await) {
                suites.push(Suite::detected(&part, framework_of(&part, language, "")));
            }
        }
    }
    if !suites.is_empty() {
        return Ok(suites);
    }

    // These runners say best why there is nothing to run.
    let language = Language::ALL.into_iter().find(|it| *it != Language::Ruby && project.has_manifest(*it));
    let framework = language.map(|language| framework_of(project, language, "")).ok_or_else(|| {
        ErrorCode::NotFound.with(
            "no tests found: there are no RSpec, Minitest or Python test files, and no Cargo.toml, go.mod, \
             package.json, pom.xml or build.gradle. For a project below the root pass `cwd`, or name the `framework`",
        )
    })?;
    Ok(vec![Suite::detected(project, framework)])
}

/// The Python projects below the top that pytest would not run rightly from there. Those of Django need their own
/// runner. The others need their own settings and environment, unless the top is a Python project that has those.
async fn python_parts(project: &Project) -> Result<Vec<Project>> {
    let mut separate = Vec::new();
    for part in project.parts(Language::Python).await? {
        let is_separate = !project.has_manifest(Language::Python)
            || (python::needs_django(&part).await && !python::sets_up_pytest_for_django(project).await);
        if is_separate && !part.matching(&["test*.py", "*_test.py", NOT_OWN], 1).await?.is_empty() {
            separate.push(part);
        }
    }
    Ok(separate)
}

/// The frameworks that have tests in the project's own directory, or in the one that the call named.
async fn frameworks_in(project: &Project) -> Result<Vec<TestFramework>> {
    let is_file = project.target.as_ref().is_some_and(|target| target.is_file);
    let mut found: Vec<(Language, TestFramework)> = Vec::new();
    if !is_file {
        let globs = ["*_spec.rb", "*_test.rb", "test_*.rb", "test*.py", "*_test.py", NOT_OWN];
        let mut test_files = project.matching(&globs, 10_000).await?;
        test_files.retain(|path| !(path.ends_with(".py") && project.is_in_separate_part(&project.in_root(path))));
        let of_file = |path: &String| Language::of_file(path).map(|it| (it, framework_of(project, it, path)));
        let by_files: Vec<_> = test_files.iter().filter_map(of_file).collect();
        let known = [(Language::Ruby, Rspec), (Language::Ruby, Minitest), (Language::Python, Pytest)];
        found.extend(known.into_iter().filter(|pair| by_files.contains(pair)));
    }

    for language in BY_MANIFEST {
        if has_suite(project, language).await
            && (project.target.is_none() || is_file || project.has_sources(language).await?)
        {
            found.push((language, framework_of(project, language, "")));
        }
    }
    // A stray script does not outrank the project's manifest.
    found.sort_by_key(|(language, _)| !project.has_manifest(*language));
    Ok(found.into_iter().map(|(_, framework)| framework).collect())
}

/// Many projects have a `package.json` only for their tools.
async fn has_suite(project: &Project, language: Language) -> bool {
    project.has_manifest(language) && (language != Language::JavaScript || npm::has_tests(project).await)
}

fn framework_of(project: &Project, language: Language, file: &str) -> TestFramework {
    match language {
        Language::Rust => Cargo,
        Language::Go => Go,
        Language::Ruby if file.ends_with("_spec.rb") => Rspec,
        Language::Ruby => Minitest,
        Language::Python => Pytest,
        Language::JavaScript => Npm,
        Language::Java if project.has("pom.xml") => Maven,
        Language::Java => Gradle,
    }
}
