//! Linters and type checkers: which ones a project uses, and how to start them.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use toolcrib_core::Result;
use toolcrib_core::process::Run;

use super::frameworks::go_packages;
use super::managers::start;
use super::pattern;
use super::project::{Language, Project, Target};

/// A linter or a type checker that `lint` knows.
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
    /// TypeScript's compiler.
    Tsc,
    /// mypy, for Python.
    Mypy,
    /// Pyright, for Python.
    Pyright,
}

impl Linter {
    #[cfg(fuzzing)]
    pub(super) const ALL: [Self; 4] = [Self::Ruff, Self::Eslint, Self::Tsc, Self::Pyright];

    fn of(language: Language) -> Option<Self> {
        match language {
            Language::Rust => Some(Self::Clippy),
            Language::Go => Some(Self::GoVet),
            Language::Ruby => Some(Self::Rubocop),
            Language::Python => Some(Self::Ruff),
            Language::JavaScript => Some(Self::Eslint),
            Language::Java => None,
        }
    }
}

/// Every linter and type checker that there is a sign of, each with the project or the part that it runs in.
pub(super) async fn detect(project: &Project) -> Result<Vec<(Project, Linter)>> {
    let languages = languages(project).await?;
    let mut found = Vec::new();
    for linter in languages.iter().filter_map(|language| Linter::of(*language)) {
        found.extend(with_checkers(project, linter).await.into_iter().map(|linter| (project.clone(), linter)));
    }

    let at_top: Vec<Linter> = found.iter().map(|(_, linter)| *linter).collect();
    for language in Language::ALL {
        let Some(main_linter) = Linter::of(language) else { continue };
        for part in project.parts(language).await? {
            let is_included = project.includes(&part, language).await;
            // ESLint goes through every directory, whether or not that belongs to a workspace.
            let is_covered = |linter: &Linter| at_top.contains(linter) && (is_included || *linter == Linter::Eslint);
            let linters = with_checkers(&part, main_linter).await.into_iter().filter(|linter| !is_covered(linter));
            found.extend(linters.map(|linter| (part.clone(), linter)));
        }
    }

    // With nothing else to run, ESLint says best what it lacks.
    if found.is_empty() && languages.contains(&Language::JavaScript) {
        found.push((project.clone(), Linter::Eslint));
    }
    Ok(found)
}

/// The languages of the project or its target, the likeliest first.
async fn languages(project: &Project) -> Result<Vec<Language>> {
    if let Some(language) = project.target_language() {
        return Ok(vec![language]);
    }
    let is_marked =
        |it: &Language| project.has_manifest(*it) || (*it == Language::JavaScript && project.has("tsconfig.json"));
    let mut languages: Vec<Language> = Language::ALL.into_iter().filter(is_marked).collect();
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
    Ok(languages)
}

/// What runs in a project whose linter is `linter`: that, and the type checkers that the project has settings for.
async fn with_checkers(project: &Project, linter: Linter) -> Vec<Linter> {
    let mut all = vec![linter];
    if linter == Linter::Ruff {
        let mypy = mypy_settings(project).await.is_some();
        let pyright =
            project.has("pyrightconfig.json") || project.text("pyproject.toml").await.contains("[tool.pyright");
        all.extend(mypy.then_some(Linter::Mypy).into_iter().chain(pyright.then_some(Linter::Pyright)));
    } else if linter == Linter::Eslint {
        let forms = ["js", "mjs", "cjs", "ts", "mts", "cts", "json", "yml", "yaml"];
        let names = forms.iter().flat_map(|form| [format!("eslint.config.{form}"), format!(".eslintrc.{form}")]);
        let names: Vec<String> = names.chain([".eslintrc".to_owned()]).collect();
        let is_set_up = project.text("package.json").await.contains("\"eslint")
            || project.nearest(&names.iter().map(String::as_str).collect::<Vec<_>>()).await.is_some();
        all.retain(|_| is_set_up);
        all.extend(project.has("tsconfig.json").then_some(Linter::Tsc));
    }
    all
}

/// The text of mypy's own section, in the file where it would find one.
async fn mypy_settings(project: &Project) -> Option<String> {
    for name in ["mypy.ini", ".mypy.ini", "pyproject.toml", "setup.cfg"].into_iter().filter(|name| project.has(name)) {
        if let Some(rest) = pattern!(r"(?m)^\[+(?:tool\.)?mypy\b").split(&project.text(name).await).nth(1) {
            return rest.split("\n[").next().map(str::to_owned);
        }
    }
    None
}

pub(super) async fn invocation(project: &Project, linter: Linter, fix: bool) -> Result<Run> {
    let target = project.target.as_ref().map_or(".".to_owned(), Target::argument);
    let (mut run, to_fix): (Run, &[&str]) = match linter {
        Linter::Ruff => {
            // A project's settings can turn fixing on.
            let words = ["check", "--output-format=concise", if fix { "--fix" } else { "--no-fix" }, &target];
            (start(project.python_tool("ruff").await?, "ruff", &words), &[])
        }
        Linter::Rubocop => (start(project.rubocop().await, "rubocop", &["--format=emacs", &target]), &["-a"]),
        Linter::Clippy => {
            let mut words = vec!["clippy", "--quiet", "--all-targets", "--message-format=short"];
            words.extend(project.text("Cargo.toml").await.contains("[workspace").then_some("--workspace"));
            (start(None, "cargo", &words), &["--fix", "--allow-dirty", "--allow-staged", "--allow-no-vcs"])
        }
        Linter::Eslint => {
            (start(project.node_tool("eslint").await?, "eslint", &["--format=json", &target]), &["--fix"])
        }
        Linter::GoVet => (start(None, "go", &["vet", &go_packages(project)]), &[]),
        Linter::Tsc => {
            // A tsconfig.json that only refers to others has no files of its own, and would pass unchecked.
            let only_refers =
                pattern!(r#""(files|include)"\s*:\s*\[\s*\]"#).is_match(&project.text("tsconfig.json").await);
            let words = ["--build", "--noEmit", "--pretty", "false"];
            (start(project.node_tool("tsc").await?, "tsc", &words[usize::from(!only_refers)..]), &[])
        }
        Linter::Mypy => {
            let settings = mypy_settings(project).await.unwrap_or_default();
            let names_files = pattern!(r"(?m)^(files|packages|modules)\s*=").is_match(&settings);
            let mut words = vec!["--no-pretty", "--no-color-output", "--no-error-summary", "--show-column-numbers"];
            words.extend((project.target.is_some() || !names_files).then_some(target.as_str()));
            (start(project.python_tool("mypy").await?, "mypy", &words), &[])
        }
        Linter::Pyright => {
            let mut run = start(project.python_tool("pyright").await?, "pyright", &[]);
            // Or it would look for imports in the Python on the PATH.
            if let Some([python]) = project.python_tool("python").await?.as_deref() {
                run.args.extend(["--pythonpath".to_owned(), python.clone()]);
            }
            run.args.extend(project.target.as_ref().map(Target::argument));
            (run, &[])
        }
    };
    run.args.extend(to_fix.iter().filter(|_| fix).map(|word| (*word).to_owned()));
    Ok(run)
}
