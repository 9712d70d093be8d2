//! Formatters: which one a file gets, and how to start it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use toolcrib_core::Result;
use toolcrib_core::process::Run;

use super::managers::start;
use super::pattern;
use super::project::{Language, Project};

/// A formatter that `format` knows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Formatter {
    /// Ruff, for Python.
    Ruff,
    /// Black, for Python.
    Black,
    /// Prettier, for JavaScript, TypeScript, style sheets, JSON, YAML and Markdown.
    Prettier,
    /// rustfmt, for Rust.
    Rustfmt,
    /// gofmt, for Go.
    Gofmt,
    /// RuboCop's corrections of layout, for Ruby.
    Rubocop,
}

impl Formatter {
    /// Those that can format a file of this name, the likeliest first.
    pub(super) fn for_file(path: &str) -> &'static [Self] {
        match Language::of_file(path) {
            Some(Language::Python) => &[Self::Ruff, Self::Black],
            Some(Language::Rust) => &[Self::Rustfmt],
            Some(Language::Go) => &[Self::Gofmt],
            Some(Language::Ruby) => &[Self::Rubocop],
            Some(Language::JavaScript) => &[Self::Prettier],
            _ if pattern!(r"\.(css|scss|less|vue|html|json|ya?ml|md)$").is_match(path) => &[Self::Prettier],
            _ => &[],
        }
    }

    /// The one of `able` that the project uses.
    pub(super) async fn chosen(project: &Project, able: &[Self]) -> Result<Option<Self>> {
        Ok(match able {
            [Self::Ruff, ..] => {
                let settings = project.nearest_text("pyproject.toml").await
                    + &project.nearest_text(".pre-commit-config.yaml").await;
                let names_ruff = settings.contains("[tool.ruff.format") || settings.contains("ruff-format");
                let names_black = settings.contains("[tool.black") || settings.contains("id: black");
                let has = async |name| {
                    Ok::<_, toolcrib_core::Error>(
                        project.python_tool(name).await?.is_some() || project.can_run(name).await?,
                    )
                };
                let is_black = !names_ruff && (names_black || (!has("ruff").await? && has("black").await?));
                Some(if is_black { Self::Black } else { Self::Ruff })
            }
            // Its defaults would rewrite every line of a project that has another style.
            [Self::Prettier] => {
                let names = [
                    ".prettierrc",
                    ".prettierrc.json",
                    ".prettierrc.yml",
                    ".prettierrc.yaml",
                    ".prettierrc.js",
                    "prettier.config.js",
                    "prettier.config.mjs",
                ];
                (project.node_tool("prettier").await?.is_some() || project.nearest(&names).await.is_some())
                    .then_some(Self::Prettier)
            }
            _ => able.first().copied(),
        })
    }

    /// The command, to which the files are added. Those that the project's settings exclude stay as they are.
    pub(super) async fn invocation(self, project: &Project) -> Result<Run> {
        Ok(match self {
            Self::Ruff => start(project.python_tool("ruff").await?, "ruff", &["format", "--quiet", "--force-exclude"]),
            Self::Black => start(project.python_tool("black").await?, "black", &["--quiet"]),
            Self::Prettier => start(project.node_tool("prettier").await?, "prettier", &["--write", "--ignore-unknown"]),
            Self::Gofmt => start(None, "gofmt", &["-w"]),
            Self::Rubocop => {
                // Layout that it cannot correct is no failure to format.
                let words = ["--fix-layout", "--force-exclusion", "--fail-level=error", "--format=emacs"];
                start(project.rubocop().await, "rubocop", &words)
            }
            // It would otherwise go on into every module that a file declares.
            Self::Rustfmt => {
                start(None, "rustfmt", &["--config=skip_children=true", "--edition", &edition(project).await])
            }
        })
    }
}

/// The package's Rust edition, which may be its workspace's.
async fn edition(project: &Project) -> String {
    for directory in std::path::Path::new(&project.directory).ancestors() {
        let manifest =
            project.files.read_text(&directory.join("Cargo.toml").to_string_lossy()).await.unwrap_or_default();
        if let Some(found) = pattern!(r#"(?m)^\s*edition\s*=\s*["'](\d+)"#).captures(&manifest) {
            return found[1].to_owned();
        }
        if manifest.contains("[package]") && !manifest.contains("edition") {
            return "2015".to_owned();
        }
    }
    "2021".to_owned()
}
