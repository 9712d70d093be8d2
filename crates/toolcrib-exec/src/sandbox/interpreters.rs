//! Finds the real interpreter behind a shim or a proxy, outside the sandbox, and what it needs to read.

use std::path::{Path, PathBuf};

use toolcrib_core::process::Language;
use toolcrib_core::{ErrorCode, Result};

use super::toolchains::python_of;
use super::{Sandbox, complaint};
use crate::guards::on_path;
use crate::project::Project;
use crate::runner::Program;

const ASK_PYTHON: &str =
    "import sys; print(sys.executable, sys.prefix, sys.base_prefix, sys.base_exec_prefix, sep='\\n')";
const ASK_RUBY: &str = "puts RbConfig.ruby, RbConfig::CONFIG['prefix'], Gem.path";

#[derive(Clone)]
pub struct Interpreter {
    pub program: PathBuf,
    /// Its installation. For Ruby, the prefix and then the gem directories.
    pub directories: Vec<PathBuf>,
}

pub fn program_name(language: Language) -> &'static str {
    match language {
        Language::Python => "python3",
        Language::Ruby => "ruby",
        Language::Rust => "rustc",
    }
}

impl Sandbox {
    pub async fn interpreter(&self, language: Language) -> Result<Interpreter> {
        let mut known = self.interpreters.lock().await;
        let base = match known.get(&language).filter(|known| known.program.exists()) {
            Some(known) => known.clone(),
            None => self.ask(language).await?,
        };
        known.insert(language, base.clone());
        Ok(match self.workspace_environment().filter(|_| language == Language::Python) {
            Some((environment, _)) => Interpreter {
                program: environment.join("bin/python3"),
                directories: base.directories.into_iter().chain([environment]).collect(),
            },
            None => base,
        })
    }

    /// The Python of the project's own virtual environment. Nothing of it is run to find that out.
    pub fn project_python(&self) -> Option<Interpreter> {
        let root = self.jail.root_path().ok()?;
        let environment = Project::around(root, &self.jail, &self.guards.environment()).python_environment?;
        let directories = super::reach::Reach::of(&self.config).beyond(python_of(&environment));
        // A link must not make it stand for the root, or for a directory outside.
        let is_itself = !environment.is_symlink() && !environment.join("bin").is_symlink();
        (is_itself && !directories.is_empty()).then(|| Interpreter {
            program: environment.join("bin/python"),
            directories: directories.into_iter().chain([environment]).collect(),
        })
    }

    /// A virtual environment in the workspace that is first on the PATH, and the interpreter that it was made from.
    /// Tools can write there, so nothing in it may run outside the sandbox.
    fn workspace_environment(&self) -> Option<(PathBuf, PathBuf)> {
        let first = on_path("python3", &self.guards.environment()).next()?;
        let (environment, base) = (first.parent()?.parent()?.canonicalize().ok()?, first.canonicalize().ok()?);
        let is_python = base.file_name()?.to_str()?.starts_with("python3") && self.guards.is_outside_workspace(&base);
        // Links must not make it stand for a whole root, or bring in a directory from outside.
        let is_ours = self.jail.is_writable_area(environment.parent()?)
            && environment.join("pyvenv.cfg").is_file()
            && !environment.join("bin").is_symlink();
        (is_python && is_ours).then_some((environment, base))
    }

    async fn ask(&self, language: Language) -> Result<Interpreter> {
        let name = program_name(language);
        let (found, args) = match language {
            Language::Python => {
                let base = self.workspace_environment().map(|(_, base)| base);
                (base.or_else(|| self.guards.find(name)), vec!["-I", "-c", ASK_PYTHON])
            }
            Language::Ruby => (self.guards.find(name), vec!["-e", ASK_RUBY]),
            Language::Rust => (self.guards.find(name), vec!["--print", "sysroot"]),
        };
        let found = found.ok_or_else(|| {
            ErrorCode::Unavailable.with(format!("`{name}` is not installed, or not on toolcrib's PATH"))
        })?;
        // From `/`, so that no version file in the workspace picks what runs.
        let answer = self.runner.run(Program::new(&found).args(args).env(self.guards.environment())).await?;
        let text = answer.stdout.text();
        let mut paths = text.lines().map(Path::new).filter(|path| path.is_absolute()).map(Path::to_owned);
        let Some(first) = paths.next().filter(|_| answer.exit.code == 0) else {
            let reason = complaint(&answer).unwrap_or_else(|| format!("exit code {}", answer.exit.code));
            return Err(ErrorCode::Unavailable.with(format!("{} does not work: {reason}", found.display())));
        };
        Ok(match language {
            Language::Rust => {
                let program = Some(first.join("bin/rustc")).filter(|own| own.exists()).unwrap_or(found);
                Interpreter { program, directories: vec![first] }
            }
            _ => Interpreter { program: first, directories: paths.collect() },
        })
    }
}
