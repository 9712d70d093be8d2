//! Jailed files, the undo journal, processes, sandboxes and HTTP for toolcrib.
//!
//! This is the only crate that touches the operating system. Depend on the `toolcrib` crate: only what it exports is
//! stable.

mod audit_log;
mod authoring;
mod files;
mod gate;
mod git;
mod helper;
#[cfg(feature = "web")]
pub mod http;
mod memory;
mod outputs;
mod platform;
pub mod process;
mod remote;
mod settings;
mod site;
mod skills;
mod state;
mod tokenizer;
mod worker;

use std::sync::Arc;

use toolcrib_core::audit::AuditLog;
use toolcrib_core::config::Settings;
use toolcrib_core::dispatch::Runtime;
use toolcrib_core::outputs::OutputStore;
use toolcrib_core::{Ports, Result, Session, Tokenizer};

pub use files::finish_commits;
pub use helper::run_if_helper;
pub use memory::return_free_memory;
pub use remote::serve_backend;
use site::Site;
pub use state::{Leftover, leftovers};

/// What the targets in `fuzz/` call.
#[cfg(fuzzing)]
pub mod fuzzing {
    pub use crate::files::{index_admits, pattern_matches, read_baseline, same_meaning};
    pub use crate::process::{carried_of_npmrc, explain_failure};
    pub use crate::remote::fuzzing::*;
    pub use crate::skills::parse_manifest;

    pub fn count_tokens(model: &str, text: &str) -> usize {
        toolcrib_core::Tokenizer::count(&crate::tokenizer::Tiktoken::for_model(model), text)
    }
}

/// Loads `settings` and builds the backends that they ask for. It also returns warnings for the operator.
pub fn local_runtime(settings: &Settings, session: &Session) -> Result<(Runtime, Vec<String>)> {
    let config = settings::load(settings)?;
    let mut ports = Ports::default();
    let (site, mut warnings) = if config.backend_command.is_empty() {
        let site = Site::new(config, session)?;
        let warnings = install_workspace(&site, &mut ports)?;
        (site, warnings)
    } else {
        remote::install(config, session, &mut ports)?
    };
    warnings.extend(settings::overridden_profile(&site.config));
    ports.set::<dyn Tokenizer>(Arc::new(tokenizer::Tiktoken::for_model(&site.config.tokenizer_model)));
    ports.set::<dyn OutputStore>(Arc::new(outputs::StoredOutputs::new(site.state.clone())));
    ports.set::<dyn AuditLog>(Arc::new(audit_log::JsonLines::open(site.config.audit_log.as_deref())?));
    worker::install(&site, &mut ports);
    #[cfg(feature = "web")]
    http::install(&site, &mut ports)?;
    Ok((Runtime { config: site.config, ports: Arc::new(ports) }, warnings))
}

/// Installs the backends that must be where the files are, and returns their warnings.
fn install_workspace(site: &Site, ports: &mut Ports) -> Result<Vec<String>> {
    let mut warnings: Vec<String> =
        site.jail.root_path().err().map(|error| error.message().to_owned()).into_iter().collect();
    warnings.extend(files::install(site, ports));
    let confined = process::install(site, ports)?;
    git::install(site, confined, ports)?;
    warnings.extend(skills::install(site, ports));
    warnings.extend(authoring::install(site, ports));
    Ok(warnings)
}
