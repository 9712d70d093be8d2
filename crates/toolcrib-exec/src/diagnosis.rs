//! What `toolcrib doctor` reports. Each finding comes from trying the thing.

use std::sync::Arc;

use toolcrib_core::config::{SandboxNetwork, SandboxRuntime, ShellMode};
use toolcrib_core::process::{Language, Run, words};
use toolcrib_core::{Call, Config, Result, Session};

use crate::guards::Guards;
use crate::keeper::Kind;
use crate::runner::{Program, Runner};
use crate::sandbox::{Backend, MakeProxy, Sandbox, runtime_name};
use toolcrib_sys::sandbox::landlock_version;
use toolcrib_workspace::Site;

const WITHOUT_NAMESPACES: &str = "it allows no host, publishes no port, shares no loopback between commands, and \
                                  cannot add to your package caches";

/// How one thing stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Health {
    Works,
    /// It is missing or falls short, and the settings do not depend on it.
    Lacking,
    /// The settings ask for it, and it cannot work.
    Broken,
}

/// One thing that was checked.
#[derive(Clone, Debug)]
pub struct Finding {
    pub health: Health,
    pub subject: String,
    pub summary: String,
    /// What it enforces, where it falls short, and the fix.
    pub details: Vec<String>,
}

impl Finding {
    pub fn new(health: Health, subject: impl Into<String>, summary: impl Into<String>) -> Self {
        Self { health, subject: subject.into(), summary: summary.into(), details: Vec::new() }
    }

    #[must_use]
    pub fn detail(mut self, label: &str, text: impl std::fmt::Display) -> Self {
        self.details.push(format!("{label}: {text}"));
        self
    }
}

/// Checks the workspace, the supervisor, git, the allowed commands, each sandbox and each interpreter.
pub async fn diagnose(config: Config, make_proxy: MakeProxy) -> Result<Vec<Finding>> {
    let doctor = Doctor::new(config, make_proxy)?;
    let mut findings = vec![doctor.workspace(), doctor.state(), doctor.supervisor().await, doctor.git().await];
    findings.extend(doctor.allowed_commands());
    findings.extend(doctor.sandboxes().await);
    for language in [Language::Python, Language::Ruby, Language::Rust] {
        findings.push(doctor.snippet(language).await);
    }
    doctor.site.session.close().await;
    Ok(findings)
}

/// What someone who is about to rely on confined commands should know of this machine's sandbox.
pub async fn sandbox_advice(config: Config, make_proxy: MakeProxy) -> Result<Option<String>> {
    let Doctor { site, sandbox, .. } = Doctor::new(config, make_proxy)?;
    Ok(match sandbox.choose(&site.config.docker_image).await {
        Ok(Backend::Landlock) if lack_of_namespaces(&sandbox, &Backend::Landlock).await.is_some() => Some(format!(
            "The sandbox here is Landlock, which cannot hide denied files or protect git's hooks. For one that can, {}.",
            fix(SandboxRuntime::Bubblewrap)
        )),
        Ok(_) => None,
        Err(_) => {
            Some(format!("No sandbox works here, so commands will be refused. {}.", how_to_get_one(&site.config)))
        }
    })
}

/// Why this backend's commands cannot join a keeper's namespaces, if they cannot.
async fn lack_of_namespaces(sandbox: &Sandbox, backend: &Backend) -> Option<String> {
    let keeper = sandbox.keeper(backend, Kind::Commands).await;
    keeper.map_or_else(|error| Some(error.message().to_owned()), |keeper| keeper.failure.clone())
}

/// For when no sandbox works.
pub fn how_to_get_one(config: &toolcrib_core::Config) -> String {
    let step = match config.sandbox_runtime {
        SandboxRuntime::Disabled => "set `sandbox_runtime` to auto",
        SandboxRuntime::Auto => fix(Sandbox::candidates()[0]),
        named => fix(named),
    };
    format!("To get one, {step}; `toolcrib doctor` says more")
}

struct Doctor {
    site: Site,
    guards: Arc<Guards>,
    runner: Runner,
    sandbox: Sandbox,
}

impl Doctor {
    fn new(config: Config, make_proxy: MakeProxy) -> Result<Self> {
        let site = Site::new(config, &Session::default())?;
        let (guards, runner) = (Arc::new(Guards::new(&site)?), Runner::new(&site));
        Ok(Self { sandbox: Sandbox::new(&site, guards.clone(), runner.clone(), make_proxy)?, site, guards, runner })
    }

