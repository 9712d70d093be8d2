//! Turns a draft's policy into the plan that its supervisor's guard follows.

use std::ffi::OsString;
use std::path::PathBuf;

use toolcrib_sys::sandbox::landlock_version;
use toolcrib_workspace::claims::SHARED_DIRECTORIES;

use super::Sandbox;
use super::draft::Draft;
use crate::policy::{Access, Area, GuardPlan, GuardedNetwork, Kind, Network, Role, real_paths};

/// The first version of Landlock that keeps signals inside the sandbox.
const LANDLOCK_WITH_SIGNALS: i64 = 6;

impl Sandbox {
    pub(super) fn guard_plan(&self, draft: &Draft) -> GuardPlan {
        let Draft { policy, .. } = draft;
        let grant = policy.kind.grant(&self.config);
        let is_mounted = draft.features().can_mask;
        let of_the_agent = self.config.agent_directories.iter().map(|directory| &directory.path);
        let granted = real_paths(grant.read_paths.iter().chain(&grant.write_paths).chain(of_the_agent));

        let mut areas = policy.files.areas(&granted);
        if draft.shares_machines_tmp() {
            let shared = |top: &str| Area { top: top.into(), access: Access::Write, role: Role::Shared };
            areas.extend(SHARED_DIRECTORIES.map(shared));
        }

        // A grant that names a secret itself leaves no doubt about what the operator wants.
        let classifier = self.jail.classifier();
        let mut allowed =
            granted.into_iter().filter(|path| classifier.is_secret(path, path.is_dir())).collect::<Vec<_>>();
        if policy.kind == Kind::Commands {
            allowed.extend(real_paths(&self.config.allow_secrets));
        }

        let network = match policy.network {
            _ if is_mounted => None,
            Network::Host => Some(GuardedNetwork::Host),
            _ if draft.namespaces().is_some() => Some(GuardedNetwork::Private),
            _ => Some(GuardedNetwork::Loopback),
        };
        let as_names = |paths: Vec<PathBuf>| paths.into_iter().map(OsString::from).collect();
        GuardPlan {
            areas,
            is_mounted,
            classifier: classifier.settings().clone(),
            allowed_secrets: as_names(allowed),
            emptied: as_names(policy.files.masked.clone()),
            session: draft.keeper.as_ref().map_or(draft.scratch.top(), |keeper| &keeper.scratch).to_owned(),
            network,
            checks_signals: !is_mounted && landlock_version() < LANDLOCK_WITH_SIGNALS,
        }
    }
}
