//! The one description of what sandboxed code may do: which files it sees, which network it has, and its caps.
//!
//! A [`Policy`] says nothing of how it is enforced. The `sandbox` module builds one from the operator's settings, and
//! each back end in `sandbox::backends` translates it into its own terms: mounts for bubblewrap and containers, rules
//! for Landlock, a profile for Seatbelt. On Linux it also becomes a [`GuardPlan`] for the broker.
//! When a command fails, the same policy is read to say whether it was the cause.

mod files;
mod guard;

use serde::{Deserialize, Serialize};
use toolcrib_core::Config;
use toolcrib_core::config::Grant;

pub use files::{Access, Files, INSTALLED_PARTS, Mount, real_paths, system_paths};
pub use guard::{Area, GuardPlan, GuardedNetwork, Role};

/// What one sandboxed command may do.
pub struct Policy {
    pub kind: Kind,
    pub files: Files,
    pub network: Network,
    /// With caps goes `sandbox_user`. Code without them works on the user's files as the user.
    pub caps: Option<Caps>,
    /// The most private writable memory that each process may map.
    pub process_memory: Option<u64>,
}

/// The kinds of sandboxed code, which each have their own grant and their own keeper.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    Snippets,
    Authored,
    Commands,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Network {
    /// Nothing outside the sandbox can be reached.
    Off,
    /// The session's own loopback, with a proxy on it that leads to the allowed hosts.
    Proxied,
    /// All that the user can reach.
    Host,
}

/// Limits on a command and its descendants together.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Caps {
    /// In bytes.
    pub memory: u64,
    /// Processes and threads.
    pub tasks: u64,
    pub cpus: f64,
}

impl Kind {
    pub const ALL: [Self; 3] = [Self::Snippets, Self::Authored, Self::Commands];

    /// Its table's name beneath `grants` in the settings.
    pub fn name(self) -> &'static str {
        match self {
            Self::Snippets => "snippets",
            Self::Authored => "authored",
            Self::Commands => "commands",
        }
    }

    pub fn grant(self, config: &Config) -> &Grant {
        match self {
            Self::Snippets => &config.grants.snippets,
            Self::Authored => &config.grants.authored,
            Self::Commands => &config.grants.commands,
        }
    }
}
