//! Snippets and the authored tools' worker: code that sees nothing of the user's, and has caps.

use std::ffi::OsString;
use std::path::PathBuf;

use toolcrib_core::config::WorkspaceGrant;
use toolcrib_core::process::{Language, PythonWorker, ScratchFile};
use toolcrib_core::{Call, ErrorCode, Result, blocking};

use super::interpreters::program_name;
use super::{Backend, Job, Sandbox, Sight, scratch};
use crate::keeper::Kind;
use crate::plan::Caps;
use crate::runner::Program;

/// In the state directory.
pub const LASTING_HOME: &str = "authored-home";

/// `$0` is the compiler.
const BUILD_AND_RUN: &str =
    r#""$0" --edition 2021 -A unused -C strip=debuginfo -o "$TMPDIR/snippet" snippet.rs && exec "$TMPDIR/snippet""#;

impl Sandbox {
    pub fn image(&self, language: Language) -> &str {
        match language {
            Language::Python => &self.config.python_image,
            Language::Ruby => &self.config.docker_image,
            Language::Rust => &self.config.rust_image,
        }
    }

    pub async fn snippet(
        &self,
        language: Language,
        code: String,
        mut files: Vec<ScratchFile>,
        call: &Call,
    ) -> Result<Program> {
        let source = source_name(language);
        files.push(ScratchFile::default().path(source).content(code.into_bytes()));
        let (backend, mut job) = self.capped_job(language, Kind::Snippets, files, call).await?;
        job.args = match language {
            Language::Rust => {
                let compiler = std::mem::replace(&mut job.program, "/bin/sh".into());
                vec!["-c".into(), BUILD_AND_RUN.into(), compiler.into()]
            }
            _ => vec![source.into()],
        };
        job.limits.sight = Some(Sight::Snippet.into());
        self.wrap(&backend, job)
    }

    pub async fn python_worker(&self, worker: PythonWorker) -> Result<Program> {
        let (backend, mut job) =
            self.capped_job(Language::Python, Kind::Authored, worker.files, &Call::default()).await?;
        job.args = worker.args.into_iter().map(OsString::from).collect();
        for path in &worker.read_paths {
            job.view.read.push(self.worker_path(path)?);
        }
        if worker.lasting_home {
            self.keep_home(&mut job, LASTING_HOME)?;
        }
        if let Some(grant) = self.config.grants.authored.workspace {
            if !job.can_mask(&backend) {
                let reason = "`grants.authored.workspace` needs a sandbox that can hide denied files";
                return Err(ErrorCode::SandboxUnavailable.with(format!("{reason}; see `toolcrib doctor`")));
            }
            let root = self.jail.root_path()?.to_owned();
            if grant == WorkspaceGrant::Write { &mut job.view.write } else { &mut job.view.read }.push(root.clone());
            job.env.insert("TOOLCRIB_WORKSPACE".into(), root.clone().into());
            self.protect_workspace(&mut job, &[root], &backend).await?;
        }
        self.wrap(&backend, job)
    }

    fn worker_path(&self, given: &str) -> Result<PathBuf> {
        let real =
            std::fs::canonicalize(given).map_err(|error| ErrorCode::NotFound.with(format!("{given}: {error}")))?;
        let state = self.state.path("").ok().and_then(|state| state.canonicalize().ok());
        let own = state.into_iter().chain(self.config.tools_dir.clone()).any(|own| real.starts_with(own));
        if own { Ok(real) } else { self.jail.absolute_path(&real.to_string_lossy()) }
    }

    /// Gives the job a home in the state directory in place of its throw-away one.
    pub fn keep_home(&self, job: &mut Job, name: &str) -> Result<()> {
        let made = self.state.make(name)?;
        let home = made.canonicalize().unwrap_or(made);
        job.env.insert("HOME".into(), home.clone().into());
        job.view.write.push(home);
        Ok(())
    }

    async fn capped_job(
        &self,
        language: Language,
        kind: Kind,
        files: Vec<ScratchFile>,
        call: &Call,
    ) -> Result<(Backend, Job)> {
        let (config, grant) = (&self.config, kind.grant(&self.config));
        let backend = self.choose(self.image(language)).await?;
        let mut job = self.job(&backend, grant, self.image(language), None)?;
        if !grant.hosts.is_empty() || grant.workspace.is_some() {
            job.keeper = Some(self.keeper(&backend, kind).await?);
            self.connect(&mut job, kind, call).await?;
        }
        let (memory, tasks) = (config.sandbox_memory.bytes(), config.sandbox_pids.into());
        job.caps = Some(Caps { memory, tasks, cpus: config.sandbox_cpus });
        job.env.insert("USER".into(), "sandbox".into());
        job.program = program_name(language).into();
        if !backend.is_container() {
            // A published tool must not change with a virtual environment that a command has made.
            let own = (language == Language::Python && kind == Kind::Snippets).then(|| self.project_python()).flatten();
            let interpreter = match own {
                Some(own) => own,
                None => self.interpreter(language).await?,
            };
            let system = ["/usr/local/bin", "/usr/bin", "/bin"].map(std::path::Path::new);
            let path = std::env::join_paths(interpreter.program.parent().into_iter().chain(system));
            job.env.insert("PATH".into(), path.unwrap_or_default());
            if language == Language::Ruby {
                let gems = std::env::join_paths(interpreter.directories.iter().skip(1));
                job.env.insert("GEM_PATH".into(), gems.unwrap_or_default());
            }
            job.view
                .install(interpreter.directories.into_iter().chain(interpreter.program.parent().map(PathBuf::from)));
            job.program = interpreter.program;
        }
        job.env.extend(self.guards.given(&grant.env));
        let job = blocking(move || scratch::fill(&job.scratch.work(), &files).map(|()| job)).await?;
        Ok((backend, job))
    }
}

pub fn source_name(language: Language) -> &'static str {
    match language {
        Language::Python => "snippet.py",
        Language::Ruby => "snippet.rb",
        Language::Rust => "snippet.rs",
    }
}
