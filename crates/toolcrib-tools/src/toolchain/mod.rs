//! The `toolchain` group.

mod bundle;
mod failures;
mod findings;
mod format;
mod formatters;
mod frameworks;
mod lint;
mod linters;
mod managers;
mod project;
mod python_tests;
mod results;
mod run_tests;
mod verdict;

use toolcrib_core::Tool;

pub(crate) mod args {
    pub use super::bundle::{Bundle, BundleSubcommand};
    pub use super::format::Format;
    pub use super::formatters::Formatter;
    pub use super::frameworks::TestFramework;
    pub use super::lint::Lint;
    pub use super::linters::Linter;
    pub use super::python_tests::PythonTests;
    pub use super::run_tests::RunTests;
}

pub(crate) fn tools() -> Vec<Tool> {
    vec![run_tests::tool(), python_tests::tool(), lint::tool(), format::tool(), bundle::tool()]
}

/// Reads `printed` as the output of every runner and linter, and as a `test` script.
#[cfg(fuzzing)]
pub fn read_as_every_runner(printed: &str) {
    frameworks::read_as_each(printed);
    linters::Linter::ALL.into_iter().for_each(|linter| drop(findings::read(linter, printed)));
}

/// The word by which arguments name a choice.
fn word(choice: impl serde::Serialize) -> String {
    serde_json::json!(choice).as_str().unwrap_or_default().to_owned()
}

/// A regex that is compiled on first use.
macro_rules! pattern {
    ($text:literal) => {{
        static PATTERN: std::sync::LazyLock<regex::Regex> =
            std::sync::LazyLock::new(|| regex::Regex::new($text).expect("a literal pattern is valid"));
        &*PATTERN
    }};
}
use pattern;
