//! Why a path in the workspace may not be changed. File tools and confined commands give the same reasons.

use std::fmt;

use serde::{Deserialize, Serialize};

/// What a path is that makes it protected.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Protection {
    /// toolcrib's own configuration or state.
    Own,
    GitHook,
    /// A file of git's settings. `key` is the setting that was to change, if the file could be read.
    GitSettings {
        key: Option<String>,
    },
    /// A `.git` or a `commondir`, or whatever else would lead git to other hooks and settings.
    GitPointer,
    /// The steps that are left of a rebase.
    GitSteps,
    /// Git's record of a worktree that the sandbox does not show.
    OtherWorktree,
    ClientSettings,
    /// In a wrapped agent's own directory, anything but plain data.
    AgentSettings,
}

/// A change that was not made.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RefusedChange {
    pub path: String,
    pub protection: Protection,
}

impl fmt::Display for RefusedChange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let path = &self.path;
        write!(f, "the change to {path} was refused: ")?;
        match &self.protection {
            Protection::Own => return f.write_str("it is toolcrib's own configuration or state"),
            Protection::OtherWorktree => {
                return f.write_str("it belongs to a worktree that exists outside the sandbox");
            }
            Protection::GitHook => f.write_str("git runs hooks outside the sandbox")?,
            Protection::GitSettings { key: Some(key) } => {
                write!(f, "the setting `{key}` could make git run a program outside the sandbox")?;
            }
            Protection::GitSettings { key: None } => {
                f.write_str("git's settings can name programs that run outside the sandbox")?;
            }
            Protection::GitSteps => {
                f.write_str("git would run the program that it names when the user goes on with the rebase")?
            }
            Protection::GitPointer => f.write_str("it would lead git to other hooks and settings")?,
            Protection::ClientSettings | Protection::AgentSettings => {
                f.write_str("a coding agent or an editor runs what it names outside the sandbox")?;
            }
        }
        write!(f, ". The user can make this change, or allow it with --allow-protected {path}")
    }
}
