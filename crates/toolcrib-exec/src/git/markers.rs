//! Conflict markers on their way into a commit.

use std::ffi::OsString;

use toolcrib_core::Result;

use super::decode::{self, records};
use super::repository::{Repository, pathspec};
use super::status::NOT_INSIDE_SUBMODULES;
use super::write::listed;

/// `=======` alone also underlines a heading.
const MARKER: &str = "^(<<<<<<<|>>>>>>>) ";
/// More names than a warning lists.
const MAX_CHECKED_FILES: usize = 200;

impl Repository {
    /// A warning if what is staged under `paths` brings in conflict markers. It never stands in the way of the work.
    pub async fn marker_warning(&self, paths: Vec<OsString>) -> Option<String> {
        let files = self.staged_with_markers(paths).await.ok().filter(|files| !files.is_empty())?;
        Some(format!("warning: conflict markers (`<<<<<<<`, `>>>>>>>`) are still in {files}"))
    }

    async fn staged_with_markers(&self, paths: Vec<OsString>) -> Result<String> {
        let options = ["--cached", "--name-only", "-z", "--no-textconv", "--diff-filter=AM", NOT_INSIDE_SUBMODULES];
        let command = self.git("diff-index").args(options).arg(format!("-G{MARKER}"));
        let touched = command.arg(self.head_or_nothing().await?).args(paths).output().await?;
        let names = records(&touched).map(decode::path).filter(|name| self.is_visible(name) && !self.is_denied(name));
        let names: Vec<OsString> = names.take(MAX_CHECKED_FILES).map(|name| pathspec("literal", name)).collect();
        if names.is_empty() {
            return Ok(String::new());
        }
        // The change may be the one that takes the markers out.
        let options =
            ["--cached", "-lz", "--extended-regexp", "--no-textconv", "--no-recurse-submodules", "-e", MARKER];
        let marked = self.git("grep").args(options).arg("--").args(names).may_find_nothing().output().await?;
        Ok(listed(records(&marked).map(|name| self.shown(decode::path(name)))))
    }
}
