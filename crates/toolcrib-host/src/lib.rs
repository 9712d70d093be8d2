//! Turns settings into working backends.
//!
//! A tool reaches the outside world only through *ports*: traits in `toolcrib-core` for files, processes, git, HTTP and
//! so on. This crate reads the operator's settings, and puts a backend behind each port. The large backends are crates
//! of their own: `toolcrib-workspace` for files and undo, `toolcrib-exec` for commands and git, and `toolcrib-pod` for
//! Kubernetes. The small ones are here. No call passes through this crate on its way to a local file or command; it only
//! does the wiring.
//!
//! Start at [`local_runtime`], which the builder calls at the start and at each reload:
//!
//! ```text
//! Settings ── settings ──> Config ── runtime ──> Ports
//!                                       │
//!                                       ├─ the workspace's ports: files, processes, git, skills, authored tools
//!                                       │     local            if the files are on this machine
//!                                       │     remote::client   if `backend_command` is set. It forwards each request to
//!                                       │                      remote::server there, which uses `local` in its turn
//!                                       │
//!                                       └─ the ports that stay beside the agent: http, tokenizer, outputs, audit_log,
//!                                          and the worker for risky parsers
//! ```
//!
//! A module imports only those above it in this table.
//!
//! | Module | Job |
//! | --- | --- |
//! | `settings` | Merges the defaults, the configuration file, the environment and the flags |
//! | `audit_log`, `outputs`, `tokenizer` | The audit file, the whole text of results that were cut, and token counts |
//! | `custom_files` | Puts approval in front of a file backend that the embedding program supplies |
//! | `http` | Web requests behind the address guard, and the proxy that confined commands go through |
//! | `jailed_directory` | Reads one directory as a jail of its own |
//! | `skills`, `authoring` | Skills, and the working copy and published versions of authored tools |
//! | `local` | Installs the workspace's ports on this machine |
//! | `remote` | Both ends of the connection to a workspace elsewhere |
//! | [`forks`] | Makes, merges and drops forks, and puts a toolbox in one |
//! | `runtime` | Installs everything |
//!
//! A backend must be cheap to build, since a server builds them all before it answers. Whatever opens, probes or
//! connects waits for the first call that needs it. A failure that a model can meet is a
//! [`HostCause`](toolcrib_core::report::HostCause), and the tools add the next step to it.
//!
//! A new port that needs the workspace's files is installed in `local`, and forwarded in `remote`. Any other is
//! installed in `runtime`.

mod audit_log;
mod authoring;
mod custom_files;
pub mod forks;
#[cfg(feature = "web")]
pub mod http;
mod jailed_directory;
mod local;
mod outputs;
mod remote;
mod runtime;
mod settings;
mod skills;
mod tokenizer;

pub use custom_files::install as install_custom_files;
pub use local::SANDBOX_PROXY;
pub use remote::server::serve as serve_backend;
pub use runtime::local_runtime;
pub use settings::load as load_settings;

/// What the targets in `fuzz/` call.
#[cfg(fuzzing)]
pub mod fuzzing {
    pub use crate::remote::fuzzing::*;
    pub use crate::skills::parse_manifest;

    pub fn count_tokens(model: &str, text: &str) -> usize {
        toolcrib_core::Tokenizer::count(&crate::tokenizer::Tiktoken::for_model(model), text)
    }
}
