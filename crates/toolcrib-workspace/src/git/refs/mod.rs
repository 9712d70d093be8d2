//! Refs and their logs, behind one interface for both of the ways in which git stores them.

mod file_store;
pub mod log;
mod packed;
mod reftable;

use std::collections::BTreeMap;
use std::io;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::bytes::Bytes;
use super::id::ObjectId;
use super::objects::Objects;

pub use file_store::FileStore;
pub use packed::parse as parse_packed;
pub use reftable::Reftables;

pub const STASH: &[u8] = b"refs/stash";

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Target {
    Object(ObjectId),
    /// The name of another ref.
    Symbolic(Bytes),
    /// The bytes of a loose ref that git cannot read.
    Broken(Bytes),
}

pub type RefTable = BTreeMap<Bytes, Target>;

/// What some refs and logs are to become. `None`, or a log without lines, is a deletion.
#[derive(Default)]
pub struct Update {
    pub refs: BTreeMap<Bytes, Option<Target>>,
    pub logs: BTreeMap<Bytes, Vec<Bytes>>,
}

/// The new content of some files. `None` is a deletion.
pub type Writes = BTreeMap<PathBuf, Option<Vec<u8>>>;

pub trait RefStore {
    fn target(&self, name: &[u8]) -> io::Result<Option<Target>>;

    /// A ref's log, oldest first, as the lines that [`log`] describes.
    fn log(&self, name: &[u8]) -> io::Result<Vec<Bytes>>;

    /// The refs that share files with others, so that no file's name tells which of them changed.
    fn table(&self) -> &RefTable;

    /// Likewise, the names of the logs that share files.
    fn logs_in_table(&self) -> Vec<Bytes>;

    /// The names of the refs that start with `name` and a slash.
    fn names_beneath(&self, name: &[u8]) -> io::Result<Vec<Bytes>>;

    /// The writes that bring an update about.
    fn writes_for(&self, update: &Update, objects: &Objects) -> io::Result<Writes>;
}

/// Whether a name is one that undo may write: `HEAD` and its like, or a path that stays beneath `refs/`.
pub fn is_valid_name(name: &[u8]) -> bool {
    let is_valid_part = |part: &[u8]| !matches!(part, b"" | b"." | b"..") && !part.contains(&0);
    match name.strip_prefix(b"refs/") {
        Some(rest) => rest.split(|byte| *byte == b'/').all(is_valid_part),
        None => !name.is_empty() && name.iter().all(|byte| byte.is_ascii_uppercase() || matches!(byte, b'_' | b'-')),
    }
}

/// Whether a ref only mirrors one in another repository.
pub fn is_remote_tracking(name: &[u8]) -> bool {
    name.starts_with(b"refs/remotes/") || name.starts_with(b"refs/prefetch/")
}

/// The keys of a sorted map that start with `name` and a slash.
pub fn keys_beneath<'a, V>(map: &'a BTreeMap<Bytes, V>, name: &[u8]) -> impl Iterator<Item = &'a Bytes> + use<'a, V> {
    // `0` is the character after the slash.
    map.range(Bytes([name, b"/"].concat())..Bytes([name, b"0"].concat())).map(|(key, _)| key)
}
