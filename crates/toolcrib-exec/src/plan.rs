//! What the server and a supervisor say to each other: one plan, then a line of JSON for each report.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

pub use crate::command::{Bind, Entry, Lockdown};
pub use crate::policy::Caps;

pub type Environment = BTreeMap<OsString, OsString>;

/// The child to start. Its stdin, stdout, stderr and working directory travel beside it, as descriptors.
#[derive(Default, Serialize, Deserialize)]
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

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Cap {
    Memory,
    Tasks,
}

#[derive(Serialize, Deserialize)]
pub enum Report {
    Started {
        pid: u32,
    },
    Failed {
        errno: Option<i32>,
        reason: String,
    },
    /// The child has ended, and so have all of its descendants unless they are kept.
    Ended(Ending),
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Ending {
    /// As `wait` gives it.
    pub status: i32,
    /// The cap for which it was killed.
    pub cap: Option<Cap>,
    /// Descendants were still running when it exited by itself.
    pub left_others: bool,
    /// Descendants are still running, and a second report follows when they have ended.
    pub kept_others: bool,
}
