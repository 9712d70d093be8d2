//! Which commands may run, where their programs are found, and what environment they get.

use std::ffi::{OsStr, OsString};
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use toolcrib_core::config::{Secret, ShellMode};
use toolcrib_core::process::{Origin, Run, words};
use toolcrib_core::text::shorten;
use toolcrib_core::{Config, ErrorCode, Result};

use crate::helper::is_executable;
use crate::plan::Environment;
use crate::project::Project;
use toolcrib_workspace::Site;
use toolcrib_workspace::jail::Jail;

const DEFAULT_PATH: &str = "/usr/local/bin:/usr/bin:/bin";

/// Nobody is there to page, edit or type a password, and output should come as it is printed.
const UNATTENDED: &[(&str, &str)] = &[
    ("PAGER", "cat"),
    ("GIT_PAGER", "cat"),
    ("EDITOR", "false"),
    ("GIT_EDITOR", "false"),
    ("GIT_TERMINAL_PROMPT", "0"),
    // Git's housekeeping would detach itself, and be ended halfway when the command exits.
    ("GIT_CONFIG_PARAMETERS", "'gc.autoDetach=false'"),
    ("TERM", "dumb"),
    ("NO_COLOR", "1"),
    ("PYTHONUNBUFFERED", "1"),
    ("LANG", if cfg!(target_os = "macos") { "en_US.UTF-8" } else { "C.UTF-8" }),
];

/// A command as it will be run.
#[derive(Default)]
pub struct Command {
    pub program: String,
    pub args: Vec<String>,
    pub env: Environment,
    pub confined: bool,
    /// The project's own programs count, as when its virtual environment is on the PATH.
    pub searches_workspace: bool,
    pub is_shell: bool,
    pub terminal: bool,
    pub data_limit: Option<u64>,
    pub keeps_children: bool,
    /// The project's virtual environment, which leads the PATH.
    pub python_environment: Option<PathBuf>,
}

impl Command {
    /// An image may have no bash.
    pub fn program_in_container(&self) -> &str {
        if self.is_shell { "/bin/sh" } else { &self.program }
    }
}

pub struct Guards {
    config: Arc<Config>,
    jail: Arc<Jail>,
    allowed: Vec<Vec<String>>,
    blocked: Vec<Vec<String>>,
}

impl Guards {
    pub fn new(site: &Site) -> Result<Self> {
        let prefixes = |key: &str, entries: &[String]| {
            let prefix = |entry: &String| {
                words::split(entry).ok().filter(|words| !words.is_empty()).ok_or_else(|| {
                    ErrorCode::BadArguments.with(format!(
                        "setting `{key}` has {entry:?}, which is not a program and its first arguments, such as \"git status\""
                    ))
                })
            };
            entries.iter().map(prefix).collect::<Result<_>>()
        };
        Ok(Self {
            allowed: prefixes("allowed_commands", &site.config.allowed_commands)?,
            blocked: prefixes("blocked_commands", &site.config.blocked_commands)?,
            config: site.config.clone(),
            jail: site.jail.clone(),
        })
    }

    /// The command, if the settings let it run in `cwd`.
    pub fn admit(&self, request: &Run, cwd: &Path) -> Result<Command> {
        if request.program.trim().is_empty() {
            return Err(ErrorCode::BadArguments.with("`command` is empty"));
        }
        if request.origin == Origin::Shell {
            if self.config.shell == ShellMode::Off {
                return Err(ErrorCode::CommandDenied.with("the `shell` setting is off"));
            }
            for words in words::simple_commands(&request.program) {
                words.split_first().map_or(Ok(()), |(program, args)| self.check_blocked(program, args))?;
            }
        } else {
            self.check_blocked(&request.program, &request.args)?;
            if request.origin != Origin::Tool && !(request.skip_allowlist && self.config.allow_unsafe) {
                self.check_allowed(request, cwd)?;
            }
        }
        Ok(self.describe(request, cwd))
    }

    /// The command that a request stands for, whether or not it may run.
    pub fn describe(&self, request: &Run, cwd: &Path) -> Command {
        let mut command = Command {
            program: request.program.clone(),
            args: request.args.clone(),
            env: self.environment(),
            confined: self.config.confine_commands,
            searches_workspace: request.origin == Origin::Tool,
            is_shell: request.origin == Origin::Shell,
            ..Command::default()
        };
        if request.origin == Origin::Tool {
            command.env.extend(request.env.iter().map(|(name, value)| (name.into(), value.into())));
        } else if request.origin == Origin::Shell {
            command.program = if self.find("bash").is_some() { "bash" } else { "/bin/sh" }.to_owned();
            command.args = vec!["-c".to_owned(), "--".to_owned(), request.program.clone()];
            command.confined = self.config.shell != ShellMode::Host;
        }
        if request.origin == Origin::Tool || (command.is_shell && command.confined) {
            let project = Project::around(cwd, &self.jail, &command.env);
            project.lead(&mut command.env);
            command.python_environment = project.python_environment;
        }
        command
    }

    fn check_blocked(&self, program: &str, args: &[String]) -> Result<()> {
        // By name and in any letter case, so that `/bin/rm` is `rm`, and `RM` on macOS too.
        let name = |program: &str| program.rsplit('/').next().unwrap_or_default().to_lowercase();
        match self.blocked.iter().find(|entry| name(&entry[0]) == name(program) && args.starts_with(&entry[1..])) {
            Some(entry) => Err(ErrorCode::CommandDenied
                .with(format!("the operator has blocked `{}` (`blocked_commands`)", words::join(entry)))),
            None => Ok(()),
        }
    }

