//! The remote backend: the workspace's ports, answered by `toolcrib backend` at the far end of the operator's command.
//!
//! The near end forwards each port request as one line ([`wire`]) and gets one line back. The far end answers from the
//! ordinary local backends, built from its own settings narrowed by the near end's ([`terms`]).

mod answer;
mod calls;
mod far;
mod forward;
#[cfg(fuzzing)]
pub(crate) mod fuzzing;
mod link;
mod terms;
mod transport;
mod wire;

use std::sync::Arc;

use serde_json::{Value, json};
use toolcrib_core::authoring::AuthoringBackend;
use toolcrib_core::config::Fact;
use toolcrib_core::files::FileBackend;
use toolcrib_core::git::{GitReader, GitWriter};
use toolcrib_core::process::ProcessBackend;
use toolcrib_core::skills::SkillBackend;
use toolcrib_core::{Config, Ports, Result, Session};

pub use far::serve_backend;

use forward::Remote;
use link::Client;
use toolcrib_workspace::Site;
use transport::Transport;

/// Installs the forwarding ports, which connect on first use. It returns the near end's site, and warnings.
pub(crate) fn install(mut config: Config, session: &Session, ports: &mut Ports) -> Result<(Site, Vec<String>)> {
    let warnings = unused_settings(&config).into_iter().collect();
    // Here the root is only where the transport and mounted servers start.
    config.fs_root = config.fs_root.filter(|root| root.is_dir());
    (config.extra_read_roots, config.extra_write_roots) = (Vec::new(), Vec::new());
    let site = Site::new(config, session)?;

    let mut near = Ports::default();
    toolcrib_exec::install(&site, |_, _| Ok(None), &mut near)?;
    let remote = Remote {
        client: Arc::new(Client::new(&site, Transport::new(&site)?)?),
        call: toolcrib_core::Call::default(),
        near: near.get()?,
        skills_disabled: terms::disables_skills(&site.config),
    };
    macro_rules! forwarded {
        ($($port:ident)*) => {$(
            let remote_port = remote.clone();
            ports.set_per_call::<dyn $port>(move |call| Arc::new(Remote { call: call.clone(), ..remote_port.clone() }));
        )*};
    }
    forwarded!(FileBackend ProcessBackend GitReader GitWriter SkillBackend AuthoringBackend);
    Ok((site, warnings))
}

/// A warning about settings that describe the workspace's machine, which only the far end can give.
fn unused_settings(config: &Config) -> Option<String> {
    let grants = [&config.grants.snippets, &config.grants.authored, &config.grants.commands];
    let grants_more = grants
        .iter()
        .any(|grant| !(grant.read_paths.is_empty() && grant.write_paths.is_empty() && grant.env.is_empty()));
    // An empty list places nothing, and the root defaults to the current directory.
    let here = json!(std::env::current_dir().ok());
    let is_given = |value: &Value| ![&Value::Null, &json!([]), &json!({})].contains(&value);
    let far = config.values_with(Fact::Far).into_iter();
    let given = far.filter(|(name, value)| is_given(value) && (name != "fs_root" || *value != here));
    let mut names: Vec<String> = given.map(|(name, _)| format!("`{name}`")).collect();
    names.extend(grants_more.then(|| "the paths and variables of `grants`".to_owned()));
    (!names.is_empty()).then(|| {
        format!(
            "the workspace is at the far end of `backend_command`, and only that end's settings place it. Give these to \
             `toolcrib backend` instead: {}",
            names.join(", ")
        )
    })
}
