//! A change to one of git's values, as the history stores it.
//!
//! These types are part of journal format 3. In JSON, with the ids cut short:
//!
//! ```text
//! {"git_dir": ".git", "value": {"ref": {"name": "refs/heads/main", "is_checked_out": true,
//!                                       "before": {"object": "1a2b…"}, "after": {"object": "5d6e…"}}}}
//! {"git_dir": ".git", "value": {"log": {"name": "HEAD", "before": [],
//!                                       "after": [{"position": 4, "copy": 0, "text": "1a2b… 5d6e… A <a@b> 17 +0000"}]}}}
//! {"git_dir": ".git", "value": {"index": [{"name": "src/a.c", "before": [], "after": ["100644 e69d… 0"]}]}}
//! {"git_dir": ".git", "value": {"shallow": {"by_fetch": false, "before": ["1a2b…"], "after": []}}}
//! {"git_dir": ".git", "value": {"file": {"name": "index", "before": "DIRC%00…", "after": "junk%0A"}}}
//! ```
//!
//! A ref's target is `null`, `{"object": id}`, `{"symbolic": name}` or `{"broken": bytes}`. Paths, names and texts are
//! strings with `%XX` for each byte that is not printable ASCII.

use std::fmt;
use std::mem::swap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use toolcrib_core::text::first_few;

use super::bytes::Bytes;
use super::id::ObjectId;
use super::index::Staged;
use super::refs::log::PlacedLine;
use super::refs::{STASH, Target};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ValueChange {
    #[serde(with = "stored_path")]
    pub(super) git_dir: PathBuf,
    pub(super) value: Value,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Value {
    Ref(RefChange),
    /// The lines of a reflog that only one side has. The stash's list is the reflog of `refs/stash`.
    Log {
        name: Bytes,
        before: Vec<PlacedLine>,
        after: Vec<PlacedLine>,
    },
    /// Only the paths whose entries differ.
    Index(Vec<StagedChange>),
    /// The commits of a shallow clone's boundary that only one side has.
    Shallow {
        by_fetch: bool,
        before: Vec<ObjectId>,
        after: Vec<ObjectId>,
    },
    /// A file whose values could not be compared: it was damaged, or the repository changed how it stores them.
    File {
        name: Bytes,
        before: Option<Bytes>,
        after: Option<Bytes>,
    },
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RefChange {
    pub name: Bytes,
    /// Whether a worktree had this branch checked out at the time. Only then may undo leave a `HEAD` without it.
    pub is_checked_out: bool,
    pub before: Option<Target>,
    pub after: Option<Target>,
}

/// A path has one entry, or none, or in a conflict up to three.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct StagedChange {
    pub name: Bytes,
    pub before: Vec<Staged>,
    pub after: Vec<Staged>,
}

impl ValueChange {
    /// The git directory that holds the value. That of a linked worktree or a submodule lies inside a `.git`.
    pub fn git_dir(&self) -> &Path {
        &self.git_dir
    }

    /// Lets the history store the path relative to its root.
    pub fn git_dir_mut(&mut self) -> &mut PathBuf {
        &mut self.git_dir
    }

    /// The change that undoing this one makes.
    pub fn reversed(&self) -> Self {
        let mut reversed = self.clone();
        match &mut reversed.value {
            Value::Ref(RefChange { before, after, .. }) => swap(before, after),
            Value::Log { before, after, .. } => swap(before, after),
            Value::Shallow { before, after, .. } => swap(before, after),
            Value::File { before, after, .. } => swap(before, after),
            Value::Index(paths) => {
                for StagedChange { before, after, .. } in paths {
                    swap(before, after);
                }
            }
        }
        reversed
    }
}

/// One line, which does not name the git directory.
impl fmt::Display for ValueChange {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        const MAX_NAMED: usize = 3;
        match &self.value {
            Value::Ref(RefChange { name, before, after, .. }) => {
                write!(formatter, "{name}: {} -> {}", describe(before), describe(after))
            }
            Value::Log { name, before, after } => {
                let what = if **name == *STASH { "stash".into() } else { format!("reflog of {name}") };
                write!(formatter, "{what}: {} added, {} removed", after.len(), before.len())
            }
            Value::Index(paths) => {
                let names: Vec<String> = paths.iter().take(MAX_NAMED).map(|path| path.name.to_string()).collect();
                write!(formatter, "index: {}", first_few(&names, MAX_NAMED, paths.len()))
            }
            Value::Shallow { before, after, .. } => {
                write!(formatter, "shallow boundary: {} added, {} removed", after.len(), before.len())
            }
            Value::File { name, before: None, .. } => write!(formatter, "{name}: made"),
            Value::File { name, after: None, .. } => write!(formatter, "{name}: deleted"),
            Value::File { name, .. } => write!(formatter, "{name}: overwritten"),
        }
    }
}

fn describe(target: &Option<Target>) -> String {
    match target {
        None => "(none)".into(),
        Some(Target::Object(id)) => id.to_string()[..7].into(),
        Some(Target::Symbolic(name)) => name.to_string(),
        Some(Target::Broken(_)) => "(broken)".into(),
    }
}

/// Serde's own form of a path fails on one that is not UTF-8.
mod stored_path {
    use std::path::{Path, PathBuf};

    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    use crate::git::bytes::{Bytes, as_path};

    pub fn serialize<S: Serializer>(path: &Path, serializer: S) -> Result<S::Ok, S::Error> {
        Bytes::of_path(path).serialize(serializer)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<PathBuf, D::Error> {
        Ok(as_path(&Bytes::deserialize(deserializer)?).to_owned())
    }
}
