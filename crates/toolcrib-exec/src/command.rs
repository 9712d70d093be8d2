//! The one description of something to run.
//!
//! A [`Command`] is made from a request by the guards, and is the same value from there to the `exec` call:
//!
//! ```text
//! guards      admit the request, and fill in the program, its arguments, its variables and its directory
//! sandbox     attaches a `Policy`, which a back end translates: it may put a wrapper such as `bwrap` in front
//!             of the program, and it fills in `supervision`
//! runner      starts a supervisor, and sends it the command as one line of JSON
//! supervisor  does what `supervision` says, and starts the program
//! ```
//!
//! toolcrib's own programs skip the first two steps:
//!
//! ```text
//! runner.run(Command::new(git).args(["status"]).env(variables).cwd(root).timeout(30.0)).await
//! ```

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::os::fd::OwnedFd;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use toolcrib_core::Call;
use toolcrib_core::process::{Handover, Origin};
use toolcrib_workspace::recording::CapturePlan;

use crate::policy::{Caps, GuardPlan, Policy};
use crate::refusals::Refusals;
use crate::scratch::Scratch;

const DEFAULT_TIMEOUT_SECONDS: f64 = 30.0;

/// The variable that brings a shell its line.
pub const SHELL_LINE: &str = "TOOLCRIB_LINE";

/// Environment variables, by name.
pub type Variables = BTreeMap<OsString, OsString>;

/// A program to run, with all that it is given.
///
/// The fields that are marked `skip` stay in the server. The supervisor gets the child's streams and its working
/// directory as descriptors.
#[derive(Default, Serialize, Deserialize)]
pub struct Command {
    /// An absolute path by the time that it is started. Before that, and inside a container, it may be a bare name.
    #[serde(with = "path_as_bytes")]
    pub program: PathBuf,
    pub args: Vec<OsString>,
    /// It gets no others.
    #[serde(with = "map_as_pairs")]
    pub env: Variables,
    /// Its stdin is a terminal, which becomes its controlling one.
    pub terminal: bool,
    /// The most private writable memory that each of its processes may map.
    pub data_limit: Option<u64>,
    /// Its descendants may outlive it, until the server says otherwise.
    pub keeps_children: bool,
    pub supervision: Supervision,
    /// With this, its supervisor saves each file before it is written. It is not started where that cannot be done.
    pub capture: Option<CapturePlan>,
    /// With this too, each command that it starts is captured by itself.
    pub splitting: Option<Splitting>,

    /// Who chose it. For toolcrib's own programs this is not looked at.
    #[serde(skip)]
    pub origin: Origin,
    #[serde(skip)]
    pub cwd: PathBuf,
    /// `cwd` as the jail opened it, so that a rename cannot lead the command elsewhere.
    #[serde(skip)]
    pub cwd_handle: Option<OwnedFd>,
    /// The project's virtual environment, if that leads the PATH.
    #[serde(skip)]
    pub python_environment: Option<PathBuf>,
    #[serde(skip)]
    pub stdin: Vec<u8>,
    /// In seconds.
    #[serde(skip)]
    pub timeout: f64,
    #[serde(skip)]
    pub handover: Handover,
    #[serde(skip)]
    pub stdout_limit: Option<usize>,
    /// It is stopped when this is cancelled.
    #[serde(skip)]
    pub call: Call,
    /// `None` if it runs with all the user's rights.
    #[serde(skip)]
    pub confinement: Option<Confinement>,
}

/// Which of a wrapped program's processes are commands.
#[derive(Clone, Serialize, Deserialize)]
pub enum Splitting {
    /// Each program that it starts.
    Children,
    /// Each `SHELL -c SCRIPT` that it starts, at any depth, unless that only starts the program `agent`. An agent's other
    /// processes, such as its launcher and its own `git`, are part of it.
    Shells { agent: String },
}

/// A sandboxed command's policy, and what the server holds for it while it runs.
pub struct Confinement {
    pub policy: Policy,
    /// The directory that it starts in, inside the sandbox.
    pub cwd: PathBuf,
    /// Its program is a container runtime's client, which enforces the policy in the supervisor's place.
    pub in_container: bool,
    /// Its supervisor can have a broker, and so can follow a capture plan.
    pub allows_broker: bool,
    /// Removed when this is dropped, unless a supervisor has taken that over.
    pub scratch: Scratch,
    /// What must last as long as it runs: its own port of the proxy, and the sandbox that it has entered.
    #[expect(dead_code, reason = "it is held, not read")]
    pub held: Vec<Box<dyn Send + Sync>>,
    pub refusals: Refusals,
    /// A file that is made inside the sandbox if processes were left running there, where the supervisor cannot see.
    pub leftover_mark: Option<PathBuf>,
}

/// What the supervisor does for a sandbox. By default it only sees to it that no process is left behind.
#[derive(Default, Serialize, Deserialize)]
pub struct Supervision {
    /// The caps that it enforces. A container runtime enforces its own.
    pub caps: Option<Caps>,
    pub lockdown: Lockdown,
    pub entry: Option<Entry>,
    /// With this, its broker keeps it from secrets and from what runs later.
    pub guard: Option<GuardPlan>,
    /// Arguments with which `program` stops what it started out of the supervisor's reach: a container.
    pub teardown: Vec<Vec<OsString>>,
    /// A directory to remove at the end, even if the server has died by then.
    pub scratch: Option<PathBuf>,
    /// The server reads `scratch` after the end, so it stays until the server speaks again or is gone.
    pub keeps_scratch: bool,
    /// The session's directory, which its keeper removes only when no supervisor holds it.
    pub shared: Option<PathBuf>,
}

