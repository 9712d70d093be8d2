//! The one place where git is started.
//!
//! Every git gets the same few variables and the same overriding settings, a time limit and a limit on its output.
//!
//! ```text
//! let id = repository.git("rev-parse").args(["--verify", "HEAD"]).text().await?;
//! ```

use std::ffi::{OsStr, OsString};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use tokio::sync::Semaphore;
use toolcrib_core::report::GitCause;
use toolcrib_core::{Config, Result};
use toolcrib_workspace::Site;
use toolcrib_workspace::jail::Jail;
use toolcrib_workspace::recording::CapturePlan;
use toolcrib_workspace::state::{StateDir, state_error};

use super::{decode, stderr};
use crate::command::{Command, Variables};
use crate::environment::{Environment, path_directories};
use crate::sandbox::Sandbox;

/// The most output of a command that is read whole: the names of a few million files.
const MAX_OUTPUT_BYTES: usize = 256 << 20;

/// Each running git takes a dozen descriptors, of which a process often has only 1,024.
static RUNNING: Semaphore = Semaphore::const_new(16);

/// Who the user is, where their configuration is, and how their signing program finds its keys.
const INHERITED: &str = "GIT_AUTHOR_NAME GIT_AUTHOR_EMAIL GIT_AUTHOR_DATE GIT_COMMITTER_NAME GIT_COMMITTER_EMAIL \
    GIT_COMMITTER_DATE EMAIL XDG_CONFIG_HOME GIT_CONFIG_GLOBAL GIT_CONFIG_SYSTEM GIT_CONFIG_NOSYSTEM GNUPGHOME \
    SSH_AUTH_SOCK";

/// Variables that keep git from prompting, fetching, or writing when it only has to read.
const FIXED: [(&str, &str); 6] = [
    // Messages in English, since some are recognised.
    ("LANGUAGE", "en"),
    ("GIT_OPTIONAL_LOCKS", "0"),
    ("GIT_TERMINAL_PROMPT", "0"),
    ("GIT_NO_LAZY_FETCH", "1"),
    ("GIT_ALLOW_PROTOCOL", "none"),
    ("GIT_EDITOR", "false"),
];

/// These beat even the user's own settings, which can lead back to the repository's scripts or change what is parsed.
const OVERRIDES: [&str; 10] = [
    "core.hooksPath=/dev/null",
    "core.fsmonitor=",
    "safe.bareRepository=explicit",
    "gc.auto=0",
    "maintenance.auto=false",
    "submodule.recurse=false",
    "color.ui=false",
    "log.follow=false",
    "diff.suppressBlankEmpty=false",
    "i18n.commitEncoding=UTF-8",
];

/// Git is looked for, and its variables are gathered, when the first command needs them.
pub struct Runner {
    pub config: Arc<Config>,
    pub jail: Arc<Jail>,
    /// For the repository's hooks.
    pub sandbox: Arc<Sandbox>,
    state: StateDir,
    processes: crate::runner::Runner,
    environment: Arc<Environment>,
    program: OnceLock<Option<PathBuf>>,
    variables: OnceLock<Variables>,
}

impl Runner {
    pub fn new(
        site: &Site,
        environment: Arc<Environment>,
        processes: crate::runner::Runner,
        sandbox: Arc<Sandbox>,
    ) -> Self {
        Self {
            sandbox,
            config: site.config.clone(),
            jail: site.jail.clone(),
            state: site.state.clone(),
            processes,
            environment,
            program: OnceLock::new(),
            variables: OnceLock::new(),
        }
    }

    /// A command that obeys the configuration of whatever repository holds `directory`. For one that somebody else
    /// may have made, use `Repository::git`.
    pub fn command(&self, directory: &Path, subcommand: &'static str) -> GitCommand<'_> {
        GitCommand {
            runner: self,
            directory: directory.to_owned(),
            subcommand,
            arguments: Vec::new(),
            variables: self.variables.get_or_init(|| variables(&self.environment, &self.config)).clone(),
            stdin: Vec::new(),
            stand_in: None,
            capture: None,
            in_partial_clone: false,
            long_timeout: false,
            may_find_nothing: false,
        }
    }

    /// A private directory, outside the workspace, that lasts as long as the value.
    pub fn scratch(&self) -> Result<tempfile::TempDir> {
        let make = |parent: &Path| {
            // The copy of the configuration can hold a remote's password.
            let private = std::fs::Permissions::from_mode(0o700);
            tempfile::Builder::new().prefix("toolcrib-git-").permissions(private).tempdir_in(parent)
        };

        let system = std::env::temp_dir().canonicalize().ok().filter(|parent| !self.jail.is_writable_area(parent));
        if let Some(made) = system.and_then(|parent| make(&parent).ok()) {
            return Ok(made);
        }
        let parent = self.state.make("git")?;
        make(&parent).map_err(|error| state_error(&parent, &error))
    }

    pub fn program(&self) -> Result<&Path> {
        let found = self.program.get_or_init(|| self.environment.trusted_program("git"));
        found.as_deref().ok_or_else(|| GitCause::NotInstalled.into())
    }
}

/// The variables that git gets.
fn variables(environment: &Environment, config: &Config) -> Variables {
    let mut variables = environment.passed_through();
    variables.extend(environment.given(&config.env));
    // Git's other variables would point it at another repository or another program.
    let is_harmless = |name: &str| {
        !name.starts_with("GIT_") || name.starts_with("GIT_LFS_") || INHERITED.split_whitespace().any(|own| own == name)
    };
    variables.retain(|name, _| is_harmless(&name.to_string_lossy()));
    for (name, value) in environment.inherited(INHERITED.split_whitespace()) {
        variables.entry(name).or_insert(value);
    }
    variables.extend(FIXED.map(|(name, value)| (name.into(), value.into())));

    // The user's filters and signing program are looked up here, and must not be found in the workspace.
    let mut directories = path_directories(&variables);
    directories.retain(|directory| environment.is_outside_workspace(directory));
    if let Some(path) = variables.get_mut(OsStr::new("PATH")) {
        let kept = std::env::join_paths(directories).ok().filter(|kept| !kept.is_empty());
        *path = kept.unwrap_or_else(|| "/usr/bin:/bin".into());
    }
    variables
}

#[must_use]
pub struct GitCommand<'a> {
    runner: &'a Runner,
    directory: PathBuf,
    subcommand: &'static str,
    arguments: Vec<OsString>,
    variables: Variables,
    stdin: Vec<u8>,
    stand_in: Option<StandIn<'a>>,
    capture: Option<CapturePlan>,
    in_partial_clone: bool,
    long_timeout: bool,
    may_find_nothing: bool,
}

