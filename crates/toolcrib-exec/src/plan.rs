//! What the server and a supervisor say to each other: one plan, then a line of JSON for each report.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::PathBuf;

pub use crate::command::{Bind, Entry, Lockdown};
use crate::command::{Command, Supervision};
pub use crate::policy::Caps;
pub use crate::supervisor::{Cap, Ending};

pub type Environment = BTreeMap<OsString, OsString>;

/// The child to start. Its stdin, stdout, stderr and working directory travel beside it, as descriptors.
#[derive(Default)]
pub struct Plan {
    pub program: PathBuf,
    pub args: Vec<OsString>,
    /// Later entries win.
    pub env: Vec<(OsString, OsString)>,
    /// Its stdin is a terminal, which becomes its controlling one.
    pub terminal: bool,
    /// The most private writable memory that each process may map.
    pub data_limit: Option<u64>,
    pub caps: Option<Caps>,
    /// Its descendants may outlive it, until the server says otherwise.
    pub keeps_children: bool,
    pub lockdown: Lockdown,
    /// Arguments with which `program` stops what it started out of our reach: a container.
    pub teardown: Vec<Vec<OsString>>,
    /// A directory to remove at the end, even if the server has died by then.
    pub scratch: Option<PathBuf>,
    /// The server reads `scratch` after the end, so it stays until the server speaks again or is gone.
    pub keeps_scratch: bool,
    /// The session's directory, which its keeper removes only when no supervisor holds it.
    pub shared: Option<PathBuf>,
    pub entry: Option<Entry>,
}

impl Plan {
    pub fn into_command(self) -> Command {
        let Self { program, args, env, terminal, data_limit, keeps_children, .. } = self;
        let Self { caps, lockdown, entry, teardown, scratch, keeps_scratch, shared, .. } = self;
        let supervision = Supervision { caps, lockdown, entry, teardown, scratch, keeps_scratch, shared };
        Command { args, terminal, data_limit, keeps_children, supervision, ..Command::new(program) }.env(env)
    }
}