/// The restrictions that the supervisor itself puts on the child.
#[derive(Default, Serialize, Deserialize)]
pub enum Lockdown {
    #[default]
    None,
    /// The program is bubblewrap, which is to be handed a system call filter.
    Bubblewrap,
    /// The child enters a sandbox that is open already, and needs only the filter.
    Entered,
    Landlock {
        read: Vec<PathBuf>,
        write: Vec<PathBuf>,
        network: bool,
    },
}

/// The way into the namespaces that a keeper holds.
#[derive(Serialize, Deserialize)]
pub struct Entry {
    /// The keeper's process id.
    pub keeper: u32,
    /// Without it, the child keeps the host's network.
    pub private_network: bool,
    /// Made in this order, for this child alone.
    pub binds: Vec<Bind>,
    /// The first process of a sandbox inside those namespaces, which the child is to enter too.
    pub sandbox: Option<u32>,
    pub cwd: PathBuf,
}

/// A bind mount.
#[derive(Serialize, Deserialize)]
pub struct Bind {
    pub source: OsString,
    pub target: OsString,
}

impl Command {
    /// A command with no arguments, no variables and no input, which runs in `/` for at most 30 seconds.
    pub fn new(program: impl Into<PathBuf>) -> Self {
        Self { program: program.into(), cwd: "/".into(), timeout: DEFAULT_TIMEOUT_SECONDS, ..Self::default() }
    }

    /// Has `shell` run `line`. As an argument, the line would be found by its own `pgrep -f`, and ended by its own
    /// `pkill -f`. So it comes in a variable, which the line's programs do not inherit.
    pub fn shell(shell: impl Into<PathBuf>, line: &str) -> Self {
        let script = format!(r#"_L=${SHELL_LINE}; unset {SHELL_LINE}; eval " $_L""#);
        Self::new(shell).args(["-c", &script]).env([(SHELL_LINE, line)])
    }

    /// Adds arguments.
    pub fn args(mut self, args: impl IntoIterator<Item = impl Into<OsString>>) -> Self {
        self.args.extend(args.into_iter().map(Into::into));
        self
    }

    /// Adds variables, in place of any that have the same names.
    pub fn env(mut self, env: impl IntoIterator<Item = (impl Into<OsString>, impl Into<OsString>)>) -> Self {
        self.env.extend(env.into_iter().map(|(name, value)| (name.into(), value.into())));
        self
    }

    pub fn cwd(self, path: impl Into<PathBuf>) -> Self {
        Self { cwd: path.into(), cwd_handle: None, ..self }
    }

    pub fn stdin(self, stdin: Vec<u8>) -> Self {
        Self { stdin, ..self }
    }

    pub fn timeout(self, seconds: f64) -> Self {
        Self { timeout: seconds, ..self }
    }

    /// Has it stopped when `call` is cancelled.
    pub fn stopped_with(self, call: &Call) -> Self {
        Self { call: call.clone(), ..self }
    }

    /// Keeps only the first `bytes` of stdout, all in `head`. A program that prints more is stopped, and `dropped` is
    /// then above 0.
    pub fn stdout_limit(self, bytes: usize) -> Self {
        Self { stdout_limit: Some(bytes), ..self }
    }

    pub fn variable(&self, name: &str) -> Option<&OsStr> {
        self.env.get(OsStr::new(name)).map(OsString::as_os_str)
    }

    pub fn set_variable(&mut self, name: impl Into<OsString>, value: impl Into<OsString>) {
        self.env.insert(name.into(), value.into());
    }

    /// Makes this `wrapper ARGS… PROGRAM OLD_ARGS…`.
    pub fn wrap_in(&mut self, wrapper: impl Into<PathBuf>, args: impl IntoIterator<Item = impl Into<OsString>>) {
        let wrapped = std::mem::replace(&mut self.program, wrapper.into());
        self.args.splice(..0, args.into_iter().map(Into::into).chain([wrapped.into()]));
    }
}

/// Serde refuses a path that is not UTF-8, but takes any `OsString`.
mod path_as_bytes {
    use super::*;

    pub fn serialize<S: serde::Serializer>(path: &std::path::Path, serializer: S) -> Result<S::Ok, S::Error> {
        path.as_os_str().serialize(serializer)
    }

    pub fn deserialize<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<PathBuf, D::Error> {
        OsString::deserialize(deserializer).map(PathBuf::from)
    }
}

/// JSON's keys must be text, which a variable's name need not be.
mod map_as_pairs {
    use super::*;

    pub fn serialize<S: serde::Serializer>(variables: &Variables, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(variables)
    }

    pub fn deserialize<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Variables, D::Error> {
        Vec::<(OsString, OsString)>::deserialize(deserializer).map(Variables::from_iter)
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::ffi::OsStrExt;

    use super::*;

    #[test]
    fn bytes_that_are_not_text_reach_the_supervisor() {
        let odd = OsStr::from_bytes(b"caf\xe9");
        let mut sent = Command::new(odd).args([odd]).env([(odd, odd)]).stdin(b"stays here".to_vec());
        sent.wrap_in("/bin/env", ["--"]);

        let received: Command = serde_json::from_slice(&serde_json::to_vec(&sent).unwrap()).unwrap();
        assert_eq!(received.program.as_os_str(), "/bin/env");
        assert_eq!(received.args, ["--".as_ref(), odd, odd]);
        assert_eq!(received.env, sent.env);
        assert!(received.stdin.is_empty());
    }
}
