//! The policy in the form in which a broker enforces it. It travels to the supervisor with the command.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use toolcrib_workspace::classifier;

use super::Access;

/// Paths are `OsString`s, because serde refuses a `PathBuf` that is not UTF-8.
#[derive(Serialize, Deserialize)]
pub struct GuardPlan {
    /// Where they nest, the deepest decides.
    pub areas: Vec<Area>,
    /// Mounts already keep the command from all that is outside the areas. Otherwise the broker must.
    pub is_mounted: bool,
    pub classifier: classifier::Settings,
    /// Secrets that may be read, with all that is beneath them.
    pub allowed_secrets: Vec<OsString>,
    /// The user's own settings, which read as empty. Programs look for them above the project, and fail if refused.
    pub emptied: Vec<OsString>,
    /// The directory that the session's brokers share.
    pub session: PathBuf,
    /// `None` if the sandbox has no socket of the host's in sight, and needs no check.
    pub network: Option<GuardedNetwork>,
    /// Nothing else keeps its signals from other programs.
    pub checks_signals: bool,
}

/// A tree, or one file.
#[derive(Clone, Serialize, Deserialize)]
pub struct Area {
    pub top: OsString,
    pub access: Access,
    pub role: Role,
}

impl Area {
    pub fn top(&self) -> &Path {
        self.top.as_ref()
    }
}

/// Whose files an area holds, which decides the guards in it. Of two areas at one path, the later role here counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Role {
    /// The machine's `/tmp`, in which only the entries that the session has made can be used.
    Shared,
    /// Only sandboxed code uses it, so it needs no guard.
    Private,
    /// The system or a toolchain. The deny list holds.
    Installed,
    /// The operator named it. Nothing in it is masked, and nothing can be planted there.
    Granted,
    /// A root, or the repository around one. All the guards hold.
    Project,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum GuardedNetwork {
    /// It has a network namespace. Only Unix sockets, which are files, need a check.
    Private,
    /// It shares the machine's loopback, and may reach only what the session listens on.
    Loopback,
    /// It has the host's network, but not the host's Unix sockets.
    Host,
}
