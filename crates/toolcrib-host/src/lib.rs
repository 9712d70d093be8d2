//! Settings, HTTP, the remote backend and the wiring of toolcrib's ports.

mod audit_log;
mod authoring;
#[cfg(feature = "web")]
pub mod http;
mod outputs;
mod remote;
mod settings;
mod skills;
mod tokenizer;

use std::sync::Arc;

use toolcrib_core::audit::AuditLog;
use toolcrib_core::config::Settings;
use toolcrib_core::dispatch::Runtime;
use toolcrib_core::outputs::OutputStore;
use toolcrib_core::{Ports, Result, Session, Tokenizer};

use toolcrib_workspace::Site;

#[cfg(feature = "web")]
pub use http::proxy::make as make_proxy;
pub use remote::serve_backend;
pub use settings::load as load_settings;

/// A build without HTTP has no address guard, and so lets no host through.
#[cfg(not(feature = "web"))]
#[allow(non_upper_case_globals, reason = "it stands in for a function")]
pub const make_proxy: toolcrib_exec::MakeProxy = |_, _| Ok(None);

/// What the targets in `fuzz/` call.
#[cfg(fuzzing)]
pub mod fuzzing {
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
    toolcrib_exec::worker::install(&site, &mut ports);
    #[cfg(feature = "web")]
    http::install(&site, &mut ports)?;
    Ok((Runtime { config: site.config, ports: Arc::new(ports) }, warnings))
}

/// Installs the backends that must be where the files are, and returns their warnings.
fn install_workspace(site: &Site, ports: &mut Ports) -> Result<Vec<String>> {
    let mut warnings: Vec<String> =
        site.jail.root_path().err().map(|error| error.message().to_owned()).into_iter().collect();
    warnings.extend(toolcrib_workspace::install(site, ports));
    toolcrib_exec::install(site, make_proxy, ports)?;
    warnings.extend(skills::install(site, ports));
    warnings.extend(authoring::install(site, ports));
    Ok(warnings)
}
