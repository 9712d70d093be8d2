//! What `toolcrib doctor` reports. Each finding comes from trying the thing, with the same parts that a call uses.

use std::sync::Arc;

use toolcrib_core::config::{SandboxNetwork, SandboxRuntime, ShellMode};
use toolcrib_core::process::{Language, Run, words};
use toolcrib_core::report::{Cause, CommandCause};
use toolcrib_core::{Call, Config, Result, Session};
use toolcrib_workspace::Site;

use crate::command::Command;
use crate::environment::Environment;
use crate::guards::Guards;
use crate::policy::Kind;
use crate::runner::Runner;
use crate::sandbox::{Backend, Candidate, MakeProxy, Need, Sandbox, complaint, runtime_name};

const WITHOUT_LOOPBACK: &str = "it allows no host, publishes no port, and shares no loopback between commands";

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
    let doctor = Doctor::new(config, make_proxy)?;
    let chosen = doctor.sandbox.choose(&doctor.site.config.docker_image, Need::Workspace).await;
    doctor.site.session.close().await;
    Ok(chosen.err().map(|error| format!("Commands will be refused: {}.", error.message())))
}

struct Doctor {
    site: Site,
    environment: Arc<Environment>,
    guards: Guards,
    runner: Runner,
    sandbox: Sandbox,
}

/// The sandbox that calls would get.
struct InUse {
    name: String,
    has_loopback: bool,
}

impl Doctor {
    fn new(config: Config, make_proxy: MakeProxy) -> Result<Self> {
        let site = Site::new(config, &Session::default())?;
        let environment = Arc::new(Environment::new(&site));
        let guards = Guards::new(&site, environment.clone())?;
        let runner = Runner::new(&site);
        let sandbox = Sandbox::new(&site, environment.clone(), runner.clone(), make_proxy)?;
        Ok(Self { site, environment, guards, runner, sandbox })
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
        if nearest.is_some_and(|found| found.is_dir() && toolcrib_sys::user::can_write(found)) {
            return Finding::new(Health::Works, "state", path.to_string_lossy());
        }
        Finding::new(Health::Broken, "state", format!("cannot write {}", path.display()))
            .detail("fix", "set `state_dir` to a writable directory; undo and read_output need it")
    }

    async fn supervisor(&self) -> Finding {
        match self.runner.run(Command::new("/bin/sh").args(["-c", "exit 0"])).await {
            Ok(_) => Finding::new(Health::Works, "supervisor", "it starts and ends commands"),
            Err(error) => Finding::new(Health::Broken, "supervisor", error.message())
                .detail("fix", "set `worker_program` to the toolcrib binary"),
        }
    }

    async fn git(&self) -> Finding {
        if let Some(git) = self.environment.trusted_program("git")
            && let Ok(answer) =
                self.runner.run(Command::new(git).args(["--version"]).env(self.environment.variables())).await
            && answer.exit.code == 0
        {
            return Finding::new(Health::Works, "git", answer.stdout.text().trim());
        }
        Finding::new(Health::Lacking, "git", "not found, so the git tools cannot work").detail("fix", "install git")
    }

    fn allowed_commands(&self) -> Vec<Finding> {
        let root = self.site.jail.root_path().unwrap_or("/".as_ref());
        let check = |entry: &String| {
            let program = words::split(entry).unwrap_or_default().into_iter().next().unwrap_or_default();
            match self.environment.locate(&self.guards.describe(&Run::default().program(program), root)) {
                Ok(path) => Finding::new(Health::Works, "command", format!("`{entry}` runs {}", path.display())),
                Err(error) => Finding::new(Health::Broken, "command", error.message())
                    .detail("fix", "install it, or set PATH in `[env]`"),
            }
        };
        self.site.config.allowed_commands.iter().map(check).collect()
    }

