//! The `code` group.

mod extract;
mod find_symbol;
mod headings;
mod indentation;
mod job;
mod language;
mod markdown;
mod notebook;
mod outline;
mod parse;
mod parse_ruby;
mod preprocessor;
mod recover;
mod references;
mod rules;
mod symbol;

use toolcrib_core::Tool;

pub(crate) use headings::headings;
pub(crate) use parse::first_syntax_error;

pub(crate) mod args {
    pub use super::find_symbol::FindSymbol;
    pub use super::outline::Outline;
    pub use super::parse_ruby::ParseRuby;
}

pub(crate) fn tools() -> Vec<Tool> {
    vec![outline::tool(), parse_ruby::tool(), find_symbol::tool()]
}

pub(crate) fn jobs() -> Vec<toolcrib_core::worker::Job> {
    vec![job::JOB]
}