/// The directory that git is told is the common one, and the one that is.
struct StandIn<'a> {
    given: &'a Path,
    real: &'a Path,
}

pub struct Output {
    pub bytes: Vec<u8>,
    /// Git had more to print, and was stopped.
    pub is_cut: bool,
}

impl<'a> GitCommand<'a> {
    pub fn arg(self, argument: impl AsRef<OsStr>) -> Self {
        self.args([argument])
    }

    pub fn args(mut self, arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.arguments.extend(arguments.into_iter().map(|argument| argument.as_ref().to_owned()));
        self
    }

    pub fn env(mut self, name: &str, value: &Path) -> Self {
        self.variables.insert(name.into(), value.into());
        self
    }

    pub fn stdin(self, input: impl Into<Vec<u8>>) -> Self {
        Self { stdin: input.into(), ..self }
    }

    /// Has git use `given` in place of the common directory `real`. Its errors still name the real one.
    pub fn stand_in(self, given: &'a Path, real: &'a Path) -> Self {
        Self { stand_in: Some(StandIn { given, real }), ..self.env("GIT_COMMON_DIR", given) }
    }

    pub fn capture(self, capture: Option<CapturePlan>) -> Self {
        Self { capture, ..self }
    }

    /// Has a failure say that missing objects are never fetched.
    pub fn in_partial_clone(self, in_partial_clone: bool) -> Self {
        Self { in_partial_clone, ..self }
    }

    /// Allows `max_command_timeout` in place of `command_timeout`.
    pub fn long_timeout(self, long_timeout: bool) -> Self {
        Self { long_timeout, ..self }
    }

    /// Exit code 1 is not a failure.
    pub fn may_find_nothing(self) -> Self {
        Self { may_find_nothing: true, ..self }
    }

    /// The output as text, without its last line ending.
    pub async fn text(self) -> Result<String> {
        Ok(decode::text(&self.output().await?).trim_end_matches('\n').to_owned())
    }

    pub async fn output(self) -> Result<Vec<u8>> {
        self.output_up_to(MAX_OUTPUT_BYTES).await
    }

    /// Fails if there is more than `limit` bytes.
    pub async fn output_up_to(self, limit: usize) -> Result<Vec<u8>> {
        let subcommand = self.subcommand;
        let output = self.start_of_output(limit).await?;
        if output.is_cut {
            return Err(GitCause::TooMuchOutput { subcommand: subcommand.into(), limit_bytes: limit as u64 }.into());
        }
        Ok(output.bytes)
    }

    /// Stops git after `limit` bytes.
    pub async fn start_of_output(mut self, limit: usize) -> Result<Output> {
        let config = &self.runner.config;
        let (seconds, setting) = if self.long_timeout {
            (config.max_command_timeout, "max_command_timeout")
        } else {
            (config.command_timeout, "command_timeout")
        };
        let mut command = Command::new(self.runner.program()?)
            .args(OVERRIDES.iter().flat_map(|setting| ["-c", setting]))
            .args(["--no-pager", self.subcommand])
            .args(&self.arguments)
            .env(&self.variables)
            .cwd(&self.directory)
            .stdin(std::mem::take(&mut self.stdin))
            .timeout(seconds)
            .stdout_limit(limit);
        command.capture = self.capture.take();

        let _permit = RUNNING.acquire().await;
        let finished = self.runner.processes.run(command).await?;
        if finished.timed_out.is_some() {
            let milliseconds = (seconds * 1000.0).round() as u64;
            return Err(GitCause::TimedOut {
                subcommand: self.subcommand.into(),
                milliseconds,
                setting: setting.into(),
            }
            .into());
        }

        let code = finished.exit.code;
        let is_cut = finished.stdout.dropped > 0;
        if is_cut || code == 0 || (self.may_find_nothing && code == 1) {
            return Ok(Output { bytes: finished.stdout.into_bytes(), is_cut });
        }
        Err(self.failure(&finished.stderr.text(), code).into())
    }

    fn failure(&self, printed: &str, code: i32) -> GitCause {
        let mut message = stderr::tidy(printed);
        if let Some(StandIn { given, real }) = self.stand_in {
            let above = |directory: &Path| directory.parent().unwrap_or(directory).display().to_string();
            message = message.replace(&*given.to_string_lossy(), &real.to_string_lossy());
            message = message.replace(&above(given), &above(real));
        }

        GitCause::Failed {
            subcommand: self.subcommand.into(),
            code,
            complaint: stderr::recognise(self.subcommand, &message),
            stderr: message,
            is_partial_clone: self.in_partial_clone,
        }
    }
}