    /// A finding for each sandbox that this system could have, and then the verdict.
    async fn sandboxes(&self) -> Vec<Finding> {
        let config = &self.site.config;
        let mut findings = Vec::new();
        let mut in_use = None;
        for candidate in Candidate::for_this_system() {
            let name = runtime_name(candidate.runtime);
            let backend = match self.sandbox.try_out(candidate.runtime, &config.docker_image).await {
                Ok(backend) => backend,
                Err(reason) => {
                    findings.push(Finding::new(Health::Lacking, name, reason).detail("fix", candidate.fix));
                    continue;
                }
            };

            let lack = self.lack_of_namespaces(&*backend).await;
            let promises = backend.promises(lack.is_none());
            let features = backend.features();
            let lack = lack.filter(|_| features.can_mask || !features.has_guard);
            let objection = self.sandbox.objection_to(&*backend, candidate.runtime).await;
            let is_wanted = [candidate.runtime, SandboxRuntime::Auto].contains(&config.sandbox_runtime);
            if is_wanted && objection.is_none() {
                in_use.get_or_insert(InUse { name: name.clone(), has_loopback: lack.is_none() });
            }

            let mut finding = match objection {
                None => Finding::new(Health::Works, name, "it passed a trial run"),
                Some(reason) => {
                    Finding::new(Health::Lacking, name, format!("it runs snippets, but no commands: {reason}"))
                }
            };
            finding = finding.detail("enforces", promises.enforces);
            if let Some(reason) = lack {
                finding = finding.detail("falls short", format_args!("{reason}, so {WITHOUT_LOOPBACK}"));
            }
            for shortfall in promises.shortfalls {
                finding = finding.detail("falls short", shortfall);
            }
            findings.push(finding);
        }
        findings.push(self.sandbox_verdict(in_use));
        findings
    }

    /// Whether the settings can be honoured with the sandbox that is in use.
    fn sandbox_verdict(&self, in_use: Option<InUse>) -> Finding {
        let config = &self.site.config;
        let setting = format!("`sandbox_runtime` is {}", runtime_name(config.sandbox_runtime));
        let mut verdict = if let Some(InUse { name, .. }) = &in_use {
            Finding::new(Health::Works, "sandbox", format!("{name} is in use ({setting})"))
        } else {
            let is_named = Candidate::named(config.sandbox_runtime).is_some();
            let confines_tests = config.confine_commands.unwrap_or(config.enable_exec_tools);
            let is_needed = is_named || confines_tests || config.shell == ShellMode::Confined || config.authored_tools;
            let health = if is_needed { Health::Broken } else { Health::Lacking };
            Finding::new(health, "sandbox", format!("none is in use ({setting}), so confined commands are refused"))
        };

        let lacks_loopback = in_use.is_some_and(|sandbox| !sandbox.has_loopback);
        for kind in Kind::ALL {
            let grant = kind.grant(config);
            if grant.network || config.sandbox_network != SandboxNetwork::None {
                verdict = verdict.detail(kind.name(), "the host's network is granted");
            }
            if lacks_loopback && !(grant.hosts.is_empty() && grant.publish.is_empty()) {
                verdict.health = Health::Broken;
                verdict =
                    verdict.detail(kind.name(), "`hosts` and `publish` cannot be enforced here, so nothing is allowed");
            }
            for path in grant.read_paths.iter().chain(&grant.write_paths).filter(|path| !path.exists()) {
                verdict = verdict.detail(kind.name(), format_args!("{} is granted but does not exist", path.display()));
            }
        }
        verdict
    }

    /// Why this back end's commands cannot join a keeper's namespaces, if they cannot.
    async fn lack_of_namespaces(&self, backend: &dyn Backend) -> Option<String> {
        match self.sandbox.keeper(backend, Kind::Commands).await {
            Ok(keeper) => keeper.failure.clone(),
            Err(error) => Some(error.message().to_owned()),
        }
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
            let command = self.sandbox.snippet(language, code.to_owned(), Vec::new(), &Call::default()).await?;
            self.runner.run(command).await
        };

        match ran.await {
            Ok(ran) if ran.exit.code == 0 => Finding::new(Health::Works, tool, ran.stdout.text().trim()),
            Ok(ran) => {
                let reason = ran.exit.notes.first().map(ToString::to_string).or(complaint(&ran)).unwrap_or_default();
                Finding::new(Health::Lacking, tool, format!("it fails in the sandbox: {reason}"))
                    .detail("fix", "raise the cap, or add what it cannot read to `grants.snippets.read_paths`")
            }
            // Each sandbox's own finding has given the reasons.
            Err(error) if matches!(error.cause(), Some(Cause::Command(CommandCause::NoSandbox { .. }))) => {
                Finding::new(Health::Lacking, tool, "nothing ran, because no sandbox works here")
            }
            Err(error) => Finding::new(Health::Lacking, tool, error.message()),
        }
    }
}
