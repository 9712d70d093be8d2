//! Finds the interpreter for a snippet, and what it needs to read.
//!
//! What is on the PATH is often a version manager's shim, which would not work in the sandbox. So it is asked once,
//! outside, where the real interpreter and its installation are.

use std::path::{Path, PathBuf};

use toolcrib_core::Result;
use toolcrib_core::process::Language;
use toolcrib_core::report::CommandCause;

use super::reach::Reach;
use super::{Sandbox, complaint};
use crate::command::Command;
use crate::environment::base_python;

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
    /// The interpreter on the operator's PATH.
    pub(super) async fn interpreter(&self, language: Language) -> Result<Interpreter> {
        let activated = if language == Language::Python { self.environment.activated_python() } else { None };

        let mut known = self.interpreters.lock().await;
        let mut interpreter = match known.get(&language).filter(|known| known.program.exists()) {
            Some(known) => known.clone(),
            None => {
                let name = program_name(language);
                let base = activated.as_ref().map(|python| python.base_program.clone());
                let found = base.or_else(|| self.environment.trusted_on_path(name, self.environment.variables()));
                self.ask(language, found.ok_or_else(|| CommandCause::NotInstalled { program: name.to_owned() })?)
                    .await?
            }
        };
        known.insert(language, interpreter.clone());

        if let Some(python) = activated {
            interpreter.program = python.directory.join("bin/python3");
            interpreter.directories.push(python.directory);
        }
        Ok(interpreter)
    }

    /// The Python of the project's own virtual environment. Nothing of it is run to find that out.
    pub(super) fn project_python(&self) -> Option<Interpreter> {
        let environment = self.environment.project(self.jail.root_path().ok()?).python_environments().next()?;
        let mut directories = Reach::of(&self.config).beyond(base_python(&environment));
        // A link must not make it stand for the root, or for a directory outside.
        if directories.is_empty() || environment.is_symlink() || environment.join("bin").is_symlink() {
            return None;
        }
        let program = environment.join("bin/python");
        directories.push(environment);
        Some(Interpreter { program, directories })
    }

    async fn ask(&self, language: Language, found: PathBuf) -> Result<Interpreter> {
        let args: &[&str] = match language {
            Language::Python => &["-I", "-c", ASK_PYTHON],
            Language::Ruby => &["-e", ASK_RUBY],
            Language::Rust => &["--print", "sysroot"],
        };
        // From `/`, so that no version file in the workspace picks what runs.
        let answer = self.runner.run(Command::new(&found).args(args).env(self.environment.variables())).await?;

        let text = answer.stdout.text();
        let mut paths = text.lines().map(Path::new).filter(|path| path.is_absolute()).map(Path::to_owned);
        let Some(first) = paths.next().filter(|_| answer.exit.code == 0) else {
            let reason = complaint(&answer).unwrap_or_else(|| format!("exit code {}", answer.exit.code));
            return Err(CommandCause::BrokenInterpreter { path: found.display().to_string(), reason }.into());
        };

        if language == Language::Rust {
            let program = Some(first.join("bin/rustc")).filter(|own| own.exists()).unwrap_or(found);
            return Ok(Interpreter { program, directories: vec![first] });
        }
        Ok(Interpreter { program: first, directories: paths.collect() })
    }
}