    fn check_allowed(&self, request: &Run, cwd: &Path) -> Result<()> {
        let root = self.jail.root_path()?;
        let given = Path::new(&request.program);
        let same_program = |listed: &String| match (listed.contains('/'), request.program.contains('/')) {
            (false, false) => *listed == request.program,
            // A listed path is taken from the root, so another `cwd` cannot make it name another file.
            (true, true) => without_leading_dots(root, Path::new(listed)) == without_leading_dots(cwd, given),
            _ => false,
        };
        if self.allowed.iter().any(|entry| same_program(&entry[0]) && request.args.starts_with(&entry[1..])) {
            return Ok(());
        }
        let asked = words::join(std::iter::once(&request.program).chain(&request.args));
        let listed: Vec<String> = self.allowed.iter().map(words::join).collect();
        let listed = if listed.is_empty() { "(nothing)".to_owned() } else { listed.join(", ") };
        Err(ErrorCode::CommandDenied.with(format!(
            "`{}` is not allowed. A command must start with one of: {listed}. The operator can add more with --allow-command",
            shorten(&asked, 80)
        )))
    }

    /// The command's program, as an absolute path.
    pub fn locate(&self, command: &Command, cwd: &Path) -> Result<PathBuf> {
        let name = shorten(&command.program, 200);
        if command.program.contains('/') {
            let path = without_leading_dots(cwd, Path::new(&command.program));
            return match path.is_file() {
                _ if is_executable(&path) => Ok(path),
                true => Err(ErrorCode::Unavailable.with(format!("{name} is not executable; it needs `chmod +x`"))),
                false => Err(ErrorCode::Unavailable.with(format!("there is no program at {name}"))),
            };
        }
        let mut found = on_path(&command.program, &command.env).peekable();
        let problem = match found.peek() {
            Some(_) => "is on the PATH only inside the workspace, where the allowlist must name it by its path",
            None => "is not installed, or not on toolcrib's PATH",
        };
        found
            .find(|file| command.searches_workspace || self.is_outside_workspace(file))
            .ok_or_else(|| ErrorCode::Unavailable.with(format!("`{name}` {problem}")))
    }

    /// A program on the children's PATH that no tool can have written.
    pub fn find(&self, name: &str) -> Option<PathBuf> {
        on_path(name, &self.environment()).find(|file| self.is_outside_workspace(file))
    }

    pub fn is_outside_workspace(&self, file: &Path) -> bool {
        avoids(file, |real| self.jail.is_writable_area(real))
    }

    pub fn root(&self) -> Option<&Path> {
        self.jail.root_path().ok()
    }

    /// Whether showing a directory would show the home directory, the workspace or toolcrib's state.
    pub fn holds_private(&self, directory: &Path) -> bool {
        let private = self.config.fs_root.iter().chain(&self.config.state_dir).cloned().chain(std::env::home_dir());
        let real = directory.canonicalize().unwrap_or_default();
        private.filter_map(|path| path.canonicalize().ok()).any(|path| path.starts_with(&real))
    }

    /// What every command gets.
    pub fn environment(&self) -> Environment {
        let mut env = unattended();
        env.insert("PATH".into(), DEFAULT_PATH.into());
        env.extend(self.inherited(self.config.env_passthrough.iter().map(String::as_str)));
        env.extend(self.given(&self.config.env));
        env
    }

    /// Those of our own variables that have these names and hold no key.
    pub fn inherited<'a>(&self, names: impl IntoIterator<Item = &'a str>) -> Environment {
        self.without_keys(names.into_iter().filter_map(|name| Some((name.into(), std::env::var_os(name)?))))
    }

    /// Those of the operator's variables that hold no key.
    pub fn given<'a>(&self, table: impl IntoIterator<Item = (&'a String, &'a Secret)>) -> Environment {
        self.without_keys(table.into_iter().map(|(name, value)| (name.into(), value.expose().into())))
    }

    fn without_keys(&self, variables: impl Iterator<Item = (OsString, OsString)>) -> Environment {
        let keys = self.config.keys();
        variables.filter(|(_, value)| !keys.are_in(&value.to_string_lossy())).collect()
    }
}

/// Whether `path` exists, and neither lies in nor leads through a place that `is_unsafe` says yes to.
pub fn avoids(path: &Path, is_unsafe: impl Fn(&Path) -> bool) -> bool {
    match path.canonicalize() {
        // With no link on the way, what holds for the file holds for its directories.
        Ok(real) if real == path => !is_unsafe(&real),
        Ok(_) => path.ancestors().all(|above| above.canonicalize().is_ok_and(|real| !is_unsafe(&real))),
        Err(_) => false,
    }
}

pub fn unattended() -> Environment {
    UNATTENDED.iter().map(|(name, value)| (name.into(), value.into())).collect()
}

/// The absolute directories on the PATH of `env`.
pub fn path_directories(env: &Environment) -> Vec<PathBuf> {
    let path = env.get(OsStr::new("PATH")).cloned().unwrap_or_default();
    std::env::split_paths(&path).filter(|directory| directory.is_absolute()).collect()
}

/// Every program with this name on the PATH of `env`.
pub fn on_path(name: &str, env: &Environment) -> impl Iterator<Item = PathBuf> + use<> {
    let name = name.to_owned();
    path_directories(env).into_iter().map(move |directory| directory.join(&name)).filter(|file| is_executable(file))
}

/// `path` taken from `base`, which holds no links. A `..` further on is kept, since a link may stand before it.
fn without_leading_dots(base: &Path, path: &Path) -> PathBuf {
    let mut whole = base.to_owned();
    let mut parts = path.components().filter(|part| *part != Component::CurDir).peekable();
    while parts.next_if_eq(&Component::ParentDir).is_some() {
        whole.pop();
    }
    whole.extend(parts);
    whole
}
