//! A command on its way into a sandbox, while its policy is still being added to.

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Arc;

use toolcrib_core::config::{Grant, SandboxNetwork};
use toolcrib_core::{Config, Result};

use super::Sandbox;
use super::backends::{Backend, Features, Translation};
use crate::command::{Bind, Command, Confinement, Entry};
use crate::environment::unattended;
use crate::keeper::Keeper;
use crate::policy::{Access, Files, Kind, Mount, Network, Policy, system_paths};
use crate::refusals::Refusals;
use crate::scratch::Scratch;

pub struct Draft {
    /// As it is to run inside the sandbox.
    pub command: Command,
    pub policy: Policy,
    pub backend: Arc<dyn Backend>,
    pub scratch: Scratch,
    /// The directory that is its `/tmp`, which may be the session's.
    pub tmp: PathBuf,
    pub keeper: Option<Arc<Keeper>>,
    /// The mounts that put the keeper's layers over the user's caches.
    pub layers: Vec<Bind>,
    pub proxy_listener: Option<Box<dyn Send + Sync>>,
    pub refusals: Refusals,
    pub leftover_mark: Option<PathBuf>,
}

impl Sandbox {
    /// A sandbox that shows the system, a fresh scratch directory and what `grant` adds. The command starts in that
    /// directory, and its variables are replaced by the few that every sandbox has.
    ///
    /// Confined commands share the `/tmp` of their `keeper`. Other code has one of its own.
    pub(super) fn draft(
        &self,
        mut command: Command,
        backend: Arc<dyn Backend>,
        kind: Kind,
        grant: &Grant,
        keeper: Option<Arc<Keeper>>,
    ) -> Result<Draft> {
        let features = backend.features();
        let shared = keeper.as_ref().filter(|_| kind == Kind::Commands).map(|keeper| keeper.scratch.as_path());
        let scratch = shared.map_or_else(|| Scratch::new(&self.jail, &self.state), Scratch::within)?;
        let tmp = shared.map_or_else(|| scratch.tmp(), |shared| shared.join("tmp"));

        let system = if features.is_container { Vec::new() } else { self.system_paths().to_vec() };
        let mut files = Files::new(&self.config, system);
        files.grant(&grant.read_paths, &grant.write_paths);
        files.write.extend([scratch.work(), scratch.home()]);
        if !features.has_own_tmp {
            files.write.push(tmp.clone());
        }
        let has_network = grant.network || self.config.sandbox_network != SandboxNetwork::None;
        let network = if has_network { Network::Host } else { Network::Off };
        let policy = Policy { kind, files, network, caps: None, process_memory: command.data_limit };

        command.env = unattended();
        command = command.env(self.environment.inherited(["TZ"])).cwd(scratch.work());
        command.set_variable("HOME", scratch.home());
        command.set_variable("TMPDIR", if features.has_own_tmp { "/tmp".into() } else { tmp.clone() });

        Ok(Draft {
            command,
            policy,
            backend,
            scratch,
            tmp,
            keeper,
            layers: Vec::new(),
            proxy_listener: None,
            refusals: Refusals::default(),
            leftover_mark: None,
        })
    }

    pub(super) fn system_paths(&self) -> &[PathBuf] {
        self.system_paths.get_or_init(system_paths)
    }

    /// Gives the command a home in the state directory in place of its throw-away one.
    pub(super) fn keep_home(&self, draft: &mut Draft, name: &str) -> Result<()> {
        let made = self.state.make(name)?;
        let home = made.canonicalize().unwrap_or(made);
        draft.command.set_variable("HOME", &home);
        draft.policy.files.write.push(home);
        Ok(())
    }
}

impl Draft {
    pub fn features(&self) -> Features {
        self.backend.features()
    }

    /// The keeper, if it has namespaces for the command to join.
    pub fn namespaces(&self) -> Option<&Arc<Keeper>> {
        self.keeper.as_ref().filter(|keeper| keeper.failure.is_none())
    }

    /// Whether a path beneath a writable one can be hidden or frozen.
    pub fn can_mask(&self) -> bool {
        self.features().can_mask || self.namespaces().is_some()
    }

    /// The command that enforces the policy, ready for the runner.
    pub fn finish(mut self, config: &Config) -> Result<Command> {
        let mut mounts = self.policy.files.mounts();
        if let Some(keeper) = self.namespaces().map(|keeper| keeper.pid) {
            let mut binds = std::mem::take(&mut self.layers);
            binds.extend(self.take_protective_mounts(&mut mounts)?);
            let private_network = self.policy.network != Network::Host;
            self.command.supervision.entry =
                Some(Entry { keeper, private_network, binds, cwd: self.command.cwd.clone() });
        }

        let Self {
            mut command, policy, backend, scratch, tmp, keeper, proxy_listener, refusals, leftover_mark, ..
        } = self;
        let cwd = command.cwd.clone();
        command.supervision.caps = policy.caps;
        command.supervision.scratch = Some(scratch.top().to_owned());
        command.supervision.shared = keeper.map(|keeper| keeper.scratch.clone());
        let translation = Translation { policy: &policy, mounts: &mounts, scratch: &scratch, tmp: &tmp, config };
        backend.translate(&mut command, &translation)?;

        command.confinement = Some(Confinement {
            policy,
            cwd,
            in_container: backend.features().is_container,
            allows_broker: backend.allows_broker(),
            scratch,
            proxy_listener,
            refusals,
            leftover_mark,
        });
        Ok(command)
    }

    /// Takes out of `mounts` those that protect the workspace, for the supervisor to make in the keeper's namespaces.
    /// Landlock cannot make them, and bubblewrap can neither cover a link nor take thousands.
    fn take_protective_mounts(&self, mounts: &mut Vec<Mount>) -> Result<Vec<Bind>> {
        let files = &self.policy.files;
        let protected: HashSet<&PathBuf> =
            files.masked.iter().chain(&files.frozen).chain(&files.pinned).chain(&files.own).collect();

        let mut binds = Vec::new();
        let mut all = std::mem::take(mounts).into_iter().peekable();
        while let Some(Mount { path, access }) = all.next() {
            // What is hidden or read-only could not give way to a mount inside it.
            let must_give_way = access != Access::Write && all.peek().is_some_and(|next| next.path.starts_with(&path));
            if !protected.contains(&path) || must_give_way || files.write.contains(&path) {
                mounts.push(Mount { path, access });
                continue;
            }
            let source = if access == Access::Hidden { self.scratch.mask_for(&path)? } else { path.clone() };
            binds.push(Bind { source: source.into(), target: path.into(), read_only: access != Access::Write });
        }
        Ok(binds)
    }
}