    fn workspace(&self) -> Finding {
        match self.site.jail.root_path() {
            Ok(root) => Finding::new(Health::Works, "workspace", root.to_string_lossy()),
            Err(_) => Finding::new(Health::Broken, "workspace", "there is none").detail("fix", "pass --root DIR"),
        }
    }

    fn state(&self) -> Finding {
        let path = self.site.state.path("").unwrap_or_default();
        // It is made on first need, so the question is whether it could be.
        let nearest = path.ancestors().find(|above| above.exists());
        match nearest
            .is_some_and(|found| found.is_dir() && rustix::fs::access(found, rustix::fs::Access::WRITE_OK).is_ok())
        {
            true => Finding::new(Health::Works, "state", path.to_string_lossy()),
            false => Finding::new(Health::Broken, "state", format!("cannot write {}", path.display()))
                .detail("fix", "set `state_dir` to a writable directory; undo and read_output need it"),
        }
    }

    async fn supervisor(&self) -> Finding {
        let failed = |health, summary: &str| {
            Finding::new(health, "supervisor", summary).detail("fix", "set `worker_program` to the toolcrib binary")
        };
        match self.runner.run(Program::new("/bin/sh").args(["-c", "exit 0"])).await {
            Err(error) => failed(Health::Broken, error.message()),
            _ if self.runner.supervisor().is_none() => failed(Health::Lacking, "there is none, so no sandbox can run"),
            _ => Finding::new(Health::Works, "supervisor", "it starts and ends commands"),
        }
    }

    async fn git(&self) -> Finding {
        let asked =
            self.guards.find("git").map(|git| Program::new(git).args(["--version"]).env(self.guards.environment()));
        match futures::future::OptionFuture::from(asked.map(|git| self.runner.run(git))).await {
            Some(Ok(answer)) if answer.exit.code == 0 => {
                Finding::new(Health::Works, "git", answer.stdout.text().trim())
            }
            _ => Finding::new(Health::Lacking, "git", "not found, so the git tools cannot work")
                .detail("fix", "install git"),
        }
    }

    fn allowed_commands(&self) -> Vec<Finding> {
        let root = self.site.jail.root_path().unwrap_or("/".as_ref());
        let check = |entry: &String| {
            let program = words::split(entry).unwrap_or_default().into_iter().next().unwrap_or_default();
            match self.guards.locate(&self.guards.describe(&Run::default().program(program), root), root) {
                Ok(path) => Finding::new(Health::Works, "command", format!("`{entry}` runs {}", path.display())),
                Err(error) => Finding::new(Health::Broken, "command", error.message())
                    .detail("fix", "install it, or set PATH in `[env]`"),
            }
        };
        self.site.config.allowed_commands.iter().map(check).collect()
    }

    async fn sandboxes(&self) -> Vec<Finding> {
        let config = &self.site.config;
        let (mut findings, mut in_use) = (Vec::new(), None);
        for &runtime in Sandbox::candidates() {
            let name = runtime_name(runtime);
            findings.push(match self.sandbox.try_out(runtime, &config.docker_image).await {
                Ok(backend) => {
                    let lack = lack_of_namespaces(&self.sandbox, &backend).await;
                    if config.sandbox_runtime == runtime || config.sandbox_runtime == SandboxRuntime::Auto {
                        in_use.get_or_insert((name.clone(), lack.is_none()));
                    }
                    let (enforced, shortfalls) = promises(&backend, lack.is_none());
                    let mut finding =
                        Finding::new(Health::Works, name, "it passed a trial run").detail("enforces", enforced);
                    if let Some(reason) = lack {
                        finding = finding.detail("falls short", format_args!("{reason}, so {WITHOUT_NAMESPACES}"));
                    }
                    shortfalls.into_iter().fold(finding, |finding, shortfall| finding.detail("falls short", shortfall))
                }
                Err(reason) => Finding::new(Health::Lacking, name, reason).detail("fix", fix(runtime)),
            });
        }
        let setting = format!("`sandbox_runtime` is {}", runtime_name(config.sandbox_runtime));
        let is_named = !matches!(config.sandbox_runtime, SandboxRuntime::Auto | SandboxRuntime::Disabled);
        let needed =
            is_named || config.confine_commands || config.shell == ShellMode::Confined || config.authored_tools;
        let mut verdict = match &in_use {
            Some((name, _)) => Finding::new(Health::Works, "sandbox", format!("{name} is in use ({setting})")),
            None => {
                let health = if needed { Health::Broken } else { Health::Lacking };
                Finding::new(health, "sandbox", format!("none is in use ({setting}), so sandboxed calls are refused"))
            }
        };
        let grants = &config.grants;
        for (kind, grant) in
            [("snippets", &grants.snippets), ("authored", &grants.authored), ("commands", &grants.commands)]
        {
            if grant.network || config.sandbox_network != SandboxNetwork::None {
                verdict = verdict.detail(kind, "the host's network is granted");
            }
            if !(grant.hosts.is_empty() && grant.publish.is_empty()) && matches!(in_use, Some((_, false))) {
                verdict.health = Health::Broken;
                verdict = verdict.detail(kind, "`hosts` and `publish` cannot be enforced here, so nothing is allowed");
            }
            for path in grant.read_paths.iter().chain(&grant.write_paths).filter(|path| !path.exists()) {
                verdict = verdict.detail(kind, format_args!("{} is granted but does not exist", path.display()));
            }
        }
        findings.push(verdict);
        findings
    }

