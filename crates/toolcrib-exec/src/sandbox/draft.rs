//! A command on its way into a sandbox, while its policy is still being added to.

use std::path::PathBuf;
use std::sync::Arc;

use toolcrib_core::Result;
use toolcrib_core::config::{Grant, SandboxNetwork};

use super::Sandbox;
use super::backends::{Backend, Features, Translation};
use crate::command::{Bind, Command, Confinement, Entry, Lockdown};
use crate::environment::unattended;
use crate::keeper::Keeper;
use crate::policy::{Files, Kind, Network, Policy, system_paths};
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
    /// What must last as long as the command runs.
    pub held: Vec<Box<dyn Send + Sync>>,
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
        let scratch = match shared {
            Some(session) if features.has_guard => Scratch::of_session(session),
            Some(session) => Scratch::within(session)?,
            None => Scratch::new(&self.jail, &self.state)?,
        };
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
            held: Vec::new(),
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

    /// The command that enforces the draft's policy, ready for the runner.
    pub(super) async fn finish(&self, mut draft: Draft) -> Result<Command> {
        if draft.is_guarded() {
            draft.command.supervision.guard = Some(self.guard_plan(&draft));
        }

        let mut sandbox = None;
        if let Some(keeper) = draft.namespaces().map(|keeper| keeper.pid) {
            if draft.enters_lasting_sandbox() {
                let lasting = self.lasting_for(&mut draft, keeper).await?;
                sandbox = Some(lasting.pid);
                draft.held.push(Box::new(lasting));
            }
            let binds = std::mem::take(&mut draft.layers);
            let private_network = draft.policy.network != Network::Host;
            let cwd = draft.command.cwd.clone();
            draft.command.supervision.entry = Some(Entry { keeper, private_network, binds, sandbox, cwd });
        }

        let Draft { mut command, policy, backend, scratch, tmp, keeper, held, refusals, leftover_mark, .. } = draft;
        let cwd = command.cwd.clone();
        command.supervision.caps = policy.caps;
        command.supervision.scratch = scratch.is_commands_own().then(|| scratch.top().to_owned());
        command.supervision.shared = keeper.map(|keeper| keeper.scratch.clone());
        if sandbox.is_some() {
            command.supervision.lockdown = Lockdown::Entered;
        } else {
            let mounts = &policy.files.mounts();
            let translation = Translation {
                policy: &policy,
                mounts,
                scratch: &scratch,
                tmp: &tmp,
                config: &self.config,
                stays_open: false,
            };
            backend.translate(&mut command, &translation)?;
        }

        command.confinement = Some(Confinement {
            policy,
            cwd,
            in_container: backend.features().is_container,
            allows_broker: backend.allows_broker(),
            scratch,
            held,
            refusals,
            leftover_mark,
        });
        Ok(command)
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

    /// Whether the broker guards it. Mounts alone are enough for code that sees no project.
    pub fn is_guarded(&self) -> bool {
        self.features().has_guard && (self.is_guarded_alone() || !self.policy.files.projects.is_empty())
    }

    /// Whether the guard must also do the work of mounts and namespaces.
    pub fn is_guarded_alone(&self) -> bool {
        self.features().has_guard && !self.features().can_mask
    }

    /// Code with caps does not get these, since what it put in `/dev/shm` would be memory that no cap counts.
    pub fn shares_machines_tmp(&self) -> bool {
        self.is_guarded_alone() && self.policy.kind == Kind::Commands
    }

    pub fn enters_lasting_sandbox(&self) -> bool {
        let Features { has_guard, can_mask, .. } = self.features();
        has_guard && can_mask && self.policy.kind == Kind::Commands && self.namespaces().is_some()
    }
}
