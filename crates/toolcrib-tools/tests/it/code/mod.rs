//! The `code` group, documents and the syntax warning.

mod documents;
mod find_symbol;
mod outline;
mod outline_limits;
mod pdf;
mod references;
mod syntax_warning;
mod word;
