//! The directory in which a toolchain runs, and the part of it that a call is about.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use futures::future::join_all;
use serde_json::Value;
use toolcrib_core::files::{Files, Selection, Walk};
use toolcrib_core::process::{Finished, Programs, Run};
use toolcrib_core::{Config, ErrorCode, Result};

use super::pattern;
use crate::commands::report::Timeout;

pub(super) type Handles = (Programs, Files, Arc<Config>);

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Language {
    Rust,
    Go,
    Ruby,
    Python,
    JavaScript,
    Java,
}

impl Language {
    pub const ALL: [Self; 6] = [Self::Rust, Self::Go, Self::Ruby, Self::Python, Self::JavaScript, Self::Java];

    /// The files that mark the top of a project.
    fn manifests(self) -> &'static [&'static str] {
        match self {
            Self::Rust => &["Cargo.toml"],
            Self::Go => &["go.mod"],
            Self::Ruby => &["Gemfile", ".rspec"],
            Self::Python => &["pyproject.toml", "setup.py", "setup.cfg", "pytest.ini", "tox.ini", "manage.py"],
            Self::JavaScript => &["package.json"],
            Self::Java => &["pom.xml", "build.gradle", "build.gradle.kts", "settings.gradle", "settings.gradle.kts"],
        }
    }

    /// A glob for its source files.
    pub fn sources(self) -> &'static str {
        match self {
            Self::Rust => "*.rs",
            Self::Go => "*.go",
            Self::Ruby => "*.rb",
            Self::Python => "*.py",
            Self::JavaScript => "*.{js,mjs,cjs,jsx,ts,mts,cts,tsx,vue,svelte}",
            Self::Java => "*.{java,kt,groovy,scala}",
        }
    }

    pub fn of_file(path: &str) -> Option<Self> {
        match Path::new(path).extension()?.to_str()? {
            "rs" => Some(Self::Rust),
            "go" => Some(Self::Go),
            "rb" | "rake" | "gemspec" => Some(Self::Ruby),
            "py" | "pyi" => Some(Self::Python),
            "js" | "mjs" | "cjs" | "jsx" | "ts" | "mts" | "cts" | "tsx" => Some(Self::JavaScript),
            "java" | "kt" | "groovy" | "scala" => Some(Self::Java),
            _ => None,
        }
    }
}

/// Excludes the directories whose tests and manifests are samples or other people's, and not the project's own.
pub(super) const NOT_OWN: &str = "!**/{testdata,fixtures,__fixtures__,vendor,third_party}/**";
/// Excludes those whose manifests belong to no part that is tested with the project.
const NOT_PARTS: &str = "!{doc,docs,example,examples,samples,template,templates,test,tests,bench,benches,fuzz}/**";

/// The file or directory that a call named.
#[derive(Clone)]
pub(super) struct Target {
    /// From the project's directory.
    pub path: String,
    pub is_file: bool,
    /// What followed the name to pick one test: `::test_add` or `:12`.
    pub selector: String,
}

impl Target {
    /// The path in a form that no program takes for an option.
    pub fn argument(&self) -> String {
        format!("./{}", self.path)
    }
}

#[derive(Clone)]
pub(super) struct Project {
    pub programs: Programs,
    pub files: Files,
    pub config: Arc<Config>,
    pub timeout: Timeout,
    /// From the root. Empty is the root.
    pub directory: String,
    names: BTreeSet<String>,
    /// `None` for the whole project.
    pub target: Option<Target>,
    /// The directories, from this one, of parts that are tested by themselves.
    pub separate_parts: Vec<String>,
}

impl Project {
    /// The project in `cwd`, or else the nearest one that holds `path`.
    pub async fn find(handles: Handles, path: Option<&str>, cwd: Option<&str>, timeout: Option<f64>) -> Result<Self> {
        let (programs, files, config) = handles;
        let timeout = Timeout::new(timeout, config.max_command_timeout, &config)?;
        let (mut directory, mut names) = list(&files, cwd.unwrap_or_default()).await?;
        let mut target = match path {
            Some(path) => Some(find_target(&files, &directory, path).await?),
            None => None,
        };
        if let Some(target) = &mut target {
            let from_root = Path::new(&target.path);
            let candidates = from_root.ancestors().skip(usize::from(target.is_file)).filter_map(Path::to_str);
            for candidate in candidates.filter(|_| cwd.is_none()) {
                let Ok(listed) = list(&files, candidate).await else { break };
                // The top of a checkout ends the search too, or a worktree would be tested from the tree around it.
                let mut tops = Language::ALL.iter().flat_map(|language| language.manifests()).chain([&".git"]);
                if tops.any(|name| listed.1.contains(*name)) {
                    (directory, names) = listed;
                    break;
                }
            }
            let inside = from_root.strip_prefix(&directory).ok().filter(|inside| inside.is_relative());
            let outside = || ErrorCode::BadPath.with(format!("{} is not in the project; pass its `cwd`", target.path));
            target.path = inside.ok_or_else(outside)?.to_string_lossy().into_owned();
        }
        let target = target.filter(|target| !target.path.is_empty());
        Ok(Self { programs, files, config, timeout, directory, names, target, separate_parts: Vec::new() })
    }