    async fn snippet(&self, language: Language) -> Finding {
        let (tool, code) = match language {
            Language::Python => {
                ("run_python", "import sys; print('Python', sys.version.split()[0], 'at', sys.executable)")
            }
            Language::Ruby => ("run_ruby", r#"puts "Ruby #{RUBY_VERSION} at #{RbConfig.ruby}""#),
            Language::Rust => ("run_rust", r#"fn main() { println!("a program compiled and ran") }"#),
        };
        let ran = async {
            self.runner.run(self.sandbox.snippet(language, code.to_owned(), Vec::new(), &Call::default()).await?).await
        };
        match ran.await {
            Ok(ran) if ran.exit.code == 0 => Finding::new(Health::Works, tool, ran.stdout.text().trim()),
            Ok(ran) => {
                let reason = ran.exit.notes.first().cloned().or(super::sandbox::complaint(&ran)).unwrap_or_default();
                Finding::new(Health::Lacking, tool, format!("it fails in the sandbox: {reason}"))
                    .detail("fix", "raise the cap, or add what it cannot read to `grants.snippets.read_paths`")
            }
            Err(error) => Finding::new(Health::Lacking, tool, error.message().split(". ").next().unwrap_or_default()),
        }
    }
}

/// What a working backend enforces on this machine, and where it falls short.
fn promises(backend: &Backend, has_namespaces: bool) -> (&'static str, Vec<&'static str>) {
    const WATCHED: &str = "memory and processes are checked every 20 ms, so they can overshoot for that long";
    let is_root = rustix::process::geteuid().is_root();
    let (enforced, shortfalls): (_, &[(bool, &str)]) = match backend {
        Backend::Bubblewrap(_) => (
            "files, network, other processes, memory, processes, processors, git's hooks and config, denied files",
            &[(true, WATCHED), (is_root, "run as root, sandboxed code owns the shared device files such as /dev/null")],
        ),
        Backend::Landlock => (
            "files, network, other processes' memory and variables, memory, processes, processors",
            &[
                (true, WATCHED),
                (!has_namespaces, "confined commands can read denied files and change git's hooks and config"),
                (
                    true,
                    "confined commands can read and change a configuration file or state that lies in the workspace",
                ),
                (true, "there is no /tmp or /dev/shm, so process pools fail, and snippets have no loopback"),
                (true, "the names and sizes of files outside, and other processes' command lines, can be seen"),
                (landlock_version() < 6, "before Linux 6.12, sandboxed code can signal this user's other processes"),
                (landlock_version() < 2, "before Linux 5.19, a file cannot be renamed into another directory"),
            ],
        ),
        Backend::Container(client) => (
            "files, network, other processes, memory, processes, git's hooks and config, denied files",
            &[
                (true, "code sees the image's programs, not this machine's"),
                (!client.has_cgroups, "without cgroups, memory is capped for each process and processors not at all"),
            ],
        ),
        Backend::Seatbelt => (
            "files, network, memory, processes, git's hooks and config, denied files",
            &[
                (true, "memory and processes are checked every 250 ms; threads and processors are not capped"),
                (true, "there is no loopback, and a process that detaches itself can outlive its call"),
            ],
        ),
    };
    (enforced, shortfalls.iter().filter(|(applies, _)| *applies).map(|(_, text)| *text).collect())
}

fn fix(runtime: SandboxRuntime) -> &'static str {
    match runtime {
        SandboxRuntime::Bubblewrap => "install the bubblewrap package, and allow it unprivileged user namespaces",
        SandboxRuntime::Landlock => "use Linux 5.13 or later with `landlock` in the kernel's lsm= list",
        SandboxRuntime::Docker => "install Docker or Podman, and pull `docker_image`, `python_image` and `rust_image`",
        _ => "run toolcrib outside any other sandbox, and check `sandbox_seatbelt_profile`",
    }
}
