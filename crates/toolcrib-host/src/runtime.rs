//! Builds all of a toolbox's backends from its settings.

use std::sync::Arc;

use toolcrib_core::audit::AuditLog;
use toolcrib_core::config::Settings;
use toolcrib_core::dispatch::Runtime;
use toolcrib_core::outputs::OutputStore;
use toolcrib_core::{Ports, Result, Session, Tokenizer};
use toolcrib_workspace::Site;

use crate::audit_log::JsonLines;
use crate::outputs::StoredOutputs;
use crate::tokenizer::Tiktoken;
use crate::{forks, local, remote, settings};

/// Loads `settings` and builds the backends that they ask for. It also returns warnings for the operator.
///
/// What must outlast a reload, such as background processes and the undo history, is kept in `session`.
pub fn local_runtime(settings: &Settings, session: &Session) -> Result<(Runtime, Vec<String>)> {
    let config = settings::load(settings)?;
    let mut ports = Ports::default();

    let (site, mut warnings) = if forks::process::is_elsewhere(&config)? {
        (forks::process::connect(config, settings, session, &mut ports)?, Vec::new())
    } else if config.backend_command.is_empty() {
        let site = Site::new(config, session)?;
        let warnings = local::install(&site, &mut ports)?;
        (site, warnings)
    } else {
        remote::client::install(config, session, &mut ports)?
    };
    warnings.extend(settings::overridden_profile(&site.config));

    // These stay on this machine, wherever the workspace is.
    ports.set::<dyn Tokenizer>(Arc::new(Tiktoken::for_model(&site.config.tokenizer_model)));
    ports.set::<dyn OutputStore>(Arc::new(StoredOutputs::new(site.state.clone())));
    ports.set::<dyn AuditLog>(Arc::new(JsonLines::open(site.config.audit_log.as_deref())?));
    toolcrib_exec::worker::install(&site, &mut ports);
    #[cfg(feature = "web")]
    crate::http::install(&site, &mut ports)?;

    Ok((Runtime { config: site.config, ports: Arc::new(ports) }, warnings))
}