    /// The projects in `language` up to two directories below the target, such as `web/`, without those inside them.
    pub async fn parts(&self, language: Language) -> Result<Vec<Self>> {
        if self.target.as_ref().is_some_and(|target| target.is_file) {
            return Ok(Vec::new());
        }

        let selection = self.selection(&[language.manifests(), &[NOT_OWN, NOT_PARTS]].concat()).max_depth(3);
        let manifests = self.files.walk(Walk::default().selection(selection).limit(usize::MAX)).await?.entries;
        let directories: BTreeSet<&Path> =
            manifests.iter().filter_map(|entry| Path::new(&entry.path).parent()).collect();

        let mut parts: Vec<Self> = Vec::new();
        for directory in directories.into_iter().filter(|directory| *directory != Path::new(&self.directory)) {
            if !parts.iter().any(|part| directory.starts_with(&part.directory)) {
                let handles = (self.programs.clone(), self.files.clone(), self.config.clone());
                let part = Self::find(handles, None, directory.to_str(), Some(self.timeout.seconds)).await?;
                // Another checkout is another project.
                parts.extend((!part.has(".git")).then_some(part));
            }
        }
        Ok(parts)
    }

    /// Whether this project's own runner or compiler for `language` takes in `part` too, as a workspace's does.
    pub async fn includes(&self, part: &Self, language: Language) -> bool {
        let name = part.directory.rsplit('/').next().unwrap_or_default();
        match language {
            Language::Rust => self.text("Cargo.toml").await.contains("[workspace"),
            Language::Go => self.has("go.work"),
            Language::JavaScript => {
                let manifest: Value = serde_json::from_str(&self.text("package.json").await).unwrap_or_default();
                let script = manifest["scripts"]["test"].as_str().unwrap_or_default();
                let is_workspace = self.has("pnpm-workspace.yaml") || self.has("lerna.json");
                is_workspace || !manifest["workspaces"].is_null() || script.contains(name)
            }
            // A build names its modules.
            Language::Java => {
                let builds = ["pom.xml", "settings.gradle", "settings.gradle.kts"].map(|file| self.text(file));
                join_all(builds).await.iter().any(|text| text.contains(name))
            }
            Language::Ruby | Language::Python => true,
        }
    }

    /// Whether a path from the root lies in one of the [`separate_parts`](Self::separate_parts).
    pub fn is_in_separate_part(&self, path: &str) -> bool {
        self.separate_parts.iter().any(|part| Path::new(path).starts_with(self.in_root(part)))
    }

    /// Selects the files that match one of `globs`, beneath the target or else in the whole project.
    pub fn selection(&self, globs: &[&str]) -> Selection {
        let start = self.in_root(self.target.as_ref().map_or("", |target| &target.path));
        let globs: Vec<String> = globs.iter().map(|glob| (*glob).to_owned()).collect();
        Selection::default().path(start).globs(globs).skip_hidden(true)
    }

    /// The name of a runner or a linter, with this project's directory if it is only a part of `whole`.
    pub fn label(&self, name: &str, whole: &Self) -> String {
        if self.directory == whole.directory { name.to_owned() } else { format!("{name} in {}", self.directory) }
    }

    /// Whether the project's directory has an entry of this name.
    pub fn has(&self, name: &str) -> bool {
        self.names.contains(name)
    }

    pub fn has_manifest(&self, language: Language) -> bool {
        language.manifests().iter().any(|name| self.has(name))
    }

    /// The language of the file that the call named.
    pub fn target_language(&self) -> Option<Language> {
        self.target.as_ref().filter(|target| target.is_file).and_then(|target| Language::of_file(&target.path))
    }

    /// The path from the root of a path from the project's directory.
    pub fn in_root(&self, path: &str) -> String {
        join(&self.directory, path)
    }

    /// One of the project's files, or nothing if it cannot be read.
    pub async fn text(&self, path: &str) -> String {
        self.files.read_text(&self.in_root(path)).await.unwrap_or_default()
    }

    /// The files beneath the target that match one of `globs`, from the project's directory.
    pub async fn matching(&self, globs: &[&str], limit: usize) -> Result<Vec<String>> {
        let found = self.files.walk(Walk::default().selection(self.selection(globs)).limit(limit)).await?;
        let inside = found.entries.iter().filter_map(|entry| Path::new(&entry.path).strip_prefix(&self.directory).ok());
        Ok(inside.map(|path| path.to_string_lossy().into_owned()).collect())
    }

