//! The ports that must be where the files are, for a workspace on this machine.

use toolcrib_core::{Ports, Result};
use toolcrib_exec::MakeProxy;
use toolcrib_workspace::Site;

use crate::{authoring, skills};

/// Makes the proxy through which sandboxed code reaches the hosts that it is granted. The proxy needs the address
/// guard, so in a build without the `web` feature there is none, and no host can be reached.
pub const SANDBOX_PROXY: MakeProxy = cfg_select! {
    feature = "web" => { crate::http::proxy::make }
    _ => { NO_PROXY }
};

/// Lets no host through.
pub(crate) const NO_PROXY: MakeProxy = |_, _| Ok(None);

/// Installs the ports for files, processes, git, skills and authored tools, and returns warnings for the operator.
pub(crate) fn install(site: &Site, ports: &mut Ports) -> Result<Vec<String>> {
    let mut warnings = Vec::new();
    if let Err(no_root) = site.jail.root_path() {
        warnings.push(no_root.message().to_owned());
    }

    warnings.extend(toolcrib_workspace::install(site, ports));
    toolcrib_exec::install(site, SANDBOX_PROXY, ports)?;
    warnings.extend(skills::install(site, ports));
    warnings.extend(authoring::install(site, ports));
    Ok(warnings)
}
