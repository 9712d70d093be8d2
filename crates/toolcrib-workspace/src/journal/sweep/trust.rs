//! Which directories need no second look, where a watcher can tell.

use std::path::PathBuf;

use crate::classifier::Rules;

/// What a sweep needs of a directory that has not changed.
#[derive(Default)]
pub struct Seen {
    /// The fingerprint of the ignore rules from above.
    pub inherited: u64,
    pub rules: Rules,
    /// From the root.
    pub subdirectories: Vec<PathBuf>,
    /// It can change with no event in it, through a hard link or git's own ignore files.
    pub is_exposed: bool,
}

pub type Watcher = crate::tracker::Cursor<Seen>;
