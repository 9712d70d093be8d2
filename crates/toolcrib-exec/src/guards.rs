//! Decides which requests may run, and turns each into a [`Command`].
//!
//! What a request must pass depends on who chose it:
//!
//! | Origin | `blocked_commands` | `allowed_commands` | Confined |
//! | --- | --- | --- | --- |
//! | The model | yes | yes | with `confine_commands` |
//! | The model, as a shell line | each simple command in it | no, but `shell` must be on | unless `shell` is `host` |
//! | A tool | yes | no | unless `confine_commands` is false |

use std::path::Path;
use std::sync::Arc;

use toolcrib_core::config::ShellMode;
use toolcrib_core::process::{Origin, Run, words};
use toolcrib_core::report::CommandCause;
use toolcrib_core::text::shorten;
use toolcrib_core::{Config, ErrorCode, Result};
use toolcrib_workspace::{Jail, Site};

use crate::command::Command;
use crate::environment::Environment;

/// A program and its first arguments. It is never empty.
type Prefix = Vec<String>;

pub struct Guards {
    config: Arc<Config>,
    jail: Arc<Jail>,
    environment: Arc<Environment>,
    allowed: Vec<Prefix>,
    blocked: Vec<Prefix>,
}

impl Guards {
    pub fn new(site: &Site, environment: Arc<Environment>) -> Result<Self> {
        Ok(Self {
            allowed: prefixes("allowed_commands", &site.config.allowed_commands)?,
            blocked: prefixes("blocked_commands", &site.config.blocked_commands)?,
            config: site.config.clone(),
            jail: site.jail.clone(),
            environment,
        })
    }

    /// The command, if the settings let it run in `cwd`.
    pub fn admit(&self, request: &Run, cwd: &Path) -> Result<Command> {
        if request.program.trim().is_empty() {
            return Err(CommandCause::EmptyCommand.into());
        }

        if request.origin == Origin::Shell {
            if self.config.shell == ShellMode::Off {
                return Err(CommandCause::ShellOff.into());
            }
            for words in words::simple_commands(&request.program) {
                if let Some((program, args)) = words.split_first() {
                    self.check_blocked(program, args)?;
                }
            }
        } else {
            self.check_blocked(&request.program, &request.args)?;
            let is_overridden = request.skip_allowlist && self.config.allow_unsafe;
            if request.origin != Origin::Tool && !is_overridden {
                self.check_allowed(request, cwd)?;
            }
        }
        Ok(self.describe(request, cwd))
    }

    /// The command that a request stands for, whether or not it may run.
    pub fn describe(&self, request: &Run, cwd: &Path) -> Command {
        let variables = self.environment.variables();
        let mut command = if request.origin == Origin::Shell {
            let bash = self.environment.trusted_on_path("bash", variables);
            Command::shell(bash.unwrap_or_else(|| "/bin/sh".into()), &request.program)
        } else {
            Command::new(&request.program).args(&request.args)
        };
        command = command.env(variables).cwd(cwd);
        command.origin = request.origin;

        if request.origin == Origin::Tool {
            command = command.env(&request.env);
        }
        if request.origin == Origin::Tool || (request.origin == Origin::Shell && self.confines(request.origin)) {
            self.environment.activate_project(&mut command);
        }
        command
    }

    /// Whether commands of this origin run in the sandbox.
    pub fn confines(&self, origin: Origin) -> bool {
        match origin {
            Origin::Shell => self.config.shell != ShellMode::Host,
            Origin::Tool => self.config.confine_commands != Some(false),
            _ => self.config.confine_commands == Some(true),
        }
    }

    fn check_blocked(&self, program: &str, args: &[String]) -> Result<()> {
        // By name and in any letter case, so that `/bin/rm` is `rm`, and `RM` on macOS too.
        let name = |program: &str| program.rsplit('/').next().unwrap_or_default().to_lowercase();
        match self.blocked.iter().find(|entry| name(&entry[0]) == name(program) && args.starts_with(&entry[1..])) {
            Some(entry) => Err(CommandCause::Blocked { entry: words::join(entry) }.into()),
            None => Ok(()),
        }
    }

    fn check_allowed(&self, request: &Run, cwd: &Path) -> Result<()> {
        let root = self.jail.root_path()?;
        let is_same_program = |listed: &String| match (listed.contains('/'), request.program.contains('/')) {
            (false, false) => *listed == request.program,
            // A listed path is taken from the root, so another `cwd` cannot make it name another file.
            (true, true) => {
                Environment::program_path(root, listed.as_ref())
                    == Environment::program_path(cwd, request.program.as_ref())
            }
            _ => false,
        };
        if self.allowed.iter().any(|entry| is_same_program(&entry[0]) && request.args.starts_with(&entry[1..])) {
            return Ok(());
        }

        let asked = words::join(std::iter::once(&request.program).chain(&request.args));
        let allowed = self.allowed.iter().map(words::join).collect();
        Err(CommandCause::NotAllowed { command: shorten(&asked, 80).into_owned(), allowed }.into())
    }
}

/// Splits each entry of the setting `key` into its words.
fn prefixes(key: &str, entries: &[String]) -> Result<Vec<Prefix>> {
    let split = |entry: &String| {
        words::split(entry).ok().filter(|words| !words.is_empty()).ok_or_else(|| {
            ErrorCode::BadArguments.with(format!(
                "setting `{key}` has {entry:?}, which is not a program and its first arguments, such as \"git status\""
            ))
        })
    };
    entries.iter().map(split).collect()
}
