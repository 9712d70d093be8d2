//! Puts a [`Command`] in a sandbox.
//!
//! There are three kinds of sandboxed code: confined commands ([`confined`]), and snippets and the authored tools'
//! worker ([`snippets`]). Each goes through the same steps:
//!
//! 1. [`choice`] picks the first back end that passes a trial run, and remembers it.
//! 2. A [`Draft`](draft::Draft) starts a [`Policy`](crate::policy::Policy) from the system's files and the operator's grant.
//! 3. The other modules add to it: [`toolchains`] and [`interpreters`] what may be read and what is layered,
//!    [`masks`] what is hidden or frozen in the workspace, and [`network`] the way out.
//! 4. The back end, one of [`backends`], translates the policy into the command that enforces it. On Linux,
//!    [`guarding`] makes a plan for the broker of it too, and bubblewrap's sandbox is a [`lasting`] one.

mod allowed_secrets;
mod backends;
mod choice;
mod confined;
mod draft;
mod git_settings;
mod guarding;
mod interpreters;
mod lasting;
mod left_files;
mod masks;
mod network;
mod reach;
mod repositories;
mod snippets;
mod survey;
mod toolchains;
mod wrapped;

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use toolcrib_core::process::Language;
use toolcrib_core::{Config, Result};
use toolcrib_workspace::state::StateDir;
use toolcrib_workspace::{Jail, Site};

#[cfg(fuzzing)]
pub use allowed_secrets::values_in;
pub use backends::{Backend, Candidate, complaint, runtime_name};
pub use choice::Need;
pub use left_files::Wanted;
pub use network::{MakeProxy, Proxy};
pub use snippets::LASTING_HOME;
#[cfg(fuzzing)]
pub use toolchains::carried_in_each_format;
pub use toolchains::registry_hosts;
pub use wrapped::{FileCopy, Surroundings};

use crate::environment::Environment;
use crate::keeper::{Keeper, Keepers, Setup};
use crate::policy::Kind;
use crate::runner::Runner;
use crate::scratch::Scratch;

/// The sandboxes of one snapshot of the settings. All that it learns about the machine is learnt at first need.
pub struct Sandbox {
    config: Arc<Config>,
    jail: Arc<Jail>,
    state: StateDir,
    environment: Arc<Environment>,
    runner: Runner,
    keepers: Arc<Keepers>,
    lasting: Arc<lasting::LastingSandboxes>,
    proxies: network::Proxies,
    survey: Arc<survey::Survey>,
    /// By container image, since a container's trial holds for one image only. A failure is not remembered.
    chosen: tokio::sync::Mutex<HashMap<(String, Need), Arc<dyn Backend>>>,
    interpreters: tokio::sync::Mutex<HashMap<Language, interpreters::Interpreter>>,
    git_settings: tokio::sync::OnceCell<git_settings::GitSettings>,
    system_paths: OnceLock<Vec<PathBuf>>,
    toolchains: toolchains::Toolchains,
    /// The confined commands' home in the state directory.
    home: String,
}

impl Sandbox {
    pub fn new(site: &Site, environment: Arc<Environment>, runner: Runner, make_proxy: MakeProxy) -> Result<Self> {
        allowed_secrets::learn_values(&site.config);
        let keepers = Keepers::of(&site.session);
        Ok(Self {
            config: site.config.clone(),
            jail: site.jail.clone(),
            state: site.state.clone(),
            environment,
            runner,
            proxies: network::Proxies::new(site, &keepers, make_proxy)?,
            keepers,
            lasting: lasting::LastingSandboxes::of(&site.session),
            survey: Arc::new(survey::Survey::new(site)),
            chosen: Default::default(),
            interpreters: Default::default(),
            git_settings: Default::default(),
            system_paths: OnceLock::new(),
            toolchains: Default::default(),
            home: confined::HOME.to_owned(),
        })
    }

    /// The session's keeper for this kind of code, which holds what its sandboxes share.
    pub async fn keeper(&self, backend: &dyn Backend, kind: Kind) -> Result<Arc<Keeper>> {
        let wants_namespaces = backend.features().joins_namespaces;
        let start = async {
            let scratch = Scratch::new(&self.jail, &self.state)?;
            let caches = if kind == Kind::Commands && wants_namespaces { self.caches_to_layer() } else { Vec::new() };
            let layers = if caches.is_empty() { None } else { self.state.make("cache-layers").ok() };
            let setup = Setup { scratch: scratch.top().to_owned(), wants_namespaces, caches, layers };
            let keeper = Keeper::start(self.runner.supervisor()?, setup).await?;
            scratch.hand_over();
            Ok(keeper)
        };
        self.keepers.get_or_start((kind, wants_namespaces), start).await
    }
}
