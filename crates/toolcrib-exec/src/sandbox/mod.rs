//! Chooses a sandbox by trying it, and turns a job into the program that runs it there.

mod bubblewrap;
mod caches;
mod confined;
mod container;
mod interpreters;
mod left_files;
mod masks;
mod reach;
mod registries;
mod seatbelt;
mod shared;
mod sight;
mod snippets;
mod survey;
mod toolchains;
mod view;

use std::collections::HashMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use toolcrib_core::config::{Grant, SandboxNetwork, SandboxRuntime};
use toolcrib_core::process::{Finished, Language};
use toolcrib_core::text::shorten;
use toolcrib_core::{Config, ErrorCode, Result};

use crate::scratch;
pub use crate::scratch::Scratch;
pub use container::Client;
pub use left_files::Wanted;
pub use registries::registry_hosts;
pub use shared::{MakeProxy, Proxy};
pub use sight::Sight;
pub use snippets::LASTING_HOME;
use view::View;
#[cfg(fuzzing)]
pub use {registries::carried_of_npmrc, sight::explain_failure};

use crate::guards::{Guards, unattended};
use crate::keeper::{Keeper, Keepers};
use crate::limits::Limits;
use crate::plan::{Bind, Caps, Environment, Lockdown};
use crate::runner::{Program, Runner};
use toolcrib_workspace::Site;
use toolcrib_workspace::jail::Jail;
use toolcrib_workspace::state::StateDir;

/// It must be able to write its scratch directory, and unable to read the file `$0` beside it.
const TRIAL: &str = r#"true > written && ! { true < "$0"; } 2> /dev/null && echo isolated"#;

/// A sandbox that has passed its trial.
#[derive(Clone)]
pub enum Backend {
    Bubblewrap(PathBuf),
    Landlock,
    Container(Client),
    Seatbelt,
}

impl Backend {
    fn is_container(&self) -> bool {
        matches!(self, Self::Container(_))
    }
}

/// Something to run in a sandbox. Every path is the same inside as outside.
pub struct Job {
    /// In a container it may be a bare name.
    program: PathBuf,
    args: Vec<OsString>,
    env: Environment,
    cwd: PathBuf,
    view: View,
    network: bool,
    /// With caps goes `sandbox_user`. A job without them works on the user's files as the user.
    caps: Option<Caps>,
    data_limit: Option<u64>,
    terminal: bool,
    keeps_children: bool,
    image: String,
    /// What it is held to, besides the caps.
    limits: Limits,
    scratch: Scratch,
    /// Its `/tmp`, which may be the session's.
    tmp: PathBuf,
    keeper: Option<Arc<Keeper>>,
    /// The mounts that its supervisor makes, in the keeper's namespaces.
    binds: Vec<Bind>,
}

impl Job {
    fn can_mask(&self, backend: &Backend) -> bool {
        !matches!(backend, Backend::Landlock) || self.namespaces().is_some()
    }

    /// The keeper, if it has namespaces for the job to join.
    fn namespaces(&self) -> Option<&Arc<Keeper>> {
        self.keeper.as_ref().filter(|keeper| keeper.failure.is_none())
    }
}

pub struct Sandbox {
    config: Arc<Config>,
    jail: Arc<Jail>,
    state: StateDir,
    guards: Arc<Guards>,
    runner: Runner,
    /// By container image, since a container's trial holds for one image only. A failure is not remembered.
    chosen: tokio::sync::Mutex<HashMap<String, Backend>>,
    interpreters: tokio::sync::Mutex<HashMap<Language, interpreters::Interpreter>>,
    git_settings: tokio::sync::OnceCell<masks::GitSettings>,
    system: OnceLock<Vec<PathBuf>>,
    keepers: Arc<Keepers>,
    proxies: shared::Proxies,
    survey: Arc<survey::Survey>,
    tracked: masks::Tracked,
    links: toolchains::Links,
    registries: OnceLock<registries::Carried>,
}

impl Sandbox {
    pub fn new(site: &Site, guards: Arc<Guards>, runner: Runner, make_proxy: MakeProxy) -> Result<Self> {
        let keepers = Keepers::of(&site.session);
        Ok(Self {
            proxies: shared::Proxies::new(site, &keepers, make_proxy)?,
            keepers,
            survey: Arc::default(),
            tracked: Default::default(),
            links: Default::default(),
            registries: OnceLock::new(),
            config: site.config.clone(),
            jail: site.jail.clone(),
            state: site.state.clone(),
            guards,
            runner,
            chosen: Default::default(),
            interpreters: Default::default(),
            git_settings: Default::default(),
            system: OnceLock::new(),
        })
    }

