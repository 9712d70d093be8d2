//! A shallow clone lacks older history. Git passes over that in silence, so the results that it affects say so.

use std::io::Read;

use toolcrib_core::report::GitNote;
use toolcrib_workspace::git::{Disk, Files};

use super::repository::Repository;

const MAX_BOUNDARY_BYTES: u64 = 16 << 20;

impl Repository {
    pub fn is_shallow(&self) -> bool {
        !self.shallow_boundary().is_empty()
    }

    /// A note if one of `ids` seems to have made all that the missing history did.
    pub fn boundary_note<'a>(&self, ids: impl IntoIterator<Item = &'a str>) -> Option<GitNote> {
        let boundary = self.shallow_boundary();
        let id = ids.into_iter().find(|id| boundary.lines().any(|line| line.starts_with(id)))?;
        Some(GitNote::StandsForOlderHistory { id: id.get(..10).unwrap_or(id).to_owned() })
    }

    /// The commits whose parents are missing, one to a line.
    fn shallow_boundary(&self) -> String {
        let file = Disk.open(&self.common_dir.join("shallow")).ok().flatten();
        file.and_then(|file| std::io::read_to_string(file.take(MAX_BOUNDARY_BYTES)).ok()).unwrap_or_default()
    }
}
