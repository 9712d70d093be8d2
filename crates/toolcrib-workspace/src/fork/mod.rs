//! Forks: writable copies of the whole workspace, whose work is later merged into it or dropped.
//!
//! A fork starts from a *base*, which is a frozen copy of the workspace. The first base is one whole [`layer`]. A later
//! one adds a layer with only what differs, or nothing at all. A process that enters the fork sees an overlay of the
//! base and the fork's own `upper` directory at the project's path. Where there can be no overlay, the fork is a copy
//! of its base at another path. A fork in a [`pod`] is a copy there, with a mirror of its changes here.
//!
//! ```text
//! ROOT'S STATE/forks/format                  "1"
//!                    layers/ID/              the layers of all bases
//!                    named/NAME/fork.json    its Record
//!                               files/       `upper` and `work` for an overlay, `tree` and `manifest` for a copy, or a mirror
//!                               pod.json     which pod it runs in, if it does
//!                               git/         the same for a repository whose git directory lies outside the root
//!                               syncs/N/     a layer of what one merge or update carried across
//!                               state/       its own undo history
//!                               users/PID.ID locked by each process that works in it
//!                               used         made by the first of them
//!                    scratch/                what is being made or removed, and is garbage after a kill
//! ```
//!
//! | Module | Job |
//! | --- | --- |
//! | `tree`, `layer` | Trees in memory, and copies of them on disk |
//! | `store` | Makes, finds and removes forks |
//! | `relocation` | Points a copy's environments at the copy |
//! | `pod` | Sends a fork's files to a pod, and takes its changes back |
//! | `entering` | Puts a process in a fork |
//! | `ancestor`, `undone` | Know what the fork and its parent last had in common |
//! | `comparison`, `commits`, `large_files` | Say what the fork has changed and committed |
//! | `merge`, `moves`, `exchange` | Work out a three-way merge, and turn it into one ordinary change |

mod ancestor;
mod commits;
mod comparison;
mod entering;
mod exchange;
mod large_files;
mod layer;
mod merge;
mod moves;
pub mod pod;
mod relocation;
mod store;
mod tree;
mod undone;

use std::io;
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use toolcrib_core::{Error, ErrorCode, Result};

pub use commits::Commits;
pub use comparison::Comparison;
pub use entering::{Presence, try_overlay};
pub use exchange::{Content, Exchange, Finding};
pub use relocation::python_path_for;
pub use store::{Created, Lock, Store};

use crate::Site;
use crate::store::AnyPath;
use tree::{Scan, Tree};

/// How a fork is shown to its processes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Form {
    /// At the project's own path.
    Overlay,
    /// At another path.
    Copy,
    /// At the project's own path, in a Kubernetes pod.
    Pod,
}

/// Which way work is carried.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Direction {
    /// From the fork into its parent.
    Merge,
    /// From the parent into the fork.
    Update,
}

impl Direction {
    fn opposite(self) -> Self {
        match self {
            Self::Merge => Self::Update,
            Self::Update => Self::Merge,
        }
    }
}

#[derive(Clone, Serialize, Deserialize)]
struct Record {
    /// Milliseconds since the Unix epoch.
    created: u64,
    form: Form,
    /// The base's layers, the lowest first.
    layers: Vec<String>,
    git: Option<OutsideGit>,
    syncs: Vec<ancestor::Sync>,
    /// What its pod is given of the parent's files.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pod: Option<pod::Selection>,
}

/// The repository of a linked worktree, or of a root that is a subdirectory. A fork needs its own `HEAD` and index.
#[derive(Clone, Serialize, Deserialize)]
struct OutsideGit {
    common_dir: AnyPath,
    /// The root's own git directory, which is `common_dir` or lies in it.
    git_dir: AnyPath,
    layers: Vec<String>,
}

/// One fork, as it was when it was read.
#[derive(Clone)]
pub struct Fork {
    name: String,
    store: Store,
    directory: PathBuf,
    record: Record,
}

impl Fork {
    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn created(&self) -> std::time::SystemTime {
        std::time::UNIX_EPOCH + std::time::Duration::from_millis(self.record.created)
    }

    pub fn is_in_pod(&self) -> bool {
        self.record.form == Form::Pod
    }

    /// What was last saved about its pod, which only the host crate understands.
    pub fn read_pod<T: DeserializeOwned>(&self) -> Result<Option<T>> {
        match std::fs::read(self.directory.join("pod.json")) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            json => json.and_then(|json| Ok(serde_json::from_slice(&json)?)).map_err(|error| self.failure(error)),
        }
    }

    pub fn save_pod(&self, pod: &impl Serialize) -> Result<()> {
        self.save_json("pod.json", pod)
    }

    /// Keeps other processes from starting or deleting its pod.
    pub fn lock_pod(&self) -> Result<Lock> {
        Lock::take(&self.directory.join("pod.lock")).map_err(|error| self.failure(error))
    }

    /// Where its files are, if that is not the project's own path.
    pub fn other_path(&self) -> Option<PathBuf> {
        (self.record.form == Form::Copy).then(|| self.directory.join("files/tree"))
    }

    /// The `state_dir` of a fork that is at another path. Any other sees this in place of its parent's part of one.
    pub fn state_directory(&self) -> PathBuf {
        self.directory.join("state")
    }

    fn site(&self) -> &Site {
        &self.store.site
    }

    fn root(&self) -> &Path {
        &self.store.root
    }

    fn failure(&self, error: io::Error) -> Error {
        failure(&format!("cannot use the fork `{}`", self.name), &error)
    }

    /// The files as the fork has them now.
    fn files(&self, base: &Tree) -> io::Result<Tree> {
        match self.other_path() {
            None if self.is_in_pod() => pod::Mirror::open(self)?.laid_over(base),
            None => with_upper(base, &self.directory.join("files/upper")),
            Some(top) => relocation::read_copy(base, &top),
        }
    }

    fn save(&self) -> Result<()> {
        self.save_json("fork.json", &self.record)
    }

    fn save_json(&self, name: &str, value: &impl Serialize) -> Result<()> {
        let json = serde_json::to_vec_pretty(value).map_err(|error| self.failure(error.into()))?;
        layer::replace(&self.directory.join(name), &json).map_err(|error| self.failure(error))
    }
}

/// What an overlay of `base` and `upper` shows. It need not be mounted.
fn with_upper(base: &Tree, upper: &Path) -> io::Result<Tree> {
    let scan = whole(Scan::of(upper, &[])?)?;
    let mut tree = base.clone();
    for path in scan.special.into_iter().chain(scan.opaque) {
        tree.set(path, None);
    }
    for (path, entry) in scan.tree.0 {
        tree.set(path, Some(entry));
    }
    Ok(tree)
}

/// A directory of a fork that cannot be listed may hold work, and must not pass for an empty one.
fn whole(scan: Scan) -> io::Result<Scan> {
    match scan.unreadable.first() {
        Some(path) => Err(tree::at(path.as_ref())(io::ErrorKind::PermissionDenied.into())),
        None => Ok(scan),
    }
}

fn failure(doing: &str, error: &io::Error) -> Error {
    let is_full = matches!(error.kind(), io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded);
    let remedy = if is_full { ". Nothing was changed. Free some space on the disk of `state_dir`" } else { "" };
    ErrorCode::IoError.with(format!("{doing}: {error}{remedy}"))
}
