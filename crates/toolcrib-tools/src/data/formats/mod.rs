//! Turns JSON, YAML and TOML into compact JSON. Each reader is bounded, so all are safe in process on any input.

mod json;
mod toml;
mod yaml;

use toolcrib_core::text::line_terminator;
use toolcrib_core::{Error, ErrorCode, Result};

use super::extension;

/// The deepest nesting that is read.
const MAX_DEPTH: usize = 512;

/// Parts of the paths of `.json` files whose own programs accept a trailing comma.
const LENIENT_JSON: &[&str] = &["tsconfig", "jsconfig", "devcontainer", ".vscode/", ".zed/", "eslintrc", "babelrc"];

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Format {
    Json,
    Yaml,
    Toml,
}

/// A file's content as compact JSON.
#[derive(Default)]
pub(super) struct Document {
    pub json: String,
    /// What the reader should know about how it was read.
    pub notes: Vec<String>,
}

/// Why a text cannot be read, and where.
struct Fault {
    /// In bytes.
    offset: usize,
    message: String,
    /// The text may be valid, but is past one of our limits.
    over_limit: bool,
}

impl Fault {
    fn at(offset: usize, message: impl Into<String>) -> Self {
        Self { offset, message: message.into(), over_limit: false }
    }

    fn too_deep(offset: usize) -> Self {
        Self { over_limit: true, ..Self::at(offset, format!("nested more than {MAX_DEPTH} levels deep")) }
    }

    fn into_error(self, code: ErrorCode, name: &str, text: &str) -> Error {
        let (before, after) = text.split_at(text.floor_char_boundary(self.offset));
        let start = before.rsplit(['\n', '\r']).next().unwrap_or_default();
        let end = after.split(['\n', '\r']).next().unwrap_or_default();
        let (line, column) = (line_at(text, self.offset), start.chars().count() + 1);
        let mut message = format!("{name}, line {line}, column {column}: {}", self.message);
        let start = &start[start.ceil_char_boundary(start.len().saturating_sub(40))..];
        let near = format!("{start}{}", &end[..end.floor_char_boundary(40)]);
        if !near.trim().is_empty() {
            message += &format!(", near `{}`", near.trim());
        }
        if self.over_limit {
            message += ". It can still be searched and read as text";
        }
        // Parsers notice some mistakes a line late.
        let previous = before.lines().rev().take(2);
        if previous.chain([end]).any(|line| line.contains('\u{a0}')) {
            message +=
                ". There is a no-break space (U+00A0) on this line or the one before; it should be a plain space";
        }
        code.with(message)
    }
}

/// The line, from 1, that holds the byte at `offset`.
fn line_at(text: &str, offset: usize) -> usize {
    let bytes = text.as_bytes();
    memchr::memchr_iter(line_terminator(bytes), &bytes[..offset.min(bytes.len())]).count() + 1
}

impl Format {
    pub fn of(path: &str) -> Option<Self> {
        match extension(path).as_str() {
            "json" | "jsonc" | "jsonl" | "ndjson" | "geojson" | "ipynb" => Some(Self::Json),
            "yaml" | "yml" => Some(Self::Yaml),
            "toml" => Some(Self::Toml),
            _ => None,
        }
    }

    /// Reads `text`, which messages call `name`.
    pub fn read(self, name: &str, text: &str) -> Result<Document> {
        let text = text.trim_start_matches('\u{feff}');
        let unfenced = inside_code_fence(text);
        let text = unfenced.unwrap_or(text);
        let mut document = self.convert(name, text).map_err(|fault| {
            let error = fault.into_error(self.names().1, name, text);
            match Self::of(name).filter(|likely| *likely != self) {
                Some(likely) => error.code().with(format!("{}. Try {}", error.message(), likely.names().0)),
                None => error,
            }
        })?;
        document.notes.extend(unfenced.map(|_| "the Markdown code fence round the text was skipped".to_owned()));
        Ok(document)
    }

    fn convert(self, name: &str, text: &str) -> Result<Document, Fault> {
        match self {
            Self::Json => json::convert(text, is_json_lines(name)),
            Self::Yaml => yaml::convert(text),
            Self::Toml => toml::convert(text),
        }
    }

    fn names(self) -> (&'static str, ErrorCode) {
        match self {
            Self::Json => ("json_query", ErrorCode::BadJson),
            Self::Yaml => ("yaml_query", ErrorCode::BadYaml),
            Self::Toml => ("toml_query", ErrorCode::BadToml),
        }
    }
}

fn is_json_lines(path: &str) -> bool {
    matches!(extension(path).as_str(), "jsonl" | "ndjson")
}

/// Whether `path` names a JSON, YAML or TOML file.
pub(crate) fn is_data_file(path: &str) -> bool {
    Format::of(path).is_some()
}

/// What a fence holds. The end of the first line is kept, so that line numbers stay true.
fn inside_code_fence(text: &str) -> Option<&str> {
    let inside = text.strip_prefix("```")?.trim_end().strip_suffix("```")?;
    Some(&inside[inside.find('\n')?..])
}

/// The line and the description of the first syntax error in a JSON, YAML or TOML file. `None` for other names.
pub(crate) fn first_syntax_error(path: &str, text: &str) -> Option<(usize, String)> {
    let text = text.trim_start_matches('\u{feff}');
    let lenient = extension(path) == "jsonc" || LENIENT_JSON.iter().any(|part| path.contains(part));
    let fault = match Format::of(path)? {
        Format::Json if !lenient => json::check_plain(text, is_json_lines(path)).err()?,
        format => format.convert(path, text).err()?,
    };
    (!fault.over_limit && !text.trim().is_empty()).then(|| (line_at(text, fault.offset), fault.message))
}

#[cfg(test)]
mod tests {
    use proptest::test_runner::{Config, RngAlgorithm, TestRng, TestRunner};

    use super::*;

    #[test]
    fn syntax_errors_are_found_by_file_name() {
        let line = |path, text| first_syntax_error(path, text).map(|(line, _)| line);
        assert_eq!(line("a.json", "{\n\"a\": 1\n\"b\": 2}"), Some(3));
        assert_eq!(line("package.json", "{\n\"a\": 1,\n}"), Some(2));
        assert_eq!(line("tsconfig.json", "{\n\"a\": 1,\n}"), None);
        assert_eq!(line("a.json", "// settings\n{\"a\": 1,}"), None);
        assert_eq!(line("a.jsonl", "{}\n{]\n"), Some(2));
        assert_eq!(line("a.YML", "é: 1\né: 2\n"), Some(2));
        assert_eq!(line("a.toml", "a = 1\nb = \n"), Some(2));
        assert_eq!(line("a.txt", "{"), None);
        assert_eq!(first_syntax_error("deep.json", &"[".repeat(100_000)), None);
    }

    #[test]
    fn any_text_gives_valid_json_or_an_error() {
        let config = Config { cases: 3000, failure_persistence: None, ..Config::default() };
        let mut runner = TestRunner::new_with_rng(config, TestRng::deterministic_rng(RngAlgorithm::ChaCha));
        let pieces = r#"([\[\]{}:,"'\\/*#=.|>?é01e\n\r\t-]|: |- |&a |\*a|<<: |!t |a|true|---\n|"a"){0,10}"#;
        let outcome = runner.run(&pieces, |text| {
            for format in [Format::Json, Format::Yaml, Format::Toml] {
                if let Ok(Document { json, .. }) = format.read("text", &text) {
                    assert!(serde_json::from_str::<serde::de::IgnoredAny>(&json).is_ok(), "{text:?} gave {json}");
                }
            }
            Ok(())
        });
        outcome.unwrap();
    }
}
