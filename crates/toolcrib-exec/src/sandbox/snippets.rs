//! Snippets and the authored tools' worker: code that has caps, and sees nothing of the user's unless it is granted.

use std::path::{Path, PathBuf};

use toolcrib_core::config::WorkspaceGrant;
use toolcrib_core::process::{Language, PythonWorker, ScratchFile};
use toolcrib_core::{Call, ErrorCode, Result, blocking};

use super::draft::Draft;
use super::interpreters::program_name;
use super::{Need, Sandbox};
use crate::command::Command;
use crate::policy::{Caps, Kind};

/// The authored tools' home, in the state directory.
pub const LASTING_HOME: &str = "authored-home";

const SYSTEM_PATH: [&str; 3] = ["/usr/local/bin", "/usr/bin", "/bin"];

/// `$0` is the compiler.
const BUILD_AND_RUN: &str =
    r#""$0" --edition 2021 -A unused -C strip=debuginfo -o "$TMPDIR/snippet" snippet.rs && exec "$TMPDIR/snippet""#;

impl Sandbox {
    /// The command that runs `code` in a scratch directory that holds `files`.
    pub async fn snippet(
        &self,
        language: Language,
        code: String,
        mut files: Vec<ScratchFile>,
        call: &Call,
    ) -> Result<Command> {
        let source = source_name(language);
        files.push(ScratchFile::default().path(source).content(code.into_bytes()));
        let mut draft = self.capped_draft(language, Kind::Snippets, files, call).await?;
        if language == Language::Rust {
            draft.command.wrap_in("/bin/sh", ["-c", BUILD_AND_RUN]);
        } else {
            draft.command.args.push(source.into());
        }
        self.finish(draft).await
    }

    pub async fn python_worker(&self, worker: PythonWorker) -> Result<Command> {
        let mut draft = self.capped_draft(Language::Python, Kind::Authored, worker.files, &Call::default()).await?;
        draft.command.args.extend(worker.args.into_iter().map(Into::into));
        for path in &worker.read_paths {
            draft.policy.files.read.push(self.worker_path(path)?);
        }
        if worker.lasting_home {
            self.keep_home(&mut draft, LASTING_HOME)?;
        }

        if let Some(grant) = self.config.grants.authored.workspace {
            let root = self.jail.root_path()?.to_owned();
            if grant == WorkspaceGrant::Write {
                draft.policy.files.write.push(root.clone());
            } else {
                draft.policy.files.read.push(root.clone());
            }
            draft.command.set_variable("TOOLCRIB_WORKSPACE", &root);
            draft.policy.files.projects.push(root);
            self.protect_workspace(&mut draft).await?;
        }
        self.finish(draft).await
    }

    /// A path that the worker asks to read, if it is in the jail or among the tools' own files.
    fn worker_path(&self, given: &str) -> Result<PathBuf> {
        let real =
            std::fs::canonicalize(given).map_err(|error| ErrorCode::NotFound.with(format!("{given}: {error}")))?;
        let state = self.state.path("").ok().and_then(|state| state.canonicalize().ok());
        let is_own = state.iter().chain(&self.config.tools_dir).any(|own| real.starts_with(own));
        if is_own { Ok(real) } else { self.jail.absolute_path(&real.to_string_lossy()) }
    }

    /// A draft whose command is the language's interpreter, with no arguments yet.
    async fn capped_draft(
        &self,
        language: Language,
        kind: Kind,
        files: Vec<ScratchFile>,
        call: &Call,
    ) -> Result<Draft> {
        let config = &self.config;
        let grant = kind.grant(config);
        let image = match language {
            Language::Python => &config.python_image,
            Language::Ruby => &config.docker_image,
            Language::Rust => &config.rust_image,
        };
        let need = if grant.workspace.is_some() { Need::Workspace } else { Need::Isolation };
        let backend = self.choose(image, need).await?;
        let needs_keeper = !grant.hosts.is_empty() || grant.workspace.is_some();
        let keeper = if needs_keeper { Some(self.keeper(&*backend, kind).await?) } else { None };

        let mut draft = self.draft(Command::new(program_name(language)), backend, kind, grant, keeper)?;
        self.connect(&mut draft, call).await?;
        let memory = config.sandbox_memory.bytes();
        draft.policy.caps = Some(Caps { memory, tasks: config.sandbox_pids.into(), cpus: config.sandbox_cpus });
        draft.command.set_variable("USER", "sandbox");
        if !draft.features().is_container {
            self.add_interpreter(&mut draft, language).await?;
        }
        draft.command.env.extend(self.environment.given(&grant.env));

        blocking(move || draft.scratch.fill(&files).map(|()| draft)).await
    }

    async fn add_interpreter(&self, draft: &mut Draft, language: Language) -> Result<()> {
        // A published tool must not change with a virtual environment that a command has made.
        let may_be_the_projects = language == Language::Python && draft.policy.kind == Kind::Snippets;
        let interpreter = match may_be_the_projects.then(|| self.project_python()).flatten() {
            Some(own) => own,
            None => self.interpreter(language).await?,
        };

        let bin = interpreter.program.parent().map(Path::to_owned);
        let path = std::env::join_paths(bin.iter().map(PathBuf::as_path).chain(SYSTEM_PATH.map(Path::new)));
        draft.command.set_variable("PATH", path.unwrap_or_default());
        if language == Language::Ruby {
            let gems = std::env::join_paths(interpreter.directories.iter().skip(1));
            draft.command.set_variable("GEM_PATH", gems.unwrap_or_default());
        }

        draft.policy.files.install(interpreter.directories.into_iter().chain(bin));
        draft.command.program = interpreter.program;
        Ok(())
    }
}

pub fn source_name(language: Language) -> &'static str {
    match language {
        Language::Python => "snippet.py",
        Language::Ruby => "snippet.rb",
        Language::Rust => "snippet.rs",
    }
}
