use std::collections::{HashMap, HashSet};

use crate::results;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use toolcrib_core::internal::*;
use toolcrib_core::process::{Finished, Run};
use toolcrib_core::text::counted;
use toolcrib_core::{ErrorCode, Output, Result, Tool, arguments, blocking};

use super::frameworks::go_packages;
use super::pattern;
use super::project::{Handles, Language, Project, Target, command, printed};
use crate::commands::report;

/// A linter that `lint` knows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Linter {
    /// RuboCop, for Ruby.
    Rubocop,
    /// Ruff, for Python.
    Ruff,
    /// Clippy, for Rust.
    Clippy,
    /// ESLint, for JavaScript and TypeScript.
    Eslint,
    /// `go vet`.
    GoVet,
}

impl Linter {
    fn of(language: Language) -> Self {
        match language {
            Language::Rust => Self::Clippy,
            Language::Go => Self::GoVet,
            Language::Ruby => Self::Rubocop,
            Language::Python => Self::Ruff,
            Language::JavaScript => Self::Eslint,
        }
    }

    fn name(self) -> String {
        json!(self).as_str().unwrap_or_default().to_owned()
    }
}

arguments! {
    /// Lint the project, or a file or directory.
    pub struct Lint for "lint" {
        optional {
            path: Option<String>,
            /// Detected by default.
            linter: Option<Linter>,
            /// Apply safe fixes; undo does not cover them.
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
    let found = match args.linter {
        Some(linter) => vec![linter],
        None => detect(&project).await?,
    };
    let Some((&linter, others)) = found.split_first() else {
        return Err(ErrorCode::NotFound.with(
            "found no Ruby or Python files, and no Cargo.toml, go.mod or package.json. Pass the project's `path`, or \
             name the `linter`",
        ));
    };
    let finished = project.run(invocation(&project, linter, args.fix).await?).await?;
    if finished.timed_out.is_some() {
        return report::render(finished, &project.timeout).await;
    }
    let others: Vec<String> = others.iter().map(|other| other.name()).collect();
    let others = (!others.is_empty()).then(|| format!("not run: {}; pass `linter`", others.join(", ")));
    let cannot_fix = (args.fix && linter == Linter::GoVet).then(|| "go vet has no fixes to apply".to_owned());
    Ok(render(&project, linter, finished).await?.notes(others).notes(cannot_fix))
}

/// The linters that there is a sign of, the likeliest first.
async fn detect(project: &Project) -> Result<Vec<Linter>> {
    if let Some(language) = project.target_language() {
        return Ok(vec![Linter::of(language)]);
    }
    let mut languages: Vec<Language> = Language::ALL.into_iter().filter(|it| project.has_manifest(*it)).collect();
    if project.target.as_ref().map_or(languages.is_empty(), |target| !target.is_file) {
        let sources = project.matching(&["*.{rs,go,rb,py,js,mjs,cjs,jsx,ts,tsx}"], 10_000).await?;
        let count =
            |language: &Language| sources.iter().filter(|path| Language::of_file(path) == Some(*language)).count();
        let can_run =
            |language: &Language| matches!(language, Language::Ruby | Language::Python) || languages.contains(language);
        let mut present: Vec<Language> = Language::ALL.into_iter().filter(|it| count(it) > 0 && can_run(it)).collect();
        present.sort_by_cached_key(|language| std::cmp::Reverse(count(language)));
        languages = present;
    }
    Ok(languages.into_iter().map(Linter::of).collect())
}

async fn invocation(project: &Project, linter: Linter, fix: bool) -> Result<Run> {
    let target = project.target.as_ref().map_or(".".to_owned(), Target::argument);
    let build = |words: &[&str], to_fix: &[&str]| command(words.iter().chain(to_fix.iter().filter(|_| fix)).copied());
    Ok(match linter {
        Linter::Ruff => {
            let own = project.in_virtual_environment("ruff").await?;
            let ruff = own.as_deref().unwrap_or("ruff");
            // A project's settings can turn fixing on.
            build(&[ruff, "check", "--output-format=concise", if fix { "--fix" } else { "--no-fix" }, &target], &[])
        }
        Linter::Rubocop => {
            let is_bundled = (project.text("Gemfile").await + &project.text("Gemfile.lock").await).contains("rubocop");
            let words = ["bundle", "exec", "rubocop", "--format=emacs", &target];
            build(&words[if is_bundled { 0 } else { 2 }..], &["-a"])
        }
        Linter::Clippy => {
            let mut words = vec!["cargo", "clippy", "--quiet", "--all-targets", "--message-format=short"];
            words.extend(project.text("Cargo.toml").await.contains("[workspace").then_some("--workspace"));
            build(&words, &["--fix", "--allow-dirty", "--allow-staged", "--allow-no-vcs"])
        }
        Linter::Eslint => {
            let own = project.own_program(&["node_modules/.bin/eslint"]).await?;
            build(&[own.as_deref().unwrap_or("eslint"), "--format=json", &target], &["--fix"])
        }
        Linter::GoVet => build(&["go", "vet", &go_packages(project)], &[]),
    })
}

/// The count, each finding as `path:line:column: message` with its path from the root, then whatever else was said.
async fn render(project: &Project, linter: Linter, finished: Finished) -> Result<Output> {
    let (exit, dropped) = (finished.exit.clone(), finished.stdout.dropped + finished.stderr.dropped > 0);
    let printed = blocking(move || Ok(printed(&finished))).await?;
    let printed = if linter == Linter::Eslint { printed.lines().map(eslint_lines).collect() } else { printed };
    // Clippy takes no paths, so its findings elsewhere in the package are dropped here.
    let within = project.target.as_ref().filter(|_| linter == Linter::Clippy).map(|it| project.in_root(&it.path));
    let mut problems = Vec::new();
    let (mut findings, mut rest, mut seen, mut paths) = (Vec::new(), Vec::new(), HashSet::new(), HashMap::new());
    for line in printed.lines().filter(|line| !line.trim().is_empty()) {
        let Some(found) = pattern!(r"^(?:vet: )?(\S.*?)(:\d+:\d+: .*)").captures(line) else {
            rest.push(line);
            continue;
        };
        if !paths.contains_key(&found[1]) {
            let resolved = project.resolve(&found[1]).await;
            paths.insert(found[1].to_owned(), resolved.unwrap_or_else(|| found[1].to_owned()));
        }
        let path = &paths[&found[1]];
        let wanted = within.as_ref().is_none_or(|within| std::path::Path::new(path).starts_with(within));
        if seen.insert(line) && (wanted || found[2].contains(": error")) {
            findings.push(format!("{path}{}", &found[2]));
            let (place, message) = found[2].split_once(": ").unwrap_or_default();
            let line = place.split(':').nth(1).and_then(|line| line.parse().ok());
            problems.push(results::Problem {
                path: Some(path.clone()),
                line,
                name: String::new(),
                message: message.to_owned(),
            });
        }
    }
    let fixed = findings.iter().filter(|finding| finding.contains(": [Corrected] ")).count();
    let verdict = match findings.len() - fixed {
        0 if exit.code == 0 => "No problems".to_owned(),
        0 => "FAILED to lint".to_owned(),
        left => counted(left, "problem"),
    };
    let fixed = if fixed > 0 { format!(", {fixed} fixed") } else { String::new() };
    let heading = format!("{verdict}{fixed} ({}, {})", linter.name(), report::status(Some(&exit)));
    let lines: Vec<&str> = std::iter::once(&heading).chain(&findings).map(String::as_str).chain(rest).collect();
    let output = Output::new(lines.join("\n")).with_exit_code(exit.code).notes(exit.notes);
    let output = output.with_data(|| results::Problems { problems });
    Ok(if dropped { output.mark_truncated().note("truncated: there are more problems than were kept") } else { output })
}

/// ESLint's JSON report as lines like those of the other linters. Any other line stays as it is.
fn eslint_lines(line: &str) -> String {
    let Ok(files) = serde_json::from_str::<Vec<Value>>(line) else { return format!("{line}\n") };
    let text = |value: &Value| value.as_str().unwrap_or_default().replace('\n', " ");
    let mut lines = String::new();
    for file in &files {
        for found in file["messages"].as_array().into_iter().flatten() {
            let [line, column] = ["line", "column"].map(|key| found[key].as_u64().unwrap_or(1));
            let level = if found["severity"] == 2 { "error" } else { "warning" };
            let rule = found["ruleId"].as_str().map(|rule| format!(" ({rule})")).unwrap_or_default();
            lines +=
                &format!("{}:{line}:{column}: {level}: {}{rule}\n", text(&file["filePath"]), text(&found["message"]));
        }
    }
    lines
}
