//! Warns of conflict markers on their way into a commit. It never stands in the way of the work, since a file may hold
//! such lines on purpose.

use std::ffi::OsString;

use toolcrib_core::Result;
use toolcrib_core::report::{GitNote, PathList};

use super::decode::{self, records};
use super::names::pathspec;
use super::repository::Repository;
use super::status::NOT_INSIDE_SUBMODULES;

/// `=======` is left out, since it also underlines a heading.
const MARKER: &str = "^(<<<<<<<|>>>>>>>) ";
/// More names than a warning lists.
const MAX_CHECKED_FILES: usize = 200;

impl Repository {
    /// A warning if what is staged under `pathspecs` brings in conflict markers.
    pub async fn marker_warning(&self, pathspecs: &[OsString]) -> Option<GitNote> {
        self.staged_with_markers(pathspecs).await.ok()?.map(GitNote::ConflictMarkers)
    }

    async fn staged_with_markers(&self, pathspecs: &[OsString]) -> Result<Option<PathList>> {
        let options = ["--cached", "--name-only", "-z", "--no-textconv", "--diff-filter=AM", NOT_INSIDE_SUBMODULES];
        let command = self.git("diff-index").args(options).arg(format!("-G{MARKER}"));
        let touched = command.arg(self.head_or_empty_tree().await?).args(pathspecs).output().await?;
        let names = records(&touched).map(decode::path).filter(|name| self.is_visible(name) && !self.is_denied(name));
        let names: Vec<OsString> = names.take(MAX_CHECKED_FILES).map(|name| pathspec("literal", name)).collect();
        if names.is_empty() {
            return Ok(None);
        }

        // Those changes touch a marker, but may be the ones that take it out.
        let options =
            ["--cached", "-lz", "--extended-regexp", "--no-textconv", "--no-recurse-submodules", "-e", MARKER];
        let marked = self.git("grep").args(options).arg("--").args(names).may_find_nothing().output().await?;
        Ok(PathList::of(records(&marked).map(|name| self.shown(decode::path(name)))))
    }
}
