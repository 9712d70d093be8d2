//! The `sandbox` group.

mod left_files;
mod run_python;
mod run_ruby;
mod run_rust;
mod snippet;

use toolcrib_core::Tool;

pub(crate) mod args {
    pub use super::run_python::RunPython;
    pub use super::run_ruby::RunRuby;
    pub use super::run_rust::RunRust;
}

pub(crate) fn tools() -> Vec<Tool> {
    vec![run_python::tool(), run_ruby::tool(), run_rust::tool()]
}
