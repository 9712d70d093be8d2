//! The one place where git is started.

use std::ffi::{OsStr, OsString};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use toolcrib_core::text::human_size;
use toolcrib_core::{Config, Error, ErrorCode, Result};

use super::decode;
use crate::command::Variables;
use crate::environment::{Environment, path_directories};
use crate::sandbox::Sandbox;
use toolcrib_workspace::Site;
use toolcrib_workspace::jail::Jail;
use toolcrib_workspace::state::{StateDir, state_error};

/// The most output of a command that is read whole: the names of a few million files.
const MAX_OUTPUT_BYTES: usize = 256 << 20;

/// Each running git takes a dozen descriptors, of which a process often has only 1,024.
static PLACES: tokio::sync::Semaphore = tokio::sync::Semaphore::const_new(16);

/// Who the user is, where their configuration is, and how their signing program finds its keys.
const INHERITED: &str = "GIT_AUTHOR_NAME GIT_AUTHOR_EMAIL GIT_AUTHOR_DATE GIT_COMMITTER_NAME GIT_COMMITTER_EMAIL \
    GIT_COMMITTER_DATE EMAIL XDG_CONFIG_HOME GIT_CONFIG_GLOBAL GIT_CONFIG_SYSTEM GIT_CONFIG_NOSYSTEM GNUPGHOME \
    SSH_AUTH_SOCK";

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
    pub fn command(&self, directory: &Path, subcommand: &'static str) -> Command<'_> {
        Command {
            runner: self,
            directory: directory.to_owned(),
            subcommand,
            arguments: Vec::new(),
            environment: self.variables.get_or_init(|| variables(&self.environment, &self.config)).clone(),
            stdin: Vec::new(),
            stand_in: None,
            hint: None,
            patient: false,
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
        system.and_then(|parent| make(&parent).ok()).map(Ok).unwrap_or_else(|| {
            let parent = self.state.make("git")?;
            make(&parent).map_err(|error| state_error(&parent, &error))
        })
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
pub struct Command<'a> {
    runner: &'a Runner,
    directory: PathBuf,
    subcommand: &'static str,
    arguments: Vec<OsString>,
    environment: Variables,
    stdin: Vec<u8>,
    /// The stand-in for the common directory, and the real one.
    stand_in: Option<(&'a Path, &'a Path)>,
    hint: Option<&'static str>,
    patient: bool,
    may_find_nothing: bool,
}

impl<'a> Command<'a> {
    pub fn arg(self, argument: impl AsRef<OsStr>) -> Self {
        self.args([argument])
    }

    pub fn args(mut self, arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.arguments.extend(arguments.into_iter().map(|argument| argument.as_ref().to_owned()));
        self
    }

    pub fn env(mut self, name: &str, value: &Path) -> Self {
        self.environment.insert(name.into(), value.into());
        self
    }

    pub fn stdin(self, input: impl Into<Vec<u8>>) -> Self {
        Self { stdin: input.into(), ..self }
    }

    pub fn stand_in(self, stand_in: &'a Path, real: &'a Path) -> Self {
        Self { stand_in: Some((stand_in, real)), ..self.env("GIT_COMMON_DIR", stand_in) }
    }

    /// A sentence for the end of an error.
    pub fn hint(self, hint: Option<&'static str>) -> Self {
        Self { hint, ..self }
    }

    /// Allows `max_command_timeout` in place of `command_timeout`.
    pub fn patient(self, patient: bool) -> Self {
        Self { patient, ..self }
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

    pub async fn output_up_to(self, limit: usize) -> Result<Vec<u8>> {
        let subcommand = self.subcommand;
        match self.start_of_output(limit).await? {
            (output, false) => Ok(output),
            (_, true) => Err(ErrorCode::TooLarge
                .with(format!("git {subcommand} printed over {}; ask for less", human_size(limit as u64)))),
        }
    }

    /// At most `limit` bytes of the output, and whether git was stopped there.
    pub async fn start_of_output(mut self, limit: usize) -> Result<(Vec<u8>, bool)> {
        let Runner { config, processes, environment, program, .. } = self.runner;
        let program = program.get_or_init(|| environment.trusted_program("git"));
        let missing = || ErrorCode::Unavailable.with("git is not installed, or not on toolcrib's PATH");
        let (seconds, setting) = match self.patient {
            true => (config.max_command_timeout, "max_command_timeout"),
            false => (config.command_timeout, "command_timeout"),
        };
        let program = crate::command::Command::new(program.as_ref().ok_or_else(missing)?)
            .args(OVERRIDES.iter().flat_map(|setting| ["-c", setting]))
            .args(["--no-pager", self.subcommand])
            .args(&self.arguments)
            .env(&self.environment)
            .cwd(&self.directory)
            .stdin(std::mem::take(&mut self.stdin));
        let _place = PLACES.acquire().await;
        let finished = processes.run(program.timeout(seconds).stdout_limit(limit)).await?;
        let (code, stopped) = (finished.exit.code, finished.stdout.dropped > 0);
        if finished.timed_out.is_some() {
            let subcommand = self.subcommand;
            return Err(
                ErrorCode::Timeout.with(format!("git {subcommand} took over {seconds} s (`{setting}`); ask for less"))
            );
        }
        match stopped || code == 0 || (self.may_find_nothing && code == 1) {
            true => Ok((finished.stdout.into_bytes(), stopped)),
            false => Err(self.failure(finished.stderr.text(), code)),
        }
    }

    fn failure(&self, mut said: String, code: i32) -> Error {
        if let Some((stand_in, real)) = self.stand_in {
            let above = |directory: &Path| directory.parent().unwrap_or(directory).display().to_string();
            said = said
                .replace(&*stand_in.to_string_lossy(), &real.to_string_lossy())
                .replace(&above(stand_in), &above(real));
        }
        let lines = said.lines().filter(|line| !line.is_empty() && !line.starts_with("hint:"));
        let lines = lines.map(|line| line.trim_start_matches("fatal: ").trim_start_matches("error: "));
        let said = lines.chain(self.hint).collect::<Vec<_>>().join("\n");
        ErrorCode::GitFailed.with(if said.is_empty() {
            format!("git {} failed with exit code {code}", self.subcommand)
        } else {
            said
        })
    }
}