    /// What `auto` tries, in order.
    pub fn candidates() -> &'static [SandboxRuntime] {
        match cfg!(target_os = "macos") {
            true => &[SandboxRuntime::SandboxExec, SandboxRuntime::Docker],
            false => &[SandboxRuntime::Bubblewrap, SandboxRuntime::Landlock, SandboxRuntime::Docker],
        }
    }

    pub async fn choose(&self, image: &str) -> Result<Backend> {
        let mut chosen = self.chosen.lock().await;
        if let Some(backend) = chosen.get(image) {
            return Ok(backend.clone());
        }
        let candidates = match &self.config.sandbox_runtime {
            SandboxRuntime::Auto => Self::candidates(),
            named => std::slice::from_ref(named),
        };
        let mut failures = Vec::new();
        for runtime in candidates {
            let sandbox = runtime_name(*runtime);
            match self.try_out(*runtime, image).await {
                Ok(backend) => {
                    tracing::info!(sandbox, "chose a sandbox");
                    return Ok(chosen.entry(image.to_owned()).or_insert(backend).clone());
                }
                Err(reason) => {
                    let reason = self.config.keys().hide(reason);
                    tracing::warn!(sandbox, reason, "this sandbox does not work");
                    failures.push(format!("{sandbox}: {reason}"));
                }
            }
        }
        Err(ErrorCode::SandboxUnavailable.with(format!(
            "nothing ran, because no sandbox works here. {}. {}",
            failures.join("; "),
            crate::diagnosis::how_to_get_one(&self.config)
        )))
    }

    /// The backend, if a real run in it is isolated; otherwise why not.
    pub async fn try_out(&self, runtime: SandboxRuntime, image: &str) -> Result<Backend, String> {
        let mut backend = match runtime {
            SandboxRuntime::Bubblewrap => {
                Backend::Bubblewrap(self.guards.find("bwrap").ok_or("bwrap is not installed")?)
            }
            SandboxRuntime::Landlock => Backend::Landlock,
            SandboxRuntime::Docker => Backend::Container(self.container_client(image).await?),
            SandboxRuntime::SandboxExec if cfg!(target_os = "macos") => Backend::Seatbelt,
            SandboxRuntime::SandboxExec => return Err("it exists only on macOS".to_owned()),
            _ => return Err("`sandbox_runtime` switches sandboxed code off".to_owned()),
        };
        if self.runner.supervisor().is_none() {
            return Err(
                "it needs a supervisor: call toolcrib::init() first in main, or set `worker_program`".to_owned()
            );
        }
        let trial = self.trial(&backend, image).await.map_err(|error| error.message().to_owned())?;
        if trial.stdout.text().trim() != "isolated" {
            return Err(complaint(&trial).unwrap_or_else(|| "a trial run could read a file outside it".to_owned()));
        }
        if let Backend::Container(client) = &mut backend {
            client.learn_from(&trial.stderr.text());
        }
        Ok(backend)
    }

    async fn trial(&self, backend: &Backend, image: &str) -> Result<Finished> {
        let mut job = self.job(backend, &Grant::default(), image, None)?;
        let decoy = job.scratch.write_private("decoy", b"")?;
        (job.program, job.args) = ("/bin/sh".into(), vec!["-c".into(), TRIAL.into(), decoy.into()]);
        // The caps are set, so that it shows whether they can be, but not so low that the trial hits them.
        job.caps = Some(Caps { memory: 256 << 20, tasks: 128, cpus: self.config.sandbox_cpus });
        self.runner.run(self.wrap(backend, job)?.timeout(60.0)).await
    }

    /// A job that sees the system, a fresh scratch directory and what `grant` adds. With `shared`, the session's
    /// directory, it has the session's `/tmp`.
    fn job(&self, backend: &Backend, grant: &Grant, image: &str, shared: Option<&Path>) -> Result<Job> {
        let scratch = shared.map_or_else(|| Scratch::new(&self.jail, &self.state), Scratch::within)?;
        let tmp = shared.map_or_else(|| scratch.tmp(), |shared| shared.join("tmp"));
        let config = &self.config;
        let mut view = View::new(config, self.system.get_or_init(view::system).clone());
        view.grant(&grant.read_paths, &grant.write_paths);
        view.write.extend([scratch.work(), scratch.home()]);
        let has_own_tmp = matches!(backend, Backend::Bubblewrap(_) | Backend::Container(_));
        if !has_own_tmp {
            view.write.push(tmp.clone());
        }
        let mut env = unattended();
        env.extend(self.guards.inherited(["TZ"]));
        env.insert("HOME".into(), scratch.home().into());
        env.insert("TMPDIR".into(), if has_own_tmp { "/tmp".into() } else { tmp.clone().into() });
        Ok(Job {
            program: PathBuf::new(),
            args: Vec::new(),
            env,
            cwd: scratch.work(),
            view,
            network: grant.network || config.sandbox_network != SandboxNetwork::None,
            caps: None,
            data_limit: None,
            terminal: false,
            keeps_children: false,
            image: image.to_owned(),
            limits: Limits::default(),
            scratch,
            tmp,
            keeper: None,
            binds: Vec::new(),
        })
    }

    fn wrap(&self, backend: &Backend, mut job: Job) -> Result<Program> {
        let mut mounts = job.view.mounts(!backend.is_container());
        let sight = || Sight::Command { mounts: mounts.clone(), cwd: job.cwd.clone() };
        job.limits.sight = job.limits.sight.take().or_else(|| Some(Arc::new(sight())));
        let entry = shared::entry(&mut job, &mut mounts)?;
        let mut program = match backend {
            Backend::Bubblewrap(bwrap) => {
                let mut program = Program::new(bwrap).args(bubblewrap::arguments(&job, &mounts, &self.config)?);
                program.plan.lockdown = Lockdown::Bubblewrap;
                program
            }
            Backend::Landlock => {
                let mut program = Program::new(&job.program).args(&job.args).cwd(&job.cwd);
                let (read, write) = (job.view.readable_pieces(), job.view.write.clone());
                program.plan.lockdown = Lockdown::Landlock { read, write, network: job.network || entry.is_some() };
                program
            }
            Backend::Container(client) => client.program(&job, &mounts, &self.config)?,
            Backend::Seatbelt => {
                Program::new(seatbelt::PROGRAM).args(seatbelt::arguments(&job, &self.config)).cwd(&job.cwd)
            }
        };
        let in_container = backend.is_container();
        program.limits = Limits {
            caps: job.caps,
            in_container,
            process_memory: job.data_limit,
            offline: !job.network,
            ..job.limits
        };
        (program.plan.entry, program.plan.shared) = (entry, job.keeper.map(|keeper| keeper.scratch.clone()));
        program.plan.terminal = job.terminal;
        if !in_container {
            (program.plan.caps, program.plan.data_limit) = (job.caps, job.data_limit);
            program.plan.keeps_children = job.keeps_children;
            program = program.env(job.env);
        }
        program.scratch = Some(job.scratch);
        Ok(program)
    }
}

/// The value of `sandbox_runtime` that stands for `runtime`.
pub fn runtime_name(runtime: SandboxRuntime) -> String {
    serde_json::json!(runtime).as_str().unwrap_or_default().to_owned()
}

/// Why a program of ours failed, in its own last words.
pub fn complaint(finished: &Finished) -> Option<String> {
    let stderr = finished.stderr.text();
    let last = stderr.lines().rev().find(|line| !line.trim().is_empty() && !line.contains("--help"));
    let late = finished.timed_out.map(|seconds| format!("it gave no answer in {seconds} s"));
    late.or(last.map(|line| shorten(line.trim().trim_end_matches('.'), 300).into_owned()))
}

/// The user and the group of `sandbox_user`.
fn sandbox_user(config: &Config) -> Result<(u32, u32)> {
    let (user, group) = config.sandbox_user.split_once(':').unwrap_or((&config.sandbox_user, &config.sandbox_user));
    let ids = user.parse().ok().zip(group.parse().ok());
    ids.ok_or_else(|| ErrorCode::BadArguments.with("setting `sandbox_user` must be numbers, such as \"1000:1000\""))
}