    /// Whether any file beneath the target is in `language`.
    pub async fn has_sources(&self, language: Language) -> Result<bool> {
        Ok(!self.matching(&[language.sources(), NOT_OWN], 1).await?.is_empty())
    }

    /// How results show a file that a program named, if it is in the workspace. Cargo names files from the top of
    /// its workspace, so the directories above the project are tried too.
    pub async fn resolve(&self, printed: &str) -> Option<String> {
        // A Java stack trace gives only the end of a path.
        if printed.starts_with("**/") {
            let selection = Selection::default().path(&self.directory).globs(vec![printed.to_owned()]);
            return self
                .files
                .walk(Walk::default().selection(selection).limit(1_usize))
                .await
                .ok()?
                .entries
                .pop()
                .map(|it| it.path);
        }
        for base in Path::new(&self.directory).ancestors().filter_map(Path::to_str) {
            if let Ok(file) = self.files.read_range(&join(base, printed), 0, 0).await {
                return Some(file.path);
            }
        }
        None
    }

    /// The path from the root of the nearest file with one of `names`, in the project's directory or above it.
    pub async fn nearest(&self, names: &[&str]) -> Option<String> {
        for base in Path::new(&self.directory).ancestors().filter_map(Path::to_str) {
            for path in names.iter().map(|name| join(base, name)) {
                if self.files.read_range(&path, 0, 0).await.is_ok() {
                    return Some(path);
                }
            }
        }
        None
    }

    /// The text of the [nearest](Self::nearest) file of this name, or nothing.
    pub async fn nearest_text(&self, name: &str) -> String {
        match self.nearest(&[name]).await {
            Some(path) => self.files.read_text(&path).await.unwrap_or_default(),
            None => String::new(),
        }
    }

    pub async fn can_run(&self, program: &str) -> Result<bool> {
        self.programs.exists(program, &self.directory).await
    }

    /// A build tool's wrapper script, such as `gradlew`, in the project's directory or in one above it.
    pub async fn wrapper_script(&self, name: &str) -> Result<Option<String>> {
        let depth = if self.directory.starts_with('/') { 0 } else { Path::new(&self.directory).iter().count() };
        for levels in 0..=depth {
            let program = format!("{}./{name}", "../".repeat(levels));
            if self.can_run(&program).await? {
                return Ok(Some(program));
            }
        }
        Ok(None)
    }

    pub async fn run(&self, command: Run) -> Result<Finished> {
        self.programs.run(command.cwd(&self.directory).timeout(self.timeout.seconds)).await
    }
}

/// The command whose program is the first of `words`.
pub(super) fn command(words: impl IntoIterator<Item = impl Into<String>>) -> Run {
    let mut words = words.into_iter().map(Into::into);
    Run::default().program(words.next().unwrap_or_default()).args(words.collect::<Vec<String>>())
}

/// Both streams, as a terminal would leave them.
pub(super) fn printed(finished: &Finished) -> String {
    let streams = [finished.stdout.text(), finished.stderr.text()];
    streams.iter().map(|text| text.trim_matches('\n')).filter(|text| !text.is_empty()).collect::<Vec<_>>().join("\n")
}

fn join(directory: &str, path: &str) -> String {
    Path::new(directory).join(path).to_string_lossy().into_owned()
}

/// Where a directory really is, and the names in it.
async fn list(files: &Files, directory: &str) -> Result<(String, BTreeSet<String>)> {
    let selection = Selection::default().path(directory).max_depth(1).no_ignore(true);
    let found = files.walk(Walk::default().selection(selection).include_directories(true).limit(100_000)).await?;
    let names = found.entries.iter().filter_map(|entry| entry.path.rsplit('/').next());
    Ok((found.path.clone(), names.map(str::to_owned).collect()))
}

/// `given` from `directory`, or else from the root. The result's path is from the root.
async fn find_target(files: &Files, directory: &str, given: &str) -> Result<Target> {
    let at = pattern!(r"::|(:\d+)+$|\[[\d:,]+\]$").find(given).map_or(given.len(), |found| found.start());
    let (path, selector) = given.split_at(at);
    let look = async |path: &str| match files.read_range(path, 0, 0).await {
        Err(error) if error.code() == ErrorCode::BadPath => Ok((list(files, path).await?.0, false)),
        file => file.map(|file| (file.path, true)),
    };
    let (path, is_file) = match look(&join(directory, path)).await {
        Err(error) if error.code() == ErrorCode::NotFound && !directory.is_empty() => look(path).await?,
        found => found?,
    };
    Ok(Target { path, is_file, selector: selector.to_owned() })
}
