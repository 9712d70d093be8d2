//! Chooses a back end by trying it. That a program is installed says little: the kernel, or a container around
//! toolcrib, may still forbid what it needs.

use std::sync::Arc;

use toolcrib_core::Result;
use toolcrib_core::config::{Grant, SandboxRuntime};
use toolcrib_core::process::Finished;
use toolcrib_core::report::{CommandCause, SandboxFailure};
use toolcrib_sys::platform::IS_MACOS;

use super::Sandbox;
use super::backends::{Backend, Candidate, Search, complaint, how_to_get_one, runtime_name};
use crate::command::Command;
use crate::policy::{Caps, Kind};

/// It must be able to write its scratch directory, and unable to read the file `$0` beside it.
const TRIAL: &str = r#"true > written && ! { true < "$0"; } 2> /dev/null && echo isolated"#;
const TRIAL_SECONDS: f64 = 60.0;

const NO_BROKER: &str = "system calls cannot be intercepted here (that needs Linux 5.19, and no other sandbox around \
                         toolcrib that intercepts them)";

/// What a sandbox is chosen for.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Need {
    /// Code that sees nothing of the user's.
    Isolation,
    /// Code that sees the workspace, and so must be kept from the secrets and hooks in it.
    Workspace,
}

impl Sandbox {
    /// The back end that `sandbox_runtime` names, or the first that works. A container would run `image`.
    pub async fn choose(&self, image: &str, need: Need) -> Result<Arc<dyn Backend>> {
        let key = (image.to_owned(), need);
        let mut chosen = self.chosen.lock().await;
        if let Some(backend) = chosen.get(&key) {
            return Ok(backend.clone());
        }

        let runtimes: Vec<SandboxRuntime> = match self.config.sandbox_runtime {
            SandboxRuntime::Auto => Candidate::for_this_system().map(|candidate| candidate.runtime).collect(),
            named => vec![named],
        };
        let mut failures = Vec::new();
        for runtime in runtimes {
            let sandbox = runtime_name(runtime);
            let tried = async {
                let backend = self.try_out(runtime, image).await?;
                let objection =
                    if need == Need::Workspace { self.objection_to(&*backend, runtime).await } else { None };
                objection.map_or(Ok(backend), Err)
            };
            match tried.await {
                Ok(backend) => {
                    tracing::info!(sandbox, "chose a sandbox");
                    chosen.insert(key, backend.clone());
                    return Ok(backend);
                }
                Err(reason) => {
                    let reason = self.config.keys().hide(reason);
                    tracing::warn!(sandbox, reason, "this sandbox does not work");
                    failures.push(SandboxFailure { sandbox, reason });
                }
            }
        }

        // Without a supervisor every trial fails, and no sandbox that the operator might install would help.
        self.runner.supervisor()?;
        Err(CommandCause::NoSandbox { failures, fix: how_to_get_one(self.config.sandbox_runtime) }.into())
    }

    /// Why a back end that works is still not to be used for code that sees the workspace.
    ///
    /// On Linux, `auto` takes only one that has every guard. The operator can name one that has fewer.
    pub async fn objection_to(&self, backend: &dyn Backend, runtime: SandboxRuntime) -> Option<String> {
        let features = backend.features();
        if !features.has_guard && !features.can_mask {
            return Some(format!("it cannot hide secrets or protect git's hooks, since {NO_BROKER}"));
        }
        if self.config.sandbox_runtime != SandboxRuntime::Auto || IS_MACOS {
            return None;
        }

        let to_accept = format!("Set `sandbox_runtime` to {} to use it all the same", runtime_name(runtime));
        if !features.has_guard {
            let since = if features.is_container { String::new() } else { format!(", since {NO_BROKER}") };
            return Some(format!(
                "it could protect only the secrets and hooks that exist at a command's start{since}. {to_accept}"
            ));
        }
        let failure = match self.keeper(backend, Kind::Commands).await {
            Ok(keeper) => keeper.failure.clone().filter(|_| features.can_mask)?,
            Err(error) => error.message().to_owned(),
        };
        Some(format!("its commands could reach no allowed host: {failure}"))
    }

    /// The back end, if a real run in it is isolated. Otherwise why not.
    pub async fn try_out(&self, runtime: SandboxRuntime, image: &str) -> Result<Arc<dyn Backend>, String> {
        let candidate = Candidate::named(runtime).ok_or("`sandbox_runtime` switches sandboxed code off")?;
        let search = Search { config: &self.config, environment: &self.environment, runner: &self.runner, image };
        let backend = (candidate.find)(search).await?;

        let trial = self.trial(backend.clone()).await.map_err(|error| error.message().to_owned())?;
        if trial.stdout.text().trim() != "isolated" {
            return Err(complaint(&trial).unwrap_or_else(|| "a trial run could read a file outside it".to_owned()));
        }
        Ok(backend.corrected_by(&trial).unwrap_or(backend))
    }

    async fn trial(&self, backend: Arc<dyn Backend>) -> Result<Finished> {
        let command = Command::new("/bin/sh").args(["-c", TRIAL]).timeout(TRIAL_SECONDS);
        let mut draft = self.draft(command, backend, Kind::Snippets, &Grant::default(), None)?;
        let decoy = draft.scratch.write_private("decoy", b"")?;
        draft.command.args.push(decoy.into());
        // The caps are set, so that it shows whether they can be, but not so low that the trial hits them.
        draft.policy.caps = Some(Caps { memory: 256 << 20, tasks: 128, cpus: self.config.sandbox_cpus });
        self.runner.run(self.finish(draft).await?).await
    }
}
