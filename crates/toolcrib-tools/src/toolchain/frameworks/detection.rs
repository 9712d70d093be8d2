//! Finds every suite of tests that a call asks for.
//!
//! A file stands for its own language's framework. A directory or a whole project may have several: Python's and Ruby's
//! are known by their test files, and the others by their manifests.

use toolcrib_core::{ErrorCode, Result};

use super::TestFramework::{self, Cargo, Go, Gradle, Maven, Minitest, Npm, Pytest, Rspec};
use super::{Suite, npm};
use crate::toolchain::project::{Language, NOT_OWN, Project};

const BY_MANIFEST: [Language; 4] = [Language::Rust, Language::Go, Language::JavaScript, Language::Java];

/// The suites, the likeliest first.
pub(in crate::toolchain) async fn detect(project: &Project) -> Result<Vec<Suite>> {
    if let Some((file, language)) = project.target.as_ref().zip(project.target_language()) {
        return Ok(vec![Suite::detected(project, framework_of(project, language, &file.path))]);
    }

    let mut suites: Vec<Suite> =
        frameworks_in(project).await?.into_iter().map(|it| Suite::detected(project, it)).collect();
    if suites.is_empty() {
        // These runners say best why there is nothing to run.
        let language = Language::ALL.into_iter().find(|it| *it != Language::Ruby && project.has_manifest(*it));
        let framework = language.map(|language| framework_of(project, language, "")).ok_or_else(|| {
            ErrorCode::NotFound.with(
                "no tests found: there are no RSpec, Minitest or Python test files, and no Cargo.toml, go.mod, \
                 package.json, pom.xml or build.gradle. For a project below the root pass `cwd`, or name the `framework`",
            )
        })?;
        return Ok(vec![Suite::detected(project, framework)]);
    }

    // A runner at the top is taken to cover the parts in its own language, as a workspace's does.
    for language in BY_MANIFEST.into_iter().filter(|_| project.target.is_none()) {
        if has_suite(project, language).await {
            continue;
        }
        for part in project.parts(language).await? {
            if has_suite(&part, language).await {
                suites.push(Suite::detected(&part, framework_of(&part, language, "")));
            }
        }
    }
    Ok(suites)
}

/// The frameworks that have tests in the project's own directory, or in the one that the call named.
async fn frameworks_in(project: &Project) -> Result<Vec<TestFramework>> {
    let is_file = project.target.as_ref().is_some_and(|target| target.is_file);
    let mut found: Vec<(Language, TestFramework)> = Vec::new();
    if !is_file {
        let globs = ["*_spec.rb", "*_test.rb", "test_*.rb", "test*.py", "*_test.py", NOT_OWN];
        let test_files = project.matching(&globs, 10_000).await?;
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
